//! Bad input gets one message, with the cause and the fix, before any call is spent.

use serde_json::json;

use crate::scratch::*;

#[track_caller]
fn refuses(prepare: impl Fn(&Project), line: &str, code: i32, message: &str) {
    let project = Project::no_git(1, &[task()]);
    prepare(&project);
    let output = project.run(line).exits(code).prints(message);
    assert_eq!((project.calls(), output.text.matches("error:").count()), (0, 1), "{}", output.text);
}

#[test]
fn broken_settings_name_the_file_and_line() {
    let broken = "{\n\"max_loops\": 5,\n\"gates\": [}";
    refuses(
        |p| p.write(".ralph_config.json", broken),
        "ralph-loop",
        1,
        ".ralph_config.json, line 3",
    );
    let message = "line 2: max_loops must be a whole number";
    refuses(|p| p.configure(json!({"max_loops": -1})), "ralph-loop", 1, message);
    refuses(|_| {}, "ralph run -c other.json", 1, "other.json: there is no such settings file");
}

#[test]
fn a_bad_command_line_exits_with_two() {
    refuses(|_| {}, "ralph-loop -MaxLops 3", 2, "--max-loops");
    refuses(|_| {}, "ralph-loop -MaxCallsPerHour 0", 2, "1 or more");
    refuses(|_| {}, "ralph-loop status", 2, "ralph status");
}

#[test]
fn the_prompt_and_the_plan_must_be_usable() {
    refuses(|p| p.write("PROMPT.md", "\u{feff} \r\n"), "ralph-loop", 1, "PROMPT.md is empty");
    refuses(|_| {}, "ralph-loop -PromptFile goal.md", 1, "there is no goal.md");
    refuses(|_| {}, "ralph-loop --plan todo.md", 1, "there is no plan file todo.md");
    refuses(|_| {}, "ralph-loop --plan PROMPT.md", 1, "both the prompt and the plan");
    refuses(|p| p.write("PROMPT.md", &"x".repeat(5 << 20)), "ralph-loop", 1, "larger than 4 MB");
    refuses(|p| p.write(PLAN, &"x".repeat(3 << 20)), "ralph-loop", 1, "larger than 2 MB");
    refuses(|p| p.write("prd.json", "[]"), "ralph-loop --plan prd.json", 1, "lists no story");
    refuses(|_| {}, "ralph-loop --commit", 1, "--commit needs git");
}

#[test]
fn a_missing_agent_says_how_to_install_it() {
    let project = Project::no_git(1, &[]);
    let output = project.run_command(
        project.prepare("ralph-loop").env("PATH", "").env_remove("RALPH_AGENT_COMMAND"),
    );
    output.exits(1).prints("`claude` was not found on PATH").prints("npm install");
}

#[test]
fn a_start_in_a_subfolder_names_the_project_and_boxes_in_the_prompt_get_a_note() {
    let project = Project::new(0, &[json!([work(), answer(false)])]);
    project.write("PROMPT.md", "- [ ] Sign in\n");
    project.run("ralph-loop -m 1").exits(4).prints("the boxes in PROMPT.md are not tasks");
    project.run_in("src", "ralph run").exits(1).prints("is inside the project");
}
