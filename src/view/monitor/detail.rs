//! One past loop: its final message, its gates' output and its diff.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use super::layout::{fit, inset, put, rule, wrap};
use crate::model::text;
use crate::view::diff;
use crate::view::history::PastCall;
use crate::view::render::Tone;

const TABS: [&str; 3] = ["Message", "Gates", "Diff"];
const MAX_DIFF_BYTES: usize = 512 << 10;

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
        let or_else = |page: &str, otherwise: &str| {
            if page.trim().is_empty() { otherwise } else { page }.to_owned()
        };
        let denials = call.report.denials.iter();
        let denials =
            denials.map(|denial| format!("\nDenied: {}. {}.", denial.action, denial.remedy()));
        let message = format!(
            "{}\n{}\nThe whole output is in {}",
            or_else(&call.report.final_message, "The agent left no final message."),
            denials.collect::<String>(),
            call.log
        );
        let gates = call.gates.iter().flat_map(|run| &run.results).map(|result| {
            let took = text::duration(std::time::Duration::from_millis(result.took_ms));
            let verdict = result.failure.as_deref().unwrap_or("passed");
            format!("$ {}\n{}\n[{verdict}, in {took}]\n\n", result.gate.run, result.output)
                .replace("\n\n[", "\n[")
        });
        let pages = [
            message,
            or_else(&gates.collect::<String>(), "No gate ran after this loop."),
            or_else(&text::cut_middle(diff, MAX_DIFF_BYTES), "No file changed."),
        ];
        let took = text::duration(call.took);
        Self {
            title: format!("Loop {}, {took}, {cost}: {}", call.loop_number, call.summary()),
            pages: pages.map(|page| text::printable(&page).replace('\t', "    ")),
            tab: 0,
            top: 0,
            rows: 1,
        }
    }

    pub fn switch_tab(&mut self, by: isize) {
        self.tab = (self.tab + TABS.len()).saturating_add_signed(by) % TABS.len();
        self.top = 0;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    pub fn page_rows(&self) -> isize {
        self.rows.max(1) as isize
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        let area = inset(area);
        let width = usize::from(area.width);
        let style = |line: &str| match (TABS[self.tab], diff::tone_of(line)) {
            ("Gates", _) if line.starts_with("$ ") => Style::new().bold(),
            ("Diff", Tone::Strong) => Style::new().bold(),
            ("Diff", Tone::Good) => Style::new().green(),
            ("Diff", Tone::Bad) => Style::new().red(),
            _ => Style::new(),
        };
        let all: Vec<_> = self.pages[self.tab]
            .lines()
            .flat_map(|line| wrap(line, width).into_iter().map(move |row| (row, line)))
            .collect();
        let rows = usize::from(area.height.saturating_sub(2));
        let top = self.top.min(all.len().saturating_sub(rows));
        let mut tabs = TABS.map(|name| format!(" {name} ").into()).to_vec();
        tabs[self.tab] = format!("[{}]", TABS[self.tab]).reversed();
        if all.len() > rows {
            tabs.push(format!("  rows {}-{} of {}", top + 1, top + rows, all.len()).dim());
        }
        let head = [Line::from(fit(&self.title, width)).bold(), rule(tabs, area.width)];
        let body = all.into_iter().skip(top).map(|(row, line)| Line::styled(row, style(line)));
        put(buffer, area, head.into_iter().chain(body));
        self.top = top;
        self.rows = rows;
    }
}
