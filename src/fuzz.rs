//! What must hold for the parsers that read text from agents, users and tools, whatever the text.
//!
//! Each check panics on a fault. `tests/fuzz/run` gives them to libFuzzer, and the tests below give
//! them a seeded sample of damaged inputs.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use crate::host::clock;
use crate::model::analysis::claim::{Claim, Handover};
use crate::model::analysis::error::{Signature, failure_excerpt};
use crate::model::analysis::{findings, limit_message};
use crate::model::checks::{self, CheckFiles, ConsoleReader, Declaration, Part, RunStyle};
use crate::model::plan::merge::{Edit, Editor, merge};
use crate::model::plan::{self, Plan, PlanFiles, TaskIds, stories};
use crate::model::settings::Gate;
use crate::model::units::Timestamp;

type Check = fn(&[u8]);

/// Each has a file of sample inputs in `tests/fuzz`, except `streams`, which has the recordings.
pub const TARGETS: &[(&str, Check)] = &[
    ("messages", messages),
    ("streams", crate::host::agent::fuzz::streams),
    ("plans", plans),
    ("reports", reports),
    ("check_files", check_files),
    #[cfg(unix)]
    ("proxy", crate::host::process::sandbox::fuzz_request),
];

/// Splits the input into an earlier and a later version of a file, at a line of `-----`.
fn versions(bytes: &[u8]) -> [String; 2] {
    let text = String::from_utf8_lossy(bytes);
    let (earlier, later) = text.split_once("\n-----\n").unwrap_or((&text, ""));
    [format!("{earlier}\n"), later.to_owned()]
}

/// An agent's final message: its status block, hand-overs, findings, and any word of a limit.
fn messages(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes).replace('\r', "");
    let read = |text: &str| Claim::read(&[text.to_owned()], Some("ALL DONE"));
    let (claim, with_crlf) = (read(&text), read(&text.replace('\n', "\r\n")));
    let verdict = |claim: &Claim| (claim.says_done(), claim.blocked, claim.complete);
    assert_eq!(verdict(&claim), verdict(&with_crlf), "line ends change the claim");
    for declaration in claim.changed_checks.iter().filter_map(|line| Declaration::parse(line)) {
        declaration.names_test(&text);
        declaration.is_about(&text);
    }
    Handover::read_all(&text);
    findings::read(&text);
    if let Some(reset) = limit_message::read(&text) {
        clock::resolve(&reset, Timestamp(1_800_000_000_000));
    }
}

fn plans(bytes: &[u8]) {
    for name in ["plan.md", "prd.json"] {
        let files = |bytes: &[u8]| PlanFiles::of(vec![(name.to_owned(), bytes.to_vec())]);
        // These bytes may be in any encoding.
        let _ = Plan::from_files(&files(bytes), false);
        let [earlier, later] = versions(bytes).map(|text| files(text.as_bytes()));
        for editor in [Editor::User, Editor::Anyone] {
            let (base, refused_ticks) = (&earlier, &BTreeSet::new());
            let _ = merge(&Edit { base, ours: base, theirs: &later, editor, refused_ticks });
        }
        let (Ok(mut before), Ok(mut after)) = (earlier.read(), later.read()) else { continue };
        stories::audit(&earlier, Some(&later));
        if let Some(next) = before.ready().first() {
            let marked = earlier.marked(&[next.reference()]);
            // In Markdown, a task that has no place for a tick is refused.
            if marked.is_err() && !earlier.is_json() {
                continue;
            }
            let marked = marked.unwrap().read().unwrap();
            assert_eq!(marked.tasks.len(), before.tasks.len(), "marking changes the tasks");
            assert!(marked.tally().done > before.tally().done, "a marked task is not done");
        }
        assert_eq!(plan::compare(&before, &before), Default::default());
        plan::compare(&before, &after);
        let mut ids = TaskIds::default();
        ids.assign(&mut before);
        ids.assign(&mut after);
    }
}

/// What a test runner prints or writes.
fn reports(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    checks::read_junit(&text);
    checks::read_jest_json(&text, "/project");
    let runners = "cargo test; cargo nextest run; go test; node --test; python -m unittest";
    let runners = checks::instrument(runners, RunStyle::KeepGoing, "/scratch", &|_| None).printing;
    let read = |text: &str| {
        let mut reader = ConsoleReader::new(runners.clone().unwrap(), "/project");
        text.split('\n').for_each(|line| reader.read_line(line.as_bytes()));
        reader.finish()
    };
    read(&text);
    let signature = Signature::of("gate", &text);
    assert!(signature.repeats(&signature), "an error differs from itself");
    failure_excerpt(&text, 300);
}

/// The files and commands of a gate, and the parts of files that are checks.
fn check_files(bytes: &[u8]) {
    let [earlier, later] = versions(bytes);
    let test = || BTreeSet::from(["test".to_owned()]);
    for part in [
        Part::Package { scripts: test(), keys: vec!["jest"] },
        Part::Toml(vec!["tool.pytest", "lints"]),
        Part::Ini(vec!["tool:pytest"]),
        Part::Make(test()),
        Part::RustTests,
        Part::ViteTests,
    ] {
        assert_eq!(part.graft(&earlier, &earlier), None, "{part:?} differs from itself");
        part.graft(&earlier, &later);
    }
    checks::files_with_moved_tests(&[("a.rs", &earlier, &later), ("b.rs", "", &earlier)]);
    checks::has_same_body("adds", &earlier, &later);
    // The earlier text is the command, and the later one every file that the command leads to.
    let read = |_: &str| Some(later.clone());
    for style in [RunStyle::KeepGoing, RunStyle::TestsOnly] {
        checks::instrument(&earlier, style, "/scratch", &read);
    }
    let files = CheckFiles::of(&Gate::new("gate", earlier.clone()), None, &[], &read);
    for path in ["src/lib.rs", "src/a/tests.rs", "package.json", "Makefile"] {
        files.classify_reading(path, &read);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::host::files;

    fn samples(target: &str) -> Vec<Vec<u8>> {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        if target == "streams" {
            let agents = files::entries(&tests.join("recordings"));
            let recordings = agents.iter().flat_map(|agent| files::entries(agent));
            return recordings.map(|file| std::fs::read(file).unwrap()).collect();
        }
        let text = std::fs::read_to_string(tests.join(format!("fuzz/{target}.txt"))).unwrap();
        text.split("=====\n").map(Vec::from).collect()
    }

    /// Each damage replaces a few bytes of a sample with a piece of syntax, or of another sample.
    fn check_damaged_samples(target: &str) {
        let check = TARGETS.iter().find(|(name, _)| *name == target).unwrap().1;
        let samples = samples(target);
        samples.iter().for_each(|sample| check(sample));
        let syntax = "\n,\r,\0,\u{feff},é,你,\u{2028},\\,\",',`,```,{,},[,],(,<,>,#,|,:,-1,1e999,\
                      99999999999999999999,[x],null,";
        let syntax = select(syntax.split(',').map(Vec::from).collect::<Vec<_>>());
        let borrowed = (select(samples.clone()), any::<Index>()).prop_map(|(sample, at)| {
            sample.iter().skip(at.index(sample.len() + 1)).take(24).copied().collect()
        });
        let damage = (any::<Index>(), 0..6_usize, prop_oneof![syntax, borrowed]);
        let inputs = (select(samples), prop::collection::vec(damage, 1..6));
        let result =
            TestRunner::new(crate::testing::seeded()).run(&inputs, |(mut bytes, damages)| {
                for (at, length, piece) in damages {
                    let at = at.index(bytes.len() + 1);
                    bytes.splice(at..bytes.len().min(at + length), piece);
                }
                check(&bytes);
                Ok(())
            });
        result.unwrap();
    }

    #[test]
    fn damaged_messages_are_read() {
        check_damaged_samples("messages");
    }

    #[test]
    fn damaged_streams_are_read() {
        check_damaged_samples("streams");
    }

    #[test]
    fn damaged_plans_are_read_or_refused() {
        check_damaged_samples("plans");
    }

    #[test]
    fn damaged_reports_are_read_or_refused() {
        check_damaged_samples("reports");
    }

    #[test]
    fn damaged_check_files_are_split() {
        check_damaged_samples("check_files");
    }

    #[cfg(unix)]
    #[test]
    fn damaged_proxy_requests_are_passed_on_for_one_host_or_refused() {
        check_damaged_samples("proxy");
    }

    /// A fuzzer's inputs are too short to fill the stack.
    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for (open, close) in [("[", "]"), ("{\"a\":", "}"), ("(", ")"), ("<a>", "</a>"), ("> ", "")]
        {
            let nested =
                format!("#[cfg(test)] a = {}1{}", open.repeat(20_000), close.repeat(20_000));
            for (_, check) in TARGETS {
                check(nested.as_bytes());
                check(nested.trim_start_matches("#[cfg(test)] ").as_bytes());
                check(nested.trim_start_matches("#[cfg(test)] a = ").as_bytes());
            }
        }
    }
}
