//! The servers that `scripts/services.sh` starts. A test that needs one is ignored by default.

use std::path::PathBuf;

/// MinIO's access key.
pub const S3_ACCESS_KEY: &str = "testkey";
/// MinIO's secret key.
pub const S3_SECRET_KEY: &str = "testsecret";
/// A bucket that exists. Tests share it, so each takes a [`unique`] prefix.
pub const S3_BUCKET: &str = "states";

/// `postgres://USER@HOST:PORT`, for a superuser. The database `postgres` exists.
pub fn postgres() -> String {
    required("INFRASTATE_TEST_POSTGRES")
}

/// `mysql://USER@HOST:PORT`, for a superuser. The database `infrastate` exists.
pub fn mysql() -> String {
    required("INFRASTATE_TEST_MYSQL")
}

/// `http://HOST:PORT` of MinIO.
pub fn s3_endpoint() -> String {
    required("INFRASTATE_TEST_S3")
}

/// The URL of the `s3` backend for `prefix` in [`S3_BUCKET`], on the MinIO at `endpoint`.
pub fn s3_url(endpoint: &str, prefix: &str) -> String {
    let keys = format!("access_key={S3_ACCESS_KEY}&secret_key={S3_SECRET_KEY}");
    format!("s3://{S3_BUCKET}/{prefix}?endpoint={endpoint}&region=us-east-1&{keys}")
}

/// The URL of the `tofu+s3` backend for [`S3_BUCKET`], with lock files, on the MinIO at `endpoint`.
pub fn tofu_s3_url(endpoint: &str) -> String {
    format!("tofu+{}&use_lockfile=true", s3_url(endpoint, ""))
}

/// The kubeconfig of an API server that has no nodes and no controllers.
pub fn kubeconfig() -> PathBuf {
    required("INFRASTATE_TEST_KUBECONFIG").into()
}

/// The folder that the programs are installed in. Its `bin` is on `PATH`.
pub fn tools() -> PathBuf {
    required("INFRASTATE_TEST_TOOLS").into()
}

/// `prefix` and random lower-case hex digits: a name that no other test uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}{}", &uuid::Uuid::new_v4().simple().to_string()[..12])
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub(crate) fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: run this test through scripts/services.sh")
    })
}
