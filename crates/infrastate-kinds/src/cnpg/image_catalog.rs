//! The ImageCatalog and ClusterImageCatalog kinds.

use std::collections::HashSet;

use super::{API_VERSION, SCHEMA};
use crate::define::{Node, Report, kind, model};
use crate::manifest::Readiness;

kind! {
    /// Images that the Clusters and Poolers of one namespace choose from.
    ///
    /// It has no status, so it is ready as soon as it exists.
    pub struct ImageCatalog {
        required {
            /// The images.
            spec: ImageCatalogSpec,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: |_| readiness(),
}

kind! {
    /// An [`ImageCatalog`] for all namespaces. The API server ignores a namespace on it.
    pub struct ClusterImageCatalog {
        required {
            /// The images.
            spec: ImageCatalogSpec,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: |_| readiness(),
}

model! {
    /// The images of a catalog.
    pub struct ImageCatalogSpec {
        required {
            /// One to eight images of PostgreSQL, each for another major version.
            images: Vec<CatalogImage>,
        }
        lists {
            /// Up to 32 images of other programs, such as PgBouncer.
            component_images / with_component_images: ComponentImage,
        }
    }
}

model! {
    /// The image for one major version of PostgreSQL.
    pub struct CatalogImage {
        required {
            /// The major version, from 10.
            major: i64,
            /// The image.
            image: String,
        }
        lists {
            /// Extensions that come as images of their own.
            extensions / with_extensions: CatalogExtension,
        }
    }
}

model! {
    /// An extension that is mounted from an image. Its search paths and variables are unmodelled.
    pub struct CatalogExtension {
        required {
            /// The extension's name.
            name: String,
        }
        optional {
            /// Where it comes from.
            image / with_image: ExtensionImage,
        }
    }
}

model! {
    /// The image of a [`CatalogExtension`].
    #[derive(Default)]
    pub struct ExtensionImage {
        optional {
            /// The image's name, with its tag or digest.
            reference / with_reference: String,
            /// When the image is pulled.
            pull_policy / with_pull_policy: super::PullPolicy,
        }
    }
}

model! {
    /// The image of a program other than PostgreSQL.
    pub struct ComponentImage {
        required {
            /// The key by which a Pooler asks for it.
            key: String,
            /// The image.
            image: String,
        }
    }
}

fn readiness() -> Readiness {
    Readiness::ready("a catalog is in use as soon as it exists")
}

fn check(root: &Node<'_>, report: &mut Report) {
    let (images, mut seen) = (root.at("spec.images"), HashSet::new());
    for major in images.items().filter_map(|image| image.get("major").as_i64()) {
        if !seen.insert(major) {
            let message = format!("PostgreSQL {major} is listed twice");
            report.error(&images, message, "keep one image for each major version");
        }
    }
}
