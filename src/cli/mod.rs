//! The command line: parses it, hands over to one command, and turns the result into an exit code.

mod args;
mod background;
mod bare_flags;
mod control;
mod demo;
mod doctor;
mod emit;
mod help;
mod history;
mod import;
mod inspect;
mod log;
mod manuals;
mod monitor;
mod notes;
mod parse;
mod questions;
mod report;
mod run;
mod run_args;
mod setup;
mod spelling;
mod status;
mod task_work;
mod terminal;
mod update;
mod worker;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use self::args::Command;
use crate::engine::RunState;
use crate::host::agent::{DEMO, acp};
use crate::host::platform;
use crate::host::process::{self, sandbox};
use crate::host::project::{PLANS, PROMPTS, Project, STORIES};
use crate::host::run_worktree::RunWorktree;
use crate::host::store::journal::Journal;
use crate::host::store::{Home, Store};
use crate::model::problem::Problem;
use crate::run::rollback::Target;
use crate::setup::import::pdf;
use crate::update::COMMANDS;
use crate::view::diff::Span;

/// An exit code, or the reason why the command could not run.
type Exit = Result<u8, Problem>;

/// The hidden first argument with which `ralph` acts as `command`. The shims pass it.
fn acting_as(command: &str) -> OsString {
    format!("__{command}").into()
}

pub fn main() -> ExitCode {
    let mut given = std::env::args_os().skip(1).peekable();
    let mut program = "ralph";
    // A run from before an update may start a shim with `__ralph`, so the last name counts.
    while let Some(command) = COMMANDS.iter().find(|it| given.peek() == Some(&acting_as(it))) {
        program = command;
        given.next();
        platform::name_this_process(program);
    }
    let given: Vec<OsString> = given.collect();
    ExitCode::from(match given.split_first() {
        Some((first, rest)) if first == process::GUARD => process::guard(rest),
        Some((first, rest)) if first == sandbox::INSIDE => sandbox::run_inside(rest),
        Some((first, rest)) if first == acp::BRIDGE => acp::bridge(rest),
        Some((first, rest)) if first == DEMO => crate::setup::scaffold::demo::main(rest),
        Some((first, rest)) if first == pdf::EXTRACT => pdf::extract(rest),
        Some((first, [share])) if first == manuals::WRITE => code(manuals::write(Path::new(share))),
        _ => match parse::parse(program, &given) {
            Ok(command) => code(dispatch(command)),
            Err(error) => {
                let _ = error.print();
                if error.use_stderr() { 2 } else { 0 }
            }
        },
    })
}

fn code(exit: Exit) -> u8 {
    exit.unwrap_or_else(|error| {
        terminal::print_error(&error.to_string());
        1
    })
}

fn dispatch(command: Command) -> Exit {
    match command {
        Command::Run(args) => run::run(&args),
        Command::Setup(args) => setup::setup(&args.name),
        Command::Init { backend: Some(agent), .. } => {
            setup::init_yaml(&Location::in_cwd()?, &agent)
        }
        Command::Init { skill: true, .. } => setup::init_skill(&Location::in_cwd()?),
        Command::Emit { topic, payload, .. } => emit::emit(&topic, &payload.join(" ")),
        Command::Init { no_gates, .. } => setup::init(&Location::in_cwd()?, !no_gates),
        Command::Import(args) => import::import(&args),
        Command::Demo { monitor } => demo::demo(monitor),
        Command::Monitor(args) => {
            monitor::monitor(&Location::at(&args.folder)?, args.refresh_interval)
        }
        Command::Report { format, folder } => report::report(&Location::at(&folder)?, format),
        Command::Review { agent } => report::review(&Location::find()?, agent),
        Command::Status { json, all: true, .. } => status::all(json),
        Command::Status { json, folder, .. } => status::status(&Location::at(&folder)?, json),
        Command::Tasks { json, plan: None } => inspect::tasks(&Location::find()?, None, json),
        Command::Tasks { json, plan } => inspect::tasks(&Location::in_cwd()?, plan, json),
        Command::Config { json, file } => inspect::config(&Location::find()?, file, json),
        Command::Doctor { no_gates } => doctor::doctor(&Location::find()?, !no_gates),
        Command::Diff { task: Some(id), stat, .. } => {
            history::diff_of_task(&Location::find()?, &id, stat)
        }
        Command::Diff { all: true, stat, .. } => {
            history::diff(&Location::find()?, Span::WholeRun, stat)
        }
        Command::Diff { number, stat, .. } => {
            history::diff(&Location::find()?, number.map_or(Span::LastLoop, Span::Loop), stat)
        }
        Command::Log { number, raw } => log::log(&Location::find()?, number, raw),
        Command::Revert { ids } => history::revert(&Location::find()?, &ids),
        Command::Rollback { list: true, .. } => history::list_saves(&Location::find()?),
        Command::Rollback { number, save, .. } => history::rollback(
            &Location::find()?,
            number.map(Target::Loop).or(save.map(Target::Save)).unwrap_or(Target::Undo),
        ),
        Command::Stop { now } => control::stop(&Location::find()?, now),
        Command::Worker(args) => worker::worker(&args),
        Command::Update { check, from } => update::update(from, check),
        Command::Templates { remove } => setup::templates(remove),
        Command::Completions { shell } => manuals::completions(shell),
        Command::Create(args) => import::create(&args),
        Command::Skip { id } => control::skip(&Location::find()?, &id),
        Command::Retry { id } => control::retry(&Location::find()?, &id),
        Command::Answer { id, text, accept, .. } if text.is_empty() => {
            questions::rule(&Location::find()?, &id, accept)
        }
        Command::Answer { id, text, .. } => {
            questions::reply(&Location::find()?, &id, &text.join(" "))
        }
        Command::Pause => control::pause(&Location::find()?),
        Command::Resume => control::resume(&Location::find()?),
        Command::Say { list: true, .. } => notes::list(&Location::find()?),
        Command::Say { remove: Some(number), .. } => notes::remove(&Location::find()?, number),
        Command::Say { note, keep: true, .. } => notes::keep(&Location::find()?, &note.join(" ")),
        Command::Say { note, .. } => notes::say(&Location::find()?, &note.join(" ")),
    }
}

/// The project that a command acts on, and its state folder.
struct Location {
    project: Project,
    store: Store,
}

impl Location {
    fn find() -> Result<Self, Problem> {
        Self::at(Path::new("."))
    }

    fn in_cwd() -> Result<Self, Problem> {
        Self::exactly(Path::new("."))
    }

    /// Returns `folder` if it has a prompt or a plan. Otherwise, returns the nearest enclosing
    /// project that has had a run, if there is one.
    fn at(folder: &Path) -> Result<Self, Problem> {
        let location = Self::exactly(folder)?.outside_worktrees()?;
        // `scripts/ralph` and `.ralph` hold a project's files, and are not the project.
        let is_inner =
            ["scripts/ralph", ".ralph"].iter().any(|inner| location.project.root.ends_with(inner));
        let mut inputs = PROMPTS.iter().chain(&PLANS).chain(&STORIES);
        if !is_inner && inputs.any(|name| location.project.find(name).is_some()) {
            return Ok(location);
        }
        let has_runs = |root: &&Path| location.store.home.project(root).path("runs").exists();
        let enclosing = location.project.root.ancestors().find(has_runs).map(Path::to_owned);
        enclosing.map_or(Ok(location), |root| Self::exactly(&root))
    }

    /// In a run's own worktree, returns the checkout that it belongs to.
    fn outside_worktrees(self) -> Result<Self, Problem> {
        let is_inside = |store: &Store| {
            dunce::canonicalize(store.path("worktrees"))
                .is_ok_and(|it| self.project.root.starts_with(it))
        };
        if !self.project.root.iter().any(|part| part == "worktrees") {
            return Ok(self);
        }
        match self.store.home.projects().into_iter().find(is_inside) {
            Some(store) => Self::exactly(Path::new(Journal::read(&store)?.state.project())),
            None => Ok(self),
        }
    }

    /// Where the last start's files are: in its worktree if that is still there, or else here.
    fn workspace(&self, state: &RunState) -> Result<Project, Problem> {
        RunWorktree::of_last_start(&self.store, state)
            .map_or(Ok(self.project.clone()), |it| it.project())
    }

    fn exactly(folder: &Path) -> Result<Self, Problem> {
        let project = Project::at(folder)?;
        Ok(Self { store: Home::locate()?.project(&project.root), project })
    }
}
