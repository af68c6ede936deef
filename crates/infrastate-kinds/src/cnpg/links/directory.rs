//! Finding the object that a name refers to.

use std::collections::HashMap;

use infrastate_cty::text::nearest;

use super::facts::Object;

/// Looking for slips compares each missing name with each object, so it ends after this many.
const MOST_COMPARISONS: usize = 1_000_000;

/// A kind, a name and a namespace.
type Address<'a> = (&'a str, &'a str, Option<&'a str>);

pub(super) struct Directory<'a> {
    /// In the order of their addresses.
    objects: Vec<&'a Object<'a>>,
    slips: HashMap<Address<'a>, Option<&'a str>>,
    comparisons: usize,
}

fn address<'a>(object: &Object<'a>) -> Address<'a> {
    (object.kind, object.name().text, object.namespace)
}

impl<'a> Directory<'a> {
    pub(super) fn new(objects: &'a [Object<'a>]) -> Self {
        let mut objects: Vec<_> = objects.iter().collect();
        objects.sort_unstable_by_key(|object| (address(object), object.index));
        Self { objects, slips: HashMap::new(), comparisons: 0 }
    }

    /// The objects of this kind and name, in any namespace.
    pub(super) fn named(&self, kind: &str, name: &str) -> &[&'a Object<'a>] {
        range(&self.objects, |object| (object.kind, object.name().text).cmp(&(kind, name)))
    }

    /// The objects that are in exactly this namespace, or in none as it is.
    pub(super) fn at(&self, (kind, name, namespace): Address<'_>) -> &[&'a Object<'a>] {
        range(self.named(kind, name), |object| object.namespace.cmp(&namespace))
    }

    /// The objects that may be meant. One with no namespace may end up in any.
    pub(super) fn candidates(&self, (kind, name, namespace): Address<'_>) -> &[&'a Object<'a>] {
        match (self.at((kind, name, namespace)), namespace) {
            ([], Some(_)) => self.at((kind, name, None)),
            ([], None) => self.named(kind, name),
            (exact, _) => exact,
        }
    }

    /// The name that a missing one is probably a slip for.
    pub(super) fn meant(&mut self, missing: Address<'a>) -> Option<&'a str> {
        if let Some(known) = self.slips.get(&missing) {
            return *known;
        }
        let (kind, name, namespace) = missing;
        let of_kind = range(&self.objects, |object| object.kind.cmp(kind));
        if of_kind.is_empty() || self.comparisons > MOST_COMPARISONS {
            return None;
        }
        self.comparisons += of_kind.len();
        let reachable = of_kind.iter().map(|object| address(object)).filter(|(_, name, theirs)| {
            !name.is_empty() && theirs.zip(namespace).is_none_or(|(theirs, ours)| theirs == ours)
        });
        let meant = nearest(name, reachable.map(|(_, name, _)| name));
        self.slips.insert(missing, meant);
        meant
    }
}

fn range<T>(sorted: &[T], compare: impl Fn(&T) -> std::cmp::Ordering) -> &[T] {
    let rest = &sorted[sorted.partition_point(|each| compare(each).is_lt())..];
    &rest[..rest.partition_point(|each| compare(each).is_eq())]
}
