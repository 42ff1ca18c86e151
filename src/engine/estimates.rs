//! What is counted against the budget for calls that end without giving their cost.

use serde::{Deserialize, Serialize};

use crate::model::units::Usd;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Estimates {
    pub total: Usd,
    calls: u32,
    /// The highest cost that a call of this run has given.
    costliest_call: Usd,
}

impl Estimates {
    /// The estimate for a call that may spend `allowed` of the run's `budget`.
    ///
    /// Such a call may have spent all that it was allowed. So the estimate is an eighth of the
    /// budget, doubled for each earlier such call: one lost call leaves most of the night, and
    /// four of them end it.
    pub fn for_next_call(&self, budget: Usd, allowed: Usd) -> Usd {
        let share = Usd(budget.0.div_ceil(8).saturating_mul(1 << self.calls.min(3)));
        share.max(self.costliest_call).min(allowed)
    }

    pub(super) fn add(&mut self, estimate: Usd) {
        self.total += estimate;
        self.calls += 1;
    }

    pub(super) fn see_cost(&mut self, cost: Usd) {
        self.costliest_call = self.costliest_call.max(cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_of_unknown_cost_are_allowed_less_than_three_budgets_in_all() {
        let budget = Usd::from_dollars(10.0);
        let (mut estimates, mut allowances) = (Estimates::default(), Vec::new());
        while estimates.total < budget {
            let allowed = budget.minus(estimates.total);
            allowances.push(allowed.dollars());
            estimates.add(estimates.for_next_call(budget, allowed));
        }
        assert_eq!(allowances, [10.0, 8.75, 6.25, 1.25]);
    }

    #[test]
    fn an_estimate_is_no_less_than_the_costliest_call() {
        let mut estimates = Estimates::default();
        estimates.see_cost(Usd(400));
        assert_eq!(estimates.for_next_call(Usd(1000), Usd(600)), Usd(400));
    }
}
