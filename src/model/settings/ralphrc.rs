//! `.ralphrc`, the settings file of ralph-claude-code. That tool runs it as shell; we only read it.

use super::SettingsError;
use super::layers::{Layer, Source};
use crate::model::text::pattern;

/// Each name in `.ralphrc`, the Ralph setting that it maps to, and the unit of a bare number.
const KNOWN_KEYS: [(&str, &str, &str); 18] = [
    ("MAX_TOKENS_PER_HOUR", "max_tokens_per_hour", ""),
    ("MAX_CALLS_PER_HOUR", "max_calls_per_hour", ""),
    ("MAX_ITERATIONS", "max_loops", ""),
    ("CLAUDE_TIMEOUT_MINUTES", "loop_timeout_seconds", "m"),
    ("CLAUDE_CODE_CMD", "agent_command", ""),
    ("CLAUDE_MODEL", "model", ""),
    ("ALLOWED_TOOLS", "allowed_tools", ""),
    ("CLAUDE_ALLOWED_TOOLS", "allowed_tools", ""),
    ("CB_NO_PROGRESS_THRESHOLD", "circuit_breaker.max_no_progress_loops", ""),
    ("CB_SAME_ERROR_THRESHOLD", "circuit_breaker.max_same_error_loops", ""),
    ("CB_OUTPUT_DECLINE_THRESHOLD", "circuit_breaker.output_decline_threshold", ""),
    ("CB_COOLDOWN_MINUTES", "circuit_breaker.cooldown_seconds", "m"),
    ("MAX_CONSECUTIVE_TEST_LOOPS", "exit_detection.test_only_loop_threshold", ""),
    ("MAX_CONSECUTIVE_DONE_SIGNALS", "exit_detection.consecutive_done_signals", ""),
    ("OPTIONAL_SECTIONS", "optional_headings", ""),
    ("ENABLE_NOTIFICATIONS", "notify", ""),
    ("PROMPT_FILE", "prompt_file", ""),
    ("FIX_PLAN_FILE", "plan_file", ""),
];

/// `variable` looks up the names in `$NAME` and `${NAME:-default}`.
pub fn parse_ralphrc(
    name: &str,
    source: &str,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Layer, SettingsError> {
    let mut layer = Layer::default();
    if source.trim_start().starts_with('{') {
        let warning = format!("{name} is JSON, so it belongs to another tool, and is not used");
        layer.warnings.push(warning);
        if pattern!(r#"(?i-u)"\w*sandbox\w*"\s*:\s*(?:true|\{|"(?:[a-mo-z]))"#).is_match(source) {
            layer.take_for_own_sandbox(&Source::file(name, 1))?;
        }
        return Ok(layer);
    }
    let (mut assigned, mut unused) = (Vec::<(&str, String)>::new(), Vec::new());
    let (mut rest, mut in_shell_block) = (source, 0_usize);
    while let Some(line) = rest.split_inclusive('\n').next() {
        let number = 1 + source[..source.len() - rest.len()].matches('\n').count();
        let place = Source::file(name, number);
        let refuse = |problem: &str| SettingsError::new(&place, problem);
        let assignment =
            pattern!(r"^[ \t]*(?:(?:export|readonly) +)?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=[ \t]*")
                .captures(line);
        let Some(assignment) = assignment else {
            if let Some(first) = line.split_whitespace().next()
                && !first.starts_with('#')
            {
                in_shell_block += usize::from(matches!(first, "if" | "case"));
                if pattern!(r"(?-u:\b)(?:fi|esac)[ ;]*\n?$").is_match(line) {
                    in_shell_block = in_shell_block.saturating_sub(1);
                }
                if line.contains("SANDBOX_PROVIDER") {
                    layer.take_for_own_sandbox(&place)?;
                }
                unused.push(format!("the shell on line {number}"));
            }
            rest = &rest[line.len()..];
            continue;
        };
        let (prefix, [key]) = assignment.extract();
        let lookup = |name: &str| {
            let earlier = assigned.iter().rfind(|(key, _)| *key == name);
            earlier
                .map(|(_, value)| value.clone())
                .or_else(|| variable(name))
                .or_else(|| (name == "RALPH_DIR").then(|| ".ralph".to_owned()))
        };
        let (value, after) = parse_value(&rest[prefix.len()..], &lookup)
            .ok_or_else(|| refuse(&format!("the quote after {key}= is never closed. Close it")))?;
        rest = after;
        let needs_shell = value.is_none() || in_shell_block > 0;
        let (upper, value) = (key.to_uppercase(), value.unwrap_or_default());
        let is_off = !needs_shell && matches!(&*value.to_lowercase(), "" | "none" | "false" | "0");
        match KNOWN_KEYS.iter().find(|(theirs, ..)| *theirs == upper) {
            Some(_) if needs_shell => {
                return Err(refuse(&format!(
                    "only a shell could work out {key}, and Ralph never runs this file. Give it a \
                     plain value"
                )));
            }
            Some(_) if value.is_empty() || (upper == "MAX_TOKENS_PER_HOUR" && value == "0") => {}
            // In ralph-claude-code 0 means no limit, but Ralph always has a limit.
            Some(_) if upper == "MAX_ITERATIONS" && value == "0" => unused.push(format!("{key}=0")),
            Some((_, ours, unit)) => {
                let unit = if value.ends_with(|c: char| c.is_ascii_digit()) { unit } else { "" };
                layer
                    .set(ours, &format!("{value}{unit}").into(), place.clone())
                    .map_err(|error| refuse(&format!("{key} sets {ours}. {}", error.problem)))?;
                if *ours == "allowed_tools" {
                    // In ralph-claude-code, the list is all that the agent may do.
                    layer.set("default_tools", &false.into(), place.clone())?;
                }
            }
            None if !is_off
                && pattern!("SANDBOX(?:_PROVIDER|_ENABLED|_MODE)?$").is_match(&upper) =>
            {
                layer.take_for_own_sandbox(&place)?
            }
            None if !is_off && upper == "DRY_RUN" => {
                let problem = "DRY_RUN is set, so no call may be made. Remove it, or use --dry-run";
                layer.refusal = Some(refuse(problem));
            }
            None if needs_shell || !value.is_empty() => unused.push(key.to_owned()),
            None => {}
        }
        assigned.push((key, value));
    }
    layer.warn_unused(name, &unused, 60);
    Ok(layer)
}

/// Parses a value up to the end of its line, and returns it with the remaining text. The value is
/// `None` if only a shell could compute it. Returns `None` if a quote is left open.
fn parse_value<'a>(
    source: &'a str,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Option<(Option<String>, &'a str)> {
    let (mut value, mut quote, mut is_plain) = (String::new(), None, true);
    let mut rest = source;
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        match (quote, letter) {
            (None, '\n') => break,
            (None, '#')
                if source[..source.len() - rest.len() - 1].ends_with([' ', '\t'])
                    || source.starts_with('#') =>
            {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..]
            }
            (None, '"' | '\'') => quote = Some(letter),
            // A word processor turns quotes into curly quotes.
            (None, '“') => quote = Some('”'),
            (Some(open), _) if letter == open => quote = None,
            (Some('\''), _) => value.push(letter),
            (_, '\\') if rest.starts_with(['\n', '"', '$', '`']) => {
                value.extend(rest.chars().next().filter(|&escaped| escaped != '\n'));
                rest = &rest[1..];
            }
            (_, '$') => match expand(rest, variable) {
                Some((expanded, after)) => {
                    value += &expanded;
                    rest = after;
                }
                None => is_plain = false,
            },
            (_, '`') => is_plain = false,
            (None, '(') if value.is_empty() => is_plain = false,
            (None, '~') if value.is_empty() && rest.starts_with('/') => {
                value += &variable("HOME").unwrap_or("~".to_owned())
            }
            (None, ';' | '&' | '|') => {
                is_plain &= rest.lines().next().is_none_or(|after| after.trim().is_empty())
            }
            _ => value.push(letter),
        }
    }
    // Variables that double each other could otherwise fill the memory.
    let value = (is_plain && value.len() < 1 << 16).then(|| value.trim().to_owned());
    quote.is_none().then_some((value, rest))
}

/// Expands the `NAME` or `{NAME:-default}` that follows a `$`, and returns the remaining text too.
fn expand<'a>(
    source: &'a str,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Option<(String, &'a str)> {
    let found = pattern!(r"^(?-u:([A-Za-z_]\w*))|^\{(?-u:([A-Za-z_]\w*))(?::?[-=]([^}$`]*))?\}")
        .captures(source)?;
    let value = variable(found.get(1).or(found.get(2))?.as_str()).filter(|set| !set.is_empty());
    let default = found.get(3).map(|default| default.as_str().trim_matches(['"', '\'']).to_owned());
    Some((value.or(default)?, &source[found[0].len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::Resolved;

    fn read(source: &str) -> Result<Resolved, String> {
        let variable = |name: &str| (name == "SET").then(|| "9".to_owned());
        parse_ralphrc(".ralphrc", source, &variable)
            .map(|layer| Resolved::of([&layer]))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn values_keep_their_own_units_and_meaning() {
        let source = r#"# mine
export MAX_CALLS_PER_HOUR=${UNSET:-12} # why
CLAUDE_TIMEOUT_MINUTES='30'
CB_OUTPUT_DECLINE_THRESHOLD=60
ALLOWED_TOOLS="Write,\
  Bash(git add *)"
CLAUDE_MODEL=""
MAX_ITERATIONS="${SET:-1}";
CLAUDE_CODE_CMD="npx claude""#;
        let resolved = read(source).unwrap();
        let settings = resolved.settings();
        assert_eq!((settings.max_calls_per_hour, settings.max_loops), (12, 9));
        assert_eq!(settings.loop_timeout.as_secs(), 1800);
        assert_eq!(settings.circuit_breaker.output_decline_threshold, 0.6);
        assert_eq!((settings.model, settings.default_tools), (None, false));
        assert_eq!(settings.allowed_tools, ["Write", "Bash(git add *)"]);
        assert_eq!(settings.agent_command, ["npx", "claude"]);
        assert_eq!(resolved.source("max_loops").to_string(), ".ralphrc, line 8");
        assert!(resolved.warnings().is_empty());
    }

    #[test]
    fn everything_unused_is_listed_in_one_warning() {
        let source = "PROJECT_NAME=$(basename $PWD)\nsource x\n\
                      CLAUDE_FLAGS=--dangerously-skip-permissions\n";
        let resolved = read(source).unwrap();
        assert_eq!(
            resolved.warnings(),
            [".ralphrc: Ralph does not act on PROJECT_NAME, the shell on line 2, CLAUDE_FLAGS"]
        );
        assert!(!resolved.settings().skip_permissions);
        assert!(read("{\"maxIterations\": 3}").unwrap().warnings()[0].contains("another tool"));
    }

    #[test]
    fn a_value_that_needs_a_shell_is_refused() {
        for source in [
            "MAX_CALLS_PER_HOUR=$(nproc)",
            "CLAUDE_MODEL=`a`",
            "PROMPT_FILE=$UNSET/a.md",
            "ALLOWED_TOOLS=(Read Write)",
            "if a; then\nMAX_ITERATIONS=3\nfi",
            "MAX_ITERATIONS=3; B=1",
        ] {
            assert!(read(source).unwrap_err().contains("only a shell"), "{source}");
        }
        assert!(read("A=1\nB=\"open\n").unwrap_err().starts_with(".ralphrc, line 2: the quote"));
    }

    #[test]
    fn a_sandbox_is_never_ignored() {
        let may_run = |source: &str| {
            let resolved = read(source).unwrap();
            resolved.may_run().is_ok() && !resolved.settings().sandbox.enabled
        };
        for source in [
            "USE_SANDBOX=true",
            "SANDBOX_PROVIDER=docker",
            "SANDBOX_PROVIDER=$(pick)",
            "[ -f x ] && SANDBOX_PROVIDER=e2b",
            "{\"sandbox\": true}",
            "DRY_RUN=true",
        ] {
            assert!(!may_run(source), "{source}");
        }
        assert!(may_run(
            "# SANDBOX_PROVIDER=docker\nSANDBOX_PROVIDER=\"\"\nSANDBOX_DOCKER_CPUS=2\nDRY_RUN=false"
        ));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_gives_settings_or_an_error_with_its_line(source in r#"(MAX_ITERATIONS=|A=|\$|\{|\}|:-|"|'|“|\\|\n| |#|;|7|读|if |fi|`){0,30}"#) {
            match read(&source) {
                Ok(resolved) => proptest::prop_assert!(resolved.settings().max_loops > 0),
                Err(error) => proptest::prop_assert!(error.starts_with(".ralphrc, line ")),
            }
        }
    }
}
