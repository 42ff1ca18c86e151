//! The readers of the other agents, on recordings of the real CLIs talking to a mock model.

use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::host::clock;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::units::Timestamp;

const NOW: Timestamp = Timestamp(1_798_199_000_000);

fn read(
    agent: &str,
    [stdout, stderr, prompt]: [&str; 3],
    exit_code: i32,
    stopped: Option<KillReason>,
) -> (CallReport, Vec<AgentEvent>) {
    let mut reader = OutputReader::new(cli(agent).unwrap().parser(Path::new("/project"), prompt));
    let mut events: Vec<_> =
        stdout.as_bytes().chunks(97).flat_map(|chunk| reader.stdout(chunk)).collect();
    events.extend(reader.end_of_output());
    reader.stderr(stderr.as_bytes());
    (reader.report(ProcessExit { exit_code, stopped, at: NOW }, None), events)
}

fn recording(case: &str, ending: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let read = |ending| std::fs::read_to_string(folder.join(format!("{case}.{ending}")));
    let (wanted, other) = (read(ending), read("stdout.jsonl"));
    wanted.unwrap_or_else(|_| other.map(|_| String::new()).unwrap())
}

fn replay(
    case: &str,
    exit_code: i32,
    stopped: Option<KillReason>,
) -> (CallReport, Vec<AgentEvent>) {
    let (stdout, stderr) = (recording(case, "stdout.jsonl"), recording(case, "stderr"));
    read(case.split('/').next().unwrap(), [&stdout, &stderr, ""], exit_code, stopped)
}

#[test]
fn each_recorded_call_gets_the_right_outcome() {
    for (case, exit_code, stopped, expected) in [
        ("codex/success", 0, None, "Answered"),
        ("codex/http-401", 1, None, "LoggedOut"),
        ("codex/http-429", 1, None, "Unavailable"),
        ("codex/http-500", 1, None, "Unavailable"),
        ("codex/usage-limit", 1, None, "UsageLimit"),
        ("codex/out-of-credits", 1, None, "NoCredit"),
        ("codex/full-auto-flag", 2, None, "CannotRun"),
        ("codex/not-a-git-repo", 1, None, "CannotRun"),
        ("codex/sigint-mid-request", 1, Some(KillReason::Timeout), "TimedOut"),
        ("codex/sigint-mid-request", 1, Some(KillReason::Interrupt), "Interrupted"),
        ("codex/sigint-mid-request", 1, None, "Failed"),
        ("gemini/success", 0, None, "Answered"),
        ("gemini/http-401", 145, None, "LoggedOut"),
        ("gemini/http-429", 173, None, "Unavailable"),
        ("gemini/http-429", 429, None, "Unavailable"),
        ("gemini/daily-quota", 173, None, "UsageLimit"),
        ("gemini/empty-reply", 0, None, "Unavailable(\"The model returned an empty response"),
        ("gemini/untrusted-folder", 55, None, "CannotRun"),
        ("opencode/success", 0, None, "Answered"),
        ("opencode/http-401", 1, None, "LoggedOut"),
        ("opencode/http-429", 1, None, "Unavailable"),
        ("opencode/http-429-retry-after-long", 143, Some(KillReason::Timeout), "UsageLimit"),
    ] {
        let outcome = replay(case, exit_code, stopped).0.outcome;
        assert!(format!("{outcome:?}").starts_with(expected), "{case}: {outcome:?}");
    }
}

#[test]
fn each_agent_reports_its_final_message_and_tokens_and_only_opencode_a_cost() {
    for case in
        ["codex/tool-workspace-write", "gemini/tool-write-commit", "opencode/tool-write-commit"]
    {
        let (report, events) = replay(case, 0, None);
        assert_eq!(report.final_message.trim(), "Done.", "{case}");
        assert_eq!((report.input_tokens, report.output_tokens), (Some(200), Some(40)), "{case}");
        let AgentEvent::Activity(step) = &events[0] else { panic!("{case}") };
        assert!(step.contains("echo hello"), "{case}");
        let cost = events.iter().rfind(|event| matches!(event, AgentEvent::Spent(_)));
        assert_eq!(cost, case.starts_with("opencode").then_some(&AgentEvent::Spent(Usd(1200))));
        let was_read_only = report.failed_tool.is_some_and(|error| error.contains("Read-only"));
        assert_eq!(was_read_only, case.starts_with("codex"));
    }
}

#[test]
fn reset_times_are_read_from_prose() {
    let reset = |case, code| match replay(case, code, None).0.outcome {
        CallOutcome::UsageLimit { resets_at, .. } => resets_at.unwrap(),
        other => panic!("{other:?}"),
    };
    assert_eq!(clock::date_and_time(reset("codex/usage-limit", 1)), "2026-12-26 15:46:00");
    assert_eq!(reset("gemini/daily-quota", 173), Timestamp::from_seconds(1_798_272_000));
    let said = "You've hit your usage limit. Try again in 2 hours 5 minutes.";
    let outcome = read("custom", ["", said, ""], 1, None).0.outcome;
    let resets_at = Some(Timestamp(NOW.0 + 7_500_000));
    assert_eq!(outcome, CallOutcome::UsageLimit { message: said.to_owned(), resets_at });
}

#[test]
fn an_echoed_prompt_and_a_message_before_a_tool_call_claim_nothing() {
    let echoed =
        recording("gemini/success", "stdout.jsonl").replace("Do the next task.", "LOOP_COMPLETE");
    let early = format!(
        "{{\"type\":\"message\",\"role\":\"assistant\",\"content\":\"LOOP_COMPLETE\\n\"}}\n{}",
        recording("gemini/tool-write-commit", "stdout.jsonl")
    );
    let prompt = "Build it. Then print\n\nLOOP_COMPLETE\nand stop.\n";
    let says_done =
        |agent, stdout: &str| read(agent, [stdout, "", prompt], 0, None).0.claim.says_done();
    assert!(!says_done("gemini", &echoed));
    assert!(!says_done("gemini", &early));
    assert!(!says_done("custom", prompt));
    assert!(says_done("custom", &format!("{prompt}LOOP_COMPLETE")));
    assert!(says_done("custom", "LOOP_COMPLETE"));
}

#[test]
fn opencode_has_not_answered_if_it_ends_after_a_step_with_tools() {
    let whole = recording("opencode/tool-write-commit", "stdout.jsonl");
    let cut = whole.lines().take(3).collect::<Vec<_>>().join("\n");
    assert!(matches!(read("opencode", [&cut, "", ""], 0, None).0.outcome, CallOutcome::Failed(_)));
    let stopped = read("opencode", [&cut, "", ""], 1, Some(KillReason::Budget)).0;
    assert_eq!(stopped.outcome, CallOutcome::OutOfBudget);
}

/// An event in which the agent reports a failed request, and an event in which it uses a tool.
fn failure_and_tool(agent: &str, message: &str) -> (Value, Value) {
    match agent {
        "codex" => (
            json!({"type": "turn.failed", "error": {"message": message}}),
            json!({"type": "item.started", "item": {"type": "command_execution"}}),
        ),
        "gemini" => (
            json!({"type": "result", "status": "error", "error": {"message": message}}),
            json!({"type": "tool_use", "tool_name": "write_file"}),
        ),
        "opencode" => (
            json!({"type": "error", "error": {"name": "APIError", "data": {"message": message}}}),
            json!({"type": "tool_use", "part": {"tool": "bash"}}),
        ),
        _ => (json!(format!("API Error: {message}")), json!("Editing main.rs")),
    }
}

#[test]
fn each_agents_api_errors_have_the_same_kinds() {
    for (message, idle, after_work) in [
        ("Something that no version has said before", "Unavailable", "Failed"),
        ("unexpected status 422: odd", "Unavailable", "Failed"),
        ("The prompt is too long", "CannotRun", "Failed"),
        ("You hit your spend cap set in your workspace.", "NoCredit", "NoCredit"),
        ("status 401: usage limit reached", "LoggedOut", "LoggedOut"),
        ("status 503: usage limit reached", "Unavailable", "Unavailable"),
    ] {
        for agent in ["codex", "gemini", "opencode", "custom"] {
            let (failure, tool) = failure_and_tool(agent, message);
            for (stdout, expected) in
                [(format!("{failure}"), idle), (format!("{tool}\n{failure}"), after_work)]
            {
                let outcome = read(agent, [&stdout, "", ""], 1, None).0.outcome;
                assert!(format!("{outcome:?}").starts_with(expected), "{stdout}: {outcome:?}");
            }
        }
    }
}

#[test]
fn an_agents_own_failure_is_a_loop_even_if_it_did_nothing() {
    let turns = r#"{"type":"result","status":"error","error":{"type":"FatalTurnLimitedError","message":"Too long"}}"#;
    for (agent, stdout) in
        [("gemini", turns), ("custom", "Segmentation fault"), ("codex", "panicked")]
    {
        let outcome = read(agent, [stdout, "", ""], 1, None).0.outcome;
        assert!(matches!(outcome, CallOutcome::Failed(_)), "{agent}: {outcome:?}");
    }
}

#[test]
fn a_usage_limit_is_known_by_its_fields_in_any_wording() {
    let body =
        json!({"error": {"type": "usage_limit_reached", "resets_at": 1_798_200_000}}).to_string();
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": "1798200000",
    });
    let opencode = |field: &str, value: Value| json!({"type": "error", "error": {"data": {"message": "Later", "statusCode": 429, field: value}}});
    for (agent, event) in [
        ("codex", failure_and_tool("codex", &body).0),
        ("opencode", opencode("responseBody", json!(body))),
        ("opencode", opencode("responseHeaders", headers)),
    ] {
        let outcome = read(agent, [&event.to_string(), "", ""], 1, None).0.outcome;
        let reset = Some(Timestamp::from_seconds(1_798_200_000));
        assert!(
            matches!(outcome, CallOutcome::UsageLimit { resets_at, .. } if resets_at == reset),
            "{event}"
        );
    }
    let event = failure_and_tool("gemini", "Later").0.to_string();
    let outcome = read("gemini", [&event, "TerminalQuotaError: Later", ""], 173, None).0.outcome;
    assert!(matches!(outcome, CallOutcome::UsageLimit { .. }), "{outcome:?}");
}

#[test]
fn opencode_has_answered_if_it_exits_with_0_before_its_last_event() {
    let whole = recording("opencode/tool-write-commit", "stdout.jsonl");
    let cut = whole.lines().take(5).collect::<Vec<_>>().join("\n");
    let report = |exit_code, stopped| read("opencode", [&cut, "", ""], exit_code, stopped).0;
    assert_eq!(report(0, None).outcome, CallOutcome::Answered);
    assert_eq!(report(0, None).final_message.trim(), "Done.");
    assert!(matches!(report(1, None).outcome, CallOutcome::Failed(_)));
    assert_eq!(report(0, Some(KillReason::Timeout)).outcome, CallOutcome::TimedOut);
}

#[test]
fn an_agent_has_answered_only_while_nothing_follows_its_result() {
    let has_answered = |agent, stdout: &str| {
        let mut reader = OutputReader::new(cli(agent).unwrap().parser(Path::new("/project"), ""));
        reader.stdout(stdout.as_bytes());
        reader.has_answered()
    };
    let opencode = recording("opencode/success", "stdout.jsonl");
    assert!(has_answered("opencode", &opencode));
    assert!(!has_answered("opencode", &format!("{opencode}{{\"type\":\"step_start\"}}\n")));

    let block = "```\n---RALPH_STATUS---\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---\n```\n";
    assert!(has_answered("custom", block));
    assert!(!has_answered("custom", &format!("{block}Running the tests\n")));
    assert!(!has_answered("custom", &block.replace("true", "true | false")));
}

#[test]
fn an_api_error_that_codex_announces_and_then_exits_on_is_the_providers() {
    let stdout = r#"{"type":"error","message":"The gateway hiccuped"}"#;
    let outcome = read("codex", [stdout, "", ""], 1, None).0.outcome;
    assert_eq!(outcome, CallOutcome::Unavailable("The gateway hiccuped".to_owned()));
}

#[test]
fn claude_code_is_denied_secret_files_even_when_permissions_are_skipped() {
    let agent = Agent::as_named(&AgentSpec::default(), Path::new("/project")).unwrap();
    for settings in ["{}", "{skip_permissions: true}"] {
        let command = agent.command(&Request {
            settings: &crate::testing::settings(settings),
            model: None,
            budget: None,
            purpose: Purpose::Work { gates: &[], hat: None, unreadable: &["web/.env".to_owned()] },
        });
        let flag = command.args.iter().position(|arg| arg == "--disallowedTools").unwrap();
        assert!(command.args[flag + 1].to_string_lossy().ends_with(",Read(/web/.env)"));
    }
}
