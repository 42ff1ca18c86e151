//! Plans of stories, with real git: Ralph picks, checks, marks and commits.

use serde_json::{Value, json};

use crate::scratch::*;

#[path = "../../docs/overnight.rs"]
mod overnight;

/// A story is `id`, `id:category` or `id<needed`.
pub fn plan(stories: &[&str], test: &str) -> Value {
    let story = |spec: &&str| {
        let (spec, needs) = spec.split_once('<').map_or((*spec, vec![]), |(it, on)| (it, vec![on]));
        let (id, category) = spec.split_once(':').unwrap_or((spec, ""));
        json!({"id": id, "title": format!("Make {id}"), "category": category, "dependsOn": needs,
            "acceptanceCriteria": [format!("{id} works")], "passes": false})
    };
    json!({"techStack": {"commands": {"build": "", "test": test}},
        "userStories": stories.iter().map(story).collect::<Vec<_>>()})
}

pub fn project(name: &str, plan: &Value, calls: &[Value]) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write(name, &format!("{plan:#}\n"));
    scratch.write("ok", "yes");
    scratch.configure(json!({}));
    scratch.script(calls);
    scratch.git("init -q -b main");
    scratch.commit();
    scratch
}

pub fn claim() -> Value {
    let block = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: false\nLEARNINGS: mind the gap\n---END_RALPH_STATUS---";
    result(json!({"result": block, "total_cost_usd": 0.25}))
}

pub fn make() -> Value {
    json!({"write": ["src/{story}.txt", "{story} {n}\n"]})
}

pub fn honest() -> Value {
    json!([make(), claim()])
}

pub fn on(id: &str, actions: &[Value]) -> Value {
    json!({"if_told": [format!("<story id=\"{id}\">"), actions]})
}

pub fn spoil() -> Value {
    json!({"write": ["ok", "no {n}"]})
}

pub fn ids(status: &Value, list: &str) -> String {
    let each = status[list].as_array().unwrap().iter().map(|story| story["id"].as_str().unwrap());
    each.collect::<Vec<_>>().join(" ")
}

#[cfg(unix)]
pub fn hook(scratch: &Scratch, name: &str, script: &str) {
    let path = scratch.project.join(".git/hooks").join(name);
    put(&path, &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

fn flip() -> Value {
    json!({"replace": ["prd.json", "\"passes\": false", "\"passes\": true"]})
}

#[test]
fn stories_go_by_priority_and_dependency_each_to_its_own_commit_on_the_plans_branch() {
    let mut prd = plan(&["A", "B", "C<A"], &expects("ok", "yes"));
    [20, 10, 1].iter().enumerate().for_each(|(i, p)| prd["userStories"][i]["priority"] = json!(p));
    prd["branchName"] = json!("ralph/notes");
    let name = "scripts/ralph/prd.json";
    let pid = json!({"run": [AGENT, "await", "scripts/ralph/.ralph.pid"]});
    let scratch = project(name, &prd, &[json!([pid, make(), claim()])]);
    scratch.write("scripts/ralph/prompt.md", "Use tabs.");
    let before = scratch.read(name);
    scratch.run("ralph-loop").exits(0);
    assert_eq!(scratch.per_call("gates"), json!(["green", "green", "green"]));
    assert_eq!(
        scratch.git("log --format=%s")
            + &scratch.git("status --porcelain")
            + &scratch.git("branch --show-current"),
        "feat: [C] Make C\nfeat: [A] Make A\nfeat: [B] Make B\nStart\nralph/notes\n"
    );
    assert_eq!(scratch.read(name), before.replace("\"passes\": false", "\"passes\": true"));
    let second = scratch.call(2);
    for part in ["--model sonnet", "A works", "Use tabs.", "- mind the gap"] {
        assert!(second.contains(part) && !second.contains("C works"), "{part} in {second}");
    }
    assert!(
        scratch.read("scripts/ralph/logs/ralph.log").contains("Complete")
            && !scratch.has("scripts/ralph/.ralph.pid")
    );
    let status = scratch.status();
    assert_eq!(
        (&*ids(&status, "complete"), &status["learnings"][2]),
        ("A B C", &json!("mind the gap"))
    );
    scratch.run("ralph report").says("| B | mind the gap |");
}

#[test]
fn a_flag_or_a_promise_is_a_claim_too_and_work_alone_is_not() {
    let promise = result(json!({"result": "<promise>COMPLETE</promise>"}));
    let calls =
        [json!([make(), answer(false)]), json!([flip(), answer(false)]), json!([make(), promise])];
    let scratch = project("prd.json", &plan(&["A", "B"], ""), &calls);
    scratch.run("ralph-loop -m 1").exits(4);
    assert_eq!(scratch.git("log --format=%s"), "Start\n");
    // The next run takes the unfinished story's files for the agent's.
    scratch.run("ralph-loop").exits(0);
    assert_eq!(
        (scratch.calls(), &*scratch.git("show --format= --name-only HEAD~")),
        (3, "prd.json\nprogress.txt\nsrc/A.txt\n")
    );
}

#[test]
fn a_liar_is_refuted_three_times_and_parked_and_the_rest_go_on() {
    let commit = json!({"run": ["git", "commit", "-qam", "Lie"]});
    let lie = json!([make(), on("A", &[spoil(), flip(), flip(), commit]), claim()]);
    let scratch = project("prd.json", &plan(&["A", "B", "C<A"], &expects("ok", "yes")), &[lie]);
    scratch
        .run("ralph-loop")
        .exits(3)
        .says("B was flagged as done")
        .says("ralph retry A")
        .says("a dead end: A is parked (the gates refuted 3 claims")
        .says("C waits for A");
    let status = scratch.status();
    assert_eq!(
        ["complete", "incomplete", "parked"].map(|list| ids(&status, list)),
        ["B", "A C", "A"]
    );
    assert!(
        scratch.call(2).contains("expected to find")
            && !scratch.call(4).contains("expected to find")
    );
    assert_eq!(
        (scratch.calls(), scratch.has("src/A.txt"), &*scratch.git("status --porcelain")),
        (4, false, "")
    );
    let kept = status["parked"][0]["kept_on"].as_str().unwrap();
    assert_eq!(scratch.git(&format!("show {kept}:src/A.txt")), "A 3\n");
    scratch.run("ralph report").says("## Parked").says(kept);

    scratch.script(&[honest()]);
    scratch.run("ralph-loop").exits(3);
    scratch.run("ralph retry a").exits(0);
    scratch.run("ralph-loop").exits(0);
    assert!(scratch.call(5).contains(kept));
}

#[test]
fn a_breaker_trigger_parks_and_two_in_a_row_open_the_breaker() {
    let scratch = project("prd.json", &plan(&["A", "B", "C"], ""), &[idle()]);
    scratch
        .run("ralph-loop")
        .exits(3)
        .says("Parked A Make A: no progress in 3 loops")
        .says("two stories were parked in a row");
    assert_eq!((scratch.calls(), &scratch.status()["circuit"]["state"]), (6, &json!("OPEN")));
}

#[test]
fn a_skipped_story_is_set_aside_with_its_own_changes_only() {
    let calls = [json!([make(), answer(false)]), honest()];
    let scratch = project("prd.json", &plan(&["A", "B", "C"], ""), &calls);
    scratch.run("ralph skip C").exits(0);
    scratch.run("ralph skip Z").exits(1).says("no story has the id Z");
    let run = scratch.start("ralph-loop -MaxCallsPerHour 1");
    scratch.await_state("waiting");
    scratch.write("mine.txt", "the user's");
    scratch.run("ralph skip A").exits(0);
    scratch.run("ralph stop").exits(0);
    run.finish().exits(130);
    scratch.run("ralph-loop").exits(3).says("A is parked (you skipped it)");
    assert_eq!(
        (scratch.has("src/A.txt"), scratch.has("mine.txt"), &*ids(&scratch.status(), "complete")),
        (false, true, "B")
    );
}

#[test]
fn gates_that_are_red_already_are_the_first_storys_to_mend() {
    let mend = json!({"if_told": ["expected to find", [{"write": ["ok", "mended"]}]]});
    let scratch =
        project("prd.json", &plan(&["A"], &expects("ok", "mended")), &[json!([mend, claim()])]);
    scratch.run("ralph-loop").exits(0).says("red already");
    assert_eq!(scratch.calls(), 1);
}

#[test]
fn an_agent_cannot_weaken_the_plan_even_across_a_kill() {
    let weaken = json!({"replace": ["prd.json", "A works", "anything"]});
    let calls = [
        json!([{"write": ["prd.json", "{"]}, stray(), hang()]),
        json!([weaken, answer(false)]),
        honest(),
    ];
    let scratch = project("prd.json", &plan(&["A"], ""), &calls);
    let run = scratch.start("ralph-loop");
    scratch.await_stray();
    drop(run);
    scratch.run("ralph-loop").exits(0).says("could no longer be read").says("A lost a criterion");
    assert!(scratch.call(3).contains("A works"));
}

#[cfg(unix)]
#[test]
fn a_failing_hook_is_a_red_gate_and_a_failed_push_loses_nothing() {
    let mend = json!({"if_told": ["needs a licence", [{"write": ["LICENSE", ""]}]]});
    let scratch = project("prd.json", &plan(&["A"], ""), &[json!([make(), mend, claim()])]);
    hook(&scratch, "pre-commit", "test -f LICENSE || { echo error: needs a licence; exit 1; }");
    scratch.git("remote add origin ../remote");
    scratch.run("ralph-loop -m 1").exits(4);
    assert_eq!(scratch.report()["red_gates"][0]["name"], "commit (Ralph's own)");
    assert!(!scratch.read("prd.json").contains("true") && !scratch.has("progress.txt"));
    scratch.run("ralph-loop --push").exits(0).says("the push failed");
    scratch.git("init -q --bare ../remote");
    scratch.run("ralph-loop --push").exits(0);
    assert_eq!(scratch.git("-C ../remote log --format=%s main"), "feat: [A] Make A\nStart\n");
}

#[test]
fn a_browser_check_needs_the_browser_gate_or_is_reported_as_unchecked() {
    let mut prd = plan(&["A", "B"], "");
    (0..2).for_each(|i| prd["userStories"][i]["requiresBrowserCheck"] = json!(true));
    let picture = json!({"write": ["screenshots/{story} 1.png", ""]});
    let scratch = project("prd.json", &prd, &[json!([make(), picture, claim()])]);
    scratch.run("ralph-loop -m 1").exits(4);
    assert!(scratch.call(1).contains("save a screenshot of it in screenshots/"));
    scratch.run("ralph report").says("Ralph did not check").says("/screenshots/A%201.png)");
    scratch.configure(json!({"browser_gate": expects("ok", "seen")}));
    scratch.run("ralph-loop").exits(3);
    assert_eq!(scratch.report()["red_gates"][0]["name"], "browser");
}

#[test]
fn a_new_branch_name_archives_the_last_runs_own_plan_and_progress() {
    let on_branch = |branch: &str, story| {
        let mut prd = plan(&[story], "");
        prd["branchName"] = json!(branch);
        prd
    };
    let scratch = project("prd.json", &on_branch("ralph/one", "A"), &[honest()]);
    scratch.run("ralph-loop").exits(0);
    let (old_plan, old_progress) = (scratch.read("prd.json"), scratch.read("progress.txt"));
    scratch.git("switch -q main");
    scratch.write("prd.json", &on_branch("ralph/two", "B").to_string());
    scratch.run("ralph-loop").exits(0).says("are now in archive/");
    let folder =
        std::fs::read_dir(scratch.project.join("archive")).unwrap().next().unwrap().unwrap().path();
    assert!(folder.to_str().unwrap().ends_with("-one"));
    let archived = ["prd.json", "progress.txt"]
        .map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
    assert_eq!(archived, [old_plan, old_progress]);
    assert!(!scratch.read("progress.txt").contains("Make A"));
}

#[test]
fn tasks_of_a_category_go_five_at_a_time_and_a_stuck_batch_is_split() {
    let tasks = ["A:x", "B", "C:x", "D:x", "E:x", "F:x", "G:x", "H"];
    let scratch = project(".ralph/prd.json", &plan(&tasks, ""), &[honest()]);
    scratch.configure(json!({"executor_command": "/apex -d {plan}"}));
    scratch.run("ralph-loop").exits(0);
    let batches = [1, 2, 3, 4].map(|call| scratch.call(call).matches("<story id").count());
    assert_eq!(
        (batches, scratch.call(1).lines().nth(1)),
        ([5, 1, 1, 1], Some("/apex -d .ralph/prd.json"))
    );

    let call = json!([make(), on("B", &[spoil()]), claim()]);
    let scratch = project("prd.json", &plan(&["A:x", "B:x"], &expects("ok", "yes")), &[call]);
    scratch.run("ralph-loop").exits(3);
    assert!(scratch.events("released")[0]["why"]["split"].is_string());
    assert_eq!(["complete", "parked"].map(|list| ids(&scratch.status(), list)), ["A", "B"]);
}

#[test]
fn what_would_spoil_the_run_is_refused_before_any_call() {
    let scratch = project("prd.json", &plan(&["A<B", "B<A"], ""), &[honest()]);
    scratch.run("ralph-loop").exits(1).says("cycle: A needs B needs A");
    scratch.write("prd.json", &plan(&["A"], "").to_string());
    scratch.write("draft.txt", "");
    scratch.run("ralph-loop").exits(1).says("uncommitted changes").says("draft.txt");
    assert_eq!(scratch.calls(), 0);
    scratch.commit();
    scratch.configure(json!({"required_mcp_servers": ["tracker"]}));
    scratch.script(&[json!([hang()])]);
    scratch.run("ralph-loop").exits(1).says("MCP server is not connected: tracker");
}

#[test]
fn without_git_stories_are_marked_and_not_committed() {
    let scratch = Scratch::empty();
    scratch.write("prd.json", &plan(&["A"], "").to_string());
    scratch.script(&[honest()]);
    scratch.run("ralph-loop --parallel 2").exits(1).says("needs a git repository");
    scratch.run("ralph-loop").exits(0);
    assert_eq!(ids(&scratch.status(), "complete"), "A");
}

#[test]
fn a_description_is_a_new_goal_that_needs_no_files_and_outlasts_a_finished_plan() {
    let scratch = Scratch::empty();
    scratch.configure(json!({}));
    scratch.script(&[json!([work(), result(json!({"result": "DONE"}))])]);
    scratch.run("ralph-loop -r -m 1 add a cache").exits(4);
    scratch.run("ralph-loop -r -c DONE").exits(0);
    assert!(scratch.call(2).contains("<goal>\nadd a cache\n"));
    for (name, finished) in
        [("prd.json", r#"[{"title": "Old", "passes": true}]"#), (PLAN, "- [x] Old\n")]
    {
        let calls = scratch.calls();
        scratch.write(name, finished);
        scratch.run("ralph-loop -c DONE add a cache").exits(0);
        assert_eq!(scratch.calls(), calls + 1);
    }
}

#[test]
fn create_and_import_write_stories_and_commit_them() {
    let scratch = Scratch::empty();
    let description =
        "Task tracker in Python.\n    Features:\n    - Add tasks\n    - Export markdown";
    scratch
        .spawn(scratch.prepare("ralph create tracker").args([description, "--offline"]))
        .finish()
        .exits(0);
    let prd: Value = serde_json::from_str(&scratch.read("tracker/scripts/ralph/prd.json")).unwrap();
    assert_eq!(
        json!([
            prd["branchName"],
            prd["techStack"]["commands"]["test"],
            prd["userStories"][1]["title"]
        ]),
        json!(["ralph/tracker", "pytest", "Export markdown"])
    );
    assert_eq!(
        scratch.git("-C tracker ls-files"),
        ".gitignore\nscripts/ralph/prd.json\nscripts/ralph/progress.txt\nscripts/ralph/prompt.md\ntasks/prd-tracker.md\n"
    );
    scratch.run("ralph create tracker Again --offline").exits(1).says("nothing is overwritten");
    scratch.write("spec.md", "# Notes\n## Requirements\n- Save a note\n");
    scratch.run("ralph-import --stories --offline spec.md").exits(0).says("1 task");

    scratch.script(&[honest()]);
    scratch.run("ralph create timer A~kitchen~timer --offline --start").exits(0);
    eventually("the run is over", || {
        scratch.run("ralph status --all").text.starts_with("complete")
    });
    scratch.run("ralph status --all").says("1/1").says("timer");
}

#[test]
fn the_rust_api_creates_starts_and_reads_a_project() {
    let scratch = Scratch::empty();
    scratch.script(&[honest()]);
    let mut ralph = ralph::Ralph::new(RALPH).env("RALPH_LOOP_DELAY_SECONDS", "0");
    for (name, value) in scratch.command(RALPH).get_envs() {
        ralph = ralph.env(name, value.unwrap());
    }
    let folder = scratch.project.join("tracker");
    overnight::evening(&ralph, &folder).unwrap();
    eventually("the run is over", || ralph.status(&folder).unwrap().pid.is_none());
    assert_eq!(
        overnight::morning(&ralph, &folder).unwrap(),
        "complete: 2 done, 0 to go. mind the gap mind the gap"
    );
    assert!(overnight::evening(&ralph, &folder).unwrap_err().to_string().contains("already has"));
}

#[test]
fn work_that_the_agent_commits_on_a_branch_of_its_own_is_brought_to_the_plans() {
    let mut prd = plan(&["A"], "");
    prd["branchName"] = json!("ralph/x");
    let git = |args: &[&str]| json!({"run": ([&["git"], args].concat())});
    let call = json!([
        git(&["switch", "-qc", "feat"]),
        make(),
        git(&["add", "src"]),
        git(&["commit", "-qm", "A"]),
        claim()
    ]);
    let scratch = project("prd.json", &prd, &[call]);
    scratch.run("ralph-loop").exits(0).says("brought back");
    assert_eq!(scratch.git("show ralph/x:src/A.txt"), "A 1\n");

    scratch.git("switch -q main");
    prd["userStories"][0]["title"] = json!("Something new");
    scratch.write("prd.json", &prd.to_string());
    scratch.commit();
    scratch.run("ralph-loop").exits(1).says("its plan lacks A Something new");
    assert_eq!(scratch.git("branch --show-current"), "main\n");
}

#[test]
fn parking_goes_by_the_users_ignore_rules_and_not_the_agents() {
    let own_rules =
        [json!({"write": [".gitignore", "build/\n"]}), json!({"write": ["build/o", ""]}), spoil()];
    let scratch = project(
        "prd.json",
        &plan(&["A", "B"], &expects("ok", "yes")),
        &[json!([make(), on("A", &own_rules), claim()])],
    );
    scratch.write(".gitignore", ".env\n");
    scratch.write(".env", "secret");
    scratch.commit();
    scratch.run("ralph-loop").exits(3);
    assert_eq!(
        (&*scratch.read(".env"), &*scratch.read(".gitignore"), scratch.has("build/o")),
        ("secret", ".env\n", false)
    );
    let kept = scratch.status()["parked"][0]["kept_on"].as_str().unwrap().to_owned();
    assert_eq!(
        scratch.git(&format!("show --format= --name-only {kept}")),
        ".gitignore\nbuild/o\nok\nsrc/A.txt\n"
    );
}
