//! Works out what a start is about: which run, which plan, which branch, and how many workers.

use super::coordinator::agents::{AgentHandle, AgentPool};
use super::executor::ignored::IgnoredFiles;
use super::executor::{call_guard, gates};
use super::{Continuity, Options, branch, last_start};
use crate::engine::edits::Edit;
use crate::engine::{CarryOver, Cause, Limits, RunState, Start, WorktreeInUse};
use crate::host::agent;
use crate::host::git::Repository;
use crate::host::project::{Config, Inputs, Project};
use crate::host::run_worktree::RunWorktree;
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::forge;
use crate::model::plan::Task;
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, KEYS, Resolved, Settings, Source};
use crate::model::text;

const STORY_MODEL: &str = "sonnet";
/// For a plan of modules, unless the user gives a number.
const MAX_WORKERS: usize = 8;
/// The first version with `git merge --no-autostash`.
const OLDEST_GIT_FOR_WORKERS: (u32, u32) = (2, 27);

pub struct RunSetup {
    pub project: Project,
    pub worktree: Option<RunWorktree>,
    /// The start begins a new run, and does not carry on the last one.
    pub is_new: bool,
    /// The user gave `--new`.
    pub afresh: bool,
    pub carried: CarryOver,
    pub config: Config,
    pub resolved: Resolved,
    pub settings: Settings,
    pub inputs: Inputs,
}

impl RunSetup {
    /// This only reads, so a dry run can do it too. `worktree` must exist.
    pub fn of(
        options: &Options,
        checkout: &Project,
        last: &RunState,
        worktree: Option<RunWorktree>,
    ) -> Result<Self, Problem> {
        let afresh = options.continuity == Continuity::New;
        let (mut carried, last_start) = (last.carry_over(afresh), last.start());
        let record = worktree.as_ref().map(RunWorktree::record).transpose()?;
        let has_moved = record.as_ref().map(|it| it.made_at)
            != last_start.worktree.as_ref().map(|it| it.made_at);
        if has_moved {
            carried = carried.for_other_files();
        }
        let mut config = Config::load(checkout, &options.overrides)?;
        let resolved = config.resolve(&carried.held_settings)?;
        let mut settings = resolved.settings();
        let project = worktree.as_ref().map_or(Ok(checkout.clone()), RunWorktree::project)?;
        if let Some(record) = record {
            // A name such as `../goal.md` would mean another file in the worktree.
            let resolve = |name: &String| checkout.find(name).unwrap_or(name.clone());
            config.overrides.files = config.overrides.files.iter().map(resolve).collect();
            config = Config::load(checkout, &config.overrides)?;
            settings.prompt_file = settings.prompt_file.as_ref().map(resolve);
            if !forge::is_the_plan(&settings) {
                settings.plan_file = record.plan_file.or(settings.plan_file);
            }
            settings.commit = true;
        }
        settings.check_hats()?;
        if let Some(topic) = carried.hats.unfinished()
            && settings.hats.is_empty()
        {
            let cause = format!("the hats of the last start got only as far as {topic}");
            let command = last_start.restart_command();
            let hint = format!("Carry on with `{command}`, or let their review go with --new");
            return Err(Problem::setup(format!("{cause}, and this start has none"), hint));
        }
        let has_new_goal = settings.goal.is_some() && settings.goal != last_start.goal;
        let is_over = options.continuity == Continuity::Usual && (last.is_over() || has_new_goal);
        let mut is_new = afresh || last_start.pid == 0 || is_over || has_moved;
        // Stories that needed no change stay finished, and must not halt every later start.
        let was_a_claim = last
            .session()
            .ending()
            .as_ref()
            .is_some_and(|it| it.cause == Cause::ClaimWithoutEvidence);
        let had_forges_plan = last_start.plan_file.as_deref() == Some(forge::PLAN);
        is_new |=
            forge::is_the_plan(&settings) != had_forges_plan || (had_forges_plan && was_a_claim);
        if settings.goal.is_none() && !is_new {
            settings.goal.clone_from(&last_start.goal);
        }
        last_start::keep_to_plan(&mut settings, &project, last_start, !is_new);
        // Task Master's state is often in no commit, and so in no worktree.
        settings.pinned_plan.tag = checkout.active_tag(settings.plan_file.as_deref());
        let inputs = project.inputs_at_start(&settings)?;
        let tag = inputs.plan.metadata.as_ref().and_then(|it| it.tag.clone());
        if tag != last_start.plan_tag && last_start.plan_tag.is_some() {
            is_new = true;
        }
        let has_stories = inputs.plan.metadata.is_some();
        is_new |=
            has_stories != last_start.stories || inputs.branch() != last_start.branch.as_ref();
        // The kind of plan holds for the whole start, whatever files the agent makes.
        (settings.pinned_plan.has_stories, settings.pinned_plan.tag) = (Some(has_stories), tag);
        if let Some(file) = inputs.plan_file.as_ref().filter(|file| has_stories || file.is_found())
        {
            settings.plan_file = Some(file.document.name.clone());
        }
        let is_claude =
            agent::capabilities(&settings.agent).is_ok_and(|agent| agent.name == "claude");
        if has_stories && is_claude && settings.model.is_none() {
            settings.model = Some(STORY_MODEL.to_owned());
        }
        Ok(Self { project, worktree, is_new, afresh, carried, config, resolved, settings, inputs })
    }

    /// The names of the prompt, the plan and the settings files.
    pub fn own_files(&self) -> Vec<String> {
        let inputs = self.inputs.files().into_iter().map(|(name, _)| name);
        inputs.chain(self.config.files.iter().map(|(name, _)| name.clone())).collect()
    }

    /// Decides whether Ralph commits, and gets onto the plan's branch. Returns notices for the user.
    pub fn prepare_branch(
        &mut self,
        store: &Store,
        repository: Option<&Repository>,
        last: &RunState,
    ) -> Result<Vec<String>, Problem> {
        // A kill may have come between marking a story as done and committing it.
        let stories = &self.carried.stories;
        let is_under_way = stories.assignment.is_some() || !stories.workers.is_empty();
        let has_open_stories = self.inputs.plan.metadata.is_some()
            && (self.inputs.plan.tally().open > 0 || is_under_way);
        let reason_to_commit = match repository {
            _ if self.settings.commit => Some("--commit"),
            Some(_) if has_open_stories => Some("a plan of stories"),
            Some(_) if self.agent_cannot_commit() => {
                Some("Codex (for which Ralph commits, unless commit is false)")
            }
            _ => None,
        };
        if let Some(reason) = reason_to_commit {
            let repository = branch::require_committable(repository, reason)?;
            if self.is_new && self.worktree.is_none() {
                self.require_clean_tree(store, repository, last, reason)?;
            }
            self.settings.commit = true;
        }
        let mut notices = Vec::new();
        if let Some((repository, wanted)) = repository.zip(self.inputs.branch().cloned())
            && has_open_stories
            && self.worktree.is_none()
            && repository.branch().as_ref() != Some(&wanted)
        {
            self.switch_to(repository, &wanted)?;
            notices.push(format!("switched to the plan's branch, {wanted}"));
        }
        if self.inputs.branch().is_some_and(|branch| Some(branch) != last.start().branch.as_ref()) {
            notices.extend(branch::archive(&self.project, store, last)?);
        }
        Ok(notices)
    }

    fn agent_cannot_commit(&self) -> bool {
        let cannot =
            |spec: &AgentSpec| agent::capabilities(&spec.name).is_ok_and(|agent| !agent.can_commit);
        *self.resolved.source("commit") == Source::Default
            && !self.settings.skip_permissions
            && self.settings.working_agents().iter().any(cannot)
    }

    /// A new run must not commit the user's own work as the agent's.
    fn require_clean_tree(
        &self,
        store: &Store,
        repository: &Repository,
        last: &RunState,
        reason: &str,
    ) -> Result<(), Problem> {
        let (own, story_files) = (self.own_files(), self.inputs.story_files(&self.project));
        let edited = self.edited_since_unfinished_story(store, repository, last);
        let exclusions = IgnoredFiles::load(&self.settings, store)?.exclusions;
        let known = last.checkout().workspace();
        let is_excused = |path: &String| {
            own.contains(path)
                || story_files.as_ref().is_some_and(|files| files.is_record(path))
                || edited.as_ref().is_some_and(|edited| !edited.contains(path))
                || known.gate_outputs().contains(path)
                // These stay out of the new run's commits too.
                || matches!(known.edits().files.get(path), Some(Edit::Alone { .. }))
                || (exclusions.of_new_file(path).is_some() && last.number() > 0 && !self.afresh)
        };
        let mut paths: Vec<_> =
            repository.uncommitted()?.into_iter().map(|file| file.path).collect();
        paths.retain(|path| !is_excused(path));
        if paths.is_empty() {
            return Ok(());
        }
        let paths = text::list(paths, 5);
        let cause = "a new run would commit these uncommitted changes as the agent's";
        let hint = "Commit or stash them first; if they are the last run's, add --resume";
        Err(Problem::setup(format!("with {reason}, {cause}: {paths}"), hint))
    }

    /// If a limit ended the last run in the middle of a story, returns the files changed since then.
    fn edited_since_unfinished_story(
        &self,
        store: &Store,
        repository: &Repository,
        last: &RunState,
    ) -> Option<Vec<String>> {
        last.checkout().assignment()?.tasks.iter().find(|task| self.inputs.plan.is_open(task))?;
        let mut snapshots = Snapshots::open(&self.project.root, Some(repository), store).ok()?;
        let present = snapshots.take().ok()?;
        let changes = snapshots.changes(last.checkout().workspace().tree().as_ref()?, &present)?;
        Some(changes.into_iter().map(|change| change.path).collect())
    }

    /// Switches to the plan's branch, and back again if that branch has another plan.
    fn switch_to(&mut self, repository: &Repository, wanted: &str) -> Result<(), Problem> {
        let came_from = repository.branch();
        super::executor::head::switch(repository, wanted)?;
        let there = self.project.inputs(&self.settings);
        let is_missing = |task: &&Task| {
            !there.as_ref().is_ok_and(|there| there.plan.find(&task.reference()).is_some())
        };
        if let Some(story) = self.inputs.plan.open().find(is_missing) {
            if let Some(branch) = came_from {
                repository.switch_to(&branch)?;
            }
            let story = story.reference().label();
            let cause = format!("the branch {wanted} exists, and its plan lacks {story}");
            let hint = "Give this plan another branchName, or merge it into that branch";
            return Err(Problem::setup(cause, hint));
        }
        self.inputs = there?;
        Ok(())
    }

    pub fn worker_count(&self, repository: Option<&Repository>) -> Result<u32, Problem> {
        let (plan, asked_for) = (&self.inputs.plan, self.settings.parallel);
        let layers = plan.modules().chunk_by(|a, b| a.layer == b.layer);
        let widest_layer = layers.map(<[_]>::len).max().unwrap_or(1).min(MAX_WORKERS);
        let count = asked_for.unwrap_or(widest_layer as u32);
        let is_outside =
            self.inputs.plan_file.iter().any(|file| !self.project.contains(&file.document.name));
        let (need, fix) = match repository {
            _ if count <= 1 => return Ok(1),
            _ if plan.metadata.is_none() => ("a plan", "`ralph-import --stories` makes one"),
            _ if is_outside => ("the plan to be inside the project", "Move it here"),
            Some(repository) if repository.head().is_some() => match repository.git.version() {
                Some(version) if version < OLDEST_GIT_FOR_WORKERS => {
                    ("git 2.27 or later", "Update git")
                }
                _ => return Ok(count),
            },
            _ => ("a git repository with a commit", "Make one"),
        };
        match asked_for {
            Some(_) => Err(Problem::setup(
                format!("--parallel needs {need}"),
                format!("{fix}, or leave out --parallel"),
            )),
            None => Ok(1),
        }
    }

    /// The record of this start, less what depends on processes and on the repository.
    pub fn describe(&self, options: &Options, main: &AgentHandle) -> Start {
        let (settings, inputs) = (&self.settings, &self.inputs);
        Start {
            pid: std::process::id(),
            agent: main.agent.describe(),
            model: settings.model.clone(),
            account: main.account.name(),
            billing: main.account.billing(),
            gates: gates::in_force(&self.project, settings, &inputs.plan, &self.carried.held_gates)
                .gates,
            plan_file: inputs.plan_file.as_ref().map(|file| file.document.name.clone()),
            plan_tag: settings.pinned_plan.tag.clone(),
            plan_moved_from: settings.pinned_plan.moved_from.clone(),
            optional_headings: settings.optional_headings.clone(),
            goal: settings.goal.clone(),
            stories: inputs.plan.metadata.is_some(),
            branch: inputs.branch().cloned(),
            hats: settings.hats.iter().map(|hat| hat.name.clone()).collect(),
            tasks: inputs.plan.tally(),
            limits: Limits::of(settings),
            command: self.restart_command(options),
            commits: Some(settings.commit),
            given: last_start::given(&self.resolved, &options.overrides),
            ..Start::default()
        }
    }

    /// A start that only went on in a worktree must stay there if `--new` is added to its command.
    fn restart_command(&self, options: &Options) -> String {
        let is_asked_for = self.settings.worktree || self.settings.worktree_branch.is_some();
        let flag = if self.worktree.is_some() && !is_asked_for { " --worktree" } else { "" };
        format!("{}{flag}", options.command)
    }

    /// `last` is the previous start's worktree, and `run` the number of this run.
    pub fn describe_worktree(
        &self,
        last: Option<WorktreeInUse>,
        run: u32,
    ) -> Result<Option<WorktreeInUse>, Problem> {
        let Some(worktree) = &self.worktree else { return Ok(None) };
        let made_at = worktree.record()?.made_at;
        Ok(Some(WorktreeInUse {
            branch: worktree.branch.clone(),
            records: worktree.folder.to_string_lossy().into_owned(),
            first_run: last
                .filter(|last| last.made_at == made_at)
                .map_or(run, |last| last.first_run),
            made_at,
        }))
    }

    /// What the user should know before the first call.
    pub fn remarks(&self, has_repository: bool, agents: &AgentPool) -> Vec<String> {
        let resolved = &self.resolved;
        let mut remarks = resolved.warnings().to_vec();
        let held = KEYS.iter().filter(|key| *resolved.source(key.name) == Source::Held);
        remarks
            .extend(held.map(|key| call_guard::setting_notice(key.name, resolved.value(key.name))));
        if !has_repository {
            remarks.push(
                "no git repository: progress is measured from file contents, and there is no \
                 commit or rollback"
                    .to_owned(),
            );
        }
        if self.settings.skip_permissions && !self.settings.sandbox.enabled {
            remarks.push("skip_permissions is on: the agent may run any command as you".to_owned());
        }
        if !self.settings.recheck {
            remarks.push("recheck is off: a test that the agent weakens goes unnoticed".to_owned());
        }
        remarks.extend(plan_remarks(&self.project, &self.settings, &self.inputs));
        remarks.extend(agents.remarks(&self.settings, &self.project, &self.inputs));
        remarks.extend(self.carried.held_gates.iter().map(call_guard::gate_notice));
        remarks
    }
}

/// What the user should know of the prompt, the plan and the hats. A dry run and the doctor say it too.
pub fn plan_remarks(project: &Project, settings: &Settings, inputs: &Inputs) -> Vec<String> {
    let mut remarks = inputs.remarks();
    if inputs.plan_file.is_none() && inputs.goal.is_none() {
        remarks.extend(project.unused_plans(settings));
    }
    remarks.extend(settings.hat_remarks());
    remarks
}
