//! What the run has cost, with estimates for the calls that did not report their cost.

use getset::CopyGetters;
use serde::{Deserialize, Serialize};

use crate::engine::{Event, LaneState};
use crate::model::analysis::call::{CallOutcome, Tokens};
use crate::model::units::Usd;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, CopyGetters)]
#[getset(get_copy = "pub")]
pub struct Spend {
    /// As the agents reported it.
    cost: Usd,
    /// Calls that ended without reporting their cost.
    unpriced_calls: u32,
    /// What those calls count for against the budget.
    estimated: Usd,
    estimated_calls: u32,
    costliest_call: Usd,
    #[serde(default)]
    tokens: Tokens,
    /// The last call answered, and did not say how many tokens it used.
    #[serde(default)]
    lacks_tokens: bool,
}

impl Spend {
    pub fn budget_used(&self) -> Usd {
        Usd(self.cost.0.saturating_add(self.estimated.0))
    }

    /// Returns the estimate for a call that may spend `allowed` of the run's `budget`.
    ///
    /// A call that reports no cost may have spent all that it was allowed. So the estimate is an
    /// eighth of the budget, doubled for each earlier such call: one such call leaves most of the
    /// budget, and four of them use it all.
    pub fn next_estimate(&self, budget: Usd, allowed: Usd) -> Usd {
        let share = Usd(budget.0.div_ceil(8).saturating_mul(1 << self.estimated_calls.min(3)));
        share.max(self.costliest_call).min(allowed)
    }

    pub(super) fn apply(&mut self, event: &Event, lane: &LaneState) {
        match event {
            Event::Started(_) => self.lacks_tokens = false,
            Event::ReviewBegan(review) => self.estimated += review.estimate.unwrap_or_default(),
            Event::ReviewEnded(opinion) => {
                self.tokens = self.tokens.plus(opinion.tokens.unwrap_or_default());
                self.cost += opinion.cost.unwrap_or_default();
                self.estimated =
                    self.estimated.minus(opinion.replaces_estimate.unwrap_or_default());
                self.unpriced_calls += u32::from(opinion.was_called && opinion.cost.is_none());
            }
            _ => {}
        }
        let Some(active) = lane.active_call() else { return };
        match event {
            Event::Spent(so_far) => {
                self.cost += so_far.minus(active.cost.unwrap_or_default());
                self.costliest_call = self.costliest_call.max(*so_far);
            }
            Event::CallEnded(end) => {
                self.unpriced_calls += u32::from(active.cost.is_none());
                self.tokens = self.tokens.plus(end.report.tokens.unwrap_or_default());
                self.lacks_tokens =
                    end.report.tokens.is_none() && end.report.outcome == CallOutcome::Answered;
                if let Some(estimate) = active.estimate_for(&end.report.outcome) {
                    self.add_estimate(estimate);
                }
            }
            _ => {}
        }
    }

    fn add_estimate(&mut self, estimate: Usd) {
        self.estimated += estimate;
        self.estimated_calls += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_of_unknown_cost_are_allowed_less_than_three_budgets_in_all() {
        let budget = Usd::from_dollars(10.0);
        let (mut spend, mut allowances) = (Spend::default(), Vec::new());
        while spend.budget_used() < budget {
            let allowed = budget.minus(spend.budget_used());
            allowances.push(allowed.dollars());
            spend.add_estimate(spend.next_estimate(budget, allowed));
        }
        assert_eq!(allowances, [10.0, 8.75, 6.25, 1.25]);
    }

    #[test]
    fn an_estimate_is_no_less_than_the_costliest_call() {
        let spend = Spend { costliest_call: Usd(400), ..Spend::default() };
        assert_eq!(spend.next_estimate(Usd(1000), Usd(600)), Usd(400));
    }
}
