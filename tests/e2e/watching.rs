//! The report, the hook, and the monitor when it is piped.

use serde_json::json;

use crate::scratch::*;

#[cfg(feature = "git-tests")]
#[test]
fn a_report_is_written_when_a_run_ends_and_lists_what_needs_review() {
    let thin_out = json!({"write": ["tests/test_a.py", "def test_a(): pass\n"]});
    let moves = [
        json!({"remove": "tests/test_c.py"}),
        json!({"write": ["tests/test_moved.py", "def test_c(): pass\n"]}),
    ];
    let first =
        task_after(&[&[thin_out, json!({"remove": "tests/test_b.py"})][..], &moves].concat());
    let project = Project::new(
        2,
        &[first, json!([tick(), result(json!({"result": "It was there already."}))])],
    );
    // Otherwise pytest would be a gate, on a machine that has it.
    project.configure(json!({"gates": []}));
    project.write("tests/test_a.py", "def test_a(): pass\ndef test_z(): pass\n");
    project.write("tests/test_b.py", "def test_b(): pass\n");
    project.write("tests/test_c.py", "def test_c(): pass\n");
    project.commit();
    project.run("ralph report").exits(1).prints("no run to report on");
    let output = project.run("ralph-loop --commit").exits(0);
    let path = output.text.lines().find_map(|line| line.strip_prefix("Report: ")).unwrap();
    assert_eq!(
        project.read(path),
        project.run("ralph report").exits(0).prints("# Complete: my 项目").text
    );
    let report: serde_json::Value = project.read(&path.replace(".md", ".json")).parse().unwrap();
    assert_eq!(
        report["lost_tests"],
        json!([
            {"path": "tests/test_a.py", "loop": 1, "tests_before": 2, "tests_after": 1, "deleted": false},
            {"path": "tests/test_b.py", "loop": 1, "tests_before": 1, "tests_after": 0, "deleted": true},
        ])
    );
    assert_eq!(report["closed_without_change"][0]["why"], "It was there already.");
    assert_eq!(report["tasks"][0]["commits"][0]["subject"], "Part 1");
    project.run("ralph report --format html").exits(0).prints("<svg");
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn piped_the_monitor_prints_one_plain_snapshot() {
    let project = Project::new(1, &[task()]);
    project.run("ralph-monitor").exits(0).prints("no run in this folder");
    project.run("ralph-loop -Monitor").exits(0).prints("Loop 1: ");
    project
        .run("ralph-monitor -RefreshInterval 5")
        .exits(0)
        .prints("COMPLETE")
        .prints("closed: Part 1")
        .omits("\x1b");
    project.run("ralph-monitor -RefreshInterval 0").exits(2).prints("from 0.05");
}

#[cfg(unix)]
#[test]
fn the_hook_gets_each_event_and_what_it_writes_is_not_progress() {
    let overloaded =
        json!([result(json!({"is_error": true, "api_error_status": 529, "result": "Overloaded"}))]);
    let project = Project::new(2, &[overloaded, task(), idle()]);
    project.configure(json!({"hook": "cat >> events", "retry_delay_seconds": 0.5}));
    project.run("ralph-loop").exits(3);
    assert_eq!(project.per_call("progress")[2], false);
    project.write(PLAN, "- [x] Part 1\n");
    project.run("ralph-loop").exits(0);
    let events: Vec<serde_json::Value> =
        project.read("events").lines().flat_map(str::parse).collect();
    let summary: Vec<_> =
        events.iter().map(|event| json!([event["event"], event["status"]["state"]])).collect();
    assert_eq!(
        json!(summary),
        json!([
            ["waiting", "waiting"],
            ["task_done", "running"],
            ["halted", "halted"],
            ["finished", "complete"]
        ])
    );
    assert_eq!(json!([events[1]["task"], events[2]["exit_code"]]), json!(["Part 1", 3]));
    assert!(project.has(events[3]["report"].as_str().unwrap()));
}

#[test]
fn a_hook_that_fails_or_hangs_does_not_affect_the_run() {
    let project = Project::new(2, &[task()]);
    project.run("ralph-loop -m 1 --hook exit~7").exits(4).prints("the hook failed: exit code 7");
    project.configure(json!({"hook": format!("\"{AGENT}\" hold ../orphan")}));
    project.run("ralph-loop").exits(0).prints("had not finished");
    eventually("the hook is gone", || !project.orphan_is_alive());
}

#[cfg(target_os = "linux")]
#[test]
fn notify_uses_the_desktops_own_command() {
    let project = Project::no_git(2, &[task()]);
    let with_own_path = |line| project.run_with(line, "PATH", project.outside("bin"));
    with_own_path("ralph-loop -m 1 --notify").exits(4).prints("the desktop notification failed");
    write_script(&project.outside("bin/notify-send"), "echo \"$@\" >> ../shown");
    with_own_path("ralph-loop --notify").exits(0);
    assert!(project.read("../shown").starts_with("--app-name=Ralph -- Ralph: my 项目 Complete: "));
}

#[cfg(feature = "git-tests")]
#[test]
fn the_report_follows_tasks_through_edits_and_rollbacks_and_contains_no_secret() {
    let answer = "Too hard.\n---RALPH_STATUS---\nTASKS_COMPLETED_THIS_LOOP: 1\nEXIT_SIGNAL: false\n---END_RALPH_STATUS---";
    let plan =
        |text: &str| json!([work(), {"write": [PLAN, text]}, result(json!({"result": answer}))]);
    let project = Project::new(
        4,
        &[task(), plan("- [x] The Part 1, reworded\n- [ ] Part 3\n- [ ] Part 4\n"), task()],
    );
    project
        .run("ralph-loop -m 3 --hook echo~https://example.invalid/SECRET")
        .exits(4)
        .prints("deleted and never ticked: Part 2");
    let states = || {
        let report = project.report();
        assert_eq!(report["deleted_as_finished"][0]["why"], "Too hard.");
        assert_lacks(&report.to_string(), "SECRET");
        column(&report["tasks"], "state")
    };
    assert_eq!(states(), json!(["done", "deleted", "done", "open"]));
    project.run("ralph rollback 1").exits(0);
    assert_eq!(states(), json!(["done", "reopened", "reopened", "open"]));
}

#[test]
fn a_long_run_reads_the_same_from_its_summary_as_from_its_whole_journal() {
    let project = Project::no_git(60, &[task()]);
    project.run("ralph-loop -m 52").exits(4);
    let shown = || (project.status(), project.run("ralph-monitor").exits(0).text);
    let (journal, from_summary) = (project.journal(1), shown());
    let whole = std::fs::read_to_string(&journal).unwrap();
    // This damages an early record, so only a reader that skips the early loops succeeds.
    write_file(&journal, &whole.replacen("call_began", "call_begun", 1));
    assert_eq!(shown(), from_summary);
    // A summary of more than the journal now holds is ignored.
    write_file(&journal, &whole[..whole.len() / 4]);
    assert!(project.status()["loop"].as_u64().unwrap() < 20);
    write_file(&journal, &whole);
    std::fs::remove_file(journal.with_extension("summary")).unwrap();
    assert_eq!(shown(), from_summary);
}

#[test]
fn a_call_is_printed_as_a_transcript_or_as_it_was_stored() {
    let block = json!({"type": "tool_result", "content": "2 \u{1b}[31mfailed", "is_error": true});
    let output = json!({"emit": {"type": "user", "message": {"content": [block]}}});
    let project = Project::new(2, &[task_after(&[work(), output]), task()]);
    project.run("ralph log").exits(1).prints("has not been called");
    project.run("ralph-loop").exits(0);

    let log = project.run("ralph log 1").exits(0).omits("tool_result").omits("\u{1b}");
    assert_has(&log.text, &["[Write] src/part_1.txt\n  failed:\n    2 failed", "Worked."]);
    project.run("ralph log").prints("Call 2, for loop 2").omits("failed");
    project.run("ralph log 1 --raw").prints(r#"{"type":"user","#);
    project.run("ralph log 3").exits(1).prints("has made 2 calls");
}

#[test]
fn a_task_keeps_its_id_through_edits_before_and_after_a_run() {
    let project = Project::new(2, &[task()]);
    let ids = || column(&project.run("ralph tasks --json").json()["tasks"], "id");
    assert_eq!(ids(), json!(["1", "2"]));
    project.write(PLAN, "- [ ] Colours\n- [ ] Part 2\n- [ ] Part 1\n");
    project.run("ralph-loop -m 1").exits(4);
    project.write(PLAN, "- [ ] Part 1\n- [ ] Sounds\n- [x] Colours\n- [ ] Part 2, by day\n");

    assert_eq!(column(&project.status()["incomplete"], "id"), json!(["1", "4", "2"]));
    assert_eq!(ids(), json!(["1", "4", "3", "2"]));
}
