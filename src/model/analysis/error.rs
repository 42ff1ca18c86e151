//! Tells whether two loops failed in the same way, and picks the useful part of a failure.
//!
//! Test names and error codes are compared before text: the output of two different failing tests
//! can be 93% alike.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::text::{self, pattern};
use crate::model::units::ContentId;

const MIN_SIMILARITY: f32 = 0.8;
const MAX_NORMALIZED_WORDS: usize = 120;
const MAX_LINE_CHARS: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// One line for people.
    pub summary: String,
    /// A hash of the failure's origin, and of the tests, codes and files that it names.
    identity: ContentId,
    basis: Basis,
    /// The lines that report a failure, plus any number of failures that they state.
    failures: usize,
    /// The failing lines, without what differs from run to run.
    #[serde(rename = "gist")]
    normalized: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Basis {
    Tests,
    Codes,
    Text,
}

impl Signature {
    /// `origin` names the gates, or the agent, that printed `output`.
    pub fn of(origin: &str, output: &str) -> Self {
        let lines = output.lines().map(|line| text::cut(line.trim(), MAX_LINE_CHARS));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let mut failing: Vec<_> = lines.iter().filter(|line| reports_failure(line)).collect();
        let failures = failing.len();
        if failing.is_empty() {
            failing = lines.iter().rev().take(10).rev().collect();
        }
        let cleaned: Vec<_> = failing.iter().map(|line| without_noise(line)).collect();
        let found = |find: fn(&str) -> Vec<String>| {
            cleaned.iter().flat_map(|line| find(line)).collect::<BTreeSet<_>>()
        };
        let (mut tests, codes) = (found(test_names), found(error_codes));
        // Python reports a module that it could not import as if it were a failing test.
        if output.contains("._FailedTest") {
            tests.clear();
        }
        let (basis, names) = match (tests.is_empty(), codes.is_empty()) {
            (false, _) => (Basis::Tests, tests),
            (true, false) => (Basis::Codes, &(&codes | &found(file_names)) | &found(symbols)),
            (true, true) => (Basis::Text, &found(file_names) | &found(symbols)),
        };
        let has_name = |line: &str| !test_names(line).is_empty() || !error_codes(line).is_empty();
        let fallback = if failures > 0 { failing.first() } else { failing.last() };
        let summary = match failing.iter().find(|line| has_name(line)).or(fallback) {
            Some(line) => text::one_line(line, 160),
            None => format!("{origin} failed with no output"),
        };
        let stated: usize =
            failing.iter().filter_map(|line| stated_failures(line)).fold(0, usize::saturating_add);
        // A linter's count of problems changes with its warnings, so that line is left out.
        let normalized: Vec<_> = cleaned
            .iter()
            .filter(|line| !line.contains(" problem"))
            .flat_map(|line| text::words(line))
            .take(MAX_NORMALIZED_WORDS)
            .collect();
        let identity = names.iter().fold(origin.to_owned(), |all, name| all + "\n" + name);
        let identity = ContentId::of(identity.as_bytes());
        let failures = failures.saturating_add(stated);
        Self { summary, identity, basis, failures, normalized: normalized.join(" ") }
    }

    pub fn repeats(&self, earlier: &Self) -> bool {
        self.identity == earlier.identity
            && match self.basis {
                Basis::Tests => true,
                // Fewer failures with the same error code mean that the agent is making progress.
                Basis::Codes => self.failures >= earlier.failures,
                Basis::Text => {
                    self.failures >= earlier.failures
                        && are_similar(&self.normalized, &earlier.normalized)
                }
            }
    }
}

fn are_similar(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|normalized| normalized.split(' ').collect::<Vec<_>>());
    similar::TextDiff::from_slices(&one, &other).ratio() >= MIN_SIMILARITY
}

/// Shortens a failure's output for a prompt: keeps the failing lines, their context, and the end.
pub fn failure_excerpt(output: &str, max_bytes: usize) -> String {
    let output = output.trim();
    if output.len() <= max_bytes {
        return output.to_owned();
    }
    let lines: Vec<_> =
        output.lines().map(|line| text::cut_middle(line, MAX_LINE_CHARS * 2)).collect();
    let failing: Vec<_> = (0..lines.len()).filter(|&i| reports_failure(&lines[i])).collect();
    let context = failing.iter().flat_map(|&i| i.saturating_sub(2)..lines.len().min(i + 9));
    let (mut chosen, mut used_bytes) = (BTreeSet::new(), 0);
    let mut choose = |candidates: &mut dyn Iterator<Item = usize>, up_to: usize| {
        for i in candidates {
            if used_bytes + lines[i].len() >= up_to {
                break;
            }
            if chosen.insert(i) {
                used_bytes += lines[i].len() + 1;
            }
        }
    };
    choose(&mut (0..lines.len()).rev(), max_bytes / 4);
    choose(&mut failing.iter().copied(), max_bytes / 2);
    choose(&mut { context }, max_bytes);
    choose(&mut (0..lines.len()).rev(), max_bytes);
    let (mut part, mut next) = (String::new(), 0);
    for i in chosen {
        if i > next {
            part += &format!("[... {} cut ...]\n", text::count(i - next, "line"));
        }
        part += &lines[i];
        part.push('\n');
        next = i + 1;
    }
    part.trim_end().to_owned()
}

fn reports_failure(line: &str) -> bool {
    let fails = pattern!(
        r"(?i-u:\b(?:errors?|fail|fails|failed|failing|failures?|fatal|panic|panicked|not ok|traceback|assert|assertion|expected|timed out)\b)|[a-z](?:Error|Exception)|^ *(?:[✕✗×●✖] |--> |E  |Cannot find |symbol: |[0-9]+\) )|:[0-9]+:[0-9]+:"
    );
    let passes = pattern!(
        r"^ *(?:ok |[✓✔√] |PASS|--- PASS|=== RUN|Compiling |Downloaded )|(?:\.\.\. ok|PASSED.*)$"
    );
    fails.is_match(line) && !passes.is_match(line)
}

/// Takes out times, positions, addresses, process ids and temporary paths.
fn without_noise(line: &str) -> String {
    let noise = pattern!(
        r#"(?x-u)
        (?:/private)?(?:/tmp|/var/tmp|/var/folders|[A-Za-z]:\\[!-~]*\\Temp)[/\\][!\#-&*-9;-~]*
        | [0-9]{4}-[0-9]{2}-[0-9]{2}T? | [0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?Z?
        | \b[0-9]+(?:\.[0-9]+)?\ ?(?:ns|us|ms|s|sec|secs|seconds|m|min)\b
        | \b0x[0-9a-fA-F]+ | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b[0-9a-f]{12,}\b | \b[0-9]{5,}\b
        | (?::[0-9]+)+\b | \([0-9]+(?:,\ ?[0-9]+)?\) | \[\ *[0-9]+(?:%|,[0-9]+)\]
        | \b(?i:line|col|column|pid|process|port|seed|attempt)[\ =:\#]*[0-9]+"#
    );
    noise.replace_all(line, "").into_owned()
}

fn test_names(line: &str) -> Vec<String> {
    let named = pattern!(
        r"(?x)
        ^test\ (.+?)\ \.\.\.\ FAILED                      # cargo
        | ^(?:FAILED|ERROR)\ ([^\ ]+::.+?)(?:\ -\ |$)     # pytest
        | ^(?:---\ )?(?:FAIL|FAILED):?\ +(.+?)(?:\ -\ |:\ |$)  # go, unittest, vitest, scripts
        | ^not\ ok\ [0-9]*[\ -]*(.+)                      # TAP
        | ^(?:[✕✗×●✖]|[0-9]+\)|\(fail\)|Failed)\ (.+)     # jest, mocha, rspec, bun, dotnet
        | ^(.+?)\ (?:FAILED|<<<\ (?:FAILURE|ERROR)!)      # gradle, maven
        | (?-u:\b)(test_[A-Za-z0-9_]+)(?:[^./A-Za-z0-9_]|$)"
    );
    let name = |found: regex::Captures| {
        found.iter().skip(1).flatten().next().map(|name| name.as_str().trim().to_owned())
    };
    // The summary of a whole build, suite or file can look like the name of a test.
    let summary = pattern!(
        r"(?i-u)^to |:$|^build\b|^> task |^[0-9]+ (?:problems?|errors?|tests?|of)\b|^test suite failed|^(?:compilation|console)\b|^[!-~]+\.[a-z]{1,4}(?: \[[ -~]*\])?$"
    );

    let is_name = |name: &String| !summary.is_match(name) || name.contains("::");
    named.captures_iter(line).filter_map(name).filter(is_name).collect()
}

/// Returns the 60 in "60 of 80 checks failed".
fn stated_failures(line: &str) -> Option<usize> {
    let stated = pattern!(
        r"(?i-u)(?:^|[ (])([0-9]+)(?:(?: of |/)[0-9]+)?(?: tests?| checks?| cases?| specs?)? (?:failed|failing|errors?|failures?)\b"
    );
    stated.captures(line)?[1].parse().ok()
}

/// Returns the names that a compiler or an import could not find. A name with a digit is left out,
/// since it may be a value that varies.
fn symbols(line: &str) -> Vec<String> {
    let symbol = pattern!(
        r"['`‘]([@A-Za-z_./][A-Za-z_./:@-]*)['`’]|(?:undefined|symbol): +(?:variable |class |method )?([A-Za-z_.]+)"
    );
    let names = symbol.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| name.as_str().to_owned()).collect()
}

fn error_codes(line: &str) -> Vec<String> {
    let code = pattern!(r"(?-u)\b[A-Z]{1,4}[0-9]{3,5}\b");
    code.find_iter(line).map(|found| found.as_str().to_owned()).collect()
}

fn file_names(line: &str) -> Vec<String> {
    let file = pattern!(r"(?-u)[\w./\\-]*\w\.[a-z]{1,5}\b");
    file.find_iter(line).map(|found| found.as_str().replace('\\', "/")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(earlier: &str, later: &str) -> bool {
        Signature::of("gate", later).repeats(&Signature::of("gate", earlier))
    }

    #[test]
    fn times_positions_and_temporary_paths_do_not_make_an_error_new() {
        for (earlier, later) in [
            (
                "10:01:02.5 src/a.py:3: TypeError: bad (pid 41)",
                "11:22:33.9 src/a.py:40: TypeError: bad (pid 977)",
            ),
            (
                "a.ts(12,5): error TS2307: no module (0.1s)",
                "a.ts(92,5): error TS2307: no module (3.5s)",
            ),
            (
                "fatal: cannot open /tmp/x81/a.db at 0x7f01",
                "fatal: cannot open /tmp/q3z/b.db at 0x99ab",
            ),
            (
                "test a::b ... FAILED\nleft: 1\nfinished in 0.1s",
                "test c ... ok\ntest a::b ... FAILED\nleft: 2",
            ),
            ("--- FAIL: TestSum (0.00s)", "--- FAIL: TestSum (1.20s)"),
            ("  ✕ adds up (3 ms)", "  ✕ adds up (41 ms)"),
            (
                "1:1 error 'a' is unused\n✖ 2 problems (1 error, 1 warning)",
                "1:1 error 'a' is unused\n✖ 4 problems (1 error, 3 warnings)",
            ),
            ("", ""),
        ] {
            assert!(same(earlier, later), "{earlier} / {later}");
        }
    }

    #[test]
    fn another_test_code_or_file_is_another_error() {
        let tail =
            " - AssertionError: expected the status of the response to be 200 but it was not";
        for (earlier, later) in [
            (
                &*format!("FAILED t.py::test_create{tail}"),
                &*format!("FAILED t.py::test_delete{tail}"),
            ),
            (&format!("not ok 1 - creates{tail}"), &format!("not ok 1 - deletes{tail}")),
            (&format!("FAIL: case 1{tail}"), &format!("FAIL: case 2{tail}")),
            ("ApiTest > create() FAILED", "ApiTest > delete() FAILED"),
            ("test a ... FAILED\ntest b ... FAILED", "test b ... FAILED"),
            (
                "error[E0425]: not found\n --> src/a.rs:1:1",
                "error[E0425]: not found\n --> src/b.rs:1:1",
            ),
            ("error[E0425]: oops\n --> src/a.rs:1:1", "error[E0308]: oops\n --> src/a.rs:1:1"),
            ("a.ts: error TS1: x\na.ts: error TS2307: y", "a.ts: error TS2307: y"),
            (
                "A.cs(1,1): error CS0103: x\nBuild FAILED.",
                "B.cs(1,1): error CS0246: x\nBuild FAILED.",
            ),
            (
                "> Task :compileJava FAILED\nA.java:1: error: x",
                "> Task :compileJava FAILED\nB.java:1: error: x",
            ),
            (
                "1:1 error 'a' is unused\n✖ 1 problem (1 error)",
                "1:1 error 'b' is unused\n✖ 1 problem (1 error)",
            ),
            (
                "FAIL a.test.ts\n● Test suite failed to run\nCannot find module 'a'",
                "FAIL a.test.ts\n● Test suite failed to run\nCannot find module 'b'",
            ),
            (
                "ERROR: test_a (loader._FailedTest.test_a)\nImportError: no 'a'",
                "ERROR: test_a (loader._FailedTest.test_a)\nImportError: no 'b'",
            ),
            (
                "a.c:1:1: error: ‘one’ undeclared (first use in this function)",
                "a.c:1:1: error: ‘two’ undeclared (first use in this function)",
            ),
            ("./cmd/app/main.go:1:1: undefined: one", "./cmd/app/main.go:1:1: undefined: two"),
            ("60 of 80 checks failed", "50 of 80 checks failed"),
            ("error: the disk is full", "error: no such table: users"),
        ] {
            assert!(!same(earlier, later), "{earlier} / {later}");
        }
        assert!(!Signature::of("lint", "").repeats(&Signature::of("test", "")));
    }

    #[test]
    fn the_useful_part_finds_a_failure_buried_in_noise() {
        let noise = "compiling unit ... ok\n".repeat(2000);
        let output = format!("{noise}FAILED t.py::test_x\n  got 3\n{noise}1 of 9 passed");
        let part = failure_excerpt(&output, 1000);
        assert!(part.contains("FAILED t.py::test_x\n  got 3") && part.ends_with("1 of 9 passed"));
        assert!(part.len() < 1200 && part.contains("lines cut"));
    }
}
