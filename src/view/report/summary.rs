//! The report's facts. Serialised, they are its JSON form.

use std::collections::HashMap;

use serde::Serialize;

use super::stories::{self, Learning, Seen};
use crate::engine::{Commit, Parked, WaitReason};
use crate::host::clock;
use crate::model::plan::{Plan, Tally, Task};
use crate::model::text;
use crate::model::units::{Timestamp, Usd};
use crate::view::advice;
use crate::view::advice::NextStep;
use crate::view::history::{PastCall, RunView};
use crate::view::render::Tone;

#[derive(Debug, Serialize)]
pub struct Report {
    pub state: &'static str,
    pub reason: String,
    pub next: NextStep,
    pub project: String,
    pub run: u32,
    pub began: String,
    pub runtime_seconds: u64,
    pub loops: u32,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: u32,
    /// What those calls count for against the budget. It is not part of `cost_usd`.
    pub estimated_cost_usd: f64,
    pub billing: String,
    pub task_counts: Tally,
    #[serde(skip)]
    pub tasks_in_words: Option<String>,
    pub tasks: Vec<TaskRow>,
    pub parked: Vec<Parked>,
    pub learnings: Vec<Learning>,
    pub browser_checks: Vec<Seen>,
    pub red_gates: Vec<RedGate>,
    pub dropped: Vec<Doubt>,
    pub closed_without_change: Vec<Doubt>,
    pub deleted_as_finished: Vec<Doubt>,
    pub lost_tests: Vec<Lost>,
    pub denied: Vec<Denied>,
    pub waiting_seconds: u64,
    pub waits: Vec<WaitRow>,
    pub calls: Vec<CallRow>,
    pub notices: Vec<String>,
    #[serde(skip)]
    pub heading: Heading,
}

/// What only the forms for people need.
#[derive(Debug)]
pub struct Heading {
    pub tone: Tone,
    pub outcome: &'static str,
    pub name: String,
    /// The first and last moment of the run, each also written out.
    pub span: [(Timestamp, String); 2],
}

#[derive(Debug, Default, Serialize)]
pub struct TaskRow {
    pub title: String,
    /// done, deleted, reopened, open, parked, optional, dropped, "done before", or "no task" for work that closed none.
    pub state: &'static str,
    pub loops: Vec<u32>,
    pub commits: Vec<Commit>,
    pub gates: Option<&'static str>,
    pub seconds: u64,
    pub cost_usd: f64,
}

#[derive(Debug, Serialize)]
pub struct RedGate {
    pub name: String,
    pub failure: String,
    pub output: String,
}

#[derive(Debug, Serialize)]
pub struct Doubt {
    pub title: String,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    pub what: &'static str,
    /// What the agent said in that loop.
    pub why: String,
}

#[derive(Debug, Serialize)]
pub struct Lost {
    pub path: String,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    pub tests_before: usize,
    pub tests_after: usize,
    pub deleted: bool,
}

#[derive(Debug, Serialize)]
pub struct Denied {
    pub action: String,
    pub rule: String,
    pub loops: Vec<u32>,
}

#[derive(Debug, Serialize)]
pub struct WaitRow {
    pub reason: &'static str,
    pub began: String,
    pub seconds: u64,
    #[serde(skip)]
    pub at: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct CallRow {
    #[serde(rename = "loop")]
    pub loop_number: u32,
    /// False for a call that was cut short, which does not count as a loop.
    pub is_loop: bool,
    pub began: String,
    pub seconds: u64,
    pub cost_usd: Option<f64>,
    pub agent: String,
    pub hat: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub progress: bool,
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    pub gates: &'static str,
    pub summary: String,
    pub final_message: String,
    #[serde(skip)]
    pub at: Timestamp,
}

impl Report {
    pub fn of(view: &RunView, plan: &Plan) -> Self {
        let (state, status, calls) = (view.state, view.status(), &view.history.calls);
        let (tone, outcome) = view.headline();
        let (waits, failures) = (waits(view), state.gates.iter().flat_map(|run| run.failures()));
        let is_owed = |title: &&String| state.plan.dropped.contains(title);
        let dropped = calls.iter().flat_map(|call| {
            call.settlement.newly_dropped.iter().filter(is_owed).map(|title| {
                let moved = call.settlement.made_optional.contains(title);
                doubt(
                    call,
                    title,
                    if moved { "moved under an optional heading" } else { "deleted while open" },
                )
            })
        });
        let unchanged = calls.iter().filter(|call| call.settlement.closed_without_change);
        let latest = if status.phase.is_live() { view.now } else { view.history.latest };
        Self {
            state: status.state,
            next: advice::next_step(state, status.phase, state.ending.as_ref()).without_secrets(),
            reason: status.reason,
            project: state.project.clone(),
            run: state.number,
            began: clock::rfc3339(view.history.began),
            runtime_seconds: view.ran().as_secs(),
            loops: state.loops(),
            cost_usd: status.cost_usd,
            calls_of_unknown_cost: view.unpriced_calls(),
            estimated_cost_usd: view.state.estimates.total.dollars(),
            billing: state.now.start.billing.clone(),
            task_counts: state.plan.tally,
            tasks_in_words: view.tasks_in_words(),
            tasks: if state.picks() { stories::rows(view, plan) } else { tasks(view, plan) }
                .into_iter()
                .chain(unjudged(view))
                .collect(),
            parked: state.carried.stories.parked_in(plan).cloned().collect(),
            learnings: stories::learnings(view),
            browser_checks: stories::browser_checks(view),
            red_gates: failures
                .map(|red| RedGate {
                    name: red.gate.name.clone(),
                    failure: red.failure.clone().unwrap_or_default(),
                    output: red.output.clone(),
                })
                .collect(),
            dropped: dropped.collect(),
            closed_without_change: unchanged
                .flat_map(|call| {
                    call.settlement
                        .closed
                        .iter()
                        .map(|title| doubt(call, title, "ticked with no change"))
                })
                .collect(),
            deleted_as_finished: calls
                .iter()
                .flat_map(|call| {
                    call.settlement
                        .deleted
                        .iter()
                        .map(|title| doubt(call, title, "deleted in a loop with progress"))
                })
                .collect(),
            lost_tests: calls.iter().flat_map(lost).collect(),
            denied: denied(calls),
            waiting_seconds: waits.iter().map(|wait| wait.seconds).sum(),
            waits,
            calls: calls.iter().map(call_row).collect(),
            notices: view.history.notices.clone(),
            heading: Heading {
                tone,
                outcome,
                name: view.project_name().to_owned(),
                span: [view.history.began, latest].map(|at| (at, (view.show_time)(at))),
            },
        }
    }
}

/// The agent picks its own task, so calls are put down to the task that closed next.
fn tasks(view: &RunView, plan: &Plan) -> Vec<TaskRow> {
    let (mut rows, state) = (Vec::<TaskRow>::new(), view.state);
    let mut in_plan: HashMap<&str, Vec<&Task>> = HashMap::new();
    plan.tasks.iter().for_each(|task| in_plan.entry(&task.title).or_default().push(task));
    in_plan.values_mut().for_each(|twins| twins.sort_by_key(|task| task.done));
    let (mut unclosed, mut row_of): (&[PastCall], _) = (&[], HashMap::<&str, usize>::new());
    for calls in view.history.calls.split_inclusive(|call| !call.settlement.closed.is_empty()) {
        let Some(last) =
            calls.last().map(|last| &last.settlement).filter(|last| !last.closed.is_empty())
        else {
            unclosed = calls;
            break;
        };
        for title in &last.closed {
            let now = in_plan.get_mut(&**title).and_then(Vec::pop);
            let fate = match now {
                Some(task) if !task.done => "reopened",
                None if last.deleted.contains(title) => "deleted",
                _ => "done",
            };
            let row = task_row(title, fate, calls, last.closed.len());
            match row_of.get(&**title).filter(|_| now.is_none()) {
                Some(&earlier) => rows[earlier].absorb(row),
                None => {
                    row_of.insert(title, rows.len());
                    rows.push(row);
                }
            }
        }
    }
    let rest = || {
        plan.tasks.iter().filter(|task| {
            in_plan[&*task.title].contains(task) && !state.plan.dropped.contains(&task.title)
        })
    };
    // More than were done at the start: some are the tasks above, in new words, and we cannot say which.
    let done_before = view.history.done_at_start.unwrap_or(0);
    let can_name_them = rest().filter(|task| task.done).count() <= done_before;
    rows.extend(
        (!can_name_them && done_before > 0)
            .then(|| task_row(&text::count(done_before, "earlier task"), "done before", &[], 1)),
    );
    for task in rest() {
        match (task.done, task.required) {
            (true, _) => {
                rows.extend(can_name_them.then(|| task_row(&task.title, "done before", &[], 1)))
            }
            (false, true) => {
                rows.push(task_row(&task.title, "open", std::mem::take(&mut unclosed), 1))
            }
            (false, false) => rows.push(task_row(&task.title, "optional", &[], 1)),
        }
    }
    rows.extend(state.plan.dropped.iter().map(|title| task_row(title, "dropped", &[], 1)));
    rows.extend(
        (!unclosed.is_empty())
            .then(|| task_row("Work that closed no task", "no task", unclosed, 1)),
    );
    rows
}

fn unjudged(view: &RunView) -> Vec<TaskRow> {
    let rows = view.state.calls_under_way().filter_map(|pending| {
        let row = task_row("The last call, which has not been judged yet", "no task", &[], 1);
        Some(TaskRow {
            loops: vec![pending.call.loop_number],
            cost_usd: pending.cost?.dollars(),
            ..row
        })
    });
    rows.collect()
}

impl TaskRow {
    /// The same task was closed again.
    pub(super) fn absorb(&mut self, again: Self) {
        self.loops.extend(again.loops);
        self.commits.extend(again.commits);
        (self.gates, self.seconds, self.cost_usd) = (
            again.gates.or(self.gates),
            self.seconds + again.seconds,
            self.cost_usd + again.cost_usd,
        );
    }
}

/// Tasks that closed together share the calls' time and cost equally.
pub(super) fn task_row(
    title: &str,
    state: &'static str,
    calls: &[PastCall],
    shared_by: usize,
) -> TaskRow {
    let mut loops: Vec<_> = calls.iter().map(|call| call.loop_number).collect();
    loops.dedup();
    TaskRow {
        title: title.to_owned(),
        state,
        loops,
        commits: calls.iter().flat_map(|call| call.settlement.commits.clone()).collect(),
        gates: calls.iter().rfind(|call| call.gates.is_some()).map(PastCall::gates_word),
        seconds: calls.iter().map(|call| call.took).sum::<std::time::Duration>().as_secs()
            / shared_by as u64,
        cost_usd: Usd(calls
            .iter()
            .filter_map(|call| call.cost)
            .fold(0, |sum, cost| cost.0.saturating_add(sum))
            / shared_by as u64)
        .dollars(),
    }
}

fn doubt(call: &PastCall, title: &str, what: &'static str) -> Doubt {
    let said = Some(call.report.words()).filter(|words| !words.is_empty()).or(call
        .report
        .claim
        .recommendation
        .as_deref());
    Doubt {
        title: title.to_owned(),
        loop_number: call.loop_number,
        what,
        why: text::one_line(said.unwrap_or("The agent gave no reason."), 400),
    }
}

fn lost(call: &PastCall) -> impl Iterator<Item = Lost> {
    call.settlement.lost_tests.iter().map(|lost| Lost {
        path: lost.path.clone(),
        loop_number: call.loop_number,
        tests_before: lost.before,
        tests_after: lost.after.unwrap_or(0),
        deleted: lost.after.is_none(),
    })
}

fn denied(calls: &[PastCall]) -> Vec<Denied> {
    let mut all: Vec<Denied> = Vec::new();
    for (call, denial) in
        calls.iter().flat_map(|call| call.report.denials.iter().map(move |denial| (call, denial)))
    {
        match all.iter_mut().find(|known| known.action == denial.action) {
            Some(known) => known.loops.push(call.loop_number),
            None => all.push(Denied {
                action: denial.action.clone(),
                rule: denial.rule.clone(),
                loops: vec![call.loop_number],
            }),
        }
    }
    all
}

fn waits(view: &RunView) -> Vec<WaitRow> {
    let reason = |reason| match reason {
        None => "paused",
        Some(WaitReason::BetweenLoops) => "between loops",
        Some(WaitReason::CallLimit) => "call limit",
        Some(WaitReason::UsageLimit) => "usage limit",
        Some(WaitReason::UsageShare) => "usage share",
        Some(WaitReason::Backoff) => "provider failure",
        Some(WaitReason::Cooldown) => "breaker cooldown",
    };
    let (waits, now) = (&view.history.waits, &view.state.now);
    let goes_on = view.phase().is_live() && (now.wait.is_some() || now.paused);
    let rows = waits.iter().enumerate().map(|(place, wait)| {
        let took = if goes_on && place + 1 == waits.len() {
            view.now.since(wait.began)
        } else {
            wait.took
        };
        WaitRow {
            reason: reason(wait.reason),
            began: clock::rfc3339(wait.began),
            seconds: took.as_secs_f64().round() as u64,
            at: wait.began,
        }
    });
    rows.collect()
}

fn call_row(call: &PastCall) -> CallRow {
    let work = &call.settlement.work;
    CallRow {
        loop_number: call.loop_number,
        is_loop: call.is_loop(),
        began: clock::rfc3339(call.began),
        seconds: call.took.as_secs(),
        cost_usd: call.cost.map(Usd::dollars),
        agent: if call.agent.is_empty() { "claude".to_owned() } else { call.agent.clone() },
        hat: call.hat.clone(),
        input_tokens: call.report.input_tokens,
        output_tokens: call.report.output_tokens,
        progress: work.progress,
        files: work.files,
        added: work.added,
        removed: work.removed,
        gates: call.gates_word(),
        summary: call.gist(),
        final_message: call.report.words().to_owned(),
        at: call.began,
    }
}
