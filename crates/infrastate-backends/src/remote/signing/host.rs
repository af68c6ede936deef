//! Files, variables, commands and HTTP for credential providers.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use infrastate_storage::task::blocking;
use reqsign_core::{CommandExecute, CommandOutput, Env, Error, FileRead, HttpSend, Result};

use crate::remote::api::{Api, Call};

const LONGEST_FILE: u64 = 16 << 20;
const LONGEST_COMMAND: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Host {
    pub(super) api: Arc<Api>,
    pub(super) variables: Variables,
}

#[derive(Clone)]
pub(super) struct Variables(pub(super) Arc<HashMap<String, String>>);

impl fmt::Debug for Variables {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Variables")
    }
}

impl Env for Variables {
    fn var(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    fn vars(&self) -> HashMap<String, String> {
        (*self.0).clone()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        self.var("HOME").or_else(|| self.var("USERPROFILE")).map(PathBuf::from)
    }
}

impl FileRead for Host {
    /// Text with a byte order mark comes as plain UTF-8. The source of a failure is an I/O error.
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let owned = path.to_owned();
        let read = move || {
            let mut bytes = Vec::new();
            std::fs::File::open(owned)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
            match bytes.len() as u64 > LONGEST_FILE {
                true => Err(std::io::Error::other("it is larger than 16 MiB")),
                false => Ok(Bytes::from(bytes)),
            }
        };
        let bytes = blocking(move || Ok(read())).await.map_err(passed_on)?.map_err(|cause| {
            Error::config_invalid(format!("cannot read {path}: {cause}")).with_source(cause)
        })?;
        Ok(infrastate_model::to_utf8(bytes.clone()).unwrap_or(bytes).into())
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        // Standard input may be the state that is being pushed.
        command.args(args).env_clear().envs(&*self.variables.0).stdin(Stdio::null());
        command.env_remove(crate::TOKEN_VARIABLE);
        let output = tokio::time::timeout(LONGEST_COMMAND, command.kill_on_drop(true).output())
            .await
            .map_err(|_| Error::config_invalid(format!("{program} did not end within a minute")))?
            .map_err(|cause| {
                Error::command_unavailable(format!("cannot run {program}: {cause}"))
            })?;
        let status = output.status.code().unwrap_or(-1);
        Ok(CommandOutput { status, stdout: output.stdout, stderr: output.stderr })
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (head, body) = request.into_parts();
        let url = (head.uri.to_string().parse())
            .map_err(|_| Error::config_invalid("the address of a credential service is no URL"))?;
        // Asking for a token twice does no harm.
        let mut call = Call::read(head.method, url);
        if !body.is_empty() {
            let given = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
            call = call.body(given.unwrap_or("application/octet-stream"), body);
        }
        let call = head.headers.iter().fold(call, |call, (name, value)| call.header(name, value));
        let reply = self.api.send(call).await.map_err(passed_on)?;
        let mut response = http::Response::builder().status(reply.status()).body(reply.body)?;
        *response.headers_mut() = reply.headers;
        Ok(response)
    }
}

fn passed_on(error: infrastate_storage::Error) -> Error {
    Error::unexpected(error.to_string()).set_retryable(error.is_retryable()).with_source(error)
}
