//! Stories that are ready together are gated once, and a red batch is split.

use serde_json::{Value, json};

use crate::scratch::*;
use crate::stories::*;

const IDS: [&str; 4] = ["A", "B", "C", "D"];
const FOUR: &str = "ralph-loop --parallel 4";

/// A project whose four stories have passed and wait to be merged, so that no test depends on how
/// long a gate takes. The gate logs the stories in its tree, and then runs `check`.
fn ready(check: &str, actions: &[Value]) -> Project {
    let call = json!([&[story_work()], actions, &[claim()]].concat());
    until_all_have_passed(prd_project(&IDS, "", &[call]), check)
}

fn until_all_have_passed(project: Project, check: &str) -> Project {
    let (log, hold) = (project.outside("gated"), project.outside("hold"));
    let gate = format!("echo $(ls src | cut -c1) >> '{}'; {check}", log.display());
    project.configure(json!({"gates": [gate]}));
    project.commit();
    // No story can be committed until all have been saved, and then Ralph is killed.
    write_file(&hold, "");
    hook(
        &project,
        "pre-commit",
        &format!("while test -e '{}'; do sleep 0.1; done", hold.display()),
    );
    let running = project.start(FOUR);
    let saved = || {
        std::fs::read_to_string(project.journal(1))
            .unwrap_or_default()
            .matches(r#"{"merging":"#)
            .count()
    };
    eventually("all four have passed", || project.calls() == 4 && saved() == 4);
    drop(running);
    // This waits for the killed start's processes to end.
    project.run("ralph-loop --reset-circuit").exits(0);
    std::fs::remove_file(hold).unwrap();
    write_file(&log, "");
    project
}

/// The trees with stories in them that the gate has run on.
fn gated(project: &Project) -> Vec<String> {
    let log = std::fs::read_to_string(project.outside("gated")).unwrap();
    log.lines().filter(|line| !line.is_empty()).map(|line| line.replace(' ', "")).collect()
}

/// The stories in each commit that the branch has pointed at.
fn branch_moves(project: &Project) -> Vec<String> {
    let stories = |commit: &str| {
        project
            .git(&format!("ls-tree --name-only {commit} src/"))
            .matches(char::is_uppercase)
            .collect()
    };
    let moves: Vec<String> =
        project.git("reflog --format=%H main").lines().rev().map(stories).collect();
    moves.into_iter().filter(|stories| !stories.is_empty()).collect()
}

#[track_caller]
fn assert_each_has_its_commit(project: &Project, ids: &[&str]) {
    for id in ids {
        let files = project.git(&format!("log --format= --name-only -F --grep=[{id}] -- src"));
        assert_eq!(files, format!("src/{id}.txt\n"));
        assert_eq!(project.read("progress.txt").matches(&format!("Make {id}")).count(), 1);
    }
    assert_eq!(project.git("log --format=%s").matches("feat: [").count(), ids.len());
    assert_eq!(
        (project.git("status --porcelain"), project.git("worktree list").lines().count()),
        (String::new(), 1)
    );
}

#[test]
fn a_batch_is_gated_once_and_each_story_can_be_taken_back() {
    let project = ready("true", &[]);
    project.run(FOUR).exits(0).prints("Checked A, B, C, D together");
    // The second run is the last one, in the checkout.
    assert_eq!(
        (gated(&project), branch_moves(&project)),
        (vec!["ABCD".to_owned(); 2], vec!["ABCD".to_owned()])
    );
    assert_each_has_its_commit(&project, &IDS);
    project.run("ralph diff --task C --stat").exits(0).prints("src/C.txt").omits("src/B.txt");
    assert_has(&project.report()["tasks"][1]["commits"].to_string(), &["[B]"]);
    project.run("ralph revert B").exits(0);
    assert_eq!(project.git("ls-files src"), "src/A.txt\nsrc/C.txt\nsrc/D.txt\n");
}

#[test]
fn a_red_batch_is_split_and_no_tree_is_gated_twice() {
    let glue = json!({"if_prompt_has": ["FAILED test_both\n", [{"write": ["glue", ""]}]]});
    for (culprit, first_trees) in [("D", ["ABCD", "AB", "ABC"]), ("B", ["ABCD", "AB", "A"])] {
        let check = format!(
            "if [ -f src/A.txt -a -f src/{culprit}.txt -a ! -f glue ]; then echo FAILED test_both; echo red >> $HOME/../gated; exit 1; fi"
        );
        let project = ready(&check, std::slice::from_ref(&glue));
        let output = project.run(FOUR).exits(0).prints("They are tried in halves");
        assert_eq!(
            gated(&project).into_iter().filter(|it| it != "red").take(3).collect::<Vec<_>>(),
            first_trees,
            "{}",
            output.text
        );
        let red_runs = gated(&project).iter().filter(|tree| *tree == "red").count();
        assert_eq!((project.calls(), red_runs), (5, if culprit == "D" { 1 } else { 2 }));
        assert_has(&project.call(5), &[&format!("<story id=\"{culprit}\">"), "FAILED test_both"]);
        for commit in project.git("reflog --format=%H main").lines() {
            let files = project.git(&format!("ls-tree -r --name-only {commit}"));
            assert_eq!(
                files.contains(&format!("src/{culprit}")),
                files.contains("glue"),
                "{files}"
            );
        }
        assert_each_has_its_commit(&project, &IDS);
    }
}

#[test]
fn a_conflict_or_a_gate_that_rewrites_files_takes_stories_out_of_the_batch() {
    let shared = |id| if_story(id, &[json!({"write": ["shared.txt", "{story} {n}\n"]})]);
    let project = ready("true", &[shared("A"), shared("C")]);
    project.run(FOUR).exits(0).prints("merge conflict in shared.txt");
    assert_eq!(project.calls(), 5);
    assert_each_has_its_commit(&project, &IDS);

    let project = ready("if [ -f src/A.txt -a -f src/B.txt ]; then echo tidy > ok; fi", &[]);
    project.run(FOUR).exits(0).omits("together");
    assert_eq!((project.calls(), project.git("show HEAD:ok")), (4, "tidy\n".to_owned()));
    assert_each_has_its_commit(&project, &IDS);
}

#[test]
fn a_kill_at_any_step_of_a_batch_loses_no_story() {
    let has_three = "test -f src/C.txt";
    for (place, condition) in [
        ("pre-commit", "test -f src/B.txt"),
        ("post-commit", has_three),
        ("gate", has_three),
        ("reference-transaction", "test $1 = prepared && grep -q refs/heads/main"),
        ("post-merge", "true"),
        ("notification", "grep -q 'Make B'"),
    ] {
        let project = ready("test ! -e \"$HOME/gate\" || sh \"$HOME/gate\"", &[]);
        let (pid, once) = (project.root.join(".ralph.pid"), project.outside("killed"));
        let kill = format!(
            "{condition} && mkdir '{}' && kill -9 $(cat '{}'); true",
            once.display(),
            pid.display()
        );
        let mut line = FOUR.to_owned();
        match place {
            "gate" => write_script(&project.home.join("gate"), &kill),
            "notification" => {
                write_script(&project.home.join("notify"), &kill);
                line += " --hook $HOME/notify";
            }
            _ => hook(&project, place, &kill),
        }
        project.run(&line).exits(-1);
        project.run(&line).exits(0);
        assert_eq!(
            (project.calls(), branch_moves(&project)),
            (4, vec!["ABCD".to_owned()]),
            "{place}"
        );
        assert_each_has_its_commit(&project, &IDS);
    }
}

#[test]
fn a_green_batch_does_not_land_after_a_skip_or_on_a_branch_that_has_moved() {
    for skips in [true, false] {
        let project = ready("true", &[]);
        project.write("src/B.txt", "mine");
        project.run(FOUR).exits(1).prints("where you have uncommitted changes");
        std::fs::remove_file(project.root.join("src/B.txt")).unwrap();
        if skips {
            project.run("ralph skip B").exits(0);
            project.run(FOUR).exits(3);
            assert_each_has_its_commit(&project, &["A", "C", "D"]);
            let parked = project.status()["parked"][0]["kept_on"].take();
            assert_eq!(
                project.git(&format!("show --format= --name-only {}", parked.as_str().unwrap())),
                "src/B.txt\n"
            );
        } else {
            project.write("mine.txt", "");
            project.commit();
            project.run(FOUR).exits(0);
            assert_each_has_its_commit(&project, &IDS);
            assert!(project.has("mine.txt"));
        }
        assert_eq!(project.calls(), 4);
    }
}

#[test]
fn no_story_is_blamed_for_the_own_gate_of_another() {
    let mut plan = plan(&IDS, "");
    plan["userStories"][1]["gate"] = json!("test ! -f src/C.txt");
    let project = until_all_have_passed(with_plan("prd.json", &plan, &[finish_story()]), "true");
    project.run(FOUR).exits(0).prints("They are tried in halves");
    assert_eq!(project.calls(), 4);
    assert_each_has_its_commit(&project, &IDS);
}
