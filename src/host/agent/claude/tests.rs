//! The reader, on recordings of the real CLI (2.1.358) talking to a mock model.

use std::path::Path;

use serde_json::{Value, json};

use super::{Account, Claude};
use crate::host::agent::{AgentEvent, Cli, KillReason, OutputReader, ProcessExit};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::units::{Timestamp, Usd};

fn recording(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/claude").join(name))
        .unwrap()
}

const END: ProcessExit = ProcessExit { exit_code: 1, stopped: None, at: Timestamp(0) };

fn reader() -> OutputReader {
    OutputReader::new(Claude.parser(Path::new("/project"), ""))
}

fn read(stdout: &[u8], stopped: Option<KillReason>) -> (CallReport, Vec<AgentEvent>) {
    let mut reader = reader();
    let mut events: Vec<_> = stdout.chunks(997).flat_map(|chunk| reader.stdout(chunk)).collect();
    events.extend(reader.end_of_output());
    (reader.report(ProcessExit { stopped, ..END }, None), events)
}

fn replay(case: &str, stopped: Option<KillReason>) -> (CallReport, Vec<AgentEvent>) {
    read(&recording(&format!("{case}.stdout.jsonl")), stopped)
}

fn kind(outcome: &CallOutcome) -> String {
    format!("{outcome:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[test]
fn each_recorded_call_gets_the_right_outcome() {
    for (expected, cases) in [
        (
            "Answered",
            "success tool-error permission-denied usage-allowed usage-overage \
             http-429-then-success stream-cut",
        ),
        ("UsageLimit", "usage-limit-five-hour usage-limit-seven-day usage-limit-mid-run"),
        (
            "Unavailable",
            "http-429 http-429-oauth usage-limit-api-key http-500 http-529 connection-refused \
             http-400",
        ),
        ("LoggedOut", "not-logged-in http-401 http-401-oauth bedrock-no-credentials"),
        ("NoCredit", "credit-balance"),
        ("CannotRun", "model-not-found prompt-too-long"),
        ("OutOfBudget", "max-budget"),
        ("Failed", "refusal max-turns permission-auto sigint-mid-tool sigterm-mid-tool"),
    ] {
        for case in cases.split(' ') {
            assert_eq!(kind(&replay(case, None).0.outcome), expected, "{case}");
        }
    }
}

#[test]
fn a_stopped_calls_outcome_follows_the_reason_for_the_stop() {
    let outcome = |case, stop| kind(&replay(case, Some(stop)).0.outcome);
    assert_eq!(outcome("sigint-mid-tool", KillReason::Timeout), "TimedOut");
    assert_eq!(outcome("sigterm-mid-tool", KillReason::Interrupt), "Interrupted");
    assert_eq!(outcome("success", KillReason::Lingering), "Answered");
    assert_eq!(outcome("model-hang", KillReason::Timeout), "Unavailable");
}

#[test]
fn a_cli_that_will_not_start_is_not_retried() {
    for case in ["unknown-flag", "skip-permissions-as-root", "prompt-11mb"] {
        let mut reader = reader();
        reader.stderr(&recording(&format!("{case}.stderr")));
        assert_eq!(kind(&reader.report(END, None).outcome), "CannotRun", "{case}");
    }
}

#[test]
fn a_usage_limit_takes_its_time_from_the_fields_or_else_from_the_message() {
    let resets = |report: CallReport| match report.outcome {
        CallOutcome::UsageLimit { resets_at, .. } => resets_at.map(|at| at.0 / 1000),
        other => panic!("{other:?}"),
    };
    assert_eq!(resets(replay("usage-limit-five-hour", None).0), Some(1_798_206_235));
    let prose = r#"{"type":"result","subtype":"success","is_error":true,"result":"You've hit your limit · resets 6pm (UTC)"}"#;
    assert_eq!(resets(read(prose.as_bytes(), None).0), Some(18 * 3600));
    let old_form = b"Claude AI usage limit reached|1762952400\n";
    assert_eq!(resets(read(old_form, None).0), Some(1_762_952_400));
    for message in
        ["API Error: Rate limit reached", "This request would exceed your account's rate limit."]
    {
        let result = json!({"type": "result", "is_error": true, "result": message}).to_string();
        assert_eq!(kind(&read(result.as_bytes(), None).0.outcome), "Unavailable");
    }
    let no_error = prose.replace("true", "false");
    assert_eq!(read(no_error.as_bytes(), None).0.outcome, CallOutcome::Answered);
}

#[test]
fn a_call_reports_its_activity_and_cost() {
    let (report, events) = replay("tool-write-commit", None);
    let commit = "Bash git add -A && git commit -m \"Add hello\"";
    let activities = ["Writing the file.", "Write hello.txt", commit, "Done."];
    let mut expected = activities.map(|text| AgentEvent::Activity(text.to_owned())).to_vec();
    expected.push(AgentEvent::Spent(Usd(2400)));
    assert_eq!(events.split_first(), Some((&AgentEvent::Servers(Vec::new()), &expected[..])));
    assert_eq!(report.final_message, "Done.");
    assert_eq!((report.output_tokens, report.failed_tool), (Some(60), None));
}

#[test]
fn only_result_events_make_the_final_message() {
    assert_eq!(replay("subagent", None).0.final_message, "Done.");
    assert_eq!(replay("subagent-background", None).0.final_message, "Reply A.\n\nReply C.");
    let (report, events) = replay("background-tool-short", None);
    assert_eq!(report.output_tokens, Some(60));
    let cost = events.iter().rfind(|event| matches!(event, AgentEvent::Spent(_)));
    assert_eq!(cost, Some(&AgentEvent::Spent(Usd(2400))));
}

#[test]
fn denials_and_a_failing_last_tool_are_reported() {
    let denials = replay("permission-patterns", None).0.denials;
    let rules: Vec<_> = denials.iter().map(|denial| &denial.rule).collect();
    assert_eq!(rules, ["Bash(python3 *)", ""]);
    let failed_tool = replay("tool-error", None).0.failed_tool;
    assert_eq!(failed_tool.as_deref(), Some("Exit code 3\nerror: build failed"));
}

#[test]
fn a_bad_key_is_given_up_on_early() {
    assert!(replay("http-401", None).1.contains(&AgentEvent::LoginRefused));
    assert!(!replay("http-500", None).1.contains(&AgentEvent::LoginRefused));
}

#[test]
fn the_used_share_of_each_allowance_is_read() {
    let (_, events) = replay("usage-allowed-warning", None);
    let found = events.iter().find(|event| matches!(event, AgentEvent::Allowances(_)));
    let Some(AgentEvent::Allowances(read)) = found else { panic!("{events:?}") };
    let shares: Vec<_> =
        read.iter().map(|allowance| (&*allowance.name, allowance.percent)).collect();
    assert_eq!(shares, [("5-hour", 92.0), ("weekly", 20.0)]);
}

#[test]
fn the_login_status_says_who_pays() {
    let account = |case: &str| {
        let status = recording(&format!("{case}.stdout.jsonl"));
        Account::read(str::from_utf8(&status).unwrap(), false)
    };
    assert_eq!(account("auth-status-api-key"), Account::ApiKey("ANTHROPIC_API_KEY".to_owned()));
    assert_eq!(account("auth-status-none"), Account::LoggedOut);
    assert_eq!(Account::read("no JSON", false), Account::Unknown);
    let token = r#"{"loggedIn": true, "authMethod": "oauth_token", "apiProvider": "firstParty"}"#;
    assert_eq!(Account::read(token, false), Account::Token);
    assert_eq!(Account::read(token, true), Account::Subscription);
    let login = token.replace("oauth_token", "claude.ai");
    assert_eq!(Account::read(&login, false), Account::Subscription);
}

#[test]
fn odd_bytes_and_odd_fields_do_not_lose_a_result() {
    let stream = b"warning\n{\"type\":\"assistant\",\"message\":7}\n[1]\n{\"type\":\"result\",\"usage\":[],\"result\":\"a\xff\\ud83d\\u001b[2Jb\"}";
    let (report, _) = read(stream, None);
    assert_eq!(report.outcome, CallOutcome::Answered);
    assert_eq!(report.final_message.replace('\u{fffd}', ""), "ab");
}

/// The kind of outcome of a call that printed `earlier`, and then a failed result with these fields.
fn failed_with(earlier: &str, mut fields: Value) -> String {
    fields["type"] = json!("result");
    fields["is_error"] = json!(true);
    fields["terminal_reason"] = json!("api_error");
    kind(&read(format!("{earlier}\n{fields}").as_bytes(), None).0.outcome)
}

#[test]
fn an_api_error_in_any_wording_is_the_providers_unless_the_call_did_something() {
    let error = json!({"result": "Something that no version has said before"});
    let tool = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash"}]}}"#;
    assert_eq!(failed_with("", error.clone()), "Unavailable");
    assert_eq!(failed_with(tool, error), "Failed");
}

#[test]
fn fields_decide_before_wording_and_a_spend_cap_with_no_end_is_no_credit() {
    let spend_cap = "You've hit your monthly spend limit · raise it at claude.ai/settings/usage";
    for (fields, expected) in [
        (json!({"result": "Later", "api_error": "usage_limit_reached"}), "UsageLimit"),
        (json!({"result": "Usage limit reached", "api_error_status": 401}), "LoggedOut"),
        (json!({"result": "Usage limit reached", "api_error_status": 402}), "NoCredit"),
        (json!({"result": "Usage limit reached", "api_error_status": 503}), "Unavailable"),
        (json!({"result": spend_cap}), "NoCredit"),
        (json!({"result": "Spending cap reached · resets 6pm (UTC)"}), "UsageLimit"),
    ] {
        assert_eq!(failed_with("", fields.clone()), expected, "{fields}");
    }
}
