//! Rewrites flags as PowerShell users type them into the form that clap knows.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Flags come out as one word each: `--name` or `--name=value`.
pub fn standardise(grammar: &Command, given: &[OsString]) -> Vec<OsString> {
    let (mut command, mut standard) = (grammar, Vec::new());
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
            let attached = attached.filter(|_| !(text.ends_with(':') && attached == Some("")));
            if let Some(value) = attached
                .map(OsString::from)
                .or_else(|| given.next_if(|next| !is_flag(next)).cloned())
            {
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

/// Word processors turn a flag's hyphen into a dash, and PowerShell takes that too.
fn split_flag(text: &str) -> Option<(&str, Option<&str>)> {
    let flag = text.trim_start_matches(['-', '–', '—']);
    if flag.len() == text.len() || !flag.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?')
    {
        return None;
    }
    Some(flag.split_once([':', '=']).map_or((flag, None), |(name, value)| (name, Some(value))))
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let wanted = plain(if name == "?" { "help" } else { name });
    command.get_arguments().find(|flag| {
        let mut longs =
            flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        longs.any(|long| plain(long) == wanted)
            || flag
                .get_short()
                .into_iter()
                .chain(flag.get_all_short_aliases().unwrap_or_default())
                .any(|short| name.chars().eq([short]))
    })
}

/// `-rv`, `-m5` or an unknown `-x`. Not `-commmit`, which must never be read as `-c ommmit`.
fn is_short_cluster(command: &Command, text: &str) -> bool {
    let letters =
        text.strip_prefix('-').unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    letters.len() == 1
        || (!letters.is_empty()
            && letters
                .chars()
                .all(|c| command.get_arguments().any(|flag| flag.get_short() == Some(c))))
}

fn kebab(name: &str) -> String {
    let mut kebab = String::new();
    for (c, previous) in name.chars().zip(" ".chars().chain(name.chars())) {
        kebab.extend((c.is_uppercase() && previous.is_lowercase()).then_some('-'));
        kebab.extend(c.to_lowercase());
    }
    kebab
}
