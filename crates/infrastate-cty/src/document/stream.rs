//! Reading the documents of a YAML stream, or JSON values one after another.

use std::fmt;

use super::{Dialect, Document, Node};
use crate::text::{check_start, decode_text};
use crate::{Error, ErrorKind, Result, json, yaml};

/// Takes the items of the list under a top-level key, which is then left empty in its document.
pub(crate) struct Diversion<'a> {
    pub(crate) key: &'a str,
    pub(crate) take: &'a mut dyn FnMut(Node),
}

/// Every document in `bytes`: a YAML stream, or JSON values one after another.
///
/// An empty document is a null. The caller limits the size of `bytes`.
pub fn read_documents(bytes: &[u8], dialect: Dialect) -> Result<Vec<Document>> {
    let text = decode_text(bytes)?;
    let mut reader = Reader::new(&text, dialect, &Format::of(&text));
    std::iter::from_fn(|| reader.next(None).transpose()).collect()
}

/// [`read_documents`] for a caller that keeps one document at a time, or one item of a document
/// that is a long list. Nothing after an error counts.
///
/// What a list is may be said only after its items, so such a document is read twice: first for
/// its [`outline`](Self::outline), and then for its [`items`](Self::items).
pub struct Documents<'a> {
    key: &'a str,
    scout: Reader<'a>,
    follower: Reader<'a>,
    /// How many documents the scout has read and the follower has not.
    lead: usize,
}

impl<'a> Documents<'a> {
    /// The documents in `text`, whose long lists are under the top-level `key`.
    pub fn new(text: &'a str, dialect: Dialect, key: &'a str) -> Self {
        let format = Format::of(text);
        let [scout, follower] = [(); 2].map(|()| Reader::new(text, dialect, &format));
        Self { key, scout, follower, lead: 0 }
    }

    /// The next document, and whether the items of its list were left out.
    pub fn outline(&mut self) -> Result<Option<(Document, bool)>> {
        let mut has_items = false;
        let take = &mut |_| has_items = true;
        let document = self.scout.next(Some(Diversion { key: self.key, take }))?;
        self.lead += 1;
        Ok(document.map(|document| (document, has_items)))
    }

    /// Hands over each item that the last outline left out.
    pub fn items(&mut self, mut take: impl FnMut(Document)) -> Result<()> {
        self.read_again(Some(&mut |node| take(Document(node)))).map(drop)
    }

    /// In place of [`items`](Self::items), the last outline's document with nothing left out.
    pub fn whole(&mut self) -> Result<Option<Document>> {
        self.read_again(None)
    }

    fn read_again(&mut self, take: Option<&mut dyn FnMut(Node)>) -> Result<Option<Document>> {
        let (key, lead) = (self.key, std::mem::take(&mut self.lead));
        if lead == 0 {
            return Ok(None);
        }
        for _ in 1..lead {
            self.follower.next(Some(Diversion { key, take: &mut drop }))?;
        }
        self.follower.next(take.map(|take| Diversion { key, take }))
    }
}

impl fmt::Debug for Documents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Documents").finish_non_exhaustive()
    }
}

enum Format {
    Neither(Error),
    Json,
    /// With the reason why it is not JSON, if it starts as JSON does.
    Yaml(Option<Error>),
}

impl Format {
    fn of(text: &str) -> Self {
        if let Err(error) = check_start(text) {
            return Self::Neither(error);
        }
        if !text.trim_start().starts_with(['{', '[']) {
            return Self::Yaml(None);
        }
        match json::read::check_stream(text) {
            Err(error) if error.kind() == ErrorKind::Syntax => Self::Yaml(Some(error)),
            _ => Self::Json,
        }
    }
}

enum Reader<'a> {
    Neither(Error),
    Json(json::read::Reader<'a>),
    Yaml(Box<yaml::read::Reader<'a>>, Option<Error>),
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, dialect: Dialect, format: &Format) -> Self {
        match format {
            Format::Neither(error) => Self::Neither(error.clone()),
            Format::Json => Self::Json(json::read::Reader::new(text)),
            Format::Yaml(not_json) => {
                Self::Yaml(Box::new(yaml::read::Reader::new(text, dialect)), not_json.clone())
            }
        }
    }

    fn next(&mut self, diversion: Option<Diversion<'_>>) -> Result<Option<Document>> {
        let node = match self {
            Self::Neither(error) => Err(error.clone()),
            Self::Json(reader) => reader.document(diversion),
            // If neither format fits, the reader that got further knows why.
            Self::Yaml(reader, not_json) => reader.document(diversion).map_err(|yaml| {
                not_json.clone().filter(|json| json.position() >= yaml.position()).unwrap_or(yaml)
            }),
        };
        Ok(node?.map(Document))
    }
}
