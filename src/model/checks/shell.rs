//! Splits a line of shell into its simple commands. This is only for finding out what a gate runs,
//! so variables and substitutions stay as they are written.

use std::ops::Range;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    pub words: Vec<String>,
    /// Where its words stand in the line.
    pub range: Range<usize>,
    /// Its output goes on to a later command, so it is not run for its exit code alone.
    pub output_is_used: bool,
}

/// These only shorten or copy what is piped into them.
const FILTERS: [&str; 4] = ["tee", "tail", "head", "cat"];

pub fn split(line: &str) -> Vec<SimpleCommand> {
    let (mut commands, mut current) = (Vec::new(), SimpleCommand::default());
    let mut at = 0;
    while let Some(character) = line[at..].chars().next() {
        let rest = &line[at..];
        let redirection = rest.trim_start_matches(['1', '2', '&']);
        if rest.starts_with("\\\n") {
            at += 2;
        } else if character == '#' {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if redirection.starts_with(['<', '>']) {
            let target = redirection.trim_start_matches(['<', '>', '&', ' ']);
            let (file, length) = read_word(target);
            at = line.len() - target.len() + length;
            let is_read_later = file.contains(char::is_alphabetic)
                && !["/dev/null", "NUL"].contains(&&*file)
                && line[at..line.floor_char_boundary(at + 1000)].contains(&file);
            current.output_is_used |= redirection.starts_with('>') && is_read_later;
        } else if ";&|\n()".contains(character) {
            let is_pipe = character == '|' && !rest.starts_with("||");
            at += if rest.starts_with("||") { 2 } else { 1 };
            current.output_is_used |=
                is_pipe && !FILTERS.contains(&&*read_word(line[at..].trim_start()).0);
            commands.push(std::mem::take(&mut current));
        } else if character.is_whitespace() {
            at += character.len_utf8();
        } else {
            let (word, length) = read_word(rest);
            let start = if current.words.is_empty() { at } else { current.range.start };
            at += length;
            current.range = start..at;
            current.words.push(word);
        }
    }
    commands.push(current);
    commands.retain(|command| !command.words.is_empty());
    commands
}

/// Returns the first word without its quotes, and how many bytes it takes up.
fn read_word(text: &str) -> (String, usize) {
    let (mut word, mut quote, mut open_substitutions) = (String::new(), None, 0);
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match character {
            // Any other backslash may be part of a Windows path.
            '\\' if quote != Some('\'') => {
                let escaped = characters.next_if(|(_, next)| " \"';&|()".contains(*next));
                word.push(escaped.map_or('\\', |(_, next)| next));
            }
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => word.push(character),
            '"' | '\'' | '`' => quote = Some(character),
            '(' if word.ends_with('$') || open_substitutions > 0 => {
                open_substitutions += 1;
                word.push(character);
            }
            _ if open_substitutions > 0 => {
                open_substitutions -= u32::from(character == ')');
                word.push(character);
            }
            _ if character.is_whitespace() || ";&|()<>".contains(character) => return (word, at),
            _ => word.push(character),
        }
    }
    (word, text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(line: &str) -> Vec<String> {
        let show = |command: SimpleCommand| {
            command.words.join(",") + if command.output_is_used { "|" } else { "" }
        };
        split(line).into_iter().map(show).collect()
    }

    #[test]
    fn a_line_is_split_at_operators_and_not_inside_quotes() {
        assert_eq!(show("(cd 'a b' && x \"c;d\" 2>&1) # no\ny"), ["cd,a b", "x,c;d", "y"]);
        assert_eq!(show(r"test $(a | b) = 1 || .\c\d"), [r"test,$(a | b),=,1", r".\c\d"]);
    }

    #[test]
    fn output_is_used_if_a_later_command_examines_it() {
        assert_eq!(show("a | grep x; b | tail"), ["a|", "grep,x", "b", "tail"]);
        assert_eq!(show("a >out && diff out x; b >log"), ["a|", "diff,out,x", "b"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_line_is_split(line in r#"[a1é &|;<>()$'"`#\\\n]{0,40}"#) {
            for command in split(&line) {
                proptest::prop_assert!(line.get(command.range).is_some());
            }
        }
    }
}
