use infrastate_model::tofu::{EncryptedState, TofuState};
use infrastate_model::{
    ErrorKind, StateDocument, StateFormat, StateHeader, StateQuery, StateSummary, diff,
};
use infrastate_test_support::data;

use crate::text;

const PASSPHRASE: &str = "example-passphrase-for-tests";

fn file() -> String {
    text(data::read("states/tofu-encrypted.tfstate"))
}

pub(crate) fn encrypted(file: String) -> EncryptedState {
    match StateDocument::from_bytes(file).unwrap() {
        StateDocument::Encrypted(state) => state,
        other => panic!("{other:?}"),
    }
}

#[test]
fn is_recognised_and_named() {
    let header = StateHeader::from_bytes(file().as_bytes()).unwrap();
    assert_eq!(
        (header.format(), header.serial(), header.is_empty()),
        (StateFormat::Encrypted, 2, false)
    );
    assert_eq!(encrypted(file()).key_providers(), ["key_provider.pbkdf2.main"]);
    let document = StateDocument::from_bytes(file()).unwrap();
    let errors = [
        document.to_state(&StateQuery::new("a", "b").unwrap()).unwrap_err(),
        document.resource_names().unwrap_err(),
        diff(&document, &document).unwrap_err(),
        StateSummary::from_bytes(file().as_bytes()).unwrap_err(),
        TofuState::from_bytes(file()).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Encrypted; 5]);
}

#[test]
fn opens_with_the_passphrase() {
    let sealed = encrypted(file());
    let state = TofuState::from_bytes(sealed.decrypt(PASSPHRASE).unwrap()).unwrap();
    assert_eq!((state.serial(), state.lineage()), (sealed.serial(), sealed.lineage()));
    assert!(state.addresses().count() > 0);
}

#[test]
fn a_wrong_passphrase_is_named() {
    assert_eq!(
        encrypted(file()).decrypt("another passphrase").unwrap_err().kind(),
        ErrorKind::WrongPassphrase
    );
}

#[test]
fn an_altered_serial_is_noticed() {
    let error = encrypted(file().replace(r#""serial":2"#, r#""serial":3"#))
        .decrypt(PASSPHRASE)
        .unwrap_err();
    insta::assert_snapshot!(error, @"the serial or lineage in clear is not the encrypted one");
}

#[test]
fn what_cannot_be_opened_is_refused_before_any_work() {
    use base64::Engine;
    let refusal = |provider: &str, meta: &str| {
        let meta = base64::engine::general_purpose::STANDARD.encode(meta);
        let file = format!(
            r#"{{"serial":1,"meta":{{"{provider}":"{meta}"}},"encrypted_data":"{}","encryption_version":"v0"}}"#,
            "A".repeat(40)
        );
        encrypted(file).decrypt(PASSPHRASE).unwrap_err().to_string()
    };
    let pbkdf2 = |iterations: u64, hash: &str, length: u64| {
        refusal(
            "p",
            &format!(
                r#"{{"salt":"AA==","iterations":{iterations},"hash_function":"{hash}","key_length":{length}}}"#
            ),
        )
    };
    let refusals = [
        refusal("key_provider.aws_kms.main", r#"{"ciphertext_blob":"AA=="}"#),
        pbkdf2(u64::MAX, "sha512", 32),
        pbkdf2(0, "sha512", 32),
        pbkdf2(1, "md5", 32),
        pbkdf2(1, "sha256", 1 << 31),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}
