use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use infrastate::cty::text::nearest;
use infrastate::manifest::{
    Diagnostic, Diagnostics, Document, FieldPath, Kind, ReadOptions, Severity, ValidationOptions,
};
use infrastate::{cnpg, temporal};
use serde::Serialize;

use crate::failure::{At, Failure, Result};
use crate::{files, output};

/// Check CloudNativePG and Temporal manifests, without a cluster
#[derive(Args)]
pub(crate) struct Validate {
    /// YAML or JSON files, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only warn of fields that are not known, as for a newer operator
    #[arg(long)]
    allow_unknown_fields: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    checked: u64,
    /// How many objects of each other kind there were.
    passed_over: BTreeMap<String, u64>,
    errors: u64,
    warnings: u64,
    diagnostics: Vec<Finding>,
    unreadable: Vec<String>,
}

#[derive(Serialize)]
struct Finding {
    file: String,
    line: usize,
    kind: Option<String>,
    name: Option<String>,
    #[serde(flatten)]
    diagnostic: Diagnostic,
}

impl Validate {
    pub(crate) fn run(self) -> Result {
        let unknown = if self.allow_unknown_fields { Severity::Warning } else { Severity::Error };
        let options = ValidationOptions::new().with_unknown_fields(unknown);
        let mut report = Report::default();
        let mut links = cnpg::Links::new();
        let mut readable = Vec::new();
        for path in &self.files {
            let (file, first_object) = (files::name(path), links.len());
            let mut of_file = Report::default();
            let outcome = read(path, |document| {
                of_file.add(&file, &document, &options);
                links.add_document(&document);
            });
            match outcome {
                Ok(()) if !of_file.has_objects() => output::note(format!("{file} holds no object")),
                Ok(()) => readable.push((file, links.len(), of_file)),
                Err(failure) => {
                    failure.message().into_iter().for_each(output::error);
                    report.unreadable.push(file);
                    links.truncate(first_object);
                }
            }
        }
        let mut warnings = links.warnings().into_iter().peekable();
        drop(links);
        for (file, end, mut of_file) in readable {
            of_file
                .add_links(&file, std::iter::from_fn(|| warnings.next_if(|it| it.index() < end)));
            report.append(of_file);
        }

        let has_objects = report.has_objects();
        let printed = match (self.json, has_objects) {
            (true, _) => output::json(&report),
            (false, true) => output::lines(report.lines()),
            (false, false) => Ok(()),
        };
        match printed {
            Err(failure) if failure.message().is_some() => Err(failure),
            // The verdict stands even if the reader has left, as with `| head`.
            _ if report.errors > 0 || !report.unreadable.is_empty() => Err(Failure::silent(1)),
            // A step that failed before this one leaves nothing, and that must not look like a pass.
            _ if !has_objects => Err(Failure::new("there is no object to check")),
            _ => Ok(()),
        }
    }
}

/// No valid name is longer, and each finding repeats it.
fn shortened(name: &str) -> String {
    name.chars().take(253).collect()
}

fn read(path: &Path, take: impl FnMut(Document)) -> Result {
    let place = files::name(path);
    let (source, _) = files::open(path).at(&place)?;
    let (options, mut bytes) = (ReadOptions::new(), Vec::new());
    source.take(options.size_limit() as u64 + 1).read_to_end(&mut bytes).at(&place)?;
    Document::read_each(bytes, &options, take).at(&place)
}

impl Report {
    fn has_objects(&self) -> bool {
        self.checked > 0 || !self.passed_over.is_empty()
    }

    fn append(&mut self, mut other: Self) {
        self.checked += other.checked;
        self.errors += other.errors;
        self.warnings += other.warnings;
        if self.diagnostics.is_empty() {
            // The findings on one large file need no copy.
            std::mem::swap(&mut self.diagnostics, &mut other.diagnostics);
        }
        self.diagnostics.extend(other.diagnostics);
        for (kind, count) in other.passed_over {
            *self.passed_over.entry(kind).or_default() += count;
        }
    }

    fn add(&mut self, file: &str, document: &Document, options: &ValidationOptions) {
        let manifest = document.value();
        let diagnostics =
            cnpg::validate(manifest, options).or_else(|| temporal::validate(manifest, options));
        let diagnostics = if let Some(diagnostics) = diagnostics {
            self.checked += 1;
            diagnostics
        } else {
            let kind = document.kind().unwrap_or("no kind");
            *self.passed_over.entry(kind.to_owned()).or_default() += 1;
            Diagnostics::from_iter(mistyped(document, options))
        };

        self.errors += diagnostics.errors().count() as u64;
        self.warnings += diagnostics.warnings().count() as u64;
        let first = self.diagnostics.len();
        self.diagnostics.extend(diagnostics.into_iter().map(|diagnostic| Finding {
            file: file.to_owned(),
            line: document.line(diagnostic.path()),
            kind: document.kind().map(shortened),
            name: document.name().map(shortened),
            diagnostic,
        }));
        self.diagnostics[first..].sort_by_key(|finding| finding.line);
    }

    fn add_links(&mut self, file: &str, warnings: impl Iterator<Item = cnpg::LinkWarning>) {
        let before = self.diagnostics.len();
        self.diagnostics.extend(warnings.map(|warning| Finding {
            file: file.to_owned(),
            line: warning.line().unwrap_or(1),
            kind: Some(warning.kind().to_owned()),
            name: warning.name().map(shortened),
            diagnostic: warning.diagnostic().clone(),
        }));
        if self.diagnostics.len() > before {
            self.warnings += (self.diagnostics.len() - before) as u64;
            self.diagnostics.sort_by_key(|finding| finding.line);
        }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let findings = self.diagnostics.iter().flat_map(|finding| {
            let Finding { file, line, diagnostic, .. } = finding;
            let (severity, path) = (diagnostic.severity(), diagnostic.path());
            [
                format!("{file}:{line}: {severity}: {path}: {}", diagnostic.message()),
                format!("  hint: {}", diagnostic.hint()),
            ]
        });
        findings.chain([self.summary()])
    }

    fn summary(&self) -> String {
        let mut summary = format!(
            "checked {}: {}, {}",
            output::counted(self.checked, "object"),
            output::counted(self.errors, "error"),
            output::counted(self.warnings, "warning"),
        );
        if !self.passed_over.is_empty() {
            let count: u64 = self.passed_over.values().sum();
            let kinds: Vec<_> = self.passed_over.keys().map(String::as_str).collect();
            summary += &format!("; passed over {count} of other kinds ({})", kinds.join(", "));
        }
        if !self.unreadable.is_empty() {
            let count = output::counted(self.unreadable.len() as u64, "file");
            summary += &format!("; could not read {count}");
        }
        summary
    }
}

const fn type_of<K: Kind>() -> (&'static str, &'static str) {
    (K::API_VERSION, K::KIND)
}

const TEMPORAL_TYPES: [(&str, &str); 5] = [
    type_of::<temporal::Connection>(),
    type_of::<temporal::TemporalConnection>(),
    type_of::<temporal::TemporalWorkerDeployment>(),
    type_of::<temporal::WorkerDeployment>(),
    type_of::<temporal::WorkerResourceTemplate>(),
];

/// The slip in `apiVersion` or `kind` that would let one of our kinds pass as another's.
fn mistyped(document: &Document, options: &ValidationOptions) -> Option<Diagnostic> {
    let (version, kind) = (document.api_version(), document.kind());
    let checked = || cnpg::kinds().chain(TEMPORAL_TYPES);
    let of_kind = checked().find(|(_, known)| kind == Some(known));
    let (field, found, candidates): (_, _, Vec<_>) = match of_kind {
        Some((known, _)) => ("apiVersion", version, vec![known]),
        None => {
            let siblings = checked().filter(|(known, _)| version == Some(known));
            ("kind", kind, siblings.map(|(_, kind)| kind).collect())
        }
    };
    let path = FieldPath::root().key(field);
    let Some(found) = found else {
        let hint = format!("add `{field}`, such as {}", candidates.first()?);
        return Some(Diagnostic::new(Severity::Error, path, "is required", hint));
    };
    // A name that merely contains one of ours is no slip.
    let alike = candidates.into_iter().filter(|known| known.len().abs_diff(found.len()) <= 3);
    let hint = format!("did you mean `{}`?", nearest(found, alike)?);
    // Another group can be anyone's, however alike its name.
    let severity = if of_kind.is_some() { Severity::Warning } else { options.unknown_fields() };
    Some(Diagnostic::new(severity, path, format!("{found:?} is not known"), hint))
}
