//! Finds the checkbox on one line of a plan.

use std::sync::LazyLock;

use crate::model::text::{self, pattern};

const DONE_MARKS: [&str; 7] = ["x", "✓", "✔", "✅", "done", "complete", "completed"];
/// Words for a task's state. They appear inside a box, or next to a box in a legend.
const STATES: &str = "done,complete,completed,todo,to do,open,pending,not started,not \
                      done,incomplete,wip,in progress,started,partial,partially \
                      done,blocked,skip,skipped,deferred,failed,cancelled,未开始,进行中,已完成,未完成,待办,完成,待处理,未着手,完了,\
    offen,erledigt,in arbeit,à faire,fait,terminé,en cours,pendiente,hecho,completado,en progreso,pendente,feito,concluído,da fare,fatto";

pub struct Checkbox<'a> {
    pub mark: &'a str,
    pub title: String,
    pub place: Place,
    /// It is in backticks.
    pub is_quoted: bool,
    /// A star follows it, which makes its task optional.
    pub is_starred: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    List,
    FirstCell,
    LaterCell,
}

impl Checkbox<'_> {
    pub fn is_done(&self) -> bool {
        is_done(self.mark)
    }

    pub fn has_letter_mark(&self) -> bool {
        is_letter(self.mark)
    }
}

pub fn on_line(line: &str) -> Option<Checkbox<'_>> {
    if let Some(checkbox) = after_task_heading(line) {
        return Some(checkbox);
    }
    let (before, rest) = line.split_once('[').filter(|_| !is_a_key(line))?;
    let in_list_item =
        rest.split_once(']').and_then(|(mark, after)| in_list_item(before, mark, after));
    in_list_item.or_else(|| in_row(line))
}

/// The tick that closes a heading such as "Task 5: Update `README.md`", whatever its title holds.
fn after_task_heading(line: &str) -> Option<Checkbox<'_>> {
    let title = line.trim().strip_suffix(" [x]")?.strip_prefix('#')?.trim_start_matches('#');
    let title = title.replace("**", "").replace('`', "").trim().to_owned();
    let is_a_task = super::formats::is_task_heading(&title) && !title.contains("[ ]");
    is_a_task.then_some(Checkbox {
        mark: "x",
        title,
        place: Place::List,
        is_quoted: false,
        is_starred: false,
    })
}

/// Whether a reader would take the line's empty box for work.
pub fn looks_like_a_task(line: &str) -> bool {
    line.contains(char::is_alphabetic)
        && pattern!(r"^[ \t>]*(?:[-*+•#]+|[0-9.]+[.)])? *`?\[ \]|\[ \]`? *(?:\||$)").is_match(line)
}

/// Whether the line explains marks, as "- [P]: parallel" and "[ ] open, [x] done" do.
fn is_a_key(line: &str) -> bool {
    let mut marks = line
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']'))
        .filter(|(mark, _)| is_mark(mark));
    let Some((first, after)) = marks.next().filter(|_| !line.trim_start().starts_with('|')) else {
        return false;
    };
    let after = after.trim_start_matches(['*', '`', ' ']);
    let is_defined = after.starts_with('=') || (is_letter(first) && after.starts_with([':', '：']));
    let lists_another = |(second, words): (&str, &str)| {
        second != first
            && !second.is_empty()
            && !is_letter(second)
            && [after, words].iter().all(|it| it.contains(char::is_alphabetic))
            && after.split_whitespace().count() <= 4
            && (after.ends_with("  ")
                || after
                    .trim_end_matches(['*', '`', ' '])
                    .ends_with([',', ';', '|', '/', '·', '，', '、', '；']))
    };
    is_defined || marks.next().is_some_and(lists_another)
}

/// Whether the mark is one letter, other than the usual tick.
fn is_letter(mark: &str) -> bool {
    mark.len() == 1 && mark.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_done(mark)
}

/// A box that begins a list item, a heading or a line, or that follows only a short label.
fn in_list_item<'a>(before: &str, mark: &'a str, after: &str) -> Option<Checkbox<'a>> {
    let lead = pattern!(
        r"^[ \t>]*((?:(?:[-*+•]|#+|[0-9]+(?:\.[0-9]+)*[.)]?|[a-zA-Z][.)])(?:[ \t]+|$))*)([^|`]*)$"
    )
    .captures(before)?;
    let (markers, label) = (&lead[1], lead[2].replace("**", ""));
    let label = label.trim_matches(|c: char| c.is_whitespace() || "*_\\".contains(c));
    let is_label = label.ends_with(':')
        || (!label.contains(' ') && label.contains(|c: char| c.is_ascii_digit()));
    let label = if label.contains(char::is_alphanumeric) { label } else { "" };
    let is_checkbox = match (markers.is_empty(), label.is_empty()) {
        (true, _) => {
            lead[2].trim().is_empty()
                && matches!(mark, " " | "x" | "X")
                && !after.starts_with(['[', ':'])
        }
        (false, true) => is_mark(mark),
        (false, false) => {
            is_mark(mark)
                && !mark.is_empty()
                && !is_letter(mark)
                && before.ends_with(' ')
                && (markers.contains('#') || (is_label && label.split(' ').count() <= 3))
        }
    };
    let after_star =
        ["* ", "\\* ", " * ", " \\* "].iter().find_map(|star| after.strip_prefix(star));
    let after_star = after_star.or(after.strip_prefix('*').filter(|rest| !rest.contains('*')));
    let (after, is_starred) = (after_star.unwrap_or(after), after_star.is_some());
    let title = format!("{label} {}", after.replace("**", "").trim()).trim().to_owned();
    let is_link = after.starts_with('(') && mark != " ";
    let is_task = is_checkbox && !is_link && !title.is_empty();
    is_task.then_some(Checkbox { mark, title, place: Place::List, is_quoted: false, is_starred })
}

/// A table row with a box in a cell. It is done only when all of its boxes are.
fn in_row(line: &str) -> Option<Checkbox<'_>> {
    if !line.contains('|') {
        return None;
    }
    let (mut marks, mut parts) = (Vec::new(), Vec::new());
    let (mut place, mut is_quoted) = (Place::LaterCell, false);
    for cell in line.split('|').map(str::trim) {
        if let Some(inside) = cell.trim_start_matches(['-', ' ', '*', '`']).strip_prefix('[')
            && let Some((mark, rest)) = inside.split_once(']')
            && is_mark(mark)
            && !mark.is_empty()
            && !rest.starts_with('(')
// A mark that is quoted among other words is only talked about.
&& !(rest.starts_with('`') && rest.contains(char::is_alphanumeric))
        {
            if parts.iter().all(|part: &&str| part.is_empty()) {
                place = Place::FirstCell;
            }
            is_quoted |= rest.starts_with('`');
            marks.push(mark);
            parts.push(rest.trim_matches([' ', '*', '`']));
        } else {
            parts.push(cell);
        }
    }
    parts.retain(|part| !part.is_empty());
    let mark = marks.iter().find(|mark| !is_done(mark)).or(marks.first())?;
    let title = parts.join(" ").replace("**", "");
    (!parts.is_empty()).then_some(Checkbox { mark, title, place, is_quoted, is_starred: false })
}

/// A mark is one symbol or letter, or a state. A digit is a footnote, and any other word a label.
pub fn is_mark(mark: &str) -> bool {
    let symbols: Vec<_> = mark.trim().chars().filter(|&c| c != '\u{fe0f}').collect();
    match symbols[..] {
        [] => mark.chars().count() <= 3,
        [symbol] => !symbol.is_ascii_digit(),
        _ => is_state(mark),
    }
}

pub fn is_state(words: &str) -> bool {
    let words = text::words(&words.replace('_', " "));
    static KNOWN: LazyLock<Vec<Vec<String>>> =
        LazyLock::new(|| STATES.split(',').map(text::words).collect());
    KNOWN.contains(&words)
}

pub fn is_done(mark: &str) -> bool {
    let mark = mark.trim_end_matches('\u{fe0f}').trim();
    DONE_MARKS.iter().any(|done| mark.eq_ignore_ascii_case(done))
}
