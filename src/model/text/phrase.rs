//! Small pieces of English for messages.

use std::fmt::Display;
use std::time::Duration;

/// "1 file", "2 files".
pub fn count<N: Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// "45s", "3m 05s", "2h 10m", "3d 4h".
pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m {:02}s", s / 60, s % 60),
        s @ 3600..172_800 => format!("{}h {:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {}h", s / 86_400, s % 86_400 / 3600),
    }
}

/// Time that is left, rounded up, so that a wait never reads "0s" while it lasts.
pub fn countdown(left: Duration) -> String {
    duration(left + Duration::from_millis(999))
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Joins the first `max` items with commas, and says how many more there are.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>, max: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(max).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn suggest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    similar::get_close_matches(typed, known, 1, 0.7).first().copied()
}

/// Quotes an argument as a person would type it, in a Unix shell or in PowerShell.
pub fn quote_argument(argument: &str) -> String {
    let plain =
        |c: char| c.is_alphanumeric() || "-_./=:+".contains(c) || (cfg!(windows) && c == '\\');
    if !argument.is_empty() && argument.chars().all(plain) {
        return argument.to_owned();
    }
    format!("'{}'", argument.replace('\'', if cfg!(windows) { "''" } else { r"'\''" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_show_two_units() {
        let shown = [59, 185, 7800, 273_600].map(|s| duration(Duration::from_secs(s)));
        assert_eq!(shown, ["59s", "3m 05s", "2h 10m", "3d 4h"]);
    }

    #[test]
    fn a_long_list_says_what_it_leaves_out() {
        assert_eq!(list(["a", "b", "c"], 2), "a, b and 1 more");
    }
}
