//! Protects the plan and the settings while gates, git hooks or workers run.
//!
//! All of those run code that the agent may have written, so a change to these files then counts
//! as the agent's, and is taken back. The changed copy is saved, in case it was the user's.

use super::file_roles::plan_file_names;
use super::workspace::Workspace;
use crate::engine::{Event, ProtectedFile};
use crate::host::files::{self, Context};
use crate::host::project::{PLANS, Project};
use crate::host::store::Store;
use crate::model::plan::{self, PlanFiles};
use crate::model::problem::Problem;
use crate::model::text;

/// Above the limits for a plan and for settings.
const MAX_FILE_MB: u64 = 8;

/// Saves the plan and the settings as they are, unless they are protected already.
pub fn protect(ws: &mut Workspace) -> Result<(), Problem> {
    if ws.known().protected().is_some() {
        return Ok(());
    }
    let mut names = plan_file_names(ws);
    if ws.settings.plan_file.is_none() {
        // A new file with a name that Ralph prefers would take the plan's place.
        let preferred = PLANS.into_iter().take_while(|name| !ws.project.root.join(name).exists());
        names.extend(preferred.map(str::to_owned));
    }
    names.extend(ws.setup.config.files.iter().map(|(name, _)| name.clone()));
    let mut protected = Vec::new();
    for name in names {
        let path = ws.project.root.join(&name);
        // A file that cannot be read ends the run when it is next needed.
        let Ok(bytes) = files::read_up_to(&path, MAX_FILE_MB) else { continue };
        let copy = bytes.map(|bytes| ws.store.copies().put(&bytes, true)).transpose()?;
        protected.push(ProtectedFile { name, copy, mode: files::mode_of(&path) });
    }
    ws.record(Event::Protected(protected))
}

pub fn unprotect(ws: &mut Workspace) -> Result<(), Problem> {
    if ws.known().protected().is_none() {
        return Ok(());
    }
    restore(ws)?;
    ws.record(Event::Unprotected)
}

/// Takes back any change to the protected files. Returns whether there was one.
pub fn restore(ws: &Workspace) -> Result<bool, Problem> {
    let Some(protected) = ws.known().protected() else { return Ok(false) };
    let notices = restore_files(&ws.project, &ws.store, &ws.setup.store, protected)?;
    notices.iter().for_each(|notice| ws.notice(notice));
    Ok(!notices.is_empty())
}

/// Restores the files from `store`, and returns a notice for each that had changed. The changed
/// copies go to `main_store`, since a worker's own store is removed with its worktree.
pub fn restore_files(
    project: &Project,
    store: &Store,
    main_store: &Store,
    protected: &[ProtectedFile],
) -> Result<Vec<String>, Problem> {
    project.require_folder()?;
    let mut notices = Vec::new();
    for ProtectedFile { name, copy, mode } in protected {
        let path = project.root.join(name);
        let before = copy.as_ref().and_then(|copy| store.copies().get(copy));
        let is_unchanged = match (&before, files::read_up_to(&path, MAX_FILE_MB)) {
            (Some(before), Ok(Some(now))) => {
                *before == now || is_only_reformatted(name, before, &now)
            }
            (None, Ok(None)) => true,
            _ => false,
        };
        let is_copy_lost = copy.is_some() && before.is_none();
        if is_unchanged || is_copy_lost {
            continue;
        }
        let mut notice = format!(
            "{name} was changed while a gate, a git hook or a worker ran, and has been restored. \
             If that was you, use `ralph pause` first"
        );
        if path.is_file() {
            notice += &format!("; your version is {}", main_store.save_rejected(&path)?.display());
        }
        match before {
            Some(before) => files::restore(&path, &before, *mode)?,
            None => std::fs::remove_file(&path).to("remove", &path)?,
        }
        notices.push(notice);
    }
    Ok(notices)
}

/// Returns a protected file as Ralph saved it, whatever is on disk at this instant.
pub fn contents(ws: &Workspace, name: &str) -> Option<Vec<u8>> {
    let file = ws.known().protected().as_ref()?.iter().find(|file| file.name == name)?;
    ws.store.copies().get(file.copy.as_ref()?)
}

/// Returns a plan of stories: its protected version if it has one, or else the one on disk.
pub fn read_plan(ws: &Workspace) -> Result<PlanFiles, Problem> {
    let start = &ws.context.start;
    let protected = |name: String| contents(ws, &name).map(|bytes| (name, bytes));
    match plan_file_names(ws).into_iter().map(protected).collect() {
        Some(files) => Ok(PlanFiles(files, start.plan_reading())),
        None => ws
            .project
            .plan_files(start.plan_file.as_deref().unwrap_or_default(), &start.plan_reading()),
    }
}

/// Writes Ralph's own change to the plan or the settings, which the protection must not take back.
pub fn write_plan(ws: &mut Workspace, plan: &PlanFiles) -> Result<(), Problem> {
    if let Some(mut protected) = ws.known().protected().clone() {
        for (name, bytes) in &plan.0 {
            if let Some(file) = protected.iter_mut().find(|file| file.name == *name) {
                file.copy = Some(ws.store.copies().put(bytes, true)?);
            }
        }
        ws.record(Event::Protected(protected))?;
    }
    Ok(ws.project.write_plan(plan)?)
}

/// Without this exception, a formatter in a hook would change the file and refuse the commit for ever.
fn is_only_reformatted(name: &str, before: &[u8], now: &[u8]) -> bool {
    let ([before, now], name) = ([before, now].map(text::decode), name.to_lowercase());
    if name.ends_with(".json") {
        let parse = |source: &str| serde_json::from_str::<serde_json::Value>(source).ok();
        return parse(&before).is_some_and(|before| Some(before) == parse(&now));
    }
    if name.ends_with(".md") {
        let tasks = |source| {
            let tasks = plan::parse(source, &[]).tasks.into_iter();
            tasks.map(|task| (text::words(&task.title), task.done))
        };
        return text::words(&before) == text::words(&now) && tasks(&before).eq(tasks(&now));
    }
    let [before, now] = [&before, &now]
        .map(|source| source.lines().map(str::trim_end).filter(|line| !line.is_empty()));
    before.eq(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_may_change_and_meaning_may_not() {
        let same =
            |name, old: &str, new: &str| is_only_reformatted(name, old.as_bytes(), new.as_bytes());
        assert!(same("prd.json", r#"{"a":[1]}"#, "{\n  \"a\": [1]\n}\n"));
        assert!(!same("c.json", r#"{"gates":["a && b"]}"#, r#"{"gates":["a || b"]}"#));
        assert!(same("plan.md", "* [ ] Parse  \n", "- [ ] Parse\n"));
        assert!(!same("plan.md", "- [ ] Parse\n", "- [x] Parse\n"));
        assert!(!same("plan.md", "- [ ] Parse\n", "<!-- Parse -->\n"));
        assert!(same("ralph.yml", "a: 1 \n\n", "a: 1\n") && !same("ralph.yml", "a: 1.5", "a: 15"));
    }
}
