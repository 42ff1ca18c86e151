//! What each released format stored must still open in full. The files in `tests/stored` never change.

use serde_json::json;

use crate::scratch::*;

fn with_journal(journal: &str) -> Project {
    let project = Project::new(1, &[task()]);
    project.run("ralph-loop --reset-circuit").exits(0);
    write_file(&project.journal(1), journal);
    project
}

#[test]
fn a_journal_and_a_ledger_of_format_1_open_and_can_be_appended_to() {
    let project = with_journal(include_str!("../stored/v1/journal.jsonl"));
    write_file(
        &project.home.join("state/accounts/ledger.jsonl"),
        include_str!("../stored/v1/ledger.jsonl"),
    );

    let summary = pick(&project.status(), &["loop", "cost_usd", "circuit/state"]);
    assert_eq!(summary, json!([4, 2.25, "OPEN"]));
    let paths = ["waits/0/reason", "lost_tests/0/path", "denied/0/rule", "tasks/0/cost_usd"];
    assert_eq!(
        pick(&project.report(), &paths),
        json!(["usage limit", "tests/test_a.py", "Bash(docker *)", 1.25])
    );
    project.run("ralph config").prints("Gates in force: test -f ok");
    project.run("ralph rollback --list").prints("before the rollback to loop 1");

    project.run("ralph-loop --reset-circuit").exits(0);
    project.write("ok", "");
    project.run("ralph-loop -m 1");
    let call = project.report()["calls"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!([&call["loop"], &call["files"]], [5, 1]);
}

#[test]
fn a_journal_and_a_ledger_of_format_2_open() {
    let project = with_journal(include_str!("../stored/v2/journal.jsonl"));
    // Moves the launches into the future, since the call limits ignore old launches.
    let ledger = include_str!("../stored/v2/ledger.jsonl").replace("17982217", "47982217");
    write_file(&project.home.join("state/accounts/ledger.jsonl"), &ledger);

    let summary = pick(&project.status(), &["loop", "cost_usd", "calls/last_five_hours"]);
    assert_eq!(summary, json!([14, 3.5, 104]));
    project.run("ralph report").prints("B is parked").prints("Critic: review.passed");
}

#[test]
fn a_journal_of_format_3_opens() {
    let project = with_journal(include_str!("../stored/v3/journal.jsonl"));

    let summary = pick(&project.status(), &["loop", "cost_usd", "estimated_cost_usd"]);
    assert_eq!(summary, json!([4, 0.75, 1.0]));
    project.run("ralph report").prints("the agent committed .env").prints("notes.txt");
    project.run("ralph rollback --list").prints("before the rollback to loop 1");
}

#[test]
fn a_journal_of_format_3_with_a_dispute_and_a_proof_opens() {
    let project = with_journal(include_str!("../stored/v3/dispute.jsonl"));

    let report = project.report();
    let paths = ["state", "changed_checks/1/tests/0", "tasks/1/proof/0"];
    let tests = ["tests/test_shop.py::test_total", "tests/test_shop.py::test_label"];
    assert_eq!(pick(&report, &paths), json!(["complete", tests[0], tests[1]]));
}
