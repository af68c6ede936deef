use proptest::prelude::*;

use super::*;

fn native(source: &str) -> Outline {
    let mut outline = Outline::default();
    outline.read_native(source);
    outline
}

#[test]
fn finds_calls_and_nothing_that_only_looks_like_one() {
    let outline = native(
        r#"
        # module "a" { source = "./comment" }
        /* module "b" {
             source = "./comment" } */
        locals {
          text = <<-EOT
            } module "c" { source = "./heredoc" ${ { a = "}" }.a }
          EOT
          quote = "\" } $${ ${ "}" }"
        }
        module "one" { source = "./one" }
        module two {
          settings = { source = "./argument" }
          source   = "git::https://example.com/two?ref=${var.ref}" // why
        }
        module "three" {
          source = local.three
        }
        resource "a" "b" { source = "./file" }
        "#,
    );
    assert_eq!(outline.calls, ["./one", "git::https://example.com/two?ref=\0", "\0"]);
}

#[test]
fn both_syntaxes_give_one_outline() {
    let expected = native(concat!(
        "\u{feff}terraform {\r\n backend \"s3\" {}\r\n}\r\n",
        "variable \"plain\" { sensitive = false }\r\n",
        "variable \"key\" {\r\n sensitive = true\r\n ephemeral = true\r\n default = {}\r\n}\r\n",
        "module \"m\" { source = \"./m\" }\r\n",
        "output \"o\" { value = \"${file(\"${path.module}/../note\")}\" }",
    ));
    assert_eq!(expected.backend(), Some("s3"));
    assert_eq!(expected.outside_paths, ["./../note"]);
    assert_eq!(expected.variables["plain"], Variable::default());
    assert_eq!(
        expected.variables["key"],
        Variable {
            is_sensitive: true,
            is_ephemeral: true,
            has_default: true,
            ..Variable::default()
        }
    );

    let mut outline = Outline::default();
    outline.read_json(
        r#"{"terraform": [{"backend": {"s3": {}}}],
            "variable": {"plain": {}, "key": [{"sensitive": true, "ephemeral": true, "default": {}}]},
            "module": [{"m": {"source": "./m"}}],
            "output": {"o": {"value": "${file(\"${path.module}/../note\")}"}}}"#,
    );
    outline.settings[0].line = Some(2);
    assert_eq!(outline, expected);
}

#[test]
fn only_a_block_directly_inside_terraform_is_a_setting() {
    let decoys = r#"
        # terraform { backend "a" {} }
        locals { text = "${format("}%s", "{")} $${ \" {" }
        resource "x" "terraform" { backend "c" {} }
        terraform { required_providers { cloud = { source = "e" } } }
    "#;
    assert_eq!(native(decoys).settings, []);
    for (header, kind) in [("backend \"s3\"", "s3"), ("backend pg", "pg"), ("cloud", "cloud")] {
        let body = "{\r\n a { b = \"é}\" }\r\n}";
        let outline = native(&format!("{decoys}terraform {{\r\n {header} /* c */ {body}\n}}"));
        let [block] = &outline.settings[..] else { panic!("{outline:?}") };
        assert_eq!((block.backend_type(), &*block.body, block.line), (Some(kind), body, Some(7)));
    }
}

#[test]
fn types_are_read_however_they_are_laid_out() {
    let outline = native(
        r#"
        variable "inline" { type = set(string) }
        variable "spread" {
          type = object({ # why
            name = optional(string, "a \" }")
            size = optional(number, 1.5)
          })
          default = "x"
        }
        variable "later" { type = quaternion }"#,
    );
    let ty = |name: &str| outline.variables[name].ty.clone();
    let spread = r#"object({name = optional(string, "a \" }"), size = optional(number, 1.5)})"#;
    assert_eq!(ty("inline"), Some(Type::set(Type::String)));
    assert_eq!(ty("spread"), Some(spread.parse().unwrap()));
    assert_eq!(ty("later"), None);
}

#[test]
fn a_backend_that_takes_a_variable_is_computed() {
    let is_computed = |key| {
        native(&format!("terraform {{\n backend \"local\" {{ path = {key} }}\n}}"))
            .is_backend_computed
    };
    assert_eq!([r#""a""#, r#""${var.a}/b""#, "local.a"].map(is_computed), [false, true, true]);
}

#[test]
fn depth_takes_no_stack() {
    let deep = format!("x = {}1{}\n", "\"${".repeat(50_000), "}\"".repeat(50_000));
    assert_eq!(native(&format!("{deep}module \"m\" {{ source = \"./m\" }}")).calls, ["./m"]);
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(256))]

    #[test]
    fn a_call_is_found_whatever_follows(noise in r#"([{}"$%\\<\n=#/*é. -]|EOT|\$\{){0,40}"#) {
        let outline = native(&format!("module \"m\" {{ source = \"./m\" }}\n{noise}"));
        prop_assert_eq!(outline.calls, ["./m"]);
    }
}
