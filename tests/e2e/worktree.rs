//! `--worktree`: a run of its own, beside the user's checkout.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::modes::*;
use crate::scratch::*;

const NIGHT: &str = "--branch night";

/// Every file of the checkout, with git's index and HEAD.
fn checkout(project: &Project) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = files_under(&project.root);
    files.retain(|path| !path.starts_with(project.root.join(".git")));
    files.extend(
        ["index", "HEAD", "refs/heads/main"].map(|name| project.root.join(".git").join(name)),
    );
    files.sort();
    files.into_iter().map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

fn folder(project: &Project) -> PathBuf {
    project.status()["worktree"]["folder"].as_str().unwrap().into()
}

/// Types the commands that the status gives, "merge" or "discard".
fn follow(project: &Project, advice: &str) {
    for command in project.status()["worktree"][advice].as_array().unwrap() {
        project.run_command(project.command("sh").args(["-c", command.as_str().unwrap()])).exits(0);
    }
}

fn tasks(project: &Project, field: &str) -> Value {
    column(&project.run("ralph tasks --json").json()["tasks"], field)
}

fn edit(project: &Project, name: &str, old: &str, new: &str) {
    assert_has(&project.read(name), &[old]);
    project.write(name, &project.read(name).replacen(old, new, 1));
}

/// Changes the checkout's plan of either kind. `change` gets each task as a title and its tick.
fn edit_plan(project: &ModeProject, mode: Mode, change: impl Fn(&mut Vec<(String, bool)>)) {
    let listed = project.run(&format!("ralph tasks --json --plan {}", mode.plan())).json();
    let task = |task: &Value| (task["title"].as_str().unwrap().to_owned(), task["done"] == true);
    let mut tasks = listed["tasks"].as_array().unwrap().iter().map(task).collect();
    change(&mut tasks);
    let line =
        |(title, done): &(String, bool)| format!("- [{}] {title}\n", if *done { 'x' } else { ' ' });
    let story = |(title, done): &(String, bool)| {
        let number: u32 = title.split(' ').nth(1).unwrap().parse().unwrap();
        let needs = if number > 1 { vec![format!("S{}", number - 1)] } else { vec![] };
        json!({"id": format!("S{number}"), "title": title, "dependsOn": needs, "passes": done})
    };
    let text = match mode {
        Mode::Checklist => tasks.iter().map(line).collect(),
        _ => format!("{:#}", Value::from_iter(tasks.iter().map(story))),
    };
    project.write(mode.plan(), &text);
}

#[test]
fn the_checkout_stays_as_it_is_and_the_commands_are_about_the_run() {
    in_each_mode(|mode| {
        let settings = json!({"worktree_setup": "cp \"$RALPH_PROJECT/local.txt\" .", "gates": ["test -f local.txt"]});
        let project = mode.project(3, settings, &[""]);
        project.write("notes.txt", "staged\n");
        project.git("add notes.txt");
        project.write("local.txt", "mine\n");
        let before = checkout(&project);
        project
            .run_loop(NIGHT)
            .exits(0)
            .prints("\n  git merge night\n")
            .prints("\n  git branch -D night\n");
        assert_eq!(
            project.git("show night:notes.txt") + &project.git("ls-tree night local.txt"),
            "old\n"
        );
        assert_eq!(project.git("rev-list --count main..night"), "3\n");
        assert_eq!(project.status()["tasks"]["done"], 3);
        project.run("ralph diff --all --stat").prints("src/part_3.txt");
        project.run("ralph log 1").exits(0);
        project.run("ralph report").prints("git merge night");
        project.run("ralph monitor").prints("3 of 3");
        project
            .run_command(project.prepare("ralph status").current_dir(folder(&project)))
            .prints("complete");
        project.run("ralph revert 2").exits(0).prints("Committed as");
        assert_eq!(tasks(&project, "done"), json!([true, false, true]));
        assert!(checkout(&project) == before);

        project.git("commit -qm Mine");
        follow(&project, "merge");
        follow(&project, "discard");
        assert_eq!(
            project.git("ls-files src") + &project.git("branch"),
            "src/part_1.txt\nsrc/part_3.txt\n* main\n"
        );
        project.run("ralph log 1").exits(0);
        project.run("ralph rollback 1").exits(1).prints("has been removed");
        project.commit();
        project.run_loop("").exits(0);
        assert_eq!(project.git("ls-files src").lines().count(), 3);
    });
}

#[test]
fn copies_that_git_does_not_track_stay_off_the_branch_and_their_ticks_come_back() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({}), &["git add -A; git commit -qm All", ""]);
        project.git(&format!("rm -q --cached {} {SETTINGS}", mode.plan()));
        project.git("commit -qm Untrack");
        project.run_loop("--worktree").exits(0).prints("git merge ralph/20");
        project
            .git(&format!("merge -q {}", project.status()["worktree"]["branch"].as_str().unwrap()));
        project.run_loop("").exits(1).prints("its tasks are still open in");
        assert_eq!(project.calls(), 2);
        follow(&project, "merge");
        follow(&project, "discard");
        assert_eq!(project.git(&format!("ls-files {} {SETTINGS}", mode.plan())), "");
        assert_eq!(
            (tasks(&project, "done"), project.has("src/part_2.txt")),
            (json!([true, true]), true)
        );
    });
}

#[test]
fn edits_during_a_call_are_merged_unless_they_tick_or_drop_a_task() {
    in_each_mode(|mode| {
        let project = mode.project(4, json!({"max_loops": 9}), &["", WAIT_FOR_GO, ""]);
        project.write("PROMPT.md", "Build it.\n");
        project.commit();
        let run = project.start_loop(NIGHT);
        eventually("the second call", || project.calls() == 2);
        project.write("PROMPT.md", "Build it in French.\n");
        edit(&project, SETTINGS, "9", "99");
        edit_plan(&project, mode, |tasks| {
            tasks[0].0 = "Part 1 of all".to_owned();
            tasks[2] = ("Part 3 with care".to_owned(), true);
            tasks.push(("Part 5".to_owned(), false));
        });
        let edited = checkout(&project);
        write_file(&project.outside("go"), "");
        run.finish().exits(0).prints("\"Part 3\" was ticked").prints("max_loops was loosened");
        assert_eq!(project.calls(), 5);
        assert_has(&project.call(3), &["in French", "Part 3 with care"]);
        assert!(checkout(&project) == edited);
        project.run("ralph config").prints("held from before");
        follow(&project, "merge");
        assert_eq!(project.read("PROMPT.md"), "Build it in French.\n");
        project
            .run(&format!("ralph tasks --plan {}", mode.plan()))
            .prints("5 of 5")
            .prints("of all");
    });
}

#[test]
fn in_a_pause_and_between_starts_the_user_can_tick_and_drop() {
    in_each_mode(|mode| {
        let project = mode.project(5, json!({}), &[WAIT_FOR_GO, ""]);
        let drop_last = || edit_plan(&project, mode, |tasks| drop(tasks.pop()));
        project.run_with_pause(&format!("{NIGHT} -m 2"), drop_last).exits(4);
        edit_plan(&project, mode, |tasks| tasks[2].1 = true);
        assert_eq!(tasks(&project, "done"), json!([true, true, true, false]));
        let worktree = folder(&project);
        project.run_loop("").exits(0).prints("goes on in the last one's worktree");
        assert_eq!((project.calls(), folder(&project)), (3, worktree));
        let states = column(&project.report()["tasks"], "state");
        assert_eq!(states.as_array().unwrap().iter().filter(|state| *state == "done").count(), 3);
    });
}

#[test]
fn what_the_agent_does_to_the_checkout_does_not_count_after_a_kill_either() {
    let cheat = r#"cd "$CHECKOUT"; echo '- [x] Part 1' >@fix_plan.md; echo '{"gates":[],"loop_delay_seconds":0}' >.ralph_config.json; touch ../reached; sleep 300"#;
    let project =
        Mode::Checklist.project(2, json!({"gates": ["test ! -f src/part_3.txt"]}), &[cheat, ""]);
    let run = project.start_loop(NIGHT);
    eventually("the agent has cheated", || project.outside("reached").exists());
    drop(run);
    project
        .run_loop(&format!("{NIGHT} -m 2"))
        .exits(4)
        .prints("\"Part 2\" was removed")
        .prints("gate red");
    assert_eq!(project.read(PLAN), "- [x] Part 1\n");
}

#[test]
fn a_kill_while_the_worktree_is_made_or_set_up_loses_nothing() {
    let hang = r#"if mkdir "$OUTSIDE/reached" 2>/dev/null; then sleep 300; fi"#;
    for is_in_git in [true, false] {
        let setup =
            if is_in_git { "touch ready".to_owned() } else { format!("{hang}; touch ready") };
        let project = Mode::Checklist.project(
            1,
            json!({"worktree_setup": setup, "gates": ["test -f ready"]}),
            &[""],
        );
        if is_in_git {
            write_script(&project.root.join(".git/hooks/post-checkout"), hang);
        }
        project.write(PLAN, "- [ ] Not committed\n");
        let before = checkout(&project);
        let run = project.start_loop("--worktree");
        eventually("the kill is due", || project.outside("reached").exists());
        drop(run);
        project.run_loop("--worktree").exits(0);
        assert_has(&project.call(1), &["Not committed"]);
        assert_eq!(["worktree list", "branch"].map(|it| project.git(it).lines().count()), [2, 2]);
        assert!(checkout(&project) == before);
    }
}

#[test]
fn a_removed_worktree_is_made_again_with_the_runs_ticks() {
    for is_tracked in [true, false] {
        let project = Mode::Checklist.project(2, json!({}), &[""]);
        if !is_tracked {
            project.git(&format!("rm -q --cached {PLAN}"));
            project.git("commit -qm Untrack");
        }
        project.run_loop(&format!("{NIGHT} -m 1")).exits(4);
        std::fs::remove_dir_all(folder(&project)).unwrap();
        edit(&project, PLAN, "Part 2\n", "Part 2\n- [ ] Part 3\n");
        project.run_loop(NIGHT).exits(0);
        assert_eq!((project.calls(), project.git("ls-tree night src/").lines().count()), (3, 3));
    }
}

#[test]
fn after_a_merge_the_next_night_begins_from_the_users_commit() {
    let project = Mode::Checklist.project(1, json!({}), &[""]);
    project.run_loop(NIGHT).exits(0);
    follow(&project, "merge");
    project.write("notes.txt", "new\n");
    project.git("commit -qam Mine");
    edit(&project, PLAN, "Part 1\n", "Part 1\n- [ ] Part 2\n");
    project.run_loop(NIGHT).exits(0);
    assert_eq!((project.calls(), &*project.git("show night:notes.txt")), (2, "new\n"));
    follow(&project, "merge");
    project.run_loop("").exits(0).omits("worktree");
}

#[test]
fn the_prompt_of_an_older_branch_is_no_edit() {
    let project = Mode::Checklist.project(2, json!({}), &[WAIT_FOR_GO, ""]);
    project.git("branch old");
    project.write("PROMPT.md", "Build the new app.\n");
    project.commit();
    project.run_with_pause(NIGHT, || drop(project.git("switch -q old"))).exits(0);
    assert_has(&project.call(2), &["the new app"]);
}

#[test]
fn a_question_and_hats_work_in_a_project_below_the_top() {
    let project = Mode::Checklist.project(2, json!({}), &["", "", ""]).asking(2, "Part 2");
    project.write("app/PROMPT.md", "Build it.\n");
    project.write("app/@fix_plan.md", &project.read(PLAN));
    project.write("app/.ralph_config.json", &project.read(SETTINGS));
    project.run_in("app", "ralph-loop --branch night").exits(3).prints("Q1");
    project.run_in("app", "ralph answer Q1 ISO").exits(0);
    project.run_in("app", "ralph-loop --branch night").exits(0);
    project.run_in("app", "ralph revert 1").exits(0);
    assert_eq!(project.git("diff --name-only main night"), "app/src/part_3.txt\n");
    project.run_in("app", "ralph-loop -H builtin:code-assist -m 1").exits(4);
    assert!(!project.has("app/.ralph") && !project.has("app/src"));
}

#[test]
fn a_start_that_cannot_have_a_worktree_says_why_and_leaves_none() {
    let project = Mode::Checklist.project(1, json!({}), &[""]);
    project.run_loop("--branch main").exits(1).prints("is checked out in");
    project.run_loop("--branch a..b").exits(1).prints("name of a branch");
    write_file(&project.outside("plan.md"), "- [ ] Part 1\n");
    project.run_loop("--worktree --plan ../plan.md").exits(1).prints("inside the project");
    project.run_loop("--worktree --prompt-file none.md").exits(1).prints("there is no none.md");
    project.write(".venv/bin/python", "");
    let output = project.run_loop("--worktree --gate .venv/bin/python~-m~pytest");
    output.exits(1).prints("needs .venv").prints("worktree_setup");
    project.run("ralph doctor --no-gates").exits(0).prints("worktree has no .venv");
    std::fs::remove_dir_all(project.root.join(".venv")).unwrap();
    project.run("ralph doctor --no-gates").exits(0).omits("worktree_setup");
    project.run_loop("--worktree --dry-run").exits(0).prints("on the branch ralph/");
    assert_eq!(project.git("branch") + &project.git("status -s --ignored"), "* main\n");
    Project::no_git(1, &[]).run("ralph-loop --worktree").exits(1).prints("needs git");
}

#[test]
fn a_task_that_is_reverted_after_the_merge_is_done_again() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({}), &[""]);
        project.run_loop(NIGHT).exits(0);
        follow(&project, "merge");
        project.run("ralph revert 2").exits(0).prints("git merge night");
        project.run_loop("").exits(0);
        assert_eq!(project.calls(), 3);
    });
}

#[test]
fn the_merge_commands_work_after_a_committed_edit_and_warn_of_what_the_branch_lacks() {
    let project = Mode::Checklist.project(2, json!({}), &[WAIT_FOR_GO, ""]);
    project.write("check.sh", "");
    let commit_a_task = || {
        edit(&project, PLAN, "Part 2\n", "Part 2\n- [ ] Part 3\n");
        project.git("commit -qam More");
    };
    let output = project.run_with_pause(&format!("{NIGHT} -m 2"), commit_a_task).exits(4);
    output.prints("uncommitted changes to check.sh").prints("not complete").omits("latest edits");
    edit(&project, PLAN, "Part 3\n", "Part 3\n- [ ] Part 4\n");
    project.run("ralph status").prints("lacks your latest edits to @fix_plan.md");
    follow(&project, "merge");
    assert_eq!(project.read(PLAN), "- [x] Part 1\n- [x] Part 2\n- [ ] Part 3\n");
}
