//! Steering a run from another terminal.

use serde_json::json;

use crate::scratch::*;

/// A task that takes until the test lets it go on.
fn held_task() -> serde_json::Value {
    task_after(&[json!({"run": [AGENT, "await", "../go"]})])
}

fn release(scratch: &Scratch) {
    put(&scratch.outside("go"), "");
}

#[test]
fn a_background_run_goes_on_alone_and_stops_after_its_loop() {
    let scratch = Scratch::new(3, &[held_task()]);
    let started = scratch.prepare("ralph-loop --background").output().unwrap();
    assert!(String::from_utf8_lossy(&started.stdout).contains("Running in the background"));
    assert_eq!(scratch.status()["state"], "running");
    scratch.run("ralph-loop --background").exits(1).says("another run holds");
    scratch.run("ralph stop").exits(0).says("after this loop");
    release(&scratch);
    scratch.await_state("interrupted");
    assert_eq!((scratch.calls(), &scratch.status()["loop"]), (1, &json!(1)));
}

#[test]
fn a_background_start_that_fails_says_so() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.write("PROMPT.md", "");
    scratch.run("ralph-loop --background").exits(1).says("PROMPT.md is empty");
}

#[test]
fn stop_now_does_not_wait_for_the_loop_or_linger_for_the_next_start() {
    let scratch = Scratch::new(1, &[json!([stray(), hang()]), task()]);
    let run = scratch.start("ralph-loop");
    scratch.await_stray();
    scratch.run("ralph stop --now").exits(0).says("Stopped");
    assert!(!scratch.stray_is_alive());
    run.finish().exits(130);
    scratch.run("ralph stop").exits(0).says("No run");
    scratch.run("ralph pause").exits(1);
    scratch.run("ralph-loop").exits(0);
}

#[test]
fn edits_in_a_pause_are_the_users_and_a_note_goes_into_one_prompt() {
    let scratch = Scratch::new(5, &[held_task(), idle(), task()]);
    scratch.run("ralph say Early~note").exits(0).says("kept for the next");
    let run = scratch.start("ralph-loop");
    eventually("the first call", || scratch.calls() == 1);
    scratch.run("ralph pause").exits(0).says("after this loop");
    scratch.run("ralph say Use tabs").exits(0);
    release(&scratch);
    scratch.await_state("paused");
    scratch.write(PLAN, "- [x] Part 1\n- [ ] Part 5\n");
    scratch.write("mine.txt", "the user's");
    scratch.run("ralph resume").exits(0);
    run.finish().exits(0);
    assert_eq!(scratch.per_call("progress"), json!([true, false, true]));
    let holds = |note| [1, 2, 3].map(|call| scratch.call(call).contains(note));
    assert_eq!(
        [holds("Early note"), holds("Use tabs")],
        [[true, false, false], [false, true, false]]
    );
}

#[test]
fn a_run_is_reached_from_a_subfolder_and_a_resume_takes_back_a_stop() {
    let scratch = Scratch::new(2, &[held_task()]);
    scratch.write("docs/a", "");
    let run = scratch.start("ralph-loop");
    eventually("the first call", || scratch.calls() == 1);
    scratch
        .spawn(scratch.prepare("ralph stop").current_dir(scratch.project.join("docs")))
        .finish()
        .says("after this loop");
    scratch.run("ralph resume").exits(0);
    release(&scratch);
    run.finish().exits(0);
}

#[test]
fn the_breaker_is_shown_and_reset_from_a_subfolder() {
    let scratch = Scratch::new(1, &[idle()]);
    scratch.run("ralph-loop").exits(3);
    scratch.write("src/main.txt", "");
    let from_src = |line| {
        scratch
            .spawn(scratch.prepare(line).current_dir(scratch.project.join("src")))
            .finish()
            .exits(0)
    };
    from_src("ralph-loop --status").says("the circuit breaker is open");
    from_src("ralph-loop --circuit-status").says("OPEN");
    from_src("ralph-loop --reset-circuit").says("was OPEN, and is now CLOSED. Start the loop in");
    let status = scratch.status();
    assert_eq!(status["circuit"]["state"], "CLOSED");
    assert!(status["reason"].as_str().unwrap().contains("has been reset"), "{status}");
}
