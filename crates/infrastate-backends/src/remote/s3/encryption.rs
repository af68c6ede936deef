//! An object's server-side encryption, which a put loses unless it asks for it again.

use http::HeaderMap;

const ALGORITHM: &str = "x-amz-server-side-encryption";
const KMS_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";

/// The transport leaves this among the extensions of each answer that has it.
#[derive(Clone, Debug)]
pub(crate) struct Encryption {
    pub(crate) algorithm: String,
    /// Empty if there is none.
    pub(crate) kms_key: String,
}

impl Encryption {
    pub(super) fn of_answer(headers: &HeaderMap) -> Option<Self> {
        let text = |name| Some(headers.get(name)?.to_str().ok()?.to_owned());
        Some(Self { algorithm: text(ALGORITHM)?, kms_key: text(KMS_KEY).unwrap_or_default() })
    }

    pub(crate) fn with_own_keys() -> Self {
        Self { algorithm: "AES256".to_owned(), kms_key: String::new() }
    }

    pub(crate) fn with_kms_key(kms_key: String) -> Self {
        Self { algorithm: "aws:kms".to_owned(), kms_key }
    }

    pub(crate) fn into_headers(self) -> Vec<(&'static str, String)> {
        let headers = [(ALGORITHM, self.algorithm), (KMS_KEY, self.kms_key)];
        headers.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}
