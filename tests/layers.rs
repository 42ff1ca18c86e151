//! Holds the code to the structure that `docs/architecture.md` describes.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the bottom. A layer may use only those before it.
const LAYERS: [&str; 13] = [
    "model", "testing", "engine", "host", "view", "run", "update", "setup", "cli", "api", "fuzz",
    "lib", "bin",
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

/// Among the modules of one folder. A module may use what its parent defines.
#[test]
fn no_imports_go_round_in_a_circle() {
    let sources = sources();
    let modules: BTreeSet<_> = sources.iter().map(|source| source.module.join("::")).collect();
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for source in &sources {
        for import in imports(source) {
            let shared = source.module.iter().zip(&import).take_while(|(a, b)| a == b).count();
            let ends = source.module.get(..=shared).zip(import.get(..=shared));
            if let Some((from, to)) = ends.filter(|(_, to)| modules.contains(&to.join("::"))) {
                uses.entry(from.join("::")).or_default().insert(to.join("::"));
            }
        }
    }
    // What is left once the modules at the ends of chains are peeled off lies on a circle.
    loop {
        let before = uses.clone();
        for used in uses.values_mut() {
            used.retain(|module| before.contains_key(module));
        }
        uses.retain(|module, used| {
            !used.is_empty() && before.values().any(|it| it.contains(module))
        });
        if uses == before {
            break;
        }
    }
    assert!(uses.is_empty(), "{uses:#?}");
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
fn the_methods_of_a_type_are_in_three_files_at_most() {
    let block = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let mut files: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for source in sources() {
        for found in block.captures_iter(&source.code) {
            let name = format!("{}::{}", source.module[0], &found[1]);
            files.entry(name).or_default().insert(source.path.clone());
        }
    }
    assert!(files.len() > 50, "the types were not found");
    files.retain(|_, files| files.len() > 3);
    assert!(files.is_empty(), "{files:#?}");
}

#[test]
fn some_things_stay_in_their_own_places() {
    // Each pattern, and the paths of the files that may hold it.
    let rules = [
        (r"os::(unix|windows)|libc::|rustix::|windows_sys::", "unix|windows"),
        (r"(chrono|jiff)::", r"^host/clock\.rs$"),
        (r"Interrupts::listen", r"^host/(signals\.rs$|process/unix/guardian\.rs$)"),
        (
            r"\b(RunState|Journal)\b",
            r"^(engine|host|view|cli|run/coordinator|run/forge)/|^run/\w+\.rs$",
        ),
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
