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
    asking: "docs/guides/asking.md",
    azurerm: "docs/reference/azurerm.md",
    backends: "docs/reference/backends.md",
    benchmarks: "docs/benchmarks.md",
    blocking: "docs/guides/blocking.md",
    cli: "docs/reference/cli.md",
    cloudnativepg: "docs/reference/cloudnativepg.md",
    comparison: "docs/comparison.md",
    consul: "docs/reference/consul.md",
    editing_state: "docs/guides/editing-state.md",
    embedding: "docs/guides/embedding.md",
    encrypted_state: "docs/guides/encrypted-state.md",
    fleet: "docs/guides/fleet.md",
    gcs: "docs/reference/gcs.md",
    glossary: "docs/reference/glossary.md",
    graph: "docs/guides/graph.md",
    history: "docs/guides/history.md",
    http_api: "docs/reference/http-api.md",
    in_place: "docs/guides/in-place.md",
    instances: "docs/guides/instances.md",
    kubernetes: "docs/guides/kubernetes.md",
    kubernetes_state: "docs/guides/kubernetes-state.md",
    layers: "docs/guides/layers.md",
    limits: "docs/reference/limits.md",
    lock_and_restore: "docs/tutorial/lock-and-restore.md",
    manifests: "docs/reference/manifests.md",
    migration_files: "docs/reference/migration-files.md",
    models: "docs/reference/models.md",
    native_protocol: "docs/reference/native-protocol.md",
    operations: "docs/guides/operations.md",
    pages: "docs/guides/pages.md",
    pass_outputs_on: "docs/tutorial/pass-outputs-on.md",
    project_file: "docs/reference/project-file.md",
    protection: "docs/protection.md",
    pulumi_state: "docs/guides/pulumi-state.md",
    pulumi_runner: "docs/guides/pulumi-runner.md",
    pulumi_units: "docs/reference/pulumi-units.md",
    repair: "docs/guides/repair.md",
    resolution: "docs/guides/resolution.md",
    sealing: "docs/guides/sealing.md",
    serving: "docs/guides/serving.md",
    storage: "docs/reference/storage.md",
    storage_format: "docs/reference/storage-format.md",
    store_a_state: "docs/tutorial/store-a-state.md",
    tables: "docs/reference/tables.md",
    temporal: "docs/reference/temporal.md",
    terraform_enterprise: "docs/reference/terraform-enterprise.md",
    through_a_server: "docs/guides/through-a-server.md",
    tofu_runner: "docs/guides/tofu-runner.md",
    tofu_s3: "docs/reference/tofu-s3.md",
    tofu_units: "docs/reference/tofu-units.md",
    unit_state: "docs/guides/unit-state.md",
    use_tofus_state: "docs/tutorial/use-tofus-state.md",
    values: "docs/reference/values.md",
    watching: "docs/guides/watching.md",
    workspaces: "docs/guides/workspaces.md",
    workspaces_api: "docs/reference/workspaces-api.md",
    writing_a_backend: "docs/guides/writing-a-backend.md",
    writing_an_in_place_backend: "docs/guides/writing-an-in-place-backend.md",
    writing_a_runner: "docs/guides/writing-a-runner.md",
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

    /// The lines of a page that are not in a code block.
    fn prose(text: &str) -> impl Iterator<Item = &str> {
        let mut in_code = false;
        text.lines().filter(move |line| {
            in_code ^= line.trim_start().starts_with("```");
            !in_code
        })
    }

    /// The anchor that GitHub gives each heading.
    fn anchors(text: &str) -> Vec<String> {
        let headings = prose(text).filter(|line| line.starts_with('#'));
        let is_kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
        headings
            .map(|line| line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-"))
            .map(|heading| heading.chars().filter(is_kept).collect())
            .collect()
    }

    #[test]
    fn anchors_come_from_headings_outside_code() {
        let page = "# tofu's state\n```sh\n# a comment\n```\n## What `--changed` looks at\n";
        assert_eq!(anchors(page), ["tofus-state", "what---changed-looks-at"]);
    }

    #[test]
    fn every_link_leads_to_a_file_and_a_heading() {
        let mut broken = Vec::new();
        for page in PAGES.iter().chain(&["CHANGELOG.md", "CONTRIBUTING.md"]) {
            let text = fs::read_to_string(path(page)).unwrap();
            let links = prose(&text).flat_map(|line| line.split("](").skip(1));
            for link in links.map(|rest| rest.split(')').next().unwrap()) {
                let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
                let target =
                    if file.is_empty() { path(page) } else { path(page).with_file_name(file) };
                let has_anchor =
                    || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.to_owned());
                let is_external = link.starts_with("https://") || link.starts_with("http://");
                if !(is_external || target.exists() && (anchor.is_empty() || has_anchor())) {
                    broken.push(format!("{page}: {link}"));
                }
            }
        }
        assert!(broken.is_empty(), "broken links: {broken:#?}");
    }
}
