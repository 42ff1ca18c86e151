//! The report as Markdown.

use super::Report;
use super::document::{Block, blocks};
use crate::model::text;

pub fn markdown(report: &Report) -> String {
    blocks(report).iter().filter_map(block).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn block(block: &Block) -> Option<String> {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    Some(match block {
        Block::Title(title) => format!("# {}", escape(title)),
        Block::Heading(heading) => format!("## {heading}"),
        Block::Paragraph(words) => escape(words),
        Block::List(items) => {
            items.iter().map(|item| format!("- {}", escape(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Links(links) => links
            .iter()
            .map(|(words, to)| format!("- [{}]({to})", escape(words)))
            .collect::<Vec<_>>()
            .join("\n"),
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
            head.into_iter().chain(body).map(row).collect::<Vec<_>>().join("\n")
        }
        Block::Charts => return None,
    })
}

/// Every line begins with our own words, so only inline markup needs defusing.
fn escape(words: &str) -> String {
    let letters: Vec<_> = text::one_line(words, 2000).chars().collect();
    let mut escaped = String::new();
    for (place, &letter) in letters.iter().enumerate() {
        let is_letter = |at: Option<usize>| {
            at.and_then(|at| letters.get(at)).is_some_and(|c| c.is_alphanumeric())
        };
        let inside_a_word =
            letter == '_' && is_letter(place.checked_sub(1)) && is_letter(Some(place + 1));
        escaped.extend(("\\`*_[]<>|~&".contains(letter) && !inside_a_word).then_some('\\'));
        escaped.push(letter);
    }
    escaped
}
