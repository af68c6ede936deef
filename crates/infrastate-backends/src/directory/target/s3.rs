//! The backend type `s3`.

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::block::path_value;
use super::{Block, Place};

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    #[cfg(feature = "aws-auth")]
    crate::remote::aws::block::respell(&mut block.settings, block.environment.0.clone());
    block.set("working_directory", path_value(block.directory)?);
    if let Some(style) = block.settings.remove("force_path_style") {
        block.settings.entry("use_path_style".to_owned()).or_insert(style);
    }
    if let Some(table) = block.settings.remove("lock_table") {
        block.settings.entry("dynamodb_table".to_owned()).or_insert(table);
    }
    if !block.settings.contains_key("kms_key_id") {
        block.fill(&[("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")]);
    }
    // The clients take no notice of a key unless they are told to encrypt.
    if block.settings.get("encrypt").and_then(Value::as_bool) != Some(true) {
        block.settings.retain(|name, _| !matches!(&**name, "kms_key_id" | "sse_customer_key"));
    }
    // Unlike a URL, a block that names no lock has none.
    block.settings.entry("use_lockfile".to_owned()).or_insert(false.into());
    Ok(Place::new("tofu+s3", block.required("key")?))
}
