//! A client whose TLS is rustls on ring, whatever provider the process has as its default.

use std::error::Error as StdError;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use infrastate_backends::net::{
    Identity, Timeouts, Trust, authorities, client_config, config_error, find_cause, read,
};
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Result};
use kube::client::{AuthError, Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;
use tower::{BoxError, ServiceBuilder};

pub(super) async fn client(config: Config, timeouts: Timeouts) -> Result<Client> {
    let trust = match &config.root_cert {
        _ if config.accept_invalid_certs || config.cluster_url.scheme_str() == Some("http") => {
            Trust::Anyone
        }
        Some(roots) => Trust::SignedForHostBy(roots.iter().cloned().map(Into::into).collect()),
        None => Trust::SignedForHostBy(authorities("certificate authority", None).await?),
    };
    let identity = identity(&config.auth_info).await?;
    let tls = client_config(&trust, identity.as_ref())?;
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| config_error("tls-server-name is no host name"))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(timeouts.connect()));
    let transport = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(https.enable_http1().wrap_connector(tcp));

    // This runs the credential plugin, if there is one.
    let for_plugin = config.clone();
    let credentials = blocking(move || for_plugin.auth_layer().map_err(unusable)).await?;
    if credentials.is_none() && identity.is_none() && config.auth_info.exec.is_some() {
        return Err(config_error(
            "the credential plugin gave no token; one that gives a certificate is not supported",
        ));
    }
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(credentials)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(transport);
    Ok(Client::new(service, config.default_namespace))
}

async fn identity(user: &AuthInfo) -> Result<Option<Identity>> {
    let chain = user.client_certificate_data.as_deref();
    let chain = pem("client certificate", chain, user.client_certificate.as_deref()).await?;
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    match (chain, pem("client key", key, user.client_key.as_deref()).await?) {
        (Some(chain), Some(key)) => Ok(Some(Identity { chain, key })),
        (None, None) => Ok(None),
        _ => Err(config_error("a client certificate and its key must be given together")),
    }
}

async fn pem(
    what: &'static str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    match (data, file) {
        (Some(data), _) => STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map(Some)
            .map_err(|_| config_error(format!("the {what} is not in base64"))),
        (None, Some(file)) => read(what, Path::new(file)).await.map(Some),
        (None, None) => Ok(None),
    }
}

fn unusable(cause: kube::Error) -> Error {
    credential_failure(&cause).unwrap_or_else(|| config_error("cannot use the credentials"))
}

/// The error for a failure to get credentials, if `cause` is one.
pub(super) fn credential_failure(cause: &(dyn StdError + 'static)) -> Option<Error> {
    // What a plugin prints on stdout is a credential.
    let reason = match find_cause::<AuthError>(cause)? {
        AuthError::AuthExecRun { out, .. } => {
            // It has written to our stderr, unless the kubeconfig says that it is never interactive.
            let said = String::from_utf8_lossy(&out.stderr);
            let reason = format!("the credential plugin failed ({}) {said:.1000}", out.status);
            reason.trim_end().to_owned()
        }
        AuthError::AuthExecParse(_) => "the credential plugin's answer is malformed".to_owned(),
        other => other.to_string(),
    };
    Some(Error::new(ErrorKind::PermissionDenied, "cannot get credentials").with_source(reason))
}
