//! Each way to sign in to Azure, and their order.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use infrastate_storage::{ErrorKind, Result};
use serde_json::json;

use super::AZURE_KEY;
use crate::in_place::scripted::{Pairs, Request, Scripted, field, message, ok, saved_forms};
use crate::in_place::{key, read, refused, state};

const APPLICATION: [(&str, &str); 3] =
    [("ARM_USE_AZUREAD", "true"), ("ARM_TENANT_ID", "tenant"), ("ARM_CLIENT_ID", "client")];

/// A whole cloud. Each token says what it was given for.
fn cloud() -> Scripted {
    Scripted::start(|request: &Request, origin| {
        let token = |text: String, life: u64| {
            ok(json!({"access_token": text, "expires_in": life, "expires_on": "4000000000"})
                .to_string())
        };
        let form = |name| field(&request.body, name);
        match request.target.split('?').next().unwrap() {
            "/metadata/endpoints" => ok(json!({
                "resourceManager": origin,
                "authentication": {"loginEndpoint": origin, "audiences": ["https://manager.test/"]},
                "suffixes": {"storage": "azure.test"},
            })
            .to_string()),
            "/tenant/oauth2/v2.0/token" => match form("client_secret").or(form("client_assertion"))
            {
                Some(proof) if proof == "old-hush" => message(
                    401,
                    &[],
                    br#"{"error_codes": [7000222], "error_description": "old-hush"}"#,
                ),
                Some(proof) if proof == "brief" => token(proof, 5),
                proof => token(proof.unwrap(), 3600),
            },
            "/identity" => token("machine".to_owned(), 0),
            "/github" => ok(r#"{"value": "from-github"}"#),
            "/pipelines" => ok(r#"{"oidcToken": "from-pipelines"}"#),
            path if path.ends_with("/listKeys") => {
                ok(json!({"keys": [{"value": AZURE_KEY}]}).to_string())
            }
            path if path.ends_with("/storageAccounts/account") => {
                let found = format!("{origin}/zone/");
                ok(json!({"properties": {"primaryEndpoints": {"blob": found}}}).to_string())
            }
            "/states/app" | "/zone/states/app" => ok(state(1)),
            _ => message(403, &[], b""),
        }
    })
}

/// The request with which a state is read, twice.
async fn reading(cloud: &Scripted, more: Pairs<'_>, variables: Pairs<'_>) -> Result<Request> {
    let mut attributes = vec![
        ("storage_account_name", "account"),
        ("container_name", "states"),
        ("metadata_host", "ORIGIN"),
    ];
    if !more.contains(&("lookup_blob_endpoint", "true")) {
        attributes.push(("blob_endpoint", "ORIGIN"));
    }
    let storage = cloud.open("tofu+azurerm", &[&attributes, more].concat(), variables).await?;
    for _ in 0..2 {
        assert_eq!(read(&storage, &key("app", "default")).await?, Some(state(1)));
    }
    assert!(!format!("{storage:?}").contains("hush"));
    Ok(cloud.take("/states/app").pop().unwrap())
}

async fn bearer(cloud: &Scripted, attributes: Pairs<'_>, variables: Pairs<'_>) -> String {
    let request = reading(cloud, attributes, &[&APPLICATION, variables].concat()).await.unwrap();
    request.headers["authorization"].strip_prefix("Bearer ").unwrap().to_owned()
}

/// An Azure CLI whose tokens are its arguments.
fn install_cli(cloud: &Scripted) {
    let answer = r#"{\"accessToken\": \"$*\", \"tokenType\": \"Bearer\", \"id\": \"selected\"}"#;
    cloud.save("az.txt", format!("#!/bin/sh\necho \"{answer}\"\n"));
    cloud.shell("cp az.txt az; chmod +x az");
}

#[cfg(unix)]
#[tokio::test]
async fn the_first_that_is_set_wins() {
    let cloud = cloud();
    install_cli(&cloud);
    cloud.save("pod-token", "from-pod");
    let mut variables = [
        &APPLICATION[..],
        &[
            ("ARM_OIDC_TOKEN", "given"),
            ("ARM_MSI_ENDPOINT", "ORIGIN/identity"),
            ("AZURE_FEDERATED_TOKEN_FILE", "pod-token"),
        ],
    ]
    .concat();
    let cli = "Bearer account get-access-token --resource https://storage.azure.com --output json \
               --tenant=tenant";
    for (variable, expected) in [
        (("ARM_USE_CLI", ""), cli),
        (("ARM_USE_AKS_WORKLOAD_IDENTITY", "1"), "Bearer from-pod"),
        (("ARM_USE_MSI", "TRUE"), "Bearer machine"),
        (("ARM_USE_OIDC", "true"), "Bearer given"),
        (("ARM_CLIENT_SECRET", "hush"), "Bearer hush"),
        (("ARM_SAS_TOKEN", "?sv=1&sig=hush"), "/states/app?sv=1&sig=hush"),
        (("ARM_ACCESS_KEY", AZURE_KEY), "SharedKey account:"),
    ] {
        variables.push(variable);
        let request = reading(&cloud, &[], &variables).await.unwrap();
        let shown = request.headers.get("authorization").unwrap_or(&request.target);
        assert!(shown.starts_with(expected), "{shown}");
        assert_eq!(cloud.take("/identity").len(), usize::from(variable.0 == "ARM_USE_MSI"));
    }
}

#[tokio::test]
async fn an_attribute_beats_its_variable_and_a_token_is_kept_until_it_ends() {
    let cloud = cloud();
    let variables = [("ARM_CLIENT_SECRET", "variable")];
    assert_eq!(bearer(&cloud, &[("client_secret", "a&b=c")], &variables).await, "a&b=c");
    let [asked] = &cloud.take("/token")[..] else { panic!("one token serves both reads") };
    assert_eq!(field(&asked.body, "scope").unwrap(), "https://storage.azure.com/.default");

    bearer(&cloud, &[("client_secret", "brief")], &[]).await;
    assert_eq!(cloud.take("/token").len(), 2);
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved() {
    let cloud = cloud();
    for saved in saved_forms("hush") {
        cloud.save("secret", saved);
        assert_eq!(bearer(&cloud, &[("client_secret_file_path", "secret")], &[]).await, "hush");
        let oidc = [("use_oidc", "true"), ("oidc_token_file_path", "~/secret")];
        assert_eq!(bearer(&cloud, &oidc, &[]).await, "hush");
    }
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_certificate_signs_in_whichever_way_it_was_exported() {
    let cloud = cloud();
    cloud.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=app -keyout key -out cert
         cat cert key > both.pem
         pack='openssl pkcs12 -export -in both.pem'
         $pack -passout pass:hush -out new.pfx
         $pack -passout pass:hush -out old.pfx -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1
         $pack -passout pass: -out open.pfx
         openssl base64 -in new.pfx -out new.txt
         openssl x509 -in cert -outform der | openssl sha1 -binary > thumbprint",
    );
    let saved = |name| std::fs::read(cloud.home.path().join(name)).unwrap();
    let (path, inline) = ("client_certificate_path", String::from_utf8(saved("new.txt")).unwrap());
    for (certificate, password) in [
        ((path, "both.pem"), ""),
        ((path, "new.pfx"), "hush"),
        ((path, "old.pfx"), "hush"),
        ((path, "open.pfx"), ""),
        (("client_certificate", &inline), "hush"),
    ] {
        let attributes = [certificate, ("client_certificate_password", password)];
        let assertion = bearer(&cloud, &attributes, &[("ARM_CLIENT_SECRET", "loses")]).await;
        let header = BASE64_URL_SAFE_NO_PAD.decode(assertion.split('.').next().unwrap()).unwrap();
        let header: serde_json::Value = serde_json::from_slice(&header).unwrap();
        assert_eq!(header["x5t"], BASE64_URL_SAFE_NO_PAD.encode(saved("thumbprint")));
    }
    for (file, cause) in [("new.pfx", "password is wrong"), ("thumbprint", "neither PFX nor PEM")] {
        refused(reading(&cloud, &[(path, file)], &APPLICATION).await, ErrorKind::Config, cause);
    }
}

#[tokio::test]
async fn pipelines_and_app_services_hand_out_tokens() {
    let (cloud, oidc) = (cloud(), [("use_oidc", "true")]);
    let github = [
        ("ACTIONS_ID_TOKEN_REQUEST_URL", "ORIGIN/github?api-version=2.0"),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"),
    ];
    assert_eq!(bearer(&cloud, &oidc, &github).await, "from-github");
    let asked = cloud.take("/github").remove(0);
    assert_eq!(field(&asked.target, "audience").unwrap(), "api://AzureADTokenExchange");
    assert_eq!(asked.headers["authorization"], "Bearer job");

    let pipelines = [
        ("SYSTEM_OIDCREQUESTURI", "ORIGIN/pipelines"),
        ("SYSTEM_ACCESSTOKEN", "job"),
        ("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "connection"),
    ];
    assert_eq!(bearer(&cloud, &oidc, &pipelines).await, "from-pipelines");

    let service = [("IDENTITY_ENDPOINT", "ORIGIN/identity"), ("IDENTITY_HEADER", "proof")];
    assert_eq!(bearer(&cloud, &[("use_msi", "true")], &service).await, "machine");
    let asked = cloud.take("/identity").remove(0);
    let query = "api-version=2019-08-01&resource=https%3A%2F%2Fstorage.azure.com&client_id=client";
    assert_eq!(asked.target, format!("/identity?{query}"));
    assert_eq!(asked.headers["x-identity-header"], "proof");
}

#[cfg(unix)]
#[tokio::test]
async fn a_token_for_the_resource_manager_fetches_the_key_and_the_address() {
    let cloud = cloud();
    install_cli(&cloud);
    let attributes = [("resource_group_name", "my group"), ("lookup_blob_endpoint", "true")];
    let request = reading(&cloud, &attributes, &[]).await.unwrap();
    assert_eq!(request.target, "/zone/states/app");
    assert!(request.headers["authorization"].starts_with("SharedKey account:"));
    let asked = cloud.take("/listKeys").remove(0);
    assert!(asked.target.starts_with("/subscriptions/selected/resourceGroups/my%20group/"));
    assert!(asked.headers["authorization"].contains("--resource https://manager.test/ "));

    let secret = [("ARM_CLIENT_SECRET", "hush"), ("ARM_SUBSCRIPTION_ID", "given")];
    reading(&cloud, &attributes, &[&APPLICATION[1..], &secret].concat()).await.unwrap();
    assert_eq!(
        field(&cloud.take("/token")[0].body, "scope").unwrap(),
        "https://manager.test/.default"
    );
    assert_eq!(cloud.take("/subscriptions/given/").len(), 2);
}

#[tokio::test]
async fn a_failure_says_what_to_do_and_shows_no_secret() {
    use ErrorKind::{Config, PermissionDenied};
    let cloud = cloud();
    cloud.save("other", "other");
    let cases: [(Pairs<'_>, ErrorKind, &str); 9] = [
        (
            &[("client_secret", "old-hush")],
            PermissionDenied,
            "AADSTS7000222: the client secret has expired",
        ),
        (&[], Config, "install the Azure CLI and run az login, or set tenant_id"),
        (&[("use_cli", "false")], Config, "no credentials for Azure; set tenant_id"),
        (&[("use_azuread_auth", "false")], Config, "set access_key, sas_token or use_azuread_auth"),
        (&[("access_key", "hush hush")], Config, "access_key is not base64"),
        (&[("client_secret_file_path", "hush")], Config, "file that client_secret_file_path names"),
        (&[("client_secret", "hush"), ("client_secret_file_path", "other")], Config, "differ"),
        (&[("client_secret", "hush"), ("tenant_id", "a/../b")], Config, "tenant_id must be"),
        (&[("customer_provided_key", "hush")], Config, "32 bytes in base64"),
    ];
    for (attributes, kind, text) in cases {
        let error = refused(reading(&cloud, attributes, &APPLICATION).await, kind, text);
        assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    }
}
