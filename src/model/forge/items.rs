//! What Ralph reads from a forge.

#[derive(Debug, Clone, Default)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub is_open: bool,
    pub is_pull_request: bool,
    pub has_sub_issues: bool,
    pub has_comments: bool,
}

impl Issue {
    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own.to_lowercase() == label.to_lowercase())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub url: String,
}

/// The comments on one place in a pull request's changes, oldest first.
#[derive(Debug, Clone, Default)]
pub struct ReviewThread {
    /// The id of its first comment, whoever wrote that.
    pub id: u64,
    /// The file, and the line if it is known.
    pub place: String,
    pub diff: String,
    pub comments: Vec<Comment>,
}

/// What reviewers have said of a pull request, other than that they approve.
#[derive(Debug, Default)]
pub struct Review {
    /// The text of each review as a whole.
    pub summaries: Vec<Comment>,
    pub threads: Vec<ReviewThread>,
}

#[derive(Debug, Clone, Default)]
pub struct PullRequest {
    pub number: u64,
    /// Its id in GitHub's GraphQL API.
    pub node_id: String,
    pub url: String,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub head_commit: String,
    pub is_open: bool,
    pub is_merged: bool,
    pub is_draft: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
}

#[derive(Debug, Clone)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub details: String,
}
