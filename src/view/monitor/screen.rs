//! Takes over the terminal, and restores it however the monitor ends.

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

static NEEDS_RESTORING: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    /// Never dropped: if it fails to show the cursor it prints, which panics on a closed terminal.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    shown: Buffer,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            // Restore the terminal first, or the message would vanish with the alternate screen.
            let print = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore_terminal();
                print(panic);
            }));
        });
        let screen = Self {
            terminal: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?),
            shown: Buffer::default(),
        };
        NEEDS_RESTORING.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // An old Windows console has no such mode, and pastes as typing.
        let _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(screen)
    }

    /// Draws what `paint` paints. Writes nothing if that is already on the screen.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let size = self.terminal.size()?;
        let mut painted = Buffer::empty(Rect::new(0, 0, size.width, size.height));
        paint(&mut painted);
        if painted != self.shown {
            self.terminal.draw(|frame| {
                // The window may have changed again since it was measured.
                if frame.area() == painted.area {
                    frame.buffer_mut().merge(&painted);
                }
            })?;
            self.shown = painted;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_terminal();
    }
}

fn restore_terminal() {
    if NEEDS_RESTORING.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
