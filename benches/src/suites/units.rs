//! `infrastate up` and Terragrunt on 20 tofu units, in 4 layers of 5.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::measure::{self, Run, SAMPLES};
use crate::programs;
use crate::table::Table;

const LAYERS: usize = 4;
const WIDTH: usize = 5;

const MODULE: &str = r#"
variable "left" {}
variable "right" {}
resource "terraform_data" "this" { input = "(${var.left}${var.right})" }
output "value" { value = terraform_data.this.output }
"#;

#[derive(Clone, Copy)]
enum Tool {
    Infrastate,
    Terragrunt,
}

pub(crate) fn run() -> Vec<Table> {
    let mut runs: [[Vec<Run>; 2]; 3] = Default::default();
    for _ in 0..SAMPLES {
        for (which, tool) in [Tool::Infrastate, Tool::Terragrunt].into_iter().enumerate() {
            let tree = tree();
            for (run, option) in runs.iter_mut().zip(["", "", " --changed"]) {
                run[which].push(tool.deploy(tree.path(), option));
            }
            assert_eq!(tool.last_output(tree.path()), value(LAYERS - 1, 0));
        }
    }
    let mut table = Table::faster("Run", "Terragrunt");
    let rows =
        [("First", 1.0), ("Again, planning every unit", 2.5), ("Again, with `--changed`", 100.0)];
    for ((name, target), runs) in rows.into_iter().zip(runs) {
        let [ours, theirs] = runs.map(measure::typical);
        table.row(name, ours.time(), theirs.time(), Some(target));
    }
    vec![table]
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

impl Tool {
    /// Terragrunt has nothing like our `option`.
    fn deploy(self, tree: &Path, option: &str) -> Run {
        measure::once(&match self {
            Self::Infrastate => self.command(tree, &format!("up project.yaml{option}")),
            Self::Terragrunt => self.command(tree, "run --all --non-interactive -- apply"),
        })
    }

    fn last_output(self, tree: &Path) -> String {
        let unit = name(LAYERS - 1, 0);
        let arguments = match self {
            Self::Infrastate => format!("outputs bench {unit} --json"),
            Self::Terragrunt => format!("run --working-dir {unit} -- output -json"),
        };
        let outputs = programs::json(&programs::output(&mut self.command(tree, &arguments)));
        outputs["value"]["value"].as_str().unwrap().to_owned()
    }

    /// Both keep their defaults, and neither reports to anyone.
    fn command(self, tree: &Path, arguments: &str) -> Command {
        let mut command = match self {
            Self::Infrastate => programs::command(programs::binary()),
            Self::Terragrunt => programs::command("terragrunt"),
        };
        command
            .args(arguments.split(' '))
            .current_dir(tree.join("live"))
            .env("HOME", tree)
            .envs([("INFRASTATE_TOFU", "tofu"), ("TG_TF_PATH", "tofu")])
            .env("TG_TELEMETRY_TRACE_EXPORTER", "none")
            .env("TG_TELEMETRY_METRIC_EXPORTER", "none");
        command
    }
}
