//! The report as one HTML file, with no script and nothing to fetch.

mod charts;

use super::Report;
use super::block::Block;
use super::document::blocks;
use crate::model::text;
use crate::view::diff;
use crate::view::render::Tone;

pub fn html(report: &Report) -> String {
    let tone = match report.header.tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        _ => "warning",
    };
    let body: Vec<_> = blocks(report).iter().map(|part| block(part, report)).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta \
         name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta \
         http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src \
         'unsafe-inline'\">\n<title>Ralph: {}, run \
         {}</title>\n<style>\n{}</style>\n</head>\n<body class=\"{tone}\">\n{}\n</body>\n</html>\n",
        escape(&report.header.name),
        report.run,
        include_str!("report.css"),
        body.join("\n"),
    )
}

fn block(block: &Block, report: &Report) -> String {
    let tagged = |tag: &str, content: &str| format!("<{tag}>{}</{tag}>", escape(content));
    match block {
        Block::Title(title) => tagged("h1", title),
        Block::Heading(heading) => tagged("h2", heading),
        Block::Subheading(heading) => tagged("h3", heading),
        Block::Paragraph(content) => tagged("p", content),
        Block::Claims(claims) => {
            format!(
                "<blockquote>{}</blockquote>",
                claims.iter().map(|claim| tagged("p", claim)).collect::<String>()
            )
        }
        Block::Patch(patch) => {
            let line = |line: &str| match diff::tone_of(line) {
                Tone::Good => tagged("ins", line),
                Tone::Bad => tagged("del", line),
                Tone::Strong => tagged("b", line),
                _ => escape(line),
            };
            let lines: Vec<_> = patch.lines().map(line).collect();
            format!("<details><summary>The diff</summary><pre>{}</pre></details>", lines.join("\n"))
        }
        Block::Code(code) => tagged("pre", code),
        Block::List(items) => {
            format!("<ul>{}</ul>", items.iter().map(|item| tagged("li", item)).collect::<String>())
        }
        Block::Links(links) => {
            let item = |(content, to): &(String, String)| {
                format!("<li><a href=\"{to}\">{}</a></li>", escape(content))
            };
            format!("<ul>{}</ul>", links.iter().map(item).collect::<String>())
        }
        Block::Table(columns, rows) => {
            let head: String =
                columns.iter().map(|name| format!("<th{}>{name}</th>", class(name, ""))).collect();
            let row = |cells: &Vec<String>| {
                let cells = columns.iter().zip(cells);
                let cells = cells
                    .map(|(name, cell)| format!("<td{}>{}</td>", class(name, cell), escape(cell)));
                format!("<tr>{}</tr>\n", cells.collect::<String>())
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

/// Returns the CSS class attribute for a cell. Columns that are not listed are plain text.
fn class(column: &str, cell: &str) -> &'static str {
    match (column, cell) {
        ("State" | "Gates", "done" | "green") => " class=\"good\"",
        ("State" | "Gates", "dropped" | "parked" | "red") => " class=\"bad\"",
        ("Time" | "Times" | "Cost", _) => " class=\"figure\"",
        ("State" | "Loop" | "Loops" | "Changes", _) => " class=\"short\"",
        _ => "",
    }
}

fn escape(content: &str) -> String {
    text::printable(content)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
