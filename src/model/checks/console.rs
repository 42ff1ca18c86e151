//! Reads the results of tests from what their runners print.

use std::collections::HashMap;

use super::results::{TestResults, TestStatus};
use super::runners::Runner;
use crate::model::text::{self, pattern};

/// No line that gives a result is longer.
const MAX_LINE_BYTES: usize = 2000;

#[derive(Default)]
pub struct ConsoleReader {
    runners: Vec<Runner>,
    /// The project's folder, which is taken off the names of files.
    root: String,
    results: Option<TestResults>,
    /// How many tests the runners' summaries count, and how many of those were named.
    counted: usize,
    named: usize,
    /// How often each name has come up, for runners that do not say which file a test is in.
    repeats: HashMap<String, usize>,
    /// Go names a package only after its tests.
    in_package: Vec<(String, TestStatus)>,
    /// The unittest test that has begun. It has passed if anything but a failure follows it.
    running: Option<String>,
    /// The groups around the next test of Node's, each with its indent.
    groups: Vec<(usize, String)>,
    is_in_summary: bool,
}

impl ConsoleReader {
    pub fn new(runners: Vec<Runner>, root: &str) -> Self {
        Self { runners, root: root.replace('\\', "/") + "/", ..Self::default() }
    }

    pub fn read_line(&mut self, bytes: &[u8]) {
        if self.runners.is_empty() || bytes.len() > MAX_LINE_BYTES {
            return;
        }
        let mut line = String::from_utf8_lossy(bytes.trim_ascii_end());
        if line.contains('\x1b') {
            line = text::printable(&line).into();
        }
        for index in 0..self.runners.len() {
            match self.runners[index] {
                Runner::Cargo => self.read_cargo(&line),
                Runner::Nextest => self.read_nextest(&line),
                Runner::Go => self.read_go(&line),
                Runner::Node => self.read_node(&line),
                Runner::Unittest | Runner::Django => self.read_unittest(&line),
                Runner::Pytest | Runner::Jest | Runner::Vitest => None,
            };
        }
    }

    /// Returns `None` if no runner printed any result or summary.
    pub fn finish(self) -> Option<TestResults> {
        let mut results = self.results?;
        results.has_unnamed |= self.counted > self.named;
        Some(results)
    }

    fn add(&mut self, name: &str, status: TestStatus) {
        self.results.get_or_insert_default().add(name, status);
    }

    fn add_numbered(&mut self, name: &str, status: TestStatus) {
        if self.results.as_ref().is_some_and(|results| results.has_unnamed) {
            return;
        }
        let times = self.repeats.entry(name.to_owned()).or_default();
        *times += 1;
        let name = if *times == 1 { name.to_owned() } else { format!("{name} #{times}") };
        self.named += 1;
        self.add(&name, status);
    }

    fn add_summary(&mut self, tests: &str) {
        self.results.get_or_insert_default();
        self.counted = self.counted.saturating_add(tests.parse().unwrap_or(0));
    }

    fn read_cargo(&mut self, line: &str) -> Option<()> {
        let rest = line.strip_prefix("test ")?;
        let summary =
            pattern!(r"^result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored");
        if let Some((_, counts)) = summary.captures(rest).map(|found| found.extract::<3>()) {
            counts.into_iter().for_each(|tests| self.add_summary(tests));
            return None;
        }
        let result =
            pattern!(r"^(.+?)(?: \(line [0-9]+\).*| - should panic)? \.\.\. (ok|FAILED|ignored)\b");
        let (_, [name, word]) = result.captures(rest)?.extract();
        self.add_numbered(name, status_of(word));
        None
    }

    fn read_nextest(&mut self, line: &str) -> Option<()> {
        let result = pattern!(
            r"^ *(TRY [0-9]+ )?([A-Z][A-Z+ -]*) \[ *[0-9.]+s\] (?:\([^)]*\) )?(\S+) (\S+)$"
        );
        if line.trim_start().starts_with("Summary [") {
            self.add_summary("0");
        }
        let found = result.captures(line)?;
        let name = format!("{}::{}", &found[3], &found[4]);
        if found.get(1).is_some() {
            // Only a test's last try counts.
            self.results.get_or_insert_default().tests.remove(&name);
        }
        if !matches!(&found[2], "SLOW" | "TERMINATING") {
            self.add(&name, status_of(&found[2]));
        }
        None
    }

    fn read_go(&mut self, line: &str) -> Option<()> {
        if line.starts_with("{\"Time\"") {
            let event: serde_json::Value = serde_json::from_str(line).ok()?;
            let output = event["Output"].as_str()?.trim_end();
            // With -json the packages' lines are mixed, and each says whose it is.
            let tests = self.in_package.len();
            self.read_go(output.trim_start_matches('{'));
            let (test, status) =
                self.in_package.drain(tests.min(self.in_package.len())..).next()?;
            self.add(&format!("{}::{test}", event["Package"].as_str()?), status);
        } else if let Some(rest) = line.trim_start().strip_prefix("--- ") {
            let (_, [word, name]) =
                pattern!(r"^(PASS|FAIL|SKIP): (\S+) \(").captures(rest)?.extract();
            self.in_package.push((name.to_owned(), status_of(word)));
        } else {
            let rest = line.strip_prefix("ok  \t").or_else(|| line.strip_prefix("FAIL\t"))?;
            let package = rest.split_whitespace().next()?;
            if rest.ends_with(" failed]") {
                self.add(package, TestStatus::Unbuilt);
            }
            // Without -v, a package that passes names none of its tests.
            let is_silent = self.in_package.is_empty() && line.starts_with("ok") && self.named == 0;
            if is_silent && self.runners.len() > 1 && !rest.contains("no tests to run") {
                self.add_summary("1");
            }
            for (test, status) in std::mem::take(&mut self.in_package) {
                self.add(&format!("{package}::{test}"), status);
            }
        }
        None
    }

    /// Reads TAP, which other runners print too, and the `spec` form of Node 23 and later.
    fn read_node(&mut self, line: &str) -> Option<()> {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if text.starts_with("# tests ") || text.starts_with("ℹ tests ") {
            self.add_summary("0");
        }
        self.is_in_summary |= text == "✖ failing tests:";
        if self.is_in_summary || !text.starts_with(['o', 'n', '#', '▶', '✔', '✖', '﹣', '⚠'])
        {
            return None;
        }
        let tap = pattern!(r"^(ok|not ok) [0-9]+(?: -)? (.+?)()((?i: # (?:skip|todo).*)|)$");
        let spec = pattern!(r"^(✔|✖|﹣|⚠|▶) (.+) (\([0-9]+\.[0-9]+ms\))( # .*|)$");
        let Some(result) = tap.captures(text).or_else(|| spec.captures(text)) else {
            let group = text.strip_prefix("# Subtest: ").or_else(|| text.strip_prefix("▶ "))?;
            self.groups.retain(|(outer, _)| *outer < indent);
            self.groups.push((indent, group.to_owned()));
            return None;
        };
        let (_, [word, name, _, directive]) = result.extract();
        self.groups.retain(|(outer, _)| *outer < indent);
        let path = name.replace("\\\\", "/").replace('\\', "/");
        // Node reports a file in place of its tests if it has none, or cannot be loaded.
        let is_a_file =
            pattern!(r"^(\w:)?[^ ]*/.*\.[cm]?[jt]sx?$|^[^ ]+\.[cm]?[jt]sx?$").is_match(&path);
        let status = match status_of(word) {
            _ if word == "▶" => return None,
            _ if !directive.is_empty() => TestStatus::Skipped,
            TestStatus::Failed if is_a_file => TestStatus::Unbuilt,
            status => status,
        };
        let name = if is_a_file { path.strip_prefix(&self.root).unwrap_or(&path) } else { name };
        let groups: String = self.groups.iter().map(|(_, group)| format!("{group} > ")).collect();
        self.add_numbered(&(groups + name), status);
        None
    }

    fn read_unittest(&mut self, line: &str) -> Option<()> {
        if let Some(summary) = line.strip_prefix("Ran ") {
            let (_, [tests]) =
                pattern!(r"^([0-9]+) tests? in [0-9.]+s$").captures(summary)?.extract();
            self.end_unittest(TestStatus::Passed);
            self.add_summary(tests);
            return None;
        }
        let header = pattern!(
            r"^(FAIL: |ERROR: |UNEXPECTED SUCCESS: |)([\w.]+) \(([\w.]+)\)( \.\.\. | [(\[]|$)"
        );
        if line.contains(" (")
            && let Some((_, [failure, method, place, _])) =
                header.captures(line).map(|it| it.extract())
        {
            let class = place.strip_suffix(&format!(".{method}")).unwrap_or(place);
            let (name, failed) = match class {
                "unittest.loader._FailedTest" => (method.to_owned(), TestStatus::Unbuilt),
                _ if method.starts_with("setUp") || method.starts_with("tearDown") => {
                    (class.to_owned(), TestStatus::Unbuilt)
                }
                _ => (format!("{class}::{method}"), TestStatus::Failed),
            };
            self.end_unittest(TestStatus::Passed);
            if !failure.is_empty() {
                self.add(&name, failed);
            } else if self.runners.len() == 1 || line.contains(" ... ") {
                self.named += 1;
                self.running = Some(name);
            }
        }
        if self.running.is_some()
            && pattern!(r"(^|\.\.\. )(skipped |expected failure$)").is_match(line)
        {
            self.end_unittest(TestStatus::Skipped);
        }
        None
    }

    fn end_unittest(&mut self, status: TestStatus) {
        if let Some(name) = self.running.take() {
            self.add(&name, status);
        }
    }
}

fn status_of(word: &str) -> TestStatus {
    match word {
        "ok" | "PASS" | "LEAK" | "✔" => TestStatus::Passed,
        "ignored" | "SKIP" | "﹣" => TestStatus::Skipped,
        _ => TestStatus::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives each test as its name after the first letter of its status.
    fn read(runner: Runner, output: &str) -> Option<String> {
        let mut reader = ConsoleReader::new(vec![runner], "/p");
        output.lines().for_each(|line| reader.read_line(line.as_bytes()));
        let results = reader.finish().filter(|results| !results.has_unnamed)?;
        let show = |(name, status)| format!("{:.1} {name}", format!("{status:?}"));
        Some(text::list(results.tests.into_iter().map(show), 9))
    }

    #[test]
    fn a_runner_that_counts_more_than_it_names_gives_no_names() {
        let summary = "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured";
        let named = format!(
            "test a ... ok\ntest a ... ok\ntest b - should panic ... ignored, slow\n{summary}"
        );
        assert_eq!(read(Runner::Cargo, &named).unwrap(), "P a, P a #2, S b");
        assert_eq!(read(Runner::Cargo, &format!("..i\n{summary}")), None);
        assert_eq!(read(Runner::Unittest, "..\nRan 2 tests in 0.001s"), None);
    }

    #[test]
    fn a_unittest_has_passed_only_if_the_run_goes_on_after_it() {
        let output = "test_a (m.C.test_a)\nIts summary. ... a warning\nok\ntest_b (m.C) ... skipped 'x'\n\
                      test_c (m.C.test_c) ... FAIL\nFAIL: test_c (m.C.test_c)\ntest_d (m.C.test_d) ... ";
        assert_eq!(
            read(Runner::Unittest, output).unwrap(),
            "P m.C::test_a, S m.C::test_b, F m.C::test_c"
        );
    }

    #[test]
    fn both_of_nodes_forms_give_the_same_names() {
        let tap = "# Subtest: cart\n    # Subtest: adds\n    not ok 1 - adds\n    ok 2 - later # TODO\n\
                   not ok 1 - cart\nnot ok 2 - /p/b.test.js";
        let spec = "▶ cart\n  ✖ adds (1.2ms)\n  ✔ later (0.1ms) # TODO\n✖ cart (2.5ms)\n\
                    ✖ b.test.js (9.1ms)\n✖ failing tests:\n✖ adds (1.2ms)";
        for output in [tap, spec] {
            let expected = "U b.test.js, F cart, F cart > adds, S cart > later";
            assert_eq!(read(Runner::Node, output).unwrap(), expected);
        }
    }

    #[test]
    fn go_tests_get_their_package_with_and_without_json() {
        let plain = "--- FAIL: TestA (0.00s)\nFAIL\tshop\t0.1s\nFAIL\tshop/b [build failed]";
        assert_eq!(read(Runner::Go, plain).unwrap(), "U shop/b, F shop::TestA");
        let json = r#"{"Time":"","Package":"shop","Output":"--- PASS: TestA (0.00s)\n"}"#;
        assert_eq!(read(Runner::Go, json).unwrap(), "P shop::TestA");
    }
}
