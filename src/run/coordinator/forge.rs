//! What the coordinator does with the forge while a run goes on, and before it ends.

use std::time::Duration;

use tokio::time::Instant;

use super::Coordinator;
use crate::engine::{Cause, Ending, Stop};
use crate::host::forge::{issues, reviews};
use crate::model::forge::{self, CheckState, PullRequest};
use crate::model::plan::TaskRef;
use crate::model::problem::{FailureKind, Problem};
use crate::model::text;
use crate::run::forge::{ForgeLink, deliver, patiently, post_questions};
use crate::run::job::{JobOutput, JobSpec};
use crate::view::render::Line;
use crate::view::report;

const MAX_PUSH_TRIES: u32 = 3;
/// A commit that has no check after this long is taken to have none.
const MAX_WAIT_FOR_A_FIRST_CHECK: Duration = Duration::from_secs(120);

/// Takes a story out of the plan if its issue was closed or lost its label. Returns whether it did.
pub(super) async fn withdraw_if_gone(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    tasks: &[TaskRef],
) -> Result<bool, Problem> {
    let Some(label) = run.setup.settings.forge.issues.clone() else { return Ok(false) };
    for task in tasks {
        let Some(number) = task.id.parse().ok().filter(|it| link.backlog.issue(*it).is_some())
        else {
            continue;
        };
        // What depends on an issue that is still open must wait for it.
        let (status, why) = match issues::if_open(&link.forge, number) {
            Ok(Some(issue)) if issue.has_label(&label) => continue,
            Ok(Some(_)) => ("deferred", "has lost its label"),
            Ok(None) => ("cancelled", "has been closed"),
            Err(problem) if problem.kind == FailureKind::Cancelled => return Err(problem),
            Err(problem) => {
                run.recorder.notice_once(format!(
                    "issues are begun as they were at the start, since {}",
                    problem.cause
                ))?;
                continue;
            }
        };
        run.run_in_checkout(JobSpec::LeaveOut(task.clone(), status.to_owned())).await?;
        run.recorder.notice_once(format!("issue {number} {why}, and is not begun"))?;
        return Ok(true);
    }
    Ok(false)
}

/// A start that began with a loop that a kill had cut off gets its new plan once that is checked.
pub(super) async fn renew_plan(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    seen: &mut Seen,
) -> Result<(), Problem> {
    if seen.has_old_plan && !run.state().is_in_a_loop() && forge::is_the_plan(&run.setup.settings) {
        seen.has_old_plan = false;
        let standing = link.standing_now(run.setup.main_repository()?, run.state())?;
        run.run_in_checkout(JobSpec::ReplacePlan(standing.plan)).await?;
    }
    Ok(())
}

/// Posts new questions and pushes new commits. What fails is tried again before the start ends.
pub(super) async fn keep_up(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    seen: &mut Seen,
) -> Result<(), Problem> {
    let questions: Vec<_> = run.state().questions().open().map(|it| it.id.clone()).collect();
    if questions != seen.questions {
        seen.questions = questions;
        let notices = post_questions(link, run.state()).unwrap_or_else(|problem| {
            vec![format!("a question is not posted yet: {}", problem.cause)]
        });
        notices.into_iter().try_for_each(|notice| run.recorder.notice_once(notice))?;
    }
    let finished = run.state().checkout().workspace().history().finished.clone();
    if link.target.is_some() && finished != seen.finished {
        seen.finished = finished;
        if let Some(why) = push(run).await? {
            run.recorder
                .notice_once(format!("the push failed, and is tried again later: {why}"))?;
        }
    }
    Ok(())
}

/// What this start has dealt with so far.
#[derive(Default)]
pub(super) struct Seen {
    questions: Vec<String>,
    finished: Option<String>,
    has_old_plan: bool,
}

impl Seen {
    pub fn at_start(state: &crate::engine::RunState) -> Self {
        Self { has_old_plan: state.is_in_a_loop(), ..Self::default() }
    }
}

/// Returns why the push failed, if it did.
async fn push(run: &mut Coordinator<'_>) -> Result<Option<String>, Problem> {
    match run.run_in_checkout(JobSpec::PushForReview).await? {
        JobOutput::PushFailure(why) => Ok(why),
        _ => Err(Problem::bug("a push gave no result")),
    }
}

/// Hands the start's work to the forge. Returns the engine's ending, unless that says "complete"
/// and the forge has more to do or did not take the work.
pub(super) async fn hand_back(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    ending: Ending,
) -> Result<Ending, Problem> {
    if run.control.asked.stop >= Some(Stop::Now) {
        return Ok(ending);
    }
    let standing = &link.standing;
    let ending = match ending.cause {
        Cause::Finished if standing.open > 0 && !forge::is_the_plan(&run.setup.settings) => {
            let feedback = text::list(link.backlog.feedback.iter().map(|it| &it.title), 3);
            Ending::new(
                Cause::Feedback,
                format!("the pull request has feedback: {}", text::one_line(&feedback, 300)),
            )
        }
        Cause::Finished if !standing.held_back.is_empty() => {
            Ending::new(Cause::Question, text::list(&standing.held_back, 5))
        }
        _ => ending,
    };
    match deliver_and_wait(run, link, ending.clone()).await {
        Err(problem) if matches!(problem.kind, FailureKind::Transient | FailureKind::Setup) => {
            let mut reason = format!(
                "the work is safe on the local branch {}, but the forge did not take all of it: {problem}",
                link.branch
            );
            if ending.cause != Cause::Finished {
                reason += &format!(". Before that, the run had ended: {}", ending.reason);
            }
            Ok(Ending::new(Cause::ForgeUnfinished, reason))
        }
        other => other,
    }
}

async fn deliver_and_wait(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    mut ending: Ending,
) -> Result<Ending, Problem> {
    let state = run.state().clone();
    for notice in patiently(&link.forge, run.recorder.reporter, || post_questions(link, &state))? {
        run.recorder.notice_once(notice)?;
    }
    if link.target.is_none() {
        return Ok(ending);
    }
    for tries in 1.. {
        let Some(why) = push(run).await? else { break };
        if tries == MAX_PUSH_TRIES {
            return Err(Problem::new(FailureKind::Transient, format!("the push failed: {why}")));
        }
        link.forge
            .http
            .patience
            .sleep(run.setup.settings.retry_delay.min(Duration::from_secs(5)))?;
    }
    let Some(pull_request) = publish(run, link, &ending)? else {
        run.recorder.notice_once(
            "there is no pull request, since the branch has nothing to merge".to_owned(),
        )?;
        return Ok(ending);
    };
    run.recorder.record(crate::engine::Event::PullRequestSeen(pull_request.url.clone()))?;
    if ending.cause == Cause::Finished
        && run.setup.settings.forge.wait_for_checks
        && let Some(not_green) = await_checks(run, link, &pull_request).await?
    {
        ending = not_green;
        if ending.cause == Cause::Feedback {
            publish(run, link, &ending)?;
        }
    }
    Ok(ending)
}

fn publish(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    ending: &Ending,
) -> Result<Option<PullRequest>, Problem> {
    run.recorder.flush()?;
    let (report, repository) = (report::read(&run.setup.store)?, run.setup.main_repository()?);
    patiently(&link.forge, run.recorder.reporter, || {
        deliver(link, repository, &report, ending, &run.setup.settings)
    })
}

/// Returns how the start ends if the pull request's checks do not all pass.
async fn await_checks(
    run: &mut Coordinator<'_>,
    link: &ForgeLink,
    pull_request: &PullRequest,
) -> Result<Option<Ending>, Problem> {
    let (settings, began) = (&run.setup.settings, Instant::now());
    let limit = settings.forge.checks_timeout.min(run.time_left().unwrap_or(Duration::MAX));
    let interval = settings.retry_delay.clamp(Duration::from_millis(200), Duration::from_secs(30));
    run.recorder.reporter.line(&Line::plain(format!(
        "Waiting up to {} for the checks of {}.",
        text::duration(limit),
        pull_request.url
    )));
    loop {
        let checks = patiently(&link.forge, run.recorder.reporter, || {
            reviews::checks(&link.forge, &pull_request.head_commit)
        })?;
        let names = |state| {
            text::one_line(
                &text::list(checks.iter().filter(|it| it.state == state).map(|it| &it.name), 5),
                300,
            )
        };
        let (pending, failed, is_late) =
            (names(CheckState::Pending), names(CheckState::Failed), began.elapsed() >= limit);
        if checks.is_empty() {
            if is_late || began.elapsed() >= MAX_WAIT_FOR_A_FIRST_CHECK {
                run.recorder.notice_once(
                    "the forge has reported no check of the pull request".to_owned(),
                )?;
                return Ok(None);
            }
        } else if !failed.is_empty() && (pending.is_empty() || is_late) {
            return Ok(Some(Ending::new(
                Cause::Feedback,
                format!("the pull request's checks failed: {failed}"),
            )));
        } else if pending.is_empty() {
            run.recorder.reporter.line(&Line::plain("The pull request's checks have passed."));
            return Ok(None);
        } else if is_late {
            let reason =
                format!("these checks had not passed after {}: {pending}", text::duration(limit));
            return Ok(Some(Ending::new(Cause::ForgeUnfinished, reason)));
        }
        let next = (Instant::now() + interval).min(began + limit);
        while Instant::now() < next {
            run.handle_next_input(Some(next)).await?;
            if let Some(stop) = run.control.asked.stop {
                return Ok(Some(stop.ending()));
            }
        }
    }
}
