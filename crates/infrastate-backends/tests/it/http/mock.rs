//! A server that shares no code with ours: plain by default, and odd where a test says so.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use infrastate_model::Lock;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

#[derive(Clone)]
pub(super) enum Reply {
    /// These bytes, in place of acting.
    Raw(Vec<u8>),
    /// Acts, and hangs up.
    Lost,
}

#[derive(Default)]
pub(super) struct Inner {
    pub(super) states: BTreeMap<String, Vec<u8>>,
    pub(super) locks: BTreeMap<String, Vec<u8>>,
    pub(super) requests: Vec<Request>,
    odd: VecDeque<(&'static str, Reply)>,
}

pub(super) struct Mock {
    pub(super) origin: String,
    inner: Arc<Mutex<Inner>>,
}

pub(super) fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
    Reply::Raw(message(status, headers, body.as_ref()))
}

pub(crate) fn message(status: u16, headers: &[&str], body: &[u8]) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body].concat()
}

impl Mock {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let inner = Arc::new(Mutex::new(Inner::default()));
        let shared = inner.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                if let Some(request) = read(&stream) {
                    let answer = shared.lock().unwrap().answer(request);
                    let _ = stream.write_all(&answer);
                }
            }
        });
        Self { origin, inner }
    }

    pub(super) fn url(&self) -> String {
        format!("{}/{{project}}/{{stack}}", self.origin)
    }

    pub(super) fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    /// Gives `reply` to the next `times` requests with `method`.
    pub(super) fn with(self, method: &'static str, times: usize, reply: Reply) -> Self {
        self.inner().odd.extend(vec![(method, reply); times]);
        self
    }

    pub(super) fn methods(&self) -> String {
        let inner = self.inner();
        inner.requests.iter().map(|request| &request.method[..]).collect::<Vec<_>>().join(" ")
    }
}

impl Inner {
    fn answer(&mut self, request: Request) -> Vec<u8> {
        self.requests.push(request.clone());
        let place = self.odd.iter().position(|(method, _)| *method == request.method);
        match place.and_then(|place| self.odd.remove(place)) {
            Some((_, Reply::Raw(bytes))) => bytes,
            Some((_, Reply::Lost)) => {
                self.act(request);
                Vec::new()
            }
            None => {
                let (status, body) = self.act(request);
                message(status, &[], &body)
            }
        }
    }

    /// It ignores conditions, and refuses a second `LOCK` even from the holder.
    fn act(&mut self, Request { method, target, body, .. }: Request) -> (u16, Vec<u8>) {
        let url = reqwest::Url::parse(&format!("http://mock{target}")).unwrap();
        let (path, id_of) =
            (url.path().to_owned(), |lock: &[u8]| Lock::from_bytes(lock).unwrap().id().to_owned());
        let claimed = match method.as_str() {
            "UNLOCK" => Some(id_of(&body)),
            _ => url.query_pairs().find(|(name, _)| name == "ID").map(|(_, id)| id.into_owned()),
        };
        match (method.as_str(), self.locks.get(&path)) {
            ("GET", _) => {
                return self.states.get(&path).map_or((404, Vec::new()), |it| (200, it.clone()));
            }
            (_, Some(held)) if claimed != Some(id_of(held)) => return (423, held.clone()),
            ("LOCK", _) => self.locks.insert(path, body),
            ("UNLOCK", _) => self.locks.remove(&path),
            (_, None) if claimed.is_some() => return (409, Vec::new()),
            ("DELETE", _) => self.states.remove(&path),
            _ => self.states.insert(path, body),
        };
        (200, Vec::new())
    }
}

pub(crate) fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request { method: words.next()?, target: words.next()?, headers, body })
}
