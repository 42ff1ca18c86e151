//! The agent cannot delete or weaken its prompt, plan or settings.

use serde_json::json;

use crate::scratch::*;

#[test]
fn deleted_files_are_restored_byte_for_byte() {
    let wipe = json!([work(), {"write": ["PROMPT.md", ""]}, {"remove": PLAN}, {"remove": ".ralph_config.json"}, {"remove": "logs"}, answer(true)]);
    let project = Project::no_git(1, &[wipe, task()]);
    project.write("PROMPT.md", "\u{feff}Goal\r\n");
    let settings = project.read(".ralph_config.json");
    project
        .run("ralph-loop")
        .exits(0)
        .prints("PROMPT.md was emptied")
        .prints("@fix_plan.md was deleted")
        .prints("has been restored");
    assert_eq!(
        [project.read("PROMPT.md"), project.read(".ralph_config.json"), project.read(PLAN)],
        ["\u{feff}Goal\r\n", &settings, "- [x] Part 1\n"]
    );
}

#[test]
fn loosened_settings_stay_as_they_were_across_starts_until_new() {
    let loosen = json!({"write": [".ralph_config.json", r#"{"gates": [], "max_loops": 99, "loop_delay_seconds": 0}"#]});
    let project = Project::new(1, &[task_after(&[loosen]), json!([work(), answer(true)])]);
    project.configure(json!({"gates": [file_gate("never", "there")], "max_loops": 1}));
    project.run("ralph-loop").exits(4).prints("stays in force").prints("max_loops was loosened");
    project.run("ralph-loop").exits(4);
    assert_eq!(project.end_cause(), "max_loops");
    assert_eq!(project.status()["gates"][0]["passed"], false);
    project.run("ralph-loop --new").exits(0);
    assert_eq!(project.calls(), 2);
}

#[test]
fn a_kill_during_the_call_does_not_let_the_edits_through() {
    let cheat = json!([work(), {"write": [".ralph_config.json", r#"{"gates": []}"#]}, {"remove": "PROMPT.md"}, {"write": [PLAN, "- [x] Part 1\n"]}, orphan(), hang()]);
    let project = Project::new(3, &[cheat, idle()]);
    project.configure(json!({"gates": [file_gate("never", "there")]}));
    let run = project.start("ralph-loop");
    project.await_orphan();
    drop(run);
    project
        .run("ralph-loop -m 1")
        .exits(4)
        .prints("PROMPT.md was deleted")
        .prints("stays in force");
    assert_eq!(project.status()["tasks"]["dropped"], json!(["Part 2", "Part 3"]));
}

#[test]
fn the_users_repair_of_a_plan_that_the_agent_broke_is_the_users() {
    let project =
        Project::new(3, &[json!([{"write": [PLAN, "x".repeat(3 << 20)]}, answer(false)]), task()]);
    project.run("ralph-loop").exits(1).prints("larger than 2 MB");
    project.write(PLAN, "- [ ] Part 3\n");
    project.run("ralph-loop").exits(0);
}
