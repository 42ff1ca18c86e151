//! Issues, and the comments on an issue or a pull request.

use serde_json::{Value, json};

use super::http::encode;
use super::{Forge, comment, number, text};
use crate::model::forge::{Comment, Issue, Marker};
use crate::model::problem::Problem;

/// The open issues with this label, oldest first.
pub fn labelled(forge: &Forge, label: &str) -> Result<Vec<Issue>, Problem> {
    let listed =
        forge.http.list(&forge.path(&format!("issues?state=open&labels={}", encode(label))))?;
    let mut issues: Vec<_> = listed.iter().map(read).collect();
    // Gitea lists every issue if it does not know the label, and both forges list pull requests.
    issues.retain(|issue| issue.is_open && issue.has_label(label) && !issue.is_pull_request);
    issues.sort_by_key(|issue| issue.number);
    issues.dedup_by_key(|issue| issue.number);
    Ok(issues)
}

/// Returns `None` if the issue is closed, deleted, or moved to another repository.
pub fn if_open(forge: &Forge, number: u64) -> Result<Option<Issue>, Problem> {
    let path = forge.path(&format!("issues/{number}"));
    let reply = forge.http.retrying(|| forge.http.send("GET", &path, None))?;
    if matches!(reply.status, 301 | 404 | 410) {
        return Ok(None);
    }
    Ok(Some(read(&forge.http.accept(&path, reply)?)).filter(|issue| issue.is_open))
}

/// The comments of Ralph and of people with write access, oldest first.
pub fn comments(forge: &Forge, number: u64) -> Result<Vec<Comment>, Problem> {
    forge.trusted(
        forge.http.list(&forge.path(&format!("issues/{number}/comments")))?.iter().map(comment),
    )
}

/// Posts a comment, unless one with this marker is there.
pub fn comment_once(
    forge: &Forge,
    number: u64,
    marker: &Marker,
    body: &str,
) -> Result<(), Problem> {
    let path = forge.path(&format!("issues/{number}/comments"));
    post_once(forge, &path, &path, marker, body)
}

/// Posts a comment to `path`, unless the list at `list` has one with this marker.
pub(super) fn post_once(
    forge: &Forge,
    list: &str,
    path: &str,
    marker: &Marker,
    body: &str,
) -> Result<(), Problem> {
    let body = json!({"body": forge.http.token.masked_in(&format!("{marker}\n{body}"))});
    forge.http.retrying(|| {
        let listed = forge.http.list(list)?;
        let marked =
            listed.iter().map(comment).filter(|it| Marker::of(&it.body).as_ref() == Some(marker));
        if forge.trusted(marked)?.is_empty() {
            forge.http.write("POST", path, &body)?;
        }
        Ok(())
    })
}

fn read(json: &Value) -> Issue {
    let labels = json["labels"].as_array().into_iter().flatten();
    Issue {
        number: number(&json["number"]),
        title: text(&json["title"]),
        body: text(&json["body"]),
        labels: labels.map(|label| text(label.get("name").unwrap_or(label))).collect(),
        is_open: json["state"] == "open",
        is_pull_request: json["pull_request"].is_object(),
        has_sub_issues: number(&json["sub_issues_summary"]["total"]) > 0,
        has_comments: json["comments"] != 0,
    }
}
