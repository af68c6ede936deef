//! Pooled connections that go silent together, as after a failover.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier};

use infrastate_model::StateQuery;
use infrastate_storage::{Key, StateStorageExt};

/// More than a request has attempts.
const POOLED: usize = 10;

/// The endpoint of a server that holds nothing. Its first connections answer once, all together.
fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let all_open = Arc::new(Barrier::new(POOLED));
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let all_open = (number < POOLED).then(|| all_open.clone());
            std::thread::spawn(move || serve(&stream, all_open));
        }
    });
    endpoint
}

fn serve(mut stream: &TcpStream, all_open: Option<Arc<Barrier>>) {
    let body = "<Error><Code>NoSuchKey</Code></Error>";
    let ends_of_heads =
        BufReader::new(stream).lines().map_while(Result::ok).filter(String::is_empty);
    for (number, _) in ends_of_heads.enumerate() {
        match &all_open {
            Some(all_open) if number == 0 => drop(all_open.wait()),
            Some(_) => continue,
            None => {}
        }
        let _ = write!(stream, "HTTP/1.1 404 \r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }
}

async fn reads_past_them(url: String) {
    let storage = infrastate_backends::registry().open(&url).await.unwrap();
    let key = Key::state(StateQuery::new("app", "default").unwrap());
    futures_util::future::try_join_all([(); POOLED].map(|()| storage.get(&key))).await.unwrap();
    assert_eq!(storage.get(&key).await.unwrap(), None);
}

#[tokio::test]
async fn s3_opens_new_connections_after_one_timeout() {
    let keys = "access_key=a&secret_key=b";
    reads_past_them(format!("tofu+s3://states?endpoint={}&{keys}&request_timeout=2", server()))
        .await;
}

#[tokio::test]
async fn http_opens_new_connections_after_one_timeout() {
    reads_past_them(format!("{}/{{project}}/{{stack}}?request_timeout=2", server())).await;
}
