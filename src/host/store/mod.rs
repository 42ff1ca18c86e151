//! What Ralph keeps, in the user's state folder, where an agent's tidying cannot reach it.
//!
//! ```text
//! accounts/ledger.jsonl          launches and provider limits, of all projects
//! projects/<name>-<hash>/
//!     runs/<n>.jsonl             one run's journal, with a summary beside a long one
//!     kept/, checkpoints/        copies of the prompt, plan and settings; snapshots of the tree
//!     results/, swapped/         the result of each test; the agent's files during a recheck
//!     revert/                    the files as they were, while `ralph revert` runs the gates
//!     task-ids/                  the id of each task of a checklist
//!     inbox/                     requests to a running Ralph
//!     workers/<n>/tree/          a worker's git worktree, beside its own kept/
//!     worktrees/<branch>/tree/   the git worktree of a `--worktree` run, beside its logs and reports
//!     sandbox/                   its package caches, and the files that it is watching
//!     run.lock, children.lock
//! ```

pub mod inbox;
pub mod journal;
pub mod ledger;
mod lines;
pub mod lock;
pub mod objects;
mod summary;
pub mod task_ids;

use std::path::{Path, PathBuf};

use crate::engine::RunState;
use crate::host::files::{self, Context, FileError};
use crate::host::{clock, platform};
use crate::model::plan::{Plan, PlanFiles};
use crate::model::problem::Problem;
use crate::model::units::ContentId;

/// The user's state folder.
#[derive(Debug, Clone)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn locate() -> Result<Self, Problem> {
        if let Some(chosen) = std::env::var_os("RALPH_HOME").filter(|path| !path.is_empty()) {
            return Ok(Self(std::path::absolute(&chosen).to("find", Path::new(&chosen))?));
        }
        let folders = directories::ProjectDirs::from("", "", "ralph").ok_or_else(|| {
            let cause = "there is no home folder to keep Ralph's state in";
            Problem::setup(cause, "Set RALPH_HOME to a folder")
        })?;
        Ok(Self(folders.state_dir().unwrap_or(folders.data_local_dir()).to_owned()))
    }

    pub fn project(&self, root: &Path) -> Store {
        let id = ContentId::of(root.as_os_str().as_encoded_bytes()).0[..12].to_owned();
        let name: String =
            files::name_of(root).chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        let folder = self.0.join("projects").join(format!("{name}-{id}"));
        Store { folder, id, home: self.clone() }
    }

    /// Every project that has had a run.
    pub fn projects(&self) -> Vec<Store> {
        let store = |folder: PathBuf| {
            let id = files::name_of(&folder).rsplit('-').next()?.to_owned();
            folder.join("runs").exists().then(|| Store { folder, id, home: self.clone() })
        };
        files::entries(&self.0.join("projects")).into_iter().filter_map(store).collect()
    }
}

/// One project's part of the state folder.
#[derive(Debug, Clone)]
pub struct Store {
    pub folder: PathBuf,
    pub id: String,
    pub home: Home,
}

impl Store {
    pub fn create(&self) -> Result<(), FileError> {
        for folder in [&self.folder, &self.home.0.join("accounts")] {
            platform::create_private_folder(folder).to("create", folder)?;
            // The state folder may itself lie inside a project.
            files::create(&folder.join(".gitignore"), b"*\n")?;
        }
        platform::create_private_folder(&self.path("inbox")).to("create", &self.path("inbox"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn copies(&self) -> objects::Objects {
        objects::Objects(self.path("kept"))
    }

    /// The result of each test of a gate's run.
    pub fn test_results(&self) -> objects::Objects {
        objects::Objects(self.path("results"))
    }

    /// Copies a file that is about to be overwritten into this folder. Returns the copy's path.
    pub fn save_rejected(&self, path: &Path) -> Result<PathBuf, FileError> {
        let rejected = self.path("rejected");
        let mut targets = (clock::now().0..)
            .map(|time| rejected.join(time.to_string()).join(files::name_of(path)));
        let target = targets.find(|target| !target.exists()).unwrap_or_default();
        std::fs::create_dir_all(target.parent().unwrap_or(&rejected)).to("create", &rejected)?;
        std::fs::copy(path, &target).to("copy", path)?;
        Ok(target)
    }

    /// A worker's store. It counts as its project in the ledger, and keeps its copies apart.
    pub fn of_worker(&self, number: u32) -> Self {
        Self { folder: self.folder.join("workers").join(number.to_string()), ..self.clone() }
    }

    /// Where a revert keeps the files that it has replaced.
    pub fn of_revert(&self) -> Self {
        Self { folder: self.path("revert"), ..self.clone() }
    }

    /// Reads a stored copy of a plan of stories. Returns `None` for a checklist.
    pub fn stored_stories(&self, copy: Option<&ContentId>) -> Option<PlanFiles> {
        PlanFiles::unpack(&self.copies().get(copy?)?)
    }

    /// The plan as the run last saw it, with its tasks' lasting ids.
    pub fn known_plan(&self, state: &RunState) -> Result<Plan, Problem> {
        let start = state.start();
        let mut plan = self.stored_plan(state.plan().copy.as_ref(), &start.optional_headings);
        if let Some(name) = &start.plan_file {
            task_ids::TaskIdFile::of(self, name).apply(&mut plan)?;
        }
        Ok(plan)
    }

    /// Reads a stored copy of a plan. Returns an empty plan if there is no such copy.
    pub fn stored_plan(&self, copy: Option<&ContentId>, optional_headings: &[String]) -> Plan {
        let bytes = copy.and_then(|copy| self.copies().get(copy)).unwrap_or_default();
        Plan::from_stored_copy(&bytes, optional_headings)
    }
}
