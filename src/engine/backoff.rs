//! How long to wait after a call: the delay between loops, or a back-off after a provider's failure.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ending::{Cause, Ending, Outcome};
use super::events::{Event, Record, Wait, WaitReason};
use super::limiter::MARGIN;
use crate::model::analysis::call::CallOutcome;
use crate::model::settings::Settings;
use crate::model::units::Timestamp;

const MAX_OUTAGES: u32 = 10;
/// With the default back-off, enough to outlast a 5-hour window whose end is not stated.
const MAX_LIMIT_HITS: u32 = 30;
const MAX_BACKOFF: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Backoff {
    /// When and how the last call ended. Cleared once the wait after it is over.
    last_call: Option<(Timestamp, CallOutcome)>,
    /// Calls in a row that found the provider down.
    outages: u32,
    /// Calls in a row that hit a usage limit.
    limit_hits: u32,
}

impl Backoff {
    pub fn apply(&mut self, record: &Record) {
        match (&record.event, &mut self.last_call) {
            (Event::CallEnded(end), _) => {
                (self.outages, self.limit_hits) = match end.report.outcome {
                    CallOutcome::Unavailable(_) => (self.outages + 1, self.limit_hits),
                    CallOutcome::UsageLimit { .. } => (0, self.limit_hits + 1),
                    _ => (0, 0),
                };
                self.last_call = Some((record.at, end.report.outcome.clone()));
            }
            // The delay between loops begins after the gates, and does not outlast a start.
            (Event::Evaluated(_), Some((since, outcome))) if outcome.is_loop() => {
                *since = record.at
            }
            (Event::Started(_), Some((_, outcome))) if outcome.is_loop() => self.last_call = None,
            (Event::WaitOver | Event::CallBegan(_), _) => self.last_call = None,
            (Event::Ended(ending), _) if ending.cause.outcome() == Outcome::Halted => {
                *self = Self::default();
            }
            _ => {}
        }
    }

    /// Returns the wait that must come before the next call, if any of it is left.
    pub fn wait(&self, settings: &Settings, now: Timestamp) -> Option<Wait> {
        let (ended, outcome) = self.last_call.as_ref()?;
        let since = now.min(*ended);
        let backoff = |failures: u32| {
            let delay = settings.retry_delay;
            let doubled = delay.saturating_mul(1 << failures.saturating_sub(1).min(20));
            since + doubled.min(MAX_BACKOFF.max(delay))
        };
        let (reason, until, detail) = match outcome {
            // The ledger knows of the limit, and of whether a fallback agent is free.
            CallOutcome::UsageLimit { .. } if !settings.fallback.is_empty() => return None,
            CallOutcome::UsageLimit { message, resets_at } => {
                let stated = resets_at.map(|reset| reset + MARGIN).filter(|reset| reset > ended);
                let length = stated.unwrap_or(backoff(self.limit_hits));
                (WaitReason::UsageLimit, length, message.clone())
            }
            CallOutcome::Unavailable(message) => (
                WaitReason::Backoff,
                backoff(self.outages),
                format!("provider failure {} of {MAX_OUTAGES}: {message}", self.outages),
            ),
            outcome if outcome.is_loop() => {
                (WaitReason::BetweenLoops, since + settings.loop_delay, "between loops".to_owned())
            }
            _ => return None,
        };
        (until > now).then_some(Wait { reason, until, detail })
    }

    /// Returns the run's ending if no further call can succeed after one that ended in `outcome`.
    pub fn ending_after(&self, outcome: &CallOutcome) -> Option<Ending> {
        let (cause, what) = match outcome {
            CallOutcome::LoggedOut(_) => {
                (Cause::LoggedOut, "the agent is not logged in".to_owned())
            }
            CallOutcome::NoCredit(_) => (Cause::NoCredit, "the account has no credit".to_owned()),
            CallOutcome::CannotRun(_) => (Cause::CannotRun, "the agent refused to run".to_owned()),
            CallOutcome::Unavailable(_) if self.outages >= MAX_OUTAGES => {
                (Cause::ProviderDown, format!("the provider failed {MAX_OUTAGES} times in a row"))
            }
            CallOutcome::UsageLimit { .. } if self.limit_hits >= MAX_LIMIT_HITS => (
                Cause::ProviderDown,
                format!("a usage limit did not lift in {MAX_LIMIT_HITS} tries"),
            ),
            _ => return None,
        };
        Some(Ending::new(cause, format!("{what}: {}", outcome.message().unwrap_or_default())))
    }
}
