//! The data of the report. Serialised, it is the report's JSON form.

use serde::Serialize;

use super::call_tables::CallTables;
use super::reviews::{self, ReviewRow};
use super::rows::{self, BrowserCheck, CallRow, DenialRow, Learning, LostTestsRow};
use super::rows::{QuestionRow, RedGate, RefusedHost, SuspectTask, WaitRow};
use super::tasks::{self, TaskRow};
use crate::engine::{DeclaredChange, Parked};
use crate::host::clock;
use crate::model::plan::{Plan, Tally};
use crate::model::units::Timestamp;
use crate::view::advice::{self, NextStep};
use crate::view::history::RunView;
use crate::view::render::Tone;
use crate::view::run_branch::RunBranch;
use crate::view::task_history::{Fate, TaskHistory};

#[derive(Debug, Serialize)]
pub struct Report {
    pub state: &'static str,
    pub reason: String,
    pub next: NextStep,
    pub project: String,
    pub worktree: Option<RunBranch>,
    pub run: u32,
    pub began: String,
    pub runtime_seconds: u64,
    pub loops: u32,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: u32,
    /// What those calls count for against the budget. It is not part of `cost_usd`.
    pub estimated_cost_usd: f64,
    pub tokens: crate::model::analysis::call::Tokens,
    /// Empty unless a second opinion was asked for.
    pub reviews: Vec<ReviewRow>,
    pub billing: String,
    pub task_counts: Tally,
    #[serde(skip)]
    pub progress_text: Option<String>,
    pub tasks: Vec<TaskRow>,
    pub parked: Vec<Parked>,
    pub questions: Vec<QuestionRow>,
    pub changed_checks: Vec<DeclaredChange>,
    pub known_failures: Vec<String>,
    pub flaky_tests: Vec<String>,
    pub learnings: Vec<Learning>,
    pub browser_checks: Vec<BrowserCheck>,
    pub red_gates: Vec<RedGate>,
    pub dropped: Vec<SuspectTask>,
    pub closed_without_change: Vec<SuspectTask>,
    pub deleted_as_finished: Vec<SuspectTask>,
    pub lost_tests: Vec<LostTestsRow>,
    pub denied: Vec<DenialRow>,
    pub refused_hosts: Vec<RefusedHost>,
    pub waiting_seconds: u64,
    pub waits: Vec<WaitRow>,
    pub calls: Vec<CallRow>,
    pub notices: Vec<String>,
    #[serde(skip)]
    pub header: Header,
}

/// What the Markdown and the HTML need, and the JSON leaves out.
#[derive(Debug)]
pub struct Header {
    pub tone: Tone,
    pub outcome: &'static str,
    pub name: String,
    /// The run's first and last moments, each with its text in the user's time zone.
    pub span: [(Timestamp, String); 2],
}

impl Report {
    /// `tables` has the calls before those that `view` still holds.
    pub fn of(view: &RunView, plan: &Plan, history: &TaskHistory, mut tables: CallTables) -> Self {
        let (state, status) = (view.state, view.status());
        let (tone, outcome) = view.headline();
        let waits = rows::waits(view);
        view.history.calls.iter().for_each(|call| tables.add(call));
        tables.dropped.retain(|task| state.plan().dropped.contains(&task.title));
        let latest = if status.phase.is_live() { view.now } else { view.history.latest };
        let last_results = state.checkout().gates().last().into_iter().flat_map(|run| &run.results);
        Self {
            state: status.state,
            next: advice::next_step(state, status.phase, state.session().ending().as_ref())
                .without_secrets(),
            reason: status.reason,
            project: state.project().clone(),
            worktree: None,
            run: state.number(),
            began: clock::rfc3339(view.history.began),
            runtime_seconds: view.ran().as_secs(),
            loops: state.loops(),
            cost_usd: status.cost_usd,
            calls_of_unknown_cost: view.unpriced_calls(),
            estimated_cost_usd: status.estimated_cost_usd,
            tokens: status.tokens,
            reviews: reviews::rows(state),
            billing: state.start().billing.clone(),
            task_counts: state.plan().tally,
            progress_text: view.progress_text(),
            tasks: tasks::rows(state, plan, history),
            parked: state.backlog().parked_in(plan).cloned().collect(),
            questions: state.questions().open().map(QuestionRow::of).collect(),
            changed_checks: changed_checks(view, history),
            known_failures: last_results.flat_map(|it| it.tests.known_failures.clone()).collect(),
            flaky_tests: view.history.flaky_tests.clone(),
            learnings: view.history.passed.iter().flat_map(Learning::all_of).collect(),
            browser_checks: view.history.passed.iter().filter_map(BrowserCheck::of).collect(),
            red_gates: state
                .checkout()
                .gates()
                .last()
                .into_iter()
                .flat_map(|run| run.failures())
                .map(RedGate::of)
                .collect(),
            dropped: tables.dropped,
            closed_without_change: tables.closed_without_change,
            deleted_as_finished: tables.deleted_as_finished,
            lost_tests: tables.lost_tests,
            denied: tables.denied,
            refused_hosts: view
                .history
                .refused_hosts
                .iter()
                .map(|host| RefusedHost::of(host))
                .collect(),
            waiting_seconds: waits.iter().map(|wait| wait.seconds).sum(),
            waits,
            calls: tables.calls,
            notices: view.history.notices.clone(),
            header: Header {
                tone,
                outcome,
                name: view.project_name().to_owned(),
                span: [view.history.began, latest].map(|at| (at, (view.show_time)(at))),
            },
        }
    }
}

/// The declared changes to the checks that are in the result, also those of the worktree's earlier runs.
fn changed_checks(view: &RunView, history: &TaskHistory) -> Vec<DeclaredChange> {
    let (mut changes, mut declared) = (Vec::new(), view.history.declared.clone());
    for step in history.steps() {
        match step.fate {
            Fate::InTree if step.id.run < view.state.number() => {
                changes.extend(step.changed_checks.clone())
            }
            Fate::Reverted => declared.retain(|change| !step.changed_checks.contains(change)),
            _ => {}
        }
    }
    [changes, declared].concat()
}
