//! The pages of S3's listings.

use chrono::{DateTime, Utc};
use infrastate_storage::Result;
use infrastate_storage::in_place::KeptVersion;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::bucket::Bucket;

#[derive(Default)]
pub(crate) struct Page {
    /// In the order of their keys, and the versions of a key from the newest.
    pub(crate) objects: Vec<Object>,
    pub(crate) folders: Vec<String>,
    /// What to add to the query for the next page. Empty after the last.
    pub(crate) next: Vec<(&'static str, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Object {
    pub(crate) key: String,
    #[serde(default)]
    pub(crate) size: u64,
    pub(crate) last_modified: DateTime<Utc>,
    #[serde(default)]
    version_id: String,
    #[serde(default)]
    e_tag: String,
    #[serde(default)]
    is_latest: bool,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default, rename = "$value")]
    elements: Vec<Element>,
}

#[derive(Deserialize)]
enum Element {
    Contents(Object),
    Version(Object),
    DeleteMarker(Object),
    CommonPrefixes {
        #[serde(rename = "Prefix")]
        prefix: String,
    },
    EncodingType(String),
    IsTruncated(bool),
    NextContinuationToken(String),
    NextKeyMarker(String),
    NextVersionIdMarker(String),
    #[serde(other)]
    Other,
}

impl Bucket {
    /// A page of the objects under `prefix`. `more` is [`Page::next`], or other parameters.
    pub(crate) async fn list(&self, prefix: &str, more: &[(&str, String)]) -> Result<Page> {
        self.read_page([("list-type", "2"), ("prefix", prefix)], more, "s3:ListBucket").await
    }

    /// The versions of `object`, oldest first. The ID of each is S3's, a space, and the ETag: in a
    /// bucket without versioning, S3 calls every version `null`.
    pub(super) async fn versions(&self, object: &str) -> Result<Vec<KeptVersion>> {
        let (query, mut found, mut next) =
            ([("versions", ""), ("prefix", object)], Vec::new(), Vec::new());
        loop {
            let page = self.read_page(query, &next, "s3:ListBucketVersions").await?;
            // The lock file has many versions, and they come after the state's.
            let is_past = page.objects.iter().any(|each| each.key != object);
            found.extend(page.objects.into_iter().filter(|each| each.key == object));
            next = page.next;
            if is_past || next.is_empty() {
                break;
            }
        }
        // Some stores list the removals apart from the versions.
        found.reverse();
        found.sort_by_key(|each| (each.is_latest, each.last_modified));
        let kept = |each: Object| {
            KeptVersion::new(
                format!("{} {}", each.version_id, each.e_tag),
                each.last_modified,
                each.size,
            )
        };
        Ok(found.into_iter().map(kept).collect())
    }

    async fn read_page(
        &self,
        query: [(&str, &str); 2],
        more: &[(&str, String)],
        permission: &str,
    ) -> Result<Page> {
        let more = more.iter().map(|(name, value)| (*name, value.as_str()));
        let query: Vec<_> = query.into_iter().chain(more).collect();
        let reply = self.page(&query, permission).await?;
        let repeats = |page: &Page| {
            !page.next.is_empty() && page.next.iter().all(|(name, it)| query.contains(&(name, it)))
        };
        let page = parse(&String::from_utf8_lossy(&reply.body)).filter(|page| !repeats(page));
        page.ok_or_else(|| reply.unreadable())
    }
}

fn parse(xml: &str) -> Option<Page> {
    let is_listing = xml.contains("<ListBucketResult") || xml.contains("<ListVersionsResult");
    let Document { elements } = quick_xml::de::from_str(xml).ok().filter(|_| is_listing)?;
    let is_encoded =
        elements.iter().any(|it| matches!(it, Element::EncodingType(it) if it == "url"));
    let decode = |key: String| match is_encoded {
        true => percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => key,
    };
    let (mut page, mut is_truncated) = (Page::default(), false);
    for element in elements {
        match element {
            Element::Contents(object) | Element::Version(object) => {
                page.objects.push(Object { key: decode(object.key), ..object });
            }
            Element::DeleteMarker(object) => {
                page.objects.push(Object { key: decode(object.key), size: 0, ..object });
            }
            Element::CommonPrefixes { prefix } => page.folders.push(decode(prefix)),
            Element::IsTruncated(is) => is_truncated = is,
            Element::NextContinuationToken(token) => page.next.push(("continuation-token", token)),
            Element::NextKeyMarker(key) => page.next.push(("key-marker", decode(key))),
            Element::NextVersionIdMarker(id) => page.next.push(("version-id-marker", id)),
            Element::EncodingType(_) | Element::Other => {}
        }
    }
    page.next.retain(|(_, value)| is_truncated && !value.is_empty());
    // A listing that cannot go on would silently leave states out.
    (is_truncated != page.next.is_empty()).then_some(page)
}
