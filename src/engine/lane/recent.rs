//! What a lane's latest loops claimed and did, for exit detection and for the next prompt.

use getset::{CopyGetters, Getters};
use serde::{Deserialize, Serialize};

use super::Phase;
use crate::engine::{Event, Outcome};
use crate::model::analysis::call::CallReport;
use crate::model::analysis::claim::Claim;
use crate::model::plan::Tally;

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters, CopyGetters)]
pub struct RecentLoops {
    #[getset(get = "pub")]
    last_report: Option<CallReport>,
    /// Nothing has happened since the last loop that would void its claim.
    claim_stands: bool,
    #[getset(get_copy = "pub")]
    last_made_progress: bool,
    /// Loops in a row in which the agent signalled that it is done.
    #[getset(get_copy = "pub")]
    done_signals: u32,
    #[getset(get_copy = "pub")]
    test_only_loops: u32,
    /// A call since the last loop made progress before it was cut short.
    #[getset(get_copy = "pub")]
    has_unfinished_progress: bool,
}

impl RecentLoops {
    /// The last loop's claim, unless it is void.
    pub fn claim(&self) -> Option<&Claim> {
        if self.claim_stands { Some(&self.last_report.as_ref()?.claim) } else { None }
    }

    /// `phase` and `tally` are the lane's from before the event.
    pub(super) fn apply(&mut self, event: &Event, phase: &Phase, tally: Tally) {
        match (event, phase) {
            (Event::Evaluated(result), Phase::Called(_, end)) => match &result.counts {
                Some(counts) => {
                    *self = Self {
                        last_report: Some(end.report.clone()),
                        claim_stands: true,
                        last_made_progress: result.work.progress,
                        done_signals: counts.done_signals,
                        test_only_loops: counts.test_only_loops,
                        has_unfinished_progress: false,
                    };
                }
                None if result.work.progress || !result.closed.is_empty() => {
                    self.has_unfinished_progress |= result.work.progress;
                    self.void_claim();
                }
                None => {}
            },
            // What the agent claimed was about another plan.
            (Event::PlanSeen(plan), _) if plan.tally != tally => self.void_claim(),
            (Event::RolledBack { .. }, _) => {
                self.has_unfinished_progress = false;
                self.void_claim();
            }
            // By the next start a person has looked, so the agent gets a fresh try.
            (Event::Ended(ending), _) if ending.cause.outcome() == Outcome::Halted => {
                self.test_only_loops = 0;
                self.void_claim();
            }
            _ => {}
        }
    }

    fn void_claim(&mut self) {
        self.claim_stands = false;
        self.done_signals = 0;
    }
}
