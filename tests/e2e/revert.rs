//! One task's work: in `ralph diff --task`, in the report, and in `ralph revert`.

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;

fn done(project: &Project) -> serde_json::Value {
    column(&project.run("ralph tasks --json").json()["tasks"], "done")
}

fn all_files(project: &Project) -> String {
    ["rev-parse HEAD", "status -s", "diff HEAD"].map(|command| project.git(command)).concat()
}

#[test]
fn a_middle_task_goes_with_its_tests_and_can_be_done_again() {
    in_each_mode(|mode| {
        let add = |name| format!("echo 1 >shop/{name}; echo 1 >tests/{name}");
        let calls = [&*add("a"), &add("b"), &add("c"), &add("d")];
        let project = mode.project(3, shop_settings(), &calls).with_shop(&GREEN_SHOP);
        project.run_loop("").exits(0);
        project
            .run("ralph diff --task 2 --stat")
            .prints("tests/b")
            .omits("tests/a")
            .omits(mode.plan());
        project.write("notes.txt", "mine\n");
        project.git("add notes.txt");
        project
            .run_with("ralph revert 2", "OUTSIDE", project.outside(""))
            .exits(0)
            .prints("Committed as");
        assert_eq!(project.git("status -s"), "M  notes.txt\n");
        assert_eq!(project.git("ls-files tests"), "tests/a\ntests/c\ntests/label\ntests/total\n");
        assert_eq!(done(&project), json!([true, false, true]));
        assert_eq!(project.proofs(), json!([["a"], [], ["c"]]));
        assert_eq!(project.status()["state"], "idle");
        project.run("ralph diff --task 2").prints("taken back").prints("tests/b");
        project.run("ralph revert 2").exits(1).prints("taken back already");

        project.git("commit -qm Mine");
        project.run_loop("").exits(0);
        assert_eq!(project.calls(), 4);
        project.run("ralph diff --task 2 --stat").prints("tests/d").omits("tests/b");
    });
}

#[test]
fn a_conflict_or_a_red_gate_changes_nothing_and_names_the_later_task() {
    in_each_mode(|mode| {
        let calls = ["echo one >notes.txt", "", "echo three >notes.txt", ""];
        let project = mode.project(4, json!({}), &calls);
        let gate = "test~!~-f~src/part_4.txt~||~test~-f~src/part_2.txt~||~!~echo~src/part_4.txt";
        project.run_loop(&format!("--gate {gate}")).exits(0);
        let before = all_files(&project);
        project
            .run("ralph revert 1")
            .exits(1)
            .prints("(Part 3) changed the same lines")
            .omits("Part 2");
        project.run("ralph revert 2").exits(1).prints("(Part 4) builds on it").omits("Part 3");
        assert_eq!(all_files(&project), before);
        project.run("ralph revert 2 4").exits(0);
        project.run("ralph revert 3 1").exits(0);
        assert_eq!((project.read("notes.txt"), project.has("src")), ("old\n".to_owned(), false));
    });
}

#[test]
fn the_users_edit_in_the_same_file_stays_out_of_the_commit() {
    let project = Mode::Checklist.project(1, json!({}), &["echo agent >>long.txt"]);
    project.write("long.txt", "a\nb\nc\nd\n");
    project.commit();
    project.run_loop("").exits(0);
    project.write("long.txt", "mine\nb\nc\nd\nagent\n");
    project.write(PLAN, "- [ ] New\n- [x] Part 1\n");
    project.run("ralph revert 1").exits(0);
    assert_eq!(
        [project.read("long.txt"), project.committed("long.txt")],
        ["mine\nb\nc\nd\n", "a\nb\nc\nd\n"]
    );
    assert_eq!(
        [project.read(PLAN), project.committed(PLAN)],
        ["- [ ] New\n- [ ] Part 1\n", "- [ ] Part 1\n"]
    );
}

#[test]
fn a_fix_goes_with_the_task_that_broke_the_gate_and_nothing_is_committed_unasked() {
    let calls = [task(), json!([{"write": ["fix.txt", "1"]}, answer(false)]), task()];
    for project in [Project::new(2, &calls), Project::no_git(2, &calls)] {
        project.run("ralph-loop --gate test~!~-f~src/part_1.txt~-o~-f~fix.txt").exits(0);
        project.run("ralph diff --task 1 --stat").prints("fix.txt").omits("part_3");
        project.run("ralph revert 1").exits(0).prints("nothing is committed");
        assert_eq!(
            ["fix.txt", "src/part_1.txt", "src/part_3.txt"].map(|name| project.has(name)),
            [false, false, true]
        );
        assert_eq!(done(&project), json!([false, true]));
    }
}

#[test]
fn a_red_task_can_be_taken_back_and_the_run_goes_on() {
    let project =
        Mode::Checklist.project(2, json!({"gates": ["test ! -f bad"]}), &["", "touch bad", ""]);
    project.run_loop("-m 2").exits(4);
    project.run("ralph revert 2").exits(0);
    assert_eq!(project.git("status -s"), "");
    project.run_loop("--resume").exits(0);
    assert_eq!(project.git("ls-files src"), "src/part_1.txt\nsrc/part_3.txt\n");
}

#[test]
fn tasks_that_one_call_closed_go_only_together() {
    let project = Project::new(2, &[task_after(&[tick()])]);
    project.run("ralph revert 1").exits(1).prints("no run yet");
    project.run("ralph-loop").exits(0);
    project.run("ralph revert 2").exits(1).prints("`ralph revert 2 1`");
    project.run("ralph revert 7").exits(1).prints("no task has the id 7");
    project.run("ralph revert 2 1").exits(0);
    assert_eq!(done(&project), json!([false, false]));
}

#[test]
fn a_kill_in_a_gate_or_a_hook_leaves_the_task_whole_or_wholly_reverted() {
    let hang = r#"if [ -f ../armed ]; then rm ../armed; touch ../reached; sleep 300; fi"#;
    for (place, is_reverted) in [("gate", false), ("pre-commit", false), ("post-commit", true)] {
        let gate = if place == "gate" { hang } else { "true" };
        let project = Mode::Checklist.project(2, json!({"gates": [gate]}), &[""]);
        write_script(&project.root.join(".git/hooks").join(place), hang);
        project.run_loop("").exits(0);
        write_file(&project.outside("armed"), "");
        let revert = project.start("ralph revert 1");
        eventually(place, || project.outside("reached").exists());
        drop(revert);
        let (code, words) = if is_reverted { (1, "is now finished") } else { (0, "is now undone") };
        project.run("ralph revert 1").exits(code).prints(words);
        assert_eq!(project.git("status -s") + &project.git("ls-files src"), "src/part_2.txt\n");
        assert_eq!(done(&project), json!([false, true]));
    }
}

#[test]
fn the_report_has_each_tasks_evidence_claims_and_diff() {
    in_each_mode(|mode| {
        let calls = ["echo '<b>' >shop/a; cp shop/a tests/a; echo hunter2 >.env", ""];
        let project = mode.project(2, shop_settings(), &calls).with_shop(&GREEN_SHOP);
        let project = project.ending_with(1, "---RALPH_STATUS---\nSTATUS: COMPLETE\nFOR_REVIEW: It reads twice\n---END_RALPH_STATUS---");
        project.run_loop("").exits(0);
        let first = &project.report()["tasks"][0];
        assert_eq!(
            pick(first, &["for_review", "proof", "commits/0/id"]),
            json!([["It reads twice"], ["a"], project.git("rev-parse --short HEAD~").trim()])
        );
        let text = project.run("ralph report").text;
        assert_has(&text, &["shop/a, src/part_1.txt, tests/a", "> For review: It reads twice"]);
        assert!(text.find("It reads twice") < text.find("## Tasks"), "{text}");
        let page = project.run("ralph report --format html").prints("<ins>+&lt;b&gt;</ins>");
        assert_eq!(page.omits("hunter2").text.matches("<details>").count(), 2);
        project.run_with("ralph revert 1", "OUTSIDE", project.outside("")).exits(0);
        assert_eq!(column(&project.report()["tasks"], "state"), json!(["reverted", "done"]));
    });
}

#[test]
fn a_file_that_a_gate_has_corrected_is_still_the_tasks_and_its_report_is_not() {
    let gate = "sed s/recieve/receive/ long.txt >t; mv t long.txt; echo $$ >coverage";
    let calls = [
        "echo feature | cat - long.txt >t; mv t long.txt; echo 1 >coverage",
        "echo recieve >>long.txt",
    ];
    let project = Mode::Checklist.project(2, json!({"gates": [gate]}), &calls);
    project.write("long.txt", "a\nb\nc\n");
    project.commit();
    project.run_loop("").exits(0);
    project.run("ralph diff --task 1").prints("+feature");
    project.run("ralph revert 1").exits(0).prints("coverage too");
    assert_eq!(project.committed("long.txt"), "a\nb\nc\nreceive\n");
}
