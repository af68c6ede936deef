//! Asking about a few objects, and about values from other revisions.

use std::collections::HashSet;

use infrastate_cty::Value;

use super::{StateContents, StateObject};
use crate::secrets::SecretTexts;
use crate::{Result, StateDocument};

impl StateContents<'_> {
    /// Those of the [`objects`](Self::objects) whose address is exactly one of `addresses`.
    ///
    /// In a tofu state, the attributes of the others are not read.
    pub fn objects_at(&self, addresses: &[&str]) -> Result<Vec<StateObject>> {
        let wanted: HashSet<&str> = addresses.iter().copied().collect();
        let StateDocument::Tofu(state) = self.document else {
            let is_other = |object: &StateObject| !wanted.contains(object.address.as_str());
            return self.objects().filter(|it| !it.as_ref().is_ok_and(is_other)).collect();
        };
        (state.by_address())
            .filter(|objects| wanted.contains(objects[0].address().to_string().as_str()))
            .map(|objects| self.of_instance(objects))
            .collect()
    }

    /// `value` with a mark on each part that repeats a secret of this state.
    ///
    /// Use it on a value from another revision, which may be from before the secret was marked.
    pub fn mark_copies(&self, value: &Value) -> Value {
        self.secrets.mark_copies(value, &SecretTexts::default())
    }
}
