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
    for (line, row) in lines.into_iter().zip(area.intersection(buffer.area).rows()) {
        line.render(row, buffer);
    }
}

/// Returns `area` with a margin of one column on each side.
pub fn inset(area: Rect) -> Rect {
    Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area }
}

/// Puts untrusted text on one line of at most `width` columns.
pub fn fit(content: &str, width: usize) -> String {
    let content = text::one_line(content, 600);
    if content.width() <= width {
        return content;
    }
    prefix(&content, width.saturating_sub(1)).to_owned() + if width > 0 { "…" } else { "" }
}

/// Returns the longest prefix of `content` that is at most `width` columns wide.
fn prefix(content: &str, width: usize) -> &str {
    let mut used = 0;
    let end = content.char_indices().find(|(_, c)| {
        // This variation selector makes the narrow symbol before it a wide emoji.
        used += if *c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) };
        used > width
    });
    &content[..end.map_or(content.len(), |(end, _)| end)]
}

/// Wraps a line at spaces where it can, and anywhere in text that has none.
pub fn wrap(line: &str, width: usize) -> Vec<String> {
    let (mut rest, mut rows) = (line, Vec::new());
    loop {
        let row = prefix(rest, width.max(2));
        if row.len() == rest.len() {
            rows.push(row.to_owned());
            return rows;
        }
        let space = row.rfind(' ').filter(|&space| space * 2 > row.len());
        let end = space.map_or(row.len(), |space| space + 1);
        rows.push(rest[..end].to_owned());
        rest = &rest[end..];
    }
}

/// Returns a title followed by a horizontal rule: "Title ────".
pub fn rule<'a>(title: Vec<Span<'a>>, width: u16) -> Line<'a> {
    let mut line = Line::from(title);
    let length = usize::from(width).saturating_sub(line.width() + 1);
    line.push_span(format!(" {}", "─".repeat(length)).dim());
    line
}

pub fn badge(content: &str, tone: Tone) -> Span<'static> {
    let style = match tone {
        Tone::Good => Style::new().black().on_green(),
        Tone::Warning => Style::new().black().on_yellow(),
        Tone::Bad => Style::new().white().on_red(),
        _ => Style::new().reversed(),
    };
    Span::styled(format!(" {content} "), style)
}

/// Fills `share` of `width` cells on a dotted track. Any share above zero fills at least one.
pub fn gauge(share: f64, width: usize, colour: Color) -> [Span<'static>; 2] {
    let full = (share.clamp(0.0, 1.0) * width as f64) as usize;
    let full = if share > 0.0 { full.max(1).min(width) } else { 0 };
    ["■".repeat(full).fg(colour), "·".repeat(width - full).dim()]
}

/// Draws `share` of `width` cells to the half cell, with a thin line so that rows stay apart.
pub fn bar(share: f64, width: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * width as f64 * 2.0).ceil() as usize;
    format!("{:<width$}", "━".repeat(halves / 2) + &"╸".repeat(halves % 2))
}

/// Removes all colour. Cells that had a background colour are shown in reverse video instead.
pub fn remove_colour(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell.bg != Color::Reset {
            cell.modifier.insert(Modifier::REVERSED);
        }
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
