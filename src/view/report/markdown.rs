//! The report as Markdown.

use super::Report;
use super::block::Block;
use super::document::blocks;
use crate::model::text;

pub fn markdown(report: &Report) -> String {
    of_blocks(&blocks(report)) + "\n"
}

pub(super) fn of_blocks(blocks: &[Block]) -> String {
    blocks.iter().filter_map(block).collect::<Vec<_>>().join("\n\n")
}

fn block(block: &Block) -> Option<String> {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    Some(match block {
        Block::Title(title) => format!("# {}", escape(title)),
        Block::Heading(heading) => format!("## {heading}"),
        Block::Subheading(heading) => format!("### {}", escape(heading)),
        Block::Paragraph(content) => escape(content),
        Block::Claims(claims) => claims
            .iter()
            .map(|claim| format!("> {}", escape(claim)))
            .collect::<Vec<_>>()
            .join("\n>\n"),
        Block::List(items) => {
            items.iter().map(|item| format!("- {}", escape(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Links(links) => {
            let item = |(label, url): &(String, String)| format!("- [{}]({url})", escape(label));
            links.iter().map(item).collect::<Vec<_>>().join("\n")
        }
        Block::Code(code) => {
            let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            format!("{fence}\n{}\n{fence}", text::printable(code))
        }
        Block::Table(columns, rows) => {
            let head = [
                columns.iter().map(|&name| name.to_owned()).collect(),
                vec!["---".to_owned(); columns.len()],
            ];
            let body = rows.iter().map(|cells| cells.iter().map(|cell| escape(cell)).collect());
            head.into_iter().chain(body).map(row).reduce(|table, row| table + "\n" + &row)?
        }
        Block::Charts | Block::Patch(_) => return None,
    })
}

/// Escapes inline markup. Block markup cannot occur, since each line begins with Ralph's own text.
fn escape(content: &str) -> String {
    let chars: Vec<_> = text::one_line(content, 2000).chars().collect();
    let is_alphanumeric = |index: usize| chars.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let joins_words =
            c == '_' && index > 0 && is_alphanumeric(index - 1) && is_alphanumeric(index + 1);
        if "\\`*_[]<>|~&".contains(c) && !joins_words {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
