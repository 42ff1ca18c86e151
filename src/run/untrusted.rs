//! Runs code that the agent may have written: gates, git hooks and workers.
//!
//! While any of it runs, the plan and the settings are protected: a change to them counts as the
//! agent's, and is taken back. The changed copy is saved, in case it was the user's.

use std::path::PathBuf;

use super::{Runner, guard};
use crate::engine::{Event, ProtectedFile, State};
use crate::host::clock;
use crate::host::files::{self, Context};
use crate::host::project::{PLANS, Project};
use crate::host::store::Store;
use crate::model::plan::PlanFiles;
use crate::model::problem::Problem;
use crate::model::text;

/// Above the limits for a plan and for settings.
const LARGEST_FILE_MB: u64 = 8;

/// Makes the protected files what they were. Gives the notices for the user.
pub fn restore(project: &Project, store: &Store, state: &State) -> Result<Vec<String>, Problem> {
    let Some(protected) = &state.protected else { return Ok(Vec::new()) };
    guard::require_folder(project)?;
    let mut notices = Vec::new();
    for ProtectedFile { name, copy, mode } in protected {
        let path = project.root.join(name);
        let was = copy.as_ref().and_then(|copy| store.copies().get(copy));
        let is_unchanged = match (&was, files::read_up_to(&path, LARGEST_FILE_MB)) {
            (Some(was), Ok(Some(now))) => *was == now || is_only_reformatted(name, was, &now),
            (None, Ok(None)) => true,
            _ => false,
        };
        let is_copy_lost = copy.is_some() && was.is_none();
        if is_unchanged || is_copy_lost {
            continue;
        }
        let mut notice = format!(
            "{name} was changed while a gate, a git hook or a worker ran, and has been restored. \
             If that was you, use `ralph pause` first"
        );
        if path.is_file() {
            let saved = save_copy(store, state, &path)?;
            notice += &format!("; your version is {}", saved.display());
        }
        match was {
            Some(was) => files::restore(&path, &was, *mode)?,
            None => std::fs::remove_file(&path).to("remove", &path)?,
        }
        notices.push(notice);
    }
    Ok(notices)
}

/// Copies a file that is about to be overwritten into the state folder. Gives the copy's path.
pub fn save_copy(store: &Store, state: &State, path: &std::path::Path) -> Result<PathBuf, Problem> {
    // A worker's own store is removed with its worktree.
    let rejected = store.home.project(state.project.as_ref()).path("rejected");
    let folders = (clock::now().0..).map(|number| rejected.join(number.to_string()));
    let mut targets = folders.map(|folder| folder.join(files::name_of(path)));
    let target = targets.find(|target| !target.exists()).unwrap_or_default();
    std::fs::create_dir_all(target.parent().unwrap_or(&rejected)).to("create", &rejected)?;
    std::fs::copy(path, &target).to("copy", path)?;
    Ok(target)
}

/// A formatter in a hook would otherwise change the file, and refuse the commit, for ever.
fn is_only_reformatted(name: &str, was: &[u8], now: &[u8]) -> bool {
    let (was, now, name) = (text::decode(was), text::decode(now), name.to_lowercase());
    if name.ends_with(".json") {
        let parse = |source: &str| serde_json::from_str::<serde_json::Value>(source).ok();
        return parse(&was).is_some_and(|was| Some(was) == parse(&now));
    }
    if name.ends_with(".md") {
        let tasks = |source: &str| {
            let tasks = crate::model::plan::parse(source, &[]).tasks.into_iter();
            tasks.map(|task| (text::words(&task.title), task.done)).collect::<Vec<_>>()
        };
        return text::words(&was) == text::words(&now) && tasks(&was) == tasks(&now);
    }
    let lines = |source: &str| {
        source.lines().map(str::trim_end).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    };
    let (was, now): (Vec<_>, Vec<_>) = (lines(&was), lines(&now));
    was == now
}

impl Runner<'_> {
    /// Runs gates or git commands with hooks, then checks the plan, the settings, HEAD and the branch.
    pub(super) async fn run_untrusted<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let was_protected = self.state().protected.is_some();
        self.protect()?;
        let result = work(self).await?;
        if let Some(post) = &self.post {
            post.worktree.remove_stale_locks();
        }
        self.repair_head()?;
        if was_protected {
            self.restore_protected()?;
        } else {
            self.unprotect()?;
        }
        Ok(result)
    }

    /// Notes the plan and the settings as they are, unless they are protected already.
    pub(super) fn protect(&mut self) -> Result<(), Problem> {
        if self.state().protected.is_some() {
            return Ok(());
        }
        let mut names = self.plan_file_names();
        if self.settings.plan_file.is_none() {
            // A new file of a name that Ralph prefers would take the plan's place.
            let preferred =
                PLANS.into_iter().take_while(|name| !self.project.root.join(name).exists());
            names.extend(preferred.map(str::to_owned));
        }
        names.extend(self.config.files.iter().map(|(name, _)| name.clone()));
        let mut protected = Vec::new();
        for name in names {
            let path = self.project.root.join(&name);
            // A file that cannot be read ends the run when it is next needed.
            let Ok(bytes) = files::read_up_to(&path, LARGEST_FILE_MB) else { continue };
            let copy = bytes.map(|bytes| self.store.copies().put(&bytes, true)).transpose()?;
            protected.push(ProtectedFile { name, copy, mode: files::mode_of(&path) });
        }
        self.record(Event::Protected(protected))
    }

    /// Says whether any file had to be restored.
    pub(super) fn restore_protected(&mut self) -> Result<bool, Problem> {
        let notices = restore(&self.project, &self.store, self.state())?;
        let restored_any = !notices.is_empty();
        notices.into_iter().try_for_each(|notice| self.record(Event::Notice(notice)))?;
        Ok(restored_any)
    }

    pub(super) fn unprotect(&mut self) -> Result<(), Problem> {
        if self.state().protected.is_some() {
            self.restore_protected()?;
            self.record(Event::Unprotected)?;
        }
        Ok(())
    }

    /// The plan's own file, then those of its modules.
    pub(super) fn plan_file_names(&self) -> Vec<String> {
        let own =
            self.project.present(self.settings.plan_file.as_deref(), &PLANS).into_iter().next();
        let modules = self.plan.modules().iter().map(|module| module.file.clone());
        own.or(self.settings.plan_file.clone()).into_iter().chain(modules).collect()
    }

    /// A protected file as Ralph last knew it, whatever is on disk at this instant.
    pub(super) fn protected_contents(&self, name: &str) -> Option<Vec<u8>> {
        let file = self.state().protected.as_ref()?.iter().find(|file| file.name == name)?;
        self.store.copies().get(file.copy.as_ref()?)
    }

    /// Ralph's own change to a plan of stories, which the protection must not take back.
    pub(super) fn write_plan(&mut self, plan: &PlanFiles) -> Result<(), Problem> {
        if let Some(mut protected) = self.state().protected.clone() {
            for (name, bytes) in &plan.0 {
                if let Some(file) = protected.iter_mut().find(|file| file.name == *name) {
                    file.copy = Some(self.store.copies().put(bytes, true)?);
                }
            }
            self.record(Event::Protected(protected))?;
        }
        Ok(self.project.write_plan(plan)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_may_change_and_meaning_may_not() {
        let same =
            |name, was: &str, now: &str| is_only_reformatted(name, was.as_bytes(), now.as_bytes());
        assert!(same("prd.json", r#"{"a":[1]}"#, "{\n  \"a\": [1]\n}\n"));
        assert!(!same("c.json", r#"{"gates":["a && b"]}"#, r#"{"gates":["a || b"]}"#));
        assert!(same("plan.md", "* [ ] Parse  \n", "- [ ] Parse\n"));
        assert!(!same("plan.md", "- [ ] Parse\n", "- [x] Parse\n"));
        assert!(!same("plan.md", "- [ ] Parse\n", "<!-- Parse -->\n"));
        assert!(same("ralph.yml", "a: 1 \n\n", "a: 1\n") && !same("ralph.yml", "a: 1.5", "a: 15"));
    }
}
