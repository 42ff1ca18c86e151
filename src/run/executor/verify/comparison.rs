//! What the agent has changed since a baseline, divided into a gate's checks and the code.

use std::collections::BTreeSet;

use super::gate_run;
use crate::engine::Baseline;
use crate::engine::edits::{Author, Edit};
use crate::host::contents::{self, Contents, Replacements};
use crate::host::process;
use crate::host::project::check_files::read_source;
use crate::model::analysis::progress::Change;
use crate::model::checks::{self, CheckFiles, GateOutcome, Part, Role};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;
use crate::run::executor::file_roles::FileRoles;
use crate::run::executor::workspace::Workspace;

pub struct Comparison {
    pub baseline: Baseline,
    changes: Vec<Change>,
}

/// A file whose checking part the agent has changed.
pub struct ChangedCheck {
    pub path: String,
    pub role: Role,
    /// The file with the baseline's checks in it.
    pub restored: Option<Contents>,
    /// The text of `restored`, and the text of the file as the agent left it. Empty for no file.
    pub old_text: String,
    pub new_text: String,
    is_new: bool,
}

impl ChangedCheck {
    pub fn diff(&self) -> String {
        let (old, new) = (&self.old_text, &self.new_text);
        let mut diff = similar::TextDiff::configure();
        let diff = diff.timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
        let (old_name, new_name) = (format!("a/{}", self.path), format!("b/{}", self.path));
        process::mask_secrets(&diff.unified_diff().header(&old_name, &new_name).to_string())
    }
}

pub fn restoring<'a>(checks: impl IntoIterator<Item = &'a ChangedCheck>) -> Replacements {
    checks.into_iter().map(|check| (check.path.clone(), check.restored.clone())).collect()
}

impl Comparison {
    /// Compares the latest snapshot with the baseline, other than in the files `left_out`.
    /// Returns `None` if the baseline's snapshot is gone.
    pub fn with(
        ws: &mut Workspace,
        baseline: Baseline,
        left_out: &BTreeSet<String>,
    ) -> Option<Self> {
        let mut changes = ws.snapshots.changes(&baseline.tree, &ws.latest_snapshot())?;
        if !changes.is_empty() {
            let (roles, known) = (FileRoles::of(ws), ws.known());
            let set_up = ws.worktree.iter().flat_map(|it| it.set_up_files_in_project());
            let set_up: BTreeSet<_> = set_up.collect();
            changes.retain(|Change { path, .. }| {
                let is_anothers = match known.edits().files.get(path) {
                    // A worker's commit lacks what the user has not committed.
                    Some(Edit::Alone { author: Author::User, .. })
                        if baseline.was_measured_elsewhere =>
                    {
                        true
                    }
                    Some(Edit::Alone { .. }) => known.gate_outputs().contains(path),
                    _ => false,
                };
                let others = [left_out, &set_up];
                roles.is_work(path) && !is_anothers && !others.iter().any(|it| it.contains(path))
            });
        }
        Some(Self { baseline, changes })
    }

    pub fn paths(&self) -> Vec<String> {
        self.changes.iter().map(|change| change.path.clone()).collect()
    }

    /// The gate's results at the baseline, if it ran there.
    pub fn recorded(&self, ws: &Workspace, gate: &Gate) -> Option<GateOutcome> {
        let outcome = gate_run::outcome(ws, self.baseline.result(gate)?);
        Some(GateOutcome { name: gate.name.clone(), ..outcome })
    }

    /// The baseline's text of a file that has changed since.
    pub fn old_text(&self, ws: &Workspace, path: &str) -> Option<String> {
        let change = self.changes.iter().find(|change| change.path == path)?;
        Some(text_of(old_contents(ws, change)?.as_ref()))
    }

    /// The baseline's version of all that has changed.
    pub fn everything(&self, ws: &Workspace) -> Replacements {
        let old = |change: &Change| Some((change.path.clone(), old_contents(ws, change)?));
        self.changes.iter().filter_map(old).collect()
    }

    /// Returns the gate's check files that are to be as they were at the baseline.
    pub fn changed_checks(
        &self,
        ws: &Workspace,
        gate: &Gate,
    ) -> Result<Vec<ChangedCheck>, Problem> {
        if self.changes.is_empty() {
            return Ok(Vec::new());
        }
        let recorded = self.recorded(ws, gate);
        let has_named_tests = recorded.as_ref().is_some_and(GateOutcome::has_named_tests);
        let read_old = |path: &str| match self.changes.iter().find(|change| change.path == path) {
            Some(change) => old_contents(ws, change)?.map(|old| text::decode(&old.bytes)),
            None => read_source(&ws.project.root, path),
        };
        let earlier = CheckFiles::of(gate, recorded.as_ref(), &ws.settings.check_files, &read_old);
        let present = present_check_files(ws, gate, recorded.as_ref());
        let mut changed = Vec::new();
        for change in &self.changes {
            // A new file, such as a second Makefile, may take the place of the gate's own script.
            let as_new_script = || match (&change.old, present.classify(&change.path)?) {
                (None, (Role::Script, Part::Whole | Part::Make(_))) => {
                    Some((Role::Script, Part::Whole))
                }
                _ => None,
            };
            if let Some((role, part)) =
                earlier.classify_reading(&change.path, &read_old).or_else(as_new_script)
            {
                changed.extend(changed_check(ws, change, role, &part)?);
            }
        }
        if changed.is_empty() {
            return Ok(changed);
        }
        let is_a_test =
            |path: &String| checks::is_test_source(path) && earlier.classify(path).is_some();
        let had_tests = has_named_tests
            || changed.iter().any(|check| check.role == Role::Test && !check.is_new)
            || ws.snapshots.files(&self.baseline.tree).iter().any(is_a_test);
        // If there were no checks, the first that the agent writes stay in place.
        if !had_tests && earlier.has_known_runner() {
            return Ok(Vec::new());
        }
        changed.retain(|check| match (&recorded, check.role) {
            _ if !check.is_new => true,
            (None, _) => false,
            (Some(_), Role::Test) => had_tests,
            (Some(before), Role::Script) => {
                had_tests || earlier.has_own_script() || before.exited_with_zero
            }
        });
        Ok(without_moved_rust_tests(changed))
    }

    /// Returns the baseline's code around the gate's present checks, and whether those have changed.
    pub fn old_code(
        &self,
        ws: &Workspace,
        files: &CheckFiles,
    ) -> Result<(Replacements, bool), Problem> {
        let (mut code, mut checks_have_changed) = (Replacements::new(), false);
        for change in &self.changes {
            let read = |path: &str| read_source(&ws.project.root, path);
            let part = files.classify_reading(&change.path, &read).map(|(_, part)| part);
            let Some(mut old) = old_contents(ws, change) else { continue };
            if part == Some(Part::Whole) {
                checks_have_changed = true;
                continue;
            }
            let present = contents::read(&ws.project.root, &change.path)?;
            let graft = |part: Part| part.graft(&text_of(present.as_ref()), &text_of(old.as_ref()));
            if let Some(grafted) = part.and_then(graft) {
                checks_have_changed = true;
                old =
                    old.or(present.clone()).map(|file| Contents { bytes: grafted.into(), ..file });
            }
            if old != present {
                code.insert(change.path.clone(), old);
            }
        }
        Ok((code, checks_have_changed))
    }

    /// Whether any of the gate's check files may have changed. This reads no file that has.
    pub fn touches(&self, files: &CheckFiles) -> bool {
        self.changes.iter().any(|change| files.classify(&change.path).is_some())
    }
}

pub fn present_check_files(
    ws: &Workspace,
    gate: &Gate,
    outcome: Option<&GateOutcome>,
) -> CheckFiles {
    let read = |path: &str| read_source(&ws.project.root, path);
    CheckFiles::of(gate, outcome, &ws.settings.check_files, &read)
}

fn changed_check(
    ws: &Workspace,
    change: &Change,
    role: Role,
    part: &Part,
) -> Result<Option<ChangedCheck>, Problem> {
    let Some(old) = old_contents(ws, change) else { return Ok(None) };
    let present = contents::read(&ws.project.root, &change.path)?;
    let (old_text, text) = (text_of(old.as_ref()), text_of(present.as_ref()));
    let is_new = old.is_none() || !part.is_in(&old_text);
    let restored = match part {
        Part::Whole => old,
        Part::RustTests if present.is_none() => {
            let path = change.path.clone();
            return Ok(Some(ChangedCheck {
                path,
                role,
                restored: None,
                old_text,
                new_text: text,
                is_new,
            }));
        }
        part => match part.graft(&old_text, &text) {
            Some(grafted) => present.or(old).map(|file| Contents { bytes: grafted.into(), ..file }),
            None => return Ok(None),
        },
    };
    let (old_text, new_text) = (text_of(restored.as_ref()), text);
    Ok(Some(ChangedCheck { path: change.path.clone(), role, restored, old_text, new_text, is_new }))
}

fn without_moved_rust_tests(mut checks: Vec<ChangedCheck>) -> Vec<ChangedCheck> {
    let in_rust = checks.iter().filter(|check| check.path.ends_with(".rs"));
    let files: Vec<_> = in_rust.map(|it| (&*it.path, &*it.old_text, &*it.new_text)).collect();
    let moved = checks::files_with_moved_tests(&files);
    // The tests of a deleted file would not build without its code, so they count as gone.
    let is_deleted = |check: &ChangedCheck| {
        check.restored.is_none() && check.new_text.is_empty() && check.path.ends_with(".rs")
    };
    checks.retain(|check| !moved.contains(&check.path) && !is_deleted(check));
    checks
}

/// The outer `None` stands for a version that the snapshots do not hold.
fn old_contents(ws: &Workspace, change: &Change) -> Option<Option<Contents>> {
    match &change.old {
        Some(version) => ws.snapshots.contents(version, &change.path).map(Some),
        None => Some(None),
    }
}

fn text_of(file: Option<&Contents>) -> String {
    match file {
        Some(file) if file.bytes.len() > 4 << 20 => "(a large file)\n".to_owned(),
        Some(file) => text::decode(&file.bytes),
        None => String::new(),
    }
}
