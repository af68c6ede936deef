//! A table of tokens that follows its file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::{AccessRequest, Authorizer, Decision, TokenTable};
use crate::followed::{Followed, follow};
use crate::{Error, ErrorKind, Result};

/// An [`Authorizer`] that knows the tokens in a file, and takes up a change within about a second.
///
/// The file is as [`TokenTable::from_bytes`] reads it. If it goes missing or an edit breaks it, the
/// tokens stay as they were and a warning is logged. Clones share one table.
///
/// ```no_run
/// use infrastate_http::{StateApi, TokenFile};
///
/// # async fn api(storage: infrastate_storage::Engine) -> infrastate_http::Result<StateApi> {
/// let api = StateApi::new(storage, TokenFile::open("tokens.yaml").await?);
/// # Ok(api) }
/// ```
#[derive(Clone)]
pub struct TokenFile(Followed<TokenTable>);

impl TokenFile {
    /// Reads the file at `path`, and follows it in a task that ends with the last clone.
    ///
    /// Fails if it cannot be read, and as [`TokenTable::from_bytes`] does.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, TokenTable::new()).await
    }

    /// [`open`](Self::open), with the tokens in `fixed` valid beside the file's.
    pub async fn open_with(path: impl AsRef<Path>, fixed: TokenTable) -> Result<Self> {
        let tables = follow([path.as_ref()], move |[text], before| {
            let table = fixed.clone().with_entries_in(text)?;
            // The start of a file can be a whole file, with half a token or a grant with no tenant.
            if let Some(([old_text], old_table)) = before
                && old_text.starts_with(text)
                && !table.is_part_of(old_table)
            {
                let message = "it seems cut off, and would allow more than before; if that is \
                               meant, add a comment at its end";
                return Err(Error::new(ErrorKind::InvalidToken, message));
            }
            Ok(table)
        });
        tables.await.map(Self)
    }

    fn table(&self) -> Arc<TokenTable> {
        self.0.borrow().clone()
    }
}

#[async_trait]
impl Authorizer for TokenFile {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        self.table().authorize(request).await
    }

    async fn tenants(&self, request: &AccessRequest<'_>) -> Vec<Option<String>> {
        self.table().tenants(request).await
    }
}

impl fmt::Debug for TokenFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("TokenFile").field(&self.table()).finish()
    }
}
