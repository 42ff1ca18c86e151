//! `ralph run` and `ralph-loop`.

use std::path::Path;

use super::run_args::RunArgs;
use super::terminal::{self, Console, Unwatched};
use super::{Exit, Here, background, inspect};
use crate::engine::Event;
use crate::engine::breaker::Circuit;
use crate::host::clock;
use crate::host::project::{Config, Overrides, PROMPTS};
use crate::host::store::ledger::Ledger;
use crate::model::problem::Problem;
use crate::model::settings::{self, Source};
use crate::run::{self, Continuity, Options};
use crate::view::render::Tone;
use crate::view::state_files::{Log, StateFiles};

pub fn run(args: &RunArgs) -> Exit {
    // These are about the project's last run, so they work from any folder inside it.
    match args {
        RunArgs { status: true, .. } => return super::status::status(&Here::find()?, false),
        RunArgs { circuit_status: true, .. } => return inspect::circuit(&Here::find()?),
        RunArgs { reset_circuit: true, .. } => return reset_circuit(&Here::find()?),
        _ => {}
    }
    run_here(args).or_else(|error| {
        let (here, around) = (Here::exactly(Path::new("."))?.project, Here::find()?.project.root);
        if here.root == around || error != here.no_prompt(PROMPTS[0]) {
            return Err(error);
        }
        let cause = format!("this folder is inside the project {}", around.display());
        Err(Problem::setup(cause, "Start the loop there"))
    })
}

fn run_here(args: &RunArgs) -> Exit {
    let here = Here::exactly(Path::new("."))?;
    let options = Options {
        folder: here.project.root.clone(),
        home: here.store.home.clone(),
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
        command: args.to_carry_on(),
        write_report: crate::view::report::write,
    };
    if let Some(name) = args.hats_file() {
        if !here.project.root.join(name).exists() {
            return Err(Problem::refused(format!(
                "there is no file {name}. Give a file of hats, or -H {}",
                settings::built_in_hats()
            )));
        }
        let resolved = Config::load(&here.project, &options.overrides)?.resolve(&[])?;
        if !matches!(resolved.source("hats"), Source::File { name: from, .. } if from == name) {
            return Err(Problem::refused(format!(
                "{name} has no hats. Put them under a `hats:` key"
            )));
        }
    }
    match args {
        RunArgs { dry_run: true, .. } => dry_run(&options),
        RunArgs { monitor: true, .. } => Ok(super::monitor::run_watched(
            &options,
            &mut Console::new(args.verbose),
            std::time::Duration::ZERO,
        )?
        .exit_code()),
        RunArgs { detached: true, .. } => Ok(run::run(&options, &mut Unwatched)?.exit_code()),
        RunArgs { background: true, .. } => background::start(&here, &args.typed[1..]),
        _ => Ok(run::run(&options, &mut Console::new(args.verbose))?.exit_code()),
    }
}

fn dry_run(options: &Options) -> Exit {
    let next = run::dry_run(options)?;
    next.notices.iter().for_each(|notice| terminal::warn(notice));
    let gates = if next.gates.is_empty() {
        "none".to_owned()
    } else {
        next.gates.iter().map(|gate| &*gate.run).collect::<Vec<_>>().join("\n")
    };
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

fn reset_circuit(here: &Here) -> Exit {
    let (_lock, mut journal, _) = run::hold_project(&here.store)?;
    let was = journal.state.breaker.circuit();
    if journal.state.number > 0 {
        journal.record(Event::Circuit(
            journal.state.breaker.reset("reset by the user", clock::now()),
        ))?;
        let (mut views, usage) = (
            StateFiles::new(&here.project.root),
            Ledger::of(&here.store, &journal.state.now.start.account).usage()?,
        );
        views.log(
            Log::Breaker,
            clock::now(),
            &format!("Breaker {} -> CLOSED: reset by the user", was.name()),
        )?;
        views.refresh(&journal.state, &usage, false)?;
    }
    let before = if was == Circuit::Closed {
        "was closed already".to_owned()
    } else {
        format!("was {}, and is now CLOSED", was.name())
    };
    let again = journal.state.now.start.again();
    let place = if Here::exactly(Path::new("."))?.project.root == here.project.root {
        String::new()
    } else {
        format!(" in {}", here.project.root.display())
    };
    terminal::print(&format!(
        "The circuit breaker {before}. Start the loop{place} with `{again}`."
    ));
    Ok(0)
}
