//! What every Kubernetes kind can do.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::define::{Definition, Node, Report, check_metadata, decode, quoted};
use crate::manifest::{
    Diagnostics, Document, Error, ErrorKind, FieldPath, ObjectMeta, Readiness, Result,
    ValidationOptions, to_yaml_stream, unmodelled,
};

/// A Kubernetes kind: parse it, render it, validate it offline and read its readiness.
///
/// Only this crate implements the trait.
#[expect(private_bounds, reason = "the private half seals the trait")]
pub trait Kind: Definition + Serialize + DeserializeOwned + JsonSchema {
    /// The group and version, such as `postgresql.cnpg.io/v1`.
    const API_VERSION: &'static str;
    /// The kind's name, such as `Cluster`.
    const KIND: &'static str;

    /// The name, namespace and labels.
    fn metadata(&self) -> &ObjectMeta;

    /// What the status says about the object.
    fn readiness(&self) -> Readiness;

    /// Whether `manifest` says that it is of this kind and version.
    fn matches(manifest: &Value) -> bool {
        manifest["apiVersion"] == Self::API_VERSION && manifest["kind"] == Self::KIND
    }

    /// Reads a manifest without validating it. As on the API server, a `null` counts as absent.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::WrongKind`] for another kind or version, and [`ErrorKind::Invalid`], with the
    /// field, if a modelled field has the wrong type or a required one is missing.
    fn from_value(mut manifest: Value) -> Result<Self> {
        if !Self::matches(&manifest) {
            return Err(wrong_kind(&manifest, Self::API_VERSION, Self::KIND));
        }
        Self::schema().normalize(Self::KIND, &mut manifest);
        decode(&manifest).map_err(|error| {
            explain(error, &Self::validate_value(&manifest, &ValidationOptions::new()))
        })
    }

    /// Reads YAML, and so JSON too, that holds exactly one object, without validating it. [`Document`]
    /// reads streams of several.
    ///
    /// # Errors
    ///
    /// As [`Document::read_all`] and [`Document::parse`], and [`ErrorKind::WrongKind`] if there
    /// is not exactly one object.
    fn from_yaml(text: impl AsRef<[u8]>) -> Result<Self> {
        match &Document::read_all(text)?[..] {
            [document] => document.parse(),
            all => Err(Error::new(
                ErrorKind::WrongKind,
                format!("expected one {}, found {} objects", Self::KIND, all.len()),
            )),
        }
    }

    /// The manifest as one YAML document that YAML 1.1 and 1.2 read alike.
    fn to_yaml(&self) -> String {
        to_yaml_stream([&self.to_value()])
    }

    /// The manifest as indented JSON.
    fn to_json(&self) -> String {
        format!("{:#}", self.to_value())
    }

    /// The manifest as a JSON value.
    fn to_value(&self) -> Value {
        // Models hold strings, numbers and maps keyed by strings, which always serialize.
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Everything that the API server or the operator would say against this object.
    #[must_use]
    fn validate(&self) -> Diagnostics {
        self.validate_with(&ValidationOptions::new())
    }

    /// [`validate`](Self::validate), with options.
    #[must_use]
    fn validate_with(&self, options: &ValidationOptions) -> Diagnostics {
        Self::validate_value(&self.to_value(), options)
    }

    /// Validates a manifest that need not parse, so one wrong type does not hide other faults.
    #[must_use]
    fn validate_value(manifest: &Value, options: &ValidationOptions) -> Diagnostics {
        let mut report = Report::new(options);
        let root = Node::root(manifest);
        for (field, expected) in [("apiVersion", Self::API_VERSION), ("kind", Self::KIND)] {
            if manifest[field] != expected {
                let hint = format!("write `{field}: {expected}`");
                report.error(&root.get(field), format!("must be {expected}"), hint);
            }
        }
        Self::schema().check(Self::KIND, &root, &mut report);
        check_metadata(&root.get("metadata"), &mut report);
        Self::check(&root, &mut report);
        report.finish()
    }

    /// The fields that are set but have no Rust field, in the order of their paths.
    fn unmodelled_fields(&self) -> Vec<FieldPath> {
        unmodelled::list::<Self>(&self.to_value())
    }
}

fn wrong_kind(manifest: &Value, api_version: &str, kind: &str) -> Error {
    let shown = |field| manifest[field].as_str().map_or_else(|| "none".to_owned(), quoted);
    let (found_kind, found_version) = (shown("kind"), shown("apiVersion"));
    Error::new(
        ErrorKind::WrongKind,
        format!("expected {kind} of {api_version}, found kind {found_kind} of {found_version}"),
    )
}

/// The schema words a fault better than serde, where it found the same one.
fn explain(error: Error, diagnostics: &Diagnostics) -> Error {
    let same = diagnostics.iter().find(|diagnostic| Some(diagnostic.path()) == error.path());
    same.map_or(error, |same| {
        Error::new(ErrorKind::Invalid, format!("{}; {}", same.message(), same.hint()))
            .with_path(same.path().clone())
    })
}
