//! A gate's result belongs to the tree that it ran on.

use serde_json::json;

use crate::modes::*;
use crate::scratch::assert_lacks;
use crate::stories::hook;

const CHECK: &str = "! grep -rs broken src notes.txt | grep .";

#[test]
fn a_file_that_changes_after_green_is_checked_again_before_it_is_committed() {
    in_each_mode(|mode| {
        let break_file = once("echo broken >src/part_1.txt; git add src");
        let calls = ["", "echo fixed >src/part_1.txt"];
        let by_gate = mode.project(1, json!({"gates": [CHECK, break_file]}), &calls);
        let by_hook = mode.project(1, json!({"gates": [CHECK]}), &calls);
        hook(&by_hook, "pre-commit", &break_file);
        for project in [by_gate, by_hook] {
            project.run_loop("--push").exits(0);
            assert!(project.pushed().contains("+fixed"));
            assert_lacks(&(project.history() + &project.pushed()), "+broken");
        }
    });
}

#[test]
fn a_hook_that_only_reformats_costs_no_call() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({"gates": [CHECK]}), &[""]);
        let format = "git show :src/part_1.txt | grep -q PART || ! echo PART 1 >src/part_1.txt";
        hook(&project, "pre-commit", format);
        project.run_loop("").exits(0);
        assert_eq!((project.calls(), &*project.committed("src/part_1.txt")), (1, "PART 1\n"));
        assert_eq!(project.git("status --porcelain"), "");
    });
}

#[test]
fn what_a_gate_generates_does_not_make_its_result_stale() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({"gates": ["echo $$ >>coverage.txt"]}), &[""]);
        project.run_loop("--push").exits(0);
        assert_eq!(project.calls(), 2);
        assert!(project.pushed().contains("+part 2"));
    });
}

#[test]
fn green_from_an_earlier_start_does_not_push_a_later_commit() {
    in_each_mode(|mode| {
        let project = mode.project(1, json!({"gates": [CHECK]}), &[""]);
        project.run_loop("--push").exits(0);
        project.write("notes.txt", "broken\n");
        project.commit();
        project.run_loop("--push -m 2");
        assert!(project.pushed().contains("+part 1"));
        assert_lacks(&project.pushed(), "+broken");
    });
}

#[test]
fn a_commit_that_is_green_only_with_the_users_uncommitted_file_is_not_pushed() {
    in_modes(&[Mode::Checklist, Mode::Story], |mode| {
        let gate = "test ! -f src/part_2.txt || test -f helper.txt";
        let project = mode.project(2, json!({"gates": [gate]}), &[WAIT_FOR_GO]);
        project.run_with_pause("--push", || project.write("helper.txt", "mine\n")).exits(0);
        assert!(project.pushed().contains("+part 1"));
        assert_lacks(&project.pushed(), "+part 2");
    });
}
