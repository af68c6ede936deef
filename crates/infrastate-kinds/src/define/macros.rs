//! Macros that give every model the same shape.

/// A struct with public fields in camel case, `new`, setters, and a place for unmodelled fields.
///
/// The sections come in this order, and each may be left out:
///
/// | Section | Entry | Field | Set by |
/// |---|---|---|---|
/// | `fixed` | `name: T` | private `T` | `Default` |
/// | `required` | `name: T` | `T` | `new` |
/// | `defaulted` | `name / with_name: T` | `T`, `Default` if absent | the setter |
/// | `optional` | `name / with_name: T` | `Option<T>` | the setter |
/// | `lists` | `names / with_names: T` | `Option<Vec<T>>` | the setter, all at once |
/// | `maps` | `names / with_name: T` | `Option<BTreeMap<String, T>>` | the setter, one entry a call |
///
/// A struct with no `required` section needs `#[derive(Default)]`.
macro_rules! model {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(fixed { $($fixed:ident: $fixed_type:ty,)* })?
            $(required { $($(#[$r_attribute:meta])* $required:ident: $r_type:ty,)* })?
            $(defaulted { $($(#[$d_attribute:meta])* $defaulted:ident / $d_setter:ident: $d_type:ty,)* })?
            $(optional { $($(#[$o_attribute:meta])* $optional:ident / $o_setter:ident: $o_type:ty,)* })?
            $(lists { $($(#[$l_attribute:meta])* $list:ident / $l_setter:ident: $l_type:ty,)* })?
            $(maps { $($(#[$m_attribute:meta])* $map:ident / $m_setter:ident: $m_type:ty,)* })?
        }
    ) => {
        #[derive(Clone, PartialEq, ::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        #[derive(Debug)]
        $(#[$attribute])*
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($($fixed: $fixed_type,)*)?
            $($($(#[$r_attribute])* pub $required: $r_type,)*)?
            $($(
                $(#[$d_attribute])*
                #[serde(default)]
                pub $defaulted: $d_type,
            )*)?
            $($(
                $(#[$o_attribute])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$o_type>,
            )*)?
            $($(
                $(#[$l_attribute])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $list: Option<Vec<$l_type>>,
            )*)?
            $($(
                $(#[$m_attribute])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $map: Option<::std::collections::BTreeMap<String, $m_type>>,
            )*)?
            /// Every other field.
            #[serde(flatten)]
            pub unmodelled: $crate::manifest::Unmodelled,
        }

        impl $name {
            /// A value with nothing optional set.
            pub fn new($($($required: impl Into<$r_type>),*)?) -> Self {
                Self {
                    $($($fixed: Default::default(),)*)?
                    $($($required: $required.into(),)*)?
                    $($($defaulted: Default::default(),)*)?
                    $($($optional: None,)*)?
                    $($($list: None,)*)?
                    $($($map: None,)*)?
                    unmodelled: Default::default(),
                }
            }

            $($(
                #[doc = concat!("Sets `", stringify!($defaulted), "`.")]
                #[must_use]
                pub fn $d_setter(mut self, value: impl Into<$d_type>) -> Self {
                    self.$defaulted = value.into();
                    self
                }
            )*)?

            $($(
                #[doc = concat!("Sets `", stringify!($optional), "`.")]
                #[must_use]
                pub fn $o_setter(mut self, value: impl Into<$o_type>) -> Self {
                    self.$optional = Some(value.into());
                    self
                }
            )*)?

            $($(
                #[doc = concat!("Replaces `", stringify!($list), "`.")]
                #[must_use]
                pub fn $l_setter(
                    mut self,
                    items: impl IntoIterator<Item = impl Into<$l_type>>,
                ) -> Self {
                    self.$list = Some(items.into_iter().map(Into::into).collect());
                    self
                }
            )*)?

            $($(
                #[doc = concat!("Sets one entry of `", stringify!($map), "`.")]
                #[must_use]
                pub fn $m_setter(
                    mut self,
                    key: impl Into<String>,
                    value: impl Into<$m_type>,
                ) -> Self {
                    self.$map.get_or_insert_default().insert(key.into(), value.into());
                    self
                }
            )*)?

            /// Sets a field that has no Rust field, by the name that a manifest gives it.
            #[must_use]
            pub fn with_unmodelled(
                mut self,
                name: impl Into<String>,
                value: impl Into<::serde_json::Value>,
            ) -> Self {
                self.unmodelled.insert(name, value);
                self
            }
        }
    };
}

/// A `model!` with `apiVersion`, `kind` and `metadata`, and its [`Kind`](crate::manifest::Kind) impl.
///
/// The struct's name is the kind's, and must be defined in the `schema` table.
macro_rules! kind {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            required { $($required:tt)* }
            $($section:ident { $($fields:tt)* })*
        }
        api_version: $api_version:expr,
        schema: $schema:expr,
        rules: $rules:expr,
        readiness: $readiness:expr,
    ) => {
        $crate::define::model! {
            $(#[$attribute])*
            pub struct $name {
                fixed {
                    api_version: $crate::define::ApiVersionOf<$name>,
                    kind: $crate::define::KindOf<$name>,
                }
                required {
                    /// The name, namespace and labels.
                    metadata: $crate::manifest::ObjectMeta,
                    $($required)*
                }
                $($section { $($fields)* })*
            }
        }

        impl $name {
            /// Sets the namespace.
            #[must_use]
            pub fn with_namespace(mut self, namespace: impl Into<String>) -> Self {
                self.metadata.namespace = Some(namespace.into());
                self
            }
        }

        impl $crate::define::Definition for $name {
            fn schema() -> &'static $crate::define::Schema {
                $schema
            }

            fn check(root: &$crate::define::Node<'_>, report: &mut $crate::define::Report) {
                let rules: fn(&$crate::define::Node<'_>, &mut $crate::define::Report) = $rules;
                rules(root, report);
            }
        }

        impl $crate::manifest::Kind for $name {
            const API_VERSION: &'static str = $api_version;
            const KIND: &'static str = stringify!($name);

            fn metadata(&self) -> &$crate::manifest::ObjectMeta {
                &self.metadata
            }

            fn readiness(&self) -> $crate::manifest::Readiness {
                let readiness: fn(&Self) -> $crate::manifest::Readiness = $readiness;
                readiness(self)
            }
        }
    };
}

/// An enum of known strings, with `Other` for the rest. Values compare by their text.
macro_rules! open_enum {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident { $($(#[$variant_attribute:meta])* $variant:ident = $text:literal,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)*
            /// A value that this version has no name for. Make it with `From<&str>`.
            #[non_exhaustive]
            Other {
                /// The value as a manifest spells it.
                text: String,
            },
        }

        impl $name {
            /// The value as a manifest spells it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other { text } => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)*
                    _ => Self::Other { text: text.to_owned() },
                }
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.as_str() == other.as_str()
            }
        }

        impl ::std::hash::Hash for $name {
            fn hash<H: ::std::hash::Hasher>(&self, state: &mut H) {
                self.as_str().hash(state);
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl ::serde::Serialize for $name {
            fn serialize<S: ::serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $name {
            fn deserialize<D: ::serde::Deserializer<'de>>(
                deserializer: D,
            ) -> ::std::result::Result<Self, D::Error> {
                <String as ::serde::Deserialize>::deserialize(deserializer)
                    .map(|text| text.as_str().into())
            }
        }

        impl ::schemars::JsonSchema for $name {
            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut ::schemars::SchemaGenerator) -> ::schemars::Schema {
                ::schemars::json_schema!({ "type": "string", "examples": [$($text),*] })
            }
        }
    };
}

pub(crate) use {kind, model, open_enum};
