//! Running the program of an `external` key provider or method.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use infrastate_storage::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::Site;
use super::settings::Settings;

/// Tofu waits as long.
const PATIENCE: Duration = Duration::from_secs(60);
/// Of what a program prints besides a state.
pub(super) const SHORT_ANSWER: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Program {
    name: String,
    arguments: Vec<String>,
    magic: &'static str,
}

#[derive(Deserialize)]
struct Header {
    magic: String,
    version: u64,
}

impl Program {
    /// The command in `attribute`, whose first line of output must hold `magic`.
    pub(super) fn new(
        settings: &mut Settings,
        attribute: &str,
        magic: &'static str,
    ) -> Result<Self> {
        match settings.texts(attribute)?.split_first() {
            Some((name, rest)) => Ok(Self { name: name.clone(), arguments: rest.to_vec(), magic }),
            None => Err(settings.missing(attribute)),
        }
    }

    /// Gives the program `request`, and reads an answer of at most `limit` bytes.
    ///
    /// No error shows its arguments or anything that it printed, as those can hold keys.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        site: &Site,
        request: &(impl Serialize + Sync),
        limit: u64,
    ) -> Result<T> {
        let fault = |problem: &str| {
            Error::new(ErrorKind::Config, format!("the program {:?} {problem}", self.name))
        };
        let input = serde_json::to_vec(request).map_err(|_| fault("cannot be given its input"))?;
        let output = tokio::time::timeout(PATIENCE, self.run(site, input, limit)).await;
        let output = output.map_err(|_| fault("did not answer within a minute"))??;
        let mut lines = output.splitn(2, |byte| *byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        if !header.is_some_and(|header| header.magic == self.magic && header.version == 1) {
            return Err(fault(&format!(
                "did not start with the header of {}, version 1",
                self.magic
            )));
        }
        let answer = serde_json::from_slice(lines.next().unwrap_or_default());
        answer.map_err(|_| fault("did not answer with the JSON that OpenTofu documents"))
    }

    async fn run(&self, site: &Site, input: Vec<u8>, limit: u64) -> Result<Vec<u8>> {
        let failure = |cause| Error::io(format!("cannot run the program {:?}", self.name), cause);
        let mut child = self.command(site).spawn().map_err(failure)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or_else(|| failure(io::ErrorKind::BrokenPipe.into()))?;
        // A program need not read its input.
        let write = tokio::spawn(async move { stdin.write_all(&input).await });
        let mut output = Vec::new();
        let read = stdout.take(limit.saturating_add(1)).read_to_end(&mut output).await;
        write.abort();
        read.map_err(failure)?;
        if output.len() as u64 > limit {
            let message = format!("the program {:?} printed more than {limit} bytes", self.name);
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let status = child.wait().await.map_err(failure)?;
        if !status.success() {
            let message = format!(
                "the program {:?} failed ({status}); run it or `tofu output` to see why",
                self.name
            );
            return Err(Error::new(ErrorKind::Other, message));
        }
        Ok(output)
    }

    /// It runs where tofu would run it.
    fn command(&self, site: &Site) -> Command {
        let is_path = Path::new(&self.name).components().count() > 1;
        let mut command = match is_path {
            true => Command::new(site.directory.join(&self.name)),
            false => Command::new(&self.name),
        };
        for (name, value) in &site.environment.0 {
            match value.as_str() {
                "" => command.env_remove(name),
                value => command.env(name, value),
            };
        }
        command.env_remove(crate::TOKEN_VARIABLE);
        command.args(&self.arguments).current_dir(&site.directory).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }
}
