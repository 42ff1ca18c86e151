//! The report as one HTML file, with no script and nothing to fetch.

use super::document::{Block, blocks};
use super::{Report, charts};
use crate::model::text;
use crate::view::render::Tone;

pub fn html(report: &Report) -> String {
    let tone = match report.heading.tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        _ => "warning",
    };
    let body: Vec<_> = blocks(report).iter().map(|each| block(each, report)).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta \
         name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta \
         http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src \
         'unsafe-inline'\">\n<title>Ralph: {}, run \
         {}</title>\n<style>\n{}</style>\n</head>\n<body class=\"{tone}\">\n{}\n</body>\n</html>\n",
        escape(&report.heading.name),
        report.run,
        include_str!("report.css"),
        body.join("\n"),
    )
}

fn block(block: &Block, report: &Report) -> String {
    let tagged = |tag: &str, words: &str| format!("<{tag}>{}</{tag}>", escape(words));
    match block {
        Block::Title(title) => tagged("h1", title),
        Block::Heading(heading) => tagged("h2", heading),
        Block::Paragraph(words) => tagged("p", words),
        Block::Code(code) => tagged("pre", code),
        Block::List(items) => {
            format!("<ul>{}</ul>", items.iter().map(|item| tagged("li", item)).collect::<String>())
        }
        Block::Links(links) => {
            let item = |(words, to): &(String, String)| {
                format!("<li><a href=\"{to}\">{}</a></li>", escape(words))
            };
            format!("<ul>{}</ul>", links.iter().map(item).collect::<String>())
        }
        Block::Table(columns, rows) => {
            let head: String =
                columns.iter().map(|name| format!("<th{}>{name}</th>", class(name, ""))).collect();
            let row = |cells: &Vec<String>| {
                let cells: String = columns
                    .iter()
                    .zip(cells)
                    .map(|(name, cell)| format!("<td{}>{}</td>", class(name, cell), escape(cell)))
                    .collect();
                format!("<tr>{cells}</tr>\n")
            };
            format!(
                "<div class=\"scroll\"><table>\n<tr>{head}</tr>\n{}</table></div>",
                rows.iter().map(row).collect::<String>()
            )
        }
        Block::Charts => format!(
            "<h2>Timeline</h2>\n{}\n<h2>Cost of each loop</h2>\n{}",
            charts::timeline(report),
            charts::costs(report)
        ),
    }
}

fn class(column: &str, cell: &str) -> &'static str {
    match (column, cell) {
        ("State" | "Gates", "done" | "green") => " class=\"good\"",
        ("State" | "Gates", "dropped" | "parked" | "red") => " class=\"bad\"",
        ("Time" | "Times" | "Cost", _) => " class=\"figure\"",
        ("State" | "Loop" | "Loops" | "Changes", _) => " class=\"short\"",
        _ => "",
    }
}

pub fn escape(words: &str) -> String {
    text::printable(words)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
