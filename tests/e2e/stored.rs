//! What each released format stored must open whole. The files in `tests/stored` never change.

use serde_json::json;

use crate::scratch::*;

#[test]
fn a_journal_and_a_ledger_of_format_1_open_whole_and_can_be_added_to() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.run("ralph-loop --reset-circuit").exits(0);
    put(&scratch.journal(1), include_str!("../stored/v1/journal.jsonl"));
    put(
        &scratch.home.join("state/accounts/ledger.jsonl"),
        include_str!("../stored/v1/ledger.jsonl"),
    );

    let status = scratch.status();
    assert_eq!(
        json!([status["loop"], status["cost_usd"], status["circuit"]["state"]]),
        json!([4, 2.25, "OPEN"])
    );
    let report = scratch.report();
    let first_of = |list: &str, field: &str| report[list][0][field].clone();
    assert_eq!(
        json!([
            first_of("waits", "reason"),
            first_of("lost_tests", "path"),
            first_of("denied", "rule"),
            first_of("tasks", "cost_usd")
        ]),
        json!(["usage limit", "tests/test_a.py", "Bash(docker *)", 1.25])
    );
    scratch.run("ralph config").says("Gates in force: test -f ok");
    scratch.run("ralph rollback --list").says("before the rollback to loop 1");

    scratch.run("ralph-loop --reset-circuit").exits(0);
    scratch.write("ok", "");
    scratch.run("ralph-loop -m 1");
    let call = scratch.report()["calls"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!([&call["loop"], &call["files"]], [5, 1]);
}

#[test]
fn a_journal_and_a_ledger_of_format_2_open_whole() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.run("ralph-loop --reset-circuit").exits(0);
    put(&scratch.journal(1), include_str!("../stored/v2/journal.jsonl"));
    // Dated ahead, since launches of long ago count for nothing.
    let ledger = include_str!("../stored/v2/ledger.jsonl").replace("17982217", "47982217");
    put(&scratch.home.join("state/accounts/ledger.jsonl"), &ledger);

    let status = scratch.status();
    assert_eq!(
        json!([status["loop"], status["cost_usd"], status["calls"]["last_five_hours"]]),
        json!([14, 3.5, 104])
    );
    scratch.run("ralph report").says("B is parked").says("Critic: review.passed");
}

#[test]
fn a_journal_of_format_3_opens_whole() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.run("ralph-loop --reset-circuit").exits(0);
    put(&scratch.journal(1), include_str!("../stored/v3/journal.jsonl"));

    let status = scratch.status();
    assert_eq!(
        json!([status["loop"], status["cost_usd"], status["estimated_cost_usd"]]),
        json!([4, 0.75, 1.0])
    );
    scratch.run("ralph report").says("the agent committed .env").says("notes.txt");
    scratch.run("ralph rollback --list").says("before the rollback to loop 1");
}
