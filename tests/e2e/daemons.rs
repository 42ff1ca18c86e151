//! A guardian of a git command ends what the command left running, but not git's shared daemons.

use std::process::Stdio;

use serde_json::json;

use crate::scratch::*;

const SPARING: &str = "RALPH_CHILD_OF_test=0.spares-daemons";
const NOT_SPARING: &str = "RALPH_CHILD_OF_test=0.";

/// Starts git's real credential cache, which then holds a made-up password, and a stray.
fn start_daemon_and_stray(scratch: &Scratch) -> String {
    let socket = scratch.outside("cache/socket");
    format!(
        "printf 'protocol=https\\nhost=example.invalid\\nusername=a\\npassword=b\\n' | \
         git credential-cache --timeout=120 --socket='{}' store; \
         ('{AGENT}' hold ../stray &); '{AGENT}' await ../stray.held",
        socket.display()
    )
}

/// Says whether the daemon was still there, and ends it.
fn end_daemon(scratch: &Scratch) -> bool {
    let socket = scratch.outside("cache/socket");
    let was_alive = std::os::unix::net::UnixStream::connect(&socket).is_ok();
    scratch.git(&format!("credential-cache --socket={} exit", socket.display()));
    was_alive
}

fn guard(scratch: &Scratch, mark: &str, script: &str) -> Running {
    let mut command = scratch.command(RALPH);
    command.args(["__guard", mark, "100", "", "", "", "sh", "-c", script]).stdin(Stdio::piped());
    scratch.spawn(&mut command)
}

#[test]
fn a_daemon_is_spared_only_on_request_and_a_stray_never() {
    for (mark, is_spared) in [(SPARING, true), (NOT_SPARING, false)] {
        let scratch = Scratch::empty();
        guard(&scratch, mark, &start_daemon_and_stray(&scratch)).finish().exits(0);
        assert_eq!(end_daemon(&scratch), is_spared, "{mark}");
        assert!(!scratch.stray_is_alive());
    }
}

#[test]
fn a_stop_interrupts_the_command_and_spares_the_daemon_in_its_group() {
    let scratch = Scratch::empty();
    let script = format!(
        "trap 'exit 7' INT; {}; touch ../ready; while :; do sleep 0.1; done",
        start_daemon_and_stray(&scratch)
    );
    let mut guardian = guard(&scratch, SPARING, &script);
    eventually("the command is under way", || scratch.outside("ready").exists());
    drop(guardian.child.stdin.take());
    guardian.finish().exits(7);
    assert!(end_daemon(&scratch));
    assert!(!scratch.stray_is_alive());
}

#[test]
fn the_next_start_spares_the_daemon_of_a_git_command_too() {
    for (value, is_spared) in [("9.spares-daemons", true), ("9.", false)] {
        let scratch = Scratch::new(1, &[json!([hang()]), task()]);
        let killed = scratch.start("ralph-loop");
        eventually("the agent is called", || scratch.calls() == 1);
        drop(killed);
        let start = scratch.events("started").remove(0);
        let marker = start["marker"].as_str().unwrap();
        // As if a command of the killed start had left these, and its guardian were gone too.
        let mut command = scratch.command("sh");
        command.args(["-c", &start_daemon_and_stray(&scratch)]);
        scratch.spawn(command.env(format!("RALPH_CHILD_OF_{marker}"), value)).finish().exits(0);

        scratch.run("ralph-loop").exits(0);
        assert_eq!(end_daemon(&scratch), is_spared, "{value}");
        assert!(!scratch.stray_is_alive());
    }
}
