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

use std::io::Read;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::keys::{Action, Ui};
use crate::host::project::Project;
use crate::host::store::Store;
use crate::model::problem::Problem;
use crate::view::diff::{self, Span};
use crate::view::history::{Follower, RunView};

/// How soon a signal, or the end of the run, is noticed.
const BLINK: Duration = Duration::from_millis(250);

pub struct Monitor<'a> {
    pub project: &'a Project,
    pub store: &'a Store,
    pub interval: Duration,
    pub colour: bool,
    /// The run is in this process, so leaving the dashboard must say what becomes of it.
    pub owns_the_run: bool,
}

pub fn has_a_terminal() -> bool {
    io::stdout().is_terminal()
        && io::stdin().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl Monitor<'_> {
    /// Shows the dashboard until the user leaves it, or until `is_over`, which is told whether the
    /// user is typing or reading.
    pub fn show(&self, is_over: &mut dyn FnMut(bool) -> bool) -> Result<(), Problem> {
        let (mut follower, mut is_whole) = (Follower::skimming(self.store)?, false);
        let broken = |error| Problem::system("use the terminal", error);
        let mut screen = screen::Screen::enter().map_err(broken)?;
        let (mut ui, mut refresh_at) = (Ui::new(self.owns_the_run), Instant::now());
        let mut has_news = true;
        while !is_over(ui.is_in_use()) && io::stdout().is_terminal() {
            if Instant::now() >= refresh_at {
                follower.refresh()?;
                (refresh_at, has_news) = (Instant::now() + self.interval, true);
            }
            if std::mem::take(&mut has_news) {
                screen
                    .draw(|buffer| draw(buffer, &follower.view(), &mut ui, self.colour))
                    .map_err(broken)?;
            }
            if !event::poll(BLINK.min(refresh_at.saturating_duration_since(Instant::now())))
                .map_err(broken)?
            {
                continue;
            }
            has_news = true;
            let event = event::read().map_err(broken)?;
            // A key may lead to the earlier loops.
            if matches!(event, Event::Key(_)) && !std::mem::replace(&mut is_whole, true) {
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
                Action::Leave(request) => {
                    return Ok(request.map_or(Ok(()), |request| self.store.send(&request))?);
                }
                Action::Send(request) => {
                    ui.flash =
                        self.store.send(&request).err().map(|error| error.to_string()).or(ui.flash);
                    refresh_at = refresh_at.min(Instant::now() + Duration::from_millis(700));
                }
                Action::Open(call) => {
                    let diff = match call.is_loop() {
                        true => self.start_of_diff(view.state, call.loop_number),
                        false => "This call was cut short. Its changes are in the diff of the \
                                  loop that finished its work."
                            .to_owned(),
                    };
                    ui.open(detail::Detail::of(&call, &diff));
                }
            }
        }
        Ok(())
    }

    /// As much of a loop's patch as anyone would scroll through, or why there is none.
    fn start_of_diff(&self, state: &crate::engine::State, loop_number: u32) -> String {
        const MAX_BYTES: u64 = 4 << 20;
        let mut bytes = Vec::new();
        let shown =
            diff::diff(self.project, self.store, state, Span::Loop(loop_number), &mut |patch| {
                let room = MAX_BYTES.saturating_sub(bytes.len() as u64);
                patch.take(room).read_to_end(&mut bytes)?;
                if patch.fill_buf()?.is_empty() {
                    return Ok(());
                }
                bytes.extend(format!("\n`ralph diff {loop_number}` shows the rest.").bytes());
                Err(std::io::ErrorKind::FileTooLarge.into())
            });
        shown.map_or_else(
            |error| error.to_string(),
            |()| String::from_utf8_lossy(&bytes).into_owned(),
        )
    }
}

/// The dashboard once, as plain text.
pub fn snapshot(view: &RunView) -> String {
    let mut buffer = Buffer::empty(Rect::new(
        0,
        0,
        100,
        17 + (view.history.calls.len().clamp(1, 20) + view.state.workers.len().min(100)) as u16,
    ));
    let area = buffer.area;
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
