//! The `git` program, for the user's repository.

mod branches;
mod checkpoints;
mod commit;
pub mod confinement;
mod error;
mod exclusions;
mod hook_config;
mod index;
mod inner;
mod metadata;
pub mod names;
mod origin;
pub mod parcels;
mod parking;
mod repository;
mod supervision;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use branches::Push;
pub use checkpoints::Checkpoints;
pub use commit::{PreparedCommit, StoredFiles};
pub use error::GitError;
pub use exclusions::{Exclusion, Exclusions, Ignored};
pub use origin::{Origin, PushTarget, commits_with_trailers};
pub use parking::{Parking, keep_on_ref};
pub use repository::{Repository, Uncommitted};
pub use supervision::Supervision;
pub use worktree::Worktree;

use self::hook_config::HookConfig;
use self::supervision::Finished;
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Role;
use crate::model::problem::FailureKind;

/// How long Ralph waits for a lock that another program holds.
pub const LOCK_WAIT: Duration = Duration::from_secs(60);
const LOCK_POLL: Duration = Duration::from_millis(200);
/// Keeps git from starting a repack while workers use the repository.
const NO_MAINTENANCE: &str = "maintenance.auto=false";
/// Names a folder that nobody can make.
const NO_HOOKS: &str =
    if cfg!(unix) { "core.hooksPath=/dev/null" } else { "core.hooksPath=.git/no-hooks" };
const NO_FILE_MONITOR: &str = "core.fsmonitor=false";
/// Lets `git add` take a new file that lies outside a sparse checkout.
const NOT_SPARSE: &str = "core.sparseCheckout=false";
/// Overrides the user's settings that would change what Ralph's commands do.
const FIXED_SETTINGS: [&str; 3] =
    ["submodule.recurse=false", "rerere.enabled=false", "core.longpaths=true"];
/// These hold `index.lock` from their start, so a lock left after one is killed is safe to remove.
const INDEX_WRITERS: [&str; 7] =
    ["add", "checkout", "merge", "reset", "restore", "switch", "update-index"];
/// The mode of an index entry that links to another repository.
const GITLINK: &str = "160000";
const UNTRACKED: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

/// Git, run in one folder.
#[derive(Clone)]
pub struct Git {
    pub supervision: Supervision,
    program: PathBuf,
    folder: PathBuf,
    env: Vec<(&'static str, PathBuf)>,
    /// Each as `name=value`.
    settings: Vec<String>,
    /// The lock file of the index that the commands work on, unless that is a temporary copy.
    index_lock: Option<PathBuf>,
    /// The folder whose settings and hooks count, also for the commands run in its worktrees.
    origin: PathBuf,
    hook_config: Arc<Mutex<Option<HookConfig>>>,
}

impl Git {
    /// `None` if git is not installed.
    pub fn at(folder: &Path) -> Option<Self> {
        Some(Self::new(&confinement::find_program("git", folder)?, folder, Supervision::default()))
    }

    fn new(program: &Path, folder: &Path, supervision: Supervision) -> Self {
        Self {
            supervision,
            program: program.to_owned(),
            folder: folder.to_owned(),
            env: Vec::new(),
            settings: Vec::new(),
            index_lock: None,
            origin: folder.to_owned(),
            hook_config: Arc::default(),
        }
    }

    /// Runs a command, and returns its output without the final newline.
    pub fn run(&self, args: &[&str]) -> Result<String, GitError> {
        Ok(names::from_bytes(&self.feed(args, b"")?).trim_end_matches(['\n', '\r']).to_owned())
    }

    /// Returns the id of the commit or other object that `name` stands for, if there is one.
    fn id_of(&self, name: &str) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", name]).ok()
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

    /// Runs a command on these paths. With no paths it does nothing, where git would take them all.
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

    /// Sets these paths in the index to their versions in `source`.
    fn reset(&self, source: &str, paths: &[String]) -> Result<(), GitError> {
        self.on_paths(&["reset", "--quiet", source], paths)
    }

    /// Sets these paths, in the index and on disk, to their versions in `source`.
    fn restore(&self, source: &str, paths: &[String]) -> Result<(), GitError> {
        self.on_paths(&["restore", "--source", source, "--staged", "--worktree"], paths)
    }

    fn merge(&self, args: &[&str]) -> Result<(), GitError> {
        let merge = ["merge", "--quiet", "--no-autostash", "--no-verify-signatures"];
        self.run(&[&merge, args].concat()).map(drop)
    }

    /// The paths that differ between the two trees with which `args` ends.
    fn diff_tree(&self, args: &[&str]) -> Result<Vec<String>, GitError> {
        self.paths(&[&["diff-tree", "-r", "-z", "--name-only", "--no-renames"], args].concat())
    }

    fn status(&self, flags: &[&str]) -> Result<Vec<String>, GitError> {
        let status = ["status", "-z", "--no-renames", "--untracked-files=all"];
        self.paths(&[&status, flags, &["--", "."]].concat())
    }

    fn untracked(&self) -> Result<Vec<String>, GitError> {
        self.paths(&UNTRACKED)
    }

    /// Lists the ignored files among these paths, in batches that fit a command line.
    fn ignored_among(
        &self,
        paths: &[String],
    ) -> impl Iterator<Item = Result<Vec<String>, GitError>> {
        paths.chunks(100).map(|batch| {
            let batch: Vec<_> = batch.iter().map(String::as_str).collect();
            self.paths(&[&UNTRACKED[..], &["--ignored", "--"], &batch].concat())
        })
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
        git.env.push(("GIT_INDEX_FILE", index.to_owned()));
        git
    }

    /// The path on disk of a file that git names.
    fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(names::to_path(name))
    }

    /// The command as the user's hooks expect it, with nothing set for the sake of parsing.
    fn command(&self, args: &[&str]) -> CommandSpec {
        let settings = FIXED_SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        let settings = settings.flat_map(|setting| ["-c", setting]);
        let mut program = CommandSpec::new(&self.program, settings, &self.folder);
        program.spares_git_daemons = true;
        program.add(args.iter().map(|arg| names::to_path(arg)));
        for (name, value) in &self.env {
            program.set(name, value);
        }
        program.needs.writes = self.own_files();
        program
    }

    /// Runs a command with `input` on standard input, and returns its output if it succeeds.
    fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let finished = self.output(args, input)?;
        if finished.succeeded() {
            Ok(finished.stdout)
        } else {
            Err(GitError::from_stderr(args, &finished.stderr))
        }
    }

    /// Runs a command, and retries while another program holds a lock that the command needs.
    fn output(&self, args: &[&str], input: &[u8]) -> Result<Finished, GitError> {
        let began = Instant::now();
        loop {
            let finished = self.run_once(args, input)?;
            let is_transient = !finished.succeeded()
                && GitError::from_stderr(args, &finished.stderr).kind() == FailureKind::Transient;
            if (is_transient || finished.was_cancelled) && (self.supervision.should_cancel)() {
                return Err(GitError::Cancelled(error::verb(args)));
            }
            if !is_transient || began.elapsed() > LOCK_WAIT {
                return Ok(finished);
            }
            std::thread::sleep(LOCK_POLL);
        }
    }

    fn run_once(&self, args: &[&str], input: &[u8]) -> Result<Finished, GitError> {
        let is_guarded = !hook_config::is_inert(args)
            && self.with_hook_config(|config| config.can_be_started_by(args));
        let (mut program, supervision) = confinement::confine(self, args, is_guarded);
        // Some messages are parsed, and even `git status` must not rewrite the user's index.
        program.set("LC_ALL", "C");
        program.set("GIT_OPTIONAL_LOCKS", "0");
        program.set("GIT_LITERAL_PATHSPECS", "1");
        program.raw_stdout = true;
        let is_inside =
            supervision.scope.sandbox.is_some() && !matches!(program.needs.role, Role::Snapshot);
        let finished = if is_guarded || is_inside {
            supervision.run_guarded(program, input)
        } else {
            supervision.run_directly(&program, input)
        };
        let finished = finished.map_err(|error| GitError::from_stderr(args, &error.to_string()))?;
        if finished.was_killed
            && INDEX_WRITERS.contains(&&*error::verb(args))
            && let Some(lock) = &self.index_lock
        {
            // Usually there is no lock left to remove.
            let _ = std::fs::remove_file(lock);
        }
        if finished.timed_out {
            let limit = self.supervision.limit;
            return Err(GitError::TimedOut { verb: error::verb(args), limit });
        }
        Ok(finished)
    }

    fn with_hook_config<T>(&self, ask: impl FnOnce(&HookConfig) -> T) -> T {
        let mut known = self.hook_config.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|config| !config.is_current());
        ask(known.get_or_insert_with(|| {
            // Outside a repository there are no hooks, and there may be no settings.
            let folder = self.origin.clone();
            let git = Self { folder, settings: Vec::new(), env: Vec::new(), ..self.clone() };
            let answer = |args: &[&str]| git.run(args).unwrap_or_default();
            let top = git.path_of(&answer(&["rev-parse", "--show-cdup"]));
            let hooks = git.path_of(&answer(&["rev-parse", "--git-path", "hooks"]));
            HookConfig::read(&top, &answer(&["config", "--list", "--show-origin", "-z"]), hooks)
        }))
    }

    fn is_sandboxed(&self) -> bool {
        self.supervision.scope.sandbox.is_some()
    }

    /// The folders of the index and the objects that this git has in place of the repository's.
    fn own_files(&self) -> Vec<PathBuf> {
        let folder = |(name, path): &(&str, PathBuf)| match *name {
            "GIT_INDEX_FILE" => path.parent().map(Path::to_owned),
            _ => Some(path.clone()),
        };
        self.env.iter().filter_map(folder).collect()
    }

    /// Where to put a temporary file that git is to read or write.
    fn scratch(&self) -> PathBuf {
        self.supervision
            .scope
            .sandbox
            .as_ref()
            .map_or_else(std::env::temp_dir, |sandbox| sandbox.scratch())
    }
}

fn read_line(file: &Path) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.trim_end().to_owned())
}
