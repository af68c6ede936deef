//! What a Database may declare inside itself.

use crate::cnpg::Ensure;
use crate::define::{model, open_enum};

model! {
    /// A schema of a database. A name converts into one.
    pub struct DatabaseSchema {
        required {
            /// The schema's name.
            name: String,
        }
        optional {
            /// Whether the schema should exist.
            ensure / with_ensure: Ensure,
            /// The role that owns it.
            owner / with_owner: String,
        }
    }
}

impl From<&str> for DatabaseSchema {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

model! {
    /// An extension of a database. A name converts into one.
    pub struct DatabaseExtension {
        required {
            /// The extension's name.
            name: String,
        }
        optional {
            /// Whether the extension should exist.
            ensure / with_ensure: Ensure,
            /// The version. The default is the one that the extension itself names.
            version / with_version: String,
            /// The schema that holds its objects.
            schema / with_schema: String,
        }
    }
}

impl From<&str> for DatabaseExtension {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

model! {
    /// A foreign data wrapper, through which PostgreSQL reads data that lives elsewhere.
    pub struct ForeignDataWrapper {
        required {
            /// The wrapper's name.
            name: String,
        }
        optional {
            /// Whether the wrapper should exist.
            ensure / with_ensure: Ensure,
            /// The function that does the reading.
            handler / with_handler: String,
            /// The function that checks options.
            validator / with_validator: String,
            /// The role that owns it, which must be a superuser.
            owner / with_owner: String,
        }
        lists {
            /// Its options.
            options / with_options: ForeignOption,
            /// The roles that may or may not use it.
            usage / with_usage: ForeignUsage,
        }
    }
}

model! {
    /// A source of data that a [`ForeignDataWrapper`] reads.
    pub struct ForeignServer {
        required {
            /// The server's name.
            name: String,
            /// The name of its wrapper, which the same Database must declare.
            fdw: String,
        }
        optional {
            /// Whether the server should exist.
            ensure / with_ensure: Ensure,
        }
        lists {
            /// Its options, such as `host`.
            options / with_options: ForeignOption,
            /// The roles that may or may not use it.
            usage / with_usage: ForeignUsage,
        }
    }
}

model! {
    /// An option of a wrapper or a server.
    pub struct ForeignOption {
        required {
            /// The option's name.
            name: String,
            /// Its value.
            value: String,
        }
        optional {
            /// Whether the option should be set.
            ensure / with_ensure: Ensure,
        }
    }
}

model! {
    /// One role's right to use a wrapper or a server.
    pub struct ForeignUsage {
        required {
            /// The role's name.
            name: String,
        }
        optional {
            /// Whether the right is granted or revoked.
            #[serde(rename = "type")]
            usage_type / with_type: UsageType,
        }
    }
}

open_enum! {
    /// What happens to a role's right to use something.
    pub enum UsageType {
        /// The role gets the right. This is the default.
        Grant = "grant",
        /// The role loses the right.
        Revoke = "revoke",
    }
}
