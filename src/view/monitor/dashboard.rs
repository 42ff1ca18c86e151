//! The main screen. What matters most is at the top, where a small window still shows it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::layout::{badge, fit, gauge, inset, put, wrap};
use super::{loops, panels};
use crate::engine::LaneState;
use crate::model::text;
use crate::view::advice;
use crate::view::history::RunView;
use crate::view::status::RunPhase;

const LABEL_WIDTH: usize = 7;
pub const MAX_QUESTION_ROWS: usize = 3;
/// The panels are shown only if this many rows are left for the list of loops.
const MIN_LOOP_ROWS: u16 = 3;

pub fn draw(buffer: &mut Buffer, area: Rect, view: &RunView, selected: Option<usize>) {
    let area = inset(area);
    let width = usize::from(area.width);
    let mut top = vec![title(view, width)];
    if view.state.number() == 0 {
        top.push("There has been no run in this folder. Start one with `ralph-loop`.".into());
        return put(buffer, area, top);
    }
    top.extend(reason(view, width));
    top.push(tasks(view, width));

    top.extend(questions(view, width));
    top.extend(now_or_next(view, width));
    top.extend([gates(view, width), Line::default()]);
    let mut rest = below(area, top.len() as u16);
    put(buffer, area, top);
    let needed = panels::height(rest.width);
    if rest.height >= needed + MIN_LOOP_ROWS {
        panels::draw(buffer, Rect { height: needed, ..rest }, view);
        rest = below(rest, needed + 1);
    }
    loops::draw(buffer, rest, &view.history.calls, selected);
}

fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows.min(area.height), height: area.height.saturating_sub(rows), ..area }
}

fn labelled<'a>(label: &str, spans: impl IntoIterator<Item = Span<'a>>) -> Line<'a> {
    [format!("{label:<LABEL_WIDTH$}").bold()].into_iter().chain(spans).collect()
}

fn title(view: &RunView, width: usize) -> Line<'static> {
    let (state, status) = (view.state, view.status());
    let (tone, word) = view.headline();
    let mut line = Line::from(badge(&word.to_uppercase(), tone));
    if state.number() > 0 {
        let cost = match (view.unpriced_calls(), state.spend().cost().0) {
            (0, _) => state.spend().cost().to_string(),
            (_, 0) => "cost unknown".to_owned(),
            _ => format!("at least {}", state.spend().cost()),
        };
        let totals = format!("{}  {cost}", text::duration(view.ran()));
        let room = width.saturating_sub(line.width() + totals.len() + 2);
        let name =
            format!("loop {}, run {}, {}", status.loop_number, state.number(), view.project_name());
        line.push_span(format!(" {}", fit(&name, room)));
        line.push_span(format!("{totals:>0$}", width.saturating_sub(line.width())).bold());
    }
    line
}

/// Says why the run is in its phase. Takes at least two rows, so that the screen does not jump.
fn reason(view: &RunView, width: usize) -> Vec<Line<'static>> {
    let (state, status) = (view.state, view.status());
    let message =
        match (status.phase, state.session().wait(), state.checkout().breaker().history().last()) {
            (RunPhase::Waiting, Some(wait), _) => {
                let countdown = text::countdown(wait.until.since(view.now));
                format!("Next call in {countdown}: {}", status.reason)
            }
            (RunPhase::Running, _, Some(warning)) if status.circuit.state == "HALF_OPEN" => {
                format!("Close to halting: {}", warning.reason)
            }
            (RunPhase::Running, ..) => format!("Billed to {}", state.start().billing),
            _ => status.reason,
        };
    let mut rows = wrap(&fit(&message, (width * 3).saturating_sub(20)), width);
    if status.phase.is_live()
        && let Some(notice) = &view.history.fresh_notice
    {
        rows.push(fit(&format!("Note: {notice}"), width));
    }
    rows.resize(rows.len().clamp(2, 3), String::new());
    rows.into_iter().map(Line::from).collect()
}

fn tasks(view: &RunView, width: usize) -> Line<'static> {
    let plan = view.state.plan();
    let (done, total) = view.progress();
    if total == 0 {
        let none = if plan.tally.total == 0 { "none listed" } else { "none required" };
        return labelled("Tasks", [none.into()]);
    }
    let mut line =
        labelled("Tasks", gauge(done as f64 / total as f64, (width / 4).min(30), Color::Green));
    line.push_span(format!(" {done} of {total}"));
    if !plan.dropped.is_empty() {
        line.push_span(format!(", {} dropped", plan.dropped.len()).red());
    }
    let parked = view.state.backlog().parked().len().min(plan.tally.open);
    if parked > 0 {
        line.push_span(format!(", {parked} parked").red());
    }
    if !view.state.start().stories
        && let Some(next) = view.state.next_task()
    {
        let room = width.saturating_sub(line.width() + 2);
        line.push_span(format!("  {}", fit(&format!("next: {next}"), room)));
    }
    line
}

fn questions(view: &RunView, width: usize) -> Vec<Line<'static>> {
    let open: Vec<_> = view.state.questions().open().collect();
    let mut rows: Vec<_> = open.iter().map(|it| format!("{} {}", it.id, it.text())).collect();
    if let more @ 2.. = rows.len().saturating_sub(MAX_QUESTION_ROWS - 1) {
        rows.splice(MAX_QUESTION_ROWS - 1.., [format!("and {more} more, in `ralph status`")]);
    }
    let room = width.saturating_sub(LABEL_WIDTH);
    rows.iter().map(|row| labelled("Asks", [fit(row, room).yellow()])).collect()
}

/// Says what the run is doing, or, if no run is going on, what the user should do next.
fn now_or_next(view: &RunView, width: usize) -> Vec<Line<'static>> {
    let room = width.saturating_sub(LABEL_WIDTH);
    match view.phase() {
        RunPhase::Running => activity(view, room),
        RunPhase::Waiting => vec![labelled("Now", ["waiting; the run goes on by itself".into()])],
        RunPhase::Paused => vec![labelled("Now", ["paused; edits that you make are yours".into()])],
        RunPhase::Idle | RunPhase::Ended(_) => next_step(view, room),
    }
}

fn next_step(view: &RunView, room: usize) -> Vec<Line<'static>> {
    let next = advice::next_step(view.state, view.phase(), view.state.session().ending().as_ref());
    let lines = next.advice.lines().chain(next.command.lines());
    let mut rows: Vec<_> = lines.flat_map(|line| wrap(&text::one_line(line, 2000), room)).collect();
    if rows.len() > 5 {
        // Half of a command would be worse than none.
        rows = vec![fit(&next.advice, room), "`ralph status` prints the command".to_owned()];
    }
    let label = |index| if index == 0 { "Next" } else { "" };
    rows.into_iter().enumerate().map(|(index, row)| labelled(label(index), [row.into()])).collect()
}

/// Returns one row for each worker, or a single row if there are no workers.
fn activity(view: &RunView, room: usize) -> Vec<Line<'static>> {
    let (state, workers) = (view.state, view.status().workers);
    let row = |lane: &LaneState| {
        let stage =
            workers.iter().find(|w| w.number == lane.id().worker()).map(|worker| worker.stage);
        let doing = match (lane.active_call(), lane.activity().as_deref(), stage) {
            (Some(active), activity, _) => format!(
                "({}) {}{}",
                text::duration(view.now.since(active.began)),
                active.call.hat.as_ref().map(|hat| format!("{hat}: ")).unwrap_or_default(),
                activity.unwrap_or("starting")
            ),
            (None, Some(activity), _) => activity.to_owned(),
            (None, None, None | Some("working")) => "between loops".to_owned(),
            (None, None, Some(stage)) => stage.to_owned(),
        };
        let story = lane.assignment().map(|work| format!("[{}] ", work.ids())).unwrap_or_default();
        let label = lane.id().worker().map_or("Now".to_owned(), |number| format!("Now {number}"));
        labelled(&label, [fit(&(story + &doing), room).into()])
    };
    if state.workers().is_empty() {
        vec![row(state.checkout())]
    } else {
        state.workers().values().map(row).collect()
    }
}

fn gates(view: &RunView, width: usize) -> Line<'static> {
    let (state, room) = (view.state, width.saturating_sub(LABEL_WIDTH));
    let mut results: Vec<_> =
        state.checkout().gates().last().into_iter().flat_map(|run| &run.results).collect();
    if results.is_empty() {
        let names = text::list(state.start().gates.iter().map(|gate| &gate.name), usize::MAX);
        let message = if names.is_empty() {
            "none, so nothing is tested".to_owned()
        } else {
            format!("not run yet: {names}")
        };
        return labelled("Gates", [fit(&message, room).into()]);
    }
    // If a gate is red, leave out the green gates, to make room for its error.
    results.retain(|result| result.failure.is_some() == state.checkout().gates().are_red());
    let name_width = (room / results.len()).saturating_sub(8).max(12);
    let spans = results.iter().flat_map(|result| {
        let verdict = if result.failure.is_some() { "RED".red().bold() } else { "green".green() };
        [verdict, format!(" {}  ", fit(&result.gate.name, name_width)).into()]
    });
    let mut line = labelled("Gates", spans);
    let room = width.saturating_sub(line.width());
    line.extend(
        state
            .checkout()
            .gates()
            .last()
            .into_iter()
            .flat_map(|run| &run.error)
            .map(|error| fit(&error.summary, room).dim()),
    );
    line
}
