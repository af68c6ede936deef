//! The configuration files of a directory, each parsed only if it is needed.

use std::cell::OnceCell;
use std::path::Path;

use infrastate_model::tofu::config::{Outline, Syntax, module_files};
use infrastate_storage::Result;

use super::syntax::Block;
use crate::directory::encryption::place::Place;
use crate::directory::record::{file_names, read_text};

pub(super) struct Module(Vec<File>);

struct File {
    name: String,
    text: String,
    syntax: Syntax,
    is_override: bool,
    parsed: OnceCell<Result<Block>>,
}

impl Module {
    pub(super) fn read(directory: &Path) -> Result<Self> {
        let (names, mut files) = (file_names(directory)?, Vec::new());
        for file in module_files(names.iter().map(String::as_str)) {
            let path = directory.join(file.name);
            if file.is_read_by_opentofu() {
                files.push(File {
                    name: path.display().to_string(),
                    text: read_text(&path)?.unwrap_or_default(),
                    syntax: file.syntax,
                    is_override: file.is_override,
                    parsed: OnceCell::new(),
                });
            }
        }
        Ok(Self(files))
    }

    /// The module's own block, and then those of its override files.
    pub(super) fn encryption_blocks(&self) -> Result<Vec<Block>> {
        let mut blocks: Vec<Block> = Vec::new();
        for file in &self.0 {
            for block in file.encryption_blocks()? {
                if let Some(first) = blocks.first().filter(|_| !file.is_override) {
                    let problem = format!("there is an `encryption` block at {} too", first.place);
                    return Err(block.place.fault(problem));
                }
                blocks.push(block);
            }
        }
        Ok(blocks)
    }

    /// The declarations of `name` that `pick` finds, in the order in which they apply.
    ///
    /// A file that cannot be parsed matters only if it could change the answer.
    pub(super) fn find<T>(&self, name: &str, pick: impl Fn(&Block) -> Option<T>) -> Result<Vec<T>> {
        let (mut found, mut fault) = (Vec::new(), None);
        for file in self.0.iter().filter(|file| file.text.contains(name)) {
            match file.parsed() {
                Ok(block) => found.extend(pick(block)),
                Err(error) if file.is_override => return Err(error),
                Err(error) => fault = Some(error),
            }
        }
        fault.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }
}

impl File {
    fn parsed(&self) -> Result<&Block> {
        let parse = || Block::parse(&self.name, &self.text, self.syntax, "file");
        self.parsed.get_or_init(parse).as_ref().map_err(Clone::clone)
    }

    fn encryption_blocks(&self) -> Result<Vec<Block>> {
        if !self.text.contains("encryption") {
            return Ok(Vec::new());
        }
        if self.syntax == Syntax::Json {
            let settings = self.parsed()?.children("terraform");
            return Ok(settings.flat_map(|block| block.children("encryption")).cloned().collect());
        }
        let mut outline = Outline::default();
        outline.read(&self.text, self.syntax);
        let mut blocks = Vec::new();
        for block in outline.settings.iter().filter(|block| block.kind == "encryption") {
            let line = block.line.unwrap_or(1);
            if block.body.is_empty() {
                return Err(Place::new(&self.name).at_line(line).fault("the block is not closed"));
            }
            let in_place = format!("{}encryption {}\n", "\n".repeat(line - 1), block.body);
            blocks.extend(Block::parse(&self.name, &in_place, self.syntax, "file")?.blocks);
        }
        Ok(blocks)
    }
}
