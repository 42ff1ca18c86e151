//! What the agent is sent, and what people and scripts get to read.

use serde_json::{Value, json};

use crate::scratch::*;

#[test]
fn a_run_prints_each_loop_and_leaves_state_files_that_git_does_not_see() {
    let project = Project::new(2, &[task()]);
    let output = project
        .run("ralph-loop -Verbose")
        .exits(0)
        .prints("Loop 2: 1 file +1 -0 | tasks 2/2 | no gates | $0.25")
        .prints("Nothing was tested");
    output
        .prints("confidence 60")
        .prints("Total: 2 loops")
        .prints("ralph diff --all")
        .omits("\x1b")
        .omits("\r");
    let status = project.status();
    let summary = pick(&status, &["state", "loop", "pid", "tasks/done", "calls", "cost_usd"]);
    assert_eq!(
        summary,
        json!(["complete", 2, null, 2, {"last_hour": 2, "last_five_hours": 2}, 0.5])
    );
    let view: Value = serde_json::from_str(&project.read(".ralph_status.json")).unwrap();

    assert_eq!(view["state"], "complete");
    assert!(view.as_object().unwrap().iter().all(|(name, value)| status[name] == *value));
    for name in [
        ".exit_signals.json",
        ".circuit_breaker_state",
        ".circuit_breaker_history",
        ".call_count",
        ".call_timestamp",
        ".five_hour_calls.json",
        ".claude_progress.json",
        "logs/ralph.log",
        "logs/analysis.log",
        "logs/circuit_breaker.log",
    ] {
        assert!(!project.read(name).trim().is_empty(), "{name}");
    }
    if cfg!(feature = "git-tests") {
        assert_eq!(project.git("status --porcelain"), " M @fix_plan.md\n?? src/\n");
    }
    project.run("ralph-loop -Status").exits(0).prints("plan finished +60");
}

#[test]
fn a_dry_run_shows_the_command_and_prompt_and_changes_nothing() {
    let project = Project::no_git(1, &[task()]);
    std::fs::remove_file(project.root.join(".ralph_config.json")).unwrap();
    project.write("PROMPT.md", "- [ ] Not a task\n");
    let output = project
        .run("ralph-loop --dry-run --model haiku --gate ./check --allowed-tools Bash(docker~*)")
        .exits(0);
    output
        .prints("--model haiku")
        .prints("Bash(./check *),Bash(docker *)")
        .prints("Open tasks (1):\n- Part 1")
        .prints("Nobody is watching");
    assert_eq!(project.calls(), 0);
    assert!(!project.has(".ralph_config.json") && !project.home.join("state").exists());
    project.run("ralph-loop --dry-run --skip-permissions").prints("--dangerously-skip-permissions");
}

#[test]
fn each_source_of_settings_overrides_the_one_below() {
    let project = Project::no_git(9, &[task()]);
    write_file(
        &project.home.join(".ralph/config.json"),
        r#"{"max_loops": 1, "max_calls_per_hour": 77, "loop_delay_seconds": 0}"#,
    );
    std::fs::remove_file(project.root.join(".ralph_config.json")).unwrap();
    project.run("ralph-loop -MaxLoops 2").exits(4).prints("ralph-loop --max-loops 2 --resume");
    let written: Value = serde_json::from_str(&project.read(".ralph_config.json")).unwrap();
    assert_eq!(json!([written["max_loops"], written["loop_timeout_seconds"]]), json!([null, 900]));
    project.configure(json!({"max_loops": 3, "model": "haiku"}));
    let shown = project.run_with("ralph config --json", "RALPH_MAX_LOOPS", "4").json();
    assert_eq!(shown["max_loops"], json!({"value": 4, "source": "RALPH_MAX_LOOPS"}));
    assert_eq!(shown["model"]["source"], ".ralph_config.json, line 3");
    assert!(
        shown["max_calls_per_hour"]["source"].as_str().unwrap().ends_with("config.json, line 1")
    );
}

#[test]
fn tasks_are_listed_with_the_optional_headings_in_force() {
    let project = Project::no_git(0, &[]);
    project.write("todo.md", "- [x] a\n## Someday\n- [ ] b\n");
    project.run("ralph tasks --plan todo.md").exits(0).prints("1 required and open");
    project.configure(json!({"optional_headings": ["someday"]}));
    let listed = project.run("ralph tasks --json --plan todo.md").json();
    assert_eq!(
        listed["tasks"][1],
        json!({"id": "2", "title": "b", "done": false, "required": false, "section": "Someday", "line": 3,
            "gate": null, "proof": [], "proof_is_weak": false})
    );
}

#[test]
fn a_denial_names_its_setting_and_the_breaker_warns_then_opens() {
    let denial = json!([{"tool_name": "Bash", "tool_input": {"command": "docker ps"}}]);
    let project =
        Project::new(1, &[json!([result(json!({"result": "", "permission_denials": denial}))])]);
    project
        .run("ralph-loop")
        .exits(3)
        .prints("add \"Bash(docker *)\" to allowed_tools")
        .prints("ralph-loop --allowed-tools 'Bash(docker *)'");
    assert_has(&project.call(2), &["Circuit breaker warning"]);
    assert_lacks(&project.call(1), "Circuit breaker warning");
    project.run("ralph-loop --new").exits(3);
    project.run("ralph-loop -CircuitStatus").exits(0).prints("HALF_OPEN -> OPEN");
    project.run("ralph-loop -NoCircuitBreaker -m 1").exits(4);
    project.run("ralph-loop -ResetCircuit").exits(0);
    assert_eq!((project.calls(), &project.status()["circuit"]["state"]), (3, &json!("CLOSED")));
}

#[test]
fn nothing_that_an_agent_writes_can_send_escape_codes_to_the_terminal() {
    let escape = "\u{1b}]0;x\u{7}\u{1b}[2J\u{9b}1m";
    let block = format!("---RALPH_STATUS---\nSTATUS: BLOCKED\nRECOMMENDATION: a{escape}b");
    let call = json!([{"say": escape}, {"write": [PLAN, format!("- [ ] Part 1 {escape}\n")]}, {"write": ["f", escape]}, result(json!({"result": block}))]);
    let project = Project::new(1, &[call]);
    for line in [
        "ralph-loop -v",
        "ralph status",
        "ralph tasks",
        "ralph diff 1",
        "ralph-loop --dry-run",
        "ralph-loop -CircuitStatus",
    ] {
        let text = project.run(line).text;
        assert!(
            text.len() > 20 && !text.contains(['\u{1b}', '\u{7}', '\u{9b}']),
            "{line}: {text:?}"
        );
    }
}

#[test]
fn old_loop_logs_are_pruned_and_the_users_logs_are_not() {
    let project = Project::new(3, &[task_after(&[json!({"print": [b"noise\n", 120_000]})])]);
    project.configure(json!({"max_log_mb": 1}));
    project.write("logs/loop_1_mine.log", "mine");
    project.run("ralph-loop").exits(0);
    let names = std::fs::read_dir(project.root.join("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut loops: Vec<_> =
        names.filter(|name| name.starts_with("loop_")).map(|name| name[..8].to_owned()).collect();
    loops.sort();
    assert_eq!(loops, ["loop_1_m", "loop_3_2"]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_bounded_for_300_mb_in_one_line_or_of_invalid_utf8() {
    let mut binary_line = vec![0xff_u8; 7 << 20];
    (binary_line[0], binary_line[(7 << 20) - 1]) = (b'{', b'\n');
    let floods = [
        json!([{"print": [vec![b'x'; 1000], 300_000]}, {"print": [b"\n", 1]}]),
        json!([{"print": [binary_line, 43]}]),
    ];
    for flood in floods {
        let project = Project::new(2, &[task_after(flood.as_array().unwrap())]);
        let run = project.start("ralph-loop --max-calls-per-hour 1");
        project.await_state("waiting");
        let peak_kb = proc_status(run.child.id(), "VmHWM:");
        assert!(peak_kb < 64 << 10, "{peak_kb} kB");
        assert_eq!(project.status()["cost_usd"], 0.25, "the result after the flood was read");
    }
}

#[cfg(unix)]
#[test]
fn logs_and_reports_are_private_and_the_users_files_in_their_folders_are_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new(1, &[task()]);
    let earlier = [
        "logs/ralph.log",
        "logs/analysis.ralph-old.log",
        "logs/loop_1_2026-01-02_03-04-05.log",
        ".ralph/reports/2026-01-02_03-04-05_run-1.md",
        ".ralph_status.json",
    ];
    let users = ["logs/server.log", ".ralph/reports/my-notes.md"];
    for name in earlier.iter().chain(&users) {
        project.write(name, "old\n");
        set_mode(&project.root.join(name), 0o644);
    }
    let line = format!("umask 022; exec '{RALPH}' run");
    project.run_command(project.command("sh").args(["-c", &line])).exits(0);

    let mut names = [
        ".ralph_status.json",
        ".exit_signals.json",
        ".circuit_breaker_state",
        ".circuit_breaker_history",
        ".claude_progress.json",
    ]
    .map(str::to_owned)
    .to_vec();
    for folder in ["logs", ".ralph/reports"] {
        for entry in std::fs::read_dir(project.root.join(folder)).unwrap() {
            names.push(format!("{folder}/{}", entry.unwrap().file_name().display()));
        }
    }
    for name in names {
        let mode = project.root.join(&name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if users.contains(&&*name) { 0o644 } else { 0o600 }, "{name}");
    }
}

#[cfg(unix)]
#[test]
fn logs_and_the_report_do_not_recreate_a_moved_folder() {
    let project = Project::no_git(2, &[task()]);
    // The run waits after its first call, so only its logs and its report are written after the move.
    let run = project.start("ralph-loop --max-calls-per-hour 1");
    project.await_state("waiting");
    std::fs::rename(&project.root, project.outside("moved")).unwrap();
    run.signal("TERM");
    run.finish().prints("there is no report");
    assert!(!project.root.exists());
}
