//! Unicode normalisation, which cty applies to every string, key and name.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::structure::collect_like;
use crate::json::typed::{each_entry, each_item};
use crate::{Error, ErrorKind, Result, Value, View};

pub(crate) fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}

fn is_normal(value: &Value) -> bool {
    let is_normal_text = |text| matches!(nfc(text), Cow::Borrowed(_));
    match value.view() {
        View::String(text) => is_normal_text(text),
        View::Sequence(items) => items.iter().all(is_normal),
        _ => value.entries().all(|(key, item)| is_normal_text(key) && is_normal(item)),
    }
}

pub(super) fn normalized(value: &Value) -> Result<Value> {
    let normal = match value.view() {
        _ if is_normal(value) => return Ok(value.clone()),
        View::String(text) => Value::from(&*nfc(text)),
        View::Sequence(items) => {
            collect_like(value, Value::tuple(each_item(items, |_, item| normalized(item))?))
        }
        _ => {
            let entries = each_entry(value, |_, item| normalized(item))?;
            let object = Value::object(entries.iter().map(|(key, item)| (nfc(key), item)));
            if object.entries().len() < entries.len() {
                let message = "two keys are the same once normalised to NFC";
                return Err(Error::new(ErrorKind::DuplicateKey, message));
            }
            collect_like(value, object)
        }
    };
    Ok(normal.sensitive_if(value.is_sensitive()))
}
