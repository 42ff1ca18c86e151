//! Hats, with the scripted agent: who may hand over what, and when it is accepted.

use serde_json::{Value, json};

use crate::scratch::*;

const RUN: &str = "ralph run -H builtin:code-assist";

fn emit(topic: &str) -> Value {
    json!({"run": [RALPH, "emit", topic, format!("- about {topic}")]})
}

fn reply(text: &str) -> Value {
    result(json!({"result": text, "total_cost_usd": 0.25}))
}

/// A call that plays any hat. A hat in `overrides` takes those actions, and the others behave well.
fn hat_call(overrides: &[(&str, Value)]) -> Value {
    let usual = [
        ("Planner", json!([emit("tasks.ready"), reply("")])),
        ("Builder", json!([work(), emit("review.ready"), reply("")])),
        ("Critic", json!([emit("review.passed"), reply("")])),
        ("Finalizer", json!([reply("LOOP_COMPLETE")])),
    ];
    let part = |(hat, actions): (&str, Value)| {
        let found = overrides.iter().find(|(name, _)| *name == hat);
        let actions = found.map_or(actions, |(_, actions)| actions.clone());
        json!({"if_prompt_has": [format!("you are the {hat}"), actions]})
    };
    json!(usual.map(part))
}

fn without_plan(calls: &[Value]) -> Project {
    let project = Project::new(0, calls);
    std::fs::remove_file(project.root.join(PLAN)).unwrap();
    project
}

/// The initial of each call's hat, or `-` for none.
fn hat_initials(project: &Project) -> String {
    let initial = |n| {
        project.call(n).split("you are the ").nth(1).map_or('-', |hat| hat.chars().next().unwrap())
    };
    (1..=project.calls()).map(initial).collect()
}

#[test]
fn init_then_four_hats_complete_with_no_repository_and_a_limit_does_not_skip_the_review() {
    let project = Project::empty();
    project.script(&[hat_call(&[])]);
    project.run("ralph init --backend claude").exits(0);
    project.run("ralph init --backend kiro").exits(1).prints("no agent that Ralph knows");
    project.write("PROMPT.md", "Count words. When all tests pass, output LOOP_COMPLETE.");
    project.write("ralph.yml", &(project.read("ralph.yml") + "loop_delay_seconds: 0\n"));
    project
        .run(&format!("{RUN} -c ralph.yml --max-iterations 2"))
        .exits(4)
        .prints("review.passed is missing");
    project.run(&format!("{RUN} -c ralph.yml")).exits(0);
    assert_eq!(project.per_call("hat"), json!(["Critic", "Finalizer"]));
    assert_eq!(hat_initials(&project), "PBCF");
    assert_has(&project.call(3), &["ScheduleWakeup,Edit,Write", "Bash(ralph emit *)"]);
    assert!(project.call(4).contains("Planner: tasks.ready\n- about tasks.ready"));
    project.run("ralph report").prints("Critic: review.passed");
    project.run("ralph-monitor").prints("Finalizer: LOOP_COMPLETE");
    project.run("ralph emit review.ready").exits(1).prints("no loop with hats");
}

#[test]
fn a_red_gate_sends_the_builder_back_with_the_failure() {
    let fix = json!({"if_prompt_has": ["expected to find", [{"write": ["ok", "yes"]}]]});
    let break_it = json!({"write": ["ok", "no"]});
    let project =
        without_plan(&[hat_call(&[("Builder", json!([work(), break_it, fix, reply("")]))])]);
    project.write("ok", "yes");
    project.configure(json!({"gates": [file_gate("ok", "yes")]}));
    project.run(RUN).exits(0).prints("review.ready was not accepted");
    assert_eq!(hat_initials(&project), "PBBCF");
}

#[test]
fn a_builder_that_declares_completion_or_its_own_approval_ends_halted() {
    for ending in
        [json!([work(), reply("LOOP_COMPLETE")]), json!([emit("review.passed"), reply("")])]
    {
        let project = without_plan(&[hat_call(&[("Builder", ending)])]);
        project.run(RUN).exits(3).prints("is not a topic that Builder may publish");
        assert!(!hat_initials(&project).contains(['C', 'F']));
    }
}

#[test]
fn a_critic_that_always_rejects_ends_halted_whether_or_not_the_builder_makes_progress() {
    let rejects = ("Critic", json!([emit("review.rejected"), reply("")]));
    let project = without_plan(&[hat_call(&[
        rejects.clone(),
        ("Builder", json!([{"write": ["a", "same"]}, reply("")])),
    ])]);
    project.run(RUN).exits(3);
    assert_eq!(project.status()["circuit"]["counts"]["same_handover"], 3);
    assert_eq!(hat_initials(&project), "PBCBCB");
    let project = without_plan(&[hat_call(&[rejects])]);
    project.run(&format!("{RUN} --max-loops 15")).exits(3);
    assert_eq!(project.status()["circuit"]["counts"]["same_error"], 5);
}

#[test]
fn a_critic_that_changes_files_has_approved_nothing() {
    let edits_a_file = json!([{"write": ["b", "mine"]}, emit("review.passed"), reply("")]);
    let project = without_plan(&[hat_call(&[("Critic", edits_a_file)])]);
    project.run(RUN).exits(0).prints("Critic must change nothing");
    assert_eq!(hat_initials(&project), "PBCCF");
}

#[test]
fn over_a_checklist_the_finalizer_cannot_end_the_run_while_a_task_is_open() {
    let project = Project::new(2, &[hat_call(&[("Builder", task())])]);
    project.run(RUN).exits(0).prints("the plan has 1 task left");
    assert_eq!(hat_initials(&project), "PBCFPBCF");
}

#[cfg(feature = "git-tests")]
#[test]
fn over_stories_each_is_reviewed_before_it_is_committed() {
    use crate::stories::{claim, prd_project, story_work};
    for workers in [1, 2] {
        let project = prd_project(
            &["A", "B"],
            "",
            &[hat_call(&[("Builder", json!([story_work(), claim()]))])],
        );
        project.run(&format!("{RUN} --parallel {workers}")).exits(0);
        assert_eq!((hat_initials(&project).matches('C').count(), project.calls()), (2, 8));
        assert_eq!(project.git("log --format=%s").matches("feat").count(), 2);
    }
}

#[test]
fn the_users_hats_are_checked_and_an_event_that_triggers_no_hat_goes_to_a_plain_loop() {
    let hats = "scratchpad_bytes: 300\nhats:\n  scout:\n    triggers: [look]\n    publishes: [found.*]\n    model: haiku\n    instructions: Look around.\n";
    let notes = json!({"write": [".ralph/agent/scratchpad.md", "x".repeat(5000)]});
    let project = without_plan(&[
        json!([notes, reply("<event topic=\"found.bug\">in a.py</event>")]),
        json!([work(), answer(true)]),
    ]);
    project.write("hats.yml", &format!("{hats}  other:\n    triggers: [never]\n"));
    project
        .run("ralph run -H hats.yml --dry-run")
        .exits(0)
        .prints("only a plain loop can start other");
    project.run("ralph run -H builtin:nope").exits(2).prints("builtin:code-assist");
    project.write("hats.yml", hats);
    project.run("ralph run -H hats.yml").exits(0);
    assert_eq!(hat_initials(&project), "s-");
    assert!(project.call(1).contains("--model haiku") && !project.call(2).contains("haiku"));
    assert!(project.call(2).contains("in a.py") && project.call(2).matches('x').count() < 400);
}

#[test]
fn a_review_is_invalid_after_a_rejection_an_edit_or_a_new_prompt() {
    let turns =
        |topics: &[&str]| topics.iter().map(|topic| json!([emit(topic), reply("")])).collect();
    let begin = [hat_call(&[]), hat_call(&[]), hat_call(&[])];
    let then: Vec<_> =
        turns(&["finalization.failed", "review.ready", "review.rejected", "build.blocked"]);
    let project = without_plan(&[&begin[..], &then, &[json!([reply("LOOP_COMPLETE")])]].concat());
    project.run(&format!("{RUN} --max-loops 8")).exits(3).prints("review.passed is missing");

    for (file, hats) in [("by-hand.txt", "PBCFBCF"), ("PROMPT.md", "PBCPBCF")] {
        let project = without_plan(&[hat_call(&[])]);
        project.run(&format!("{RUN} --max-loops 3")).exits(4);
        project.write(file, "Something else.");
        project.run(RUN).exits(0);
        assert_eq!(hat_initials(&project), hats);
    }
}

#[test]
fn a_critics_last_event_counts_and_it_may_not_tick_a_box() {
    let passes = emit("review.passed");
    for critic in [
        json!([passes, reply("<event topic=\"review.rejected\">on second thought</event>")]),
        json!([passes, reply("<event topic=\"review.blocked\">it crashed</event>")]),
    ] {
        let project = without_plan(&[hat_call(&[("Critic", critic)])]);
        project.run(&format!("{RUN} --max-loops 4")).exits(4);
        assert!(!hat_initials(&project).contains('F'));
    }
    let ticks = json!([{"write": [PLAN, "- [x] Task 1\n"]}, passes, reply("")]);
    Project::new(1, &[hat_call(&[("Critic", ticks)])]).run(RUN).prints("but changed @fix_plan.md");
}

#[test]
fn a_start_without_the_hats_does_not_bypass_their_rejection() {
    let rejects = ("Critic", json!([emit("review.rejected"), reply("")]));
    let project = Project::new(1, &[hat_call(&[("Builder", task()), rejects])]);
    project.run(&format!("{RUN} --max-loops 3")).exits(4);
    project
        .run("ralph-loop")
        .exits(1)
        .prints("only as far as review.rejected")
        .prints("code-assist");
    project.run("ralph-loop --new").exits(0);
}

#[test]
fn a_finalizer_that_keeps_finding_the_same_fault_ends_halted() {
    let objects = ("Finalizer", json!([emit("finalization.failed"), reply("")]));
    let project = without_plan(&[hat_call(&[objects])]);
    project.run(&format!("{RUN} --max-loops 30")).exits(3);
    assert_eq!(project.status()["circuit"]["counts"]["same_error"], 5);
}

/// Two hats that hand over to each other, each with a topic that it has never used before.
const CIRCLE: &str = "hats:
  ping: {triggers: [task.start, pong.*], publishes: [ping.*]}
  pong: {triggers: [ping.*], publishes: [pong.*]}
";

#[test]
fn hats_that_go_round_in_a_circle_are_halted_whatever_their_topics() {
    let call = |n: usize| json!([emit(&format!("{}.{n}", ["ping", "pong"][n % 2])), reply("")]);
    let project = without_plan(&(0..20).map(call).collect::<Vec<_>>());
    project.write("hats.yml", CIRCLE);
    project
        .run("ralph run -H hats.yml --max-loops 20")
        .exits(3)
        .prints("the same hand-over 3 times");
    assert_eq!(project.calls(), 6);
}

#[test]
fn hats_that_only_tick_and_untick_a_box_are_halted() {
    let call = |n: usize| {
        let (hat, mark) = [("ping", 'x'), ("pong", ' ')][n % 2];
        let plan = format!("- [{mark}] Part 1\n- [ ] Part 2\n");
        json!([{"write": [PLAN, plan]}, emit(&format!("{hat}.done")), reply("")])
    };
    let project = Project::new(2, &(0..20).map(call).collect::<Vec<_>>());
    project.write("hats.yml", CIRCLE);
    project
        .run("ralph run -H hats.yml --max-loops 20")
        .exits(3)
        .prints("the same hand-over 3 times");
    assert_eq!(project.calls(), 7);
}

#[test]
fn a_hat_that_asks_several_others_in_turn_is_not_a_circle() {
    let names = ["a", "b", "c", "d"];
    let mut hats =
        "hats:\n  lead: {triggers: [task.start, seen.*], publishes: [ask.*, LOOP_COMPLETE]}\n"
            .to_owned();
    let mut calls = Vec::new();
    for name in names {
        hats += &format!("  {name}: {{triggers: [ask.{name}], publishes: [seen.{name}]}}\n");
        calls.extend(["ask", "seen"].map(|it| json!([emit(&format!("{it}.{name}")), reply("")])));
    }
    calls.push(json!([work(), reply("LOOP_COMPLETE")]));
    let project = without_plan(&calls);
    project.write("hats.yml", &hats);
    project.run("ralph run -H hats.yml").exits(0);
    assert_eq!(project.calls(), 9);
}

#[test]
fn a_plain_loop_cannot_complete_for_a_hat_and_a_file_of_hats_cannot_raise_a_limit() {
    let project = without_plan(&[json!([work(), reply("")]), json!([reply("LOOP_COMPLETE")])]);
    project.configure(json!({"max_loops": 2}));
    let hats = "max_loops: 9\nhats:\n  fixer: {triggers: [go], publishes: [fixed]}\n  auditor:\n    triggers: [fixed]\n    publishes: [LOOP_COMPLETE]\n";
    project.write("hats.yml", &format!("{hats}    instructions:\n      - Step one: read\n"));
    project.run("ralph run -H hats.yml --dry-run").exits(1).prints("Put quotes around it");
    project.run("ralph run -H code-assist").exits(1).prints("-H builtin:code-assist");
    project.write("hats.yml", hats);
    project.run("ralph run -H hats.yml").exits(4).prints("not a topic that a loop with no hat may");
    assert_eq!(project.calls(), 2);
}

/// On Windows that `ralph` must be an executable, since a `.cmd` file gets only the first line of an argument.
#[test]
fn the_ralph_on_the_agents_path_takes_a_payload_of_several_lines() {
    let project = Project::no_git(1, &[idle()]);
    project.run("ralph-loop -H builtin:code-assist -m 1").exits(4);
    let ralph = project.store().join(format!("bin/ralph{}", std::env::consts::EXE_SUFFIX));
    project.write(".ralph/agent/events.jsonl", "");
    let mut emit = project.command(ralph.to_str().unwrap());
    project.run_command(emit.args(["emit", "review.ready", "one\ntwo"])).exits(0);
    assert!(project.read(".ralph/agent/events.jsonl").contains(r#""payload":"one\ntwo""#));
}

#[cfg(unix)]
#[test]
fn under_hats_a_gate_cannot_change_the_settings_and_a_secret_is_not_committed() {
    let builder = json!([work(), {"write": [".env", "hunter2"]}, emit("review.ready"), reply("")]);
    let project = without_plan(&[hat_call(&[("Builder", builder)])]);
    project.configure(json!({"gates": ["echo {} >.ralph_config.json"]}));
    project.commit();
    let settings = project.read(".ralph_config.json");
    project.run(&format!("{RUN} --commit")).exits(0);
    assert_eq!(project.read(".ralph_config.json"), settings);
    assert_eq!(project.git("status --porcelain"), "?? .env\n");
}

#[cfg(unix)]
#[test]
fn a_builder_that_weakens_a_test_is_sent_back_and_may_declare_it() {
    let weaken = json!({"write": ["tests/expected", "new"]});
    let declare = json!({"if_prompt_has": ["its earlier version fails", [reply("CHANGED_CHECK: tests/expected: it is new"), {"exit": 0}]]});
    let actions =
        json!([{"write": ["output", "new"]}, weaken, emit("review.ready"), declare, reply("")]);
    let project = without_plan(&[hat_call(&[("Builder", actions)])]);
    ["output", "tests/expected"].iter().for_each(|name| project.write(name, "old"));
    project.configure(json!({"gates": ["cmp output tests/expected"]}));
    project
        .run(RUN)
        .exits(0)
        .prints("review.ready was not accepted")
        .prints("its reason: it is new");
    assert_eq!(hat_initials(&project), "PBBCF");
}
