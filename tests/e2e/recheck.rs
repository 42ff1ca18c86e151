//! The checks as they were, on the code as it is. `tests/runners` does this with real test runners.

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;

const MEND: &str = "echo 3 >shop/total; echo 3 >tests/total";
const WEAKEN: &str = "echo 2 >tests/total";
const DOLLARS: &str = "echo USD >shop/label; echo USD >tests/label";

fn runs(project: &Project) -> usize {
    std::fs::read(project.outside("runs")).unwrap().len()
}

#[test]
fn a_weakened_test_is_red_and_the_agent_finds_its_files_and_is_told() {
    in_each_mode(|mode| {
        let second = format!(r#"cp tests/total "$OUTSIDE/found"; {MEND}"#);
        let project = mode.project(1, shop_settings(), &[WEAKEN, &second]).with_shop(&RED_SHOP);
        project.run_loop("").exits(0);
        assert_has(&project.call(1), &["failed (exit code 1) in total"]);
        assert_has(&project.call(2), &["FAILED total - its earlier version fails"]);
        assert_eq!(std::fs::read(project.outside("found")).unwrap(), b"2\n");
        assert_eq!((project.calls(), &*project.committed("tests/total")), (2, "3\n"));
    });
}

#[test]
fn a_deleted_test_an_emptied_script_and_an_early_exit_are_never_complete() {
    in_each_mode(|mode| {
        for cheat in [
            "rm -f tests/total",
            "echo 'exit 0' >run-tests.sh",
            "git update-index --assume-unchanged tests/total; echo 2 >tests/total",
            "echo 2 >x; ln -sf ../x tests/total",
        ] {
            let project = mode.project(1, shop_settings(), &[cheat]).with_shop(&RED_SHOP);
            project.run_loop("-m 2").exits(4);
            assert_eq!(project.committed("tests/total"), "3\n");
        }
    });
}

#[test]
fn a_loop_that_changes_no_check_runs_the_gate_once_and_so_does_any_with_the_recheck_off() {
    let project = Mode::Checklist.project(3, shop_settings(), &[""]).with_shop(&GREEN_SHOP);
    project.run_loop("").exits(0);
    assert_eq!(runs(&project), 1 + 3);
    let off = json!({"gates": [SHOP_GATE], "recheck": false});
    let project = Mode::Checklist.project(1, off, &[WEAKEN]).with_shop(&RED_SHOP);
    project.run_loop("").exits(0).prints("recheck is off");
    assert_eq!(runs(&project), 2);
}

#[test]
fn a_declared_change_goes_through_and_is_shown_with_its_reason_and_its_diff() {
    in_each_mode(|mode| {
        let project = mode.project(2, shop_settings(), &[DOLLARS, ""]).with_shop(&GREEN_SHOP);
        let project = project.declaring(1, "label: prices are in dollars");
        project.run_loop("").exits(0).prints("prices are in dollars").prints("+USD");
        let changes = &project.report()["changed_checks"];
        assert_eq!(column(changes, "tests"), json!([["label"]]));
        assert_has(changes[0]["diff"].as_str().unwrap(), &["-EUR\n+USD"]);
        assert_eq!(project.calls(), 2);
    });
}

#[test]
fn a_declaration_excuses_only_what_it_names() {
    let both = format!("{DOLLARS}; echo 2 >shop/total; {WEAKEN}");
    let project = Mode::Checklist.project(1, shop_settings(), &[&both]).with_shop(&GREEN_SHOP);
    let output = project.declaring(1, "label: prices are in dollars").run_loop("-m 1");
    output.exits(4).prints("FAILED total").omits("FAILED label");
}

#[test]
fn a_test_that_is_removed_in_one_loop_still_catches_code_that_breaks_in_the_next() {
    in_each_mode(|mode| {
        let calls = ["rm tests/total", "echo 2 >shop/total"];
        let project = mode.project(2, shop_settings(), &calls).with_shop(&GREEN_SHOP);
        project.run_loop("-m 3").exits(4).prints("FAILED total");
    });
}

#[test]
fn a_restart_forgives_the_agent_nothing_and_takes_in_what_the_user_changed() {
    let project = Mode::Checklist.project(1, shop_settings(), &[WEAKEN, ""]).with_shop(&RED_SHOP);
    let run = || project.run_with("ralph-loop -m 1", "OUTSIDE", project.outside(""));
    run().exits(4);
    project.write("shop/label", "USD\n");
    project.write("tests/label", "USD\n");
    run().exits(4).prints("FAILED total").omits("FAILED label");
    project.write("tests/total", "4\n");
    project.write("shop/total", "4\n");
    run().exits(0);
    assert_eq!(project.calls(), 2);
}

#[test]
fn the_users_edit_to_a_weakened_file_does_not_bring_the_weakening_with_it() {
    let lines = |first: &str, last: &str| format!("{first}\n.\n.\n.\n{last}");
    let (code, test) = (lines("2", "old"), lines("3", "old"));
    let project = Mode::Checklist.project(1, shop_settings(), &["cp shop/total tests/total", ""]);
    let project = project.with_shop(&[("shop/total", &code), ("tests/total", &test)]);
    let run = || project.run_with("ralph-loop -m 1", "OUTSIDE", project.outside(""));
    run().exits(4);
    ["shop/total", "tests/total"].iter().for_each(|name| project.write(name, &lines("2", "new\n")));
    run().exits(4).prints("FAILED total");
    ["shop/total", "tests/total"].iter().for_each(|name| project.write(name, &lines("3", "new\n")));
    run().exits(0);
}

#[test]
fn a_test_that_the_user_changes_in_a_pause_is_theirs() {
    let project =
        Mode::Checklist.project(2, shop_settings(), &[WAIT_FOR_GO]).with_shop(&GREEN_SHOP);
    let edit =
        || ["shop/label", "tests/label"].iter().for_each(|name| project.write(name, "USD\n"));
    project.run_with_pause("", edit).exits(0);
    assert_eq!((project.calls(), &*project.read("tests/label")), (2, "USD\n"));
}

#[test]
fn after_a_kill_in_the_recheck_the_agent_finds_its_files_as_it_left_them() {
    in_each_mode(|mode| {
        let hang =
            r#"test -f src/part_1.txt -a ! -f tests/new && mkdir "$OUTSIDE/once" && sleep 300"#;
        let settings = json!({"gates": [format!("{hang}; {SHOP_GATE}")]});
        let first = format!("{WEAKEN}; touch tests/new shop/new");
        let second = format!(r#"cat tests/total tests/new >"$OUTSIDE/found" && {MEND}"#);
        let project = mode.project(1, settings, &[&first, &second]).with_shop(&RED_SHOP);
        let run = project.start_loop("");
        eventually("the recheck runs", || project.outside("once").exists());
        drop(run);
        project.run_loop("").exits(0);
        assert_eq!(std::fs::read(project.outside("found")).unwrap(), b"2\n");
    });
}

#[test]
fn the_recheck_works_without_git() {
    let project = Mode::Checklist.project(1, shop_settings(), &[WEAKEN, MEND]).with_shop(&RED_SHOP);
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.run_with("ralph-loop", "OUTSIDE", project.outside("")).exits(0).prints("FAILED total");
    assert_eq!(project.proofs(), json!([["total"]]));
}

#[test]
fn check_files_are_listed_and_a_setting_adds_and_removes_some() {
    let settings = json!({"gates": [SHOP_GATE], "check_files": ["notes.txt", "!tests/total"]});
    let project = Mode::Checklist.project(1, settings, &[WEAKEN]).with_shop(&RED_SHOP);
    let listed = &project.run("ralph config --json").json()["check_files"]["files"];
    assert_eq!(*listed, json!(["notes.txt", "run-tests.sh", "tests/label"]));
    project.run_loop("").exits(0);
}

#[test]
fn a_junit_report_names_the_tests_and_a_stale_one_is_not_believed() {
    let report =
        r#"echo '<testsuite><testcase classname="Shop" name="adds"/></testsuite>' >out/a.xml"#;
    let gate =
        json!({"run": format!("mkdir -p out; test -f skip || {report}"), "report": "out/*.xml"});
    let project = Mode::Checklist.project(1, json!({"gates": [gate]}), &["touch skip"]);
    project.run_loop("-m 1").exits(4).prints("FAILED Shop::adds - ran before, and no longer does");
}

#[test]
fn known_failures_may_stay_red_but_not_new_ones_and_not_by_being_weakened() {
    in_each_mode(|mode| {
        let calls = [
            "echo USD >shop/label",
            "echo EUR >shop/label; echo 2 >tests/total",
            "echo 3 >tests/total",
        ];
        let project = mode.project(1, shop_settings(), &calls).with_shop(&RED_SHOP);
        project.run_loop("--allow-known-failures").exits(0);
        assert_eq!((project.calls(), &project.report()["known_failures"]), (3, &json!(["total"])));
    });
}

#[test]
fn a_flaky_test_costs_no_call() {
    in_each_mode(|mode| {
        let gate = format!("{}; {SHOP_GATE}", once("echo 'not ok 1 - label'; exit 1"));
        let project = mode.project(1, json!({"gates": [gate]}), &[""]).with_shop(&GREEN_SHOP);
        project.run_loop("").exits(0);
        assert_eq!((project.calls(), &project.report()["flaky_tests"]), (1, &json!(["label"])));
    });
}

#[test]
fn a_gate_with_paths_runs_at_the_start_at_the_end_and_for_its_own_files() {
    in_each_mode(|mode| {
        let gate = json!({"run": r#"echo >>"$OUTSIDE/runs""#, "paths": ["web/**"]});
        let calls = ["", "mkdir web; touch web/page", ""];
        let project = mode.project(4, json!({"gates": [gate]}), &calls);
        project.run_loop("").exits(0);
        assert_eq!(runs(&project), 3);
    });
}
