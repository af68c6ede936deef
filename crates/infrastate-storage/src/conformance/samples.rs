//! The documents that cases store.

use bytes::Bytes;

/// A tofu state with one output.
pub(crate) fn state(serial: u64) -> Bytes {
    state_with("first", serial, "")
}

/// `note` is the text of a JSON string.
pub(crate) fn state_with(lineage: &str, serial: u64, note: &str) -> Bytes {
    tofu_state(lineage, serial, &format!(r#""note": {{"value": "{note}", "type": "string"}}"#), "")
}

/// What a destroy leaves.
pub(crate) fn empty_state(lineage: &str, serial: u64) -> Bytes {
    tofu_state(lineage, serial, "", "")
}

/// A tofu state of at least `size` bytes, which compresses to about a third. Two of one size differ
/// only in their serial.
pub(crate) fn sized_state(size: u64, serial: u64) -> Bytes {
    let mut resources = String::new();
    for index in 0_u64.. {
        let (id, separator) = (hex::encode(noise(index, 256)), if index == 0 { "" } else { "," });
        resources.push_str(&format!(
            r#"{separator}
    {{
      "mode": "managed",
      "type": "terraform_data",
      "name": "r{index}",
      "provider": "provider[\"terraform.io/builtin/terraform\"]",
      "instances": [{{"schema_version": 0, "attributes": {{"id": "{id}"}}}}]
    }}"#
        ));
        if resources.len() as u64 >= size {
            break;
        }
    }
    tofu_state("first", serial, "", &resources)
}

/// Bytes that do not compress, the same for each `seed`.
pub(crate) fn noise(seed: u64, length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into()
}

/// Values that a text column, a C string or a trimming reader would change.
pub(crate) fn awkward_values() -> [Bytes; 6] {
    [
        Bytes::new(),
        Bytes::from_static(b"\0"),
        Bytes::from_static(b"\xef\xbb\xbf padded \r\n\0\0 "),
        Bytes::from_static(b"\\x00'; -- %s \xff\xfe"),
        (0..=u8::MAX).collect(),
        noise(0, 70_000),
    ]
}

fn tofu_state(lineage: &str, serial: u64, outputs: &str, resources: &str) -> Bytes {
    let text = format!(
        r#"{{
  "version": 4,
  "terraform_version": "1.10.0",
  "serial": {serial},
  "lineage": "{lineage}",
  "outputs": {{{outputs}}},
  "resources": [{resources}]
}}
"#
    );
    text.into()
}
