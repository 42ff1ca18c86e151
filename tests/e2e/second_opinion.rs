//! `--review` and `ralph review`, and a run that an agent tries to start.

use serde_json::{Value, json};

use crate::scratch::*;

const FINDINGS: &str = r#"{"findings": [{"task": "1", "file": "src/part_1.txt", "severity": "serious", "finding": "It rounds wrongly"}, {"task": "9", "severity": "minor", "finding": "A typo"}]}"#;

/// The reviewer runs `script`, and then gives its findings.
fn reviewed(calls: &[Value], script: &str) -> Project {
    let project = Project::new(1, calls);
    let (reviewer, prompt) = (project.outside("reviewer"), project.outside("reviewed"));
    write_script(&reviewer, &format!("cat >>'{}'\n{script}\necho '{FINDINGS}'", prompt.display()));
    project.configure(
        json!({"review": "custom", "review_command": [reviewer], "gates": ["test ! -f bad"]}),
    );
    project.commit();
    project
}

fn outcome(project: &Project) -> String {
    project.report()["reviews"][0]["findings"][0]["outcome"].to_string()
}

#[test]
fn a_serious_finding_goes_back_for_one_round_and_the_reviewer_changes_nothing() {
    let fix = json!([{"write": ["src/part_1.txt", "fixed\n"]}, answer(false)]);
    let project =
        reviewed(&[task(), fix], "test -f src/part_1.txt || exit 1; rm -r src; touch by-reviewer");
    project.run("ralph-loop --commit").exits(0).prints("Review by custom: 2 findings");
    assert_has(&project.call(2), &["It rounds wrongly"]);
    assert_lacks(&project.call(2), "A typo");
    assert_eq!(
        (project.calls(), project.git("show HEAD:src/part_1.txt"), project.has("by-reviewer")),
        (2, "fixed\n".to_owned(), false)
    );
    assert_has(&outcome(&project), &["changed that file"]);
    project.run("ralph report").exits(0).prints("Serious, in src/part").prints("A typo");
    let journal = std::fs::read(project.journal(1)).unwrap();
    project.run("ralph review").exits(0).prints("It rounds wrongly");
    assert_eq!(
        (std::fs::read(project.journal(1)).unwrap(), project.git("status --porcelain")),
        (journal, String::new())
    );
    let prompts = std::fs::read_to_string(project.outside("reviewed")).unwrap();
    assert_has(&prompts, &["<task id=\"1\">\nPart 1", "+part 1", "+fixed"]);
}

#[test]
fn a_round_that_ends_red_is_taken_back_and_the_run_completes() {
    for flags in ["--commit", "--max-loops 9", "--parallel 2"] {
        let fix = json!([{"write": ["src/part_1.txt", "broken\n"]}, {"write": ["bad", ""]}, answer(true)]);
        let project = reviewed(&[json!([work(), tick(), answer(true)]), fix], "");
        project.run(&format!("ralph-loop {flags}")).exits(0).prints("taken back");
        assert_eq!(
            (project.calls(), project.read("src/part_1.txt"), project.has("bad")),
            (2, "part 1\n".to_owned(), false),
            "{flags}"
        );
        assert_has(&outcome(&project), &["was taken back"]);
    }
}

#[test]
fn a_round_that_breaks_a_tasks_gate_crashes_or_asks_is_taken_back() {
    let half = json!({"write": ["src/part_1.txt", "half\n"]});
    let question = "---RALPH_STATUS---\nSTATUS: BLOCKED\nTASK: 1\nQUESTION: Which way?\n---END_RALPH_STATUS---";
    for fix in [
        json!([{"run": ["rm", "src/part_1.txt"]}, answer(true)]),
        json!([half, {"exit": 9}]),
        json!([half, result(json!({"result": question}))]),
    ] {
        let project = reviewed(&[json!([work(), tick(), answer(true)]), fix.clone()], "");
        project.write("@fix_plan.md", "- [ ] Part 1\n  - gate: `test -f src/part_1.txt`\n");
        project.commit();
        project.run("ralph-loop --commit").exits(0).prints("taken back");
        assert_eq!(
            (project.calls(), project.git("show HEAD:src/part_1.txt")),
            (2, "part 1\n".to_owned()),
            "{fix}"
        );
    }
}

#[test]
fn a_round_cannot_open_the_plan_again() {
    for flags in ["--commit", "--max-loops 9"] {
        let fix = json!([{"write": ["@fix_plan.md", "- [ ] Part 1\n- [ ] More\n"]}, answer(false)]);
        let project = reviewed(&[task(), fix], "");
        project.run(&format!("ralph-loop {flags}")).exits(0).prints("has been restored");
        assert_lacks(&project.read("@fix_plan.md"), "[ ]");
        assert_has(&outcome(&project), &["changed nothing"]);
    }
}

#[test]
fn ralph_review_checks_that_the_workspace_is_unchanged() {
    let project = reviewed(&[task()], "echo more >>\"$RALPH_AGENT_OF/reached\"");
    project.run("ralph-loop").exits(0);
    project.run("ralph review").exits(1).prints("reached changed during the review");
}

#[test]
fn a_reviewer_that_fails_or_reaches_the_workspace_fails_no_run() {
    for (script, why) in [
        ("exit 3", "exited with code 3"),
        ("echo Fine; exit", "no list of findings"),
        ("touch \"$RALPH_AGENT_OF/reached\"", "reached changed during the review"),
    ] {
        let project = reviewed(&[task()], script);
        project.run("ralph-loop").exits(0);
        project.run("ralph report").exits(0).prints("There was no review").prints(why);
        assert_eq!(project.calls(), 1);
    }
}

#[test]
fn with_no_loop_left_the_findings_are_left_to_the_user() {
    let project = reviewed(&[task()], "");
    project.run("ralph-loop --max-loops 1").exits(0);
    assert_has(&outcome(&project), &["left to you"]);
}

#[test]
fn the_agent_cannot_start_a_run_in_its_project() {
    let start =
        format!("RALPH_HOME=$PWD/other '{}' run 2>refusal; true", env!("CARGO_BIN_EXE_ralph"));
    let project = Project::new(1, &[task_after(&[json!({"run": ["sh", "-c", start]})])]);
    project.run("ralph-loop --worktree --branch night").exits(0);
    assert_has(&project.git("show night:refusal"), &["may not start another"]);
}
