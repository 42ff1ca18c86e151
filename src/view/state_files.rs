//! The state files and logs in the project. They are for people and scripts; Ralph never reads them.
//!
//! The files that can quote an agent's or a gate's output are private, as the journal is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::render::{Line, Tone};
use super::status::Status;
use crate::engine::limiter::Usage;
use crate::engine::{Event, Record, RunState};
use crate::host::clock;
use crate::host::files::{self, Context, FileError};
use crate::host::project::own_files::{self, Access, ProjectFolder, REPORTS};
use crate::model::text::pattern;
use crate::model::units::Timestamp;

/// The state files that hold only numbers and times.
const COUNTERS: [&str; 3] = [".call_count", ".call_timestamp", ".five_hour_calls.json"];
/// What hats hand over to each other.
const HAT_FILES: [&str; 2] = [".ralph/agent/events.jsonl", ".ralph/agent/scratchpad.md"];

const MAX_TEXT_LOG_BYTES: u64 = 5 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Log {
    Main,
    Analysis,
    Breaker,
}

pub struct StateFiles {
    root: PathBuf,
    /// The folder of a plan of stories, which gets the process id and the main log too.
    plan_folder: Option<PathBuf>,
    written: HashMap<&'static str, String>,
}

impl StateFiles {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), plan_folder: None, written: HashMap::new() }
    }

    pub fn with_plan_folder(self, folder: Option<String>) -> Self {
        Self { plan_folder: folder.map(|folder| self.root.join(folder)), ..self }
    }

    /// Writes a record's lines to the logs, and brings the state files up to `state`, which follows it.
    pub fn update(
        &mut self,
        state: &RunState,
        usage: &Usage,
        record: &Record,
        lines: &[Line],
    ) -> Result<(), FileError> {
        for line in lines {
            self.log(Log::Main, record.at, line.text.trim_start_matches('\n'))?;
            match record.event {
                Event::Evaluated(_) | Event::Assessed(_) if line.tone == Tone::Debug => {
                    self.log(Log::Analysis, record.at, line.text.trim_start())?;
                }
                Event::Circuit(_) => self.log(Log::Breaker, record.at, &line.text)?,
                _ => {}
            }
        }
        match record.event {
            Event::Started(_) => {
                let circuit = state.checkout().breaker().circuit().name();
                self.log(Log::Breaker, record.at, &format!("Started with the breaker {circuit}"))?;
            }
            // Another event that changes the state files follows each of these at once.
            Event::TreeSeen { .. }
            | Event::EditsSeen(_)
            | Event::HistorySeen(_)
            | Event::Protected(_)
            | Event::Unprotected
            | Event::Spent(_)
            | Event::CallEnded(_)
            | Event::GatesRan(_)
            | Event::Assessed(_)
            | Event::Evaluated(_) => return Ok(()),
            _ => {}
        }
        self.refresh(state, usage, true)
    }

    pub fn refresh(
        &mut self,
        state: &RunState,
        usage: &Usage,
        running: bool,
    ) -> Result<(), FileError> {
        if self.written.is_empty() {
            self.make_earlier_files_private();
        }
        let now = clock::now();
        let status = Status::of(state, running, usage.calls(now));
        let circuit = &status.circuit;
        let launches = usage.launches.iter().filter(|launch| launch.in_this_project);
        let last_call = launches.map(|launch| launch.at).max();
        let breaker =
            json!({"state": circuit.state, "reason": circuit.reason, "counts": circuit.counts});
        let limit = state.start().limits.per_five_hours;
        let five_hours = json!({"calls": status.calls.last_five_hours, "limit": limit});
        let progress =
            json!({"loop": status.loop_number, "state": status.state, "activity": status.activity});
        let files = [
            (".ralph_status.json", pretty(&status)),
            (".exit_signals.json", pretty(&status.exit)),
            (".circuit_breaker_state", pretty(&breaker)),
            (".circuit_breaker_history", pretty(&circuit.history)),
            (".call_count", status.calls.last_hour.to_string()),
            (".call_timestamp", last_call.map(clock::rfc3339).unwrap_or_default()),
            (".five_hour_calls.json", pretty(&five_hours)),
            (".claude_progress.json", pretty(&progress)),
        ];
        self.write_pid(status.pid)?;
        for (name, contents) in files {
            let path = self.root.join(name);
            if self.written.get(name) != Some(&contents) || !path.exists() {
                let access = if COUNTERS.contains(&name) { Access::Usual } else { Access::Private };
                let text = format!("{contents}\n");
                ProjectFolder(&self.root).replace(name, text.as_bytes(), access)?;
                self.written.insert(name, contents);
            }
        }
        Ok(())
    }

    /// Returns the plan's folder, if it still exists.
    fn plan_folder(&self) -> Option<&PathBuf> {
        self.plan_folder.as_ref().filter(|folder| folder.is_dir())
    }

    fn write_pid(&self, pid: Option<u32>) -> Result<(), FileError> {
        const NAME: &str = ".ralph.pid";
        let Some(folder) = self.plan_folder() else { return Ok(()) };
        let Some(pid) = pid else {
            let _ = std::fs::remove_file(folder.join(NAME));
            return Ok(());
        };
        let line = format!("{pid}\n");
        if std::fs::read_to_string(folder.join(NAME)).is_ok_and(|present| present == line) {
            return Ok(());
        }
        ProjectFolder(folder).replace(NAME, line.as_bytes(), Access::Usual)
    }

    /// An earlier release wrote its logs and reports for everyone to read. The state files need
    /// nothing, since each start replaces them.
    fn make_earlier_files_private(&self) {
        let mut paths: Vec<_> = HAT_FILES.iter().map(|name| self.root.join(name)).collect();
        for folder in [&self.root].into_iter().chain(self.plan_folder()) {
            let logs = files::entries(&folder.join("logs"));
            paths.extend(logs.into_iter().filter(|path| is_loop_log(path) || is_text_log(path)));
        }
        let reports = files::entries(&self.root.join(REPORTS));
        paths.extend(reports.into_iter().filter(|path| is_report(path)));
        for path in paths {
            own_files::make_private(&path);
        }
    }

    pub fn log(&self, log: Log, at: Timestamp, line: &str) -> Result<(), FileError> {
        let name = match log {
            Log::Main => "ralph.log",
            Log::Analysis => "analysis.log",
            Log::Breaker => "circuit_breaker.log",
        };
        let second = match log {
            Log::Main => self.plan_folder().filter(|folder| **folder != self.root),
            Log::Analysis | Log::Breaker => None,
        };
        for folder in [&self.root].into_iter().chain(second) {
            let name = format!("logs/{name}");
            let path = folder.join(&name);
            if files::size_of(&path) > MAX_TEXT_LOG_BYTES {
                std::fs::rename(&path, path.with_extension("ralph-old.log")).to("rename", &path)?;
            }
            let line = format!("[{}] {line}\n", clock::date_and_time(at));
            ProjectFolder(folder).append(&name, line.as_bytes())?;
        }
        Ok(())
    }
}

/// Deletes the oldest loop logs beyond `max_bytes`, but never the newest.
pub fn prune_logs(root: &Path, max_bytes: u64) {
    let logs = files::entries(&root.join("logs")).into_iter().filter(|path| is_loop_log(path));
    let mut logs: Vec<_> = logs
        .filter_map(|path| {
            path.metadata().ok().map(|meta| (meta.modified().ok(), meta.len(), path))
        })
        .collect();
    logs.sort();
    let mut total = 0;
    for (age, (_, size, path)) in logs.iter().rev().enumerate() {
        total += size;
        if total > max_bytes && age > 0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn is_loop_log(path: &Path) -> bool {
    pattern!(r"^loop_[0-9]+_[0-9_-]{19,}\.log$").is_match(&files::name_of(path))
}

fn is_text_log(path: &Path) -> bool {
    pattern!(r"^(ralph|analysis|circuit_breaker)(\.ralph-old)?\.log$")
        .is_match(&files::name_of(path))
}

fn is_report(path: &Path) -> bool {
    pattern!(r"^[0-9_-]{19,}run-[0-9]+\.(md|json)$").is_match(&files::name_of(path))
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}
