//! A bucket and a database that one test has to itself.

use std::io::Write;
use std::process::{Command, Stdio};

use infrastate_test_support::services::{self, S3_ACCESS_KEY, S3_SECRET_KEY};
use infrastate_test_support::tofu;
use tokio_postgres::{Client, NoTls};

pub(super) struct Bucket {
    endpoint: String,
    pub(super) name: String,
}

impl Bucket {
    pub(super) fn new() -> Self {
        Self::on(services::s3_endpoint())
    }

    pub(super) fn on(endpoint: String) -> Self {
        let bucket = Self { endpoint, name: services::unique("in-place-") };
        bucket.put("", "");
        bucket
    }

    pub(super) fn versioned(self) -> Self {
        let enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        self.put("?versioning=", enabled);
        self
    }

    pub(super) fn delete(&self, key: &str) {
        self.request("DELETE", key, b"");
    }

    pub(super) fn url(&self, attributes: &str) -> String {
        s3_url(&self.endpoint, &self.name, attributes)
    }

    pub(super) fn block(&self, key: &str, more: &str) -> String {
        let block = tofu::s3_backend(&self.endpoint, &self.name, key);
        block.replacen('\n', &format!("\n{more}\n"), 1)
    }

    pub(super) fn put(&self, key: &str, body: impl AsRef<[u8]>) {
        self.request("PUT", key, body.as_ref());
    }

    pub(super) fn get(&self, key: &str) -> String {
        self.request("GET", key, b"")
    }

    /// The key of every object.
    pub(super) fn keys(&self) -> Vec<String> {
        let page = self.get("");
        page.split("<Key>").skip(1).map(|it| it.split('<').next().unwrap().to_owned()).collect()
    }

    fn request(&self, method: &str, key: &str, body: &[u8]) -> String {
        let url = format!("{}/{}/{}", self.endpoint, self.name, key.replace(':', "%3A"));
        let mut curl = Command::new("curl")
            .args(["-sSf", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method, &url])
            .args(["-u", &format!("{S3_ACCESS_KEY}:{S3_SECRET_KEY}"), "--noproxy", "*"])
            .args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--data-binary", "@-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        curl.stdin.take().unwrap().write_all(body).unwrap();
        let output = curl.wait_with_output().unwrap();
        assert!(output.status.success(), "{method} {url}");
        String::from_utf8(output.stdout).unwrap()
    }
}

pub(super) fn s3_url(endpoint: &str, bucket: &str, attributes: &str) -> String {
    format!(
        "tofu+s3://{bucket}?endpoint={endpoint}&access_key={S3_ACCESS_KEY}&\
         secret_key={S3_SECRET_KEY}&{attributes}"
    )
}

/// Terraform's creation key holds up a whole database, so tests cannot share one.
pub(super) struct Database(String);

impl Database {
    pub(super) async fn new() -> Self {
        let name = services::unique("in_place_");
        let server = Self("postgres".to_owned()).connect().await;
        server.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        Self(name)
    }

    pub(super) fn conn_str(&self) -> String {
        format!("{}/{}?sslmode=disable", services::postgres(), self.0)
    }

    pub(super) fn url(&self) -> String {
        self.conn_str().replacen("postgres", "tofu+pg", 1)
    }

    pub(super) fn block(&self, schema: &str) -> String {
        format!("backend \"pg\" {{\nconn_str = {:?}\nschema_name = {schema:?}\n}}", self.conn_str())
    }

    pub(super) async fn connect(&self) -> Client {
        let (client, driver) = tokio_postgres::connect(&self.conn_str(), NoTls).await.unwrap();
        tokio::spawn(driver);
        client
    }
}
