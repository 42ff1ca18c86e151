//! Holds the code to the structure that `docs/architecture.md` describes.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use regex::Regex;

/// From the bottom. A layer may use only those before it.
const LAYERS: [&str; 12] = [
    "model", "testing", "engine", "host", "view", "run", "update", "setup", "cli", "api", "lib",
    "bin",
];
const PURE_LAYERS: [&str; 2] = ["model", "engine"];

struct Source {
    /// From `src`, with `/` between its parts.
    path: String,
    /// The module's path from the crate's root.
    module: Vec<String>,
    /// Without its unit tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in ignore::Walk::new(&src) {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&src).unwrap().to_string_lossy().replace('\\', "/");
        let Some(stem) = path.strip_suffix(".rs") else { continue };
        let module = stem.trim_end_matches("/mod").split('/').map(str::to_owned).collect();
        let text = std::fs::read_to_string(&file).unwrap().replace('\r', "");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        if !stem.ends_with("/tests") {
            sources.push(Source { path, module, code });
        }
    }
    assert!(sources.len() > 100, "the sources were not found");
    sources
}

/// The paths from the crate's root that a file names through `crate::` or `super::`.
fn imports(source: &Source) -> Vec<Vec<String>> {
    let import = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\{[^;]*\}|\w+)").unwrap();
    let mut paths = Vec::new();
    for found in import.captures_iter(&source.code) {
        let depth = match found[1].matches("super").count() {
            0 => 0,
            supers => source.module.len() - supers,
        };
        for item in found[3].trim_matches(['{', '}']).split(',') {
            let parts = found[2].split("::").chain(item.trim().split("::"));
            let mut path = source.module[..depth].to_vec();
            path.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
            paths.push(path);
        }
    }
    paths
}

#[test]
fn imports_only_go_down() {
    let layer = |name: &String| {
        LAYERS.iter().position(|it| it == name).unwrap_or_else(|| panic!("{name} is no layer"))
    };
    for source in sources() {
        for import in imports(&source).iter().filter(|import| !import.is_empty()) {
            let (used, own) = (layer(&import[0]), layer(&source.module[0]));
            assert!(used <= own, "{} uses {}", source.path, import.join("::"));
        }
    }
}

#[test]
fn the_model_and_the_engine_are_pure() {
    let impure = Regex::new(
        r"std::(fs|io|env|process|thread|net)\b|tokio|\bInstant\b|SystemTime|\basync (fn|move|\{)",
    )
    .unwrap();
    for source in sources().iter().filter(|source| PURE_LAYERS.contains(&&*source.module[0])) {
        assert_eq!(impure.find(&source.code).map(|it| it.as_str()), None, "in {}", source.path);
    }
}

#[test]
fn some_things_stay_in_their_own_places() {
    // Each pattern, and the paths of the files that may hold it.
    let rules = [
        (r"os::(unix|windows)|libc::|rustix::|windows_sys::", "unix|windows"),
        (r"(chrono|jiff)::", r"^host/clock\.rs$"),
    ];
    let sources = sources();
    for (pattern, places) in rules.map(|(a, b)| (Regex::new(a).unwrap(), Regex::new(b).unwrap())) {
        let users: Vec<_> = sources.iter().filter(|it| pattern.is_match(&it.code)).collect();
        assert!(!users.is_empty(), "nothing matches {pattern}");
        for source in users {
            assert!(places.is_match(&source.path), "{} matches {pattern}", source.path);
        }
    }
}
