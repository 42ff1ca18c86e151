//! The agent cannot do away with what governs it.

use serde_json::json;

use crate::scratch::*;

#[test]
fn deleted_files_are_restored_byte_for_byte() {
    let wipe = json!([work(), {"write": ["PROMPT.md", ""]}, {"remove": PLAN}, {"remove": ".ralph_config.json"}, {"remove": "logs"}, answer(true)]);
    let scratch = Scratch::plain(1, &[wipe, task()]);
    scratch.write("PROMPT.md", "\u{feff}Goal\r\n");
    let settings = scratch.read(".ralph_config.json");
    scratch
        .run("ralph-loop")
        .exits(0)
        .says("PROMPT.md was emptied")
        .says("@fix_plan.md was deleted")
        .says("has been restored");
    assert_eq!(
        [scratch.read("PROMPT.md"), scratch.read(".ralph_config.json"), scratch.read(PLAN)],
        ["\u{feff}Goal\r\n", &settings, "- [x] Part 1\n"]
    );
}

#[test]
fn loosened_settings_stay_as_they_were_across_starts_until_new() {
    let loosen = json!({"write": [".ralph_config.json", r#"{"gates": [], "max_loops": 99, "loop_delay_seconds": 0}"#]});
    let scratch = Scratch::new(1, &[task_after(&[loosen]), json!([work(), answer(true)])]);
    scratch.configure(json!({"gates": [expects("never", "there")], "max_loops": 1}));
    scratch.run("ralph-loop").exits(4).says("stays in force").says("max_loops was loosened");
    scratch.run("ralph-loop").exits(4);
    assert_eq!(scratch.end_cause(), "max_loops");
    assert_eq!(scratch.status()["gates"][0]["passed"], false);
    scratch.run("ralph-loop --new").exits(0);
    assert_eq!(scratch.calls(), 2);
}

#[test]
fn a_kill_during_the_call_does_not_let_the_edits_through() {
    let cheat = json!([work(), {"write": [".ralph_config.json", r#"{"gates": []}"#]}, {"remove": "PROMPT.md"}, {"write": [PLAN, "- [x] Part 1\n"]}, stray(), hang()]);
    let scratch = Scratch::new(3, &[cheat, idle()]);
    scratch.configure(json!({"gates": [expects("never", "there")]}));
    let run = scratch.start("ralph-loop");
    scratch.await_stray();
    drop(run);
    scratch.run("ralph-loop -m 1").exits(4).says("PROMPT.md was deleted").says("stays in force");
    assert_eq!(scratch.status()["tasks"]["dropped"], json!(["Part 2", "Part 3"]));
}

#[test]
fn the_users_repair_of_a_plan_that_the_agent_broke_is_the_users() {
    let scratch =
        Scratch::new(3, &[json!([{"write": [PLAN, "x".repeat(3 << 20)]}, answer(false)]), task()]);
    scratch.run("ralph-loop").exits(1).says("larger than 2 MB");
    scratch.write(PLAN, "- [ ] Part 3\n");
    scratch.run("ralph-loop").exits(0);
}
