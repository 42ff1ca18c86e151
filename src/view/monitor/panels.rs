//! The limits, the breaker and the exit confidence.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::layout::{badge, fit, gauge, put, rule};
use crate::engine::breaker::Circuit;
use crate::engine::completion::THRESHOLD;
use crate::view::history::RunView;
use crate::view::render::Tone;

const ROWS: u16 = 6;
/// Narrower than this, the limits take a row of their own.
const SIDE_BY_SIDE: u16 = 76;

pub fn height(width: u16) -> u16 {
    if width >= SIDE_BY_SIDE { ROWS } else { 2 * ROWS + 1 }
}

pub fn draw(buffer: &mut Buffer, area: Rect, view: &RunView) {
    let columns = |area, shares: &[u16]| {
        Layout::horizontal(shares.iter().map(|&share| Constraint::Fill(share)))
            .spacing(2)
            .split(area)
            .to_vec()
    };
    let areas = if area.width >= SIDE_BY_SIDE {
        columns(area, &[30, 23, 21])
    } else {
        let second_row = Rect { y: area.y + ROWS + 1, height: ROWS, ..area };
        [vec![Rect { height: ROWS, ..area }], columns(second_row, &[1, 1])].concat()
    };
    for (panel, area) in [limits, breaker, exit].into_iter().zip(areas) {
        put(buffer, area, panel(view, area.width));
    }
}

fn limits(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let (limits, calls) = (&view.state.start().limits, view.status().calls);
    let room = usize::from(width).saturating_sub(22).max(3);
    let row = |name: &str, reading: Option<(f64, String)>, otherwise: &str| {
        let mut line = Line::from(format!("{name:<11}"));
        let Some((share, figure)) = reading else {
            line.push_span(otherwise.to_owned().dim());
            return line;
        };
        let colour = match share {
            1.0.. => Color::Red,
            0.8.. => Color::Yellow,
            _ => Color::Green,
        };
        line.extend(gauge(share, room, colour));
        line.push_span(format!(" {figure}"));
        line
    };
    let calls_of = |used: usize, max: u32| {
        Some((used as f64 / f64::from(max.max(1)), format!("{used}/{max}")))
    };
    let account = |name: &str| {
        let mut current = view.usage.allowances.iter().filter(|share| share.resets_at > view.now);
        let known = current.find(|allowance| allowance.name == name);
        known.map(|allowance| (allowance.percent / 100.0, format!("{:.0}%", allowance.percent)))
    };
    let budget = limits
        .cost
        .map(|max| (view.state.spend().cost().dollars() / max.dollars(), format!("of {max}")));
    vec![
        rule(vec!["Limits".bold()], width),
        row("hour", calls_of(calls.last_hour, limits.per_hour), ""),
        row("5 hours", calls_of(calls.last_five_hours, limits.per_five_hours), ""),
        row("account 5h", account("5-hour"), "not reported"),
        row("account 7d", account("weekly"), "not reported"),
        row("budget", budget, "none set"),
    ]
}

fn breaker(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let breaker = view.state.checkout().breaker();
    let Some(thresholds) = view.state.start().limits.breaker else {
        return vec![rule(vec!["Breaker".bold(), " off".into()], width)];
    };
    let state = match breaker.circuit() {
        Circuit::Closed => "CLOSED".green(),
        Circuit::Open => badge("OPEN", Tone::Bad),
        half_open => badge(half_open.name(), Tone::Warning),
    };
    let counter = |((name, count), (_, max)): ((&str, u32), (&str, u32))| {
        let figure = format!("{count}/{max}");
        let name_width = usize::from(width.min(26)).saturating_sub(figure.len());
        let line = Line::from(format!("{name:<name_width$}{figure}"));
        if count == 0 { line.dim() } else { line.bold() }
    };
    let mut counters: Vec<_> =
        breaker.counts().named().into_iter().zip(thresholds.named()).collect();
    // The panel is one row short, so leave out the last counter that is zero.
    counters.remove(counters.iter().rposition(|((_, count), _)| *count == 0).unwrap_or(0));
    let counters = counters.into_iter().map(counter);
    [rule(vec!["Breaker ".bold(), state], width)].into_iter().chain(counters).collect()
}

fn exit(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let confidence = view.state.progress().confidence();
    let room = usize::from(width).saturating_sub(5);
    let vetoes = confidence.vetoes.iter();
    let vetoes = vetoes.map(|veto| Line::from(vec!["veto ".red(), fit(veto, room).into()]));
    let parts = confidence.parts.iter();
    let parts = parts.map(|part| format!("{:>+4} {}", part.points, fit(&part.name, room)).into());
    let mut rows: Vec<_> = vetoes.chain(parts).collect();
    if let more @ 2.. = rows.len().saturating_sub(usize::from(ROWS) - 2) {
        rows.truncate(usize::from(ROWS) - 2);
        rows.push(format!("and {more} more").dim().into());
    }
    let score = format!(" {} of {THRESHOLD}", confidence.score);
    rows.insert(0, rule(vec!["Confidence".bold(), score.into()], width));
    rows
}
