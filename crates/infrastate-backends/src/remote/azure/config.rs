//! The settings for signing in, under the names of the clients' `azurerm` block.

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::remote::surroundings::Surroundings;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct EntraConfig {
    /// The cloud: `public` (the default), `usgovernment` or `china`.
    pub(super) environment: Option<String>,
    /// The host that describes another cloud. It takes the place of `environment`.
    pub(super) metadata_host: Option<String>,
    /// The Entra ID tenant to sign in to.
    pub(super) tenant_id: Option<String>,
    /// The subscription of the storage account. The Azure CLI's by default.
    pub(super) subscription_id: Option<String>,
    /// The application or managed identity to sign in as.
    pub(super) client_id: Option<String>,
    /// A file that holds `client_id`.
    pub(super) client_id_file_path: Option<String>,
    /// The application's certificate and private key, in base64.
    pub(super) client_certificate: Option<Secret>,
    /// A file that holds the application's certificate and private key.
    pub(super) client_certificate_path: Option<String>,
    /// The password of that certificate.
    pub(super) client_certificate_password: Option<Secret>,
    /// The application's secret.
    pub(super) client_secret: Option<Secret>,
    /// A file that holds `client_secret`.
    pub(super) client_secret_file_path: Option<String>,
    /// Sign in with an OpenID Connect token.
    pub(super) use_oidc: Option<bool>,
    /// That token.
    pub(super) oidc_token: Option<Secret>,
    /// A file that holds `oidc_token`.
    pub(super) oidc_token_file_path: Option<String>,
    /// Where GitHub Actions or Azure Pipelines hands out that token.
    pub(super) oidc_request_url: Option<Secret>,
    /// The bearer token for `oidc_request_url`.
    pub(super) oidc_request_token: Option<Secret>,
    /// The service connection of Azure Pipelines.
    pub(super) ado_service_connection_id: Option<String>,
    /// Terraform's name for `ado_service_connection_id`.
    pub(super) ado_pipeline_service_connection_id: Option<String>,
    /// Sign in as the machine's managed identity. Only then is its metadata service asked.
    pub(super) use_msi: Option<bool>,
    /// The address of that service's tokens.
    pub(super) msi_endpoint: Option<String>,
    /// Sign in as the workload identity of an AKS pod.
    pub(super) use_aks_workload_identity: Option<bool>,
    /// Ask the Azure CLI, `az`, if nothing else is set. True by default.
    pub(super) use_cli: Option<bool>,
}

impl EntraConfig {
    /// With each missing setting taken from its variable: `ARM_` and its name in capitals.
    pub(super) fn completed(self, around: &Surroundings) -> Result<Self> {
        let text = |attribute, variable| around.text(attribute, &[variable]);
        let secret = |attribute, variable| around.secret(attribute, &[variable]);
        let connection = self.ado_service_connection_id.or(self.ado_pipeline_service_connection_id);
        // Blanks may be part of a password.
        let password = self.client_certificate_password.map(|it| it.expose().to_owned());
        Ok(Self {
            environment: text(self.environment, "ARM_ENVIRONMENT"),
            metadata_host: around
                .text(self.metadata_host, &["ARM_METADATA_HOST", "ARM_METADATA_HOSTNAME"]),
            tenant_id: text(self.tenant_id, "ARM_TENANT_ID"),
            subscription_id: text(self.subscription_id, "ARM_SUBSCRIPTION_ID"),
            client_id: text(self.client_id, "ARM_CLIENT_ID"),
            client_id_file_path: text(self.client_id_file_path, "ARM_CLIENT_ID_FILE_PATH"),
            client_certificate: secret(self.client_certificate, "ARM_CLIENT_CERTIFICATE"),
            client_certificate_path: text(
                self.client_certificate_path,
                "ARM_CLIENT_CERTIFICATE_PATH",
            ),
            client_certificate_password: text(password, "ARM_CLIENT_CERTIFICATE_PASSWORD")
                .map(Secret::new),
            client_secret: secret(self.client_secret, "ARM_CLIENT_SECRET"),
            client_secret_file_path: text(
                self.client_secret_file_path,
                "ARM_CLIENT_SECRET_FILE_PATH",
            ),
            use_oidc: around.switch(self.use_oidc, "ARM_USE_OIDC")?,
            oidc_token: secret(self.oidc_token, "ARM_OIDC_TOKEN"),
            oidc_token_file_path: text(self.oidc_token_file_path, "ARM_OIDC_TOKEN_FILE_PATH"),
            oidc_request_url: around.secret(
                self.oidc_request_url,
                &["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"],
            ),
            oidc_request_token: around.secret(
                self.oidc_request_token,
                &["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"],
            ),
            ado_service_connection_id: around.text(
                connection,
                &[
                    "ARM_ADO_SERVICE_CONNECTION_ID",
                    "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
                    "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
                    "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
                ],
            ),
            ado_pipeline_service_connection_id: None,
            use_msi: around.switch(self.use_msi, "ARM_USE_MSI")?,
            msi_endpoint: text(self.msi_endpoint, "ARM_MSI_ENDPOINT"),
            use_aks_workload_identity: around
                .switch(self.use_aks_workload_identity, "ARM_USE_AKS_WORKLOAD_IDENTITY")?,
            use_cli: around.switch(self.use_cli, "ARM_USE_CLI")?,
        })
    }
}
