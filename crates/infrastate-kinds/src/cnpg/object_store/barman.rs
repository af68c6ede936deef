//! Object stores that hold base backups and WAL files.

use crate::define::{model, open_enum};
use crate::manifest::KeySelector;

model! {
    /// A bucket that Barman Cloud writes to or restores from. A store for backups needs exactly
    /// one kind of credentials.
    pub struct BarmanObjectStore {
        required {
            /// The bucket and folder, such as `s3://backups/orders`.
            destination_path: String,
        }
        optional {
            /// The service's address, for stores other than the provider's own.
            #[serde(rename = "endpointURL")]
            endpoint_url / with_endpoint_url: String,
            /// The certificate authority that signed that address.
            #[serde(rename = "endpointCA")]
            endpoint_ca / with_endpoint_ca: KeySelector,
            /// The folder under the destination. The default is the cluster's name.
            server_name / with_server_name: String,
            /// Credentials for S3 and stores like it.
            s3_credentials / with_s3_credentials: S3Credentials,
            /// Credentials for Azure Blob Storage.
            azure_credentials / with_azure_credentials: AzureCredentials,
            /// Credentials for Google Cloud Storage.
            google_credentials / with_google_credentials: GoogleCredentials,
            /// How base backups are written.
            data / with_data: DataBackup,
            /// How WAL files are written and fetched.
            wal / with_wal: WalBackup,
        }
        maps {
            /// Tags put on the stored objects.
            tags / with_tag: String,
        }
    }
}

model! {
    /// S3 credentials: a key pair or the pod's IAM role.
    #[derive(Default)]
    pub struct S3Credentials {
        optional {
            /// The Secret key that holds the access key's ID.
            access_key_id / with_access_key_id: KeySelector,
            /// The Secret key that holds the secret access key.
            secret_access_key / with_secret_access_key: KeySelector,
            /// The Secret key that holds the region. The region cannot be given literally.
            region / with_region: KeySelector,
            /// The Secret key that holds a session token.
            session_token / with_session_token: KeySelector,
            /// Whether to use the pod's IAM role in place of a key pair.
            #[serde(rename = "inheritFromIAMRole")]
            inherit_from_iam_role / with_inherit_from_iam_role: bool,
        }
    }
}

impl S3Credentials {
    /// A key pair held under two keys of the Secret `secret`.
    pub fn from_secret(secret: &str, id_key: &str, secret_key: &str) -> Self {
        Self::new()
            .with_access_key_id(KeySelector::new(secret, id_key))
            .with_secret_access_key(KeySelector::new(secret, secret_key))
    }
}

model! {
    /// Azure credentials: a connection string alone, or exactly one other way to sign in.
    #[derive(Default)]
    pub struct AzureCredentials {
        optional {
            /// The Secret key that holds a connection string.
            connection_string / with_connection_string: KeySelector,
            /// The Secret key that holds the account's name, which a key or token needs.
            storage_account / with_storage_account: KeySelector,
            /// The Secret key that holds the account's key.
            storage_key / with_storage_key: KeySelector,
            /// The Secret key that holds a shared access signature.
            storage_sas_token / with_storage_sas_token: KeySelector,
            /// Whether to use the pod's workload identity.
            #[serde(rename = "inheritFromAzureAD")]
            inherit_from_azure_ad / with_inherit_from_azure_ad: bool,
            /// Whether to use the Azure SDK's default chain of credentials.
            use_default_azure_credentials / with_use_default_azure_credentials: bool,
        }
    }
}

model! {
    /// Google credentials: the GKE node's identity or a key file.
    #[derive(Default)]
    pub struct GoogleCredentials {
        optional {
            /// Whether to use the identity that GKE provides.
            gke_environment / with_gke_environment: bool,
            /// The Secret key that holds a service account's key file.
            application_credentials / with_application_credentials: KeySelector,
        }
    }
}

model! {
    /// How base backups are written.
    #[derive(Default)]
    pub struct DataBackup {
        optional {
            /// The compression. Base backups cannot use xz or zstd.
            compression / with_compression: Compression,
            /// The encryption that the store is asked for.
            encryption / with_encryption: Encryption,
            /// How many uploads run at once.
            jobs / with_jobs: i32,
            /// Whether to checkpoint at full speed, so that the backup starts sooner.
            immediate_checkpoint / with_immediate_checkpoint: bool,
        }
    }
}

model! {
    /// How WAL files are written and fetched.
    #[derive(Default)]
    pub struct WalBackup {
        optional {
            /// The compression.
            compression / with_compression: Compression,
            /// The encryption that the store is asked for.
            encryption / with_encryption: Encryption,
            /// How many files move at once.
            max_parallel / with_max_parallel: i64,
        }
    }
}

open_enum! {
    /// A compression format.
    pub enum Compression {
        /// bzip2.
        Bzip2 = "bzip2",
        /// gzip.
        Gzip = "gzip",
        /// LZ4. CloudNativePG 1.25 has it for WAL files only.
        Lz4 = "lz4",
        /// Snappy.
        Snappy = "snappy",
        /// xz, for WAL files only.
        Xz = "xz",
        /// Zstandard, for WAL files only.
        Zstd = "zstd",
    }
}

open_enum! {
    /// Server-side encryption.
    pub enum Encryption {
        /// With a key that the store manages.
        Aes256 = "AES256",
        /// With a key in AWS KMS.
        AwsKms = "aws:kms",
    }
}
