//! No process outlives its loop, or Ralph. The stray runs in a session of its own and holds the pipe.

use serde_json::json;

use crate::scratch::*;

#[test]
fn a_timeout_ends_the_whole_tree_and_the_work_still_counts() {
    let scratch = Scratch::new(1, &[json!([work(), tick(), stray(), hang()])]);
    scratch.run("ralph-loop -LoopTimeout 3").exits(0);
    assert_eq!(scratch.events("call_ended")[0]["report"]["outcome"], "timed_out");
    assert_eq!(scratch.status()["calls_of_unknown_cost"], 1);
    assert!(!scratch.stray_is_alive());
}

#[test]
fn a_server_left_running_does_not_hold_up_the_loop() {
    let scratch = Scratch::new(1, &[task_after(&[stray()])]);
    scratch.run("ralph-loop").exits(0);
    assert!(!scratch.stray_is_alive());
}

#[test]
fn an_agent_that_answers_and_stays_is_ended_and_its_answer_kept() {
    let scratch = Scratch::new(1, &[json!([work(), tick(), answer(true), hang()])]);
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.events("call_ended")[0]["report"]["outcome"], "answered");
    assert_eq!(scratch.status()["cost_usd"], 0.25);
}

#[test]
fn a_gate_that_hangs_has_failed_and_is_ended() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.configure(
        json!({"gates": [format!("\"{AGENT}\" hold ../stray")], "gate_timeout_seconds": 2}),
    );
    scratch.run("ralph-loop -m 1").exits(4).says("timed out after 2s");
    assert!(!scratch.stray_is_alive());
}

#[test]
fn killing_ralph_ends_the_agents_tree() {
    let scratch =
        Scratch::new(1, &[json!([work(), stray(), hang()]), json!([tick(), answer(true)])]);
    let run = scratch.start("ralph-loop");
    scratch.await_stray();
    scratch
        .run("ralph-loop")
        .exits(1)
        .says(&format!("another run holds this project (process {}", run.child.id()));
    drop(run);
    eventually("the stray is gone", || !scratch.stray_is_alive());
    assert_eq!(scratch.status()["state"], "interrupted");
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.status()["run"], 1);
}

#[cfg(unix)]
#[test]
fn a_gate_that_ignores_signals_and_hides_its_parentage_is_ended_by_force() {
    let scratch = Scratch::new(1, &[task()]);
    let gate = format!("trap '' INT TERM; (\"{AGENT}\" hold ../stray &); sleep 300");
    scratch.configure(json!({"gates": [gate], "gate_timeout_seconds": 2}));
    scratch.run("ralph-loop -m 1").exits(4).says("timed out");
    assert!(!scratch.stray_is_alive());
}

/// Starts the command as a terminal would. An ignored signal is inherited, so under `nohup` or in
/// a background job it would otherwise be ignored by Ralph too.
#[cfg(unix)]
#[allow(unsafe_code)]
fn start_with_default_signals(scratch: &Scratch, line: &str) -> Running {
    use std::os::unix::process::CommandExt;

    let mut command = scratch.prepare(line);
    // SAFETY: `signal` neither allocates nor takes a lock, so it may be called after a fork.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    scratch.spawn(&mut command)
}

#[cfg(unix)]
#[test]
fn each_signal_ends_the_run_cleanly_in_a_call_and_in_a_wait() {
    for name in ["INT", "TERM", "HUP"] {
        let scratch = Scratch::new(2, &[json!([work(), stray(), hang()])]);
        let run = start_with_default_signals(&scratch, "ralph-loop");
        scratch.await_stray();
        run.signal(name);
        run.finish().exits(130);
        let call = &scratch.report()["calls"][0];
        assert_eq!(json!([call["is_loop"], call["files"]]), json!([false, 1]));
        assert!(!scratch.stray_is_alive());
        let run = start_with_default_signals(&scratch, "ralph-loop -MaxCallsPerHour 1");
        scratch.await_state("waiting");
        run.signal(name);
        run.finish().exits(130);
    }
}

#[cfg(unix)]
#[test]
fn under_nohup_a_closed_terminal_does_not_end_the_run() {
    let scratch = Scratch::new(2, &[task()]);
    let run =
        scratch.spawn(scratch.command("nohup").args([RALPH, "run", "--max-calls-per-hour=1"]));
    scratch.await_state("waiting");
    run.signal("HUP");
    scratch.run("ralph pause").exits(0);
    scratch.await_state("paused");
}

#[cfg(target_os = "linux")]
#[test]
fn what_outlives_both_ralph_and_its_guardian_is_ended_by_the_next_start() {
    let parent = |pid: u32| -> u32 {
        let about = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        about.split("PPid:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let scratch = Scratch::new(1, &[json!([stray(), hang()]), task()]);
    let run = scratch.start("ralph-loop");
    let guardian = parent(parent(scratch.await_stray()));
    assert_eq!(parent(guardian), run.child.id());
    run.signal("STOP");
    signal(guardian, "KILL");
    drop(run);
    assert!(scratch.stray_is_alive());
    scratch.run("ralph-loop").exits(0).says("which had outlived it");
    assert!(!scratch.stray_is_alive());
}

#[cfg(target_os = "linux")]
#[test]
fn the_machine_is_kept_awake_for_as_long_as_ralph_lives() {
    let scratch = Scratch::plain(1, &[json!([hang()])]);
    let inhibit = scratch.outside("bin/systemd-inhibit");
    put(&inhibit, "#!/bin/sh\necho \"$1\" > ../held; read -r _; echo > ../released\n");
    std::fs::set_permissions(&inhibit, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let run = scratch.spawn(
        scratch
            .prepare("ralph-loop")
            .env("PATH", scratch.outside("bin"))
            .env_remove("RALPH_KEEP_AWAKE"),
    );
    eventually("sleep is held off", || scratch.outside("held").exists());
    assert!(!scratch.outside("released").exists());
    drop(run);
    eventually("the hold is released", || scratch.outside("released").exists());
}

#[cfg(unix)]
#[test]
fn a_git_that_hangs_does_not_outlast_a_stop_or_the_time_limit() {
    for (line, code) in [("ralph-loop --max-runtime 2", 4), ("ralph-loop", 130)] {
        let scratch = Scratch::new(2, &[task()]);
        scratch.write(".gitattributes", "src/* filter=slow\n");
        let filter = format!("\"{AGENT}\" hold ../stray");
        scratch
            .spawn(scratch.command("git").args(["config", "filter.slow.clean", &filter]))
            .finish()
            .exits(0);
        let run = scratch.start(line);
        scratch.await_stray();
        if code == 130 {
            scratch.run("ralph stop --now").exits(0);
        }
        run.finish().exits(code);
        eventually("the filter is gone", || !scratch.stray_is_alive());
    }
}

#[cfg(unix)]
#[test]
fn output_that_nobody_reads_does_not_stop_the_supervising() {
    let chatter = vec![json!({"say": "word ".repeat(40)}); 3000];
    let scratch = Scratch::new(1, &[json!([chatter, vec![stray(), hang()]].concat())]);
    let mut run =
        scratch.prepare("ralph-loop").stdout(std::process::Stdio::piped()).spawn().unwrap();
    scratch.await_stray();
    signal(run.id(), "TERM");
    eventually("Ralph ends", || run.try_wait().unwrap().is_some());
    assert!(run.wait().unwrap().code() == Some(130) && !scratch.stray_is_alive());
}
