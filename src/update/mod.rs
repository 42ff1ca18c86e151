//! Replaces the five commands with those of a newer release: all of them, or none.

mod install;
mod release;
mod sums;

use std::path::Path;
use std::time::Duration;

pub use install::Install;
pub use release::{Address, Release};

use crate::host::files::Context;
use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::host::signals;
use crate::model::problem::Problem;
use crate::model::text;

pub const COMMANDS: [&str; 5] =
    ["ralph", "ralph-loop", "ralph-setup", "ralph-import", "ralph-monitor"];
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn apply(install: &Install, release: &Release) -> Result<(), Problem> {
    let _lock = install.lock()?;
    let staging = install.staging()?;
    let unpacked = release.unpack(staging.path())?;
    let moves = install.moves_from(&unpacked)?;
    let obsolete = install.obsolete_files(&unpacked);
    check_runs(&unpacked.join("bin").join(file_name("ralph")), staging.path())?;
    // From here Ctrl-C is caught, so that it cannot leave half of each release installed.
    signals::interrupted()?;
    let mut all = self_update::MoveAll::from_temp(staging.path());
    for (new, place) in &moves {
        let folder = place.parent().unwrap_or(place);
        std::fs::create_dir_all(folder).to("create", folder)?;
        // A failed move does not name its folder, so check first that the folder is writable.
        tempfile::tempfile_in(folder).to("write in", folder)?;
        all.add(new, place);
    }
    all.commit().map_err(|error| {
        let cause =
            format!("cannot replace the commands in {}: {error}", install.commands.display());
        Problem::setup(cause, "Close any program that has them open, and try again")
    })?;
    for file in obsolete {
        let _ = std::fs::remove_file(file);
    }
    Ok(())
}

/// Runs the new `ralph` once. If it could not start here, `ralph update` would be lost with it.
fn check_runs(ralph: &Path, folder: &Path) -> Result<(), Problem> {
    let program = CommandSpec::new(ralph, ["--version"], folder);
    let scope = ProcessScope::new(None);
    let capture = process::capture(&program, &scope, Duration::from_secs(60));
    let problem = match process::runtime().and_then(|runtime| runtime.block_on(capture)) {
        Ok(output) if output.code == Some(0) && output.stdout.starts_with("ralph ") => {
            return Ok(());
        }
        Ok(output) => text::one_line(&format!("{}{}", output.stderr, output.stdout), 200),
        Err(error) => error.to_string(),
    };
    let cause = format!("the new `ralph` does not run on this machine ({problem})");
    Err(Problem::setup(cause, "Keep this version, or build the new one from source"))
}

fn file_name(command: &str) -> String {
    format!("{command}{}", std::env::consts::EXE_SUFFIX)
}
