//! The emulators and stand-ins of cloud services that `scripts/services.sh` starts.
//!
//! Each `*_env` function gives the variables that lead a client to one of them, and nowhere else.

use std::path::{Path, PathBuf};

use crate::services::{S3_ACCESS_KEY, S3_SECRET_KEY, required};

/// Names and values of environment variables.
pub type Variables = Vec<(&'static str, String)>;

/// The token that Vault and the stand-ins accept.
pub const TOKEN: &str = "testtoken";
/// A DynamoDB table on moto, with the key that the clients need.
pub const DYNAMODB_TABLE: &str = "locks";
/// A KMS key on moto.
pub const KMS_KEY: &str = "alias/state";
/// Azurite's account. It has the container `states`.
pub const AZURE_ACCOUNT: &str = "testaccount";
/// The account's access key.
pub const AZURE_KEY: &str = "dGVzdGtleS10ZXN0a2V5LXRlc3RrZXktdGVzdGtleS0=";
/// The vault that the proxy of [`key_vault_env`] leads to the stand-in.
pub const KEY_VAULT_URI: &str = "https://testvault.vault.azure.test";

/// The PEM file of the authority behind every server here that speaks TLS.
pub fn ca_file() -> PathBuf {
    required("INFRASTATE_TEST_CA").into()
}

/// `http://HOST:PORT` of moto: S3 with the bucket `states`, DynamoDB, STS and KMS.
pub fn moto() -> String {
    required("INFRASTATE_TEST_MOTO")
}

/// [`aws_env`] for [`moto`].
pub fn moto_env() -> Variables {
    aws_env(&moto())
}

/// Keys, a region, and `endpoint` for every AWS service.
pub fn aws_env(endpoint: &str) -> Variables {
    vec![
        ("AWS_ACCESS_KEY_ID", S3_ACCESS_KEY.into()),
        ("AWS_SECRET_ACCESS_KEY", S3_SECRET_KEY.into()),
        ("AWS_REGION", "us-east-1".into()),
        ("AWS_ENDPOINT_URL", endpoint.into()),
    ]
}

/// `https://HOST:PORT` of Azurite. The account's name is the first part of each path.
pub fn azurite() -> String {
    required("INFRASTATE_TEST_AZURITE")
}

/// The `metadata_host` that gives the storage suffix `azure.test`.
pub fn azure_metadata_host() -> String {
    address_after(&azurite(), 1)
}

/// The access key, the authority, and a proxy that leads to Azurite and to Key Vault's stand-in.
pub fn azurite_env() -> Variables {
    let mut variables = proxy_env(&address_after(&azurite(), 2), &ca_file());
    variables.push(("ARM_ACCESS_KEY", AZURE_KEY.into()));
    variables
}

/// `https://HOST:PORT` of the stand-in for Key Vault.
pub fn key_vault() -> String {
    required("INFRASTATE_TEST_KEY_VAULT")
}

/// The authority, and a proxy that leads [`KEY_VAULT_URI`] to the stand-in.
pub fn key_vault_env() -> Variables {
    proxy_env(&address_after(&key_vault(), 1), &ca_file())
}

/// `http://HOST:PORT` of Consul.
pub fn consul() -> String {
    required("INFRASTATE_TEST_CONSUL")
}

/// `http://HOST:PORT` of Vault, whose transit engine has the key `state`.
pub fn vault() -> String {
    required("INFRASTATE_TEST_VAULT")
}

/// `http://HOST:PORT` of the stand-in for Cloud Storage, on which every bucket exists.
pub fn gcs() -> String {
    required("INFRASTATE_TEST_GCS")
}

/// [`google_env`] for [`gcs`].
pub fn gcs_env() -> Variables {
    google_env(&address_after(&gcs(), 0))
}

/// A token, and a metadata host that keeps Google's client from looking for the real one.
pub fn google_env(metadata_host: &str) -> Variables {
    vec![("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN.into()), ("GCE_METADATA_HOST", metadata_host.into())]
}

/// `HOST:PORT` of the stand-in for the Terraform Enterprise API, which speaks TLS.
pub fn tfe_hostname() -> String {
    address_after(&required("INFRASTATE_TEST_TFE"), 0)
}

/// Makes a client trust [`ca_file`].
pub fn tls_env() -> Variables {
    vec![("SSL_CERT_FILE", ca_file().display().to_string())]
}

/// Leads a client through the proxy at `address`, and makes it trust `authority`.
pub fn proxy_env(address: &str, authority: &Path) -> Variables {
    vec![
        ("SSL_CERT_FILE", authority.display().to_string()),
        ("HTTPS_PROXY", format!("http://{address}")),
        ("NO_PROXY", "127.0.0.1".into()),
    ]
}

/// `HOST:PORT`, `ports` after that of `url`.
fn address_after(url: &str, ports: u16) -> String {
    let port: u16 = url.rsplit(':').next().unwrap().parse().unwrap();
    format!("127.0.0.1:{}", port + ports)
}
