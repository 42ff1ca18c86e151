//! The state files and logs in the project: views for people and scripts, never read back.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::status::Status;
use crate::clock;
use crate::engine::State;
use crate::engine::limiter::Usage;
use crate::files::{self, Context, FileError};
use crate::text::Ends;
use crate::units::Timestamp;

/// As gitignore patterns. Only our own names: `logs/` may hold the user's files too.
pub const PATTERNS: [&str; 18] = [
    ".ralph_status.json",
    ".exit_signals.json",
    ".circuit_breaker_state",
    ".circuit_breaker_history",
    ".call_count",
    ".call_timestamp",
    ".five_hour_calls.json",
    ".claude_progress.json",
    ".ralph.pid",
    "**/.ralph/agent/events.jsonl",
    "**/.ralph/agent/scratchpad.md",
    ".ralph-partial-*",
    "**/logs/ralph.log",
    "**/logs/analysis.log",
    "**/logs/circuit_breaker.log",
    "**/logs/*.ralph-old.log",
    "**/.ralph/reports/",
    // Git tries the last pattern first, and there is one of these files for every call.
    "**/logs/loop_[0-9]*_*.log",
];

const LOOP_LOG_BYTES: u64 = 32 << 20;
const LOOP_LOG_TAIL: usize = 256 << 10;
const TEXT_LOG_BYTES: u64 = 5 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Log {
    Main,
    Analysis,
    Breaker,
}

pub struct Views {
    pub root: PathBuf,
    /// The folder of a plan of stories, which gets the process id and the main log too.
    beside_plan: Option<PathBuf>,
    written: HashMap<&'static str, String>,
}

impl Views {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), beside_plan: None, written: HashMap::new() }
    }

    pub fn beside_plan(self, folder: Option<String>) -> Self {
        Self { beside_plan: folder.map(|folder| self.root.join(folder)), ..self }
    }

    pub fn refresh(
        &mut self,
        state: &State,
        usage: &Usage,
        running: bool,
    ) -> Result<(), FileError> {
        let now = clock::now();
        let status = Status::of(state, running, usage.calls(now));
        let circuit = &status.circuit;
        let last_call = usage
            .launches
            .iter()
            .filter(|launch| launch.in_this_project)
            .map(|launch| launch.at)
            .max();
        let views = [
            (".ralph_status.json", pretty(&status)),
            (".exit_signals.json", pretty(&status.exit)),
            (
                ".circuit_breaker_state",
                pretty(
                    &json!({"state": circuit.state, "reason": circuit.reason, "counts": circuit.counts}),
                ),
            ),
            (".circuit_breaker_history", pretty(&circuit.history)),
            (".call_count", status.calls.last_hour.to_string()),
            (".call_timestamp", last_call.map(clock::rfc3339).unwrap_or_default()),
            (
                ".five_hour_calls.json",
                pretty(
                    &json!({"calls": status.calls.last_five_hours, "limit": state.now.start.limits.per_five_hours}),
                ),
            ),
            (
                ".claude_progress.json",
                pretty(
                    &json!({"loop": status.loop_number, "state": status.state, "activity": status.activity}),
                ),
            ),
        ];
        match (self.beside_plan.as_ref().map(|folder| folder.join(".ralph.pid")), status.pid) {
            (Some(path), Some(pid)) => files::update(&path, format!("{pid}\n").as_bytes())?,
            (Some(path), None) => drop(std::fs::remove_file(path)),
            (None, _) => {}
        }
        for (name, contents) in views {
            let path = self.root.join(name);
            if self.written.get(name) != Some(&contents) || !path.exists() {
                files::write_whole(&path, format!("{contents}\n").as_bytes())?;
                self.written.insert(name, contents);
            }
        }
        Ok(())
    }

    pub fn log(&self, log: Log, at: Timestamp, line: &str) -> Result<(), FileError> {
        let name = match log {
            Log::Main => "ralph.log",
            Log::Analysis => "analysis.log",
            Log::Breaker => "circuit_breaker.log",
        };
        let second =
            self.beside_plan.iter().filter(|it| matches!(log, Log::Main) && **it != self.root);
        for folder in [&self.root].into_iter().chain(second) {
            let path = folder.join("logs").join(name);
            if files::size_of(&path) > TEXT_LOG_BYTES {
                std::fs::rename(&path, path.with_extension("ralph-old.log")).to("rename", &path)?;
            }
            files::append(&path, format!("[{}] {line}\n", clock::date_and_time(at)).as_bytes())?;
        }
        Ok(())
    }

    /// A name for a call's log, from the project's root.
    pub fn loop_log_name(&self, loop_number: u32) -> String {
        let stem = format!("logs/loop_{loop_number}_{}", clock::for_file_name(clock::now()));
        let names = (1..).map(|attempt| {
            if attempt == 1 { format!("{stem}.log") } else { format!("{stem}_{attempt}.log") }
        });
        names.into_iter().find(|name| !self.root.join(name).exists()).unwrap_or_default()
    }

    /// Deletes the oldest loop logs beyond `most_bytes`, but never the newest.
    pub fn prune(&self, most_bytes: u64) {
        let is_ours = |path: &PathBuf| {
            crate::text::pattern!(r"^loop_[0-9]+_[0-9_-]{19,}\.log$")
                .is_match(&files::name_of(path))
        };
        let dated = |path: PathBuf| {
            path.metadata().ok().map(|about| (about.modified().ok(), about.len(), path))
        };
        let mut logs: Vec<_> = files::entries(&self.root.join("logs"))
            .into_iter()
            .filter(is_ours)
            .filter_map(dated)
            .collect();
        logs.sort();
        let mut total = 0;
        for (age, (_, size, path)) in logs.iter().rev().enumerate() {
            total += size;
            if total > most_bytes && age > 0 {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

/// One call's raw output. Past its size it keeps only the end, after a mark.
pub struct LoopLog {
    file: Option<File>,
    written: u64,
    overflow: Ends,
}

impl LoopLog {
    /// A log that cannot be written costs the run nothing.
    pub fn create(path: &Path) -> Self {
        let file = files::append(path, b"")
            .ok()
            .and_then(|()| File::options().append(true).open(path).ok());
        Self { file, written: 0, overflow: Ends::keeping(LOOP_LOG_TAIL) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.written >= LOOP_LOG_BYTES {
            return self.overflow.push(bytes);
        }
        self.written += bytes.len() as u64;
        self.file.take_if(|file| file.write_all(bytes).is_err());
    }
}

impl Drop for LoopLog {
    fn drop(&mut self) {
        let _ = self.file.as_mut().map(|file| file.write_all(self.overflow.text().as_bytes()));
    }
}
