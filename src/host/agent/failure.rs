//! Decides whose fault a failed call of Codex, Gemini CLI, OpenCode or a custom agent was: by its
//! fields and status first, then by its wording.

use std::time::Duration;

use super::ProcessExit;
use super::json::Items;
use crate::host::clock;
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::limit_message::{self, StatedReset};
use crate::model::text::{self, pattern};
use crate::model::units::Timestamp;

#[derive(Debug, Default)]
pub struct Failure {
    pub message: String,
    /// The HTTP status.
    pub status: Option<u16>,
    /// Set if a field, and not just the message, shows that this is a usage limit.
    pub limit: Option<StatedReset>,
    /// Set if the message reads like a usage limit.
    pub limit_in_message: Option<StatedReset>,
    /// A field shows that the account has no credit.
    pub lacks_credit: bool,
    /// A request to the model failed, as opposed to the agent itself.
    pub is_api_error: bool,
    /// The agent will not run as it is set up.
    pub cannot_run: bool,
}

impl Failure {
    /// A failure of any kind, of which only the message is known.
    pub fn from_message(message: &str) -> Self {
        let status = pattern!(r"(?i-u)(?:status|http|code)[ :]+([45]\d\d)\b").captures(message);
        let names_the_api = pattern!(r"(?i-u)\bAPI[ _]?(?:connection|status|timeout)?error");
        let mut failure = Self {
            message: text::one_line(message, 400),
            is_api_error: status.is_some() || names_the_api.is_match(message),
            status: status.and_then(|found| found[1].parse().ok()),
            limit_in_message: limit_message::read(message),
            ..Self::default()
        };
        // Some messages end with the provider's response, unchanged.
        if let Some(start) = message.find('{') {
            failure.read_response(&message[start..]);
        }
        failure
    }

    /// A failed request to the model.
    pub fn of_request(message: &str) -> Self {
        Self { is_api_error: true, ..Self::from_message(message) }
    }

    /// Adds what the fields of a provider's JSON response tell.
    pub fn read_response(&mut self, body: &str) {
        let error = Items::parse(body).unwrap_or_default().get("error").items();
        let is = |kind| error.get("type").is(kind) || error.get("code").is(kind);
        self.lacks_credit |= is("insufficient_quota") || is("billing_error");
        if !is("usage_limit_reached") {
            return;
        }
        let reset = if let Some(seconds) = error.get("resets_at").number() {
            StatedReset::At(Timestamp::from_seconds(seconds as i64))
        } else if let Some(seconds) = error.get("resets_in_seconds").number() {
            StatedReset::In(Duration::from_secs(u64::from(seconds as u32)))
        } else {
            self.limit_in_message.clone().unwrap_or(StatedReset::Unstated)
        };
        self.limit = Some(reset);
    }

    /// `did_work` is whether the agent had used a tool before it failed.
    pub fn outcome(&self, did_work: bool, now: Timestamp) -> CallOutcome {
        let message = self.message.clone();
        if self.cannot_run {
            return CallOutcome::CannotRun(message);
        }
        if let Some(reset) = &self.limit {
            return CallOutcome::UsageLimit { message, resets_at: clock::resolve(reset, now) };
        }
        match self.status {
            Some(401) if !self.says_no_credit() => return CallOutcome::LoggedOut(message),
            Some(500..) => return CallOutcome::Unavailable(message),
            _ => {}
        }
        match &self.limit_in_message {
            None | Some(StatedReset::Unstated) if self.says_no_credit() => {
                CallOutcome::NoCredit(message)
            }
            Some(reset) => {
                CallOutcome::UsageLimit { message, resets_at: clock::resolve(reset, now) }
            }
            None => self.outcome_if_no_limit(did_work),
        }
    }

    fn says_no_credit(&self) -> bool {
        self.lacks_credit
            || self.status == Some(402)
            || limit_message::says_no_credit(&self.message)
    }

    fn outcome_if_no_limit(&self, did_work: bool) -> CallOutcome {
        let logged_out = pattern!(
            r"(?i-u)not logged in|(?:log|sign) in again|invalid (?:api key|credentials)|api key (?:not valid|is missing)|missing environment variable|set an auth method"
        );
        let unknown_model = pattern!(r"(?i-u)model not found|model is not supported");
        let too_long = pattern!(
            r"(?i-u)context[ _](?:window|length)|prompt is too long|input token count[ (0-9)]* exceeds"
        );
        let outage = pattern!(
            r"(?i-u)high demand|overloaded|at capacity|rate[ _]limit (?:reached|exceeded)|too many requests|stream disconnected|error sending request|fetch failed|(?:unable to|cannot) connect|reconnecting"
        );
        let message = self.message.clone();
        match self.status {
            Some(403) => CallOutcome::LoggedOut(message),
            _ if logged_out.is_match(&message) => CallOutcome::LoggedOut(message),
            Some(404) => CallOutcome::CannotRun(message),
            _ if unknown_model.is_match(&message) => CallOutcome::CannotRun(message),
            Some(408 | 429) => CallOutcome::Unavailable(message),
            None if outage.is_match(&message) => CallOutcome::Unavailable(message),
            _ if did_work || !self.is_api_error => CallOutcome::Failed(message),
            _ if too_long.is_match(&message) => CallOutcome::CannotRun(message),
            _ => CallOutcome::Unavailable(message),
        }
    }
}

/// Classifies a call whose process exited by itself with no result, leaving only `output`.
pub fn without_result(output: &str, did_work: bool, end: ProcessExit) -> CallOutcome {
    let refuses = pattern!(
        r"(?mi)^(?:error: (?:unexpected argument|invalid value)|unknown argument|cannot start |not inside a trusted).*"
    );
    if let Some(refusal) = refuses.find(output) {
        return CallOutcome::CannotRun(text::one_line(refusal.as_str(), 400));
    }
    // Only the last line is the CLI's own message; further up, anything may be quoted.
    let outcome =
        Failure::from_message(output.lines().last().unwrap_or_default()).outcome(did_work, end.at);
    if end.exit_code != 0 && !outcome.is_loop() {
        return outcome;
    }
    exited_without_result(end.exit_code, output)
}

pub fn exited_without_result(exit_code: i32, output: &str) -> CallOutcome {
    let message = format!("the agent exited with code {exit_code} and no result\n{output}");
    CallOutcome::Failed(message.trim_end().to_owned())
}
