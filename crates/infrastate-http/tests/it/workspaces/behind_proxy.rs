//! The real clients, against routes that are nested in someone else's service.

use std::sync::Arc;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use infrastate_http::StateApi;
use infrastate_storage::StateStorageExt;
use infrastate_test_support::tofu::{Client, Module};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::harness::{Certificate, memory, prod, role_tokens};

/// Serves `router` over TLS, and changes each request's host as a proxy may.
async fn serve(listener: TcpListener, certificate: Certificate, router: Router) {
    let chain = vec![CertificateDer::from_pem_slice(certificate.pem.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(certificate.key_pem.as_bytes()).unwrap();
    #[allow(deprecated)]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = TlsAcceptor::from(Arc::new(config.with_single_cert(chain, key).unwrap()));
    let rename = async |mut request: axum::extract::Request| {
        request.headers_mut().insert("host", "upstream.invalid".parse().unwrap());
        request
    };
    let service = TowerToHyperService::new(router.layer(axum::middleware::map_request(rename)));
    loop {
        let stream = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
    }
}

#[test]
#[ignore = "needs tofu and terraform"]
fn both_clients_apply_under_a_prefix_with_another_host() {
    let runtime = Runtime::new().unwrap();
    for (client, block) in [(Client::Tofu, "cloud"), (Client::Terraform, r#"backend "remote""#)] {
        let (storage, certificate) = (memory(), Certificate::new());
        let api = StateApi::new(storage.clone(), role_tokens());
        let discovery = get(async || Redirect::temporary("/tofu/.well-known/terraform.json"));
        let router = Router::new()
            .nest("/tofu", api.into_full_router())
            .route("/.well-known/terraform.json", discovery);
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let module = Module::new(client)
            .with_file("ca.pem", &certificate.pem)
            .with_env("SSL_CERT_FILE", "ca.pem")
            .with_backend(&format!(
                "{block} {{\nhostname = \"{}\"\norganization = \"shop\"\ntoken = \"write-token\"\n\
                 workspaces {{ name = \"prod\" }}\n}}",
                listener.local_addr().unwrap()
            ));
        runtime.spawn(serve(listener, certificate, router));

        module.write("main.tf", r#"output "text" { value = "saved" }"#);
        module.init();
        module.apply();
        assert_eq!(module.ok(&["output", "-raw", "text"]), "saved");
        assert!(runtime.block_on(storage.get(&prod())).unwrap().is_some());
    }
}
