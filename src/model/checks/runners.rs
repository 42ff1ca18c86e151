//! Knows the test runners: which of them a gate runs, and how to get a result for each test.

use super::outline::{GateOutline, ReadFile, Step, path_in};
use crate::model::text::{self, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Pytest,
    Unittest,
    Django,
    Cargo,
    Nextest,
    Node,
    Vitest,
    Jest,
    Go,
}

impl Step {
    pub fn runner(&self) -> Option<Runner> {
        let has = |word: &str| self.args.iter().any(|arg| arg == word);
        let verb = self.args.iter().find(|arg| !arg.starts_with(['-', '+'])).map_or("", |it| it);
        Some(match &*self.program {
            "pytest" | "py.test" => Runner::Pytest,
            "unittest" => Runner::Unittest,
            "python" if verb.ends_with("manage.py") && has("test") => Runner::Django,
            "cargo" if verb == "test" => Runner::Cargo,
            "cargo" if verb == "nextest" => Runner::Nextest,
            "node" | "tsx" if has("--test") => Runner::Node,
            "vitest" => Runner::Vitest,
            "jest" => Runner::Jest,
            "react-scripts" | "craco" if verb == "test" => Runner::Jest,
            "go" if verb == "test" => Runner::Go,
            _ => return None,
        })
    }

    /// Whether the step only reads the code, as a linter, a formatter or a type checker does.
    pub fn is_linter(&self) -> bool {
        let linter = pattern!(
            "^(ruff|flake8|pylint|black|isort|mypy|pyright|eslint|prettier|biome|oxlint|tsc|golangci-lint\
             |staticcheck|shellcheck|cargo (clippy|fmt)|go vet)( |$)"
        );
        linter.is_match(&format!("{} {}", self.program, self.args.join(" ")))
    }

    pub fn runs_tests(&self) -> bool {
        let line = format!("{} {}", self.program, self.args.join(" "));
        let only_looks =
            pattern!(r"^(test|\[|\[\[|grep|echo|printf|cat|ls|rm|mkdir|touch|cp|git) ");
        let may_test =
            pattern!(r"^(diff|cmp|mocha|ava|bats|prove|tox|nox|phpunit) |test|spec|verify");
        let other_script = pattern!("lint|format|fmt|typecheck|build");
        self.runner().is_some()
            || (self.is_own_script && !other_script.is_match(&line))
            || (!self.is_linter() && !only_looks.is_match(&line) && may_test.is_match(&line))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunStyle {
    AsWritten,
    /// The runner goes on after a failure, so that every test gets a result.
    KeepGoing,
    /// Linters are left out as well, since they would judge test files that are only borrowed.
    TestsOnly,
}

/// Where a runner leaves its results.
#[derive(Debug, PartialEq, Eq)]
pub enum Report {
    /// A path that is absolute, or from the project's root.
    Junit(String),
    JestJson(String),
}

/// A gate's command, with what makes its runners name each test.
#[derive(Debug, Default)]
pub struct Instrumented {
    pub command: String,
    /// Each value goes after any that the variable has.
    pub variables: Vec<(&'static str, String)>,
    pub reports: Vec<Report>,
    /// The runners that print their results. `None` if the output is not to be read at all.
    pub printing: Option<Vec<Runner>>,
    /// A pytest in a script or a recipe stops at a failure, where no flag can reach it.
    pub must_deselect_failures: bool,
}

/// `scratch` is the absolute path of a folder for the runners' reports.
pub fn instrument(command: &str, style: RunStyle, scratch: &str, read: ReadFile) -> Instrumented {
    let outline = GateOutline::of(command, read);
    let mut result = Instrumented { command: command.to_owned(), ..Instrumented::default() };
    // Such a gate's results would differ from run to run, or are not meant to count.
    let is_selective = pattern!(r"^--(onlyChanged|changed|changedSince|lf|last-failed|testmon)\b");
    let is_ignored = |step: &Step| {
        let after = step.insertion.map_or("", |insertion| &command[insertion.at..]);
        step.runner().is_some()
            && pattern!(r"^[^;&\n]*?(&[12][^;&\n]*?)?\|\|\s*(true|:|exit 0|echo)").is_match(after)
    };
    if outline.steps.iter().flat_map(|step| &step.args).any(|arg| is_selective.is_match(arg))
        || outline.steps.iter().any(is_ignored)
    {
        return result;
    }
    let (mut printing, mut edits) = (Vec::new(), Vec::new());
    let has_a_runner = outline.steps.iter().any(|step| step.runner().is_some());
    for (index, step) in outline.steps.iter().enumerate() {
        if let Some(range) = &step.range
            && style == RunStyle::TestsOnly
            && has_a_runner
            && step.is_linter()
        {
            // This does nothing, in `sh` and in `cmd`.
            edits.push((range.clone(), "cd .".to_owned()));
        }
        let Some(runner) = step.runner() else { continue };
        // After `--` a flag would be read as the name of a test. Cargo passes it on as a flag.
        let takes_flags = runner == Runner::Cargo || !step.args.iter().any(|arg| arg == "--");
        let args = result.add_runner(step, runner, style, &format!("{scratch}/{index}"), read);
        if let Some(insertion) = step.insertion
            && !args.is_empty()
            && takes_flags
        {
            let dashes = if insertion.needs_dashes { " --" } else { "" };
            edits.push((insertion.at..insertion.at, format!("{dashes} {}", args.join(" "))));
        }
        if !matches!(runner, Runner::Pytest | Runner::Jest | Runner::Vitest) {
            printing.push(runner);
        }
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    for (range, text) in edits {
        result.command.replace_range(range, &text);
    }
    if !has_a_runner {
        printing = vec![Runner::Cargo, Runner::Go, Runner::Node, Runner::Unittest];
    }
    result.printing = Some(printing);
    result
}

impl Instrumented {
    /// Returns the arguments to add to the step, if it can take any. `stem` begins a report's path.
    fn add_runner(
        &mut self,
        step: &Step,
        runner: Runner,
        style: RunStyle,
        stem: &str,
        read: ReadFile,
    ) -> Vec<String> {
        let has = |flag: &str| step.args.iter().any(|arg| arg.split('=').next() == Some(flag));
        let (mut args, json) = (Vec::new(), format!("{stem}.json"));
        let keep_going = match runner {
            Runner::Pytest => "--maxfail=0",
            Runner::Cargo | Runner::Nextest if !has("--fail-fast") && !has("--") => {
                "--no-fail-fast"
            }
            Runner::Jest | Runner::Vitest if !has("--bail") => "--bail=0",
            _ => "",
        };
        if style >= RunStyle::KeepGoing && !keep_going.is_empty() && !has(keep_going) {
            args.push(keep_going.to_owned());
        }
        match runner {
            Runner::Pytest => args.extend(self.add_pytest(step, style, stem, read)),
            Runner::Unittest => args.push("-v".to_owned()),
            Runner::Django => args.push("-v 2".to_owned()),
            Runner::Cargo if has("-q") || has("--quiet") => {
                args.push(format!("{}--format=pretty", if has("--") { "" } else { "-- " }));
            }
            Runner::Go if step.insertion.is_none() => self.set("GOFLAGS", "-v".to_owned()),
            Runner::Go if !has("-json") && !has("-args") => args.push("-v".to_owned()),
            Runner::Nextest if step.insertion.is_some() && !has("--status-level") && !has("--") => {
                args.push("--status-level=pass".to_owned());
            }
            Runner::Jest | Runner::Vitest if step.insertion.is_none() || has("--outputFile") => {}
            Runner::Jest => {
                args.push(format!("--json {}", quote(&format!("--outputFile={json}"))));
                self.reports.push(Report::JestJson(json));
            }
            Runner::Vitest => {
                let default = if has("--reporter") { "" } else { "--reporter=default " };
                let file = quote(&format!("--outputFile.json={json}"));
                args.push(format!("{default}--reporter=json {file}"));
                self.reports.push(Report::JestJson(json));
            }
            Runner::Cargo | Runner::Go | Runner::Nextest | Runner::Node => {}
        }
        args
    }

    fn add_pytest(
        &mut self,
        step: &Step,
        style: RunStyle,
        stem: &str,
        read: ReadFile,
    ) -> Option<String> {
        if style >= RunStyle::KeepGoing {
            let stops =
                |arg: &String| pattern!("^(-[a-z]*x[a-z]*$|--exitfirst|--maxfail)").is_match(arg);
            self.must_deselect_failures |= step.insertion.is_none() && step.args.iter().any(stops);
            self.set("PYTEST_ADDOPTS", "--continue-on-collection-errors".to_owned());
        }
        let settings = ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"];
        let settings = settings.iter().filter_map(|name| read(&path_in(&step.folder, name)));
        let options = settings.fold(step.args.join(" "), |options, more| options + "\n" + &more);
        if let Some(own) = pattern!(r#"--junit-?xml[= ]["']?([^\s"',]+)"#).captures(&options) {
            self.reports.push(Report::Junit(path_in(&step.folder, &own[1])));
        } else if !options.contains("no:junitxml") {
            let file = format!("{stem}.xml");
            let flag = format!("--junitxml={file}");
            self.reports.push(Report::Junit(file));
            // The variable reaches any pytest, but gives all of a gate's runs the same file.
            if self.reports.len() > 1 && step.insertion.is_some() {
                return Some(quote(&flag));
            } else if self.reports.len() == 1 || step.insertion.is_none() {
                self.set("PYTEST_ADDOPTS", format!("\"{}\"", flag.replace('\\', "/")));
            }
        }
        None
    }

    /// Has pytest pass over this test.
    pub fn deselect(&mut self, test: &str) {
        self.set("PYTEST_ADDOPTS", format!("'--deselect={}'", test.replace('\'', r"'\''")));
    }

    fn set(&mut self, variable: &'static str, value: String) {
        match self.variables.iter_mut().find(|(name, _)| *name == variable) {
            Some((_, present)) => *present += &format!(" {value}"),
            None => self.variables.push((variable, value)),
        }
    }
}

fn quote(argument: &str) -> String {
    if cfg!(windows) { format!("\"{argument}\"") } else { text::quote_argument(argument) }
}

#[cfg(test)]
mod tests {
    use super::super::outline::tests::outline;
    use super::*;

    fn instrumented(command: &str, style: RunStyle) -> Instrumented {
        let package = r#"{"scripts": {"test": "tsc && jest", "both": "jest && tsc"}}"#;
        instrument(command, style, "/s", &|path| (path == "package.json").then(|| package.into()))
    }

    #[test]
    fn arguments_are_added_only_where_they_reach_the_runner() {
        let command =
            |command, style| instrumented(command, style).command.replace(['"', '\''], "");
        let written = RunStyle::AsWritten;
        assert_eq!(command("npm test", written), "npm test -- --json --outputFile=/s/1.json");
        assert_eq!(command("npm run both", written), "npm run both");
        assert_eq!(command("go test ./... >log && ls", written), "go test ./... -v >log && ls");
        assert_eq!(command("pip install pytest", RunStyle::KeepGoing), "pip install pytest");
        assert_eq!(
            command("ruff check && pytest -x", RunStyle::TestsOnly),
            "cd . && pytest -x --maxfail=0"
        );
    }

    #[test]
    fn pytest_is_asked_through_a_variable_unless_the_user_has_a_report() {
        let plain = instrumented("python3 -B -m pytest -q", RunStyle::AsWritten);
        assert_eq!(plain.command, "python3 -B -m pytest -q");
        assert_eq!(plain.variables, [("PYTEST_ADDOPTS", "\"--junitxml=/s/0.xml\"".to_owned())]);
        let own = instrumented("cd api && pytest --junitxml out.xml", RunStyle::AsWritten);
        assert_eq!(
            (own.variables, own.reports),
            (vec![], vec![Report::Junit("api/out.xml".into())])
        );
    }

    #[test]
    fn linters_and_looks_at_files_are_not_tests() {
        let runs_tests =
            |command| outline(command, &[("ci.sh", "")]).steps.iter().any(Step::runs_tests);
        assert!(
            ["mvn -B test", "sh ci.sh", "diff out golden", "npx mocha"].into_iter().all(runs_tests)
        );
        assert!(
            !["ruff check tests", "test -f tests/a", "cargo build"].into_iter().any(runs_tests)
        );
    }
}
