//! The parts that a report is made of. Each format draws them, escaping every string.

use std::time::Duration;

use crate::model::text;
use crate::model::units::Usd;

pub enum Block {
    Title(String),
    Heading(&'static str),
    Subheading(String),
    Paragraph(String),
    /// What the agent said, set off from what Ralph measured.
    Claims(Vec<String>),
    /// A patch that folds out. Only the HTML has it.
    Patch(String),
    Code(String),
    List(Vec<String>),
    /// Each link's text, and its percent-encoded address.
    Links(Vec<(String, String)>),
    Table(Vec<&'static str>, Vec<Vec<String>>),
    /// The timeline and the cost chart. Only the HTML has them.
    Charts,
}

pub fn time(seconds: u64) -> String {
    text::duration(Duration::from_secs(seconds))
}

pub fn money(dollars: f64) -> String {
    Usd::from_dollars(dollars).to_string()
}

/// A column's heading, and the function that fills its cell in a row.
pub type Column<'a, Row> = (&'static str, &'a dyn Fn(&Row) -> String);

/// Returns a heading and a table, or nothing if there are no rows.
pub fn table<Row>(title: &'static str, rows: &[Row], columns: &[Column<Row>]) -> Vec<Block> {
    if rows.is_empty() {
        return Vec::new();
    }
    let headings = columns.iter().map(|(heading, _)| *heading).collect();
    let cells = rows.iter().map(|row| columns.iter().map(|(_, cell)| cell(row)).collect());
    vec![Block::Heading(title), Block::Table(headings, cells.collect())]
}

pub fn sentence(text: &str) -> String {
    let stop = if text.ends_with(['.', '?', '!']) { "" } else { "." };
    text::capitalised(text) + stop
}

/// Writes numbers as ranges: "1-3, 7".
pub fn ranges(sorted: &[u32]) -> String {
    let range = |run: &[u32]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    sorted.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(", ")
}
