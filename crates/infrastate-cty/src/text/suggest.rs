//! "Did you mean" hints.

/// Comparing costs the product of two lengths, and nobody mistypes a name this long.
const LONGEST_COMPARED: usize = 256;

/// The search ends after this many pairs of characters, and gives the best that it has found.
const MOST_WORK: usize = 1 << 24;

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let name = name.to_lowercase();
    let length = name.chars().count();
    let allowed_edits = (length / 3).max(1);
    let mut work = 0;
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST_COMPARED)
        .take_while(|candidate| {
            work += name.len() * candidate.len();
            work <= MOST_WORK
        })
        .filter_map(|candidate| {
            let folded = candidate.to_lowercase();
            let overlaps = name.len().min(folded.len()) >= 4
                && (folded.contains(&name) || name.contains(&folded));
            let least_edits = length.abs_diff(folded.chars().count());
            if overlaps || least_edits > allowed_edits {
                return overlaps.then_some((least_edits, candidate));
            }
            let edits = strsim::osa_distance(&name, &folded);
            (edits <= allowed_edits).then_some((edits, candidate))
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

    #[test]
    fn gives_up_on_endless_candidates() {
        let name = "a".repeat(250);
        assert_eq!(nearest(&name, std::iter::repeat("region")), None);
    }
}
