//! The attributes of a `backend "kubernetes"` block.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_backends::net::{Timeouts, certificates, config_error, retry_while_opening};
use infrastate_kinds::manifest::is_dns_label;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::task::blocking;
use infrastate_storage::{Result, StateStorage, async_trait};
use kube::config::ExecConfig;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Namespace;
use super::place::OWN_LABELS;
use crate::api::Api;
use crate::api::access::{Choice, Surroundings, from_kubeconfigs};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Config {
    /// The namespace of the Secrets and Leases. "default" by default.
    namespace: Option<String>,
    /// More labels for what is written. Terraform sees only Secrets that have all of its own.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// Write a state of more than 1 MiB, gzipped, as several Secrets. Only Terraform reads those.
    #[serde(default)]
    split_secrets: bool,
    /// A kubeconfig.
    config_path: Option<PathBuf>,
    /// Several kubeconfigs, of which the first wins.
    #[serde(default)]
    config_paths: Vec<PathBuf>,
    /// Read ~/.kube/config if nothing names another kubeconfig.
    #[serde(default)]
    load_config_file: bool,
    /// The kubeconfig's context to use.
    config_context: Option<String>,
    /// The kubeconfig's cluster to use in the place of the context's.
    config_context_cluster: Option<String>,
    /// The kubeconfig's user to use in the place of the context's.
    config_context_auth_info: Option<String>,
    /// Use the cluster and the service account of the pod that this runs in.
    #[serde(default)]
    in_cluster_config: bool,
    /// The URL of the API server.
    host: Option<String>,
    /// The authorities that sign the server's certificate, in PEM.
    cluster_ca_certificate: Option<String>,
    /// Accept any server certificate.
    #[serde(default)]
    insecure: bool,
    /// A bearer token.
    token: Option<Secret>,
    /// The user for basic authentication.
    username: Option<String>,
    /// The password for basic authentication.
    password: Option<Secret>,
    /// A client certificate, in PEM.
    client_certificate: Option<String>,
    /// The client certificate's key, in PEM.
    client_key: Option<Secret>,
    /// At most one credential plugin.
    #[serde(default)]
    exec: Vec<Exec>,
    #[serde(flatten)]
    timeouts: Timeouts,
}

#[derive(Deserialize, JsonSchema)]
struct Exec {
    api_version: String,
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, Secret>,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let namespace = url.path()?.map(|path| path.trim_end_matches('/').to_owned());
        Ok(namespace.map(|name| ("namespace".to_owned(), name)).into_iter().collect())
    }

    async fn open(mut self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let name = self.namespace.take().unwrap_or_else(|| "default".to_owned());
        // It is not repeated, since a URL may have credentials in its place.
        if !is_dns_label(&name) {
            return Err(config_error(
                "a namespace is at most 63 lower-case letters, digits and dashes, as in \
                 tofu+kubernetes://infra; the API server goes in config_path or host",
            ));
        }
        if let Some(label) = OWN_LABELS.iter().find(|label| self.labels.contains_key(**label)) {
            return Err(config_error(format!("the label {label} is the backend's own")));
        }
        let (labels, may_split) = (std::mem::take(&mut self.labels), self.split_secrets);
        let timeouts = self.timeouts;
        let access = blocking(move || self.access(&Surroundings::from_env())).await?;
        let api = Api::new(access, timeouts).await?;
        if retry_while_opening(|| api.get("/version", "the API server's version")).await?.is_none()
        {
            return Err(config_error(format!("{} is no Kubernetes API server", api.server())));
        }
        let namespace = Namespace {
            api,
            secrets: format!("/api/v1/namespaces/{name}/secrets"),
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{name}/leases"),
            labels,
            may_split,
            limits: context.limits(),
        };
        Ok(Arc::new(InPlace::new(namespace, context.limits())))
    }
}

impl Config {
    fn access(mut self, surroundings: &Surroundings) -> Result<kube::Config> {
        let mut access = self.cluster(surroundings)?;
        access.accept_invalid_certs |= self.insecure;
        if let Some(pem) = &self.cluster_ca_certificate {
            let found = certificates("cluster_ca_certificate", pem.as_bytes())?;
            access.root_cert = Some(found.iter().map(|each| each.to_vec()).collect());
        }
        if self.username.is_some() != self.password.is_some() {
            return Err(config_error("username and password must be given together"));
        }
        if self.exec.len() > 1 {
            return Err(config_error("there can be only one exec block"));
        }
        let user = &mut access.auth_info;
        if self.token.is_some() || self.username.is_some() || !self.exec.is_empty() {
            (user.auth_provider, user.token_file) = (None, None);
            user.token = self.token.map(|token| token.expose().trim().into());
            user.username = self.username;
            user.password = self.password.map(|password| password.expose().into());
            user.exec = self.exec.pop().map(Exec::into_config);
        }
        if let Some(pem) = self.client_certificate {
            user.client_certificate_data = Some(STANDARD.encode(pem));
        }
        if let Some(pem) = self.client_key {
            user.client_key_data = Some(STANDARD.encode(pem.expose()).into());
        }
        Ok(access)
    }

    fn cluster(&mut self, surroundings: &Surroundings) -> Result<kube::Config> {
        let named = self.config_path.iter().chain(&self.config_paths);
        let mut files: Vec<_> = named.map(|path| surroundings.expand(path)).collect();
        let choice = Choice {
            context: self.config_context.take(),
            cluster: self.config_context_cluster.take(),
            user: self.config_context_auth_info.take(),
        };
        let wants_file = self.load_config_file || choice.context.is_some();
        if self.in_cluster_config {
            if !files.is_empty() || choice.context.is_some() || self.host.is_some() {
                return Err(config_error("in_cluster_config rules out a kubeconfig and a host"));
            }
            return kube::Config::incluster().map_err(|cause| {
                config_error("this is not a pod of a cluster").with_source(cause)
            });
        }
        if files.is_empty() && (wants_file || self.host.is_none()) {
            files = surroundings.files(wants_file);
        }
        let host = self.host.as_ref().map(|host| {
            let scheme = if host.contains("://") { "" } else { "https://" };
            format!("{scheme}{host}").parse().map_err(|_| config_error("the host is no URL"))
        });
        match (host.transpose()?, files.is_empty()) {
            (None, true) => Err(config_error(
                "no cluster is named: give config_path, config_context, host or \
                 in_cluster_config, or set $KUBECONFIG",
            )),
            (Some(host), true) => Ok(kube::Config::new(host)),
            (host, false) => {
                let mut access = from_kubeconfigs(&files, choice)?;
                access.cluster_url = host.unwrap_or(access.cluster_url);
                Ok(access)
            }
        }
    }
}

impl Exec {
    fn into_config(self) -> ExecConfig {
        let variable = |(name, value): (String, Secret)| {
            HashMap::from([("name".into(), name), ("value".into(), value.expose().into())])
        };
        ExecConfig {
            api_version: Some(self.api_version),
            command: Some(self.command),
            args: Some(self.args),
            env: Some(self.env.into_iter().map(variable).collect()),
            ..ExecConfig::default()
        }
    }
}
