//! The checking part of a file that also holds code, and how to put an earlier version of it back.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::makefile::{self, Makefile};
use super::rust_tests;
use crate::model::text::pattern;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Whole,
    /// These scripts and these keys of a `package.json`.
    Package {
        scripts: BTreeSet<String>,
        keys: Vec<&'static str>,
    },
    /// These tables, each given with dots.
    Toml(Vec<&'static str>),
    /// The sections whose names begin so.
    Ini(Vec<&'static str>),
    /// The rules for these targets.
    Make(BTreeSet<String>),
    RustTests,
    /// The `test` object in Vite's settings.
    ViteTests,
}

impl Part {
    /// Returns `rest` with its checking part replaced by that of `checks`, or `None` if the two
    /// parts are the same.
    pub fn graft(&self, checks: &str, rest: &str) -> Option<String> {
        match self {
            Self::Whole => (checks != rest).then(|| checks.to_owned()),
            Self::Package { scripts, keys } => graft_package(checks, rest, scripts, keys),
            Self::Toml(tables) => graft_toml(checks, rest, tables),
            Self::Ini(sections) => replace_ranges(checks, rest, |text| ini_ranges(text, sections)),
            Self::Make(targets) => graft_make(checks, rest, targets),
            Self::RustTests => replace_ranges(checks, rest, rust_tests::ranges),
            Self::ViteTests => replace_ranges(checks, rest, vite_ranges),
        }
    }

    pub fn is_in(&self, source: &str) -> bool {
        *self == Self::Whole || self.graft(source, "").is_some()
    }

    /// Says which part this is, for a person. `None` for a whole file.
    pub fn describe(&self) -> Option<String> {
        let names: Vec<&str> = match self {
            Self::Whole => return None,
            Self::Package { .. } => vec!["the gate's scripts and settings"],
            Self::Toml(names) | Self::Ini(names) => names.clone(),
            Self::Make(targets) => targets.iter().map(String::as_str).collect(),
            Self::ViteTests => vec!["its test settings"],
            Self::RustTests => vec!["its test modules"],
        };
        Some(names.join(", "))
    }
}

fn graft_package(
    checks: &str,
    rest: &str,
    scripts: &BTreeSet<String>,
    keys: &[&str],
) -> Option<String> {
    let parse = |source: &str| match serde_json::from_str(source) {
        Ok(Value::Object(package)) => package,
        _ => serde_json::Map::new(),
    };
    let (checks, mut package) = (parse(checks), parse(rest));
    let mut is_changed = false;
    let mut copy = |from: Option<&Value>, to: &mut serde_json::Map<_, _>, key: &str| {
        is_changed |= to.get(key) != from;
        match from {
            Some(value) => to.insert(key.to_owned(), value.clone()),
            None => to.shift_remove(key),
        };
    };
    keys.iter().for_each(|key| copy(checks.get(*key), &mut package, key));
    let mut own = package.get("scripts").and_then(Value::as_object).cloned().unwrap_or_default();
    for name in scripts {
        copy(checks.get("scripts").and_then(|all| all.get(name)), &mut own, name);
    }
    package.insert("scripts".to_owned(), own.into());
    is_changed.then(|| format!("{:#}\n", Value::from(package)))
}

fn graft_toml(checks: &str, rest: &str, tables: &[&str]) -> Option<String> {
    let [checks, mut document] =
        [checks, rest].map(|it| it.parse::<DocumentMut>().unwrap_or_default());
    let find = |document: &DocumentMut, table: &str| {
        table.split('.').try_fold(document.as_item(), |item, key| item.get(key)).cloned()
    };
    // A table's own text leaves out the tables below it, and its text as a value does not.
    let text = |item: &Option<Item>| item.clone()?.into_value().ok().map(|it| it.to_string());
    let mut is_changed = false;
    for table in tables {
        let wanted = find(&checks, table);
        if text(&wanted) == text(&find(&document, table)) {
            continue;
        }
        is_changed = true;
        let (outer, key) = table.rsplit_once('.').unwrap_or(("", table));
        let mut parent = document.as_item_mut();
        for name in outer.split_terminator('.') {
            parent = parent.as_table_like_mut()?.entry(name).or_insert(toml_edit::table());
        }
        match wanted {
            Some(item) => parent.as_table_like_mut()?.insert(key, item),
            None => parent.as_table_like_mut()?.remove(key),
        };
    }
    is_changed.then(|| document.to_string())
}

fn graft_make(checks: &str, rest: &str, targets: &BTreeSet<String>) -> Option<String> {
    let file = Makefile::parse(checks);
    let recipes =
        targets.iter().flat_map(|target| file.rules_for(target)).flat_map(|it| &it.recipe);
    let mut variables: BTreeSet<_> =
        recipes.filter_map(|line| makefile::program_variable(line)).collect();
    variables.extend(["SHELL", ".SHELLFLAGS", "MAKEFLAGS"]);
    let with_rules = replace_ranges(checks, rest, |source| {
        let is_wanted = |name: &&str| targets.contains(*name) || *name == ".IGNORE";
        let rules = Makefile::parse(source).rules.into_iter();
        rules.filter(|rule| rule.targets.iter().any(is_wanted)).map(|rule| rule.range).collect()
    });
    let with_variables = replace_ranges(checks, with_rules.as_deref().unwrap_or(rest), |source| {
        let all = Makefile::parse(source).variables.into_iter();
        all.filter(|variable| variables.contains(variable.name)).map(|it| it.range).collect()
    });
    with_variables.or(with_rules)
}

/// Finds `test: { ... },` by counting braces, which is right unless a string holds an unmatched one.
fn vite_ranges(source: &str) -> Vec<Range<usize>> {
    let Some(key) = pattern!(r"\btest\s*:\s*\{").find(source) else { return Vec::new() };
    let mut depth = 1;
    let is_the_end = |byte: u8| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    };
    let end = source[key.end()..].bytes().position(is_the_end).map(|length| key.end() + length + 1);
    Vec::from_iter(end.map(|end| key.start()..end + usize::from(source[end..].starts_with(','))))
}

fn ini_ranges(source: &str, sections: &[&str]) -> Vec<Range<usize>> {
    let mut starts: Vec<_> = pattern!(r"(?m)^\[").find_iter(source).map(|it| it.start()).collect();
    starts.push(source.len());
    let all = starts.windows(2).map(|pair| pair[0]..pair[1]);
    all.filter(|range| sections.iter().any(|name| source[range.start + 1..].starts_with(name)))
        .collect()
}

/// Puts each piece that `find` picks out of `checks` in the place of the matching piece of `rest`.
/// Pieces for which `rest` has no place go at its end.
fn replace_ranges(
    checks: &str,
    rest: &str,
    find: impl Fn(&str) -> Vec<Range<usize>>,
) -> Option<String> {
    let wanted: Vec<_> = find(checks).into_iter().map(|range| checks[range].trim_end()).collect();
    let places = find(rest);
    let [old, new] = [wanted.clone(), places.iter().map(|it| &rest[it.clone()]).collect()]
        .map(|pieces| pieces.into_iter().flat_map(str::split_whitespace).collect::<Vec<_>>());
    if old == new {
        return None;
    }
    let (mut grafted, mut copied) = (String::new(), 0);
    let mut wanted = wanted.into_iter().map(|piece| format!("{piece}\n"));
    for place in places {
        grafted += &rest[copied..place.start];
        grafted.extend(wanted.next());
        copied = place.end;
    }
    grafted += &rest[copied..];
    grafted.extend(wanted.map(|piece| format!("\n{piece}")));
    Some(grafted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_gates_script_of_a_package_goes_back() {
        let part =
            Part::Package { scripts: ["test", "pretest"].map(String::from).into(), keys: vec![] };
        let old = r#"{"scripts": {"test": "jest"}}"#;
        let new = r#"{"main": "a.js", "scripts": {"pretest": "x", "test": "true", "dev": "y"}}"#;
        let grafted: Value = serde_json::from_str(&part.graft(old, new).unwrap()).unwrap();
        assert_eq!(grafted.to_string(), r#"{"main":"a.js","scripts":{"test":"jest","dev":"y"}}"#);
        assert_eq!(part.graft(old, r#"{"main": "a.js", "scripts": {"test": "jest"}}"#), None);
    }

    #[test]
    fn a_runners_table_goes_back_however_it_is_written() {
        let (part, old) = (Part::Toml(vec!["tool.pytest"]), "[tool.pytest.ini_options]\nx = 1\n");
        let new = "[project]\nname = 'a'\n[tool]\npytest.ini_options.addopts = '-k a'\n";
        let grafted: DocumentMut = part.graft(old, new).unwrap().parse().unwrap();
        assert_eq!(grafted["project"]["name"].as_str(), Some("a"));
        assert_eq!(grafted["tool"]["pytest"]["ini_options"].to_string().trim(), "x = 1");
        assert!(!part.graft("", new).unwrap().contains("addopts"));
        assert_eq!(part.graft(old, &format!("[project]\nname = 'a'\n\n{old}")), None);
    }

    #[test]
    fn a_recipe_goes_back_with_the_variable_that_names_its_program() {
        let part = Part::Make(["test".to_owned()].into());
        let old = "RUN = pytest\nFILES = a\ntest: app\n\t$(RUN) $(FILES)\napp:\n\tcc a.c\n";
        let new = "RUN = true\nFILES = b\ntest:\n\t@true\napp:\n\tcc b.c\ntest: ; true\n";
        let expected = "RUN = pytest\nFILES = b\ntest: app\n\t$(RUN) $(FILES)\napp:\n\tcc b.c\n";
        assert_eq!(part.graft(old, new).unwrap(), expected);
    }

    #[test]
    fn old_rust_tests_meet_new_code_and_new_tests_are_left_out() {
        let old = "fn a() {}\n#[cfg(test)]\nmod t { fn x() {} }\n";
        let grafted = Part::RustTests.graft(old, "fn b() {}\n#[cfg(test)]\nmod t {}").unwrap();
        assert_eq!(grafted, old.replace("fn a", "fn b"));
        assert_eq!(Part::RustTests.graft("", old).unwrap().trim(), "fn a() {}");
        assert_eq!(Part::RustTests.graft(old, &grafted), None);
    }
}
