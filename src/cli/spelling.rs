//! Rewrites flags as PowerShell users type them into the form that clap knows.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Returns the arguments with each flag as one word: `--name` or `--name=value`.
pub fn standardise(grammar: &Command, given: &[OsString]) -> Vec<OsString> {
    let mut command = grammar;
    let mut standard = Vec::new();
    let mut given = given.iter().peekable();
    while let Some(argument) = given.next() {
        let text = argument.to_str().unwrap_or_default();
        let Some((name, attached)) = split_flag(text) else {
            standard.push(argument.clone());
            // What follows an emitted topic is the agent's own text.
            if text == "--" || command.get_name() == "emit" {
                break;
            }
            command = command.find_subcommand(text).unwrap_or(command);
            continue;
        };
        let Some((flag, long)) =
            find(command, name).and_then(|flag| Some((flag, flag.get_long()?)))
        else {
            standard.push(if is_short_cluster(command, text) {
                argument.clone()
            } else {
                format!("--{}", kebab(name)).into()
            });
            continue;
        };
        let mut word = OsString::from(format!("--{long}"));
        if flag.get_action().takes_values() {
            let is_flag = |next: &OsString| {
                next.to_str().and_then(split_flag).is_some_and(|(name, _)| {
                    find(command, name).is_some() || next.to_string_lossy().starts_with("--")
                })
            };
            // PowerShell hands `-Name:"a b"` over as two arguments.
            let value = match attached {
                Some(value) if !(value.is_empty() && text.ends_with(':')) => Some(value.into()),
                _ => given.next_if(|next| !is_flag(next)).cloned(),
            };
            if let Some(value) = value {
                word.push("=");
                word.push(value);
            }
        } else {
            match attached.map(|value| value.trim_start_matches('$').to_lowercase()).as_deref() {
                None | Some("true") => {}
                Some("false") => continue,
                Some(other) => word.push(format!("={other}")),
            }
        }
        standard.push(word);
    }
    standard.extend(given.cloned());
    standard
}

/// Splits a flag into its name and any attached value. A dash counts as a hyphen, as it does in
/// PowerShell, because word processors turn one into the other.
fn split_flag(text: &str) -> Option<(&str, Option<&str>)> {
    let flag = text.trim_start_matches(['-', '–', '—']);
    if flag.len() == text.len() || !flag.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?')
    {
        return None;
    }
    Some(flag.split_once([':', '=']).map_or((flag, None), |(name, value)| (name, Some(value))))
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let normalise = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let wanted = normalise(if name == "?" { "help" } else { name });
    command.get_arguments().find(|flag| {
        let mut longs =
            flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        let short_aliases = flag.get_all_short_aliases().unwrap_or_default();
        let mut shorts = flag.get_short().into_iter().chain(short_aliases);
        longs.any(|long| normalise(long) == wanted) || shorts.any(|short| name.chars().eq([short]))
    })
}

/// True for `-rv`, `-m5` or an unknown `-x`. False for a typo such as `-commmit`, which must
/// never be read as `-c ommmit`.
fn is_short_cluster(command: &Command, text: &str) -> bool {
    let letters =
        text.strip_prefix('-').unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    let is_short = |c| command.get_arguments().any(|flag| flag.get_short() == Some(c));
    letters.len() == 1 || (!letters.is_empty() && letters.chars().all(is_short))
}

fn kebab(name: &str) -> String {
    let mut kebab = String::new();
    for (c, previous) in name.chars().zip(" ".chars().chain(name.chars())) {
        if c.is_uppercase() && previous.is_lowercase() {
            kebab.push('-');
        }
        kebab.extend(c.to_lowercase());
    }
    kebab
}
