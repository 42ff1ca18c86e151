//! The `git` program, for the user's repository.

mod branches;
mod checkpoints;
mod commit;
mod error;
mod exclusions;
mod extensions;
mod forms;
mod head;
mod inner;
pub mod names;
mod parking;
mod repository;
mod supervision;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use checkpoints::Checkpoints;
pub use commit::{PreparedCommit, Uncommitted};
pub use error::GitError;
pub use exclusions::{Exclusion, Exclusions, Ignored};
pub use parking::Parking;
pub use repository::Repository;
pub use supervision::Supervision;
pub use worktree::Worktree;

use self::extensions::Extensions;
use self::supervision::Finished;
use crate::host::process::CommandSpec;
use crate::model::problem::FailureKind;

/// How long Ralph waits for a lock that another program holds.
pub const LOCK_WAIT: Duration = Duration::from_secs(60);
const LOCK_POLL: Duration = Duration::from_millis(200);
/// A repack must not start beneath the workers.
const NO_TIDYING: &str = "maintenance.auto=false";
const NO_HOOKS: &str = "core.hooksPath=.git/no-hooks";
/// Lets `git add` take a new file that lies outside a sparse checkout.
const NOT_SPARSE: &str = "core.sparseCheckout=false";
/// The user's settings that would make Ralph's commands do something else than they say.
const FIXED_SETTINGS: [&str; 3] =
    ["submodule.recurse=false", "rerere.enabled=false", "core.longpaths=true"];
/// These hold `index.lock` from their start, so a lock that one leaves when killed is its own.
const INDEX_WRITERS: [&str; 7] =
    ["add", "checkout", "merge", "reset", "restore", "switch", "update-index"];

/// Git, run in one folder.
#[derive(Clone)]
pub struct Git {
    pub supervision: Supervision,
    program: PathBuf,
    folder: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
    /// Each as `name=value`.
    settings: Vec<String>,
    /// The lock of the index that the commands work on, where that is not a throwaway copy.
    index_lock: Option<PathBuf>,
    /// The folder whose settings and hooks count, also for the commands run in its worktrees.
    origin: PathBuf,
    extensions: Arc<Mutex<Option<Extensions>>>,
}

impl Git {
    /// `None` if git is not installed.
    pub fn at(folder: &Path) -> Option<Self> {
        Some(Self::at_with(&which::which("git").ok()?, folder, Supervision::default()))
    }

    fn at_with(program: &Path, folder: &Path, supervision: Supervision) -> Self {
        Self {
            supervision,
            program: program.to_owned(),
            folder: folder.to_owned(),
            variables: Vec::new(),
            settings: Vec::new(),
            index_lock: None,
            origin: folder.to_owned(),
            extensions: Arc::default(),
        }
    }

    pub fn run(&self, args: &[&str]) -> Result<String, GitError> {
        Ok(names::from_bytes(&self.feed(args, b"")?).trim_end_matches(['\n', '\r']).to_owned())
    }

    pub fn has_identity(&self) -> bool {
        ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
            .iter()
            .all(|who| self.run(&["var", who]).is_ok())
    }

    /// The major and the minor number.
    pub fn version(&self) -> Option<(u32, u32)> {
        let answer = self.run(&["--version"]).ok()?;
        let found = crate::model::text::pattern!(r"([0-9]+)\.([0-9]+)").captures(&answer)?;
        found[1].parse().ok().zip(found[2].parse().ok())
    }

    /// Runs a command on these paths. With none it does nothing, where git would take them all.
    pub fn on_paths(&self, args: &[&str], paths: &[String]) -> Result<(), GitError> {
        if paths.is_empty() {
            return Ok(());
        }
        let args = [args, &["--pathspec-file-nul", "--pathspec-from-file=-"]].concat();
        self.feed(&args, &names::nul_terminated(paths)).map(drop)
    }

    /// Runs a command that ends each item of its output with a zero byte.
    fn paths(&self, args: &[&str]) -> Result<Vec<String>, GitError> {
        Ok(self.run(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    fn empty_tree(&self) -> Result<String, GitError> {
        self.run(&["hash-object", "-w", "-t", "tree", "--stdin"])
    }

    fn with_settings(&self, settings: &[&str]) -> Self {
        let mut git = self.clone();
        git.settings.extend(settings.iter().map(|&setting| setting.to_owned()));
        git
    }

    fn with_index(&self, index: &Path) -> Self {
        let mut git = Self { index_lock: None, ..self.clone() };
        git.variables.push(("GIT_INDEX_FILE", index.to_owned()));
        git
    }

    /// Where a file that git names is.
    fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(names::to_path(name))
    }

    /// The command as the user's hooks expect it, with nothing set for the sake of parsing.
    fn command(&self, args: &[&str]) -> CommandSpec {
        let settings = FIXED_SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        let mut program =
            CommandSpec::new(&self.program, settings.flat_map(|it| ["-c", it]), &self.folder);
        program.spares_git_daemons = true;
        program.add(args.iter().map(|arg| names::to_path(arg)));
        self.variables.iter().for_each(|(name, value)| program.set(name, value));
        program
    }

    fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let finished = self.output(args, input)?;
        if finished.succeeded() {
            Ok(finished.stdout)
        } else {
            Err(GitError::of_command(args, &finished.stderr))
        }
    }

    /// Runs the command, and again for as long as another program holds a lock that it needs.
    fn output(&self, args: &[&str], input: &[u8]) -> Result<Finished, GitError> {
        let began = Instant::now();
        loop {
            let finished = self.run_once(args, input)?;
            let is_transient = !finished.succeeded()
                && GitError::of_command(args, &finished.stderr).kind() == FailureKind::Transient;
            if (is_transient || finished.was_cancelled) && (self.supervision.give_up)() {
                return Err(GitError::Cancelled(error::verb(args)));
            }
            if !is_transient || began.elapsed() > LOCK_WAIT {
                return Ok(finished);
            }
            std::thread::sleep(LOCK_POLL);
        }
    }

    fn run_once(&self, args: &[&str], input: &[u8]) -> Result<Finished, GitError> {
        let mut program = self.command(args);
        // Some messages are parsed, and even `git status` must not rewrite the user's index.
        program.set("LC_ALL", "C");
        program.set("GIT_OPTIONAL_LOCKS", "0");
        program.set("GIT_LITERAL_PATHSPECS", "1");
        program.raw_stdout = true;
        let is_guarded = !extensions::is_inert(args)
            && self.with_extensions(|extensions| extensions.can_be_started_by(args));
        let finished = if is_guarded {
            self.supervision.run_guarded(program, input)
        } else {
            self.supervision.run_directly(&program, input)
        };
        let finished = finished.map_err(|error| GitError::of_command(args, &error.to_string()))?;
        if finished.was_killed && INDEX_WRITERS.contains(&&*error::verb(args)) {
            self.remove_index_lock();
        }
        if finished.timed_out {
            let limit = self.supervision.limit;
            return Err(GitError::TimedOut { verb: error::verb(args), limit });
        }
        Ok(finished)
    }

    fn remove_index_lock(&self) {
        if let Some(lock) = &self.index_lock {
            // Usually there is none.
            let _ = std::fs::remove_file(lock);
        }
    }

    fn with_extensions<T>(&self, ask: impl FnOnce(&Extensions) -> T) -> T {
        let mut known = self.extensions.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|extensions| !extensions.are_current());
        ask(known.get_or_insert_with(|| {
            // Outside a repository there are no hooks, and there may be no settings.
            let folder = self.origin.clone();
            let git = Self { folder, settings: Vec::new(), variables: Vec::new(), ..self.clone() };
            let answer = |args: &[&str]| git.run(args).unwrap_or_default();
            let top = git.path_of(&answer(&["rev-parse", "--show-cdup"]));
            let hooks = git.path_of(&answer(&["rev-parse", "--git-path", "hooks"]));
            Extensions::read(&top, &answer(&["config", "--list", "--show-origin", "-z"]), hooks)
        }))
    }
}

fn line_of(file: &Path) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.trim_end().to_owned())
}
