//! The report in words and tables. What needs a decision comes first.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::block::Block::{self, Code, Heading, List, Paragraph};
use super::block::{Column, money, ranges, sentence, table, time};
use super::rows::{CallRow, DenialRow, Learning, LostTestsRow, QuestionRow, SuspectTask, WaitRow};
use super::summary::Report;
use super::task_sections;
use crate::engine::{DeclaredChange, Parked};
use crate::model::plan::TaskRef;
use crate::model::text::{self, count};

pub fn blocks(report: &Report) -> Vec<Block> {
    let header = &report.header;
    let mut cost = match report.calls_of_unknown_cost {
        0 => money(report.cost_usd),
        _ if report.cost_usd == 0.0 => "An unknown cost".to_owned(),
        calls => format!("{} and {} of unknown cost", money(report.cost_usd), count(calls, "call")),
    };
    if report.estimated_cost_usd > 0.0 {
        cost += &format!(" (an estimated {})", money(report.estimated_cost_usd));
    }
    let mut totals: Vec<_> = report.progress_text.iter().cloned().collect();
    totals.extend([
        format!(
            "{} in {}, of which {} waiting; began {}",
            count(report.loops, "loop"),
            time(report.runtime_seconds),
            time(report.waiting_seconds),
            header.span[0].1
        ),
        format!("{cost}, billed to {}", report.billing),
    ]);
    if report.tokens != Default::default() {
        totals.push(report.tokens.describe());
    }
    let mut blocks = vec![
        Block::Title(format!("{}: {}, run {}", header.outcome, header.name, report.run)),
        Paragraph(sentence(&report.reason)),
        Paragraph(format!("Next: {}", report.next.advice)),
        Code(report.next.command.replace("\n  ", "\n")),
        List(totals),
    ];
    blocks.extend(questions(report));
    for red in &report.red_gates {
        blocks.extend([
            Paragraph(format!("The gate {} is red ({}):", red.name, red.failure)),
            Code(text::cut_middle(&red.output, 2000)),
        ]);
    }
    blocks.extend(task_sections::second_opinion(report));
    blocks.extend(task_sections::for_review(report));
    blocks.extend(checks(report));
    blocks.extend(tables(report).into_iter().flatten());
    if !report.notices.is_empty() {
        let notes = report.notices.iter().map(|notice| format!("Note: {notice}"));
        blocks.extend([Heading("Notes"), List(notes.collect())]);
    }
    blocks.extend(browser_checks(report));
    blocks
}

/// What a reviewer on a forge should know of the run as a whole, beside each task's own section.
pub fn for_a_pull_request(report: &Report) -> Vec<Block> {
    let mut asked = Vec::new();
    for QuestionRow { tasks, text, changes, .. } in &report.questions {
        asked.push(Paragraph(sentence(&format!(
            "on task {}: {text}",
            text::list(tasks.iter().map(TaskRef::label), 5)
        ))));
        asked.extend(changes.iter().filter_map(diff));
    }
    if !asked.is_empty() {
        asked.insert(0, Heading("Questions for you"));
    }
    let parts = [
        parked(report),
        asked,
        unreliable_tests(report),
        task_sections::second_opinion(report),
        suspect_tasks("Dropped from the plan", &report.dropped),
        lost_tests(report),
    ];
    parts.into_iter().flatten().collect()
}

pub fn diff(change: &DeclaredChange) -> Option<Block> {
    (!change.diff.is_empty()).then(|| Code(change.diff.trim_end().to_owned()))
}

fn questions(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    if !report.questions.is_empty() {
        blocks.push(Heading("Questions for you"));
    }
    for QuestionRow { id, text, tasks, changes, kept_on, command, .. } in &report.questions {
        let tasks = text::list(tasks.iter().map(TaskRef::label), 5);
        let about = if tasks.is_empty() { tasks } else { format!(", on task {tasks}") };
        blocks.push(Paragraph(sentence(&format!("question {id}{about}: {text}"))));
        blocks.extend(changes.iter().filter_map(diff));
        let show = kept_on.iter().map(|name| format!("git show {name}\n"));
        let reject = if changes.is_empty() {
            String::new()
        } else {
            format!("\nralph answer {id} --reject")
        };
        blocks.push(Code(show.chain([command.clone(), reject]).collect()));
    }
    blocks
}

/// What a reviewer must know before trusting the green gates.
fn checks(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();

    if !report.changed_checks.is_empty() {
        blocks.push(Heading("Checks that the agent changed"));
    }
    for change in &report.changed_checks {
        let (tests, reason) = (text::list(&change.tests, 20), &change.reason);
        blocks
            .push(Paragraph(sentence(&format!("the agent changed {tests}. Its reason: {reason}"))));
        blocks.extend(diff(change));
    }
    let unproved: Vec<_> = report
        .tasks
        .iter()
        .filter(|task| task.lacks_proof())
        .map(task_sections::numbered)
        .collect();
    blocks.extend(table("Tasks that no test proves", &unproved, &[("Task", &String::clone)]));
    blocks.extend(unreliable_tests(report));
    blocks
}

fn unreliable_tests(report: &Report) -> Vec<Block> {
    let lists = [
        ("Tests that are still red, as at the start", &report.known_failures),
        ("Flaky tests, which passed when run again", &report.flaky_tests),
    ];
    lists
        .into_iter()
        .flat_map(|(heading, tests)| table(heading, tests, &[("Test", &String::clone)]))
        .collect()
}

fn browser_checks(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    if !report.browser_checks.is_empty() {
        blocks.push(Heading("Checks in a browser"));
    }
    let root = report.worktree.as_ref().map_or(&report.project, |worktree| &worktree.folder);
    for check in &report.browser_checks {
        let verdict = if check.checked_by_ralph {
            "your browser gate passed"
        } else {
            "Ralph did not check this in a browser, since no browser_gate is set"
        };
        let (story, pictures) = (&check.story, count(check.pictures.len(), "picture"));
        blocks.push(Paragraph(format!("Story {story}: {verdict}. The agent saved {pictures}.")));
        if !check.pictures.is_empty() {
            let link = |name: &String| (name.clone(), file_url(root, name));
            blocks.push(Block::Links(check.pictures.iter().map(link).collect()));
        }
    }
    blocks
}

/// The URL is absolute, since the report may be saved anywhere.
fn file_url(root: &str, name: &str) -> String {
    let path = format!("{root}/{name}").replace('\\', "/");
    const UNSAFE: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.').remove(b'-').remove(b'_');
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), UNSAFE))
}

fn tables(report: &Report) -> Vec<Vec<Block>> {
    vec![
        parked(report),
        suspect_tasks("Dropped from the plan", &report.dropped),
        suspect_tasks("Closed without a change", &report.closed_without_change),
        suspect_tasks("Deleted as finished", &report.deleted_as_finished),
        lost_tests(report),
        task_sections::overview(report),
        merging(report),
        task_sections::details(report),
        learnings(report),
        denials(report),
        refused_hosts(report),
        waits(report),
        if report.calls.is_empty() { Vec::new() } else { vec![Block::Charts] },
        loops(report),
    ]
}

fn merging(report: &Report) -> Vec<Block> {
    let Some(branch) = &report.worktree else { return Vec::new() };
    let steps = branch.steps().into_iter();
    let steps = steps.flat_map(|(advice, commands)| [Paragraph(advice), Code(commands.join("\n"))]);
    [Heading("The branch")].into_iter().chain(steps).collect()
}

fn loops(report: &Report) -> Vec<Block> {
    let agents_differ = report.calls.windows(2).any(|pair| pair[0].agent != pair[1].agent);
    let label = |call: &CallRow| {
        let agent = if agents_differ { format!(", {}", call.agent) } else { String::new() };
        let number = if call.call == call.loop_number as usize {
            String::new()
        } else {
            format!(", call {}", call.call)
        };
        let machine = call.machine.as_ref().map(|name| format!(", on {name}")).unwrap_or_default();
        format!(
            "{}{number}{agent}{machine}{}",
            call.loop_number,
            if call.is_loop { "" } else { " (cut short)" }
        )
    };
    let changes = |call: &CallRow| match call.files {
        0 => "none".to_owned(),
        files => format!("{} +{} -{}", count(files, "file"), call.added, call.removed),
    };
    let columns: &[Column<CallRow>] = &[
        ("Loop", &label),
        ("Result", &|call| call.summary.clone()),
        ("Changes", &changes),
        ("Gates", &|call| call.gates.to_owned()),
        ("Time", &|call| time(call.seconds)),
        ("Cost", &|call| call.cost_usd.map_or("unknown".to_owned(), money)),
    ];
    table("Loops", &report.calls, columns)
}

fn parked(report: &Report) -> Vec<Block> {
    let columns: &[Column<Parked>] = &[
        ("Story", &|parked| parked.task.label()),
        ("Why", &|parked| parked.reason.clone()),
        ("Its changes are on", &|parked| parked.kept_on.clone().unwrap_or_default()),
    ];
    table("Parked", &report.parked, columns)
}

fn learnings(report: &Report) -> Vec<Block> {
    let columns: &[Column<Learning>] =
        &[("Story", &|row| row.story.clone()), ("The agent learned", &|row| row.text.clone())];
    table("Learnings", &report.learnings, columns)
}

fn suspect_tasks(title: &'static str, tasks: &[SuspectTask]) -> Vec<Block> {
    let columns: &[Column<SuspectTask>] = &[
        ("Task", &|task| task.title.clone()),
        ("Loop", &|task| task.loop_number.to_string()),
        ("What happened", &|task| task.what.to_owned()),
        ("The agent said", &|task| task.why.clone()),
    ];
    table(title, tasks, columns)
}

fn lost_tests(report: &Report) -> Vec<Block> {
    let what = |lost: &LostTestsRow| {
        let before = count(lost.tests_before, "test");
        if lost.deleted {
            format!("deleted, with {before}")
        } else {
            format!("from {before} to {}", lost.tests_after)
        }
    };
    let columns: &[Column<LostTestsRow>] = &[
        ("File", &|lost| lost.path.clone()),
        ("Loop", &|lost| lost.loop_number.to_string()),
        ("What happened", &what),
    ];
    table("Tests that were lost", &report.lost_tests, columns)
}

fn denials(report: &Report) -> Vec<Block> {
    let columns: &[Column<DenialRow>] = &[
        ("Command", &|denial| denial.action.clone()),
        ("Loops", &|denial| ranges(&denial.loops)),
        ("To allow it, add to allowed_tools", &|denial| denial.rule.clone()),
    ];
    table("Denied", &report.denied, columns)
}

fn refused_hosts(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    for refused in &report.refused_hosts {
        blocks.extend([
            Paragraph(format!("To allow {}, set:", refused.host)),
            Code(refused.setting.clone()),
        ]);
    }
    if !blocks.is_empty() {
        blocks.insert(0, Heading("Hosts that the sandbox refused"));
    }
    blocks
}

/// One row for each reason to wait.
fn waits(report: &Report) -> Vec<Block> {
    let mut waits: Vec<_> = report.waits.iter().collect();
    waits.sort_by_key(|wait| wait.reason);
    let mut groups: Vec<_> = waits.chunk_by(|a, b| a.reason == b.reason).collect();
    groups.retain(|group| group.iter().any(|wait| wait.seconds > 0));
    let columns: &[Column<&[&WaitRow]>] = &[
        ("For", &|group| group[0].reason.to_owned()),
        ("Times", &|group| group.len().to_string()),
        ("Time", &|group| time(group.iter().map(|wait| wait.seconds).sum())),
    ];
    table("Waiting", &groups, columns)
}
