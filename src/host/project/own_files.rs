//! Writes Ralph's own files into the user's project.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::host::files::{Context, FileError, PARTIAL_PREFIX};
use crate::host::{clock, platform};
use crate::model::text::HeadAndTail;

/// As gitignore patterns. Only our own names: `logs/` may hold the user's files too.
pub const PATTERNS: [&str; 19] = [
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
    "**/.ralph/forge/",
    // Git tries the last pattern first, and there is one of these files for every call.
    "**/logs/loop_[0-9]*_*.log",
];

pub const REPORTS: &str = ".ralph/reports";

const LOOP_LOG_BYTES: u64 = 32 << 20;
const LOOP_LOG_TAIL: usize = 256 << 10;

/// Who may read a file.
#[derive(Debug, Clone, Copy)]
pub enum Access {
    /// Only the user.
    Private,
    /// Whoever may read the user's other new files.
    Usual,
}

/// A folder of the user's. Missing folders inside it are made, but never the folder itself: if it
/// is gone, the user has moved or deleted it, and a write fails.
pub struct ProjectFolder<'a>(pub &'a Path);

impl ProjectFolder<'_> {
    /// Replaces the file in one step, so that no reader sees half of it.
    pub fn replace(&self, name: &str, bytes: &[u8], access: Access) -> Result<(), FileError> {
        self.replace_with(name, access, |file| file.write_all(bytes))
    }

    /// As [`Self::replace`], for contents that `fill` writes piece by piece.
    pub fn replace_with(
        &self,
        name: &str,
        access: Access,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), FileError> {
        let path = self.0.join(name);
        let mut options = match access {
            Access::Private => platform::private_file_options(),
            Access::Usual => OpenOptions::new(),
        };
        options.write(true).create_new(true);
        let write = || {
            let folder = self.create_parents(name)?;
            let mut partial = tempfile::Builder::new()
                .prefix(PARTIAL_PREFIX)
                .make_in(folder, |partial| options.open(partial))?;
            let mut file = io::BufWriter::new(partial.as_file_mut());
            fill(&mut file)?;
            file.into_inner()?;
            platform::rename(&partial.into_temp_path(), &path)
        };
        write().to("write", &path)
    }

    /// Appends to the file. A new file is private.
    pub fn append(&self, name: &str, bytes: &[u8]) -> Result<(), FileError> {
        let path = self.0.join(name);
        let file = open_private_log(&path).or_else(|_| {
            self.create_parents(name)?;
            open_private_log(&path)
        });
        file.and_then(|mut file| file.write_all(bytes)).to("write", &path)
    }

    /// Creates the folders that lead to the file, and returns the innermost.
    fn create_parents(&self, name: &str) -> io::Result<PathBuf> {
        let mut folder = self.0.to_owned();
        for part in Path::new(name).parent().into_iter().flatten() {
            folder.push(part);
            if folder.is_dir() || folder == self.0 {
                continue;
            }
            match fs::create_dir(&folder) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(folder)
    }
}

fn open_private_log(path: &Path) -> io::Result<File> {
    let mut options = platform::private_file_options();
    // The agent can write in the folder of the logs, and a link there could lead to any file.
    platform::refuse_links(&mut options);
    options.create(true).append(true).open(path)
}

/// Takes other users' access to a file away. A link is not followed, since its target is not ours.
/// Some file systems have no modes, so a failure is ignored.
pub fn make_private(path: &Path) {
    let Ok(metadata) = fs::symlink_metadata(path) else { return };
    let mode = platform::file_mode(&metadata);
    if metadata.is_file() && mode & 0o077 != 0 {
        let _ = platform::set_file_mode(path, mode & 0o700);
    }
}

/// One call's raw output. Past its size limit, the log keeps only the end, after a mark.
pub struct LoopLog {
    file: Option<File>,
    written: u64,
    overflow: HeadAndTail,
}

impl LoopLog {
    /// `path` is in the project's `logs/`. A log that cannot be written costs the run nothing.
    pub fn create(path: &Path) -> Self {
        if let Some(logs) = path.parent() {
            // This fails if the project's folder is gone, which must not be made again.
            let _ = std::fs::create_dir(logs);
        }
        let file = open_private_log(path).ok();
        Self { file, written: 0, overflow: HeadAndTail::new(LOOP_LOG_TAIL) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.written >= LOOP_LOG_BYTES {
            return self.overflow.push(bytes);
        }
        self.written += bytes.len() as u64;
        if let Some(file) = &mut self.file
            && file.write_all(bytes).is_err()
        {
            self.file = None;
        }
    }
}

impl Drop for LoopLog {
    fn drop(&mut self) {
        if let Some(file) = &mut self.file {
            let _ = file.write_all(self.overflow.text().as_bytes());
        }
    }
}

/// Returns an unused path for a call's log, relative to the project's root.
pub fn loop_log_name(root: &Path, loop_number: u32) -> String {
    let stem = format!("logs/loop_{loop_number}_{}", clock::for_file_name(clock::now()));
    let mut names = (1..).map(|attempt| {
        if attempt == 1 { format!("{stem}.log") } else { format!("{stem}_{attempt}.log") }
    });
    names.find(|name| !root.join(name).exists()).unwrap_or_default()
}
