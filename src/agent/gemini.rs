//! Gemini CLI, with its output as a stream of JSON events.

use std::path::Path;

use super::heard::{Dialect, Failure, Heard};
use super::json::Items;
use super::{Cli, End, Event, Facts, Listener, Purpose, Request};
use crate::analysis::limit_message::{StatedReset, WallClock};
use crate::process::Program;
use crate::text::pattern;

pub struct Gemini;

impl Cli for Gemini {
    fn facts(&self) -> &'static Facts {
        &Facts {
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

    fn prepare(&self, request: &Request, program: &mut Program) {
        program.add(["--output-format", "stream-json", "--skip-trust"]);
        program.streams_deltas = true;
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if matches!(request.purpose, Purpose::Work { .. }) {
            program.add(["--approval-mode", "yolo"]);
        }
    }

    fn listener(&self, _: &Path, _: &str) -> Box<dyn Listener> {
        Dialect { read, conclude, has_a_last_event: true }.listener()
    }
}

fn read(heard: &mut Heard, event: &Items, events: &mut Vec<Event>) {
    let field = |name| event.get(name).text().unwrap_or_default();
    match &*field("type") {
        // It echoes the prompt as a message of the user's.
        "message" if event.get("role").is("assistant") => heard.say(&field("content"), events),
        "tool_use" => heard.use_tool(&field("tool_name"), &event.get("parameters").items(), events),
        "tool_result" => heard.end_tool(event.get("status").is("error").then(|| field("output"))),
        "result" => {
            let stats = event.get("stats").items();
            heard.count_tokens(
                stats.get("input_tokens").number(),
                stats.get("output_tokens").number(),
            );
            let failure =
                || Failure::saying(&event.get("error").get("message").text().unwrap_or_default());
            heard.result =
                Some(if event.get("status").is("success") { Ok(()) } else { Err(failure()) });
        }
        _ => {}
    }
}

fn conclude(heard: &mut Heard, end: End, stderr: &str) {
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
            if failure.reset == Some(StatedReset::Unstated) && failure.message.contains("daily") {
                // Google's daily quotas start again at midnight, Pacific time.
                let zone = Some("America/Los_Angeles".to_owned());
                failure.reset = Some(StatedReset::WallClock(WallClock {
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
