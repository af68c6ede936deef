//! The functions of tofu's language that put a key's settings together.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_cty::{Type, Value};
use infrastate_storage::Result;
use md5::{Digest, Md5};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};

use super::evaluate::Evaluator;
use crate::directory::record::read_bytes;

pub(super) fn call(evaluator: &Evaluator<'_>, name: &str, arguments: &[Value]) -> Result<Value> {
    let text = |value| evaluator.text(value);
    let fault = |problem: &str| evaluator.place.fault(format!("{name}: {problem}"));
    let items = |value: &Value| match value.as_slice() {
        Some(items) => Ok(items.to_vec()),
        None => Err(fault("expected a list")),
    };
    Ok(match (name, arguments) {
        ("sensitive" | "nonsensitive" | "tolist" | "tomap", [value]) => value.clone(),
        ("tostring", [value]) => evaluator.convert(value, &Type::String)?,
        ("tonumber", [value]) => evaluator.convert(value, &Type::Number)?,
        ("tobool", [value]) => evaluator.convert(value, &Type::Bool)?,
        ("lower", [value]) => text(value)?.to_lowercase().into(),
        ("upper", [value]) => text(value)?.to_uppercase().into(),
        ("trimspace", [value]) => text(value)?.trim().into(),
        ("chomp", [value]) => text(value)?.trim_end_matches(['\r', '\n']).into(),
        ("trimprefix", [value, part]) => {
            let whole = text(value)?;
            whole.strip_prefix(&text(part)?).unwrap_or(&whole).into()
        }
        ("trimsuffix", [value, part]) => {
            let whole = text(value)?;
            whole.strip_suffix(&text(part)?).unwrap_or(&whole).into()
        }
        ("join", [separator, list]) => {
            let parts =
                items(list)?.iter().map(|it| evaluator.text(it)).collect::<Result<Vec<_>>>();
            parts?.join(&text(separator)?).into()
        }
        ("concat", lists) => lists.iter().map(items).collect::<Result<Vec<_>>>()?.concat().into(),
        ("format", [pattern, values @ ..]) => format(evaluator, &text(pattern)?, values)?.into(),
        ("coalesce", values) => {
            let given = values.iter().find(|it| !it.is_null() && it.as_str() != Some(""));
            given.ok_or_else(|| fault("every argument is null or empty"))?.clone()
        }
        ("lookup", [map, key, default @ ..]) => {
            let found = map.get(&text(key)?).or(default.first());
            found.ok_or_else(|| evaluator.failed_lookup())?.clone()
        }
        ("base64encode", [value]) => STANDARD.encode(text(value)?).into(),
        ("base64decode", [value]) => {
            let bytes = STANDARD.decode(text(value)?.replace(['\r', '\n'], "")).ok();
            let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            decoded.ok_or_else(|| fault("expected UTF-8 text in base64"))?.into()
        }
        ("md5", [value]) => hex::encode(Md5::digest(text(value)?)).into(),
        ("sha1", [value]) => {
            hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text(value)?.as_bytes())).into()
        }
        ("sha256", [value]) => hex::encode(digest(&SHA256, text(value)?.as_bytes())).into(),
        ("sha512", [value]) => hex::encode(digest(&SHA512, text(value)?.as_bytes())).into(),
        ("base64sha256", [value]) => {
            STANDARD.encode(digest(&SHA256, text(value)?.as_bytes())).into()
        }
        ("base64sha512", [value]) => {
            STANDARD.encode(digest(&SHA512, text(value)?.as_bytes())).into()
        }
        ("jsondecode", [value]) => {
            Value::from_json(text(value)?).map_err(|_| fault("the JSON is not valid"))?
        }
        ("pathexpand", [value]) => {
            expand(evaluator, text(value)?).to_string_lossy().as_ref().into()
        }
        ("abspath", [value]) => {
            let whole = evaluator.scope.site.directory.join(text(value)?);
            let whole: PathBuf = whole.components().collect();
            whole.to_string_lossy().as_ref().into()
        }
        ("fileexists", [value]) => locate(evaluator, text(value)?).is_file().into(),
        ("file", [value]) => file(evaluator, &locate(evaluator, text(value)?))?.into(),
        _ => return Err(evaluator.unsupported("this call of a function")),
    })
}

fn format(evaluator: &Evaluator<'_>, pattern: &str, values: &[Value]) -> Result<String> {
    let (mut result, mut rest, mut values) = (String::new(), pattern, values.iter());
    while let Some((before, after)) = rest.split_once('%') {
        result.push_str(before);
        match after.chars().next() {
            Some('%') => result.push('%'),
            Some('s' | 'd' | 'v') => {
                let missing = || evaluator.place.fault("format has too few arguments");
                result += &evaluator.text(values.next().ok_or_else(missing)?)?;
            }
            _ => return Err(evaluator.unsupported("a format with more than %s, %d and %v")),
        }
        rest = &after[1..];
    }
    Ok(result + rest)
}

fn expand(evaluator: &Evaluator<'_>, path: String) -> PathBuf {
    let environment = &evaluator.scope.site.environment;
    match (path.strip_prefix("~/"), environment.get("HOME").or(environment.get("USERPROFILE"))) {
        (Some(rest), Some(home)) => Path::new(&home).join(rest),
        _ => path.into(),
    }
}

fn locate(evaluator: &Evaluator<'_>, path: String) -> PathBuf {
    evaluator.scope.site.directory.join(expand(evaluator, path))
}

/// Tofu takes a byte order mark and line ends as part of a passphrase, so they stay.
fn file(evaluator: &Evaluator<'_>, path: &Path) -> Result<String> {
    // The path may be a passphrase that was meant to be used as it is.
    let fault = |problem: &str| evaluator.place.fault(format!("the file that it names {problem}"));
    let bytes = read_bytes(path).map_err(|_| fault("cannot be read, or is too large"))?;
    let bytes = bytes.ok_or_else(|| fault("does not exist"))?;
    String::from_utf8(bytes).map_err(|_| fault("is not UTF-8"))
}
