//! Hands a start's results to the forge: questions, the pull request, and replies to reviewers.
//! Each step looks first whether it is done, so all of it is safe to repeat.

use super::link::{ForgeLink, finished_on, marker_of};
use crate::engine::{Cause, Ending, RunState};
use crate::host::forge::pull_requests::{self, Proposal};
use crate::host::forge::{issues, reviews};
use crate::host::git::{Origin, Repository};
use crate::model::forge::{self, PullRequest};
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::view::report::{Report, pull_request as words};

/// Posts each open question of the agent's on its issue. Returns a notice for each.
pub fn post_questions(link: &ForgeLink, state: &RunState) -> Result<Vec<String>, Problem> {
    let mut notices = Vec::new();
    for question in state.questions().open() {
        let Some((story, marker)) = marker_of(question) else { continue };
        let Some(number) = link.backlog.thread_of(story) else { continue };
        issues::comment_once(&link.forge, number, &marker, &words::question(&question.text()))?;
        notices.push(format!(
            "question {} is a comment on #{number}, and a reply there answers it at the next start",
            question.id
        ));
    }
    Ok(notices)
}

/// Opens or updates the pull request for what has been pushed. Returns `None` if nothing has.
pub fn deliver(
    link: &ForgeLink,
    repository: &Repository,
    report: &Report,
    ending: &Ending,
    settings: &Settings,
) -> Result<Option<PullRequest>, Problem> {
    let (Some(target), Some(commit)) = (&link.target, Origin::tip_of(repository, &link.branch))
    else {
        return Ok(None);
    };
    if Origin::has(repository, &target.base, &commit) {
        return Ok(None);
    }
    let finished = finished_on(repository, std::slice::from_ref(&commit), Some(target))?;
    let description = words::Description {
        report,
        ending,
        finished: &finished,
        backlog: &link.backlog,
        is_forges_plan: forge::is_the_plan(settings),
    };
    let title = &match &settings.forge.issues {
        Some(label) => format!("Work on the issues labelled {label}"),
        None => format!("Work on {}", link.branch),
    };
    let proposal = Proposal {
        branch: &link.branch,
        base: &target.base,
        commit: &commit,
        title,
        body: &|earlier| description.replacing(earlier),
        is_draft: ending.cause != Cause::Finished,
    };
    let pull_request = pull_requests::publish(&link.forge, &proposal)?;
    for feedback in link.backlog.feedback.iter().filter(|feedback| feedback.url.is_some()) {
        if let Some((story, number)) =
            finished.iter().find(|it| it.id == feedback.id).zip(link.backlog.pull_request)
        {
            reviews::reply_once(&link.forge, number, feedback, &words::reply(report, story))?;
        }
    }
    Ok(Some(PullRequest { head_commit: commit, ..pull_request }))
}
