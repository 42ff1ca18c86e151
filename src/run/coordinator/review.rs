//! Gets a second opinion before the run completes.

use super::Coordinator;
use crate::engine::{CallBudget, Event, Opinion, ReviewCall};
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::run::job::{IdlePeriod, JobOutput, JobSpec, ReviewSpec};

pub(super) async fn review(run: &mut Coordinator<'_>, budget: CallBudget) -> Result<(), Problem> {
    let mut settings = run.setup.settings.clone();
    run.state().start().pin_plan(&mut settings);
    let (Some(agent), Some(name)) = (settings.reviewer(), settings.review.clone()) else {
        return Err(Problem::bug("a review is due, and there is no reviewer"));
    };
    let prompt = match run.scheduler(&Plan::default()).spent_budget() {
        Some(ending) => Err(ending.reason),
        None => {
            crate::run::review::prompt(&run.setup.project, &run.setup.store, run.state(), &settings)
                .map_err(|problem| problem.cause)
        }
    };
    let prompt = match prompt {
        Ok(prompt) => prompt,
        Err(why) => {
            let opinion = Opinion { agent: name, failure: Some(why), ..Opinion::default() };
            return run.recorder.record(Event::ReviewEnded(Box::new(opinion)));
        }
    };
    let ledger = run.agents.handle(&agent).ledger.clone();
    if let Err(wait) = ledger.reserve(&settings)? {
        run.refusal = Some(wait);
        return Ok(());
    }
    run.recorder.record(Event::ReviewBegan(ReviewCall {
        agent: name.clone(),
        estimate: budget.estimate,
    }))?;
    let spec = ReviewSpec { agent, prompt, max_cost: budget.max_cost };
    let JobOutput::Opinion(mut opinion) =
        run.run_in_checkout(JobSpec::Review(Box::new(spec))).await?
    else {
        return Err(Problem::bug("a review gave no opinion"));
    };
    ledger.add_tokens(opinion.tokens, &settings)?;
    run.inputs.idle_period = run.inputs.idle_period.max(Some(IdlePeriod::Wait));
    if run.setup.cancel.is_cancelled() && opinion.failure.is_some() {
        // The next start reviews the run, and the estimate stands for this call's cost.
        return Ok(());
    }
    let has_round_left = run.state().reviews().rounds().len() < settings.review_rounds as usize;
    opinion.goes_back = has_round_left && opinion.findings.iter().any(|finding| finding.serious);
    opinion.replaces_estimate =
        budget.estimate.filter(|_| opinion.cost.is_some() || !opinion.was_called);
    opinion.agent = name;
    run.recorder.record(Event::ReviewEnded(opinion))
}
