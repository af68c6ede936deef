//! Headless Chromium, driven through ChromeDriver. Both are found on `PATH`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

pub(super) const TAB: char = '\u{e004}';
pub(super) const ENTER: char = '\u{e007}';

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(super) struct Browser {
    driver: Child,
    port: u16,
    /// The path that commands go to.
    session: String,
    profile: TempDir,
}

impl Browser {
    pub(super) fn start() -> Self {
        let mut driver = Command::new("chromedriver");
        let driver = driver.arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver is not on PATH: see scripts/tools.sh");
        let port = BufReader::new(driver.stdout.as_mut().unwrap()).lines().find_map(|line| {
            line.unwrap().split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok()
        });
        let (session, profile) = ("/session".to_owned(), TempDir::new().unwrap());
        let mut browser =
            Self { driver, port: port.expect("chromedriver ended"), session, profile };

        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", browser.profile.path().display()));
        // Chromium refuses to run as root inside its sandbox.
        if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
            flags.push("--no-sandbox".to_owned());
        }
        let wanted = json!({
            "goog:chromeOptions": {"args": flags},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let started = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/session/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    pub(super) fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The value of a JavaScript `expression` in the page.
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub(super) fn press(&self, keys: impl IntoIterator<Item = char>) {
        let strokes = keys
            .into_iter()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keys", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", json!({"actions": [keyboard]}));
    }

    /// Runs a command of the DevTools protocol.
    pub(super) fn tools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    /// The messages in the log `browser` or `performance` since the last call.
    pub(super) fn log(&self, name: &str) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": name}));
        let entries = entries.as_array().unwrap().iter();
        entries.map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }

    fn post(&self, command: &str, body: Value) -> Value {
        let answer = self.send("POST", command, &body.to_string()).unwrap();
        let mut answer: Value = serde_json::from_slice(&answer).unwrap();
        assert!(answer["value"].get("error").is_none(), "{command}: {answer}");
        answer["value"].take()
    }

    fn send(&self, method: &str, command: &str, body: &str) -> std::io::Result<Vec<u8>> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        let (session, length) = (&self.session, body.len());
        let head = format!("{method} {session}{command} HTTP/1.1\r\nHost: 127.0.0.1\r\n");
        stream.write_all(format!("{head}Content-Length: {length}\r\n\r\n{body}").as_bytes())?;

        let (mut answer, mut length) = (BufReader::new(stream), 0);
        for line in answer.by_ref().lines() {
            let line = line?.to_ascii_lowercase();
            match line.strip_prefix("content-length:") {
                Some(number) => length = number.trim().parse().unwrap(),
                None if line.is_empty() => break,
                None => {}
            }
        }
        let mut body = vec![0; length];
        answer.read_exact(&mut body).map(|()| body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session ends Chromium. Each step fails only if its program is gone already.
        let _ = self.send("DELETE", "", "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
