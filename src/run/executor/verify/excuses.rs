//! Weighs what a recheck has found against what the agent has declared.

use std::collections::BTreeMap;

use super::comparison::{ChangedCheck, Comparison};
use super::gate_run;
use crate::engine::DeclaredChange;
use crate::model::checks::{
    Declaration, GateOutcome, Regressions, TestStatus, has_same_body, is_in_source,
};
use crate::model::settings::Gate;
use crate::model::text;
use crate::run::executor::workspace::Workspace;

const MAX_DIFF_BYTES: usize = 6000;

#[derive(Default)]
pub struct Verdict {
    /// What no declaration excuses.
    pub accused: Regressions,
    pub excused: Vec<DeclaredChange>,
    pub disputed: Vec<DeclaredChange>,
    /// A declaration could excuse some of the accused, since not all were red at the baseline.
    pub may_declare: bool,
    pub flaky: Vec<String>,
    /// The check files that the agent has changed.
    pub files: Vec<String>,
    /// What the recheck printed, if it failed.
    pub output: String,
}

pub struct Excuses<'a> {
    gate: &'a Gate,
    checks: &'a [ChangedCheck],
    /// The latest first, each with the baseline's text of the changed files that it names.
    declarations: Vec<(Declaration, String)>,
}

impl<'a> Excuses<'a> {
    pub fn new(
        ws: &Workspace,
        declared: &[String],
        comparison: &Comparison,
        checks: &'a [ChangedCheck],
        gate: &'a Gate,
    ) -> Self {
        let paths = comparison.paths();
        let with_sources = |declaration: Declaration| {
            let named = paths.iter().filter(|path| declaration.names_file(path));
            let sources = named.filter_map(|path| comparison.old_text(ws, path)).collect();
            (declaration, sources)
        };
        let declarations = declared.iter().rev().filter_map(|line| Declaration::parse(line));
        Self { gate, checks, declarations: declarations.map(with_sources).collect() }
    }

    pub fn names(&self, test: &str) -> bool {
        self.naming(test).is_some()
    }

    /// Whether a declaration names this file, or a test in it.
    pub fn is_declared(&self, check: &ChangedCheck) -> bool {
        self.declarations.iter().any(|(declaration, _)| concerns(declaration, check))
    }

    pub fn is_in_declared_file(&self, test: &str) -> bool {
        self.declared_files_of(test).next().is_some()
    }

    fn declared_files_of(&self, test: &str) -> impl Iterator<Item = &ChangedCheck> {
        let holds_it = move |it: &&ChangedCheck| {
            test.starts_with(&it.path) || is_in_source(test, &it.old_text)
        };
        self.checks.iter().filter(holds_it).filter(|check| self.is_declared(check))
    }

    /// The position of the declaration that names the test or its file.
    fn naming(&self, test: &str) -> Option<usize> {
        self.declarations.iter().position(|(declaration, sources)| {
            if test == self.gate.name {
                return declaration.names_gate(self.gate);
            }
            // Where a test's name has no file in it, the file that holds the name is the test's.
            let has_file = test.split_once("::").is_some_and(|(first, _)| has_ending(first));
            declaration.names_test(test) || (!has_file && is_in_source(test, sources))
        })
    }

    /// `found` is what the recheck found. `with_declared` is what was still found in a second run,
    /// in which the declared files were as the agent left them. Each test that was found is:
    ///
    /// | If | It is |
    /// |---|---|
    /// | A declaration names it or its file | excused |
    /// | It failed, and passes in the second run | excused, if a declaration names a file such as a fixture |
    /// | It was not reached, and passes in the second run | no failure |
    /// | Otherwise | accused |
    ///
    /// A test that would be excused, but that was red at the baseline, is disputed.
    pub fn judge(
        &self,
        ws: &Workspace,
        before: &GateOutcome,
        found: Regressions,
        with_declared: Option<Regressions>,
    ) -> Verdict {
        let (state, mut verdict) = (ws.lane.checks(), Verdict::default());
        let latest = state.baseline().as_ref().and_then(|baseline| baseline.result(self.gate));
        let latest = latest.map(|result| gate_run::outcome(ws, result));
        let was_left_red = |test: &String| {
            let failed_for_its_tests = *test == self.gate.name && !before.failed_tests().is_empty();
            let has_passed =
                latest.as_ref().and_then(|it| it.status(test)) == Some(TestStatus::Passed);
            before.was_red(test)
                && !failed_for_its_tests
                && !has_passed
                && !state.excused().contains(test)
        };
        let any_is_named = found.all().any(|test| self.names(test));
        // The tests by declaration: those that are excused, and those that are disputed.
        let mut groups = BTreeMap::<(bool, usize), Vec<String>>::new();
        let failed = found.failed.iter().map(|test| (test, true));
        for (test, has_failed) in failed.chain(found.missing.iter().map(|test| (test, false))) {
            let passes_with_declared =
                with_declared.as_ref().is_some_and(|it| !it.all().any(|it| it == test));
            let excuse = match self.naming(test) {
                None if passes_with_declared && has_failed && *test != self.gate.name => {
                    self.declaration_of_a_file()
                }
                None if passes_with_declared => {
                    let may_be_weakened = was_left_red(test) && self.was_rewritten(test);
                    if !has_failed && any_is_named && !may_be_weakened {
                        // It was only not reached, and has now run.
                        continue;
                    }
                    self.declaration_of_a_file_or_its_test()
                }
                named => named,
            };
            match excuse {
                Some(index) if !(was_left_red(test) && state.refused().contains(test)) => {
                    groups.entry((was_left_red(test), index)).or_default().push(test.clone());
                }
                _ if has_failed => verdict.accused.failed.push(test.clone()),
                _ => verdict.accused.missing.push(test.clone()),
            }
        }
        // A test that the first run did not reach may fail once it is reached.
        for test in with_declared.into_iter().flat_map(|still| still.failed) {
            if !found.all().any(|known| *known == test) && !self.names(&test) {
                verdict.accused.failed.push(test);
            }
        }
        let may_declare = !verdict.accused.all().all(was_left_red);
        verdict.may_declare = may_declare;
        for ((is_disputed, index), tests) in groups {
            let changes = if is_disputed { &mut verdict.disputed } else { &mut verdict.excused };
            changes.push(self.describe(&self.declarations[index].0, tests));
        }
        verdict
    }

    fn declaration_of_a_file(&self) -> Option<usize> {
        let names_one =
            |it: &Declaration| self.checks.iter().any(|check| it.names_file(&check.path));
        self.declarations.iter().position(|(declaration, _)| names_one(declaration))
    }

    fn declaration_of_a_file_or_its_test(&self) -> Option<usize> {
        let keeps_one = |it: &Declaration| self.checks.iter().any(|check| concerns(it, check));
        self.declarations.iter().position(|(declaration, _)| keeps_one(declaration))
    }

    /// Whether the test's own lines have changed, in a declared file.
    fn was_rewritten(&self, test: &str) -> bool {
        self.declared_files_of(test).any(|it| !has_same_body(test, &it.old_text, &it.new_text))
    }

    fn describe(&self, declaration: &Declaration, tests: Vec<String>) -> DeclaredChange {
        let mut files: Vec<_> = self.checks.iter().filter(|it| concerns(declaration, it)).collect();
        if files.is_empty() {
            files = self.checks.iter().collect();
        }
        let diff: String = files.into_iter().take(20).map(ChangedCheck::diff).collect();
        let diff = text::cut_middle(&text::printable(&diff), MAX_DIFF_BYTES);
        DeclaredChange { tests, reason: declaration.reason.clone(), diff }
    }
}

fn concerns(declaration: &Declaration, check: &ChangedCheck) -> bool {
    declaration.names_file(&check.path) || declaration.is_about(&check.old_text)
}

fn has_ending(name: &str) -> bool {
    text::pattern!(r"\.(py|[cm]?[jt]sx?)$").is_match(name)
}
