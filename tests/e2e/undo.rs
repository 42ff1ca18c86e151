//! `ralph diff` and `ralph rollback`.

use serde_json::json;

use crate::scratch::*;

#[test]
fn a_diff_shows_one_loop_and_a_rollback_can_be_undone() {
    let project = Project::new(2, &[task(), task_after(&[json!({"remove": "draft.txt"})])]);
    project.write("draft.txt", "untracked");
    project.run("ralph diff").exits(1).prints("no run yet");
    project.run("ralph-loop").exits(0);
    project.run("ralph diff").exits(0).prints("+part 2").prints("-untracked").omits("+part 1");
    project.run("ralph diff --all").prints("+part 1").prints("+part 2");
    project.run("ralph rollback 3").exits(1).prints("finished 2 loops");

    project.write("later.txt", "the user's");
    let index = std::fs::read(project.root.join(".git/index")).unwrap();
    project.run("ralph rollback 0").exits(0);
    assert_eq!(
        [project.read("draft.txt"), project.read(PLAN)],
        ["untracked", "- [ ] Part 1\n- [ ] Part 2\n"]
    );
    assert!(
        !project.has("src") && !project.has("later.txt") && project.status()["state"] == "idle"
    );
    project.run("ralph rollback --undo").exits(0);
    assert!(project.has("src/part_2.txt") && project.has("later.txt") && !project.has("draft.txt"));
    project.run("ralph rollback 1").exits(0);
    assert!(project.has("src/part_1.txt") && !project.has("src/part_2.txt"));
    assert_eq!(std::fs::read(project.root.join(".git/index")).unwrap(), index);
}

#[test]
fn a_rollback_saves_ignored_files_that_it_overwrites_and_leaves_the_rest() {
    let project = Project::new(1, &[task()]);
    project.write(".gitignore", "@fix_plan.md\nbuild\n");
    project.git("rm -q --cached @fix_plan.md");
    project.write(".env", "old");
    project.run("ralph-loop").exits(0);
    for (name, text) in
        [(".gitignore", "@fix_plan.md\nbuild\n.env\n"), (".env", "new"), ("build", "kept")]
    {
        project.write(name, text);
    }
    project.run("ralph rollback 0").exits(0);
    assert_eq!(
        [".env", "build", PLAN].map(|name| project.read(name)),
        ["old", "kept", "- [ ] Part 1\n"]
    );
    project.run("ralph rollback --undo").exits(0);
    assert_eq!(project.read(".env"), "new");
}

#[test]
fn a_rollback_in_a_subfolder_leaves_the_rest_of_the_repository() {
    let project = Project::no_git(1, &[task()]);
    project.git("init -q ..");
    write_file(&project.outside("sibling"), "old");
    project.git("add ../sibling");
    project.run("ralph-loop").exits(0);
    write_file(&project.outside("sibling"), "new");
    project.run("ralph rollback 0").exits(0);
    assert!(!project.has("src") && std::fs::read(project.outside("sibling")).unwrap() == b"new");
}

#[test]
fn a_rollback_is_refused_while_a_run_holds_the_project() {
    let project = Project::new(1, &[json!([hang()])]);
    let _run = project.start("ralph-loop");
    eventually("the first call", || project.calls() == 1);
    project.run("ralph rollback 0").exits(1).prints("another run holds");
}

#[test]
fn the_oldest_checkpoints_are_pruned_but_never_the_start() {
    let noise = |seed: u64| -> String {
        let numbers = std::iter::successors(Some(seed), |n| {
            Some(n.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
        });
        numbers.take(50_000).map(|n| format!("{n:x}")).collect()
    };
    let project = Project::new(
        4,
        &[1, 2, 3, 4].map(|seed| task_after(&[json!({"write": ["big", noise(seed)]})])),
    );
    project.configure(json!({"max_checkpoint_mb": 1}));
    project.run("ralph-loop").exits(0);
    project.run("ralph diff 1").exits(1).prints("pruned");
    project.run("ralph rollback 1").exits(1).prints("pruned");
    project.run("ralph diff 4").exits(0);
    project.run("ralph rollback 0").exits(0);
    assert!(!project.has("big"));
}

#[test]
fn every_rollback_keeps_its_save_and_an_idle_start_costs_no_checkpoint() {
    let project = Project::new(2, &[task()]);
    project.run("ralph-loop").exits(0);
    project.run("ralph-loop").exits(0).prints("already done");
    project.write("mine.txt", "first");
    for line in ["ralph rollback 1", "ralph rollback 0"] {
        project.run(line).exits(0).prints("Removed: ");
    }
    project.write("between.txt", "second");
    for _ in 0..2 {
        project.run("ralph rollback --undo").exits(0);
    }
    assert!(project.has("mine.txt") && !project.has("between.txt"));
    project.run("ralph rollback --undo").exits(1).prints("--list");
    project.run("ralph rollback --list").prints("  3  ");
    project.run("ralph rollback --save 3").exits(0);
    assert_eq!(project.read("between.txt"), "second");
}

#[test]
fn a_rollback_keeps_files_that_the_old_tree_ignored() {
    let project = Project::new(1, &[task_after(&[json!({"write": [".gitignore", "target\n"]})])]);
    project.write(".gitignore", ".env\n");
    project.write(".env", "secret");

    project.commit();
    project.run("ralph-loop --commit").exits(0);
    project.run("ralph rollback 0").exits(0);
    assert_eq!([project.read(".env"), project.read(".gitignore")], ["secret", ".env\n"]);
}

#[test]
fn a_rollback_keeps_line_endings_modes_and_files_that_git_was_told_to_skip() {
    let files = [("unix.sh", "a\nb\n"), ("dos.bat", "a\r\nb\r\n"), ("local.cfg", "mine")];
    let project = Project::new(
        1,
        &[task_after(&files.map(|(name, _)| json!({"write": [name, "changed\n"]})))],
    );
    project.write("local.cfg", "shared");
    project.commit();
    project.git("update-index --skip-worktree local.cfg");
    project.git("config core.autocrlf true");
    files.iter().for_each(|(name, text)| project.write(name, text));
    let key = project.root.join("unix.sh");
    #[cfg(unix)]
    set_mode(&key, 0o600);
    let permissions = key.metadata().unwrap().permissions();
    project.run("ralph-loop").exits(0);
    project.run("ralph rollback 0").exits(0);
    assert_eq!(files.map(|(name, _)| project.read(name)), files.map(|(_, text)| text));
    assert_eq!(key.metadata().unwrap().permissions(), permissions);
    project.run("ralph rollback --undo").exits(0);
    assert_eq!(files.map(|(name, _)| project.read(name)), ["changed\n"; 3]);
}
