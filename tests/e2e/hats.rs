//! Hats, with the scripted agent: who may hand over what, and when it is accepted.

use serde_json::{Value, json};

use crate::scratch::*;

const RUN: &str = "ralph run -H builtin:code-assist";

fn emit(topic: &str) -> Value {
    json!({"run": [RALPH, "emit", topic, format!("- about {topic}")]})
}

fn says(words: &str) -> Value {
    result(json!({"result": words, "total_cost_usd": 0.25}))
}

/// One call for all hats. Each does its own actions, or else the right thing.
fn cast(own: &[(&str, Value)]) -> Value {
    let usual = [
        ("Planner", json!([emit("tasks.ready"), says("")])),
        ("Builder", json!([work(), emit("review.ready"), says("")])),
        ("Critic", json!([emit("review.passed"), says("")])),
        ("Finalizer", json!([says("LOOP_COMPLETE")])),
    ];
    let part = |(hat, actions): (&str, Value)| {
        let actions = own.iter().find(|(name, _)| *name == hat).map_or(actions, |it| it.1.clone());
        json!({"if_told": [format!("you are the {hat}"), actions]})
    };
    json!(usual.map(part))
}

fn planless(calls: &[Value]) -> Scratch {
    let scratch = Scratch::new(0, calls);
    std::fs::remove_file(scratch.project.join(PLAN)).unwrap();
    scratch
}

/// The initial of each call's hat, or `-` for none.
fn worn(scratch: &Scratch) -> String {
    let initial = |n| {
        scratch.call(n).split("you are the ").nth(1).map_or('-', |it| it.chars().next().unwrap())
    };
    (1..=scratch.calls()).map(initial).collect()
}

#[test]
fn init_then_four_hats_complete_with_no_repository_and_a_limit_does_not_skip_the_review() {
    let scratch = Scratch::empty();
    scratch.script(&[cast(&[])]);
    scratch.run("ralph init --backend claude").exits(0);
    scratch.run("ralph init --backend kiro").exits(1).says("no agent that Ralph knows");
    scratch.write("PROMPT.md", "Count words. When all tests pass, output LOOP_COMPLETE.");
    scratch.write("ralph.yml", &(scratch.read("ralph.yml") + "loop_delay_seconds: 0\n"));
    scratch
        .run(&format!("{RUN} -c ralph.yml --max-iterations 2"))
        .exits(4)
        .says("review.passed is missing");
    scratch.run(&format!("{RUN} -c ralph.yml")).exits(0);
    assert_eq!(scratch.per_call("hat"), json!(["Critic", "Finalizer"]));
    assert_eq!(worn(&scratch), "PBCF");
    assert!(
        scratch.call(3).contains("ScheduleWakeup,Edit,Write")
            && scratch.call(3).contains("Bash(ralph emit *)")
    );
    assert!(scratch.call(4).contains("Planner: tasks.ready\n- about tasks.ready"));
    scratch.run("ralph report").says("Critic: review.passed");
    scratch.run("ralph-monitor").says("Finalizer: LOOP_COMPLETE");
    scratch.run("ralph emit review.ready").exits(1).says("no loop with hats");
}

#[test]
fn a_red_gate_sends_the_builder_back_with_the_failure() {
    let mend = json!({"if_told": ["expected to find", [{"write": ["ok", "yes"]}]]});
    let scratch = planless(&[cast(&[("Builder", json!([work(), mend, says("")]))])]);
    scratch.configure(json!({"gates": [expects("ok", "yes")]}));
    scratch.run(RUN).exits(0).says("review.ready was not accepted");
    assert_eq!(worn(&scratch), "PBBCF");
}

#[test]
fn a_builder_that_declares_completion_or_its_own_approval_ends_halted() {
    for ending in [json!([work(), says("LOOP_COMPLETE")]), json!([emit("review.passed"), says("")])]
    {
        let scratch = planless(&[cast(&[("Builder", ending)])]);
        scratch.run(RUN).exits(3).says("is not a topic that Builder may publish");
        assert!(!worn(&scratch).contains(['C', 'F']));
    }
}

#[test]
fn a_critic_that_always_rejects_ends_halted_whether_or_not_the_builder_moves() {
    let rejects = ("Critic", json!([emit("review.rejected"), says("")]));
    let scratch = planless(&[cast(&[
        rejects.clone(),
        ("Builder", json!([{"write": ["a", "same"]}, says("")])),
    ])]);
    scratch.run(RUN).exits(3);
    assert_eq!(scratch.status()["circuit"]["counts"]["same_handover"], 3);
    assert_eq!(worn(&scratch), "PBCBCB");
    let scratch = planless(&[cast(&[rejects])]);
    scratch.run(&format!("{RUN} --max-loops 15")).exits(3);
    assert_eq!(scratch.status()["circuit"]["counts"]["same_error"], 5);
}

#[test]
fn a_critic_that_changes_files_has_approved_nothing() {
    let meddles = json!([{"write": ["b", "mine"]}, emit("review.passed"), says("")]);
    let scratch = planless(&[cast(&[("Critic", meddles)])]);
    scratch.run(RUN).exits(0).says("Critic must change nothing");
    assert_eq!(worn(&scratch), "PBCCF");
}

#[test]
fn over_a_checklist_the_finalizer_cannot_end_the_run_while_a_task_is_open() {
    let scratch = Scratch::new(2, &[cast(&[("Builder", task())])]);
    scratch.run(RUN).exits(0).says("the plan has 1 task left");
    assert_eq!(worn(&scratch), "PBCFPBCF");
}

#[cfg(feature = "git-tests")]
#[test]
fn over_stories_each_is_reviewed_before_it_is_committed() {
    use crate::stories::{claim, make, plan, project};
    for workers in [1, 2] {
        let scratch = project(
            "prd.json",
            &plan(&["A", "B"], ""),
            &[cast(&[("Builder", json!([make(), claim()]))])],
        );
        scratch.run(&format!("{RUN} --parallel {workers}")).exits(0);
        assert_eq!((worn(&scratch).matches('C').count(), scratch.calls()), (2, 8));
        assert_eq!(scratch.git("log --format=%s").matches("feat").count(), 2);
    }
}

#[test]
fn the_users_hats_are_checked_and_an_event_that_none_takes_goes_to_a_plain_loop() {
    let hats = "scratchpad_bytes: 300\nhats:\n  scout:\n    triggers: [look]\n    publishes: [found.*]\n    model: haiku\n    instructions: Look around.\n";
    let notes = json!({"write": [".ralph/agent/scratchpad.md", "x".repeat(5000)]});
    let scratch = planless(&[
        json!([notes, says("<event topic=\"found.bug\">in a.py</event>")]),
        json!([work(), answer(true)]),
    ]);
    scratch.write("hats.yml", &format!("{hats}  other:\n    triggers: [never]\n"));
    scratch.run("ralph run -H hats.yml").exits(1).says("other is unreachable");
    scratch.run("ralph run -H builtin:nope").exits(2).says("builtin:code-assist");
    scratch.write("hats.yml", hats);
    scratch.run("ralph run -H hats.yml").exits(0);
    assert_eq!(worn(&scratch), "s-");
    assert!(scratch.call(1).contains("--model haiku") && !scratch.call(2).contains("haiku"));
    assert!(scratch.call(2).contains("in a.py") && scratch.call(2).matches('x').count() < 400);
}

#[test]
fn a_review_is_void_after_a_rejection_an_edit_or_a_new_prompt() {
    let turns = |topics: &[&str]| topics.iter().map(|it| json!([emit(it), says("")])).collect();
    let begin = [cast(&[]), cast(&[]), cast(&[])];
    let then: Vec<_> =
        turns(&["finalization.failed", "review.ready", "review.rejected", "build.blocked"]);
    let scratch = planless(&[&begin[..], &then, &[json!([says("LOOP_COMPLETE")])]].concat());
    scratch.run(&format!("{RUN} --max-loops 8")).exits(3).says("review.passed is missing");

    for (file, hats) in [("by-hand.txt", "PBCFBCF"), ("PROMPT.md", "PBCPBCF")] {
        let scratch = planless(&[cast(&[])]);
        scratch.run(&format!("{RUN} --max-loops 3")).exits(4);
        scratch.write(file, "Something else.");
        scratch.run(RUN).exits(0);
        assert_eq!(worn(&scratch), hats);
    }
}

#[test]
fn a_critics_last_word_counts_and_it_may_not_tick_a_box() {
    let passes = emit("review.passed");
    for critic in [
        json!([passes, says("<event topic=\"review.rejected\">on second thought</event>")]),
        json!([passes, says("<event topic=\"review.blocked\">it crashed</event>")]),
    ] {
        let scratch = planless(&[cast(&[("Critic", critic)])]);
        scratch.run(&format!("{RUN} --max-loops 4")).exits(4);
        assert!(!worn(&scratch).contains('F'));
    }
    let ticks = json!([{"write": [PLAN, "- [x] Task 1\n"]}, passes, says("")]);
    Scratch::new(1, &[cast(&[("Critic", ticks)])]).run(RUN).says("but changed @fix_plan.md");
}

#[test]
fn forgetting_the_hats_does_not_pass_over_their_rejection() {
    let rejects = ("Critic", json!([emit("review.rejected"), says("")]));
    let scratch = Scratch::new(1, &[cast(&[("Builder", task()), rejects])]);
    scratch.run(&format!("{RUN} --max-loops 3")).exits(4);
    scratch.run("ralph-loop").exits(1).says("only as far as review.rejected").says("code-assist");
    scratch.run("ralph-loop --new").exits(0);
}

#[test]
fn a_finalizer_that_keeps_finding_the_same_fault_ends_halted() {
    let objects = ("Finalizer", json!([emit("finalization.failed"), says("")]));
    let scratch = planless(&[cast(&[objects])]);
    scratch.run(&format!("{RUN} --max-loops 30")).exits(3);
    assert_eq!(scratch.status()["circuit"]["counts"]["same_error"], 5);
}

#[test]
fn a_plain_loop_cannot_complete_for_a_hat_and_a_file_of_hats_cannot_raise_a_limit() {
    let scratch = planless(&[json!([work(), says("")]), json!([says("LOOP_COMPLETE")])]);
    scratch.configure(json!({"max_loops": 2}));
    let hats = "max_loops: 9\nhats:\n  fixer: {triggers: [go], publishes: [fixed]}\n  auditor:\n    triggers: [fixed]\n    publishes: [LOOP_COMPLETE]\n";
    scratch.write("hats.yml", &format!("{hats}    instructions:\n      - Step one: read\n"));
    scratch.run("ralph run -H hats.yml --dry-run").exits(1).says("Put quotes around it");
    scratch.run("ralph run -H code-assist").exits(1).says("-H builtin:code-assist");
    scratch.write("hats.yml", hats);
    scratch.run("ralph run -H hats.yml").exits(4).says("not a topic that a loop with no hat may");
    assert_eq!(scratch.calls(), 2);
}

#[test]
fn a_copy_of_ralph_loop_that_is_named_ralph_publishes_a_whole_payload() {
    let scratch = Scratch::empty();
    let suffix = std::env::consts::EXE_SUFFIX;
    let original = std::path::Path::new(RALPH).with_file_name(format!("ralph-loop{suffix}"));
    // A link, since Linux refuses to run a file that another test's child may still hold open for writing.
    let folder = tempfile::tempdir_in(original.parent().unwrap()).unwrap();
    let copy = folder.path().join(format!("ralph{suffix}"));
    std::fs::hard_link(&original, &copy).unwrap();
    scratch.write(".ralph/agent/events.jsonl", "");
    let mut emit = scratch.command(copy.to_str().unwrap());
    scratch.spawn(emit.args(["emit", "review.ready", "one\ntwo"])).finish().exits(0);
    assert!(scratch.read(".ralph/agent/events.jsonl").contains(r#""payload":"one\ntwo""#));
}

/// On Windows it must be an executable, since a `.cmd` file gets only the first line of an argument.
#[test]
fn the_ralph_on_the_agents_path_takes_a_payload_of_several_lines() {
    let scratch = Scratch::plain(1, &[idle()]);
    scratch.run("ralph-loop -H builtin:code-assist -m 1").exits(4);
    let ralph = scratch.store().join(format!("bin/ralph{}", std::env::consts::EXE_SUFFIX));
    scratch.write(".ralph/agent/events.jsonl", "");
    let mut emit = scratch.command(ralph.to_str().unwrap());
    scratch.spawn(emit.args(["emit", "review.ready", "one\ntwo"])).finish().exits(0);
    assert!(scratch.read(".ralph/agent/events.jsonl").contains(r#""payload":"one\ntwo""#));
}
