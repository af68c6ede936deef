//! A Pulumi that is killed.

use rustix::process::{Pid, Signal, kill_process};

use super::{halfway, processes, site, things, until, verbs};

#[test]
#[ignore = "needs pulumi"]
fn nothing_is_made_twice_after_a_crash() {
    let site = site();
    site.project("app: {pulumi: ./app, args: {hold: @SITE/hold}}");
    let mut up = halfway(&site, "up");
    let pulumi = Pid::from_raw(site.read("pid").trim().parse().unwrap()).unwrap();
    kill_process(pulumi, Signal::KILL).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(1));
    let pending = "creating urn:pulumi:app::app::pulumi-python:dynamic:Resource::thing";
    assert!(site.read("log").contains(pending), "{}", site.read("log"));
    // A plugin that was left would wait for good.
    until(|| processes(&site) == 0);
    site.write("hold.go", "");

    for line in ["up --yes", "destroy"] {
        assert!(site.fails(line, pending).contains("--clear-pending-creates"));
        assert_eq!(verbs(&site), "stack export");
    }
    site.ok("exec app -- cancel --yes");
    site.ok("exec app -- refresh --yes --clear-pending-creates --skip-preview");
    site.ok("up");
    assert_eq!(things(&site, "app"), 1);
}
