//! A start's connection to the forge, with what it read there.

use std::time::Duration;

use crate::engine::{Question, Reply, Subject};
use crate::host::forge::Forge;
use crate::host::git::{Origin, PushTarget, Repository, commits_with_trailers};
use crate::model::forge::{Backlog, FinishedStory, Marker, Standing, finished_stories};
use crate::model::problem::{FailureKind, Problem};
use crate::model::text;
use crate::model::units::ContentId;
use crate::view::render::{Line, Reporter};

/// GitHub's limit is by the hour.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(65 * 60);

pub struct ForgeLink {
    pub forge: Forge,
    /// The run's branch.
    pub branch: String,
    /// Set if there is to be a pull request.
    pub target: Option<PushTarget>,
    pub backlog: Backlog,
    pub standing: Standing,
}

/// Does `work`, which must be safe to repeat, and sits out the forge's rate limits.
pub fn patiently<T>(
    forge: &Forge,
    reporter: &mut dyn Reporter,
    work: impl Fn() -> Result<T, Problem>,
) -> Result<T, Problem> {
    for _ in 0..3 {
        let (result, wait) = (work(), forge.http.limited_for());
        let is_transient = result.as_ref().is_err_and(|it| it.kind == FailureKind::Transient);
        if !is_transient || wait.is_zero() || wait > MAX_RATE_LIMIT_WAIT {
            return result;
        }
        reporter.line(&Line::plain(format!(
            "Waiting {} for the forge's rate limit.",
            text::duration(wait)
        )));
        forge.http.patience.sleep(wait)?;
    }
    work()
}

/// The stories that these commits have finished, and that the default branch lacks.
pub(super) fn finished_on(
    repository: &Repository,
    tips: &[String],
    target: Option<&PushTarget>,
) -> Result<Vec<FinishedStory>, Problem> {
    let base = target.and_then(|target| Origin::tip_of(repository, &target.default_branch));
    Ok(finished_stories(&commits_with_trailers(repository, tips, base.as_deref())?))
}

/// For a question that the agent asked about a story: the story's id, and the marker of its comment.
pub(super) fn marker_of(question: &Question) -> Option<(&str, Marker)> {
    let Subject::Asked(asked) = &question.subject else { return None };
    let story = &asked.task.as_ref()?.id;
    Some((story, question_marker(story, &question.id, &asked.text)))
}

pub(super) fn marker_of_answered(reply: &Reply) -> Option<Marker> {
    Some(question_marker(&reply.task.as_ref()?.id, &reply.id, &reply.question))
}

fn question_marker(story: &str, id: &str, text: &str) -> Marker {
    Marker::new(
        "question",
        format!("{story} {:.10}", ContentId::of(format!("{id} {text}").as_bytes()).0),
    )
}
