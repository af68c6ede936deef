//! Each way to sign in to Google Cloud, their order, and what the service refuses.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use infrastate_storage::{ErrorKind, Result};
use serde_json::{Value, json};

use crate::in_place::scripted::{Pairs, Request, Scripted, field, message, ok, saved_forms};
use crate::in_place::{key, read, refused, state};

/// A whole cloud. Each token says what it was given for.
fn cloud() -> Scripted {
    let mut is_busy = true;
    Scripted::start(move |request: &Request, _| {
        let token = |text: &str| ok(json!({"access_token": text, "expires_in": 3600}).to_string());
        let json: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let bearer = request.headers.get("authorization").map_or("", |it| &it["Bearer ".len()..]);
        match request.target.split('?').next().unwrap() {
            "/token" => match json["refresh_token"].as_str() {
                Some("old-hush") => message(400, &[], br#"{"error": "invalid_grant"}"#),
                Some(name) => token(name),
                None => token(&field(&request.body, "assertion").unwrap()),
            },
            "/exchange" => token(&field(&request.body, "subject_token").unwrap()),
            "/computeMetadata/v1/instance/service-accounts/default/token" => token("machine"),
            path if path.ends_with(":generateAccessToken") && bearer != "weak-hush" => {
                let end = "2099-01-01T00:00:00Z";
                ok(json!({"accessToken": format!("for-{bearer}"), "expireTime": end}).to_string())
            }
            _ if bearer == "old-hush" => message(401, &[], b"Invalid Credentials: old-hush"),
            _ if bearer == "weak-hush" => {
                message(403, &[], br#"{"error": {"message": "no storage.objects.get access"}}"#)
            }
            path if path.contains("/b/missing/") => {
                message(404, &[], b"The specified bucket does not exist.")
            }
            _ if std::mem::take(&mut is_busy) => message(429, &["retry-after: 0"], b""),
            _ => message(200, &["x-goog-generation: 1"], &state(1)),
        }
    })
}

/// The token with which a state is read.
async fn bearer(cloud: &Scripted, more: Pairs<'_>, variables: Pairs<'_>) -> Result<String> {
    let usual = [
        ("bucket", "states"),
        ("storage_custom_endpoint", "ORIGIN/storage/v1/"),
        ("iam_credentials_custom_endpoint", "ORIGIN/v1/"),
    ];
    let storage = cloud.open("tofu+gcs", &[&usual, more].concat(), variables).await?;
    assert_eq!(read(&storage, &key("app", "default")).await?, Some(state(1)));
    assert!(!format!("{storage:?}").contains("hush"));
    Ok(cloud.take("/storage/").pop().unwrap().headers["authorization"].replace("Bearer ", ""))
}

/// What `gcloud auth application-default login` saves.
fn user(cloud: &Scripted, name: &str) -> String {
    let address = format!("{}/token", cloud.origin);
    let document = json!({
        "type": "authorized_user", "client_id": "a", "client_secret": "hush", "refresh_token": name,
        "token_uri": address,
    });
    format!("{document:#}")
}

#[tokio::test]
async fn the_first_that_is_set_wins() {
    let cloud = cloud();
    refused(bearer(&cloud, &[], &[]).await, ErrorKind::Config, "application-default login");
    assert!(cloud.take("").is_empty());
    let mut variables = vec![("GCE_METADATA_HOST", &cloud.origin["http://".len()..])];
    assert_eq!(bearer(&cloud, &[], &variables).await.unwrap(), "machine");
    cloud.save(".config/gcloud/application_default_credentials.json", user(&cloud, "gcloud"));
    assert_eq!(bearer(&cloud, &[], &variables).await.unwrap(), "gcloud");

    for name in
        ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_BACKEND_CREDENTIALS"]
    {
        cloud.save(name, user(&cloud, name));
        variables.push((name, name));
        assert_eq!(bearer(&cloud, &[], &variables).await.unwrap(), name);
    }
    let inline = user(&cloud, "inline");
    let mut attributes = vec![("credentials", &*inline)];
    assert_eq!(bearer(&cloud, &attributes, &variables).await.unwrap(), "inline");
    variables.push(("GOOGLE_OAUTH_ACCESS_TOKEN", "variable\n"));
    assert_eq!(bearer(&cloud, &attributes, &variables).await.unwrap(), "variable");
    attributes.push(("access_token", "hush"));
    assert_eq!(bearer(&cloud, &attributes, &variables).await.unwrap(), "hush");
    assert_eq!(cloud.take("/computeMetadata").len(), 1);

    variables.push(("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", "a@b.iam.gserviceaccount.com"));
    assert_eq!(bearer(&cloud, &attributes, &variables).await.unwrap(), "for-hush");
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved() {
    let cloud = cloud();
    let files =
        saved_forms(&user(&cloud, "saved")).into_iter().zip(saved_forms(super::CUSTOMER_KEY));
    for (credentials, key) in files {
        cloud.save("user.json", credentials);
        cloud.save("key", key);
        let attributes = [("credentials", "~/user.json"), ("encryption_key", "key")];
        assert_eq!(bearer(&cloud, &attributes, &[]).await.unwrap(), "saved");
    }
}

#[tokio::test]
async fn an_external_account_exchanges_its_token() {
    let cloud = cloud();
    cloud.save("subject", "from-pipeline");
    let account = json!({
        "type": "external_account", "audience": "pool", "token_url": "ORIGIN/exchange",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": {"file": cloud.home.path().join("subject")},
    });
    let token = bearer(&cloud, &[("credentials", &account.to_string())], &[]).await;
    assert_eq!(token.unwrap(), "from-pipeline");
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_service_account_signs_for_the_scope_of_storage() {
    let cloud = cloud();
    cloud.shell("openssl genrsa -out key.pem 2048");
    let pem = std::fs::read_to_string(cloud.home.path().join("key.pem")).unwrap();
    let account = json!({
        "type": "service_account", "client_email": "a@b", "private_key": pem, "token_uri": "ORIGIN/token",
    });
    let assertion = bearer(&cloud, &[("credentials", &account.to_string())], &[]).await.unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(assertion.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!(claims["scope"], "https://www.googleapis.com/auth/devstorage.read_write");
}

#[tokio::test]
async fn a_failure_says_what_to_do_and_shows_no_secret() {
    use ErrorKind::{Config, PermissionDenied};
    let cloud = cloud();
    let (old, other) = (user(&cloud, "old-hush"), "a@b.iam.gserviceaccount.com");
    let weak = ("access_token", "weak-hush");
    let cases: [(Pairs<'_>, ErrorKind, &str); 9] = [
        (&[("access_token", "old-hush")], PermissionDenied, "the access token has expired"),
        (&[weak], PermissionDenied, "no storage.objects.get access (the role"),
        (&[weak, ("impersonate_service_account", other)], PermissionDenied, "TokenCreator"),
        (&[("credentials", &old)], PermissionDenied, "have expired"),
        (&[("credentials", r#"{"type": "hush"#)], Config, "JSON from credentials is not valid"),
        (&[("credentials", "hush")], Config, "cannot read the file that credentials names"),
        (&[("access_token", "hush"), ("bucket", "missing")], Config, "check the bucket's name"),
        (&[("access_token", "hush"), ("bucket", "a/../b")], Config, "bare name"),
        (&[("encryption_key", "hush")], Config, "32 bytes in base64"),
    ];
    for (attributes, kind, text) in cases {
        let error = refused(bearer(&cloud, attributes, &[]).await, kind, text);
        assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    }
}
