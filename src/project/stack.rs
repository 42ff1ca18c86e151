//! Finds the checks that a project's own stack provides.

use std::path::Path;

use crate::files;
use crate::plan::stories::About;
use crate::settings::Gate;
use crate::text::{self, pattern};

/// The package scripts and make targets that check something, in the order in which they run.
const SCRIPTS: [&str; 6] = ["typecheck", "type-check", "check", "lint", "build", "test"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// A gate's name says what it checks, and outlasts a change of tool.
    pub gates: Vec<Gate>,
    /// Each with the tool that is not installed.
    pub skipped: Vec<(Gate, String)>,
}

impl Found {
    pub fn notices(&self) -> Vec<String> {
        self.skipped
            .iter()
            .map(|(gate, tool)| {
                format!("the check `{}` is skipped, because {tool} is not installed", gate.run)
            })
            .collect()
    }
}

pub fn find(root: &Path) -> Found {
    find_with(root, &|tool| is_installed(root, tool))
}

fn is_installed(root: &Path, tool: &str) -> bool {
    which::which_in(tool, std::env::var_os("PATH"), root).is_ok()
}

/// The language of the files that are there.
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
pub fn in_plan(root: &Path, about: &About) -> Found {
    let mut found = Found { gates: about.gates.clone(), skipped: Vec::new() };
    for gate in about.possible_gates.iter().cloned() {
        let tool =
            gate.run.split(' ').find(|word| !word.contains('=')).unwrap_or_default().to_owned();
        if tool == "cd" || is_installed(root, &tool) {
            found.gates.push(gate)
        } else {
            found.skipped.push((gate, tool))
        }
    }
    found
}

fn find_with(root: &Path, is_installed: &dyn Fn(&str) -> bool) -> Found {
    let stack = Stack {
        root,
        names: files::entries(root).iter().map(|path| files::name_of(path)).collect(),
    };
    let mut found = Found::default();
    for (name, run) in
        [stack.compiled(), stack.node(), stack.python(is_installed), stack.make()].concat()
    {
        let tool = run.split(' ').next().unwrap_or_default().to_owned();
        let gate = Gate { name, run };
        if is_installed(&tool) { found.gates.push(gate) } else { found.skipped.push((gate, tool)) }
    }
    found
}

struct Stack<'a> {
    root: &'a Path,
    names: Vec<String>,
}

type Checks = Vec<(String, String)>;

impl Stack<'_> {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|present| present == name)
    }

    fn read(&self, name: &str) -> String {
        let bytes =
            self.has(name).then(|| files::read_up_to(&self.root.join(name), 4).ok().flatten());
        text::decode(&bytes.flatten().unwrap_or_default())
    }

    /// The project's own wrapper script, or else the tool itself.
    fn wrapper(&self, script: &str, windows_ending: &str, tool: &str) -> String {
        let (file, run) = match cfg!(windows) {
            true => (format!("{script}{windows_ending}"), format!(".\\{script}{windows_ending}")),
            false => (script.to_owned(), format!("./{script}")),
        };
        if self.has(&file) { run } else { tool.to_owned() }
    }

    fn compiled(&self) -> Checks {
        let ends = |endings: &[&str]| {
            self.names.iter().find(|name| endings.iter().any(|ending| name.ends_with(ending)))
        };
        let dotnet = ends(&[".sln", ".slnx"]).or(ends(&[".csproj", ".fsproj", ".vbproj"]));
        let gradle = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            .iter()
            .any(|name| self.has(name));
        let workspace =
            if self.read("Cargo.toml").contains("[workspace") { " --workspace" } else { "" };
        let checks = [
            ("cargo test", self.has("Cargo.toml").then(|| format!("cargo test{workspace}"))),
            ("go test", self.has("go.mod").then(|| "go test ./...".to_owned())),
            (
                "maven test",
                self.has("pom.xml").then(|| self.wrapper("mvnw", ".cmd", "mvn") + " -B test"),
            ),
            ("gradle check", gradle.then(|| self.wrapper("gradlew", ".bat", "gradle") + " check")),
            (
                "dotnet test",
                dotnet.map(|file| {
                    if file.contains(' ') {
                        format!("dotnet test \"{file}\"")
                    } else {
                        format!("dotnet test {file}")
                    }
                }),
            ),
        ];
        checks.into_iter().filter_map(|(name, run)| Some((name.to_owned(), run?))).collect()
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
        let chosen = locks
            .iter()
            .find(|(tool, _)| declared == Some(tool))
            .or(locks.iter().find(|(_, lock)| self.has(lock)));
        let manager = chosen.map_or("npm", |(tool, _)| tool);
        // `npm init` writes a test script that only fails, and a watcher never ends.
        let checks = |script: &&str| {
            package["scripts"][*script].as_str().is_some_and(|run| {
                !run.contains("no test specified") && !pattern!(r"--watch(All)?( |$)").is_match(run)
            })
        };
        let command = |script: &str| {
            if script == "test" && manager != "bun" {
                format!("{manager} test")
            } else {
                format!("{manager} run {script}")
            }
        };
        SCRIPTS
            .into_iter()
            .filter(checks)
            .map(|script| (format!("package {script}"), command(script)))
            .collect()
    }

    fn python(&self, is_installed: &dyn Fn(&str) -> bool) -> Checks {
        let is_python =
            ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt"]
                .iter()
                .any(|name| self.has(name));
        // A script with its tests beside it has no file that describes a project.
        let is_a_test = |name: &&String| name.starts_with("test_") && name.ends_with(".py");
        let has_loose_tests = || {
            self.names.iter().filter(is_a_test).any(|name| {
                pattern!(r"(?m)^(def test_|import pytest|class Test\w*:)")
                    .is_match(&self.read(name))
            })
        };
        if !is_python && !has_loose_tests() {
            return Vec::new();
        }
        let project = self.read("pyproject.toml");
        let scripts = if cfg!(windows) { ".venv\\Scripts\\" } else { ".venv/bin/" };
        let command = |tool: &str| match format!("{scripts}{tool}") {
            _ if self.has("uv.lock") || project.contains("[tool.uv") => format!("uv run {tool}"),
            _ if self.has("poetry.lock") => format!("poetry run {tool}"),
            local if is_installed(&local) => local,
            _ => tool.to_owned(),
        };
        let ruff = project.contains("[tool.ruff") || self.has("ruff.toml");
        // With no test to collect, pytest fails.
        let checks = [("ruff", " check .", ruff), ("pytest", "", has_python_tests(self.root))];
        checks
            .into_iter()
            .filter(|check| check.2)
            .map(|(tool, args, _)| (tool.to_owned(), command(tool) + args))
            .collect()
    }

    fn make(&self) -> Checks {
        let makefile =
            ["GNUmakefile", "makefile", "Makefile"].map(|name| self.read(name)).join("\n");
        let defines = |target: &&str| {
            let rules = makefile
                .lines()
                .filter(|line| !line.starts_with(['\t', '#']))
                .filter_map(|line| line.split_once(':'));
            rules.filter(|(_, rest)| !rest.starts_with('=')).any(|(targets, _)| {
                !targets.contains('=') && targets.split_whitespace().any(|name| name == *target)
            })
        };
        ["lint", "check", "test"]
            .into_iter()
            .filter(defines)
            .map(|target| (format!("make {target}"), format!("make {target}")))
            .collect()
    }
}

fn has_python_tests(root: &Path) -> bool {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.parents(false)
        .require_git(false)
        .max_depth(Some(5))
        .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some("node_modules" | "venv")));
    walk.build().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy();
        name.strip_suffix(".py")
            .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(project: &[(&str, &str)], is_installed: fn(&str) -> bool) -> Found {
        let root = tempfile::tempdir().unwrap();
        project.iter().for_each(|(name, text)| {
            assert!(files::create(&root.path().join(name), text.as_bytes()).unwrap())
        });
        find_with(root.path(), &is_installed)
    }

    fn commands(project: &[(&str, &str)]) -> Vec<String> {
        found(project, |tool| !tool.starts_with(".venv"))
            .gates
            .into_iter()
            .map(|gate| gate.run)
            .collect()
    }

    #[test]
    fn each_stack_gives_its_checks() {
        let package = (
            "package.json",
            r#"{"scripts": {"test": "vitest", "lint": "eslint .", "dev": "vite"}}"#,
        );
        let (pyproject, test) = (("pyproject.toml", "[tool.ruff]"), ("tests/test_a.py", ""));
        assert_eq!(commands(&[("Cargo.toml", "")]), ["cargo test"]);
        assert_eq!(commands(&[package]), ["npm run lint", "npm test"]);
        assert_eq!(commands(&[package, ("pnpm-lock.yaml", "")]), ["pnpm run lint", "pnpm test"]);
        assert_eq!(commands(&[package, ("yarn.lock", "")]), ["yarn run lint", "yarn test"]);
        assert_eq!(commands(&[package, ("bun.lock", "")]), ["bun run lint", "bun run test"]);
        assert_eq!(commands(&[("test_wc.py", "def test_words(): pass")]), ["pytest"]);
        assert_eq!(commands(&[pyproject, test]), ["ruff check .", "pytest"]);
        assert_eq!(
            commands(&[pyproject, test, ("uv.lock", "")]),
            ["uv run ruff check .", "uv run pytest"]
        );
        assert_eq!(commands(&[("go.mod", ""), ("pom.xml", "")]), ["go test ./...", "mvn -B test"]);
        assert_eq!(
            commands(&[("build.gradle.kts", ""), ("A.csproj", ""), ("A.sln", "")]),
            ["gradle check", "dotnet test A.sln"]
        );
        assert_eq!(
            commands(&[("Makefile", "lint := x\nall test: a\n\techo check: b\n")]),
            ["make test"]
        );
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
}
