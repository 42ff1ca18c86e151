//! What a start is about: which run, which plan, on which branch, and with how many workers.

use super::ownership::IgnoredFiles;
use super::{Continuity, Options, branch};
use crate::engine::edits::Edit;
use crate::engine::{CarryOver, State};
use crate::host::agent;
use crate::host::git::Repository;
use crate::host::project::{Config, Inputs, Project};
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::plan::Task;
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, Resolved, Settings, Source};

const STORY_MODEL: &str = "sonnet";
/// For modules, unless the user gives a number.
const MAX_WORKERS: usize = 8;
/// The first with `git merge --no-autostash`.
const OLDEST_GIT_FOR_WORKERS: (u32, u32) = (2, 27);

/// Working this out only reads, so a dry run can do it too.
pub struct Outset {
    pub is_new: bool,
    pub afresh: bool,
    pub carried: CarryOver,
    pub config: Config,
    pub resolved: Resolved,
    pub settings: Settings,
    pub inputs: Inputs,
}

impl Outset {
    pub fn of(options: &Options, project: &Project, last: &State) -> Result<Self, Problem> {
        let afresh = options.continuity == Continuity::New;
        let (carried, was) = (last.carry_over(afresh), &last.now.start);
        let config = Config::load(project, &options.overrides)?;
        let resolved = config.resolve(&carried.held_settings)?;
        let mut settings = resolved.settings();
        settings.check_hats()?;
        if let Some(last) = carried.relay.unfinished().filter(|_| settings.hats.is_empty()) {
            return Err(Problem::refused(format!(
                "the hats of the last start got only as far as {last}, and this start has none. \
                 Carry on with `{}`, or let their review go with --new",
                was.again()
            )));
        }
        let is_usual = options.continuity == Continuity::Usual;
        let has_new_goal = settings.goal.is_some() && settings.goal != was.goal;
        let mut is_new = afresh || was.pid == 0 || (is_usual && (last.is_over() || has_new_goal));
        settings.goal = settings.goal.or(was.goal.clone().filter(|_| !is_new));
        let inputs = project.inputs(&settings)?;
        is_new |=
            inputs.plan.metadata.is_some() != was.stories || inputs.branch() != was.branch.as_ref();
        // The kind of plan holds for the start, whatever files the agent makes.
        settings.checklist_only = inputs.plan.metadata.is_none();
        if let Some(file) = inputs.plan_file.as_ref().filter(|_| !settings.checklist_only) {
            settings.plan_file = Some(file.document.name.clone());
            let is_claude =
                agent::capabilities(&settings.agent).is_ok_and(|it| it.name == "claude");
            settings.model = settings.model.or(is_claude.then(|| STORY_MODEL.to_owned()));
        }
        Ok(Self { is_new, afresh, carried, config, resolved, settings, inputs })
    }

    /// The prompt, plan and settings.
    pub fn own_files(&self) -> Vec<String> {
        let inputs = self.inputs.files().into_iter().map(|(name, _)| name);
        inputs.chain(self.config.files.iter().map(|file| file.0.clone())).collect()
    }

    pub fn has_open_stories(&self) -> bool {
        // A kill may have come between a story's mark and its commit.
        let stories = &self.carried.stories;
        let is_under_way = stories.assignment.is_some() || !stories.workers.is_empty();
        self.inputs.plan.metadata.is_some() && (self.inputs.plan.tally().open > 0 || is_under_way)
    }

    /// Gets the repository ready for Ralph's commits. Gives the notices for the user.
    pub fn prepare_branch(
        &mut self,
        (project, store): (&Project, &Store),
        repository: Option<&Repository>,
        last: &State,
    ) -> Result<Vec<String>, Problem> {
        let commits_stories = repository.is_some() && self.has_open_stories();
        let commits_for_the_agent = repository.is_some() && self.agent_cannot_commit();
        if commits_stories || commits_for_the_agent || self.settings.commit {
            let unfinished =
                repository.and_then(|it| self.unfinished_work(project, store, it, last));
            let (own, beside) = (self.own_files(), self.inputs.story_files(project));
            let exclusions = IgnoredFiles::load(&self.settings, store)?.exclusions;
            let is_excused = |path: &str| {
                own.iter().any(|name| name == path)
                    || beside.as_ref().is_some_and(|beside| beside.is_record(path))
                    || last.gate_outputs.contains(path)
                    // These stay out of the new run's commits too.
                    || matches!(last.carried.edits.files.get(path), Some(Edit::Alone { .. }))
                    || (exclusions.of_new_file(path).is_some() && last.number > 0)
                    || unfinished.as_ref().is_some_and(|edited| !edited.iter().any(|it| it == path))
            };
            let why = match (self.settings.commit, commits_stories) {
                (true, _) => "--commit",
                (_, true) => "a plan of stories",
                _ => "Codex (for which Ralph commits, unless commit is false)",
            };
            branch::check_for_commits(repository, why, self.is_new.then_some(&is_excused))?;
            self.settings.commit = true;
        }
        let (mut notices, came_from) = (Vec::new(), repository.and_then(Repository::branch));
        let wanted = self.inputs.branch().cloned().filter(|_| self.has_open_stories());
        if let Some((repository, wanted)) = repository.zip(wanted.as_ref())
            && branch::switch(repository, wanted)?
        {
            let there = project.inputs(&self.settings);
            let lacks = |task: &&Task| {
                !there.as_ref().is_ok_and(|it| it.plan.find(&task.reference()).is_some())
            };
            if let Some(story) = self.inputs.plan.open().find(lacks) {
                came_from.map(|branch| repository.switch_to(&branch)).transpose()?;
                return Err(Problem::refused(format!(
                    "the branch {wanted} exists, and its plan lacks {}. Give this plan another branchName, or merge it into that branch",
                    story.reference().label()
                )));
            }
            self.inputs = there?;
            notices.push(format!("switched to the plan's branch, {wanted}"));
        }
        if self.inputs.branch().is_some_and(|now| Some(now) != last.now.start.branch.as_ref()) {
            notices.extend(branch::archive(project, store, last)?);
        }
        Ok(notices)
    }

    fn agent_cannot_commit(&self) -> bool {
        let lacks =
            |spec: &AgentSpec| agent::capabilities(&spec.name).is_ok_and(|facts| !facts.can_commit);
        *self.resolved.source("commit") == Source::Default
            && !self.settings.skip_permissions
            && self.settings.agents().iter().any(lacks)
    }

    /// If a limit ended the last run in the middle of a story: the files changed since then.
    fn unfinished_work(
        &self,
        project: &Project,
        store: &Store,
        repository: &Repository,
        last: &State,
    ) -> Option<Vec<String>> {
        last.assignment()?.tasks.iter().find(|task| self.inputs.plan.is_open(task))?;
        let mut snapshots = Snapshots::open(&project.root, Some(repository), store).ok()?;
        let present = snapshots.take().ok()?;
        let changes = snapshots.changes(last.tree.as_ref()?, &present)?;
        Some(changes.into_iter().map(|change| change.path).collect())
    }

    pub fn workers(
        &self,
        project: &Project,
        repository: Option<&Repository>,
    ) -> Result<u32, Problem> {
        let plan = &self.inputs.plan;
        let in_project = self.inputs.plan_file.iter().all(|it| project.contains(&it.document.name));
        let may_need_workers = self.settings.parallel > Some(1) || !plan.modules().is_empty();
        let git_version =
            if may_need_workers { repository.and_then(|it| it.git.version()) } else { None };
        let lack = match repository.and_then(Repository::head) {
            _ if plan.metadata.is_none() => {
                "a plan of stories (prd.json). `ralph-import --stories` makes one"
            }
            _ if !in_project => "the plan to be inside the project. Move it here",
            None => "a git repository with a commit. Make one",
            Some(_) if git_version.is_some_and(|version| version < OLDEST_GIT_FOR_WORKERS) => {
                "git 2.27 or later. Update git"
            }
            Some(_) => {
                let layers = plan.modules().chunk_by(|a, b| a.layer == b.layer);
                let widest = layers.map(<[_]>::len).max().unwrap_or(1).min(MAX_WORKERS);
                return Ok(self.settings.parallel.unwrap_or(widest as u32));
            }
        };
        match self.settings.parallel {
            Some(2..) => {
                Err(Problem::refused(format!("--parallel needs {lack}, or leave out --parallel")))
            }
            _ => Ok(1),
        }
    }
}
