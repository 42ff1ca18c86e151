//! `ralph diff` and `ralph rollback`.

use serde_json::json;

use crate::scratch::*;

#[test]
fn a_diff_shows_one_loop_and_a_rollback_can_be_undone() {
    let scratch = Scratch::new(2, &[task(), task_after(&[json!({"remove": "draft.txt"})])]);
    scratch.write("draft.txt", "untracked");
    scratch.run("ralph diff").exits(1).says("no run yet");
    scratch.run("ralph-loop").exits(0);
    assert!(
        !scratch
            .run("ralph diff")
            .exits(0)
            .says("+part 2")
            .says("-untracked")
            .text
            .contains("+part 1")
    );
    scratch.run("ralph diff --all").says("+part 1").says("+part 2");
    scratch.run("ralph rollback 3").exits(1).says("finished 2 loops");

    scratch.write("later.txt", "the user's");
    let index = std::fs::read(scratch.project.join(".git/index")).unwrap();
    scratch.run("ralph rollback 0").exits(0);
    assert_eq!(
        [scratch.read("draft.txt"), scratch.read(PLAN)],
        ["untracked", "- [ ] Part 1\n- [ ] Part 2\n"]
    );
    assert!(
        !scratch.has("src") && !scratch.has("later.txt") && scratch.status()["state"] == "idle"
    );
    scratch.run("ralph rollback --undo").exits(0);
    assert!(scratch.has("src/part_2.txt") && scratch.has("later.txt") && !scratch.has("draft.txt"));
    scratch.run("ralph rollback 1").exits(0);
    assert!(scratch.has("src/part_1.txt") && !scratch.has("src/part_2.txt"));
    assert_eq!(std::fs::read(scratch.project.join(".git/index")).unwrap(), index);
}

#[test]
fn a_rollback_saves_ignored_files_that_it_overwrites_and_leaves_the_rest() {
    let scratch = Scratch::new(1, &[task()]);
    scratch.write(".gitignore", "@fix_plan.md\nbuild\n");
    scratch.git("rm -q --cached @fix_plan.md");
    scratch.write(".env", "old");
    scratch.run("ralph-loop").exits(0);
    for (name, text) in
        [(".gitignore", "@fix_plan.md\nbuild\n.env\n"), (".env", "new"), ("build", "kept")]
    {
        scratch.write(name, text);
    }
    scratch.run("ralph rollback 0").exits(0);
    assert_eq!(
        [".env", "build", PLAN].map(|name| scratch.read(name)),
        ["old", "kept", "- [ ] Part 1\n"]
    );
    scratch.run("ralph rollback --undo").exits(0);
    assert_eq!(scratch.read(".env"), "new");
}

#[test]
fn a_rollback_in_a_subfolder_leaves_the_rest_of_the_repository() {
    let scratch = Scratch::plain(1, &[task()]);
    scratch.git("init -q ..");
    put(&scratch.outside("sibling"), "old");
    scratch.git("add ../sibling");
    scratch.run("ralph-loop").exits(0);
    put(&scratch.outside("sibling"), "new");
    scratch.run("ralph rollback 0").exits(0);
    assert!(!scratch.has("src") && std::fs::read(scratch.outside("sibling")).unwrap() == b"new");
}

#[test]
fn a_rollback_is_refused_while_a_run_holds_the_project() {
    let scratch = Scratch::new(1, &[json!([hang()])]);
    let _run = scratch.start("ralph-loop");
    eventually("the first call", || scratch.calls() == 1);
    scratch.run("ralph rollback 0").exits(1).says("another run holds");
}

#[test]
fn the_oldest_checkpoints_are_pruned_but_never_the_start() {
    let noise = |seed: u64| -> String {
        let numbers = std::iter::successors(Some(seed), |n| {
            Some(n.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
        });
        numbers.take(50_000).map(|n| format!("{n:x}")).collect()
    };
    let scratch = Scratch::new(
        4,
        &[1, 2, 3, 4].map(|seed| task_after(&[json!({"write": ["big", noise(seed)]})])),
    );
    scratch.configure(json!({"max_checkpoint_mb": 1}));
    scratch.run("ralph-loop").exits(0);
    scratch.run("ralph diff 1").exits(1).says("pruned");
    scratch.run("ralph rollback 1").exits(1).says("pruned");
    scratch.run("ralph diff 4").exits(0);
    scratch.run("ralph rollback 0").exits(0);
    assert!(!scratch.has("big"));
}

#[test]
fn every_rollback_keeps_its_save_and_an_idle_start_costs_no_checkpoint() {
    let scratch = Scratch::new(2, &[task()]);
    scratch.run("ralph-loop").exits(0);
    scratch.run("ralph-loop").exits(0).says("already done");
    scratch.write("mine.txt", "first");
    for line in ["ralph rollback 1", "ralph rollback 0"] {
        scratch.run(line).exits(0).says("Removed: ");
    }
    scratch.write("between.txt", "second");
    for _ in 0..2 {
        scratch.run("ralph rollback --undo").exits(0);
    }
    assert!(scratch.has("mine.txt") && !scratch.has("between.txt"));
    scratch.run("ralph rollback --undo").exits(1).says("--list");
    scratch.run("ralph rollback --list").says("  3  ");
    scratch.run("ralph rollback --save 3").exits(0);
    assert_eq!(scratch.read("between.txt"), "second");
}

#[test]
fn a_rollback_spares_what_the_old_tree_ignored() {
    let scratch = Scratch::new(1, &[task_after(&[json!({"write": [".gitignore", "target\n"]})])]);
    scratch.write(".gitignore", ".env\n");
    scratch.write(".env", "secret");

    scratch.commit();
    scratch.run("ralph-loop --commit").exits(0);
    scratch.run("ralph rollback 0").exits(0);
    assert_eq!([scratch.read(".env"), scratch.read(".gitignore")], ["secret", ".env\n"]);
}

#[test]
fn a_rollback_keeps_line_endings_modes_and_files_that_git_was_told_to_skip() {
    let files = [("unix.sh", "a\nb\n"), ("dos.bat", "a\r\nb\r\n"), ("local.cfg", "mine")];
    let scratch = Scratch::new(
        1,
        &[task_after(&files.map(|(name, _)| json!({"write": [name, "changed\n"]})))],
    );
    scratch.write("local.cfg", "shared");
    scratch.commit();
    scratch.git("update-index --skip-worktree local.cfg");
    scratch.git("config core.autocrlf true");
    files.iter().for_each(|(name, text)| scratch.write(name, text));
    let key = scratch.project.join("unix.sh");
    #[cfg(unix)]
    std::fs::set_permissions(&key, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let permissions = key.metadata().unwrap().permissions();
    scratch.run("ralph-loop").exits(0);
    scratch.run("ralph rollback 0").exits(0);
    assert_eq!(files.map(|(name, _)| scratch.read(name)), files.map(|(_, text)| text));
    assert_eq!(key.metadata().unwrap().permissions(), permissions);
    scratch.run("ralph rollback --undo").exits(0);
    assert_eq!(files.map(|(name, _)| scratch.read(name)), ["changed\n"; 3]);
}
