//! Steering a run from another terminal.

use serde_json::json;

use crate::scratch::*;

/// A task that waits until the test calls `release`.
fn waiting_task() -> serde_json::Value {
    task_after(&[json!({"run": [AGENT, "await", "../go"]})])
}

fn release(project: &Project) {
    write_file(&project.outside("go"), "");
}

#[test]
fn a_background_run_detaches_and_stops_after_its_loop() {
    let project = Project::new(3, &[waiting_task()]);
    let started = project.prepare("ralph-loop --background").output().unwrap();
    assert!(String::from_utf8_lossy(&started.stdout).contains("Running in the background"));
    assert_eq!(project.status()["state"], "running");
    project.run("ralph-loop --background").exits(1).prints("another run holds");
    project.run("ralph stop").exits(0).prints("after this loop");
    release(&project);
    project.await_state("interrupted");
    assert_eq!((project.calls(), &project.status()["loop"]), (1, &json!(1)));
}

#[test]
fn a_background_start_that_fails_says_so() {
    let project = Project::new(1, &[task()]);
    project.write("PROMPT.md", "");
    project.run("ralph-loop --background").exits(1).prints("PROMPT.md is empty");
}

#[test]
fn stop_now_does_not_wait_for_the_loop_or_affect_the_next_start() {
    let project = Project::new(1, &[json!([orphan(), hang()]), task()]);
    let run = project.start("ralph-loop");
    project.await_orphan();
    project.run("ralph stop --now").exits(0).prints("Stopped");
    assert!(!project.orphan_is_alive());
    run.finish().exits(130);
    project.run("ralph stop").exits(0).prints("No run");
    project.run("ralph pause").exits(1);
    project.run("ralph-loop").exits(0);
}

#[test]
fn edits_in_a_pause_are_the_users_and_a_note_goes_into_one_prompt() {
    let project = Project::new(5, &[waiting_task(), idle(), task()]);
    project.run("ralph say Early~note").exits(0).prints("kept for the next");
    let run = project.start("ralph-loop");
    eventually("the first call", || project.calls() == 1);
    project.run("ralph pause").exits(0).prints("after this loop");
    project.run("ralph say Use tabs").exits(0);
    release(&project);
    project.await_state("paused");
    project.write(PLAN, "- [x] Part 1\n- [ ] Part 5\n");
    project.write("mine.txt", "the user's");
    project.run("ralph resume").exits(0);
    run.finish().exits(0);
    assert_eq!(project.per_call("progress"), json!([true, false, true]));
    let holds = |note| [1, 2, 3].map(|call| project.call(call).contains(note));
    assert_eq!(
        [holds("Early note"), holds("Use tabs")],
        [[true, false, false], [false, true, false]]
    );
}

#[test]
fn a_run_is_reached_from_a_subfolder_and_a_resume_cancels_a_stop() {
    let project = Project::new(2, &[waiting_task()]);
    project.write("docs/a", "");
    let run = project.start("ralph-loop");
    eventually("the first call", || project.calls() == 1);
    project.run_in("docs", "ralph stop").prints("after this loop");
    project.run("ralph resume").exits(0);
    release(&project);
    run.finish().exits(0);
}

#[test]
fn the_breaker_is_shown_and_reset_from_a_subfolder() {
    let project = Project::new(1, &[idle()]);
    project.run("ralph-loop").exits(3);
    project.write("src/main.txt", "");
    let from_src = |line| project.run_in("src", line).exits(0);
    from_src("ralph-loop --status").prints("the circuit breaker is open");
    from_src("ralph-loop --circuit-status").prints("OPEN");
    from_src("ralph-loop --reset-circuit").prints("was OPEN, and is now CLOSED. Start the loop in");
    let status = project.status();
    assert_eq!(status["circuit"]["state"], "CLOSED");
    assert!(status["reason"].as_str().unwrap().contains("has been reset"), "{status}");
}

#[test]
fn learnings_and_kept_notes_reach_every_later_prompt_and_outlast_a_run() {
    let block = "---RALPH_STATUS---\nLEARNINGS: Set TZ\nLEARNINGS: none\n---END_RALPH_STATUS---";
    let project =
        Project::new(4, &[json!([work(), tick(), result(json!({"result": block}))]), task()]);
    project.run("ralph say --keep Use~SQLite").exits(0);
    project.run("ralph say --keep Use~tabs").exits(0);
    project.run("ralph-loop -m 2").exits(4);
    assert_has(&project.call(2), &["learned:\n- Set TZ\n\n", "Use SQLite", "Use tabs"]);
    assert_eq!(project.status()["learnings"], json!(["Set TZ"]));

    project.run("ralph say --remove 3").exits(1).prints("--list");
    project.run("ralph say --remove 1").exits(0).prints("Use SQLite");
    project.run("ralph say --list").prints("1  Use tabs");
    project.run("ralph-loop -m 1").exits(4);
    assert_has(&project.call(3), &["Set TZ", "Use tabs"]);
    assert_lacks(&project.call(3), "SQLite");

    project.run("ralph-loop --new").exits(0);
    assert_has(&project.call(4), &["Use tabs"]);
    assert_lacks(&project.call(4), "Set TZ");
}
