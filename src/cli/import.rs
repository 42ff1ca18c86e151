//! `ralph import` and `ralph-import`.

use std::path::PathBuf;

use super::args::ImportArgs;
use super::terminal::{self, Console};
use super::{Exit, setup};
use crate::import::{self, Request};
use crate::project::Overrides;
use crate::settings::Source;
use crate::text;

pub fn import(args: &ImportArgs) -> Exit {
    let mut overrides = Overrides::default();
    args.plan_model
        .as_deref()
        .map(|model| {
            overrides.flags.set(
                "plan_model",
                &model.into(),
                Source::Flag("--plan-model".to_owned()),
            )
        })
        .transpose()?;
    let named_after_file = || {
        PathBuf::from(
            args.file.file_stem().unwrap_or_default().to_string_lossy().trim().replace(' ', "-"),
        )
    };
    let request = Request {
        file: &args.file,
        folder: args.name.clone().unwrap_or_else(named_after_file),
        offline: args.offline,
        overrides,
    };
    let (made, tally) = import::import(&request, &mut Console::new(false))?;
    setup::tell(&request.folder, &made);
    terminal::print(&format!(
        "The plan has {}, of which {} required and open.",
        text::count(tally.total, "task"),
        tally.open
    ));
    setup::next(&request.folder, "read PROMPT.md and @fix_plan.md, and correct them");
    Ok(0)
}
