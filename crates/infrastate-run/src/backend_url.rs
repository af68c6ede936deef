//! The URLs of backends in a project.

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_storage::backend::{BackendUrl, OpenOptions, Registry};
use infrastate_storage::{Error, ErrorKind, Result};

/// The attributes of backends that hold a path.
const PATHS: [&str; 8] = [
    "config_path",
    "custom_ca_bundle",
    "keyring_file",
    "path",
    "root",
    "sslcert",
    "sslkey",
    "sslrootcert",
];

fn attributes(registry: &Registry, url: &BackendUrl) -> Result<BTreeMap<String, Value>> {
    url.config(&registry.backend(url.scheme())?.url_attributes(url)?)
}

/// The names of the attributes in `url` that are secrets.
pub(crate) fn secrets(registry: &Registry, url: &str) -> Result<Vec<String>> {
    let url: BackendUrl = url.parse()?;
    let schema = registry.backend(url.scheme())?.config_schema();
    let is_secret = |name: &String| schema.attribute(name).is_some_and(|known| known.is_secret());
    Ok(attributes(registry, &url)?.into_keys().filter(is_secret).collect())
}

/// Options that make the relative paths in a backend's `url` start from `directory`, as they do in
/// a file that names the backend.
pub fn from_directory(registry: &Registry, url: &str, directory: &Path) -> Result<OpenOptions> {
    let attributes = attributes(registry, &url.parse()?)?;
    let mut options = OpenOptions::new();
    for name in PATHS {
        let Some(path) = attributes.get(name).and_then(Value::as_str) else { continue };
        let is_backends_own = path.is_empty()
            || Path::new(path).starts_with("~")
            || (name == "sslrootcert" && path == "system")
            || (name == "path" && attributes.contains_key("root"));
        if !is_backends_own {
            let path = directory.join(path);
            let not_text = || Error::new(ErrorKind::Config, "the project's directory is not UTF-8");
            options = options.with_attribute(name, path.to_str().ok_or_else(not_text)?);
        }
    }
    Ok(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_from_the_working_directory_are_moved() {
        let moved = |query: &str| {
            let url = format!("memory:?{query}");
            format!("{:?}", from_directory(&Registry::new(), &url, Path::new("/site")).unwrap())
        };
        assert!(moved("path=a&sslkey=b&host=c").contains(r#"["path", "sslkey"]"#));
        assert!(moved("root=a&path=b").contains(r#"["root"]"#));
        assert!(moved("path=~/a&sslrootcert=system&keyring_file=").contains("[]"));
    }
}
