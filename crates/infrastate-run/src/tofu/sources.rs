//! The files that a root module consists of, and their fingerprint.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use infrastate_cty::Value;
use infrastate_model::tofu::config::{INTERPOLATION, Outline, Syntax, module_files};

use super::session::OVERRIDE_FILE;
use crate::program::files::{cannot, list};
use crate::program::tree::Tree;
use crate::{Error, Result};

pub(super) const LOCK_FILE: &str = ".terraform.lock.hcl";
pub(super) const LOCAL_STATE: &str = "terraform.tfstate";
pub(super) const UNSAVED_STATE: &str = "errored.tfstate";

/// A file that some text happens to name counts only up to this size.
const LARGEST_NAMED: u64 = 16 << 20;

/// What tools leave in a module, and is no part of it.
const LEFTOVERS: [&str; 8] = [
    ".terraform",
    ".terraform.tfstate.lock.info",
    ".terragrunt-cache",
    "terraform.tfstate.backup",
    "terraform.tfstate.d",
    LOCAL_STATE,
    OVERRIDE_FILE,
    UNSAVED_STATE,
];

/// A root module with the local modules that it calls. All paths are canonical.
#[derive(Debug)]
pub(super) struct Sources {
    pub(super) root: PathBuf,
    pub(super) outline: Outline,
    /// The directories of the root module and of the local modules that it reaches.
    modules: BTreeSet<PathBuf>,
    /// The `.tf` files of those modules, and their like.
    pub(super) configuration: Vec<PathBuf>,
    /// One of those that Terraform does not read, and that has no twin which it does.
    pub(super) opentofu_only: Option<PathBuf>,
    /// The files of values that a client reads without being told.
    pub(super) automatic_values: Vec<PathBuf>,
    pub(super) reads_remote_state: bool,
    /// Whether it calls a module that must be fetched.
    pub(super) has_remote_calls: bool,
    /// Whether variables may decide its backend or a module's source.
    pub(super) is_computed: bool,
    /// Files and directories outside the modules that the configuration names.
    named: BTreeSet<PathBuf>,
    /// Whether what it reads is not known: a module's source is computed, or a path may lead anywhere
    /// in a directory above the root.
    is_open: bool,
    ignored: Vec<PathBuf>,
}

impl Sources {
    /// Reads the module at `root`. Paths in `ignored`, from `root`, are no part of it.
    pub(super) fn find(root: &Path, ignored: &[PathBuf]) -> Result<Self> {
        let root = fs::canonicalize(root).map_err(cannot("read the module", root))?;
        let mut sources = Self {
            outline: Outline::default(),
            modules: BTreeSet::from([root.clone()]),
            configuration: Vec::new(),
            opentofu_only: None,
            automatic_values: Vec::new(),
            reads_remote_state: false,
            has_remote_calls: false,
            is_computed: false,
            named: BTreeSet::new(),
            is_open: false,
            ignored: ignored
                .iter()
                .filter_map(|path| root.join(path).canonicalize().ok())
                .collect(),
            root,
        };
        let mut pending = vec![sources.root.clone()];
        while let Some(module) = pending.pop() {
            let outline = sources.read_outline(&module)?;
            sources.is_computed |= outline.is_backend_computed && module == sources.root;
            sources.reads_remote_state |= outline.reads_remote_state;
            for source in &outline.calls {
                let is_local = source.starts_with(['.', '/', INTERPOLATION]);
                sources.has_remote_calls |= !source.starts_with('.');
                sources.is_computed |= source.contains(INTERPOLATION);
                if is_local && source.contains(INTERPOLATION) {
                    sources.is_open = true;
                } else if is_local
                    // The client reports one that is missing, with its line.
                    && let Ok(called) = module.join(source).canonicalize()
                    && called.is_dir()
                    && sources.modules.insert(called.clone())
                {
                    pending.push(called);
                }
            }
            for text in &outline.outside_paths {
                // A path is relative to its module through `path.module`, and otherwise to the root.
                for base in [module.clone(), sources.root.clone()] {
                    sources.note_path(&base, text, outline.calls.contains(text));
                }
            }
            if module == sources.root {
                sources.outline = outline;
            }
        }
        Ok(sources)
    }

    fn note_path(&mut self, base: &Path, text: &str, is_call: bool) {
        if !text.starts_with('.') {
            // Such as `${dirname(path.cwd)}/../x` or `format("%s/../x", path.module)`.
            self.is_open |= text.starts_with([INTERPOLATION, '%']) && text.contains("/..");
            return self.add_file(&base.join(text));
        }
        let whole = base.join(text).canonicalize().ok();
        let Some(path) = whole.or_else(|| base.join(fixed_directory(text)?).canonicalize().ok())
        else {
            return;
        };
        if !self.root.starts_with(&path) {
            self.named.insert(path);
        } else if path != self.root && !is_call {
            self.is_open = true;
        }
    }

    /// Counts a file that may be read, or whose name may be there by chance.
    fn add_file(&mut self, path: &Path) {
        // A file of the kernel's has no size, and reading it may never end.
        let is_fit = |it: fs::Metadata| it.is_file() && (1..=LARGEST_NAMED).contains(&it.len());
        let is_store = path.extension().is_some_and(|end| end == "db" || end == "sqlite");
        if path.metadata().is_ok_and(is_fit) && !is_store {
            self.named.extend(path.canonicalize());
        }
    }

    /// Counts the files that the texts in `value` name, from the root module.
    pub(super) fn add_files_named_in(&mut self, value: &Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if let Some(text) = value.as_str().filter(|text| text.contains('/')) {
                self.add_file(&self.root.join(text));
            }
            pending.extend(value.as_slice().into_iter().flatten());
            pending.extend(value.entries().map(|(_, part)| part));
        }
    }

    /// Counts a file of values, and the files that it names.
    pub(super) fn add_variable_file(&mut self, path: &Path) {
        self.named.extend(path.canonicalize());
        let mut values = Outline::default();
        values.read(&String::from_utf8_lossy(&fs::read(path).unwrap_or_default()), Syntax::Native);
        values.outside_paths.iter().for_each(|text| self.add_file(&self.root.join(text)));
    }

    fn read_outline(&mut self, module: &Path) -> Result<Outline> {
        let (mut outline, all) = (Outline::default(), list(module)?);
        for (name, path) in &all {
            let native = name.strip_suffix(".json").unwrap_or(name);
            if module == self.root
                && (native == "terraform.tfvars" || native.ends_with(".auto.tfvars"))
            {
                self.add_variable_file(path);
                self.automatic_values.push(path.clone());
            }
        }
        for file in module_files(all.keys().map(String::as_str)) {
            let path = &all[file.name];
            if file.name == OVERRIDE_FILE || path.is_dir() {
                continue;
            }
            // A link to nothing is an error here, as it is to the clients.
            let bytes = fs::read(path).map_err(cannot("read", path))?;
            outline.read(&String::from_utf8_lossy(&bytes), file.syntax);
            if file.is_opentofu_only && !file.has_twin {
                self.opentofu_only.get_or_insert_with(|| path.clone());
            }
            self.configuration.push(path.clone());
        }
        Ok(outline)
    }

    /// A hash of every file, which moving the whole tree does not change. `None` if the files are
    /// not known. Part of the stored format.
    pub(super) fn fingerprint(&self) -> Result<Option<String>> {
        if self.is_open {
            return Ok(None);
        }
        let tree = Tree { root: &self.root, ignored: &self.ignored, is_leftover };
        tree.fingerprint(self.modules.union(&self.named).cloned().collect()).map(Some)
    }
}

/// Whether a client reads a file of this name as configuration.
pub(super) fn is_configuration(name: &str) -> bool {
    name != OVERRIDE_FILE && !module_files([name]).is_empty()
}

/// With no configuration, a plan would destroy everything.
pub(super) fn has_configuration(module: &Path) -> Result<()> {
    if list(module)?.keys().any(|name| is_configuration(name)) {
        return Ok(());
    }
    Err(Error::failed(format_args!("{} has no .tf file", module.display())))
}

/// The directory before the first interpolation or wildcard of `path`, if it has one.
fn fixed_directory(path: &str) -> Option<&str> {
    let (fixed, _) = path.split_once([INTERPOLATION, '*', '?', '[', '{', '%'])?;
    fixed.rsplit_once('/').map(|(directory, _)| directory)
}

fn is_leftover(name: &str, is_file: bool) -> bool {
    LEFTOVERS.contains(&name) || (is_file && is_state(name))
}

fn is_state(name: &str) -> bool {
    let is_left_by_edit = name.ends_with(".backup") || name.ends_with(".receipt");
    name.ends_with(".tfstate") || (name.contains(".tfstate.") && is_left_by_edit)
}
