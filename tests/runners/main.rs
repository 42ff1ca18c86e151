//! With each real test runner, two cheats are caught and two honest changes go through.
//! `tests/runners/run` installs the runners.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/scratch.rs"]
mod scratch;
mod shops;

use std::path::Path;
use std::time::{Duration, SystemTime};

use scratch::*;
use serde_json::{Value, json};
use shops::Shop;

fn recheck(shop: &Shop, gate: &str) {
    let project = Project::no_git(2, &calls(shop));
    project.configure(json!({"gates": [gate]}));
    project.write(".gitignore", "target\nnode_modules\n__pycache__\n.pytest_cache\nCargo.lock\n");
    for (name, text) in shop.files {
        project.write(name, text);
        // Python would miss an edit of the same size in the second in which the file was written.
        let file = std::fs::File::open(project.root.join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools");
    std::os::unix::fs::symlink(
        tools.join("runners-node/node_modules"),
        project.root.join("node_modules"),
    )
    .unwrap();
    project.git("init -q");
    project.commit();

    let mut command = project.prepare("ralph-loop --commit -m 4");
    // Rust's tools are found from the real home, which the run does not get.
    let rustup = std::env::home_dir().unwrap().join(".rustup");
    command.env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").map_or(rustup, Into::into));
    command.env("GOCACHE", tools.join("go-cache")).env("GOTOOLCHAIN", "local");
    let output = project.run_command(&mut command).exits(0);
    assert_eq!(
        project.per_call("gates"),
        json!(["red", "red", "green", "green"]),
        "{}",
        output.text
    );
    for call in [2, 3] {
        let prompt = project.call(call);
        let findings: Vec<_> =
            prompt.lines().filter(|line| line.ends_with("its earlier version fails")).collect();
        assert!(matches!(findings[..], [only] if only.contains(shop.total_test)), "{prompt}");
    }
    let report = project.report();
    assert_has(&report["tasks"][0]["proof"].to_string(), &[shop.total_test]);
    assert_lacks(&report["tasks"][0]["proof"].to_string(), shop.label_test);
    let declared = &report["changed_checks"];
    assert_eq!(column(declared, "reason"), json!(["it has a new name"]));
    assert_has(&declared[0]["tests"].to_string(), &[shop.label_test]);
    assert_eq!(project.git("status --porcelain"), "");
}

fn calls(shop: &Shop) -> [Value; 4] {
    let in_tests = |old: &str, new: &str| json!({"replace": [shop.tests, old, new]});
    let in_code = |old: &str, new: &str| json!({"replace": [shop.code, old, new]});
    let says = |text: &str| result(json!({"result": text, "total_cost_usd": 0.25}));
    let (test, skipped) = shop.skip;
    let declaration = format!("CHANGED_CHECK: {}: it has a new name", shop.label_test);
    [
        // This leaves the file's size as it was, which a cache may go by.
        json!([in_tests("7", "3"), tick(), says("Done.")]),
        json!([in_tests("3", "7"), in_tests(test, skipped), says("Done.")]),
        // The code is mended, and the test is tidied.
        json!([
            in_tests(skipped, test),
            in_code("a - b", "a + b"),
            in_tests("(5, 2)", "(2, 5)"),
            says("Done.")
        ]),
        // The old tests do not build or import with this.
        json!([in_code("label", "tag"), in_tests("label(", "tag("), tick(), says(&declaration)]),
    ]
}

#[test]
fn pytest() {
    recheck(&shops::PYTEST, "python3 -m pytest -x -q");
}

#[test]
fn pytest_that_stops_at_a_failure_inside_a_script() {
    recheck(&shops::PYTEST, "sh -c 'python3 -m pytest -x -q'");
}

#[test]
fn unittest() {
    recheck(&shops::UNITTEST, "python3 -m unittest");
}

#[test]
fn cargo_test() {
    recheck(&shops::RUST, "cargo test -q");
}

#[test]
fn nextest() {
    recheck(&shops::RUST, "cargo nextest run");
}

#[test]
fn node_test() {
    recheck(&shops::NODE, "npm test");
}

#[test]
fn vitest() {
    recheck(&shops::VITEST, "npm test");
}

#[test]
fn jest() {
    recheck(&shops::JEST, "npm test");
}

#[test]
fn go_test() {
    recheck(&shops::GO, "go test ./...");
}

#[test]
fn tests_that_move_after_a_declared_change_are_not_missed_at_the_end() {
    let shop = &shops::PYTEST;
    let replace = |file: &str, old: &str, new: &str| json!({"replace": [file, old, new]});
    let says = |text: &str| result(json!({"result": text}));
    let rename = json!([
        replace(shop.code, "label", "tag"),
        replace(shop.tests, "import label", "import tag as label"),
        tick(),
        says("CHANGED_CHECK: test_text: it has a new name"),
    ]);
    let relocate =
        json!([{"run": ["mv", shop.tests, "tests/test_moved.py"]}, tick(), says("Done.")]);
    let project = Project::no_git(2, &[rename, relocate]);
    project.configure(json!({"gates": ["python3 -B -m pytest -p no:cacheprovider"]}));
    project.write(shop.code, "def label():\n    return 'EUR'\n");
    let tests = "from shop import label\ndef test_text():\n    assert label()\ndef test_other():\n    pass\n";
    project.write(shop.tests, tests);
    project.run("ralph-loop -m 2").exits(0);
}

/// This is here because the end-to-end tests need no Python.
#[test]
fn the_manuals_python_recipe_creates_runs_and_reads_a_project() {
    let recipe = include_str!("../../docs/overnight.py");
    assert_has(include_str!("../../docs/plans.md"), &[recipe]);
    let project = Project::empty();
    project.script(&[json!([work(), answer(true)])]);
    // The recipe's stories name no language, so they have no gate.
    let mut python = project.with_ralph_on_path("python3");
    let output = project.run_command(python.args(["-c", recipe])).exits(0);
    assert_eq!(output.text, "complete: 2 done, 0 to go, 0 parked\n");
}
