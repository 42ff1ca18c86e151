//! Follows a gate's command through package scripts, make recipes and shell scripts, to find the
//! programs that it runs and the files that say so.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::makefile::{self, Makefile};
use super::shell::{self, SimpleCommand};
use crate::model::text::pattern;

const MAX_DEPTH: usize = 8;
const MAX_COMMANDS: usize = 2000;
/// These run the rest of the command, after any flags of their own.
const WRAPPERS: &str = "! { if then else elif do while until time env exec command nice npx bunx \
                        cross-env dotenv nyc c8 xvfb-run timeout call";
/// These do so when they are followed by `run` or `exec`.
const ENVIRONMENTS: [&str; 7] = ["uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "coverage"];
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
const INTERPRETERS: &str = "python node tsx ts-node deno ruby perl php lua pwsh powershell cmd";
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// Returns the text of one of the project's files.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One program that the gate runs.
#[derive(Debug)]
pub struct Step {
    /// From the project's root. Empty, or ending in `/`.
    pub folder: String,
    /// Without its folder and ending. For `python -m pytest`, this is `pytest`.
    pub program: String,
    pub args: Vec<String>,
    /// Where in the gate's command a further argument for it can go, if anywhere.
    pub insertion: Option<Insertion>,
    /// Its place in the gate's command, if it stands there itself.
    pub range: Option<Range<usize>>,
    pub is_own_script: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Insertion {
    pub at: usize,
    /// npm passes arguments on to a script only after `--`.
    pub needs_dashes: bool,
}

#[derive(Debug, Default)]
pub struct GateOutline {
    pub steps: Vec<Step>,
    /// The project's files that are run for their exit code.
    pub scripts: BTreeSet<String>,
    /// The scripts that are run, for each `package.json`.
    pub package_scripts: BTreeMap<String, BTreeSet<String>>,
    /// The scripts that are run in every package of a workspace.
    pub workspace_scripts: BTreeSet<String>,
    /// The targets that are checks, for each Makefile.
    pub make_targets: BTreeMap<String, BTreeSet<String>>,
    commands_seen: usize,
}

/// Where a line of shell stands.
#[derive(Clone)]
struct Place<'a> {
    read: ReadFile<'a>,
    folder: String,
    depth: usize,
    /// For the line's last command.
    insertion: Option<Insertion>,
    /// What a script runs is what it examines, and is code.
    is_in_script: bool,
}

impl Place<'_> {
    fn inside(&self, folder: &str, insertion: Option<Insertion>) -> Self {
        Self { folder: folder.to_owned(), depth: self.depth + 1, insertion, ..self.clone() }
    }
}

impl GateOutline {
    pub fn of(command: &str, read: ReadFile) -> Self {
        let mut outline = Self::default();
        let folder = String::new();
        outline.add_line(
            command,
            Place { read, folder, depth: 0, insertion: None, is_in_script: false },
        );
        outline
    }

    fn add_line(&mut self, line: &str, mut place: Place) {
        let commands = shell::split(line);
        let for_the_last = place.insertion;
        for (index, command) in commands.iter().enumerate() {
            self.commands_seen += 1;
            if place.depth > MAX_DEPTH || self.commands_seen > MAX_COMMANDS {
                return;
            }
            place.insertion = match place.depth {
                0 => Some(Insertion { at: command.range.end, needs_dashes: false }),
                _ if index + 1 == commands.len() => for_the_last,
                _ => None,
            };
            match without_wrappers(&command.words) {
                [cd, .., folder] if cd == "cd" && !folder.contains('$') => {
                    place.folder = folder_in(&place.folder, folder);
                }
                words => self.add_command(words, command, &place),
            }
        }
    }

    fn add_command(&mut self, words: &[String], command: &SimpleCommand, place: &Place) {
        let [first, args @ ..] = words else { return };
        let program = program_name(first);
        let is_shell = SHELLS.contains(&&*program);
        let inline = args.iter().skip_while(|arg| !pattern!("^-[a-z]*c$").is_match(arg)).nth(1);
        let mut script = None;
        match (&*program, args) {
            (_, [flag, rest @ ..])
                if program == "python" && flag.starts_with('-') && flag != "-c" =>
            {
                let rest = if flag == "-m" { rest.to_vec() } else { [&words[..1], rest].concat() };
                return self.add_command(without_wrappers(&rest), command, place);
            }
            ("make" | "gmake", _) => return self.add_make(args, place),
            ("turbo" | "lerna" | "nx", _) => self.workspace_scripts.extend(args.iter().cloned()),
            _ if PACKAGE_MANAGERS.contains(&&*program) => {
                let runs_a_script = self.add_package_script(&program, args, command, place);
                if runs_a_script {
                    return;
                }
            }
            _ if is_shell && inline.is_some() => {
                return self
                    .add_line(inline.map_or("", |it| it), place.inside(&place.folder, None));
            }
            _ if is_shell || INTERPRETERS.split(' ').any(|known| known == program) => {
                script = args.iter().find(|arg| !arg.starts_with(['-', '/']) && arg.contains('.'));
                script = script.or(args.first().filter(|_| is_shell));
            }
            _ if first.contains(['/', '\\']) || first.ends_with(".cmd") => script = Some(first),
            _ => {}
        }
        let is_a_runners_file = args.iter().any(|arg| arg == "--test");
        let script = script.map(|name| path_in(&place.folder, name)).filter(|path| {
            !is_a_runners_file && !pattern!(r"(^|/)(node_modules|\.?venv|target)/").is_match(path)
        });
        let source = script.as_deref().and_then(place.read);
        self.steps.push(Step {
            folder: place.folder.clone(),
            program,
            args: args.to_vec(),
            insertion: place.insertion,
            range: (place.depth == 0).then(|| command.range.clone()),
            is_own_script: source.is_some(),
        });
        let Some((script, source)) = script.zip(source) else { return };
        if is_shell || script.ends_with(".sh") || pattern!(r"^#!.*\b(ba|z)?sh\b").is_match(&source)
        {
            self.add_line(
                &source,
                Place { is_in_script: true, ..place.inside(&place.folder, None) },
            );
        }
        // What a script runs, or what is given arguments, is a program under test unless its name says otherwise.
        let name = script.to_lowercase();
        let is_named_a_check =
            pattern!(r"test|check|lint|verify|valid|smoke|spec|gate|(^|[/_-])(ci|run)\b")
                .is_match(&name);
        let has_arguments = words.last().is_some_and(|last| path_in(&place.folder, last) != script);
        let is_a_program = place.is_in_script || has_arguments;
        if (is_named_a_check || !is_a_program) && !command.output_is_used {
            self.scripts.insert(script);
        }
    }

    /// Returns false if the command runs no script of a package.
    fn add_package_script(
        &mut self,
        manager: &str,
        args: &[String],
        command: &SimpleCommand,
        place: &Place,
    ) -> bool {
        let (folder, words) = folder_and_words(args, &["--prefix", "-C", "--dir", "--cwd"], place);
        let name = match words[..] {
            ["exec" | "x" | "dlx", ..] => {
                let rest: Vec<_> =
                    args.iter().skip_while(|arg| *arg != words[0]).cloned().collect();
                self.add_command(without_flags(&rest[1..]), command, place);
                return true;
            }
            ["test", ..] if manager == "bun" => return false,
            ["run" | "run-script", name, ..] | [name, ..] => name,
            [] => return false,
        };
        let in_workspace =
            pattern!("^(-r|-w|-ws|--recursive|--workspaces?|--filter|workspaces?)(=|$)");
        if args.iter().any(|arg| in_workspace.is_match(arg)) {
            self.workspace_scripts.extend(words.iter().map(|word| (*word).to_owned()));
            return false;
        }
        let path = format!("{folder}package.json");
        let source = (place.read)(&path).unwrap_or_default();
        let package: serde_json::Value = serde_json::from_str(&source).unwrap_or_default();
        // `npm init` writes a test script that only fails.
        let script = |name: &str| {
            package["scripts"][name].as_str().filter(|run| !run.contains("no test specified"))
        };
        if script(name).is_none() {
            if manager != "npm" && args.first().is_some_and(|first| first == name) {
                self.add_command(args, command, place);
                return true;
            }
            return false;
        }
        let passed_on: Vec<_> =
            args.iter().skip_while(|arg| *arg != "--").skip(1).cloned().collect();
        let insertion = place.insertion.filter(|outer| !outer.needs_dashes || manager != "npm");
        let needs_dashes = manager == "npm" && !args.iter().any(|arg| arg == "--");
        for prefix in ["pre", "", "post"] {
            let name = format!("{prefix}{name}");
            match (script(&name), prefix) {
                (Some(run), "") => {
                    let insertion = insertion.map(|outer| Insertion {
                        needs_dashes: needs_dashes || outer.needs_dashes,
                        ..outer
                    });
                    let line = format!("{run} {}", passed_on.join(" "));
                    self.add_line(&line, place.inside(&folder, insertion));
                }
                (Some(run), _) => self.add_line(run, place.inside(&folder, None)),
                (None, _) => {}
            }
            self.package_scripts.entry(path.clone()).or_default().insert(name);
        }
        true
    }

    fn add_make(&mut self, args: &[String], place: &Place) {
        let (folder, mut targets) = folder_and_words(args, &["-C", "--directory"], place);
        let chosen = args.iter().skip_while(|arg| *arg != "-f").nth(1).map(String::as_str);
        let paths = chosen.into_iter().chain(makefile::NAMES).map(|name| path_in(&folder, name));
        let Some((source, path)) = paths.filter_map(|it| (place.read)(&it).zip(Some(it))).next()
        else {
            return;
        };
        let file = Makefile::parse(&source);
        targets.retain(|word| !word.contains('=') && Some(*word) != chosen);
        if targets.is_empty() {
            targets.extend(file.default_target());
        }
        while let Some(target) = targets.pop() {
            let rules: Vec<_> = file.rules_for(target).collect();
            if rules.is_empty()
                || !self.make_targets.entry(path.clone()).or_default().insert(target.to_owned())
            {
                continue;
            }
            // A prerequisite that builds the program is code, unless the target does nothing else.
            let only_gathers = rules.iter().all(|rule| rule.recipe.is_empty());
            let check = pattern!("^[a-z_-]*(test|check|lint|unit|spec|e2e|verify)[a-z_-]*$");
            let builds = pattern!("[./]|^(all|build|install|deps)");
            for rule in rules {
                targets.extend(rule.prerequisites.iter().filter(|name| {
                    check.is_match(name) || (only_gathers && !builds.is_match(name))
                }));
                for line in &rule.recipe {
                    self.add_line(&file.expand(line), place.inside(&folder, None));
                }
            }
        }
    }
}

fn without_wrappers(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [first, rest @ ..] if pattern!(r"^\w+=").is_match(first) => rest,
            [first, rest @ ..] if WRAPPERS.split(' ').any(|known| known == first) => {
                without_flags(rest)
            }
            [first, verb, rest @ ..]
                if ENVIRONMENTS.contains(&&*program_name(first))
                    && (verb == "run" || verb == "exec") =>
            {
                without_flags(rest)
            }
            _ => return words,
        };
    }
}

/// Skips a wrapper's own flags and numbers, and the values of the flags that are known to take one.
fn without_flags(mut words: &[String]) -> &[String] {
    let takes_a_value = pattern!("^--(with|extra|group|python|package|project|source)$");
    while let [first, rest @ ..] = words
        && first.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    {
        words = if takes_a_value.is_match(first) { rest.get(1..).unwrap_or(rest) } else { rest };
    }
    words
}

/// Returns the folder that one of `flags` names, and the arguments before `--` that are not flags.
fn folder_and_words<'a>(
    args: &'a [String],
    flags: &[&str],
    place: &Place,
) -> (String, Vec<&'a str>) {
    let (mut folder, mut words) = (place.folder.clone(), Vec::new());
    let mut args = args.iter().take_while(|arg| *arg != "--");
    while let Some(arg) = args.next() {
        match arg.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => folder = folder_in(&folder, value),
            _ if flags.contains(&&**arg) => {
                folder = folder_in(&folder, args.next().map_or("", |value| value));
            }
            _ if arg.starts_with('-') => {}
            _ => words.push(&**arg),
        }
    }
    (folder, words)
}

fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    let name = pattern!(r"\.(exe|cmd|bat)$").replace(&name, "");
    if pattern!(r"^(python[0-9.]*|py)$").is_match(&name) {
        "python".to_owned()
    } else {
        name.into()
    }
}

/// Returns the path from the project's root of `name`, which is relative to `folder`.
pub fn path_in(folder: &str, name: &str) -> String {
    let folder = if name.starts_with('/') { "/" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    format!("{}{}", if folder.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

fn folder_in(folder: &str, name: &str) -> String {
    let path = path_in(folder, name);
    if path.is_empty() { path } else { path + "/" }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn outline(command: &str, files: &[(&str, &str)]) -> GateOutline {
        let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.into());
        GateOutline::of(command, &read)
    }

    #[test]
    fn a_script_that_is_run_for_its_exit_code_is_a_check_and_what_it_examines_is_not() {
        let files = [("check.sh", "python app.py"), ("app.py", ""), ("web/ci/test", "")];
        let scripts = |command| Vec::from_iter(outline(command, &files).scripts);
        assert_eq!(scripts("CI=1 bash -e ./check.sh"), ["check.sh"]);
        assert_eq!(scripts("cd web && timeout 60 ./ci/test"), ["web/ci/test"]);
        assert_eq!(scripts("python3 -B app.py"), ["app.py"]);
        assert_eq!(scripts("python3 app.py --version && sh -c 'sh check.sh all'"), ["check.sh"]);
        assert_eq!(scripts("python app.py | grep -q ok; test \"$(sh check.sh)\" = 1"), [""; 0]);
    }

    #[test]
    fn package_scripts_and_recipes_are_followed_even_in_a_circle() {
        let package = r#"{"scripts": {"test": "npm run unit", "unit": "make check; npm test"}}"#;
        let makefile =
            "RUN = uv run pytest\ncheck: app lint\n\t@$(RUN) -q\napp:\n\tcc a.c\nlint: ; ruff\n";
        let found = outline("npm test", &[("package.json", package), ("Makefile", makefile)]);
        assert!(
            found.package_scripts["package.json"]
                .is_superset(&["pretest".into(), "unit".into()].into())
        );
        assert_eq!(Vec::from_iter(&found.make_targets["Makefile"]), ["check", "lint"]);
        assert_eq!(
            Vec::from_iter(found.steps.iter().map(|step| &step.program)),
            ["pytest", "ruff"]
        );
    }
}
