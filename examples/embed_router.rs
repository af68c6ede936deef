//! Mounts the state routes in an axum service that has accounts of its own.
//!
//!     cargo run --example embed_router [ADDRESS]
//!
//! With no address it plays a client's part and exits. With one, such as `127.0.0.1:8080`, it serves
//! real clients until Ctrl-C. The states are kept in memory.

use std::error::Error;
use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use infrastate::server::{AccessRequest, Authorizer, Decision, Grant, Role, StateApi, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Written by OpenTofu 1.11.5.
const STATE: &str = include_str!("../tests/data/states/tofu-network-stack.tfstate");
const LOCK: &str = r#"{"ID": "1", "Operation": "OperationTypeApply", "Who": "alice@laptop"}"#;
const PATH: &str = "/tofu/states/network/prod?tenant=acme";

/// Lets each user write the states of their own team.
struct Accounts;

impl Accounts {
    /// Stands in for your session store, and gives the user and the team.
    async fn find(&self, session: &str) -> Option<(&'static str, &'static str)> {
        match session {
            "alices-session" => Some(("alice", "acme")),
            "bobs-session" => Some(("bob", "globex")),
            _ => None,
        }
    }
}

#[async_trait]
impl Authorizer for Accounts {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        let Some(credentials) = request.credentials() else { return Decision::Unauthenticated };
        match self.find(credentials.secret()).await {
            Some((user, team)) if Grant::new(Role::Write).with_tenant(team).allows(request) => {
                Decision::AllowAs(user.to_owned())
            }
            Some(_) => Decision::Forbidden,
            None => Decision::Unauthenticated,
        }
    }
}

async fn app() -> Result<Router> {
    let states =
        StateApi::new(infrastate::open("memory:").await?, Accounts).with_require_lock(true);
    Ok(Router::new().route("/", get(async || "my service")).nest("/tofu", states.into_router()))
}

#[tokio::main]
async fn main() -> Result<()> {
    let Some(address) = std::env::args().nth(1) else { return demonstrate().await.map(drop) };
    let listener = TcpListener::bind(address).await?;
    let url = format!("http://{}{PATH}", listener.local_addr()?);
    println!("For a module with `backend \"http\" {{}}`:");
    for variable in ["ADDRESS", "LOCK_ADDRESS", "UNLOCK_ADDRESS"] {
        println!("export TF_HTTP_{variable}='{url}'");
    }
    println!("export TF_HTTP_USERNAME=alice TF_HTTP_PASSWORD=alices-session");
    Ok(axum::serve(listener, app().await?).await?)
}

/// Sends what an apply sends, with two requests that are refused, and returns the statuses.
async fn demonstrate() -> Result<Vec<u16>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app().await?).into_future());

    let mut statuses = Vec::new();
    for (story, user, method, query, body) in [
        ("Alice writes with no lock", "alice", "POST", "", STATE),
        ("She locks", "alice", "LOCK", "", LOCK),
        ("She writes", "alice", "POST", "&ID=1", STATE),
        ("She unlocks", "alice", "UNLOCK", "", LOCK),
        ("She reads", "alice", "GET", "", ""),
        ("Bob, of another team, reads", "bob", "GET", "", ""),
    ] {
        let request = format!(
            "{method} {PATH}{query} HTTP/1.0\r\nAuthorization: Bearer {user}s-session\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let status = send(address, &request).await?;
        println!("{story:28} {method:6} {status}");
        statuses.push(status);
    }
    Ok(statuses)
}

async fn send(address: SocketAddr, request: &str) -> Result<u16> {
    let (mut stream, mut answer) = (TcpStream::connect(address).await?, [0; "HTTP/1.0 200".len()]);
    stream.write_all(request.as_bytes()).await?;
    stream.read_exact(&mut answer).await?;
    Ok(str::from_utf8(&answer[9..])?.parse()?)
}

#[tokio::test]
async fn admits_the_team_under_a_lock() {
    assert_eq!(demonstrate().await.unwrap(), [428, 200, 200, 200, 200, 403]);
}
