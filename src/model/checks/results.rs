//! The result of each test of a gate, and what has become worse between two runs.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::model::text::{self, pattern};

const MAX_TESTS: usize = 200_000;

/// In order of precedence, for a test that is reported twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// Also a test that is expected to fail.
    Skipped,
    Passed,
    Failed,
    /// Not a test, but a file or a package whose tests could not be built or imported.
    Unbuilt,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResults {
    pub tests: BTreeMap<String, TestStatus>,
    /// The runner counted more tests than it named, so only the gate's exit code can be relied on.
    pub has_unnamed: bool,
}

impl TestResults {
    pub fn add(&mut self, name: &str, status: TestStatus) {
        if self.tests.len() >= MAX_TESTS {
            self.has_unnamed = true;
            return;
        }
        let known = self.tests.entry(text::one_line(name, 300)).or_insert(status);
        *known = status.max(*known);
    }

    pub fn extend(&mut self, other: Self) {
        self.has_unnamed |= other.has_unnamed;
        other.tests.iter().for_each(|(name, status)| self.add(name, *status));
    }
}

/// One run of one gate. Where tests have no names, the gate as a whole takes a test's place, and
/// goes by the gate's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GateOutcome {
    pub name: String,
    pub exited_with_zero: bool,
    /// `None` if no runner reported anything.
    pub results: Option<TestResults>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Regressions {
    pub failed: Vec<String>,
    /// These ran before, and have now been skipped or not reached.
    pub missing: Vec<String>,
}

impl Regressions {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.failed.iter().chain(&self.missing)
    }

    pub fn is_empty(&self) -> bool {
        self.failed.is_empty() && self.missing.is_empty()
    }
}

impl GateOutcome {
    pub fn named(&self) -> Option<&BTreeMap<String, TestStatus>> {
        self.results.as_ref().filter(|results| !results.has_unnamed).map(|results| &results.tests)
    }

    pub fn has_named_tests(&self) -> bool {
        self.named().is_some_and(|tests| !tests.is_empty())
    }

    /// Whether a test fails here that did not in `before`, even if neither run names all its tests.
    pub fn has_new_failure(&self, before: &Self) -> bool {
        let failed = |outcome: &Self| -> Vec<String> {
            let tests = outcome.results.iter().flat_map(|results| &results.tests);
            let failed = tests.filter(|(_, status)| **status >= TestStatus::Failed);
            failed.map(|(test, _)| short_name(test).to_owned()).collect()
        };
        let known = failed(before);
        failed(self).iter().any(|test| !known.contains(test))
    }

    pub fn status(&self, test: &str) -> Option<TestStatus> {
        if test == self.name {
            return Some(if self.exited_with_zero {
                TestStatus::Passed
            } else {
                TestStatus::Failed
            });
        }
        self.named()?.get(test).copied()
    }

    pub fn with_status(
        &self,
        wanted: impl Fn(TestStatus) -> bool,
    ) -> impl Iterator<Item = &String> {
        self.named()
            .into_iter()
            .flatten()
            .filter(move |(_, status)| wanted(**status))
            .map(|it| it.0)
    }

    /// The named tests that failed. A group of tests is left out if one of its members is listed.
    pub fn failed_tests(&self) -> Vec<String> {
        let failed: Vec<_> = self.with_status(|status| status >= TestStatus::Failed).collect();
        let has_failed_member = |group: &str| {
            ["/", " > "].iter().map(|separator| format!("{group}{separator}")).any(|prefix| {
                let next = failed.partition_point(|test| **test < prefix);
                failed.get(next).is_some_and(|test| test.starts_with(&prefix))
            })
        };
        failed.iter().filter(|test| !has_failed_member(test)).map(|test| (*test).clone()).collect()
    }

    /// The failed tests, or the gate itself if it failed and none of them did.
    pub fn failures(&self) -> Vec<String> {
        match self.failed_tests() {
            none if none.is_empty() && !self.exited_with_zero => vec![self.name.clone()],
            tests => tests,
        }
    }

    /// A test that this run does not know counts as red if tests may have been kept from running.
    pub fn was_red(&self, test: &str) -> bool {
        match self.status(test) {
            Some(status) => status >= TestStatus::Failed,
            None if self.named().is_none() => !self.exited_with_zero,
            None => self.with_status(|status| status == TestStatus::Unbuilt).next().is_some(),
        }
    }

    /// Compares a later run of the same checks with this one. If the later one names its tests, its
    /// exit code does not matter.
    pub fn regressions_in(&self, later: &Self) -> Regressions {
        let mut missing = self.missing_in(later);
        // A runner that only counted its tests has now not even done that.
        let only_counted = self.results.as_ref().is_some_and(|results| results.has_unnamed);
        if only_counted && later.results.is_none() && later.exited_with_zero {
            missing.push(self.name.clone());
        }
        let mut failed = match (later.named(), &later.results, self.named()) {
            (Some(_), ..) => later.failed_tests(),
            (None, None, Some(_)) => Vec::new(),
            (None, ..) => later.failures(),
        };
        // The tests that a newly broken file holds say more than its name.
        failed.retain(|test| {
            missing.is_empty()
                || later.status(test) != Some(TestStatus::Unbuilt)
                || self.status(test).is_some()
        });
        Regressions { failed, missing }
    }

    fn missing_in(&self, later: &Self) -> Vec<String> {
        let none = BTreeMap::new();
        let now = if later.results.is_some() { later.named() } else { Some(&none) };
        let Some((before, now)) = self.named().zip(now) else { return Vec::new() };
        let has_run = |status: &TestStatus| *status != TestStatus::Skipped;
        let mut newcomers: HashMap<_, usize> = HashMap::new();
        for (test, _) in now.iter().filter(|(test, it)| has_run(it) && !before.contains_key(*test))
        {
            *newcomers.entry(stable_name(test)).or_default() += 1;
        }
        let mut missing = Vec::new();
        for (test, status) in before.iter().filter(|(_, status)| has_run(status)) {
            let is_accounted_for = if now.get(test).is_some_and(has_run) || is_doctest(test) {
                true
            } else if *status == TestStatus::Unbuilt {
                // Where a test's name does not begin with its file, any new test may be the file's.
                let is_in_a_file = now.keys().any(|other| other.contains("::"));
                let mut ran = now.iter().filter(|(_, status)| has_run(status)).map(|it| it.0);
                ran.any(|other| {
                    other.starts_with(test) || (!is_in_a_file && !before.contains_key(other))
                })
            } else if *status == TestStatus::Failed && test.ends_with(']') {
                false
            } else {
                let namesakes = newcomers.get_mut(&stable_name(test)).filter(|left| **left > 0);
                namesakes.map(|left| *left -= 1).is_some()
            };
            if !is_accounted_for {
                missing.push(test.clone());
            }
        }
        missing
    }
}

/// The name that a test has in its source: without its file, its groups and its parameters.
pub fn short_name(test: &str) -> &str {
    let test = pattern!(r"(?s)\[.*\]$| #[0-9]+$").split(test).next().unwrap_or(test);
    let last = test.rsplit(" > ").next().unwrap_or(test);
    last.rsplit("::").next().unwrap_or(last)
}

/// What stays of a test's name if its module moves, or if the name holds a time or a random number.
fn stable_name(test: &str) -> String {
    short_name(test).replace(|character: char| character.is_ascii_digit(), "")
}

/// An example in Rust's documentation is part of the code, and comes and goes with it.
fn is_doctest(test: &str) -> bool {
    test.contains(".rs - ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each test is its name after a sign: `+` passed, `-` failed, `~` skipped, `!` not built.
    fn outcome(tests: &str) -> GateOutcome {
        let mut results = TestResults::default();
        for (sign, name) in tests.split_whitespace().map(|test| test.split_at(1)) {
            use TestStatus::*;
            results.add(name, [Passed, Failed, Skipped, Unbuilt]["+-~!".find(sign).unwrap()]);
        }
        let exited_with_zero = !tests.contains(['-', '!']);
        GateOutcome { name: "gate".into(), exited_with_zero, results: Some(results) }
    }

    fn regressions(before: &str, after: &str) -> [String; 2] {
        let found = outcome(before).regressions_in(&outcome(after));
        [found.failed.join(" "), found.missing.join(" ")]
    }

    #[test]
    fn a_test_that_ran_must_run_again() {
        assert_eq!(regressions("+a -b +c ~d", "~a -c"), ["c", "a b"]);
        let nothing = GateOutcome { results: None, ..outcome("") };
        assert_eq!(outcome("+a").regressions_in(&nothing).missing, ["a"]);
    }

    #[test]
    fn a_moved_test_or_a_random_parameter_is_not_missing() {
        assert_eq!(regressions("+a::t +p[1f]", "+b::t +p[9c]"), ["", ""]);
        assert_eq!(regressions("+p[1] +p[2] -q[1]", "+p[3] +q[2]"), ["", "p[2] q[1]"]);
    }

    #[test]
    fn a_file_that_did_not_import_must_have_its_tests_run() {
        assert_eq!(regressions("!a.py +b.py::t", "+a.py::new +b.py::t"), ["", ""]);
        assert_eq!(regressions("!a.py +b.py::t", "+b.py::t"), ["", "a.py"]);
        assert_eq!(regressions("+a.py::t", "!a.py"), ["", "a.py::t"]);
    }

    #[test]
    fn a_group_is_not_blamed_beside_its_member() {
        assert_eq!(outcome("-T -T/one -Tx").failures(), ["T/one", "Tx"]);
    }
}
