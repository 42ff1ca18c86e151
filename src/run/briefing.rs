//! Gathers what Ralph knows into the next prompt.

use std::time::Duration;

use super::setting_out::Outset;
use super::{Options, gates, hats, roster};
use crate::engine::breaker::Circuit;
use crate::engine::{Assignment, Event, PlanView, Record, Situation, Start, State};
use crate::host::agent::{self, Agent, Purpose};
use crate::host::project::{Inputs, Project};
use crate::host::store::inbox::Request;
use crate::host::store::journal::Journal;
use crate::host::{clock, files};
use crate::model::problem::Problem;
use crate::model::prompt::{Briefing, Document, GateFailure, Role, Stories};
use crate::model::settings::{Gate, Settings};
use crate::model::text;

pub struct Sources<'a> {
    pub project: &'a Project,
    pub state: &'a State,
    pub settings: &'a Settings,
    pub inputs: &'a Inputs,
}

impl Sources<'_> {
    pub fn compose(&self, loop_number: u32, gates: &[Gate], needs_extending: bool) -> String {
        let Self { state, settings, inputs, .. } = self;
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
        let (stories, plan_file) =
            (self.stories(), inputs.plan_file.as_ref().map(|it| &it.document));
        let story = stories.as_ref().and_then(|it| it.tasks.first()?.story.as_ref());
        let own_file = story.map(|story| &story.file).or(plan_file.map(|file| &file.name));
        Briefing {
            loop_number,
            executor: settings
                .executor_command
                .as_ref()
                .map(|line| line.replace("{plan}", own_file.map_or("", |name| name))),
            goal: inputs.goal.as_deref(),
            role: self.role(),
            scratchpad: self.scratchpad(),
            guardrails: &settings.guardrails,
            instructions: inputs
                .prompt
                .iter()
                .chain(&inputs.guide)
                .map(|it| &it.document)
                .collect(),
            stories,
            plan_file: plan_file.filter(|_| inputs.plan.metadata.is_none()),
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

    fn role(&self) -> Option<Role<'_>> {
        let (relay, settings) = (&self.state.carried.relay, self.settings);
        let hat = relay.hat(settings);
        (!settings.hats.is_empty()).then(|| Role {
            hat,
            event: relay.event.as_ref(),
            refusal: relay.refusal.as_deref(),
            topics: hats::topics(settings, hat),
            has_story: self.state.assignment().is_some(),
        })
    }

    fn scratchpad(&self) -> Option<Document> {
        let name = Some(self.settings.scratchpad_file.clone())
            .filter(|_| !self.settings.hats.is_empty())?;
        let bytes = files::read_up_to(&self.project.root.join(&name), 64).ok().flatten();
        let text = text::printable(&text::decode(&bytes.unwrap_or_default()));
        let text = crate::host::process::mask_secrets(&text);
        // The start holds the steps that were planned, and the end what has just happened.
        Some(Document {
            name,
            text: text::cut_middle(text.trim(), self.settings.scratchpad_bytes as usize),
        })
    }

    fn stories(&self) -> Option<Stories<'_>> {
        let (assignment, plan) = (self.state.assignment()?, &self.inputs.plan);
        let beside = self.inputs.story_files(self.project)?;
        let tried = self
            .state
            .carried
            .stories
            .tried
            .iter()
            .filter(|it| assignment.tasks.contains(&it.task));
        Some(Stories {
            tasks: assignment.tasks.iter().filter_map(|task| plan.find(task)).collect(),
            project: &plan.metadata.as_ref()?.description,
            progress_name: beside.progress_name(),
            progress: beside.progress_text(),
            screenshots: beside.name("screenshots"),
            earlier_tries: tried.map(|it| (&*it.reason, it.kept_on.as_deref())).collect(),
            rebased: assignment.rebased.as_deref(),
        })
    }
}

pub struct DryRun {
    pub command: String,
    pub gates: Vec<Gate>,
    pub prompt: String,
    pub notices: Vec<String>,
}

/// What the next call would be. Nothing is run or written.
pub fn dry_run(options: &Options) -> Result<DryRun, Problem> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let mut state = Journal::read(&store)?.state;
    let imagine =
        |state: &mut State, fact| state.apply(&Record::new(clock::now(), Duration::ZERO, fact));
    let Outset { is_new, carried, resolved, mut settings, inputs, .. } =
        Outset::of(options, &project, &state)?;
    if is_new {
        imagine(
            &mut state,
            Event::RunBegan { number: 0, project: String::new(), carried: carried.into() },
        );
    }
    let view = PlanView::of(&inputs.plan, None, state.plan.dropped.clone());
    let start = Start {
        stories: inputs.plan.metadata.is_some(),
        goal: settings.goal.clone(),
        ..Start::default()
    };
    settings.commit |= start.stories;
    imagine(&mut state, Event::Started(Box::new(start)));
    imagine(&mut state, Event::PlanSeen(view));
    for letter in store.queued_requests() {
        if let Request::Say(note) = letter.request {
            imagine(&mut state, Event::Note(note));
        }
    }
    let found = gates::in_force(&project, &settings, &inputs.plan, &state.carried.held_gates);
    let mut notices = [resolved.warnings().to_vec(), found.notices(), inputs.remarks()].concat();
    notices.extend(resolved.may_run().err().map(|refusal| refusal.to_string()));
    notices.extend(roster::agents(&settings, &project.root).err().map(|error| error.to_string()));
    let hat = state.carried.relay.hat(&settings);
    let spec = settings.agent_of(hat);
    let agent =
        Agent::find(&spec, &project.root).or_else(|_| Agent::as_named(&spec, &project.root))?;
    let situation = Situation {
        state: &state,
        settings: &settings,
        plan: &inputs.plan,
        prompt: &inputs.prompt_id(),
        now: clock::now(),
        ran: state.ran,
        busy: &[],
        refusal: None,
    };
    let (order, needs_extending, tasks) =
        (situation.order(), situation.plan_needs_extending(), situation.pick());
    if state.assignment().is_none() && !tasks.is_empty() {
        imagine(&mut state, Event::Assigned(Assignment { tasks, ..Assignment::default() }));
    }
    let sources =
        Sources { project: &project, state: &state, settings: &settings, inputs: &inputs };
    Ok(DryRun {
        command: agent
            .command(&agent::Request {
                settings: &settings,
                model: agent.model(),
                budget: order.budget,
                purpose: Purpose::Work { gates: &found.gates, hat, unreadable: &[] },
            })
            .command_line(),
        prompt: sources.compose(order.loop_number, &found.gates, needs_extending),
        gates: found.gates,
        notices,
    })
}
