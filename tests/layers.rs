//! Holds the code to the layers of `docs/architecture.md`.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use regex::Regex;

/// From the bottom. A module may use those of its own layer and below.
const LAYERS: [&[&str]; 5] = [
    &["plan", "settings", "analysis", "prompt", "text", "units", "testing"],
    &["engine"],
    &["agent", "process", "project", "snapshot", "git", "store", "clock", "files", "platform"],
    &["runner"],
    &["cli", "import", "monitor", "report", "scaffold", "update", "api", "bin", "lib"],
];
const PURE_LAYERS: usize = 2;

fn layer(module: &str) -> usize {
    LAYERS
        .iter()
        .position(|modules| modules.contains(&module))
        .unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// Each source file's path from `src`, its top module, and its text.
fn sources() -> Vec<(String, String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&src)
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&src).unwrap().to_string_lossy().replace('\\', "/");
        (
            name.clone(),
            name.split(['/', '.']).next().unwrap().to_owned(),
            std::fs::read_to_string(path).unwrap(),
        )
    };
    let all: Vec<_> = files.map(read).collect();
    assert!(all.len() > LAYERS.concat().len());
    all
}

#[test]
fn imports_only_go_down() {
    let import = Regex::new(r"crate::(\w+|\{[^}]*)").unwrap();
    for (file, module, text) in sources() {
        for found in import.captures_iter(&text) {
            for used in found[1]
                .split(['{', ','])
                .filter_map(|item| item.trim().split("::").next())
                .filter(|used| !used.is_empty())
            {
                assert!(layer(used) <= layer(&module), "{file} uses {used}");
            }
        }
    }
}

#[test]
fn decisions_and_data_are_pure() {
    let impure = Regex::new(
        r"std::(fs|io|env|process|thread|net)\b|tokio|\bInstant\b|SystemTime|\basync (fn|move|\{)",
    )
    .unwrap();
    for (file, _, text) in sources().iter().filter(|(_, module, _)| layer(module) < PURE_LAYERS) {
        assert_eq!(impure.find(text).map(|found| found.as_str()), None, "in {file}");
    }
}

#[test]
fn system_calls_and_chrono_stay_in_their_own_files() {
    let (system, chrono) = (
        Regex::new(r"os::(unix|windows)|libc::|rustix::|windows_sys::").unwrap(),
        Regex::new(r"(chrono|jiff)::").unwrap(),
    );
    for (file, _, text) in sources() {
        assert!(
            !system.is_match(&text) || file.contains("unix") || file.contains("windows"),
            "{file}"
        );
        assert!(!chrono.is_match(&text) || file == "clock.rs", "{file}");
    }
}
