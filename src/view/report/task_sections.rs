//! What the report says of the tasks. The agent's words are always set off from Ralph's evidence.

use super::block::{Block, Column, money, ranges, table, time};
use super::summary::Report;
use super::tasks::TaskRow;
use crate::model::prompt::review::ReviewedTask;
use crate::model::text;

pub const CHANGED_CHECKS: &str = "Checks that it changed";
pub const ITS_CHANGES: &str = "Its changes";
const MAX_FILES_NAMED: usize = 30;

pub fn for_review(report: &Report) -> Vec<Block> {
    let mut remarks = Vec::new();
    for task in report.tasks.iter().filter(|task| task.is_in_the_result()) {
        remarks.extend(task.for_review.iter().map(|remark| format!("{}: {remark}", name(task))));
    }
    if remarks.is_empty() {
        return Vec::new();
    }
    vec![Block::Heading("What the agent asks you to look at"), Block::Claims(remarks)]
}

pub fn overview(report: &Report) -> Vec<Block> {
    let if_worked = |task: &TaskRow, cell| {
        if task.loops.is_empty() && task.trees.is_empty() { String::new() } else { cell }
    };
    let columns: &[Column<TaskRow>] = &[
        ("Task", &|task| numbered(task)),
        ("State", &|task| task.state.to_owned()),
        ("Loops", &|task| ranges(&task.loops)),
        ("Commits", &|task| text::list(task.commits.iter().map(|commit| &commit.id), 5)),
        ("Gates", &|task| task.gates.unwrap_or_default().to_owned()),
        ("Proof", &|task| proof(task, 3)),
        ("Time", &|task| if_worked(task, time(task.seconds))),
        ("Cost", &|task| if_worked(task, cost(report, task))),
    ];
    table("Tasks", &report.tasks, columns)
}

/// A section for each task that was worked on.
pub fn details(report: &Report) -> Vec<Block> {
    let mut blocks = Vec::new();
    for task in report.tasks.iter().filter(|task| !task.trees.is_empty()) {
        blocks.extend(section(report, task));
    }
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading("Each task"));
    }
    blocks
}

pub fn section(report: &Report, task: &TaskRow) -> Vec<Block> {
    let mut blocks = Vec::new();
    blocks.extend([
        Block::Subheading(format!("{} ({})", name(task), task.state)),
        Block::Paragraph("Ralph's evidence:".to_owned()),
        Block::List(evidence(report, task)),
    ]);
    let claims = claims(task);
    if !claims.is_empty() {
        let label = "The agent's words, which Ralph has not checked:".to_owned();
        blocks.extend([Block::Paragraph(label), Block::Claims(claims)]);
    }
    let findings = findings_of(report, |id| Some(id) == task.id.as_deref());
    if !findings.is_empty() {
        blocks.extend([
            Block::Paragraph("The reviewer's findings, which are advice:".to_owned()),
            Block::Claims(findings),
        ]);
    }
    if !task.patch.is_empty() {
        blocks.push(Block::Patch(task.patch.clone()));
    }
    blocks
}

fn evidence(report: &Report, task: &TaskRow) -> Vec<String> {
    let commits = task.commits.iter().map(|commit| format!("{} {}", commit.id, commit.subject));
    let tests = task.changed_checks.iter().flat_map(|change| &change.tests);
    let command = |id: &String| format!("ralph diff --task {}", text::quote_argument(id));
    let rows = [
        ("Commits", text::list(commits, 10)),
        ("Files", text::list(&task.files, MAX_FILES_NAMED)),
        ("Gates", task.gates.unwrap_or_default().to_owned()),
        ("Proof", proof(task, 20)),
        (CHANGED_CHECKS, text::list(tests, 20)),
        ("Cost", format!("{}, in {}", cost(report, task), time(task.seconds))),
        (ITS_CHANGES, task.id.as_ref().map(command).unwrap_or_default()),
    ];
    let given = rows.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| format!("{label}: {value}")).collect()
}

fn claims(task: &TaskRow) -> Vec<String> {
    let mut claims: Vec<_> = task.for_review.iter().map(|it| format!("For review: {it}")).collect();
    let reasons = task.changed_checks.iter().map(|change| &change.reason);
    claims.extend(reasons.map(|reason| format!("Why it changed a check: {reason}")));
    if !task.final_message.is_empty() {
        claims.push(format!("Its last message: {}", task.final_message));
    }
    claims
}

/// The title after the id. A story's title has its id already.
pub fn numbered(task: &TaskRow) -> String {
    match &task.id {
        Some(id) if !task.title.starts_with(&format!("{id} ")) => format!("{id} {}", task.title),
        _ => task.title.clone(),
    }
}

fn name(task: &TaskRow) -> String {
    if task.state == "no task" { task.title.clone() } else { format!("Task {}", numbered(task)) }
}

fn proof(task: &TaskRow, max_tests: usize) -> String {
    match text::list(&task.proof, max_tests) {
        _ if task.lacks_proof() => "none".to_owned(),
        tests if task.proof_is_weak => {
            format!("{tests} (weaker: new, and the old code does not build)")
        }
        tests => tests,
    }
}

fn cost(report: &Report, task: &TaskRow) -> String {
    let is_unknown = task.cost_usd == 0.0 && report.calls_of_unknown_cost > 0;
    if is_unknown { "unknown".to_owned() } else { money(task.cost_usd) }
}

/// Says who has reviewed the run, and lists the findings that belong to no task's section.
pub fn second_opinion(report: &Report) -> Vec<Block> {
    let mut blocks =
        Vec::from_iter((!report.reviews.is_empty()).then_some(Block::Heading("A second opinion")));
    for review in &report.reviews {
        let (agent, serious) =
            (&review.agent, review.findings.iter().filter(|row| row.finding.serious).count());
        blocks.push(Block::Paragraph(match &review.failure {
            Some(why) => format!("There was no review by {agent}: {why}."),
            None => format!(
                "The review by {agent} has {}, {serious} of them serious. Each is under its task.",
                text::count(review.findings.len(), "finding")
            ),
        }));
    }
    let has_section = |id: &str| {
        report.tasks.iter().any(|task| !task.trees.is_empty() && task.id.as_deref() == Some(id))
    };
    let others = findings_of(report, |id| !has_section(id));
    blocks.extend((!others.is_empty()).then_some(Block::Claims(others)));
    blocks
}

fn findings_of(report: &Report, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let all = report.reviews.iter().flat_map(|review| &review.findings);
    all.filter(|row| is_wanted(&row.finding.task))
        .map(|row| format!("{} It was {}.", row.finding.describe(), row.outcome))
        .collect()
}

/// Each task that is in the result, with its proof, the checks that it changed, and its patch.
pub fn for_a_reviewer(report: &Report) -> Vec<ReviewedTask> {
    let worked_on =
        report.tasks.iter().filter(|task| !task.trees.is_empty() && task.is_in_the_result());
    let describe = |task: &TaskRow| ReviewedTask {
        id: task.id.clone().unwrap_or_default(),
        title: task.title.clone(),
        proof: proof(task, 20),
        changed_checks: task
            .changed_checks
            .iter()
            .map(|it| format!("{}: {}", text::list(&it.tests, 20), it.reason))
            .collect(),
        patch: task.patch.clone(),
    };
    worked_on.map(describe).collect()
}
