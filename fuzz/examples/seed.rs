//! Writes each target's seeds into `fuzz/corpus`, where cargo-fuzz looks for them.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    for target in infrastate_fuzz::TARGETS {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
        fs::create_dir_all(&corpus)?;
        for (nth, seed) in (target.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{nth}")), seed)?;
        }
    }
    Ok(())
}
