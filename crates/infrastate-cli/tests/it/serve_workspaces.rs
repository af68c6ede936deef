//! The `remote` and `cloud` blocks of the real clients, through two servers on one PostgreSQL.
#![cfg(unix)]

use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use infrastate::prelude::*;
use infrastate::storage::{HistoryOptions, ListOptions, ReadOptions};
use infrastate_test_support::tofu::{Client, Module};
use infrastate_test_support::{clouds, services};
use tokio::runtime::Runtime;

use crate::sandbox::{Ran, Sandbox, state};
use crate::serve::{SERVE, Serving};

const REMOTE: &str = r#"backend "remote""#;
const CLOUD: &str = "cloud";

const TOKENS: &str = "
- {name: ci, token: write-token, grants: [{role: write, tenant: acme}]}
- {name: boss, token: admin-token, grants: [{role: admin, tenant: acme}]}
- {name: peer, token: outputs-token, grants: [{role: read-outputs, tenant: acme}]}
";

const MAIN: &str = r#"
resource "terraform_data" "item" { input = "in-clear" }
output "large" { value = 12345678901234567890123 }
output "password" {
  value     = "hunter2"
  sensitive = true
}
"#;

struct Site {
    sandbox: Sandbox,
    runtime: Runtime,
    schema: String,
    backend: String,
    /// Of a balancer that gives each connection to the next server.
    host: SocketAddr,
    _servers: [Serving; 2],
}

impl Site {
    fn new() -> Self {
        let (sandbox, schema) = (Sandbox::new(), services::unique("workspaces_"));
        let backend = format!("{}/postgres?schema={schema}", services::postgres());
        sandbox.write("tokens.yaml", TOKENS);
        let servers = [(); 2].map(|()| {
            let mut command = sandbox.command(&SERVE);
            command.args(["--backend", &backend, "--token-file", "tokens.yaml"]);
            command.arg("--tls-cert").arg(clouds::ca_file().with_file_name("cert.pem"));
            Serving::start(
                command.arg("--tls-key").arg(clouds::ca_file().with_file_name("key.pem")),
            )
        });
        let (runtime, listener) =
            (Runtime::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let host = listener.local_addr().unwrap();
        runtime
            .spawn(balance(listener, servers.each_ref().map(|it| it.url.replace("https://", ""))));
        Self { sandbox, runtime, schema, backend, host, _servers: servers }
    }

    fn block(&self, kind: &str, workspaces: &str) -> String {
        let host = self.host;
        format!(
            "{kind} {{\nhostname = \"{host}\"\norganization = \"shop\"\n\
             workspaces {{\n{workspaces}\n}}\n}}"
        )
    }

    fn module(&self, client: Client) -> Module {
        let module = Module::new(client).with_env("SSL_CERT_FILE", clouds::ca_file());
        self.log_in(&module, "write");
        module.with_file("main.tf", MAIN)
    }

    fn log_in(&self, module: &Module, role: &str) {
        let credentials = format!("credentials \"{}\" {{ token = \"{role}-token\" }}", self.host);
        std::fs::write(module.home().join("cli.tfrc"), credentials).unwrap();
    }

    /// A verb that goes straight to the database.
    fn verb(&self, arguments: &str) -> String {
        let globals = ["--backend", &self.backend, "--tenant", "acme"];
        self.sandbox.ok(&globals.into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    }
}

async fn balance(listener: TcpListener, servers: [String; 2]) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    for server in servers.iter().cycle() {
        let (mut near, _) = listener.accept().await.unwrap();
        let mut far = tokio::net::TcpStream::connect(server).await.unwrap();
        near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
    }
}

fn init_answering(module: &Module, options: &[&str], answers: &str) {
    module.write("answers", answers);
    let answers = std::fs::File::open(module.path().join("answers")).unwrap();
    let mut init = module.command(&["init"]);
    let ran = Ran::of(init.args(options).env_remove("TF_INPUT").stdin(answers));
    assert_eq!(ran.code, Some(0), "{ran:#?}");
}

/// `choice` selects the workspaces `app-*`, which the client calls `PREFIX*`.
fn a_team_works_with(client: Client, kind: &str, choice: &str) {
    let site = Site::new();
    let prefix = if kind == CLOUD { "app-" } else { "" };
    let (main, blue) = (format!("{prefix}main"), format!("{prefix}blue"));

    // A local state moves in.
    let module = site.module(client);
    module.apply();
    module.set_backend(&site.block(kind, "name = \"app-main\""));
    init_answering(&module, &[], "yes\nyes\n");
    assert_eq!(site.verb("resources shop app-main"), "terraform_data.item\n");
    assert_eq!(module.ok(&["output", "-raw", "large"]), "12345678901234567890123");
    assert_eq!(module.ok(&["output", "-raw", "password"]), "hunter2");

    // It becomes one of several workspaces.
    module.set_backend(&site.block(kind, choice));
    module.write(".terraform/environment", &main);
    init_answering(&module, if kind == CLOUD { &[] } else { &["-reconfigure"] }, "app-main\n");
    module.ok(&["plan", "-detailed-exitcode"]);
    module.ok(&["workspace", "new", &blue]);
    module.apply();
    let listed = module.ok(&["workspace", "list"]);
    assert_eq!(listed.split_whitespace().collect::<Vec<_>>(), ["*", &blue, &main]);

    // One run is refused and forces the lock. The forced run has the same token as the next holder.
    let forced = module.hold_lock();
    let other = site.module(client).with_backend(&site.block(kind, "name = \"app-blue\""));
    other.init();
    other.run(&["plan"]).assert_failure(r#"already locked (lock ID: "shop/app-blue")"#);
    let force_unlock = ["force-unlock", "-force", "shop/app-blue"];
    other.run(&force_unlock).assert_failure("may not force-unlock");
    site.log_in(&other, "admin");
    other.ok(&force_unlock);
    site.log_in(&other, "write");
    let next = other.hold_lock();
    let before = site.verb("pull shop app-blue");
    forced.finish().assert_failure("this run does not hold the lock");
    assert_eq!(site.verb("pull shop app-blue"), before);
    next.finish().assert_success();

    // What the forced run made is not lost.
    module.ok(&["state", "push", "-force", "errored.tfstate"]);
    assert_eq!(module.ok(&["state", "pull"]).matches("terraform_data").count(), 2);

    site.log_in(&module, "admin");
    module.write(".terraform/environment", &main);
    module.run(&["workspace", "delete", &blue]).assert_failure("not empty");
    module.ok(&["workspace", "delete", "-force", &blue]);
    let states = site.verb("list");
    assert!(states.contains("app-main") && !states.contains("app-blue"), "{states}");
    assert!(site.verb("pull shop app-blue --revision 1").contains("in-clear"));
}

#[test]
#[ignore = "needs tofu and PostgreSQL"]
fn tofu_with_remote() {
    a_team_works_with(Client::Tofu, REMOTE, "prefix = \"app-\"");
}

#[test]
#[ignore = "needs tofu and PostgreSQL"]
fn tofu_with_cloud() {
    a_team_works_with(Client::Tofu, CLOUD, "tags = [\"app\"]");
}

#[test]
#[ignore = "needs terraform and PostgreSQL"]
fn terraform_with_remote() {
    a_team_works_with(Client::Terraform, REMOTE, "prefix = \"app-\"");
}

#[test]
#[ignore = "needs terraform and PostgreSQL"]
fn terraform_with_cloud() {
    a_team_works_with(Client::Terraform, CLOUD, "tags = { layer = \"app\" }");
}

#[test]
#[ignore = "needs tofu, terraform and PostgreSQL"]
fn a_stored_state_is_a_workspace_for_readers_of_outputs_and_for_our_own_client() {
    let site = Site::new();
    site.sandbox.write("1.json", state(1));
    site.sandbox.write("2.json", state(2));
    site.verb("push shop old 1.json");

    let own = |token: &str, arguments: &str| {
        let (host, authority) = (site.host, clouds::ca_file());
        let url = format!("tofu+tfe://{host}?ca_file={}&token={token}-token", authority.display());
        site.sandbox
            .ok(&["--backend", &url].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    };
    own("write", "push shop old 2.json");
    own("write", "push shop new 1.json");
    assert_eq!(site.verb("pull shop old"), state(2));
    assert_eq!(own("write", "history shop old --json").matches("\"serial\"").count(), 2);
    assert_eq!(own("write", "list").lines().count(), site.verb("list").lines().count());
    own("admin", "remove shop new --force");
    site.verb("check");
    site.verb("copy --to sqlite://copy.db");

    for client in Client::BOTH {
        let reader = site.module(client);
        site.log_in(&reader, "outputs");
        let configuration = format!(
            r#"data "terraform_remote_state" "old" {{
                backend = "remote"
                config = {{ hostname = "{}", organization = "shop", workspaces = {{ name = "old" }} }}
            }}
            output "all" {{ value = data.terraform_remote_state.old.outputs }}"#,
            site.host
        );
        reader.write("main.tf", configuration);
        reader.apply();
        assert_eq!(reader.ok(&["output", "-json", "all"]).trim(), r#"{"size":2}"#);

        // As the module's own backend, it must not look like a state with nothing deployed.
        let module = site.module(client).with_backend(&site.block(CLOUD, "name = \"old\""));
        site.log_in(&module, "outputs");
        module.init();
        assert_eq!(module.ok(&["output", "-raw", "size"]), "2");
        let targeted = ["apply", "-lock=false", "-auto-approve", "-target=terraform_data.item"];
        for arguments in [&targeted[..2], &targeted, &["plan", "-lock=false"]] {
            module.run(arguments).assert_failure("this_token_may_read_only_outputs");
        }
    }
}

#[test]
#[ignore = "needs tofu and PostgreSQL"]
fn no_clear_copy_of_an_encrypted_state_is_stored() {
    let site = Site::new();
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" {
          passphrase = "example-passphrase-for-tests"
          iterations = 200000
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
      }
    }"#;
    let block = site.block(CLOUD, "name = \"prod\"\nproject = \"web\"");
    let module = site.module(Client::Tofu).with_backend(&block).with_file("key.tf", encryption);
    module.init();
    module.apply();
    assert_eq!(module.ok(&["output", "-raw", "password"]), "hunter2");

    let documents = site.runtime.block_on(async {
        let storage = infrastate::registry().open(&site.backend).await.unwrap();
        let mut documents = Vec::new();
        let everything = ListOptions::new().with_every_kind().with_removed(true);
        for listed in storage.list_all(everything).await.unwrap() {
            for revision in storage.history(listed.key(), HistoryOptions::new()).await.unwrap() {
                let options = ReadOptions::new().with_revision(revision.number().unwrap());
                let document = storage.read(listed.key(), options).await.unwrap().unwrap();
                documents.push(String::from_utf8(document.bytes().to_vec()).unwrap());
            }
        }
        documents
    });
    let (states, others): (Vec<_>, Vec<_>) =
        documents.iter().partition(|document| document.contains("encrypted_data"));
    assert_eq!(others, [r#"{"tags":{},"project":"web"}"#]);
    assert!(!states.is_empty() && !documents.concat().contains("hunter2"));

    // Locks are no documents. The dump has bytes in hex, and the clients send outputs in base64.
    let database = format!("{}/postgres", services::postgres());
    let dump = Ran::of(Command::new("pg_dump").args(["--schema", &site.schema, &database])).stdout;
    assert!(dump.contains(&hex::encode("shop")), "the names are in clear");
    for clear in ["hunter2", "in-clear", "eyJsYXJnZSI6"] {
        assert!(!dump.contains(&hex::encode(clear)), "{clear}");
    }
}
