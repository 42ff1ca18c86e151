//! A worker's story on its way to the branch: saved, merged with it, checked and committed.

use super::worker::Post;
use super::{RunError, Runner, stories};
use crate::engine::{Fact, Passing, Stage};
use crate::text;

impl Runner<'_> {
    fn stage(&self) -> Option<Stage> {
        self.state().assignment().map(|assignment| assignment.stage.clone())
    }

    /// Puts work that has passed into a commit, so that no merge can lose it.
    pub(super) fn save(&mut self, post: &Post) -> Result<(), RunError> {
        let Some(Stage::Passed(passing)) = self.stage() else { return Ok(()) };
        let base = self.state().assignment().and_then(|it| it.base.clone()).unwrap_or_default();
        let saved =
            post.worktree.save(&base, &post.lent_names(), &stories::subject(&passing.tasks))?;
        self.record(Fact::Staged(Stage::Merging(passing, saved)))
    }

    /// Merges the branch into the worker's tree, checks the result, and commits it there. A
    /// conflict or a red gate sends the worker back to work, on the merged tree.
    pub(super) async fn merge(&mut self, post: &Post) -> Result<(), RunError> {
        self.save(post)?;
        let Some(Stage::Merging(passing, saved)) = self.stage() else { return Ok(()) };
        let (worktree, lent) = (&post.worktree, post.lent_names());
        let outputs = &self.state().gate_outputs;
        let conflicts = worktree.rebase(&saved, &post.tip, &lent, |path| outputs.contains(path))?;
        let is_clean = conflicts.is_empty();
        self.record(Fact::Rebased { base: post.tip.clone(), conflicts })?;
        if is_clean { self.check_and_commit(post, passing).await } else { Ok(()) }
    }

    async fn check_and_commit(&mut self, post: &Post, passing: Passing) -> Result<(), RunError> {
        let mut checks = match self.state().gates.as_ref().filter(|_| self.state().now.gates_fresh)
        {
            Some(run) => run.clone().into(),
            None => self.run_gates(self.browser_gate(&passing.tasks)).await?,
        };
        if checks.are_green() {
            // Of the lent files, only these go into the commit.
            let (plan, progress) = (&self.plan, self.beside().map(|beside| beside.progress_name()));
            let in_plan = |name: &str| {
                Some(name) == self.settings.plan_file.as_deref()
                    || plan.modules().iter().any(|module| module.file == name)
            };
            let is_committed = |name: &str| in_plan(name) || Some(name) == progress.as_deref();
            post.lend(is_committed)?;
            let mut left_out = post.lent_names();
            left_out.retain(|name| !is_committed(name));
            self.write_passing(&passing)?;
            post.worktree.stage(&post.tip, &left_out)?;
            self.run_commit(&mut checks, &post.worktree.commit(&stories::subject(&passing.tasks)))
                .await?;
        }
        let Some(run) = checks.finish() else { return Ok(()) };
        let stage = if run.is_red() {
            Stage::Working
        } else {
            Stage::Landing(passing, post.worktree.head()?)
        };
        self.record(Fact::GatesRan(run))?;
        self.record(Fact::Staged(stage))
    }

    /// What stands in the way of merging a worker's tree, and that no gate need notice.
    pub(super) fn unmergeable(&self) -> Result<Option<String>, RunError> {
        let Some((post, assignment)) = self.post.as_ref().zip(self.state().assignment()) else {
            return Ok(None);
        };
        // It was looked at before it passed, and a clean merge brings none of these.
        if matches!(assignment.stage, Stage::Passed(_)) {
            return Ok(None);
        }
        let is_marked = |name: &&String| {
            let contents = std::fs::read(self.project.root.join(name)).unwrap_or_default();
            let mut lines = contents.split(|&byte| byte == b'\n');
            lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
        };
        let base = assignment.base.as_deref().unwrap_or("HEAD");
        let faults = [
            (
                assignment.rebased.iter().flatten().filter(is_marked).cloned().collect(),
                "conflict markers are left in",
            ),
            (
                post.worktree.nested(base)?,
                "a git repository inside this one cannot be merged. Remove its .git, or leave a submodule alone:",
            ),
            (
                post.worktree.clashing(base, &post.lent_names())?,
                "these would overwrite files of the user's that git ignores. Keep them ignored:",
            ),
        ];
        let fault = faults.into_iter().find(|(paths, _)| !paths.is_empty());
        Ok(fault.map(|(paths, what)| format!("error: {what} {}", text::list(paths, 50))))
    }
}
