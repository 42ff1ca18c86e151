//! The git worktree of a `--worktree` run, and what Ralph records beside it.
//!
//! ```text
//! worktrees/<branch>-<hash>/
//!     tree/              the worktree
//!     worktree.v1.json   its record
//!     seen/              the checkout's prompt, plan and settings, as they were last merged in
//!     logs/, .ralph/     the logs, reports and state files, which outlast the worktree
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::RunState;
use crate::host::files;
use crate::host::git::{Repository, Worktree};
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::store::objects::Objects;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::{ContentId, Timestamp};

const RECORD: &str = "worktree.v1.json";
const MAX_RECORD_MB: u64 = 16;

/// How far the making of a worktree has got. Each step is safe to repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The folder holds nothing of value yet.
    #[default]
    Making,
    /// The prompt, the plan and the settings are in it, and `worktree_setup` has yet to pass.
    Copied,
    Ready,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Prompt,
    Plan,
    Settings,
    /// The build notes and `progress.txt`, which the agent writes too.
    Notes,
}

/// A file of the user's checkout that the worktree has a copy of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopiedFile {
    pub role: Role,
    /// The checkout's version as it was last merged in. `None` if there was no such file.
    pub seen: Option<ContentId>,
    /// The branch began without it, so no commit may hold it.
    pub is_untracked: bool,
}

/// This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub stage: Stage,
    pub made_at: Timestamp,
    /// The project's folder, from the top of the worktree.
    pub project: PathBuf,
    /// The branch's commit before Ralph worked on it.
    pub base: String,
    /// Ralph made the branch, so discarding the work deletes it.
    pub made_the_branch: bool,
    /// The branch and the commit of the user's checkout when the worktree was made.
    pub checkout_branch: Option<String>,
    pub checkout_commit: String,
    pub plan_file: Option<String>,
    pub files: BTreeMap<String, CopiedFile>,
    /// The titles of the tasks whose tick in the checkout did not count.
    pub refused_ticks: BTreeSet<String>,
}

impl Record {
    pub fn untracked_files(&self) -> BTreeSet<String> {
        let is_copy = |file: &CopiedFile| file.is_untracked && file.seen.is_some();
        self.files.iter().filter(|(_, file)| is_copy(file)).map(|(name, _)| name.clone()).collect()
    }
}

#[derive(Debug, Clone)]
pub struct RunWorktree {
    /// The user's own.
    pub checkout: Project,
    pub branch: String,
    /// Holds the worktree, its record, and the run's logs.
    pub folder: PathBuf,
}

impl RunWorktree {
    pub fn at(store: &Store, checkout: &Project, branch: &str) -> Self {
        let name = format!("{:.24}-{:.6}", text::slug(branch), ContentId::of(branch.as_bytes()).0);
        let folder = store.path("worktrees").join(name);
        Self { checkout: checkout.clone(), branch: branch.to_owned(), folder }
    }

    /// The worktree that the last start worked in, unless it has been removed since.
    pub fn of_last_start(store: &Store, state: &RunState) -> Option<Self> {
        let checkout = Project { root: state.project().into() };
        let worktree = Self::at(store, &checkout, &state.start().worktree.as_ref()?.branch);
        worktree.exists().then_some(worktree)
    }

    pub fn top(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Whether it is there, with its copies.
    pub fn exists(&self) -> bool {
        self.top().join(".git").is_file()
            && !self.record().is_ok_and(|it| it.stage == Stage::Making)
    }

    /// `main` is the repository of the user's checkout.
    pub fn git(&self, main: &Repository) -> Worktree {
        Worktree::at(main, self.top())
    }

    pub fn repository(&self, main: &Repository) -> Result<Repository, Problem> {
        let repository = self.git(main).repository().filter(|it| it.head().is_some());
        repository.ok_or_else(|| {
            let cause = format!("git cannot work in the run's worktree, {}", self.top().display());
            Problem::setup(
                cause,
                "Run `git worktree repair`, or save what you need and delete that folder",
            )
        })
    }

    /// Whether the checkout's last commit has all of the branch's work, by a merge or a squash.
    pub fn is_merged(&self, checkout: &Repository) -> bool {
        let Some(tip) = checkout.tip_of(&self.branch) else { return false };
        let is_squashed = || {
            let own = checkout.changed(&checkout.merge_base("HEAD", &tip)?, &tip).ok()?;
            let differing = checkout.changed(&tip, "HEAD").ok()?;
            Some(!own.is_empty() && own.iter().all(|path| !differing.contains(path)))
        };
        checkout.contains(&tip) || is_squashed() == Some(true)
    }

    pub fn project(&self) -> Result<Project, Problem> {
        Ok(Project::at(&self.top().join(self.record()?.project))?)
    }

    pub fn seen(&self) -> Objects {
        Objects(self.folder.join("seen"))
    }

    /// A worktree that was never begun has an empty record.
    pub fn record(&self) -> Result<Record, Problem> {
        let path = self.folder.join(RECORD);
        let Some(json) = files::read_up_to(&path, MAX_RECORD_MB)? else {
            return if self.top().exists() {
                Err(self.damaged(&path))
            } else {
                Ok(Record::default())
            };
        };
        serde_json::from_slice(&json).map_err(|_| self.damaged(&path))
    }

    pub fn save(&self, record: &Record) -> Result<(), Problem> {
        let json = serde_json::to_vec_pretty(record)
            .map_err(|error| Problem::system("save the worktree's record", error))?;
        files::write_durably(&self.folder.join(RECORD), &json)?;
        self.seen().keep_only(&record.files.values().filter_map(|it| it.seen.clone()).collect());
        Ok(())
    }

    fn damaged(&self, record: &Path) -> Problem {
        let cause = format!("the record of the run's worktree, {}, is damaged", record.display());
        let hint = format!(
            "The commits are on {}. Save what else you need, and delete {}",
            self.branch,
            self.folder.display()
        );
        Problem::setup(cause, hint)
    }
}
