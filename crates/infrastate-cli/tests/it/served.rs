//! The verbs, through a server.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, state};
use crate::serve::{SERVE, Serving};

const TOKENS: &str = "
- {name: root, token: admin-token, grants: [{role: admin}]}
- {name: ci, token: acme-token, grants: [{role: write, tenant: acme}]}
- name: app
  token: app-token
  grants: [{role: write, tenant: acme, project: app}, {role: read-outputs, tenant: acme}]
- {name: backup, token: read-token, grants: [{role: read, tenant: acme}]}
- {name: board, token: outputs-token, grants: [{role: read-outputs, tenant: acme}]}
";

/// A server with a store of sealed files, and a client in another directory.
struct Team {
    client: Sandbox,
    home: Sandbox,
    server: Serving,
}

impl Team {
    fn new(home: Sandbox, options: &[&str]) -> Self {
        home.write("tokens.yaml", TOKENS);
        home.write("keys", "ab".repeat(32));
        let mut command = home.command(&SERVE);
        command
            .args("--backend file://store --token-file tokens.yaml --keyring-file keys".split(' '));
        Self { client: Sandbox::new(), server: Serving::start(command.args(options)), home }
    }

    /// `line` starts with the token's name. `SERVER` in it stands for the server's URL.
    fn command(&self, line: &str) -> Command {
        let url = format!("infrastate+{}", self.server.url);
        let line = line.replace("SERVER", &url);
        let (token, words) = line.split_once(' ').unwrap();
        let mut command = self.client.command(&Vec::from_iter(words.split(' ')));
        command.env("INFRASTATE_BACKEND", &url).env("INFRASTATE_TOKEN", format!("{token}-token"));
        command.env("SSL_CERT_FILE", self.home.path().join("cert.pem"));
        // If it were taken for the proxy that it is not, every request would fail.
        let proxy = self.server.url.replace("http://", "https://");
        command.env("HTTP_PROXY", &proxy).env("ALL_PROXY", &proxy);
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        command
    }

    /// All that a run printed, which must end with `code`.
    #[track_caller]
    fn says(&self, line: &str, code: i32, wanted: &str) -> String {
        let ran = Ran::of(&mut self.command(line));
        let text = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == Some(code) && text.contains(wanted), "{line}: {ran:#?}");
        assert!(!text.contains("-token"), "{text}");
        ran.stdout
    }

    fn push(&self, start: &str, serial: u64) {
        self.client.write("state.json", state(serial));
        self.says(&format!("{start} state.json"), 0, "");
    }

    /// The operator of each revision of `name`.
    fn operators(&self, name: &str) -> Vec<String> {
        let history = self.says(&format!("admin history --tenant acme {name} --json"), 0, "");
        let history: Vec<Value> = serde_json::from_str(&history).unwrap();
        history.iter().map(|it| it["operator"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn a_token_for_one_tenant_uses_its_states_with_no_flag() {
    let team = Team::new(Sandbox::new(), &[]);
    team.push("admin push --tenant zeta bank prod", 1);
    (1..=2).for_each(|serial| team.push("acme push shop prod", serial));
    team.client.write("app.json", fs::read(crate::sandbox::sample("tofu-network-stack")).unwrap());
    for (line, code, wanted) in [
        ("acme list", 0, "acme"),
        ("acme pull shop prod --revision 1", 0, "secret-1"),
        ("acme get shop prod output.size", 0, "2"),
        ("acme diff shop prod 1 2", 0, "size"),
        ("acme blame shop prod output.size", 0, "ci"),
        ("acme restore shop prod 1", 0, ""),
        ("acme query select/**/project/**/from/**/states", 0, "shop"),
        ("acme watch --from-start --once", 0, r#""revision":3"#),
        ("acme watch shop prod --from-start --once", 0, r#""tenant":"acme""#),
        ("acme check", 0, "1 document with 3 revisions"),
        ("acme lock shop prod -- true", 0, ""),
        ("acme unlock shop prod --force", 0, "no such lock"),
        ("acme push shop app app.json", 0, ""),
        ("acme state mv shop app terraform_data.db terraform_data.moved", 0, ""),
        ("acme find --history eu-west-1a", 0, "app"),
        ("acme resources shop app", 0, "terraform_data.moved"),
        ("outputs outputs shop prod --json", 0, "size"),
        ("outputs pull shop prod", 1, "may not read"),
        ("read push shop new app.json", 1, "needs the role write"),
        ("acme pull --tenant zeta bank prod", 1, "may not read"),
        ("acme remove shop prod", 1, "needs the role admin"),
        ("acme prune shop prod --keep 1", 1, "admin"),
        ("acme reseal", 1, "needs the role admin"),
        ("wrong list", 1, "does not know the token"),
        ("admin list --keyring-file keys", 1, "give the keyring to `infrastate serve`"),
        ("admin reseal", 0, "resealed 0 records"),
        ("admin prune --tenant acme shop prod --keep 2", 0, "1 revision"),
        ("admin remove --tenant acme shop prod", 0, ""),
    ] {
        let printed = team.says(line, code, wanted);
        assert!(
            !printed.contains("bank") && (line.contains("pull") || !printed.contains("secret-"))
        );
    }
    assert_eq!(team.operators("shop prod"), ["ci", "ci", "root"]);
}

#[test]
fn copies_go_both_ways_and_only_an_admins_keeps_the_authors() {
    let team = Team::new(Sandbox::new(), &[]);
    (1..=3).for_each(|serial| team.push("none --backend sqlite://own.db push shop prod", serial));
    team.says("acme --backend sqlite://own.db copy --to SERVER", 0, "only an admin's token keeps");
    assert_eq!(team.operators("shop prod"), ["ci"; 3]);
    let import = "copy shop prod --to SERVER --to-tenant acme --to-stack old";
    team.says(&format!("admin --backend sqlite://own.db {import}"), 0, "");
    assert_eq!(team.operators("shop old"), ["alice"; 3]);

    team.says("read copy --to sqlite://backup.db --unsealed", 0, "2 copied");
    let pull = "none --backend sqlite://backup.db --tenant acme pull shop old --revision 2";
    assert_eq!(team.says(pull, 0, ""), state(2));
}

#[test]
fn what_a_server_seals_leaves_it_in_clear_only_if_that_is_asked_for() {
    let team = Team::new(Sandbox::new(), &[]);
    team.client.write("app.json", fs::read(crate::sandbox::sample("tofu-network-stack")).unwrap());
    team.client.write("keys", "cd".repeat(32));
    team.says("acme push shop app app.json", 0, "");
    let home = Sandbox::new();
    let clear = Serving::start(home.command(&SERVE).arg("--no-auth"));
    let to_clear = format!("acme copy --to infrastate+{}", clear.url);
    let moving = "acme state mv shop app --to-file out.tfstate terraform_data.db terraform_data.db";
    for (line, code, wanted) in [
        ("acme copy --to sqlite://clear.db", 1, "give --to-keyring-file"),
        (&to_clear, 1, "give its server a keyring"),
        (moving, 1, "is sealed and out.tfstate is not"),
        ("acme copy --to sqlite://sealed.db --to-keyring-file keys", 0, "1 copied"),
        (
            "acme --backend sqlite://sealed.db --keyring-file keys copy --to SERVER",
            0,
            "1 unchanged",
        ),
    ] {
        team.says(line, code, wanted);
    }
    assert!(!team.client.path().join("clear.db").exists());
}

#[test]
fn a_project_takes_from_another_only_the_outputs_that_its_token_may_read() {
    let team = Team::new(Sandbox::new(), &[]);
    team.push("acme push shop prod", 1);
    for (outputs, code, wanted) in [
        (", outputs: {size: number, token: string}", 1, "\"token\" is not among"),
        (", outputs: {token: {type: string, required: false}}", 1, "\"token\" is not among"),
        (", outputs: {size: number}", 0, "shop: updated"),
    ] {
        let unit = format!("{{state: {{project: shop, stack: prod}}{outputs}}}");
        team.client.write("p.yaml", format!("project: app\nunits: {{shop: {unit}}}"));
        team.says("app up p.yaml", code, wanted);
    }
    fs::create_dir(team.client.path().join("web")).unwrap();
    team.client.write("web/main.tf", "variable \"token\" { default = \"none\" }");
    let units = "shop: {state: {project: shop, stack: prod}, outputs: {size: number}}, \
                 web: {tofu: ./web, inputs: {token: shop.token}}";
    team.client.write("wired.yaml", format!("project: app\nunits: {{{units}}}"));
    team.says("app up wired.yaml", 1, "has no output \"token\"");

    let plain = format!("app up p.yaml --backend {}", team.server.url);
    team.says(&plain, 1, "use infrastate+https://HOST");
}

#[test]
fn damage_is_found_by_a_reader_and_mended_by_an_admin() {
    let team = Team::new(Sandbox::new(), &[]);
    team.push("acme push shop prod", 1);
    let only =
        |path: std::path::PathBuf| fs::read_dir(path).unwrap().next().unwrap().unwrap().path();
    fs::write(only(only(team.home.path().join("store/h"))), "rot").unwrap();
    team.says("read list", 1, "shop/prod");
    team.says("read check", 1, "whole revisions: 1");
    team.says("acme repair shop prod --yes", 1, "needs the role admin");
    team.says("admin repair --tenant acme shop prod --yes", 0, "");
    assert_eq!(team.says("read pull shop prod", 0, ""), state(1));
}

#[test]
fn a_watch_outlasts_a_restart_and_ends_when_its_token_is_revoked() {
    let mut team = Team::new(Sandbox::new(), &[]);
    let mut watch = team.command("read watch --interval 0.05");
    let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(watch.stderr.take().unwrap()).lines();
    let mut events = BufReader::new(watch.stdout.take().unwrap()).lines();
    assert_eq!(notes.next().unwrap().unwrap(), "watching for changes");

    let address = team.server.url.replace("http://", "");
    let mut restart = |tokens: &str, serial| {
        team.server.signal(rustix::process::Signal::TERM);
        team.server.end();
        team.home.write("state.json", state(serial));
        let store = "--backend file://store --keyring-file keys";
        let push = format!("{store} --tenant acme push shop prod state.json");
        team.home.ok(&Vec::from_iter(push.split(' ')));
        team.home.write("tokens.yaml", tokens);
        let serve = format!("{store} serve --listen {address} --token-file tokens.yaml");
        team.server = Serving::start(&mut team.home.command(&Vec::from_iter(serve.split(' '))));
    };
    restart(TOKENS, 1);
    assert!(events.next().unwrap().unwrap().contains(r#""revision":1"#));
    restart(&TOKENS.replace("read-token", "another"), 2);
    assert!(events.next().is_none());
    assert_eq!(watch.wait().unwrap().code(), Some(1));
    assert!(notes.last().unwrap().unwrap().contains("does not know the token"));
}

#[test]
#[ignore = "needs tofu and openssl"]
fn a_writer_brings_a_project_up_and_down_over_tls() {
    let home = Sandbox::new();
    let arguments = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem \
                     -addext subjectAltName=IP:127.0.0.1";
    let made = Ran::of(Command::new("openssl").args(arguments.split(' ')).current_dir(home.path()));
    assert_eq!(made.code, Some(0), "{made:?}");
    let team = Team::new(home, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let untrusting = Ran::of(team.command("acme list").env_remove("SSL_CERT_FILE"));
    assert!(
        untrusting.code == Some(1) && untrusting.stderr.contains("SSL_CERT_FILE"),
        "{untrusting:?}"
    );

    fs::create_dir(team.client.path().join("db")).unwrap();
    let module = r#"
        resource "terraform_data" "db" {
          provisioner "local-exec" { command = "env >> ../seen" }
        }
        output "host" { value = "db.example" }"#;
    team.client.write("db/main.tf", module);
    let project =
        |unit: &str| team.client.write("p.yaml", format!("project: shop\nunits: {{{unit}}}"));
    project("db: {tofu: {module: ./db, state: store}}");
    team.says("acme preview p.yaml", 0, "db: planned");
    team.says("acme up p.yaml", 0, "db: updated");
    team.says("outputs outputs shop db", 0, "db.example");
    project("main: {tofu: {module: ./db, state: store}, previously: db}");
    team.says("acme up p.yaml", 0, "main: unchanged");
    team.says("acme destroy p.yaml --yes", 0, "main: destroyed");
    assert_eq!(team.says("admin list --json", 0, "").trim(), "[]");
    assert!(team.operators("shop main").iter().all(|operator| operator == "ci"));

    let seen = fs::read_to_string(team.client.path().join("seen")).unwrap();
    assert_eq!(seen.lines().filter(|line| line.starts_with("PATH=")).count(), 1);
    assert!(!seen.contains("acme-token"));
}
