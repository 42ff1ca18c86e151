//! Small pieces that every part of the screen is drawn with.
//!
//! Text keeps the terminal's own colours, and colour never carries a meaning alone, so the screen
//! reads the same on light, dark and colourless terminals.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text;
use crate::view::render::Tone;

/// Draws lines from the top of `area`, as far as they fit.
pub fn put<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    lines
        .into_iter()
        .zip(area.intersection(buffer.area).rows())
        .for_each(|(line, row)| line.render(row, buffer));
}

/// Untrusted text on one line of at most `width` columns.
pub fn fit(words: &str, width: usize) -> String {
    let words = text::one_line(words, 600);
    if words.width() <= width {
        return words;
    }
    wrap_at(&words, width.saturating_sub(1)).to_owned() + if width > 0 { "…" } else { "" }
}

/// The longest start of `words` that is at most `width` columns wide.
fn wrap_at(words: &str, width: usize) -> &str {
    let mut used = 0;
    let end = words.char_indices().find(|(_, letter)| {
        // This sign makes the narrow symbol before it a wide emoji.
        used += if *letter == '\u{fe0f}' { 1 } else { letter.width().unwrap_or(0) };
        used > width
    });
    &words[..end.map_or(words.len(), |(end, _)| end)]
}

/// Breaks at spaces where it can, and anywhere in text that has none.
pub fn wrap(line: &str, width: usize) -> Vec<String> {
    let (mut rest, mut rows) = (line, Vec::new());
    loop {
        let row = wrap_at(rest, width.max(2));
        if row.len() == rest.len() {
            rows.push(row.to_owned());
            return rows;
        }
        let end = row
            .rfind(' ')
            .filter(|&space| space * 2 > row.len())
            .map_or(row.len(), |space| space + 1);
        rows.push(rest[..end].to_owned());
        rest = &rest[end..];
    }
}

/// "Title ────".
pub fn rule<'a>(title: Vec<Span<'a>>, width: u16) -> Line<'a> {
    let mut line = Line::from(title);
    line.push_span(
        format!(" {}", "─".repeat(usize::from(width).saturating_sub(line.width() + 1))).dim(),
    );
    line
}

pub fn badge(words: &str, tone: Tone) -> Span<'static> {
    let style = match tone {
        Tone::Good => Style::new().black().on_green(),
        Tone::Warning => Style::new().black().on_yellow(),
        Tone::Bad => Style::new().white().on_red(),
        _ => Style::new().reversed(),
    };
    Span::styled(format!(" {words} "), style)
}

/// A gauge: `share` of `width` cells, on a track. Any use at all shows.
pub fn gauge(share: f64, width: usize, colour: Color) -> [Span<'static>; 2] {
    let full = (share.clamp(0.0, 1.0) * width as f64) as usize;
    let full = if share > 0.0 { full.max(1).min(width) } else { 0 };
    ["■".repeat(full).fg(colour), "·".repeat(width - full).dim()]
}

/// A bar with no track, to half a cell, padded to `width`. Thin, so that rows stay apart.
pub fn bar(share: f64, width: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * width as f64 * 2.0).ceil() as usize;
    format!("{:<width$}", "━".repeat(halves / 2) + &"╸".repeat(halves % 2))
}

/// What had a background of its own is shown in reverse instead.
pub fn remove_colour(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        cell.modifier.set(
            Modifier::REVERSED,
            cell.bg != Color::Reset || cell.modifier.contains(Modifier::REVERSED),
        );
        (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
    }
}

pub fn text_of(buffer: &Buffer) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let (mut line, mut column) = (String::new(), 0);
        while let Some(cell) = cells.get(column) {
            line += cell.symbol();
            column += cell.symbol().width().max(1);
        }
        line.trim_end().to_owned() + "\n"
    };
    buffer.content.chunks(usize::from(buffer.area.width).max(1)).map(row).collect()
}
