//! A worker's story on its way to the branch: saved, merged with it, checked and committed.

use super::Runner;
use super::committing::CommitMessage;
use super::gates::Checks;
use super::ownership::Period;
use super::worker::Post;
use crate::engine::{Event, GateRun, PassedStories, Stage};
use crate::model::problem::Problem;

impl Runner<'_> {
    fn stage(&self) -> Option<Stage> {
        self.state().assignment().map(|assignment| assignment.stage.clone())
    }

    /// Puts work that has passed into a commit, so that no merge can lose it.
    pub(super) fn save(&mut self, post: &Post) -> Result<(), Problem> {
        let Some(Stage::Passed(passing)) = self.stage() else { return Ok(()) };
        let base = self.state().assignment().and_then(|it| it.base.clone()).unwrap_or_default();
        let excluded = post.worktree.stage(&base, &post.lent_names(), &self.ignored.exclusions)?;
        self.mention_excluded(&excluded)?;
        let saved =
            post.worktree.save(&base, &CommitMessage::of_stories(&passing.tasks).text(None))?;
        self.record(Event::Staged(Stage::Merging(passing, saved)))
    }

    /// Merges the branch into the worker's tree, checks the result, and commits it there. A
    /// conflict or a red gate sends the worker back to work, on the merged tree.
    pub(super) async fn merge(&mut self, post: &Post) -> Result<(), Problem> {
        self.save(post)?;
        let Some(Stage::Merging(passing, saved)) = self.stage() else { return Ok(()) };
        let (worktree, lent) = (&post.worktree, post.lent_names());
        let outputs = &self.state().gate_outputs;
        let conflicts = worktree.rebase(&saved, &post.tip, &lent, |path| outputs.contains(path))?;
        let is_clean = conflicts.is_empty();
        self.record(Event::Rebased { base: post.tip.clone(), conflicts })?;
        if is_clean { self.check_and_commit(post, passing).await } else { Ok(()) }
    }

    async fn check_and_commit(
        &mut self,
        post: &Post,
        passing: PassedStories,
    ) -> Result<(), Problem> {
        let browser = self.browser_gate(&passing.tasks);
        self.snapshots.prepare(&post.lent_names())?;
        // The merge has changed files, and that is no doing of the gates.
        self.attribute_changes(Period::Outside)?;
        let mut checks = match self.state().gates.clone() {
            // The branch has not moved, so this is the tree that passed.
            Some(run) if self.state().now.gates_fresh => Checks::from(GateRun {
                results: run.results.into_iter().filter(|it| !it.is_commit()).collect(),
                ..run
            }),
            _ => self.verify(browser.as_ref()).await?,
        };
        if checks.are_green() {
            post.lend(self.records())?;
            self.write_passing(&passing)?;
            let message = CommitMessage::of_stories(&passing.tasks);
            self.commit(&mut checks, browser.as_ref(), &message).await?;
        }
        let Some(run) = checks.finish(None) else { return Ok(()) };
        let stage = if run.is_red() {
            Stage::Working
        } else {
            Stage::Landing(passing, post.worktree.head()?)
        };
        self.record(Event::GatesRan(run))?;
        self.record(Event::Staged(stage))
    }
}
