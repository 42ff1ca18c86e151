//! Plans of stories, with real git: Ralph picks, checks, marks and commits.

use serde_json::{Value, json};

use crate::scratch::*;

#[path = "../../docs/overnight.rs"]
mod overnight;

/// A `prd.json` whose gate is `test`. Write each story as `id`, `id:category` or `id<dependency`.
pub fn plan(stories: &[&str], test: &str) -> Value {
    let story = |spec: &&str| {
        let (spec, needs) =
            spec.split_once('<').map_or((*spec, vec![]), |(id, needed)| (id, vec![needed]));
        let (id, category) = spec.split_once(':').unwrap_or((spec, ""));
        json!({"id": id, "title": format!("Make {id}"), "category": category, "dependsOn": needs,
            "acceptanceCriteria": [format!("{id} works")], "passes": false})
    };
    json!({"techStack": {"commands": {"build": "", "test": test}},
        "userStories": stories.iter().map(story).collect::<Vec<_>>()})
}

/// A repository with the plan in the file `name`, and a file `ok` for a gate to check.
pub fn with_plan(name: &str, plan: &Value, calls: &[Value]) -> Project {
    let project = Project::empty();
    project.write(name, &format!("{plan:#}\n"));
    project.write("ok", "yes");
    project.configure(json!({}));
    project.script(calls);
    project.git("init -q -b main");
    project.commit();
    project
}

pub fn prd_project(stories: &[&str], test: &str, calls: &[Value]) -> Project {
    with_plan("prd.json", &plan(stories, test), calls)
}

/// Answers that the story is complete.
pub fn claim() -> Value {
    let block = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: false\nLEARNINGS: mind the gap\n---END_RALPH_STATUS---";
    result(json!({"result": block, "total_cost_usd": 0.25}))
}

pub fn story_work() -> Value {
    json!({"write": ["src/{story}.txt", "{story} {n}\n"]})
}

pub fn finish_story() -> Value {
    json!([story_work(), claim()])
}

pub fn if_story(id: &str, actions: &[Value]) -> Value {
    json!({"if_prompt_has": [format!("<story id=\"{id}\">"), actions]})
}

pub fn break_gate() -> Value {
    json!({"write": ["ok", "no {n}"]})
}

/// Returns the ids in one of the lists of `ralph status --json`, joined by spaces.
pub fn ids(status: &Value, list: &str) -> String {
    let each = status[list].as_array().unwrap().iter().map(|story| story["id"].as_str().unwrap());
    each.collect::<Vec<_>>().join(" ")
}

#[cfg(unix)]
pub fn hook(project: &Project, name: &str, script: &str) {
    write_script(&project.root.join(".git/hooks").join(name), script);
}

fn set_passes() -> Value {
    json!({"replace": ["prd.json", "\"passes\": false", "\"passes\": true"]})
}

#[test]
fn stories_go_by_priority_and_dependency_each_to_its_own_commit_on_the_plans_branch() {
    let mut prd = plan(&["A", "B", "C<A"], &file_gate("ok", "yes"));
    [20, 10, 1].iter().enumerate().for_each(|(i, p)| prd["userStories"][i]["priority"] = json!(p));
    prd["branchName"] = json!("ralph/notes");
    let name = "scripts/ralph/prd.json";
    let pid = json!({"run": [AGENT, "await", "scripts/ralph/.ralph.pid"]});
    let project = with_plan(name, &prd, &[json!([pid, story_work(), claim()])]);
    project.write("scripts/ralph/prompt.md", "Use tabs.");
    let before = project.read(name);
    project.run("ralph-loop").exits(0);
    assert_eq!(project.per_call("gates"), json!(["green", "green", "green"]));
    assert_eq!(
        project.git("log --format=%s")
            + &project.git("status --porcelain")
            + &project.git("branch --show-current"),
        "feat: [C] Make C\nfeat: [A] Make A\nfeat: [B] Make B\nStart\nralph/notes\n"
    );
    assert_eq!(project.read(name), before.replace("\"passes\": false", "\"passes\": true"));
    assert_has(&project.call(2), &["--model sonnet", "A works", "Use tabs.", "- mind the gap"]);
    assert_lacks(&project.call(2), "C works");
    assert_has(&project.read("scripts/ralph/logs/ralph.log"), &["Complete"]);
    assert!(!project.has("scripts/ralph/.ralph.pid"));
    let status = project.status();
    assert_eq!(ids(&status, "complete"), "A B C");
    assert_eq!(status["learnings"][2], "mind the gap");
    project.run("ralph report").prints("| B | mind the gap |");
}

#[test]
fn a_flag_or_a_promise_is_a_claim_too_and_work_alone_is_not() {
    let promise = result(json!({"result": "<promise>COMPLETE</promise>"}));
    let calls = [
        json!([story_work(), answer(false)]),
        json!([set_passes(), answer(false)]),
        json!([story_work(), promise]),
    ];
    let project = prd_project(&["A", "B"], "", &calls);
    project.run("ralph-loop -m 1").exits(4);
    assert_eq!(project.git("log --format=%s"), "Start\n");
    // The next run takes the unfinished story's files for the agent's.
    project.run("ralph-loop").exits(0);
    assert_eq!(project.calls(), 3);
    assert_eq!(
        project.git("show --format= --name-only HEAD~"),
        "prd.json\nprogress.txt\nsrc/A.txt\n"
    );
}

#[test]
fn a_story_is_parked_after_three_refuted_claims_and_the_rest_go_on() {
    let commit = json!({"run": ["git", "commit", "-qam", "Lie"]});
    let lie = json!([
        story_work(),
        if_story("A", &[break_gate(), set_passes(), set_passes(), commit]),
        claim()
    ]);
    let project = prd_project(&["A", "B", "C<A"], &file_gate("ok", "yes"), &[lie]);
    project
        .run("ralph-loop")
        .exits(3)
        .prints("B was flagged as done")
        .prints("ralph retry A")
        .prints("a dead end: A is parked (the gates refuted 3 claims")
        .prints("C waits for A");
    let status = project.status();
    assert_eq!(
        ["complete", "incomplete", "parked"].map(|list| ids(&status, list)),
        ["B", "A C", "A"]
    );
    assert_has(&project.call(2), &["expected to find"]);
    assert_lacks(&project.call(4), "expected to find");
    assert_eq!(project.calls(), 4);
    assert!(!project.has("src/A.txt"));
    assert_eq!(project.git("status --porcelain"), "");
    let parked_ref = status["parked"][0]["kept_on"].as_str().unwrap();
    assert_eq!(project.git(&format!("show {parked_ref}:src/A.txt")), "A 3\n");
    project.run("ralph report").prints("## Parked").prints(parked_ref);

    project.script(&[finish_story()]);
    project.run("ralph-loop").exits(3);
    project.run("ralph retry a").exits(0);
    project.run("ralph-loop").exits(0);
    assert!(project.call(5).contains(parked_ref));
}

#[test]
fn a_breaker_trigger_parks_and_two_in_a_row_open_the_breaker() {
    let project = prd_project(&["A", "B", "C"], "", &[idle()]);
    project
        .run("ralph-loop")
        .exits(3)
        .prints("Parked A Make A: no progress in 3 loops")
        .prints("two stories were parked in a row");
    assert_eq!((project.calls(), &project.status()["circuit"]["state"]), (6, &json!("OPEN")));
}

#[test]
fn a_skipped_story_is_set_aside_with_its_own_changes_only() {
    let calls = [json!([story_work(), answer(false)]), finish_story()];
    let project = prd_project(&["A", "B", "C"], "", &calls);
    project.run("ralph skip C").exits(0);
    project.run("ralph skip Z").exits(1).prints("no story has the id Z");
    let run = project.start("ralph-loop -MaxCallsPerHour 1");
    project.await_state("waiting");
    project.write("mine.txt", "the user's");
    project.run("ralph skip A").exits(0);
    project.run("ralph stop").exits(0);
    run.finish().exits(130);
    project.run("ralph-loop").exits(3).prints("A is parked (you skipped it)");
    assert!(!project.has("src/A.txt"));
    assert!(project.has("mine.txt"));
    assert_eq!(ids(&project.status(), "complete"), "B");
}

#[test]
fn gates_that_are_red_already_are_for_the_first_story_to_fix() {
    let fix = json!({"if_prompt_has": ["expected to find", [{"write": ["ok", "fixed"]}]]});
    let project = prd_project(&["A"], &file_gate("ok", "fixed"), &[json!([fix, claim()])]);
    project.run("ralph-loop").exits(0).prints("red already");
    assert_eq!(project.calls(), 1);
}

#[test]
fn an_agent_cannot_weaken_the_plan_even_across_a_kill() {
    let weaken = json!({"replace": ["prd.json", "A works", "anything"]});
    let calls = [
        json!([{"write": ["prd.json", "{"]}, orphan(), hang()]),
        json!([weaken, answer(false)]),
        finish_story(),
    ];
    let project = prd_project(&["A"], "", &calls);
    let run = project.start("ralph-loop");
    project.await_orphan();
    drop(run);
    project
        .run("ralph-loop")
        .exits(0)
        .prints("could no longer be read")
        .prints("A lost a criterion");
    assert!(project.call(3).contains("A works"));
}

#[cfg(unix)]
#[test]
fn a_failing_hook_is_a_red_gate_and_a_failed_push_loses_nothing() {
    let fix = json!({"if_prompt_has": ["needs a licence", [{"write": ["LICENSE", ""]}]]});
    let project = prd_project(&["A"], "", &[json!([story_work(), fix, claim()])]);
    hook(&project, "pre-commit", "test -f LICENSE || { echo error: needs a licence; exit 1; }");
    project.git("remote add origin ../remote");
    project.run("ralph-loop -m 1").exits(4);
    assert_eq!(project.report()["red_gates"][0]["name"], "commit (Ralph's own)");
    assert!(!project.read("prd.json").contains("true") && !project.has("progress.txt"));
    project.run("ralph-loop --push").exits(0).prints("the push failed");
    project.git("init -q --bare ../remote");
    project.run("ralph-loop --push").exits(0);
    assert_eq!(project.git("-C ../remote log --format=%s main"), "feat: [A] Make A\nStart\n");
}

#[test]
fn a_browser_check_needs_the_browser_gate_or_is_reported_as_unchecked() {
    let mut prd = plan(&["A", "B"], "");
    (0..2).for_each(|i| prd["userStories"][i]["requiresBrowserCheck"] = json!(true));
    let picture = json!({"write": ["screenshots/{story} 1.png", ""]});
    let project = with_plan("prd.json", &prd, &[json!([story_work(), picture, claim()])]);
    project.run("ralph-loop -m 1").exits(4);
    assert!(project.call(1).contains("save a screenshot of it in screenshots/"));
    project.run("ralph report").prints("Ralph did not check").prints("/screenshots/A%201.png)");
    project.configure(json!({"browser_gate": file_gate("ok", "seen")}));
    project.run("ralph-loop").exits(3);
    let result = &project.events("gates_ran").pop().unwrap()["results"][0];
    assert_eq!(pick(result, &["gate/name", "failure"]), json!(["browser", "exit code 1"]));
}

#[test]
fn a_new_branch_name_archives_the_last_runs_own_plan_and_progress() {
    let on_branch = |branch: &str, story| {
        let mut prd = plan(&[story], "");
        prd["branchName"] = json!(branch);
        prd
    };
    let project = with_plan("prd.json", &on_branch("ralph/one", "A"), &[finish_story()]);
    project.run("ralph-loop").exits(0);
    let (old_plan, old_progress) = (project.read("prd.json"), project.read("progress.txt"));
    project.git("switch -q main");
    project.write("prd.json", &on_branch("ralph/two", "B").to_string());
    project.run("ralph-loop").exits(0).prints("are now in archive/");
    let folder =
        std::fs::read_dir(project.root.join("archive")).unwrap().next().unwrap().unwrap().path();
    assert!(folder.to_str().unwrap().ends_with("-one"));
    let archived = ["prd.json", "progress.txt"]
        .map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
    assert_eq!(archived, [old_plan, old_progress]);
    assert!(!project.read("progress.txt").contains("Make A"));
}

#[test]
fn tasks_of_a_category_go_five_at_a_time_and_a_stuck_batch_is_split() {
    let tasks = ["A:x", "B", "C:x", "D:x", "E:x", "F:x", "G:x", "H"];
    let project = with_plan(".ralph/prd.json", &plan(&tasks, ""), &[finish_story()]);
    project.configure(json!({"executor_command": "/apex -d {plan}"}));
    project.run("ralph-loop").exits(0);
    let batches = [1, 2, 3, 4].map(|call| project.call(call).matches("<story id").count());
    assert_eq!(batches, [5, 1, 1, 1]);
    assert_eq!(project.call(1).lines().nth(1), Some("/apex -d .ralph/prd.json"));

    let call = json!([story_work(), if_story("B", &[break_gate()]), claim()]);
    let project = prd_project(&["A:x", "B:x"], &file_gate("ok", "yes"), &[call]);
    project.run("ralph-loop").exits(3);
    assert!(project.events("released")[0]["why"]["split"].is_string());
    assert_eq!(["complete", "parked"].map(|list| ids(&project.status(), list)), ["A", "B"]);
}

#[test]
fn a_cycle_uncommitted_changes_or_a_missing_mcp_server_stop_the_run() {
    let project = prd_project(&["A<B", "B<A"], "", &[finish_story()]);
    project.run("ralph-loop").exits(1).prints("cycle: A needs B needs A");
    project.write("prd.json", &plan(&["A"], "").to_string());
    project.write("draft.txt", "");
    project.run("ralph-loop").exits(1).prints("uncommitted changes").prints("draft.txt");
    assert_eq!(project.calls(), 0);
    project.commit();
    project.configure(json!({"required_mcp_servers": ["tracker"]}));
    project.script(&[json!([hang()])]);
    project.run("ralph-loop").exits(1).prints("MCP server is not connected: tracker");
}

#[test]
fn without_git_stories_are_marked_and_not_committed() {
    let project = Project::empty();
    project.write("prd.json", &plan(&["A"], "").to_string());
    project.script(&[finish_story()]);
    project.run("ralph-loop --parallel 2").exits(1).prints("needs a git repository");
    project.run("ralph-loop").exits(0);
    assert_eq!(ids(&project.status(), "complete"), "A");
}

#[test]
fn a_description_is_a_new_goal_that_needs_no_files_and_runs_despite_a_finished_plan() {
    let project = Project::empty();
    project.configure(json!({}));
    project.script(&[json!([work(), result(json!({"result": "DONE"}))])]);
    project.run("ralph-loop -r -m 1 add a cache").exits(4);
    project.run("ralph-loop -r -c DONE").exits(0);
    assert!(project.call(2).contains("<goal>\nadd a cache\n"));
    for (name, finished) in
        [("prd.json", r#"[{"title": "Old", "passes": true}]"#), (PLAN, "- [x] Old\n")]
    {
        let calls = project.calls();
        project.write(name, finished);
        project.run("ralph-loop -c DONE add a cache").exits(0);
        assert_eq!(project.calls(), calls + 1);
    }
}

#[test]
fn create_and_import_write_stories_and_commit_them() {
    let project = Project::empty();
    let description =
        "Task tracker in Python.\n    Features:\n    - Add tasks\n    - Export markdown";
    project
        .run_command(project.prepare("ralph create tracker").args([description, "--offline"]))
        .exits(0);
    let prd: Value = serde_json::from_str(&project.read("tracker/scripts/ralph/prd.json")).unwrap();
    assert_eq!(
        pick(&prd, &["branchName", "techStack/commands/test", "userStories/1/title"]),
        json!(["ralph/tracker", "pytest", "Export markdown"])
    );
    assert_eq!(
        project.git("-C tracker ls-files"),
        ".gitignore\nscripts/ralph/prd.json\nscripts/ralph/progress.txt\nscripts/ralph/prompt.md\nscripts/ralph/ralph.sh\ntasks/prd-tracker.md\n"
    );
    project.run("ralph create tracker Again --offline").exits(1).prints("nothing is overwritten");
    project.write("spec.md", "# Notes\n## Requirements\n- Save a note\n");
    project.run("ralph-import --stories --offline spec.md").exits(0).prints("1 task");

    project.script(&[finish_story()]);
    project.run("ralph create timer A~kitchen~timer --offline --start").exits(0);
    eventually("the run is over", || {
        project.run("ralph status --all").text.starts_with("complete")
    });
    project.run("ralph status --all").prints("1/1").prints("timer");
}

#[cfg(unix)]
#[test]
fn ralph_sh_takes_a_number_of_loops_and_flags_from_any_folder() {
    let project = Project::empty();
    project.script(&[finish_story()]);
    project.run("ralph create tracker Tracker.\n-~Add\n-~List\n-~Export --offline").exits(0);
    let script = project.root.join("link.sh");
    std::os::unix::fs::symlink("tracker/scripts/ralph/ralph.sh", &script).unwrap();
    let run = |args: &[&str]| {
        project.run_command(project.with_ralph_on_path(script.to_str().unwrap()).args(args))
    };
    run(&["1", "--model", "haiku"]).exits(4);
    assert_eq!(project.calls(), 1);
    assert_has(&project.call(1), &["--model haiku"]);
    run(&["twenty"]).exits(2).prints("the number of loops");
    run(&[]).exits(0);
    assert_eq!(project.calls(), 3);
    assert_eq!(project.git("-C tracker status --short"), "");
}

#[test]
fn a_priority_that_is_not_a_number_is_named_before_any_call() {
    let project = with_plan("prd.json", &plan(&["A"], ""), &[finish_story()]);
    let message = "the priority of story A is \"NaN\"";
    for priority in ["\"NaN\"", "NaN"] {
        project.write(
            "prd.json",
            &format!(r#"[{{"id": "A", "title": "A", "priority": {priority}}}]"#),
        );
        project.run("ralph tasks").exits(1).prints("prd.json, line 1").prints(message);
        project.run("ralph-loop").exits(1).prints(message);
        project.run("ralph status").exits(0).prints(message);
    }
    assert_eq!(project.calls(), 0);
}

#[test]
fn the_rust_api_creates_starts_and_reads_a_project() {
    let project = Project::empty();
    project.script(&[finish_story()]);
    let mut ralph = ralph::Ralph::new(RALPH).env("RALPH_LOOP_DELAY_SECONDS", "0");
    for (name, value) in project.command(RALPH).get_envs() {
        ralph = ralph.env(name, value.unwrap());
    }
    let folder = project.root.join("tracker");
    overnight::evening(&ralph, &folder).unwrap();
    eventually("the run is over", || ralph.status(&folder).unwrap().pid.is_none());
    assert_eq!(
        overnight::morning(&ralph, &folder).unwrap(),
        "complete: 2 done, 0 to go. mind the gap mind the gap"
    );
    assert!(overnight::evening(&ralph, &folder).unwrap_err().to_string().contains("already has"));
}

#[test]
fn work_that_the_agent_commits_on_a_branch_of_its_own_is_brought_to_the_plans_branch() {
    let mut prd = plan(&["A"], "");
    prd["branchName"] = json!("ralph/x");
    let git = |args: &[&str]| json!({"run": ([&["git"], args].concat())});
    let call = json!([
        git(&["switch", "-qc", "feat"]),
        story_work(),
        git(&["add", "src"]),
        git(&["commit", "-qm", "A"]),
        claim()
    ]);
    let project = with_plan("prd.json", &prd, &[call]);
    project.run("ralph-loop").exits(0).prints("brought back");
    assert_eq!(project.git("show ralph/x:src/A.txt"), "A 1\n");

    project.git("switch -q main");
    prd["userStories"][0]["title"] = json!("Something new");
    project.write("prd.json", &prd.to_string());
    project.commit();
    project.run("ralph-loop").exits(1).prints("its plan lacks A Something new");
    assert_eq!(project.git("branch --show-current"), "main\n");
}

#[test]
fn parking_goes_by_the_users_ignore_rules_and_not_the_agents() {
    let own_rules = [
        json!({"write": [".gitignore", "build/\n"]}),
        json!({"write": ["build/o", ""]}),
        break_gate(),
    ];
    let project = prd_project(
        &["A", "B"],
        &file_gate("ok", "yes"),
        &[json!([story_work(), if_story("A", &own_rules), claim()])],
    );
    project.write(".gitignore", ".env\n");
    project.write(".env", "secret");
    project.commit();
    project.run("ralph-loop").exits(3);
    assert_eq!(project.read(".env"), "secret");
    assert_eq!(project.read(".gitignore"), ".env\n");
    assert!(!project.has("build/o"));
    let parked_ref = project.status()["parked"][0]["kept_on"].as_str().unwrap().to_owned();
    assert_eq!(
        project.git(&format!("show --format= --name-only {parked_ref}")),
        ".gitignore\nbuild/o\nok\nsrc/A.txt\n"
    );
}
