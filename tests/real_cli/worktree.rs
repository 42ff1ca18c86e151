//! A night in a worktree, as docs/review.md describes it.

use serde_json::{Value, json};

use crate::project::{Project, bash, eventually, finish};

/// The paths are relative, since only Ralph knows where the worktree is.
fn task(name: &str) -> Value {
    let (old, new) = (format!("[ ] Write {name}"), format!("[x] Write {name}"));
    json!([
        {"tool": "Write", "input": {"file_path": name, "content": "written\n"}},
        {"tool": "Read", "input": {"file_path": "@fix_plan.md"}},
        {"tool": "Edit", "input": {"file_path": "@fix_plan.md", "old_string": old, "new_string": new}},
        bash("git status --short"),
        finish(name == "b"),
    ])
}

#[test]
fn five_tasks_are_done_beside_the_user_who_answers_reverts_one_and_merges_the_rest() {
    let asks = "---RALPH_STATUS---\nSTATUS: BLOCKED\nTASK: Write b\nQUESTION: In which language?\n---END_RALPH_STATUS---";
    let calls = [task("a"), json!([{"text": asks}]), task("c"), task("d"), task("e")];
    let project = Project::new(&["a", "b", "c", "d"], &calls);
    let gate = format!(
        "test ! -f a || until test -f {}; do sleep 0.1; done",
        project.outside("go").display()
    );
    let start = ["ralph-loop", "--worktree", "--branch", "night", "--gate", &gate];
    let mut run = project.start(&start);
    eventually("the first call", || {
        project.outside("requests.jsonl").metadata().is_ok_and(|it| it.len() > 0)
    });
    project.write("mine.txt", "mine\n");
    project.write(
        "@fix_plan.md",
        &["a", "b", "c", "d", "e"].map(|it| format!("- [ ] Write {it}\n")).concat(),
    );
    std::fs::write(project.outside("go"), "").unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(3));

    project.run(&["ralph", "answer", "Q1", "In French"], 0);
    std::fs::write(project.outside("script.json"), json!([task("b")]).to_string()).unwrap();
    let output = project.run(&start, 0);
    assert!(project.last_request().contains("In French") && !output.contains("denied"), "{output}");
    assert!(project.run(&["ralph", "log", "1"], 0).contains("git status --short"));
    assert_eq!(project.git("status --short"), " M @fix_plan.md\n?? mine.txt\n");

    project.run(&["ralph", "revert", "3"], 0);
    for command in project.status()["worktree"]["merge"].as_array().unwrap() {
        project.run(&["sh", "-c", command.as_str().unwrap()], 0);
    }
    assert_eq!(
        project.git("ls-files a b c d e") + &project.git("status --short"),
        "a\nb\nd\ne\n?? mine.txt\n"
    );
    assert!(project.git("show HEAD:@fix_plan.md").contains("[x] Write b\n- [ ] Write c\n- [x]"));
}
