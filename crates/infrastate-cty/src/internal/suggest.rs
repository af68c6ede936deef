//! "Did you mean" hints.

/// Comparing costs the product of two lengths, and nobody mistypes a name this long.
const LONGEST_COMPARED: usize = 256;

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let name = name.to_lowercase();
    let allowed_edits = (name.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST_COMPARED)
        .filter_map(|candidate| {
            let folded = candidate.to_lowercase();
            let edits = strsim::osa_distance(&name, &folded);
            let overlaps = name.len().min(folded.len()) >= 4
                && (folded.contains(&name) || name.contains(&folded));
            (edits <= allowed_edits || overlaps).then_some((edits, candidate))
        })
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_what_is_close() {
        let names = ["endpoint", "region", "read_only"];
        assert_eq!(nearest("regoin", names), Some("region"));
        assert_eq!(nearest("readOnly", names), Some("read_only"));
        assert_eq!(nearest("endpoint_url", names), Some("endpoint"));
        assert_eq!(nearest("bucket", names), None);
    }
}
