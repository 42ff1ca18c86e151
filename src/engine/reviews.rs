//! A run's second opinions, and the rounds in which the working agent fixes their findings.

use std::collections::BTreeSet;

use getset::Getters;
use serde::{Deserialize, Serialize};

use super::{Event, LaneState, Release};
use crate::model::analysis::call::{CallOutcome, Tokens};
use crate::model::analysis::findings::Finding;
use crate::model::units::{ContentId, Usd};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewCall {
    pub agent: String,
    /// What counts against the budget until the call has reported its cost.
    pub estimate: Option<Usd>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Opinion {
    pub agent: String,
    pub findings: Vec<Finding>,
    /// Why there was no review.
    pub failure: Option<String>,
    pub was_called: bool,
    pub cost: Option<Usd>,
    pub replaces_estimate: Option<Usd>,
    pub tokens: Option<Tokens>,
    /// The serious findings are to go back to the working agent.
    pub goes_back: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FixRound {
    #[default]
    None,
    Due,
    /// The agent has been called, and the gates have not yet run in full.
    Working,
    Red,
    Kept,
    TakenBack,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReviewRound {
    pub opinion: Opinion,
    pub fix: FixRound,
    /// The round's loop, the tree and the commit that it began on, and the files that it changed.
    pub loop_number: u32,
    pub tree: ContentId,
    pub head: Option<String>,
    pub files: Vec<String>,
    /// The call failed, was cut short or asked a question, so its work is not kept.
    pub is_unfinished: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters)]
#[getset(get = "pub")]
pub struct Reviews {
    rounds: Vec<ReviewRound>,
    /// The command of each gate that has been green in this run.
    passed_gates: BTreeSet<String>,
}

/// What the checks after a round of fixes need to know.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fixing {
    /// A task's gate that is not among these may be the agent's own.
    pub passed_gates: BTreeSet<String>,
}

impl Reviews {
    /// `Some` from the round's call until its gates have run in full.
    pub fn fixing(&self) -> Option<Fixing> {
        (self.fix() == FixRound::Working)
            .then(|| Fixing { passed_gates: self.passed_gates.clone() })
    }

    pub fn fix(&self) -> FixRound {
        self.rounds.last().map_or(FixRound::None, |round| round.fix)
    }

    /// The first review is always due. A later one is, if the last round kept a change and rounds are left.
    pub fn is_one_due(&self, max_rounds: u32) -> bool {
        let was_fixed = |last: &ReviewRound| last.fix == FixRound::Kept && !last.files.is_empty();
        self.rounds
            .last()
            .is_none_or(|last| was_fixed(last) && self.rounds.len() < max_rounds as usize)
    }

    pub fn to_fix(&self) -> Vec<Finding> {
        let due = self.rounds.last().filter(|round| round.fix == FixRound::Due);
        due.into_iter()
            .flat_map(|round| &round.opinion.findings)
            .filter(|it| it.serious)
            .cloned()
            .collect()
    }

    /// Returns why the checkout's work must be taken back, if it must.
    pub fn to_take_back(&self) -> Option<Release> {
        let round = self.rounds.last().filter(|round| round.fix == FixRound::Red)?;
        Some(Release::RedAfterReview { tree: round.tree.clone(), head: round.head.clone() })
    }

    pub(super) fn apply(&mut self, event: &Event, lane: &LaneState) {
        if let Event::GatesRan(run) = event {
            let green = run.results.iter().filter(|result| result.failure.is_none());
            self.passed_gates.extend(green.map(|result| result.gate.run.clone()));
        }
        if let Event::ReviewEnded(opinion) = event {
            let fix = if opinion.goes_back { FixRound::Due } else { FixRound::None };
            return self.rounds.push(ReviewRound {
                opinion: (**opinion).clone(),
                fix,
                ..ReviewRound::default()
            });
        }
        let Some(round) = self.rounds.last_mut().filter(|_| lane.id().is_checkout()) else {
            return;
        };
        match (event, round.fix) {
            (Event::CallBegan(call), FixRound::Due) => {
                (round.fix, round.loop_number) = (FixRound::Working, call.loop_number);
                (round.tree, round.head) = (call.tree.clone(), call.head.clone());
            }
            (Event::CallEnded(end), FixRound::Working) => {
                round.is_unfinished = end.report.outcome != CallOutcome::Answered
                    || end.report.claim.question_for_user.is_some();
            }
            (Event::GatesRan(run), FixRound::Working) if run.is_red() || round.is_unfinished => {
                round.fix = FixRound::Red
            }
            (Event::GatesRan(run), FixRound::Working) if !run.is_partial => {
                round.fix = FixRound::Kept
            }
            (Event::Evaluated(result), _)
                if lane
                    .active_call()
                    .is_some_and(|it| it.call.loop_number == round.loop_number) =>
            {
                round.files.extend(result.files.iter().cloned());
                round.fix = match round.fix {
                    FixRound::Working if round.is_unfinished => FixRound::Red,
                    FixRound::Working if round.files.is_empty() => FixRound::Kept,
                    fix => fix,
                };
            }
            (
                Event::Released { .. } | Event::RolledBack { .. },
                FixRound::Working | FixRound::Red,
            ) => round.fix = FixRound::TakenBack,
            _ => {}
        }
    }
}
