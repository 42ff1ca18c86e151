//! `ralph revert`: finds the work of some tasks, and has an executor take it back.

use tokio::sync::mpsc;

use super::executor::copies::Copies;
use super::executor::{ExecutorSetup, ThreadExecutor};
use super::job::{
    Executor, Job, JobContext, JobOutput, JobSpec, Link, Message, RevertOutcome, RevertSpec,
};
use super::lock::lock_project;
use super::{last_start, sandbox, worktree};
use crate::engine::{Commit, Event, GateResult, LaneId, RunState};
use crate::host::git::Repository;
use crate::host::process;
use crate::host::project::Project;
use crate::host::run_worktree::RunWorktree;
use crate::host::signals;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::host::store::task_ids::TaskIdFile;
use crate::model::plan::{Plan, Task, TaskRef};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;
use crate::view::advice;
use crate::view::render::{Line, Reporter, Tone};
use crate::view::task_history::{Fate, Step, StepsByTask, TaskHistory};

pub struct Reverted {
    pub tasks: Vec<TaskRef>,
    pub files: Vec<String>,
    pub commit: Option<Commit>,
    pub has_gates: bool,
    /// The ids of the finished stories that depend on those tasks.
    pub dependents: Vec<String>,
    pub pushes: bool,
}

/// Works in the run's worktree if there is one, and otherwise in the user's `checkout`.
pub fn revert(
    checkout: &Project,
    store: &Store,
    ids: &[String],
    reporter: &mut dyn Reporter,
) -> Result<Reverted, Problem> {
    if store.is_locked() {
        return Err(Problem::setup(
            "a task can be taken back only between starts",
            "End the run with `ralph stop` first",
        ));
    }
    let (_lock, mut journal, notices) = lock_project(store)?;
    notices.iter().for_each(|notice| reporter.line(&Line::note(notice)));
    require_finished_loop(&journal.state)?;
    let setup = executor_setup(checkout, store, &journal.state)?;
    let (file, mut plan) = setup.project.plan(&setup.settings)?;
    if let Some(file) = file {
        TaskIdFile::of(store, &file.document.name).apply(&mut plan)?;
    }
    let (history, state) = TaskHistory::read(store)?;
    let selection = Selection::of(&plan, history.by_task(&plan, &state), ids)?;
    let pushes = setup.settings.push;
    let spec = JobSpec::Revert(Box::new(selection.spec(&history)));
    match run_job(setup, &mut journal, spec, reporter)? {
        JobOutput::Revert(RevertOutcome::Done { changes, commit, has_gates }) => {
            let tasks = selection.tasks.iter().map(|task| task.reference()).collect();
            Ok(Reverted {
                tasks,
                files: changes,
                commit,
                has_gates,
                dependents: selection.dependents(),
                pushes,
            })
        }
        JobOutput::Revert(RevertOutcome::Conflict(paths)) => Err(selection.conflict(&paths)),
        JobOutput::Revert(RevertOutcome::Red(results)) => {
            for result in &results {
                reporter.line(&Line::plain(text::cut_middle(result.output.trim_end(), 2000)));
            }
            Err(selection.red_gates(&results, &state))
        }
        _ => Err(Problem::bug("an executor answered a job with the output of another")),
    }
}

fn require_finished_loop(state: &RunState) -> Result<(), Problem> {
    let (lane, again) = (state.checkout(), state.start().restart_command());
    if state.start().pid == 0 {
        Err(Problem::setup("this project has had no run yet", "Start one with `ralph-loop`"))
    } else if lane.active_call().is_some() || lane.workspace().protected().is_some() {
        let hint = format!("Have `{again}` check that loop, and end it with `ralph stop`");
        Err(Problem::setup("the last start was killed in the middle of a loop", hint))
    } else {
        Ok(())
    }
}

fn executor_setup(
    checkout: &Project,
    store: &Store,
    state: &RunState,
) -> Result<ExecutorSetup, Problem> {
    let config = last_start::config(checkout, state.start())?;
    config.resolve(state.held_settings())?.may_run()?;
    let settings = last_start::settings(&config, state)?;
    process::own_all_children();
    let scope =
        sandbox::scope(checkout, store, &config, &settings, Some(store.await_guardians()?))?;
    let mut repository = Repository::open(&checkout.root)?;
    if let Some(repository) = &mut repository {
        repository.git.supervision.scope = scope.clone();
        repository.git.supervision.limit = settings.gate_timeout;
    }
    let run_worktree = RunWorktree::of_last_start(store, state);
    let mut project = checkout.clone();
    if let (Some(worktree), Some(main)) = (&run_worktree, &mut repository) {
        *main = worktree.repository(main)?;
        project = worktree.project()?;
        // Ticks that a merge has brought to the checkout must not later pass for the user's.
        let mut copies = Copies::of(worktree)?;
        copies.merge(main, &settings, worktree::editor_since(state), &|_| None)?;
        copies.save()?;
    }

    Ok(ExecutorSetup {
        push_target: None,
        remote_workers: None,
        run_worktree,
        project,
        store: store.clone(),
        own_files: settings.plan_file.iter().cloned().collect(),
        agents: Vec::new(),
        cancel: signals::interrupted()?.child_token(),
        repository,
        config,
        settings,
        scope,
    })
}

/// Does one job in the checkout's lane with no coordinator, and writes its events to the journal.
fn run_job(
    setup: ExecutorSetup,
    journal: &mut Journal,
    spec: JobSpec,
    reporter: &mut dyn Reporter,
) -> Result<JobOutput, Problem> {
    let (sender, messages) = mpsc::unbounded_channel();
    let mut executor = ThreadExecutor::spawn(setup, Link { lane: LaneId::CHECKOUT, sender })?;
    // Dropped before the executor, so that it is not left waiting for a reply.
    let mut messages = messages;
    let state = &journal.state;
    let context = JobContext {
        start: state.start().clone(),
        held_gates: state.held_gates().clone(),
        questions: state.questions().clone(),
        ..JobContext::default()
    };
    executor.start(Job { spec, lane: state.checkout().clone(), context })?;
    let mut given_notices = std::collections::HashSet::new();
    while let Some((_, message)) = messages.blocking_recv() {
        match message {
            Message::Event(event, written) => {
                if let Event::HostRefused(host) = &*event {
                    reporter.line(&Line::note(advice::refused_host(host)));
                }
                journal.record(*event)?;
                // If the executor has left, its last message says why.
                let _ = written.send(());
            }
            Message::NoticeOnce(notice) if !given_notices.insert(notice.clone()) => {}
            Message::Notice(notice) | Message::NoticeOnce(notice) => {
                reporter.line(&Line::note(notice))
            }
            Message::Activity(activity) => {
                reporter.line(&Line::new(Tone::Plain, format!("  {activity}")))
            }
            Message::Done(result) => return result,
            Message::Launch(..) | Message::Allowances(_) => break,
        }
    }
    Err(Problem::bug("a job between starts ended without a result"))
}

/// The tasks that are to be taken back, among the others.
struct Selection<'a> {
    plan: &'a Plan,
    by_task: StepsByTask<'a>,
    tasks: Vec<&'a Task>,
    /// Their steps whose changes are in the files, oldest first.
    steps: Vec<&'a Step>,
}

impl<'a> Selection<'a> {
    fn of(plan: &'a Plan, by_task: StepsByTask<'a>, ids: &[String]) -> Result<Self, Problem> {
        let (mut tasks, mut steps) = (Vec::new(), Vec::new());
        for id in ids {
            let task = plan.by_id(id)?;
            let own = by_task.of(task);
            if own.iter().all(|step| step.fate != Fate::InTree) {
                return Err(nothing_to_take_back(task, own.last().map(|step| step.fate)));
            }
            if !tasks.contains(&task) {
                tasks.push(task);
            }
            steps.extend(own.iter().filter(|step| step.fate == Fate::InTree));
        }
        steps.sort_by_key(|step: &&Step| step.id);
        steps.dedup_by_key(|step| step.id);
        let selection = Self { plan, by_task, tasks, steps };
        let sharing =
            selection.others_with(|it| selection.steps.iter().any(|step| step.id == it.id));
        if sharing.is_empty() {
            return Ok(selection);
        }
        let cause = format!(
            "one call did {} and {}, so their changes cannot be told apart",
            names(&selection.tasks),
            names(&sharing)
        );
        Err(Problem::setup(
            cause,
            format!("Take them back together: {}", selection.command_with(&sharing)),
        ))
    }

    fn spec(&self, history: &TaskHistory) -> RevertSpec {
        let keys = self.plan.keyed().filter(|(_, task)| self.tasks.contains(task));
        let staying = self.plan.tasks.iter().filter(|task| task.done && !self.tasks.contains(task));
        // A gate that Ralph has never run may be the agent's own.
        let own_gate = |task: &Task| {
            let command = task.gate.as_ref().filter(|command| history.has_seen_pass(command))?;
            Some(Gate::new(text::one_line(command, 60), command))
        };
        let later = self.later();
        RevertSpec {
            tasks: self.tasks.iter().map(|task| task.reference()).collect(),
            keys: keys.map(|(key, _)| key).collect(),
            steps: self.steps.iter().map(|step| (step.id, step.trees.clone())).collect(),
            task_gates: staying.filter(|task| later.contains(task)).filter_map(own_gate).collect(),
        }
    }

    /// The other tasks that have changes in the files from a step which `is_wanted` picks.
    fn others_with(&self, is_wanted: impl Fn(&Step) -> bool) -> Vec<&'a Task> {
        let mut others =
            self.by_task.tasks_with(self.plan, |step| step.fate == Fate::InTree && is_wanted(step));
        others.retain(|task| !self.tasks.contains(task));
        others
    }

    fn later_with(&self, is_wanted: impl Fn(&Step) -> bool) -> Vec<&'a Task> {
        self.others_with(|step| {
            self.steps.first().is_some_and(|first| first.id < step.id) && is_wanted(step)
        })
    }

    fn dependents(&self) -> Vec<String> {
        let needs_one = |task: &&Task| {
            let mut needed = task.story.iter().flat_map(|story| &story.dependencies);
            needed.any(|id| self.tasks.iter().any(|reverted| reverted.id == *id))
        };
        let staying = self.plan.tasks.iter().filter(|task| task.done && !self.tasks.contains(task));
        staying.filter(needs_one).map(|task| task.id.clone()).collect()
    }

    fn later(&self) -> Vec<&'a Task> {
        self.later_with(|_| true)
    }

    fn command_with(&self, others: &[&Task]) -> String {
        let ids = self.tasks.iter().chain(others).map(|task| text::quote_argument(&task.id));
        format!("`ralph revert {}`", ids.collect::<Vec<_>>().join(" "))
    }

    fn conflict(&self, paths: &[String]) -> Problem {
        let involved = self.later_with(|step| step.files.iter().any(|file| paths.contains(file)));
        let paths = text::list(paths, 8);
        if involved.is_empty() {
            let cause = format!(
                "later changes to {paths} are in the way, and no task made them. Nothing has changed"
            );
            return Problem::setup(
                cause,
                "Undo or stash those changes first, or take the task out by hand",
            );
        }
        let cause = format!(
            "{} changed the same lines later, in {paths}. Nothing has changed",
            names(&involved)
        );
        Problem::setup(cause, self.advice(&involved))
    }

    fn red_gates(&self, results: &[GateResult], state: &RunState) -> Problem {
        let how = |red: &GateResult| {
            format!("{} ({})", red.gate.name, red.failure.as_deref().unwrap_or_default())
        };
        let cause = format!(
            "without {}, the gate {} is red",
            names(&self.tasks),
            text::list(results.iter().map(how), 5)
        );
        let later = self.later();
        let is_in_output = |file: &String| results.iter().any(|red| red.output.contains(file));
        let mentioned = self.later_with(|step| step.files.iter().any(is_in_output));
        let is_involved = |(key, task): &(String, &Task)| {
            let proof = state.proofs().of(key).map_or(&[][..], |proof| &proof.tests);
            let is_its_check = |red: &GateResult| {
                task.gate.as_ref() == Some(&red.gate.run)
                    || red.tests.failed.iter().any(|test| proof.contains(test))
            };
            later.contains(task) && (mentioned.contains(task) || results.iter().any(is_its_check))
        };
        let mut involved: Vec<_> =
            self.plan.keyed().filter(is_involved).map(|(_, task)| task).collect();
        let verb = if involved.is_empty() { "may build" } else { "builds" };
        if involved.is_empty() {
            involved = later;
        }
        if involved.is_empty() {
            let hint = "No later task is involved, so mend what the gate reports first";
            return Problem::setup(format!("{cause}. Nothing has changed"), hint);
        }
        let cause =
            format!("{cause}. The work of {} {verb} on it. Nothing has changed", names(&involved));
        Problem::setup(cause, self.advice(&involved))
    }

    fn advice(&self, involved: &[&Task]) -> String {
        format!(
            "Take them back together with {}, or add a task that mends it",
            self.command_with(involved)
        )
    }
}

fn nothing_to_take_back(task: &Task, fate: Option<Fate>) -> Problem {
    let why = match fate {
        Some(Fate::Reverted | Fate::RolledBack) => "has been taken back already",
        Some(_) => "has only work that is parked or not merged",
        None => "has no work in the runs that Ralph keeps",
    };
    let hint =
        if task.done { "To have it done again, open it in the plan" } else { "It is open already" };
    Problem::setup(format!("{} {why}", names(&[task])), hint)
}

fn names(tasks: &[&Task]) -> String {
    let name = |task: &&Task| format!("task {} ({})", task.id, text::one_line(&task.title, 80));
    text::list(tasks.iter().map(name), 10)
}
