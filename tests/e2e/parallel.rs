//! Several workers, each in a git worktree, and a branch that is always green.

use serde_json::{Value, json};

use crate::scratch::*;
use crate::stories::*;

/// Says that this story has begun.
fn arrive() -> Value {
    json!({"write": ["{outside}/{story}.begun", ""]})
}

/// Waits until that story has begun, so that the test cannot pass unless both are at work at once.
fn meet(id: &str) -> Value {
    json!({"run": [AGENT, "await", format!("{{outside}}/{id}.begun")]})
}

fn together(actions: &[Value]) -> Value {
    json!([&[arrive(), meet("A"), meet("B")], actions, &[claim()]].concat())
}

#[track_caller]
fn assert_tidy(scratch: &Scratch, commits: usize) {
    assert_eq!(scratch.git("status --porcelain"), "");
    assert_eq!(scratch.git("worktree list").lines().count(), 1);
    assert_eq!(scratch.git("log --format=%s").matches("feat: [").count(), commits);
}

#[test]
fn a_story_starts_once_its_own_dependency_is_merged_and_all_share_one_budget() {
    // B cannot finish until C has begun, and C needs A.
    let call = json!([arrive(), on("B", &[meet("C")]), make(), {"write": ["progress.txt", "- by {story}\n"]}, claim()]);
    let scratch =
        project("prd.json", &plan(&["A", "B", "C<A"], &expects("set-up", "yes")), &[call]);
    scratch.write(".git/info/exclude", "set-up\n");
    scratch.write("set-up", "yes");
    scratch.configure(json!({"worktree_setup": "echo yes> set-up"}));
    scratch.commit();
    scratch.run("ralph-loop --parallel 2 --max-cost 10").exits(0).says("[C] Merged C");
    assert_tidy(&scratch, 3);
    assert!([1, 2].iter().all(|&call| scratch.call(call).contains("--max-budget-usd 5 ")));
    assert!(
        ["A", "B", "C"]
            .iter()
            .all(|id| scratch.read("progress.txt").contains(&format!("- by {id}")))
    );
    let status = scratch.status();
    assert_eq!(
        [&status["loop"], &status["calls"]["last_hour"], &status["cost_usd"]],
        [3.0, 3.0, 0.75]
    );
    scratch.run("ralph diff 3").exits(0).says("+C ");
}

#[test]
fn a_conflict_goes_back_to_the_agent_until_no_marker_is_left() {
    let write = |text| json!([{"write": ["shared.txt", text]}, claim()]);
    let both = together(&[json!({"write": ["shared.txt", "{story}\n"]})]);
    let calls = [both.clone(), both, json!([claim()]), write("A and B\n")];
    let scratch = project("prd.json", &plan(&["A", "B"], ""), &calls);
    scratch
        .run("ralph-loop --parallel 2")
        .exits(0)
        .says("merge conflict in shared.txt")
        .says("conflict markers are left");
    assert!(
        scratch.call(3).contains("conflict in these files")
            && scratch.call(3).contains("- shared.txt")
    );
    assert_eq!(scratch.read("shared.txt"), "A and B\n");
    assert_tidy(&scratch, 2);
}

#[cfg(unix)]
#[test]
fn two_stories_that_pass_alone_but_fail_together_never_turn_the_branch_red() {
    let gate = "date +%N$$ > gate.out; if [ -f src/A.txt -a -f src/B.txt -a ! -f glue ]; then echo FAILED test_both; exit 1; fi";
    let glue = json!({"if_told": ["FAILED test_both\n", [{"write": ["glue", ""]}]]});
    let scratch = project("prd.json", &plan(&["A", "B"], gate), &[together(&[make(), glue])]);
    scratch.run("ralph-loop --parallel 2").exits(0);
    assert_eq!((scratch.calls(), scratch.has("glue")), (3, true));
    for commit in scratch.git("rev-list HEAD").lines() {
        let files = scratch.git(&format!("ls-tree -r --name-only {commit}"));
        assert_eq!(files.matches("src/").count() == 2, files.contains("glue"), "{files}");
    }
    // The last gate run wrote this in the checkout, where it could as well be the user's.
    scratch.git("checkout gate.out");
    assert_tidy(&scratch, 2);
}

#[test]
fn a_lying_worker_is_parked_on_a_ref_while_the_others_land() {
    let call = json!([make(), on("A", &[spoil()]), claim()]);
    let scratch = project("prd.json", &plan(&["A", "B", "C"], &expects("ok", "yes")), &[call]);
    scratch.run("ralph-loop --parallel 3").exits(3);
    assert_eq!(scratch.end_cause(), "dead_end");
    let status = scratch.status();
    assert_eq!([ids(&status, "complete"), scratch.read("ok")], ["B C", "yes"]);
    let kept = status["parked"][0]["kept_on"].as_str().unwrap();
    assert_eq!(scratch.git(&format!("show --format= --name-only {kept}")), "ok\nsrc/A.txt\n");
    assert_tidy(&scratch, 2);
}

#[test]
fn the_limits_hold_over_all_workers_and_unfinished_work_outlasts_the_run() {
    let calls = [json!([make(), answer(false)]), json!([make(), answer(false)]), json!([claim()])];
    let scratch = project("prd.json", &plan(&["A", "B", "C", "D"], ""), &calls);
    scratch.run("ralph-loop --parallel 4 -m 2").exits(4);
    assert_eq!(scratch.calls(), 2);
    let run = scratch.start("ralph-loop --parallel 4 -MaxCallsPerHour 4 -m 2");
    run.finish().exits(4);
    assert!(scratch.calls() == 4 && scratch.has("src/A.txt") && scratch.has("src/B.txt"));
    let run = scratch.start("ralph-loop --parallel 4 -MaxCallsPerHour 5");
    eventually("one more is merged", || scratch.status()["tasks"]["done"] == 3);
    scratch.await_state("waiting");
    scratch.run("ralph stop").exits(0);
    assert_eq!((run.finish().code, scratch.calls()), (130, 5));
}

#[test]
fn a_kill_or_a_stop_ends_every_worker_and_the_next_start_carries_on() {
    let stuck = json!([make(), arrive(), on("B", &[json!({"stray": "{outside}/stray"})]), hang()]);
    let scratch = project("prd.json", &plan(&["A", "B"], ""), &[stuck]);
    for is_killed in [true, false] {
        let run = scratch.start("ralph-loop --parallel 2");
        scratch.await_stray();
        eventually("both are at work", || std::fs::remove_file(scratch.outside("A.begun")).is_ok());
        scratch.run("ralph-monitor").says("Now 1  [A]").says("Now 2  [B]");
        if is_killed {
            drop(run)
        } else {
            drop((scratch.run("ralph stop --now").exits(0), run.finish().exits(130)))
        }
        eventually("the stray is gone", || !scratch.stray_is_alive());
        std::fs::remove_file(scratch.outside("stray.held")).unwrap();
    }
    scratch.script(&[json!([claim()])]);
    scratch.run("ralph-loop").exits(0);
    assert!(scratch.has("src/A.txt") && scratch.has("src/B.txt"));
    assert_tidy(&scratch, 2);
}

#[cfg(unix)]
#[test]
fn a_kill_at_each_point_of_a_merge_loses_nothing_and_calls_nobody_again() {
    for (name, condition) in [
        ("post-checkout", "[ $1 != 0000000000000000000000000000000000000000 ]"),
        ("pre-commit", "true"),
        ("post-commit", "true"),
        ("reference-transaction", "grep -q refs/heads/main"),
        ("post-merge", "true"),
    ] {
        for width in [2, 1].into_iter().filter(|&width| width == 2 || name.ends_with("commit")) {
            let scratch = project("prd.json", &plan(&["A"], &expects("ok", "yes")), &[honest()]);
            let (pid, once) = (scratch.project.join(".ralph.pid"), scratch.outside("killed"));
            let kill = format!(
                "{condition} && mkdir '{}' && kill -9 $(cat '{}'); true",
                once.display(),
                pid.display()
            );
            hook(&scratch, name, &kill);
            let line = format!("ralph-loop --parallel {width}");
            scratch.run(&line).exits(-1);
            scratch.run(&line).exits(0);
            assert_eq!(
                (scratch.calls(), &*scratch.git("show HEAD:src/A.txt")),
                (1, "A 1\n"),
                "{name}"
            );
            assert_eq!(scratch.read("progress.txt").matches("Make A").count(), 1, "{name}");
            assert_tidy(&scratch, 1);
        }
    }
}

#[test]
fn the_users_own_change_in_the_way_of_a_merge_is_never_overwritten() {
    let users = json!({"write": ["{outside}/my 项目/src/A.txt", "mine"]});
    let scratch = project("prd.json", &plan(&["A"], ""), &[json!([make(), users, claim()])]);
    scratch.run("ralph-loop --parallel 2").exits(1).says("where you have uncommitted changes");
    assert_eq!(scratch.read("src/A.txt"), "mine");
    scratch.git("add src/A.txt");
    scratch.git("mv src/A.txt mine.txt");
    scratch.commit();
    scratch.run("ralph-loop --parallel 2").exits(0);
    assert_eq!(
        (scratch.calls(), &*scratch.read("src/A.txt"), scratch.has("mine.txt")),
        (1, "A 1\n", true)
    );
}

#[test]
fn modules_run_foundation_first_and_side_by_side_within_a_layer() {
    let queue = json!({"modules": [{"name": "A", "dependencies": ["core"]}, {"name": "B", "dependencies": ["core"]}, "core"]});
    let meeting = [meet("A-1"), meet("B-1")];
    let call = json!([arrive(), on("A/1", &meeting), on("B/1", &meeting), make(), claim()]);
    let scratch = project(".ralph/modules-queue.json", &queue, &[call]);
    let tasks = json!({"tasks": [{"id": 1, "description": "First", "status": "pending"}]});
    ["A", "B", "core"]
        .iter()
        .for_each(|name| scratch.write(&format!(".ralph/prd-{name}.json"), &tasks.to_string()));
    scratch.run(&format!("ralph-loop --gate {}", expects("ok", "yes").replace(' ', "~"))).exits(0);
    assert_eq!(scratch.events("started")[0]["workers"], 2);
    let journal = std::fs::read_to_string(scratch.journal(1)).unwrap();
    assert!(journal.rfind(r#"{"gates_ran":"#) > journal.rfind(r#"{"merged":"#));
    assert_eq!(scratch.status()["gates"][0]["passed"], true);
    assert!(
        scratch.call(1).contains("core/1")
            && scratch.read(".ralph/prd-B.json").contains("\"completed\"")
    );
    assert_tidy(&scratch, 3);
}

#[cfg(unix)]
#[test]
fn neither_the_set_ups_files_nor_an_agents_take_the_place_of_the_users_ignored_ones() {
    let unignore =
        [json!({"write": [".gitignore", "deps/\n"]}), json!({"write": [".env", "theirs"]})];
    let call = json!([
        make(),
        on("A", &[json!({"write": ["lib/util", "code"]})]),
        on("B", &unignore),
        claim()
    ]);
    let scratch = project("prd.json", &plan(&["A", "B"], &expects("deps/a", "mine")), &[call]);
    scratch.write(".gitignore", "deps/\n.env\nlib/\n");
    ["deps/a", ".env"].iter().for_each(|name| scratch.write(name, "mine"));
    scratch.configure(json!({"worktree_setup": "ln -s \"$RALPH_PROJECT/deps\" deps"}));
    scratch.commit();
    scratch
        .run("ralph-loop --parallel 2")
        .exits(3)
        .says("would overwrite files")
        .says("cannot hold lib/");
    assert_eq!(
        [scratch.read("deps/a"), scratch.read(".env"), ids(&scratch.status(), "complete")],
        ["mine", "mine", "A"]
    );
    assert_tidy(&scratch, 1);
}

#[test]
fn work_in_a_repository_of_the_agents_own_is_not_marked_done_and_not_lost() {
    for (workers, commits) in [(2, true), (2, false), (1, false)] {
        let git = |line: &str| json!({"run": line.split(' ').collect::<Vec<_>>()});
        let mut nest = vec![json!({"write": ["app/code", "{n}"]}), git("git init -q app")];
        nest.extend(
            commits
                .then(|| [git("git -C app add code"), git("git -C app commit -qm Code")])
                .into_iter()
                .flatten(),
        );
        let scratch =
            project("prd.json", &plan(&["A"], ""), &[json!([nest, vec![claim()]].concat())]);
        scratch.run(&format!("ralph-loop --parallel {workers}")).exits(3);
        assert_eq!(ids(&scratch.status(), "parked"), "A");
        let folder = match workers {
            1 => scratch.project.join(".git/ralph-parked"),
            _ => scratch.store().join("unmerged"),
        };
        let rescued = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        assert!(rescued.join("app/code").exists());
    }
}

#[test]
fn a_commit_that_the_user_took_off_the_branch_does_not_come_back_with_a_merge() {
    let scratch = project("prd.json", &plan(&["A", "B"], ""), &[json!([make(), answer(false)])]);
    scratch.write("secret.txt", "oops");
    scratch.commit();
    scratch.run("ralph-loop --parallel 2 -m 2").exits(4);
    scratch.git("reset -q --hard HEAD~1");
    scratch.script(&[honest()]);
    scratch.run("ralph-loop --parallel 2").exits(0);
    assert_tidy(&scratch, 2);
    assert!(!scratch.has("secret.txt"));
}

#[test]
fn a_story_that_waits_to_be_merged_outlasts_gits_own_tidying() {
    let scratch = project("prd.json", &plan(&["A", "B"], ""), &[]);
    // The first to land is in the way of this, which stops the run with the other still to merge.
    scratch.script(&[together(&[
        make(),
        json!({"write": [scratch.project.join("src/{story}.txt"), "mine"]}),
    ])]);
    scratch.run("ralph-loop --parallel 2").exits(1).says("uncommitted changes");
    std::fs::remove_dir_all(scratch.project.join("src")).unwrap();
    scratch.git("gc -q --prune=now");
    scratch.run("ralph-loop --parallel 2").exits(0);
    assert_tidy(&scratch, 2);
}
