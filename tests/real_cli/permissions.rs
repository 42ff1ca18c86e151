//! Whether the rules that Ralph gives Claude Code allow and deny what they are meant to.

use serde_json::{Value, json};

use crate::project::{Project, bash, finish, write};

fn powershell(command: &str) -> Value {
    json!({"tool": "PowerShell", "input": {"command": command}})
}

#[test]
fn through_powershell_it_runs_a_gate_commits_and_hands_over() {
    let call = json!([
        write("a.txt", "made\n"),
        powershell("sh check.sh"),
        powershell("git add -A; git commit -m 'Write a.txt'"),
        powershell("ralph emit LOOP_COMPLETE \"one`ntwo\""),
        {"text": "Done."},
    ]);
    let project = Project::empty(&[call])
        .with_powershell()
        .with_env(&[r#"RALPH_HATS={"solo": {"triggers": "go", "publishes": "LOOP_COMPLETE"}}"#]);
    project.git("init -q");
    project.write("check.sh", "echo \"the gate saw $(cat a.txt)\"\n");
    let output = project.run(
        &["ralph", "run", "-p", "Make a file", "--gate", "sh check.sh", "--max-loops", "1"],
        0,
    );
    assert!(!output.contains("denied") && output.contains("LOOP_COMPLETE one two"), "{output}");
    assert!(project.last_request().contains("the gate saw made"));
    assert_eq!(project.git("log --format=%s"), "Write a.txt\n");
}

#[test]
fn a_projects_own_tools_are_allowed() {
    let call = json!([
        bash(".venv/bin/pip first"),
        bash("./node_modules/.bin/jest second"),
        powershell(".venv/bin/pip third"),
        finish(false)
    ]);
    let project = Project::new(&["a.txt"], &[call]).with_powershell();
    for tool in [".venv/bin/pip", "node_modules/.bin/jest"] {
        project.write(tool, "#!/bin/sh\necho \"ran $1\"\n");
        project.run(&["chmod", "+x", tool], 0);
    }
    project.run(&["ralph-loop", "-m", "1"], 4);
    let results = project.last_request();
    for result in ["ran first", "ran second", "ran third"] {
        assert!(results.contains(result), "{result}");
    }
}

#[test]
fn a_rule_is_suggested_only_if_it_lifts_the_denial() {
    let call = json!([
        bash("source env.sh"),
        write(".npmrc", "a=b\n"),
        bash("MODE=x npm --version"),
        finish(false)
    ]);
    let project = Project::new(&["a.txt"], &[call]);
    let output = project.run(&["ralph-loop", "-m", "1"], 4);
    for part in ["source env.sh. No rule", ".npmrc. No rule", "add \"Bash(MODE=x npm *)\""] {
        assert!(output.contains(part), "{part} in {output}");
    }
    let output = project
        .run(&["ralph-loop", "-m", "1", "--new", "--allowed-tools", "Bash(MODE=x npm *)"], 4);
    assert!(output.contains("Bash MODE=x") && !output.contains("denied: Bash MODE=x"), "{output}");
}

#[test]
fn work_cannot_move_to_a_worktree_of_claude_codes() {
    let subagent = json!({"description": "Work", "prompt": "Work", "isolation": "worktree"});
    let call = json!([
        {"tool": "EnterWorktree", "input": {}},
        {"tool": "Agent", "input": subagent},
        finish(false)
    ]);
    let project = Project::new(&["a.txt"], &[call]);
    let output = project.run(&["ralph-loop", "-m", "1"], 4);
    assert!(output.contains("Work. No rule"), "{output}");
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn the_tools_of_a_required_mcp_server_are_allowed() {
    let call = json!([{"tool": "mcp__tracker__list", "input": {}}, finish(false)]);
    let project =
        Project::new(&["a.txt"], &[call]).with_env(&["RALPH_REQUIRED_MCP_SERVERS=tracker"]);
    project.write("server.py", r#"import json, sys
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}},
    "tools/list": {"tools": [{"name": "list", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "seven open tickets"}]},
}
for line in sys.stdin:
    asked = json.loads(line)
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": RESULTS.get(asked["method"], {})}), flush=True)
"#);
    project.run(&["claude", "mcp", "add", "tracker", "--", "python3", "server.py"], 0);
    let output = project.run(&["ralph-loop", "-m", "1"], 4);
    assert!(project.last_request().contains("seven open tickets"), "{output}");
}

#[test]
fn an_ignored_env_file_cannot_be_read() {
    let read = |name| json!({"tool": "Read", "input": {"file_path": format!("${{cwd}}/{name}")}});
    let call = json!([read(".env"), read(".env.example"), finish(false)]);
    let project = Project::new(&["a.txt"], &[call]);
    project.write(".gitignore", ".env*\n");
    project.write(".env", "DATABASE=the-real-one\n");
    project.write(".env.example", "DATABASE=fill-this-in\n");
    let output = project.run(&["ralph-loop", "-m", "1"], 4);
    let results = project.last_request();
    assert!(results.contains("fill-this-in") && !results.contains("the-real-one"), "{output}");
}
