//! A server of a test's own, which it may kill, restart and reconfigure.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::services::{free_port, unique};

/// A server of `scripts/server.sh`. Dropping it ends the server and deletes its data.
#[derive(Debug)]
pub struct PrivateServer {
    program: &'static str,
    directory: PathBuf,
    port: u16,
}

impl PrivateServer {
    /// A server that has a directory and a port, and has yet to be [started](Self::start).
    pub fn new(program: &'static str) -> Self {
        let directory = std::env::temp_dir().join(unique(program));
        std::fs::create_dir(&directory).unwrap();
        Self { program, directory, port: free_ports() }
    }

    /// Starts it, on the data that it had, and waits until it answers.
    pub fn start(&self) {
        let (directory, port) = (self.directory.to_str().unwrap(), self.port.to_string());
        script(&["start", self.program, directory, &port]).unwrap();
    }

    /// Sends it `signal`, such as `KILL`, and waits until it has gone.
    pub fn stop(&self, signal: &str) {
        script(&["stop", self.directory.to_str().unwrap(), signal]).unwrap();
    }

    /// Ends it with no chance to write what it holds in memory.
    pub fn crash(&self) {
        // A killed PostgreSQL leaves its other processes running. SIGQUIT ends them all as abruptly.
        self.stop(if self.program == "postgres" { "QUIT" } else { "KILL" });
    }

    /// Holds its `log`, and its files under `data`.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `127.0.0.1:PORT`, for its port or one `offset` after that.
    pub fn address(&self, offset: u16) -> String {
        format!("127.0.0.1:{}", self.port + offset)
    }

    /// The authority of a server that makes its own certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.directory.join("tls/ca.pem")
    }

    /// The URL of a backend on it.
    pub fn backend_url(&self) -> String {
        let address = self.address(0);
        match self.program {
            "postgres" => format!("postgres://tofu@{address}/postgres?"),
            "mysql" => format!("mysql://root@{address}/infrastate?"),
            _ => crate::services::s3_url(&format!("http://{address}"), "private"),
        }
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        if script(&["stop", &self.directory.to_string_lossy()]).is_ok() {
            let _ = std::fs::remove_dir_all(&self.directory);
        }
    }
}

/// The first of three free ports in a row, which is the most that a server takes.
fn free_ports() -> u16 {
    let is_free =
        |port: Option<u16>| port.is_some_and(|it| TcpListener::bind(("127.0.0.1", it)).is_ok());
    let has_room = |first: &u16| (1..3).all(|offset| is_free(first.checked_add(offset)));
    std::iter::repeat_with(free_port).find(has_room).unwrap()
}

fn script(arguments: &[&str]) -> Result<(), String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/server.sh");
    let output = Command::new(path).args(arguments).output().map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}
