//! The main screen. What matters most is at the top, where a small window still shows it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::layout::{badge, fit, gauge, put, wrap};
use super::{loops, panels};
use crate::engine::State;
use crate::model::text;
use crate::view::advice;
use crate::view::history::RunView;
use crate::view::status::Phase;

const LABEL: usize = 7;
/// The loops need a heading and one row before the panels may have their room.
const LEAST_FOR_LOOPS: u16 = 3;

pub fn draw(buffer: &mut Buffer, area: Rect, view: &RunView, selected: Option<usize>) {
    let area = Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area };
    let width = usize::from(area.width);
    let mut top = vec![title(view, width)];
    if view.state.number == 0 {
        top.push("There has been no run in this folder. Start one with `ralph-loop`.".into());
        return put(buffer, area, top);
    }
    top.extend(why(view, width));
    top.push(tasks(view, width));
    // One row for each worker.
    top.extend(doing(view, width));
    top.extend([gates(view, width), Line::default()]);
    let mut rest = below(area, top.len() as u16);
    put(buffer, area, top);
    let needed = panels::height(rest.width);
    if rest.height >= needed + LEAST_FOR_LOOPS {
        panels::draw(buffer, Rect { height: needed, ..rest }, view);
        rest = below(rest, needed + 1);
    }
    loops::draw(buffer, rest, &view.history.calls, selected);
}

fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows.min(area.height), height: area.height.saturating_sub(rows), ..area }
}

fn labelled<'a>(label: &str, spans: impl IntoIterator<Item = Span<'a>>) -> Line<'a> {
    [format!("{label:<LABEL$}").bold()].into_iter().chain(spans).collect()
}

fn title(view: &RunView, width: usize) -> Line<'static> {
    let (state, status) = (view.state, view.status());
    let (tone, word) = view.headline();
    let mut line = Line::from(badge(&word.to_uppercase(), tone));
    if state.number > 0 {
        let cost = match (view.unpriced_calls(), state.cost.0) {
            (0, _) => state.cost.to_string(),
            (_, 0) => "cost unknown".to_owned(),
            _ => format!("at least {}", state.cost),
        };
        let totals = format!("{}  {cost}", text::duration(view.ran()));
        let room = width.saturating_sub(line.width() + totals.len() + 2);
        let place = fit(
            &format!("loop {}, run {}, {}", status.loop_number, state.number, view.project_name()),
            room,
        );
        line.push_span(format!(" {place}"));
        line.push_span(format!("{totals:>0$}", width.saturating_sub(line.width())).bold());
    }
    line
}

/// Two rows, or three for a long reason, so that the screen does not jump as the state changes.
fn why(view: &RunView, width: usize) -> Vec<Line<'static>> {
    let (state, status) = (view.state, view.status());
    let (start, wait) = (&state.now.start, state.now.wait.as_ref());
    let countdown = wait.map(|wait| text::countdown(wait.until.since(view.now)));
    let words = match (status.phase, countdown) {
        (Phase::Waiting, Some(countdown)) => format!("Next call in {countdown}: {}", status.reason),
        (Phase::Running, _) => {
            match state.breaker.history.last().filter(|_| status.circuit.state == "HALF_OPEN") {
                Some(warning) => format!("Close to halting: {}", warning.reason),
                None => format!("Billed to {}", start.billing),
            }
        }
        _ => status.reason,
    };
    let mut rows = wrap(&fit(&words, (width * 3).saturating_sub(20)), width);
    rows.extend(
        view.history
            .fresh_notice
            .iter()
            .filter(|_| status.phase.is_live())
            .map(|notice| fit(&format!("Note: {notice}"), width)),
    );
    rows.resize(rows.len().clamp(2, 3), String::new());
    rows.into_iter().map(Line::from).collect()
}

fn tasks(view: &RunView, width: usize) -> Line<'static> {
    let (plan, (done, owed)) = (&view.state.plan, view.progress());
    if owed == 0 {
        return labelled(
            "Tasks",
            [if plan.tally.total == 0 { "none listed" } else { "none required" }.into()],
        );
    }

    let mut line =
        labelled("Tasks", gauge(done as f64 / owed as f64, (width / 4).min(30), Color::Green));
    line.push_span(format!(" {done} of {owed}"));
    line.extend(
        (!plan.dropped.is_empty()).then(|| format!(", {} dropped", plan.dropped.len()).red()),
    );
    let parked = view.state.carried.stories.parked.len().min(plan.tally.open);
    line.extend((parked > 0).then(|| format!(", {parked} parked").red()));
    let room = width.saturating_sub(line.width() + 2);
    line.extend(
        plan.next
            .as_ref()
            .filter(|_| !view.state.picks())
            .map(|next| Span::from(format!("  {}", fit(&format!("next: {next}"), room)))),
    );
    line
}

fn doing(view: &RunView, width: usize) -> Vec<Line<'static>> {
    let (state, status, room) = (view.state, view.status(), width.saturating_sub(LABEL));
    if status.phase != Phase::Running {
        let next = advice::next_step(state, status.phase, state.ending.as_ref());
        let words = match status.phase {
            Phase::Waiting => {
                return vec![labelled("Now", ["waiting; the run goes on by itself".into()])];
            }
            Phase::Paused => {
                return vec![labelled("Now", ["paused; edits that you make are yours".into()])];
            }
            _ => format!("{}\n{}", next.advice, next.command),
        };
        let mut rows: Vec<_> =
            words.lines().flat_map(|line| wrap(&text::one_line(line, 2000), room)).collect();
        if rows.len() > 5 {
            // Half of a command would be worse than none.
            rows = vec![fit(&next.advice, room), "`ralph status` prints the command".to_owned()];
        }
        return rows
            .into_iter()
            .enumerate()
            .map(|(row, words)| labelled(if row == 0 { "Next" } else { "" }, [words.into()]))
            .collect();
    }
    let row = |state: &State| {
        let stage = status.workers.iter().find(|it| it.number == state.worker).map(|it| it.stage);
        let doing = match (&state.pending, state.now.activity.as_deref(), stage) {
            (Some(pending), activity, _) => format!(
                "({}) {}{}",
                text::duration(view.now.since(pending.began)),
                pending.call.hat.as_ref().map(|hat| format!("{hat}: ")).unwrap_or_default(),
                activity.unwrap_or("starting")
            ),
            (None, Some(activity), _) => activity.to_owned(),
            (None, None, None | Some("working")) => "between loops".to_owned(),
            (None, None, Some(stage)) => stage.to_owned(),
        };
        let story = state.assignment().map(|it| format!("[{}] ", it.ids())).unwrap_or_default();
        let label = state.worker.map_or("Now".to_owned(), |number| format!("Now {number}"));
        labelled(&label, [fit(&(story + &doing), room).into()])
    };
    if state.workers.is_empty() {
        vec![row(state)]
    } else {
        state.workers.values().map(row).collect()
    }
}

fn gates(view: &RunView, width: usize) -> Line<'static> {
    let (state, room) = (view.state, width.saturating_sub(LABEL));
    let mut results: Vec<_> = state.gates.iter().flat_map(|run| &run.results).collect();
    if results.is_empty() {
        let names = text::list(state.now.start.gates.iter().map(|gate| &gate.name), usize::MAX);
        let words = if names.is_empty() {
            "none, so nothing is tested".to_owned()
        } else {
            format!("not run yet: {names}")
        };
        return labelled("Gates", [fit(&words, room).into()]);
    }
    // Beside a red gate, the room is better spent on its error than on the green ones.
    results.retain(|result| result.failure.is_some() == state.gates_red());
    let each = (room / results.len()).saturating_sub(8).max(12);
    let spans = results.iter().flat_map(|result| {
        let verdict = if result.failure.is_some() { "RED".red().bold() } else { "green".green() };
        [verdict, format!(" {}  ", fit(&result.gate.name, each)).into()]
    });
    let mut line = labelled("Gates", spans);
    let room = width.saturating_sub(line.width());
    line.extend(
        state.gates.iter().flat_map(|run| &run.error).map(|error| fit(&error.summary, room).dim()),
    );
    line
}
