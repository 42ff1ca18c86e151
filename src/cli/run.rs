//! `ralph run` and `ralph-loop`.

use std::time::Duration;

use super::run_args::RunArgs;
use super::terminal::{self, Console, Unwatched};
use super::{Exit, Location, background, inspect, monitor, status};
use crate::engine::Event;
use crate::engine::breaker::Circuit;
use crate::host::clock;
use crate::host::project::{Config, Overrides, PROMPTS};
use crate::host::store::ledger::Ledger;
use crate::model::problem::Problem;
use crate::model::settings::{self, Source};
use crate::run::{self, Continuity, Options};
use crate::view::render::{self, Tone};
use crate::view::state_files::{Log, StateFiles};

pub fn run(args: &RunArgs) -> Exit {
    // These are about the project's last run, so they work from any folder inside it.
    match args {
        RunArgs { status: true, .. } => return status::status(&Location::find()?, false),
        RunArgs { circuit_status: true, .. } => return inspect::circuit(&Location::find()?),
        RunArgs { reset_circuit: true, .. } => return reset_circuit(&Location::find()?),
        _ => {}
    }
    run_here(args).or_else(|error| {
        let project = Location::in_cwd()?.project;
        let enclosing = Location::find()?.project.root;
        if project.root == enclosing || error != project.no_prompt(PROMPTS[0]) {
            return Err(error);
        }
        let cause = format!("this folder is inside the project {}", enclosing.display());
        Err(Problem::setup(cause, "Start the loop there"))
    })
}

fn run_here(args: &RunArgs) -> Exit {
    let here = Location::in_cwd()?;
    let taken = std::env::var_os(crate::host::agent::RUNNING_IN).unwrap_or_default();
    if !args.dry_run
        && std::env::split_paths(&taken).any(|folder| {
            folder.is_absolute()
                && here.project.root.starts_with(dunce::canonicalize(&folder).unwrap_or(folder))
        })
    {
        let cause = "you are the agent of a run in this project, and may not start another";
        return Err(Problem::setup(cause, "Do your task, and end with the status block"));
    }
    let location = here.outside_worktrees()?;
    let options = Options {
        folder: location.project.root.clone(),
        home: location.store.home.clone(),
        overrides: Overrides {
            flags: args.layer()?,
            files: args.config.iter().chain(args.hats_file()).cloned().collect(),
            ends_with_hats: args.hats_file().is_some(),
            isolated: false,
        },
        continuity: match (args.new, args.resume) {
            (true, _) => Continuity::New,
            (_, true) => Continuity::Resume,
            _ => Continuity::Usual,
        },
        command: args.restart_command(),
    };
    if let Some(name) = args.hats_file() {
        if !location.project.root.join(name).exists() {
            let hint = format!("Give a file of hats, or -H {}", settings::built_in_hats());
            return Err(Problem::setup(format!("there is no file {name}"), hint));
        }
        let resolved = Config::load(&location.project, &options.overrides)?.resolve(&[])?;
        if !matches!(resolved.source("hats"), Source::File { name: from, .. } if from == name) {
            let hint = "Put them under a `hats:` key";
            return Err(Problem::setup(format!("{name} has no hats"), hint));
        }
    }
    let console = &mut Console::new(args.verbose);
    let outcome = match args {
        RunArgs { dry_run: true, .. } => return dry_run(&options),
        RunArgs { monitor: true, .. } => monitor::run_in_monitor(&options, console, Duration::ZERO),
        RunArgs { detached: true, .. } => run::run(&options, &mut Unwatched),
        RunArgs { background: true, .. } => return background::start(&location, &args.typed),
        _ => run::run(&options, console),
    };
    Ok(outcome?.exit_code())
}

fn dry_run(options: &Options) -> Exit {
    let next = run::dry_run(options)?;
    next.notices.iter().for_each(|notice| terminal::warn(notice));
    let gates: Vec<_> = next.gates.iter().map(|gate| &*gate.run).collect();
    let gates = if gates.is_empty() { "none".to_owned() } else { gates.join("\n") };
    for (heading, text) in [
        ("Dry run: nothing is called. The command would be:", next.command),
        ("\nThe gates:", gates),
        ("\nThe prompt, on standard input:", next.prompt),
    ] {
        terminal::print_toned(Tone::Strong, heading);
        terminal::print(text.trim_end());
    }
    Ok(0)
}

fn reset_circuit(location: &Location) -> Exit {
    let (_lock, mut journal, _) = run::lock_project(&location.store)?;
    let was = journal.state.checkout().breaker().circuit();
    if journal.state.number() > 0 {
        let reset = journal.state.checkout().breaker().reset("reset by the user", clock::now());
        let line = format!("Breaker {}", render::transition(&reset));
        journal.record(Event::Circuit(reset))?;
        let usage = Ledger::of(&location.store, &journal.state.start().account).usage()?;
        let records = journal.state.start().worktree.as_ref().map(|it| it.records.as_ref());
        let mut files = StateFiles::new(records.unwrap_or(&location.project.root));
        files.log(Log::Breaker, clock::now(), &line)?;
        files.refresh(&journal.state, &usage, false)?;
    }
    let before = if was == Circuit::Closed {
        "was closed already".to_owned()
    } else {
        format!("was {}, and is now CLOSED", was.name())
    };
    let again = journal.state.start().restart_command();
    let place = if Location::in_cwd()?.project.root == location.project.root {
        String::new()
    } else {
        format!(" in {}", location.project.root.display())
    };
    terminal::print(&format!(
        "The circuit breaker {before}. Start the loop{place} with `{again}`."
    ));
    Ok(0)
}
