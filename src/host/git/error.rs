//! How a git command can fail.

use std::time::Duration;

use crate::host::files::FileError;
use crate::host::process::mask_secrets;
use crate::model::problem::{FailureKind, Problem};
use crate::model::text::{self, pattern};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.to_problem())]
pub enum GitError {
    Failed {
        verb: String,
        message: String,
    },
    /// Holds the path of the lock file.
    Locked(String),
    TimedOut {
        verb: String,
        limit: Duration,
    },
    Cancelled(String),
    File(#[from] FileError),
}

impl GitError {
    /// Classifies a failed command by what it printed on standard error.
    pub fn from_stderr(args: &[&str], stderr: &str) -> Self {
        // Git translates the words around the name, but not the name or its ending.
        let lock = pattern!(
            r"(?m)^(?:fatal|error): .*Unable to create '(.+\.lock)': File exists|([^\s'«„“]*index\.lock)\b"
        );
        let is_held = !stderr.contains("Permission denied") && !stderr.contains("Read-only");
        match lock.captures(stderr).and_then(|found| found.get(1).or(found.get(2))) {
            Some(path) if is_held => Self::Locked(text::one_line(path.as_str(), 400)),
            _ => Self::Failed {
                verb: verb(args),
                message: text::one_line(&mask_secrets(stderr), 400),
            },
        }
    }

    pub fn kind(&self) -> FailureKind {
        self.to_problem().kind
    }

    fn to_problem(&self) -> Problem {
        match self {
            Self::Failed { verb, message } => {
                Problem::new(FailureKind::Setup, format!("`git {verb}` failed: {message}"))
            }
            Self::Locked(lock) => Problem::new(
                FailureKind::Transient,
                format!("git cannot go on while {lock} exists"),
            )
            .with_hint("If no other git command is running, remove that file"),
            Self::TimedOut { verb, limit } => Problem::setup(
                format!(
                    "`git {verb}` did not end in {}: a git hook, a filter or the signing program hangs",
                    text::duration(*limit)
                ),
                "Mend that, or raise gate_timeout_seconds",
            ),
            Self::Cancelled(verb) => {
                Problem::new(FailureKind::Cancelled, format!("`git {verb}` was stopped"))
            }
            Self::File(error) => error.to_problem(),
        }
    }
}

impl From<GitError> for Problem {
    fn from(error: GitError) -> Self {
        error.to_problem()
    }
}

pub(super) fn verb(args: &[&str]) -> String {
    args.first().copied().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lock_that_is_held_is_transient() {
        let kind = |stderr| GitError::from_stderr(&["add"], stderr).kind();
        for held in [
            "fatal: Unable to create '/my work/.git/index.lock': File exists.",
            "fatal: cannot lock ref 'HEAD': Unable to create '/a/.git/HEAD.lock': File exists.",
            "fatal: Konnte '/a/.git/index.lock' nicht erstellen: Die Datei existiert bereits.",
        ] {
            assert_eq!(kind(held), FailureKind::Transient, "{held}");
        }
        for other in [
            "fatal: Unable to create '/a/.git/index.lock': Permission denied",
            "error: Your local changes to Cargo.lock would be overwritten",
        ] {
            assert_eq!(kind(other), FailureKind::Setup, "{other}");
        }
    }
}
