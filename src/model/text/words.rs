//! Splitting text into words, list items and command arguments.

/// Lower-case words. Chinese, Japanese and Korean characters count as a word each.
pub fn words(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut word = String::new();
    for c in text.chars() {
        let (in_word, stands_alone) = (c.is_alphanumeric() || c == '_', c >= '\u{2e80}');
        if (!in_word || stands_alone) && !word.is_empty() {
            found.push(std::mem::take(&mut word));
        }
        if in_word && stands_alone {
            found.push(c.to_string());
        } else if in_word {
            word.extend(c.to_lowercase());
        }
    }
    if !word.is_empty() {
        found.push(word);
    }
    found
}

/// Returns a form of `text` that is safe in the name of a file or a git ref.
pub fn slug(text: &str) -> String {
    let parts: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).collect();
    parts.join("-").chars().take(50).collect()
}

/// Splits at `separator`s that stand outside parentheses, as in `Read, Bash(git add *)`.
pub fn split_list(text: &str, separator: impl Fn(char) -> bool) -> Vec<String> {
    let mut depth = 0_usize;
    let items = text.split(|c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && separator(c)
    });
    items.map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Splits a command line. Quotes group words; a backslash is literal, as Windows paths need.
pub fn split_command(text: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    let (mut argument, mut quote) = (None::<String>, None);
    for c in text.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => {
                quote = Some(c);
                argument.get_or_insert_default();
            }
            None if c.is_whitespace() => arguments.extend(argument.take()),
            _ => argument.get_or_insert_default().push(c),
        }
    }
    arguments.extend(argument);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_cover_scripts_without_spaces() {
        assert_eq!(words("Add **JWT**认证, test_a"), ["add", "jwt", "认", "证", "test_a"]);
    }

    #[test]
    fn lists_keep_parentheses_whole() {
        let items = split_list("Read, Bash(git add *) Edit", |c| c == ',' || c == ' ');
        assert_eq!(items, ["Read", "Bash(git add *)", "Edit"]);
    }

    #[test]
    fn commands_keep_quoted_paths_whole() {
        assert_eq!(split_command(r#""C:\My Tools\a.cmd" -x ''"#), [r"C:\My Tools\a.cmd", "-x", ""]);
    }
}
