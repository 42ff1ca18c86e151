//! What each record of the journal does to the state.

use super::breaker::{Circuit, Transition};
use super::state::{Checkpoint, LastWord, Save, ThisStart};
use super::{
    CallEnd, CarryOver, Ending, Event, LoopResult, Outcome, Parked, Pending, PlanView, Record,
    Rollback, Start, State,
};
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::progress::Fingerprint;
use crate::model::settings::{Gate, Held};
use crate::model::units::{ContentId, Timestamp};

const SAVES_KEPT: usize = 50;

impl State {
    pub fn apply(&mut self, record: &Record) {
        match record.worker.filter(|_| self.worker.is_none()) {
            Some(number) => self.apply_workers(number, record),
            None => {
                self.apply_own(record);
                self.tell_workers(record);
            }
        }
        self.ran = record.ran();
    }

    fn begin_run(&mut self, number: u32, project: &str, carried: &CarryOver) {
        *self = Self {
            number,
            project: project.to_owned(),
            carried: carried.clone(),
            ..Self::default()
        };
        self.breaker.history = std::mem::take(&mut self.carried.transitions);
        self.plan.dropped = std::mem::take(&mut self.carried.dropped);
        self.plan.copy = self.carried.plan.take();
        // What is left of a limited run may be only its review.
        self.made_progress = self.carried.relay.made_progress;
        for (number, assignment) in std::mem::take(&mut self.carried.stories.workers) {
            self.add_worker(number, Some(assignment));
        }
    }

    fn apply_own(&mut self, record: &Record) {
        match &record.event {
            Event::RunBegan { number, project, carried } => {
                self.begin_run(*number, project, carried)
            }
            Event::Started(start) => self.start(start, record.at),
            Event::TreeSeen { tree, fingerprint, gate_outputs, edited } => {
                self.see_tree_outside_call(tree, *fingerprint, gate_outputs);
                self.carried.stories.users_edits.extend(edited.iter().cloned());
            }
            Event::EditsSeen(update) => self.carried.edits.apply(update),
            Event::HistorySeen(history) => self.carried.history = (**history).clone(),
            Event::Protected(files) => self.protected = Some(files.clone()),
            Event::Unprotected => self.protected = None,
            Event::PlanSeen(plan) => self.see_users_plan(plan),
            Event::Assessed(confidence) => self.confidence = confidence.clone(),
            Event::Waiting(wait) => self.now.wait = Some(wait.clone()),
            Event::WaitOver => (self.now.wait, self.rest_after) = (None, None),
            Event::Paused => (self.now.paused, self.now.wait) = (true, None),
            Event::Resumed => self.now.paused = false,
            Event::CallBegan(call) => {
                self.loop_base.get_or_insert_with(|| call.tree.clone());
                self.now.last_agent = Some(call.agent.clone());
                self.carried.relay.prompt = Some(call.prompt.clone());
                self.pending =
                    Some(Pending { call: call.clone(), began: record.at, cost: None, end: None });
                (self.now.wait, self.rest_after, self.now.gates_fresh) = (None, None, false);
            }
            Event::Activity(activity) => self.now.activity = Some(activity.clone()),
            Event::Spent(so_far) => {
                let earlier =
                    self.pending.as_mut().and_then(|pending| pending.cost.replace(*so_far));
                self.estimates.see_cost(*so_far);
                self.cost += so_far.minus(earlier.unwrap_or_default());
            }
            Event::CallEnded(end) => {
                self.carried.edits.tree = Some(end.tree.clone());
                self.end_call(end, record.at);
            }
            Event::Held { settings, gates } => self.hold(settings, gates),
            Event::GatesRan(run) => {
                (self.gates, self.now.gates_fresh, self.now.activity) =
                    (Some(run.clone()), true, None);
                self.now.gates_known = true;
            }
            Event::Settled(settlement) => {
                self.settle(settlement, record.at);
                self.carried.relay.take(settlement);
                self.settle_assignment(settlement);
            }
            Event::Circuit(transition) => self.shift(transition),
            // Each worker that is at work gets it instead.
            Event::Note(note) => {
                self.carried.notes.extend(self.workers.is_empty().then(|| note.clone()))
            }
            Event::Assigned(assignment) => {
                self.carried.stories.assignment = Some(assignment.clone())
            }
            Event::Staged(stage) => self.stage(stage),
            Event::Rebased { base, conflicts } => self.rebase(base, conflicts),
            Event::Released { why, kept_on } => {
                self.release(
                    &self.assignment().cloned().unwrap_or_default(),
                    why,
                    kept_on.as_ref(),
                );
                self.end_assignment();
                (self.gates, self.now.gates_known, self.loop_base) = (None, false, None);
            }
            Event::Skipped(task) if self.carried.stories.is_parked(task) => {}
            Event::Skipped(task) => self.carried.stories.parked.push(Parked {
                task: task.clone(),
                reason: "you skipped it".to_owned(),
                kept_on: None,
            }),
            Event::Retried(task) => {
                self.carried.stories.retry(task);
                self.parked_in_a_row = 0;
            }
            Event::RolledBack { to, saved, target } => {
                self.roll_back(record.at, to, saved, target.as_ref())
            }
            Event::RollbackFinished => self.carried.unfinished_rollback = None,
            Event::HatsBeginAgain => self.carried.relay.begin_again(),
            Event::Notice(_) | Event::Tick | Event::Merged(_) => {}
            Event::Ended(ending) => self.end(ending),
        }
    }

    fn start(&mut self, start: &Start, at: Timestamp) {
        self.now = ThisStart { start: start.clone(), at, ..ThisStart::default() };
        (self.ending, self.rolled_back) = (None, false);
        if self.carried.relay.goal != start.goal {
            self.carried.relay.reset();
            self.carried.relay.goal = start.goal.clone();
        }
        self.rest_after.take_if(|(_, outcome)| outcome.is_loop());
    }

    fn shift(&mut self, transition: &Transition) {
        self.breaker.shift(transition);
        self.now.trials += u32::from(transition.to == Circuit::Trial);
        self.now.opened_the_breaker |= transition.to == Circuit::Open;
        if transition.reset {
            self.carried.relay.repeats.clear();
        }
        if transition.reset || transition.to == Circuit::Open {
            self.parked_in_a_row = 0;
        }
    }

    fn roll_back(
        &mut self,
        at: Timestamp,
        to: &Rollback,
        saved: &ContentId,
        target: Option<&ContentId>,
    ) {
        // A second try saves half-restored files, which no `--undo` should bring back.
        let is_second_try = self.carried.unfinished_rollback.as_ref() == Some(to);
        let save = Save { at, tree: saved.clone(), before: to.clone(), undone: is_second_try };
        self.carried.unfinished_rollback = target.map(|_| to.clone());
        // What a rollback changes is no edit of the user's, and an undo brings their edits back.
        self.carried.edits.tree = match to {
            Rollback::Loop(_) => target.cloned(),
            Rollback::Save(_) => self.tree.clone(),
        };
        let saves = &mut self.carried.saves;
        match &save.before {
            Rollback::Loop(0) => (self.made_progress, self.ever_closed) = Default::default(),
            Rollback::Loop(_) => {}
            Rollback::Save(tree) => {
                saves
                    .iter_mut()
                    .rfind(|save| save.tree == *tree && !save.undone)
                    .into_iter()
                    .for_each(|save| save.undone = true);
                self.made_progress |= self.checkpoints.iter().any(|checkpoint| checkpoint.progress);
            }
        }
        saves.push(save);
        saves.drain(..saves.len().saturating_sub(SAVES_KEPT));
        // Doing the same work again is now progress, and earlier claims are void.
        self.seen.clear();
        self.confidence = Default::default();
        self.carried.stories.assignment = None;
        self.carried.relay.reset();
        (self.pending, self.loop_base, self.unfinished_progress) = (None, None, false);
        (self.last_word, self.done_signals, self.gates, self.rolled_back) = (None, 0, None, true);
    }

    fn see_tree_outside_call(
        &mut self,
        tree: &ContentId,
        id: Fingerprint,
        gate_outputs: &[String],
    ) {
        // A new run has no fingerprint to go by.
        let is_edited = match self.tree {
            Some(_) => id != self.fingerprint,
            None => self.carried.relay.tree.as_ref() != Some(tree),
        };
        if is_edited {
            self.carried.relay.void_review();
        }
        self.see_tree(tree, id, gate_outputs);
    }

    fn see_tree(&mut self, tree: &ContentId, fingerprint: Fingerprint, gate_outputs: &[String]) {
        self.first_tree.get_or_insert_with(|| tree.clone());
        (self.tree, self.fingerprint) = (Some(tree.clone()), fingerprint);
        self.seen.insert(fingerprint);
        self.carried.relay.tree = Some(tree.clone());
        self.carried.edits.tree = Some(tree.clone());
        self.gate_outputs.extend(gate_outputs.iter().cloned());
    }

    fn see_users_plan(&mut self, plan: &PlanView) {
        let was = self.plan.tally;
        if plan.tally != was {
            // What the agent said was about another plan.
            (self.last_word, self.done_signals) = (None, 0);
            self.user_finished_the_plan = was.open > 0 && plan.tally.open == 0 && !self.rolled_back;
        }
        if plan.tally.required != was.required {
            self.tasks_seen = self.counts_as_tasks(plan);
        }
        self.tasks_seen |= plan.tally.open > 0;
        self.plan = plan.clone();
    }

    /// A plan that was finished before the user described a new goal says nothing about that goal.
    fn counts_as_tasks(&self, plan: &PlanView) -> bool {
        let is_old = self.now.start.goal.is_some() && plan.tally.open == 0 && !self.tasks_seen;
        plan.tally.required > 0 && !is_old
    }

    pub(super) fn end_call(&mut self, end: &CallEnd, at: Timestamp) {
        let outcome = &end.report.outcome;
        if let Some(pending) = &mut self.pending {
            pending.end = Some(end.clone());
            self.unpriced_calls += u32::from(pending.cost.is_none());
            if let Some(estimate) = pending.estimate_for(outcome) {
                self.estimates.add(estimate);
            }
        }
        (self.outages, self.limit_hits) = match outcome {
            CallOutcome::Unavailable(_) => (self.outages + 1, self.limit_hits),
            CallOutcome::UsageLimit { .. } => (0, self.limit_hits + 1),
            _ => (0, 0),
        };
        self.rest_after = Some((at, outcome.clone()));
        self.now.loops += u32::from(outcome.is_loop());
        (self.now.last_outcome, self.now.activity) = (Some(outcome.clone()), None);
    }

    pub(super) fn hold(&mut self, settings: &[Held], gates: &[Gate]) {
        for edit in settings {
            match self.carried.held_settings.iter_mut().find(|held| held.key == edit.key) {
                // A second edit does not launder the first.
                Some(held) if held.now == edit.was => held.now = edit.now.clone(),
                Some(held) => *held = edit.clone(),
                None => self.carried.held_settings.push(edit.clone()),
            }
        }
        self.carried.held_gates.extend(gates.iter().cloned());
    }

    fn settle(&mut self, settlement: &LoopResult, at: Timestamp) {
        let Some(Pending { call, end: Some(end), .. }) = self.pending.take() else { return };
        let LoopResult { tree, work, plan, .. } = settlement;
        self.seen.insert(work.left);
        self.see_tree(tree, work.settled, &work.new_gate_outputs);
        self.made_progress |= work.progress;
        settlement
            .closed
            .iter()
            .for_each(|title| *self.ever_closed.entry(title.clone()).or_default() += 1);
        self.tasks_seen |= self.counts_as_tasks(plan);
        self.user_finished_the_plan &= plan.tally == self.plan.tally;
        self.plan = plan.clone();
        let Some(verdict) = &settlement.verdict else {
            self.unfinished_progress |= work.progress;
            if work.progress || !settlement.closed.is_empty() {
                (self.last_word, self.done_signals) = (None, 0);
            }
            return;
        };
        let before = self.loop_base.take().unwrap_or(call.tree);
        self.checkpoints.push(Checkpoint {
            number: call.loop_number,
            before,
            after: tree.clone(),
            progress: work.progress,
        });
        self.loops += 1;
        self.breaker.take(&verdict.breaker, work.progress);
        (self.done_signals, self.test_only_loops) = (verdict.done_signals, verdict.test_only_loops);
        self.last_word =
            Some(LastWord { claim: end.report.claim.clone(), progress: work.progress });
        // A call that crashed or timed out may never have got to the end of its prompt.
        if end.report.outcome == CallOutcome::Answered || !settlement.closed.is_empty() {
            (self.prompt_tried, self.now.answered) = (Some(call.prompt), true);
            self.carried.notes.drain(..call.notes_sent.min(self.carried.notes.len()));
        }
        (self.last_report, self.unfinished_progress) = (Some(end.report), false);
        if let Some((since, _)) = &mut self.rest_after {
            *since = at;
        }
    }

    fn end(&mut self, ending: &Ending) {
        match ending.cause.outcome() {
            Outcome::Complete => {
                self.carried.completed_prompt = ending.prompt.clone();
                self.carried.relay.reset();
            }
            // A person has looked by the next start, so it gets a fresh try.
            Outcome::Halted => {
                (self.last_word, self.done_signals, self.test_only_loops) = (None, 0, 0);
                (self.outages, self.limit_hits, self.rest_after) = (0, 0, None);
                self.prompt_tried.take_if(|_| !self.made_progress);
                self.carried.relay.complete = false;
            }
            Outcome::Error | Outcome::Limit | Outcome::Interrupted => {}
        }
        (self.now.wait, self.now.paused, self.now.activity) = (None, false, None);
        self.ending = Some(ending.clone());
    }
}
