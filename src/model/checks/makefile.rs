//! Finds the rules and the variables in a Makefile.

use std::ops::Range;

use crate::model::text::pattern;

pub const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub struct Rule<'a> {
    pub targets: Vec<&'a str>,
    pub prerequisites: Vec<&'a str>,
    pub recipe: Vec<&'a str>,
    pub range: Range<usize>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Makefile<'a> {
    pub rules: Vec<Rule<'a>>,
    pub variables: Vec<Variable<'a>>,
}

impl<'a> Makefile<'a> {
    pub fn parse(source: &'a str) -> Self {
        let assignment = pattern!(r"(?s)^(?:export |override )?([\w.]+)\s*[:?+!]*=(.*)$");
        let (mut file, mut is_in_rule) = (Self::default(), false);
        // A line goes on after a backslash.
        for found in pattern!(r"(?:\\\r?\n|[^\n])+\n?").find_iter(source) {
            let (line, range) = (found.as_str().trim_end(), found.range());
            if let (Some(command), true) = (line.strip_prefix('\t'), is_in_rule) {
                if let Some(rule) = file.rules.last_mut() {
                    rule.recipe.push(command);
                    rule.range.end = range.end;
                }
            } else if let Some((_, [name, value])) =
                assignment.captures(line).map(|it| it.extract())
            {
                file.variables.push(Variable { name, value: value.trim(), range });
                is_in_rule = false;
            } else if let Some((targets, rest)) = line.split_once(':')
                && !line.starts_with(['#', '\t'])
            {
                let rest = rest.split('#').next().unwrap_or_default().trim_start_matches(':');
                let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
                file.rules.push(Rule {
                    targets: targets.split_whitespace().collect(),
                    prerequisites: needs.split_whitespace().collect(),
                    recipe: inline.lines().collect(),
                    range,
                });
                is_in_rule = true;
            } else {
                is_in_rule &= line.is_empty() || line.starts_with('#');
            }
        }
        file
    }

    pub fn rules_for(&self, target: &str) -> impl Iterator<Item = &Rule<'a>> {
        self.rules.iter().filter(move |rule| rule.targets.contains(&target))
    }

    pub fn default_target(&self) -> Option<&'a str> {
        self.rules
            .iter()
            .flat_map(|rule| &rule.targets)
            .find(|name| !name.starts_with('.'))
            .copied()
    }

    /// Returns a line of a recipe as the shell gets it, as far as the file's own variables tell.
    pub fn expand(&self, line: &str) -> String {
        let line = line.trim_start_matches(['@', '-', '+', ' ']);
        let value = |found: &regex::Captures| match &found[1] {
            "MAKE" => "make",
            name => self.variables.iter().rfind(|it| it.name == name).map_or("", |it| it.value),
        };
        pattern!(r"\$[({](\w+)[)}]").replace_all(line, value).replace("$$", "$")
    }
}

/// Returns the variable that a line of a recipe takes its program from, as in `$(PYTEST) tests`.
pub fn program_variable(line: &str) -> Option<&str> {
    Some(pattern!(r"^[@+ -]*\$[({](\w+)[)}]").captures(line)?.get(1)?.as_str())
}
