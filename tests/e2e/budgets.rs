//! Money, time, calls and the provider's own limits.

use serde_json::{Value, json};

use crate::scratch::*;

fn usage_limit(resets_at: u64) -> Value {
    let event = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}});
    json!([{"emit": event}, result(json!({"is_error": true, "api_error": "usage_limit_reached", "result": "Limit."})), {"exit": 1}])
}

#[test]
fn the_agent_is_given_the_remaining_budget() {
    let project = Project::new(9, &[task()]);
    project.run("ralph-loop --max-cost 0.5").exits(4).prints("ralph-loop --resume --max-cost 1");
    assert_has(&project.call(1), &["--max-budget-usd 0.5 "]);
    assert_has(&project.call(2), &["--max-budget-usd 0.25 "]);
    project.run("ralph-loop --max-cost 0.5 --resume").exits(4);
    assert_eq!(project.calls(), 2);
    project.run("ralph-loop --max-cost 0.5 --resume --max-cost 1").exits(4);
    assert_eq!((project.calls(), &project.status()["cost_usd"]), (4, &json!(1.0)));
}

#[test]
fn the_time_limit_interrupts_a_call_a_gate_and_a_wait() {
    let hangs = format!("\"{AGENT}\" hold ../orphan");
    for (call, settings) in [
        (json!([hang()]), json!({})),
        (task(), json!({"gates": [hangs]})),
        (task(), json!({"max_calls_per_hour": 1})),
    ] {
        let project = Project::new(2, &[call]);
        project.configure(settings);
        project.run("ralph-loop --max-runtime 2s").exits(4);
        assert_eq!(project.end_cause(), "max_runtime");
        assert_eq!(project.status()["circuit"]["counts"]["no_progress"], 0);
    }
}

#[test]
fn the_hourly_limit_warns_then_waits_and_outlives_a_restart() {
    let project = Project::new(9, &[task()]);
    for _ in 0..2 {
        let run = project.start("ralph-loop --new -MaxCallsPerHour 5");
        project.await_state("waiting");
        project.run("ralph resume").prints("not paused, but waits");
        project.run("ralph stop").exits(0);
        run.finish().exits(130).prints("the hourly limit of 5 calls is reached");
    }
    assert_eq!(project.calls(), 5);
    assert_eq!(project.read("logs/ralph.log").matches("4 of 5 calls used").count(), 1);
}

#[test]
fn a_usage_limit_is_waited_out_and_is_not_a_loop() {
    let resets_at = unix_time() + 3;
    let project = Project::new(1, &[usage_limit(resets_at), task()]);
    project.run("ralph-loop -m 1").exits(0);
    assert!(unix_time() >= resets_at);
}

#[test]
fn a_known_usage_limit_makes_other_projects_wait_until_the_user_resumes() {
    let prose = format!("Claude AI usage limit reached|{}", unix_time() + 7200);
    let first = Project::new(1, &[json!([result(json!({"is_error": true, "result": prose}))])]);
    let _waiting = first.start("ralph-loop");
    first.await_state("waiting");
    let mut second = Project::new(1, &[task()]);
    second.home = first.home.clone();
    let run = second.start("ralph-loop");
    second.await_state("waiting");
    assert_eq!(second.calls(), 0);
    second.run("ralph resume").exits(0).prints("cut short");
    run.finish().exits(0);
}

#[test]
fn max_usage_waits_once_the_account_has_used_that_share() {
    let windows = json!({"seven_day": {"utilization": 0.85, "resetsAt": unix_time() + 7200}});
    let event = json!({"emit": {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "unifiedWindows": windows}}});
    let project = Project::new(2, &[task_after(&[event])]);
    let run = project.start("ralph-loop --max-usage 80");
    project.await_state("waiting");
    project.run("ralph status").prints("85% of its weekly allowance");
    drop(run);
    project.run("ralph-loop --max-usage 90").exits(0);
}

#[test]
fn wait_on_open_makes_the_trial_call_without_a_restart() {
    let project = Project::new(1, &[idle(), task()]);
    project
        .configure(json!({"circuit_breaker": {"max_no_progress_loops": 1, "cooldown_seconds": 1}}));
    project.run("ralph-loop --wait-on-open").exits(0);
    let trial = &project.status()["circuit"]["history"][1];
    assert_eq!([&trial["from"], &trial["to"]], ["OPEN", "HALF_OPEN"]);
    assert!(project.call(2).contains("Circuit breaker warning"));
}
