//! The deny rules that keep Claude Code from reading secret files.

use std::collections::BTreeSet;

/// The rules' share of a command line, of which a `.cmd` wrapper takes 8,191 characters in all.
const MAX_BYTES: usize = if cfg!(windows) { 2_500 } else { 30_000 };

/// One rule for each path, which is relative to the project's root.
///
/// If those are too long for a command line, the rules deny more files rather than fewer: every
/// file of the same name, or failing that of the same kind, in any folder.
pub fn rules(paths: &[String]) -> Vec<String> {
    let forms: [fn(&str) -> String; 3] = [
        // One leading slash anchors a pattern at the folder in which Claude Code was started.
        |path| format!("/{}", escape(path)),
        |path| format!("**/{}", escape(file_name(path))),
        |path| format!("**/{}", kind(file_name(path))),
    ];
    let mut rules = BTreeSet::new();
    for form in forms {
        rules = paths.iter().map(|path| format!("Read({})", form(path))).collect();
        if rules.iter().map(|rule| rule.len() + 1).sum::<usize>() <= MAX_BYTES {
            break;
        }
    }
    rules.into_iter().collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A pattern for all files like this one, such as `*.pem`.
fn kind(name: &str) -> String {
    if let Some(start) = [".env.", "id_rsa"].into_iter().find(|start| name.starts_with(start)) {
        return format!("{start}*");
    }
    match name.rsplit_once('.') {
        Some((stem, ending)) if !stem.is_empty() => format!("*.{}", escape(ending)),
        _ => escape(name),
    }
}

/// Rules hold patterns in the style of `.gitignore`. A character that cannot be written in a list
/// of rules, or that `cmd` would change, becomes the wildcard `?`.
fn escape(path: &str) -> String {
    let mut pattern = String::new();
    for character in path.chars() {
        match character {
            '[' | ']' | '*' => pattern.extend(['\\', character]),
            '(' | ')' | '\\' | '"' | '%' => pattern.push('?'),
            _ if character.is_control() => pattern.push('?'),
            _ => pattern.push(character),
        }
    }
    // A space at the end of a pattern is ignored.
    if pattern.ends_with(' ') {
        pattern.pop();
        pattern.push('?');
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_characters_neither_end_a_rule_nor_act_as_a_pattern() {
        let paths = [".env", "[id]/a*.key", "old (1)/a\nb.pem", "x/.env.a "].map(str::to_owned);
        assert_eq!(
            rules(&paths),
            ["Read(/.env)", r"Read(/\[id\]/a\*.key)", "Read(/old ?1?/a?b.pem)", "Read(/x/.env.a?)"]
        );
    }

    #[test]
    fn too_many_files_for_a_command_line_are_denied_by_name_and_then_by_kind() {
        let mut paths: Vec<_> = (0..5000).map(|n| format!("apps/{n}/.env.local")).collect();
        paths.push(".netrc".to_owned());
        assert_eq!(rules(&paths), ["Read(**/.env.local)", "Read(**/.netrc)"]);
        paths.extend((0..5000).map(|n| format!("certs/{n}.pem")));
        assert_eq!(rules(&paths), ["Read(**/*.pem)", "Read(**/.env.*)", "Read(**/.netrc)"]);
    }
}
