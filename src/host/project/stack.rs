//! Finds the checks that a project's own stack provides.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::packages;
use crate::host::files;
use crate::host::process::CommandSpec;
use crate::model::plan::stories::PlanMetadata;
use crate::model::settings::{Gate, Settings};
use crate::model::text::{self, pattern};

/// The package scripts and make targets that check something, in the order in which they run.
const SCRIPTS: [&str; 6] = ["typecheck", "type-check", "check", "lint", "build", "test"];
const PYTEST_FOUND_NO_TESTS: i32 = 5;
/// On Windows, `python3` is often only a link to the Microsoft Store.
const PYTHONS: [&str; 2] = if cfg!(windows) { ["python", "py"] } else { ["python", "python3"] };

/// Returns the path of a program that is run from a folder, if it is installed.
type Locate<'a> = &'a dyn Fn(&Path, &str) -> Option<PathBuf>;
type LocateHere<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// A gate's name says what it checks, and outlasts a change of tool.
    pub gates: Vec<Gate>,
    /// The gates that cannot run, each with the tool that is not installed.
    pub skipped: Vec<(Gate, String)>,
}

impl Found {
    pub fn notices(&self) -> Vec<String> {
        let notice = |(gate, tool): &(Gate, String)| {
            format!("the check `{}` is skipped, because {tool} is not installed", gate.run)
        };
        self.skipped.iter().map(notice).collect()
    }

    fn add(&mut self, gate: Gate, tool: String, is_installed: bool) {
        if is_installed {
            self.gates.push(gate);
        } else {
            self.skipped.push((gate, tool));
        }
    }
}

pub fn find(root: &Path) -> Found {
    find_with(root, &locate)
}

fn locate(root: &Path, tool: &str) -> Option<PathBuf> {
    which::which_in(tool, std::env::var_os("PATH"), root).ok()
}

/// The command that runs a gate. A gate that Ralph found itself gets the variables that it needs to
/// run unattended; the user's own gates run as they were written.
pub fn gate_program(gate: &Gate, root: &Path, settings: &Settings) -> CommandSpec {
    let mut program = CommandSpec::shell(&gate.run, root);
    program.set("NO_COLOR", "1");
    if !is_found(gate, root, settings) {
        return program;
    }
    // Some test runners watch for ever without `CI`. With it, some bundlers fail on a warning.
    if !gate.name.ends_with("package build") {
        program.set("CI", "true");
    }
    if gate.run == "pytest" || gate.run.ends_with("&& pytest") {
        // This does what `python -m pytest` would, had a Python with pytest been found.
        let mut folders = vec![
            root.join(gate.name.rsplit_once(": ").map_or("", |it| it.0)).components().collect(),
        ];
        if let Some(inherited) = std::env::var_os("PYTHONPATH") {
            folders.extend(std::env::split_paths(&inherited));
        }
        if let Ok(path) = std::env::join_paths(folders) {
            program.set("PYTHONPATH", path);
        }
    }
    program
}

/// Whether a gate that exited with this code is green.
///
/// A pytest gate that Ralph found passes if it collects nothing, since Ralph went only by the names
/// of files. Once the last such file is deleted the gate is no longer found, and that is red.
pub fn gate_passes(gate: &Gate, exit_code: i32, root: &Path, settings: &Settings) -> bool {
    match exit_code {
        0 => true,
        PYTEST_FOUND_NO_TESTS => gate.name.ends_with("pytest") && is_found(gate, root, settings),
        _ => false,
    }
}

fn is_found(gate: &Gate, root: &Path, settings: &Settings) -> bool {
    settings.gates.is_none() && find(root).gates.contains(gate)
}

/// The project's language, judged by its manifest files.
pub fn kind(root: &Path) -> Option<&'static str> {
    let marks = [
        ("Cargo.toml", "rust"),
        ("go.mod", "go"),
        ("package.json", "node"),
        ("pyproject.toml", "python"),
        ("requirements.txt", "python"),
        ("pom.xml", "java"),
    ];
    marks.into_iter().find(|(name, _)| root.join(name).exists()).map(|(_, kind)| kind)
}

/// The gates that a plan of stories names.
pub fn in_plan(root: &Path, about: &PlanMetadata) -> Found {
    let mut found = Found { gates: about.gates.clone(), skipped: Vec::new() };
    for gate in about.possible_gates.iter().cloned() {
        let tool =
            gate.run.split(' ').find(|word| !word.contains('=')).unwrap_or_default().to_owned();
        let is_installed = tool == "cd" || locate(root, &tool).is_some();
        found.add(gate, tool, is_installed);
    }
    found
}

fn find_with(root: &Path, locate: Locate) -> Found {
    let mut found = Found::default();
    let at_root = Stack::at(root).checks(&|tool| locate(root, tool));
    for (name, run) in at_root.concat() {
        let tool = tool_of(&run);
        let is_installed = locate(root, &tool).is_some();
        found.add(Gate::new(name, run), tool, is_installed);
    }
    // Tests at the root are taken to cover the packages of their kind, and a Makefile's to cover all.
    let has_tests = |checks: &Checks| {
        checks.iter().any(|(name, _)| name.ends_with("test") || name == "gradle check")
    };
    if at_root.last().is_some_and(has_tests) {
        return found;
    }
    for package in packages::find(root) {
        let folder = root.join(&package);
        let kinds =
            Stack::at(&folder).checks(&|tool| locate(&folder, tool)).into_iter().zip(&at_root);
        for (name, run) in kinds.filter(|(_, at_root)| !has_tests(at_root)).flat_map(|it| it.0) {
            let tool = tool_of(&run);
            let is_installed = locate(&folder, &tool).is_some();
            let gate = Gate::new(
                format!("{package}: {name}"),
                format!("cd {} && {run}", packages::in_shell(&package)),
            );
            found.add(gate, tool, is_installed);
        }
    }
    found
}

fn tool_of(command: &str) -> String {
    command.split(' ').next().unwrap_or_default().to_owned()
}

struct Stack<'a> {
    root: &'a Path,
    names: Vec<String>,
}

/// Each check's name and command.
type Checks = Vec<(String, String)>;

impl<'a> Stack<'a> {
    fn at(root: &'a Path) -> Self {
        Self { root, names: files::entries(root).iter().map(|path| files::name_of(path)).collect() }
    }

    /// The checks of each kind of project. A Makefile's are the last.
    fn checks(&self, locate: LocateHere) -> Vec<Checks> {
        let mut kinds = self.compiled();
        kinds.extend([self.dotnet(), self.node(), self.python(locate), self.make()]);
        kinds
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|present| present == name)
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    fn read(&self, name: &str) -> String {
        if !self.has(name) {
            return String::new();
        }
        text::decode(
            &files::read_up_to(&self.root.join(name), 4).ok().flatten().unwrap_or_default(),
        )
    }

    /// The project's own wrapper script, or else the tool itself.
    fn wrapper(&self, script: &str, windows_ending: &str, tool: &str) -> String {
        let (folder, ending) = if cfg!(windows) { (".\\", windows_ending) } else { ("./", "") };
        let file = format!("{script}{ending}");
        if self.has(&file) { format!("{folder}{file}") } else { tool.to_owned() }
    }

    fn compiled(&self) -> Vec<Checks> {
        let gradle = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
        let workspace =
            if self.read("Cargo.toml").contains("[workspace") { " --workspace" } else { "" };
        let maven = self.wrapper("mvnw", ".cmd", "mvn") + " -B test";
        let gradle_check = self.wrapper("gradlew", ".bat", "gradle") + " check";
        let checks = [
            (self.has("Cargo.toml"), "cargo test", format!("cargo test{workspace}")),
            (self.has("go.mod"), "go test", "go test ./...".to_owned()),
            (self.has("pom.xml"), "maven test", maven),
            (self.has_any(&gradle), "gradle check", gradle_check),
        ];
        let kind = |(applies, name, run): (bool, &str, String)| {
            if applies { vec![(name.to_owned(), run)] } else { Vec::new() }
        };
        checks.map(kind).into()
    }

    fn dotnet(&self) -> Checks {
        let ending_in = |endings: &[&str]| {
            self.names.iter().find(|name| endings.iter().any(|ending| name.ends_with(ending)))
        };
        let (file, flag) =
            match (ending_in(&[".sln", ".slnx"]), ending_in(&[".csproj", ".fsproj", ".vbproj"])) {
                (Some(solution), _) => (solution, "--solution"),
                (None, Some(project)) => (project, "--project"),
                (None, None) => return Vec::new(),
            };
        let file = if file.contains(' ') { format!("\"{file}\"") } else { file.clone() };
        let flag =
            if self.uses_dotnet_testing_platform() { format!("{flag} ") } else { String::new() };
        let test = format!("dotnet test {flag}{file}");
        // `dotnet test` builds only the test projects, and what they refer to.
        let build = format!("dotnet build {file}");
        vec![("dotnet build".to_owned(), build), ("dotnet test".to_owned(), test)]
    }

    /// Whether the nearest `global.json` chooses .NET 10's test runner, which takes a file only after a flag.
    fn uses_dotnet_testing_platform(&self) -> bool {
        let read = |folder: &Path| files::read_up_to(&folder.join("global.json"), 1).ok().flatten();
        let nearest = self.root.ancestors().find_map(read).unwrap_or_default();
        pattern!(r#"(?i)"runner"\s*:\s*"Microsoft\.Testing\.Platform""#)
            .is_match(&text::decode(&nearest))
    }

    fn node(&self) -> Checks {
        let package: serde_json::Value =
            serde_json::from_str(&self.read("package.json")).unwrap_or_default();
        let declared =
            package["packageManager"].as_str().and_then(|pinned| pinned.split('@').next());
        let locks = [
            ("pnpm", "pnpm-lock.yaml"),
            ("yarn", "yarn.lock"),
            ("bun", "bun.lock"),
            ("bun", "bun.lockb"),
            ("npm", "package-lock.json"),
        ];
        let declared = locks.iter().find(|(tool, _)| declared == Some(tool));
        let locked = locks.iter().find(|(_, lock)| self.has(lock));
        let manager = declared.or(locked).map_or("npm", |(tool, _)| tool);
        let mut checks = Vec::new();
        for script in SCRIPTS {
            let Some(run) = package["scripts"][script].as_str() else { continue };
            // `npm init` writes a test script that only fails, and a watcher never ends.
            if run.contains("no test specified") || pattern!(r"--watch(All)?( |$)").is_match(run) {
                continue;
            }
            let verb = if script == "test" && manager != "bun" { "" } else { "run " };
            let mut command = format!("{manager} {verb}{script}");
            // `ralph init` and `ralph-import` copy this command into the user's own gates, which
            // run without `CI`. Create React App's runner would then watch for ever.
            let watches = pattern!(r"(?:react-scripts|craco|react-app-rewired) test[^&|;]*$");
            if watches.is_match(run) && !run.contains("--watchAll") {
                command +=
                    if manager == "npm" { " -- --watchAll=false" } else { " --watchAll=false" };
            }
            checks.push((format!("package {script}"), command));
        }
        checks
    }

    fn python(&self, locate: LocateHere) -> Checks {
        let is_python = self.has_any(&["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini"])
            || self.has_any(&["requirements.txt", "manage.py"]);
        // A script with its tests beside it, or in `tests/`, has no file that describes a project.
        let is_a_test = |name: &&String| name.starts_with("test_") && name.ends_with(".py");
        let uses_pytest = pattern!(r"(?m)^(def test_|import pytest|class Test\w*:)");
        let has_loose_tests = |stack: &Stack| {
            stack.names.iter().filter(is_a_test).any(|name| uses_pytest.is_match(&stack.read(name)))
        };
        let is_a_folder_of_tests =
            |name: &str| self.has(name) && has_loose_tests(&Stack::at(&self.root.join(name)));
        if !is_python
            && !has_loose_tests(self)
            && !["tests", "test"].into_iter().any(is_a_folder_of_tests)
        {
            return self.unittest(locate);
        }
        let mut checks = Vec::new();
        if self.read("pyproject.toml").contains("[tool.ruff") || self.has("ruff.toml") {
            let ruff = self.python_tool("ruff", locate).unwrap_or("ruff".to_owned());
            checks.push(("ruff".to_owned(), format!("{ruff} check .")));
        }
        let is_django = self.read("manage.py").contains("django");
        let for_pytest = |stem: &str| stem.starts_with("test_") || stem.ends_with("_test");
        if (!is_django || self.mentions_pytest()) && has_python_file(self.root, for_pytest) {
            let pytest = self.pytest(locate);
            let lacks_pytest = pytest == "pytest" && locate("pytest").is_none();
            if lacks_pytest
                && !self.mentions_pytest()
                && let Some(unittest) = self.unittest(locate).pop()
            {
                checks.push(unittest);
            } else {
                checks.push(("pytest".to_owned(), pytest));
            }
        } else if is_django && has_python_file(self.root, |stem| stem.starts_with("test")) {
            let python = self.interpreter(locate);
            checks.push(("django test".to_owned(), format!("{python} manage.py test --noinput")));
        }
        checks
    }

    /// The check for tests that need only Python's own runner, in `tests/`, `test/` or at the top.
    fn unittest(&self, locate: LocateHere) -> Checks {
        let has_cases = |stack: &Stack| {
            let is_a_test = |name: &&String| name.starts_with("test") && name.ends_with(".py");
            let defines_a_case = pattern!(r"(?m-u)^class \w+\([\w.]*TestCase\)");
            let uses_unittest =
                |text: &str| text.contains("unittest") && defines_a_case.is_match(text);
            stack.names.iter().filter(is_a_test).any(|name| uses_unittest(&stack.read(name)))
        };
        let folders = ["tests", "test"].into_iter().filter(|name| self.has(name));
        let paths: Vec<_> = folders.map(|name| (name, self.root.join(name))).collect();
        let mut folders = paths.iter().map(|(name, path)| (name, Stack::at(path)));
        let arguments = match folders.find(|(_, folder)| has_cases(folder)) {
            // By itself, unittest looks only into packages.
            Some((name, folder)) if !folder.has("__init__.py") => format!(" discover -s {name}"),
            None if !has_cases(self) => return Vec::new(),
            _ => String::new(),
        };
        let command = format!("{} -m unittest{arguments}", self.interpreter(locate));
        vec![("unittest".to_owned(), command)]
    }

    fn interpreter(&self, locate: LocateHere) -> String {
        let on_path = PYTHONS.into_iter().find(|python| locate(python).is_some());
        self.python_tool("python", locate).unwrap_or(on_path.unwrap_or("python").to_owned())
    }

    fn mentions_pytest(&self) -> bool {
        let describes_project = |name: &&String| {
            matches!(name.as_str(), "pyproject.toml" | "setup.cfg" | "tox.ini")
                || name.starts_with("requirements")
        };
        let mut manifests = self.names.iter().filter(describes_project);
        self.has_any(&["pytest.ini", "conftest.py"])
            || manifests.any(|name| self.read(name).contains("pytest"))
    }

    /// The command for a tool in the project's own Python environment, if there is one that has it.
    fn python_tool(&self, tool: &str, locate: LocateHere) -> Option<String> {
        if self.has("uv.lock") || self.read("pyproject.toml").contains("[tool.uv") {
            return Some(format!("uv run {tool}"));
        }
        if self.has("poetry.lock") {
            return Some(format!("poetry run {tool}"));
        }
        let in_folder = |folder| {
            // Claude Code's PowerShell tool can be allowed a relative path only if it begins with `.\`.
            if cfg!(windows) {
                format!(r".\{folder}\Scripts\{tool}")
            } else {
                format!("{folder}/bin/{tool}")
            }
        };
        [".venv", "venv"].map(in_folder).into_iter().find(|path| locate(path).is_some())
    }

    /// `python -m pytest` lets tests import from the project's root, which bare `pytest` does not.
    fn pytest(&self, locate: LocateHere) -> String {
        if let Some(own) = self.python_tool("pytest", locate) {
            return format!("{}python -m pytest", own.trim_end_matches("pytest"));
        }
        let has_pytest = |python: &&str| match (locate(python), locate("pytest")) {
            (Some(python), Some(pytest)) => is_installed_for(&pytest, &python),
            _ => false,
        };
        match PYTHONS.into_iter().find(has_pytest) {
            Some(python) => format!("{python} -m pytest"),
            None => "pytest".to_owned(),
        }
    }

    fn make(&self) -> Checks {
        let makefile =
            ["GNUmakefile", "makefile", "Makefile"].map(|name| self.read(name)).join("\n");
        let defines = |target: &&str| {
            let lines = makefile.lines().filter(|line| !line.starts_with(['\t', '#']));
            let rules = lines.filter_map(|line| line.split_once(':'));
            rules.filter(|(_, rest)| !rest.starts_with('=')).any(|(targets, _)| {
                !targets.contains('=') && targets.split_whitespace().any(|name| name == *target)
            })
        };
        let targets = ["lint", "check", "test"].into_iter().filter(defines);
        targets.map(|target| (format!("make {target}"), format!("make {target}"))).collect()
    }
}

/// Whether a tool belongs to this Python, and not to an environment of its own such as pipx makes.
fn is_installed_for(tool: &Path, python: &Path) -> bool {
    let mut start = Vec::new();
    if std::fs::File::open(tool).and_then(|file| file.take(512).read_to_end(&mut start)).is_err() {
        return false;
    }
    let start = String::from_utf8_lossy(&start);
    if let Some(interpreter) = pattern!(r"^#!(/\S*/python[0-9.]*)\s").captures(&start) {
        return Path::new(&interpreter[1]).parent() == python.parent();
    }
    // A pyenv shim is in its Python's folder. On Windows, tools are in `Scripts` below that.
    let Some(folder) = python.parent() else { return false };
    tool.parent() == Some(folder) || tool.parent() == Some(&folder.join("Scripts"))
}

/// `is_wanted` is given each Python file's name, without its ending.
fn has_python_file(root: &Path, is_wanted: impl Fn(&str) -> bool) -> bool {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.parents(false)
        .require_git(false)
        .max_depth(Some(5))
        .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some("node_modules" | "venv")));
    walk.build().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy();
        name.strip_suffix(".py").is_some_and(&is_wanted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(project: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in project {
            assert!(files::create(&root.path().join(name), text.as_bytes()).unwrap());
        }
        root
    }

    fn found(project: &[(&str, &str)], is_installed: fn(&str) -> bool) -> Found {
        find_with(folder_with(project).path(), &|_, tool| is_installed(tool).then(PathBuf::new))
    }

    fn commands(project: &[(&str, &str)]) -> Vec<String> {
        let gates = found(project, |tool| !tool.contains("venv")).gates;
        gates.into_iter().map(|gate| gate.run).collect()
    }

    #[test]
    fn each_stack_gives_its_checks() {
        let scripts = r#"{"scripts": {"test": "vitest", "lint": "eslint .", "dev": "vite"}}"#;
        let package = ("package.json", scripts);
        let (pyproject, test) = (("pyproject.toml", "[tool.ruff]"), ("tests/test_a.py", ""));
        assert_eq!(commands(&[("Cargo.toml", "")]), ["cargo test"]);
        assert_eq!(commands(&[package]), ["npm run lint", "npm test"]);
        assert_eq!(commands(&[package, ("pnpm-lock.yaml", "")]), ["pnpm run lint", "pnpm test"]);
        assert_eq!(commands(&[package, ("yarn.lock", "")]), ["yarn run lint", "yarn test"]);
        assert_eq!(commands(&[package, ("bun.lock", "")]), ["bun run lint", "bun run test"]);
        assert_eq!(commands(&[("test_wc.py", "def test_words(): pass")]), ["pytest"]);
        assert_eq!(commands(&[pyproject, test]), ["ruff check .", "pytest"]);
        let with_uv = commands(&[pyproject, test, ("uv.lock", "")]);
        assert_eq!(with_uv, ["uv run ruff check .", "uv run python -m pytest"]);
        assert_eq!(commands(&[("go.mod", ""), ("pom.xml", "")]), ["go test ./...", "mvn -B test"]);
        let mixed = commands(&[("build.gradle.kts", ""), ("A.csproj", ""), ("A.sln", "")]);
        assert_eq!(mixed, ["gradle check", "dotnet build A.sln", "dotnet test A.sln"]);
        let makefile = ("Makefile", "lint := x\nall test: a\n\techo check: b\n");
        assert_eq!(commands(&[makefile]), ["make test"]);
    }

    #[test]
    fn a_monorepos_packages_have_gates_unless_the_root_covers_them() {
        let package = r#"{"scripts": {"test": "jest"}}"#;
        let mut project = vec![
            ("apps/web/package.json", package),
            ("api/Cargo.toml", "[workspace]"),
            ("api/core/Cargo.toml", ""),
            ("examples/shop/package.json", package),
            ("tests/fixtures/go.mod", ""),
            ("third_party/zlib/Cargo.toml", ""),
            ("a;b/go.mod", ""),
        ];
        let web = format!("cd apps{}web && npm test", std::path::MAIN_SEPARATOR);
        assert_eq!(commands(&project), ["cd api && cargo test --workspace", &web]);
        project.push(("package.json", package));
        assert_eq!(commands(&project), ["npm test", "cd api && cargo test --workspace"]);
        project.push(("Makefile", "test:\n"));
        assert_eq!(commands(&project), ["npm test", "make test"]);
        assert_eq!(commands(&[("tests/test_a.py", "def test_a(): pass")]), ["pytest"]);
    }

    #[test]
    fn a_check_that_could_never_pass_is_not_a_gate() {
        let fresh = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1", "build": "tsc --watch"}}"#;
        assert_eq!(commands(&[("package.json", fresh), ("pyproject.toml", "")]), [""; 0]);
    }

    #[test]
    fn a_missing_tool_is_skipped_by_name() {
        let found = found(&[("go.mod", "")], |_| false);
        assert_eq!((found.gates.len(), &*found.skipped[0].1), (0, "go"));
    }

    #[test]
    fn dotnet_10s_runner_gets_the_file_after_a_flag() {
        let runner = ("global.json", r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#);
        assert_eq!(commands(&[runner, ("A.slnx", "")])[1], "dotnet test --solution A.slnx");
        assert_eq!(
            commands(&[runner, ("My App.csproj", "")]),
            [r#"dotnet build "My App.csproj""#, r#"dotnet test --project "My App.csproj""#]
        );
    }

    #[test]
    fn create_react_apps_runner_is_told_not_to_watch() {
        let package =
            ("package.json", r#"{"scripts": {"test": "react-scripts test --env=jsdom"}}"#);
        assert_eq!(commands(&[package]), ["npm test -- --watchAll=false"]);
        assert_eq!(commands(&[package, ("yarn.lock", "")]), ["yarn test --watchAll=false"]);
    }

    #[test]
    fn pytest_runs_as_a_module_of_the_python_that_has_it() {
        let project = [("setup.py", ""), ("tests/test_a.py", "")];
        let in_venv = found(&project, |tool| tool.contains("venv") && !tool.contains(".venv"));
        let python = if cfg!(windows) { r".\venv\Scripts\python" } else { "venv/bin/python" };
        assert_eq!(in_venv.gates[0].run, format!("{python} -m pytest"));

        let root = folder_with(&project);
        let system_python = PathBuf::from("/usr/bin/python");
        for (pytest, first_line, python, expected) in [
            ("home/pytest", "#!/usr/bin/python3\n", system_python.clone(), "python -m pytest"),
            ("home/pytest", "#!/pipx/bin/python\n", system_python, "pytest"),
            ("py/Scripts/pytest.exe", "MZ", root.path().join("py/python.exe"), "python -m pytest"),
        ] {
            let pytest = root.path().join(pytest);
            files::write_atomic(&pytest, first_line.as_bytes()).unwrap();
            let locate = |_: &Path, tool: &str| match tool {
                "pytest" => Some(pytest.clone()),
                "python" => Some(python.clone()),
                _ => None,
            };
            assert_eq!(find_with(root.path(), &locate).gates[0].run, expected, "{first_line}");
        }
    }

    #[test]
    fn unittest_is_the_gate_where_the_tests_need_no_pytest() {
        let case = "import unittest\n\nclass Totals(unittest.TestCase):\n    pass\n";
        let (test, pyproject) = (("tests/test_a.py", case), ("pyproject.toml", ""));
        assert_eq!(commands(&[test]), ["python -m unittest discover -s tests"]);
        assert_eq!(commands(&[test, ("tests/__init__.py", "")]), ["python -m unittest"]);
        assert_eq!(commands(&[("test_a.py", case)]), ["python -m unittest"]);
        assert_eq!(commands(&[test, pyproject]), ["pytest"]);
        let only_python = |project: &[(&str, &str)]| found(project, |tool| tool == "python").gates;
        assert_eq!(only_python(&[test, pyproject])[0].name, "unittest");
        assert_eq!(only_python(&[test, pyproject, ("conftest.py", "")]), []);
    }

    #[test]
    fn django_runs_its_own_tests_unless_the_project_uses_pytest() {
        let manage = ("manage.py", "from django.core.management import execute_from_command_line");
        let test = ("shop/test_cart.py", "");
        assert_eq!(commands(&[manage]), [""; 0]);
        assert_eq!(commands(&[manage, ("shop/tests.py", "")]), ["python manage.py test --noinput"]);
        assert_eq!(commands(&[manage, test]), ["python manage.py test --noinput"]);
        assert_eq!(commands(&[manage, test, ("requirements.txt", "pytest-django")]), ["pytest"]);
    }

    #[cfg(unix)]
    #[test]
    fn collecting_no_test_passes_only_for_a_pytest_gate_that_is_found_now() {
        use crate::testing::settings;

        let tools = ["venv/bin/python", "venv/bin/pytest"];
        let root =
            folder_with(&[("setup.py", ""), ("test_a.py", ""), (tools[0], ""), (tools[1], "")]);
        let root = root.path();
        for tool in tools {
            crate::host::platform::set_file_mode(&root.join(tool), 0o755).unwrap();
        }
        let gate = &find(root).gates[0];
        assert!(gate_passes(gate, 5, root, &settings("{}")));
        assert!(!gate_passes(gate, 1, root, &settings("{}")));
        let own = settings(r#"{gates: [{name: "pytest", run: "venv/bin/python -m pytest"}]}"#);
        assert!(!gate_passes(gate, 5, root, &own));
        std::fs::remove_file(root.join("test_a.py")).unwrap();
        assert!(!gate_passes(gate, 5, root, &settings("{}")));
    }
}
