//! What a call under hats needs around it: the `ralph emit` command, its events, and the scratchpad.

use std::fs;
use std::path::{Path, PathBuf};

use super::Runner;
use crate::engine::{Call, Turn};
use crate::host::files::{self, Context, FileError};
use crate::host::platform;
use crate::host::process::CommandSpec;
use crate::host::project::own_files::{Access, ProjectFolder};
use crate::model::analysis::claim::Handover;
use crate::model::problem::Problem;
use crate::model::settings::{COMPLETION, Hat, Settings};
use crate::model::text;

/// Inside the project, since that is all that a sandboxed agent may write to.
pub const EVENTS: &str = ".ralph/agent/events.jsonl";
pub const EVENTS_VARIABLE: &str = "RALPH_EVENTS_FILE";
/// The topics that `ralph emit` lets through, one a line.
pub const TOPICS_VARIABLE: &str = "RALPH_HAT_TOPICS";
/// The hidden first argument that makes any of our binaries `ralph`.
pub const AS_RALPH: &str = "__ralph";

/// What may be published, with the completion in the user's own words.
pub fn topics(settings: &Settings, hat: Option<&Hat>) -> Vec<String> {
    let mut topics = hat.map_or_else(
        || {
            let triggers = settings.hats.iter().flat_map(|hat| hat.triggers.clone());
            triggers
                .chain([COMPLETION.to_owned()])
                .filter(|it| settings.may_publish_without_hat(it))
                .collect()
        },
        |hat| hat.publishes.clone(),
    );
    for topic in topics.iter_mut().filter(|topic| *topic == COMPLETION) {
        topic.clone_from(settings.completion_promise.as_ref().unwrap_or(&topic.clone()));
    }
    topics
}

/// Whether this program's file is called `ralph`. On Windows the agent's `ralph` is a copy of
/// whichever of our binaries started the run, and must behave as its name says.
pub fn is_named_ralph() -> bool {
    std::env::current_exe().is_ok_and(|path| path.file_stem().is_some_and(|name| name == "ralph"))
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

impl Runner<'_> {
    /// Lets the agent run `ralph emit`, even where that name is another tool's or on no PATH.
    pub(super) fn equip(
        &self,
        program: &mut CommandSpec,
        hat: Option<&Hat>,
    ) -> Result<(), Problem> {
        let (events, folder) = (self.project.root.join(EVENTS), self.store.path("bin"));
        ProjectFolder(&self.project.root).replace(EVENTS, b"", Access::Private)?;
        let ourselves = std::env::current_exe().to("find", "this program".as_ref())?;
        // After an update, Linux names the running file so; the new one has taken its place.
        let ourselves = ourselves.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
        let quoted = ourselves.replace('\'', r"'\''");
        files::write_atomic(
            &folder.join("ralph"),
            format!("#!/bin/sh\nexec '{quoted}' {AS_RALPH} \"$@\"\n").as_bytes(),
        )?;
        platform::set_file_mode(&folder.join("ralph"), 0o755).to("write in", &folder)?;
        if cfg!(windows) {
            // PowerShell would pass a `.cmd` file only the first line of a payload.
            copy_program(Path::new(&ourselves), &folder.join("ralph.exe"))?;
        }
        let present = std::env::var_os("PATH").unwrap_or_default();
        let all: Vec<PathBuf> =
            [folder].into_iter().chain(std::env::split_paths(&present)).collect();
        program.set("PATH", std::env::join_paths(all).unwrap_or(present));
        program.set(EVENTS_VARIABLE, events);
        program.set(
            TOPICS_VARIABLE,
            hat.map(|hat| topics(&self.settings, Some(hat)).join("\n")).unwrap_or_default(),
        );
        Ok(())
    }

    /// What the agent published with `ralph emit`.
    pub(super) fn take_events(&self) -> Vec<Handover> {
        let path = self.project.root.join(EVENTS);
        if self.settings.hats.is_empty() {
            return Vec::new();
        }
        let lines = text::decode(&files::read_up_to(&path, 8).ok().flatten().unwrap_or_default());
        let _ = fs::remove_file(path);
        Handover::read_all(&crate::host::process::mask_secrets(&lines))
    }

    /// A hat that may not write still leaves its word for the later ones.
    pub(super) fn note_turn(&self, call: &Call, turn: &Turn) {
        let what = match (&turn.refusal, &turn.event) {
            (Some(refusal), _) => format!("refused\n{refusal}"),
            (None, Some(event)) => format!("{}\n{}", event.topic, event.payload),
            (None, None) => "did not finish".to_owned(),
        };
        let hat = call.hat.as_deref().unwrap_or("no hat");
        let entry = format!(
            "\n## Run {}, loop {}, {hat}: {}\n",
            self.state().number,
            call.loop_number,
            what.trim_end()
        );
        // It is only memory, and the next prompt has the event itself.
        let _ = ProjectFolder(&self.project.root)
            .append(&self.settings.scratchpad_file, entry.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_a_program_follows_an_update() {
        let folder = tempfile::tempdir().unwrap();
        let original = folder.path().join("ralph-loop.exe");
        let copy = folder.path().join("ralph.exe");
        for version in ["first", "the second"] {
            fs::write(&original, version).unwrap();
            copy_program(&original, &copy).unwrap();
            assert_eq!(fs::read_to_string(&copy).unwrap(), version);
        }
    }
}
