//! Times whole commands of `infrastate up` and Terragrunt on 20 tofu units, in 4 layers of 5.
//!
//! `PATH=$(scripts/tools.sh --benchmarks)/bin:$PATH cargo bench -p infrastate-benches --bench units`
//!
//! `INFRASTATE_BINARY` names the binary, which is otherwise built. `INFRASTATE_SAMPLES` replaces 5.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use tempfile::TempDir;

const LAYERS: usize = 4;
const WIDTH: usize = 5;

const MODULE: &str = r#"
variable "left" {}
variable "right" {}
resource "terraform_data" "this" { input = "(${var.left}${var.right})" }
output "value" { value = terraform_data.this.output }
"#;

#[derive(Clone, Copy)]
enum Tool<'a> {
    Infrastate(&'a Path),
    Terragrunt,
}

fn main() -> ExitCode {
    let binary = binary();
    let samples = env::var("INFRASTATE_SAMPLES").map_or(5, |count| count.parse().unwrap());
    let tools = [Tool::Infrastate(&binary), Tool::Terragrunt];
    let mut times: [[Vec<f64>; 2]; 2] = Default::default();
    for sample in 0..samples {
        // They take turns to go first, so that a busy moment does not favour one.
        for which in [sample % 2, 1 - sample % 2] {
            let (tool, tree) = (tools[which], tree());
            for run in &mut times {
                let start = Instant::now();
                tool.deploy(tree.path());
                run[which].push(start.elapsed().as_secs_f64());
            }
            assert_eq!(tool.last_output(tree.path()), value(LAYERS - 1, 0));
        }
    }

    println!("Seconds: the median of {samples} samples, each on a fresh tree.\n");
    println!("{:<26}{:>12}{:>12}{:>9}  target", "run", "infrastate", "Terragrunt", "ratio");
    let mut is_met = true;
    let runs = [("first", 1.0), ("again, nothing changed", 50.0)];
    for ((name, target), times) in runs.into_iter().zip(times) {
        let [ours, theirs] = times.map(median);
        let ratio = theirs / ours;
        let verdict = if ratio >= target { "met" } else { "MISSED" };
        println!("{name:<26}{ours:>12.3}{theirs:>12.3}{ratio:>8.2}x  {target}x {verdict}");
        is_met &= ratio >= target;
    }
    println!("\nTerragrunt's second run refreshes every resource. Ours does not.");
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn binary() -> PathBuf {
    if let Some(path) = env::var_os("INFRASTATE_BINARY") {
        return fs::canonicalize(path).unwrap();
    }
    let build = ["build", "--release", "--package", "infrastate-cli"];
    assert!(Command::new(env!("CARGO")).args(build).status().unwrap().success());
    // This program is in `release/deps`.
    env::current_exe().unwrap().ancestors().nth(2).unwrap().join("infrastate")
}

fn name(layer: usize, column: usize) -> String {
    format!("unit{layer}{}", column % WIDTH)
}

/// The output that a unit must end up with.
fn value(layer: usize, column: usize) -> String {
    let read = |column| layer.checked_sub(1).map_or(name(0, column), |above| value(above, column));
    format!("({}{})", read(column), read(column + 1))
}

/// The units, described for both tools. Each past the first layer reads two of the layer before.
fn tree() -> TempDir {
    let tree = TempDir::new().unwrap();
    let mut project = "project: bench\nunits:\n".to_owned();
    for (layer, column) in (0..LAYERS * WIDTH).map(|nth| (nth / WIDTH, nth % WIDTH)) {
        let unit = name(layer, column);
        let [left, right] = [column, column + 1].map(|it| name(layer.saturating_sub(1), it));
        let (wiring, terragrunt) = if layer == 0 {
            let inputs = format!("inputs = {{ left = \"{left}\", right = \"{right}\" }}\n");
            (format!("args: {{left: {left}, right: {right}}}"), inputs)
        } else {
            let inputs = format!(
                "dependency \"left\" {{ config_path = \"../{left}\" }}\n\
                 dependency \"right\" {{ config_path = \"../{right}\" }}\n\
                 inputs = {{\nleft = dependency.left.outputs.value\n\
                 right = dependency.right.outputs.value\n}}\n"
            );
            (format!("inputs: {{left: {left}.value, right: {right}.value}}"), inputs)
        };
        writeln!(project, "  {unit}: {{tofu: ./{unit}, {wiring}, outputs: {{value: string}}}}")
            .unwrap();
        let directory = tree.path().join("live").join(unit);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("main.tf"), MODULE).unwrap();
        fs::write(directory.join("terragrunt.hcl"), terragrunt).unwrap();
    }
    fs::write(tree.path().join("live/project.yaml"), project).unwrap();
    tree
}

impl Tool<'_> {
    fn deploy(self, tree: &Path) {
        match self {
            Self::Infrastate(_) => self.run(tree, "up project.yaml"),
            Self::Terragrunt => self.run(tree, "run --all --non-interactive -- apply"),
        };
    }

    fn last_output(self, tree: &Path) -> String {
        let unit = name(LAYERS - 1, 0);
        let arguments = match self {
            Self::Infrastate(_) => format!("outputs bench {unit} --json"),
            Self::Terragrunt => format!("run --working-dir {unit} -- output -json"),
        };
        let json = infrastate_cty::Value::from_json(self.run(tree, &arguments)).unwrap();
        json.get("value").unwrap().get("value").unwrap().as_str().unwrap().to_owned()
    }

    /// Both keep their defaults, and neither reports to anyone or looks for updates.
    fn run(self, tree: &Path, arguments: &str) -> Vec<u8> {
        let program = match self {
            Self::Infrastate(binary) => binary,
            Self::Terragrunt => Path::new("terragrunt"),
        };
        let ran = Command::new(program)
            .args(arguments.split(' '))
            .current_dir(tree.join("live"))
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", tree)
            .envs([("INFRASTATE_TOFU", "tofu"), ("TG_TF_PATH", "tofu")])
            .envs([("CHECKPOINT_DISABLE", "1"), ("AWS_EC2_METADATA_DISABLED", "true")])
            .env("TG_TELEMETRY_TRACE_EXPORTER", "none")
            .env("TG_TELEMETRY_METRIC_EXPORTER", "none")
            .output()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        assert!(ran.status.success(), "{arguments}: {}", String::from_utf8_lossy(&ran.stderr));
        ran.stdout
    }
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
