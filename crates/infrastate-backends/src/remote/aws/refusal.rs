//! What AWS's refusals mean. Only their code and message are shown: the rest can hold the signed
//! request and its session token.

use infrastate_storage::{Error, ErrorKind};
use serde_json::Value;

use crate::remote::api::Reply;

/// Comes before the permission that a policy withholds.
pub(crate) const DENIED: &str = "it takes the permission";

/// The text of the first element called `name`.
pub(crate) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

/// The code and the message, in XML or in JSON. Each may be empty.
fn explanation(reply: &Reply) -> [String; 2] {
    if reply.is_success() {
        return Default::default();
    }
    let Ok(json) = reply.json::<Value>() else {
        let xml = String::from_utf8_lossy(&reply.body);
        return ["Code", "Message"].map(|name| element(&xml, name).unwrap_or_default().to_owned());
    };
    let code = json["__type"].as_str().and_then(|name| name.rsplit('#').next());
    [code, json["message"].as_str().or(json["Message"].as_str())]
        .map(|text| text.unwrap_or_default().to_owned())
}

pub(crate) fn code(reply: &Reply) -> String {
    let [code, _] = explanation(reply);
    code
}

pub(super) fn is_throttled(reply: &Reply) -> bool {
    matches!(
        &*code(reply),
        "ProvisionedThroughputExceededException"
            | "RequestLimitExceeded"
            | "Throttling"
            | "ThrottlingException"
    )
}

/// The kind and the advice for a code that says more than its status, which is often 400.
pub(crate) fn meaning(code: &str) -> Option<(ErrorKind, &'static str)> {
    Some(match code {
        "RequestTimeout" | "IncompleteBody" | "OperationAborted" => (ErrorKind::Unavailable, ""),
        "TransactionConflictException" => (ErrorKind::Unavailable, ""),
        "ExpiredToken" | "ExpiredTokenException" | "TokenRefreshRequired" => {
            (ErrorKind::PermissionDenied, "; the credentials have expired, so get new ones")
        }
        "InvalidAccessKeyId"
        | "InvalidClientTokenId"
        | "InvalidSignatureException"
        | "InvalidToken"
        | "SignatureDoesNotMatch"
        | "UnrecognizedClientException" => (ErrorKind::PermissionDenied, "; check the credentials"),
        "AccessDenied" | "AccessDeniedException" => (ErrorKind::PermissionDenied, ""),
        "AuthorizationHeaderMalformed" | "InvalidBucketName" => (ErrorKind::Config, ""),
        "NoSuchBucket" | "NotFoundException" | "ResourceNotFoundException" => {
            (ErrorKind::Config, "; check the name and the region")
        }
        "EntityTooLarge" => (ErrorKind::TooLarge, ""),
        "InvalidObjectState" => (ErrorKind::Damaged, "; restore the object from its archive"),
        _ => return None,
    })
}

/// The error for `reply`, to a call that takes `permission`.
pub(crate) fn refusal(reply: &Reply, permission: &str) -> Error {
    let [code, message] = explanation(reply);
    let (kind, advice) = meaning(&code).unwrap_or((reply.kind(), ""));
    let message = format!("{:.500}", message.trim_end_matches('.'));
    let parts: Vec<&str> = [&*code, &message].into_iter().filter(|it| !it.is_empty()).collect();
    let mut detail = parts.join(": ") + advice;
    if code.starts_with("AccessDenied") {
        detail = format!("{detail}; {DENIED} {permission}");
    }
    if let Some(region) = reply.header("x-amz-bucket-region").filter(|_| kind == ErrorKind::Config)
    {
        detail = format!("{detail} (the bucket's region is {region})");
    }
    reply.error_of(kind, &detail)
}
