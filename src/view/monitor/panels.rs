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
    let places = match area.width >= SIDE_BY_SIDE {
        true => columns(area, &[30, 23, 21]),
        false => [
            vec![Rect { height: ROWS, ..area }],
            columns(Rect { y: area.y + ROWS + 1, height: ROWS, ..area }, &[1, 1]),
        ]
        .concat(),
    };
    for (panel, place) in [limits, breaker, exit].into_iter().zip(places) {
        put(buffer, place, panel(view, place.width));
    }
}

fn limits(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let (limits, calls) = (&view.state.now.start.limits, view.status().calls);
    let room = usize::from(width).saturating_sub(22).max(3);
    let row = |name: &str, reading: Option<(f64, String)>, otherwise: &str| {
        let mut line = Line::from(format!("{name:<11}"));
        let Some((share, figure)) = reading else {
            line.push_span(otherwise.to_owned().dim());
            return line;
        };
        line.extend(gauge(
            share,
            room,
            if share >= 1.0 {
                Color::Red
            } else if share >= 0.8 {
                Color::Yellow
            } else {
                Color::Green
            },
        ));
        line.push_span(format!(" {figure}"));
        line
    };
    let of = |used: usize, most: u32| {
        Some((used as f64 / f64::from(most.max(1)), format!("{used}/{most}")))
    };
    let account = |name: &str| {
        let known = view
            .usage
            .allowances
            .iter()
            .find(|allowance| allowance.name == name && allowance.resets_at > view.now);
        known.map(|allowance| (allowance.percent / 100.0, format!("{:.0}%", allowance.percent)))
    };
    let budget =
        limits.cost.map(|most| (view.state.cost.dollars() / most.dollars(), format!("of {most}")));
    vec![
        rule(vec!["Limits".bold()], width),
        row("hour", of(calls.last_hour, limits.per_hour), ""),
        row("5 hours", of(calls.last_five_hours, limits.per_five_hours), ""),
        row("account 5h", account("5-hour"), "not reported"),
        row("account 7d", account("weekly"), "not reported"),
        row("budget", budget, "none set"),
    ]
}

fn breaker(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let breaker = &view.state.breaker;
    let Some(thresholds) = view.state.now.start.limits.breaker else {
        return vec![rule(vec!["Breaker".bold(), " off".into()], width)];
    };
    let state = match breaker.circuit() {
        Circuit::Closed => "CLOSED".green(),
        Circuit::Open => badge("OPEN", Tone::Bad),
        half_open => badge(half_open.name(), Tone::Warning),
    };
    let counter = |((name, count), (_, most)): ((&str, u32), (&str, u32))| {
        let figure = format!("{count}/{most}");
        let line = Line::from(format!(
            "{name:<0$}{figure}",
            usize::from(width.min(26)).saturating_sub(figure.len())
        ));
        if count == 0 { line.dim() } else { line.bold() }
    };
    let mut counters: Vec<_> = breaker.counts.named().into_iter().zip(thresholds.named()).collect();
    // There is a row too few, so the last that has nothing to say is left out.
    counters.remove(counters.iter().rposition(|((_, count), _)| *count == 0).unwrap_or(0));
    let counters = counters.into_iter().map(counter);
    [rule(vec!["Breaker ".bold(), state], width)].into_iter().chain(counters).collect()
}

fn exit(view: &RunView, width: u16) -> Vec<Line<'static>> {
    let (confidence, room) = (&view.state.confidence, usize::from(width));
    let vetoes = confidence
        .vetoes
        .iter()
        .map(|veto| Line::from(vec!["veto ".red(), fit(veto, room.saturating_sub(5)).into()]));
    let parts = confidence.parts.iter().map(|part| {
        Line::from(format!("{:>+4} {}", part.points, fit(&part.name, room.saturating_sub(5))))
    });
    let mut rows: Vec<_> = vetoes.chain(parts).collect();
    if let more @ 2.. = rows.len().saturating_sub(usize::from(ROWS) - 2) {
        rows.truncate(usize::from(ROWS) - 2);
        rows.push(format!("and {more} more").dim().into());
    }
    rows.insert(
        0,
        rule(
            vec!["Exit".bold(), format!(" {}, needs {THRESHOLD}", confidence.score).into()],
            width,
        ),
    );
    rows
}
