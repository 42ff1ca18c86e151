//! Tells which files hold a gate's checks, and not the code that it checks.

use std::collections::BTreeSet;

use ignore::Match;
use ignore::gitignore::Gitignore;

use super::outline::{GateOutline, ReadFile, Step, path_in};
use super::parts::Part;
use super::results::GateOutcome;
use super::runners::Runner;
use super::rust_tests;
use crate::model::analysis::test_files::is_test_path;
use crate::model::settings::Gate;
use crate::model::text::{path_matcher, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A test, or data for one.
    Test,
    /// The gate's own script, or the settings of a program that it runs.
    Script,
}

/// Where one program's settings are.
struct ToolSettings {
    program: &'static str,
    /// How the names of its own files begin.
    files: Names,
    /// Its tables, sections and keys in the files that it shares with other programs.
    in_pyproject: Names,
    in_setup_cfg: Names,
    in_package_json: Names,
}

type Names = &'static [&'static str];

const fn tool(program: &'static str, files: Names, shared: [Names; 3]) -> ToolSettings {
    let [in_pyproject, in_setup_cfg, in_package_json] = shared;
    ToolSettings { program, files, in_pyproject, in_setup_cfg, in_package_json }
}

/// The first entry holds for every gate that runs tests, whichever program it runs.
#[rustfmt::skip]
const TOOLS: [ToolSettings; 10] = [
    tool("", &[
        "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", ".coveragerc",
        "jest.config.", "jest.setup.", "vitest.config.", "vitest.setup.", "vitest.workspace.",
        "setupTests.", ".mocharc", ".nycrc", ".c8rc", "playwright.config.", "nextest.toml", ".rspec",
        "phpunit.xml",
    ], [&["tool.pytest", "tool.coverage"], &["tool:pytest", "coverage:"], &["jest", "mocha", "ava", "nyc", "c8"]]),
    tool("ruff", &["ruff.toml", ".ruff.toml"], [&["tool.ruff"], &[], &[]]),
    tool("mypy", &["mypy.ini", ".mypy.ini"], [&["tool.mypy"], &["mypy"], &[]]),
    tool("pyright", &["pyrightconfig.json"], [&["tool.pyright"], &[], &[]]),
    tool("flake8", &[".flake8"], [&[], &["flake8"], &[]]),
    tool("pylint", &[".pylintrc"], [&["tool.pylint"], &[], &[]]),
    tool("eslint", &["eslint.config.", ".eslintrc", ".eslintignore"], [&[], &[], &["eslintConfig"]]),
    tool("biome", &["biome.json"], [&[], &[], &[]]),
    tool("tsc", &["tsconfig."], [&[], &[], &[]]),
    tool("golangci-lint", &[".golangci."], [&[], &[], &[]]),
];

pub struct CheckFiles {
    outline: GateOutline,
    runs_tests: bool,
    /// The user's `check_files`.
    chosen: Gitignore,
    /// The gate's `paths`.
    watched: Vec<String>,
    /// The files that the runner's results or settings name, whatever they are called.
    named_files: BTreeSet<String>,
}

impl CheckFiles {
    /// `outcome` is that of a run of the gate, if one is known. `read` gives the files in the
    /// version whose checks are wanted.
    pub fn of(
        gate: &Gate,
        outcome: Option<&GateOutcome>,
        patterns: &[String],
        read: ReadFile,
    ) -> Self {
        let outline = GateOutline::of(&gate.run, read);
        let runs_tests = outcome.is_some_and(GateOutcome::has_named_tests)
            || gate.report.is_some()
            || outline.steps.iter().any(|step| step.runs_tests());
        let mut named_files = setup_files(&outline, read);
        for test in outcome.into_iter().flat_map(|outcome| outcome.with_status(|_| true)) {
            // A doctest's file is code, and its name does not begin like a test's.
            let file = pattern!(r"^([^:]+\.py)::[tT]est").captures(test);
            for step in &outline.steps {
                named_files
                    .extend(file.as_ref().map(|file| format!("{}{}", step.folder, &file[1])));
            }
        }
        let chosen = path_matcher(patterns).unwrap_or(Gitignore::empty());
        Self { outline, runs_tests, named_files, chosen, watched: gate.paths.clone() }
    }

    pub fn has_known_runner(&self) -> bool {
        self.outline.steps.iter().any(|step| step.runner().is_some())
    }

    /// Whether the gate runs a script, a package script or a make recipe of the project's.
    pub fn has_own_script(&self) -> bool {
        let outline = &self.outline;
        !outline.scripts.is_empty()
            || !outline.package_scripts.is_empty()
            || !outline.make_targets.is_empty()
    }

    pub fn runs_tests(&self) -> bool {
        self.runs_tests
    }

    /// Returns `None` for a file that holds none of this gate's checks.
    pub fn classify(&self, path: &str) -> Option<(Role, Part)> {
        let is_script = self.outline.scripts.contains(path);
        match self.chosen.matched_path_or_any_parents(path, false) {
            Match::Whitelist(_) => return None,
            Match::Ignore(_) if !is_script => return Some((Role::Test, Part::Whole)),
            _ if is_script => return Some((Role::Script, Part::Whole)),
            _ => {}
        }
        if let Some(targets) = self.outline.make_targets.get(path) {
            return Some((Role::Script, Part::Make(targets.clone())));
        }
        if self.named_files.contains(path) {
            return Some((Role::Test, Part::Whole));
        }
        if !self.is_in_reach(path)
            || pattern!(r"(^|/)(__pycache__|node_modules|\.pytest_cache)/").is_match(path)
        {
            return None;
        }
        let for_tests = pattern!(
            r"(^|/)(_*(fixtures?|snapshots?|goldens?|mocks)_*|test[_-]data|expected)/|(^|/)expected[^/]*\.(txt|out|json|csv|html|xml)$|\.(snap|golden|expected|bats|feature)$"
        );
        let may_be_a_test = self.runs_tests && !self.is_another_packages(path);
        if may_be_a_test && (is_test_path(path) || for_tests.is_match(path)) {
            return Some((Role::Test, Part::Whole));
        }
        if may_be_a_test && path.ends_with(".rs") {
            return Some((Role::Test, Part::RustTests));
        }
        Some((Role::Script, self.settings_in(path)?))
    }

    /// As [`Self::classify`], but also finds a Rust test module that has a file of its own.
    pub fn classify_reading(&self, path: &str, read: ReadFile) -> Option<(Role, Part)> {
        match self.classify(path)? {
            (role, Part::RustTests) if rust_tests::is_test_module(path, read) => {
                Some((role, Part::Whole))
            }
            other => Some(other),
        }
    }

    /// A command reaches all below the folder that it runs in, and what the folders above that share.
    fn is_in_reach(&self, path: &str) -> bool {
        let shared = pattern!(r"^(.*?/)??(conftest\.py|pytest\.ini|(fixtures?|test[_-]?data)/.*)$");
        let sharing_folder =
            shared.captures(path).map(|found| found.get(1).map_or("", |it| it.as_str()));
        let reaches = |step: &Step| {
            path.starts_with(&step.folder)
                || sharing_folder.is_some_and(|above| step.folder.starts_with(above))
        };
        self.outline.steps.iter().any(reaches) || self.outline.package_scripts.contains_key(path)
    }

    /// Whether the file is under a top folder that the gate's `paths` leave out, and that is not
    /// one of tests.
    fn is_another_packages(&self, path: &str) -> bool {
        let Some((top, _)) = path.split_once('/') else { return false };
        let may_match = |pattern: &String| {
            let first = pattern.trim_start_matches(['.', '/']).split_once('/').map(|parts| parts.0);
            first.map_or(pattern == top || pattern.contains('*'), |it| {
                it == top || it.contains(['*', '{'])
            })
        };
        let is_shared = is_test_path(&format!("{top}/")) || top.starts_with("fixture");
        !self.watched.is_empty() && !is_shared && !self.watched.iter().any(may_match)
    }

    fn settings_in(&self, path: &str) -> Option<Part> {
        let is_run = |tool: &&ToolSettings| match tool.program {
            "" => self.runs_tests,
            program => self.outline.steps.iter().any(|step| step.program == program),
        };
        let tools = || TOOLS.iter().filter(is_run);
        let shared = |part: fn(&ToolSettings) -> Names| tools().flat_map(part).copied().collect();
        let runs_vitest = self.outline.steps.iter().any(|step| step.program == "vitest");
        match path.rsplit('/').next().unwrap_or(path) {
            "pyproject.toml" => Some(Part::Toml(shared(|tool| tool.in_pyproject))),
            "setup.cfg" => Some(Part::Ini(shared(|tool| tool.in_setup_cfg))),
            "Cargo.toml" if self.runs_tests => Some(Part::Toml(vec!["test"])),
            "package.json" => {
                let mut scripts = self.outline.workspace_scripts.clone();
                scripts
                    .extend(self.outline.package_scripts.get(path).into_iter().flatten().cloned());
                Some(Part::Package { scripts, keys: shared(|tool| tool.in_package_json) })
            }
            name if runs_vitest && name.starts_with("vite.config.") => Some(Part::ViteTests),
            name => {
                let mut known = tools().flat_map(|tool| tool.files);
                known.any(|start| name.starts_with(start)).then_some(Part::Whole)
            }
        }
    }
}

/// The files that jest's or vitest's settings have it load before each test.
fn setup_files(outline: &GateOutline, read: ReadFile) -> BTreeSet<String> {
    let list = pattern!(r#"(?:setupFiles\w*|globalSetup)["']?\s*:\s*(\[[^\]]*\]|["'][^"']+["'])"#);
    let mut found = BTreeSet::new();
    for step in
        outline.steps.iter().filter(|it| matches!(it.runner(), Some(Runner::Jest | Runner::Vitest)))
    {
        let stems = ["jest.config", "vitest.config", "vite.config"];
        let names = stems
            .iter()
            .flat_map(|stem| ["js", "ts", "mjs", "mts", "cjs"].map(|end| format!("{stem}.{end}")));
        for settings in names
            .chain(["package.json".to_owned()])
            .filter_map(|it| read(&path_in(&step.folder, &it)))
        {
            for files in list.captures_iter(&settings) {
                let quoted = files[1].split(['"', '\'']).skip(1).step_by(2);
                found.extend(
                    quoted.map(|name| path_in(&step.folder, name.trim_start_matches("<rootDir>/"))),
                );
            }
        }
    }
    found
}

/// Whether this is a file of tests, and not one of data that tests read or write.
pub fn is_test_source(path: &str) -> bool {
    let source = pattern!(
        r"\.(py|rs|go|[cm]?[jt]sx?|java|kt|cs|fs|rb|php|sh|bats|c|cc|cpp|swift|exs|lua|t)$"
    );
    is_test_path(path) && source.is_match(path) && !path.ends_with("__init__.py")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(command: &str, patterns: &[&str]) -> Vec<&'static str> {
        let patterns: Vec<_> = patterns.iter().map(|pattern| (*pattern).to_owned()).collect();
        let files = CheckFiles::of(&Gate::new("", command), None, &patterns, &|_| None);
        let all =
            ["api/app.py", "api/conftest.py", "api/ruff.toml", "web/__snapshots__/a", "pytest.ini"];
        all.into_iter().filter(|path| files.classify(path).is_some()).collect()
    }

    #[test]
    fn a_gates_check_files_follow_from_what_it_runs_and_where() {
        assert_eq!(checks("pytest", &[]), ["api/conftest.py", "web/__snapshots__/a", "pytest.ini"]);
        assert_eq!(checks("cd api && pytest", &[]), ["api/conftest.py", "pytest.ini"]);
        assert_eq!(checks("ruff check .", &[]), ["api/ruff.toml"]);
    }

    #[test]
    fn the_users_patterns_add_and_remove_files() {
        assert_eq!(
            checks("cd api && pytest", &["app.py", "!conftest.py"]),
            ["api/app.py", "pytest.ini"]
        );
    }

    #[test]
    fn a_gates_paths_leave_out_only_the_tests_of_other_packages() {
        let gate = Gate { paths: vec!["api/src/**".to_owned()], ..Gate::new("", "pytest") };
        let files = CheckFiles::of(&gate, None, &[], &|_| None);
        let is_a_check = ["tests/a.py", "api/tests/a.py", "web/a.test.js"]
            .map(|it| files.classify(it).is_some());
        assert_eq!(is_a_check, [true, true, false]);
    }

    #[test]
    fn files_with_unusual_names_are_found_through_results_settings_and_modules() {
        let mut results = crate::model::checks::TestResults::default();
        for test in ["checks/acceptance.py::test_a", "shop.py::shop.total"] {
            results.add(test, crate::model::checks::TestStatus::Passed);
        }
        let outcome =
            GateOutcome { name: String::new(), exited_with_zero: true, results: Some(results) };
        let read = |path: &str| match path {
            "vite.config.js" => Some("test: { setupFiles: ['./src/setup.js'] }".to_owned()),
            "src/lib.rs" => Some("#[cfg(test)]\nmod checks;\nmod shop;".to_owned()),
            _ => None,
        };
        let files = CheckFiles::of(&Gate::new("", "pytest && vitest"), Some(&outcome), &[], &read);
        let is_whole =
            |path| files.classify_reading(path, &read) == Some((Role::Test, Part::Whole));
        assert!(
            ["checks/acceptance.py", "src/setup.js", "src/checks.rs"].into_iter().all(is_whole)
        );
        assert!(!["shop.py", "src/shop.rs"].into_iter().any(is_whole));
    }
}
