//! Codex, Gemini CLI and OpenCode, each on a plan of two tasks.

use serde_json::{Value, json};

use crate::project::Project;

fn finishes_two_tasks(flags: &[&str], shell: fn(&str) -> Value) -> (Project, String) {
    let call = |name: &str| {
        let work = format!(
            "echo made > {name} && sed -i 's/\\[ \\] Write {name}/[x] Write {name}/' @fix_plan.md"
        );
        json!([shell(&work), {"text": "Done."}])
    };
    let project = Project::new(&["a.txt", "b.txt"], &["a.txt", "b.txt"].map(call));
    let output = project.run(&[&["ralph", "run", "--gate", "test -f a.txt"], flags].concat(), 0);
    assert!(output.contains("Total: 2 loops") && output.contains("1 gate passed"), "{output}");
    (project, output)
}

pub fn in_codex(command: &str) -> Value {
    json!({"tool": "exec", "input": format!("text(await tools.exec_command({}))", json!({"cmd": command}))})
}

#[test]
fn codex_finishes_a_plan_and_ralph_commits_for_it() {
    let (project, output) = finishes_two_tasks(&["-b", "codex"], in_codex);
    assert!(output.contains("2 calls of unknown cost"), "{output}");
    assert_eq!(project.git("log --format=%s"), "Write b.txt\nWrite a.txt\nSet up the project\n");
}

#[test]
fn codex_can_hand_over_from_inside_its_sandbox() {
    let calls =
        [json!([in_codex("echo made > a.txt && ralph emit LOOP_COMPLETE"), {"text": "Done."}])];
    let project = Project::empty(&calls)
        .with_env(&[r#"RALPH_HATS={"solo": {"triggers": "go", "publishes": "LOOP_COMPLETE"}}"#]);
    project.run(&["ralph", "run", "-b", "codex", "-p", "Make a file", "--max-loops", "1"], 0);
}

#[test]
fn gemini_finishes_a_plan() {
    let shell = |command: &str| json!({"tool": "run_shell_command", "input": {"command": command}});
    finishes_two_tasks(&["-b", "gemini", "--model", "gemini-2.5-pro"], shell);
}

#[test]
fn opencode_finishes_a_plan_and_gives_its_cost() {
    let shell = |command: &str| json!({"tool": "bash", "input": {"command": command, "description": "Work"}});
    let (project, _) =
        finishes_two_tasks(&["-b", "opencode", "--model", "anthropic/claude-sonnet-4-5"], shell);
    assert_eq!(project.status()["cost_usd"], 0.0024);
}

#[test]
fn gemini_attaches_no_file_for_an_at_sign_and_is_told_how_to_read_the_scratchpad() {
    let project = Project::empty(&[json!([{"text": "Done."}])])
        .with_env(&[r#"RALPH_HATS={"solo": {"triggers": "go", "publishes": "LOOP_COMPLETE"}}"#]);
    project.write("src/types/node.ts", "const unrelated = 1;\n");
    project.write("PROMPT.md", "Install @types/node please.\n");
    project
        .run(&["ralph", "run", "-b", "gemini", "--model", "gemini-2.5-pro", "--max-loops", "1"], 4);
    let request = project.last_request();
    assert!(request.contains("@types/node please") && !request.contains("const unrelated"));
    assert!(request.contains("scratchpad through the shell"));
}

#[test]
fn opencode_reads_outside_the_project_only_if_permissions_are_skipped() {
    let call = json!([{"tool": "read", "input": {"filePath": "${cwd}/../notes/a.txt"}}, {"text": "Done."}]);
    let project = Project::new(&["a.txt"], &[call]);
    project.write("../notes/a.txt", "kept outside\n");
    let run = [
        "ralph",
        "run",
        "-b",
        "opencode",
        "--model",
        "anthropic/claude-sonnet-4-5",
        "--max-loops",
        "1",
    ];
    let output = project.run(&run, 4);
    assert!(
        output.contains("denied: read") && !project.last_request().contains("kept outside"),
        "{output}"
    );
    project.run(&[&run[..], &["--skip-permissions"]].concat(), 4);
    assert!(project.last_request().contains("kept outside"));
}
