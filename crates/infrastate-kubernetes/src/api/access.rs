//! Which cluster to talk to, and as whom.

use std::path::{Path, PathBuf};

use infrastate_backends::net::config_error;
use infrastate_cty::text::nearest;
use infrastate_storage::Result;
use kube::config::{Config, Kubeconfig, KubeconfigError};

/// Where kubectl would look for a kubeconfig.
#[derive(Clone, Debug, Default)]
pub(crate) struct Surroundings {
    /// The files that `$KUBECONFIG` lists.
    pub(crate) listed: Vec<PathBuf>,
    pub(crate) home: Option<PathBuf>,
}

impl Surroundings {
    pub(crate) fn from_env() -> Self {
        let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed = std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
        Self { listed: listed.collect(), home: std::env::home_dir() }
    }

    /// `path` with a leading `~` as the home directory.
    pub(crate) fn expand(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }

    /// The listed files, or else `~/.kube/config` if `may_use_home`. Its current context is
    /// whatever its owner last worked on, so it needs asking for.
    pub(crate) fn files(&self, may_use_home: bool) -> Vec<PathBuf> {
        let at_home = self.home.iter().map(|home| home.join(".kube").join("config"));
        match &self.listed[..] {
            [] => at_home.filter(|_| may_use_home).collect(),
            [only] => vec![only.clone()],
            // kubectl passes over the missing files of a list.
            several if several.iter().any(|file| file.exists()) => {
                several.iter().filter(|file| file.exists()).cloned().collect()
            }
            several => several.to_vec(),
        }
    }
}

/// The entries of a kubeconfig to use in the place of its current ones.
#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) context: Option<String>,
    pub(crate) cluster: Option<String>,
    pub(crate) user: Option<String>,
}

/// Reads and merges `files`, of which the first wins. It blocks.
pub(crate) fn from_kubeconfigs(files: &[PathBuf], choice: Choice) -> Result<Config> {
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    let fault = |message| config_error(format!("the kubeconfig {} {message}", names.join(", ")));
    let mut merged = Kubeconfig::default();
    for (file, name) in files.iter().zip(&names) {
        merged =
            Kubeconfig::read_from(file).and_then(|next| merged.merge(next)).map_err(|cause| {
                config_error(format!("cannot read the kubeconfig {name}"))
                    .with_source(explained(cause))
            })?;
    }
    let check = |noun: &str, name: &str, known: Vec<&str>| match nearest(name, known.clone()) {
        _ if known.contains(&name) => Ok(()),
        Some(meant) => Err(fault(format!("has no {noun} {name:?}; did you mean {meant:?}?"))),
        None => Err(fault(format!("has no {noun} {name:?}"))),
    };

    let name = choice.context.or(merged.current_context.take()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| fault("has no current context; name one".to_owned()))?;
    check("context", &name, merged.contexts.iter().map(|each| &*each.name).collect())?;
    merged.contexts.retain(|each| each.name == name);
    merged.current_context = Some(name);
    if let Some(context) = merged.contexts.first_mut().and_then(|named| named.context.as_mut()) {
        context.cluster = choice.cluster.unwrap_or_else(|| context.cluster.clone());
        context.user = choice.user.or(context.user.take()).filter(|user| !user.is_empty());
        check("cluster", &context.cluster, merged.clusters.iter().map(|c| &*c.name).collect())?;
        if let Some(user) = &context.user {
            check("user", user, merged.auth_infos.iter().map(|each| &*each.name).collect())?;
        }
        let cluster = merged.clusters.iter().find(|each| each.name == context.cluster);
        let proxy = cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.as_deref());
        if proxy.is_some_and(|url| !url.is_empty()) {
            return Err(fault("sets proxy-url, which is not supported".to_owned()));
        }
    }
    Config::try_from(merged)
        .map_err(|cause| fault("cannot be used".to_owned()).with_source(explained(cause)))
}

fn explained(cause: KubeconfigError) -> String {
    match cause {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The parser quotes the lines around a fault, which may hold a token.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(place) => format!("it is malformed at line {}", place.line()),
            None => "it is malformed".to_owned(),
        },
        cause => cause.to_string(),
    }
}
