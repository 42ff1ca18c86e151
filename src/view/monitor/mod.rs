//! The live dashboard. It reads the journal, and reaches a run only through its inbox.

mod dashboard;
mod detail;
mod keys;
mod layout;
mod loops;
mod panels;
mod screen;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::keys::{Action, Ui};
use crate::engine::RunState;
use crate::host::project::Project;
use crate::host::store::Store;
use crate::model::problem::Problem;
use crate::view::diff::{Diff, Span};
use crate::view::history::{Follower, PastCall, RunView};

/// How soon a signal, or the end of the run, is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Monitor<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub interval: Duration,
    pub colour: bool,
    /// The run is in this process, so leaving the dashboard must say what becomes of it.
    pub owns_the_run: bool,
}

pub fn has_terminal() -> bool {
    io::stdout().is_terminal()
        && io::stdin().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl Monitor<'_> {
    /// Shows the dashboard until the user leaves it or `is_over` returns true. The argument of
    /// `is_over` says whether the user is typing or reading.
    pub fn show(&self, is_over: &mut dyn FnMut(bool) -> bool) -> Result<(), Problem> {
        let mut follower = Follower::open_recent(self.store)?;
        let mut has_all_loops = false;
        let terminal_error = |error| Problem::system("use the terminal", error);
        let mut screen = screen::Screen::enter().map_err(terminal_error)?;
        let mut ui = Ui::new(self.owns_the_run);
        let mut refresh_at = Instant::now();
        let mut needs_redraw = true;
        while !is_over(ui.is_in_use()) && io::stdout().is_terminal() {
            if Instant::now() >= refresh_at {
                follower.refresh()?;
                refresh_at = Instant::now() + self.interval;
                needs_redraw = true;
            }
            if std::mem::take(&mut needs_redraw) {
                screen
                    .draw(|buffer| draw(buffer, &follower.view(), &mut ui, self.colour))
                    .map_err(terminal_error)?;
            }
            let timeout = POLL_INTERVAL.min(refresh_at.saturating_duration_since(Instant::now()));
            if !event::poll(timeout).map_err(terminal_error)? {
                continue;
            }
            needs_redraw = true;
            let event = event::read().map_err(terminal_error)?;
            // The user may scroll to earlier loops, so the first key loads the whole journal.
            if matches!(event, Event::Key(_)) && !std::mem::replace(&mut has_all_loops, true) {
                follower = Follower::open(self.store)?;
            }
            let view = follower.view();
            let action = match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => ui.press(key, &view),
                Event::Paste(pasted) => ui.paste(&pasted),
                _ => Action::Nothing,
            };
            match action {
                Action::Nothing => {}
                Action::Leave(None) => return Ok(()),
                Action::Leave(Some(request)) => return Ok(self.store.send(&request)?),
                Action::Send(request) => {
                    if let Err(error) = self.store.send(&request) {
                        ui.flash = Some(error.to_string());
                    }
                    refresh_at = refresh_at.min(Instant::now() + Duration::from_millis(700));
                }
                Action::Open(call) => {
                    let diff = self.start_of_diff(view.state, &call);
                    ui.detail = Some(detail::Detail::of(&call, &diff));
                }
            }
        }
        Ok(())
    }

    /// Returns as much of a loop's patch as anyone would scroll through, or why there is none.
    fn start_of_diff(&self, state: &RunState, call: &PastCall) -> String {
        const MAX_BYTES: u64 = 4 << 20;
        if !call.is_loop() {
            return "This call was cut short. Its changes are in the diff of the loop that finished \
                    its work.".to_owned();
        }
        let rest = format!("`ralph diff {}` shows the rest.", call.loop_number);
        let diff = Diff::of_run(self.project, self.store, state, Span::Loop(call.loop_number));
        diff.and_then(|diff| diff.start_of_patch(MAX_BYTES, &rest))
            .unwrap_or_else(|error| error.to_string())
    }
}

/// Draws the dashboard once, as plain text.
pub fn snapshot(view: &RunView) -> String {
    let questions = view.state.questions().open().take(dashboard::MAX_QUESTION_ROWS).count();
    let height = 17
        + questions
        + view.history.calls.len().clamp(1, 20)
        + view.state.workers().len().min(100);
    let area = Rect::new(0, 0, 100, height as u16);
    let mut buffer = Buffer::empty(area);
    dashboard::draw(&mut buffer, area, view, None);
    layout::text_of(&buffer).trim_end().to_owned()
}

fn draw(buffer: &mut Buffer, view: &RunView, ui: &mut Ui, colour: bool) {
    let body = Rect { height: buffer.area.height.saturating_sub(1), ..buffer.area };
    match (&mut ui.detail, ui.help) {
        (_, true) => keys::draw_help(buffer, body, view),
        (Some(detail), false) => detail.draw(buffer, body),
        (None, false) => dashboard::draw(buffer, body, view, ui.selection(view)),
    }
    ui.draw_footer(buffer, view);
    if !colour {
        layout::remove_colour(buffer);
    }
}
