//! Files, variables and expressions. The key program's arguments show what they came to.

use proptest::prelude::*;

use super::*;

fn passing(arguments: &str) -> String {
    block(&body("external", &format!("command = [\"sh\", \"key.sh\", {arguments}]")))
}

async fn arguments(checkout: Checkout) -> String {
    checkout.encrypt().await.unwrap();
    checkout.asked().unwrap()
}

const DECLARATIONS: &str = r#"
variable "stage" { default = "prod" }
variable "count_of" {
  type    = number
  default = "12"
}
variable "keys" {
  type    = map(object({ id = string, region = optional(string, "eu") }))
  default = { prod = { id = "p-1" } }
}
variable "nothing" {
  type    = string
  default = null
}
locals {
  key     = var.keys[var.stage]
  unused  = timestamp()
  heredoc = <<-EOT
    one $${x} \n
      ${var.stage}
  EOT
}
"#;

/// Each expression and its value. `clients` checks that tofu agrees.
pub(super) const EXPRESSIONS: &[(&str, &str)] = &[
    (r#""a\n\"\u00e9 $${x} %%{y} \\""#, "a\n\"é ${x} %{y} \\"),
    (r#""${var.stage}\t$${x}\\n""#, "prod\t${x}\\n"),
    (r#""e\u0301""#, "é"),
    ("local.heredoc", "one ${x} \\n\n  prod\n"),
    (r#""alias/${local.key.id}-${local.key["region"]}-${var.count_of}""#, "alias/p-1-eu-12"),
    (r#"var.stage == "prod" && !(var.count_of != 12) ? "yes" : "no""#, "yes"),
    (r#"var.nothing == null || false ? "unset" : var.nothing"#, "unset"),
    (r#"coalesce(var.nothing, "", upper(terraform.workspace))"#, "DEFAULT"),
    (r#"try(var.keys.test.id, lookup({ a = "b" }, "c", "none"))"#, "none"),
    (r#"format("%s/%d%%", join("-", concat(["a"], ["b"])), 7)"#, "a-b/7%"),
    (r#"trimspace(file("${path.module}/secret.txt"))"#, "from a file"),
    (r#"jsondecode(base64decode(base64encode("{\"a\": [true]}"))).a[0]"#, "true"),
    (r#"trimsuffix(trimprefix(chomp("<x>\n"), "<"), ">")"#, "x"),
];

/// A module that passes all of [`EXPRESSIONS`] to the key program.
pub(super) fn every_expression() -> [(&'static str, String); 3] {
    let all = Vec::from_iter(EXPRESSIONS.iter().map(|(expression, _)| *expression)).join(",\n");
    let declarations = DECLARATIONS.to_owned();
    let secret = " from a file\n".to_owned();
    [("main.tf", passing(&all)), ("variables.tf", declarations), ("secret.txt", secret)]
}

pub(super) fn every_value() -> String {
    EXPRESSIONS.iter().map(|(_, value)| format!("{value}|")).collect()
}

#[tokio::test]
async fn expressions_have_the_values_that_tofu_gives_them() {
    let checkout = Checkout::new(&[]).with_env("TF_WORKSPACE", "");
    every_expression().iter().for_each(|(name, text)| checkout.write(name, text));
    assert_eq!(arguments(checkout).await, every_value());
}

#[tokio::test]
async fn each_source_of_a_variable_beats_those_before_it() {
    let files = [
        ("terraform.tfvars", "stage = \"tfvars\"", "tfvars"),
        ("terraform.tfvars.json", r#"{"stage": "${json}"}"#, "${json}"),
        ("a.auto.tfvars.json", r#"{"stage": "a"}"#, "a"),
        ("b.auto.tfvars", "stage = \"b\"", "b"),
        ("other.tfvars", "stage = \"not loaded\"", "b"),
    ];
    let main = passing("var.stage, var.keys.x.id");
    for count in 0..=files.len() {
        let checkout = Checkout::new(&[("main.tf", &main), ("variables.tf", DECLARATIONS)])
            .with_env("TF_VAR_stage", if count == 0 { "[exported]" } else { "" })
            .with_env("TF_VAR_keys", "{ x = { id = 5 } }");
        files[..count].iter().for_each(|(name, text, _)| checkout.write(name, text));
        let expected = files[..count].last().map_or("[exported]", |(.., value)| value);
        assert_eq!(arguments(checkout).await, format!("{expected}|5|"));
    }
}

#[tokio::test]
async fn files_and_the_environment_merge_as_in_tofu() {
    let provider = |word: &str| {
        format!("key_provider \"external\" \"k\" {{ command = [\"sh\", \"key.sh\", \"{word}\"] }}")
    };
    let json = r#"{"key_provider": {"external": {"k": {"command": ["sh", "key.sh", "${local.a}"]}}},
        "method": {"aes_gcm": [{"m": {"//": "a note", "keys": "${key_provider.external.k}"}}]},
        "state": {"method": "method.aes_gcm.m"}}"#;
    let json_file =
        format!(r#"{{"locals": {{"a": "json"}}, "terraform": [{{"encryption": {json}}}]}}"#);
    let (base, twin, over) = (passing("\"base\""), passing("\"twin\""), block(&provider("over")));
    let local = "locals { a = \"native\" }";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files<'_>, &str, &str); 7] = [
        (&[("main.tf", &base), (".hidden.tf", &twin), ("main.tf~", &twin)], "", "base|"),
        (&[("main.tf", &base), ("main.tofu", &twin)], "", "twin|"),
        (&[("main.tf", &base), ("a_override.tf", &over)], "", "over|"),
        (&[("main.tf", &base), ("override.tf", &over)], &provider("exported"), "exported|"),
        (&[("main.tofu.json", &json_file)], "", "json|"),
        (&[("main.tf.json", &json_file), ("override.tf", local)], "", "native|"),
        (&[("main.tf", local)], json, "native|"),
    ];
    for (files, exported, expected) in cases {
        let checkout = Checkout::new(files).with_env("TF_ENCRYPTION", exported);
        assert_eq!(arguments(checkout).await, expected);
    }
}

#[tokio::test]
async fn a_file_as_windows_saves_it_gives_the_same_key() {
    let text = format!("\u{feff}{}", passing("\"é\"").replace('\n', " \r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.into_bytes(), utf16] {
        let checkout = Checkout::new(&[]);
        checkout.write("main.tf", saved);
        assert_eq!(arguments(checkout).await, "é|");
    }
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(150))]

    #[test]
    fn a_damaged_configuration_gives_a_key_or_an_error_with_a_place(
        at in any::<prop::sample::Index>(),
        cut in 0..4_usize,
        inserted in r#"["{}\[\]$%<=?.,\n é-]{0,3}"#,
    ) {
        let mut text: Vec<char> = block(&body("pbkdf2", "passphrase = \"hunter2-${local.a}\"")).chars().collect();
        text.extend("locals { a = lower(\"hunter2\") }".chars());
        let at = at.index(text.len() - cut);
        text.splice(at..at + cut, inserted.chars());
        let checkout = Checkout::new(&[("main.tf", &String::from_iter(text))]);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        // This state has no such key, so nothing is derived.
        let refusal = runtime.block_on(checkout.open(sample("external.tfstate"))).unwrap_err();
        let (is_off, text) = (refusal.kind() == infrastate_storage::ErrorKind::Encrypted, refusal.to_string());
        prop_assert!(is_off || text.contains("main.tf:"), "{text}");
        prop_assert!(!text.contains("hunter2"), "{text}");
    }
}
