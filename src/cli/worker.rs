//! `ralph worker`.

use std::sync::Arc;

use clap::Args;

use super::terminal;
use crate::engine::Outcome;
use crate::host::project::Overrides;
use crate::host::store::Home;
use crate::model::problem::Problem;
use crate::model::settings::Source;
use crate::run::remote::{WorkerOptions, serve};

#[derive(Debug, Args)]
pub struct WorkerArgs {
    /// The Temporal server: localhost:7233, or https://HOST:PORT for TLS
    #[arg(long, value_name = "ADDRESS")]
    temporal: String,
    /// The only repository that this worker serves, as git clones it
    #[arg(long, value_name = "URL")]
    repo: String,
    /// How many calls it makes at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    jobs: u32,
    /// What runs call this worker [default: the machine's name]
    #[arg(long)]
    name: Option<String>,
    /// Run the agent and the set-up command in a sandbox
    #[arg(long)]
    sandbox: bool,
    /// Also read this settings file
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
}

pub fn worker(args: &WorkerArgs) -> Result<u8, Problem> {
    let mut overrides = Overrides::default();
    overrides.flags.set(
        "temporal.address",
        &args.temporal.clone().into(),
        Source::Flag("--temporal".to_owned()),
    )?;
    if args.sandbox {
        overrides.flags.set("sandbox", &true.into(), Source::Flag("--sandbox".to_owned()))?;
    }
    if let Some(file) = &args.config {
        let file = std::path::absolute(file)
            .map_err(|error| Problem::system("find the settings file", error))?;
        overrides.files.push(file.to_string_lossy().into_owned());
    }
    let options = WorkerOptions {
        repository: args.repo.clone(),
        jobs: args.jobs,
        name: args.name.clone(),
        home: Home::locate()?,
        overrides,
    };
    serve(&options, Arc::new(|line| terminal::print(&crate::model::text::printable(line))))?;
    Ok(Outcome::Interrupted.exit_code())
}
