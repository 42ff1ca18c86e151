//! A story in the runner's hands: handed out, marked done and committed, or set aside.

use super::committing::CommitMessage;
use super::gates::Checks;
use super::ownership::Period;
use super::{Runner, guard};
use crate::engine::breaker::Circuit;
use crate::engine::{Assignment, BrowserCheck, Event, PassedStories, Pending, Release, Stage};
use crate::host::clock;
use crate::host::git::Repository;
use crate::host::project::StoryFiles;
use crate::model::plan::{PlanFiles, TaskRef};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

const MAX_LEARNINGS: usize = 40;

impl Runner<'_> {
    /// `None` unless the plan is one of stories.
    pub(super) fn beside(&self) -> Option<StoryFiles> {
        let start = &self.state().now.start;
        start
            .plan_file
            .as_ref()
            .filter(|_| start.stories)
            .map(|name| self.project.story_files(name))
    }

    pub(super) fn assign(
        &mut self,
        worker: Option<u32>,
        tasks: Vec<TaskRef>,
    ) -> Result<(), Problem> {
        let assignment = Assignment {
            tasks,
            base: self.repository.as_ref().and_then(Repository::head),
            since: clock::now(),
            stage: if worker.is_some() { Stage::Preparing } else { Stage::Working },
            ..Assignment::default()
        };
        self.recorder.record_for(worker, Event::Assigned(assignment)).map(drop)
    }

    /// Takes back what the agent, or code of its that a gate ran, may not do to the plan. Gives
    /// the stories that it flagged as done.
    pub(super) fn audit_plan(&mut self, was: Option<&PlanFiles>) -> Result<Vec<TaskRef>, Problem> {
        let Some(was) = was else { return Ok(Vec::new()) };
        let (flagged, notices) = guard::audit_plan(&self.project, &self.store, self.state(), was)?;
        notices.into_iter().try_for_each(|notice| self.record(Event::Notice(notice)))?;
        Ok(flagged)
    }

    /// The user's browser gate, if one of these stories asks for a check in a browser.
    pub(super) fn browser_gate(&self, tasks: &[TaskRef]) -> Option<Gate> {
        let run = self.settings.browser_gate.clone().filter(|_| self.need_a_browser(tasks))?;
        Some(Gate { name: "browser".to_owned(), run })
    }

    fn need_a_browser(&self, tasks: &[TaskRef]) -> bool {
        let mut stories = tasks.iter().filter_map(|task| self.plan.find(task)?.story.as_ref());
        stories.any(|story| story.browser_check)
    }

    /// Marks and commits stories that were claimed on green gates. A worker's are only noted:
    /// they are marked when they are merged. `None` if the commit failed or was cut short.
    pub(super) async fn pass(
        &mut self,
        tasks: Vec<TaskRef>,
        learnings: &[String],
        checks: &mut Checks,
    ) -> Result<Option<PassedStories>, Problem> {
        let passing = self.passing(tasks, learnings);
        let (Some(beside), None) = (self.beside(), self.state().worker) else {
            return Ok(Some(passing));
        };
        let (plan, progress) = (self.plan_files()?, beside.progress()?);
        self.write_passing(&passing)?;
        let (browser, message) =
            (self.browser_gate(&passing.tasks), CommitMessage::of_stories(&passing.tasks));
        let committed = self.commit(checks, browser.as_ref(), &message).await;
        let has_passed = committed.is_ok() && checks.are_green();
        if !has_passed && self.project.root.is_dir() {
            self.write_plan(&plan)?;
            beside.set_progress(progress.as_deref())?;
            let mut marked = self.plan_file_names();
            marked.push(beside.progress_name());
            marked.retain(|name| self.project.contains(name));
            // If this fails, so has the commit, whose error says more.
            let _ = self.repository.as_ref().map(|repository| repository.unstage(&marked));
        }
        committed?;
        if !has_passed || self.repository.is_none() {
            self.attribute_changes(Period::Checks)?;
        }
        Ok(has_passed.then_some(passing))
    }

    fn passing(&self, tasks: Vec<TaskRef>, latest: &[String]) -> PassedStories {
        let (state, assignment) =
            (self.state(), self.state().assignment().cloned().unwrap_or_default());
        let (began, number, said) = match &state.pending {
            Some(Pending { began, call, end: Some(end), .. }) => {
                (*began, call.loop_number, end.report.prose())
            }
            _ => Default::default(),
        };
        let mut learnings = Vec::new();
        for learning in assignment.learnings.iter().chain(latest) {
            learnings.extend((!learnings.contains(learning)).then(|| learning.clone()));
        }
        learnings.drain(..learnings.len().saturating_sub(MAX_LEARNINGS));
        if learnings.is_empty() {
            learnings.extend(Some(text::one_line(said, 300)).filter(|said| !said.is_empty()));
        }
        let browser =
            self.beside().filter(|_| self.need_a_browser(&tasks)).map(|beside| BrowserCheck {
                by_gate: self.settings.browser_gate.is_some(),
                pictures: beside.pictures(assignment.since),
            });
        let names = text::list(tasks.iter().map(TaskRef::label), usize::MAX);
        let heading = format!("{} - {names} (loop {number})", clock::date_and_time(began));
        PassedStories { tasks, learnings, heading, browser }
    }

    pub(super) fn plan_files(&self) -> Result<PlanFiles, Problem> {
        let protected = |name: String| self.protected_contents(&name).map(|bytes| (name, bytes));
        if self.state().protected.is_some()
            && let Some(files) = self.plan_file_names().into_iter().map(protected).collect()
        {
            return Ok(PlanFiles(files));
        }
        self.project.plan_files(self.state().now.start.plan_file.as_deref().unwrap_or_default())
    }

    /// Safe to repeat.
    pub(super) fn write_passing(&mut self, passing: &PassedStories) -> Result<(), Problem> {
        let marked = self.plan_files()?.marked(&passing.tasks);
        self.write_plan(&marked?)?;
        if let Some(beside) = self.beside() {
            beside.add_progress(&passing.heading, &passing.learnings)?;
        }
        Ok(())
    }

    pub(super) fn release(&mut self, worker: Option<u32>, why: Release) -> Result<(), Problem> {
        let assignment = self.state().of_worker(worker).assignment().cloned().unwrap_or_default();
        let name =
            format!("refs/ralph/parked/{}-{}", text::slug(&assignment.ids()), assignment.since.0);
        let message = format!("chore: [{}] Set unfinished work aside", assignment.ids());
        match (worker, self.repository.clone()) {
            (Some(worker), _) => self.dismiss(worker, &name, &message)?,
            // The user may have finished it by hand, on top of the agent's work.
            (None, _) if why == Release::Withdrawn => {}
            (None, Some(repository)) => {
                self.set_aside(&repository, &assignment, &name, &message)?
            }
            (None, None) => self.notice_once(
                "without git, the changes of a parked story stay among the files".to_owned(),
            )?,
        }
        if worker.is_none() {
            self.hand_over_edits()?;
        }
        let kept_on = self.repository.as_ref().filter(|it| it.has_ref(&name)).map(|_| name);
        self.recorder.record_for(worker, Event::Released { why, kept_on })?;
        if self.state().breaker.circuit() == Circuit::Warning {
            let reason = "the counts start again for the next story";
            self.record(Event::Circuit(self.state().breaker.transition(
                Circuit::Closed,
                reason,
                clock::now(),
            )))?;
        }
        Ok(())
    }
}
