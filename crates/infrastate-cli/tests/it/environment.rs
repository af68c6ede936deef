//! The backends that take credentials from the environment.

use std::net::TcpListener;

use infrastate_test_support::services::{self, S3_ACCESS_KEY, S3_BUCKET, S3_SECRET_KEY};

use crate::sandbox::{Ran, Sandbox, state};

/// Pushes a state to `url`, with `variables` and none of the user's own.
fn push(url: &str, variables: &[(&str, &str)]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("state.json", state(1));
    let mut command = sandbox.command(&["--backend", url, "push", "shop", "prod", "state.json"]);
    Ran::of(command.env_clear().envs(variables.iter().copied()))
}

#[test]
fn with_no_credentials_nobody_is_asked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mock = format!("http://{}", listener.local_addr().unwrap());
    let url = format!("s3://states?endpoint={mock}&ec2_metadata_service_endpoint={mock}");
    for (variables, text) in [
        (&[][..], "there are no credentials for AWS"),
        (&[("AWS_ACCESS_KEY_ID", "id")], "give both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        (&[("AWS_ROLE_ARN", "role")], "there are no credentials for AWS"),
    ] {
        let ran = push(&url, variables);
        assert!(ran.code == Some(1) && ran.stderr.contains(text), "{ran:#?}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
#[ignore = "needs MinIO"]
fn s3_reads_the_variables_of_aws() {
    let url = format!("s3://{S3_BUCKET}/{}?endpoint=", services::unique("variables-"));
    let url = url + &services::s3_endpoint();
    let keys = |secret| [("AWS_ACCESS_KEY_ID", S3_ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", secret)];
    assert_eq!(push(&url, &keys(S3_SECRET_KEY)).code, Some(0));
    let ran = push(&url, &keys("hunter2"));
    assert!(ran.stderr.contains("403") && !ran.stderr.contains("hunter2"), "{ran:#?}");
    let with_keys = format!("{url}&access_key={S3_ACCESS_KEY}&secret_key={S3_SECRET_KEY}");
    assert_eq!(push(&with_keys, &keys("hunter2")).code, Some(0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_reads_the_variables_of_libpq() {
    let server = services::postgres();
    let (user, address) = server.trim_start_matches("postgres://").split_once('@').unwrap();
    let url = format!("postgres://{address}?schema={}", services::unique("variables_"));
    let login = |mode| [("PGUSER", user), ("PGDATABASE", "postgres"), ("PGSSLMODE", mode)];
    assert_eq!(push(&url, &login("disable")).code, Some(0));
    let ran = push(&url, &login("require"));
    assert!(ran.stderr.contains("does not support TLS"), "{ran:#?}");
    assert_eq!(push(&format!("{url}&sslmode=disable"), &login("require")).code, Some(0));
}
