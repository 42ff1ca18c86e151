//! The second opinions of a run, and what was done about each finding.

use serde::Serialize;

use crate::engine::{FixRound, ReviewRound, RunState};
use crate::model::analysis::findings::Finding;

#[derive(Debug, Serialize)]
pub struct ReviewRow {
    pub agent: String,
    /// Why there was no review.
    pub failure: Option<String>,
    pub cost_usd: Option<f64>,
    pub findings: Vec<FindingRow>,
}

#[derive(Debug, Serialize)]
pub struct FindingRow {
    #[serde(flatten)]
    pub finding: Finding,
    pub outcome: String,
}

pub fn rows(state: &RunState) -> Vec<ReviewRow> {
    let row = |round: &ReviewRound| ReviewRow {
        agent: round.opinion.agent.clone(),
        failure: round.opinion.failure.clone(),
        cost_usd: round.opinion.cost.map(|cost| cost.dollars()),
        findings: round
            .opinion
            .findings
            .iter()
            .map(|it| FindingRow { finding: it.clone(), outcome: outcome(round, it) })
            .collect(),
    };
    state.reviews().rounds().iter().map(row).collect()
}

fn outcome(round: &ReviewRound, finding: &Finding) -> String {
    let sent = format!("sent back to the agent in loop {}", round.loop_number);
    let changed = if round.files.contains(&finding.file) {
        "changed that file"
    } else {
        "changed other files"
    };
    match round.fix {
        _ if !finding.serious => "left to you, as the reviewer calls it minor".to_owned(),
        FixRound::None | FixRound::Due => {
            "left to you, as a limit left no round for fixes".to_owned()
        }
        FixRound::Working => format!("{sent}, which has not ended"),
        FixRound::Red | FixRound::TakenBack => {
            format!("{sent}, which did not finish with green gates, and was taken back")
        }
        FixRound::Kept if round.files.is_empty() => format!("{sent}, which changed nothing"),
        FixRound::Kept => format!("{sent}, which {changed}, and no gate was red"),
    }
}
