//! Finds, opens and updates Ralph's pull request.

use serde_json::{Value, json};

use super::http::encode;
use super::{Forge, number, text};
use crate::model::forge::PullRequest;
use crate::model::problem::{FailureKind, Problem};

/// On Gitea, this start of a title makes a draft. It also stands in where GitHub offers no drafts.
const DRAFT: &str = "WIP: ";

/// A pull request as Ralph wants it to be.
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    /// The commit that was pushed.
    pub commit: &'a str,
    pub title: &'a str,
    /// Returns the body, given the present one.
    pub body: &'a dyn Fn(&str) -> String,
    pub is_draft: bool,
}

/// Returns the newest pull request from one of the repository's own branches that `is_wanted`.
/// If there is any, the first was from the branch `first`.
pub fn newest(
    forge: &Forge,
    first: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Option<PullRequest>, Problem> {
    // Only GitHub can filter, which saves reading all of a large repository's history.
    if forge.is_github() && from_branch(forge, first)?.is_none() {
        return Ok(None);
    }
    first_in(forge, "pulls?state=all", is_wanted)
}

fn from_branch(forge: &Forge, branch: &str) -> Result<Option<PullRequest>, Problem> {
    let head = encode(&format!("{}:{branch}", forge.address.owner));
    first_in(forge, &format!("pulls?state=all&head={head}"), |name| name == branch)
}

/// Both forges list the newest first.
fn first_in(
    forge: &Forge,
    list: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Option<PullRequest>, Problem> {
    // Anyone can open a pull request from a fork's branch of the same name.
    let is_ours = |json: &Value| {
        json["head"]["repo"]["id"] == json["base"]["repo"]["id"]
            && is_wanted(&read(forge, json).branch)
    };
    let listed = forge.http.pages(&forge.path(list), "", is_ours)?;
    Ok(listed.iter().find(|json| is_ours(json)).map(|json| read(forge, json)))
}

/// Opens the pull request, or brings the open one up to date. One that was merged or closed at
/// this very commit is returned as it is.
pub fn publish(forge: &Forge, proposal: &Proposal) -> Result<PullRequest, Problem> {
    forge.http.retrying(|| match from_branch(forge, proposal.branch)? {
        Some(found) if found.is_open => update(forge, found, proposal),
        Some(closed) if closed.head_commit == proposal.commit => Ok(closed),
        Some(closed) if !closed.is_merged => Err(Problem::setup(
            format!("someone has closed {} during the run", closed.url),
            "Reopen it to go on; otherwise the next start begins again on a new branch",
        )),
        _ => open(forge, proposal),
    })
}

fn open(forge: &Forge, proposal: &Proposal) -> Result<PullRequest, Problem> {
    let (path, body) = (forge.path("pulls"), forge.http.token.masked_in(&(proposal.body)("")));
    let send = |by_title: bool| {
        let prefix = if proposal.is_draft && by_title { DRAFT } else { "" };
        let title = format!("{prefix}{}", proposal.title);
        let json = json!({"title": title, "head": proposal.branch, "base": proposal.base, "body": body, "draft": proposal.is_draft && !by_title});
        forge.http.send("POST", &path, Some(&json))
    };
    let mut reply = send(!forge.is_github())?;
    if reply.status == 422 && reply.complaint().to_lowercase().contains("draft") {
        reply = send(true)?;
    }
    // Gitea learns of a pushed branch a moment late, and a list may lag behind a new pull request.
    let may_pass =
        (reply.status == 404 && !forge.is_github()) || reply.complaint().contains("already exists");
    match forge.http.accept(&path, reply) {
        Ok(json) => Ok(read(forge, &json)),
        Err(problem) if may_pass => Err(Problem { kind: FailureKind::Transient, ..problem }),
        Err(problem) => Err(problem),
    }
}

fn update(forge: &Forge, found: PullRequest, proposal: &Proposal) -> Result<PullRequest, Problem> {
    let body = forge.http.token.masked_in(&(proposal.body)(&found.body));
    let (mut title, has_prefix) = (found.title.clone(), found.title.starts_with(DRAFT));
    if found.is_draft != proposal.is_draft {
        let is_set =
            forge.is_github() && !has_prefix && set_draft(forge, &found, proposal.is_draft)?;
        if !proposal.is_draft {
            title = title.trim_start_matches(DRAFT).to_owned();
        } else if !is_set {
            title.insert_str(0, DRAFT);
        }
    }
    if body != found.body || title != found.title {
        let path = forge.path(&format!("pulls/{}", found.number));
        forge.http.write("PATCH", &path, &json!({"title": title, "body": body}))?;
    }
    Ok(PullRequest { title, body, is_draft: proposal.is_draft, ..found })
}

/// GitHub's REST API cannot do this. Returns false if the repository cannot have drafts.
fn set_draft(forge: &Forge, pull_request: &PullRequest, is_draft: bool) -> Result<bool, Problem> {
    let mutation =
        if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
    let query = format!(
        "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
    );
    let answer = forge.http.write(
        "POST",
        "/graphql",
        &json!({"query": query, "variables": {"id": pull_request.node_id}}),
    )?;
    match answer["errors"][0]["message"].as_str() {
        None => Ok(true),
        Some(_) if is_draft => Ok(false),
        Some(why) => Err(Problem::setup(
            format!(
                "GitHub does not let the token mark {} as ready: {}",
                pull_request.url,
                crate::model::text::one_line(why, 300)
            ),
            "Do so yourself, or let the token write contents and pull requests",
        )),
    }
}

fn read(forge: &Forge, json: &Value) -> PullRequest {
    let title = text(&json["title"]);
    PullRequest {
        number: number(&json["number"]),
        node_id: text(&json["node_id"]),
        url: crate::model::text::one_line(&text(&json["html_url"]), 300),
        body: text(&json["body"]),
        // Once the branch is deleted, Gitea has its name only in the label.
        branch: text(&json["head"][if forge.is_github() { "ref" } else { "label" }]),
        head_commit: text(&json["head"]["sha"]),
        is_open: json["state"] == "open",
        is_merged: json["merged_at"].is_string(),
        is_draft: json["draft"] == true || title.starts_with(DRAFT),
        title,
    }
}
