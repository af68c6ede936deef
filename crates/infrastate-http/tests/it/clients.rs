//! Unmodified OpenTofu and Terraform against the server.

use std::time::Duration;

use infrastate_http::{Server, StateApi};
use infrastate_model::tofu::TofuState;
use infrastate_model::{Lock, StateFormat, StateQuery};
use infrastate_storage::{Document, Engine, Key, LockOptions, StateStorage, StateStorageExt};
use infrastate_test_support::data;
use infrastate_test_support::tofu::{Client, Module, http_backend};
use tokio::runtime::Runtime;

use crate::harness::{Certificate, PROD, memory, prod, role_tokens};
use crate::server::bind;

const MAIN: &str = r#"
resource "terraform_data" "item" {
  count = 2
  input = "in-clear-${count.index}"
}
output "first" { value = terraform_data.item[0].output }
output "password" {
  value     = "hunter2"
  sensitive = true
}
"#;

/// A server on a runtime of its own, since the clients are run by blocking calls.
struct Site {
    runtime: Runtime,
    storage: Engine,
    url: String,
}

impl Site {
    fn new() -> Self {
        Self::with(|api| api, |server| server)
    }

    fn with(api: fn(StateApi) -> StateApi, server: impl FnOnce(Server) -> Server) -> Self {
        let (runtime, storage) = (Runtime::new().unwrap(), memory());
        let api = api(StateApi::new(storage.clone(), role_tokens()));
        let server = server(runtime.block_on(bind(api)));
        let url = server.url();
        runtime.spawn(server.run(std::future::pending()));
        Self { runtime, storage, url }
    }

    fn backend(&self, path: &str) -> String {
        http_backend(&format!("{}{path}", self.url))
    }

    /// An initialised module on `shop/prod`.
    fn module(&self, client: Client, role: &str) -> Module {
        let module = module(client, role).with_backend(&self.backend(PROD));
        module.init();
        module
    }

    fn document(&self, key: &Key) -> Option<Document> {
        self.runtime.block_on(self.storage.get(key)).unwrap()
    }

    fn state(&self, key: &Key) -> TofuState {
        TofuState::from_bytes(self.document(key).unwrap().into_bytes()).unwrap()
    }

    fn holder(&self) -> Option<String> {
        let holder = self.runtime.block_on(self.storage.holder(&prod())).unwrap();
        holder.map(|holder| holder.id().unwrap().to_owned())
    }
}

fn module(client: Client, role: &str) -> Module {
    Module::new(client)
        .with_file("main.tf", MAIN)
        .with_env("TF_HTTP_USERNAME", "anyone")
        .with_env("TF_HTTP_PASSWORD", format!("{role}-token"))
}

macro_rules! for_both_clients {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            #[ignore = "needs tofu"]
            fn tofu() {
                super::$test(super::Client::Tofu);
            }

            #[test]
            #[ignore = "needs terraform"]
            fn terraform() {
                super::$test(super::Client::Terraform);
            }
        }
    )*};
}

for_both_clients! {
    a_state_lives_from_init_to_destroy,
    a_state_migrates_in_across_and_out,
    a_held_lock_is_shown_waited_for_and_not_bypassed,
    a_write_after_force_unlock_is_refused,
    an_expired_lock_is_taken_over_and_its_holder_refused,
    remote_state_reads_what_its_token_allows,
    tls_post_routes_and_a_demanded_lock_work_together,
}

fn a_state_lives_from_init_to_destroy(client: Client) {
    let site = Site::new();
    let module = site.module(client, "write");
    module.ok(&["plan", "-out=plan"]);
    assert_eq!(site.document(&prod()), None);
    module.ok(&["apply", "plan"]);
    module.ok(&["plan", "-detailed-exitcode"]);
    assert_eq!(site.document(&prod()).unwrap().revision().operator(), Some("write"));

    module.write("before.tfstate", module.ok(&["state", "pull"]));
    module.ok(&["state", "rm", "terraform_data.item[1]"]);
    assert_eq!(site.state(&prod()).instances().len(), 1);
    module.ok(&["state", "push", "-force", "before.tfstate"]);
    assert_eq!(site.state(&prod()).instances().len(), 2);
    module.ok(&["destroy", "-auto-approve"]);
    assert_eq!(site.state(&prod()).instances().len(), 0);

    let foreign = data::path("states/terraform-count.tfstate");
    let lineage = site.state(&prod()).lineage().unwrap().to_owned();
    module.ok(&["state", "push", "-force", foreign.to_str().unwrap()]);
    assert_ne!(site.state(&prod()).lineage(), Some(lineage.as_str()));
    assert_eq!(site.holder(), None);
}

fn a_state_migrates_in_across_and_out(client: Client) {
    let (site, module) = (Site::new(), module(client, "write"));
    module.apply();
    let migrate = |backend: &str| {
        module.set_backend(backend);
        module.ok(&["init", "-migrate-state", "-force-copy"]);
        module.ok(&["plan", "-detailed-exitcode"]);
    };
    migrate(&site.backend(PROD));
    assert_eq!(site.state(&prod()).instances().len(), 2);

    migrate(&site.backend("/states/eu%2Fshop/pr%C3%BCf?tenant=a%20%26%20b&cluster=c%3Bd"));
    let query = StateQuery::new("eu/shop", "prüf").unwrap().with_tenant("a & b").unwrap();
    assert_eq!(site.state(&query.with_cluster("c;d").unwrap().into()).instances().len(), 2);

    migrate(r#"backend "local" { path = "out.tfstate" }"#);
    assert_eq!(site.holder(), None);
}

fn a_held_lock_is_shown_waited_for_and_not_bypassed(client: Client) {
    let site = Site::new();
    let (first, second) = (site.module(client, "write"), site.module(client, "write"));
    let held = first.hold_lock();
    second.run(&["plan"]).assert_failure(&site.holder().unwrap());
    second.run(&["apply", "-auto-approve", "-lock=false"]).assert_failure("423");
    assert_eq!(site.document(&prod()), None);

    let mut waiting = second.spawn(&["apply", "-auto-approve", "-lock-timeout=60s"]);
    waiting.wait_for_output("Acquiring state lock");
    held.finish().assert_success();
    // It found the first apply's resource, which its own configuration lacks.
    assert!(waiting.wait().assert_success().stdout.contains("0 added, 0 changed, 1 destroyed"));
}

fn a_write_after_force_unlock_is_refused(client: Client) {
    let site = Site::new();
    let (holder, admin) = (site.module(client, "write"), site.module(client, "admin"));
    let held = holder.hold_lock();
    let id = site.holder().unwrap();
    match client {
        Client::Tofu => admin.run(&["force-unlock", "-force", "another"]).assert_failure("423"),
        Client::Terraform => holder.run(&["force-unlock", "-force", &id]).assert_failure("403"),
    };
    admin.ok(&["force-unlock", "-force", &id]);
    assert_eq!(site.holder(), None);

    let next = Lock::new("next");
    site.runtime.block_on(site.storage.lock(&prod(), &next, LockOptions::new())).unwrap();
    held.finish().assert_failure("409");
    assert_eq!((site.document(&prod()), site.holder().as_deref()), (None, Some(next.id())));
    assert!(holder.path().join("errored.tfstate").exists());
}

fn an_expired_lock_is_taken_over_and_its_holder_refused(client: Client) {
    let site = Site::with(|api| api.with_lock_ttl(Duration::from_millis(1)).unwrap(), |it| it);
    let (stuck, next) = (site.module(client, "write"), site.module(client, "write"));
    let held = stuck.hold_lock();
    next.apply();
    let stored = site.document(&prod());
    assert_eq!(site.state(&prod()).instances().len(), 2);
    held.finish().assert_failure("409");
    assert_eq!(site.document(&prod()), stored);
}

fn remote_state_reads_what_its_token_allows(client: Client) {
    let site = Site::new();
    site.module(client, "write").apply();
    let reader = |suffix: &str, role: &str| {
        Module::new(client).with_file(
            "main.tf",
            format!(
                r#"data "terraform_remote_state" "shop" {{
                  backend = "http"
                  config  = {{ address = "{}{PROD}{suffix}", username = "x", password = "{role}-token" }}
                }}
                output "seen" {{
                  value     = data.terraform_remote_state.shop.outputs
                  sensitive = true
                }}"#,
                site.url
            ),
        )
    };
    for (suffix, role, expected) in [
        ("", "read", r#"{"first":"in-clear-0","password":"hunter2"}"#),
        ("/outputs.tfstate", "outputs", r#"{"first":"in-clear-0"}"#),
    ] {
        let module = reader(suffix, role);
        module.apply();
        assert_eq!(module.ok(&["output", "-json", "seen"]).trim(), expected);
    }
    reader("", "outputs").run(&["plan"]).assert_failure("invalid auth");
}

fn tls_post_routes_and_a_demanded_lock_work_together(client: Client) {
    let certificate = Certificate::new();
    let site = Site::with(|api| api.with_require_lock(true), |it| it.with_tls(certificate.tls()));
    let address = format!("{}{PROD}", site.url);
    let module = module(client, "write")
        .with_env("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", &certificate.pem)
        .with_backend(&format!(
            r#"backend "http" {{
              address        = "{address}"
              update_method  = "PUT"
              lock_address   = "{address}/lock"
              lock_method    = "POST"
              unlock_address = "{address}/lock"
              unlock_method  = "DELETE"
            }}"#
        ));
    module.init();
    module.apply();
    module.run(&["destroy", "-auto-approve", "-lock=false"]).assert_failure("428");
    assert_eq!((site.state(&prod()).instances().len(), site.holder()), (2, None));
}

#[test]
#[ignore = "needs tofu"]
fn tofu_keeps_an_encrypted_state() {
    let site = Site::new();
    let module = module(Client::Tofu, "write").with_backend(&site.backend(PROD)).with_env(
        "TF_ENCRYPTION",
        r#"key_provider "pbkdf2" "main" {
          passphrase = "correct horse battery staple"
          iterations = 200000
        }
        method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
        state {
          method   = method.aes_gcm.main
          enforced = true
        }"#,
    );
    module.init();
    module.apply();
    module.ok(&["plan", "-detailed-exitcode"]);
    let stored = site.document(&prod()).unwrap();
    assert_eq!(stored.revision().format(), Some(StateFormat::Encrypted));
    assert!(!String::from_utf8_lossy(stored.bytes()).contains("in-clear"));

    module.ok(&["state", "rm", "terraform_data.item[1]"]);
    assert_eq!(module.ok(&["state", "list"]), "terraform_data.item[0]\n");
    module.ok(&["destroy", "-auto-approve"]);
    assert_eq!(module.ok(&["state", "list"]), "");
}
