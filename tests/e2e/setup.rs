//! `ralph-setup`, `ralph demo` and `ralph doctor`.

use serde_json::json;

use crate::scratch::*;

#[cfg(feature = "git-tests")]
#[test]
fn setup_makes_the_tree_and_a_first_commit_and_the_project_runs() {
    let mut scratch = Scratch::empty();
    scratch.run("ralph-setup app").exits(0).says("cd app");
    scratch.project.push("app");
    for name in [
        "PROMPT.md",
        PLAN,
        "@AGENT.md",
        ".ralph_config.json",
        ".gitignore",
        "specs/stdlib",
        "src",
        "examples",
        "tests",
        "logs",
        "docs/generated",
    ] {
        assert!(scratch.has(name), "{name}");
    }
    assert_eq!(
        scratch.git("log --format=%s") + &scratch.git("status --porcelain"),
        "Set up the project\n"
    );
    scratch.script(&[task()]);
    scratch.write("PROMPT.md", &(scratch.read("PROMPT.md") + "Build a notes app.\n"));
    scratch.run("ralph-loop").exits(0);
    assert!(
        scratch.call(1).contains("# app\n")
            && scratch.call(1).contains("# Building and testing app")
    );
}

#[cfg(feature = "git-tests")]
#[test]
fn setup_overwrites_nothing_and_prefers_the_users_templates() {
    let scratch = Scratch::empty();
    scratch.write("prompt.md", "mine");
    put(&scratch.home.join(".ralph/templates/AGENT.md"), "my notes");
    put(&scratch.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    scratch
        .run("ralph setup .")
        .exits(0)
        .says("Kept as they were: PROMPT.md")
        .says("git has no identity");
    assert_eq!([scratch.read("prompt.md"), scratch.read("@AGENT.md")], ["mine", "my notes"]);
    scratch.run("ralph setup prompt.md").exits(1).says("a file has that name");
}

#[test]
fn the_demo_needs_no_tools_and_touches_none_of_the_users_state() {
    let scratch = Scratch::empty();
    let ran = scratch
        .spawn(scratch.prepare("ralph demo").env("PATH", "").env("RALPH_MAX_LOOPS", "1"))
        .finish();
    ran.exits(0)
        .says("No model is involved")
        .says("says that it is done, but a gate is red")
        .says("Total: 3 loops");
    assert!(!scratch.home.join("state").exists() && scratch.calls() == 0);
}

#[test]
fn the_doctor_names_each_problem_and_makes_no_call() {
    let scratch = Scratch::new(2, &[task()]);
    scratch.configure(json!({"gates": [expects("a", "b")], "max_lops": 1}));
    scratch
        .run("ralph doctor")
        .exits(0)
        .says("has 2 tasks to do")
        .says("is red already")
        .says("max_loops");
    scratch.write("PROMPT.md", "");
    let ran = scratch
        .spawn(
            scratch.prepare("ralph doctor --no-gates").env("RALPH_AGENT_COMMAND", "no-such-agent"),
        )
        .finish();
    ran.exits(1)
        .says("PROMPT.md is empty")
        .says("`no-such-agent` was not found")
        .says("(not run)")
        .says("2 problems");
    assert_eq!(scratch.calls(), 0);
}

#[cfg(feature = "git-tests")]
#[test]
fn a_prompt_from_this_template_or_an_earlier_one_agrees_with_ralph_about_who_commits() {
    let earlier = "- Run the checks in `@AGENT.md`. When they pass, tick the task and commit.\n";
    for prompt in [include_str!("../../templates/PROMPT.md"), earlier] {
        let scratch = Scratch::new(1, &[task()]);
        scratch.write("PROMPT.md", prompt);
        scratch.commit();
        scratch.run("ralph-loop --commit").exits(0);
        assert!(scratch.call(1).contains("Do not commit: Ralph commits"));
        assert!(scratch.call(1).contains("Commit, unless Ralph says below that it commits."));
        assert!(!scratch.call(1).contains("tick the task and commit"));
        assert_eq!(scratch.read("PROMPT.md"), prompt);
    }
}

#[test]
fn a_project_with_no_goal_and_no_task_is_refused_before_any_call() {
    for line in ["ralph-setup .", "ralph init --no-gates"] {
        let scratch = Scratch::empty();
        scratch.script(&[task()]);
        scratch.run(line).exits(0);
        for line in ["ralph-loop", "ralph doctor --no-gates"] {
            scratch.run(line).exits(1).says("Write your goal under \"## Goal\" in PROMPT.md");
        }
        assert_eq!(scratch.calls(), 0);
        scratch.run("ralph-loop --dry-run --goal Build~a~shop").exits(0);
        scratch.write(PLAN, "- [ ] List the goods\n");
        scratch.run("ralph-loop").exits(0);
    }
}
