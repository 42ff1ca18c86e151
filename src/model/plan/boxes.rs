//! Finds the checkbox on one line of a plan.

use crate::model::text::{self, pattern};

const DONE_MARKS: [&str; 7] = ["x", "✓", "✔", "✅", "done", "complete", "completed"];
/// Words for a task's state. They appear inside a box, or next to a box in a legend.
const STATES: &str = "done,complete,completed,todo,to do,open,pending,not started,not \
                      done,incomplete,wip,in progress,started,partial,partially \
                      done,blocked,skip,skipped,deferred,failed,cancelled,未开始,进行中,已完成";

pub struct Checkbox<'a> {
    mark: &'a str,
    pub title: String,
    in_table: bool,
}

impl Checkbox<'_> {
    pub fn is_done(&self) -> bool {
        is_done(self.mark)
    }

    /// Whether the line only explains a mark, as "- [ ] Not started" does under "Legend".
    pub fn is_legend_entry(&self, section: &str) -> bool {
        let in_legend = section.to_lowercase().contains("legend") || section.contains("图例");
        let title = self.title.trim_start_matches(['=', '-', ':', ' ']);
        let names_a_state = || title.split(['(', ':', ',', '/', '-']).next().is_some_and(is_state);
        let is_odd_mark = !self.mark.trim().is_empty()
            && !self.is_done()
            && self.title.split_whitespace().count() <= 4;
        ((in_legend || self.in_table) && names_a_state()) || (in_legend && is_odd_mark)
    }
}

pub fn on_line(line: &str) -> Option<Checkbox<'_>> {
    let (before, rest) = line.split_once('[')?;
    let in_list_item =
        rest.split_once(']').and_then(|(mark, after)| in_list_item(before, mark, after));
    in_list_item.or_else(|| in_row(line))
}

pub fn is_legend_header(row: &str) -> bool {
    row.split('|')
        .any(|cell| ["meaning", "legend"].iter().any(|name| cell.trim().eq_ignore_ascii_case(name)))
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
                && before.ends_with(' ')
                && (markers.contains('#') || (is_label && label.split(' ').count() <= 3))
        }
    };
    let title = format!("{label} {}", after.replace("**", "").trim()).trim().to_owned();
    let is_link = after.starts_with('(') && mark != " ";
    let is_task = is_checkbox && !is_link && !title.is_empty();
    is_task.then_some(Checkbox { mark, title, in_table: false })
}

/// A table row with a box in a cell. It is done only when all of its boxes are.
fn in_row(line: &str) -> Option<Checkbox<'_>> {
    if !line.contains('|') {
        return None;
    }
    let (mut marks, mut parts) = (Vec::new(), Vec::new());
    for cell in line.split('|').map(str::trim) {
        if let Some(inside) = cell.trim_start_matches(['-', ' ', '*', '`']).strip_prefix('[')
            && let Some((mark, rest)) = inside.split_once(']')
            && is_mark(mark)
            && !mark.is_empty()
            && !rest.starts_with('(')
        {
            marks.push(mark);
            parts.push(rest.trim_matches([' ', '*', '`']));
        } else {
            parts.push(cell);
        }
    }
    parts.retain(|part| !part.is_empty());
    let mark = marks.iter().find(|mark| !is_done(mark)).or(marks.first())?;
    let title = parts.join(" ").replace("**", "");
    (!parts.is_empty()).then_some(Checkbox { mark, title, in_table: true })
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

fn is_state(words: &str) -> bool {
    let words = text::words(&words.replace('_', " "));
    words.len() <= 3 && STATES.split(',').any(|state| text::words(state) == words)
}

pub fn is_done(mark: &str) -> bool {
    let mark = mark.trim_end_matches('\u{fe0f}').trim();
    DONE_MARKS.iter().any(|done| mark.eq_ignore_ascii_case(done))
}
