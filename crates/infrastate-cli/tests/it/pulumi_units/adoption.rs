//! A stack that Pulumi itself has deployed.

use std::fs;

use super::{PASSWORD, files, plain, site, things, verbs};

#[test]
#[ignore = "needs pulumi"]
fn a_deployed_stack_is_adopted_and_never_left_behind() {
    let site = site();
    site.write("app/Pulumi.yaml", "name: app\nruntime: python\nstackConfigDir: stacks\n");
    site.write(
        "app/stacks/Pulumi.prod.yaml",
        "config:\n  size: large\n  app:tags: {v: 1.10, mode: 0644, since: 2024-01-02, zip: '007', \"on\": yes}\n",
    );
    plain(&site, "stack init prod");
    plain(&site, &format!("config set --secret password {PASSWORD}"));
    plain(&site, "up --yes --skip-preview");
    let before = (files(&site.path("app")), files(&site.path("state")));

    site.project("app: {pulumi: ./app}");
    site.fails("up", "its program is deployed in other stacks (prod)");
    site.project("app: {pulumi: {directory: ./app, stack: prdo}}");
    site.fails("up", "replace its stack");
    let unit = |name: &str, settings: &str| {
        let outputs = "outputs: {size: string, db: 'object({host=string, password=string})'}";
        site.project(&format!("{name}: {{{outputs}, pulumi: {{directory: ./app, {settings}}}}}"));
    };
    unit("app", "stack: prod");
    assert_eq!(site.ok("up"), "app: unchanged\n");
    assert_eq!(verbs(&site), "stack export, preview");
    assert_eq!(site.ok("exec app -- config get size"), "large\n");
    assert_eq!((files(&site.path("app")), files(&site.path("state"))), before);

    unit("app", "stack: other");
    site.fails("up --yes", "but it now names app/other");
    fs::create_dir(site.path("elsewhere")).unwrap();
    unit("app", "stack: prod, backend: file://elsewhere");
    site.fails("up --yes", "but it now names app/prod in file://./elsewhere");
    unit("app", "stack: prod");
    fs::rename(site.path("state/.pulumi/stacks"), site.path("aside")).unwrap();
    site.fails("up --yes", "is not there now");
    site.fails("destroy", "is not there now");
    fs::remove_dir_all(site.path("state/.pulumi/stacks")).ok();
    fs::rename(site.path("aside"), site.path("state/.pulumi/stacks")).unwrap();

    // Its program is not needed to destroy it.
    site.project("{}");
    fs::remove_dir_all(site.path("app")).unwrap();
    assert_eq!(things(&site, "prod"), 1);
    assert_eq!(site.ok("up --destroy-removed"), "app: destroyed\n");
    assert_eq!(things(&site, "prod"), 0);
}
