//! Why a start ended, and the one table of exit codes.

use serde::{Deserialize, Serialize};

use crate::model::units::ContentId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub cause: Cause,
    pub reason: String,
    /// The prompt that the run fulfilled, or for which the agent found nothing to do.
    #[serde(default)]
    pub prompt: Option<ContentId>,
}

impl Ending {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), prompt: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Finished,
    BreakerOpen,
    ClaimWithoutEvidence,
    SignalRefuted,
    TestOnlyLoops,
    ProviderDown,
    DeadEnd,
    Question,
    /// The pull request has a failed check or a review comment that calls for work.
    Feedback,
    /// The work could not be handed to the forge, or its checks did not end in time.
    ForgeUnfinished,
    MaxLoops,
    MaxCost,
    MaxTokens,
    MaxRuntime,
    Stopped,
    LoggedOut,
    NoCredit,
    CannotRun,
    Bug,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    Error,
    Halted,
    Limit,
    Interrupted,
}

impl Cause {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Finished => Outcome::Complete,
            Self::BreakerOpen
            | Self::ClaimWithoutEvidence
            | Self::SignalRefuted
            | Self::TestOnlyLoops
            | Self::DeadEnd
            | Self::Question
            | Self::Feedback
            | Self::ForgeUnfinished
            | Self::ProviderDown => Outcome::Halted,
            Self::MaxLoops | Self::MaxCost | Self::MaxTokens | Self::MaxRuntime => Outcome::Limit,
            Self::Stopped => Outcome::Interrupted,
            Self::LoggedOut | Self::NoCredit | Self::CannotRun | Self::Bug => Outcome::Error,
        }
    }
}

impl Outcome {
    /// Code 2, a bad command line, never gets as far as a run.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Error => 1,
            Self::Halted => 3,
            Self::Limit => 4,
            Self::Interrupted => 130,
        }
    }
}
