//! TLS and passwords, against real servers with certificates made here.

use std::fs;
use std::path::Path;
use std::process::Command;

use infrastate_storage::ErrorKind::{Config, PermissionDenied};
use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::services;

use super::database::{Product, Session};
use super::{key, on_both_databases, open, read, refused, state, write};

on_both_databases!(each_sslmode_checks_what_it_says);

/// Two authorities, `ca` and `stranger`. The first signs `server`, for 127.0.0.1 only, and `client`.
fn make_certificates(directory: &Path) {
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let server = format!("{leaf} -addext subjectAltName=IP:127.0.0.1");
    for (name, extra) in [("ca", ""), ("stranger", ""), ("server", &server), ("client", leaf)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}
             -keyout {name}.key -out {name}.crt {extra}"
        );
        let mut openssl = Command::new("openssl");
        let output = openssl.args(arguments.split_whitespace()).current_dir(directory).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }
}

/// Restarts `server` with the certificates. `deploy` then logs in by password and `client` by
/// certificate, and both only over TLS.
async fn secure(product: Product, server: &PrivateServer) {
    let (directory, mut session) = (server.directory(), Session::new(&server.backend_url()).await);
    let names = product.pick(
        ["ca.crt", "server.crt", "server.key"],
        ["ca.pem", "server-cert.pem", "server-key.pem"],
    );
    for (from, to) in ["ca.crt", "server.crt", "server.key"].into_iter().zip(names) {
        let to = directory.join("data").join(to);
        fs::copy(directory.join(from), &to).unwrap();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            chown(&to, Some(directory.metadata().unwrap().uid()), None).unwrap();
        }
    }
    let statements = product.pick(
        [
            "CREATE USER deploy SUPERUSER PASSWORD 'p@ss/wörd'",
            "CREATE USER client SUPERUSER",
            "ALTER SYSTEM SET ssl = on",
            "ALTER SYSTEM SET ssl_ca_file = 'ca.crt'",
        ],
        [
            "CREATE USER deploy IDENTIFIED BY 'p@ss/wörd' REQUIRE SSL",
            "CREATE USER client REQUIRE X509",
            "GRANT ALL ON infrastate.* TO deploy",
            "GRANT ALL ON infrastate.* TO client",
        ],
    );
    for statement in statements {
        session.run(statement).await;
    }
    if product == Product::Mysql {
        session.run("ALTER INSTANCE RELOAD TLS").await;
        return;
    }
    let rules = "hostssl all client all cert\nhostssl all deploy all scram-sha-256\n";
    fs::write(directory.join("data/pg_hba.conf"), rules).unwrap();
    server.stop("INT");
    server.start();
}

async fn each_sslmode_checks_what_it_says(product: Product) {
    let server = PrivateServer::new(product.pick("postgres", "mysql"));
    make_certificates(server.directory());
    server.start();
    let as_user = |user: &str, attributes: &str| {
        let attributes = attributes.replace("DIR", server.directory().to_str().unwrap());
        server.backend_url().replace(product.pick("tofu@", "root@"), user) + &attributes
    };
    let url = |attributes: &str| as_user("deploy:p%40ss%2Fwörd@", attributes);
    let misnamed = |attributes: &str| url(attributes).replace("127.0.0.1", "localhost");
    if product == Product::Postgres {
        refused(&as_user("tofu@", "sslmode=require"), Config, "does not support TLS").await;
    }
    secure(product, &server).await;

    let storage = open(&url("sslmode=verify-full&sslrootcert=DIR/ca.crt")).await;
    write(&*storage, &key("prod"), 1).await;
    assert!(!format!("{storage:?}").contains("p@ss"), "{storage:?}");
    for url in [
        url(""),
        url("sslmode=require"),
        url("sslmode=verify-ca&sslrootcert=DIR/ca.crt"),
        misnamed("sslmode=require"),
        as_user("client@", "sslrootcert=DIR/ca.crt&sslcert=DIR/client.crt&sslkey=DIR/client.key"),
    ] {
        assert_eq!(read(&*open(&url).await, &key("prod")).await, Some(state(1)), "{url}");
    }

    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let url = url(&format!("sslmode={mode}&sslrootcert=DIR/stranger.crt"));
        refused(&url, Config, "UnknownIssuer").await;
    }
    refused(&url("sslmode=verify-full"), Config, "cert").await;
    refused(&misnamed("sslrootcert=DIR/ca.crt"), Config, "not valid for name").await;
    refused(&url("sslmode=disable"), PermissionDenied, "deploy").await;
    refused(&as_user("client@", "sslmode=require"), PermissionDenied, "client").await;
    let error = refused(&as_user("deploy:hunter2@", ""), PermissionDenied, "deploy").await;
    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    let url = misnamed("sslmode=verify-ca&sslrootcert=DIR/ca.crt");
    match product {
        Product::Postgres => drop(open(&url).await),
        Product::Mysql => drop(refused(&url, Config, "not valid for name").await),
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3_verifies_the_server() {
    let server = PrivateServer::new("minio");
    let directory = server.directory();
    make_certificates(directory);
    fs::create_dir_all(directory.join("certs/CAs")).unwrap();
    for (from, to) in
        [("ca.crt", "CAs/ca.crt"), ("server.crt", "public.crt"), ("server.key", "private.key")]
    {
        fs::copy(directory.join(from), directory.join("certs").join(to)).unwrap();
    }
    server.start();
    let url = |host: &str| services::s3_url(&format!("https://{host}:{}", server.port()), "tls");
    let trusting = |host: &str, authority: &str| {
        format!("{}&custom_ca_bundle={}", url(host), directory.join(authority).display())
    };

    let storage = open(&trusting("127.0.0.1", "ca.crt")).await;
    write(&*storage, &key("prod"), 1).await;
    assert_eq!(read(&*storage, &key("prod")).await, Some(state(1)));
    refused(&url("127.0.0.1"), Config, "cert").await;
    refused(&trusting("127.0.0.1", "stranger.crt"), Config, "UnknownIssuer").await;
    refused(&trusting("localhost", "ca.crt"), Config, "not valid for name").await;
}
