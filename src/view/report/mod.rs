//! The morning report: what a run got done, and what it cost.
//!
//! To add a column, add a line to its table in `document.rs`; the Markdown and the HTML both
//! follow. If the value is new, also add a field to the row in `rows.rs` or `tasks.rs`; the JSON follows.

mod block;
mod call_tables;
mod document;
#[cfg(test)]
pub mod fixtures;
mod html;
mod markdown;
pub mod pull_request;
mod reviews;
mod rows;
mod summary;
mod task_sections;
mod tasks;

use std::path::Path;

use self::call_tables::CallTables;
pub use self::html::html;
pub use self::markdown::markdown;
pub use self::summary::Report;
pub use self::task_sections::for_a_reviewer;
use crate::host::project::Project;
use crate::host::project::own_files::{Access, ProjectFolder, REPORTS};
use crate::host::store::Store;
use crate::host::{clock, process};
use crate::model::analysis::secret_files::is_named_as_secret;
use crate::model::problem::Problem;
use crate::view::diff::Diff;
use crate::view::history::Follower;
use crate::view::run_branch::RunBranch;
use crate::view::task_history::TaskHistory;

/// A page with more of the patches than this would be slow to open.
const MAX_PATCH_BYTES: usize = 200 << 10;
const MAX_BYTES_OF_ALL_PATCHES: usize = 8 << 20;

/// Returns the report of the latest run.
pub fn read(store: &Store) -> Result<Report, Problem> {
    let mut tables = CallTables::default();
    let follower = Follower::open_passing_on(store, |call| tables.add(call))?;
    let view = follower.view();
    if view.state.number() == 0 {
        let cause = "this project has had no run to report on";
        return Err(Problem::setup(cause, "Start one with `ralph-loop`"));
    }
    // What is to be merged from a worktree may be the work of several runs.
    let first_run = view.state.start().worktree.as_ref().map(|worktree| worktree.first_run);
    let earlier_too = first_run
        .filter(|first| *first < view.state.number())
        .map(|first| TaskHistory::read_from(store, first));
    let earlier_too = earlier_too.transpose()?.map(|(history, _)| history);
    let history = earlier_too.as_ref().unwrap_or(&view.history.tasks);
    let report = Report::of(&view, &follower.plan()?, history, tables);
    Ok(Report { worktree: RunBranch::of(store, view.state), ..report })
}

/// Gives each task its patch of the files that `is_work` picks, without secrets.
pub fn add_patches(
    report: &mut Report,
    project: &Project,
    store: &Store,
    is_work: &dyn Fn(&str) -> bool,
) {
    let is_shown = |path: &str| is_work(path) && !is_named_as_secret(path);
    let mut room = MAX_BYTES_OF_ALL_PATCHES;
    for task in report.tasks.iter_mut().filter(|task| !task.trees.is_empty()) {
        let max_bytes = room.min(MAX_PATCH_BYTES) as u64;
        let patch = Diff::of_steps(project, store, &task.trees, &is_shown).and_then(|diff| {
            diff.start_of_patch(max_bytes, "[The rest is left out. `ralph diff` prints it all.]")
        });
        task.patch = match patch {
            Ok(patch) => process::mask_secrets(&patch),
            Err(problem) => format!("[There is no diff, because {problem}.]"),
        };
        room = room.saturating_sub(task.patch.len());
    }
}

/// Writes the Markdown and the JSON into `folder`, and returns the Markdown's path as seen from the project.
pub fn write(folder: &Path, store: &Store) -> Result<String, Problem> {
    let report = read(store)?;
    let stem =
        format!("{REPORTS}/{}_run-{}", clock::for_file_name(report.header.span[0].0), report.run);
    let path = if folder == Path::new(&report.project) {
        format!("{stem}.md")
    } else {
        folder.join(format!("{stem}.md")).display().to_string()
    };
    let folder = ProjectFolder(folder);
    folder.replace(&format!("{stem}.md"), markdown(&report).as_bytes(), Access::Private)?;
    folder.replace_with(&format!("{stem}.json"), Access::Private, |file| {
        serde_json::to_writer_pretty(&mut *file, &report)?;
        writeln!(file)
    })?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::fixtures::Fixture;
    use super::*;

    fn report(run: &Fixture) -> Report {
        Report::of(&run.view(), &run.plan(), &run.view().history.tasks, Default::default())
    }

    #[test]
    fn markdown_reports() {
        for (name, run) in Fixture::each() {
            insta::assert_snapshot!(name, markdown(&report(&run)));
        }
    }

    #[test]
    fn json_report() {
        insta::assert_snapshot!(format!("{:#}", serde_json::json!(report(&Fixture::halted()))));
    }

    #[test]
    fn html_report() {
        insta::assert_snapshot!(html(&report(&Fixture::halted())));
    }

    #[test]
    fn loops_name_their_agents_only_if_those_differ() {
        let mut report = report(&Fixture::halted());
        report.calls.iter_mut().for_each(|call| call.agent = "codex".to_owned());
        assert!(!markdown(&report).contains(", codex"));
        report.calls.last_mut().unwrap().agent = "gemini".to_owned();
        let text = markdown(&report);
        assert_eq!(text.matches(", codex").count(), report.calls.len() - 1);
        assert_eq!(text.matches(", gemini").count(), 1);
    }

    #[test]
    fn task_costs_add_up_to_the_cost_of_the_run() {
        for (_, run) in Fixture::each() {
            let report = report(&run);
            let tasks: f64 = report.tasks.iter().map(|task| task.cost_usd).sum();
            assert!((tasks - report.cost_usd).abs() < 1e-6, "{tasks} of {}", report.cost_usd);
        }
    }

    #[test]
    fn markup_from_plans_and_agents_is_escaped() {
        use pulldown_cmark::{Event, Options, Parser, Tag};
        let hostile =
            "<img src=x onerror=a> ![a](https://example.invalid/b) | **c** `d` &lt; ``` \u{1b}[2J";
        let mut report = report(&Fixture::with_text(hostile));
        report.tasks[0].patch = format!("+{hostile}");
        report.tasks[0].files = vec![hostile.to_owned()];
        report.tasks[0].for_review = vec![hostile.to_owned()];
        let (page, text) = (html(&report), markdown(&report));
        assert!(!page.contains("<img") && page.contains("&lt;img"));
        assert!(!page.contains('\u{1b}') && !text.contains('\u{1b}'));
        let mut prose = String::new();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Text(part) => prose += &part,
                Event::Html(_)
                | Event::InlineHtml(_)
                | Event::Code(_)
                | Event::Start(Tag::Image { .. } | Tag::Link { .. } | Tag::Strong) => {
                    panic!("{event:?}")
                }
                _ => {}
            }
        }
        let markup = "<img src=x onerror=a> ![a](https://example.invalid/b) | **c** `d` &lt;";
        assert!(prose.matches(markup).count() >= 4, "{prose}");
    }
}
