//! Decides from what the forge has whether there is a start, and on which branch and plan.

use std::sync::Arc;

use serde_json::json;

use super::intake::connect;
use super::link::ForgeLink;
use crate::engine::{Cause, Outcome, RunState};
use crate::host::git::Repository;
use crate::host::process::withheld;
use crate::host::project::{Config, Project};
use crate::model::forge::PLAN;
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::{Settings, Source};
use crate::model::text;
use crate::run::{Continuity, Options};
use crate::view::render::{Line, Reporter, Tone};

pub enum Opening {
    /// There is no link without `--issues` or `--pr`.
    Start(Box<Options>, Option<Box<ForgeLink>>),
    /// The user has been told why.
    NoStart(Outcome),
}

pub async fn open(
    options: &Options,
    checkout: &Project,
    last: &RunState,
    should_cancel: Arc<dyn Fn() -> bool + Send + Sync>,
    reporter: &mut dyn Reporter,
) -> Result<Opening, Problem> {
    let held = if options.continuity == Continuity::New { &[][..] } else { last.held_settings() };
    let settings = Config::load(checkout, &options.overrides)?.resolve(held)?.settings();
    if settings.forge.wait_for_checks && !settings.forge.pull_request {
        return Err(Problem::setup("--wait-for-checks needs a pull request", "Add --pr"));
    }
    if !settings.forge.is_on() {
        return Ok(Opening::Start(Box::new(options.clone()), None));
    }
    withheld::add(withheld::FORGE_TOKENS);
    let mut repository = Repository::open(&checkout.root)?;
    if let Some(repository) = &mut repository {
        repository.git.supervision.should_cancel = should_cancel;
        repository.git.supervision.limit = settings.gate_timeout;
    }
    let link = match connect(checkout, repository.as_ref(), &settings, last, reporter).await {
        Err(problem) if problem.kind == FailureKind::Cancelled => {
            return Ok(Opening::NoStart(Outcome::Interrupted));
        }
        Err(problem) if problem.kind == FailureKind::Transient => {
            reporter.line(&Line::new(
                Tone::Bad,
                format!("Nothing was begun, because {problem}. Start again later."),
            ));
            return Ok(Opening::NoStart(Outcome::Halted));
        }
        other => other?,
    };
    let standing = &link.standing;
    if let (Some(label), 0) = (&settings.forge.issues, standing.open + standing.finished) {
        let (outcome, why) = match text::list(&standing.held_back, 10) {
            none if none.is_empty() => (
                Outcome::Complete,
                format!(
                    "{} has no open issue to work on with the label \"{label}\"",
                    link.forge.address.repository()
                ),
            ),
            held_back => (Outcome::Halted, held_back),
        };
        reporter.line(&Line::plain(format!("There is nothing to begin: {why}.")));
        return Ok(Opening::NoStart(outcome));
    }
    Ok(Opening::Start(Box::new(plan_start(&link, options, &settings, last)?), Some(Box::new(link))))
}

/// Returns the options with the run's branch, and with the forge's plan if the start is to work on
/// that. With a plan of the user's, feedback gets a start of its own once that plan is finished.
fn plan_start(
    link: &ForgeLink,
    options: &Options,
    settings: &Settings,
    last: &RunState,
) -> Result<Options, Problem> {
    let cause = last.session().ending().as_ref().map(|ending| ending.cause);
    let is_cut_off = last.start().plan_file.as_deref() == Some(PLAN)
        && !last.is_over()
        && cause != Some(Cause::ClaimWithoutEvidence);
    let goes_on_with_feedback = (cause == Some(Cause::Feedback) || is_cut_off)
        && options.continuity != Continuity::New
        && link.standing.open + link.standing.finished > 0;
    let (mut options, source) = (options.clone(), || Source::Flag("--issues or --pr".to_owned()));
    let flags = &mut options.overrides.flags;
    flags.set("worktree_branch", &json!(link.branch), source())?;
    if link.target.is_some() {
        flags.set("push", &json!(false), source())?;
    }
    if settings.forge.issues.is_some() || goes_on_with_feedback {
        flags.set("plan_file", &json!(PLAN), source())?;
    }
    Ok(options)
}
