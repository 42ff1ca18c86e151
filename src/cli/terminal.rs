//! Prints for people. A closed pipe or terminal is never an error here.

use std::io::{self, Write};

use console::{Style, Term};

use crate::model::text;
use crate::view::render::{Line, Reporter, Tone};

pub fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{}", text::printable(text));
}

pub fn print_json(value: &impl serde::Serialize) {
    let _ = writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value).unwrap_or_default());
}

pub fn print_toned(tone: Tone, text: &str) {
    let _ = writeln!(io::stdout(), "{}", style(tone).apply_to(text::printable(text)));
}

pub fn print_lines(lines: &[Line]) {
    for line in lines {
        print_toned(line.tone, &line.text);
    }
}

pub fn print_error(message: &str) {
    let _ = writeln!(io::stderr(), "error: {}", text::printable(message));
}

pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", text::printable(message));
}

pub fn colour_is_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && console::colors_enabled()
}

fn style(tone: Tone) -> Style {
    let style = Style::new().force_styling(colour_is_wanted());
    match tone {
        Tone::Plain => style,
        Tone::Strong => style.bold(),
        Tone::Good => style.green(),
        Tone::Warning => style.yellow(),
        Tone::Bad => style.red(),
        Tone::Activity | Tone::Debug => style.dim(),
    }
}

/// On a terminal, finished lines scroll above one line that is redrawn. Piped, all lines are plain.
pub struct Console {
    terminal: Option<Term>,
    verbose: bool,
    /// The width of the line that is being redrawn.
    status_width: usize,
}

impl Console {
    pub fn new(verbose: bool) -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let terminal = Some(Term::stdout()).filter(|term| term.is_term() && !is_dumb);
        Self { terminal, verbose, status_width: 0 }
    }
}

impl Reporter for Console {
    fn line(&mut self, line: &Line) {
        match line.tone {
            Tone::Debug if !self.verbose => {}
            Tone::Activity if !self.verbose && self.terminal.is_some() => {}
            tone => {
                self.status(None);
                print_toned(tone, &line.text);
            }
        }
    }

    fn status(&mut self, status: Option<&str>) {
        let Some(terminal) = &self.terminal else { return };
        if status.is_none() && self.status_width == 0 {
            return;
        }
        // A carriage return and spaces work on every terminal, with no escape sequence.
        let width = usize::from(terminal.size().1).saturating_sub(1);
        let status = text::one_line(status.unwrap_or_default(), 400);
        let status = console::truncate_str(&status, width, "…");
        let used = console::measure_text_width(&status);
        let padding = " ".repeat(
            std::mem::replace(&mut self.status_width, used).min(width).saturating_sub(used),
        );
        let _ = write!(io::stdout(), "\r{}{padding}\r", style(Tone::Activity).apply_to(status))
            .and_then(|()| io::stdout().flush());
    }
}

/// For a run that nobody is watching. Its lines still go to `logs/ralph.log`.
pub struct Unwatched;

impl Reporter for Unwatched {
    fn line(&mut self, _: &Line) {}

    fn status(&mut self, _: Option<&str>) {}
}
