//! What the clients' own configuration files say about credentials.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use infrastate_storage::task::blocking;
use reqwest::Url;
use serde::Deserialize;

use super::config::origin;
use crate::remote::config_error;
use crate::remote::surroundings::Surroundings;

#[derive(Deserialize)]
pub(super) struct Credentials {
    pub(super) token: Option<Secret>,
}

#[derive(Deserialize)]
struct Helper {
    #[serde(default)]
    args: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    credentials: BTreeMap<String, Credentials>,
    #[serde(default)]
    credentials_helper: BTreeMap<String, Helper>,
}

pub(super) struct CliConfig {
    /// A later one overrides an earlier one.
    files: Vec<File>,
    /// The program of the credentials helper, if it is installed, and its arguments.
    helper: Option<(PathBuf, Vec<String>)>,
}

impl CliConfig {
    pub(super) async fn read(around: &Surroundings) -> Result<Self> {
        let own = around.clone();
        let (paths, folder) = blocking(move || Ok(locate(&own))).await?;
        let mut files = Vec::new();
        for path in paths {
            let name = format!("the CLI configuration {}", path.display());
            files.push(parse(&name, &around.read(&name, &path.to_string_lossy()).await?)?);
        }
        let named = files.iter_mut().rev().find_map(|file| file.credentials_helper.pop_first());
        let find = |((name, helper), folder): ((String, Helper), PathBuf)| {
            Some((helper_program(&name, &folder)?, helper.args))
        };
        let helper = blocking(move || Ok(named.zip(folder).and_then(find))).await?;
        Ok(Self { files, helper })
    }

    pub(super) fn token(&self, server: &Url) -> Option<Secret> {
        let mut all = self.files.iter().rev().flat_map(|file| &file.credentials);
        all.find(|(host, _)| origin(host).as_ref() == Some(server))?.1.token.clone()
    }

    pub(super) fn helper(&self) -> Option<&(PathBuf, Vec<String>)> {
        self.helper.as_ref()
    }
}

/// The files that the clients read, in order, and the folder of their configuration.
fn locate(around: &Surroundings) -> (Vec<PathBuf>, Option<PathBuf>) {
    let variable = |names: &[&str]| around.text(None, names).map(|path| around.path(&path));
    let first = |places: &[(&str, &str)]| {
        let under = |(folder, name): &(&str, &str)| Some(variable(&[folder])?.join(name));
        places.iter().filter_map(under).find(|path| path.exists())
    };
    let folder = first(&[
        ("APPDATA", "terraform.d"),
        ("HOME", ".terraform.d"),
        ("XDG_CONFIG_HOME", "opentofu"),
    ]);
    if let Some(only) = variable(&["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"]) {
        return (Vec::from_iter(only.exists().then_some(only)), folder);
    }
    let main = first(&[
        ("APPDATA", "tofu.rc"),
        ("APPDATA", "terraform.rc"),
        ("HOME", ".tofurc"),
        ("HOME", ".terraformrc"),
        ("XDG_CONFIG_HOME", "opentofu/tofurc"),
    ]);
    let is_config = |name: &str| name.ends_with(".tfrc") || name.ends_with(".tfrc.json");
    let more = folder.iter().flat_map(|folder| entries(folder, is_config));
    (main.into_iter().chain(more).collect(), folder)
}

fn helper_program(name: &str, folder: &Path) -> Option<PathBuf> {
    let wanted = format!("terraform-credentials-{name}");
    let is_helper = |name: &str| {
        let rest = name.trim_end_matches(".exe").strip_prefix(&wanted);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("_v"))
    };
    let plugins = folder.join("plugins");
    [plugins.join(platform()), plugins].iter().find_map(|folder| entries(folder, is_helper).pop())
}

/// This machine's kind, as Go names it.
fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    format!(
        "{system}_{}",
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch", "arm")
    )
}

/// The files in `folder` whose name is wanted, in order.
fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted));
    let mut paths: Vec<PathBuf> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Errors give only the line, since the parsers' own messages quote the text.
fn parse(name: &str, bytes: &[u8]) -> Result<File> {
    let text = String::from_utf8_lossy(bytes);
    let parsed = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text).map_err(|error| Some(error.line()))
    } else {
        hcl::from_str(&with_bare_names(&text)).map_err(|error| match error {
            hcl::Error::Parse(error) => Some(error.location().line()),
            _ => None,
        })
    };
    parsed.map_err(|line| {
        let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
        config_error(format!("{name} is not valid{place}"))
    })
}

/// These files are in the first version of HCL, which let an attribute's name be quoted.
fn with_bare_names(text: &str) -> String {
    let rewrite = |(number, line): (usize, &str)| {
        let (start, rest) = line.split_once('"')?;
        let (name, rest) = rest.split_once('"')?;
        let is_name = rest.trim_start().starts_with('=') && !start.contains('=');
        let bare =
            if matches!(name, "token" | "args") { name.into() } else { format!("_{number}") };
        is_name.then(|| format!("{start}{bare}{rest}"))
    };
    let lines = text.split_inclusive('\n').enumerate();
    lines.map(|line| rewrite(line).unwrap_or_else(|| line.1.to_owned())).collect()
}
