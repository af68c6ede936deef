/// The place of `name` among `items`, which are sorted by it.
#[inline]
pub(crate) fn find_sorted<T>(
    items: &[T],
    name: &str,
    name_of: impl Fn(&T) -> &str,
) -> Option<usize> {
    // A test for equality mostly ends at the lengths, so among a few it beats halving.
    const FEW: usize = 16;
    if items.len() <= FEW {
        return items.iter().position(|item| name_of(item) == name);
    }
    items.binary_search_by(|item| name_of(item).cmp(name)).ok()
}

#[cfg(test)]
mod tests {
    use super::find_sorted;

    #[test]
    fn finds_among_few_and_many() {
        let names: Vec<String> = (10..50).map(|number| number.to_string()).collect();
        for count in 0..names.len() {
            for (place, name) in names.iter().enumerate() {
                let found = find_sorted(&names[..count], name, String::as_str);
                assert_eq!(found, (place < count).then_some(place));
            }
        }
    }
}
