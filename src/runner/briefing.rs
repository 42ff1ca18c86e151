//! Gathers what Ralph knows into the next prompt.

use super::{Continuity, Options, RunError, gates};
use crate::agent::Agent;
use crate::clock;
use crate::engine::breaker::Circuit;
use crate::engine::{Fact, PlanView, Record, Situation, State};
use crate::project::{Config, Inputs, Project};
use crate::prompt::{Briefing, GateFailure};
use crate::settings::{Gate, Settings};
use crate::store::inbox::Request;
use crate::store::journal::Journal;

pub(super) fn compose(
    state: &State,
    settings: &Settings,
    inputs: &Inputs,
    gates: &[Gate],
    needs_extending: bool,
) -> String {
    let breaker = &state.breaker;
    let breaker_warning = match breaker.circuit() {
        Circuit::Warning => breaker.within(1, &settings.circuit_breaker),
        Circuit::Trial => breaker.history.last().map(|trial| trial.reason.clone()),
        Circuit::Closed | Circuit::Open => None,
    };
    let failures = state.gates.iter().flat_map(|run| run.failures()).map(|red| GateFailure {
        command: &red.gate.run,
        how: red.failure.as_deref().unwrap_or_default(),
        output: &red.output,
    });
    Briefing {
        loop_number: state.loops() + 1,
        goal: &inputs.prompt.document,
        plan_file: inputs.plan_file.as_ref().map(|file| &file.document),
        build_notes: inputs.notes.as_ref().map(|file| &file.document),
        plan: &inputs.plan,
        dropped: &state.plan.dropped,
        needs_extending,
        gates,
        failures: failures.collect(),
        breaker_warning: breaker_warning.filter(|_| settings.circuit_breaker.enabled),
        last_loop: state.last_report.as_ref(),
        unfinished_work: state.unfinished_progress,
        users_notes: &state.carried.notes,
        ralph_commits: settings.commit,
        promise: settings.completion_promise.as_deref(),
    }
    .compose()
}

pub struct DryRun {
    pub command: String,
    pub gates: Vec<Gate>,
    pub prompt: String,
    pub notices: Vec<String>,
}

/// What the next call would be. Nothing is run or written.
pub fn dry_run(options: &Options) -> Result<DryRun, RunError> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let mut state = Journal::read(&store)?.state;
    let imagine =
        |state: &mut State, fact| state.apply(&Record { at: clock::now(), ran_ms: 0, fact });
    let afresh = options.continuity == Continuity::New;
    if afresh || (state.is_over() && options.continuity == Continuity::Usual) {
        let carried = state.legacy(afresh);
        imagine(&mut state, Fact::RunBegan { number: 0, project: String::new(), carried });
    }
    let resolved =
        Config::load(&project, &options.overrides)?.resolve(&state.carried.held_settings)?;
    let settings = resolved.settings();
    let inputs = project.inputs(&settings)?;
    let view = PlanView::of(&inputs.plan, None, state.plan.dropped.clone());
    imagine(&mut state, Fact::Started(Box::default()));
    imagine(&mut state, Fact::PlanSeen(view));
    for letter in store.letters() {
        if let Request::Say(note) = letter.request {
            imagine(&mut state, Fact::Note(note));
        }
    }
    let found = gates::in_force(&project, &settings, &state.carried.held_gates);
    let mut notices = [resolved.warnings().to_vec(), found.notices()].concat();
    notices.extend(
        inputs
            .remarks()
            .into_iter()
            .chain(resolved.may_run().err().map(|refusal| refusal.to_string())),
    );
    let agent = Agent::find(&settings, &project.root).unwrap_or_else(|missing| {
        notices.push(missing.to_string());
        Agent::as_named(&settings, &project.root)
    });
    let situation = Situation {
        state: &state,
        settings: &settings,
        prompt: &inputs.prompt_id(),
        now: clock::now(),
        ran: state.ran,
    };
    Ok(DryRun {
        command: agent
            .command(&settings, &found.gates, settings.max_cost.map(|most| most.minus(state.cost)))
            .command_line(),
        prompt: compose(&state, &settings, &inputs, &found.gates, situation.plan_needs_extending()),
        gates: found.gates,
        notices,
    })
}
