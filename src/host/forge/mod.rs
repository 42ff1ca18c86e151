//! GitHub and Gitea, through their REST APIs. Nothing outside this folder knows their differences.

mod http;
pub mod issues;
pub mod pull_requests;
pub mod reviews;
mod token;

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

pub use self::http::{Http, Patience};
pub use self::token::Token;
use crate::model::forge::{Address, Comment, Marker};
use crate::model::problem::Problem;
use crate::model::settings::ForgeKind;

/// One repository on a forge.
pub struct Forge {
    pub http: Http,
    pub address: Address,
    /// The token's user. A CI job's token has none.
    pub login: Option<String>,
    /// Who has write access, as far as that was asked.
    writers: RefCell<HashMap<String, bool>>,
}

/// What the API says of the token and the repository.
pub struct Access {
    pub login: Option<String>,
    pub may_push: bool,
    pub default_branch: String,
}

impl Forge {
    pub fn new(http: Http, address: Address) -> Self {
        Self { http, address, login: None, writers: RefCell::default() }
    }

    /// Fails if the token cannot read the repository.
    pub fn access(&self) -> Result<Access, Problem> {
        let (name, source) = (self.address.repository(), self.http.token.source);
        let Some(repository) = self.http.get_if_visible(&format!("/repos/{name}"))? else {
            return Err(Problem::setup(
                format!(
                    "{} shows no repository {name} to the token from {source}",
                    self.address.api
                ),
                "Check origin and the forge's kind, and give the token access to the repository",
            ));
        };
        let login = self.http.get_if_visible("/user")?.map(|user| text(&user["login"]));
        // GitHub lists the permissions of a user, which say nothing of a job's token.
        let may_push =
            (login.is_none() && self.is_github()) || repository["permissions"]["push"] != false;
        let is_limited =
            !self.is_github() && may_push && repository["permissions"]["admin"] != true;
        if is_limited
            && self.http.get_if_visible(&format!("/orgs/{}", self.address.owner))?.is_some()
        {
            return Err(hidden_access("someone who comments"));
        }
        Ok(Access { login, may_push, default_branch: text(&repository["default_branch"]) })
    }

    /// The path of something in the repository.
    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.address.repository())
    }

    fn is_github(&self) -> bool {
        self.address.kind == ForgeKind::GitHub
    }

    /// Keeps the comments of Ralph and of people with write access.
    fn trusted(
        &self,
        comments: impl IntoIterator<Item = Comment>,
    ) -> Result<Vec<Comment>, Problem> {
        let mut trusted = Vec::new();
        for comment in comments {
            // An earlier start may have been a CI job, whose comments are a bot's.
            let may_be_ralph = self.login.as_ref() == Some(&comment.author)
                || comment.author.ends_with("[bot]")
                || (!self.is_github() && comment.author == "gitea-actions");
            if (may_be_ralph && Marker::of(&comment.body).is_some())
                || self.can_write(&comment.author)?
            {
                trusted.push(comment);
            }
        }
        Ok(trusted)
    }

    fn can_write(&self, user: &str) -> Result<bool, Problem> {
        if let Some(known) = self.writers.borrow().get(user) {
            return Ok(*known);
        }
        // The comments of a deleted account have no author.
        if user.is_empty() {
            return Ok(false);
        }
        let path = self.path(&format!("collaborators/{}/permission", http::encode(user)));
        let can_write = match self.http.get_if_visible(&path)? {
            Some(answer) => {
                matches!(answer["permission"].as_str(), Some("write" | "admin" | "owner"))
            }
            None if self.is_github() && self.http.is_missing(&path)? => false,
            None if self.is_github() => return Err(hidden_access(user)),
            None => self.is_gitea_writer(user)?,
        };
        self.writers.borrow_mut().insert(user.to_owned(), can_write);
        Ok(can_write)
    }

    /// Gitea tells only an administrator of other people's access. In a person's repository, those
    /// who can be assigned are those who can write; in an organisation's, readers can be too.
    fn is_gitea_writer(&self, user: &str) -> Result<bool, Problem> {
        if !self.http.list(&self.path("assignees"))?.iter().any(|it| it["login"] == user) {
            return Ok(false);
        }
        if self.http.is_missing(&format!("/orgs/{}", self.address.owner))? {
            return Ok(true);
        }
        Err(hidden_access(user))
    }
}

fn hidden_access(who: &str) -> Problem {
    Problem::setup(
        format!("the forge does not tell this token whether {who} has write access"),
        "Use the token of someone who can push, and in a Gitea organisation that of an administrator of the repository",
    )
}

/// A string, or the empty one for `null`.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn comment(json: &Value) -> Comment {
    Comment {
        id: number(&json["id"]),
        author: text(&json["user"]["login"]),
        body: text(&json["body"]),
        url: text(&json["html_url"]),
    }
}
