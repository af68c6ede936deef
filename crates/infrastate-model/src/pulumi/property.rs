//! Pulumi's property values.

use infrastate_cty::{MAX_DEPTH, Type, Value, View};

use crate::{Error, ErrorKind, Result};

/// The key that marks a special object. Its value tells the kind.
pub(super) const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub(super) const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// An asset, an archive, a reference to a resource, a float that is not finite, and bytes.
const PLAIN_KINDS: [&str; 5] = [
    "c44067f5952c0a294b673a41bacd8c17",
    "0def7320c3a5731c473e5ecbe6d01bc7",
    "5cf8f73096256a8f31e491e813e4eb8e",
    "8ad145fe-0d11-4827-bfd7-1abcbf086f5c",
    "803fd3297a5875dc03ca845dda5d2a98",
];

/// What a property value of Pulumi's stands for. `stored` is its JSON, from a checkpoint or an event.
///
/// | In Pulumi | Here |
/// |---|---|
/// | A secret in clear | Its value, marked sensitive |
/// | A secret that is sealed, or masked as in an event | An unknown value, marked sensitive |
/// | The text that stands for an unknown value | An unknown value |
/// | An asset, an archive, a reference to a resource, bytes, NaN or an infinity | The object that Pulumi prints |
///
/// Fails if a secret is malformed, or a special object is of a kind that this release does not know.
pub fn read_value(stored: &Value) -> Result<Value> {
    read(stored, 0, false)
}

fn read(stored: &Value, depth: usize, is_in_secret: bool) -> Result<Value> {
    if depth >= MAX_DEPTH {
        let message = format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
        return Err(Error::invalid(message));
    }
    let part = |part: &Value| read(part, depth + 1, is_in_secret);
    let read = match (stored.view(), stored.get(SIGNATURE).and_then(Value::as_str)) {
        (View::String(UNKNOWN), _) => Value::unknown(Type::Dynamic),
        (View::Sequence(items), _) => {
            Value::tuple(items.iter().map(part).collect::<Result<Vec<_>>>()?)
        }
        (_, Some(SECRET)) => secret(stored, depth, is_in_secret)?.sensitive(),
        // It may be another way to write a secret.
        (_, Some(kind)) if !PLAIN_KINDS.contains(&kind) => {
            let message = "a value is a special object of a kind that is not supported";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        (View::Mapping(entries), _) => {
            let entries = entries.iter().map(|(key, value)| Ok((key.clone(), part(value)?)));
            Value::object(entries.collect::<Result<Vec<_>>>()?)
        }
        _ => stored.clone(),
    };
    Ok(read.sensitive_if(stored.is_sensitive()))
}

fn secret(stored: &Value, depth: usize, is_in_secret: bool) -> Result<Value> {
    let text = |name| stored.get(name).and_then(Value::as_str);
    let json = match (text("plaintext"), text("ciphertext")) {
        (Some(json), _) => json,
        // The outer secret's encryption covers it, so Pulumi does not encrypt it again.
        (None, Some(json)) if is_in_secret => json,
        (None, Some(_)) => return Ok(Value::unknown(Type::Dynamic)),
        (None, None) => return Err(Error::invalid("a secret has no `ciphertext` or `plaintext`")),
    };
    // The cause could quote a part of the secret.
    let inner = Value::from_json(json).map_err(|_| Error::invalid("a secret holds no JSON"))?;
    read(&inner, depth + 1, true)
}
