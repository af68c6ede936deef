//! Pulumi's checkpoints.

use std::io::Write;
use std::sync::LazyLock;

use infrastate_cty::{Value, strategies};
use infrastate_model::pulumi::{
    Checkpoint, Passphrase, PassphraseKey, Urn, decompress, read_value,
};
use infrastate_model::tofu::TofuState;
use infrastate_model::{
    CheckedState, Earlier, ErrorKind, Search, StateContents, StateDocument, StateHeader,
    StateSummary, Trail, diff, with_serial,
};
use infrastate_test_support::pulumi::PASSPHRASE;
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

use crate::{json, text};

const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const THING: &str = "urn:pulumi:dev::app::demo:index:Thing::a.b::c";

static KEY: LazyLock<PassphraseKey> = LazyLock::new(|| PassphraseKey::generate("").unwrap());

fn sample(name: &str) -> Vec<u8> {
    data::read(&format!("pulumi/states/{name}"))
}

fn secret(member: &str, text: &str) -> Value {
    Value::object([(SIGNATURE, "1b47061264138c4ac30d75fd1eb44270"), (member, text)])
}

fn sealed(json: &str) -> String {
    secret("ciphertext", &KEY.encrypt(json).unwrap()).to_json().unwrap()
}

/// An export with the stack's `outputs`, and `resources` after the stack's own.
fn export(outputs: &str, resources: &[String]) -> String {
    let stack = format!(
        r#"{{"urn": "urn:pulumi:dev::app::pulumi:pulumi:Stack::app-dev",
            "type": "pulumi:pulumi:Stack", "outputs": {outputs}}}"#
    );
    format!(
        r#"{{"version": 3, "deployment": {{"resources": [{}],
            "secrets_providers": {{"type": "passphrase", "state": {{"salt": "{}"}}}}}}}}"#,
        [&[stack], resources].concat().join(","),
        KEY.salt()
    )
}

fn thing(urn: &str, members: &str) -> String {
    format!(r#"{{"urn": "{urn}", "type": "demo:index:Thing", "custom": true, {members}}}"#)
}

fn document(text: &str) -> StateDocument {
    StateDocument::from_bytes(text.to_owned()).unwrap()
}

fn opened(text: &str) -> StateDocument {
    StateDocument::Pulumi(Checkpoint::from_bytes(text.to_owned()).unwrap().open(&KEY).unwrap())
}

#[test]
fn a_secret_marks_only_its_field_and_needs_the_right_passphrase() {
    let checkpoint = Checkpoint::from_bytes(sample("export.json")).unwrap();
    let shown =
        r#"{"keys": ["public", (sensitive)], "login": (sensitive), "page": {"text": "hello"}}"#;
    assert_eq!(checkpoint.readable_outputs().to_value().to_string(), shown);
    assert!(checkpoint.readable_outputs().to_value().to_json().is_err());
    let refusal = checkpoint.outputs().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Encrypted);
    assert!(refusal.to_string().starts_with("output.keys[1] is a secret"), "{refusal}");

    let salt = checkpoint.salt().unwrap();
    assert_eq!(Passphrase::new("horse").key(salt).unwrap_err().kind(), ErrorKind::WrongPassphrase);
    assert!(checkpoint.open(&KEY).unwrap_err().field().unwrap().contains("outputs.keys[1]"));
    let opened = checkpoint.open(&Passphrase::new(PASSPHRASE).key(salt).unwrap()).unwrap();
    assert_eq!(opened.outputs().unwrap().to_value().to_string(), shown);
    let holder = opened.resources()[1].attributes().unwrap();
    assert_eq!(holder.sensitive_paths().len(), 1);
    assert!(!holder.contains_unknown());
    assert_eq!(holder.get("page").unwrap().get("text").unwrap().as_str(), Some("hello"));
    assert!(!format!("{opened:?}{:?}", opened.resources()).contains("private"));
}

#[test]
fn pending_operations_and_urns() {
    let checkpoint = Checkpoint::from_bytes(sample("pending.json")).unwrap();
    let [pending] = checkpoint.pending_operations() else { panic!("not one") };
    assert_eq!((pending.kind(), pending.resource().urn().name()), ("creating", "thing"));
    assert_eq!(checkpoint.pulumi_version(), Some("3.125.0"));
    let urn: Urn = THING.parse().unwrap();
    assert_eq!((urn.stack(), urn.project(), urn.name()), ("dev", "app", "a.b::c"));
    assert!("urn:pulumi:dev::app::type".parse::<Urn>().is_err());
}

#[test]
fn every_form_gives_the_same_outputs() {
    let plain = sample("plain.json");
    let outputs =
        |bytes: Vec<u8>| Checkpoint::from_bytes(bytes).unwrap().outputs().unwrap().to_json();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&plain).unwrap();
    let compressed = [gzip.finish().unwrap(), zstd::encode_all(&plain[..], 1).unwrap()];
    let with = |version: &str| text(plain.clone()).replace(r#""version": 3"#, version).into_bytes();
    let others = [
        with(r#""version": 4"#),
        with(r#""version": 4, "features": ["hooks", "views"]"#),
        with(r#""later": {}, "version": 3"#),
        // `pulumi stack import` writes this name so.
        text(plain.clone()).replace(r#""latest""#, r#""Latest""#).into_bytes(),
        // Sorted keys put the version last.
        json(&text(plain.clone())).to_json().unwrap().into_bytes(),
    ];
    for form in compressed.iter().chain(&others) {
        assert_eq!(outputs(form.clone()), outputs(plain.clone()));
    }
    for packed in compressed {
        let kind =
            |bytes: &[u8], limit| decompress(bytes.to_vec().into(), limit).map_err(|it| it.kind());
        assert_eq!(kind(&packed, plain.len() as u64).unwrap(), plain);
        assert_eq!(kind(&packed, plain.len() as u64 - 1), Err(ErrorKind::Invalid));
        assert_eq!(kind(&packed[..packed.len() - 5], u64::MAX), Err(ErrorKind::CutOff));
    }
}

#[test]
fn new_and_destroyed_stacks_are_empty() {
    for body in [
        r#""checkpoint": {"stack": "organization/app/dev"}"#,
        r#""checkpoint": {"latest": null}"#,
        r#""checkpoint": {"latest": {"manifest": {"version": ""}}}"#,
        r#""deployment": {"resources": null, "pending_operations": null}"#,
        r#""deployment": null"#,
    ] {
        let text = format!(r#"{{"version": 3, {body}}}"#);
        assert!(StateHeader::from_bytes(&text).unwrap().is_empty());
        assert!(Checkpoint::from_bytes(text).unwrap().outputs().unwrap().is_empty());
    }
}

#[test]
fn a_refusal_names_the_cause_and_the_place() {
    let plain = text(sample("plain.json"));
    let output = |json: Value| export(&format!(r#"{{"a": {}}}"#, json.to_json().unwrap()), &[]);
    let by = |provider: &str| text(sample("secrets.json")).replace("passphrase", provider);
    let refusals = [
        plain.replace(r#""version": 3"#, r#""version": 5"#),
        plain.replace(r#""version": 3"#, r#""version": 2"#),
        plain.replace(r#""version": 3"#, r#""version": 4, "features": ["hooks", "new"]"#),
        plain[..900].to_owned(),
        plain.replace("dev::network::demo:index:Network::main", "main"),
        plain.replace(r#""type": "demo:index:Subnet","#, ""),
        output(secret("plaintext", "hunter2")),
        output(secret("other", "")),
        output(Value::object([(SIGNATURE, "new")])),
        by("cloud"),
        by("service"),
        r#"{"version": 4}"#.to_owned(),
    ]
    .map(|text| {
        let refusal =
            Checkpoint::from_bytes(text).and_then(|it| it.outputs().cloned()).unwrap_err();
        format!("{:?}: {refusal}", refusal.kind())
    });
    insta::assert_snapshot!(refusals.join("\n"));
    assert!(CheckedState::from_bytes(plain.clone()).unwrap_err().to_string().contains("Pulumi"));
    assert!(with_serial(&plain, 1).is_err() && TofuState::from_bytes(plain).is_err());
}

#[test]
fn numbers_keep_every_digit_and_secrets_nest() {
    let inner = secret("ciphertext", "18446744073709551617").to_json().unwrap();
    let outputs = format!(r#"{{"n": 9007199254740993, "s": {}}}"#, sealed(&format!("[{inner}]")));
    let outputs = opened(&export(&outputs, &[])).outputs().unwrap().to_value();
    assert_eq!(outputs.to_json().unwrap(), r#"{"n":9007199254740993,"s":[18446744073709551617]}"#);
    let event = Value::tuple([
        "04da6b54-80e4-46f7-96ec-b56ff0331ba9".into(),
        secret("ciphertext", "[secret]"),
    ]);
    let read = read_value(&event).unwrap();
    let marks = read.as_slice().unwrap().iter().map(|it| (it.is_unknown(), it.is_sensitive()));
    assert!(marks.eq([(true, false), (true, true)]));
}

#[test]
fn a_new_encryption_is_no_difference() {
    let kept = sealed(r#""kept-secret""#);
    let state = |pin: &str, size: u8| {
        let values = format!(r#"{{"kept": {kept}, "pin": {}, "size": {size}}}"#, sealed(pin));
        export(
            &format!(r#"{{"kept": {kept}}}"#),
            &[thing(THING, &format!(r#""outputs": {values}"#))],
        )
    };
    let [old, same, new] = [state("1234", 1), state("1234", 1), state("5678", 2)];
    let shown = |old: StateDocument, new: StateDocument| diff(&old, &new).unwrap().to_string();
    assert_eq!(shown(opened(&old), opened(&same)), "");
    let pin = "pin: (sensitive) -> (sensitive)\n";
    assert_eq!(
        shown(opened(&old), opened(&new)),
        format!("~ {THING}\n    ~ {pin}    ~ size: 1 -> 2\n")
    );
    assert_eq!(shown(document(&old), document(&old)), "");
    assert_eq!(shown(document(&old), document(&same)), format!("? {THING}\n    ? {pin}"));
    assert_eq!(
        shown(document(&old), document(&new)),
        format!("~ {THING}\n    ? {pin}    ~ size: 1 -> 2\n")
    );
}

#[test]
fn values_are_found_got_and_followed_by_urn() {
    let resources = |urn: &str| {
        let members =
            format!(r#""id": "t-1", "inputs": {{"size": 1, "key": {}}}"#, sealed(r#"{"a": 1}"#));
        [thing(urn, r#""id": "t-0", "delete": true"#), thing(urn, &members)]
    };
    let text = export(r#"{"a.b": {"c": "t-1"}}"#, &resources(THING));
    let state = document(&text);
    assert_eq!(state.resource_names().unwrap()[1..], [THING]);
    let contents = StateContents::new(&state).unwrap();
    let get = |path: &str| contents.get(&format!("{THING}{path}")).map_err(|it| it.kind());
    assert_eq!(get("").unwrap().to_string(), r#"{"id": "t-1", "key": (sensitive), "size": 1}"#);
    assert_eq!(
        [get(".key"), get(".key.a")],
        [Err(ErrorKind::Encrypted), Err(ErrorKind::Encrypted)]
    );
    assert_eq!(contents.get_whole(THING).unwrap_err().kind(), ErrorKind::Encrypted);
    assert_eq!(contents.get("output.a.b.c").unwrap().as_str(), Some("t-1"));
    assert_eq!(contents.objects().last().unwrap().unwrap().deposed, 1);

    let found = Search::new("t-1").find_in(text.clone()).unwrap();
    let found: Vec<_> = found.iter().map(ToString::to_string).collect();
    assert_eq!(found, [format!("{THING}: id (owner)"), "a.b: c (output)".to_owned()]);

    let (mut trail, before) = (Trail::new(text, THING).unwrap(), THING.replace("a.b", "old"));
    assert_eq!(trail.sealed().len(), 1);
    assert_eq!(trail.step_back(export("{}", &resources(&before))).unwrap(), Earlier::At(before));
    assert_eq!(trail.unchanged(), [true, true]);
}

/// `value` as Pulumi stores it, with each sensitive part sealed.
fn stored(value: &Value) -> Value {
    match value.is_sensitive() {
        true => json(&sealed(&value.to_json().unwrap())),
        false => value.rebuild(|_, part| stored(part)),
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_output_comes_back_with_its_marks(value in strategies::marked_value()) {
        // Only what JSON can say is kept.
        let Ok(written) = value.to_json() else { return Ok(()) };
        let value = value.sensitive_paths().iter().fold(json(&written), Value::sensitive_at);
        let text = export(&format!(r#"{{"a": {}}}"#, stored(&value).to_json().unwrap()), &[]);
        prop_assert_eq!(StateSummary::from_bytes(&text).is_err(), value.contains_sensitive());
        let opened = opened(&text);
        prop_assert_eq!(opened.outputs().unwrap().get("a").unwrap().value(), &value);
    }

    #[test]
    fn no_start_of_a_checkpoint_is_a_state(end in 0..2_590_usize) {
        prop_assert!(StateHeader::from_bytes(&sample("plain.json")[..end]).is_err());
    }
}
