//! A relay on loopback that puts a server some way off, and counts the requests to it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// What each request waits for.
const LATENCY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub(crate) requests: u32,
    /// Requests that are under way together count as one.
    pub(crate) round_trips: u32,
    unanswered: u32,
}

pub(crate) struct Relay {
    pub(crate) port: u16,
    traffic: Arc<Mutex<Traffic>>,
}

impl Relay {
    /// A relay to the server at `port`, whose clients wait for each answer before they ask again.
    pub(crate) fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), traffic: Arc::default() };
        let traffic = relay.traffic.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                join(client, TcpStream::connect(("127.0.0.1", port)).unwrap(), traffic.clone());
            }
        });
        relay
    }

    pub(crate) fn count(&self, work: impl FnOnce()) -> Traffic {
        *self.traffic.lock().unwrap() = Traffic::default();
        work();
        *self.traffic.lock().unwrap()
    }
}

fn join(client: TcpStream, server: TcpStream, traffic: Arc<Mutex<Traffic>>) {
    let is_waiting = Arc::new(AtomicBool::new(false));
    let (asked, counted) = (is_waiting.clone(), traffic.clone());
    forward(&client, &server, move || {
        if !asked.swap(true, Ordering::SeqCst) {
            let mut traffic = counted.lock().unwrap();
            traffic.round_trips += u32::from(traffic.unanswered == 0);
            (traffic.requests, traffic.unanswered) = (traffic.requests + 1, traffic.unanswered + 1);
            drop(traffic);
            thread::sleep(LATENCY);
        }
    });
    forward(&server, &client, move || {
        if is_waiting.swap(false, Ordering::SeqCst) {
            let mut traffic = traffic.lock().unwrap();
            traffic.unanswered = traffic.unanswered.saturating_sub(1);
        }
    });
}

fn forward(from: &TcpStream, to: &TcpStream, before_each_write: impl Fn() + Send + 'static) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            before_each_write();
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        // This fails only if the other end has gone too.
        let _ = to.shutdown(Shutdown::Write);
    });
}
