//! The real agent CLIs under `ralph-loop`, against a mock model. Linux only.
//!
//! `tests/real_cli/run` installs them and runs these. Every command goes through
//! `mock/with-mock-model`: an empty environment, a scratch home, a made-up key, and no network.

#![allow(clippy::unwrap_used)]

mod acp;
mod other_agents;
mod permissions;
mod planning_tools;
mod project;
mod sandbox;
mod second_opinion;
mod worktree;

use project::{Project, bash, eventually, finish, is_alive, write};
use serde_json::{Value, json};

/// One call that writes a file, ticks its task and commits, all with the default permissions.
fn task(name: &str) -> Value {
    let edit = json!({"file_path": "${cwd}/@fix_plan.md", "old_string": format!("[ ] Write {name}"), "new_string": format!("[x] Write {name}")});
    json!([
        write(name, "written\n"),
        {"tool": "Read", "input": {"file_path": "${cwd}/@fix_plan.md"}},
        {"tool": "Edit", "input": edit},
        bash(&format!("git add -A && git commit -m 'Write {name}'")),
        finish(name == "c.txt"),
    ])
}

#[test]
fn with_default_permissions_it_writes_commits_and_finishes_a_three_task_plan() {
    let project =
        Project::new(&["a.txt", "b.txt", "c.txt"], &["a.txt", "b.txt", "c.txt"].map(task));
    let output = project.run(&["ralph-loop", "-MaxLoops", "5"], 0);
    assert!(
        output.contains("Total: 3 loops")
            && output.contains("an API key")
            && !output.contains("denied"),
        "{output}"
    );
    assert_eq!(
        project.git("log --format=%s"),
        "Write c.txt\nWrite b.txt\nWrite a.txt\nSet up the project\n"
    );
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn a_red_gates_output_reaches_the_model_and_the_next_loop_fixes_it() {
    let mend = json!([write("fixed.txt", "yes\n"), bash("sh check.sh"), finish(true)]);
    let project = Project::new(&["c.txt"], &[task("c.txt"), mend]);
    let check = "test ! -f c.txt -o -f fixed.txt || { echo FAILED test_round$(echo ing); exit 1; }";
    project.write("check.sh", check);
    let output = project.run(&["ralph-loop", "--gate", "sh check.sh"], 0);
    assert!(
        output.contains("gate red")
            && output.contains("Total: 2 loops")
            && !output.contains("denied"),
        "{output}"
    );
    let told: Vec<_> = project
        .requests()
        .iter()
        .map(|request| request["body"].to_string().contains("FAILED test_rounding"))
        .collect();
    assert_eq!(told, [[false; 5].as_slice(), &[true; 3]].concat());
}

#[test]
fn a_destructive_git_verb_is_denied_and_the_suggested_rule_allows_it() {
    let stash = json!([bash("git stash"), finish(false)]);
    let project = Project::new(&["a.txt"], &[stash]);
    let output = project.run(&["ralph-loop", "-m", "1"], 4);
    assert!(output.contains("add \"Bash(git stash *)\" to allowed_tools"), "{output}");
    let output = project.run(&["ralph-loop", "-m", "1", "--allowed-tools", "Bash(git stash *)"], 4);
    assert!(output.contains("Bash git stash") && !output.contains("denied"), "{output}");
}

#[test]
fn a_usage_limit_is_waited_out() {
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": "${now+8}",
        "anthropic-ratelimit-unified-overage-status": "rejected",
        "retry-after": "7200",
    });
    let limit = json!([{"status": 429, "error": "rate_limit_error", "message": "Over the limit.", "headers": headers}]);
    let project = Project::new(&["c.txt"], &[limit, task("c.txt")])
        .with_env(&["ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=dummy"]);
    let output = project.run(&["ralph-loop", "-MaxLoops", "1"], 0);
    assert!(
        output.contains("subscription") && output.contains("Waiting") && output.contains("limit"),
        "{output}"
    );
    let times: Vec<_> =
        project.requests().iter().map(|request| request["time"].as_f64().unwrap()).collect();
    assert!(times[1] >= times[0].floor() + 8.0, "called before the reset: {times:?}");
}

#[test]
fn logged_out_stops_after_one_call() {
    let project = Project::new(&["a.txt"], &[task("a.txt")]).with_env(&["ANTHROPIC_API_KEY="]);
    let output = project.run(&["ralph-loop"], 1);
    assert!(output.contains("Cannot run: the agent is not logged in"), "{output}");
    assert_eq!((&project.status()["calls"]["last_hour"], project.requests().len()), (&json!(1), 0));
    assert!(project.run(&["ralph", "doctor"], 1).contains("Claude Code is not logged in"));
}

#[test]
fn a_bad_key_stops_after_one_call_without_sitting_out_the_clis_retries() {
    let project = Project::new(
        &["a.txt"],
        &[
            json!([{"status": 401, "error": "authentication_error", "message": "invalid x-api-key"}]),
        ],
    );
    let output = project.run(&["ralph-loop"], 1);
    assert!(output.contains("correct the API key") && project.requests().len() < 10, "{output}");
}

#[test]
fn the_cli_holds_to_what_is_left_of_the_budget() {
    let mut dear = bash("ls");
    (dear["usage"], dear["times"]) = (json!([100_000, 10_000]), json!(50));
    let project = Project::new(&["a.txt"], &[json!([dear])]);
    let output = project.run(&["ralph-loop", "--max-cost", "0.05"], 4);
    assert!(
        output.contains("the budget of $0.05 is spent") && project.requests().len() == 1,
        "{output}"
    );
}

/// A Bash call that ignores polite signals, with a daemon that left its session and its parent.
fn project_that_ignores_signals() -> Project {
    let project = Project::new(
        &["a.txt"],
        &[json!([write("a.txt", "half\n"), bash("sh stubborn.sh"), finish(false)])],
    );
    let script = "trap '' INT TERM HUP\n(setsid env -i sh -c 'echo $$ >> ../pids; exec sleep 300' \
                  &)\necho $$ $PPID >> ../pids\nexec sleep 300\n";
    project.write("stubborn.sh", script);
    project
}

#[test]
fn a_timeout_in_the_middle_of_a_bash_call_leaves_no_process() {
    let project = project_that_ignores_signals();
    let output = project
        .run(&["ralph-loop", "-m", "1", "-LoopTimeout", "15", "--allowed-tools", "Bash(sh *)"], 4);
    assert!(output.contains("timed out") && output.contains("Loop 1: 1 file"), "{output}");
    assert_eq!(project.pids().into_iter().map(is_alive).collect::<Vec<_>>(), [false; 3]);
    assert_eq!(project.processes_in_project(), [0; 0]);
}

#[test]
fn kill_9_in_the_middle_of_a_bash_call_leaves_no_process() {
    let project = project_that_ignores_signals();
    let mut ralph = project.start(&["ralph-loop", "--allowed-tools", "Bash(sh *)"]);
    eventually("the Bash call is under way", || project.pids().len() == 3);
    assert!(project.pids().into_iter().all(is_alive));
    ralph.kill().unwrap();
    ralph.wait().unwrap();
    eventually("every process is gone", || {
        project.processes_in_project().is_empty() && !project.pids().into_iter().any(is_alive)
    });
    // The call had cost something, and the next start learns how much.
    project.run(&["ralph-loop", "--max-cost", "0.0001"], 4);
    assert!(project.status()["cost_usd"].as_f64().unwrap() > 0.0 && project.requests().len() == 2);
}

#[test]
fn import_falls_back_from_opus_asks_again_and_offers_the_model_no_way_to_write() {
    let refused = json!([{"status": 404, "error": "not_found_error", "message": "model: opus"}]);
    let answer = |criteria: Value| json!([{"tool": "StructuredOutput", "input": {"goal": "A counter.", "tasks": [{"title": "Count words", "criteria": criteria}]}}]);
    let project =
        Project::new(&[], &[refused, answer(json!([])), answer(json!(["`wc a` prints 2"]))]);
    project.write("spec.md", "Count the words in a file.");
    let output = project.run(&["ralph-import", "spec.md", "counter"], 0);
    assert!(output.contains("opus was refused") && output.contains("Asking once more"), "{output}");
    assert_eq!(
        project.run(&["cat", "counter/@fix_plan.md"], 0),
        "# Plan\n\n## Tasks\n\n- [ ] Count words\n  - Check: `wc a` prints 2\n"
    );
    for request in project.requests() {
        let tools: Vec<_> = request["body"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["name"])
            .filter(|name| *name != "DeferredToolPlaceholder")
            .collect();
        assert!(
            tools == ["StructuredOutput"]
                && request["body"].to_string().contains("Count the words in a file."),
            "{tools:?}"
        );
    }
}

#[test]
fn a_three_story_prd_becomes_three_commits() {
    let claim = json!({"text": "---RALPH_STATUS---\nSTATUS: COMPLETE\nLEARNINGS: keep it small\n---END_RALPH_STATUS---"});
    let project = Project::empty(
        &["a", "b", "c"].map(|name| json!([write(&format!("{name}.txt"), "made\n"), claim])),
    );
    project.write("prd.json", &json!({
        "techStack": {"commands": {"test": "! grep -l broken *.txt"}},
        "userStories": ([1, 2, 3].map(|n| json!({"id": format!("US-{n}"), "title": "Make it", "passes": false}))),
    }).to_string());
    project.git("init -q");
    project.run(&["ralph-loop", "-m", "20"], 0);
    assert_eq!(
        project.git("log --format=%s") + &project.git("status --porcelain"),
        "feat: [US-3] Make it\nfeat: [US-2] Make it\nfeat: [US-1] Make it\n"
    );
    assert!(
        project
            .requests()
            .iter()
            .all(|request| request["body"]["model"].as_str().unwrap().contains("sonnet"))
    );
}

#[test]
fn a_required_mcp_server_that_is_missing_or_down_costs_no_request() {
    let project = Project::new(&["c.txt"], &[task("c.txt")])
        .with_env(&["RALPH_REQUIRED_MCP_SERVERS=tracker"]);
    assert!(project.run(&["ralph-loop"], 1).contains("not connected: tracker"));
    project.run(&["claude", "mcp", "add", "tracker", "--", "false"], 0);
    assert!(project.run(&["ralph-loop"], 1).contains("not connected: tracker"));
    assert_eq!(project.status()["calls"]["last_hour"], 0);

    project.write("server.py", r#"import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "t", "version": "1"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"#);
    project.run(&["claude", "mcp", "remove", "tracker"], 0);
    project.run(&["claude", "mcp", "add", "tracker", "--", "python3", "server.py"], 0);
    project.run(&["ralph-loop"], 0);
}

#[test]
fn four_hats_build_a_word_counter_in_four_calls_with_pytest_as_the_gate() {
    let emit = |topic: &str| bash(&format!("ralph emit {topic} \"from the last hat\""));
    let test =
        "from wc import count\n\ndef test_counts():\n    assert count('a b\\n') == (1, 2, 4)\n";
    let code = "def count(text):\n    return text.count('\\n'), len(text.split()), len(text)\n";
    let over = json!({"text": "Handed over."});
    let project = Project::empty(&[
        json!([
            write(".ralph/agent/scratchpad.md", "1. Count the words\n"),
            emit("tasks.ready"),
            over
        ]),
        json!([
            write("test_wc.py", test),
            bash("pytest"),
            write("wc.py", code),
            bash("pytest"),
            emit("review.ready"),
            over
        ]),
        json!([bash("pytest"), bash("python3 wc.py"), emit("review.passed"), over]),
        json!([{"text": "Every point is met.\n\nLOOP_COMPLETE"}]),
    ]);
    project.run(&["ralph", "init", "--backend", "claude"], 0);
    project.write(
        "PROMPT.md",
        "Build a word counter, wc.py, with pytest tests. When they pass, output LOOP_COMPLETE.\n",
    );
    let output = project.run(&["ralph", "run", "-c", "ralph.yml", "-H", "builtin:code-assist"], 0);
    for part in [
        "gate: pytest",
        "review.passed from the last hat",
        "Loop 4 (Finalizer)",
        "1 gate passed",
        "Total: 4 loops",
    ] {
        assert!(output.contains(part) && !output.contains("denied"), "{part} in {output}");
    }
    assert!(project.requests().last().unwrap()["body"].to_string().contains("1. Count the words"));
}

#[test]
fn a_token_in_claude_codes_settings_is_not_announced_as_a_subscription() {
    let project = Project::new(&["a.txt"], &[]).with_env(&["ANTHROPIC_API_KEY="]);
    project.write("../home/.claude/settings.json", r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "dummy"}}"#);
    let output = project.run(&["ralph", "doctor"], 0);
    assert!(output.contains("may be charged"), "{output}");
}

/// `--bare` is announced as the future default of `-p`. This fails for the version that makes it so.
#[test]
fn the_projects_claude_md_reaches_the_model() {
    let project = Project::new(&["c.txt"], &[task("c.txt")]);
    project.write("CLAUDE.md", "Indent with three spaces.\n");
    project.run(&["ralph-loop"], 0);
    assert!(project.last_request().contains("Indent with three spaces."));
}

#[test]
fn import_falls_back_when_the_model_is_refused_with_a_400() {
    let refused = json!([{"status": 400, "error": "invalid_request_error", "message": "The provided model identifier is invalid."}]);
    let answer = json!([{"tool": "StructuredOutput", "input": {"goal": "A counter.", "tasks": [{"title": "Count words", "criteria": ["`wc a` prints 2"]}]}}]);
    let project = Project::new(&[], &[refused, answer]);
    project.write("spec.md", "Count the words in a file.");
    let output = project.run(&["ralph-import", "spec.md", "counter"], 0);
    assert!(output.contains("opus was refused"), "{output}");
}

#[test]
fn the_pytest_gate_that_ralph_finds_imports_from_the_root_and_may_collect_nothing() {
    for test in ["import wc\n\ndef test_it():\n    assert wc.WORDS == 2\n", "HELPER = 1\n"] {
        let project = Project::new(&["a.txt"], &[]);
        project.write("setup.py", "");
        project.write("wc.py", "WORDS = 2\n");
        project.write("tests/test_wc.py", test);
        let output = project.run(&["ralph", "doctor"], 0);
        assert!(output.contains("`python -m pytest` passes"), "{output}");
    }
}
