//! The error type of every command: a kind, a cause, and a hint that names the fix.

use std::fmt::{self, Display};

/// The kind of a failure, and nothing else, decides what Ralph does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum FailureKind {
    /// It may pass by itself, as a lock that another program holds does. Ralph tries again, and
    /// treats it as a failure of the set-up if it lasts.
    Transient,
    /// The agent's work caused it. It goes back to the agent as a red gate, and parks a story at
    /// worst.
    Task,
    /// Only the user can mend it. The run stops, no claim is refuted, and no story is parked.
    Setup,
    /// Ralph ended the work itself, for a stop or at the run's time limit. Nothing is wrong.
    Cancelled,
    /// A fault in Ralph. The run stops, and the user is told that they did nothing wrong.
    Bug,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Problem {
    pub kind: FailureKind,
    /// What went wrong, in lower case and with no full stop.
    pub cause: String,
    /// What to do about it, as a sentence with no full stop.
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(kind: FailureKind, cause: impl Display) -> Self {
        Self { kind, cause: cause.to_string(), hint: None }
    }

    /// Something that only the user can put right.
    pub fn setup(cause: impl Display, hint: impl Display) -> Self {
        Self::new(FailureKind::Setup, cause).with_hint(hint)
    }

    /// The operating system refused to do `action`, such as "start a gate".
    pub fn system(action: &str, error: impl Display) -> Self {
        Self::new(FailureKind::Setup, format!("cannot {action}: {error}"))
    }

    pub fn bug(cause: impl Display) -> Self {
        Self::new(FailureKind::Bug, cause)
            .with_hint("This is a bug in Ralph, and no fault of yours. Please report it")
    }

    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(formatter, "{}. {hint}", self.cause),
            None => formatter.write_str(&self.cause),
        }
    }
}
