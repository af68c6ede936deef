//! Requests and answers that get lost on the way.

use std::sync::{Arc, Mutex};

use infrastate_model::Lock;
use infrastate_storage::{
    Engine, ErrorKind, HistoryOptions, ListOptions, LockOptions, Precondition, PruneOptions,
    StateStorage, StateStorageExt, WriteOptions,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{key, memory, open, serve, state};

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Request,
    Answer,
    /// And then a rival writes serial 50, before the client can try again.
    AnswerAndRace,
}

/// A proxy that loses one thing when it is told to. From then on it leads to the last of its servers.
struct Wire {
    url: String,
    next_loss: Arc<Mutex<Option<Loss>>>,
}

impl Wire {
    async fn new(engine: &Engine, servers: usize) -> Self {
        let mut targets = Vec::new();
        for _ in 0..servers {
            targets.push(serve(engine.clone()).await.replace("infrastate+http://", ""));
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("infrastate+http://{}", listener.local_addr().unwrap());
        let wire = Self { url, next_loss: Arc::default() };
        let (next_loss, engine) = (wire.next_loss.clone(), engine.clone());
        let target = Arc::new(Mutex::new(targets[0].clone()));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let address = target.lock().unwrap().clone();
                let server = TcpStream::connect(address).await.unwrap();
                let (next_loss, engine, target) =
                    (next_loss.clone(), engine.clone(), target.clone());
                let last = targets[servers - 1].clone();
                tokio::spawn(async move {
                    let (mut client, mut server) = (client, server);
                    let Some(loss) = forward(&mut client, &mut server, &next_loss).await else {
                        return;
                    };
                    *target.lock().unwrap() = last;
                    if loss == Loss::AnswerAndRace {
                        engine.write(&key("prod"), state(50), WriteOptions::new()).await.unwrap();
                    }
                });
            }
        });
        wire
    }

    fn lose(&self, loss: Loss) {
        *self.next_loss.lock().unwrap() = Some(loss);
    }
}

/// Passes bytes on until a side hangs up or something is to be lost.
async fn forward(
    client: &mut TcpStream,
    server: &mut TcpStream,
    next_loss: &Mutex<Option<Loss>>,
) -> Option<Loss> {
    let (mut up, mut down) = ([0; 4096], [0; 4096]);
    loop {
        let (length, is_request) = tokio::select! {
            length = client.read(&mut up) => (length, true),
            length = server.read(&mut down) => (length, false),
        };
        let length = length.ok().filter(|length| *length > 0)?;
        let loss = next_loss.lock().unwrap().take_if(|it| (*it == Loss::Request) == is_request);
        match (loss, is_request) {
            (Some(loss), _) => return Some(loss),
            (None, true) => server.write_all(&up[..length]).await.ok()?,
            (None, false) => client.write_all(&down[..length]).await.ok()?,
        }
    }
}

async fn serials(engine: &Engine) -> Vec<Option<u64>> {
    let history = engine.history(&key("prod"), HistoryOptions::new()).await.unwrap();
    history.iter().map(|revision| revision.serial()).collect()
}

#[tokio::test]
async fn the_server_that_made_a_change_repeats_its_answer_and_not_the_change() {
    let (engine, prod) = (memory(), key("prod"));
    let wire = Wire::new(&engine, 1).await;
    let storage = open(&wire.url, "admin").await;

    wire.lose(Loss::AnswerAndRace);
    let written = storage.write(&prod, state(1), WriteOptions::new().with_force(true)).await;
    assert_eq!(written.unwrap().number(), Some(1));
    wire.lose(Loss::AnswerAndRace);
    assert!(storage.remove(&prod, WriteOptions::new()).await.unwrap());
    assert_eq!(serials(&engine).await, [Some(1), Some(50), None, Some(50)]);

    wire.lose(Loss::Answer);
    let refusal = storage.write(&prod, state(2), WriteOptions::new()).await.unwrap_err();
    assert_eq!(refusal.current().and_then(|current| current.serial()), Some(50));
    wire.lose(Loss::Answer);
    assert_eq!(storage.list_all(ListOptions::new()).await.unwrap().len(), 1);
    wire.lose(Loss::Answer);
    let pruned = storage.prune(&prod, PruneOptions::new(1)).await;
    assert_eq!(pruned.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
}

#[tokio::test]
async fn another_server_makes_a_change_again_only_if_it_cannot_apply_twice() {
    let (prod, unknown) = (key("prod"), Err(ErrorKind::OutcomeUnknown));
    for (guard, loss, outcome, history) in [
        ("force", Loss::AnswerAndRace, unknown, &[1, 2, 50][..]),
        ("force", Loss::Request, unknown, &[1]),
        ("version", Loss::AnswerAndRace, unknown, &[1, 2, 50]),
        ("version", Loss::Request, Ok(Some(2)), &[1, 2]),
        ("lock", Loss::Answer, Ok(Some(2)), &[1, 2]),
        ("lock", Loss::Request, Ok(Some(2)), &[1, 2]),
    ] {
        let engine = memory();
        let first = engine.write(&prod, state(1), WriteOptions::new()).await.unwrap();
        let mut options = WriteOptions::new().with_force(guard != "lock");
        if guard == "version" {
            options = options.with_precondition(Precondition::unchanged(Some(first.version())));
        } else if guard == "lock" {
            engine.lock(&prod, &Lock::new("apply").with_id("1"), LockOptions::new()).await.unwrap();
            options = options.with_lock_id("1");
        }
        let wire = Wire::new(&engine, 2).await;
        let storage = open(&wire.url, "write").await;
        wire.lose(loss);
        let written = storage.write(&prod, state(2), options).await;
        assert_eq!(written.map(|it| it.number()).map_err(|it| it.kind()), outcome, "{guard}");
        assert_eq!(serials(&engine).await, Vec::from_iter(history.iter().copied().map(Some)));
    }
}

#[tokio::test]
async fn locking_and_unlocking_outlast_a_lost_answer_and_a_change_of_server() {
    let (engine, prod, lock) = (memory(), key("prod"), Lock::new("apply"));
    for is_locking in [true, false] {
        let wire = Wire::new(&engine, 2).await;
        let storage = open(&wire.url, "write").await;
        wire.lose(Loss::Answer);
        match is_locking {
            true => storage.lock(&prod, &lock, LockOptions::new()).await.unwrap(),
            false => assert!(storage.unlock(&prod, lock.id()).await.unwrap()),
        }
        assert_eq!(engine.holder(&prod).await.unwrap().is_some(), is_locking);
    }
}
