//! What `ralph status` prints: the latest run, together with the plan as it is now.

use std::path::Path;

use serde::Serialize;

use super::advice;
use super::render::{self, Line};
use super::run_branch::RunBranch;
use super::status::{RunPhase, Status};
use crate::engine::GateResult;
use crate::engine::limiter::Calls;
use crate::engine::{Limits, Parked, RunState};
use crate::host::clock;
use crate::model::plan::{Plan, Task, TaskRef};
use crate::model::text;

pub struct ProjectStatus {
    pub project: String,
    pub state: RunState,
    /// A live process holds the project.
    pub held: bool,
    pub calls: Calls,
    pub limits: Limits,
    pub plan: Option<Plan>,
    pub learnings: Vec<String>,
    pub branch: Option<RunBranch>,
}

#[derive(Serialize)]
pub struct Json<'a> {
    project: &'a str,
    #[serde(flatten)]
    status: Status<'a>,
    complete: Vec<TaskRef>,
    /// Includes the parked stories.
    incomplete: Vec<TaskRef>,
    parked: Vec<&'a Parked>,
    learnings: &'a [String],
    worktree: Option<&'a RunBranch>,
}

impl ProjectStatus {
    pub fn json(&self) -> Json<'_> {
        let mut status = Status::of(&self.state, self.held, self.calls);
        status.tasks.tally = self.plan.as_ref().map_or(status.tasks.tally, Plan::tally);
        let tasks = || self.plan.iter().flat_map(|plan| &plan.tasks);
        let parked = self.plan.iter().flat_map(|plan| self.state.backlog().parked_in(plan));
        Json {
            project: &self.project,
            status,
            complete: tasks().filter(|task| task.done).map(Task::reference).collect(),
            incomplete: tasks().filter(|task| !task.done).map(Task::reference).collect(),
            parked: parked.collect(),
            learnings: &self.learnings,
            worktree: self.branch.as_ref(),
        }
    }

    /// Returns the text of `ralph status`.
    pub fn lines(&self) -> Vec<Line> {
        let Json { status, parked, .. } = self.json();
        let (state, limits) = (&self.state, &self.limits);
        let (tally, exit, calls) = (status.tasks.tally, &status.exit, status.calls);
        let (tone, _) = render::headline(status.phase);
        let mut lines = vec![Line::new(tone, format!("{}: {}", status.state, status.reason))];
        let mut row = |name: &str, value: String| {
            if !value.is_empty() {
                lines.push(Line::plain(format!("  {name:<11}{value}")));
            }
        };
        row("Now", status.activity.unwrap_or_default().to_owned());
        if status.phase == RunPhase::Waiting
            && let Some(wait) = state.session().wait()
        {
            let left = text::duration(wait.until.since(clock::now()));
            row("Until", format!("{}, in {left}", clock::moment(wait.until)));
        }
        if state.number() > 0 {
            let process = status.pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
            row(
                "Run",
                format!("{}: {}{process}", state.number(), render::totals(state, state.ran())),
            );
        }
        if let Some(branch) = &self.branch {
            row("Worktree", format!("on {}, in {}", branch.branch, branch.folder));
        }
        let (done, total, open) = (tally.done, tally.total, tally.open);
        row("Tasks", format!("{done} of {total} done, {open} required and open"));
        row("Dropped", text::list(status.tasks.dropped, 5));
        let colour = |passed| if passed { "green" } else { "RED" };
        // A commit that went through has tested nothing.
        let gates = status.gates.iter().filter(|it| !it.passed || it.name != GateResult::COMMIT);
        let gates = gates.map(|gate| format!("{} {}", gate.name, colour(gate.passed)));
        row("Gates", text::list(gates, usize::MAX));
        row("Breaker", status.circuit.state.to_owned());
        let hour = format!("{} of {}", calls.last_hour, limits.per_hour);
        let five_hours = format!("{} of {}", calls.last_five_hours, limits.per_five_hours);
        row("Calls", format!("{hour} in the last hour, {five_hours} in 5 hours"));
        let score = format!("{}, and {} is needed", exit.confidence, exit.threshold);
        let parts = render::confidence_parts(exit.parts);
        row("Confidence", if parts.is_empty() { score } else { format!("{score}: {parts}") });
        row("Vetoes", exit.vetoes.join("; "));
        for worker in &status.workers {
            let tasks = text::list(worker.tasks.iter().map(TaskRef::label), 2);
            row("Story", format!("{tasks} ({})", worker.activity.unwrap_or(worker.stage)));
        }
        for story in parked {
            row("Parked", format!("{}: {}", story.task.label(), story.reason));
        }
        for question in &status.questions {
            let tasks = text::list(question.tasks.iter().map(TaskRef::label), 2);
            let about = if tasks.is_empty() { tasks } else { format!(", on {tasks}") };
            row("Question", format!("{}{about}: {}", question.id, question.text));
        }
        row("Learned", self.learnings.last().map(|last| text::cut(last, 200)).unwrap_or_default());
        let next = advice::next_step(state, status.phase, state.session().ending().as_ref());
        lines.push(Line::plain(format!("Next: {}\n  {}", next.advice, next.command)));
        if !status.phase.is_live() {
            lines.extend(self.branch.iter().flat_map(RunBranch::lines));
        }
        lines
    }

    fn one_line(&self) -> Line {
        let Json { project, status, parked, .. } = self.json();
        let tasks = format!("{}/{}", status.tasks.tally.done, status.tasks.tally.total);
        let is_unknown = self.state.spend().unpriced_calls() > 0 && status.cost_usd == 0.0;
        let cost =
            if is_unknown { "unknown".to_owned() } else { self.state.spend().cost().to_string() };
        let time = clock::date_and_time(self.state.session().began());
        let mut line = format!("{:<11} {tasks:>7} {cost:>8}  {time}  {project}", status.state);
        if !parked.is_empty() {
            line += &format!(" ({} parked)", parked.len());
        }
        if !Path::new(project).exists() {
            line += " (the folder is gone)";
        }
        Line::new(render::headline(status.phase).0, line)
    }
}

/// Returns the text of `ralph status --all`.
pub fn overview(projects: &[ProjectStatus]) -> Vec<Line> {
    if projects.is_empty() {
        return vec![Line::plain("No project has had a run yet.")];
    }
    projects.iter().map(ProjectStatus::one_line).collect()
}
