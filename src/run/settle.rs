//! After a call: measure what it did, run the gates, and have the engine judge it.

use super::Runner;
use super::committing::CommitMessage;
use super::gates::Checks;
use crate::engine::{
    self, Call, CallEnd, Event, GateRun, InnerHeads, Observation, PassedStories, Pending,
};
use crate::host::git::Ignored;
use crate::model::analysis::call::CallReport;
use crate::model::analysis::progress::Change;
use crate::model::plan::TaskRef;
use crate::model::problem::Problem;
use crate::model::units::ContentId;

/// What the gates, and the commit after them, made of a call's work.
struct Checked {
    checks: Checks,
    passing: Option<PassedStories>,
}

impl Runner<'_> {
    /// Fixes the tree and the plan as the agent left them. From here on, a kill loses nothing.
    pub(super) fn end_call(&mut self, report: CallReport) -> Result<(), Problem> {
        self.hide_views();
        if let Some(post) = &self.post {
            post.worktree.remove_stale_locks();
        }
        self.repair_head()?;
        let flagged =
            self.audit_plan(self.store.stored_stories(self.state().plan.copy.as_ref()).as_ref())?;
        let plan = self.keep_plan()?;
        if let Some(estimate) =
            self.state().pending.as_ref().and_then(|it| it.estimate_for(&report.outcome))
        {
            self.record(Event::Notice(format!(
                "a call ended without saying what it cost, so an estimated {estimate} counts \
                 against --max-cost"
            )))?;
        }
        let tree = self.snapshots.take()?;
        self.record_agents_head()?;
        self.attribute_call(&tree)?;
        let end = CallEnd { report, tree, plan, flagged, inner_heads: self.inner_heads() };
        self.record(Event::CallEnded(Box::new(end)))
    }

    pub(super) fn inner_heads(&self) -> InnerHeads {
        self.checkout().map(|it| it.inner_heads(&self.ignored.repositories)).unwrap_or_default()
    }

    /// What the call changed in the project, and committed in the inner repositories that git ignores.
    fn agents_changes(&mut self, call: &Call, end: &CallEnd) -> Result<Vec<Change>, Problem> {
        let Some(mut changes) = self.counted_changes(&call.tree, &end.tree) else {
            self.notice_once(format!(
                "the checkpoint before loop {} is gone, so its work cannot be measured",
                call.loop_number
            ))?;
            return Ok(Vec::new());
        };
        if let Some(repository) = self.checkout() {
            changes.extend(repository.inner_changes(&call.inner_heads, &end.inner_heads));
            if changes.is_empty() && end.report.outcome.is_loop() {
                // The agent may be working in a repository that it has made or cloned.
                self.ignored.repositories = Ignored::in_project(&repository)?.repositories;
            }
        }
        Ok(changes)
    }

    fn keep_plan(&self) -> Result<Option<ContentId>, Problem> {
        Ok(match self.project.plan_file(&self.settings) {
            Ok(file) => file.map(|file| self.store.copies().put(&file.copy(), true)).transpose()?,
            // The next look at it ends the run. The call is over all the same, so the repair is the user's.
            Err(_) => self.state().plan.copy.clone(),
        })
    }

    pub(super) async fn settle(&mut self) -> Result<(), Problem> {
        let Some(Pending { call, end: Some(end), .. }) = self.state().pending.clone() else {
            return Ok(());
        };
        let (plan_before, mut plan_after) = (
            self.stored_plan(self.state().plan.copy.as_ref()),
            self.stored_plan(end.plan.as_ref()),
        );
        let by_agent = self.agents_changes(&call, &end)?;

        self.mention_unmerged_stories(&plan_before, &plan_after)?;
        let state = self.state();
        let touched = || by_agent.iter().map(|change| &*change.path);
        let mut changed: Vec<_> =
            touched().filter(|it| !state.gate_outputs.contains(*it)).collect();
        let mut changed_files = !self.settings.hats.is_empty() && !changed.is_empty();
        let ticked = !state.picks() && plan_before.tally().open > plan_after.tally().open;
        changed.extend(state.now.start.plan_file.as_deref().filter(|_| ticked));
        let mut turn = state.proposed_turn(&self.settings, &end, &changed);
        let claimed = state.claimed(
            &end,
            turn.as_ref().and_then(|it| state.hats_claim(&self.settings, it, changed_files)),
        );
        let learnings = [end.report.claim.learnings.clone(), self.learnings_in_copy()].concat();
        let may_be_done = end.report.claim.says_done() && plan_after.tally().open == 0;
        let is_due = call.tree != end.tree
            || !by_agent.is_empty()
            || plan_before != plan_after
            || self.state().gates_red()
            || may_be_done
            || turn.as_ref().is_some_and(|it| state.needs_gates(&self.settings, it, changed_files))
            || !claimed.is_empty();
        let (mut checks, mut passing, mut tree_after_checks) = (None, None, None);
        let mut plan_copy = end.plan.clone();
        if end.report.outcome.is_loop() && is_due {
            let message = CommitMessage::of_loop(&plan_before, &plan_after, call.loop_number);
            let checked = self.check(&end, &claimed, &learnings, &message).await?;
            (checks, passing) = (Some(checked.checks), checked.passing);
            tree_after_checks = self.state().carried.edits.tree.clone();
            if self.state().picks() {
                plan_copy = self.keep_plan()?;
                plan_after = self.stored_plan(plan_copy.as_ref());
            }
        }

        let work = self.measure(
            &by_agent,
            &end.tree,
            tree_after_checks.as_ref(),
            checks.as_ref().unwrap_or(&Checks::default()),
        );
        let run = checks.and_then(|checks| checks.finish(Some(work.settled)));
        let is_red = run.as_ref().is_some_and(GateRun::is_red);
        if let Some(run) = run {
            self.record(Event::GatesRan(run))?;
        }
        // Only now is it known whether the gates' own files were changed by the agent alone.
        if turn.is_some() && !changed_files && work.files > 0 && passing.is_none() {
            changed_files = true;
            turn = self.state().proposed_turn(&self.settings, &end, &touched().collect::<Vec<_>>());
        }
        let seen = Observation {
            report: &end.report,
            work,
            tree: tree_after_checks.unwrap_or(end.tree.clone()),
            plan_before: &plan_before,
            plan_after: &plan_after,
            plan_copy,
            turn,
            changed_files,
        };
        let mut settlement = engine::settle(self.state(), &self.settings, seen);
        settlement.refuted = is_red && !claimed.is_empty();
        (settlement.passing, settlement.learnings) = (passing, learnings);
        settlement.lost_tests = self.lost_tests(&by_agent);
        // What a worker's agent commits is squashed when it is merged.
        let on_the_branch = self.repository.as_ref().filter(|_| self.state().worker.is_none());
        settlement.commits =
            on_the_branch.map(|it| it.commits_since(call.head.as_deref())).unwrap_or_default();
        let (closed, has_commits) = (settlement.closed.clone(), !settlement.commits.is_empty());
        settlement.turn.as_ref().inspect(|turn| self.note_turn(&call, turn));
        self.record(Event::Settled(Box::new(settlement)))?;
        if has_commits && self.state().assignment().is_none() {
            self.push_if_green().await?;
        }
        self.notify_of_tasks(&closed).await;
        self.prune();
        Ok(())
    }

    async fn check(
        &mut self,
        end: &CallEnd,
        claimed: &[TaskRef],
        learnings: &[String],
        message: &CommitMessage,
    ) -> Result<Checked, Problem> {
        // This takes back a mark of Ralph's own that a kill left uncommitted.
        self.audit_plan(self.store.stored_stories(end.plan.as_ref()).as_ref())?;
        let mut checks = self.verify(self.browser_gate(claimed).as_ref()).await?;
        let mut passing = None;
        if self.state().assignment().is_none() {
            self.commit(&mut checks, None, message).await?;
        } else if checks.are_green() && !claimed.is_empty() {
            passing = self.pass(claimed.to_vec(), learnings, &mut checks).await?;
        }
        Ok(Checked { checks, passing })
    }
}
