//! Each CLI inside Ralph's sandbox, where it needs no list of allowed commands.

use serde_json::{Value, json};

use crate::other_agents::in_codex;
use crate::project::{Project, bash, eventually, finish};

/// The command is on no list, and the marks outside the project must not appear.
fn finishes_a_task(flags: &[&str], shell: fn(&str) -> Value) {
    let work = "touch ~/escaped; perl -e 'print 1' >a.txt && sed -i 's/\\[ \\]/[x]/' @fix_plan.md && git add -A && git commit -qm Inside";
    let project = Project::new(&["a.txt"], &[json!([shell(work), finish(true)])]);
    project.git("commit -qam Plan");
    let output =
        project.run(&[&["ralph", "run", "--sandbox", "--max-loops", "1"], flags].concat(), 0);
    assert!(
        !["denied", "refused", "was written", "as you"].iter().any(|it| output.contains(it)),
        "{output}"
    );
    assert_eq!(project.git("log -1 --format=%s") + &project.git("status --porcelain"), "Inside\n");
    assert!(!project.outside("home/escaped").exists());
}

#[test]
fn claude() {
    finishes_a_task(&["--skip-permissions"], bash);
}

#[test]
fn codex() {
    finishes_a_task(&["-b", "codex"], in_codex);
}

#[test]
fn gemini() {
    let shell = |command: &str| json!({"tool": "run_shell_command", "input": {"command": command}});
    finishes_a_task(&["-b", "gemini", "--model", "gemini-2.5-pro"], shell);
}

#[test]
fn opencode() {
    let shell = |command: &str| json!({"tool": "bash", "input": {"command": command, "description": "Work"}});
    finishes_a_task(&["-b", "opencode", "--model", "anthropic/claude-sonnet-4-5"], shell);
}

#[test]
fn claude_may_not_reset_and_reports_its_cost_when_it_is_stopped() {
    let call = json!([bash("git reset --hard"), bash("touch began"), {"hang": true}]);
    let project = Project::new(&["a.txt"], &[call]);
    let mut run = project.start(&["ralph-loop", "--sandbox"]);
    eventually("the last request", || {
        project.outside("app/began").exists() && project.requests().len() == 3
    });
    project.run(&["ralph", "stop", "--now"], 0);
    run.wait().unwrap();
    assert!(project.last_request().contains("has been denied"));
    assert!(project.status()["cost_usd"].as_f64() > Some(0.0));
}
