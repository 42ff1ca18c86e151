//! The command line: parses it, hands over to one command, and turns the result into an exit code.

mod args;
mod background;
mod control;
mod demo;
mod doctor;
mod emit;
mod history;
mod import;
mod inspect;
mod mainline;
mod manuals;
mod monitor;
mod parse;
mod report;
mod run;
mod run_args;
mod setup;
mod spelling;
mod status;
mod terminal;
mod update;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use self::args::Command;
use crate::host::agent::scripted;
use crate::host::process;
use crate::host::project::{PLANS, PROMPTS, Project, STORIES};
use crate::host::store::{Home, Store};
use crate::model::problem::Problem;
use crate::run::hats::{AS_RALPH, is_named_ralph};
use crate::run::rollback::Target;
use crate::setup::import::pdf;

/// An exit code, or the reason why the command could not run.
type Exit = Result<u8, Problem>;

/// `program` is the binary's name: `ralph`, or one of its shortcuts.
pub fn main(program: &'static str) -> ExitCode {
    let mut given = std::env::args_os().skip(1).peekable();
    let as_ralph = given.next_if(|first| first == AS_RALPH).is_some() || is_named_ralph();
    let program = if as_ralph { "ralph" } else { program };
    let given: Vec<OsString> = given.collect();
    ExitCode::from(match given.split_first() {
        Some((first, rest)) if first == process::GUARD => process::guard(rest),
        Some((first, rest)) if first == scripted::SCRIPTED => scripted::main(rest),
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
        terminal::complain(&error.to_string());
        1
    })
}

fn dispatch(command: Command) -> Exit {
    match command {
        Command::Run(args) => run::run(&args),
        Command::Setup(args) => setup::setup(&args.name),
        Command::Init { backend: Some(agent), .. } => {
            setup::init_yaml(&Here::exactly(Path::new("."))?, &agent)
        }
        Command::Emit { topic, payload, .. } => emit::emit(&topic, &payload.join(" ")),
        Command::Init { no_gates, .. } => setup::init(&Here::exactly(Path::new("."))?, !no_gates),
        Command::Import(args) => import::import(&args),
        Command::Demo { monitor } => demo::demo(monitor),
        Command::Monitor(args) => monitor::monitor(&Here::at(&args.folder)?, args.refresh_interval),
        Command::Report { format, folder } => report::report(&Here::at(&folder)?, format),
        Command::Status { json, all: true, .. } => status::all(json),
        Command::Status { json, folder, .. } => status::status(&Here::at(&folder)?, json),
        Command::Tasks { json, plan } => inspect::tasks(
            &if plan.is_some() { Here::exactly(Path::new(".")) } else { Here::find() }?,
            plan,
            json,
        ),
        Command::Config { json, file } => inspect::config(&Here::find()?, file, json),
        Command::Doctor { no_gates } => doctor::doctor(&Here::find()?, !no_gates),
        Command::Diff { number, all } => history::diff(&Here::find()?, number, all),
        Command::Rollback { list: true, .. } => history::list_saves(&Here::find()?),
        Command::Rollback { number, save, .. } => history::rollback(
            &Here::find()?,
            number.map(Target::Loop).or(save.map(Target::Save)).unwrap_or(Target::Undo),
        ),
        Command::Stop { now } => control::stop(&Here::find()?, now),
        Command::Update { check, from } => update::update(from, check),
        Command::Completions { shell } => manuals::completions(shell),
        Command::Create(args) => import::create(&args),
        Command::Skip { id } => control::skip(&Here::find()?, &id),
        Command::Retry { id } => control::retry(&Here::find()?, &id),
        Command::Pause => control::pause(&Here::find()?),
        Command::Resume => control::resume(&Here::find()?),
        Command::Say { words } => control::say(&Here::find()?, &words.join(" ")),
    }
}

/// The project that a command is about.
struct Here {
    project: Project,
    store: Store,
}

impl Here {
    fn find() -> Result<Self, Problem> {
        Self::at(Path::new("."))
    }

    /// From inside a project that has had a run, that project; unless this folder is one itself.
    fn at(folder: &Path) -> Result<Self, Problem> {
        let here = Self::exactly(folder)?;
        // `scripts/ralph` and `.ralph` hold a project's files, and are not the project.
        let is_inner =
            ["scripts/ralph", ".ralph"].iter().any(|inner| here.project.root.ends_with(inner));
        if !is_inner
            && PROMPTS
                .iter()
                .chain(&PLANS)
                .chain(&STORIES)
                .any(|name| here.project.find(name).is_some())
        {
            return Ok(here);
        }
        let around = here
            .project
            .root
            .ancestors()
            .find(|root| here.store.home.project(root).path("runs").exists());
        around.map(Path::to_owned).map_or(Ok(here), |root| Self::exactly(&root))
    }

    fn exactly(folder: &Path) -> Result<Self, Problem> {
        let project = Project::at(folder)?;
        Ok(Self { store: Home::locate()?.project(&project.root), project })
    }
}
