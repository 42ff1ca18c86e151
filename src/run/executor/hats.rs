//! What a call under hats needs around it: the `ralph emit` command, its hand-overs, and the scratchpad.

use std::fs;
use std::path::{Path, PathBuf};

use super::workspace::Workspace;
use crate::engine::{Call, Turn};
use crate::host::files::{self, Context, FileError};
use crate::host::platform;
use crate::host::process::{self, CommandSpec};
use crate::host::project::own_files::{Access, ProjectFolder};
use crate::model::analysis::claim::Handover;
use crate::model::problem::Problem;
use crate::model::settings::{COMPLETION, Hat, Settings};
use crate::model::text;

/// The file that `ralph emit` writes to. It is inside the project, since that is all
/// that a sandboxed agent may write to.
pub const EVENTS: &str = ".ralph/agent/events.jsonl";
pub const EVENTS_VARIABLE: &str = "RALPH_EVENTS_FILE";
/// The topics that `ralph emit` lets through, one a line.
pub const TOPICS_VARIABLE: &str = "RALPH_HAT_TOPICS";

/// The topics that a hat, or a loop with none, may publish. The user's promise stands for completion.
pub fn topics(settings: &Settings, hat: Option<&Hat>) -> Vec<String> {
    let triggers = settings.hats.iter().flat_map(|hat| hat.triggers.clone());
    let anyones = triggers
        .chain([COMPLETION.to_owned()])
        .filter(|topic| settings.may_publish_without_hat(topic));
    let topics = hat.map_or_else(|| anyones.collect(), |hat| hat.publishes.clone());
    let promise = settings.completion_promise.as_deref().unwrap_or(COMPLETION);
    let spell = |topic| if topic == COMPLETION { promise.to_owned() } else { topic };
    topics.into_iter().map(spell).collect()
}

/// Copies a program, unless the copy is there already and is up to date.
fn copy_program(original: &Path, copy: &Path) -> Result<(), FileError> {
    let wanted = fs::metadata(original).to("read", original)?;
    if let Ok(present) = fs::metadata(copy)
        && present.len() == wanted.len()
        && present.modified().ok() >= wanted.modified().ok()
    {
        return Ok(());
    }
    let partial = copy.with_extension("partial");
    fs::copy(original, &partial).to("write", &partial)?;
    platform::rename(&partial, copy).to("write", copy)
}

/// Lets the agent run `ralph emit`, even where that name is another tool's or is on no PATH.
pub(super) fn enable_emit(
    ws: &Workspace,
    command: &mut CommandSpec,
    hat: Option<&Hat>,
) -> Result<(), Problem> {
    if ws.settings.hats.is_empty() {
        return Ok(());
    }
    let folder = ws.store.path("bin");
    ProjectFolder(&ws.project.root).replace(EVENTS, b"", Access::Private)?;
    let this_program = std::env::current_exe().to("find", "this program".as_ref())?;
    // After an update, Linux adds this to the running file's name. The new file has taken its place.
    let this_program = this_program.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
    let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", this_program.replace('\'', r"'\''"));
    files::write_atomic(&folder.join("ralph"), script.as_bytes())?;
    platform::set_file_mode(&folder.join("ralph"), 0o755).to("write in", &folder)?;
    if cfg!(windows) {
        // PowerShell would pass a `.cmd` file only the first line of a payload.
        copy_program(Path::new(&this_program), &folder.join("ralph.exe"))?;
    }
    command.needs.reads.push(folder.clone());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = [folder].into_iter().chain(std::env::split_paths(&path)).collect();
    command.set("PATH", std::env::join_paths(folders).unwrap_or(path));
    command.set(EVENTS_VARIABLE, ws.project.root.join(EVENTS));
    let allowed = hat.map(|hat| topics(&ws.settings, Some(hat)).join("\n"));
    command.set(TOPICS_VARIABLE, allowed.unwrap_or_default());
    Ok(())
}

/// Returns what the agent published with `ralph emit`, and removes the file.
pub(super) fn take_emitted(ws: &Workspace) -> Vec<Handover> {
    if ws.settings.hats.is_empty() {
        return Vec::new();
    }
    let path = ws.project.root.join(EVENTS);
    let lines = text::decode(&files::read_up_to(&path, 8).ok().flatten().unwrap_or_default());
    // The next call empties the file in any case.
    let _ = fs::remove_file(path);
    Handover::read_all(&process::mask_secrets(&lines))
}

/// Ralph writes each turn to the scratchpad itself, since a hat may be unable to write files.
pub fn scratchpad_entry(run: u32, call: &Call, turn: &Turn) -> String {
    let what = match (&turn.refusal, &turn.handover) {
        (Some(refusal), _) => format!("refused\n{refusal}"),
        (None, Some(handover)) => format!("{}\n{}", handover.topic, handover.payload),
        (None, None) => "did not finish".to_owned(),
    };
    let hat = call.hat.as_deref().unwrap_or("no hat");
    format!("\n## Run {run}, loop {}, {hat}: {}\n", call.loop_number, what.trim_end())
}

pub(super) fn add_to_scratchpad(ws: &Workspace, entry: Option<String>) {
    if let Some(entry) = entry {
        // The next prompt has the hand-over itself, so a failure here loses little.
        let _ =
            ProjectFolder(&ws.project.root).append(&ws.settings.scratchpad_file, entry.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_a_program_follows_an_update() {
        let folder = tempfile::tempdir().unwrap();
        let original = folder.path().join("installed.exe");
        let copy = folder.path().join("ralph.exe");
        for version in ["first", "the second"] {
            fs::write(&original, version).unwrap();
            copy_program(&original, &copy).unwrap();
            assert_eq!(fs::read_to_string(&copy).unwrap(), version);
        }
    }
}
