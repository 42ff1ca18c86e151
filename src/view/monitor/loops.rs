//! The past loops, one row each, with their cost and size drawn small.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::layout::{bar, fit, put, rule};
use crate::view::history::PastCall;

pub fn draw(buffer: &mut Buffer, area: Rect, calls: &[PastCall], selected: Option<usize>) {
    let (rows, width) = (usize::from(area.height.saturating_sub(1)), usize::from(area.width));
    let bar_width = (width.saturating_sub(54) / 4).min(12);
    // The newest are shown, unless the choice has moved above them.
    let first = calls.len().saturating_sub(rows).min(selected.unwrap_or(usize::MAX));
    let size = |call: &PastCall| call.settlement.work.added + call.settlement.work.removed;
    let dearest = calls.iter().filter_map(|call| call.cost).max().unwrap_or_default().0.max(1);
    let largest = calls.iter().map(size).max().unwrap_or(0).max(1);
    let row = |(place, call): (usize, &PastCall)| {
        let (work, is_chosen) = (&call.settlement.work, Some(place) == selected);
        let number = format!(
            "{}{:>3}",
            if is_chosen { '>' } else { ' ' },
            if call.is_loop() { call.loop_number.to_string() } else { "-".to_owned() }
        );
        let lines = if work.files == 0 {
            "none".to_owned()
        } else {
            format!("+{} -{}", short(work.added), short(work.removed))
        };
        let mut line = Line::from(vec![
            if is_chosen { number.reversed() } else { number.into() },
            format!(" {:>7} ", call.cost.map_or("?".to_owned(), |cost| cost.to_string())).into(),
            bar(call.cost.unwrap_or_default().0 as f64 / dearest as f64, bar_width).cyan(),
            format!(" {lines:>9} ").into(),
            bar(size(call) as f64 / largest as f64, bar_width).cyan(),
            match call.gates_word() {
                "green" => " green ".green(),
                "red" => " RED   ".red().bold(),
                _ => " -     ".dim(),
            },
        ]);
        line.push_span(fit(&call.gist(), width.saturating_sub(line.width())));
        line
    };
    let gap = " ".repeat(bar_width);
    let heading =
        rule(vec![format!("Loop    Cost {gap}     Lines {gap} Gates").bold()], area.width);
    let none = calls.is_empty().then(|| Line::from("No loop has finished yet.").dim());
    put(
        buffer,
        area,
        [heading].into_iter().chain(none).chain(calls.iter().enumerate().skip(first).map(row)),
    );
}

fn short(lines: u64) -> String {
    if lines < 1000 { lines.to_string() } else { format!("{}k", lines / 1000) }
}
