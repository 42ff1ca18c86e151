//! The lines about what the checks found: declared changes, proof, flaky tests and questions.

use super::{Line, Tone};
use crate::engine::{Acceptance, Answer, DeclaredChange, Dispute, GateRun};
use crate::model::text;

const MAX_DIFF_LINES: usize = 40;

pub fn accepted(acceptance: &Acceptance) -> Vec<Line> {
    let mut lines = Vec::new();
    for change in &acceptance.changes {
        lines.extend(declared("changed, as the agent declared", change));
    }
    // Tasks that close together share their proof.
    if let Some(proof) = acceptance.proofs.iter().find(|proof| !proof.tests.is_empty()) {
        let strength =
            if proof.is_weak { " (weaker: the old code does not build with it)" } else { "" };
        lines.push(Line::plain(format!("  proof: {}{strength}", text::list(&proof.tests, 3))));
    }
    lines
}

pub fn disputed(dispute: &Dispute) -> Vec<Line> {
    let lines = |change| declared("changed, though it was red before the work began", change);
    dispute.changes.iter().flat_map(lines).collect()
}

fn declared(what: &str, DeclaredChange { tests, reason, diff }: &DeclaredChange) -> Vec<Line> {
    let mut lines = vec![
        Line::new(Tone::Warning, format!("  {what}: {}", text::list(tests, 10))),
        Line::plain(format!("    its reason: {reason}")),
    ];
    lines.extend(diff.lines().take(MAX_DIFF_LINES).map(|line| Line::plain(format!("    {line}"))));
    if diff.lines().count() > MAX_DIFF_LINES {
        lines.push(Line::plain("    (the report has more)"));
    }
    lines
}

pub fn remarks(run: &GateRun) -> Vec<Line> {
    let tests = || run.results.iter().map(|result| &result.tests);
    let lists = [
        ("flaky, and passed when run again", text::list(tests().flat_map(|it| &it.flaky), 5)),
        ("still red, as at the start", text::list(tests().flat_map(|it| &it.known_failures), 5)),
    ];
    let present = lists.into_iter().filter(|(_, tests)| !tests.is_empty());
    present.map(|(what, tests)| Line::plain(format!("  {what}: {tests}"))).collect()
}

pub fn answered(answer: &Answer) -> Vec<Line> {
    let verb = if answer.is_accepted { "accepted" } else { "rejected" };
    let tests = text::list(&answer.tests, 5);
    vec![Line::plain(format!("You {verb} the change to {tests} (question {})", answer.question))]
}
