//! How the work around the gates and the report grows: each at a usual size, and at ten times that.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::project::{Project, median};
use crate::{AtMost, checklist, ratio};

fn tenfold(what: &str, usual: usize, measure: impl Fn(usize) -> Duration) {
    let what = format!("{what}, {} / {usual}", 10 * usual);
    ratio(&what, (measure(10 * usual), measure(usual)), AtMost(12.0));
}

/// Each call changes every test file, so each loop swaps them all out and back.
pub fn recheck() {
    tenfold("pause with a recheck, changed test files", 20, |count| {
        let tests: Vec<_> = (0..count)
            .map(|n| (format!("tests/{n}.txt"), format!("ok {} - part {n} works\n", n + 1)))
            .collect();
        let plan = checklist(100);
        let mut files = vec![("@fix_plan.md", &*plan)];
        files.extend(tests.iter().map(|(name, text)| (&**name, &**text)));
        let project = Project::new(100, &files);
        let gate = "--gate=echo >>../gate-runs; cat tests/*.txt";
        let calls = project.run("retest", &["--max-loops=6", gate], 4);
        let runs = std::fs::read(project.outside("gate-runs")).unwrap().len();
        assert!(runs > 2 * 6, "nothing was rechecked");
        calls.pause(0..5)
    });
}

pub fn test_results() {
    type Results = fn(usize) -> String;
    let tap: Results = |count| (1..=count).map(|n| format!("ok {n} - part {n} works\n")).collect();
    let junit: Results = |count| {
        let case = |n| format!("<testcase classname=\"part{}\" name=\"test_{n}\"/>\n", n / 50);
        format!("<testsuite>{}</testsuite>", (0..count).map(case).collect::<String>())
    };
    for (format, results, gate) in [
        ("TAP", tap, json!({"run": "cat ../results"})),
        ("JUnit", junit, json!({"run": "cp ../results out.xml", "report": "out.xml"})),
    ] {
        tenfold(&format!("pause with results as {format}, tests"), 5000, |count| {
            let settings = json!({"gates": [gate]}).to_string();
            let (plan, results) = (checklist(100), results(count));
            let files = [
                ("@fix_plan.md", &*plan),
                (".gitignore", "out.xml\n"),
                ("../results", &results),
                ("../gates.json", &settings),
            ];
            let project = Project::new(100, &files);
            let calls = project.run("tick", &["--max-loops=12", "--config=../gates.json"], 4);
            assert!(project.stored_bytes("results") > count as u64, "no results were read");
            calls.pause(1..11)
        });
    }
}

/// Returns a project in which each of `tasks` has added a file, in a commit of its own.
fn finished(tasks: usize) -> Project {
    let project = Project::new(100, &[("@fix_plan.md", &checklist(tasks))]);
    project.run("build", &["--commit", "--gate=true", &format!("--max-loops={tasks}")], 4);
    project
}

/// Takes back each of the first five tasks, from under all the later ones.
pub fn revert() {
    tenfold("ralph revert, tasks in the run", 20, |tasks| {
        let project = finished(tasks);
        median((1..=5).map(|id| {
            let began = Instant::now();
            let output = project.ralph("").args(["revert", &id.to_string()]).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            began.elapsed()
        }))
    });
}

pub fn report_with_diffs() {
    tenfold("ralph report --format html, tasks", 20, |tasks| {
        let project = finished(tasks);
        median((0..5).map(|_| {
            let began = Instant::now();
            let page = project.ralph("").args(["report", "--format=html"]).output().unwrap().stdout;
            assert_eq!(String::from_utf8_lossy(&page).matches("diff --git").count(), tasks);
            began.elapsed()
        }))
    });
}
