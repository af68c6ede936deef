//! A runner of your own, in this process: it deploys files, and one file's path feeds the next.
//!
//! Run it with `cargo run --example custom_runner`.

use std::error::Error;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use infrastate::cty::{Type, Value};
use infrastate::resolve::Port;
use infrastate::run::events::{UnitEvent, Update};
use infrastate::run::{
    self, Completion, Definition, OperationOptions, Operations, Project, Request, Runner, Unit,
    async_trait,
};

/// Writes its unit's `text` to a file that is named after the unit.
struct Files;

fn path_of(request: &Request) -> PathBuf {
    request.directory().join(request.unit()).with_extension("txt")
}

#[async_trait]
impl Runner for Files {
    fn name(&self) -> &str {
        "file"
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        if !unit.args().any(|name| name == "text") {
            unit.settings().fault("a file needs the argument text");
        }
        Value::null()
    }

    async fn update(&self, request: &Request) -> run::Result<Completion> {
        let (path, text) = (path_of(request), request.read::<String>("text")?);
        tokio::fs::write(&path, &text).await?;
        // A secret in the text is scrubbed from the event.
        request.reporter().message(format!("wrote {text}"));
        Ok(Completion::new().with_output("path", path.to_str()))
    }

    async fn destroy(&self, request: &Request) -> run::Result<()> {
        match tokio::fs::remove_file(path_of(request)).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn project(directory: &Path, password: &str) -> Result<Project, Box<dyn Error>> {
    let secret = Unit::new("password", "file")
        .with_arg("text", Value::from(password).sensitive())
        .with_output("path", Port::of_type(Type::String));
    let config = Unit::new("config", "file")
        .with_edge("source", "password.path".parse()?)
        .with_arg_template("text", "password_file = ${{ source }}");
    let builder = Project::builder().with_name("shop").with_directory(directory).with_runner(Files);
    Ok(builder.with_unit(secret).with_unit(config).build()?)
}

async fn story(directory: &Path) -> Result<String, Box<dyn Error>> {
    let storage = infrastate::open("memory:").await?;
    let first = Operations::new(project(directory, "correct horse")?, storage.clone());
    let rotated = Operations::new(project(directory, "battery staple")?, storage);
    let mut events = rotated.events().subscribe::<UnitEvent>("shop");
    let all = OperationOptions::new;

    let mut story = format!("# preview\n{}", first.preview(all()).await?);
    story += &format!("# up\n{}", first.up(all()).await?.into_result()?);
    story += &format!("# up with a new password\n{}", rotated.up(all()).await?.into_result()?);
    while let Some(event) = events.try_recv() {
        if let UnitEvent { unit, update: Update::Message(text), .. } = event? {
            story += &format!("{unit} said: {text}\n");
        }
    }
    story += &format!("# destroy\n{}", rotated.destroy(all()).await?.into_result()?);
    Ok(story)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", story(tempfile::tempdir()?.path()).await?);
    Ok(())
}

#[tokio::test]
async fn runs_only_what_changed_and_leaves_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let expected = "# preview
password: planned (new)
config: deferred (unknown: source)
# up
password: updated (new)
config: updated (new)
# up with a new password
password: updated (its arguments changed)
config: unchanged
password said: wrote (sensitive)
# destroy
config: destroyed
password: destroyed
";
    assert_eq!(story(directory.path()).await.unwrap(), expected);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
