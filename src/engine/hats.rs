//! Which hat is next, and whether a hat's hand-over is accepted. The types are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{CallEnd, Event, LoopResult, Outcome};
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::claim::Handover;
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Fingerprint;
use crate::model::settings::{COMPLETION, Hat, Settings};
use crate::model::text;
use crate::model::units::ContentId;

/// With the breaker off, a trail would otherwise grow for as long as the run.
const MAX_TRAIL: usize = 200;

/// Where the hats stand in one lane. This outlives a run that a limit ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, getset::Getters)]
#[serde(default)]
pub struct HatState {
    /// The hand-over that the next loop takes. `None` stands for the first topic.
    #[serde(rename = "event")]
    #[getset(get = "pub")]
    handover: Option<Handover>,
    /// Why the last hand-over was not accepted.
    #[getset(get = "pub")]
    refusal: Option<String>,
    /// The topics that were accepted since a file last changed.
    seen: BTreeSet<String>,
    /// How often each topic was accepted since the last progress.
    repeats: BTreeMap<String, u32>,
    /// The latest of those topics, in order.
    trail: Vec<String>,
    /// A file has changed since `handover` was made.
    changed: bool,
    begun: bool,
    made_progress: bool,
    complete: bool,
    /// The goal and the prompt that the hats last worked on, and the last snapshot.
    goal: Option<String>,
    prompt: Option<ContentId>,
    tree: Option<ContentId>,
}

/// The result of one loop under hats.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// With `None`, the same hat goes again.
    #[serde(rename = "event")]
    pub handover: Option<Handover>,
    pub refusal: Option<String>,
    /// Earlier approvals that this hand-over takes back.
    pub withdrawn: Vec<String>,
}

impl Turn {
    fn refused(why: String) -> Self {
        Self { refusal: Some(why), ..Self::default() }
    }
}

impl HatState {
    pub fn made_progress(&self) -> bool {
        self.made_progress
    }

    /// Whether the last hand-over reported a fault, or was refused.
    pub fn is_about_a_fault(&self) -> bool {
        self.refusal.is_some()
            || self.handover.as_ref().is_some_and(|handover| is_complaint(&handover.topic))
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Returns the topic at which the hats stopped, if they began some work and did not finish it.
    pub fn unfinished(&self) -> Option<&str> {
        let last = self.handover.as_ref().map_or("their first step", |handover| &handover.topic);
        (self.begun && !self.complete).then_some(last)
    }

    pub fn worked_on_another_prompt(&self, prompt: &ContentId) -> bool {
        self.prompt.as_ref().is_some_and(|last| last != prompt)
    }

    /// The hat of the next loop. `None` for a plain loop.
    pub fn hat<'a>(&self, settings: &'a Settings) -> Option<&'a Hat> {
        let topic = self.handover.as_ref().map(|handover| handover.topic.clone());
        settings.hat_taking(&topic.unwrap_or_else(|| settings.first_topic()))
    }

    /// The required topics that have not followed the last change.
    fn missing<'a>(&self, settings: &'a Settings, changed: bool) -> Vec<&'a String> {
        settings.approvals().filter(|topic| changed || !self.seen.contains(*topic)).collect()
    }

    pub(super) fn vetoes(&self, settings: &Settings) -> Vec<String> {
        if !self.begun || settings.hats.is_empty() {
            return Vec::new();
        }
        let missing = self.missing(settings, false).into_iter();
        let mut vetoes: Vec<_> = missing.map(|topic| format!("{topic} is missing")).collect();
        if settings.a_hat_completes() && !self.complete {
            vetoes.push("no hat has declared completion".to_owned());
        }
        vetoes
    }

    /// The highest number of times that one hand-over will have come without progress, after `turn`.
    /// Two are the same if they have one topic, or lead from the same hat to the same hat: a trigger
    /// with a `*` lets hats go round in a circle with a new topic each time.
    pub(super) fn max_repeats(&self, settings: &Settings, turn: &Turn, progress: bool) -> u32 {
        let next = turn.handover.as_ref().map(|handover| &handover.topic);
        if progress {
            return u32::from(next.is_some());
        }
        let again = next.map(|topic| self.repeats.get(topic).map_or(1, |times| times + 1));
        let taker = |topic: &String| settings.hat_taking(topic).map(|hat| &hat.name);
        let hats: Vec<_> = self.trail.iter().chain(next).map(taker).collect();
        let times = |step| hats.windows(2).filter(|other| *other == step).count() as u32;
        self.repeats
            .values()
            .copied()
            .chain(again)
            .chain(hats.windows(2).map(times))
            .max()
            .unwrap_or(0)
    }

    /// The loop's error, for the breaker: why `turn` was refused, or else the fault that it was to fix.
    pub(super) fn complaint(&self, turn: &Turn) -> Option<Signature> {
        if let Some(refusal) = &turn.refusal {
            return Some(Signature::of("a hat", refusal));
        }
        let fault = self.handover.as_ref().filter(|handover| is_complaint(&handover.topic))?;
        Some(Signature::of(&fault.topic, &fault.payload))
    }

    /// What to tell the user about hats that are stuck.
    pub(super) fn symptom(&self) -> Option<String> {
        let last = |Handover { topic, payload, .. }: &Handover| {
            format!("last handed over: {topic} {}", text::one_line(payload, 200))
        };
        self.refusal.clone().or(self.handover.as_ref().map(last))
    }

    /// Returns the turn that a call asks for. `changed` are the files that it changed.
    pub fn propose(&self, settings: &Settings, end: &CallEnd, changed: &[&str]) -> Option<Turn> {
        let has_asked = end.report.claim.question_for_user.is_some();
        if settings.hats.is_empty() || !end.report.outcome.is_loop() || has_asked {
            return None;
        }
        let (hat, claim) = (self.hat(settings), &end.report.claim);
        let may_publish = |topic: &str| match hat {
            Some(hat) => hat.may_publish(topic),
            None => settings.may_publish_without_hat(topic),
        };
        let mut handovers = Vec::new();
        // A status block ends the run only for a plain loop, or for a hat that may complete it.
        if claim.says_done() && (claim.promise.is_some() || may_publish(COMPLETION)) {
            handovers.push(Handover::of(COMPLETION, ""));
        }
        handovers.extend(
            claim.handovers.iter().map(|it| Handover::of(settings.topic(&it.topic), &it.payload)),
        );
        let (allowed, forbidden): (Vec<_>, Vec<_>) =
            handovers.into_iter().partition(|handover| may_publish(&handover.topic));
        // An agent that ends on a fault has not approved, whatever it said before.
        let ends_on_a_fault = claim.handovers.last().is_some_and(|last| {
            is_complaint(&last.topic) && forbidden.iter().any(|other| other.topic == last.topic)
        });
        let name = hat.map_or("a loop with no hat", |hat| &hat.name);
        let handover = match (allowed.last(), forbidden.last()) {
            _ if !changed.is_empty() && hat.is_some_and(|hat| hat.read_only) => {
                return Some(Turn::refused(format!(
                    "{name} must change nothing, but changed {}. Check the work as it now stands, \
                     and keep scratch files out of the project or in .gitignore",
                    text::list(changed, 3)
                )));
            }
            (Some(handover), _) if !ends_on_a_fault => handover.clone(),
            (_, Some(Handover { topic, .. })) => {
                return Some(Turn::refused(format!(
                    "{topic} is not a topic that {name} may publish"
                )));
            }
            _ if end.report.outcome != CallOutcome::Answered => return Some(Turn::default()),
            _ => {
                let default = match hat {
                    Some(hat) => hat.default_publishes.clone().filter(|topic| topic != COMPLETION),
                    None => Some(settings.first_topic()),
                };
                // A hat with no default that hands nothing over gets a topic that no hat takes.
                let topic = default.as_deref().unwrap_or("hat.silent");
                Handover::of(topic, &text::cut_middle(end.report.prose(), 2000))
            }
        };
        let topic = &handover.topic;
        let approves =
            topic == COMPLETION || settings.approvals().any(|approval| approval == topic);
        let is_withdrawn =
            |approval: &&String| is_complaint(topic) || (may_publish(approval) && !approves);
        let withdrawn = settings.approvals().filter(is_withdrawn).cloned().collect();
        Some(Turn { handover: Some(handover), refusal: None, withdrawn })
    }

    /// Whether the turn's hand-over counts only on green gates.
    pub fn needs_gates(&self, settings: &Settings, turn: &Turn, changed: bool) -> bool {
        let Some(handover) = &turn.handover else { return false };
        let has_backpressure = self
            .hat(settings)
            .is_some_and(|hat| hat.backpressure.unwrap_or(changed || self.changed));
        handover.topic == COMPLETION || (has_backpressure && !is_complaint(&handover.topic))
    }

    /// Whether the hats say that their work, a story or the whole goal, is done and reviewed.
    /// Returns `None` where no hat can say so, and the agent's usual claims count.
    pub fn claim(&self, settings: &Settings, turn: &Turn, changed: bool) -> Option<bool> {
        let topic = turn.handover.as_ref().map(|handover| &handover.topic);
        if self.missing(settings, changed).into_iter().any(|approval| Some(approval) != topic) {
            Some(false)
        } else if topic.is_some_and(|topic| topic == COMPLETION) {
            Some(true)
        } else {
            settings.a_hat_completes().then_some(false)
        }
    }

    /// Accepts or refuses a proposed turn, once the gates have run.
    pub(super) fn decide(
        &self,
        settings: &Settings,
        turn: Turn,
        changed: bool,
        gates_are_green: bool,
        open_tasks: usize,
    ) -> Turn {
        let is_refuted = self.needs_gates(settings, &turn, changed) && !gates_are_green;
        let Some(Handover { topic, .. }) = &turn.handover else { return turn };
        if topic != COMPLETION {
            let refusal = format!("{topic} was not accepted, because the gates are not green");
            return if is_refuted { Turn::refused(refusal) } else { turn };
        }
        let why = match self.missing(settings, changed).first() {
            _ if is_refuted => "the gates are not green".to_owned(),
            Some(topic) => format!("{topic} has not followed the last change"),
            None if open_tasks > 0 => {
                format!("the plan has {} left", text::count(open_tasks, "task"))
            }
            None => return turn,
        };
        let refusal = format!("the completion was not accepted, because {why}");
        let next = match self.hat(settings).and_then(|hat| hat.default_publishes.clone()) {
            Some(topic) if topic != COMPLETION && open_tasks == 0 => topic,
            _ => settings.first_topic(),
        };
        Turn { handover: Some(Handover::of(&next, &refusal)), ..Turn::refused(refusal) }
    }

    /// `known_tree` is the lane's tree before the event, if the run has seen one.
    pub(super) fn apply(&mut self, event: &Event, known_tree: Option<Fingerprint>) {
        match event {
            Event::Started(start) if self.goal != start.goal => {
                *self = Self { goal: start.goal.clone(), ..Self::default() };
            }
            Event::TreeSeen { tree, fingerprint, .. } => {
                let is_same_snapshot = self.tree.replace(tree.clone()).as_ref() == Some(tree);
                if !known_tree.map_or(is_same_snapshot, |known| known == *fingerprint) {
                    self.void_review();
                }
            }
            Event::CallBegan(call) => self.prompt = Some(call.prompt.clone()),
            Event::Evaluated(result) => self.finish_loop(result),
            Event::Circuit(transition) if transition.reset => self.forget_repeats(),
            Event::HatsBeginAgain => self.begin_again(),
            Event::RolledBack { .. } => self.reset(),
            Event::Ended(ending) => match ending.cause.outcome() {
                Outcome::Complete => self.reset(),
                Outcome::Halted => self.complete = false,
                Outcome::Error | Outcome::Limit | Outcome::Interrupted => {}
            },
            _ => {}
        }
    }

    fn finish_loop(&mut self, result: &LoopResult) {
        self.tree = Some(result.tree.clone());
        if result.changed_files {
            self.void_review();
            self.changed = true;
        }
        // A task that is closed over and over is no progress, and the breaker's count shows that.
        let repeats = result.counts.as_ref().map_or(0, |it| it.breaker.counts.same_handover);
        if result.work.progress || (!result.closed.is_empty() && repeats <= 1) {
            self.forget_repeats();
        }
        let Some(turn) = &result.turn else { return };
        self.begun = true;
        self.refusal.clone_from(&turn.refusal);
        self.made_progress |= result.work.progress;
        let Some(handover) = &turn.handover else { return };
        *self.repeats.entry(handover.topic.clone()).or_default() += 1;
        self.trail.push(handover.topic.clone());
        self.trail.drain(..self.trail.len().saturating_sub(MAX_TRAIL));
        self.seen.retain(|topic| !turn.withdrawn.contains(topic));
        self.seen.insert(handover.topic.clone());
        self.complete = handover.topic == COMPLETION;
        self.changed = false;
        self.handover = if self.complete { None } else { Some(handover.clone()) };
    }

    fn forget_repeats(&mut self) {
        self.repeats.clear();
        self.trail.clear();
    }

    fn void_review(&mut self) {
        self.seen.clear();
        self.complete = false;
    }

    /// Goes back to the first hat. The work so far must still be reviewed.
    pub(super) fn begin_again(&mut self) {
        let (begun, made_progress) = (self.begun, self.made_progress);
        *self = Self { begun, made_progress, goal: self.goal.take(), ..Self::default() };
    }

    /// Goes back to the first hat, for new work.
    pub(super) fn reset(&mut self) {
        *self = Self { goal: self.goal.take(), ..Self::default() };
    }
}

/// Whether a topic reports a fault, and so needs no green gates.
fn is_complaint(topic: &str) -> bool {
    [".blocked", ".failed", ".rejected"].iter().any(|ending| topic.ends_with(ending))
}
