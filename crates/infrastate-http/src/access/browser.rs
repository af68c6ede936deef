//! Keeps web pages from using the browser that shows them to reach states.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};

use crate::wire::only_header;
use crate::wire::refusal::Refusal;

/// For routes that ask for no credentials, and so trust whoever is on this machine.
///
/// The host check stops a page whose own name was made to resolve to loopback.
pub(crate) fn check_local(head: &Parts) -> Result<(), Refusal> {
    let in_target = head.uri.authority().map(|authority| authority.as_str().as_bytes());
    let in_headers = head.headers.get_all(HOST).into_iter().map(|host| host.as_bytes());
    let hosts: Vec<&[u8]> = in_target.into_iter().chain(in_headers).collect();
    if !hosts.iter().all(|host| is_loopback(host)) {
        return Err(refusal("with no token, the host must be localhost or a loopback address"));
    }
    let is_own = |origin: &[u8]| {
        let host = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
        host.is_some_and(|host| hosts.contains(&host))
    };
    if !head.headers.get_all(ORIGIN).iter().all(|origin| is_own(origin.as_bytes())) {
        return Err(foreign_page());
    }
    Ok(())
}

/// Whether a browser is opening the address as a page, whose content no other page can read.
pub(crate) fn is_link(head: &Parts) -> bool {
    head.method == Method::GET
        && only_header(&head.headers, "sec-fetch-mode") == Some("navigate")
        && only_header(&head.headers, "sec-fetch-dest") == Some("document")
}

/// For those routes too, and for Basic credentials, which a browser remembers and adds to any page's request.
pub(crate) fn check_site(head: &Parts) -> Result<(), Refusal> {
    let mut sites = head.headers.get_all("sec-fetch-site").into_iter();
    if sites.all(|site| site == "none" || site == "same-origin") {
        Ok(())
    } else {
        Err(foreign_page())
    }
}

fn is_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
    })
}

fn foreign_page() -> Refusal {
    refusal("a request from a web page of another origin is refused")
}

fn refusal(message: &str) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, "foreign-origin", message)
}
