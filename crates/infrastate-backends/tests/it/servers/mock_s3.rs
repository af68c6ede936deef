//! An S3 on loopback that can be given faults. It also plays STS, SSO and the metadata services.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use infrastate_storage::Version;
use infrastate_test_support::services;

const CREDENTIALS: &str = r#"{"Code": "Success", "AccessKeyId": "instance-key", "SecretAccessKey": "instance-secret",
    "Token": "instance-token", "Expiration": "2999-01-01T00:00:00Z"}"#;

const SIGNED_ON: &str = r#"{"roleCredentials": {"accessKeyId": "signed-on", "secretAccessKey": "s",
    "sessionToken": "t", "expiration": 32000000000000}}"#;
const ASSUMED: &str = "<Credentials><AccessKeyId>ASSUMEDROLEKEY000</AccessKeyId><SecretAccessKey>s\
    </SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>\
    </Credentials><Account>123456789012</Account>";

pub(crate) struct MockS3 {
    pub(crate) endpoint: String,
    inner: Arc<Mutex<Inner>>,
}

#[derive(Clone, Default)]
pub(crate) enum Fault {
    #[default]
    None,
    /// Takes no notice of this header.
    Ignores(&'static str),
    /// Gives every request this status and body.
    Answers(u16, String),
    /// Carries out the next put to a head that exists, and closes the connection.
    LosesAnAnswer,
    /// Carries out the next request with this method, and closes the connection.
    LosesAnswerTo(&'static str),
    /// Takes every put's condition for false.
    RefusesPuts,
    /// Answers 503 to the next request whose first line has this text.
    Throttles(&'static str),
    /// Answers as AWS does to a caller without `s3:ListBucket`.
    DeniesListing,
    /// Answers 507 to every put after this many.
    FillsAfter(usize),
}

#[derive(Default)]
struct Inner {
    fault: Fault,
    objects: HashMap<String, Vec<u8>>,
    /// The header lines about encryption that each object was put with.
    encryption: HashMap<String, String>,
    requests: Vec<String>,
}

impl MockS3 {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let inner = Arc::<Mutex<Inner>>::default();
        let shared = inner.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = serve(stream, &shared);
            }
        });
        Self { endpoint, inner }
    }

    pub(crate) fn url(&self, attributes: &str) -> String {
        format!("{}&{attributes}", services::s3_url(&self.endpoint, "prefix"))
    }

    pub(crate) fn set_fault(&self, fault: Fault) {
        self.inner.lock().unwrap().fault = fault;
    }

    pub(crate) fn put(&self, path: &str, body: &[u8]) {
        self.inner.lock().unwrap().objects.insert(path.to_owned(), body.to_owned());
    }

    pub(crate) fn is_healthy(&self) -> bool {
        matches!(self.inner.lock().unwrap().fault, Fault::None)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.inner.lock().unwrap().objects.is_empty()
    }

    /// The line and the headers of each request since the last call.
    pub(crate) fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.inner.lock().unwrap().requests)
    }
}

fn serve(mut stream: TcpStream, inner: &Mutex<Inner>) -> std::io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(&stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let mut body = vec![0; header(&head, "content-length").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let mut inner = inner.lock().unwrap();
    let Some((status, body)) = inner.answer(&head, body) else { return Ok(()) };
    let encryption = head.split(' ').nth(1).and_then(|path| inner.encryption.get(path));
    let head = format!(
        "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\netag: {}\r\n\
         last-modified: Sun, 04 May 2031 03:02:01 GMT\r\n{}\r\n",
        body.len(),
        tag(&body),
        encryption.map_or("", String::as_str)
    );
    stream.write_all(&[head.as_bytes(), &body].concat())
}

impl Inner {
    fn answer(&mut self, head: &str, body: Vec<u8>) -> Option<(u16, Vec<u8>)> {
        let form = if head.starts_with("POST") { str::from_utf8(&body).ok()? } else { "" };
        let request = format!("{head}{form}");
        self.requests.push(request.clone());
        if let Some((_, rest)) = request.split_once("Action=") {
            let action = rest.split('&').next()?;
            let xml = format!("<Response><{action}Result>{ASSUMED}</{action}Result></Response>");
            return Some((200, xml.into()));
        }
        let mut words = head.split(' ');
        let (method, path) = (words.next()?, words.next()?);
        match &mut self.fault {
            Fault::Throttles(text) if head.lines().next()?.contains(*text) => {
                self.fault = Fault::None;
                return Some((503, "<Error><Code>SlowDown</Code></Error>".into()));
            }
            Fault::FillsAfter(0) if method == "PUT" => return Some((507, Vec::new())),
            Fault::FillsAfter(puts) if method == "PUT" => *puts -= 1,
            _ => {}
        }
        let condition = |name| match self.fault {
            Fault::Ignores(ignored) if ignored == name => None,
            _ => header(head, name),
        };
        let stored = self.objects.get(path);
        let is_refused = (condition("if-none-match").is_some() && stored.is_some())
            || condition("if-match").is_some_and(|it| stored.is_none_or(|body| tag(body) != it));
        let (status, text) = match (&self.fault, method) {
            (Fault::Answers(status, body), _) => (*status, body.as_str()),
            _ if path.ends_with("/security-credentials/role") => (200, CREDENTIALS),
            _ if path.starts_with("/federation/") => (200, SIGNED_ON),
            _ if path.starts_with("/latest/") => (200, "role"),
            (Fault::DeniesListing, "GET") if stored.is_none() => {
                (403, "<Error><Code>AccessDenied</Code></Error>")
            }
            (_, "GET") if path.contains("list-type") => {
                return Some((200, self.page(path)?.into()));
            }
            (_, "GET") if stored.is_some() => return Some((200, stored?.clone())),
            (_, "GET") => (404, "<Error><Code>NoSuchKey</Code></Error>"),
            (_, "PUT") if is_refused => (412, ""),
            (Fault::RefusesPuts, "PUT") => (412, ""),
            (Fault::LosesAnAnswer, "PUT") if path.contains("/h/") && stored.is_some() => {
                self.objects.insert(path.to_owned(), body);
                self.fault = Fault::None;
                return None;
            }
            (_, "PUT") => {
                let lines = head.split_inclusive('\n');
                let encryption = lines.filter(|line| line.starts_with("x-amz-server-side"));
                self.encryption.insert(path.to_owned(), encryption.collect());
                self.objects.insert(path.to_owned(), body);
                (200, "")
            }
            _ => {
                self.objects.remove(path);
                (204, "")
            }
        };
        let answer = (status, text.into());
        if matches!(self.fault, Fault::LosesAnswerTo(lost) if lost == method) {
            self.fault = Fault::None;
            return None;
        }
        Some(answer)
    }

    /// A page of a listing. Keys stay escaped as their paths were.
    fn page(&self, target: &str) -> Option<String> {
        let (bucket, query) = target.split_once('?')?;
        let value = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let prefix = value("prefix=").unwrap_or_default().replace("%2F", "/");
        let keys = self.objects.keys().filter_map(|it| it.strip_prefix(bucket)?.strip_prefix('/'));
        let entries = keys.filter_map(|key| {
            Some(match key.strip_prefix(&prefix)?.split_once('/').zip(value("delimiter=")) {
                Some(((folder, _), _)) => {
                    format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
                }
                None => format!(
                    "<Contents><Key>{key}</Key><Size>1</Size>\
                     <LastModified>2031-05-04T03:02:01Z</LastModified></Contents>"
                ),
            })
        });
        let entries: BTreeSet<String> = entries.collect();
        let start = value("continuation-token=").map_or(Ok(0), str::parse::<usize>).ok()?;
        let next = match start + 1000 < entries.len() {
            true => format!(
                "<IsTruncated>true</IsTruncated><NextContinuationToken>{}</NextContinuationToken>",
                start + 1000
            ),
            false => String::new(),
        };
        let page: String = entries.into_iter().skip(start).take(1000).collect();
        Some(format!(
            "<ListBucketResult>{page}{next}<EncodingType>url</EncodingType></ListBucketResult>"
        ))
    }
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn tag(body: &[u8]) -> String {
    format!("\"{}\"", Version::of_content(body).as_str())
}
