//! Watches the working tree: who changed what, and what of it counts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ignore::gitignore::Gitignore;

use super::Runner;
use super::gates::Checks;
use super::ownership::Period;
use crate::engine::Event;
use crate::host::git::Repository;
use crate::host::project::own_files;
use crate::host::project::{NOTES, PLANS, PROMPTS};
use crate::host::snapshot::ralphs_files;
use crate::model::analysis::progress::{self, Change, Changes, Work};
use crate::model::analysis::test_files::{
    LostTests, count_tests, is_test_path, may_hold_tests, runs_as_code,
};
use crate::model::problem::Problem;
use crate::model::units::ContentId;

/// Notes and settings: changing them gets no work done.
const NEVER_PROGRESS: [&str; 9] = [
    "progress.txt",
    "/.ralph_config.json",
    "/.ralphrc",
    "/ralph.yml",
    "/.ralph/*",
    "!/.ralph/specs",
    "!/.ralph/docs",
    "!/.ralph/examples",
    "scratchpad.md",
];
/// What the agent CLIs and their hooks log in the project on every call.
const AGENTS_LOGS: [&str; 2] = [
    "/.{claude,codex,gemini,opencode}/**/{logs,log,sessions,data,*.log,*.jsonl,*.ndjson}",
    "/logs/**/{pre_tool_use,post_tool_use,post_tool_use_failure,user_prompt_submit,session_start,session_end,pre_compact,subagent_start,subagent_stop,permission_request,notification,status_line,stop,chat}.{json,jsonl,log}",
];
/// How many files that both the agent and a gate changed are read to tell whose they are.
const MAX_COMPARED: usize = 20;
const MAX_TEST_FILES: usize = 200;
const PRUNE_EVERY: Duration = Duration::from_secs(30);

impl Runner<'_> {
    /// Records what the user changed while no agent and no gate was at work.
    pub(super) fn observe_tree(&mut self) -> Result<(), Problem> {
        if !std::mem::take(&mut self.tree_is_stale) {
            return Ok(());
        }
        self.attribute_changes(Period::Outside)?;
        self.crew.has_landed = false;
        self.record_tree()
    }

    /// Records the snapshot whose changes have just been attributed as the present tree.
    pub(super) fn record_tree(&mut self) -> Result<(), Problem> {
        let tree = self.state().carried.edits.tree.clone().unwrap_or_default();
        let (last, from) = (self.state().tree.clone(), self.state().fingerprint);
        if last.as_ref() == Some(&tree) {
            return Ok(());
        }
        let changes = last.as_ref().and_then(|last| self.counted_changes(last, &tree));
        let fingerprint = match &changes {
            Some(changes) => from.after(
                changes.iter().filter(|change| !self.state().gate_outputs.contains(&change.path)),
            ),
            None => from.mixed_with(&tree.0),
        };
        self.record(Event::TreeSeen {
            tree,
            fingerprint,
            gate_outputs: Vec::new(),
            edited: Vec::new(),
        })
    }

    pub(super) fn observe_gates_writes(&mut self, checks: &Checks) -> Result<(), Problem> {
        let before = self.state().tree.clone().unwrap_or_default();
        let tree = self.state().carried.edits.tree.clone().unwrap_or_default();
        if before == tree {
            return Ok(());
        }
        let work = self.measure(&[], &before, Some(&tree), checks);
        self.record(Event::TreeSeen {
            tree,
            fingerprint: work.settled,
            gate_outputs: work.new_gate_outputs,
            edited: Vec::new(),
        })
    }

    /// Those of a gate's or a hook's changes that make the tree another one. New files, and files
    /// that the gates are known to generate, do not.
    pub(super) fn alters_the_work<'c>(
        &self,
        changes: &'c [Change],
    ) -> impl Iterator<Item = &'c Change> {
        let is_governing = (!changes.is_empty()).then(|| self.governing());
        changes.iter().filter(move |change| {
            change.old.is_some()
                && !self.state().gate_outputs.contains(&change.path)
                && !is_governing.as_ref().is_some_and(|is_governing| is_governing(&change.path))
        })
    }

    /// The agent's changes, less what the gates made of the tree `left` by it, if they ran.
    pub(super) fn measure(
        &mut self,
        by_agent: &[Change],
        left: &ContentId,
        after_gates: Option<&ContentId>,
        checks: &Checks,
    ) -> Work {
        let by_gates = after_gates.map(|tree| self.counted_changes(left, tree).unwrap_or_default());
        let by_path: HashMap<_, _> =
            by_gates.iter().flatten().map(|change| (&change.path, change)).collect();
        let by_both =
            by_agent.iter().filter_map(|agents| Some((agents, *by_path.get(&agents.path)?)));
        let overwrites = |(agents, gates): &(&Change, &Change)| {
            match [&agents.old, &agents.new, &gates.new]
                .map(|version| self.snapshots.text(version.as_ref()))
            {
                [Some(before), Some(by_agent), Some(by_gate)] => {
                    progress::overwrites(&before, &by_agent, &by_gate)
                }
                // No formatter works on a file too large to read.
                _ => true,
            }
        };
        let overwritten: BTreeSet<_> = by_both
            .take(MAX_COMPARED)
            .filter(overwrites)
            .map(|(change, _)| change.path.clone())
            .chain(checks.generated.iter().cloned())
            .collect();
        let state = self.state();
        let changes = Changes {
            by_agent,
            by_gates: by_gates.as_deref(),
            overwritten: &overwritten,
            gates_are_green: checks.are_green(),
        };
        progress::measure(&changes, state.fingerprint, &state.seen, &state.gate_outputs)
    }

    pub(super) fn lost_tests(&self, by_agent: &[Change]) -> Vec<LostTests> {
        let arrived: HashSet<_> = by_agent
            .iter()
            .filter(|change| {
                change.old.is_none() && may_hold_tests(&change.path) && runs_as_code(&change.path)
            })
            .filter_map(|change| Some(&change.new.as_ref()?.id))
            .collect();
        let moved = |change: &Change| {
            change.new.is_none() && change.old.as_ref().is_some_and(|old| arrived.contains(&old.id))
        };
        let lost = |change: &Change| {
            let count =
                |version| self.snapshots.text(Some(version)).map(|source| count_tests(&source));
            let before = count(change.old.as_ref()?).unwrap_or(0);
            let after = match &change.new {
                Some(new) if before > 0 => Some(count(new).filter(|&after| after < before)?),
                None if before > 0 || is_test_path(&change.path) => None,
                _ => return None,
            };
            Some(LostTests { path: change.path.clone(), before, after })
        };
        let candidates = by_agent.iter().filter(|change| {
            change.old.is_some() && may_hold_tests(&change.path) && !moved(change)
        });
        candidates.take(MAX_TEST_FILES).filter_map(lost).collect()
    }

    /// Without the prompt, the plan, the notes and Ralph's own files.
    pub(super) fn counted_changes(
        &mut self,
        from: &ContentId,
        to: &ContentId,
    ) -> Option<Vec<Change>> {
        let mut changes = self.snapshots.changes(from, to)?;
        if changes.is_empty() {
            return Some(changes);
        }
        let is_governing = self.governing();
        changes.retain(|change| !is_governing(&change.path));
        Some(changes)
    }

    /// Tells the files that steer or record the run from those that are its work.
    pub(super) fn governing(&self) -> impl Fn(&str) -> bool + use<> {
        static NEVER: LazyLock<Gitignore> = LazyLock::new(|| {
            ralphs_files("".as_ref(), &[&NEVER_PROGRESS[..], &AGENTS_LOGS].concat())
        });
        let beside = self.beside();
        let chosen = [&self.settings.prompt_file, &self.settings.plan_file]
            .into_iter()
            .flatten()
            .chain(&self.config.overrides.files)
            .chain([&self.settings.scratchpad_file]);
        let names: Vec<_> = (chosen.filter_map(|name| self.project.find(name)))
            .chain(self.plan.modules().iter().map(|module| module.file.clone()))
            .chain(PROMPTS.into_iter().chain(PLANS).chain(NOTES).map(str::to_owned))
            .collect();
        move |path| {
            names.iter().any(|name| name.eq_ignore_ascii_case(path))
                || NEVER.matched_path_or_any_parents(path, false).is_ignore()
                || beside.as_ref().is_some_and(|beside| beside.is_record(path))
        }
    }

    /// The agent may have made a repository, or tidied away our entries in one.
    pub(super) fn hide_views(&self) {
        let made = || {
            self.project
                .root
                .join(".git")
                .exists()
                .then(|| Repository::find(&self.project.root))
                .flatten()
        };
        let _ = self
            .repository
            .clone()
            .or_else(made)
            .map(|repository| repository.hide(&own_files::PATTERNS));
    }

    /// Best effort: a full folder is no reason to end a run.
    pub(super) fn prune(&mut self) {
        if self.pruned.is_some_and(|at| at.elapsed() < PRUNE_EVERY)
            || self.state().pending.is_some()
            || self.state().worker.is_some()
            || !self.state().workers.is_empty()
            || self.state().loops() == 0
        {
            return;
        }
        self.pruned = Some(Instant::now());
        self.recorder.views.prune(u64::from(self.settings.max_log_mb) << 20);
        let state = self.state();
        let needed: Vec<_> = [&state.first_tree, &state.tree, &state.loop_base]
            .into_iter()
            .flatten()
            .chain(&state.carried.edits.tree)
            .chain(state.carried.saves.iter().map(|save| &save.tree))
            .collect();
        let wanted: Vec<_> = state
            .checkpoints
            .iter()
            .flat_map(|checkpoint| [&checkpoint.before, &checkpoint.after])
            .collect();
        let _ = self.snapshots.prune(
            &needed,
            &wanted,
            u64::from(self.settings.max_checkpoint_mb) << 20,
        );
    }
}
