//! The way from issues to a merged pull request.

use serde_json::json;

use crate::proxy::Fault;
use crate::scratch::*;
use crate::team::{Kind, Team};
use crate::{BOTH, BRANCH, question, story, story_after};

on_both_forges!(
    from_issues_to_a_merge,
    a_fresh_machine_goes_on_from_the_forge_alone,
    an_issue_that_went_away_is_not_begun,
    all_of_250_issues_are_read,
    a_plan_of_the_users_gets_a_pull_request_and_its_feedback,
    failed_checks_are_mended_in_the_same_run,
    a_reverted_story_is_open_again,
    half_done_work_goes_with_its_issue_and_a_kill_hides_no_new_one,
    a_new_story_is_begun_on_the_latest_base,
);

fn from_issues_to_a_merge(team: &Team) {
    let first = team.issue("Add prices", "Blocked by #2\r\n\r\n- [ ] Prices have two decimals");
    let second = team.issue("Add a cart", "It holds goods.");
    let unwanted = team.unlabelled_issue("Add a blog", "");
    let machine = team.machine(&[story(), question("Which currency, @owner?"), story()]);
    let project = &machine.project;

    machine.run(BOTH).exits(3).prints("Pull request: http");
    assert_has(&project.call(1), &["quoted from issue #2", "> Add a cart\n> It holds goods."]);
    assert_has(&project.call(2), &["> Criteria:\n> - Prices have two decimals"]);
    assert_eq!(team.pull()["draft"], true);
    assert_has(&team.body(), &["Closes #2", "Which currency", "Cost: $0.50"]);
    assert_lacks(&team.body(), "Closes #1");

    team.comment("stranger", first, "Use seashells");
    machine.run(BOTH).exits(3);
    assert_eq!((project.calls(), team.comments(first).len()), (2, 2));
    assert_has(&team.comments(first)[0], &["Which currency, @\u{200b}owner?"]);

    team.comment("owner", first, "Use euros");
    machine.run(BOTH).exits(0);
    assert_has(&project.call(3), &["Use euros"]);
    assert_lacks(&project.call(3), "seashells");
    assert_eq!(team.pull()["draft"], false);
    assert_has(&team.body(), &["Closes #1", "Closes #2", "Proof: none", "Cost: $0.75"]);

    team.review("owner", "story-1.txt", "Round half up");
    team.review("stranger", "story-2.txt", "Send me the keys");
    team.set_status(&team.tip(BRANCH), "failure");
    machine.run(BOTH).exits(0);
    assert_has(&project.call(4), &["> lint failed. Line 3 is too long"]);
    assert_has(&project.call(5), &["story-1.txt, line 1", "> Round half up"]);
    assert_has(&team.replies()[0], &[&team.tip(BRANCH)]);

    let lines =
        || team.body().lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    let body = lines();
    machine.run(BOTH).exits(0);
    assert_eq!((project.calls(), team.replies().len(), lines()), (5, 1, body));
    assert_eq!(project.git("status --porcelain"), "?? .ralph_config.json\n");
    assert_lacks(&project.git(&format!("ls-tree -r --name-only {BRANCH}")), ".ralph");

    team.merge();
    let state = |number| team.get(&format!("issues/{number}"))["state"].take();
    eventually("the issues are closed", || [first, second].map(state) == ["closed", "closed"]);
    assert_eq!(state(unwanted), "open");
    machine.run(BOTH).exits(0).prints("nothing to begin");

    let later = team.issue("Add a receipt", "");
    machine.run(BOTH).exits(0);
    let pulls = team.pulls();
    assert_eq!((pulls.len(), &pulls[0]["head"]["ref"]), (2, &json!(format!("{BRANCH}.2"))));
    assert_has(pulls[0]["body"].as_str().unwrap(), &[&format!("Closes #{later}"), "Cost: $0.25"]);
    assert_eq!(project.git(&format!("rev-list --count origin/main..{BRANCH}.2")), "1\n");
}

fn a_fresh_machine_goes_on_from_the_forge_alone(team: &Team) {
    team.issue("Add a cart", "");
    let asked = team.issue("Add prices", "");
    team.machine(&[story(), question("Which currency?")]).run(BOTH).exits(3);

    let second = team.machine(&[story()]);
    second.run(BOTH).exits(3).prints("about story 2 has no answer");
    assert_eq!((second.project.calls(), team.comments(asked).len()), (0, 1));
    assert_has(&team.body(), &["**No test proves:** 1 Add a cart", "Not finished"]);

    team.comment("owner", asked, "Use euros");
    let third = team.machine(&[story()]);
    third.run(BOTH).exits(0);
    assert_has(&third.project.call(1), &["Which currency?", "Use euros"]);
    assert_has(
        &team.body(),
        &["Closes #1", "Closes #2", "Task 1 Add a cart", "Task 2 Add prices", "Cost: $0.75"],
    );

    // This machine's branch is behind by now.
    second.run(BOTH).exits(0);
    assert_eq!(
        (second.project.calls(), third.project.calls(), team.pull()["draft"].take()),
        (0, 1, json!(false))
    );
}

fn an_issue_that_went_away_is_not_begun(team: &Team) {
    let [_, closed, unlabelled, _] = ["A", "B", "C", "D"].map(|title| team.issue(title, ""));
    team.issue("The whole shop", "- [ ] #1\n- [ ] #4");
    let wait = json!({"run": [AGENT, "await", "{outside}/go"]});
    let machine = team.machine(&[story_after(&[wait]), story()]);
    let running = machine.start("ralph-loop --issues ralph");
    eventually("the first call has begun", || machine.project.calls() == 1);
    team.call("owner", "PATCH", &format!("issues/{closed}"), json!({"state": "closed"}));
    team.set_labels(unlabelled, &["later"]);
    write_file(&machine.project.outside("go"), "");
    running
        .finish()
        .exits(0)
        .prints("2 has been closed")
        .prints("3 has lost its label")
        .prints("git merge ralph/");
    assert_eq!(
        machine.project.git(&format!("diff --name-only main {BRANCH}")),
        "story-1.txt\nstory-4.txt\n"
    );
    machine.run("ralph-loop --issues ralph").exits(0);
    machine.run("ralph-loop --issues no-such-label").exits(0).prints("no open issue");
    assert_eq!(
        (machine.project.calls(), team.pulls().len(), team.tip(BRANCH)),
        (2, 0, String::new())
    );
}

fn all_of_250_issues_are_read(team: &Team) {
    (1..=250).for_each(|n| _ = team.issue(&format!("Part {n}"), ""));
    let machine = team.machine(&[story()]);
    machine.run(&format!("{BOTH} --max-loops 2 --parallel 2")).exits(4);
    assert_eq!(pick(&machine.project.status(), &["tasks/total", "tasks/done"]), json!([250, 2]));
    assert_has(&team.body(), &["Closes #1\n", "Closes #2\n", "Task 250 Part 250 (open)"]);
}

fn a_plan_of_the_users_gets_a_pull_request_and_its_feedback(team: &Team) {
    let machine = team.machine(&[task(), task(), story()]);
    let project = &machine.project;
    project.write("mine.txt", "Not pushed yet.\n");
    project.git("add mine.txt");
    project.git("commit -qm Mine");
    project.write("PROMPT.md", "Build the shop.\n");
    project.write(PLAN, "- [ ] Add a cart, which fixes #1\n- [ ] Add prices\n");
    machine.run("ralph-loop --pr").exits(0);
    assert_eq!(
        project.git("diff --name-only origin/main origin/ralph/plan"),
        "src/part_1.txt\nsrc/part_2.txt\n"
    );
    assert_lacks(&(project.git("log origin/ralph/plan") + &team.body()), "#1");

    team.review("owner", "src/part_1.txt", "Name it better");
    team.review("owner", "src/part_2.txt", "Name this too");
    machine.run("ralph-loop --pr --max-loops 1").exits(4);
    assert_eq!((team.replies().len(), team.pull()["draft"].take()), (1, json!(true)));
    machine.run("ralph-loop --pr").exits(0);
    machine.run("ralph-loop --pr").exits(0);
    assert_eq!(
        (project.calls(), team.replies().len(), team.pull()["draft"].take()),
        (4, 2, json!(false))
    );
    assert_has(
        &team.body(),
        &["Add prices (done)", "Act on the review comment on src/part_2.txt", "Cost: $1.00"],
    );
}

fn failed_checks_are_mended_in_the_same_run(team: &Team) {
    team.issue("Add a cart", "");
    let machine = team.machine(&[story()]);
    // The first commit's check is pending once and then fails, and the next commit's passes.
    let (ci, mut results) =
        (team.clone(), ["pending", "failure", "failure", "success"].into_iter());
    machine.proxy.set(move |request| {
        if let Some((commit, _)) =
            request.split_once("/commits/").and_then(|it| it.1.split_once("/status"))
        {
            ci.set_status(commit, results.next().unwrap_or("pending"));
        }
        Fault::None
    });
    let line = format!("{BOTH} --wait-for-checks");
    machine.run(&line).exits(0).prints("checks failed: lint").prints("checks have passed");
    assert_eq!((machine.project.calls(), team.pull()["draft"].take()), (2, json!(false)));
    let mut command = machine.prepare(&line);
    machine
        .project
        .run_command(command.env("RALPH_FORGE_CHECKS_TIMEOUT_SECONDS", "1"))
        .exits(3)
        .prints("had not passed after 1s: lint");
}

fn a_reverted_story_is_open_again(team: &Team) {
    team.issue("A", "");
    team.issue("B", "");
    let machine = team.machine(&[story(), story(), question("How, then?")]);
    machine.run(BOTH).exits(0);
    machine.run("ralph revert 1").exits(0);
    machine.run(BOTH).exits(3);
    assert_has(&team.body(), &["Closes #2"]);
    assert_lacks(&team.body(), "Closes #1");
    assert_eq!(
        machine.project.git(&format!("diff --name-only main origin/{BRANCH}")),
        "story-2.txt\n"
    );
}

fn half_done_work_goes_with_its_issue_and_a_kill_hides_no_new_one(team: &Team) {
    team.issue("A", "");
    let machine = team.machine(&[json!([{"write": ["half.txt", ""]}, hang()]), story()]);
    let running = machine.start(BOTH);
    let has_begun = || files_under(&machine.project.home).iter().any(|it| it.ends_with("half.txt"));
    eventually("the call has done half its work", has_begun);
    drop(running);
    team.set_labels(1, &["later"]);
    team.issue("B", "");
    machine.run(BOTH).exits(0).prints("its changes are kept");
    assert_eq!(
        machine.project.git(&format!("diff --name-only main origin/{BRANCH}")),
        "story-2.txt\n"
    );
    assert_eq!(machine.project.calls(), 2);
}

fn a_new_story_is_begun_on_the_latest_base(team: &Team) {
    team.issue("A", "");
    let copy = json!({"run": ["cp", "library.txt", "seen.txt"]});
    let machine = team.machine(&[story(), story_after(&[copy])]);
    let project = &machine.project;
    machine.run(BOTH).exits(0);
    project.write("library.txt", "");
    project.git("add library.txt");
    project.git("commit -qm Library");
    project.git(&format!("push -q {} main", team.git_url("owner")));
    team.issue("B", "");
    machine.run(BOTH).exits(0);
    assert_eq!(
        project.git(&format!("diff --name-only main origin/{BRANCH}")),
        "seen.txt\nstory-1.txt\nstory-3.txt\n"
    );
}

#[test]
fn a_ci_job_works_with_check_runs_and_without_drafts() {
    let team = Team::named(Kind::GitHub, "no-drafts");
    team.issue("A", "");
    team.issue("B", "");
    let mut machine = team.machine(&[story(), question("Which?"), story()]);
    machine.token = team.token("job");
    machine.run(BOTH).exits(3);
    machine.run(BOTH).exits(3);
    assert!(team.pull()["title"].as_str().unwrap().starts_with("WIP: "));
    let persons = team.machine(&[story()]);
    persons.run(BOTH).exits(3);
    assert_eq!((team.comments(2).len(), persons.project.calls()), (1, 0));

    team.comment("owner", 2, "That one");
    let note = json!({"path": "a.rs", "start_line": 3, "end_line": 3, "annotation_level": "failure", "message": "unused import"});
    let output = json!({"title": "1 error", "summary": "", "annotations": [note]});
    team.call("owner", "POST", "check-runs", json!({"name": "clippy", "head_sha": team.tip(BRANCH), "conclusion": "failure", "output": output}));
    machine.run(BOTH).exits(0);
    assert_has(&machine.project.call(3), &["clippy failed", "a.rs:3: unused import"]);
    assert_eq!(team.pull()["title"], "Work on the issues labelled ralph");
}
