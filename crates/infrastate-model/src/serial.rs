//! Giving a stored state another serial.

use bytes::Bytes;

use crate::json::Members;
use crate::skim::{Skim, skim};
use crate::{Result, State, StateHeader, kusion, text, tofu};

/// The state in `bytes` with another serial, as plain UTF-8. The rest of its text stays as it is, so
/// this works for every version of tofu's format and for Kusion's.
///
/// Fails like [`StateHeader::from_bytes`], and if the state is encrypted, since its serial is then
/// sealed inside.
///
/// ```
/// let raised = infrastate_model::with_serial(r#"{"version": 3, "serial": 1}"#, 8)?;
/// assert_eq!(raised, r#"{"version": 3, "serial": 8}"#);
/// # Ok::<(), infrastate_model::Error>(())
/// ```
pub fn with_serial(bytes: impl AsRef<[u8]>, serial: u64) -> Result<Bytes> {
    let text = &*text::decode(bytes.as_ref())?;
    let changed = match skim(text, &mut drop)? {
        Skim::Version4(top) | Skim::Legacy(top) | Skim::KusionJson(top) => {
            in_json(text, &top, serial)
        }
        Skim::Encrypted(_) => return Err(tofu::encrypted::refusal()),
        #[cfg(feature = "pulumi")]
        Skim::Pulumi(_) => return Err(crate::pulumi::refusal()),
        Skim::NotJson => in_yaml(text, serial)?,
    };
    Ok(changed.into())
}

fn in_json(text: &str, top: &Members<'_>, serial: u64) -> String {
    let Some((_, old)) = top.0.iter().find(|(name, _)| **name == *"serial") else {
        return text.replacen('{', &format!("{{\"serial\":{serial},"), 1);
    };
    let start = old.get().as_ptr().addr() - text.as_ptr().addr();
    format!("{}{serial}{}", &text[..start], &text[start + old.get().len()..])
}

/// YAML that spells its serial otherwise than Kusion does is written anew.
fn in_yaml(text: &str, serial: u64) -> Result<String> {
    let state = kusion::from_yaml(text)?;
    let line = |serial: u64| format!("\nserial: {serial}");
    let edited = text.replacen(&line(state.serial), &line(serial), 1);
    if StateHeader::from_bytes(&edited).is_ok_and(|header| header.serial() == serial) {
        return Ok(edited);
    }
    State { serial, ..state }.to_yaml()
}
