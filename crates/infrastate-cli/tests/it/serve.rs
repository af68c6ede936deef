//! `serve`, as a process.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStderr, Command, Stdio};

use infrastate_test_support::tofu::{Client, Module, http_backend};
use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{Ran, Sandbox, state};

pub(crate) const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

pub(crate) struct Serving {
    child: Child,
    log: BufReader<ChildStderr>,
    pub(crate) url: String,
}

impl Serving {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap());
        let mut serving = Self { child, log, url: String::new() };
        let line = serving.next_line();
        serving.url = line.strip_prefix("listening on ").expect(&line).trim().to_owned();
        serving
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.log.read_line(&mut line).unwrap();
        line
    }

    /// Sends a request's head, for a body of `length` bytes.
    pub(crate) fn begin(&self, token: &str, line: &str, length: usize, extra: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let head = format!("Authorization: Bearer {token}\r\nContent-Length: {length}\r\n{extra}");
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n").as_bytes()).unwrap();
        stream
    }

    pub(crate) fn status(&self, token: &str, line: &str, body: &str) -> String {
        finish(self.begin(token, line, body.len(), ""), body)
    }

    /// A write of `body` that the server has begun to receive.
    fn begin_write(&self, body: &str) -> TcpStream {
        let mut stream =
            self.begin("t", "POST /states/shop/prod", body.len(), "Expect: 100-continue\r\n");
        stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        stream
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The exit code and the rest of the log.
    pub(crate) fn end(&mut self) -> (Option<i32>, String) {
        let mut rest = String::new();
        self.log.read_to_string(&mut rest).unwrap();
        (self.child.wait().unwrap().code(), rest)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn finish(mut stream: TcpStream, body: &str) -> String {
    stream.write_all(body.as_bytes()).unwrap();
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[test]
fn a_lock_that_is_taken_over_is_logged() {
    let sandbox = Sandbox::new();
    let mut server =
        Serving::start(sandbox.command(&SERVE).args(["--no-auth", "--lock-ttl", "1s"]));
    let send = |line: &str, body: &str| {
        let stream = server.begin("", line, body.len(), "Host: localhost\r\n");
        assert_eq!(finish(stream, body), "200", "{line}");
    };
    send("LOCK /states/shop/a", r#"{"ID": "first"}"#);
    send("LOCK /states/shop/b", r#"{"ID": "second"}"#);
    send("LOCK /states/shop/c", r#"{"ID": "late"}"#);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    send("LOCK /states/shop/a", r#"{"ID": "next"}"#);
    send("POST /states/shop/b", &state(1));
    send("POST /states/shop/c?ID=late", &state(1));
    server.signal(Signal::INT);
    let (_, log) = server.end();
    let taken = log.lines().filter_map(|line| line.split_once("took over the lock "));
    assert_eq!(
        Vec::from_iter(taken.filter_map(|it| it.1.split([' ', ',']).next())),
        ["first", "second"]
    );
}

#[test]
fn both_kinds_of_token_work_and_neither_is_logged() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tokens.yaml",
        "- {name: ci, token: s3cret-1, grants: [{role: write, tenant: acme}]}",
    );
    let options = ["--token-file", "tokens.yaml", "--tenant", "acme", "--verbose"];
    let mut server =
        Serving::start(sandbox.command(&SERVE).args(options).env("INFRASTATE_TOKEN", "s3cret-2"));
    assert_eq!(server.status("s3cret-1", "POST /states/shop/prod", &state(1)), "200");
    assert_eq!(server.status("s3cret-1", "DELETE /states/shop/prod", ""), "403");
    assert_eq!(server.status("s3cret-2", "DELETE /states/shop/prod", ""), "200");
    assert_eq!(server.status("s3cret-3", "GET /states/shop/prod", ""), "401");

    server.signal(Signal::INT);
    let (code, log) = server.end();
    assert_eq!(code, Some(0));
    assert!(log.contains("may not remove state shop/prod (tenant acme)"), "{log}");
    assert!(!log.contains("s3cret") && !log.contains("secret-1"), "{log}");
    let history = sandbox.json(&["--tenant", "acme", "history", "shop", "prod", "--json"]);
    assert_eq!([&history[0]["operator"], &history[1]["operator"]], ["ci", "token"]);
}

#[test]
fn with_no_token_it_makes_a_private_one_and_keeps_it() {
    let sandbox = Sandbox::new();
    let home = sandbox.path().join("it's home");
    let (path, mut serve) = (home.join("infrastate/token"), sandbox.command(&SERVE));
    serve.env("XDG_STATE_HOME", &home);
    let mut server = Serving::start(&mut serve);
    let (advice, token) = (server.next_line(), fs::read_to_string(&path).unwrap());
    assert_eq!((token.len(), path.metadata().unwrap().permissions().mode() & 0o777), (65, 0o600));
    assert!(advice.contains(path.to_str().unwrap()) && !advice.contains(token.trim()), "{advice}");
    let script = format!("{}echo $TF_HTTP_PASSWORD", advice.split_once("with: ").unwrap().1);
    assert_eq!(Ran::of(Command::new("sh").args(["-c", &script])).stdout, token);
    assert_eq!(server.status(token.trim(), "POST /states/shop/prod", &state(1)), "200");
    assert_eq!(server.status("", "GET /states/shop/prod", ""), "401");

    fs::write(&path, format!("\u{feff}{} \r\n", token.trim())).unwrap();
    let restarted = Serving::start(&mut serve);
    assert_eq!(restarted.status(token.trim(), "GET /states/shop/prod", ""), "200");

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let refusal = Ran::of(&mut serve);
    assert!(refusal.code == Some(1) && refusal.stderr.contains("other users"), "{refusal:?}");
}

#[test]
fn with_no_auth_it_warns_and_can_demand_a_lock() {
    let sandbox = Sandbox::new();
    let mut server = Serving::start(sandbox.command(&SERVE).args(["--no-auth", "--require-lock"]));
    assert!(server.next_line().starts_with("warning: with no token"));
    assert_eq!(server.status("", "POST /states/shop/prod", &state(1)), "428");
}

#[test]
fn the_token_file_is_followed_and_a_broken_edit_is_logged() {
    let sandbox = Sandbox::new();
    let entry = |token| format!("- {{name: ci, token: {token}, grants: [{{role: read}}]}}");
    sandbox.write("tokens.yaml", entry("s3cret-1"));
    let options = ["--token-file", "tokens.yaml", "--verbose"];
    let mut server = Serving::start(sandbox.command(&SERVE).args(options));

    sandbox.write("tokens.yaml", "- s3cret-2: read");
    let line = server.next_line();
    assert!(line.contains("tokens.yaml: line 1") && !line.contains("s3cret"), "{line}");
    assert_eq!(server.status("s3cret-1", "GET /metrics", ""), "200");

    sandbox.write("tokens.yaml", entry("s3cret-2"));
    assert!(server.next_line().contains("read tokens.yaml again"));
    assert_eq!(server.status("s3cret-2", "GET /metrics", ""), "200");
    assert_eq!(server.status("s3cret-1", "GET /metrics", ""), "401");
}

#[test]
fn a_locks_time_and_the_bounds_are_read_with_their_units() {
    let sandbox = Sandbox::new();
    let options = ["--lock-ttl", "1h30m", "--read-memory", "2GiB", "--max-connections", "9"];
    let server = Serving::start(sandbox.command(&SERVE).args(options).env("INFRASTATE_TOKEN", "t"));
    assert_eq!(server.status("t", "POST /states/shop/prod", &state(1)), "200");
    assert_eq!(server.status("t", "LOCK /states/shop/prod", r#"{"ID": "1"}"#), "200");
    let end = sandbox.json(&["list", "--json"])[0]["lease_end"].as_str().unwrap().to_owned();
    let left = end.parse::<chrono::DateTime<chrono::Utc>>().unwrap() - chrono::Utc::now();
    assert!((80..=90).contains(&left.num_minutes()), "{left}");

    let mut metrics = String::new();
    let mut stream = server.begin("t", "GET /metrics", 0, "Connection: close\r\n");
    stream.read_to_string(&mut metrics).unwrap();
    for line in ["read_memory_limit_bytes 2147483648\n", "connections_limit 9\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }

    for option in ["--lock-ttl=1h30", "--lock-ttl=", "--read-memory=0", "--read-memory=1.5G"] {
        assert_eq!(sandbox.run(&["serve", option]).code, Some(2), "{option}");
    }
    let in_place = format!("tofu+local://{}", sandbox.path().display());
    let options = ["--no-auth", "--lock-ttl", "1h", "--backend", &in_place];
    let refusal = sandbox.refused(&[&SERVE[..], &options].concat());
    assert!(refusal.contains("--lock-ttl: locks cannot expire on this backend"), "{refusal}");
}

#[test]
fn a_signal_lets_a_write_finish_and_a_second_does_not() {
    let sandbox = Sandbox::new();
    for (serial, insists) in [(1, false), (2, true)] {
        let mut server = Serving::start(sandbox.command(&SERVE).env("INFRASTATE_TOKEN", "t"));
        let write = server.begin_write(&state(serial));
        server.signal(Signal::TERM);
        assert!(server.next_line().starts_with("stopping"));
        if insists {
            server.signal(Signal::TERM);
        } else {
            assert_eq!(finish(write, &state(serial)), "200");
        }
        assert_eq!(server.end().0, Some(insists.into()));
        assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
    }
}

#[test]
fn an_unsafe_or_broken_setup_is_refused_before_anything_is_created() {
    let sandbox = Sandbox::new();
    sandbox.write("bad", "- s3cret: admin");
    let empty_token = Ran::of(sandbox.command(&SERVE).env("INFRASTATE_TOKEN", ""));
    assert_eq!(empty_token.code, Some(1));
    let refusals = [
        empty_token.stderr,
        Ran::of(sandbox.command(&SERVE).arg("--no-auth").env("INFRASTATE_TOKEN", "t")).stderr,
        sandbox.refused(&["serve", "--no-auth", "--listen", "0.0.0.0:0"]),
        sandbox.refused(&[&SERVE[..], &["--token-file", "bad"]].concat()),
        sandbox.refused(&[&SERVE[..], &["--token-file", "missing"]].concat()),
        sandbox.refused(&[&SERVE[..], &["--tls-cert", "bad", "--tls-key", "bad"]].concat()),
        sandbox.refused(&[&SERVE[..], &["--tenant", ""]].concat()),
    ];
    insta::assert_snapshot!(refusals.concat());
    assert_eq!(sandbox.run(&[&SERVE[..], &["--tls-cert", "bad"]].concat()).code, Some(2));
    assert_eq!(sandbox.run(&["serve", "--listen", "8080"]).code, Some(2));
    assert!(!sandbox.path().join("infrastate.db").exists());
}

#[test]
#[ignore = "needs tofu, terraform and openssl"]
fn the_real_clients_apply_over_tls() {
    let sandbox = Sandbox::new();
    let arguments = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem \
                     -addext subjectAltName=IP:127.0.0.1";
    let made =
        Ran::of(Command::new("openssl").args(arguments.split(' ')).current_dir(sandbox.path()));
    assert_eq!(made.code, Some(0), "{made:?}");
    let tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    let server =
        Serving::start(sandbox.command(&SERVE).args(tls).env("INFRASTATE_TOKEN", "s3cret"));

    let certificate = fs::read_to_string(sandbox.path().join("cert.pem")).unwrap();
    for client in Client::BOTH {
        let stack = client.program();
        let module = Module::new(client)
            .with_file("main.tf", r#"resource "terraform_data" "one" {}"#)
            .with_backend(&http_backend(&format!("{}/states/shop/{stack}", server.url)))
            .with_env("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", &certificate)
            .with_env("TF_HTTP_USERNAME", "frank")
            .with_env("TF_HTTP_PASSWORD", "s3cret");
        module.init();
        module.apply();
        assert_eq!(sandbox.ok(&["resources", "shop", stack]), "terraform_data.one\n");
        assert_eq!(sandbox.json(&["history", "shop", stack, "--json"])[0]["operator"], "frank");
    }
}
