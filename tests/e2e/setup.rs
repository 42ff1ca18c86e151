//! `ralph-setup`, `ralph demo` and `ralph doctor`.

use serde_json::json;

use crate::scratch::*;

#[cfg(feature = "git-tests")]
#[test]
fn setup_makes_the_tree_and_a_first_commit_and_the_project_runs() {
    let mut project = Project::empty();
    project.run("ralph-setup app").exits(0).prints("cd app");
    project.root.push("app");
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
        assert!(project.has(name), "{name}");
    }
    assert_eq!(
        project.git("log --format=%s") + &project.git("status --porcelain"),
        "Set up the project\n"
    );
    project.script(&[task()]);
    project.write("PROMPT.md", &(project.read("PROMPT.md") + "Build a notes app.\n"));
    project.run("ralph-loop").exits(0);
    assert_has(&project.call(1), &["# app\n", "# Building and testing app"]);
}

#[cfg(feature = "git-tests")]
#[test]
fn setup_overwrites_nothing_and_prefers_the_users_templates() {
    let project = Project::empty();
    project.write("prompt.md", "mine");
    write_file(&project.home.join(".ralph/templates/AGENT.md"), "my notes");
    write_file(&project.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    project
        .run("ralph setup .")
        .exits(0)
        .prints("Kept as they were: PROMPT.md")
        .prints("git has no identity");
    assert_eq!([project.read("prompt.md"), project.read("@AGENT.md")], ["mine", "my notes"]);
    project.run("ralph setup prompt.md").exits(1).prints("a file has that name");
}

#[test]
fn copies_of_the_templates_follow_the_release_until_the_user_changes_them() {
    use sha2::Digest;
    let project = Project::empty();
    let path = |name: &str| project.home.join(".ralph/templates").join(name);
    let read = |name: &str| std::fs::read_to_string(path(name)).unwrap();
    project.run("ralph templates").exits(0).omits("Kept");
    let (prompt, record) = (read("PROMPT.md"), read(".written-by-ralph.json"));
    // As if an earlier release had written another prompt.
    let sum = |text: &str| format!("{:x}", sha2::Sha256::digest(text))[..32].to_owned();
    write_file(&path(".written-by-ralph.json"), &record.replace(&sum(&prompt), &sum("outdated")));
    write_file(&path("PROMPT.md"), "outdated");
    write_file(&path("AGENT.md"), "my notes");
    project.run("ralph setup shop").exits(0);
    assert_eq!(project.read("shop/PROMPT.md"), prompt.replace("{{name}}", "shop"));
    assert_eq!(project.read("shop/@AGENT.md"), "my notes");

    project.run("ralph templates").exits(0).prints("they are yours: AGENT.md");
    assert_eq!([read("PROMPT.md"), read("AGENT.md")], [&*prompt, "my notes"]);
    project.run("ralph templates --remove").exits(0);
    assert_eq!(files_under(&path("")), [path("AGENT.md")]);
}

#[test]
fn the_demo_needs_no_tools_and_touches_none_of_the_users_state() {
    let project = Project::empty();
    let output = project
        .run_command(project.prepare("ralph demo").env("PATH", "").env("RALPH_MAX_LOOPS", "1"));
    output
        .exits(0)
        .prints("No model is involved")
        .prints("says that it is done, but a gate is red")
        .prints("Total: 3 loops");
    assert!(!project.home.join("state").exists() && project.calls() == 0);
}

#[test]
fn the_doctor_names_each_problem_and_makes_no_call() {
    let project = Project::new(2, &[task()]);
    project.configure(json!({"gates": [file_gate("a", "b")], "max_lops": 1}));
    project
        .run("ralph doctor")
        .exits(0)
        .prints("has 2 tasks to do")
        .prints("is red already")
        .prints("max_loops");
    project.write("PROMPT.md", "");
    let output =
        project.run_with("ralph doctor --no-gates", "RALPH_AGENT_COMMAND", "no-such-agent");
    output
        .exits(1)
        .prints("PROMPT.md is empty")
        .prints("`no-such-agent` was not found")
        .prints("(not run)")
        .prints("2 problems");
    assert_eq!(project.calls(), 0);
}

#[cfg(feature = "git-tests")]
#[test]
fn a_prompt_from_this_template_or_an_earlier_one_agrees_with_ralph_about_who_commits() {
    let earlier = "- Run the checks in `@AGENT.md`. When they pass, tick the task and commit.\n";
    for prompt in [include_str!("../../templates/PROMPT.md"), earlier] {
        let project = Project::new(1, &[task()]);
        project.write("PROMPT.md", prompt);
        project.commit();
        project.run("ralph-loop --commit").exits(0);
        assert!(project.call(1).contains("Do not commit: Ralph commits"));
        assert!(project.call(1).contains("Commit, unless Ralph says below that it commits."));
        assert!(!project.call(1).contains("tick the task and commit"));
        assert_eq!(project.read("PROMPT.md"), prompt);
    }
}

#[test]
fn a_project_with_no_goal_and_no_task_is_refused_before_any_call() {
    for line in ["ralph-setup .", "ralph init --no-gates"] {
        let project = Project::empty();
        project.script(&[task()]);
        project.run(line).exits(0);
        for line in ["ralph-loop", "ralph doctor --no-gates"] {
            project.run(line).exits(1).prints("Write your goal under \"## Goal\" in PROMPT.md");
        }
        assert_eq!(project.calls(), 0);
        project.run("ralph-loop --dry-run --goal Build~a~shop").exits(0);
        project.write(PLAN, "- [ ] List the goods\n");
        project.run("ralph-loop").exits(0);
    }
}
