//! Configurations that cannot work.

use infrastate_storage::ErrorKind;
use infrastate_test_support::services;

use crate::cluster::open;

const TOKEN: &str = "hunter2";

/// The refusal of a kubeconfig whose one cluster is a closed port of this machine.
async fn refusal(cluster: &str, user: &str, query: &str) -> (ErrorKind, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let port = services::free_port();
    let text = format!(
        "current-context: staging\ncontexts: [{{name: staging, context: {{cluster: c, user: u}}}}]\n\
         clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}', {cluster}}}}}]\n\
         users: [{{name: u, user: {user}}}]\n"
    );
    std::fs::write(&file, text).unwrap();
    let url = format!("tofu+kubernetes://infra?config_path={}{query}", file.path().display());
    let error = open(url).await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains(TOKEN), "{error:?}");
    (error.kind(), error.to_string())
}

#[tokio::test]
async fn faults_are_named_and_credentials_are_not() {
    let token = "{token: hunter2}";
    for (cluster, user, query, reason) in [
        ("", token, "&config_context=stagin", "no context \"stagin\"; did you mean \"staging\"?"),
        ("", token, "&config_context_auth_info=nobody", "has no user \"nobody\""),
        ("", token, "&config_contxt=x", "did you mean \"config_context\"?"),
        ("", token, "&in_cluster_config=true", "rules out a kubeconfig"),
        ("", token, "&cluster_ca_certificate=x", "holds no certificate"),
        ("", token, "&client_key=hunter2", "must be given together"),
        ("", token, "&token=hunter2%0Ax", "line break"),
        ("", "{token: [hunter2]}", "", "malformed at line 4"),
        ("proxy-url: 'http://127.0.0.1:1'", token, "", "proxy-url, which is not supported"),
    ] {
        let (kind, text) = refusal(cluster, user, query).await;
        assert!(kind == ErrorKind::Config && text.contains(reason), "{text}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_credential_plugin_s_output_is_never_shown() {
    for (script, reason) in
        [("echo hunter2; exit 3", "exit status: 3"), ("echo hunter2", "answer is malformed")]
    {
        let plugin = format!("{{exec: {{apiVersion: v1, command: sh, args: [-c, '{script}']}}}}");
        let (kind, text) = refusal("", &plugin, "").await;
        assert!(kind == ErrorKind::PermissionDenied && text.contains(reason), "{text}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_named() {
    let (kind, text) = refusal("", "{token: hunter2}", "").await;
    assert!(kind == ErrorKind::Unavailable && text.contains("http://127.0.0.1:"), "{text}");
}

#[tokio::test]
async fn a_server_in_the_place_of_the_namespace_is_refused() {
    let error = open("tofu+kubernetes://ana:hunter2@127.0.0.1:1".to_owned()).await.unwrap_err();
    assert!(error.to_string().contains("a namespace is") && !error.to_string().contains(TOKEN));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_server_s_certificate_is_checked_and_no_provider_is_installed() {
    let kubeconfig = std::fs::read_to_string(services::kubeconfig()).unwrap();
    let kubeconfig = infrastate_cty::Value::from_yaml(&kubeconfig).unwrap();
    let kubeconfig = serde_json::Value::try_from(&kubeconfig).unwrap();
    let host = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    let url = format!("tofu+kubernetes:?host={host}&token={token}");

    assert_eq!(open(url.clone()).await.unwrap_err().kind(), ErrorKind::Config);
    let storage = open(format!("{url}&insecure=true")).await.unwrap();
    assert!(!format!("{storage:?}").contains(token));
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}
