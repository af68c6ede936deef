//! Pulumi's events have a mask wherever plain text repeats a secret of the configuration. Its plan
//! and its state have that text in clear.

use infrastate_cty::Value;

use crate::{Change, Secrets};

const MASK: &str = "[secret]";

/// Pulumi masks only the secrets that the stack has now, and not the ones that they replace.
pub(super) fn hide_replaced(change: Change) -> Change {
    let masks = Secrets::new();
    masks.add(MASK);
    change.with_old_secrets_marked(&masks)
}

/// Adds to `secrets` what `clear` has where `masked` has masks. It needs no key of the stack's.
pub(super) fn learn(clear: &Value, masked: &Value, secrets: &Secrets) {
    let behind_masks = || {
        let (clear, masked) = (clear.as_str()?, masked.as_str()?);
        let (start, end) = (masked.split_once(MASK)?.0, masked.rsplit_once(MASK)?.1);
        let middle = clear.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        (clear != masked).then(|| middle.unwrap_or(clear))
    };
    behind_masks().into_iter().for_each(|secret| secrets.add(secret));
    let items = clear.as_slice().unwrap_or_default().iter();
    let items = items.zip(masked.as_slice().unwrap_or_default());
    let fields = clear.entries().filter_map(|(key, part)| Some((part, masked.get(key)?)));
    items.chain(fields).for_each(|(clear, masked)| learn(clear, masked, secrets));
}
