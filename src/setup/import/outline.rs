//! Finds the headings and lists of a document, be it Markdown or text as people type it.

use super::sections::{self, Kind};
use crate::model::text::{self, pattern};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    Heading {
        level: usize,
        title: String,
    },
    /// A list item or a table row. A greater depth stands under the item before it.
    Item {
        depth: usize,
        text: String,
        done: bool,
    },
    Prose(String),
}
use Piece::{Heading, Item, Prose};

/// Below every real heading: a line such as "Acceptance criteria:" that only introduces a list.
pub const LABEL: usize = 9;

pub fn pieces(source: &str) -> Vec<Piece> {
    let source = &text::as_typed(source);
    let source =
        pattern!(r"(?ms)\A---\n[A-Za-z_]+:.*?^---$|<!--.*?-->|^ *```.*?^ *```|^ *~~~.*?^ *~~~")
            .replace_all(source, "");
    let mut lines: Vec<_> =
        source.lines().map(|line| line.replace('\t', "    ").trim_end().to_owned()).collect();
    let is_markdown = lines.iter().any(|line| line.starts_with("## "))
        || lines.iter().filter(|line| line.starts_with("# ")).count() > 1;
    if !is_markdown {
        mark_bare_lists(&mut lines);
    }
    let (mut pieces, mut excluded_column) = (Vec::new(), None);
    for (place, line) in
        lines.iter().enumerate().filter(|(_, line)| !line.is_empty() && !is_rule(line))
    {
        let follows_gap = place == 0 || lines[place - 1].is_empty() || is_rule(&lines[place - 1]);
        let directly_below = lines.get(place + 1).map_or("", String::as_str);
        let next = lines[place + 1..]
            .iter()
            .take(10)
            .find(|line| !line.is_empty())
            .map_or("", String::as_str);
        let piece = if line.trim_start().starts_with('|') {
            let (cells, is_first) = (cells(line), is_rule(directly_below));
            if is_first {
                excluded_column =
                    cells.iter().position(|cell| sections::kind_of(cell) == Some(Kind::OutOfScope));
            }
            // A table with no header row begins with data, which a number in its first cell gives away.
            let is_data = !is_first
                || cells.first().is_some_and(|first| first.contains(|c: char| c.is_ascii_digit()));
            pieces.extend(row(cells, excluded_column).into_iter().filter(|_| is_data));
            None
        } else {
            heading(line, directly_below, next, follows_gap, is_markdown)
                .or_else(|| item(line))
                .or(Some(Prose(plain(line))))
        };
        match (piece, pieces.last_mut()) {
            // A wrapped line. A PDF puts a gap between all lines, so there the lower case tells.
            (Some(Prose(more)), Some(Item { text, .. } | Prose(text)))
                if !follows_gap || (!is_markdown && more.starts_with(char::is_lowercase)) =>
            {
                *text += if more.starts_with(|c| c >= '\u{2e80}') { "" } else { " " };
                *text += &more;
            }
            (piece, _) => pieces.extend(piece),
        }
    }
    pieces
}

/// A PDF often draws its bullets, which leaves a list as bare lines under its heading.
fn mark_bare_lists(lines: &mut [String]) {
    const FULL_LINE: usize = 65;
    let is_full = |line: &String| unicode_width::UnicodeWidthStr::width(&**line) >= FULL_LINE;
    let mut blocks = lines.split_mut(|line| line.is_empty()).filter(|block| !block.is_empty());
    while let Some(block) = blocks.next() {
        if block.len() != 1 || item(&block[0]).is_some() || !sections::heads_a_list(&block[0]) {
            continue;
        }
        let Some(list) = blocks
            .next()
            .filter(|list| list.iter().all(|line| item(line).is_none() && !line.starts_with('|')))
        else {
            continue;
        };
        // In a paragraph every line but the last is full.
        let is_list = list.iter().rev().skip(1).any(|line| !is_full(line))
            || list.last().is_some_and(|last| !last.ends_with(['.', ':', '。', '：']));
        let mut wraps = false;
        for line in list.iter_mut().filter(|_| is_list) {
            let begins_item =
                !wraps && !line.starts_with(char::is_lowercase) && !sections::is_known(line);
            wraps = is_full(line) && !line.ends_with('.');
            line.insert_str(0, if begins_item { "- " } else { "" });
        }
    }
}

fn is_rule(line: &str) -> bool {
    line.len() >= 3 && line.chars().all(|c| "-=_*|: ".contains(c)) && !line.trim().is_empty()
}

fn heading(
    line: &str,
    directly_below: &str,
    next: &str,
    follows_gap: bool,
    is_markdown: bool,
) -> Option<Piece> {
    let found = |level, title: &str| {
        Some(Heading {
            level,
            title: plain(title).trim_end_matches([':', '：', '#', ' ']).to_owned(),
        })
    };
    let (bare, as_item) = (plain(line), item(line));
    if let Some(marked) = pattern!(r"^ {0,3}(#{1,6})(?: +|([^#\x00-\x7f]))(.*)").captures(line) {
        return found(
            marked[1].len(),
            &format!("{}{}", marked.get(2).map_or("", |first| first.as_str()), &marked[3]),
        );
    }
    if as_item.is_none() && follows_gap && is_rule(directly_below) {
        return found(if directly_below.starts_with('=') { 1 } else { 2 }, line);
    }
    let is_short = bare.chars().count() <= 60
        && !bare.ends_with(['.', '。', ',', ';', '!', '?', '；'])
        && bare.contains(char::is_alphabetic);
    let list_follows = item(next).is_some() || next.starts_with('|');
    if !is_markdown && is_short && !line.starts_with("  ") {
        // "2. Scope" heads a section if what follows is not simply the list's next number.
        if let Some(numbered) =
            pattern!(r"^(?:([0-9]+(?:\.[0-9]+)*)[.)、]? +|[一二三四五六七八九十]+、)(.+)")
                .captures(&bare)
        {
            let shape = |line: &str| {
                pattern!(r"^ *([0-9]+(?:\.[0-9]+)*)[.)、]? ")
                    .captures(line)
                    .map(|found| found[1].split('.').count())
            };
            let depth = shape(&bare).unwrap_or(1);
            let has_body = !next.is_empty()
                && !next.starts_with(' ')
                && shape(next).is_none_or(|next| next > depth);
            let is_named = sections::is_known(&numbered[2])
                && numbered[2].split_whitespace().count() <= 3
                && (has_body || (follows_gap && directly_below.is_empty()));
            if numbered.get(1).is_none()
                || is_named
                || (has_body && item(next).is_some() && follows_gap && !bare.ends_with(':'))
            {
                return found(1 + depth, &numbered[2]);
            }
        } else if as_item.is_none() {
            let is_capitals = bare.contains(char::is_uppercase)
                && !bare.contains(char::is_lowercase)
                && bare.is_ascii()
                && bare.len() > 3;
            let is_named = sections::is_known(&bare)
                && text::words(&bare).len() <= 5
                && !bare.trim_end_matches([':', '：']).contains([':', '：']);
            if !bare.starts_with(char::is_lowercase)
                && (is_named || (follows_gap && (is_capitals || list_follows)))
            {
                return found(if is_named || is_capitals { 2 } else { LABEL }, line);
            }
        }
    }
    let rules_out = pattern!(r"(?i-u)^(?:out of scope|non-goals?)\b|\b(?:following|these|below)\b[ -~]*\b(?:out of|not in) scope").is_match(&bare);
    if as_item.is_none() && list_follows && rules_out {
        return found(LABEL, "Out of scope");
    }
    let introduces = (is_short && sections::is_known(&bare))
        || bare.ends_with([':', '：'])
        || (is_short && line.trim().starts_with("**") && line.ends_with("**"));
    (as_item.is_none() && introduces && list_follows && !line.starts_with("  "))
        .then(|| found(LABEL, line))?
}

fn item(line: &str) -> Option<Piece> {
    let marked = pattern!(
        r"^([ >]*)(?:([-*+–—] |[•●·☐\u{f0b7}])|([◦○▪■‣]|o )|([0-9]{1,3}(?:\.[0-9]+)+\.? |[0-9]{1,3}(?:[.)] |[、．])|[(（][0-9]{1,3}[)）])|(\(?[a-z][.)] )|(?-u:\b)(?:([A-Z]{1,4}-?[0-9]+(?:\.[0-9]+)*[:.] )))(.*)"
    )
    .captures(line)?;
    let text = format!("{}{}", marked.get(6).map_or("", |id| id.as_str()), marked[7].trim());
    let (done, text) = match pattern!(r"^\[([ xX~!?-])\] +(.*)").captures(&text) {
        Some(boxed) => (boxed[1].eq_ignore_ascii_case("x"), plain(&boxed[2])),
        None => (false, plain(&text)),
    };
    let is_inner = marked.get(3).is_some() || marked.get(5).is_some();
    Some(Item { depth: marked[1].len() + usize::from(is_inner), text, done })
}

fn cells(row: &str) -> Vec<String> {
    row.trim().trim_matches('|').replace("\\|", "/").split('|').map(plain).collect()
}

fn row(mut cells: Vec<String>, excluded_column: Option<usize>) -> Vec<Piece> {
    let excluded = excluded_column
        .and_then(|column| cells.get_mut(column))
        .map(std::mem::take)
        .filter(|cell| !cell.is_empty());
    cells.retain(|cell| !cell.is_empty());
    let texts =
        [cells.join(" - ")].into_iter().chain(excluded.map(|cell| format!("Out of scope: {cell}")));
    texts.map(|text| Item { depth: 0, text, done: false }).collect()
}

fn plain(markup: &str) -> String {
    markup.replace("**", "").trim().to_owned()
}
