//! A split between a local state and one on S3, killed before and after each of its requests.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread;

use infrastate_test_support::services::{self, S3_BUCKET};
use infrastate_test_support::tofu::{Client, Module, s3_backend};
use rustix::process::{Pid, Signal, kill_process};

use super::words;
use crate::sandbox::{Ran, Sandbox};

const NETWORK: &str = "resource \"terraform_data\" \"net\" { input = \"n\" }\n";
const CALL: &str = "module \"db\" { source = \"../db\" }\n";
const DATABASE: &str = r#"
resource "terraform_data" "key" { input = sensitive("k") }
resource "terraform_data" "disk" {
  count = 2
  input = terraform_data.key.id
  lifecycle {
    precondition {
      condition     = terraform_data.key.id != ""
      error_message = "no key"
    }
  }
}"#;

/// The process to kill, and how many requests and answers may pass before that.
type Trigger = Arc<Mutex<Option<(Pid, usize)>>>;

/// Passes connections on to MinIO, and returns its own URL.
fn proxy(trigger: Trigger) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream = services::s3_endpoint().trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&upstream).unwrap();
            let copies = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (from, to) in [(client, server), copies] {
                let trigger = trigger.clone();
                thread::spawn(move || relay(from, to, &trigger));
            }
        }
    });
    url
}

fn relay(mut from: TcpStream, mut to: TcpStream, trigger: &Trigger) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let first_line = buffer[..count].split(|byte| *byte == b'\r').next().unwrap();
        if first_line.starts_with(b"HTTP/1.1 ") || first_line.ends_with(b" HTTP/1.1") {
            let mut trigger = trigger.lock().unwrap();
            if let Some((process, _)) = trigger.take_if(|(_, left)| *left == 0) {
                kill_process(process, Signal::KILL).unwrap();
                break;
            }
            trigger.iter_mut().for_each(|(_, left)| *left -= 1);
        }
        if to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

#[test]
#[ignore = "needs tofu and MinIO"]
fn a_split_between_a_file_and_s3_survives_a_kill_at_each_step() {
    let (sandbox, trigger) = (Sandbox::new(), Trigger::default());
    let backend = s3_backend(&proxy(trigger.clone()), S3_BUCKET, &services::unique("split"));
    let module = |name| Module::new(Client::Tofu).with_directory(sandbox.path().join(name));
    module("db").write("main.tf", DATABASE);
    let local = module("local").with_file("main.tf", format!("{NETWORK}{CALL}"));
    let remote = module("remote").with_file("main.tf", NETWORK).with_backend(&backend);
    for module in [&local, &remote] {
        module.init();
        module.apply();
    }
    let pull = || ["local", "remote"].map(|name| sandbox.ok(&["pull", "--dir", name]));
    let state_file = local.path().join("terraform.tfstate");

    for (from, to) in [(&local, &remote), (&remote, &local)] {
        let before = pull();
        from.write("main.tf", NETWORK);
        to.write("main.tf", format!("{NETWORK}{CALL}"));
        to.init();
        let [from_dir, to_dir] =
            [from, to].map(|it| it.path().file_name().unwrap().to_str().unwrap());
        let line = format!("state mv --dir {from_dir} --to-dir {to_dir} module.db module.db");
        let split = || {
            let mut command = sandbox.command(&words(&line));
            command.env("INFRASTATE_TOFU_DIR", sandbox.path().join("home"));
            command
        };
        assert_eq!(Ran::of(&mut split()).code, Some(0));
        let (after, mut seen) = (pull(), Vec::new());

        for step in 0.. {
            fs::write(&state_file, &before[0]).unwrap();
            sandbox.write("old", &before[1]);
            sandbox.ok(&words("push --dir remote --force old"));
            let mut armed = trigger.lock().unwrap();
            let mut child = split().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            *armed = Some((Pid::from_child(&child), step));
            drop(armed);
            let status = child.wait().unwrap();
            if trigger.lock().unwrap().take().is_some() {
                assert!(status.success());
                break;
            }

            let holds = pull().map(|state| state.matches("\"module.db\"").count() == 2);
            assert!(holds.contains(&true), "step {step} lost the module");
            // The local file is written next, and no request marks the middle of that.
            if from_dir == "local" && holds == [true; 2] && seen.last() != Some(&holds) {
                fs::write(&state_file, &after[0][..after[0].len() / 2]).unwrap();
            }
            seen.push(holds);
            let again = Ran::of(&mut split());
            assert_eq!(again.code, Some(0), "step {step}: {again:?}");
            assert_eq!(pull(), after, "step {step}");
        }
        seen.dedup();
        assert_eq!(seen.len(), 3, "the kills came before, between and after the writes");
        // Every kill ended in these bytes.
        assert_eq!(pull(), after);
        for module in [from, to] {
            module.ok(&["plan", "-detailed-exitcode"]);
        }
    }
}
