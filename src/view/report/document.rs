//! The report in words and tables. Each format only draws these blocks, and escapes every string.

use std::time::Duration;

use super::summary::{Doubt, Report};
use crate::model::text::{self, count};
use crate::model::units::Usd;

pub enum Block {
    Title(String),
    Heading(&'static str),
    Paragraph(String),
    Code(String),
    List(Vec<String>),
    /// Each with its words, and its address already encoded.
    Links(Vec<(String, String)>),
    Table(&'static [&'static str], Vec<Vec<String>>),
    /// Where the formats that can draw put the timeline and the cost chart.
    Charts,
}
use Block::{Code, Heading, List, Paragraph, Table};

pub fn time(seconds: u64) -> String {
    text::duration(Duration::from_secs(seconds))
}

pub fn money(dollars: f64) -> String {
    Usd::from_dollars(dollars).to_string()
}

pub fn blocks(report: &Report) -> Vec<Block> {
    let heading = &report.heading;
    let unknown = (report.calls_of_unknown_cost > 0)
        .then(|| format!(" and {} of unknown cost", count(report.calls_of_unknown_cost, "call")));
    let knows_no_cost = report.cost_usd == 0.0 && unknown.is_some();
    let mut cost = if knows_no_cost {
        "An unknown cost".to_owned()
    } else {
        money(report.cost_usd) + &unknown.unwrap_or_default()
    };
    if report.estimated_cost_usd > 0.0 {
        cost += &format!(" (an estimated {})", money(report.estimated_cost_usd));
    }
    let mut facts: Vec<_> = report.tasks_in_words.iter().cloned().collect();
    facts.extend([
        format!(
            "{} in {}, of which {} waiting; began {}",
            count(report.loops, "loop"),
            time(report.runtime_seconds),
            time(report.waiting_seconds),
            heading.span[0].1
        ),
        format!("{cost}, billed to {}", report.billing),
    ]);
    let mut blocks = vec![
        Block::Title(format!("{}: {}, run {}", heading.outcome, heading.name, report.run)),
        Paragraph(sentence(&report.reason)),
        Paragraph(format!("Next: {}", report.next.advice)),
        Code(report.next.command.replace("\n  ", "\n")),
        List(facts),
    ];
    for red in &report.red_gates {
        blocks.extend([
            Paragraph(format!("The gate {} is red ({}):", red.name, red.failure)),
            Code(text::cut_middle(&red.output, 2000)),
        ]);
    }
    blocks.extend(tables(report).into_iter().flat_map(|(name, block)| match block {
        Table(_, rows) if rows.is_empty() => Vec::new(),
        List(items) if items.is_empty() => Vec::new(),
        block => vec![Heading(name), block],
    }));
    blocks.extend(browser_checks(report));
    let loops = blocks.iter().position(|block| matches!(block, Heading("Loops")));
    loops.inspect(|&place| blocks.insert(place, Block::Charts));
    blocks
}

fn browser_checks(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    for seen in &report.browser_checks {
        blocks.extend(blocks.is_empty().then_some(Heading("Checks in a browser")));
        let verdict = match seen.checked_by_ralph {
            true => "your browser gate passed",
            false => "Ralph did not check this in a browser, since no browser_gate is set",
        };
        let pictures = text::count(seen.pictures.len(), "picture");
        blocks.push(Paragraph(format!(
            "Story {}: {verdict}. The agent saved {pictures}.",
            seen.story
        )));
        let links =
            seen.pictures.iter().map(|name| (name.clone(), file_address(&report.project, name)));
        blocks.extend((!seen.pictures.is_empty()).then(|| Block::Links(links.collect())));
    }
    blocks
}

/// Absolute, since the report may be saved anywhere.
fn file_address(root: &str, name: &str) -> String {
    let path = format!("{root}/{name}").replace('\\', "/");
    let encoded = |byte: u8| match byte.is_ascii_alphanumeric() || b"/:.-_".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file:///{}", path.trim_start_matches('/').bytes().map(encoded).collect::<String>())
}

fn stories(report: &Report) -> [(&'static str, Block); 2] {
    let parked = report.parked.iter().map(|parked| {
        vec![parked.task.label(), parked.reason.clone(), parked.kept_on.clone().unwrap_or_default()]
    });
    let learnings = report.learnings.iter().map(|it| vec![it.story.clone(), it.text.clone()]);
    [
        ("Parked", Table(&["Story", "Why", "Its changes are on"], parked.collect())),
        ("Learnings", Table(&["Story", "The agent learned"], learnings.collect())),
    ]
}

fn tables(report: &Report) -> Vec<(&'static str, Block)> {
    let tasks = report.tasks.iter().map(|task| {
        let worked = |value: String| if task.loops.is_empty() { String::new() } else { value };
        let commits = text::list(task.commits.iter().map(|commit| &commit.id), 5);
        let gates = task.gates.unwrap_or_default().to_owned();
        vec![
            task.title.clone(),
            task.state.to_owned(),
            numbers(&task.loops),
            commits,
            gates,
            worked(time(task.seconds)),
            worked(if task.cost_usd == 0.0 && report.calls_of_unknown_cost > 0 {
                "unknown".to_owned()
            } else {
                money(task.cost_usd)
            }),
        ]
    });
    let doubts = |doubts: &[Doubt]| {
        let row = |doubt: &Doubt| {
            vec![
                doubt.title.clone(),
                doubt.loop_number.to_string(),
                doubt.what.to_owned(),
                doubt.why.clone(),
            ]
        };
        Table(
            &["Task", "Loop", "What happened", "The agent said"],
            doubts.iter().map(row).collect(),
        )
    };
    let lost = report.lost_tests.iter().map(|lost| {
        let what = if lost.deleted {
            format!("deleted, with {}", count(lost.tests_before, "test"))
        } else {
            format!("from {} to {}", count(lost.tests_before, "test"), lost.tests_after)
        };
        vec![lost.path.clone(), lost.loop_number.to_string(), what]
    });
    let denied = report
        .denied
        .iter()
        .map(|denied| vec![denied.action.clone(), numbers(&denied.loops), denied.rule.clone()]);
    let mut reasons: Vec<_> =
        report.waits.iter().filter(|wait| wait.seconds > 0).map(|wait| wait.reason).collect();
    reasons.sort_unstable();
    reasons.dedup();
    let waits = reasons.into_iter().map(|reason| {
        let all = || report.waits.iter().filter(move |wait| wait.reason == reason);
        vec![
            reason.to_owned(),
            all().count().to_string(),
            time(all().map(|wait| wait.seconds).sum()),
        ]
    });
    let [parked, learnings] = stories(report);
    vec![
        parked,
        (
            "Tasks",
            Table(&["Task", "State", "Loops", "Commits", "Gates", "Time", "Cost"], tasks.collect()),
        ),
        learnings,
        ("Dropped from the plan", doubts(&report.dropped)),
        ("Closed without a change", doubts(&report.closed_without_change)),
        ("Deleted as finished", doubts(&report.deleted_as_finished)),
        ("Tests that were lost", Table(&["File", "Loop", "What happened"], lost.collect())),
        (
            "Denied",
            Table(&["Command", "Loops", "To allow it, add to allowed_tools"], denied.collect()),
        ),
        ("Waiting", Table(&["For", "Times", "Time"], waits.collect())),
        ("Loops", loops(report)),
        ("Notes", List(report.notices.iter().map(|notice| format!("Note: {notice}")).collect())),
    ]
}

fn loops(report: &Report) -> Block {
    let agents_differ = report.calls.windows(2).any(|pair| pair[0].agent != pair[1].agent);
    let calls = report.calls.iter().map(|call| {
        let agent = if agents_differ { format!(", {}", call.agent) } else { String::new() };
        let number = format!(
            "{}{agent}{}",
            call.loop_number,
            if call.is_loop { "" } else { " (cut short)" }
        );
        let changes = if call.files == 0 {
            "none".to_owned()
        } else {
            format!("{} +{} -{}", count(call.files, "file"), call.added, call.removed)
        };
        vec![
            number,
            call.summary.clone(),
            changes,
            call.gates.to_owned(),
            time(call.seconds),
            call.cost_usd.map_or("unknown".to_owned(), money),
        ]
    });
    Table(&["Loop", "Result", "Changes", "Gates", "Time", "Cost"], calls.collect())
}

fn sentence(text: &str) -> String {
    let stop = if text.ends_with(['.', '?', '!']) { "" } else { "." };
    text::capitalised(text) + stop
}

/// "1-3, 7".
fn numbers(sorted: &[u32]) -> String {
    let range = |run: &[u32]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    sorted.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(", ")
}
