//! One past loop: its final message, its gates' output and its diff.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use super::layout::{fit, put, rule, wrap};
use crate::model::text;
use crate::view::history::PastCall;

const TABS: [&str; 3] = ["Message", "Gates", "Diff"];
const DIFF_BYTES: usize = 512 << 10;

pub struct Detail {
    title: String,
    pages: [String; 3],
    tab: usize,
    top: usize,
    /// How many rows were last shown.
    rows: usize,
}

impl Detail {
    pub fn of(call: &PastCall, diff: &str) -> Self {
        let cost = call.cost.map_or("cost unknown".to_owned(), |cost| cost.to_string());
        let or = |words: &str, otherwise: &str| {
            if words.trim().is_empty() { otherwise } else { words }.to_owned()
        };
        let denials = call
            .report
            .denials
            .iter()
            .map(|denial| format!("\nDenied: {}. {}.", denial.action, denial.remedy()));
        let message = format!(
            "{}\n{}\nThe whole output is in {}",
            or(&call.report.final_message, "The agent left no final message."),
            denials.collect::<String>(),
            call.log
        );
        let gates = call.gates.iter().flat_map(|run| &run.results).map(|result| {
            let took = text::duration(std::time::Duration::from_millis(result.took_ms));
            format!(
                "$ {}\n{}\n[{}, in {took}]\n\n",
                result.gate.run,
                result.output,
                result.failure.as_deref().unwrap_or("passed")
            )
            .replace("\n\n[", "\n[")
        });
        let pages = [
            message,
            or(&gates.collect::<String>(), "No gate ran after this loop."),
            or(&text::cut_middle(diff, DIFF_BYTES), "No file changed."),
        ];
        Self {
            title: format!(
                "Loop {}, {}, {cost}: {}",
                call.loop_number,
                text::duration(call.took),
                call.gist()
            ),
            pages: pages.map(|page| text::printable(&page).replace('\t', "    ")),
            tab: 0,
            top: 0,
            rows: 1,
        }
    }

    pub fn turn(&mut self, by: isize) {
        (self.tab, self.top) = ((self.tab + TABS.len()).saturating_add_signed(by) % TABS.len(), 0);
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    pub fn page_rows(&self) -> isize {
        self.rows.max(1) as isize
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        let area = Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area };
        let width = usize::from(area.width);
        let style = |line: &str| match line.as_bytes() {
            [b'$', b' ', ..] if TABS[self.tab] == "Gates" => Style::new().bold(),
            _ if TABS[self.tab] != "Diff" => Style::new(),
            [b'd', b'i', b'f', b'f', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => {
                Style::new().bold()
            }
            [b'+', ..] => Style::new().green(),
            [b'-', ..] => Style::new().red(),
            _ => Style::new(),
        };
        let all: Vec<_> = self.pages[self.tab]
            .lines()
            .flat_map(|line| wrap(line, width).into_iter().map(move |row| (row, line)))
            .collect();
        let rows = usize::from(area.height.saturating_sub(2));
        let top = self.top.min(all.len().saturating_sub(rows));
        let mut tabs: Vec<_> = TABS
            .iter()
            .enumerate()
            .map(|(tab, name)| {
                if tab == self.tab {
                    format!("[{name}]").reversed()
                } else {
                    format!(" {name} ").into()
                }
            })
            .collect();
        tabs.extend(
            (all.len() > rows)
                .then(|| format!("  rows {}-{} of {}", top + 1, top + rows, all.len()).dim()),
        );
        let head = [Line::from(fit(&self.title, width)).bold(), rule(tabs, area.width)];
        put(
            buffer,
            area,
            head.into_iter()
                .chain(all.into_iter().skip(top).map(|(row, line)| Line::styled(row, style(line)))),
        );
        (self.top, self.rows) = (top, rows);
    }
}
