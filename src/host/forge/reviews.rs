//! The reviews of a pull request, and the checks of a commit.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Forge, comment, issues, number, text};
use crate::model::forge::{Check, CheckState, Feedback, Review, ReviewThread};
use crate::model::problem::Problem;

/// What Ralph and people with write access have written in reviews.
pub fn of(forge: &Forge, pull_request: u64) -> Result<Review, Problem> {
    let path = forge.path(&format!("pulls/{pull_request}"));
    let mut reviews = forge.http.list(&format!("{path}/reviews"))?;
    // A pending review has not been sent yet.
    reviews.retain(|it| {
        it["state"] != "PENDING" && it["state"] != "DISMISSED" && it["dismissed"] != true
    });
    let mut on_lines = Vec::new();
    if forge.is_github() {
        on_lines = forge.http.list(&format!("{path}/comments"))?;
        on_lines.retain(|it| {
            it["pull_request_review_id"].is_null()
                || reviews.iter().any(|review| review["id"] == it["pull_request_review_id"])
        });
    } else {
        for review in reviews.iter().filter(|review| review["comments_count"] != 0) {
            on_lines.extend(
                forge.http.list(&format!("{path}/reviews/{}/comments", number(&review["id"])))?,
            );
        }
    }
    on_lines.sort_by_key(|it| number(&it["id"]));
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for json in &on_lines {
        grouped.entry(thread_key(forge, json)).or_default().push(json);
    }
    let mut threads = Vec::new();
    // Only Gitea tells that a thread is resolved.
    for thread in grouped.values().filter(|thread| thread.iter().all(|it| it["resolver"].is_null()))
    {
        threads.push(ReviewThread {
            place: place(forge, thread[0]),
            diff: text(&thread[0]["diff_hunk"]),
            id: number(&thread[0]["id"]),
            comments: forge.trusted(thread.iter().map(|json| comment(json)))?,
        });
    }
    let objections = reviews.iter().filter(|review| review["state"] != "APPROVED");
    Ok(Review { summaries: forge.trusted(objections.map(comment))?, threads })
}

/// Gitea has no threads, and shows the comments on one line together.
fn thread_key(forge: &Forge, json: &Value) -> (u64, String) {
    if forge.is_github() {
        (
            number(json.get("in_reply_to_id").filter(|it| !it.is_null()).unwrap_or(&json["id"])),
            String::new(),
        )
    } else {
        (0, place(forge, json))
    }
}

fn place(forge: &Forge, json: &Value) -> String {
    let keys = if forge.is_github() {
        ["line", "original_line"]
    } else {
        ["position", "original_position"]
    };
    match keys.into_iter().map(|key| number(&json[key])).find(|line| *line > 0) {
        Some(line) => format!("{}, line {line}", text(&json["path"])),
        None => text(&json["path"]),
    }
}

/// Replies to a review or a review comment, unless Ralph has done so.
pub fn reply_once(
    forge: &Forge,
    pull_request: u64,
    to: &Feedback,
    body: &str,
) -> Result<(), Problem> {
    let marker = to.reply_marker();
    match to.thread {
        Some(thread) if forge.is_github() => {
            let list = forge.path(&format!("pulls/{pull_request}/comments"));
            issues::post_once(forge, &list, &format!("{list}/{thread}/replies"), &marker, body)
        }
        _ => {
            let body = format!("In reply to <{}>: {body}", to.url.as_deref().unwrap_or_default());
            issues::comment_once(forge, pull_request, &marker, &body)
        }
    }
}

/// The latest result of each check of a commit.
pub fn checks(forge: &Forge, commit: &str) -> Result<Vec<Check>, Problem> {
    let (path, mut checks) = (forge.path(&format!("commits/{commit}")), Vec::new());
    let joined =
        |parts: &[&Value]| parts.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join("\n");
    for status in forge.http.pages(&format!("{path}/status"), "/statuses", |_| false)? {
        let state = match status[if forge.is_github() { "state" } else { "status" }].as_str() {
            Some("failure" | "error") => CheckState::Failed,
            Some("pending") => CheckState::Pending,
            _ => CheckState::Passed,
        };
        checks.push(Check {
            name: text(&status["context"]),
            state,
            details: joined(&[&status["description"], &status["target_url"]]),
        });
    }
    if !forge.is_github() {
        return Ok(checks);
    }
    for run in forge.http.pages(&format!("{path}/check-runs"), "/check_runs", |_| false)? {
        let state = match run["conclusion"].as_str() {
            Some("failure" | "timed_out") => CheckState::Failed,
            Some("success" | "neutral" | "skipped") => CheckState::Passed,
            // One that was cancelled or awaits approval has not passed, and no change would mend it.
            _ => CheckState::Pending,
        };
        let output = &run["output"];
        let mut details =
            joined(&[&output["title"], &output["summary"], &output["text"], &run["html_url"]]);
        if state == CheckState::Failed && number(&output["annotations_count"]) > 0 {
            for note in forge
                .http
                .list(&forge.path(&format!("check-runs/{}/annotations", number(&run["id"]))))?
            {
                details += &format!(
                    "\n{}:{}: {}",
                    text(&note["path"]),
                    note["start_line"],
                    text(&note["message"])
                );
            }
        }
        checks.push(Check { name: text(&run["name"]), state, details });
    }
    Ok(checks)
}
