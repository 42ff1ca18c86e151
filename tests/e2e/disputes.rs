//! Disputes: the agent declares a change to a test that the user left red.

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;

const WEAKEN: &str = "echo 2 >tests/total";

/// The first task's call raises a dispute. No task needs another.
fn disputing(mode: Mode, tasks: usize, later_calls: &[&str]) -> ModeProject {
    let project = mode.project(tasks, shop_settings(), &[&[WEAKEN], later_calls].concat());
    project.independent().with_shop(&RED_SHOP).declaring(1, "total: the first item is free")
}

#[test]
fn accepted_work_goes_through_with_no_call() {
    in_each_mode(|mode| {
        let project = disputing(mode, 1, &[]);
        project.run_loop("").exits(3).prints("ralph answer Q1 --accept");
        let question = &project.status()["questions"][0];
        assert_eq!(pick(question, &["id", "kind"]), json!(["Q1", "dispute"]));
        assert_has(question["text"].as_str().unwrap(), &["total", "the first item is free"]);
        assert_eq!((&*project.read("tests/total"), project.has("src/part_1.txt")), ("3\n", false));
        assert_has(&project.history(), &["+part 1"]);

        project.run_loop("").exits(3);
        project.run("ralph answer Q2 --accept").exits(1).prints("These wait for an answer: Q1");
        project.run("ralph answer q1 --accept").exits(0);
        project.run_loop("").exits(0);
        assert_eq!((project.calls(), &*project.committed("tests/total")), (1, "2\n"));
        assert_eq!(
            (&*project.committed("src/part_1.txt"), &*project.git("status -s")),
            ("part 1\n", "")
        );
        let report = project.report();
        assert_eq!(
            pick(&report, &["tasks/0/state", "changed_checks/0/tests"]),
            json!(["done", ["total"]])
        );
    });
}

#[test]
fn a_rejected_change_reopens_the_task_and_cannot_be_declared_again() {
    in_each_mode(|mode| {
        let mend = "echo 3 >tests/total; echo 3 >shop/total";
        let project = disputing(mode, 1, &[WEAKEN, mend]).declaring(2, "total: it really is");
        project.run_loop("").exits(3);
        project.run("ralph answer Q1 --reject").exits(0);
        project.run_loop("").exits(0);
        assert_has(&project.call(2), &["The user has refused a change to these tests"]);
        assert_eq!((project.calls(), &*project.committed("tests/total")), (3, "3\n"));
    });
}

#[test]
fn other_tasks_go_on_while_one_waits() {
    in_each_mode(|mode| {
        // The scripted agent ticks the first open box, so the one that waits is hidden from it.
        let hide = "test ! -f @fix_plan.md || sed -i.bak 's/. . Part 1/[-] Part 1/' @fix_plan.md; rm -f *.bak";
        let project = disputing(mode, 2, &[hide]);
        project.run_loop("").exits(3);
        assert_eq!(pick(&project.status(), &["tasks/done", "questions/0/id"]), json!([1, "Q1"]));
        assert_eq!(
            (&*project.committed("src/part_2.txt"), &*project.committed("tests/total")),
            ("part 2\n", "3\n")
        );
        project.run("ralph answer Q1 --accept").exits(0);
        project.run_loop("").exits(0);
        assert_eq!((project.calls(), &*project.committed("tests/total")), (2, "2\n"));
    });
}

#[test]
fn where_ralph_does_not_commit_earlier_work_stays_and_the_users_edit_is_merged() {
    let first = "echo >>notes.txt; printf 'a\\nb\\nc\\nd\\ne\\n' >list.txt";
    let second = format!("{WEAKEN}; printf 'a\\nb\\nc\\nd\\nE\\n' >list.txt");
    let project =
        Mode::Checklist.project(2, shop_settings(), &[first, &second]).with_shop(&RED_SHOP);
    let project = project.declaring(2, "tests/total: the first item is free");
    let run =
        || project.run_with("ralph-loop --allow-known-failures", "OUTSIDE", project.outside(""));
    run().exits(3);
    assert_eq!(
        (&*project.read("list.txt"), project.has("src/part_2.txt")),
        ("a\nb\nc\nd\ne\n", false)
    );
    project.write("list.txt", "A\nb\nc\nd\ne\n");
    project.run("ralph answer Q1 --accept").exits(0);
    run().exits(0);
    assert_eq!((project.calls(), &*project.read("list.txt")), (2, "A\nb\nc\nd\nE\n"));
}
