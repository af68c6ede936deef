//! All of infrastate that talks to a Kubernetes cluster.
//!
//! - [`register`] adds a backend that reads, locks and writes the state that OpenTofu or Terraform keeps in Secrets.
//! - [`KubernetesRunner`] deploys a unit that is a set of manifests.
//!
//! Both plug in as any third party's would:
//!
//! ```
//! use infrastate_kubernetes::KubernetesRunner;
//! use infrastate_run::Project;
//! use infrastate_storage::backend::Registry;
//!
//! let registry = infrastate_kubernetes::register(Registry::new());
//!
//! let text = "
//! project: orders
//! units:
//!   db:
//!     kubernetes: {context: prod, namespace: orders}
//!     manifests:
//!       cluster:
//!         apiVersion: postgresql.cnpg.io/v1
//!         kind: Cluster
//!         metadata: {name: db}
//!         spec: {instances: 3, storage: {size: 20GB}}
//! ";
//! let builder = Project::builder().with_runner(KubernetesRunner::from_env());
//! let error = builder.parse("orders.yaml", text).unwrap_err();
//! assert!(error.to_string().starts_with("orders.yaml:11:40: "));
//! assert!(error.to_string().contains("20Gi"));
//! ```
//!
//! The client underneath is `kube`, whose `k8s-openapi` needs the final program to choose one
//! Kubernetes version. Turn on a version feature of that crate, or this crate's `k8s-latest`. Which
//! one makes no difference here. TLS is rustls on ring, and no process-wide provider is used.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod api;
mod backend;
mod runner;

pub use backend::register;
pub use runner::KubernetesRunner;
