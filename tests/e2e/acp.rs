//! ACP agents that misbehave, played by shell scripts.

use serde_json::json;

use crate::scratch::*;

/// `reply KEY JSON` answers the next request, which is also logged.
const PRELUDE: &str = r#"reply() { read -r line; printf %s\\n "$line" >>../heard; id=$(printf %s "$line" | sed 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/'); [ -z "$1" ] || answer "$@"; }
answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"$1\":$2}"; }
begin() { reply result '{"protocolVersion":1}'; reply result '{"sessionId":"s"}'; }
"#;

fn run(script: &str, flags: &str) -> (Project, Output) {
    let project = Project::new(1, &[]);
    write_script(&project.outside("agent"), &format!("{PRELUDE}{script}"));
    let command = json!([project.outside("agent")]).to_string();
    let output = project.run_with(
        &format!("ralph-loop --agent acp {flags}"),
        "RALPH_AGENT_COMMAND",
        command,
    );
    (project, output)
}

fn heard(project: &Project) -> String {
    std::fs::read_to_string(project.outside("heard")).unwrap()
}

#[test]
fn a_missing_login_stops_the_run_after_one_call_and_no_service_is_offered() {
    let script = r#"reply result '{"protocolVersion":1}'; reply error '{"code":-32000,"message":"Log in first"}'; cat >/dev/null"#;
    let (project, output) = run(script, "--max-loops 3");
    output.exits(1).prints("Log in first");
    assert_eq!(
        (project.end_cause(), heard(&project).matches("initialize").count()),
        (json!("logged_out"), 1)
    );
    assert_lacks(&heard(&project), "true");
}

#[test]
fn a_time_limit_cancels_through_the_protocol_and_keeps_the_usage() {
    let script = r#"begin; reply; read -r line; echo "$line" >>../heard; answer result '{"stopReason":"cancelled","usage":{"inputTokens":7,"outputTokens":1}}'"#;
    let (project, output) = run(script, "--max-loops 1 --loop-timeout 3");
    output.exits(4).prints("timed out");
    assert_has(&heard(&project), &["session/cancel"]);
    assert_eq!(project.status()["tokens"]["input"], 7);
}

#[test]
fn a_crash_silence_and_other_output_each_get_a_clear_error() {
    run("begin; reply; echo Boom >&2; exit 9", "--max-loops 1")
        .1
        .exits(4)
        .prints("exited with code 9");
    run("cat >/dev/null", "--loop-timeout 2")
        .1
        .exits(1)
        .prints("did not answer the protocol's first request");
    run("echo Welcome; cat >/dev/null", "--max-loops 3")
        .1
        .exits(1)
        .prints("not the Agent Client Protocol: Welcome");
}
