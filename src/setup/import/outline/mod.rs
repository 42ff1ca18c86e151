//! Finds the headings and lists of a document, be it Markdown or text as people type it.

mod block;
mod fences;
mod heading;
mod line;
mod numbering;
mod records;
mod restore;
mod table;

use unicode_width::UnicodeWidthStr;

use self::Block::{Item, NamedProse, Prose};
use self::block::Style;
pub use self::block::{BOLD_LINE, Block, LABEL, ListItem, PLAIN_ASIDE};
use self::heading::heading;
use self::line::{is_rule, item, paragraph};
pub use self::line::{without_check_mark, without_leading_marks};
use self::table::{cells, row};
use super::sections::{self, Kind};
use crate::model::text::pattern;

/// A document with a longer line than this has each paragraph on one line.
const MAX_WRAPPED_LINE: usize = 160;

pub fn blocks(source: &str) -> Vec<Block> {
    let (lines, styles) = restore::lines(source);
    let (mut blocks, mut header) = (Vec::new(), Vec::new());
    let is_wrapped = lines.iter().all(|line| line.width() <= MAX_WRAPPED_LINE);
    let has_content = |line: &str| !line.is_empty() && !is_rule(line);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| has_content(line)) {
        let (style, is_markdown) = (styles[index], styles[index] == Style::Markdown);
        let follows_gap =
            index == 0 || !has_content(&lines[index - 1]) || lines[index - 1].starts_with('#');
        let directly_below = lines.get(index + 1).map_or("", String::as_str);
        let next = lines[index + 1..].iter().take(10).find(|line| !line.is_empty());
        let next = next.map_or("", String::as_str);
        let block = if line.trim_start().starts_with('|') {
            let (cells, is_first) = (cells(line), is_rule(directly_below));
            if is_first {
                header.clone_from(&cells);
            }
            // A digit in the first cell shows that a table has no header row.
            let is_data = !is_first
                || cells.first().is_some_and(|first| first.contains(|c: char| c.is_ascii_digit()));
            if is_data {
                blocks.extend(row(cells, if is_first { &[] } else { &header }));
            }
            None
        } else {
            heading(line, directly_below, next, follows_gap, style)
                .or_else(|| item(line))
                .or(Some(paragraph(line, is_markdown)))
        };
        let above = if follows_gap { "" } else { &lines[index - 1] };
        match (block, blocks.last_mut()) {
            (
                Some(Prose(more)),
                Some(Item(ListItem { text, .. }) | Prose(text) | NamedProse(text, _)),
            ) if (is_markdown && !follows_gap)
                || (!is_markdown && goes_on(text, above, line, is_wrapped)) =>
            {
                *text += joint(above, &more);
                *text += &more;
            }
            (block, _) => blocks.extend(block),
        }
    }
    mark_standing(&mut blocks);
    blocks
}

/// Marks what is optional or ruled out by its own words, or by those of the item that it stands under.
fn mark_standing(blocks: &mut [Block]) {
    let mut set_aside = None;
    for index in 0..blocks.len() {
        let next_depth = match blocks.get(index + 1) {
            Some(Item(next)) => next.depth,
            _ => 0,
        };
        match &mut blocks[index] {
            Item(ListItem { depth, text, standing, is_a_field: false, .. }) => {
                set_aside = set_aside.filter(|(outer, _)| *outer < *depth);
                let as_label = (next_depth > *depth).then(|| sections::standing_of(text)).flatten();
                *standing = standing.or(as_label).or_else(|| sections::standing_in(text));
                if let Some((_, outer)) = set_aside {
                    *standing = standing.or(Some(outer));
                } else if as_label.is_some() || *standing == Some(Kind::OutOfScope) {
                    set_aside = standing.map(|it| (*depth, it));
                }
            }
            NamedProse(text, standing) => {
                *standing = sections::standing_in(text);
                set_aside = None;
            }
            _ => set_aside = None,
        }
    }
}

/// Whether a `line` of plain text goes on with `text`. `above` is the line before it, which is empty after a gap.
fn goes_on(text: &str, above: &str, line: &str, is_wrapped: bool) -> bool {
    const FULL_LINE: usize = 60;
    let is_cut_off = is_wrapped
        && above.width() >= FULL_LINE
        && !above.ends_with(['.', '。', ':', '：', ')', '）', '；']);
    let is_under_an_item = line.starts_with(' ') && item(above).is_some();
    // A PDF has a gap after every line, so there lower case is the only sign.
    let is_mid_sentence = line.trim_start().starts_with(char::is_lowercase) && !text.ends_with('.');
    is_mid_sentence || is_cut_off || is_under_an_item
}

/// What stands between two lines that are joined. A name in bold is followed by its description.
fn joint(above: &str, more: &str) -> &'static str {
    let is_a_name = pattern!(r"^ *(?:[-*+]|[0-9]+[.)]) +\*\*[^*]+[^*:：]\*\*$").is_match(above);
    match more.starts_with(|c| c >= '\u{2e80}') {
        _ if is_a_name && !more.starts_with(char::is_lowercase) => ": ",
        true => "",
        false => " ",
    }
}
