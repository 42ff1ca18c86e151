//! `ralph status`, for one project or for all. It writes nothing.

use serde::Serialize;

use super::{Exit, Here, inspect, terminal};
use crate::engine::{Limits, Parked, State};
use crate::host::clock;
use crate::host::project::{Overrides, Project};
use crate::host::store::journal::Journal;
use crate::host::store::ledger::Ledger;
use crate::host::store::{Home, Store};
use crate::model::plan::{Plan, Task, TaskRef};
use crate::model::problem::Problem;
use crate::model::text;
use crate::view::advice;
use crate::view::render;
use crate::view::render::Tone;
use crate::view::status::{RunPhase, Status};

const LEARNINGS: usize = 10;

/// The run, and the plan as it now stands.
struct Standing {
    state: State,
    held: bool,
    calls: crate::engine::limiter::Calls,
    limits: Limits,
    plan: Option<Plan>,
    learnings: Vec<String>,
    project: String,
}

#[derive(Serialize)]
struct Json<'a> {
    project: &'a str,
    #[serde(flatten)]
    status: Status<'a>,
    complete: Vec<TaskRef>,
    /// With the parked.
    incomplete: Vec<TaskRef>,
    parked: Vec<&'a Parked>,
    learnings: &'a [String],
}

fn skim(store: &Store) -> Result<State, Problem> {
    let mut journal = Journal::skimmed(store);
    journal.catch_up(|_, _| {})?;
    Ok(journal.state)
}

impl Standing {
    fn of(here: &Here) -> Result<Self, Problem> {
        let (state, held) = here.store.read_held(|| skim(&here.store))?;
        let root = &here.project.root;
        let calls = Ledger::of(&here.store, &state.now.start.account).usage()?.calls(clock::now());
        let resolved = inspect::resolve(here, &state, &Overrides::default());
        let mut settings = resolved.ok().map(|resolved| resolved.settings());
        let unstarted = settings.as_ref().filter(|_| state.now.start.pid == 0);
        let limits = unstarted.map_or(state.now.start.limits.clone(), Limits::of);
        if let Some(settings) = &mut settings {
            settings.plan_file = state.now.start.plan_file.clone().or(settings.plan_file.take());
        }
        let (file, mut plan) = settings.and_then(|it| here.project.plan(&it).ok()).unzip();
        if state.picks() && state.pending.is_some() {
            // A flag in the file may be no more than the agent's claim.
            plan = Some(here.store.kept_plan(state.plan.copy.as_ref(), &[]));
        }
        let has_stories = plan.as_ref().is_some_and(|plan| plan.about.is_some());
        let learnings = file
            .flatten()
            .filter(|_| has_stories)
            .map(|file| here.project.story_files(&file.document.name).latest_learnings(LEARNINGS));
        let (learnings, project) = (learnings.unwrap_or_default(), root.display().to_string());
        Ok(Self { state, held, calls, limits, plan, learnings, project })
    }

    fn json(&self) -> Json<'_> {
        let mut status = Status::of(&self.state, self.held, self.calls);
        status.tasks.tally = self.plan.as_ref().map_or(status.tasks.tally, Plan::tally);
        let tasks = || self.plan.iter().flat_map(|plan| &plan.tasks);
        let parked = self.plan.iter().flat_map(|plan| self.state.carried.stories.parked_in(plan));
        Json {
            project: &self.project,
            status,
            complete: tasks().filter(|task| task.done).map(Task::reference).collect(),
            incomplete: tasks().filter(|task| !task.done).map(Task::reference).collect(),
            parked: parked.collect(),
            learnings: &self.learnings,
        }
    }
}

pub fn status(here: &Here, as_json: bool) -> Exit {
    let standing = Standing::of(here)?;
    let (json, state) = (standing.json(), &standing.state);
    if as_json {
        terminal::print_json(&json);
        return Ok(0);
    }
    let status = &json.status;
    let (tone, _) = render::headline(status.phase);
    terminal::print_toned(tone, &format!("{}: {}", status.state, status.reason));
    let workers = status.workers.iter().map(|worker| {
        let tasks = text::list(worker.tasks.iter().map(TaskRef::label), 2);
        ("Story", format!("{tasks} ({})", worker.activity.unwrap_or(worker.stage)))
    });
    let parked =
        json.parked.iter().map(|it| ("Parked", format!("{}: {}", it.task.label(), it.reason)));
    let learned = json.learnings.last().map(|last| ("Learned", text::cut(last, 200)));
    let rows = rows(state, status, &standing.limits).into_iter().chain(workers).chain(parked);
    for (name, value) in rows.chain(learned).filter(|(_, value)| !value.is_empty()) {
        terminal::print(&format!("  {name:<11}{value}"));
    }
    let next = advice::next_step(state, status.phase, state.ending.as_ref());
    terminal::print(&format!("Next: {}\n  {}", next.advice, next.command));
    Ok(0)
}

/// A project that cannot be read is named, and hides no other.
pub fn all(as_json: bool) -> Exit {
    let mut all = Vec::new();
    for store in Home::locate()?.projects() {
        let read = skim(&store).and_then(|state| {
            Standing::of(&Here { project: Project { root: state.project.into() }, store })
        });
        all.extend(read.inspect_err(|error| terminal::warn(&error.to_string())));
    }
    all.sort_by(|a, b| a.project.cmp(&b.project));
    if as_json {
        terminal::print_json(&all.iter().map(Standing::json).collect::<Vec<_>>());
        return Ok(0);
    }
    for standing in &all {
        let Json { project, status, parked, .. } = standing.json();
        let tasks = format!("{}/{}", status.tasks.tally.done, status.tasks.tally.total);
        let parked = (!parked.is_empty()).then(|| format!(" ({} parked)", parked.len()));
        let gone = (!std::path::Path::new(project).exists()).then_some(" (the folder is gone)");
        terminal::print_toned(
            render::headline(status.phase).0,
            &format!(
                "{:<11} {tasks:>7} {:>8}  {}  {project}{}{}",
                status.state,
                if standing.state.unpriced_calls > 0 && status.cost_usd == 0.0 {
                    "unknown".to_owned()
                } else {
                    standing.state.cost.to_string()
                },
                clock::date_and_time(standing.state.now.at),
                parked.unwrap_or_default(),
                gone.unwrap_or_default()
            ),
        );
    }
    if all.is_empty() {
        terminal::print_toned(Tone::Plain, "No project has had a run yet.");
    }
    Ok(0)
}

fn rows(state: &State, status: &Status, limits: &Limits) -> Vec<(&'static str, String)> {
    let (tally, exit, calls) = (status.tasks.tally, &status.exit, status.calls);
    let wait = state.now.wait.as_ref().filter(|_| status.phase == RunPhase::Waiting);
    let process = status.pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
    let parts = text::list(
        exit.parts.iter().map(|part| format!("{} {:+}", part.name, part.points)),
        usize::MAX,
    );
    let gates = status
        .gates
        .iter()
        .map(|gate| format!("{} {}", gate.name, if gate.passed { "green" } else { "RED" }));
    vec![
        ("Now", status.activity.unwrap_or_default().to_owned()),
        (
            "Until",
            wait.map(|wait| {
                format!(
                    "{}, in {}",
                    clock::moment(wait.until),
                    text::duration(wait.until.since(clock::now()))
                )
            })
            .unwrap_or_default(),
        ),
        (
            "Run",
            if state.number == 0 {
                String::new()
            } else {
                format!("{}: {}{process}", state.number, render::totals(state, state.ran))
            },
        ),
        (
            "Tasks",
            format!("{} of {} done, {} required and open", tally.done, tally.total, tally.open),
        ),
        ("Dropped", text::list(status.tasks.dropped, 5)),
        ("Gates", text::list(gates, usize::MAX)),
        ("Breaker", status.circuit.state.to_owned()),
        (
            "Calls",
            format!(
                "{} of {} in the last hour, {} of {} in 5 hours",
                calls.last_hour, limits.per_hour, calls.last_five_hours, limits.per_five_hours
            ),
        ),
        (
            "Confidence",
            format!(
                "{}, and {} is needed{}{parts}",
                exit.confidence,
                exit.threshold,
                if parts.is_empty() { "" } else { ": " }
            ),
        ),
        ("Vetoes", exit.vetoes.join("; ")),
    ]
}
