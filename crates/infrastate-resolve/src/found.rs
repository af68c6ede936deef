//! The values at the end of a route.

use std::fmt;
use std::ops::Deref;

use infrastate_cty::Value;

/// Most outputs are one value, and allocating for it would cost more than all else.
#[derive(Clone)]
pub(crate) enum Found<'a> {
    One(&'a Value),
    Several(Vec<&'a Value>),
}

impl<'a> FromIterator<&'a Value> for Found<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Value>>(values: I) -> Self {
        let mut values = values.into_iter();
        let Some(first) = values.next() else { return Self::Several(Vec::new()) };
        match values.next() {
            None => Self::One(first),
            Some(second) => Self::Several([first, second].into_iter().chain(values).collect()),
        }
    }
}

impl<'a> Deref for Found<'a> {
    type Target = [&'a Value];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Several(values) => values,
        }
    }
}

impl fmt::Debug for Found<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}
