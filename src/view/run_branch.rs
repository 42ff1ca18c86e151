//! The branch of a `--worktree` run, and the commands that merge it and discard it.

use serde::Serialize;

use super::render::{Line, Tone};
use crate::engine::RunState;
use crate::host::git::Repository;
use crate::host::run_worktree::{Record, Role, RunWorktree};
use crate::host::store::Store;
use crate::model::text::quote_argument;
use crate::model::units::ContentId;

/// The commands are to be typed in the project's folder of the user's checkout.
#[derive(Debug, Clone, Serialize)]
pub struct RunBranch {
    pub branch: String,
    /// The project's folder in the worktree.
    pub folder: String,
    /// Empty if the checkout has all of the branch's commits.
    pub merge: Vec<String>,
    pub discard: Vec<String>,
    #[serde(skip)]
    remarks: Vec<String>,
}

impl RunBranch {
    /// Returns `None` unless the last start worked in a worktree that is still there.
    pub fn of(store: &Store, state: &RunState) -> Option<Self> {
        let worktree = RunWorktree::of_last_start(store, state)?;
        let (record, project) = (worktree.record().ok()?, worktree.project().ok()?);
        let checkout = Repository::find(&worktree.checkout.root)?;
        let (name, top) = (quote_argument(&worktree.branch), worktree.top());
        let reset = format!("git branch --force {name} {:.12}", record.base);
        let mut branch = Self {
            discard: vec![
                format!("git worktree remove --force {}", quote_argument(&top.to_string_lossy())),
                if record.made_the_branch { format!("git branch -D {name}") } else { reset },
            ],
            branch: worktree.branch.clone(),
            folder: project.root.to_string_lossy().into_owned(),
            merge: Vec::new(),
            remarks: Vec::new(),
        };
        let tip = checkout.tip_of(&worktree.branch)?;
        if !checkout.contains(&tip) {
            branch.stash_edits(&checkout, &record, &tip);
            branch.merge.push(format!("git merge {name}"));
        }
        if tip != record.base {
            branch.copy_ticks(&worktree, &record);
        }
        Some(branch)
    }

    /// Git refuses a merge that would change a file with uncommitted edits.
    fn stash_edits(&mut self, checkout: &Repository, record: &Record, tip: &str) {
        let Some(fork) = checkout.merge_base("HEAD", tip) else { return };
        let mut arriving = checkout.changed(&fork, tip).unwrap_or_default();
        arriving.retain(|path| record.files.contains_key(path));
        if arriving.is_empty() {
            return;
        }
        let edited = checkout.uncommitted().unwrap_or_default();
        let edited: Vec<_> = edited.iter().filter(|file| arriving.contains(&file.path)).collect();
        if !edited.is_empty() {
            let names: Vec<_> = edited.iter().map(|file| quote_argument(&file.path)).collect();
            let untracked =
                if edited.iter().any(|file| file.is_new) { " --include-untracked" } else { "" };
            self.merge.push(format!("git stash push{untracked} -- {}", names.join(" ")));
            self.remarks.push(
                "The stash keeps your own version. The branch has the edits that the run took in."
                    .to_owned(),
            );
        }
    }

    /// No merge brings the ticks of a plan that git does not track.
    fn copy_ticks(&mut self, worktree: &RunWorktree, record: &Record) {
        let untracked = record.untracked_files();
        for (name, file) in record.files.iter().filter(|(name, _)| untracked.contains(*name)) {
            let copy = std::path::Path::new(&self.folder).join(name);
            let [ours, theirs] =
                [&copy, &worktree.checkout.root.join(name)].map(|path| std::fs::read(path).ok());
            if !matches!(file.role, Role::Plan | Role::Notes) || ours.is_none() || ours == theirs {
                continue;
            }
            if theirs.map(|bytes| ContentId::of(&bytes)) == file.seen {
                let copy = quote_argument(&copy.to_string_lossy());
                self.merge.push(format!("cp {copy} {}", quote_argument(&format!("./{name}"))));
            } else {
                self.remarks.push(format!(
                    "You have edited {name} since the run read it. The run's version is {}.",
                    copy.display()
                ));
            }
        }
    }

    /// Each piece of advice, with its commands.
    pub fn steps(&self) -> Vec<(String, &[String])> {
        let branch = &self.branch;
        if self.merge.is_empty() {
            let advice = format!(
                "The branch {branch} has no commit that you lack. To remove it and its worktree:"
            );
            return vec![(advice, &self.discard)];
        }
        let advice = [format!("The work is on the branch {branch}.")]
            .into_iter()
            .chain(self.remarks.clone());
        vec![
            (advice.collect::<Vec<_>>().join(" ") + " To merge it:", &self.merge),
            ("To discard it, or to tidy up after the merge:".to_owned(), &self.discard),
        ]
    }

    pub fn lines(&self) -> Vec<Line> {
        let step = |(advice, commands): (String, &[String])| {
            Line::new(Tone::Plain, format!("{advice}\n  {}", commands.join("\n  ")))
        };
        self.steps().into_iter().map(step).collect()
    }
}
