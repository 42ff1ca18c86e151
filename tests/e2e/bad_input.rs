//! Bad input gets one message, with the cause and the fix, before any call is spent.

use serde_json::json;

use crate::scratch::*;

#[track_caller]
fn assert_refused(prepare: impl Fn(&TestProject), line: &str, code: i32, message: &str) {
    let project = TestProject::without_git(1, &[task()]);
    prepare(&project);
    let output = project.run(line).exits(code).prints(message);
    assert_eq!((project.calls(), output.text.matches("error:").count()), (0, 1), "{}", output.text);
}

#[test]
fn broken_settings_name_the_file_and_line() {
    assert_refused(
        |project| project.write(".ralph_config.json", "{\n\"max_loops\": 5,\n\"gates\": [}"),
        "ralph-loop",
        1,
        ".ralph_config.json, line 3",
    );
    assert_refused(
        |project| project.configure(json!({"max_loops": -1})),
        "ralph-loop",
        1,
        "line 2: max_loops must be a whole number",
    );
    assert_refused(
        |_| {},
        "ralph run -c other.json",
        1,
        "other.json: there is no such settings file",
    );
}

#[test]
fn a_bad_command_line_exits_with_two() {
    assert_refused(|_| {}, "ralph-loop -MaxLops 3", 2, "--max-loops");
    assert_refused(|_| {}, "ralph-loop -MaxCallsPerHour 0", 2, "1 or more");
    assert_refused(|_| {}, "ralph-loop status", 2, "ralph status");
}

#[test]
fn the_prompt_and_the_plan_must_be_usable() {
    assert_refused(
        |project| project.write("PROMPT.md", "\u{feff} \r\n"),
        "ralph-loop",
        1,
        "PROMPT.md is empty",
    );
    assert_refused(|_| {}, "ralph-loop -PromptFile goal.md", 1, "there is no goal.md");
    assert_refused(|_| {}, "ralph-loop --plan todo.md", 1, "there is no plan file todo.md");
    assert_refused(|_| {}, "ralph-loop --plan PROMPT.md", 1, "both the prompt and the plan");
    assert_refused(
        |project| project.write("PROMPT.md", &"x".repeat(5 << 20)),
        "ralph-loop",
        1,
        "larger than 4 MB",
    );
    assert_refused(
        |project| project.write(PLAN, &"x".repeat(3 << 20)),
        "ralph-loop",
        1,
        "larger than 2 MB",
    );
    assert_refused(
        |project| project.write("prd.json", "[]"),
        "ralph-loop --plan prd.json",
        1,
        "lists no story",
    );
    assert_refused(|_| {}, "ralph-loop --commit", 1, "--commit needs git");
}

#[test]
fn a_missing_agent_says_how_to_install_it() {
    let project = TestProject::without_git(1, &[]);
    let output = project.run_command(
        project.prepare("ralph-loop").env("PATH", "").env_remove("RALPH_AGENT_COMMAND"),
    );
    output.exits(1).prints("`claude` was not found on PATH").prints("npm install");
}

#[test]
fn a_start_in_a_subfolder_names_the_project_and_boxes_in_the_prompt_get_a_note() {
    let project = TestProject::new(0, &[json!([work(), answer(false)])]);
    project.write("PROMPT.md", "- [ ] Sign in\n");
    project.run("ralph-loop -m 1").exits(4).prints("the boxes in PROMPT.md are not tasks");
    let mut inside = project.command(RALPH);
    inside.arg("run").current_dir(project.root.join("src"));
    project.run_command(&mut inside).exits(1).prints("is inside the project");
}
