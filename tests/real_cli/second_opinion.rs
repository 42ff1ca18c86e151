//! A review by a second CLI, the limit on tokens, and the skill.

use serde_json::json;

use crate::project::{Project, bash, finish, write};

#[test]
fn a_review_by_codex_leads_claude_to_a_fix() {
    let finding = json!({"findings": [{"task": "1", "file": "a.txt", "severity": "serious", "finding": "It says wrong"}]});
    let calls = [
        json!([
            write("a.txt", "wrong\n"),
            bash("sed -i 's/\\[ \\]/[x]/' @fix_plan.md"),
            finish(true)
        ]),
        json!([{"text": finding.to_string()}]),
        json!([bash("sed -i s/wrong/right/ a.txt"), finish(true)]),
    ];
    for sandbox in ["--sandbox=off", "--sandbox"] {
        let project = Project::new(&["a.txt"], &calls);
        let output = project.run(
            &[
                "ralph-loop",
                "--review",
                "codex",
                "--commit",
                sandbox,
                "--allowed-tools",
                "Bash(sed *)",
            ],
            0,
        );
        assert_eq!(project.git("show HEAD:a.txt"), "right\n", "{output}");
        assert!(project.last_request().contains("It says wrong"));
    }
}

#[test]
fn eight_thousand_tokens_last_three_calls() {
    let call = json!([{"tool": "Bash", "input": {"command": "mkdir -p a && git commit --allow-empty -qm Work"}, "usage": [1500, 100]}, {"text": "More.", "usage": [1500, 100]}]);
    let project = Project::new(&["a.txt"], &vec![call; 5]);
    let output = project.run(&["ralph-loop", "--max-tokens", "8000", "--no-circuit-breaker"], 4);
    assert!(
        output.contains("Total: 3 loops") && output.contains("limit of 8000 tokens"),
        "{output}"
    );
}

#[test]
fn claude_lists_the_skill() {
    let project = Project::empty(&[json!([{"text": "Hello."}])]);
    project.run(&["ralph", "init", "--skill"], 0);
    let output =
        project.run(&["claude", "-p", "Hello", "--output-format", "stream-json", "--verbose"], 0);
    let first: serde_json::Value =
        output.lines().find(|line| line.contains("\"skills\"")).unwrap().parse().unwrap();
    assert!(first["skills"].as_array().unwrap().contains(&json!("ralph")), "{first}");
    assert!(project.last_request().contains("Hand work over to Ralph"));
}
