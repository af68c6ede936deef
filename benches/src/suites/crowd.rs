//! 200 clients that lock, read, write and unlock through `infrastate serve` on PostgreSQL for a
//! minute, beside 10 clients that do the same.
//!
//! The clients compete for the states, and each write raises the serial that it read. So the run
//! fails unless every state's serial and history equal the number of writes that were acknowledged.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use infrastate::Lock;
use infrastate_test_support::server::PrivateServer;

use super::serve::Server;
use crate::programs;
use crate::table::{Figure, Table};

const STATES: usize = 400;

struct Outcome {
    cycles_a_second: f64,
    slow_cycle: Duration,
    peak_memory: f64,
}

pub(crate) fn run() -> Vec<Table> {
    let seconds = env::var("INFRASTATE_CROWD_SECONDS").map_or(60, |text| text.parse().unwrap());
    let postgres = PrivateServer::new("postgres");
    postgres.start();
    let [many, few] = [(200, seconds * 1_000), (10, seconds * 250)]
        .map(|(clients, time)| load(&postgres.backend_url(), clients, Duration::from_millis(time)));

    let mut table = Table::cost(["Lock, read, write, unlock", "200 clients", "10 clients"]);
    let mut row = |work, figure: fn(&Outcome) -> Figure| {
        table.row(work, figure(&many), figure(&few), None);
    };
    row("Cycles a second, none lost", |it| Figure::Count(it.cycles_a_second.round() as u32));
    row("99th percentile of a cycle", |it| Figure::Seconds(it.slow_cycle.as_secs_f64()));
    row("The server's peak memory", |it| Figure::Bytes(it.peak_memory));
    vec![table]
}

fn load(backend: &str, clients: usize, time: Duration) -> Outcome {
    let (server, url) = Server::start(backend);
    let path = |state: usize| format!("/states/crowd-{clients}/{state}");
    let start = Instant::now();
    let work = |number: usize| {
        let mut client = Client::connect(&url);
        let states = (number * STATES / clients..).map(|state| state % STATES);
        let states = states.take_while(|_| start.elapsed() < time);
        states.filter_map(|state| Some((state, client.cycle(&path(state))?))).collect::<Vec<_>>()
    };
    let mut cycles: Vec<(usize, Duration)> = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..clients).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let (elapsed, peak_memory) = (start.elapsed(), peak_memory(server.0.id()));

    let mut client = Client::connect(&url);
    for state in 0..STATES {
        let writes = cycles.iter().filter(|(each, _)| *each == state).count();
        let (_, history) =
            client.send("GET", &format!("{}/history?limit=1000000", path(state)), "");
        let revisions = programs::json(&history).as_array().unwrap().len();
        assert_eq!((client.serial(&path(state)), revisions), (writes as u64, writes), "{state}");
        assert_eq!(client.send("GET", &format!("{}/holder", path(state)), "").0, 204);
    }
    cycles.sort_by_key(|(_, time)| *time);
    Outcome {
        cycles_a_second: cycles.len() as f64 / elapsed.as_secs_f64(),
        slow_cycle: cycles[cycles.len() * 99 / 100].1,
        peak_memory,
    }
}

fn peak_memory(process: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
}

/// One connection that is kept open, as tofu's is.
struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    /// How long the cycle took, or `None` if another client holds the lock.
    fn cycle(&mut self, path: &str) -> Option<Duration> {
        let (start, lock) = (Instant::now(), Lock::new("OperationTypeApply"));
        match self.send("LOCK", path, &lock.to_json()) {
            (423, _) => return None,
            (status, body) => assert_eq!(status, 200, "{body}"),
        }
        let (serial, id) = (self.serial(path) + 1, lock.id());
        let state = format!(
            r#"{{"version": 4, "serial": {serial}, "lineage": "crowd", "resources": [],
                "outputs": {{"writer": {{"value": "{id}", "type": "string"}}}}}}"#
        );
        for (method, body) in [("POST", state), ("UNLOCK", lock.to_json())] {
            let (status, body) = self.send(method, &format!("{path}?ID={id}"), &body);
            assert_eq!(status, 200, "{body}");
        }
        Some(start.elapsed())
    }

    fn serial(&mut self, path: &str) -> u64 {
        match self.send("GET", path, "") {
            (404, _) => 0,
            (_, body) => programs::json(&body)["serial"].as_u64().expect(&body),
        }
    }

    fn send(&mut self, method: &str, path: &str, body: &str) -> (u16, String) {
        let length = body.len();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), String::from_utf8(body).unwrap())
    }
}
