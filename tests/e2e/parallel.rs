//! Several workers, each in a git worktree, and a branch that is always green.

use serde_json::{Value, json};

use crate::scratch::*;
use crate::stories::*;

/// Writes a file that shows that the call's story has begun.
fn mark_begun() -> Value {
    json!({"write": ["{outside}/{story}.begun", ""]})
}

/// Waits until that story has begun, so that the test cannot pass unless both are at work at once.
fn await_begun(id: &str) -> Value {
    json!({"run": [AGENT, "await", format!("{{outside}}/{id}.begun")]})
}

/// A call that waits until A and B have both begun, takes the actions, and claims its story.
fn together(actions: &[Value]) -> Value {
    json!([&[mark_begun(), await_begun("A"), await_begun("B")], actions, &[claim()]].concat())
}

#[track_caller]
fn assert_clean(project: &Project, commits: usize) {
    assert_eq!(project.git("status --porcelain"), "");
    assert_eq!(project.git("worktree list").lines().count(), 1);
    assert_eq!(project.git("log --format=%s").matches("feat: [").count(), commits);
}

#[test]
fn a_story_starts_once_its_own_dependency_is_merged_and_all_share_one_budget() {
    // B cannot finish until C has begun, and C needs A.
    let call = json!([mark_begun(), if_story("B", &[await_begun("C")]), story_work(), {"write": ["progress.txt", "- by {story}\n"]}, claim()]);
    let project = prd_project(&["A", "B", "C<A"], &file_gate("set-up", "yes"), &[call]);
    project.write(".git/info/exclude", "set-up\n");
    project.write("set-up", "yes");
    project.configure(json!({"worktree_setup": "echo yes> set-up"}));
    project.commit();
    project.run("ralph-loop --parallel 2 --max-cost 10").exits(0).prints("[C] Merged C");
    assert_clean(&project, 3);
    assert!([1, 2].iter().all(|&call| project.call(call).contains("--max-budget-usd 5 ")));
    assert_has(&project.read("progress.txt"), &["- by A", "- by B", "- by C"]);
    let status = project.status();
    assert_eq!(pick(&status, &["loop", "calls/last_hour", "cost_usd"]), json!([3, 3, 0.75]));
    project.run("ralph diff 3").exits(0).prints("+C ");
}

#[test]
fn a_conflict_goes_back_to_the_agent_until_no_marker_is_left() {
    let write = |text| json!([{"write": ["shared.txt", text]}, claim()]);
    let both = together(&[json!({"write": ["shared.txt", "{story}\n"]})]);
    let calls = [both.clone(), both, json!([claim()]), write("A and B\n")];
    let project = prd_project(&["A", "B"], "", &calls);
    project
        .run("ralph-loop --parallel 2")
        .exits(0)
        .prints("merge conflict in shared.txt")
        .prints("conflict markers are left");
    assert_has(&project.call(3), &["conflict in these files", "- shared.txt"]);
    assert_eq!(project.read("shared.txt"), "A and B\n");
    assert_clean(&project, 2);
}

#[cfg(unix)]
#[test]
fn two_stories_that_pass_alone_but_fail_together_never_turn_the_branch_red() {
    let gate = "date +%N$$ > gate.out; if [ -f src/A.txt -a -f src/B.txt -a ! -f glue ]; then echo FAILED test_both; exit 1; fi";
    let glue = json!({"if_prompt_has": ["FAILED test_both\n", [{"write": ["glue", ""]}]]});
    let project = prd_project(&["A", "B"], gate, &[together(&[story_work(), glue])]);
    project.run("ralph-loop --parallel 2").exits(0);
    assert_eq!((project.calls(), project.has("glue")), (3, true));
    for commit in project.git("rev-list HEAD").lines() {
        let files = project.git(&format!("ls-tree -r --name-only {commit}"));
        assert_eq!(files.matches("src/").count() == 2, files.contains("glue"), "{files}");
    }
    // The gate's own output is in no commit.
    assert_eq!(project.git("clean -f"), "Removing gate.out\n");
    assert_clean(&project, 2);
}

#[test]
fn a_lying_worker_is_parked_on_a_ref_while_the_others_are_merged() {
    let call = json!([story_work(), if_story("A", &[break_gate()]), claim()]);
    let project = prd_project(&["A", "B", "C"], &file_gate("ok", "yes"), &[call]);
    project.run("ralph-loop --parallel 3").exits(3);
    assert_eq!(project.end_cause(), "dead_end");
    let status = project.status();
    assert_eq!([ids(&status, "complete"), project.read("ok")], ["B C", "yes"]);
    let parked_ref = status["parked"][0]["kept_on"].as_str().unwrap();
    assert_eq!(project.git(&format!("show --format= --name-only {parked_ref}")), "ok\nsrc/A.txt\n");
    assert_clean(&project, 2);
}

#[test]
fn the_limits_hold_over_all_workers_and_unfinished_work_survives_the_run() {
    let unfinished = json!([story_work(), answer(false)]);
    let calls = [unfinished.clone(), unfinished, json!([claim()])];
    let project = prd_project(&["A", "B", "C", "D"], "", &calls);
    project.run("ralph-loop --parallel 4 -m 2").exits(4);
    assert_eq!(project.calls(), 2);
    project.run("ralph-loop --parallel 4 -MaxCallsPerHour 4 -m 2").exits(4);
    assert!(project.calls() == 4 && project.has("src/A.txt") && project.has("src/B.txt"));
    let run = project.start("ralph-loop --parallel 4 -MaxCallsPerHour 5");
    eventually("one more is merged", || project.status()["tasks"]["done"] == 3);
    project.await_state("waiting");
    project.run("ralph stop").exits(0);
    assert_eq!((run.finish().code, project.calls()), (130, 5));
}

#[test]
fn a_kill_or_a_stop_ends_every_worker_and_the_next_start_carries_on() {
    let orphan = if_story("B", &[json!({"orphan": "{outside}/orphan"})]);
    let stuck = json!([story_work(), mark_begun(), orphan, hang()]);
    let project = prd_project(&["A", "B"], "", &[stuck]);
    for is_killed in [true, false] {
        let run = project.start("ralph-loop --parallel 2");
        project.await_orphan();
        eventually("both are at work", || std::fs::remove_file(project.outside("A.begun")).is_ok());
        project.run("ralph-monitor").prints("Now 1  [A]").prints("Now 2  [B]");
        if is_killed {
            drop(run);
        } else {
            project.run("ralph stop --now").exits(0);
            run.finish().exits(130);
        }
        eventually("the orphan is gone", || !project.orphan_is_alive());
        std::fs::remove_file(project.outside("orphan.held")).unwrap();
    }
    project.script(&[json!([claim()])]);
    project.run("ralph-loop").exits(0);
    assert!(project.has("src/A.txt") && project.has("src/B.txt"));
    assert_clean(&project, 2);
}

#[cfg(unix)]
#[test]
fn a_kill_at_each_point_of_a_merge_loses_nothing_and_repeats_no_call() {
    for (name, condition) in [
        ("post-checkout", "[ $1 != 0000000000000000000000000000000000000000 ]"),
        ("pre-commit", "true"),
        ("post-commit", "true"),
        ("reference-transaction", "grep -q refs/heads/main"),
        ("post-merge", "true"),
    ] {
        let worker_counts: &[u32] = if name.ends_with("commit") { &[2, 1] } else { &[2] };
        for workers in worker_counts {
            let project = prd_project(&["A"], &file_gate("ok", "yes"), &[finish_story()]);
            let (pid, once) = (project.root.join(".ralph.pid"), project.outside("killed"));
            let kill = format!(
                "{condition} && mkdir '{}' && kill -9 $(cat '{}'); true",
                once.display(),
                pid.display()
            );
            hook(&project, name, &kill);
            let line = format!("ralph-loop --parallel {workers}");
            project.run(&line).exits(-1);
            project.run(&line).exits(0);
            assert_eq!(
                (project.calls(), &*project.git("show HEAD:src/A.txt")),
                (1, "A 1\n"),
                "{name}"
            );
            assert_eq!(project.read("progress.txt").matches("Make A").count(), 1, "{name}");
            assert_clean(&project, 1);
        }
    }
}

#[test]
fn the_users_own_change_in_the_way_of_a_merge_is_never_overwritten() {
    let users = json!({"write": ["{outside}/my 项目/src/A.txt", "mine"]});
    let project = prd_project(&["A"], "", &[json!([story_work(), users, claim()])]);
    project.run("ralph-loop --parallel 2").exits(1).prints("where you have uncommitted changes");
    assert_eq!(project.read("src/A.txt"), "mine");
    project.git("add src/A.txt");
    project.git("mv src/A.txt mine.txt");
    project.commit();
    project.run("ralph-loop --parallel 2").exits(0);
    assert_eq!(project.calls(), 1);
    assert_eq!(project.read("src/A.txt"), "A 1\n");
    assert!(project.has("mine.txt"));
}

#[test]
fn modules_run_foundation_first_and_in_parallel_within_a_layer() {
    let queue = json!({"modules": [{"name": "A", "dependencies": ["core"]}, {"name": "B", "dependencies": ["core"]}, "core"]});
    let await_both = [await_begun("A-1"), await_begun("B-1")];
    let [a, b] = ["A/1", "B/1"].map(|id| if_story(id, &await_both));
    let call = json!([mark_begun(), a, b, story_work(), claim()]);
    let project = with_plan(".ralph/modules-queue.json", &queue, &[call]);
    let tasks = json!({"tasks": [{"id": 1, "description": "First", "status": "pending"}]});
    for name in ["A", "B", "core"] {
        project.write(&format!(".ralph/prd-{name}.json"), &tasks.to_string());
    }
    project.run_command(project.prepare("ralph-loop --gate").arg(file_gate("ok", "yes"))).exits(0);
    assert_eq!(project.events("started")[0]["workers"], 2);
    let journal = std::fs::read_to_string(project.journal(1)).unwrap();
    assert!(journal.rfind(r#"{"gates_ran":"#) > journal.rfind(r#"{"merged":"#));
    assert_eq!(project.status()["gates"][0]["passed"], true);
    assert_has(&project.call(1), &["core/1"]);
    assert_has(&project.read(".ralph/prd-B.json"), &["\"completed\""]);
    assert_clean(&project, 3);
}

#[cfg(unix)]
#[test]
fn neither_the_set_up_nor_an_agent_overwrites_the_users_ignored_files() {
    let unignore =
        [json!({"write": [".gitignore", "deps/\n"]}), json!({"write": [".env", "theirs"]})];
    let write_ignored = if_story("A", &[json!({"write": ["lib/util", "code"]})]);
    let call = json!([story_work(), write_ignored, if_story("B", &unignore), claim()]);
    let project = prd_project(&["A", "B"], &file_gate("deps/a", "mine"), &[call]);
    project.write(".gitignore", "deps/\n.env\nlib/\n");
    ["deps/a", ".env"].iter().for_each(|name| project.write(name, "mine"));
    project.configure(json!({"worktree_setup": "ln -s \"$RALPH_PROJECT/deps\" deps"}));
    project.commit();
    project
        .run("ralph-loop --parallel 2")
        .exits(3)
        .prints("would overwrite files")
        .prints("cannot hold lib/");
    assert_eq!(
        [project.read("deps/a"), project.read(".env"), ids(&project.status(), "complete")],
        ["mine", "mine", "A"]
    );
    assert_clean(&project, 1);
}

#[test]
fn work_in_a_repository_of_the_agents_own_is_not_marked_done_and_not_lost() {
    for (workers, commits) in [(2, true), (2, false), (1, false)] {
        let git = |line: &str| json!({"run": line.split(' ').collect::<Vec<_>>()});
        let mut nest = vec![json!({"write": ["app/code", "{n}"]}), git("git init -q app")];
        if commits {
            nest.extend([git("git -C app add code"), git("git -C app commit -qm Code")]);
        }
        let project = prd_project(&["A"], "", &[json!([nest, vec![claim()]].concat())]);
        project.run(&format!("ralph-loop --parallel {workers}")).exits(3);
        assert_eq!(ids(&project.status(), "parked"), "A");
        let folder = match workers {
            1 => project.root.join(".git/ralph-parked"),
            _ => project.store().join("unmerged"),
        };
        let rescued = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        assert!(rescued.join("app/code").exists());
    }
}

#[test]
fn a_commit_that_the_user_took_off_the_branch_does_not_come_back_with_a_merge() {
    let project = prd_project(&["A", "B"], "", &[json!([story_work(), answer(false)])]);
    project.write("secret.txt", "oops");
    project.commit();
    project.run("ralph-loop --parallel 2 -m 2").exits(4);
    project.git("reset -q --hard HEAD~1");
    project.script(&[finish_story()]);
    project.run("ralph-loop --parallel 2").exits(0);
    assert_clean(&project, 2);
    assert!(!project.has("secret.txt"));
}

#[test]
fn a_story_that_waits_to_be_merged_survives_git_gc() {
    let project = prd_project(&["A", "B"], "", &[]);
    // Each call also writes its file in the user's checkout, which stops the run before the merges.
    project.script(&[together(&[
        story_work(),
        json!({"write": [project.root.join("src/{story}.txt"), "mine"]}),
    ])]);
    project.run("ralph-loop --parallel 2").exits(1).prints("uncommitted changes");
    std::fs::remove_dir_all(project.root.join("src")).unwrap();
    project.git("gc -q --prune=now");
    project.run("ralph-loop --parallel 2").exits(0);
    assert_clean(&project, 2);
}

#[cfg(not(feature = "temporal"))]
#[test]
fn without_the_feature_the_flags_for_other_machines_say_how_to_get_it() {
    let project = prd_project(&["A"], "", &[finish_story()]);
    for line in
        ["ralph-loop --parallel 2 --temporal here:1", "ralph worker --temporal here:1 --repo ."]
    {
        project.run(line).exits(1).prints("--features temporal");
    }
    assert_eq!(project.calls(), 0);
}
