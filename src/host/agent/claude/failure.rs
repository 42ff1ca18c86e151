//! Decides whose fault a failed call was: structured fields first, then the wording.

use crate::host::agent::failure::exited_without_result;
use crate::host::agent::json::Items;
use crate::host::clock;
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::limit_message::{self, StatedReset};
use crate::model::text::{self, pattern};
use crate::model::units::Timestamp;

/// The kinds of error for which only the user can fix the credentials.
pub const LOGIN_ERRORS: [&str; 3] =
    ["no_credential", "authentication_failed", "cloud_credential_error"];

/// A `result` with `is_error`. Its `subtype` says "success" all the same.
#[derive(Debug, Default)]
pub struct Failure {
    message: String,
    terminal_reason: String,
    /// `api_error`, and the `error` of the last `assistant` event.
    kinds: [String; 2],
    status: Option<u16>,
    rejected_until: Option<Timestamp>,
    /// The model answered or used a tool before the failure.
    pub did_work: bool,
    declined_by_model: bool,
    /// A signal ended the call.
    pub aborted: bool,
}

impl Failure {
    pub fn read(
        result: &Items,
        assistant_error: Option<String>,
        rejected_until: Option<Timestamp>,
    ) -> Self {
        let errors: Vec<_> = result.get("errors").list().filter_map(|error| error.text()).collect();
        let message = [errors.join("; "), result.string("result"), result.string("subtype")]
            .into_iter()
            .find(|message| !message.is_empty());
        let output_tokens = result.get("usage").get("output_tokens").number();
        Self {
            message: text::one_line(&message.unwrap_or_default(), 400),
            aborted: result.string("terminal_reason").starts_with("aborted"),
            terminal_reason: result.string("terminal_reason"),
            kinds: [result.string("api_error"), assistant_error.unwrap_or_default()],
            status: result.get("api_error_status").number().map(|status| status as u16),
            rejected_until,
            did_work: output_tokens.is_some_and(|tokens| tokens > 0.0),
            declined_by_model: result.get("stop_reason").is("refusal"),
        }
    }

    pub fn outcome(&self, now: Timestamp) -> CallOutcome {
        let message = self.message.clone();
        match &*self.terminal_reason {
            "budget_exhausted" => return CallOutcome::OutOfBudget,
            "prompt_too_long" if !self.did_work => return CallOutcome::CannotRun(message),
            "api_error" | "" if !self.declined_by_model => {}
            _ => return CallOutcome::Failed(message),
        }
        let stated = limit_message::read(&message);
        let stated_time = stated.as_ref().and_then(|stated| clock::resolve(stated, now));
        let rejected_until = match self.status {
            None | Some(429) if !self.is(&["connection_failed", "no_credential"]) => {
                self.rejected_until
            }
            _ => None,
        };
        if self.is(&["usage_limit_reached"]) || rejected_until.is_some() {
            return CallOutcome::UsageLimit { message, resets_at: rejected_until.or(stated_time) };
        }
        match self.status {
            Some(401) => return CallOutcome::LoggedOut(message),
            Some(500..) => return CallOutcome::Unavailable(message),
            _ => {}
        }
        let lacks_credit = self.status == Some(402)
            || self.is(&["billing_error"])
            || limit_message::says_no_credit(&message);
        match stated {
            None | Some(StatedReset::Unstated) if lacks_credit => CallOutcome::NoCredit(message),
            Some(_) => CallOutcome::UsageLimit { message, resets_at: stated_time },
            None => self.outcome_if_no_limit(),
        }
    }

    fn outcome_if_no_limit(&self) -> CallOutcome {
        let message = self.message.clone();
        let says = |pattern: &regex::Regex| pattern.is_match(&self.message);
        // Older versions give no `terminal_reason`.
        let is_api_error = self.terminal_reason == "api_error"
            || self.status.is_some()
            || message.starts_with("API Error");
        let logged_out = pattern!(
            r"(?i-u)not logged in|run /login|invalid api key|token has expired|API Error: 401"
        );
        let is_outage = self.is(&["connection_failed", "server_error", "rate_limit", "overloaded"])
            || says(pattern!(
                r"(?i-u)API Error:? \(?(?:5\d\d|429|rate limit|connection|unable to connect|request timed out)|overloaded_error|rate_limit_error|would exceed your [a-z']+ rate limit"
            ));
        match self.status {
            _ if self.is(&LOGIN_ERRORS) => CallOutcome::LoggedOut(message),
            Some(403) => CallOutcome::LoggedOut(message),
            Some(404) => CallOutcome::CannotRun(message),
            Some(408 | 429) => CallOutcome::Unavailable(message),
            None if says(logged_out) => CallOutcome::LoggedOut(message),
            None if is_outage => CallOutcome::Unavailable(message),
            _ if is_api_error && !self.did_work => CallOutcome::Unavailable(message),
            _ => CallOutcome::Failed(message),
        }
    }

    fn is(&self, kinds: &[&str]) -> bool {
        self.kinds.iter().any(|kind| kinds.contains(&&**kind))
    }
}

/// Classifies a call whose process exited by itself with no `result`, leaving only `output`.
pub fn without_result(output: &str, exit_code: i32, did_work: bool, now: Timestamp) -> CallOutcome {
    let last_line = text::one_line(output.lines().last().unwrap_or_default(), 400);
    let refuses = pattern!(
        r"(?m)^(?:error: unknown option|error: option |cannot start |Error: piped stdin|--dangerously-skip-permissions cannot).*"
    );
    if let Some(refusal) = refuses.find(output) {
        return CallOutcome::CannotRun(text::one_line(refusal.as_str(), 400));
    }
    // Only a short output is the CLI's own message; in a crash dump anything may be quoted.
    if exit_code != 0 && output.lines().count() <= 3 {
        let outcome = Failure { message: last_line, did_work, ..Failure::default() }.outcome(now);
        if !outcome.is_loop() {
            return outcome;
        }
    }
    exited_without_result(exit_code, output)
}
