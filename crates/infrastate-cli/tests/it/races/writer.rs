//! A client that locks, reads, writes and unlocks as tofu does, and repeats what gets no answer.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::{Value, json};

use super::Progress;
use super::fleet::{Fleet, Reply};

/// Adds each of `updates` to the state, and returns those that were acknowledged.
pub(super) fn run(
    fleet: &Fleet<'_>,
    progress: &Progress,
    number: usize,
    updates: impl Iterator<Item = String>,
) -> Vec<String> {
    // Each request goes to the other server than the one before it.
    let mut turn = number;
    let pause = Duration::from_millis(40 + 3 * number as u64);
    let mut request = |method: &str, query: &str, body: &str| {
        // On a slow machine, asking for the lock as often would starve its holder.
        let patient = (fleet.write_time() * 10).clamp(pause, pause * 20);
        let (mut answer, pause) = (None, if method == "LOCK" { patient } else { pause });
        progress.wait_until(pause, || {
            turn += 1;
            let count = match fleet.send(turn, method, query, body) {
                Reply::Answered(423, _) if method == "LOCK" => &progress.busy,
                Reply::Answered(503, _) => &progress.outages,
                Reply::Answered(500, body) if body.contains("outcome-unknown") => &progress.outages,
                Reply::Answered(status, body) => return answer.replace((status, body)).is_none(),
                Reply::Cut if method == "POST" => &progress.cut_writes,
                Reply::Cut | Reply::NotSent => return false,
            };
            count.fetch_add(1, SeqCst);
            false
        });
        match answer.unwrap() {
            (200, body) => Some(body),
            (404, _) if method == "GET" => None,
            (status, text) => panic!("{method}{query} got {status}: {text}"),
        }
    };

    let mut acknowledged = Vec::new();
    for update in updates {
        let Progress { acknowledged: done, allowed, .. } = progress;
        progress.wait_until(pause, || done.load(SeqCst) < allowed.load(SeqCst));
        let lock = json!({"ID": update, "Created": "2031-05-04T03:02:01Z"}).to_string();
        request("LOCK", "", &lock);

        let state = request("GET", "", "").map(|body| serde_json::from_str(&body).unwrap());
        let mut all = state.as_ref().map(updates_in).unwrap_or_default();
        all.push(update.clone());
        let outputs = json!({"updates": {"value": all.join(" "), "type": "string"}});
        let state =
            json!({"version": 4, "serial": all.len(), "lineage": "race", "outputs": outputs});
        request("POST", &format!("?ID={update}"), &state.to_string());
        acknowledged.push(update);
        done.fetch_add(1, SeqCst);

        request("UNLOCK", "", &lock);
        // Or this writer would always be the first to find the lock free.
        std::thread::sleep(pause / 4);
    }
    acknowledged
}

pub(super) fn updates_in(state: &Value) -> Vec<String> {
    state["outputs"]["updates"]["value"].as_str().unwrap().split(' ').map(Into::into).collect()
}
