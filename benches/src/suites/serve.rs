//! `tofu state push` of 10 MB through `infrastate serve`, beside tofu's `pg` backend, on one
//! PostgreSQL.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::tofu::{self, Client, Module};

use crate::measure::{self, SAMPLES};
use crate::programs;
use crate::states::{self, Evolving, PROJECT, STACK};
use crate::table::Table;

const PUSH: [&str; 3] = ["state", "push", "pushed.json"];

pub(crate) fn run() -> Vec<Table> {
    let postgres = PrivateServer::new("postgres");
    postgres.start();
    let (_server, url) = Server::start(&postgres.backend_url());
    let connection = format!("{}sslmode=disable", postgres.backend_url());
    let backends = [
        tofu::http_backend(&format!("{url}/states/{PROJECT}/{STACK}")),
        format!("backend \"pg\" {{ conn_str = {connection:?} }}"),
    ];
    let mut state = Evolving::new(10.0);
    let modules = backends.map(|backend| {
        let module = Module::new(Client::Tofu).with_backend(&backend);
        module.init();
        module.write(PUSH[2], state.text());
        // tofu gives the first state in an empty backend a lineage of its own.
        for _ in 0..2 {
            module.ok(&["state", "push", "-force", PUSH[2]]);
        }
        module
    });

    let [ours, theirs] = measure::in_turns(SAMPLES + 2, |rival| {
        modules[rival].write(PUSH[2], if rival == 0 { state.advance() } else { state.text() });
        measure::once(&modules[rival].command(&PUSH))
    });
    let pushed = states::resources(state.text());
    assert!(modules.iter().all(|it| states::resources(&it.ok(&["state", "pull"])) == pushed));
    let mut table = Table::faster("Command", "tofu's `pg` backend");
    table.row("`tofu state push`", ours.time(), theirs.time(), Some(1.0));
    vec![table]
}

/// `infrastate serve`, until this is dropped.
pub(super) struct Server(pub(super) Child);

impl Server {
    pub(super) fn start(backend: &str) -> (Self, String) {
        let mut serve =
            programs::infrastate(backend, &["serve", "--no-auth", "--listen", "127.0.0.1:0"]);
        let mut server = Self(serve.stderr(Stdio::piped()).spawn().unwrap());
        let log = BufReader::new(server.0.stderr.as_mut().unwrap());
        let line = log.lines().next().unwrap().unwrap();
        let url = line.strip_prefix("listening on ").unwrap_or_else(|| panic!("serve: {line}"));
        (server, url.trim_end_matches('/').to_owned())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either fails only if the server is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
