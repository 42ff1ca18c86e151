//! The circuit breaker: counts loops that go nowhere, warns once, then opens.

use serde::{Deserialize, Serialize};

use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Work;
use crate::model::settings::BreakerSettings;
use crate::model::text;
use crate::model::units::Timestamp;

const MAX_TRANSITIONS: usize = 20;
const BASELINE_LOOPS: usize = 20;
const FEW_LINES: u64 = 5;
const SAME_HANDOVER: &str = "the same hand-over";
const MAX_ROTATING_ERRORS: usize = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Circuit {
    #[default]
    Closed,
    /// Half-open, one loop before the breaker would open.
    Warning,
    /// Half-open, for one loop after a cooldown.
    Trial,
    Open,
}

impl Circuit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "CLOSED",
            Self::Warning | Self::Trial => "HALF_OPEN",
            Self::Open => "OPEN",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    pub at: Timestamp,
    pub from: Circuit,
    pub to: Circuit,
    pub reason: String,
    /// The counts start again.
    #[serde(default)]
    pub reset: bool,
}

/// For each trigger, the number of loops in a row in which it held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub blocked: u32,
    pub no_progress: u32,
    pub same_error: u32,
    pub output_decline: u32,
    pub no_task_closed: u32,
    /// Not in a row: how often one topic was handed over with no progress in between.
    pub same_handover: u32,
}

impl Counts {
    pub fn thresholds(settings: &BreakerSettings) -> Self {
        Self {
            blocked: 2,
            no_progress: settings.max_no_progress_loops,
            same_error: settings.max_same_error_loops,
            output_decline: 3,
            no_task_closed: 10,
            same_handover: 3,
        }
    }

    /// Each count with its name, the most telling first.
    pub fn named(self) -> [(&'static str, u32); 6] {
        [
            ("blocked or denied", self.blocked),
            ("no progress", self.no_progress),
            ("the same error", self.same_error),
            ("collapsed output", self.output_decline),
            ("no task closed", self.no_task_closed),
            (SAME_HANDOVER, self.same_handover),
        ]
    }
}

/// What one loop showed, as far as the breaker cares.
pub struct LoopSignals<'a> {
    pub work: &'a Work,
    pub closed_a_task: bool,
    pub closed_for_the_first_time: bool,
    pub had_open_tasks: bool,
    pub blocked: bool,
    pub error: Option<Signature>,
    pub output_tokens: Option<u64>,
    pub same_handover: u32,
    /// A hat did its part, which was only to read, and handed over.
    pub only_read: bool,
    /// That hat approved the work, and there are no tasks to measure by.
    pub approved: bool,
}

/// The breaker's counts after one loop.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub counts: Counts,
    pub error: Option<Signature>,
    /// The loop's output tokens, if it was productive enough to set the baseline.
    pub baseline_tokens: Option<u64>,
    /// The loop says nothing about errors or progress.
    pub only_read: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, getset::Getters)]
pub struct Breaker {
    /// The last transitions, oldest first. The newest gives the present state.
    #[getset(get = "pub")]
    history: Vec<Transition>,
    #[getset(get = "pub")]
    counts: Counts,
    /// The errors of the latest loops in a row that had one.
    errors: Vec<Signature>,
    /// The output tokens of the latest productive loops.
    baseline: Vec<u64>,
    /// Whether the loop after the last transition made progress, once there has been one.
    last_loop_progressed: Option<bool>,
}

impl Breaker {
    pub fn with_history(history: Vec<Transition>) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn circuit(&self) -> Circuit {
        self.history.last().map_or(Circuit::Closed, |last| last.to)
    }

    /// Returns the counts as they stand after a loop that showed these signals.
    pub fn read(&self, signals: LoopSignals, settings: &BreakerSettings) -> Reading {
        let LoopSignals { work, error, output_tokens, .. } = signals;
        let same_handover = signals.same_handover;
        if work.progress && signals.closed_a_task {
            return Reading { error, baseline_tokens: output_tokens, ..Reading::default() };
        }
        if signals.only_read {
            let mut counts = Counts { same_handover, ..self.counts };
            if signals.approved {
                // Keep `same_error`: only a later change without that error clears it.
                (counts.no_task_closed, counts.output_decline) = (0, 0);
            }
            if signals.closed_a_task {
                counts.no_task_closed = 0;
            }
            return Reading { counts, only_read: true, ..Reading::default() };
        }
        let few_lines = work.added.max(work.removed) <= FEW_LINES && work.binary_files == 0;
        let floor =
            self.median_tokens().map(|median| median * (1.0 - settings.output_decline_threshold));
        let declined = few_lines
            && output_tokens.zip(floor).is_some_and(|(tokens, floor)| (tokens as f64) < floor);
        let in_a_row = |count: u32, again: bool| if again { count + 1 } else { 0 };
        let before = self.counts;
        let counts = Counts {
            same_handover,
            blocked: in_a_row(before.blocked, !work.progress && signals.blocked),
            no_progress: if signals.closed_for_the_first_time {
                before.no_progress
            } else {
                in_a_row(before.no_progress, !work.progress)
            },
            same_error: error.as_ref().map_or(0, |error| self.repetitions(error)),
            output_decline: if signals.closed_for_the_first_time {
                before.output_decline
            } else {
                in_a_row(before.output_decline, declined)
            },
            no_task_closed: if signals.had_open_tasks && !signals.closed_a_task {
                before.no_task_closed + u32::from(work.progress)
            } else {
                0
            },
        };
        let baseline_tokens = if work.progress && !declined { output_tokens } else { None };
        Reading { counts, error, baseline_tokens, only_read: false }
    }

    pub fn record(&mut self, reading: &Reading, progress: bool) {
        self.counts = reading.counts;
        if reading.only_read {
            self.last_loop_progressed = Some(true);
            return;
        }
        match &reading.error {
            Some(error) if reading.counts.same_error > 0 => self.errors.push(error.clone()),
            _ => self.errors.clear(),
        }
        self.baseline.extend(reading.baseline_tokens);
        self.baseline.drain(..self.baseline.len().saturating_sub(BASELINE_LOOPS));
        self.last_loop_progressed = Some(progress);
    }

    pub fn apply(&mut self, transition: &Transition) {
        self.history.push(transition.clone());
        self.history.drain(..self.history.len().saturating_sub(MAX_TRANSITIONS));
        self.last_loop_progressed = None;
        if transition.reset {
            self.start_again();
        }
    }

    pub fn clear_counts(&mut self) {
        self.counts = Counts::default();
    }

    pub fn start_again(&mut self) {
        self.clear_counts();
        self.errors.clear();
    }

    pub fn transition(&self, to: Circuit, reason: impl Into<String>, at: Timestamp) -> Transition {
        Transition { at, from: self.circuit(), to, reason: reason.into(), reset: false }
    }

    pub fn reset(&self, reason: &str, at: Timestamp) -> Transition {
        Transition { reset: true, ..self.transition(Circuit::Closed, reason, at) }
    }

    /// Returns the state that the counts call for, and why, if that is not the present state.
    pub fn next_transition(&self, settings: &BreakerSettings) -> Option<(Circuit, String)> {
        let from = self.circuit();
        let (to, reason) = match (from, self.last_loop_progressed, self.trigger_within(0, settings))
        {
            (Circuit::Open, _, _) | (Circuit::Trial, None, _) => return None,
            (_, _, Some(reason)) => (Circuit::Open, reason),
            (Circuit::Trial, Some(false), None) => {
                (Circuit::Open, "the trial loop made no progress".to_owned())
            }
            _ => match self.trigger_within(1, settings) {
                Some(reason) => (Circuit::Warning, reason),
                None if self.last_loop_progressed == Some(false) => {
                    (Circuit::Closed, "the counts start again".to_owned())
                }
                None => (Circuit::Closed, "the agent is moving again".to_owned()),
            },
        };
        (to != from).then_some((to, reason))
    }

    /// Describes what is wrong, if a trigger is at most `loops` from opening the breaker.
    pub fn trigger_within(&self, loops: u32, settings: &BreakerSettings) -> Option<String> {
        let mut triggers =
            self.counts.named().into_iter().zip(Counts::thresholds(settings).named());
        let ((name, count), _) = triggers
            .find(|((_, count), (_, threshold))| *count > 0 && count + loops >= *threshold)?;
        if name == SAME_HANDOVER {
            return Some(format!("{name} {count} times, with no progress in between"));
        }
        let in_a_row = if count > 1 { " in a row" } else { "" };
        Some(format!("{name} in {}{in_a_row}", text::count(count, "loop")))
    }

    fn median_tokens(&self) -> Option<f64> {
        let mut sorted = self.baseline.clone();
        sorted.sort_unstable();
        let n = sorted.len();
        (n >= 2).then(|| (sorted[(n - 1) / 2] as f64 + sorted[n / 2] as f64) / 2.0)
    }

    /// For how many loops `latest` has stood, alone or in rotation with a few others.
    fn repetitions(&self, latest: &Signature) -> u32 {
        let (mut kinds, mut counted) = (vec![latest], 1);
        let mut came_back = false;
        for (loops, error) in (2..).zip(self.errors.iter().rev()) {
            match kinds.iter().position(|kind| kind.repeats(error)) {
                Some(0) => {
                    came_back |= kinds.len() > 1;
                    counted = loops;
                }
                Some(_) if came_back => counted = loops,
                Some(_) => {}
                None if kinds.len() == MAX_ROTATING_ERRORS => break,
                None => kinds.push(error),
            }
        }
        counted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_count_when_they_stand_or_come_back() {
        let count = |errors: &str| {
            let error = |name| Signature::of("gate", &format!("FAIL: {name}"));
            let mut errors: Vec<_> = errors.chars().map(error).collect();
            let latest = errors.pop().unwrap();
            Breaker { errors, ..Breaker::default() }.repetitions(&latest)
        };
        assert_eq!(["aaaaa", "ababa", "abcab", "abab", "aabba"].map(count), [5, 5, 5, 4, 5]);
        assert_eq!(["aaaab", "aabbb", "abcda", "abcde"].map(count), [1, 3, 1, 1]);
    }
}
