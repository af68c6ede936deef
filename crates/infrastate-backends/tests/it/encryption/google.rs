//! `gcp_kms` against a stand-in. Tofu cannot be led to one, so it has no part in this test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use infrastate_cty::Value;
use infrastate_model::StateDocument;
use infrastate_storage::ErrorKind;

use super::*;

const KEY: &str = "projects/p/locations/global/keyRings/r/cryptoKeys/state";

/// A wrapped key is three zero bytes and the key.
fn answer(mut stream: TcpStream) {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map(std::io::Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut request = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut request).unwrap();
    let request = Value::from_json(request).unwrap();
    let field = |name| request.get(name).unwrap().as_str().unwrap();
    let (status, reply) = match head[0].strip_prefix(&format!("POST /v1/{KEY}:")) {
        _ if !head.contains(&"authorization: Bearer right".to_owned()) => {
            (403, r#"{"error": {"message": "Permission denied on the key"}}"#.to_owned())
        }
        Some("encrypt HTTP/1.1") => {
            (200, format!(r#"{{"ciphertext": "AAAA{}"}}"#, field("plaintext")))
        }
        Some("decrypt HTTP/1.1") => {
            (200, format!(r#"{{"plaintext": "{}"}}"#, &field("ciphertext")[4..]))
        }
        _ => (404, String::new()),
    };
    let head =
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", reply.len());
    write!(stream, "{head}\r\n\r\n{reply}").unwrap();
}

#[tokio::test]
async fn a_key_is_wrapped_and_unwrapped() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/v1/", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().map(std::io::Result::unwrap).for_each(answer));
    let checkout = |token| {
        Checkout::of(&body("gcp_kms", &format!("kms_encryption_key = {KEY:?}\nkey_length = 24")))
            .with_env("GOOGLE_KMS_CUSTOM_ENDPOINT", &endpoint)
            .with_env("GOOGLE_OAUTH_ACCESS_TOKEN", token)
            .with_env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", "")
            .with_env("GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "")
    };
    let stored = checkout("right").encrypt().await.unwrap();
    assert_eq!(checkout("right").open(stored.clone()).await.unwrap(), CLEAR);

    let StateDocument::Encrypted(state) = StateDocument::from_bytes(stored.clone()).unwrap() else {
        panic!("it is in clear");
    };
    let metadata = state.key_metadata().unwrap();
    assert!(metadata["key_provider.gcp_kms.k"].starts_with(br#"{"ciphertext":"AAAA"#));

    let refusal = checkout("hunter2").open(stored).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
    assert!(refusal.to_string().ends_with("Permission denied on the key"), "{refusal}");
}
