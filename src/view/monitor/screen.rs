//! Takes over the terminal, and gives it back however the monitor ends.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    /// Never dropped: it would print if it failed to show the cursor, and so panic on a closed terminal.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    shown: Buffer,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            // Before the message is printed, or it would vanish with the alternate screen.
            let print = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                print(panic);
            }));
        });
        let screen = Self {
            terminal: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?),
            shown: Buffer::default(),
        };
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // An old Windows console has no such mode, and pastes as typing.
        let _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(screen)
    }

    /// Writes nothing at all when the picture is the same.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let size = self.terminal.size()?;
        let mut picture = Buffer::empty(Rect::new(0, 0, size.width, size.height));
        paint(&mut picture);
        if picture != self.shown {
            self.terminal.draw(|frame| {
                // The window may have changed again since it was measured.
                if frame.area() == picture.area {
                    frame.buffer_mut().merge(&picture);
                }
            })?;
            self.shown = picture;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
