//! Conversion to a type constraint, with the results of go-cty and HCL.

mod defaults;
mod normalize;
mod primitive;
mod structure;
mod unify;

pub(crate) use normalize::nfc;
pub(crate) use primitive::convert_primitive;

use crate::limits::check_depth;
use crate::{Error, Result, Type, Value};

impl Value {
    /// Converts to the constraint `ty`, as tofu does for an input variable.
    ///
    /// Text is normalised to NFC, the defaults of optional attributes are filled in, and then each
    /// part is converted. Attributes that `ty` does not name are dropped. Marks stay on the parts
    /// that had them, and an unknown part stays unknown if its type could convert.
    ///
    /// ```
    /// # use infrastate_cty::{Type, Value};
    /// let ty: Type = "set(object({port = optional(number, 80)}))".parse()?;
    /// let value = Value::from_json(r#"[{}, {"port": "443"}, {"port": 80}]"#)?.convert(&ty)?;
    /// assert_eq!(value.to_json()?, r#"[{"port":443},{"port":80}]"#);
    /// # Ok::<(), infrastate_cty::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With the path of the first part that cannot be converted.
    pub fn convert(&self, ty: &Type) -> Result<Self> {
        check_depth(self.depth())?;
        let normalized = normalize::normalized(self)?;
        structure::convert(&defaults::filled(&normalized, ty), ty)
    }

    /// Converts without filling in defaults, as is done to a default itself.
    pub(crate) fn convert_as_default(&self, ty: &Type) -> Result<Self> {
        structure::convert(self, ty)
    }
}

impl Type {
    /// The one type that values of all `types` can be converted to, if there is one.
    ///
    /// ```
    /// # use infrastate_cty::Type;
    /// assert_eq!(Type::unify(&[Type::Number, Type::String]), Some(Type::String));
    /// assert_eq!(Type::unify(&[Type::Number, Type::Bool]), None);
    /// ```
    pub fn unify<'a>(types: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        unify::unify(types)
    }

    /// Whether a value of this type may convert to `constraint`.
    ///
    /// Some still fail by their content: a string converts to a number only if it spells one.
    pub fn converts_to(&self, constraint: &Self) -> bool {
        unify::converts(self, constraint)
    }
}

pub(crate) fn wrong_length(expected: usize, found: usize) -> Error {
    let noun = if expected == 1 { "element" } else { "elements" };
    Error::mismatch(format_args!("{expected} {noun}"), found)
}
