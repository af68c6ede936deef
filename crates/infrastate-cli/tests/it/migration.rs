//! The way in and the way out, with the real tofu.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use infrastate_test_support::services::{self, S3_BUCKET};
use infrastate_test_support::tofu::{self, Client, Module};

use crate::sandbox::Sandbox;

const MAIN: &str = r#"
variable "size" { default = 2 }
resource "terraform_data" "node" {
  count = var.size
  input = "node <${count.index}>"
}
output "ids" { value = terraform_data.node[*].id }
"#;

struct Served(Child);

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs tofu, MinIO and PostgreSQL"]
fn a_project_moves_from_s3_to_postgres_and_back_with_nothing_to_change() {
    let (sandbox, name) = (Sandbox::new(), services::unique("moved"));
    let key = format!("{name}/app.tfstate");
    let endpoint = services::s3_endpoint();
    let (bucket, block) =
        (services::tofu_s3_url(&endpoint), tofu::s3_backend(&endpoint, S3_BUCKET, &key));
    let database =
        format!("{}/postgres?sslmode=disable&table_prefix={name}_", services::postgres());
    let module = Module::new(Client::Tofu).with_file("main.tf", MAIN).with_backend(&block);
    let plans_nothing = |size: &str| module.ok(&["plan", "-detailed-exitcode", "-var", size]);
    let pull = |backend: &str, names: [&str; 2]| {
        sandbox.ok(&[&["--backend", backend, "pull"], &names[..]].concat())
    };
    module.init();
    module.apply();
    plans_nothing("size=2");

    let there =
        ["--backend", &bucket, "copy", &key, "default", "--to", &database, "--to-project", "app"];
    sandbox.ok(&there);
    assert_eq!(pull(&database, ["app", "default"]), pull(&bucket, [&key, "default"]));

    let mut serve =
        sandbox.command(&["--backend", &database, "serve", "--no-auth", "--listen", "127.0.0.1:0"]);
    let mut server = Served(serve.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let origin = log.next().unwrap().unwrap().replace("listening on ", "");
    module.set_backend(&tofu::http_backend(&format!("{origin}/states/app/default")));
    module.ok(&["init", "-reconfigure"]);
    plans_nothing("size=2");
    module.ok(&["apply", "-auto-approve", "-var", "size=3"]);
    let directory = module.path().to_str().unwrap();
    assert_eq!(sandbox.ok(&["resources", "--dir", directory]).lines().count(), 3);

    // Back through the server, onto the state that was left in the bucket.
    let served = format!("{origin}/states/{{project}}/{{stack}}");
    let back =
        ["--backend", &served, "copy", "app", "default", "--to", &bucket, "--to-project", &key];
    assert!(sandbox.refused(&back).contains("the destination holds something else"));
    sandbox.ok(&[&back[..], &["--force"]].concat());
    assert_eq!(pull(&bucket, [&key, "default"]), pull(&database, ["app", "default"]));
    drop(server);

    module.set_backend(&block);
    module.ok(&["init", "-reconfigure"]);
    plans_nothing("size=3");
}
