//! Finding a storage account, and signing requests to it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use http::request::Parts;
use infrastate_storage::backend::Secret;
use infrastate_storage::{ErrorKind, Result};
use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::{Context, SignRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::withheld::Withheld;
use crate::remote::api::{Call, escape};
use crate::remote::azure::{Entra, EntraConfig, STORAGE_RESOURCE};
use crate::remote::surroundings::{Surroundings, base_address, url};
use crate::remote::{config_error, signing};

#[derive(Deserialize, JsonSchema)]
pub(super) struct AccountConfig {
    /// The storage account. In a URL it is the host.
    storage_account_name: String,
    /// The account's access key.
    access_key: Option<Secret>,
    /// A shared access signature.
    sas_token: Option<Secret>,
    /// Send an Entra ID token with each request, and do not use it to fetch the access key.
    use_azuread_auth: Option<bool>,
    /// The account's resource group, for fetching its access key or its address.
    resource_group_name: Option<String>,
    /// Ask the resource manager for the account's address.
    lookup_blob_endpoint: Option<bool>,
    /// The account's address, in place of `https://ACCOUNT.blob.SUFFIX`.
    blob_endpoint: Option<String>,
    #[serde(flatten)]
    entra: EntraConfig,
}

/// How requests are authorized.
#[derive(Debug)]
pub(super) enum Access {
    Key { account: String, key: Secret },
    Signature(Secret),
    Token(Box<Entra>),
}

impl AccountConfig {
    /// The account's address, and the access to it.
    pub(super) async fn resolve(self, around: &Surroundings) -> Result<(String, Access)> {
        let account = self.storage_account_name;
        if account.is_empty() || !account.chars().all(|each| each.is_ascii_alphanumeric()) {
            return Err(config_error("storage_account_name must be only letters and digits"));
        }
        let entra = Entra::new(self.entra, around.clone())?;
        let manager = Manager { entra: &entra, around, group: self.resource_group_name, account };

        let looks_up = around.switch(self.lookup_blob_endpoint, "ARM_USE_DNS_ZONE_ENDPOINT")?;
        let address = match self.blob_endpoint {
            Some(address) => address,
            None if looks_up == Some(true) => {
                manager.ask(Method::GET, "", "/properties/primaryEndpoints/blob").await?
            }
            None => {
                format!("https://{}.blob.{}", manager.account, entra.cloud().await?.storage_suffix)
            }
        };
        let address = base_address("blob_endpoint", &address)?;

        let uses_token = around.switch(self.use_azuread_auth, "ARM_USE_AZUREAD")? == Some(true);
        let signature = around.secret(self.sas_token, &["ARM_SAS_TOKEN"]);
        let key = match (around.secret(self.access_key, &["ARM_ACCESS_KEY"]), signature) {
            (Some(key), _) => key,
            (_, Some(signature)) => return Ok((address, Access::Signature(signature))),
            _ if uses_token => return Ok((address, Access::Token(Box::new(entra)))),
            _ if manager.group.is_none() => {
                return Err(config_error(
                    "there is no way into the storage account; set access_key, sas_token or \
                     use_azuread_auth, or resource_group_name to have the access key fetched",
                ));
            }
            _ => Secret::new(manager.ask(Method::POST, "/listKeys", "/keys/0/value").await?),
        };
        if BASE64_STANDARD.decode(key.expose()).is_err() {
            return Err(config_error("access_key is not base64; in a URL, write + as %2B"));
        }
        Ok((address, Access::Key { account: manager.account, key }))
    }
}

/// The resource manager's view of one account.
struct Manager<'a> {
    entra: &'a Entra,
    around: &'a Surroundings,
    group: Option<String>,
    account: String,
}

impl Manager<'_> {
    /// The text at `pointer` in the answer to `action`.
    async fn ask(&self, method: Method, action: &str, pointer: &str) -> Result<String> {
        let missing = || config_error("lookup_blob_endpoint needs resource_group_name");
        let group = escape(self.group.as_deref().ok_or_else(missing)?);
        let (cloud, subscription) = (self.entra.cloud().await?, self.entra.subscription().await?);
        let address = format!(
            "{}/subscriptions/{}/resourceGroups/{group}/providers/Microsoft.Storage/\
             storageAccounts/{}{action}",
            cloud.resource_manager,
            escape(&subscription),
            self.account,
        );
        let token = self.entra.token(&cloud.management_audience).await?;
        let call = Call::read(method, url(&address)?)
            .query("api-version", "2023-05-01")
            .header("authorization", format!("Bearer {}", token.expose()));
        let reply = self.around.api.send(call.patient()).await?;
        match reply.kind() {
            _ if reply.is_success() => {
                let json: Value = reply.json()?;
                let found = json.pointer(pointer).and_then(Value::as_str);
                found.map(str::to_owned).ok_or_else(|| reply.unreadable())
            }
            ErrorKind::PermissionDenied => Err(reply.error(
                "fetching the access key takes Microsoft.Storage/storageAccounts/listKeys/action, \
                 and the address takes the role Reader; use_azuread_auth needs neither",
            )),
            _ => Err(reply.error("check subscription_id, resource_group_name and the account")),
        }
    }
}

impl Access {
    pub(super) async fn sign(&self, mut head: Parts, context: &Context) -> Result<Parts> {
        let credential = match self {
            Self::Key { account, key } => Credential::with_shared_key(account, key.expose()),
            Self::Signature(token) => Credential::with_sas_token(token.expose()),
            Self::Token(entra) => {
                Credential::with_bearer_token(entra.token(STORAGE_RESOURCE).await?.expose(), None)
            }
        };
        let withheld = Withheld::take_from(&mut head.headers, context.clone());
        let (signer, context) =
            (RequestSigner::new(), context.clone().with_crypto(withheld.clone()));
        let signed = signer.sign_request(&context, &mut head, Some(&credential), None).await;
        signed.map_err(|cause| signing::failure("Azure Storage", &cause))?;
        withheld.put_back(&mut head.headers);
        Ok(head)
    }
}
