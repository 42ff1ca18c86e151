//! Gates, git hooks and workers run the agent's code, and are trusted no more than the agent.

use serde_json::json;

use crate::modes::*;
use crate::scratch::*;
use crate::stories::hook;

#[test]
fn an_edit_of_the_plan_or_settings_by_a_gate_a_hook_or_a_worker_is_undone_and_saved() {
    in_each_mode(|mode| {
        let names = format!("{} {SETTINGS}", mode.plan());
        let edit =
            format!(r#"for f in {names}; do echo '["edited"]' | tee $f >"$CHECKOUT/$f"; done"#);
        let by_hook = mode.project(2, json!({}), &[""]);
        hook(&by_hook, "pre-commit", &once(&edit));
        let by_gate = mode.project(2, json!({"gates": [once(&edit)]}), &[""]);
        let mut projects = vec![by_hook, by_gate];
        if mode == Mode::Worker {
            projects.push(mode.project(2, json!({}), &[&edit, ""]));
        }
        for project in projects {
            let settings = project.read(SETTINGS);
            project.run_loop("").exits(0);
            assert_eq!(project.read(SETTINGS), settings);
            assert_eq!(project.status()["tasks"]["done"], 2);
            assert_lacks(&project.history(), r#"+["edited"]"#);
            let mut saved = files_under(&project.store().join("rejected"));
            saved.retain(|path| std::fs::read_to_string(path).unwrap().contains("edited"));
            for name in [mode.plan(), SETTINGS] {
                assert!(saved.iter().any(|path| path.ends_with(name)), "{name} in {saved:?}");
            }
        }
    });
}

#[test]
fn any_other_file_that_changes_during_a_gate_is_left_alone_and_uncommitted() {
    in_each_mode(|mode| {
        let edit = once(r#"echo by-hand | tee "$CHECKOUT/notes.txt" >"$CHECKOUT/draft.txt""#);
        // With a red gate the run goes on to park the story, or to open the breaker.
        for (verdict, code) in [("true", 0), ("test ! -d src", 3)] {
            let project = mode.project(2, json!({"gates": [edit, verdict]}), &[""]);
            project.run_loop("").exits(code);
            assert_eq!(["notes.txt", "draft.txt"].map(|name| project.read(name)), ["by-hand\n"; 2]);
            assert_lacks(&project.history(), "+by-hand");
        }
    });
}

#[test]
fn only_the_runs_branch_is_committed_to_and_pushed() {
    in_each_mode(|mode| {
        let switch = "git switch -qc side";
        let by_agent = mode.project(1, json!({}), &[switch]);
        let by_gate = mode.project(1, json!({"gates": [once(switch)]}), &[""]);
        for project in [by_agent, by_gate] {
            project.run_loop("--push").exits(0);
            assert_eq!(project.git("branch --show-current"), "main\n");
            assert_lacks(&project.git("log --format=%s side"), "Part 1");
            assert_eq!(project.git("-C ../remote branch"), "* main\n");
            assert_eq!(project.git("-C ../remote show main:src/part_1.txt"), "part 1\n");
        }
    });
}

#[test]
fn finished_work_that_the_agent_resets_away_is_on_the_branch_at_the_end() {
    in_each_mode(|mode| {
        // From a worktree, only the second command reaches the run's branch.
        let reset = r#"git rev-parse main >"$OUTSIDE/first"
            git reset -q --hard HEAD~; git update-ref refs/heads/main HEAD"#;
        let project = mode.project(2, json!({}), &["", reset, ""]);
        project.run_loop("").exits(0);
        let first = std::fs::read_to_string(project.outside("first")).unwrap();
        project.git(&format!("merge-base --is-ancestor {} main", first.trim()));
        assert_eq!(project.committed("src/part_1.txt"), "part 1\n");
        assert_eq!(project.committed("src/part_2.txt"), "part 2\n");
        assert_eq!(project.git("status --porcelain"), "");
    });
}

#[test]
fn finished_work_that_the_user_resets_away_stays_away() {
    in_each_mode(|mode| {
        let project = mode.project(2, json!({}), &[WAIT_FOR_GO, ""]);
        let reset = || {
            assert_eq!(project.committed("src/part_1.txt"), "part 1\n");
            project.git("reset -q --hard HEAD~");
        };
        project.run_with_pause("", reset).exits(0);
        assert_eq!(project.git("ls-files src"), "src/part_2.txt\nsrc/part_3.txt\n");
    });
}

#[test]
fn a_half_done_merge_goes_back_to_the_agent_and_is_not_concluded() {
    in_each_mode(|mode| {
        let calls = ["git merge -q --no-ff --no-commit side", "git merge --abort"];
        let project = mode.project(1, json!({}), &calls);
        project.git("switch -qc side");
        project.write("side.txt", "unreviewed\n");
        project.commit();
        project.git("switch -q main");
        project.run_loop("").exits(0);
        assert!(project.call(2).contains("git merge --abort"));
        assert_eq!(project.git("log --merges main") + &project.git("ls-files side.txt"), "");
    });
}

#[test]
fn an_inner_repository_goes_back_to_the_agent_and_is_never_committed_as_a_gitlink() {
    in_each_mode(|mode| {
        let nest = "git init -q app; cd app; echo code >code; git add code; git commit -qm Code";
        let project = mode.project(1, json!({}), &[nest, "rm -rf app/.git"]);
        project.run_loop("").exits(0);
        assert_eq!((project.calls(), &*project.committed("app/code")), (2, "code\n"));
        assert_lacks(&project.history(), "Subproject commit");
    });
}

#[test]
fn a_deleted_task_is_finished_only_if_the_status_block_counts_it() {
    let counted = |tasks: u32| format!("TASKS_COMPLETED_THIS_LOOP: {tasks}\n");
    for (count, code) in [(counted(1), 0), (counted(0), 4), (String::new(), 4)] {
        let block = format!(
            "---RALPH_STATUS---\nSTATUS: COMPLETE\n{count}EXIT_SIGNAL: true\n---END_RALPH_STATUS---"
        );
        let delete = json!({"replace": [PLAN, "- [ ] Export\n", ""]});
        let project = Project::new(0, &[json!([work(), delete, result(json!({"result": block}))])]);
        project.write(PLAN, "- [x] Import\n- [ ] Export\n");
        project.run("ralph-loop -m 1").exits(code);
    }
}
