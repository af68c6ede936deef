//! Clients that are stopped, or that misbehave.

use std::fs;
use std::time::Duration;

use infrastate_run::tofu::driver::{Driver, Mode};
use infrastate_run::{Cancellation, ErrorKind};
use infrastate_test_support::signals::let_scripts_trap_interrupts;

use super::{Site, apply, until, with_both};

with_both!(a_dropped_apply_saves_its_state_and_unlocks);

const STUCK: &str = r#"
    resource "terraform_data" "first" {}
    resource "terraform_data" "second" {
      depends_on = [terraform_data.first]
      provisioner "local-exec" {
        command = "echo $PPID > @SITE/pid; touch @SITE/held; while [ -e @SITE/held ]; do sleep 0.05; done"
      }
    }"#;

async fn a_dropped_apply_saves_its_state_and_unlocks(program: &str) {
    let site = Site::with_program(program);
    let mut driver = Driver::init(site.write("app/main.tf", STUCK).job()).await.unwrap();
    tokio::select! {
        ended = apply(&mut driver) => panic!("{ended:?}"),
        () = site.wait_for("held") => drop(driver),
    }
    until(async || site.left_over().is_empty()).await;
    assert!(!site.is_locked().await);
    assert_eq!(site.resources().await, ["terraform_data.first", "terraform_data.second"]);
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_killed_client_leaves_no_lock_and_a_warning() {
    let site = Site::with_program("tofu");
    let mut driver = Driver::init(site.write("app/main.tf", STUCK).job()).await.unwrap();
    let (failed, ()) = tokio::join!(apply(&mut driver), async {
        site.wait_for("held").await;
        let pid = fs::read_to_string(site.path("pid")).unwrap().trim().parse().unwrap();
        let pid = rustix::process::Pid::from_raw(pid).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    });
    let error = failed.unwrap_err().to_string();
    assert!(error.contains("SIGKILL") && error.contains("may be missing"), "{error}");
    assert!(!site.is_locked().await);
}

/// A client whose `init` records `backend`, and whose other commands are `script`.
fn imitation(backend: &str, script: &str) -> Site {
    let_scripts_trap_interrupts();
    let mut site = Site::new();
    site.write("app/main.tf", "").write(
        "client",
        &format!(
            r#"#!/bin/sh
        [ "$1" = version ] && exit
        if [ "$1" = init ]; then
          echo '{{"backend": {backend}}}' > "$TF_DATA_DIR/terraform.tfstate"
          exit
        fi
        {script}"#
        ),
    );
    // Through `sh`, since a file that another thread's child holds open cannot be executed.
    let client = site.path("source/client");
    site.client = site.client.with_program("sh").with_sandbox(move |inner, _| {
        let mut outer = std::process::Command::new(inner.get_program());
        outer.arg(&client).args(inner.get_args()).current_dir(inner.get_current_dir().unwrap());
        outer.envs(inner.get_envs().map(|(name, value)| (name, value.unwrap())));
        outer
    });
    site
}

const OURS: &str = "null";

/// Notes each SIGINT, and goes on until `held` is gone.
const COUNTING: &str = "trap 'echo INT >> @SITE/signals' INT; touch @SITE/held
    while [ -e @SITE/held ]; do sleep 0.02; done; echo last words; exit 1";

#[tokio::test]
async fn an_override_that_did_not_take_effect_stops_the_run() {
    let error = Driver::init(imitation(r#"{"type": "s3"}"#, "").job()).await.unwrap_err();
    assert!(error.to_string().contains("override did not take effect"), "{error}");
}

#[tokio::test]
async fn cancelling_sends_one_signal_and_hears_the_client_out() {
    let (site, cancellation) = (imitation(OURS, COUNTING), Cancellation::new());
    let mut driver =
        Driver::init(site.job().with_cancellation(cancellation.clone())).await.unwrap();
    let (stopped, ()) = tokio::join!(apply(&mut driver), async {
        site.wait_for("held").await;
        cancellation.cancel();
        site.wait_for("signals").await;
        cancellation.cancel();
        tokio::time::sleep(Duration::from_millis(300)).await;
        fs::remove_file(site.path("held")).unwrap();
    });
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(fs::read_to_string(site.path("signals")).unwrap(), "INT\n");
    assert!(site.said().contains("last words"));
}

#[tokio::test]
async fn a_client_that_ignores_the_time_limit_is_killed() {
    let mut site = imitation(OURS, COUNTING);
    site.client = site.client.with_stop_timeout(Duration::from_secs(60));
    let limit = Duration::from_secs(3600);
    let mut driver = Driver::init(site.job().with_time_limit(limit)).await.unwrap();
    let (stopped, ()) = tokio::join!(apply(&mut driver), async {
        site.wait_for("held").await;
        tokio::time::pause();
        tokio::time::sleep(limit + Duration::from_secs(70)).await;
        tokio::time::resume();
    });
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(site.path("held").exists() && !site.said().contains("last words"));
}

#[tokio::test]
async fn a_crash_is_no_plan() {
    let site = imitation(OURS, "echo 'panic: nil map' >&2; exit 2");
    let error = Driver::init(site.job()).await.unwrap().plan(Mode::Normal).await.unwrap_err();
    assert!(error.to_string().ends_with("plan: panic: nil map"), "{error}");
}
