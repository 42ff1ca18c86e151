//! The past loops, one row each, with bars for their cost and their changed lines.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::layout::{bar, fit, put, rule};
use crate::view::history::PastCall;

pub fn draw(buffer: &mut Buffer, area: Rect, calls: &[PastCall], selected: Option<usize>) {
    let (rows, width) = (usize::from(area.height.saturating_sub(1)), usize::from(area.width));
    let bar_width = (width.saturating_sub(54) / 4).min(12);
    // The newest are shown, unless the selection has moved above them.
    let first = calls.len().saturating_sub(rows).min(selected.unwrap_or(usize::MAX));
    let size = |call: &PastCall| call.result.work.added + call.result.work.removed;
    let max_cost = calls.iter().filter_map(|call| call.cost).max().unwrap_or_default().0.max(1);
    let max_size = calls.iter().map(size).max().unwrap_or(0).max(1);
    let row = |(index, call): (usize, &PastCall)| {
        let work = &call.result.work;
        let is_selected = Some(index) == selected;
        let number = if call.is_loop() { format!("{:>3}", call.loop_number) } else { "  -".into() };
        let lines = if work.files == 0 {
            "none".to_owned()
        } else {
            format!("+{} -{}", abbreviate(work.added), abbreviate(work.removed))
        };
        let mut line = Line::from(vec![
            if is_selected { format!(">{number}").reversed() } else { format!(" {number}").into() },
            format!(" {:>7} ", call.cost.map_or("?".to_owned(), |cost| cost.to_string())).into(),
            bar(call.cost.unwrap_or_default().0 as f64 / max_cost as f64, bar_width).cyan(),
            format!(" {lines:>9} ").into(),
            bar(size(call) as f64 / max_size as f64, bar_width).cyan(),
            match call.gate_colour() {
                "green" => " green ".green(),
                "red" => " RED   ".red().bold(),
                _ => " -     ".dim(),
            },
        ]);
        line.push_span(fit(&call.summary(), width.saturating_sub(line.width())));
        line
    };
    let gap = " ".repeat(bar_width);
    let heading = format!("Loop    Cost {gap}     Lines {gap} Gates").bold();
    let mut lines = vec![rule(vec![heading], area.width)];
    if calls.is_empty() {
        lines.push(Line::from("No loop has finished yet.").dim());
    }
    lines.extend(calls.iter().enumerate().skip(first).map(row));
    put(buffer, area, lines);
}

fn abbreviate(lines: u64) -> String {
    if lines < 1000 { lines.to_string() } else { format!("{}k", lines / 1000) }
}
