//! Which hat is next, and whether a hat's hand-over is accepted. The types are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{CallEnd, LoopResult, State};
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::claim::Handover;
use crate::model::settings::{COMPLETION, Hat, Settings};
use crate::model::text;
use crate::model::units::ContentId;

/// Where the hats stand. It outlives a run that a limit ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HatState {
    /// What the next loop takes. `None`: the first topic.
    pub event: Option<Handover>,
    /// Why the last hand-over was not accepted.
    pub refusal: Option<String>,
    /// The topics accepted since a file last changed.
    seen: BTreeSet<String>,
    /// How often each was accepted since the last progress.
    pub(super) repeats: BTreeMap<String, u32>,
    /// A file has changed since the present event was handed over.
    changed: bool,
    begun: bool,
    pub(super) made_progress: bool,
    pub(super) complete: bool,
    pub(super) goal: Option<String>,
    /// The prompt that the hats last worked on, and the tree as it was last seen.
    pub(super) prompt: Option<ContentId>,
    pub(super) tree: Option<ContentId>,
}

/// What came of one loop under hats.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// `None`: the same hat goes again.
    pub event: Option<Handover>,
    pub refusal: Option<String>,
    /// Earlier approvals that this hand-over takes back.
    pub withdrawn: Vec<String>,
}

impl Turn {
    fn handing(event: Handover) -> Self {
        Self { event: Some(event), ..Self::default() }
    }

    fn refused(why: String) -> Self {
        Self { refusal: Some(why), ..Self::default() }
    }
}

impl HatState {
    /// Where the hats stopped, if they began some work and have not finished it.
    pub fn unfinished(&self) -> Option<&str> {
        let last = self.event.as_ref().map_or("their first step", |event| &event.topic);
        (self.begun && !self.complete).then_some(last)
    }

    pub fn is_for_another(&self, prompt: &ContentId) -> bool {
        self.prompt.as_ref().is_some_and(|last| last != prompt)
    }

    pub(super) fn void_review(&mut self) {
        (self.seen, self.complete) = (BTreeSet::new(), false);
    }

    /// Back to the first hat, with a review still owed.
    pub(super) fn begin_again(&mut self) {
        let Self { begun, made_progress, .. } = *self;
        self.reset();
        (self.begun, self.made_progress) = (begun, made_progress);
    }
    pub fn topic(&self, settings: &Settings) -> String {
        self.event.as_ref().map_or_else(|| settings.first_topic(), |event| event.topic.clone())
    }

    /// `None` for a plain loop.
    pub fn hat<'a>(&self, settings: &'a Settings) -> Option<&'a Hat> {
        settings.hat_taking(&self.topic(settings))
    }

    /// The required topics that have not followed the last change.
    pub(super) fn missing<'a>(&self, settings: &'a Settings, changed: bool) -> Vec<&'a String> {
        settings.approvals().filter(|topic| changed || !self.seen.contains(*topic)).collect()
    }

    pub(super) fn vetoes(&self, settings: &Settings) -> Vec<String> {
        if !self.begun || settings.hats.is_empty() {
            return Vec::new();
        }
        let missing =
            self.missing(settings, false).into_iter().map(|topic| format!("{topic} is missing"));
        let unfinished = settings.a_hat_completes() && !self.complete;
        missing.chain(unfinished.then(|| "no hat has declared completion".to_owned())).collect()
    }

    /// The most that any topic will have been seen without progress, after this turn.
    pub(super) fn most_repeats(&self, turn: &Turn, progress: bool) -> u32 {
        let times = |topic: &String| {
            if progress { 0 } else { self.repeats.get(topic).copied().unwrap_or(0) }
        };
        let again = turn.event.as_ref().map(|event| times(&event.topic) + 1);
        self.repeats.keys().map(times).chain(again).max().unwrap_or(0)
    }

    pub(super) fn take(&mut self, settlement: &LoopResult) {
        if settlement.changed_files {
            self.void_review();
            self.changed = true;
        }
        if settlement.work.progress || !settlement.closed.is_empty() {
            self.repeats.clear();
        }
        let Some(turn) = &settlement.turn else { return };
        (self.begun, self.refusal) = (true, turn.refusal.clone());
        self.made_progress |= settlement.work.progress;
        let Some(event) = &turn.event else { return };
        *self.repeats.entry(event.topic.clone()).or_default() += 1;
        self.seen.retain(|topic| !turn.withdrawn.contains(topic));
        self.seen.insert(event.topic.clone());
        (self.complete, self.changed) = (event.topic == COMPLETION, false);
        self.event = Some(event.clone()).filter(|_| !self.complete);
    }

    /// Back to the first hat, for new work.
    pub(super) fn reset(&mut self) {
        *self = Self { goal: self.goal.take(), ..Self::default() };
    }
}

/// Whether a topic tells of a fault, and so needs no green gates.
pub(super) fn is_complaint(topic: &str) -> bool {
    [".blocked", ".failed", ".rejected"].iter().any(|ending| topic.ends_with(ending))
}

impl State {
    /// What the call asks for. `changed`: the files that it changed.
    pub fn proposed_turn(
        &self,
        settings: &Settings,
        end: &CallEnd,
        changed: &[&str],
    ) -> Option<Turn> {
        if settings.hats.is_empty() || !end.report.outcome.is_loop() {
            return None;
        }
        let (relay, claim) = (&self.carried.relay, &end.report.claim);
        let hat = relay.hat(settings);
        let may = |topic: &str| {
            hat.map_or_else(
                || settings.may_publish_without_hat(topic),
                |hat| hat.may_publish(topic),
            )
        };
        // A status block is no hat's way to end the run, but it is a plain loop's.
        let declares = claim.says_done() && (claim.promise.is_some() || may(COMPLETION));
        let declared = declares.then(|| Handover::of(COMPLETION, ""));
        let said =
            claim.handovers.iter().map(|it| Handover::of(settings.topic(&it.topic), &it.payload));
        let (own, foreign): (Vec<_>, Vec<_>) =
            declared.into_iter().chain(said).partition(|it| may(&it.topic));
        // An agent that ends on a fault has not approved, whatever it said before.
        let doubt = (claim.handovers.last())
            .and_then(|last| foreign.iter().find(|it| it.topic == last.topic))
            .filter(|it| is_complaint(&it.topic));
        let refuse = |why: String| Some(Turn::refused(why));
        let usual = match hat {
            Some(hat) => hat.default_publishes.clone().filter(|topic| topic != COMPLETION),
            None => Some(settings.first_topic()),
        };
        let name = hat.map_or("a loop with no hat", |hat| &hat.name);
        let event = match (own.last().filter(|_| doubt.is_none()), foreign.last()) {
            _ if !changed.is_empty() && hat.is_some_and(|hat| hat.read_only) => {
                return refuse(format!(
                    "{name} must change nothing, but changed {}. Check the work as it now stands, \
                     and keep scratch files out of the project or in .gitignore",
                    text::list(changed, 3)
                ));
            }
            (Some(event), _) => event.clone(),
            (None, Some(event)) => {
                return refuse(format!("{} is not a topic that {name} may publish", event.topic));
            }
            _ if end.report.outcome != CallOutcome::Answered => return Some(Turn::default()),
            // With no default, its silence is an event that no hat takes.
            _ => Handover::of(
                usual.as_deref().unwrap_or("hat.silent"),
                &text::cut_middle(end.report.prose(), 2000),
            ),
        };
        let approves = |topic: &String| settings.approvals().any(|it| it == topic);
        let objects = |approval: &&String| {
            is_complaint(&event.topic)
                || (may(approval) && !approves(&event.topic) && event.topic != COMPLETION)
        };
        let withdrawn = settings.approvals().filter(objects).cloned().collect();
        Some(Turn { withdrawn, ..Turn::handing(event) })
    }

    /// Whether the turn's event counts only on green gates.
    pub fn needs_gates(&self, settings: &Settings, turn: &Turn, changed: bool) -> bool {
        let (relay, Some(event)) = (&self.carried.relay, &turn.event) else { return false };
        let is_held = relay
            .hat(settings)
            .is_some_and(|hat| hat.backpressure.unwrap_or(changed || relay.changed));
        event.topic == COMPLETION || (is_held && !is_complaint(&event.topic))
    }

    /// Whether the hats say that their work, a story or the whole goal, is done and reviewed.
    pub fn hats_claim(&self, settings: &Settings, turn: &Turn, changed: bool) -> Option<bool> {
        let topic = turn.event.as_ref().map(|event| &event.topic);
        let mut missing = self.carried.relay.missing(settings, changed);
        missing.retain(|approval| Some(*approval) != topic);
        match topic {
            _ if !missing.is_empty() => Some(false),
            Some(topic) if topic == COMPLETION => Some(true),
            // Where no hat can say so, the usual claims count.
            _ => settings.a_hat_completes().then_some(false),
        }
    }

    /// The proposed turn, once the gates have run. `open`: tasks of a checklist that are left.
    pub(super) fn decided_turn(
        &self,
        settings: &Settings,
        turn: Turn,
        changed: bool,
        open: usize,
    ) -> Turn {
        let relay = &self.carried.relay;
        let is_red = self.gates_red() || !self.now.gates_fresh;
        let is_refuted = self.needs_gates(settings, &turn, changed) && is_red;
        let Some(topic) = turn.event.as_ref().map(|event| &event.topic) else { return turn };
        if topic != COMPLETION {
            let refusal = format!("{topic} was not accepted, because the gates are not green");
            return if is_refuted { Turn::refused(refusal) } else { turn };
        }
        let why = match relay.missing(settings, changed).first() {
            _ if is_refuted => "the gates are not green".to_owned(),
            Some(topic) => format!("{topic} has not followed the last change"),
            None if open > 0 => format!("the plan has {} left", text::count(open, "task")),
            None => return turn,
        };
        let refusal = format!("the completion was not accepted, because {why}");
        let back = relay.hat(settings).and_then(|hat| hat.default_publishes.clone());
        let back = back
            .filter(|topic| topic != COMPLETION && open == 0)
            .unwrap_or_else(|| settings.first_topic());
        Turn { event: Some(Handover::of(&back, &refusal)), ..Turn::refused(refusal) }
    }
}
