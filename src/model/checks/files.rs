//! Tells which files hold a gate's checks, and not the code that it checks.

use ignore::Match;
use ignore::gitignore::Gitignore;

use super::outline::{GateOutline, ReadFile};
use super::parts::Part;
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
    files: &'static [&'static str],
    /// Its tables in `pyproject.toml`, its sections in `setup.cfg`, and its keys in `package.json`.
    shared: [&'static [&'static str]; 3],
}

const fn tool(
    program: &'static str,
    files: &'static [&'static str],
    shared: [&'static [&'static str]; 3],
) -> ToolSettings {
    ToolSettings { program, files, shared }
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
    watched: Gitignore,
}

impl CheckFiles {
    /// `has_named_tests` marks a gate as one that runs tests, whatever its command looks like.
    /// `read` gives the files in the version whose checks are wanted.
    pub fn of(gate: &Gate, has_named_tests: bool, patterns: &[String], read: ReadFile) -> Self {
        let outline = GateOutline::of(&gate.run, read);
        let runs_tests = has_named_tests
            || gate.report.is_some()
            || outline.steps.iter().any(|step| step.runs_tests());
        let [chosen, watched] =
            [patterns, &gate.paths].map(|it| path_matcher(it).unwrap_or(Gitignore::empty()));
        Self { outline, runs_tests, chosen, watched }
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
        let steps = &self.outline.steps;
        let is_in_reach = steps.iter().any(|step| path.starts_with(&step.folder))
            || self.outline.package_scripts.contains_key(path);
        if !is_in_reach
            || pattern!(r"(^|/)(__pycache__|node_modules|\.pytest_cache)/").is_match(path)
        {
            return None;
        }
        let for_tests = pattern!(
            r"(^|/)(_*(fixtures?|snapshots?|goldens?|mocks)_*|test[_-]data)/|\.(snap|golden|bats|feature)$"
        );
        let may_be_a_test = self.runs_tests
            && (self.watched.is_empty()
                || self.watched.matched_path_or_any_parents(path, false).is_ignore());
        if may_be_a_test && (is_test_path(path) || for_tests.is_match(path)) {
            return Some((Role::Test, Part::Whole));
        }
        if may_be_a_test && path.ends_with(".rs") {
            return Some((Role::Test, Part::RustTests));
        }
        Some((Role::Script, self.settings_in(path)?))
    }

    fn settings_in(&self, path: &str) -> Option<Part> {
        let is_run = |tool: &&ToolSettings| match tool.program {
            "" => self.runs_tests,
            program => self.outline.steps.iter().any(|step| step.program == program),
        };
        let tools = || TOOLS.iter().filter(is_run);
        let shared = |kind: usize| tools().flat_map(|tool| tool.shared[kind]).copied().collect();
        match path.rsplit('/').next().unwrap_or(path) {
            "pyproject.toml" => Some(Part::Toml(shared(0))),
            "setup.cfg" => Some(Part::Ini(shared(1))),
            "Cargo.toml" if self.runs_tests => Some(Part::Toml(vec!["test"])),
            "package.json" => {
                let mut scripts = self.outline.workspace_scripts.clone();
                scripts
                    .extend(self.outline.package_scripts.get(path).into_iter().flatten().cloned());
                Some(Part::Package { scripts, keys: shared(2) })
            }
            name => {
                let mut known = tools().flat_map(|tool| tool.files);
                known.any(|start| name.starts_with(start)).then_some(Part::Whole)
            }
        }
    }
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
        let files = CheckFiles::of(&Gate::new("", command), false, &patterns, &|_| None);
        let all =
            ["api/app.py", "api/conftest.py", "api/ruff.toml", "web/__snapshots__/a", "pytest.ini"];
        all.into_iter().filter(|path| files.classify(path).is_some()).collect()
    }

    #[test]
    fn a_gates_check_files_follow_from_what_it_runs_and_where() {
        assert_eq!(checks("pytest", &[]), ["api/conftest.py", "web/__snapshots__/a", "pytest.ini"]);
        assert_eq!(checks("cd api && pytest", &[]), ["api/conftest.py"]);
        assert_eq!(checks("ruff check .", &[]), ["api/ruff.toml"]);
    }

    #[test]
    fn the_users_patterns_add_and_remove_files() {
        assert_eq!(checks("cd api && pytest", &["app.py", "!conftest.py"]), ["api/app.py"]);
    }
}
