//! Types written as type expressions.

use std::fmt;

use super::{Attribute, Type};
use crate::path::is_identifier;
use crate::value::{Quoted, write_separated};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.keyword())?;
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                write!(f, "({element})")
            }
            Self::Tuple(elements) => {
                write_separated(f, ["([", "])"], elements.iter(), |f, element| element.fmt(f))
            }
            Self::Object(object) => {
                write_separated(f, ["({", "})"], object.iter(), write_attribute)
            }
            Self::Dynamic | Self::Bool | Self::Number | Self::String => Ok(()),
        }
    }
}

fn write_attribute(
    f: &mut fmt::Formatter<'_>,
    (name, attribute): (&str, &Attribute),
) -> fmt::Result {
    if is_identifier(name) {
        f.write_str(name)?;
    } else {
        f.write_str(&without_templates(Quoted(name)))?;
    }
    let ty = attribute.ty();
    match attribute.default_value() {
        Some(default) => write!(f, " = optional({ty}, {})", without_templates(default)),
        None if attribute.is_optional() => write!(f, " = optional({ty})"),
        None => write!(f, " = {ty}"),
    }
}

/// Escapes what HCL would read as the start of a template inside a string.
fn without_templates(literal: impl fmt::Display) -> String {
    literal.to_string().replace("${", "$${").replace("%{", "%%{")
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
