//! What the agent is sent, and what people and scripts get to read.

use serde_json::{Value, json};

use crate::scratch::*;

#[test]
fn a_run_tells_each_loop_and_leaves_state_files_that_git_does_not_see() {
    let scratch = Scratch::new(2, &[task()]);
    let ran = scratch
        .run("ralph-loop -Verbose")
        .exits(0)
        .says("Loop 2: 1 file +1 -0 | tasks 2/2 | no gates | $0.25")
        .says("Nothing was tested");
    assert!(
        !ran.says("confidence 60")
            .says("Total: 2 loops")
            .says("ralph diff --all")
            .text
            .contains(['\x1b', '\r'])
    );
    let status = scratch.status();
    let summary = json!([
        status["state"],
        status["loop"],
        status["pid"],
        status["tasks"]["done"],
        status["calls"],
        status["cost_usd"]
    ]);
    assert_eq!(
        summary,
        json!(["complete", 2, null, 2, {"last_hour": 2, "last_five_hours": 2}, 0.5])
    );
    let view: serde_json::Value =
        serde_json::from_str(&scratch.read(".ralph_status.json")).unwrap();
    let printed = &status;
    assert!(
        view["state"] == "complete"
            && view.as_object().unwrap().iter().all(|(name, value)| printed[name] == *value)
    );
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
        assert!(!scratch.read(name).trim().is_empty(), "{name}");
    }
    if cfg!(feature = "git-tests") {
        assert_eq!(scratch.git("status --porcelain"), " M @fix_plan.md\n?? src/\n");
    }
    scratch.run("ralph-loop -Status").exits(0).says("plan finished +60");
}

#[test]
fn a_dry_run_shows_the_command_and_prompt_and_changes_nothing() {
    let scratch = Scratch::plain(1, &[task()]);
    std::fs::remove_file(scratch.project.join(".ralph_config.json")).unwrap();
    scratch.write("PROMPT.md", "- [ ] Not a task\n");
    let ran = scratch
        .run("ralph-loop --dry-run --model haiku --gate ./check --allowed-tools Bash(docker~*)")
        .exits(0);
    ran.says("--model haiku")
        .says("Bash(./check *),Bash(docker *)")
        .says("Open tasks (1):\n- Part 1")
        .says("Nobody can answer questions");
    assert!(
        scratch.calls() == 0
            && !scratch.has(".ralph_config.json")
            && !scratch.home.join("state").exists()
    );
    scratch.run("ralph-loop --dry-run --skip-permissions").says("--dangerously-skip-permissions");
}

#[test]
fn each_source_of_settings_beats_the_one_below() {
    let scratch = Scratch::plain(9, &[task()]);
    put(
        &scratch.home.join(".ralph/config.json"),
        r#"{"max_loops": 1, "max_calls_per_hour": 77, "loop_delay_seconds": 0}"#,
    );
    std::fs::remove_file(scratch.project.join(".ralph_config.json")).unwrap();
    scratch.run("ralph-loop -MaxLoops 2").exits(4).says("ralph-loop --max-loops 2 --resume");
    let written: Value = serde_json::from_str(&scratch.read(".ralph_config.json")).unwrap();
    assert_eq!(json!([written["max_loops"], written["loop_timeout_seconds"]]), json!([null, 900]));
    scratch.configure(json!({"max_loops": 3, "model": "haiku"}));
    let shown = scratch
        .spawn(scratch.prepare("ralph config --json").env("RALPH_MAX_LOOPS", "4"))
        .finish()
        .json();
    assert_eq!(shown["max_loops"], json!({"value": 4, "source": "RALPH_MAX_LOOPS"}));
    assert_eq!(shown["model"]["source"], ".ralph_config.json, line 3");
    assert!(
        shown["max_calls_per_hour"]["source"].as_str().unwrap().ends_with("config.json, line 1")
    );
}

#[test]
fn tasks_are_listed_with_the_optional_headings_in_force() {
    let scratch = Scratch::plain(0, &[]);
    scratch.write("todo.md", "- [x] a\n## Someday\n- [ ] b\n");
    scratch.run("ralph tasks --plan todo.md").exits(0).says("1 required and open");
    scratch.configure(json!({"optional_headings": ["someday"]}));
    let listed = scratch.run("ralph tasks --json --plan todo.md").json();
    assert_eq!(
        listed["tasks"][1],
        json!({"id": "2", "title": "b", "done": false, "required": false, "section": "Someday", "line": 3})
    );
}

#[test]
fn a_denial_names_its_setting_and_the_breaker_warns_then_opens() {
    let denial = json!([{"tool_name": "Bash", "tool_input": {"command": "docker ps"}}]);
    let scratch =
        Scratch::new(1, &[json!([result(json!({"result": "", "permission_denials": denial}))])]);
    scratch
        .run("ralph-loop")
        .exits(3)
        .says("add \"Bash(docker *)\" to allowed_tools")
        .says("ralph-loop --allowed-tools 'Bash(docker *)'");
    assert!(
        scratch.call(2).contains("Circuit breaker warning")
            && !scratch.call(1).contains("Circuit breaker warning")
    );
    scratch.run("ralph-loop --new").exits(3);
    scratch.run("ralph-loop -CircuitStatus").exits(0).says("HALF_OPEN -> OPEN");
    scratch.run("ralph-loop -NoCircuitBreaker -m 1").exits(4);
    scratch.run("ralph-loop -ResetCircuit").exits(0);
    assert_eq!((scratch.calls(), &scratch.status()["circuit"]["state"]), (3, &json!("CLOSED")));
}

#[test]
fn nothing_that_an_agent_writes_can_drive_the_terminal() {
    let escape = "\u{1b}]0;x\u{7}\u{1b}[2J\u{9b}1m";
    let block = format!("---RALPH_STATUS---\nSTATUS: BLOCKED\nRECOMMENDATION: a{escape}b");
    let call = json!([{"say": escape}, {"write": [PLAN, format!("- [ ] Part 1 {escape}\n")]}, {"write": ["f", escape]}, result(json!({"result": block}))]);
    let scratch = Scratch::new(1, &[call]);
    for line in [
        "ralph-loop -v",
        "ralph status",
        "ralph tasks",
        "ralph diff 1",
        "ralph-loop --dry-run",
        "ralph-loop -CircuitStatus",
    ] {
        let text = scratch.run(line).text;
        assert!(
            text.len() > 20 && !text.contains(['\u{1b}', '\u{7}', '\u{9b}']),
            "{line}: {text:?}"
        );
    }
}

#[test]
fn old_loop_logs_are_pruned_and_the_users_logs_are_not() {
    let scratch = Scratch::new(3, &[task_after(&[json!({"print": [b"noise\n", 120_000]})])]);
    scratch.configure(json!({"max_log_mb": 1}));
    scratch.write("logs/loop_1_mine.log", "mine");
    scratch.run("ralph-loop").exits(0);
    let names = std::fs::read_dir(scratch.project.join("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut loops: Vec<_> =
        names.filter(|name| name.starts_with("loop_")).map(|name| name[..8].to_owned()).collect();
    loops.sort();
    assert_eq!(loops, ["loop_1_m", "loop_3_2"]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_bounded_for_300_mb_in_one_line_or_of_no_encoding() {
    let mut binary_line = vec![0xff_u8; 7 << 20];
    (binary_line[0], binary_line[(7 << 20) - 1]) = (b'{', b'\n');
    let floods = [
        json!([{"print": [vec![b'x'; 1000], 300_000]}, {"print": [b"\n", 1]}]),
        json!([{"print": [binary_line, 43]}]),
    ];
    for flood in floods {
        let scratch = Scratch::new(2, &[task_after(flood.as_array().unwrap())]);
        let run = scratch.start("ralph-loop --max-calls-per-hour 1");
        scratch.await_state("waiting");
        let about = std::fs::read_to_string(format!("/proc/{}/status", run.child.id())).unwrap();
        let peak_kb: u64 = about
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(peak_kb < 64 << 10, "{peak_kb} kB");
        assert_eq!(scratch.status()["cost_usd"], 0.25, "the result after the flood was read");
    }
}

#[cfg(unix)]
#[test]
fn logs_and_reports_are_private_and_the_users_files_beside_them_are_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new(1, &[task()]);
    let earlier = [
        "logs/ralph.log",
        "logs/analysis.ralph-old.log",
        "logs/loop_1_2026-01-02_03-04-05.log",
        ".ralph/reports/2026-01-02_03-04-05_run-1.md",
        ".ralph_status.json",
    ];
    let users = ["logs/server.log", ".ralph/reports/my-notes.md"];
    for name in earlier.iter().chain(&users) {
        scratch.write(name, "old\n");
        std::fs::set_permissions(scratch.project.join(name), PermissionsExt::from_mode(0o644))
            .unwrap();
    }
    let line = format!("umask 022; exec '{RALPH}' run");
    scratch.spawn(scratch.command("sh").args(["-c", &line])).finish().exits(0);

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
        for entry in std::fs::read_dir(scratch.project.join(folder)).unwrap() {
            names.push(format!("{folder}/{}", entry.unwrap().file_name().display()));
        }
    }
    for name in names {
        let mode = scratch.project.join(&name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if users.contains(&&*name) { 0o644 } else { 0o600 }, "{name}");
    }
}

#[cfg(unix)]
#[test]
fn logs_and_the_report_do_not_make_a_moved_folder_again() {
    let scratch = Scratch::plain(2, &[task()]);
    // The run waits after its first call, so only its logs and its report are written after the move.
    let run = scratch.start("ralph-loop --max-calls-per-hour 1");
    scratch.await_state("waiting");
    std::fs::rename(&scratch.project, scratch.outside("moved")).unwrap();
    run.signal("TERM");
    run.finish().says("there is no report");
    assert!(!scratch.project.exists());
}
