//! A full disk and a read-only directory, on each backend that keeps local files.
//!
//! A limit on the size of files stands in for the full disk, since that needs no privilege. Root is
//! not bound by permissions, so its runs in a read-only directory are made as another user.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{BINARY, Ran, Sandbox, state};

const SQLITE: &str = "sqlite://store/state.db";
const FILE: &str = "file://store";
const LOCAL: &str = "tofu+local://store";
const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, Debug)]
enum Obstacle {
    /// No file can grow beyond this many blocks of `ulimit`.
    Room(u32),
    ReadOnly,
}

impl Obstacle {
    fn cause(self) -> &'static str {
        match self {
            Self::Room(_) => "File too large",
            Self::ReadOnly => "Permission denied",
        }
    }
}

/// Serials 1 and 2 of `shop default`, in the directory `store`.
struct Site {
    sandbox: Sandbox,
    backend: &'static str,
}

impl Site {
    fn new(backend: &'static str) -> Self {
        let site = Self { sandbox: Sandbox::new(), backend };
        fs::create_dir(site.store()).unwrap();
        for serial in 1..=3 {
            site.sandbox.write(&format!("{serial}.json"), state(serial));
        }
        site.ok("push shop default 1.json");
        site.ok("push shop default 2.json");
        site
    }

    fn store(&self) -> PathBuf {
        self.sandbox.path().join("store")
    }

    /// The words of `line`, on our backend unless it names one.
    fn args<'a>(&self, line: &'a str) -> Vec<&'a str> {
        let backend = (!line.starts_with("--backend")).then_some(["--backend", self.backend]);
        backend.into_iter().flatten().chain(line.split(' ')).collect()
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.sandbox.ok(&self.args(line))
    }

    fn run_against(&self, obstacle: Obstacle, line: &str) -> Ran {
        let usual = self.sandbox.command(&self.args(line));
        let mut command = match obstacle {
            Obstacle::Room(blocks) => {
                let mut shell = Command::new("sh");
                let script = format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$0" "$@""#);
                shell.args(["-c", &script, BINARY]);
                shell
            }
            Obstacle::ReadOnly => self.unprivileged(),
        };
        command.args(usual.get_args()).current_dir(self.sandbox.path());
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        self.set_store_writable(!matches!(obstacle, Obstacle::ReadOnly));
        let ran = Ran::of(&mut command);
        self.set_store_writable(true);
        ran
    }

    fn unprivileged(&self) -> Command {
        if !rustix::process::geteuid().is_root() {
            return Command::new(BINARY);
        }
        for path in paths(self.sandbox.path()).iter().filter(|path| !path.ends_with("binary")) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // The build may be under a directory that only root can enter. A copy is made by another
        // process, since a file that one of our children inherits open cannot be run.
        let binary = self.sandbox.path().join("binary");
        if !binary.exists() && fs::hard_link(BINARY, &binary).is_err() {
            assert!(Command::new("cp").arg(BINARY).arg(&binary).status().unwrap().success());
        }
        let mut command = Command::new(binary);
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    /// A read-only directory does not protect the files in it, which tofu's backend overwrites.
    fn set_store_writable(&self, is_writable: bool) {
        let mode = if is_writable { 0o700 } else { 0o500 };
        for directory in paths(&self.store()).iter().filter(|path| path.is_dir()) {
            fs::set_permissions(directory, Permissions::from_mode(mode)).unwrap();
        }
    }

    /// Without SQLite's own WAL files, unless they hold something.
    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = paths(&self.store()).into_iter().filter(|path| path.is_file());
        let files = files.map(|path| (path.clone(), fs::read(path).unwrap()));
        let is_idle = |path: &Path, bytes: &[u8]| {
            path.ends_with("state.db-shm") || (path.ends_with("state.db-wal") && bytes.is_empty())
        };
        files.filter(|(path, bytes)| !is_idle(path, bytes)).collect()
    }

    #[track_caller]
    fn assert_refused(&self, obstacle: Obstacle, line: &str) -> String {
        let ran = self.run_against(obstacle, line);
        let place = self.store().canonicalize().unwrap();
        let is_named = |text| ran.stderr.contains(text);
        assert!(
            ran.code == Some(1) && is_named(obstacle.cause()) && is_named(place.to_str().unwrap()),
            "{} {obstacle:?} {line}: {ran:#?}",
            self.backend
        );
        ran.stderr
    }

    /// Leaves the lock of a process that was killed.
    fn leave_lock(&self, stack: &str) {
        let args = ["--backend", self.backend, "lock", "shop", stack, "--", "sh", "-c"];
        assert_eq!(self.sandbox.run(&[&args[..], &["kill -9 $PPID"]].concat()).code, None);
    }
}

/// `top` and all below it.
fn paths(top: &Path) -> Vec<PathBuf> {
    let below = fs::read_dir(top).into_iter().flatten();
    below.flat_map(|entry| paths(&entry.unwrap().path())).chain([top.to_owned()]).collect()
}

fn nothing_changes_and_all_can_be_read(backend: &'static str, obstacle: Obstacle) {
    let site = Site::new(backend);
    let mut changes =
        vec!["push shop default 3.json", "push shop new 1.json", "lock shop default -- true"];
    // A copy does without the lock only where it has no right to take one.
    if matches!(obstacle, Obstacle::Room(_)) {
        changes.push("copy shop default --to memory:");
    }
    if backend != LOCAL {
        site.leave_lock("held");
        site.ok("list");
        changes.extend([
            "unlock shop held --force",
            "restore shop default 1",
            "prune shop default --keep 1",
        ]);
    }
    let before = site.files();
    for line in &changes {
        site.assert_refused(obstacle, line);
        assert!(site.files() == before, "{line}: {:#?}", site.files().keys());
    }
    let pulled = site.run_against(obstacle, "pull shop default");
    assert_eq!((pulled.code, &pulled.stdout), (Some(0), &state(2)), "{pulled:#?}");
    let line = format!("--backend {backend}?read_only=true copy shop default --to memory:");
    let copied = site.run_against(obstacle, &line);
    assert!(copied.stdout.starts_with("copied state shop/default"), "{copied:#?}");
    assert!(site.files() == before);

    for line in changes {
        site.ok(line);
    }
}

#[test]
fn a_full_disk_changes_nothing_and_can_be_read() {
    for backend in [SQLITE, FILE, LOCAL] {
        nothing_changes_and_all_can_be_read(backend, Obstacle::Room(0));
    }
}

#[test]
fn a_read_only_directory_changes_nothing_and_can_be_read() {
    for backend in [SQLITE, FILE, LOCAL] {
        nothing_changes_and_all_can_be_read(backend, Obstacle::ReadOnly);
    }
}

/// About 400 kB that compress to no less than half.
fn large_state() -> String {
    let mut noise = 1_u64;
    let words = (0..25_000).map(|_| {
        noise = (noise ^ (noise >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        format!("{noise:016x}")
    });
    state(3).replace("secret-3", &words.collect::<String>())
}

#[test]
fn a_disk_that_fills_in_mid_write_leaves_the_last_state_and_no_lock() {
    let obstacle = Obstacle::Room(96);
    for backend in [SQLITE, FILE, LOCAL] {
        let site = Site::new(backend);
        site.sandbox.write("large.json", large_state());
        site.ok("--backend file://source push shop copied large.json");
        let source = "--backend file://source?read_only=true";
        let copy = format!("{source} copy shop copied --to {backend}");
        for line in ["push shop default large.json", &copy] {
            site.assert_refused(obstacle, line);
        }

        assert_eq!(site.ok("pull shop default"), state(2));
        let is_stray =
            |path: &&PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with('.');
        assert_eq!(site.files().keys().find(is_stray), None, "{backend}");
        for stack in ["default", "copied"] {
            site.ok(&format!("lock shop {stack} -- true"));
        }
        site.ok("push shop default large.json");
        site.ok(&copy);
        assert!(site.ok("pull shop copied") == large_state());
    }
}

#[test]
fn a_database_that_cannot_be_created_leaves_no_file() {
    for obstacle in [Obstacle::Room(0), Obstacle::Room(8), Obstacle::ReadOnly] {
        let site = Site::new(SQLITE);
        fs::remove_file(site.store().join("state.db")).unwrap();
        site.assert_refused(obstacle, "push shop default 1.json");
        assert_eq!(site.store().read_dir().unwrap().count(), 0);
        site.ok("push shop default 1.json");
    }
}

#[test]
fn a_read_only_copy_of_a_database_never_passes_over_its_journal() {
    let site = Site::new(SQLITE);
    site.leave_lock("default");
    let listed = site.run_against(Obstacle::ReadOnly, "list");
    assert!(listed.stdout.contains("alice"), "{listed:#?}");

    site.leave_lock("other");
    fs::remove_file(site.store().join("state.db-shm")).unwrap();
    site.assert_refused(Obstacle::ReadOnly, "list");
}

#[test]
fn a_tilde_that_no_shell_expanded_makes_no_directory() {
    let site = Site::new(SQLITE);
    for backend in ["sqlite://~/state.db", "file://~/states", "file://~", "tofu+local://~"] {
        let line = format!("--backend {backend} push shop default 1.json");
        assert!(site.sandbox.refused(&site.args(&line)).contains("is not expanded"), "{backend}");
    }
    assert!(!site.sandbox.path().join("~").exists());
    site.ok("--backend file://./~ push shop default 1.json");
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let site = Site::new(SQLITE);
    for line in ["pull shop default", "list", "history shop default --json"] {
        let mut command = site.sandbox.command(&site.args(line));
        let ran = Ran::of(command.stdout(File::options().write(true).open("/dev/full").unwrap()));
        assert_eq!(ran.code, Some(1), "{line}");
        assert!(ran.stderr.contains("cannot write the result: No space left"), "{ran:#?}");
    }
}

/// The directory has room for a small file, and only the journal is refused.
#[test]
fn a_journal_that_outgrows_a_limit_gives_the_systems_reason() {
    let site = Site::new(SQLITE);
    site.sandbox.write("large.json", large_state());
    site.assert_refused(Obstacle::Room(160), "push shop default large.json");
}

#[test]
fn a_copy_that_fills_the_disk_in_mid_history_leaves_no_old_state_and_no_lock() {
    for backend in [SQLITE, FILE] {
        let site = Site::new(backend);
        site.sandbox.write("large.json", large_state());
        for file in ["1.json", "large.json"] {
            site.ok(&format!("--backend file://source push shop copied {file}"));
        }
        let copy = format!("--backend file://source?read_only=true copy --to {backend}");
        assert!(site.assert_refused(Obstacle::Room(320), &copy).contains("stays empty"));
        assert!(site.sandbox.refused(&site.args("pull shop copied")).contains("there is no state"));
        site.ok("lock shop copied -- true");
        site.ok(&copy);
        assert!(site.ok("pull shop copied") == large_state());
    }
}
