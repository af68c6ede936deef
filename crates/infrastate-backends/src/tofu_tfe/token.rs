//! The token that the clients would use for a host: from a variable, a file or a helper program.

use std::path::Path;

use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use reqwest::Url;

use super::cli_config::{CliConfig, Credentials};
use super::config::origin;
use crate::remote::surroundings::Surroundings;

pub(super) async fn find(server: &Url, around: &Surroundings) -> Result<Secret> {
    if let Some(token) = in_variables(server, around) {
        return Ok(token);
    }
    let config = CliConfig::read(around).await?;
    let host = server.authority();
    let token = match (config.token(server), config.helper()) {
        (None, Some((program, arguments))) => ask_helper(program, arguments, host, around).await?,
        (token, _) => token,
    };
    token.ok_or_else(|| {
        let variable = host.replace('-', "__").replace('.', "_");
        let advice = format!("run `tofu login {host}`, or set TF_TOKEN_{variable}");
        Error::new(ErrorKind::PermissionDenied, format!("there is no token for {host}; {advice}"))
    })
}

fn in_variables(server: &Url, around: &Surroundings) -> Option<Secret> {
    let is_for_server = |name: &String| {
        let host = name.strip_prefix("TF_TOKEN_").map(|it| it.replace("__", "-").replace('_', "."));
        host.and_then(|host| origin(&host)).as_ref() == Some(server)
    };
    around.secret(None, &[&around.context.env_vars().into_keys().filter(is_for_server).min()?])
}

async fn ask_helper(
    program: &Path,
    arguments: &[String],
    host: &str,
    around: &Surroundings,
) -> Result<Option<Secret>> {
    let program = program.to_string_lossy();
    let failure = |fault: &str| {
        Error::new(ErrorKind::PermissionDenied, format!("the credentials helper {program} {fault}"))
    };
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).chain(["get", host]).collect();
    let output = around.context.command_execute(&program, &arguments).await;
    let output =
        output.map_err(|cause| failure("gave no answer").with_source(cause.to_string()))?;
    // What it printed may hold a token.
    if !output.success() {
        return Err(failure(&format!("exited with {}; run it with `get {host}`", output.status)));
    }
    let answer = serde_json::from_slice::<Credentials>(&output.stdout);
    Ok(answer.map_err(|_| failure("printed no JSON object"))?.token)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{Value, json};

    use super::*;

    async fn token(host: &str, home: &Path, mut variables: Value) -> Result<String> {
        for name in ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "XDG_CONFIG_HOME", "APPDATA"] {
            variables.as_object_mut().unwrap().entry(name).or_insert(json!(""));
        }
        variables["HOME"] = json!(home);
        let config = serde_json::from_value(json!({"env": variables})).unwrap();
        let around = Surroundings::new(config).await?;
        Ok(find(&origin(host).unwrap(), &around).await?.expose().to_owned())
    }

    #[tokio::test]
    async fn a_variable_comes_before_the_login_and_that_before_the_main_file() {
        let (home, host) = (tempfile::tempdir().unwrap(), "my-tfe.example.test");
        let home = home.path();
        let missing = token(host, home, json!({})).await.unwrap_err().to_string();
        assert!(missing.contains("TF_TOKEN_my__tfe_example_test"), "{missing}");

        let main = "credentials \"other.test\" { token = \"other\" }\n\
            provider_installation {\n dev_overrides {\n \"a/b\" = \"/x\"\n \"a/c\" = \"/y\"\n }\n}\n\
            credentials \"My-TFE.example.test:443\" {\n token = \"main\"\n}\n";
        let wide = format!("\u{feff}{main}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [main.into(), format!("\u{feff}{}", main.replace('\n', " \r\n")).into(), wide]
        {
            fs::write::<_, Vec<u8>>(home.join(".terraformrc"), saved).unwrap();
            assert_eq!(token(host, home, json!({})).await.unwrap(), "main");
        }

        fs::create_dir(home.join(".terraform.d")).unwrap();
        let login = json!({"credentials": {host: {"token": "login"}}}).to_string();
        fs::write(home.join(".terraform.d/credentials.tfrc.json"), login).unwrap();
        assert_eq!(token(host, home, json!({})).await.unwrap(), "login");
        let only_main = json!({"TF_CLI_CONFIG_FILE": home.join(".terraformrc")});
        assert_eq!(token(host, home, only_main).await.unwrap(), "main");

        let set = json!({"TF_TOKEN_my__tfe_example_test": "set", "TF_TOKEN_example_test": "no"});
        assert_eq!(token(host, home, set.clone()).await.unwrap(), "set");
        assert!(token("my-tfe.example.test:8443", home, set).await.is_err());
    }

    #[tokio::test]
    async fn a_broken_file_is_named_but_not_quoted() {
        let home = tempfile::tempdir().unwrap();
        for text in ["\ncredentials \"a.test\" { token = \"hush }", "{\n\"credentials\": \"hush\"}"]
        {
            fs::write(home.path().join(".tofurc"), text).unwrap();
            let error = token("a.test", home.path(), json!({})).await.unwrap_err();
            let said = format!("{error} {error:?}");
            assert!(said.contains(".tofurc") && !said.contains("hush"), "{said}");
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn the_helper_is_asked_for_a_host_that_no_file_names() {
        let home = tempfile::tempdir().unwrap();
        let plugins = home.path().join(".terraform.d/plugins");
        fs::create_dir_all(&plugins).unwrap();
        std::os::unix::fs::symlink("/bin/sh", plugins.join("terraform-credentials-sh_v1")).unwrap();
        let script = r#"printf '{"token": "%s"}' "$0 $1""#;
        let config = format!("credentials_helper \"sh\" {{ args = [\"-c\", {script:?}] }}");
        fs::write(home.path().join(".tofurc"), config).unwrap();
        assert_eq!(token("a.test", home.path(), json!({})).await.unwrap(), "get a.test");
    }
}
