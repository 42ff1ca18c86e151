//! Keeps the run's worktree up to date with the prompt, the plan and the settings in the user's
//! checkout. Nothing here writes to the checkout.

use std::collections::BTreeMap;

use super::workspace::Workspace;
use super::{call_guard, protection, untrusted};
use crate::engine::Event;
use crate::host::files;
use crate::host::git::Repository;
use crate::host::project::{Config, NOTES, Overrides, PROMPTS, Project, companions};
use crate::host::run_worktree::{CopiedFile, Record, Role, RunWorktree, Stage};
use crate::model::plan::merge::{self, Editor, Merged};
use crate::model::plan::{PlanFiles, ReadOptions};
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::{Gate, Settings};
use crate::model::text;
use crate::model::units::ContentId;

/// Above the limit of each of these files but `progress.txt`.
const MAX_FILE_MB: u64 = 64;

/// The checkout's files, the run's copies, and what has been merged from the first into the second.
pub struct Copies<'a> {
    worktree: &'a RunWorktree,
    project: Project,
    pub record: Record,
    /// The copies that are to be written, by name.
    pub merged: BTreeMap<String, Vec<u8>>,
    /// The checkout's files that those were merged from.
    newly_seen: Vec<Vec<u8>>,
    pub notices: Vec<String>,
}

/// Between calls: merges in what has changed in the user's checkout.
pub fn merge_in(ws: &mut Workspace, editor: Editor) -> Result<(), Problem> {
    let (Some(worktree), Some(repository)) = (ws.setup.run_worktree.clone(), ws.checkout()) else {
        return Ok(());
    };
    let mut copies = Copies::of(&worktree)?;
    if editor == Editor::Anyone {
        let (overrides, gates) = (&ws.setup.config.overrides, &ws.context.start.gates);
        for event in copies.hold_loosened(overrides, gates, &ws.context.held_gates) {
            ws.record(event)?;
        }
    }
    let protected = |name: &str| protection::contents(ws, name);
    copies.merge(&repository, &ws.settings, editor, &protected)?;
    copies.notices.drain(..).for_each(|notice| ws.notice_once(notice));
    if !copies.merged.is_empty() {
        protection::write_plan(ws, &PlanFiles::of(copies.merged.clone().into_iter().collect()))?;
        ws.cache.snapshot_is_current = false;
    }
    ws.ignored.exclusions.copies = copies.record.untracked_files();
    copies.save()
}

/// Gives the run's worktree the set-up that a worker's gets, unless it has had it.
pub async fn set_up(ws: &mut Workspace) -> Result<(), Problem> {
    let Some(worktree) = ws.setup.run_worktree.clone() else { return Ok(()) };
    let record = worktree.record()?;
    if record.stage == Stage::Ready {
        return Ok(());
    }
    if !untrusted::set_up_worktree(ws).await? {
        return Err(Problem::new(FailureKind::Cancelled, "the set-up was cut short"));
    }
    worktree.save(&Record { stage: Stage::Ready, ..record })
}

impl<'a> Copies<'a> {
    pub fn of(worktree: &'a RunWorktree) -> Result<Self, Problem> {
        let (project, record) = (worktree.project()?, worktree.record()?);
        let (merged, newly_seen, notices) = Default::default();
        Ok(Self { worktree, project, record, merged, newly_seen, notices })
    }

    /// Adds the files that steer a run with these settings to those that are copied.
    pub fn include_inputs(
        &mut self,
        repository: &Repository,
        config: &Config,
        settings: &Settings,
    ) {
        let checkout = &self.worktree.checkout;
        let first = |chosen: Option<&str>, usual: &[&str]| {
            checkout.present(chosen, usual).into_iter().next()
        };
        let mut wanted: Vec<_> =
            config.files.iter().map(|(name, _)| (name.clone(), Role::Settings)).collect();
        wanted.extend(
            first(settings.prompt_file.as_deref(), &PROMPTS).map(|name| (name, Role::Prompt)),
        );
        wanted.extend(first(None, &NOTES).map(|name| (name, Role::Notes)));
        // A plan that cannot be read now is reported when it is merged.
        if let Ok((Some(file), plan)) = checkout.plan(settings)
            && !self.is_on_an_older_branch()
        {
            self.notices.extend(file.choice().filter(|_| file.is_found()));
            let name = file.document.name;
            wanted.extend(
                companions(checkout, &name, &plan).into_iter().map(|it| (it, Role::Prompt)),
            );
            if plan.metadata.is_some() {
                let story_files = checkout.story_files(&name);
                wanted.extend(
                    checkout.find(&story_files.name("prompt.md")).map(|it| (it, Role::Prompt)),
                );
                wanted.push((story_files.progress_name(), Role::Notes));
            }
            wanted.push((name.clone(), Role::Plan));
            self.record.plan_file = Some(name);
        }
        for (name, role) in wanted {
            self.include(repository, &name, role);
        }
    }

    fn include(&mut self, repository: &Repository, name: &str, role: Role) {
        if self.record.files.contains_key(name) || !self.worktree.checkout.contains(name) {
            return;
        }
        // On a branch that was there before, the two sides last agreed where they forked.
        let fork = repository.merge_base(&self.record.base, &self.record.checkout_commit);
        let agreed = fork.and_then(|fork| repository.file_in(&fork, name));
        let is_untracked = repository.file_in(&self.record.base, name).is_none();
        let seen = agreed.as_ref().map(|bytes| ContentId::of(bytes));
        self.newly_seen.extend(agreed);
        self.record.files.insert(name.to_owned(), CopiedFile { role, seen, is_untracked });
    }

    /// Returns the events that keep in force what has been loosened in the checkout's settings
    /// since they were last merged in. `gates` are those that were in force.
    pub fn hold_loosened(
        &self,
        overrides: &Overrides,
        gates: &[Gate],
        held_gates: &[Gate],
    ) -> Vec<Event> {
        // Settings that cannot be read are reported at the next start.
        let Ok(now) = Config::load(&self.worktree.checkout, overrides) else { return Vec::new() };
        let before = now.with_files(|(name, now)| {
            if self.record.files.contains_key(name) { self.seen(name) } else { now.clone() }
        });
        if before.files == now.files {
            return Vec::new();
        }
        let gates = call_guard::gates_in_files(&self.project, &before, gates);
        call_guard::hold_changes(&self.project, &before, &now, &gates, held_gates)
    }

    /// Works out the new copies, and writes nothing. `protected` gives a copy's contents where
    /// those on disk may not be trusted.
    pub fn merge(
        &mut self,
        repository: &Repository,
        settings: &Settings,
        editor: Editor,
        protected: &dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> Result<(), Problem> {
        let project = self.project.clone();
        let ours = |name: &str| protected(name).or_else(|| read(&project, name));
        let mut has_plan_changed = false;
        for (name, file) in self.record.files.clone() {
            let theirs = read(&self.worktree.checkout, &name);
            let is_missing = theirs.is_some()
                && !project.root.join(&name).exists()
                && self.record.stage == Stage::Making;
            if theirs.as_ref().map(|bytes| ContentId::of(bytes)) == file.seen && !is_missing {
                continue;
            }
            if !file.is_untracked && file.role != Role::Settings && self.is_on_an_older_branch() {
                self.notices.push(format!(
                    "your checkout is on a branch that lacks the commit which the run began on, so its {name} is not merged in"
                ));
            } else if file.role == Role::Plan {
                has_plan_changed = true;
            } else {
                if let Some(theirs) = &theirs {
                    let merged =
                        merge_text(repository, file.role, self.seen(&name), ours(&name), theirs)?;
                    self.set_copy(&name, merged, ours(&name))?;
                }
                // A prompt that is missing for a while has not been edited when it comes back.
                if theirs.is_some() || file.role == Role::Settings {
                    self.note_seen(&name, theirs);
                }
            }
        }
        if has_plan_changed { self.merge_plan(repository, settings, editor, &ours) } else { Ok(()) }
    }

    fn merge_plan(
        &mut self,
        repository: &Repository,
        settings: &Settings,
        editor: Editor,
        ours: &dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> Result<(), Problem> {
        let Some(name) = self.record.plan_file.clone() else { return Ok(()) };
        let not_merged = |why: String| {
            format!("your checkout's {name} is not merged into the run's copy: {why}")
        };
        if settings.pinned_plan.moved_from.is_some() {
            self.notices.push(not_merged("the agent has filed that copy away".to_owned()));
            return Ok(());
        }
        let reading = &ReadOptions::of(settings);
        let theirs = match self.worktree.checkout.plan_files(&name, reading) {
            Ok(theirs) => theirs,
            Err(problem) => {
                self.notices.push(not_merged(problem.cause));
                return Ok(());
            }
        };
        theirs.0.iter().for_each(|(module, _)| self.include(repository, module, Role::Plan));
        let (base, own) = (
            PlanFiles::gather(&name, reading, |name| self.seen(name)),
            PlanFiles::gather(&name, reading, ours),
        );
        if base.as_ref() == Some(&theirs) && own.is_some() {
            return Ok(());
        }
        let mut files = theirs.clone();
        let is_just_checked_out = self.record.stage == Stage::Making
            && repository.head().as_ref() == Some(&self.record.checkout_commit)
            && !self.record.untracked_files().contains(&name);
        if let Some(own) = own.filter(|_| !is_just_checked_out) {
            let edit = merge::Edit {
                base: &base.unwrap_or_else(|| theirs.emptied()),
                ours: &own,
                theirs: &theirs,
                editor,

                refused_ticks: &self.record.refused_ticks,
            };
            match merge::merge(&edit) {
                Ok(merged) => files = self.take_in(&name, merged),
                Err(error) => {
                    self.notices.push(not_merged(error.to_string()));
                    return Ok(());
                }
            }
        }
        for (name, bytes) in files.0 {
            self.set_copy(&name, bytes, ours(&name))?;
        }
        theirs.0.into_iter().for_each(|(name, bytes)| self.note_seen(&name, Some(bytes)));
        Ok(())
    }

    fn take_in(&mut self, name: &str, merged: Merged) -> PlanFiles {
        if !merged.refused.is_empty() {
            self.notices.push(format!(
                "in your checkout's {name}, {}. That does not count, since the agent could have done it. \
                 If it was you: undo it, wait until `ralph pause` has paused the run, and do it again",
                text::list(&merged.refused, 5)
            ));
        }
        if !merged.finished_and_reworded.is_empty() {
            self.notices.push(format!(
                "you reworded what the run has finished already, and it stays ticked: {}. Add a task for what is new",
                text::list(&merged.finished_and_reworded, 5)
            ));
        }
        self.record.refused_ticks = merged.refused_ticks;
        merged.files
    }

    fn set_copy(
        &mut self,
        name: &str,
        bytes: Vec<u8>,
        present: Option<Vec<u8>>,
    ) -> Result<(), Problem> {
        let path = self.project.root.join(name);
        let target =
            path.ancestors().find(|it| it.symlink_metadata().is_ok()).map(dunce::canonicalize);
        let top = dunce::canonicalize(self.worktree.top()).unwrap_or_default();
        let is_inside =
            target.is_some_and(|target| target.is_ok_and(|target| target.starts_with(top)));
        let is_plan = self.record.files.get(name).is_some_and(|file| file.role == Role::Plan);
        let has_changed = present.as_ref() != Some(&bytes);
        if !is_inside && (has_changed || is_plan) {
            let cause = format!(
                "{name} is a link that leads out of the repository, so the run's worktree can have no copy of its own"
            );
            return Err(Problem::setup(
                cause,
                "Put the file itself in its place, or leave out --worktree",
            ));
        }
        if has_changed {
            if self.record.stage != Stage::Making {
                self.notices.push(format!("your changes to {name} are merged into the run's copy"));
            }
            self.merged.insert(name.to_owned(), bytes);
        }
        Ok(())
    }

    /// Writes the new copies, and then the record, so that a kill in between only repeats the merge.
    pub fn save(&self) -> Result<(), Problem> {
        for (name, bytes) in &self.merged {
            let path = self.project.root.join(name);
            let mode =
                files::mode_of(&path).or(files::mode_of(&self.worktree.checkout.root.join(name)));
            files::restore(&path, bytes, mode)?;
        }
        if self.record == self.worktree.record()? {
            return Ok(());
        }
        for bytes in &self.newly_seen {
            self.worktree.seen().put(bytes, true)?;
        }
        self.worktree.save(&self.record)
    }

    /// The run's plan with the changes that have been worked out.
    pub fn plan(&self, reading: &ReadOptions) -> Option<PlanFiles> {
        let contents =
            |name: &str| self.merged.get(name).cloned().or_else(|| read(&self.project, name));
        PlanFiles::gather(self.record.plan_file.as_ref()?, reading, contents)
    }

    fn seen(&self, name: &str) -> Option<Vec<u8>> {
        let id = self.record.files.get(name)?.seen.as_ref()?;
        let unsaved = || self.newly_seen.iter().find(|bytes| ContentId::of(bytes) == *id).cloned();
        self.worktree.seen().get(id).or_else(unsaved)
    }

    fn note_seen(&mut self, name: &str, bytes: Option<Vec<u8>>) {
        if let Some(file) = self.record.files.get_mut(name) {
            file.seen = bytes.as_ref().map(|bytes| ContentId::of(bytes));
            self.newly_seen.extend(bytes);
        }
    }

    /// The prompt and the plan of such a branch are not edits of the run's.
    fn is_on_an_older_branch(&self) -> bool {
        Repository::find(&self.worktree.checkout.root).is_some_and(|checkout| {
            checkout.branch() != self.record.checkout_branch
                && !checkout.contains(&self.record.checkout_commit)
        })
    }
}

/// A file that cannot be read counts as missing, so the copy stays as it is.
fn read(project: &Project, name: &str) -> Option<Vec<u8>> {
    files::read_up_to(&project.root.join(name), MAX_FILE_MB).ok().flatten()
}

/// In a conflict the user's version wins, except in the files that the agent is meant to write.
fn merge_text(
    repository: &Repository,
    role: Role,
    base: Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    theirs: &[u8],
) -> Result<Vec<u8>, Problem> {
    let Some(ours) = ours.filter(|ours| Some(ours) != base.as_ref()) else {
        return Ok(theirs.to_vec());
    };
    let merged = repository.merge_contents(&base.unwrap_or_default(), &ours, theirs)?;
    Ok(merged.unwrap_or_else(|| if role == Role::Notes { ours } else { theirs.to_vec() }))
}
