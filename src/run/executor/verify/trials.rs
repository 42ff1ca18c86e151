//! Runs a gate with other versions of some files in place.

use std::collections::BTreeSet;

use super::gate_run;
use crate::host::contents::Replacements;
use crate::host::project::stack;
use crate::host::swap;
use crate::model::checks::RunStyle;
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::Gate;
use crate::run::executor::untrusted::{self, Finished};
use crate::run::executor::workspace::Workspace;

/// The trials on one tree. None is run twice.
#[derive(Default)]
pub struct Trials {
    /// What the gates wrote in their ordinary run, and a trial must not leave otherwise.
    pub outputs: BTreeSet<String>,
    done: Vec<(Gate, RunStyle, Replacements, Finished)>,
    /// A trial has run since this was last taken, and may have changed other files.
    pub has_run: bool,
}

impl Trials {
    pub fn new(outputs: BTreeSet<String>) -> Self {
        Self { outputs, ..Self::default() }
    }

    /// A trial that is cut short gives an error of the kind `Cancelled`.
    pub async fn run(
        &mut self,
        ws: &mut Workspace,
        gate: &Gate,
        files: &Replacements,
        style: RunStyle,
    ) -> Result<Finished, Problem> {
        let same = self.done.iter().rfind(|it| (&it.0, it.1, &it.2) == (gate, style, files));
        match same {
            Some((.., finished)) => Ok(finished.clone()),
            None => self.run_again(ws, gate, files, style).await,
        }
    }

    pub async fn run_again(
        &mut self,
        ws: &mut Workspace,
        gate: &Gate,
        files: &Replacements,
        style: RunStyle,
    ) -> Result<Finished, Problem> {
        self.has_run = true;
        let usual = stack::gate_program(gate, &ws.project.root, &ws.settings);
        let finished = untrusted::guarded(ws, async |ws| {
            let finished = match swap::begin(&ws.store, &ws.project.root, files, &self.outputs) {
                Ok(()) => gate_run::run(ws, gate, &usual, style).await,
                Err(problem) => Err(problem),
            };
            swap::undo(&ws.store, &ws.setup.store)?
                .into_iter()
                .for_each(|notice| ws.notice(notice));
            finished
        });
        let cut_short = || Problem::new(FailureKind::Cancelled, "the recheck was cut short");
        let finished = finished.await?.ok_or_else(cut_short)?;
        self.done.push((gate.clone(), style, files.clone(), finished.clone()));
        Ok(finished)
    }
}
