//! Two `serve` processes on one backend.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::sandbox::Sandbox;

const SIGKILL: i32 = 9;

pub(super) struct Fleet<'a> {
    sandbox: &'a Sandbox,
    url: &'a str,
    servers: [Server; 2],
    write_time: Mutex<Duration>,
}

#[derive(Default)]
struct Server {
    /// `None` while it is being replaced.
    process: Mutex<Option<(Process, SocketAddr)>>,
    /// How many writes it has been sent and has not answered.
    writes: AtomicUsize,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub(super) enum Reply {
    Answered(u16, String),
    /// The request was sent, and the server died.
    Cut,
    NotSent,
}

impl<'a> Fleet<'a> {
    /// Both start at once, on a backend that is still empty.
    pub(super) fn start(sandbox: &'a Sandbox, url: &'a str) -> Self {
        let fleet =
            Self { sandbox, url, servers: Default::default(), write_time: Mutex::default() };
        thread::scope(|scope| {
            scope.spawn(|| fleet.launch(0));
            fleet.launch(1);
        });
        fleet
    }

    /// A server that is in the middle of a write.
    pub(super) fn writing(&self) -> Option<usize> {
        self.servers.iter().position(|server| server.writes.load(SeqCst) > 0)
    }

    /// How long the latest successful write took.
    pub(super) fn write_time(&self) -> Duration {
        *self.write_time.lock().unwrap()
    }

    pub(super) fn kill_and_replace(&self, index: usize) {
        let (mut process, _) = self.servers[index].process.lock().unwrap().take().unwrap();
        process.0.kill().unwrap();
        assert_eq!(process.0.wait().unwrap().signal(), Some(SIGKILL), "it had ended by itself");
        self.launch(index);
    }

    /// Sends a request for the state to the server whose `turn` it is.
    pub(super) fn send(&self, turn: usize, method: &str, query: &str, body: &str) -> Reply {
        let server = &self.servers[turn % self.servers.len()];
        // Under the lock, so that the port is never one that a dead server has given up.
        let connect = |(_, address): &(Process, SocketAddr)| TcpStream::connect(address).unwrap();
        let Some(mut stream) = server.process.lock().unwrap().as_ref().map(connect) else {
            return Reply::NotSent;
        };
        let request = format!(
            "{method} /states/shop/prod{query} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        if stream.write_all(request.as_bytes()).is_err() {
            return Reply::NotSent;
        }
        let (is_write, start) = (usize::from(method == "POST"), Instant::now());
        server.writes.fetch_add(is_write, SeqCst);
        let answer = receive(stream);
        server.writes.fetch_sub(is_write, SeqCst);
        if let ("POST", Some((200, _))) = (method, &answer) {
            *self.write_time.lock().unwrap() = start.elapsed();
        }
        answer.map_or(Reply::Cut, |(status, body)| Reply::Answered(status, body))
    }

    fn launch(&self, index: usize) {
        let log = self.sandbox.path().join(format!("server-{index}.log"));
        let mut command = self.sandbox.command(&["serve", "--no-auth", "--listen", "127.0.0.1:0"]);
        command.env("INFRASTATE_BACKEND", self.url).stderr(File::create(&log).unwrap());
        let mut process = Process(command.spawn().unwrap());
        let address = loop {
            let text = fs::read_to_string(&log).unwrap();
            let rest = text.split_once("listening on http://").map(|(_, rest)| rest);
            if let Some((address, _)) = rest.and_then(|rest| rest.split_once('\n')) {
                break address.trim_end_matches('/').parse().unwrap();
            }
            assert!(process.0.try_wait().unwrap().is_none(), "{:?}", fs::read_to_string(&log));
            thread::sleep(Duration::from_millis(5));
        };
        *self.servers[index].process.lock().unwrap() = Some((process, address));
    }
}

/// The status and the body of a whole answer.
fn receive(mut stream: TcpStream) -> Option<(u16, String)> {
    stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
    let mut answer = String::new();
    let failure = stream.read_to_string(&mut answer).err().map(|error| error.kind());
    assert_ne!(failure, Some(io::ErrorKind::WouldBlock), "the server hangs");
    let (head, body) = answer.split_once("\r\n\r\n")?;
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).expect(head);
    (length.parse() == Ok(body.len())).then(|| (head[9..12].parse().unwrap(), body.to_owned()))
}
