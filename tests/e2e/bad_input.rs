//! Bad input gets one message, with the cause and the fix, before any call is spent.

use serde_json::json;

use crate::scratch::*;

#[track_caller]
fn refused(spoil: impl Fn(&Scratch), line: &str, code: i32, message: &str) {
    let scratch = Scratch::plain(1, &[task()]);
    spoil(&scratch);
    let ran = scratch.run(line).exits(code).says(message);
    assert_eq!((scratch.calls(), ran.text.matches("error:").count()), (0, 1), "{}", ran.text);
}

#[test]
fn broken_settings_name_the_file_and_line() {
    refused(
        |s| s.write(".ralph_config.json", "{\n\"max_loops\": 5,\n\"gates\": [}"),
        "ralph-loop",
        1,
        ".ralph_config.json, line 3",
    );
    refused(
        |s| s.configure(json!({"max_loops": -1})),
        "ralph-loop",
        1,
        "line 2: max_loops must be a whole number",
    );
    refused(|_| {}, "ralph run -c other.json", 1, "other.json: there is no such settings file");
}

#[test]
fn a_bad_command_line_exits_with_two() {
    refused(|_| {}, "ralph-loop -MaxLops 3", 2, "--max-loops");
    refused(|_| {}, "ralph-loop -MaxCallsPerHour 0", 2, "1 or more");
    refused(|_| {}, "ralph-loop status", 2, "ralph status");
}

#[test]
fn the_prompt_and_the_plan_must_be_usable() {
    refused(|s| s.write("PROMPT.md", "\u{feff} \r\n"), "ralph-loop", 1, "PROMPT.md is empty");
    refused(|_| {}, "ralph-loop -PromptFile goal.md", 1, "there is no goal.md");
    refused(|_| {}, "ralph-loop --plan todo.md", 1, "there is no plan file todo.md");
    refused(|_| {}, "ralph-loop --plan PROMPT.md", 1, "both the prompt and the plan");
    refused(|s| s.write("PROMPT.md", &"x".repeat(5 << 20)), "ralph-loop", 1, "larger than 4 MB");
    refused(|s| s.write(PLAN, &"x".repeat(3 << 20)), "ralph-loop", 1, "larger than 2 MB");
    refused(|s| s.write("prd.json", "[]"), "ralph-loop --plan prd.json", 1, "lists no story");
    refused(|_| {}, "ralph-loop --commit", 1, "--commit needs git");
}

#[test]
fn a_missing_agent_says_how_to_install_it() {
    let scratch = Scratch::plain(1, &[]);
    let ran = scratch
        .spawn(scratch.prepare("ralph-loop").env("PATH", "").env_remove("RALPH_AGENT_COMMAND"))
        .finish();
    ran.exits(1).says("`claude` was not found on PATH").says("npm install");
}

#[test]
fn a_start_in_a_subfolder_names_the_project_and_boxes_in_the_prompt_get_a_note() {
    let scratch = Scratch::new(0, &[json!([work(), answer(false)])]);
    scratch.write("PROMPT.md", "- [ ] Sign in\n");
    scratch.run("ralph-loop -m 1").exits(4).says("the boxes in PROMPT.md are not tasks");
    let mut inside = scratch.command(RALPH);
    inside.arg("run").current_dir(scratch.project.join("src"));
    scratch.spawn(&mut inside).finish().exits(1).says("is inside the project");
}
