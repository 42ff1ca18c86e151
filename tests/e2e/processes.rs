//! No process outlives its loop, or Ralph. The test's orphan has its own session, and keeps the
//! agent's output open.

use serde_json::json;

use crate::scratch::*;

#[test]
fn a_timeout_ends_the_whole_tree_and_the_work_still_counts() {
    let project = Project::new(1, &[json!([work(), tick(), orphan(), hang()])]);
    project.run("ralph-loop -LoopTimeout 3").exits(0);
    assert_eq!(project.events("call_ended")[0]["report"]["outcome"], "timed_out");
    assert_eq!(project.status()["calls_of_unknown_cost"], 1);
    assert!(!project.orphan_is_alive());
}

#[test]
fn a_server_left_running_does_not_hold_up_the_loop() {
    let project = Project::new(1, &[task_after(&[orphan()])]);
    project.run("ralph-loop").exits(0);
    assert!(!project.orphan_is_alive());
}

#[test]
fn an_agent_that_answers_and_stays_is_ended_and_its_answer_kept() {
    let project = Project::new(1, &[json!([work(), tick(), answer(true), hang()])]);
    project.run("ralph-loop").exits(0);
    assert_eq!(project.events("call_ended")[0]["report"]["outcome"], "answered");
    assert_eq!(project.status()["cost_usd"], 0.25);
}

#[test]
fn a_gate_that_hangs_has_failed_and_is_ended() {
    let project = Project::new(1, &[task()]);
    project.configure(
        json!({"gates": [format!("\"{AGENT}\" hold ../orphan")], "gate_timeout_seconds": 2}),
    );
    project.run("ralph-loop -m 1").exits(4).prints("timed out after 2s");
    assert!(!project.orphan_is_alive());
}

#[test]
fn killing_ralph_ends_the_agents_tree() {
    let project =
        Project::new(1, &[json!([work(), orphan(), hang()]), json!([tick(), answer(true)])]);
    let run = project.start("ralph-loop");
    project.await_orphan();
    // On Windows the run is the shim's child.
    let pid = if cfg!(windows) { project.status()["pid"].clone() } else { json!(run.child.id()) };
    project
        .run("ralph-loop")
        .exits(1)
        .prints(&format!("another run holds this project (process {pid}"));
    drop(run);
    eventually("the orphan is gone", || !project.orphan_is_alive());
    assert_eq!(project.status()["state"], "interrupted");
    project.run("ralph-loop").exits(0);
    assert_eq!(project.status()["run"], 1);
}

#[cfg(unix)]
#[test]
fn a_gate_that_ignores_signals_and_hides_its_parentage_is_ended_by_force() {
    let project = Project::new(1, &[task()]);
    let gate = format!("trap '' INT TERM; (\"{AGENT}\" hold ../orphan &); sleep 300");
    project.configure(json!({"gates": [gate], "gate_timeout_seconds": 2}));
    project.run("ralph-loop -m 1").exits(4).prints("timed out");
    assert!(!project.orphan_is_alive());
}

/// Starts the command as a terminal would. An ignored signal is inherited, so under `nohup` or in
/// a background job it would otherwise be ignored by Ralph too.
#[cfg(unix)]
#[allow(unsafe_code)]
fn start_with_default_signals(project: &Project, line: &str) -> Running {
    use std::os::unix::process::CommandExt;

    let mut command = project.prepare(line);
    // SAFETY: `signal` neither allocates nor takes a lock, so it may be called after a fork.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    project.spawn(&mut command)
}

#[cfg(unix)]
#[test]
fn each_signal_ends_the_run_cleanly_in_a_call_and_in_a_wait() {
    for name in ["INT", "TERM", "HUP"] {
        let project = Project::new(2, &[json!([work(), orphan(), hang()])]);
        let run = start_with_default_signals(&project, "ralph-loop");
        project.await_orphan();
        run.signal(name);
        run.finish().exits(130);
        let call = &project.report()["calls"][0];
        assert_eq!(json!([call["is_loop"], call["files"]]), json!([false, 1]));
        assert!(!project.orphan_is_alive());
        let run = start_with_default_signals(&project, "ralph-loop -MaxCallsPerHour 1");
        project.await_state("waiting");
        run.signal(name);
        run.finish().exits(130);
    }
}

#[cfg(unix)]
#[test]
fn under_nohup_a_closed_terminal_does_not_end_the_run() {
    let project = Project::new(2, &[task()]);
    let run =
        project.spawn(project.command("nohup").args([RALPH, "run", "--max-calls-per-hour=1"]));
    project.await_state("waiting");
    run.signal("HUP");
    project.run("ralph pause").exits(0);
    project.await_state("paused");
}

#[cfg(target_os = "linux")]
#[test]
fn what_outlives_both_ralph_and_its_guardian_is_ended_by_the_next_start() {
    let parent = |pid| proc_status(pid, "PPid:");
    let project = Project::new(1, &[json!([orphan(), hang()]), task()]);
    let run = project.start("ralph-loop");
    let guardian = parent(parent(project.await_orphan()));
    assert_eq!(parent(guardian), run.child.id());
    run.signal("STOP");
    signal(guardian, "KILL");
    drop(run);
    assert!(project.orphan_is_alive());
    project.run("ralph-loop").exits(0).prints("which had outlived it");
    assert!(!project.orphan_is_alive());
}

#[cfg(target_os = "linux")]
#[test]
fn the_machine_is_kept_awake_for_as_long_as_ralph_lives() {
    let project = Project::no_git(1, &[json!([hang()])]);
    write_script(
        &project.outside("bin/systemd-inhibit"),
        "echo \"$1\" > ../held; read -r _; echo > ../released",
    );
    let run = project.spawn(
        project
            .prepare("ralph-loop")
            .env("PATH", project.outside("bin"))
            .env_remove("RALPH_KEEP_AWAKE"),
    );
    eventually("sleep is held off", || project.outside("held").exists());
    assert!(!project.outside("released").exists());
    drop(run);
    eventually("the hold is released", || project.outside("released").exists());
}

#[cfg(unix)]
#[test]
fn a_git_that_hangs_is_ended_by_a_stop_or_the_time_limit() {
    for (line, code) in [("ralph-loop --max-runtime 2", 4), ("ralph-loop", 130)] {
        let project = Project::new(2, &[task()]);
        project.write(".gitattributes", "src/* filter=slow\n");
        let filter = format!("\"{AGENT}\" hold ../orphan");
        project
            .run_command(project.command("git").args(["config", "filter.slow.clean", &filter]))
            .exits(0);
        let run = project.start(line);
        project.await_orphan();
        if code == 130 {
            project.run("ralph stop --now").exits(0);
        }
        run.finish().exits(code);
        eventually("the filter is gone", || !project.orphan_is_alive());
    }
}

#[cfg(unix)]
#[test]
fn output_that_nobody_reads_does_not_block_a_stop() {
    let chatter = vec![json!({"say": "word ".repeat(40)}); 3000];
    let project = Project::new(1, &[json!([chatter, vec![orphan(), hang()]].concat())]);
    let mut run =
        project.prepare("ralph-loop").stdout(std::process::Stdio::piped()).spawn().unwrap();
    project.await_orphan();
    signal(run.id(), "TERM");
    eventually("Ralph ends", || run.try_wait().unwrap().is_some());
    assert!(run.wait().unwrap().code() == Some(130) && !project.orphan_is_alive());
}
