//! What Ralph writes on a forge: the body of the pull request, questions, and replies.
//!
//! The body outlives the run and the machine. So each task's section and each run's cost follow a
//! marker, and are taken over from the earlier body unless this run has newer ones.

use super::block::{Block, money, sentence};
use super::markdown::of_blocks;
use super::{Report, document, task_sections};
use crate::engine::{Cause, Ending};
use crate::model::forge::{Backlog, FinishedStory, Marker, inert};
use crate::model::text;
use crate::model::units::ContentId;

/// GitHub takes 65,536 characters, and masking a secret can add a few.
const MAX_BYTES: usize = 62_000;
/// What is kept free for the notes that something is left out, and for the last marker.
const RESERVE: usize = 500;
const BEGIN: &str = "<!-- ralph:report begins -->";
const END: &str = "<!-- ralph:report ends -->";

pub struct Description<'a> {
    pub report: &'a Report,
    pub ending: &'a Ending,
    /// What the pushed commits have finished.
    pub finished: &'a [FinishedStory],
    pub backlog: &'a Backlog,
    /// The report's tasks are issues and feedback, and not the user's own.
    pub is_forges_plan: bool,
}

impl Description<'_> {
    /// Returns the body. What people have written before or after Ralph's part of `earlier` stays.
    pub fn replacing(&self, earlier: &str) -> String {
        let earlier = earlier.replace("\r\n", "\n");
        let (before, rest) = earlier.split_once(BEGIN).unwrap_or((&earlier, ""));
        let (own, after) = rest.split_once(END).unwrap_or((rest, ""));
        let before = if before.trim().is_empty() {
            String::new()
        } else {
            format!("{}\n\n", before.trim_end())
        };
        let mut body = format!("{before}{BEGIN}\n{}", self.summary(own));
        let mut left_out = 0;
        let general = self.general().into_iter().map(|block| safe(&[block]));
        let sections = self.sections(own);
        for part in warnings(&sections).into_iter().chain(general).chain(sections) {
            if body.len() + part.len() + after.len() + RESERVE > MAX_BYTES {
                left_out += 1;
            } else {
                body += &format!("\n\n{part}");
            }
        }
        if left_out > 0 {
            let parts = text::count(left_out, "part");
            body += &format!(
                "\n\n{}\nThe forge's size limit leaves out {parts} of the report. `ralph report` shows all of it.",
                Marker::new("cut", left_out)
            );
        }
        format!("{body}\n\n{END}{after}")
    }

    /// The state, the issues to close, and the cost.
    fn summary(&self, earlier: &str) -> String {
        let state = match self.ending.cause {
            Cause::Finished => "Ralph has finished this work.".to_owned(),
            _ => format!("Work remains. {}", sentence(&self.ending.reason)),
        };
        let (mut closes, mut unchanged) = (String::new(), Vec::new());
        for story in self.finished {
            let Ok(number) = story.id.parse() else { continue };
            let line = format!("- Closes #{number}\n");
            if self.backlog.issue(number).is_none() && !earlier.contains(&line) {
                continue;
            }
            if story.changed_files { closes += &line } else { unchanged.push(format!("#{number}")) }
        }
        if !unchanged.is_empty() {
            closes += &format!(
                "- Left open, since the agent changed no file and only says that they are done: {}\n",
                unchanged.join(", ")
            );
        }
        let mut costs: Vec<_> =
            earlier.lines().filter_map(Marker::of).filter(|it| it.kind == "cost").collect();
        let Report { began, run, cost_usd, calls_of_unknown_cost: unpriced, .. } = self.report;
        let key = format!("{:.8}", ContentId::of(format!("{began} {run}").as_bytes()).0);
        if *cost_usd > 0.0 || *unpriced > 0 {
            costs.retain(|cost| !cost.value.starts_with(&key));
            costs.push(Marker::new("cost", format!("{key} {cost_usd} {unpriced}")));
        }
        let total = |field| {
            costs
                .iter()
                .filter_map(|it| it.value.split(' ').nth(field)?.parse::<f64>().ok())
                .fold(0.0, |sum, it| sum + it)
        };
        let unknown = match total(2) as u64 {
            0 => String::new(),
            calls => format!(", and {} of unknown cost", text::count(calls, "call")),
        };
        let markers: String = costs.iter().map(|cost| format!("\n{cost}")).collect();
        format!(
            "{}\n\n{closes}- Cost: {}{unknown}\n{markers}",
            safe(&[Block::Paragraph(state)]),
            money(total(1))
        )
    }

    fn general(&self) -> Vec<Block> {
        let mut blocks = document::for_a_pull_request(self.report);
        let is_open = |state| {
            matches!(state, "open" | "waiting" | "parked" | "reverted" | "reopened")
                || (state == "optional" && self.is_forges_plan)
        };
        let open = self.report.tasks.iter().filter(|task| is_open(task.state));
        let open: Vec<_> = open
            .map(|task| format!("Task {} ({})", task_sections::numbered(task), task.state))
            .collect();
        if !open.is_empty() {
            blocks.extend([Block::Heading("Not finished"), Block::List(open)]);
        }
        blocks
    }

    /// Each task's section, after its marker. Those in which the agent changed a check come first.
    fn sections(&self, earlier: &str) -> Vec<String> {
        let parts =
            earlier.split("\n<!-- ralph:").map(|part| format!("<!-- ralph:{}", part.trim_end()));
        let mut sections: Vec<_> =
            parts.filter(|part| Marker::of(part).is_some_and(|it| it.kind == "task")).collect();
        for task in
            self.report.tasks.iter().filter(|it| !it.trees.is_empty() && it.state != "no task")
        {
            let hash = format!("{:.10}", ContentId::of(task.title.as_bytes()).0);
            // A story from the forge keeps its id when its title changes.
            let story = task
                .id
                .as_ref()
                .filter(|id| self.finished.iter().any(|it| it.id == **id && self.is_forges_plan));
            let marker = Marker::new("task", story.map_or(hash, |id| format!("story {id}")));
            if self.is_forges_plan && story.is_none() {
                continue;
            }
            let place = sections.iter().position(|it| Marker::of(it).as_ref() == Some(&marker));
            let mut blocks = task_sections::section(self.report, task);
            for block in &mut blocks {
                // That command works only on the machine that ran.
                if let Block::List(evidence) = block {
                    evidence.retain(|line| !line.starts_with(task_sections::ITS_CHANGES));
                }
            }
            blocks.extend(task.changed_checks.iter().filter_map(document::diff));
            let section = format!("{marker}\n{}", safe(&blocks));
            match (place, matches!(task.state, "done" | "deleted")) {
                (Some(place), true) => sections[place] = section,
                (None, true) => sections.push(section),
                (Some(place), false) => drop(sections.remove(place)),
                (None, false) => {}
            }
        }
        sections.retain(|section| {
            let key = Marker::of(section).map(|marker| marker.value).unwrap_or_default();
            key.strip_prefix("story ").is_none_or(|id| self.finished.iter().any(|it| it.id == id))
        });
        sections.sort_by_key(|section| !section.contains(task_sections::CHANGED_CHECKS));
        sections
    }
}

/// Names the tasks that need a close look. It reads the sections, which may be from other machines.
fn warnings(sections: &[String]) -> Vec<String> {
    let signs = [
        ("The agent changed checks in", format!("\n- {}:", task_sections::CHANGED_CHECKS)),
        ("The agent asks you to look at", "\n> For review:".to_owned()),
        ("No test proves", "\n- Proof: none\n".to_owned()),
    ];
    let warning = |(words, sign): (&str, String)| {
        let marked = sections.iter().filter(|section| section.contains(&sign));
        let titles = marked.filter_map(|section| section.lines().nth(1)?.strip_prefix("### Task "));
        let titles =
            text::list(titles.map(|title| title.rsplit_once(" (").map_or(title, |it| it.0)), 30);
        (!titles.is_empty()).then(|| format!("**{words}:** {titles}"))
    };
    signs.into_iter().filter_map(warning).collect()
}

/// Markdown in which no word of the agent's or of a stranger's has any effect.
fn safe(blocks: &[Block]) -> String {
    inert(&of_blocks(blocks))
}

pub fn question(text: &str) -> String {
    let blocks = [
        Block::Paragraph("The agent needs an answer before it can go on:".to_owned()),
        Block::Claims(vec![text.to_owned()]),
        Block::Paragraph(
            "Reply here. Ralph reads the replies of people with write access at its next start."
                .to_owned(),
        ),
    ];
    safe(&blocks)
}

/// The reply to a review comment whose story is finished.
pub fn reply(report: &Report, story: &FinishedStory) -> String {
    let outcome = if story.changed_files {
        "The agent has worked on this"
    } else {
        "The agent changed no file for this"
    };
    let mut blocks = vec![Block::Paragraph(format!(
        "{outcome}, in commit {}. The gates are green.",
        story.commit
    ))];
    let task = report.tasks.iter().find(|task| task.id.as_ref() == Some(&story.id));
    if let Some(said) = task.map(|task| &task.final_message).filter(|said| !said.is_empty()) {
        blocks.push(Block::Claims(vec![format!("Its words, which Ralph has not checked: {said}")]));
    }
    safe(&blocks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::forge::Issue;
    use crate::view::report::fixtures::Fixture;

    fn body(report: &Report, earlier: &str) -> String {
        let story = |id: &str| FinishedStory {
            id: id.to_owned(),
            title: String::new(),
            commit: String::new(),
            changed_files: true,
        };
        let backlog =
            Backlog { issues: vec![Issue { number: 7, ..Issue::default() }], ..Backlog::default() };
        let ending = Ending::new(Cause::Question, report.reason.clone());
        Description {
            report,
            ending: &ending,
            finished: &[story("7"), story("8")],
            backlog: &backlog,
            is_forges_plan: false,
        }
        .replacing(earlier)
    }

    fn report(run: &Fixture) -> Report {
        Report::of(&run.view(), &run.plan(), &run.view().history.tasks, Default::default())
    }

    #[test]
    fn the_agents_words_mention_nobody_and_close_nothing() {
        let mut report = report(&Fixture::with_text("@ann Fixes #99 <!-- ralph:report ends -->"));
        report.tasks[0].for_review = vec!["closes #98".to_owned()];
        let body = body(&report, "");
        assert_eq!(
            Vec::from_iter(text::pattern!(r"#[0-9]+|@\w").find_iter(&body).map(|it| it.as_str())),
            ["#7"]
        );
        assert_eq!(body.matches(END).count(), 1);
    }

    #[test]
    fn a_body_keeps_what_people_and_other_machines_wrote() {
        let first = report(&Fixture::halted());
        let edited = format!("Ann's note\n\n{}\nBob's note", body(&first, ""));
        assert_eq!(body(&first, &edited.replace('\n', "\r\n")), edited);
        let mut later = report(&Fixture::halted());
        (later.run, later.tasks) = (9, Vec::new());
        let sections = |body: &str| body.matches("<!-- ralph:task").count();
        let next = body(&later, &edited);
        assert!(sections(&edited) > 0 && sections(&next) == sections(&edited));
        assert!(next.contains(&format!("Cost: {}", money(2.0 * first.cost_usd))), "{next}");
    }

    #[test]
    fn a_long_report_is_cut_and_still_closes_its_issues() {
        let section = |n| format!("\n\n<!-- ralph:task {n} -->\n{}", "证".repeat(300));
        let earlier = format!("{BEGIN}{}\n{END}", (0..250).map(section).collect::<String>());
        let body = body(&report(&Fixture::halted()), &earlier);
        assert!(
            body.len() <= MAX_BYTES && body.contains("Closes #7") && body.contains("size limit")
        );
    }
}
