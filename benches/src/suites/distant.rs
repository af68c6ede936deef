//! PostgreSQL and MinIO behind 20 ms of latency.

use std::fs;

use infrastate::storage::WriteOptions;
use infrastate::{Key, StateQuery};
use infrastate_test_support::server::PrivateServer;

use super::commits::lock_write_unlock;
use crate::measure;
use crate::programs::{self, infrastate};
use crate::relay::Relay;
use crate::states::{Database, Evolving, PROJECT, STACK, Session};
use crate::table::{Figure, Table};

const REVISIONS: usize = 100;
const STATES: usize = 1_000;
const STACKS_IN_A_PROJECT: usize = 10;

pub(crate) fn run() -> Vec<Table> {
    let mut trips = Table::cost(["Lock, write, unlock", "Round trips", "The allowance"]);
    let mut time = Table::cost(["Command", "Time", "The allowance"]);
    let mut listing = Table::cost(["Requests among 1,000 states", "`list PROJECT`", "`list`"]);
    let (history, mut state) = (Database::new(), Evolving::new(0.1));
    let session = history.open();
    (0..REVISIONS).for_each(|_| session.write(STACK, state.advance()));
    let keyring = history.path("keyring");
    fs::write(&keyring, "5f".repeat(32)).unwrap();

    for (name, program, most_trips) in [("PostgreSQL", "postgres", 5), ("S3", "minio", 6)] {
        let server = PrivateServer::new(program);
        server.start();
        let relay = Relay::to(server.port());
        let near = server.backend_url().replace("postgres?", "postgres?sslmode=disable");
        let far = near.replace(&format!(":{}", server.port()), &format!(":{}", relay.port));
        // The copy gets a store of its own, so that the other holds exactly its 1,000 states.
        let apart = |url: &str| match program {
            "postgres" => format!("{url}&schema=apart"),
            _ => url.replace("/private?", "/apart?"),
        };

        let copy = measure::once(&history.command(&["copy", PROJECT, STACK, "--to", &apart(&far)]));
        let copied = programs::output(&mut infrastate(&apart(&near), &["history", PROJECT, STACK]));
        assert_eq!(copied.lines().count(), 1 + REVISIONS);
        let work = format!("`copy` of 100 revisions to {name}");
        time.row(&work, copy.time(), Figure::Seconds(2.0), Some(1.0));

        // The first cycles open connections, which a program that goes on running has already.
        let (session, mut state) = (Session::open(&apart(&far)), state.clone());
        let cycles = (0..3).map(|_| relay.count(|| lock_write_unlock(&session, state.advance())));
        let least = cycles.map(|traffic| traffic.round_trips).min().unwrap();
        trips.row(name, Figure::Count(least), Figure::Count(most_trips), Some(1.0));

        fill(&Session::open(&near));
        if program == "minio" {
            let [project, all] = [(&["list", "7"][..], STACKS_IN_A_PROJECT), (&["list"], STATES)]
                .map(|(list, rows)| {
                    let lines = || programs::output(&mut infrastate(&far, list)).lines().count();
                    Figure::Count(relay.count(|| assert_eq!(lines(), 1 + rows)).requests)
                });
            listing.row("A project of 10 states on S3", project, all, Some(0.02));
        }

        let reseal = measure::once(&infrastate(&far, &["--keyring-file", &keyring, "reseal"]));
        let listed =
            programs::output(&mut infrastate(&near, &["--keyring-file", &keyring, "list"]));
        assert_eq!(listed.lines().count(), 1 + STATES);
        let work = format!("`reseal` of 1,000 states on {name}");
        time.row(&work, reseal.time(), Figure::Seconds(15.0), Some(1.0));
    }
    vec![trips, time, listing]
}

fn fill(Session { storage, runtime }: &Session) {
    const WRITERS: usize = 8;
    let state = Evolving::new(0.01);
    let writers = (0..WRITERS).map(|first| {
        let (storage, state) = (storage.clone(), state.text().to_owned());
        runtime.spawn(async move {
            for index in (first..STATES).step_by(WRITERS) {
                let project = (index / STACKS_IN_A_PROJECT).to_string();
                let key = Key::state(StateQuery::new(project, index.to_string()).unwrap());
                storage.write(&key, state.clone().into(), WriteOptions::new()).await.unwrap();
            }
        })
    });
    Vec::from_iter(writers).into_iter().for_each(|writer| runtime.block_on(writer).unwrap());
}
