//! Finds the headings and lists of a document, be it Markdown or text as people type it.

mod block;
mod heading;
mod line;
mod restore;
mod table;

use self::Block::{Item, NamedProse, Prose};
pub use self::block::{BOLD_LINE, Block, LABEL, ListItem};
use self::heading::heading;
pub use self::line::without_check_mark;
use self::line::{is_rule, item, paragraph};
use self::table::{cells, row};
use super::sections;

pub fn blocks(source: &str) -> Vec<Block> {
    let (lines, is_markdown) = restore::lines(source);
    let (mut blocks, mut header) = (Vec::new(), Vec::new());
    let has_content = |line: &str| !line.is_empty() && !is_rule(line);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| has_content(line)) {
        let follows_gap = index == 0 || !has_content(&lines[index - 1]);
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
            heading(line, directly_below, next, follows_gap, is_markdown)
                .or_else(|| item(line))
                .or(Some(paragraph(line, is_markdown)))
        };
        match (block, blocks.last_mut()) {
            // Join a wrapped line. A PDF has a gap after every line, so there lower case is the
            // sign.
            (
                Some(Prose(more)),
                Some(Item(ListItem { text, .. }) | Prose(text) | NamedProse(text, _)),
            ) if !follows_gap || (!is_markdown && more.starts_with(char::is_lowercase)) => {
                *text += if more.starts_with(|c| c >= '\u{2e80}') { "" } else { " " };
                *text += &more;
            }
            (block, _) => blocks.extend(block),
        }
    }
    for block in &mut blocks {
        if let Item(ListItem { text, standing, is_a_field: false, .. })
        | NamedProse(text, standing) = block
        {
            *standing = standing.or_else(|| sections::standing_in(text));
        }
    }
    blocks
}
