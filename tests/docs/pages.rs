//! Makes a doctest of each Rust block in the README and the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    backends: "docs/reference/backends.md",
    benchmarks: "docs/benchmarks.md",
    cli: "docs/reference/cli.md",
    cloudnativepg: "docs/reference/cloudnativepg.md",
    comparison: "docs/comparison.md",
    embedding: "docs/guides/embedding.md",
    fleet: "docs/guides/fleet.md",
    graph: "docs/guides/graph.md",
    in_place: "docs/guides/in-place.md",
    instances: "docs/guides/instances.md",
    kubernetes: "docs/guides/kubernetes.md",
    limits: "docs/reference/limits.md",
    manifests: "docs/reference/manifests.md",
    models: "docs/reference/models.md",
    operations: "docs/guides/operations.md",
    project_file: "docs/reference/project-file.md",
    protection: "docs/protection.md",
    resolution: "docs/guides/resolution.md",
    serving: "docs/guides/serving.md",
    storage: "docs/reference/storage.md",
    storage_format: "docs/reference/storage-format.md",
    temporal: "docs/reference/temporal.md",
    tofu_runner: "docs/guides/tofu-runner.md",
    values: "docs/reference/values.md",
    writing_a_backend: "docs/guides/writing-a-backend.md",
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use super::PAGES;

    fn path(relative: &str) -> PathBuf {
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
    }

    fn pages_in(folder: &str) -> Vec<String> {
        let entries = fs::read_dir(path(folder)).unwrap();
        let names =
            entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
        names
            .flat_map(|name| if path(&name).is_dir() { pages_in(&name) } else { vec![name] })
            .collect()
    }

    #[test]
    fn every_page_is_tested_and_in_the_readme() {
        let readme = fs::read_to_string(path("README.md")).unwrap();
        for page in pages_in("docs") {
            assert!(PAGES.contains(&page.as_str()), "{page} is not tested");
            assert!(readme.contains(&format!("]({page})")), "{page} is not in the README");
        }
    }

    #[test]
    fn every_link_leads_to_a_file() {
        for page in PAGES {
            let text = fs::read_to_string(path(page)).unwrap();
            for rest in text.split("](").skip(1).filter(|rest| !rest.starts_with("http")) {
                let file = rest.split([')', '#']).next().unwrap();
                assert!(path(page).with_file_name("").join(file).exists(), "{page}: {file}");
            }
        }
    }
}
