//! What the keys do, the footer that lists them, and the help page.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::detail::Detail;
use super::layout::{fit, inset, put, wrap};
use crate::host::store::inbox::{MAX_NOTE_BYTES, Request};
use crate::model::text;
use crate::view::history::{PastCall, RunView};
use crate::view::render;
use crate::view::status::RunPhase;

pub enum Action {
    Nothing,
    Send(Request),
    Open(Box<PastCall>),
    /// Close the dashboard, perhaps with a last request to the run.
    Leave(Option<Request>),
}

enum Question {
    Stop,
    Quit,
    Note(String),
}

#[derive(Default)]
pub struct Ui {
    owns_the_run: bool,
    /// The index of the call that the user selected. `None` follows the newest call.
    selected: Option<usize>,
    question: Option<Question>,
    pub detail: Option<Detail>,
    pub help: bool,
    /// The answer to the last key, until the next key or the next change of state.
    pub flash: Option<String>,
    flashed_in: Option<(RunPhase, usize)>,
}

impl Ui {
    pub fn new(owns_the_run: bool) -> Self {
        Self { owns_the_run, ..Self::default() }
    }

    pub fn selection(&self, view: &RunView) -> Option<usize> {
        let newest = view.history.calls.len().checked_sub(1)?;
        Some(self.selected.map_or(newest, |selected| selected.min(newest)))
    }

    pub fn is_in_use(&self) -> bool {
        matches!(self.question, Some(Question::Note(_))) || self.detail.is_some() || self.help
    }

    /// Pasted text only ever goes into a note: as keys, it could stop the run.
    pub fn paste(&mut self, pasted: &str) -> Action {
        if let Some(Question::Note(note)) = &mut self.question {
            let pasted = text::printable(pasted).replace(['\n', '\t'], " ");
            let room = MAX_NOTE_BYTES.saturating_sub(note.len());
            note.push_str(&pasted[..pasted.floor_char_boundary(room)]);
        }
        Action::Nothing
    }

    pub fn press(&mut self, key: KeyEvent, view: &RunView) -> Action {
        self.flash = None;
        self.flashed_in = Some((view.phase(), view.history.calls.len()));
        // Control with Alt is AltGr, which types letters on many keyboards.
        if key.modifiers.contains(KeyModifiers::CONTROL)
            && !key.modifiers.contains(KeyModifiers::ALT)
        {
            return match key.code {
                KeyCode::Char('c') => Action::Leave(self.owns_the_run.then_some(Request::StopNow)),
                _ => Action::Nothing,
            };
        }
        if let Some(question) = self.question.take() {
            return self.answer(question, key.code);
        }
        if std::mem::take(&mut self.help) {
            return Action::Nothing;
        }
        let Some(detail) = &mut self.detail else { return self.on_dashboard(key.code, view) };
        match key.code {
            KeyCode::Esc | KeyCode::Enter | KeyCode::Backspace | KeyCode::Char('q') => {
                self.detail = None
            }
            KeyCode::Right | KeyCode::Tab | KeyCode::Char('l') => detail.switch_tab(1),
            KeyCode::Left | KeyCode::BackTab | KeyCode::Char('h') => detail.switch_tab(-1),
            code => detail.scroll(movement(code, detail.page_rows())),
        }
        Action::Nothing
    }

    fn on_dashboard(&mut self, code: KeyCode, view: &RunView) -> Action {
        let (phase, selection) = (view.phase(), self.selection(view));
        match code {
            KeyCode::Char('q') if self.owns_the_run && phase.is_live() => {
                self.question = Some(Question::Quit)
            }
            KeyCode::Char('q') => return Action::Leave(None),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.help = true,
            KeyCode::Char('n') => self.question = Some(Question::Note(String::new())),
            KeyCode::Char('p' | 'r' | 's') if !phase.is_live() => {
                self.flash = Some("No run is going on.".to_owned())
            }
            KeyCode::Char('p') => {
                return self.send(Request::Pause, "The run will pause after this loop.");
            }
            KeyCode::Char('r') => return self.send(Request::Resume, "Asked the run to go on."),
            KeyCode::Char('s') => self.question = Some(Question::Stop),
            KeyCode::Enter => {
                return selection.map_or(Action::Nothing, |index| {
                    Action::Open(Box::new(view.history.calls[index].clone()))
                });
            }
            code => {
                self.selected = selection
                    .map(|index| index.saturating_add_signed(movement(code, 10)))
                    .filter(|&index| index < view.history.calls.len() - 1)
            }
        }
        Action::Nothing
    }

    fn answer(&mut self, question: Question, code: KeyCode) -> Action {
        match (question, code) {
            (Question::Stop, KeyCode::Char('a')) => {
                return self.send(Request::StopAfterLoop, "The run will stop after this loop.");
            }
            (Question::Stop, KeyCode::Char('s')) => {
                return self.send(Request::StopNow, "Stopping the run.");
            }
            (Question::Quit, KeyCode::Char('a')) => {
                return Action::Leave(Some(Request::StopAfterLoop));
            }
            (Question::Quit, KeyCode::Char('s')) => return Action::Leave(Some(Request::StopNow)),
            (Question::Quit, KeyCode::Char('g')) => return Action::Leave(None),
            (Question::Note(note), KeyCode::Enter) if !note.trim().is_empty() => {
                let request = Request::Say(note.trim().to_owned());
                return self.send(request, "Your note goes into the next prompt.");
            }
            (Question::Stop | Question::Quit, _)
            | (Question::Note(_), KeyCode::Esc | KeyCode::Enter) => {}
            (Question::Note(mut note), code) => {
                match code {
                    KeyCode::Backspace => _ = note.pop(),
                    KeyCode::Char(c) if note.len() < MAX_NOTE_BYTES && !c.is_control() => {
                        note.push(c)
                    }
                    _ => {}
                }
                self.question = Some(Question::Note(note));
            }
        }
        Action::Nothing
    }

    fn send(&mut self, request: Request, answer: &str) -> Action {
        self.flash = Some(answer.to_owned());
        Action::Send(request)
    }

    pub fn draw_footer(&mut self, buffer: &mut Buffer, view: &RunView) {
        let phase = view.phase();
        if self.flashed_in != Some((phase, view.history.calls.len())) {
            self.flash = None;
        }
        let last_row = buffer.area.height.saturating_sub(1);
        let area = Rect::new(1, last_row, buffer.area.width.saturating_sub(1), 1);
        let width = usize::from(area.width);
        let (lead, keys): (&str, &[_]) = match (&self.question, &self.flash) {
            (Some(Question::Note(note)), _) => {
                let hint = "  (Enter sends, Esc cancels)";
                let rows = wrap(note, width.saturating_sub(hint.len() + 8));
                let end = rows.last().map_or("", String::as_str);
                let spans = vec!["Note: ".bold(), end.into(), " ".reversed(), hint.dim()];
                return put(buffer, area, [Line::from(spans)]);
            }
            (None, Some(flash)) => {
                return put(buffer, area, [Line::from(fit(flash, width)).bold()]);
            }
            (Some(Question::Stop), _) => {
                ("Stop the run? ", &[("s", "now"), ("a", "after this loop"), ("Esc", "no")])
            }
            (Some(Question::Quit), _) => (
                "",
                &[
                    ("g", "go on with plain output"),
                    ("s", "stop now"),
                    ("a", "stop after this loop"),
                    ("Esc", "stay"),
                ],
            ),
            _ if self.help => ("", &[("Any key", "back")]),
            _ if self.detail.is_some() => {
                ("", &[("Esc", "back"), ("←→", "message, gates, diff"), ("↑↓ PgUp PgDn", "scroll")])
            }
            _ if phase.is_live() => (
                "",
                &[
                    ("q", "quit"),
                    ("?", "help"),
                    ("p", "pause"),
                    ("r", "resume"),
                    ("s", "stop"),
                    ("n", "note"),
                    ("↑↓ Enter", "read a loop"),
                ],
            ),
            _ => ("", &[("q", "quit"), ("?", "help"), ("n", "note"), ("↑↓ Enter", "read a loop")]),
        };
        let mut line = Line::from(lead.bold());
        for (key, action) in keys {
            if line.width() + key.width() + action.width() < width {
                line.extend([key.bold(), format!(" {action}  ").into()]);
            }
        }
        put(buffer, area, [line]);
    }
}

/// Returns how many rows a key scrolls by.
fn movement(code: KeyCode, page: isize) -> isize {
    match code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -page,
        KeyCode::PageDown | KeyCode::Char(' ') => page,
        KeyCode::Home => isize::MIN,
        KeyCode::End => isize::MAX,
        _ => 0,
    }
}

pub fn draw_help(buffer: &mut Buffer, area: Rect, view: &RunView) {
    let area = inset(area);
    let rows = [
        ("↑↓ Enter", "Choose a past loop, and read its final message, gate output and diff."),
        ("p", "Pause after this loop. Edits that you make in a pause are yours."),
        ("r", "Resume. In a wait for the provider, try again now."),
        ("s", "Stop the run, now or after this loop. Its work is kept."),
        ("n", "Put a note into the agent's next prompt."),
        ("q", "Leave the monitor."),
        ("", ""),
        (
            "Limits",
            "Ralph's calls in the last hour and 5 hours; the subscription's own use, as the agent \
             last reported it; the run's cost against --max-cost.",
        ),
        ("Breaker", "Loops in a row for each sign of being stuck. At the limit, the run halts."),
        ("Exit", "The run is complete when the score is enough and there is no veto."),
        ("", ""),
        ("Agent", &render::agent_and_model(view.state.start())),
        ("Billed", &view.state.start().billing),
        ("Project", view.state.project()),
    ];
    let room = usize::from(area.width).saturating_sub(10);
    let mut lines = Vec::new();
    for (name, help) in rows {
        for (index, row) in wrap(&text::one_line(help, 300), room).into_iter().enumerate() {
            let label = if index == 0 { name } else { "" };
            lines.push(Line::from(vec![format!("{label:<10}").bold(), row.into()]));
        }
    }
    put(buffer, area, lines);
}
