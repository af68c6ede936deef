//! What a client sees of the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::program::{OWN_PREFIX, Variables};
use crate::{Error, Result};

/// What a client gets under the allow-list. None of it is a credential, unless a proxy's address
/// holds one.
const ALLOWED: &str = "PATH HOME USER LOGNAME LANG LC_* TZ TMPDIR XDG_* SSL_CERT_FILE SSL_CERT_DIR \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy AWS_EC2_METADATA_DISABLED \
    TF_CLI_CONFIG_FILE TF_PLUGIN_CACHE_DIR Path PATHEXT SystemRoot ComSpec APPDATA USERPROFILE TEMP TMP";

/// What cannot be added to the allow-list, since it would change the command or print secrets.
const NEVER_ALLOWED: &str = "TF_CLI_ARGS* TF_WORKSPACE TF_DATA_DIR TF_LOG TF_LOG_* TF_INPUT \
    TF_IN_AUTOMATION TF_FORCE_LOCAL_BACKEND";

/// The flags that change neither what a command plans nor where its state is.
const HARMLESS_FLAGS: &str = "auto-approve compact-warnings concise consolidate-errors \
    consolidate-warnings deprecation input lock-timeout no-color parallelism";
const INIT_FLAGS: &str = "backend-config get lockfile plugin-dir reconfigure upgrade";

#[derive(Clone, Default)]
pub(super) struct Environment {
    pub(super) inherited: BTreeMap<OsString, OsString>,
    pub(super) has_allow_list: bool,
    pub(super) passed: Vec<String>,
    pub(super) set: BTreeMap<OsString, OsString>,
}

impl Environment {
    pub(super) fn variables(&self) -> Variables {
        let is_passed = |name: &str| {
            let mut patterns = ALLOWED.split(' ').chain(self.passed.iter().map(String::as_str));
            match name.starts_with(OWN_PREFIX) {
                true => patterns.any(|pattern| pattern == name),
                false => !self.has_allow_list || patterns.any(|pattern| matches(pattern, name)),
            }
        };
        let is_barred = |name: &str| {
            self.has_allow_list && NEVER_ALLOWED.split(' ').any(|pattern| matches(pattern, name))
        };
        let passed = self.inherited.iter().filter(|(name, _)| is_passed(&name.to_string_lossy()));
        let all = passed.chain(&self.set).filter(|(name, _)| !is_barred(&name.to_string_lossy()));
        Variables(all.map(|(name, value)| (name.clone(), value.clone())).collect())
    }
}

impl Variables {
    /// Refuses a variable under which the runner's commands would not do what `tofu apply` does.
    pub(super) fn check(&self) -> Result<()> {
        if self.get("TF_FORCE_LOCAL_BACKEND").is_some() {
            return Err(Error::failed("TF_FORCE_LOCAL_BACKEND changes the backend; unset it"));
        }
        for command in ["", "_init", "_plan", "_apply", "_show", "_output", "_state_pull"] {
            let name = format!("TF_CLI_ARGS{command}");
            let words = self.text(&name).unwrap_or_default();
            let flags = words.split_whitespace().filter_map(|word| {
                let flag = word.trim_start_matches(['"', '\'']).strip_prefix('-')?;
                flag.trim_start_matches('-').split(['=', '"', '\'']).next()
            });
            let extra = if command == "_init" { INIT_FLAGS } else { "" };
            for flag in flags {
                if !HARMLESS_FLAGS.split(' ').chain(extra.split(' ')).any(|known| known == flag) {
                    return Err(Error::failed(format_args!(
                        "{name} has -{flag}, which would change what the runner plans or applies; \
                         take it out, and use `args`, `var_files` or `infrastate exec` instead"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::super::Client;
    use super::*;
    use crate::Secrets;

    fn names(client: &Client) -> Vec<OsString> {
        client.variables().0.into_keys().collect()
    }

    #[test]
    fn all_but_our_own_variables_are_inherited() {
        let client = Client::new(["AWS_PROFILE", "INFRASTATE_TOKEN", "TF_LOG"].map(|it| (it, "x")));
        assert_eq!(names(&client.clone().with_passed_env("*")), ["AWS_PROFILE", "TF_LOG"]);
        assert_eq!(names(&client.with_passed_env("INFRASTATE_TOKEN")).len(), 3);
    }

    #[test]
    fn a_wildcard_adds_nothing_to_the_allow_list_that_would_change_the_run() {
        let all = "PATH AWS_REGION TF_VAR_a TF_CLI_ARGS_plan TF_WORKSPACE TF_LOG INFRASTATE_TOKEN";
        let client = Client::new(all.split(' ').map(|name| (name, "value"))).with_allow_list(true);
        assert_eq!(names(&client), ["PATH"]);
        let client = client.with_passed_env("*").with_env("TF_DATA_DIR", "elsewhere");
        assert_eq!(names(&client), ["AWS_REGION", "PATH", "TF_VAR_a"]);
    }

    #[test]
    fn flags_that_defeat_the_runner_are_refused_by_name() {
        let check = |name, value| Client::new([(name, value)]).variables().check();
        check("TF_CLI_ARGS", "-no-color").unwrap();
        check("TF_CLI_ARGS_plan", "-parallelism 30 --lock-timeout=5m").unwrap();
        check("TF_CLI_ARGS_init", "-backend-config=\"key=a\" -upgrade").unwrap();
        check("TF_CLI_ARGS_fmt", "-recursive").unwrap();
        for flag in ["-lock=false", "-destroy", "'-target=a.b'", "--state=x", "-var=a=hunter2"] {
            let error = check("TF_CLI_ARGS_apply", flag).unwrap_err().to_string();
            assert!(error.starts_with("TF_CLI_ARGS_apply has -") && !error.contains("hunter2"));
        }
    }

    #[test]
    fn credentials_are_scrubbed() {
        let environment = [("AWS_SECRET_ACCESS_KEY", "abcd1234"), ("AWS_REGION", "eu-west-1")];
        let (client, secrets) = (Client::new(environment), Secrets::new());
        client.variables().add_secrets(&secrets);
        assert_eq!(secrets.scrub("abcd1234 in eu-west-1"), "(sensitive) in eu-west-1");
        assert!(!format!("{client:?}").contains("abcd1234"));
    }
}
