//! Replaces the five commands with those of a newer release: all of them, or none.

mod install;
mod release;
mod sums;

use std::path::Path;
use std::time::Duration;

pub use install::Install;
pub use release::{Address, Release};

use crate::host::files::{Context, FileError};
use crate::host::process::{self, CommandSpec, ProcessScope};

pub const COMMANDS: [&str; 5] =
    ["ralph", "ralph-loop", "ralph-setup", "ralph-import", "ralph-monitor"];
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    #[error(transparent)]
    File(#[from] FileError),
    /// A whole message: the cause, and the fix.
    #[error("{0}")]
    Refused(String),
}

pub fn apply(install: &Install, release: &Release) -> Result<(), UpdateError> {
    let _lock = install.lock()?;
    let staging = install.staging()?;
    let unpacked = release.unpack(staging.path())?;
    let (moves, outgrown) = (install.moves_from(&unpacked)?, install.outgrown_by(&unpacked));
    try_out(&unpacked.join("bin").join(file_name("ralph")), staging.path())?;
    // From here a Ctrl-C is only noted, so that it cannot leave half of each release.
    process::interrupted().to("listen for Ctrl-C in", staging.path())?;
    let mut all = self_update::MoveAll::from_temp(staging.path());
    for (new, place) in &moves {
        let folder = place.parent().unwrap_or(place);
        std::fs::create_dir_all(folder).to("create", folder)?;
        // The failure of a move does not say which folder it was.
        tempfile::tempfile_in(folder).to("write in", folder)?;
        all.add(new, place);
    }
    all.commit().map_err(|error| {
        UpdateError::Refused(format!(
            "cannot replace the commands in {}: {error}. Close any program that has them open, \
             and try again",
            install.commands.display()
        ))
    })?;
    for file in outgrown {
        let _ = std::fs::remove_file(file);
    }
    Ok(())
}

/// A release that cannot start here would also take away the command that mends it.
fn try_out(ralph: &Path, folder: &Path) -> Result<(), UpdateError> {
    let (program, scope) =
        (CommandSpec::new(ralph, ["--version"], folder), ProcessScope::new(None));
    let asking = process::capture(&program, &scope, Duration::from_secs(60));
    let problem = match process::runtime().and_then(|runtime| runtime.block_on(asking)) {
        Ok(answer) if answer.code == Some(0) && answer.stdout.starts_with("ralph ") => {
            return Ok(());
        }
        Ok(answer) => {
            crate::model::text::one_line(&format!("{}{}", answer.stderr, answer.stdout), 200)
        }
        Err(error) => error.to_string(),
    };
    Err(UpdateError::Refused(format!(
        "the new `ralph` does not run on this machine ({problem}). Keep this version, or build \
         the new one from source"
    )))
}

fn file_name(command: &str) -> String {
    format!("{command}{}", std::env::consts::EXE_SUFFIX)
}
