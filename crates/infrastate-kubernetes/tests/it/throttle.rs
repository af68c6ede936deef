//! An API server that asks for a pause.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::cluster::open;

#[tokio::test]
async fn no_request_is_sent_before_the_server_said() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = std::thread::spawn(move || {
        ["429 Too Many Requests\r\nRetry-After: 1", "200 OK"].map(|status| {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let arrival = Instant::now();
            let answer =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{{}}");
            stream.write_all(answer.as_bytes()).unwrap();
            arrival
        })
    });
    open(format!("tofu+kubernetes:?host=http://{address}")).await.unwrap();
    // Only a lower bound, which a slow machine cannot break.
    let [first, second] = server.join().unwrap();
    assert!(second - first >= Duration::from_secs(1));
}
