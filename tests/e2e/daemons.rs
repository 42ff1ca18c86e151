//! A guardian of a git command ends what the command left running, but not git's shared daemons.

use std::process::Stdio;

use serde_json::json;

use crate::scratch::*;

const SPARING: &str = "RALPH_CHILD_OF_test=0.spares-daemons";
const NOT_SPARING: &str = "RALPH_CHILD_OF_test=0.";

/// Starts git's real credential cache, which then holds a made-up password, and an orphan.
fn start_daemon_and_orphan(project: &Project) -> String {
    let socket = project.outside("cache/socket");
    format!(
        "printf 'protocol=https\\nhost=example.invalid\\nusername=a\\npassword=b\\n' | \
         git credential-cache --timeout=120 --socket='{}' store; \
         ('{AGENT}' hold ../orphan &); '{AGENT}' await ../orphan.held",
        socket.display()
    )
}

/// Ends the daemon, and returns whether it was still running.
fn end_daemon(project: &Project) -> bool {
    let socket = project.outside("cache/socket");
    let was_alive = std::os::unix::net::UnixStream::connect(&socket).is_ok();
    project.git(&format!("credential-cache --socket={} exit", socket.display()));
    was_alive
}

fn guard(project: &Project, mark: &str, script: &str) -> Running {
    let mut command = project.command(RALPH);
    command.args(["__guard", mark, "100", "", "", "", "sh", "-c", script]).stdin(Stdio::piped());
    project.spawn(&mut command)
}

#[test]
fn a_daemon_is_spared_only_on_request_and_an_orphan_never() {
    for (mark, is_spared) in [(SPARING, true), (NOT_SPARING, false)] {
        let project = Project::empty();
        guard(&project, mark, &start_daemon_and_orphan(&project)).finish().exits(0);
        assert_eq!(end_daemon(&project), is_spared, "{mark}");
        assert!(!project.orphan_is_alive());
    }
}

#[test]
fn a_stop_interrupts_the_command_and_spares_the_daemon_in_its_group() {
    let project = Project::empty();
    let script = format!(
        "trap 'exit 7' INT; {}; touch ../ready; while :; do sleep 0.1; done",
        start_daemon_and_orphan(&project)
    );
    let mut guardian = guard(&project, SPARING, &script);
    eventually("the command is under way", || project.outside("ready").exists());
    drop(guardian.child.stdin.take());
    guardian.finish().exits(7);
    assert!(end_daemon(&project));
    assert!(!project.orphan_is_alive());
}

#[test]
fn the_next_start_spares_the_daemon_of_a_git_command_too() {
    for (value, is_spared) in [("9.spares-daemons", true), ("9.", false)] {
        let project = Project::new(1, &[json!([hang()]), task()]);
        let killed = project.start("ralph-loop");
        eventually("the agent is called", || project.calls() == 1);
        drop(killed);
        let start = project.events("started").remove(0);
        let marker = start["marker"].as_str().unwrap();
        // As if a command of the killed start had left these, and its guardian were gone too.
        let mut command = project.command("sh");
        command.args(["-c", &start_daemon_and_orphan(&project)]);
        project.run_command(command.env(format!("RALPH_CHILD_OF_{marker}"), value)).exits(0);

        project.run("ralph-loop").exits(0);
        assert_eq!(end_daemon(&project), is_spared, "{value}");
        assert!(!project.orphan_is_alive());
    }
}
