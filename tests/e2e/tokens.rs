//! The limits on tokens.

use serde_json::{Value, json};

use crate::scratch::*;

fn call() -> Value {
    let usage = json!({"input_tokens": 2000, "output_tokens": 200, "cache_creation_input_tokens": 1000, "cache_read_input_tokens": 50_000});
    json!([work(), tick(), result(json!({"result": "Worked.", "usage": usage}))])
}

#[test]
fn no_call_starts_once_the_total_is_reached_and_cache_reads_do_not_count() {
    let project = Project::new(5, &[call()]);
    project.run("ralph-loop --max-tokens lots").exits(2).prints("500k");
    project
        .run("ralph-loop --max-tokens 8k")
        .exits(4)
        .prints("9600 tokens, and 150000 more read from a cache");
    assert_eq!((project.calls(), &project.status()["tokens"]["cache_writes"]), (3, &json!(3000)));
}

#[test]
fn the_hourly_limit_of_a_ralphrc_waits() {
    let project = Project::new(5, &[call()]);
    project.write(".ralphrc", "MAX_TOKENS_PER_HOUR=6000\n");
    let run = project.start("ralph-loop");
    eventually("the wait", || {
        project.status()["reason"].as_str().is_some_and(|it| it.contains("6000 tokens"))
    });
    project.run("ralph stop --now").exits(0);
    run.finish().exits(130);
    assert_eq!(project.calls(), 2);
}

#[test]
fn an_agent_that_reports_no_usage_is_not_held_to_a_limit_in_pretence() {
    let project = Project::new(5, &[task()]);
    project.run("ralph-loop --max-tokens 2M").exits(1).prints("does not say how many tokens");
    assert_eq!(project.calls(), 1);
    project.configure(json!({"agent": "custom"}));
    project
        .run_with("ralph-loop --max-tokens 2M", "RALPH_AGENT", "custom")
        .exits(1)
        .prints("the custom agent does not say");
    assert_eq!(project.calls(), 1);
}
