//! Gemini CLI and OpenCode through the Agent Client Protocol.

use serde_json::{Value, json};

use crate::project::{Project, eventually};

const GEMINI: &str =
    r#"RALPH_AGENT_COMMAND=["gemini", "--acp", "--skip-trust", "--model", "gemini-2.5-pro"]"#;
const OPENCODE: [&str; 2] =
    [r#"RALPH_AGENT_COMMAND=["opencode", "acp"]"#, r#"OPENCODE_PERMISSION={"bash": "ask"}"#];

fn in_gemini(command: &str) -> Value {
    json!({"tool": "run_shell_command", "input": {"command": command}})
}

/// Outside the sandbox, Ralph's rules refuse the second command.
fn finishes_a_plan(name: &str, variables: &[&str], model: &[&str], shell: fn(&str) -> Value) {
    for sandbox in ["--sandbox=off", "--sandbox"] {
        let work = "echo made > a.txt && sed -i 's/\\[ \\]/[x]/' @fix_plan.md";
        let call = json!([shell(work), {"text": "Done.", "tool": shell("")["tool"], "input": shell("perl -e 1")["input"]}, {"text": "Done."}]);
        let project = Project::new(&["a.txt"], &[call]).with_env(variables);
        let output = project.run(
            &[
                &[
                    "ralph",
                    "run",
                    "-b",
                    "acp",
                    sandbox,
                    "--max-loops",
                    "1",
                    "--gate",
                    "test -f a.txt",
                ],
                model,
            ]
            .concat(),
            0,
        );
        assert_eq!(output.contains("Bash(perl *)"), sandbox != "--sandbox", "{output}");
        assert!(project.run(&["ralph", "log"], 0).contains("echo made"));
        if let (Ok(folder), "--sandbox=off") = (std::env::var("RECORD_INTO"), sandbox) {
            let raw = project
                .run(&["ralph", "log", "--raw"], 0)
                .replace(project.outside("").to_str().unwrap(), "/");
            let events: String = raw
                .lines()
                .filter(|line| line.starts_with("{\""))
                .map(|line| format!("{line}\n"))
                .collect();
            std::fs::write(format!("{folder}/{name}.stdout.jsonl"), events).unwrap();
        }
    }
}

#[test]
fn gemini() {
    finishes_a_plan("gemini", &[GEMINI], &[], in_gemini);
}

#[test]
fn opencode() {
    finishes_a_plan(
        "opencode",
        &OPENCODE,
        &["--model", "anthropic/claude-sonnet-4-5"],
        |command| json!({"tool": "bash", "input": {"command": command, "description": "Work"}}),
    );
}

#[test]
fn a_stop_cancels_the_turn_and_a_missing_login_stops_the_run() {
    let project = Project::new(&["a.txt"], &[json!([in_gemini("touch began"), {"hang": true}])])
        .with_env(&[GEMINI]);
    let mut run = project.start(&["ralph", "run", "-b", "acp"]);
    eventually("the second request", || {
        project.outside("app/began").exists() && project.requests().len() == 2
    });
    project.run(&["ralph", "stop", "--now"], 0);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(
        project.run(&["ralph", "log", "--raw"], 0).contains("cancelled")
            && project.processes_in_project().is_empty()
    );
    let project = project.with_env(&["GEMINI_API_KEY="]);
    assert!(project.run(&["ralph", "run", "-b", "acp"], 1).contains("log in"));
}
