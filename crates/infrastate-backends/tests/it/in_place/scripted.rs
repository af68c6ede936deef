//! A server that answers as a test says, and opening a cloud's backend cut off from the machine.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use infrastate_cty::Value;
use infrastate_storage::{Result, StateStorage};
use tempfile::TempDir;

pub(super) use crate::http::mock::{Request, message};

/// What would bring the machine's own credentials, or a proxy, into a test.
const FOREIGN_PREFIXES: [&str; 9] = [
    "ACTIONS_",
    "ARM_",
    "AZURE",
    "GCE_",
    "GOOGLE_",
    "IDENTITY_",
    "NO_PROXY",
    "SYSTEM_",
    "no_proxy",
];

pub(super) type Pairs<'a> = &'a [(&'a str, &'a str)];

pub(super) struct Scripted {
    /// `http://HOST:PORT`.
    pub(super) origin: String,
    /// The home, the working directory and the only folder of programs.
    pub(super) home: TempDir,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Scripted {
    /// `answer` gets each request and the server's origin.
    pub(super) fn start(
        mut answer: impl FnMut(&Request, &str) -> Vec<u8> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, own) = (requests.clone(), origin.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                if let Some(request) = crate::http::mock::read(&stream) {
                    let reply = answer(&request, &own);
                    seen.lock().unwrap().push(request);
                    let _ = stream.write_all(&reply);
                }
            }
        });
        Self { origin, home: tempfile::tempdir().unwrap(), requests }
    }

    /// The requests since the last call whose target has `part`.
    pub(super) fn take(&self, part: &str) -> Vec<Request> {
        let mut requests = self.requests.lock().unwrap();
        requests.extract_if(.., |request| request.target.contains(part)).collect()
    }

    pub(super) fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Runs `script` in the home. A program that it writes is never open in a fork of this process.
    pub(super) fn shell(&self, script: &str) {
        let done =
            Command::new("sh").args(["-ec", script]).current_dir(&self.home).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }

    /// `ORIGIN` in a value stands for this server, which also gets any request for another host.
    pub(super) async fn open(
        &self,
        scheme: &str,
        attributes: Pairs<'_>,
        variables: Pairs<'_>,
    ) -> Result<Arc<dyn StateStorage>> {
        let home = self.home.path().to_str().unwrap();
        let filled = |(name, value): &(&str, &str)| {
            ((*name).to_owned(), Value::from(value.replace("ORIGIN", &self.origin)))
        };
        let is_foreign = |name: &String| FOREIGN_PREFIXES.iter().any(|it| name.starts_with(it));
        let unset = std::env::vars().map(|(name, _)| name).filter(is_foreign);
        let own = [("HOME", home), ("PATH", home), ("HTTPS_PROXY", "ORIGIN")];
        let env = unset
            .map(|name| (name, Value::from("")))
            .chain(own.iter().chain(variables).map(filled));
        let env: std::collections::BTreeMap<_, _> = env.collect();
        let mut settings: std::collections::BTreeMap<_, _> =
            attributes.iter().map(filled).collect();
        settings.insert("env".to_owned(), Value::object(env));
        settings.insert("working_directory".to_owned(), home.into());
        let mut backend = infrastate_backends::registry().backend(scheme)?;
        backend.configure(Value::object(settings)).await?;
        backend.state_storage()
    }
}

pub(super) fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    message(200, &[], body.as_ref())
}

/// The value of `name` in a query or a form.
pub(super) fn field(form: impl AsRef<[u8]>, name: &str) -> Option<String> {
    let form = String::from_utf8_lossy(form.as_ref()).into_owned();
    let url = reqwest::Url::parse(&format!("form:?{}", form.rsplit('?').next()?)).unwrap();
    url.query_pairs().find(|(each, _)| each == name).map(|(_, value)| value.into_owned())
}

/// `text` as editors and shells save it.
pub(super) fn saved_forms(text: &str) -> [Vec<u8>; 3] {
    let wide = format!("\u{feff}{text}\r\n");
    let wide = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [
        format!("{text}\n").into(),
        format!("\u{feff}{} \r\n", text.replace('\n', "\r\n")).into(),
        wide,
    ]
}

/// The body of the answer to a request that is not ours to make.
pub(super) fn curl(authority: Option<&Path>, arguments: &[&str]) -> String {
    let mut curl = Command::new("curl");
    curl.args(["-sSf", "--noproxy", "*"]).args(arguments);
    let done = curl.envs(authority.map(|path| ("CURL_CA_BUNDLE", path))).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}
