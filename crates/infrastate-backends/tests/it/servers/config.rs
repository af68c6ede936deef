//! Configurations that are refused before anything is sent.

use infrastate_storage::ErrorKind::Config;

use super::mock_s3::MockS3;
use super::refused;

#[tokio::test]
async fn faults_of_a_database_url_are_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let not_pem = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let faults = [
        ("sslmode=verify", "the choices are disable"),
        ("ssl_mode=require", r#"did you mean "sslmode"?"#),
        ("sslmode=verify-ca", "give a file as sslrootcert"),
        ("sslmode=require&sslrootcert=system", "use verify-full"),
        ("sslrootcert=missing.pem", "cannot read the sslrootcert missing.pem"),
        (&format!("sslrootcert={not_pem}"), "holds no certificate"),
        (&format!("sslcert={not_pem}&sslkey={not_pem}"), "no unencrypted private key"),
        ("sslcert=client.pem", "give both"),
        ("max_connections=0", "nonzero"),
        ("request_timeout=-1", "request_timeout: expected"),
        ("password=again", "twice"),
        ("table_prefix=%00", "without a NUL"),
        (&format!("table_prefix={}", "x".repeat(57)), "1 to 63 bytes"),
    ];
    for scheme in ["postgres", "postgresql", "mysql"] {
        for (attributes, text) in faults {
            let url = format!("{scheme}://user:hunter2@{address}/db?{attributes}");
            let error = refused(&url, Config, text).await;
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }
    refused(&format!("mysql://user@{address}"), Config, "names no database").await;
    refused("mysql:///db", Config, "names no host").await;
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_store_refuses_the_attributes_of_an_engine() {
    let mock = MockS3::new();
    let error =
        infrastate_backends::s3::S3Store::open(&mock.url("keyring=hunter2")).await.unwrap_err();
    assert!(error.to_string().starts_with(r#"unknown config attribute "keyring""#), "{error}");
}

#[tokio::test]
async fn faults_of_a_bucket_url_are_named() {
    let mock = MockS3::new();
    let changed = |from: &str, to: &str| mock.url("").replace(from, to);
    for (url, text) in [
        (changed("s3://states/", "s3:///"), r#""bucket" is required"#),
        (changed("s3://", "s3://key:hunter2@"), "s3://BUCKET/PREFIX"),
        (changed("s3://states", "s3://a%20b"), "the bucket is not"),
        (changed("s3://states", "s3://.."), "the bucket is not"),
        (changed("/prefix", "/a/../b"), "the prefix is wrong"),
        (changed("prefix", &"x".repeat(900)), "the prefix is over"),
        (changed("us-east-1", "a/b"), "the region is not"),
        (changed("http://", ""), "the endpoint is not"),
        (changed("http://", "http://key:hunter2@"), "the endpoint is not"),
        (changed("testkey", "hunter2%0A"), "access_key holds a line break"),
        (changed("&secret_key=testsecret", ""), "give both access_key and secret_key"),
        (mock.url("token=hunter2ü"), "must be ASCII"),
        (mock.url("use_path_style=false"), "set use_path_style"),
        (mock.url("custom_ca_bundle=missing.pem"), "cannot read the custom_ca_bundle"),
    ] {
        let error = refused(&url, Config, text).await;
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
    assert_eq!(mock.requests(), [""; 0]);
}
