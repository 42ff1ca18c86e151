//! `ralph setup` and `ralph-setup`.

use std::path::Path;

use super::{Exit, terminal};
use crate::runner::Tone;
use crate::scaffold;
use crate::text;

pub fn setup(folder: &Path) -> Exit {
    let made = scaffold::setup(folder)?;
    let named = |files: &[String]| {
        text::list(files.iter().filter(|name| !name.ends_with(".gitkeep")), usize::MAX)
    };
    let (created, kept) = (named(&made.created), named(&made.kept));
    terminal::print_toned(
        Tone::Good,
        &format!(
            "Set up {}: {}",
            folder.display(),
            if created.is_empty() { "nothing was missing" } else { &created }
        ),
    );
    if !kept.is_empty() {
        terminal::print(&format!("Kept as they were: {kept}"));
    }
    terminal::print(&made.git);
    terminal::print_toned(
        Tone::Strong,
        "Next: write your goal in PROMPT.md and your tasks in @fix_plan.md; then",
    );
    if folder != Path::new(".") {
        terminal::print(&format!("  cd {}", text::quote_argument(&folder.to_string_lossy())));
    }
    terminal::print("  ralph-loop --max-loops 5");
    Ok(0)
}
