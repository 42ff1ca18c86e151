//! After a call: measure what it did, run the gates, and have the engine judge it.

use super::{RunError, Runner};
use crate::analysis::call::CallReport;
use crate::engine::{self, CallEnd, Fact, Observation, Pending};
use crate::plan;
use crate::text;

impl Runner<'_> {
    /// Fixes the tree and the plan as the agent left them. From here on, a kill loses nothing.
    pub(super) fn end_call(&mut self, report: CallReport) -> Result<(), RunError> {
        self.hide_views();
        let plan = match self.project.plan_file(&self.settings) {
            Ok(file) => file.map(|file| self.store.kept().put(&file.bytes, true)).transpose()?,
            // The next look at it ends the run. The call is over all the same, so the repair is the user's.
            Err(_) => self.state().plan.copy.clone(),
        };
        if self.settings.max_cost.is_some()
            && self.state().pending.as_ref().is_some_and(|pending| pending.cost.is_none())
        {
            self.notice_once(
                "a call ended without saying what it cost, so --max-cost cannot count it"
                    .to_owned(),
            )?;
        }
        let tree = self.snapshots.take()?;
        self.record(Fact::CallEnded(Box::new(CallEnd { report, tree, plan })))
    }

    pub(super) async fn settle(&mut self) -> Result<(), RunError> {
        let Some(Pending { call, end: Some(end), .. }) = self.state().pending.clone() else {
            return Ok(());
        };
        let (plan_before, plan_after) =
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

        let may_be_done = end.report.claim.says_done() && plan_after.tally().open == 0;
        let is_due = call.tree != end.tree
            || plan_before != plan_after
            || self.state().gates_red()
            || may_be_done;
        let mut after_gates = None;
        if end.report.outcome.is_loop() && is_due {
            let ticked = plan::compare(&plan_before, &plan_after).ticked;
            let run = self.run_gates(Some(commit_message(&ticked, call.loop_number))).await?;
            let nothing_ran = run.as_ref().is_some_and(|run| run.results.is_empty());
            after_gates =
                Some(if nothing_ran { end.tree.clone() } else { self.snapshots.take()? });
            run.map(|run| self.record(Fact::GatesRan(run))).transpose()?;
        }

        let work = self.measure(&by_agent, &end.tree, after_gates.as_ref());
        let tree = after_gates.unwrap_or(end.tree);
        let seen = Observation {
            report: &end.report,
            work,
            tree,
            plan_before: &plan_before,
            plan_after: &plan_after,
            plan_copy: end.plan,
        };
        let mut settlement = engine::settle(self.state(), &self.settings, seen);
        settlement.lost_tests = self.lost_tests(&by_agent);
        settlement.commits = self
            .repository
            .iter()
            .flat_map(|repository| repository.commits_since(call.head.as_deref()))
            .collect();
        let closed = settlement.closed.clone();
        self.record(Fact::Settled(Box::new(settlement)))?;
        self.notify_of_tasks(&closed).await;
        self.prune();
        Ok(())
    }
}

fn commit_message(ticked: &[String], loop_number: u32) -> String {
    match ticked {
        [] => format!("Work in progress (loop {loop_number})"),
        [task] if task.chars().count() <= 72 => task.clone(),
        [first, ..] => format!("{}\n\n- {}", text::cut(first, 72), ticked.join("\n- ")),
    }
}
