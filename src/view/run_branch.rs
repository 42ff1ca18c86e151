//! The branch of a `--worktree` run, and the commands that merge it and discard it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::render::{Line, Tone};
use crate::engine::{Cause, RunState};
use crate::host::git::Repository;
use crate::host::run_worktree::{Record, Role, RunWorktree};
use crate::host::store::Store;
use crate::model::text::{self, quote_argument};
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
    /// Set if the branch is to be merged on a forge: its pull request's address, or "" before there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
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
            pull_request: state
                .start()
                .pull_request
                .then(|| state.pull_request().clone().unwrap_or_default()),
        };
        if branch.pull_request.is_some() {
            return Some(branch);
        }
        let tip = checkout.tip_of(&worktree.branch)?;
        if !worktree.is_merged(&checkout) {
            branch.make_way(&worktree, &checkout, &record, &tip);
            branch.merge.push(format!("git merge {name}"));
        }
        let is_complete =
            state.session().ending().as_ref().is_some_and(|it| it.cause == Cause::Finished);
        if state.session().is_rolled_back() {
            branch.remarks.push("Your rollback changed only the worktree's files, and took no commit off the branch.".to_owned());
        } else if !is_complete {
            branch.remarks.push(
                "The run is not complete: the branch may hold a half-done task, and the worktree may hold work that is not committed, which goes with it.".to_owned(),
            );
        }
        if tip != record.base {
            branch.copy_ticks(&worktree, &record);
        }
        Some(branch)
    }

    /// Adds the commands that keep the user's edits to the prompt and the plan out of the merge's way.
    fn make_way(
        &mut self,
        worktree: &RunWorktree,
        checkout: &Repository,
        record: &Record,
        tip: &str,
    ) {
        let Some(fork) = checkout.merge_base("HEAD", tip) else { return };
        let mut arriving = checkout.changed(&fork, tip).unwrap_or_default();
        arriving.retain(|path| record.files.contains_key(path));
        if arriving.is_empty() {
            return;
        }
        let mut edited = checkout.uncommitted().unwrap_or_default();
        edited.retain(|file| arriving.contains(&file.path));
        // The run's ticks are on the lines beside the user's edits, which git takes for a conflict.
        let conflicts = |name: &&String| {
            let [base, ours, theirs] = [&*fork, "HEAD", tip]
                .map(|commit| checkout.file_in(commit, name).unwrap_or_default());
            ours != base
                && checkout
                    .merge_contents(&base, &ours, &theirs)
                    .is_ok_and(|merged| merged.is_none())
        };
        let conflicting: Vec<_> = arriving.iter().filter(conflicts).collect();
        let quoted = |names: Vec<&String>| {
            names.iter().map(|name| quote_argument(name)).collect::<Vec<_>>().join(" ")
        };
        if !edited.is_empty() {
            let untracked =
                if edited.iter().any(|file| file.is_new) { " --include-untracked" } else { "" };
            let names = quoted(edited.iter().map(|file| &file.path).collect());
            self.merge.push(format!("git stash push{untracked} -- {names}"));
        }
        if !conflicting.is_empty() {
            let (branch, names) = (quote_argument(&self.branch), quoted(conflicting.clone()));
            self.merge.push(format!("git checkout {branch} -- {names}"));
            self.merge.push(format!("git commit -m \"chore: Take in the run's ticks\" -- {names}"));
        }
        let is_on_the_branch = |name: &String| {
            let in_checkout = std::fs::read(worktree.checkout.root.join(name)).ok();
            in_checkout.map(|bytes| ContentId::of(&bytes)) == record.files[name].seen
                && std::fs::read(Path::new(&self.folder).join(name)).ok()
                    == checkout.file_in(tip, name)
        };
        let set_aside: BTreeSet<_> =
            edited.iter().map(|file| &file.path).chain(conflicting).collect();
        let late = text::list(set_aside.into_iter().filter(|name| !is_on_the_branch(name)), 5);
        if !late.is_empty() {
            let place = if edited.is_empty() { "`git log -p`" } else { "`git stash show -p`" };
            self.remarks.push(format!("It lacks your latest edits to {late}, so make them again after the merge; {place} shows them."));
        } else if !edited.is_empty() {
            self.remarks.push("The branch already has your edits to the prompt and the plan, so the stash is only a backup.".to_owned());
        }
    }

    /// No merge brings the ticks of a plan that git does not track.
    fn copy_ticks(&mut self, worktree: &RunWorktree, record: &Record) {
        let untracked = record.untracked_files();
        for (name, file) in record.files.iter().filter(|(name, _)| untracked.contains(*name)) {
            let copy = Path::new(&self.folder).join(name);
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
        let (branch, remarks) =
            (&self.branch, self.remarks.iter().map(|it| format!(" {it}")).collect::<String>());
        if let Some(address) = &self.pull_request {
            let place = if address.is_empty() {
                format!("The work is on the branch {branch}.")
            } else {
                format!("Pull request: {address}")
            };
            return vec![(
                format!("{place}\nOnce it is merged, remove the worktree and the local branch:"),
                &self.discard,
            )];
        }
        if self.merge.is_empty() {
            let advice = format!(
                "The branch {branch} has no commit that you lack.{remarks} To remove the branch and its worktree:"
            );
            return vec![(advice, &self.discard)];
        }
        vec![
            (
                format!("The work is on the branch {branch}.{remarks} To merge the branch:"),
                &self.merge,
            ),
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
