//! One call of a reviewing agent. It works in a copy of the project's files, and so cannot change them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::job::ReviewSpec;
use crate::engine::Opinion;
use crate::host::agent::{Agent, AgentEvent, AgentProcess, KillReason, Purpose, Request};
use crate::host::files::Context;
use crate::host::process::ProcessScope;
use crate::host::project::own_files::{self, LoopLog};
use crate::host::store::Store;
use crate::model::analysis::call::CallOutcome;
use crate::model::analysis::findings;
use crate::model::analysis::secret_files::is_named_as_secret;
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::text;

/// A larger file is left out of the copy.
const MAX_FILE_BYTES: u64 = 2 << 20;
/// In the state folder: the reviewer's raw output.
const LOG: &str = "review.log";

pub struct Reviewer<'a> {
    pub agent: Agent,
    pub project: &'a Path,
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub scope: &'a ProcessScope,
    pub timeout: Duration,
    pub cancel: CancellationToken,
}

impl Reviewer<'_> {
    /// Whatever goes wrong is a review that failed, and no error of the run's.
    pub async fn ask(&self, spec: &ReviewSpec) -> Opinion {
        let folder = self.store.path("review");
        let mut opinion = Opinion::default();
        if let Err(problem) = self.call(spec, &folder, &mut opinion).await {
            opinion.failure = Some(text::one_line(&problem.cause, 400));
        }
        // What stays is removed before the next review.
        let _ = std::fs::remove_dir_all(folder);
        opinion
    }

    async fn call(
        &self,
        spec: &ReviewSpec,
        folder: &Path,
        opinion: &mut Opinion,
    ) -> Result<(), Problem> {
        // The sandbox takes a folder of this name for a lane's own, and makes the checkout read-only.
        let copy = folder.join("tree");
        let _ = std::fs::remove_dir_all(folder);
        copy_files(self.project, &copy)?;
        let agent = self.agent.clone().working_in(&copy);
        let request = Request {
            settings: self.settings,
            model: agent.model(),
            budget: spec.max_cost,
            purpose: Purpose::Review,
        };
        let mut command = agent.command(&request);
        command.set(crate::host::agent::RUNNING_IN, self.project);
        agent.attach_prompt(&mut command, &spec.prompt, folder.join("prompt.txt"))?;
        let mut process =
            AgentProcess::spawn(&command, agent.reader(&spec.prompt), self.scope, self.timeout)
                .map_err(|error| Problem::system("start the reviewer", error))?
                .with_stops(&self.cancel, spec.max_cost);
        let _ = std::fs::remove_file(self.store.path(LOG));
        let mut log = LoopLog::create(&self.store.path(LOG));
        opinion.was_called = true;
        while let Some(events) = process.next(|bytes| log.push(bytes)).await {
            for event in events {
                if let AgentEvent::Spent(so_far) = event {
                    opinion.cost = Some(so_far);
                }
            }
        }
        let answer = process.reader.answer();
        let report = process.report(KillReason::Timeout, None);
        opinion.tokens = report.tokens;
        let why = match (&report.outcome, findings::read(&answer)) {
            (CallOutcome::Answered, Some(findings)) => {
                opinion.findings = findings;
                return Ok(());
            }
            (CallOutcome::Answered, None) => "its answer has no list of findings",
            (CallOutcome::OutOfBudget, _) => "the budget ran out",
            (outcome, _) => outcome.message().unwrap_or("it did not answer in time"),
        };
        opinion.failure = Some(text::one_line(why, 400).trim_end_matches('.').to_owned());
        Ok(())
    }
}

/// The reviewer had only a copy, so files that changed meanwhile may be the user's, and are left alone.
pub fn void_if_changed(opinion: &mut Opinion, changed: BTreeSet<String>) {
    if !changed.is_empty() {
        let paths = text::list(changed, 5);
        opinion.findings.clear();
        opinion.failure = Some(format!(
            "{paths} changed during the review. If that was not you, look at it before you merge"
        ));
    }
}

/// The ordinary files that git would not ignore, without Ralph's own, each with its size and time of change.
pub fn stamps(root: &Path) -> BTreeSet<(PathBuf, u64, Option<SystemTime>)> {
    let ralphs = crate::host::snapshot::ralphs_files("".as_ref(), &own_files::PATTERNS);
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let stamp = |entry: ignore::DirEntry| {
        let (name, about) = (entry.path().strip_prefix(root).ok()?, entry.metadata().ok()?);
        (about.is_file() && !ralphs.matched_path_or_any_parents(name, false).is_ignore())
            .then(|| (name.to_owned(), about.len(), about.modified().ok()))
    };
    walk.build().flatten().filter_map(stamp).collect()
}

/// Leaves out secrets and large files.
fn copy_files(from: &Path, to: &Path) -> Result<(), Problem> {
    std::fs::create_dir_all(to).to("create", to)?;
    for (name, size, _) in stamps(from) {
        if size <= MAX_FILE_BYTES && !is_named_as_secret(&crate::host::files::name_of(&name)) {
            let target = to.join(&name);
            std::fs::create_dir_all(target.parent().unwrap_or(to)).to("create", &target)?;
            // A file that cannot be read is in no patch either.
            let _ = std::fs::copy(from.join(name), target);
        }
    }
    Ok(())
}
