//! `--commit`.

use serde_json::json;

use crate::scratch::*;

#[test]
fn ralph_commits_each_green_loop_and_only_those() {
    let project = Project::new(3, &[task(), task_after(&[json!({"write": ["ok", "yes"]})])]);
    project.configure(json!({"gates": [file_gate("ok", "yes")]}));
    project.run("ralph-loop --commit").exits(0);
    assert_eq!(project.per_call("gates"), json!(["red", "green", "green"]));
    assert_eq!(
        project.git("log --format=%s") + &project.git("status --porcelain"),
        "Part 3\nPart 2\nStart\n"
    );
}

#[test]
fn a_new_run_will_not_commit_the_users_work() {
    let project = Project::new(1, &[task()]);
    project.write("PROMPT.md", "Edited.");
    project.write("notes/mine.txt", "mine");
    project.run("ralph-loop --commit").exits(1).prints("as the agent's: notes/mine.txt.");
    assert_eq!(project.calls(), 0);
}

#[cfg(unix)]
#[test]
fn a_failing_commit_hook_is_a_failing_gate() {
    let project = Project::new(
        1,
        &[
            task(),
            json!([{"if_prompt_has": ["needs a licence", [{"write": ["LICENCE", "MIT"]}]]}, answer(true)]),
        ],
    );
    crate::stories::hook(
        &project,
        "pre-commit",
        "test -f LICENCE || { echo needs a licence; exit 1; }",
    );
    project.run("ralph-loop --commit").exits(0);
    assert_eq!(project.status()["loop"], 2);
    assert_eq!(project.git("status --porcelain"), "");
}
