//! `--dry-run`: works out the next call on a copy of the state. Nothing is run or written.

use std::time::Duration;

use super::executor::prompt::PromptSources;
use super::executor::{gates, task_gates};
use super::job::CallSpec;
use super::preflight::{RunSetup, plan_remarks};
use super::{Options, find_agents, requests, worktree};
use crate::engine::{Assignment, Event, PlanView, Record, RunState, Scheduler, Start};
use crate::host::agent::{self, Agent, Purpose};
use crate::host::clock;
use crate::host::project::{Config, Project};
use crate::host::run_worktree::RunWorktree;

use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::model::settings::Gate;

pub struct DryRun {
    pub command: String,
    pub gates: Vec<Gate>,
    pub prompt: String,
    pub notices: Vec<String>,
}

pub fn dry_run(options: &Options) -> Result<DryRun, Problem> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let mut state = Journal::read(&store)?.state;
    let apply = |state: &mut RunState, event| {
        state.apply(&Record::new(clock::now(), Duration::ZERO, event))
    };
    if Config::load(&project, &options.overrides)?
        .resolve(state.held_settings())?
        .settings()
        .forge
        .is_on()
    {
        let cause =
            "a dry run does not ask the forge, and so knows neither the branch nor the issues";
        return Err(Problem::setup(
            cause,
            "Leave out --issues and --pr, or try one loop with --max-loops 1",
        ));
    }
    let worktree = worktree::choose(options, &project, &store, &state)?;
    let existing = worktree.clone().filter(RunWorktree::exists);
    let RunSetup { is_new, carried, resolved, mut settings, mut inputs, .. } =
        RunSetup::of(options, &project, &state, existing.clone())?;
    if let Some(existing) = &existing {
        // The checkout's edits would be merged in first.
        let plan = worktree::plan_with_edits(existing, &settings, &state);
        inputs.prompt = project.inputs(&settings).ok().and_then(|it| it.prompt).or(inputs.prompt);
        inputs.plan = plan.unwrap_or(inputs.plan);
    }
    settings.commit |= worktree.is_some();
    if is_new {
        let carried = carried.into();
        apply(&mut state, Event::RunBegan { number: 0, project: String::new(), carried });
    }
    let plan = PlanView::of(&inputs.plan, None, state.plan().dropped.clone());
    let stories = inputs.plan.metadata.is_some();
    let start = Start { stories, goal: settings.goal.clone(), ..Start::default() };
    settings.commit |= start.stories;
    apply(&mut state, Event::Started(Box::new(start)));
    let known_gates = state.checkout().checks().task_gates().clone().unwrap_or_default();
    let last_plan = store.stored_plan(state.plan().copy.as_ref(), &settings.optional_headings);
    let task_gates = task_gates::after_users_edit(&known_gates, &last_plan, &inputs.plan);
    apply(&mut state, Event::TaskGatesSeen(task_gates));
    apply(&mut state, Event::PlanSeen(plan));
    for queued in store.queued_requests() {
        for event in requests::events(&state, &inputs.plan, &queued.request) {
            apply(&mut state, event);
        }
    }
    let found = gates::in_force(&project, &settings, &inputs.plan, state.held_gates());
    let mut notices =
        [resolved.warnings().to_vec(), found.notices(), plan_remarks(&project, &settings, &inputs)]
            .concat();
    notices.extend(
        worktree.map(|it| format!("the run would work in a worktree, on the branch {}", it.branch)),
    );
    notices.extend(resolved.may_run().err().map(|error| error.to_string()));
    notices.extend(find_agents(&settings, &project.root).err().map(|error| error.to_string()));

    let (hat, prompt_id) = (state.checkout().hats().hat(&settings), inputs.prompt_id());
    let scheduler = Scheduler::new(&state, &settings, &inputs.plan, &prompt_id, clock::now());
    let spec = CallSpec::of(&scheduler, settings.agent_of(hat), scheduler.call_budget());
    let tasks = scheduler.pick();
    if state.checkout().assignment().is_none() && !tasks.is_empty() {
        apply(&mut state, Event::Assigned(Assignment { tasks, ..Assignment::default() }));
    }
    let agent = Agent::find(&spec.agent, &project.root)
        .or_else(|_| Agent::as_named(&spec.agent, &project.root))?;
    notices.extend(super::plan_warning(&agent, &settings, &project, &inputs));
    let command = agent.command(&agent::Request {
        settings: &settings,
        model: agent.model(),
        budget: spec.budget.max_cost,
        purpose: Purpose::Work { gates: &found.gates, hat, unreadable: &[] },
    });
    let lane = state.checkout();
    let sources = PromptSources {
        project: &project,
        lane,
        settings: &settings,
        inputs: &inputs,
        questions: state.questions(),
    };
    let prompt = sources.compose(&spec, &found.gates);
    Ok(DryRun { command: command.command_line(), prompt, gates: found.gates, notices })
}
