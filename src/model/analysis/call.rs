//! How one agent call went, in terms that hold for any agent.

use serde::{Deserialize, Serialize};

use super::claim::Claim;
use crate::model::units::Timestamp;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Answered,
    /// The agent crashed or gave up.
    Failed(String),
    TimedOut,
    #[default]
    Interrupted,
    OutOfBudget,
    /// Overload, a network failure, or any other API error in a call that did nothing.
    Unavailable(String),
    UsageLimit {
        message: String,
        resets_at: Option<Timestamp>,
    },
    LoggedOut(String),
    NoCredit(String),
    /// The agent will not run as it is set up: an unknown model or flag, or a prompt too long.
    #[serde(rename = "refused")]
    CannotRun(String),
}

impl CallOutcome {
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Failed(message)
            | Self::Unavailable(message)
            | Self::UsageLimit { message, .. }
            | Self::LoggedOut(message)
            | Self::NoCredit(message)
            | Self::CannotRun(message) => Some(message),
            Self::Answered | Self::TimedOut | Self::Interrupted | Self::OutOfBudget => None,
        }
    }

    pub fn is_out_of_budget(&self) -> bool {
        *self == Self::OutOfBudget
    }

    /// Whether the call counts as a loop. An outage or a limit says nothing about the agent's work.
    pub fn is_loop(&self) -> bool {
        matches!(self, Self::Answered | Self::Failed(_) | Self::TimedOut)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallReport {
    pub outcome: CallOutcome,
    pub claim: Claim,
    pub final_message: String,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// For the limits on tokens. `None` if the agent did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    pub denials: Vec<Denial>,
    /// The output of the last tool call, if that failed.
    pub failed_tool: Option<String>,
}

impl CallReport {
    /// The final message, without its status block.
    pub fn prose(&self) -> &str {
        let before = self.final_message.split("---RALPH_STATUS").next().unwrap_or_default();
        before.trim_end_matches(['`', '\n', ' '])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub action: String,
    /// The `allowed_tools` entry that would allow the action. Empty if no entry would.
    pub rule: String,
}

impl Denial {
    /// Returns what the user can do about the denial, as a sentence without its full stop.
    pub fn remedy(&self) -> String {
        if self.rule.is_empty() {
            "No rule for it in allowed_tools would help, so the agent must find another way"
                .to_owned()
        } else {
            format!("To allow it, add \"{}\" to allowed_tools (--allowed-tools)", self.rule)
        }
    }
}

/// How much of one of the account's own allowances is used, as the provider reports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    /// "5-hour" or "weekly".
    pub name: String,
    pub percent: f64,
    pub resets_at: Timestamp,
}

/// What calls have used of a model. Input leaves out what was written to a cache or read from one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_writes: u64,
    pub cache_reads: u64,
}

impl Tokens {
    /// What counts against a limit, which is all but the cache reads.
    pub fn counted(self) -> u64 {
        self.input.saturating_add(self.output).saturating_add(self.cache_writes)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_writes: self.cache_writes.saturating_add(other.cache_writes),
            cache_reads: self.cache_reads.saturating_add(other.cache_reads),
        }
    }

    pub fn describe(self) -> String {
        format!("{} tokens, and {} more read from a cache", self.counted(), self.cache_reads)
    }
}
