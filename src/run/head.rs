//! Keeps HEAD on the run's branch, and the commits of finished tasks on it.
//!
//! A move of HEAD while the agent, a gate or a hook runs in the checkout is the agent's, and is
//! repaired where Ralph commits. Any other move is the user's, and stands.

use std::time::Duration;

use super::ownership::Period;
use super::{Runner, branch};
use crate::engine::edits::Edit;
use crate::engine::{Event, Head, History, Withheld};
use crate::host::git::{Exclusion, Repository};
use crate::model::problem::Problem;
use crate::model::text;

/// An ignored folder that the agent commits may hold thousands of files.
const MAX_IGNORED_WITHHELD: usize = 20;

impl Runner<'_> {
    fn history(&self) -> &History {
        &self.state().carried.history
    }

    fn record_history(&mut self, history: History) -> Result<(), Problem> {
        if history == *self.history() {
            return Ok(());
        }
        self.record(Event::HistorySeen(Box::new(history)))
    }

    /// Settles which branch is the run's, and takes what happened since the last start as the user's.
    pub(super) fn observe_start(&mut self) -> Result<(), Problem> {
        let Some(repository) = self.checkout() else { return Ok(()) };
        let (head, is_new_run) = (repository.head_state(), self.state().tree.is_none());
        let known = self.history().head.as_ref();
        let user_chose_it = known.is_none_or(|known| known.branch != head.branch);
        let is_adopted = user_chose_it || (is_new_run && head.operation.is_none());
        let branch = if is_adopted { head.branch.clone() } else { self.history().branch.clone() };
        self.attribute_changes(Period::Outside)?;
        if known_differs(self.history(), &head) || branch != self.history().branch {
            let history = History { branch, ..self.history().clone() };
            self.record_history(after_users_move(&repository, history, head))?;
        }
        if is_new_run && self.state().assignment().is_none() {
            self.review_edits(|edit, _| edit.clone())?;
        }
        Ok(())
    }

    /// For a call that an older Ralph began, which recorded nothing of this.
    pub(super) fn assume_history(&mut self) -> Result<(), Problem> {
        let Some(repository) = self.checkout().filter(|_| self.history().head.is_none()) else {
            return Ok(());
        };
        let head = repository.head_state();
        let branch = self.state().now.start.branch.clone().or(head.branch.clone());
        let accepted = self.state().pending.as_ref().and_then(|it| it.call.head.clone());
        self.record_history(History { head: Some(head), branch, accepted, ..History::default() })
    }

    /// Takes note of it if the user has committed, reset or switched branches.
    pub(super) fn observe_users_head(&mut self) -> Result<(), Problem> {
        let Some(repository) = self.checkout() else { return Ok(()) };
        let head = repository.head_state();
        if !known_differs(self.history(), &head) || self.undo_workers_move(&repository, &head)? {
            return Ok(());
        }
        self.tree_is_stale = true;
        self.attribute_changes(Period::Outside)?;
        let is_on_the_branch = head.branch == self.history().branch;
        self.record_history(after_users_move(&repository, self.history().clone(), head))?;
        if is_on_the_branch { self.accept_reopened_stories() } else { Ok(()) }
    }

    /// Puts the branch back if it was moved from inside a worker's worktree. Says whether it did.
    fn undo_workers_move(&mut self, repository: &Repository, head: &Head) -> Result<bool, Problem> {
        let Some((known, commit)) = self.history().head.clone().zip(head.commit.as_ref()) else {
            return Ok(false);
        };
        let is_foreign = || !repository.was_moved_here_to(commit);
        let may_be_a_worker = self.state().protected.is_some() && !self.state().workers.is_empty();
        if !may_be_a_worker
            || known.branch != head.branch
            || known.commit == head.commit
            || !is_foreign()
        {
            return Ok(false);
        }
        // Git writes the reflog a moment after it moves the branch.
        std::thread::sleep(Duration::from_millis(200));
        if !is_foreign() || repository.head() != head.commit {
            return Ok(false);
        }
        repository.move_branch_to(known.commit.as_deref())?;
        self.record(Event::Notice(format!(
            "the run's branch was moved to {commit:.10} from another worktree while workers ran, \
             and has been put back"
        )))?;
        Ok(true)
    }

    /// A user who resets or reverts a story's commit reopens the story, also while workers run.
    fn accept_reopened_stories(&mut self) -> Result<(), Problem> {
        if self.state().protected.is_none() || !self.state().picks() {
            return Ok(());
        }
        let protected = self.plan_files()?;
        let (Ok(on_disk), Ok(plan)) = (self.project.plan_files(protected.name()), protected.read())
        else {
            return Ok(());
        };
        let done: Vec<_> =
            plan.tasks.iter().filter(|it| it.done).map(|it| it.reference()).collect();
        if on_disk != protected && on_disk.marked(&done).is_ok_and(|marked| marked == protected) {
            self.write_plan(&on_disk)?;
        }
        Ok(())
    }

    /// Switches back if the user has checked out another branch since the start.
    pub(super) fn keep_to_the_branch(&mut self) -> Result<(), Problem> {
        self.observe_users_head()?;
        let Some(repository) = self.checkout().filter(|_| self.settings.commit) else {
            return Ok(());
        };
        let History { head: Some(head), branch, .. } = self.history().clone() else {
            return Ok(());
        };
        if head.branch == branch || head.operation.is_some() {
            return Ok(());
        }
        let Some(branch) = branch else { return self.require_the_branch() };
        branch::switch(&repository, &branch)?;
        self.record(Event::Notice(format!("switched back to the run's branch, {branch}")))?;
        self.observe_users_head()
    }

    /// Ralph must not commit, nor let an agent loose, in the middle of the user's merge or rebase.
    pub(super) fn require_no_users_operation(&self) -> Result<(), Problem> {
        let history = self.history();
        match history.head.as_ref().and_then(|head| head.operation.as_ref()) {
            Some(command) if history.operation_is_users && self.settings.commit => {
                Err(Problem::refused(format!(
                    "a {command} of yours is half done here. Finish it with `git {command} \
                     --continue`, or drop it with `git {command} --abort`"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The gates must judge the tree that will be committed to the run's branch.
    pub(super) fn require_the_branch(&self) -> Result<(), Problem> {
        self.require_no_users_operation()?;
        let Some(repository) = self.checkout().filter(|_| self.settings.commit) else {
            return Ok(());
        };
        let (present, wanted) = (repository.branch(), &self.history().branch);
        if present == *wanted || repository.operation().is_some() {
            return Ok(());
        }
        let present = present.unwrap_or("no branch".to_owned());
        Err(Problem::refused(match wanted {
            Some(branch) => format!(
                "{present} was checked out during the loop, and it lacks the work on {branch}. \
                 Switch back with `git switch {branch}`"
            ),
            None => format!(
                "the run began on no branch, and {present} is now checked out. Start with --new \
                 to work there"
            ),
        }))
    }

    /// After untrusted code: brings its work back to the run's branch, and that branch back to the
    /// commits of finished tasks. A half-done merge or rebase is left for the agent to finish.
    pub(super) fn repair_head(&mut self) -> Result<(), Problem> {
        if self.post.is_some() {
            return self.repair_worktree_head();
        }
        let Some(repository) = self.checkout().filter(|_| self.settings.commit) else {
            return Ok(());
        };
        let (head, history) = (repository.head_state(), self.history().clone());
        if !known_differs(&history, &head) || head.operation.is_some() || head == Head::default() {
            return Ok(());
        }
        if !self.crew.busy.is_empty() {
            // With workers at work, the user is as likely to have moved it as a hook.
            return self.observe_users_head();
        }
        let last_on_branch = match &history.head {
            Some(known) if known.branch == history.branch && known.operation.is_none() => {
                &known.commit
            }
            _ => &history.accepted,
        };
        if head.branch != history.branch {
            if last_on_branch.as_ref().is_some_and(|commit| !repository.contains(commit)) {
                return Ok(());
            }
            repository.return_to(history.branch.as_deref(), last_on_branch.as_deref())?;
            let [from, to] =
                [&head.branch, &history.branch].map(|it| it.as_deref().unwrap_or("no branch"));
            self.record(Event::Notice(format!(
                "the agent went to {from}, and its work is brought back to {to}"
            )))?;
        }
        if let Some(finished) = history.finished.as_ref().filter(|it| !repository.contains(it)) {
            let displaced = repository.head().unwrap_or_default();
            repository.restore_lost_commit(last_on_branch.as_ref().unwrap_or(finished))?;
            self.record(Event::Notice(format!(
                "the agent took finished work off the branch, and it has been put back. If that \
                 was you, use `ralph pause` first; the branch was at {displaced:.10}"
            )))?;
        }
        Ok(())
    }

    /// A worker's tree is squashed onto the branch, so a reset there would delete finished work.
    fn repair_worktree_head(&mut self) -> Result<(), Problem> {
        let base = self.state().assignment().and_then(|assignment| assignment.base.clone());
        let Some((repository, base)) = self.repository.clone().zip(base) else { return Ok(()) };
        let head = repository.head();
        if head.as_ref() == Some(&base)
            || repository.operation().is_some()
            || repository.contains(&base)
        {
            return Ok(());
        }
        repository.return_to(None, head.as_deref())?;
        repository.restore_lost_commit(&base)?;
        self.record(Event::Notice(
            "the agent took finished work out of its worktree, and it has been put back".to_owned(),
        ))
    }

    /// Records where untrusted code left HEAD, and what it committed that must not be pushed.
    pub(super) fn record_agents_head(&mut self) -> Result<(), Problem> {
        let Some(repository) = self.checkout() else { return Ok(()) };
        let (head, mut history) = (repository.head_state(), self.history().clone());
        if !known_differs(&history, &head) {
            return Ok(());
        }
        let known = history.head.take().unwrap_or_default();
        if head.commit.is_some() && head.commit != known.commit {
            let withheld = self.withheld_since(&repository, known.commit.as_deref())?;
            if let Some(files) = describe(&withheld, false) {
                self.notice_once(format!(
                    "the agent committed {files}, which git ignored or which is named as secrets \
                     are. Ralph will not push that commit. Take the file out of the history, or \
                     allow it in commit_allowed_files"
                ))?;
            }
            history.withheld.retain(|earlier| !withheld.contains(earlier));
            history.withheld.extend(withheld);
        }
        history.operation_is_users &= head.operation == known.operation;
        if !self.settings.commit {
            (history.accepted, history.finished) = (head.commit.clone(), None);
        }
        self.record_history(History { head: Some(head), ..history })
    }

    fn withheld_since(
        &self,
        repository: &Repository,
        earlier: Option<&str>,
    ) -> Result<Vec<Withheld>, Problem> {
        let (edits, mut withheld, mut ignored) = (&self.state().carried.edits, Vec::new(), 0);
        for file in repository.files_committed_since(earlier)? {
            let exclusion =
                if file.is_new { self.ignored.exclusions.of_new_file(&file.path) } else { None };
            ignored += usize::from(exclusion == Some(Exclusion::IgnoredAtStart));
            let is_users_edit =
                edits.files.get(&file.path).is_some_and(Edit::is_users_and_uncommitted)
                    && !self.governing()(&file.path);
            let is_withheld = match exclusion {
                Some(Exclusion::Secret) => true,
                Some(Exclusion::IgnoredAtStart) => ignored <= MAX_IGNORED_WITHHELD,
                None => is_users_edit,
            };
            if is_withheld {
                let is_users_edit = exclusion.is_none();
                withheld.push(Withheld { commit: file.commit, path: file.path, is_users_edit });
            }
        }
        Ok(withheld)
    }

    /// Records HEAD after Ralph itself has moved it. `is_finished`: it holds checked work.
    pub(super) fn record_own_head(&mut self, is_finished: bool) -> Result<(), Problem> {
        let Some(repository) = self.checkout() else { return Ok(()) };
        let (head, mut history) = (repository.head_state(), self.history().clone());
        history.accepted = head.commit.clone();
        if is_finished {
            history.finished = head.commit.clone();
        }
        self.record_history(History { head: Some(head), ..history })
    }

    /// Records that Ralph has advanced the branch to a worker's commit.
    pub(super) fn record_landed(&mut self, commit: &str) -> Result<(), Problem> {
        let (history, commit) = (self.history().clone(), Some(commit.to_owned()));
        let head = Head { commit: commit.clone(), branch: history.branch.clone(), operation: None };
        let (head, accepted, finished) = (Some(head), commit.clone(), commit);
        self.record_history(History { head, accepted, finished, ..history })
    }
}

/// The names of the withheld files that held the user's edits, or of the others.
pub fn describe(withheld: &[Withheld], users_edits: bool) -> Option<String> {
    let chosen = withheld.iter().filter(|it| it.is_users_edit == users_edits);
    let paths: std::collections::BTreeSet<_> = chosen.map(|it| &it.path).collect();
    (!paths.is_empty()).then(|| text::list(paths, 20))
}

fn known_differs(history: &History, head: &Head) -> bool {
    history.head.as_ref() != Some(head)
}

fn after_users_move(repository: &Repository, mut history: History, head: Head) -> History {
    let earlier = history.head.as_ref().and_then(|known| known.operation.as_ref());
    if head.operation.as_ref() != earlier {
        history.operation_is_users = head.operation.is_some();
    }
    if head.branch == history.branch {
        history.accepted = head.commit.clone();
        // What the user has taken off the branch is no longer Ralph's to keep there.
        let both = history.finished.as_ref().zip(head.commit.as_ref());
        history.finished = both.and_then(|(finished, tip)| repository.merge_base(finished, tip));
    }
    History { head: Some(head), ..history }
}
