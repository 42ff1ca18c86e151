//! Progress and gates, measured on real trees.

use serde_json::{Value, json};

use crate::scratch::*;

fn writes(path: &str, text: &str) -> Value {
    json!([{"write": [path, text]}, answer(false)])
}

/// Whether four loops of this call count as progress: the breaker opens after three that do not.
#[track_caller]
fn is_progress(scratch: &Scratch, call: Value) -> bool {
    scratch.script(&[call]);
    scratch.run("ralph-loop --reset-circuit").exits(0);
    let ran = scratch.run("ralph-loop --new -m 4");
    let is_stuck = || scratch.status()["circuit"]["counts"]["no_progress"] == 3;
    assert!(ran.code == 4 || ran.code == 3 && is_stuck(), "{}", ran.text);
    ran.code == 4
}

#[test]
fn only_new_contents_of_the_projects_own_files_are_progress() {
    for scratch in [Scratch::new(1, &[]), Scratch::plain(1, &[])] {
        scratch.write(".gitignore", "cache/\n");
        assert!(is_progress(&scratch, writes("logs/app.txt", "{n}")));
        assert!(!is_progress(&scratch, writes("logs/app.txt", "4")));
        for left_out in [
            "cache/a",
            "progress.txt",
            "@AGENT.md",
            "PROMPT.md",
            ".ralph/agent/scratchpad.md",
            ".call_count",
        ] {
            assert!(!is_progress(&scratch, writes(left_out, "{n}")), "{left_out}");
        }
    }
}

#[test]
fn the_loop_works_with_no_git_at_all() {
    let scratch = Scratch::plain(2, &[task()]);
    let without_git = |line| scratch.spawn(scratch.prepare(line).env("PATH", "")).finish();
    without_git("ralph-loop").exits(0).says("no git repository");
    without_git("ralph diff 2").exits(0).says("+part 2");
    without_git("ralph rollback 0").exits(1).says("needs git");
}

#[cfg(feature = "git-tests")]
#[test]
fn the_loop_works_in_a_subfolder_and_before_the_first_commit() {
    let scratch = Scratch::plain(1, &[]);
    scratch.git("init -q ..");
    assert!(is_progress(&scratch, writes("a", "{n}")));
    assert!(!is_progress(&scratch, writes("../elsewhere", "{n}")));
    put(&scratch.outside(".gitignore"), "*\n");
    assert!(is_progress(&scratch, writes("a", "{n}")), "in a folder that its repository ignores");
}

#[cfg(feature = "git-tests")]
#[test]
fn work_is_seen_in_nested_repositories_and_in_files_assumed_unchanged() {
    let scratch = Scratch::new(1, &[]);
    scratch.write("hidden", "0");
    scratch.write("linked/a", "0");
    for args in ["-C linked init -q", "-C linked add a", "-C linked commit -qm a"] {
        scratch.git(args);
    }
    scratch.commit();
    scratch.git("update-index --assume-unchanged hidden");
    scratch.git("init -q fresh");
    for path in ["hidden", "linked/a", "fresh/a"] {
        assert!(is_progress(&scratch, writes(path, "{n}")), "{path}");
    }
    assert!(!is_progress(&scratch, idle()));
}

#[cfg(feature = "git-tests")]
#[test]
fn snapshots_leave_the_users_repository_as_it_was() {
    let scratch = Scratch::new(2, &[task()]);
    scratch.write("staged", "a");
    scratch.git("add staged");
    let repository = || {
        (
            std::fs::read(scratch.project.join(".git/index")).unwrap(),
            scratch.git("count-objects"),
            scratch.git("show-ref"),
        )
    };
    let before = repository();
    scratch.run("ralph-loop").exits(0);
    assert!(before == repository());
}

#[test]
fn a_red_gate_blocks_completion_and_its_output_reaches_the_next_prompt() {
    let mend = json!([{"if_told": ["FAILED total.txt", [{"write": ["total.txt", "right"]}]]}, answer(true)]);
    let scratch = Scratch::new(1, &[task(), mend]);
    scratch.configure(json!({"gates": [{"name": "total", "run": expects("total.txt", "right")}]}));
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.per_call("gates"), json!(["red", "green"]));
    scratch.write("total.txt", "wrong");
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.calls(), 3, "a finished plan is checked again at a start");
}

#[cfg(unix)]
#[test]
fn a_report_that_a_gate_rewrites_is_not_progress_but_a_formatted_file_is() {
    let scratch = Scratch::new(1, &[]);
    scratch.configure(json!({"gates": ["echo run $$ > report; touch code; tr -s ' ' < code > tidy; mv tidy code"]}));
    scratch.write("code", "");
    assert!(!is_progress(&scratch, writes("report", "run x{n}")));
    assert!(is_progress(&scratch, writes("code", "let   value{n}")));
}

#[cfg(unix)]
#[test]
fn a_check_that_the_project_gains_becomes_a_gate_and_cannot_be_deleted() {
    let gains = task_after(&[
        json!({"write": ["Makefile", "test:\n\tfalse\n"]}),
        json!({"write": ["go.mod", ""]}),
    ]);
    let scratch = Scratch::plain(1, &[gains, json!([{"remove": "Makefile"}, answer(true)])]);
    let make = scratch.outside("bin/make");
    put(&make, "#!/bin/sh\nexit 2\n");
    std::fs::set_permissions(&make, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let ran = scratch
        .spawn(scratch.prepare("ralph-loop -m 2").env("PATH", scratch.outside("bin")))
        .finish();
    ran.exits(4).says("go is not installed").says("`make test` was removed");
    assert_eq!(scratch.report()["red_gates"][0]["name"], "make test");
}

#[test]
fn a_dropped_task_is_named_until_it_is_back() {
    let drops = json!([work(), {"write": [PLAN, "- [x] Part 1\n"]}, answer(true)]);
    let scratch = Scratch::new(2, &[drops, json!([answer(true)])]);
    scratch.run("ralph-loop").exits(3).says("dropped from the plan: Part 2");
    assert!(scratch.call(2).contains("as required tasks:\n- Part 2"));
    scratch.write(PLAN, "- [x] Part 1\n- [x] Part 2\n");
    scratch.run("ralph-loop").exits(0);
}

#[test]
fn with_no_plan_the_users_promise_ends_the_run() {
    let scratch = Scratch::plain(
        0,
        &[
            json!([work(), result(json!({"result": "Not SHIPPED yet."}))]),
            json!([result(json!({"result": "ok\nSHIPPED"}))]),
        ],
    );
    scratch.run("ralph-loop -c SHIPPED").exits(0);
    assert_eq!(scratch.status()["loop"], 2);
}
