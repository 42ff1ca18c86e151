//! `--commit`.

use serde_json::json;

use crate::scratch::*;

#[test]
fn ralph_commits_each_green_loop_and_only_those() {
    let scratch = Scratch::new(3, &[task(), task_after(&[json!({"write": ["ok", "yes"]})])]);
    scratch.configure(json!({"gates": [expects("ok", "yes")]}));
    scratch.run("ralph-loop --commit").exits(0);
    assert_eq!(scratch.per_call("gates"), json!(["red", "green", "green"]));
    assert_eq!(
        scratch.git("log --format=%s") + &scratch.git("status --porcelain"),
        "Part 3\nPart 2\nStart\n"
    );
}

#[test]
fn a_new_run_will_not_commit_the_users_work() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.write("PROMPT.md", "Edited.");
    scratch.write("notes/mine.txt", "mine");
    scratch.run("ralph-loop --commit").exits(1).says("as the agent's: notes/mine.txt.");
    assert_eq!(scratch.calls(), 0);
}

#[cfg(unix)]
#[test]
fn a_failing_commit_hook_is_a_failing_gate() {
    let scratch = Scratch::new(
        1,
        &[
            task(),
            json!([{"if_told": ["needs a licence", [{"write": ["LICENCE", "MIT"]}]]}, answer(true)]),
        ],
    );
    scratch.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\ntest -f LICENCE || { echo needs a licence; exit 1; }\n",
    );
    std::fs::set_permissions(
        scratch.project.join(".git/hooks/pre-commit"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    scratch.run("ralph-loop --commit").exits(0);
    assert_eq!(scratch.status()["loop"], 2);
    assert_eq!(scratch.git("status --porcelain"), "");
}
