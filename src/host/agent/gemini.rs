//! Gemini CLI, with its output as a stream of JSON events.

use std::borrow::Cow;
use std::path::Path;

use super::failure::Failure;
use super::json::Items;
use super::provider::{folder, paths_in};
use super::stream_state::{
    Dialect, StreamState, TOKEN_FIELDS, add_tokens, count_tokens, read_tokens, without_cached,
};
use super::transcript::Entry;
use super::{
    AgentEvent, Capabilities, Cli, OutputParser, ProcessExit, Purpose, Request, Transcriber,
};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::analysis::limit_message::{self, StatedReset, WallClock};
use crate::model::text::pattern;

/// Added to a prompt whose at signs are escaped, since the model sees the backslashes.
const AT_SIGN_NOTE: &str = "In this message, a backslash before an at sign is only an escape. Leave it out of names, paths and code.";
/// Added to a prompt that mentions a scratchpad.
const IGNORED_FILES_NOTE: &str = "Your read_file tool refuses files that git ignores, such as the scratchpad. Read and add to the scratchpad through the shell.";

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

    fn provider(&self, _: Option<&str>) -> Provider {
        let own = folder("GEMINI_CLI_HOME", "").join(".gemini");
        let settings =
            paths_in(&own, "settings.json .env GEMINI.md google_accounts.json commands extensions");
        let logins = paths_in(&own, "oauth_creds.json");
        let mut provider = Provider { settings, logins, folders: vec![own], ..Provider::default() };
        provider.add(
            "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com \
             aiplatform.googleapis.com *-aiplatform.googleapis.com",
            "GEMINI_API_KEY GOOGLE_API_KEY",
            "GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL",
        );
        provider
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcribe)
    }

    fn parser(&self, _: &Path, _: &str) -> Box<dyn OutputParser> {
        Dialect { read, conclude }.parser()
    }

    /// Gemini CLI replaces `@word` with any path of the project's that is like it, and attaches that file.
    fn adapt_prompt<'a>(&self, prompt: &'a str) -> Cow<'a, str> {
        let mut adapted = Cow::Borrowed(prompt);
        if prompt.contains('@') {
            adapted = format!("{}\n{AT_SIGN_NOTE}\n", prompt.replace('@', r"\@")).into();
        }
        if prompt.contains("scratchpad") {
            adapted = format!("{adapted}\n{IGNORED_FILES_NOTE}\n").into();
        }
        adapted
    }
}

fn read(state: &mut StreamState, event: &Items, events: &mut Vec<AgentEvent>) {
    match &*event.string("type") {
        // Gemini CLI echoes the prompt as a message of the user's.
        "message" if event.get("role").is("assistant") => {
            state.add_text(&event.string("content"), events)
        }
        "tool_use" => {
            state.use_tool(&event.string("tool_name"), &event.get("parameters").items(), events)
        }
        "tool_result" => {
            state.end_tool(event.get("status").is("error").then(|| event.string("output")))
        }
        // If the result that follows is a failure, it may have no message of its own.
        "error" if event.get("severity").is("error") => {
            state.retrying = Some(Failure::of_request(&event.string("message")));
        }
        "result" => {
            add_tokens(&mut state.report, event.get("stats"), TOKEN_FIELDS);
            let tokens =
                read_tokens(event.get("stats"), ["input_tokens", "output_tokens", "", "cached"]);
            count_tokens(&mut state.report, tokens.map(without_cached));
            if event.get("status").is("success") {
                state.result = Some(Ok(()));
            } else {
                let failure = failure(&event.get("error").items(), state.retrying.take());
                state.result = Some(Err(failure));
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
    // Gemini CLI's own errors have names such as `FatalTurnLimitedError`.
    if error.get("type").text().is_some_and(|kind| kind.starts_with("Fatal")) {
        Failure::from_message(&message)
    } else {
        Failure::of_request(&message)
    }
}

fn conclude(state: &mut StreamState, end: ProcessExit, stderr: &str) {
    const NO_LOGIN: i32 = 41;
    /// Bad input, bad settings, an untrusted folder.
    const REFUSALS: [i32; 3] = [42, 52, 55];
    let last_line = || Failure::from_message(stderr.trim().lines().last().unwrap_or_default());
    let is_silent = state.is_silent();
    match (&mut state.result, end.exit_code) {
        (Some(Err(failure)), code) => {
            // Gemini CLI exits with the HTTP status, of which Unix keeps the low byte.
            if failure.status.is_none() && code > 143 {
                failure.status = (400..600)
                    .find(|&status| [status, status % 256].map(i32::from).contains(&code));
            }
            // This is Gemini CLI's name for a quota that retrying does not get past.
            let is_quota = stderr.contains("TerminalQuotaError") && failure.status == Some(429);
            if is_quota && !limit_message::says_no_credit(&failure.message) {
                failure.limit_in_message.get_or_insert(StatedReset::Unstated);
            }
            if failure.limit_in_message == Some(StatedReset::Unstated)
                && failure.message.contains("daily")
            {
                // Google's daily quotas start again at midnight, Pacific time.
                let zone = Some("America/Los_Angeles".to_owned());
                let midnight = WallClock { month_and_day: None, hour: 0, minute: 0, zone };
                failure.limit_in_message = Some(StatedReset::WallClock(midnight));
            }
        }
        (None, NO_LOGIN) => state.result = Some(Err(Failure { status: Some(401), ..last_line() })),
        (None, code) if REFUSALS.contains(&code) => {
            state.result = Some(Err(Failure { status: Some(404), ..last_line() }))
        }
        // Gemini CLI reports its retries only on standard error.
        (None, _) if is_silent => {
            let retry = pattern!(r"Attempt \d+ failed with status \d+").find(stderr);
            state.retrying = retry.map(|found| Failure::from_message(found.as_str()));
        }
        _ => {}
    }
}

fn transcribe(event: &Items, entries: &mut Vec<Entry>) {
    let error = event.get("error").get("message").text();
    match &*event.string("type") {
        "message" if event.get("role").is("assistant") => match entries.last_mut() {
            Some(Entry::Message(message)) => *message += &event.string("content"),
            _ => entries.push(Entry::Message(event.string("content"))),
        },
        "tool_use" => {
            entries.push(Entry::tool_call(event.string("tool_name"), event.get("parameters")));
        }
        "tool_result" => entries.push(Entry::ToolOutput {
            text: event.get("output").text().or(error).unwrap_or_default(),
            has_failed: event.get("status").is("error"),
        }),
        "error" => entries.push(Entry::Error(event.string("message"))),
        "result" => entries.extend(error.map(Entry::Error)),
        _ => {}
    }
}
