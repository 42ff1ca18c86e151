//! After a call: measure what it did, run the gates, and have the engine judge it.

use super::{RunError, Runner};
use crate::analysis::call::CallReport;

use crate::engine::{self, CallEnd, Fact, Observation, Passing, Pending};
use crate::plan::{self, Plan, TaskRef};
use crate::text;
use crate::units::ContentId;

/// What the gates, and the commit after them, made of a call's work.
#[derive(Default)]
struct Checked {
    tree: Option<ContentId>,
    passing: Option<Passing>,
    is_red: bool,
}

impl Runner<'_> {
    /// Fixes the tree and the plan as the agent left them. From here on, a kill loses nothing.
    pub(super) fn end_call(&mut self, report: CallReport) -> Result<(), RunError> {
        self.hide_views();
        let flagged =
            self.audit_plan(self.store.kept_stories(self.state().plan.copy.as_ref()).as_ref())?;
        let plan = self.keep_plan()?;
        if self.settings.max_cost.is_some()
            && self.state().pending.as_ref().is_some_and(|pending| pending.cost.is_none())
        {
            self.notice_once(
                "a call ended without saying what it cost, so --max-cost cannot count it"
                    .to_owned(),
            )?;
        }
        let tree = self.snapshots.take()?;
        self.record(Fact::CallEnded(Box::new(CallEnd { report, tree, plan, flagged })))
    }

    fn keep_plan(&self) -> Result<Option<ContentId>, RunError> {
        Ok(match self.project.plan_file(&self.settings) {
            Ok(file) => file.map(|file| self.store.kept().put(&file.copy(), true)).transpose()?,
            // The next look at it ends the run. The call is over all the same, so the repair is the user's.
            Err(_) => self.state().plan.copy.clone(),
        })
    }

    pub(super) async fn settle(&mut self) -> Result<(), RunError> {
        let Some(Pending { call, end: Some(end), .. }) = self.state().pending.clone() else {
            return Ok(());
        };
        let (plan_before, mut plan_after) =
            (self.kept_plan(self.state().plan.copy.as_ref()), self.kept_plan(end.plan.as_ref()));
        let by_agent = match self.counted_changes(&call.tree, &end.tree) {
            Some(changes) => changes,
            None => {
                self.notice_once(format!(
                    "the checkpoint before loop {} is gone, so its work cannot be measured",
                    call.loop_number
                ))?;
                Vec::new()
            }
        };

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
            || plan_before != plan_after
            || self.state().gates_red()
            || may_be_done
            || turn.as_ref().is_some_and(|it| state.needs_gates(&self.settings, it, changed_files))
            || !claimed.is_empty();
        let mut checked = Checked::default();
        if end.report.outcome.is_loop() && is_due {
            let message = commit_message(&plan_before, &plan_after, call.loop_number);
            checked = self.check(&end, &claimed, &learnings, message).await?;
        }
        let mut plan_copy = end.plan.clone();
        if self.state().picks() && checked.tree.is_some() {
            plan_copy = self.keep_plan()?;
            plan_after = self.kept_plan(plan_copy.as_ref());
        }

        let work = self.measure(&by_agent, &end.tree, checked.tree.as_ref());
        // Only now is it known whether the gates' own files were changed by the agent alone.
        if turn.is_some() && !changed_files && work.files > 0 && checked.passing.is_none() {
            changed_files = true;
            turn = self.state().proposed_turn(&self.settings, &end, &touched().collect::<Vec<_>>());
        }
        let seen = Observation {
            report: &end.report,
            work,
            tree: checked.tree.unwrap_or(end.tree.clone()),
            plan_before: &plan_before,
            plan_after: &plan_after,
            plan_copy,
            turn,
            changed_files,
        };
        let mut settlement = engine::settle(self.state(), &self.settings, seen);
        settlement.refuted = checked.is_red && !claimed.is_empty();
        (settlement.passing, settlement.learnings) = (checked.passing, learnings);
        settlement.lost_tests = self.lost_tests(&by_agent);
        // What a worker's agent commits is squashed when it is merged.
        let on_the_branch = self.repository.as_ref().filter(|_| self.state().worker.is_none());
        settlement.commits =
            on_the_branch.map(|it| it.commits_since(call.head.as_deref())).unwrap_or_default();
        let (closed, has_commits) = (settlement.closed.clone(), !settlement.commits.is_empty());
        settlement.turn.as_ref().inspect(|turn| self.note_turn(&call, turn));
        self.record(Fact::Settled(Box::new(settlement)))?;
        if has_commits && !self.state().gates_red() && self.state().assignment().is_none() {
            self.push().await?;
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
        commit_message: String,
    ) -> Result<Checked, RunError> {
        self.bring_work_back()?;
        let mut checks = self.run_gates(self.browser_gate(claimed)).await?;
        // This also takes back a mark of Ralph's own that a kill left uncommitted.
        self.audit_plan(self.store.kept_stories(end.plan.as_ref()).as_ref())?;
        let mut passing = None;
        if self.state().assignment().is_none() {
            self.commit(&mut checks, &commit_message).await?;
        } else if checks.are_green() && !claimed.is_empty() {
            passing = self.pass(claimed.to_vec(), learnings, &mut checks).await?;
        }
        let run = checks.finish();
        let nothing_ran = passing.is_none() && run.as_ref().is_some_and(|it| it.results.is_empty());
        let tree = if nothing_ran { end.tree.clone() } else { self.snapshots.take()? };
        let is_red = run.as_ref().is_some_and(|run| run.is_red());
        run.map(|run| self.record(Fact::GatesRan(run))).transpose()?;
        Ok(Checked { tree: Some(tree), passing, is_red })
    }
}

fn commit_message(before: &Plan, after: &Plan, loop_number: u32) -> String {
    match &plan::compare(before, after).ticked[..] {
        [] => format!("Work in progress (loop {loop_number})"),
        [task] if task.chars().count() <= 72 => task.clone(),
        ticked @ [first, ..] => format!("{}\n\n- {}", text::cut(first, 72), ticked.join("\n- ")),
    }
}
