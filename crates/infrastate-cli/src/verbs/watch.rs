use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use infrastate::cty::text::decode_text;
use infrastate::storage::watch::{self, Position, WatchOptions};
use infrastate::storage::{ErrorKind, ListOptions};
use tempfile::NamedTempFile;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::output;

/// Print each new revision and lock change as it happens, one JSON object a line
#[derive(Args)]
pub(crate) struct Watch {
    /// Only this project
    project: Option<String>,
    /// Only this stack
    stack: Option<String>,
    /// Keep the position in FILE, and first print what has happened since the last run with it
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// With no saved position, first print every kept revision
    #[arg(long)]
    from_start: bool,
    /// Print what has happened so far, and end
    #[arg(long)]
    once: bool,
    /// The longest pause between two looks at the storage
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = interval)]
    interval: Duration,
    /// Changes nothing, since the output is always JSON
    #[arg(long)]
    json: bool,
}

impl Watch {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let saved = self.resume.as_deref().map(load).transpose()?.flatten();
        let position = saved.or_else(|| self.from_start.then(Position::new));
        let storage = globals.open_read_only().await?;
        let options = self.options(&globals.within(&*storage))?;
        let options = position.into_iter().fold(options, WatchOptions::with_position);
        let mut watch = watch::Watch::start(storage, options).await?;
        self.save(watch.position())?;
        if !self.once {
            output::note("watching for changes");
        }
        loop {
            let (mut has_events, mut has_failed, mut is_shut_out) = (false, false, false);
            for result in watch.look().await {
                match result {
                    Ok(event) => {
                        output::json_text(&serde_json::to_string(&event)?)?;
                        has_events = true;
                    }
                    Err(error) => {
                        // A server's refusal is final, unlike that of credentials which get renewed.
                        is_shut_out |= globals.is_served()
                            && error.kind() == ErrorKind::PermissionDenied
                            && (error.key().is_none() || self.stack.is_some());
                        output::error(error);
                        has_failed = true;
                    }
                }
            }
            // Printing comes first, so that a kill can repeat an event but not lose one.
            if has_events {
                self.save(watch.position())?;
            }
            if self.once || is_shut_out {
                return if has_failed { Err(Failure::silent(1)) } else { Ok(()) };
            }
            watch.wait().await;
        }
    }

    fn options(&self, globals: &Globals) -> Result<WatchOptions> {
        let options = WatchOptions::new().with_interval(self.interval);
        Ok(match (&self.project, &self.stack) {
            (Some(project), Some(stack)) => options.with_key(globals.key(project, stack)?),
            (project, _) => options.with_listing(
                project.iter().fold(globals.list_options(), ListOptions::with_project),
            ),
        })
    }

    /// The file is private to the user, and is replaced whole.
    fn save(&self, position: &Position) -> Result {
        let Some(path) = &self.resume else { return Ok(()) };
        let replace = || -> io::Result<()> {
            let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            file.write_all(&serde_json::to_vec(position)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(path).map(drop)?)
        };
        replace().at(format_args!("cannot save the position in {}", path.display()))
    }
}

fn load(path: &Path) -> Result<Option<Position>> {
    let bytes = match std::fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.at(path.display())?,
    };
    let text = decode_text(&bytes).at(path.display())?;
    // The cause could quote a file that was named by mistake.
    serde_json::from_str(&text).map(Some).map_err(|cause| {
        let (path, line, column) = (path.display(), cause.line(), cause.column());
        Failure::new(format!(
            "{path}:{line}:{column}: this is no position that `watch` saved; name another file, or \
             delete this one to start anew"
        ))
    })
}

fn interval(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.01 to 86400")
}
