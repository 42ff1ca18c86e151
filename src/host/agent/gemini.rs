//! Gemini CLI, with its output as a stream of JSON events.

use std::borrow::Cow;
use std::path::Path;

use super::failure::Failure;
use super::json::Items;
use super::stream_state::{Dialect, StreamState};
use super::{AgentEvent, Capabilities, Cli, End, OutputParser, Purpose, Request};
use crate::host::process::CommandSpec;
use crate::model::analysis::limit_message::{self, StatedReset, WallClock};
use crate::model::text::pattern;

/// Added to a prompt whose at signs are escaped, since the model sees the backslashes.
const ABOUT_AT_SIGNS: &str = "In this message, a backslash before an at sign is only an escape. Leave it out of names, paths and code.";
/// Added to a prompt that mentions a scratchpad.
const ABOUT_IGNORED_FILES: &str = "Your read_file tool refuses files that git ignores, such as the scratchpad. Read and add to the scratchpad through the shell.";

pub struct Gemini;

impl Cli for Gemini {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "gemini",
            package: "@google/gemini-cli",
            login: "gemini",
            keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            reports_cost: false,
            can_commit: true,
            caution: Some(
                "Gemini CLI has a shell only with all approvals off, so it may run any command as you",
            ),
        }
    }

    fn prepare(&self, request: &Request, program: &mut CommandSpec) {
        program.add(["--output-format", "stream-json", "--skip-trust"]);
        program.streams_deltas = true;
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if matches!(request.purpose, Purpose::Work { .. }) {
            program.add(["--approval-mode", "yolo"]);
        }
    }

    fn listener(&self, _: &Path, _: &str) -> Box<dyn OutputParser> {
        Dialect { read, conclude }.listener()
    }

    /// Gemini CLI replaces `@word` with any path of the project's that is like it, and attaches that file.
    fn adapt_prompt<'a>(&self, prompt: &'a str) -> Cow<'a, str> {
        let mut adapted = Cow::Borrowed(prompt);
        if prompt.contains('@') {
            adapted = format!("{}\n{ABOUT_AT_SIGNS}\n", prompt.replace('@', r"\@")).into();
        }
        if prompt.contains("scratchpad") {
            adapted = format!("{adapted}\n{ABOUT_IGNORED_FILES}\n").into();
        }
        adapted
    }
}

fn read(heard: &mut StreamState, event: &Items, events: &mut Vec<AgentEvent>) {
    let field = |name| event.get(name).text().unwrap_or_default();
    match &*field("type") {
        // It echoes the prompt as a message of the user's.
        "message" if event.get("role").is("assistant") => heard.say(&field("content"), events),
        "tool_use" => heard.use_tool(&field("tool_name"), &event.get("parameters").items(), events),
        "tool_result" => heard.end_tool(event.get("status").is("error").then(|| field("output"))),
        // If the result that follows is a failure, it may have no message of its own.
        "error" if event.get("severity").is("error") => {
            heard.retrying = Some(Failure::of_request(&field("message")));
        }
        "result" => {
            let stats = event.get("stats").items();
            heard.count_tokens(
                stats.get("input_tokens").number(),
                stats.get("output_tokens").number(),
            );
            if event.get("status").is("success") {
                heard.result = Some(Ok(()));
            } else {
                let failure = failure(&event.get("error").items(), heard.retrying.take());
                heard.result = Some(Err(failure));
            }
        }
        _ => {}
    }
}

/// `announced` is the failure of the `error` event that came before the result, if one did.
fn failure(error: &Items, announced: Option<Failure>) -> Failure {
    let Some(message) = error.get("message").text().filter(|message| !message.is_empty()) else {
        return announced.unwrap_or_else(|| Failure::of_request("the model's reply was empty"));
    };
    // Its own errors have names such as `FatalTurnLimitedError`.
    if error.get("type").text().is_some_and(|kind| kind.starts_with("Fatal")) {
        Failure::saying(&message)
    } else {
        Failure::of_request(&message)
    }
}

fn conclude(heard: &mut StreamState, end: End, stderr: &str) {
    const NO_LOGIN: i32 = 41;
    /// Bad input, bad settings, an untrusted folder.
    const REFUSALS: [i32; 3] = [42, 52, 55];
    let last_word = || Failure::saying(stderr.trim().lines().last().unwrap_or_default());
    let is_silent = heard.is_silent();
    match (&mut heard.result, end.exit_code) {
        (Some(Err(failure)), code) => {
            // It exits with the HTTP status, of which Unix keeps the low byte.
            let status = (400..600).find(|status| status == &code || status % 256 == code);
            failure.status = failure.status.or(status.filter(|_| code > 143).map(|it| it as u16));
            // This is its name for a quota that retrying does not get past.
            let is_quota = stderr.contains("TerminalQuotaError") && failure.status == Some(429);
            if is_quota && !limit_message::says_no_credit(&failure.message) {
                failure.limit_in_words.get_or_insert(StatedReset::Unstated);
            }
            if failure.limit_in_words == Some(StatedReset::Unstated)
                && failure.message.contains("daily")
            {
                // Google's daily quotas start again at midnight, Pacific time.
                let zone = Some("America/Los_Angeles".to_owned());
                failure.limit_in_words = Some(StatedReset::WallClock(WallClock {
                    month_and_day: None,
                    hour: 0,
                    minute: 0,
                    zone,
                }));
            }
        }
        (None, NO_LOGIN) => heard.result = Some(Err(Failure { status: Some(401), ..last_word() })),
        (None, code) if REFUSALS.contains(&code) => {
            heard.result = Some(Err(Failure { status: Some(404), ..last_word() }))
        }
        // It tells of its retries only on standard error.
        (None, _) if is_silent => {
            let retry = pattern!(r"Attempt \d+ failed with status \d+").find(stderr);
            heard.retrying = retry.map(|found| Failure::saying(found.as_str()));
        }
        _ => {}
    }
}
