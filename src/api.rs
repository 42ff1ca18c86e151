//! Ralph for Rust programs: create a project, start a run, and read its status.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

/// The installed `ralph` command. Each method runs it, so a run outlives the calling program.
///
/// ```no_run
#[doc = include_str!("../docs/overnight.rs")]
/// # fn main() {}
/// ```
#[derive(Debug, Clone)]
pub struct Ralph {
    program: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

/// Who turns a description into stories.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Planner {
    /// The agent, with the `plan_model` setting. This is a paid call.
    Agent,
    /// Ralph itself, from the description's own list.
    Offline,
}

/// The status of a project and its latest run.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// idle, running, waiting, paused, complete, halted, limit, interrupted or error.
    pub state: String,
    /// The reason for `state`, for people to read.
    pub reason: String,
    /// The run's process id, while it is running.
    pub pid: Option<u32>,
    /// The total cost of the calls that reported a cost.
    pub cost_usd: f64,
    /// The stories that are done.
    pub complete: Vec<Story>,
    /// The stories that are not done, including the parked ones.
    pub incomplete: Vec<Story>,
    /// The stories that were given up or skipped.
    pub parked: Vec<Story>,
    /// The last lines of `progress.txt`, oldest first.
    pub learnings: Vec<String>,
}

/// One story of the plan.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Story {
    /// The id that `ralph skip` and `ralph retry` accept.
    pub id: String,
    /// The title, on one line.
    pub title: String,
}

/// Why a method failed, usually as the `ralph` command reported it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Ralph {
    /// `program` is the command's path, or just `"ralph"` for the one on PATH.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        // Commands run in the project's folder, where a relative path would lead elsewhere.
        let has_folder = program.components().count() > 1;
        let absolute = if has_folder { std::path::absolute(&program).ok() } else { None };
        Self { program: absolute.unwrap_or(program), variables: Vec::new() }
    }

    /// Sets an environment variable for every command. Each setting has a variable, such as
    /// `RALPH_MAX_COST_USD`.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Makes a project of stories in the folder, and commits it, as `ralph create` does.
    pub fn create(&self, folder: &Path, description: &str, planner: Planner) -> Result<(), Error> {
        let offline = (planner == Planner::Offline).then_some("--offline".as_ref());
        let args = ["--".as_ref(), folder.as_os_str(), description.as_ref()];
        let args: Vec<&OsStr> =
            ["create".as_ref()].into_iter().chain(offline).chain(args).collect();
        self.run(Path::new("."), &args, &[]).map(drop)
    }

    /// Starts a run in the background, and returns once it is under way, or already over.
    pub fn start(&self, folder: &Path, max_loops: u32) -> Result<(), Error> {
        let args = ["run", "--background", &format!("--max-loops={max_loops}")].map(OsString::from);
        self.run(folder, &args, &[3, 4]).map(drop)
    }

    /// Reads the project's status, as `ralph status --json` does.
    pub fn status(&self, folder: &Path) -> Result<Status, Error> {
        let answer = self.run(folder, &["status", "--json"], &[])?;
        serde_json::from_slice(&answer).map_err(|error| {
            Error(format!("{} gave no status of ours: {error}", self.program.display()))
        })
    }

    /// `endings` are exit codes that say how a run ended, and do not mean that the command failed.
    fn run(
        &self,
        folder: &Path,
        args: &[impl AsRef<OsStr>],
        endings: &[i32],
    ) -> Result<Vec<u8>, Error> {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(folder).envs(self.variables.clone()).stdin(Stdio::null());
        let output = command.output().map_err(|error| {
            Error(format!("cannot run {} in {}: {error}", self.program.display(), folder.display()))
        })?;
        if output.status.code().is_some_and(|code| code == 0 || endings.contains(&code)) {
            return Ok(output.stdout);
        }
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        Err(Error(String::from_utf8_lossy(said).trim().trim_start_matches("error: ").to_owned()))
    }
}
