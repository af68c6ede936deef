//! Whom an `s3` block acts as. One mock plays S3, STS, SSO and the metadata service.

use std::fs;

use infrastate_backends::directory::{self, DirectoryOptions};
use infrastate_storage::{ErrorKind, Result};
use tempfile::TempDir;

use super::{read, refused};
use crate::servers::mock_s3::{Fault, MockS3};

const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";
const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "env"), ("AWS_SECRET_ACCESS_KEY", "hunter2")];

const CREDENTIALS: &str = "[default]\naws_access_key_id = usual\naws_secret_access_key = hunter2\n\
                           [team]\naws_access_key_id = team ; ours\naws_secret_access_key = hunter2\n";
const CONFIG: &str = r#"[profile tool]
credential_process = sh -c 'cat answer.json'
[profile broken]
credential_process = echo no vault >&2; exit 3
[profile chained]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = tool
external_id = shared-word
[profile upon-broken]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = broken
[profile circle]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = circle
[profile portal]
sso_session = company
sso_account_id = 123456789012
sso_role_name = Deploy
[sso-session company]
sso_region = us-east-1
sso_start_url = https://company.example/start
"#;

/// A home folder that is also an initialised directory.
struct Site {
    mock: MockS3,
    home: TempDir,
}

impl Site {
    fn new() -> Self {
        let site = Self { mock: MockS3::new(), home: TempDir::new().unwrap() };
        site.write(".aws/credentials", CREDENTIALS);
        site.write(".aws/config", CONFIG);
        site.write(
            "answer.json",
            r#"{"Version": 1, "AccessKeyId": "tool", "SecretAccessKey": "s"}"#,
        );
        site.write("token", "signed-token\n");
        site
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Reads a state through a block with `settings`, and returns the requests that this took.
    async fn requests(&self, settings: &str, variables: &[(&str, &str)]) -> Result<Vec<String>> {
        let url = &self.mock.endpoint;
        let comma = if settings.is_empty() { "" } else { "," };
        self.write(
            ".terraform/terraform.tfstate",
            format!(
                r#"{{"version": 3, "backend": {{"type": "s3", "config": {{"bucket": "b", "key": "k",
                "endpoints": {{"s3": "{url}", "sts": "{url}", "sso": "{url}"}}{comma} {settings}}}}}}}"#
            ),
        );
        let inherited = std::env::vars().filter(|(name, _)| name.starts_with("AWS_"));
        let options =
            inherited.fold(DirectoryOptions::new(), |all, (name, _)| all.with_env(name, ""));
        let options = options.with_env("HOME", self.home.path().to_str().unwrap());
        let options = variables.iter().fold(options, |all, (name, it)| all.with_env(*name, *it));
        self.mock.requests();
        let registry = infrastate_backends::registry();
        let (storage, key) = directory::open(&registry, self.home.path(), options).await?;
        assert!(!format!("{storage:?}").contains("hunter2"));
        read(&storage, &key).await?;
        Ok(self.mock.requests())
    }

    /// The access key of each request, or `-` for one that is not signed.
    async fn signers(&self, settings: &str, variables: &[(&str, &str)]) -> String {
        let requests = self.requests(settings, variables).await.unwrap();
        let key = |it: &String| {
            it.split_once("Credential=")
                .map_or("-", |it| it.1.split('/').next().unwrap())
                .to_owned()
        };
        requests.iter().map(key).collect::<Vec<_>>().join(" ")
    }
}

#[tokio::test]
async fn the_first_source_in_the_clients_order_wins() {
    let site = Site::new();
    let (named, identity) = (
        ("AWS_PROFILE", "team"),
        [("AWS_ROLE_ARN", ROLE), ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")],
    );
    let in_block = r#""access_key": "block", "secret_key": "s", "profile": "team""#;
    assert_eq!(site.signers(in_block, &KEYS).await, "block");
    assert_eq!(site.signers(r#""profile": "team""#, &KEYS).await, "team");
    assert_eq!(site.signers("", &[KEYS[0], KEYS[1], named, identity[0], identity[1]]).await, "env");
    assert_eq!(site.signers("", &[named, identity[0], identity[1]]).await, "- ASSUMEDROLEKEY000");
    assert_eq!(site.signers("", &[named]).await, "team");
    assert_eq!(site.signers("", &[]).await, "usual");

    site.write("more", "[team]\naws_access_key_id = later\naws_secret_access_key = s");
    let files = r#""shared_credentials_files": ["~/.aws/credentials", "more"]"#;
    assert_eq!(site.signers(files, &[named]).await, "later");
    assert_eq!(site.signers(files, &[]).await, "usual");
}

#[tokio::test]
async fn a_shared_file_is_read_as_editors_save_it() {
    let (site, windows) = (Site::new(), CREDENTIALS.replace('\n', " \r\n"));
    let wide = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{CREDENTIALS}").into_bytes(), windows.into_bytes(), wide] {
        site.write(".aws/credentials", saved);
        assert_eq!(site.signers("", &[]).await, "usual");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_profile_can_run_a_command_sign_on_or_assume_a_role() {
    let site = Site::new();
    assert_eq!(site.signers(r#""profile": "tool""#, &[]).await, "tool");
    assert_eq!(site.signers(r#""profile": "chained""#, &[]).await, "tool ASSUMEDROLEKEY000");
    let requests = site.requests(r#""profile": "chained""#, &[]).await.unwrap();
    assert!(requests[0].contains("ExternalId=shared-word"), "{requests:?}");

    let portal = r#""profile": "portal""#;
    let error = site.requests(portal, &[]).await.unwrap_err().to_string();
    assert!(error.contains("aws sso login --profile portal"), "{error}");
    // The name is the SHA-1 of the session's.
    site.write(
        ".aws/sso/cache/71b21161ffa1e6516bcc072aaf5ef38cbe85b511.json",
        r#"{"accessToken": "portal-token", "expiresAt": "2999-01-01T00:00:00Z",
            "region": "us-east-1", "startUrl": "https://company.example/start"}"#,
    );
    assert_eq!(site.signers(portal, &[]).await, "- signed-on");

    for (profile, text) in [
        ("missing", "the profile missing has no credentials in"),
        ("circle", "its own source_profile"),
        ("broken", "no vault"),
        ("upon-broken", "credential_process of the profile broken"),
    ] {
        let result = site.requests(&format!(r#""profile": "{profile}""#), &KEYS).await;
        refused(result, ErrorKind::Config, text);
    }
}

#[tokio::test]
async fn a_role_is_assumed_with_all_that_the_block_gives() {
    let site = Site::new();
    let settings = format!(
        r#""assume_role_with_web_identity": {{"role_arn": "{ROLE}", "web_identity_token": "a token"}},
        "assume_role": {{"role_arn": "{ROLE}", "duration": "1h", "session_name": "night",
          "policy": null, "policy_arns": ["arn:aws:iam::aws:policy/ReadOnlyAccess"],
          "source_identity": "zoe", "tags": {{"team": "net"}}, "transitive_tag_keys": ["team"]}}"#
    );
    let requests = site.requests(&settings, &KEYS).await.unwrap();
    assert!(requests[0].contains("WebIdentityToken=a+token"), "{requests:?}");
    for part in [
        "Credential=ASSUMED",
        "DurationSeconds=3600",
        "RoleSessionName=night",
        "PolicyArns.member.1.arn=arn%3Aaws%3Aiam%3A%3Aaws",
        "SourceIdentity=zoe",
        "Tags.member.1.Value=net",
        "TransitiveTagKeys.member.1=team",
    ] {
        assert!(requests[1].contains(part), "{part}: {requests:?}");
    }
    let flat = format!(r#""role_arn": "{ROLE}", "assume_role_duration_seconds": 1000"#);
    assert!(site.requests(&flat, &KEYS).await.unwrap()[0].contains("DurationSeconds=1000"));
}

#[tokio::test]
async fn the_lists_of_accounts_are_checked_before_the_bucket_is_touched() {
    let site = Site::new();
    assert_eq!(site.signers(r#""allowed_account_ids": ["123456789012"]"#, &KEYS).await, "env env");
    for list in [r#""allowed_account_ids": ["1"]"#, r#""forbidden_account_ids": ["123456789012"]"#]
    {
        refused(site.requests(list, &KEYS).await, ErrorKind::PermissionDenied, "123456789012");
        assert_eq!(site.mock.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_metadata_service_is_asked_only_when_the_block_or_the_environment_says_so() {
    let site = Site::new();
    site.write(".aws/credentials", "");
    let service = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &*site.mock.endpoint);
    refused(site.requests("", &[service]).await, ErrorKind::Config, "there are no credentials");
    assert_eq!(site.mock.requests(), [""; 0]);
    let named = format!(r#""ec2_metadata_service_endpoint": "{}""#, site.mock.endpoint);
    assert_eq!(site.signers(&named, &[]).await, "- - - instance-key");
    let url = format!("{}/security-credentials/role", site.mock.endpoint);
    let container = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*url);
    assert_eq!(site.signers("", &[container]).await, "- instance-key");
}

#[tokio::test]
async fn a_refusal_says_what_to_do_and_shows_no_secret() {
    let site = Site::new();
    for (status, code, advice) in [
        (400, "ExpiredToken", "have expired, so get new ones"),
        (403, "AccessDenied", "the permission s3:GetObject"),
        (403, "SignatureDoesNotMatch", "check the credentials"),
    ] {
        let body = format!("<Error><Code>{code}</Code><Token-0>hunter2</Token-0></Error>");
        site.mock.set_fault(Fault::Answers(status, body));
        let error = refused(site.requests("", &KEYS).await, ErrorKind::PermissionDenied, advice);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn what_only_a_write_uses_stops_no_read() {
    let site = Site::new();
    let settings = r#""acl": "pri\nvate", "encrypt": true, "kms_key_id": "é", "max_retries": 2,
        "lock_tags": {"a": "b"}, "insecure": true, "use_fips_endpoint": false, "retry_mode": "x""#;
    assert_eq!(site.signers(settings, &KEYS).await, "env");

    let key = [
        KEYS[0],
        KEYS[1],
        ("AWS_SSE_CUSTOMER_KEY", "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="),
    ];
    for (settings, is_sent) in [("", false), (r#""encrypt": true"#, true)] {
        let get = site.requests(settings, &key).await.unwrap().remove(0);
        assert_eq!(get.contains("customer-key-md5: KYvwGXoFFJ42a2u2GDWhwQ=="), is_sent, "{get}");
    }
}

#[tokio::test]
async fn a_comment_may_follow_a_section_header() {
    let site = Site::new();
    site.write(".aws/credentials", CREDENTIALS.replace("[team]", "stray words\n[team] # ours"));
    site.write(".aws/config", "[profile other] ; theirs\n");
    assert_eq!(site.signers(r#""profile": "team""#, &[]).await, "team");
}

#[tokio::test]
async fn an_sts_that_does_not_answer_is_named() {
    // It is bound but does not listen, so it refuses connections and nobody else can have its port.
    let stopped = tokio::net::TcpSocket::new_v4().unwrap();
    stopped.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (site, address) = (Site::new(), stopped.local_addr().unwrap().to_string());
    site.write(
        ".terraform/terraform.tfstate",
        format!(
            r#"{{"backend": {{"type": "s3", "config": {{"bucket": "b", "key": "k",
            "region": "us-east-1", "access_key": "a", "secret_key": "s",
            "assume_role": {{"role_arn": "{ROLE}"}},
            "endpoints": {{"s3": "{}", "sts": "http://{address}"}}}}}}}}"#,
            site.mock.endpoint
        ),
    );
    let (registry, options) = (infrastate_backends::registry(), DirectoryOptions::new());
    let result = match directory::open(&registry, site.home.path(), options).await {
        Ok((storage, key)) => read(&storage, &key).await,
        Err(error) => Err(error),
    };
    refused(result, ErrorKind::Unavailable, &address);
}
