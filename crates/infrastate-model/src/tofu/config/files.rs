//! Which files of a directory are configuration.

use std::collections::BTreeSet;

/// The two ways to write a configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "HCL has these two")]
pub enum Syntax {
    /// A `.tf` or `.tofu` file.
    Native,
    /// A `.tf.json` or `.tofu.json` file.
    Json,
}

/// A configuration file of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModuleFile<'a> {
    /// The name in the directory.
    pub name: &'a str,
    /// How the file is written.
    pub syntax: Syntax,
    /// Whether its blocks replace those of the other files, as in `override.tf`.
    pub is_override: bool,
    /// Whether it is a `.tofu` file, which Terraform does not read.
    pub is_opentofu_only: bool,
    /// Whether both `x.tf` and `x.tofu` exist. OpenTofu then reads only `x.tofu`.
    pub has_twin: bool,
}

impl ModuleFile<'_> {
    /// Whether OpenTofu reads the file.
    pub fn is_read_by_opentofu(&self) -> bool {
        self.is_opentofu_only || !self.has_twin
    }
}

/// The configuration files among the file `names` of one directory, in the order in which the
/// clients load them: by name, with override files last.
pub fn module_files<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<ModuleFile<'a>> {
    let names: BTreeSet<&str> = names.into_iter().filter(|name| !name.starts_with('.')).collect();
    let describe = |name: &'a str| {
        let native = name.strip_suffix(".json").unwrap_or(name);
        let json = &name[native.len()..];
        let (stem, twin) = match native.rsplit_once('.')? {
            (stem, "tf") => (stem, "tofu"),
            (stem, "tofu") => (stem, "tf"),
            _ => return None,
        };
        Some(ModuleFile {
            name,
            syntax: if json.is_empty() { Syntax::Native } else { Syntax::Json },
            is_override: stem == "override" || stem.ends_with("_override"),
            is_opentofu_only: twin == "tf",
            has_twin: names.contains(format!("{stem}.{twin}{json}").as_str()),
        })
    };
    let mut files: Vec<_> = names.iter().copied().filter_map(describe).collect();
    files.sort_by_key(|file| file.is_override);
    files
}

#[cfg(test)]
mod tests {
    use super::module_files;

    #[test]
    fn opentofu_reads_overrides_last_and_one_of_two_twins() {
        let names = "z.tf a_override.tf .x.tf m.tf m.tofu m.tf.json v.tfvars x.json m.tf~";
        let read = module_files(names.split(' ')).into_iter().filter(|it| it.is_read_by_opentofu());
        let read: Vec<_> = read.map(|file| file.name).collect();
        assert_eq!(read, ["m.tf.json", "m.tofu", "z.tf", "a_override.tf"]);
    }
}
