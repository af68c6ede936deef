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
    backends: "docs/backends.md",
    benchmarks: "docs/benchmarks.md",
    cli: "docs/cli.md",
    cloudnativepg: "docs/cloudnativepg.md",
    comparison: "docs/comparison.md",
    embedding: "docs/embedding.md",
    fleet: "docs/fleet.md",
    graph: "docs/graph.md",
    in_place: "docs/in-place.md",
    instances: "docs/instances.md",
    kubernetes: "docs/kubernetes.md",
    limits: "docs/limits.md",
    manifests: "docs/manifests.md",
    models: "docs/models.md",
    operations: "docs/operations.md",
    project_file: "docs/project-file.md",
    protection: "docs/protection.md",
    resolution: "docs/resolution.md",
    serving: "docs/serving.md",
    storage: "docs/storage.md",
    storage_format: "docs/storage-format.md",
    temporal: "docs/temporal.md",
    tofu_runner: "docs/tofu-runner.md",
    values: "docs/values.md",
    writing_a_backend: "docs/writing-a-backend.md",
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use super::PAGES;

    fn path(relative: &str) -> PathBuf {
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
    }

    #[test]
    fn every_page_is_tested_and_in_the_readme() {
        let readme = fs::read_to_string(path("README.md")).unwrap();
        for file in fs::read_dir(path("docs")).unwrap() {
            let page = format!("docs/{}", file.unwrap().file_name().display());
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
