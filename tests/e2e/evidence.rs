//! Progress and gates, measured on real trees.

use serde_json::{Value, json};

use crate::scratch::*;

fn writes(path: &str, text: &str) -> Value {
    json!([{"write": [path, text]}, answer(false)])
}

/// Returns whether four loops of this call count as progress: the breaker opens after three that do not.
#[track_caller]
fn is_progress(project: &Project, call: Value) -> bool {
    project.script(&[call]);
    project.run("ralph-loop --reset-circuit").exits(0);
    let output = project.run("ralph-loop --new -m 4");
    let is_stuck = || project.status()["circuit"]["counts"]["no_progress"] == 3;
    assert!(output.code == 4 || output.code == 3 && is_stuck(), "{}", output.text);
    output.code == 4
}

#[test]
fn only_new_contents_of_the_projects_own_files_are_progress() {
    for project in [Project::new(1, &[]), Project::no_git(1, &[])] {
        project.write(".gitignore", "cache/\n");
        assert!(is_progress(&project, writes("logs/app.txt", "{n}")));
        assert!(!is_progress(&project, writes("logs/app.txt", "4")));
        for left_out in [
            "cache/a",
            "progress.txt",
            "@AGENT.md",
            "PROMPT.md",
            ".ralph/agent/scratchpad.md",
            ".call_count",
        ] {
            assert!(!is_progress(&project, writes(left_out, "{n}")), "{left_out}");
        }
    }
}

#[test]
fn the_loop_works_with_no_git_at_all() {
    let project = Project::no_git(2, &[task()]);
    let without_git = |line| project.run_with(line, "PATH", "");
    without_git("ralph-loop").exits(0).prints("no git repository");
    without_git("ralph diff 2").exits(0).prints("+part 2");
    without_git("ralph rollback 0").exits(1).prints("needs git");
}

#[cfg(feature = "git-tests")]
#[test]
fn the_loop_works_in_a_subfolder_and_before_the_first_commit() {
    let project = Project::no_git(1, &[]);
    project.git("init -q ..");
    assert!(is_progress(&project, writes("a", "{n}")));
    assert!(!is_progress(&project, writes("../elsewhere", "{n}")));
    write_file(&project.outside(".gitignore"), "*\n");
    assert!(is_progress(&project, writes("a", "{n}")), "in a folder that its repository ignores");
}

#[cfg(feature = "git-tests")]
#[test]
fn work_is_seen_in_nested_repositories_and_in_files_assumed_unchanged() {
    let project = Project::new(1, &[]);
    project.write("hidden", "0");
    project.write("linked/a", "0");
    for args in ["-C linked init -q", "-C linked add a", "-C linked commit -qm a"] {
        project.git(args);
    }
    project.commit();
    project.git("update-index --assume-unchanged hidden");
    project.git("init -q fresh");
    for path in ["hidden", "linked/a", "fresh/a"] {
        assert!(is_progress(&project, writes(path, "{n}")), "{path}");
    }
    assert!(!is_progress(&project, idle()));
}

#[cfg(feature = "git-tests")]
#[test]
fn snapshots_leave_the_users_repository_as_it_was() {
    let project = Project::new(2, &[task()]);
    project.write("staged", "a");
    project.git("add staged");
    let repository = || {
        (
            std::fs::read(project.root.join(".git/index")).unwrap(),
            project.git("count-objects"),
            project.git("show-ref"),
        )
    };
    let before = repository();
    project.run("ralph-loop").exits(0);
    assert!(before == repository());
}

#[test]
fn a_red_gate_blocks_completion_and_its_output_reaches_the_next_prompt() {
    let fix = json!([{"if_prompt_has": ["FAILED total.txt", [{"write": ["total.txt", "right"]}]]}, answer(true)]);
    let project = Project::new(1, &[task(), fix]);
    project
        .configure(json!({"gates": [{"name": "total", "run": file_gate("total.txt", "right")}]}));
    project.run("ralph-loop").exits(0);
    assert_eq!(project.per_call("gates"), json!(["red", "green"]));
    project.write("total.txt", "wrong");
    project.run("ralph-loop").exits(0);
    assert_eq!(project.calls(), 3, "a finished plan is checked again at a start");
}

#[cfg(unix)]
#[test]
fn a_report_that_a_gate_rewrites_is_not_progress_but_a_formatted_file_is() {
    let project = Project::new(1, &[]);
    project.configure(json!({"gates": ["echo run $$ > report; touch code; tr -s ' ' < code > tidy; mv tidy code"]}));
    project.write("code", "");
    assert!(!is_progress(&project, writes("report", "run x{n}")));
    assert!(is_progress(&project, writes("code", "let   value{n}")));
}

#[cfg(unix)]
#[test]
fn a_check_that_the_project_gains_becomes_a_gate_and_cannot_be_deleted() {
    let gains = task_after(&[
        json!({"write": ["Makefile", "test:\n\tfalse\n"]}),
        json!({"write": ["go.mod", ""]}),
    ]);
    let project = Project::no_git(1, &[gains, json!([{"remove": "Makefile"}, answer(true)])]);
    write_script(&project.outside("bin/make"), "exit 2");
    let output = project.run_with("ralph-loop -m 2", "PATH", project.outside("bin"));
    output.exits(4).prints("go is not installed").prints("`make test` was removed");
    assert_eq!(project.report()["red_gates"][0]["name"], "make test");
}

#[test]
fn a_dropped_task_is_named_until_it_is_back() {
    let drops = json!([work(), {"write": [PLAN, "- [x] Part 1\n"]}, answer(true)]);
    let project = Project::new(2, &[drops, json!([answer(true)])]);
    project.run("ralph-loop").exits(3).prints("dropped from the plan: Part 2");
    assert!(project.call(2).contains("as required tasks:\n- Part 2"));
    project.write(PLAN, "- [x] Part 1\n- [x] Part 2\n");
    project.run("ralph-loop").exits(0);
}

#[test]
fn with_no_plan_the_users_promise_ends_the_run() {
    let project = Project::no_git(
        0,
        &[
            json!([work(), result(json!({"result": "Not SHIPPED yet."}))]),
            json!([result(json!({"result": "ok\nSHIPPED"}))]),
        ],
    );
    project.run("ralph-loop -c SHIPPED").exits(0);
    assert_eq!(project.status()["loop"], 2);
}
