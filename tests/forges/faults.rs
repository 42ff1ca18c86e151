//! A forge that fails, and a Ralph that is killed.

use std::collections::HashSet;
use std::sync::mpsc;

use serde_json::json;

use crate::proxy::Fault;
use crate::scratch::*;
use crate::team::{Machine, Team};
use crate::{BOTH, BRANCH, question, shell, story, story_after};

on_both_forges!(
    a_kill_at_each_step_makes_no_duplicate,
    lost_replies_and_passing_errors_make_no_duplicate,
    work_waits_on_the_local_branch_while_the_forge_is_down,
    a_rate_limit_is_obeyed,
    a_commit_that_someone_took_off_the_branch_does_not_come_back,
    what_others_pushed_is_merged_and_never_overwritten,
);

/// A question, a pull request, an answer, a review comment and its reply, each got by `run`.
fn two_nights(team: &Team, run: impl Fn(&Machine) -> Output) {
    team.issue("Add a cart", "");
    team.issue("Add prices", "");
    let machine = team.machine(&[story(), question("Which currency?"), story()]);
    run(&machine).exits(3);
    team.comment("owner", 2, "Use euros");
    team.review("owner", "story-1.txt", "Name it better");
    run(&machine).exits(0);
    assert_eq!((machine.project.calls(), team.comments(2).len(), team.replies().len()), (4, 2, 1));
    assert_eq!(
        (team.body().matches("Closes #").count(), team.pull()["draft"].take()),
        (2, json!(false))
    );
    assert_eq!(machine.project.git(&format!("rev-list --count main..origin/{BRANCH}")), "3\n");
}

fn a_kill_at_each_step_makes_no_duplicate(team: &Team) {
    two_nights(team, |machine| {
        // Ralph is killed at each request that it has not made since its last write. The request
        // still takes effect.
        let (mut seen, (ask, kills), (confirm, killed)) =
            (HashSet::new(), mpsc::channel(), mpsc::channel());
        let mut writes = 0;
        machine.proxy.set(move |request| {
            let is_setup = request.ends_with("/user") || request.matches('/').count() == 5;
            let is_new = seen.insert((request.to_owned(), if is_setup { 0 } else { writes }));
            writes += u32::from(!request.starts_with("GET"));
            if is_new && ask.send(()).is_ok() && killed.recv().is_ok() {
                Fault::LoseReply
            } else {
                Fault::None
            }
        });
        for count in 0..200 {
            let (mut running, mut is_to_be_killed) = (machine.start(BOTH), false);
            eventually("Ralph ends or makes a new request", || {
                is_to_be_killed = kills.try_recv().is_ok();
                is_to_be_killed || running.child.try_wait().unwrap().is_some()
            });
            if !is_to_be_killed {
                assert!(count >= 10, "only {count} kills");
                return running.finish();
            }
            drop(running);
            confirm.send(()).unwrap();
        }
        panic!("Ralph never came to an end");
    });
}

fn lost_replies_and_passing_errors_make_no_duplicate(team: &Team) {
    two_nights(team, |machine| {
        let mut count = 0;
        machine.proxy.set(move |request| {
            count += 1;
            match count % 3 {
                _ if !request.starts_with("GET") => Fault::LoseReply,
                0 => Fault::Refuse(502, String::new()),
                _ => Fault::None,
            }
        });
        machine.run(BOTH)
    });
}

fn work_waits_on_the_local_branch_while_the_forge_is_down(team: &Team) {
    team.issue("Add a cart", "");
    // From the call on, neither git nor the API gets through.
    let refuse_git = shell("git config --global protocol.http.allow never");
    let machine = team.machine(&[story_after(&[refuse_git])]);
    let (project, calls) = (&machine.project, machine.project.outside("script.calls"));
    machine
        .proxy
        .set(move |_| if calls.exists() { Fault::Refuse(503, String::new()) } else { Fault::None });
    machine.run(BOTH).exits(3).prints(&format!("safe on the local branch {BRANCH}"));
    assert_eq!(
        (project.git(&format!("show {BRANCH}:story-1.txt")), team.tip(BRANCH)),
        ("call 1\n".to_owned(), String::new())
    );
    machine.run(BOTH).exits(3).prints("error 503");

    project.git("config --global --unset protocol.http.allow");
    machine.proxy.set(|request| {
        if request.starts_with("POST") { Fault::Refuse(500, String::new()) } else { Fault::None }
    });
    machine.run(BOTH).exits(3).prints("error 500");
    machine.proxy.set(|_| Fault::None);
    machine.run(BOTH).exits(0);
    assert_has(&team.body(), &["Closes #1", "Task 1 Add a cart"]);
    assert_eq!(project.calls(), 1);
}

fn a_rate_limit_is_obeyed(team: &Team) {
    team.issue("Add a cart", "");
    let (machine, (sender, early)) = (team.machine(&[story()]), mpsc::channel());
    let (mut count, mut until) = (0, 0);
    machine.proxy.set(move |request| {
        count += 1;
        if unix_time() < until {
            sender.send(request.to_owned()).unwrap();
        }
        until = unix_time() + [0, 2, 12].get(count).unwrap_or(&0);
        match count {
            1 => Fault::Refuse(429, "retry-after: 2\r\n".to_owned()),
            2 => Fault::Refuse(
                403,
                format!("x-ratelimit-remaining: 0\r\nx-ratelimit-reset: {until}\r\n"),
            ),
            _ => Fault::None,
        }
    });
    machine.run(BOTH).exits(0).prints("for the forge's rate limit");
    assert_eq!(early.try_recv().ok(), None);
}

fn what_others_pushed_is_merged_and_never_overwritten(team: &Team) {
    team.issue("Add a cart", "");
    let push = format!(
        "git clone -q -b {BRANCH} {} {{outside}}/other && cd {{outside}}/other && touch theirs.txt && git add . && git commit -qm Theirs && git push -q",
        team.git_url("owner")
    );
    team.issue("Add prices", "");
    let machine = team.machine(&[story(), story_after(&[shell(&push)])]);
    machine.run(BOTH).exits(3).prints("the push failed");
    machine.run(BOTH).exits(0);
    assert_eq!(
        machine.project.git(&format!("diff --name-only main {}", team.tip(BRANCH))),
        "story-1.txt\nstory-2.txt\ntheirs.txt\n"
    );
    assert_eq!(machine.project.calls(), 2);
}

fn a_commit_that_someone_took_off_the_branch_does_not_come_back(team: &Team) {
    team.issue("Add a cart", "");
    team.issue("Add prices", "");
    let machine = team.machine(&[story()]);
    machine.run(BOTH).exits(0);
    machine
        .project
        .git(&format!("push -q --force {} {BRANCH}^:refs/heads/{BRANCH}", team.git_url("owner")));
    let rewritten = team.tip(BRANCH);
    team.set_labels(2, &["later"]);
    machine.run(BOTH).exits(0).prints("goes on from their version");
    assert_eq!((team.tip(BRANCH), machine.project.calls()), (rewritten, 2));
    assert_lacks(&team.body(), "Closes #2");
    assert_lacks(&team.body(), "Add prices");
}
