//! Before any call: checks the token, chooses the branch, and reads the work from the forge.

use std::collections::BTreeSet;

use super::link::{ForgeLink, finished_on, marker_of, marker_of_answered, patiently};
use crate::engine::{Event, RunState};
use crate::host::files;
use crate::host::forge::{Forge, Http, Patience, Token, issues, pull_requests, reviews};
use crate::host::git::{GitError, Origin, PushTarget, Repository};
use crate::host::project::Project;
use crate::host::run_worktree::RunWorktree;
use crate::model::forge::{Address, Backlog, Feedback, PLAN, PullRequest, Standing, unanswered};
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::Settings;
use crate::model::text;
use crate::run::{branch, requests};
use crate::view::render::Reporter;

/// The first version that takes settings from the environment, which is how it gets the token.
const OLDEST_GIT: (u32, u32) = (2, 31);

/// This changes nothing on the forge, and in the repository only what git knows of `origin`.
pub async fn connect(
    checkout: &Project,
    repository: Option<&Repository>,
    settings: &Settings,
    state: &RunState,
    reporter: &mut dyn Reporter,
) -> Result<ForgeLink, Problem> {
    let flag = if settings.forge.pull_request { "--pr" } else { "--issues" };
    let repository = branch::require_committable(repository, flag)?;
    let url = Origin::url(repository).ok_or_else(|| {
        Problem::setup(
            format!("{flag} needs a remote named origin"),
            "Add it with `git remote add origin URL`",
        )
    })?;
    let address = Address::of(&url, &settings.forge)?;
    let patience = Patience {
        retry_delay: settings.retry_delay,
        should_cancel: repository.git.supervision.should_cancel.clone(),
    };
    let http = Http::new(&address, Token::find(&address, &checkout.root).await?, patience)?;
    let mut forge = Forge::new(http, address);
    let access = patiently(&forge, reporter, || forge.access())?;
    forge.login.clone_from(&access.login);

    let (mut branch, mut target, mut pull_request) = (first_branch(checkout, settings), None, None);
    if !repository.is_valid_branch_name(&branch) {
        return Err(Problem::setup(
            format!("git does not take \"{branch}\" as the name of a branch"),
            "Give another with --branch",
        ));
    }
    if settings.forge.pull_request {
        if !access.may_push {
            return Err(cannot_push(&forge, "it may only read"));
        }
        (branch, pull_request) = patiently(&forge, reporter, || choose_branch(&forge, &branch))?;
        let base = settings.forge.base.clone().unwrap_or(access.default_branch.clone());
        target = Some(reach_origin(&forge, repository, &branch, base, access.default_branch)?);
    }
    let pushed = Origin::tip_of(repository, &branch).filter(|_| target.is_some());
    let backlog = patiently(&forge, reporter, || {
        read_backlog(
            &forge,
            settings.forge.issues.as_deref(),
            pull_request.as_ref(),
            pushed.as_deref(),
        )
    })?;

    let mut link = ForgeLink { forge, branch, target, backlog, standing: Standing::default() };
    link.standing = link.standing_now(repository, state)?;
    Ok(link)
}

/// The name has no date in it, so that another machine finds the same branch.
fn first_branch(checkout: &Project, settings: &Settings) -> String {
    match (&settings.worktree_branch, &settings.forge.issues) {
        (Some(branch), _) => branch.clone(),
        (None, Some(label)) if text::slug(label).is_empty() => {
            format!("ralph/issues-{:.6}", crate::model::units::ContentId::of(label.as_bytes()).0)
        }
        (None, Some(label)) => format!("ralph/issues-{}", text::slug(label)),
        (None, None) => {
            let of_plan = checkout.plan(settings).ok().and_then(|(_, plan)| plan.metadata?.branch);
            of_plan.unwrap_or("ralph/plan".to_owned())
        }
    }
}

/// Returns the branch of the open pull request, or else the next of `first`, `first.2`, `first.3`.
/// A merged branch cannot be used again without a push by force.
fn choose_branch(forge: &Forge, first: &str) -> Result<(String, Option<PullRequest>), Problem> {
    let position = |branch: &str| match branch.strip_prefix(first)? {
        "" => Some(1),
        rest => rest.strip_prefix('.')?.parse::<u32>().ok().map(u64::from),
    };
    Ok(match pull_requests::newest(forge, first, |branch| position(branch).is_some())? {
        None => (first.to_owned(), None),
        Some(open) if open.is_open => (open.branch.clone(), Some(open)),
        Some(closed) => (format!("{first}.{}", position(&closed.branch).unwrap_or(1) + 1), None),
    })
}

/// Fetches the branches, and makes sure that a push would be taken.
fn reach_origin(
    forge: &Forge,
    repository: &Repository,
    branch: &str,
    base: String,
    default_branch: String,
) -> Result<PushTarget, Problem> {
    if base == branch || !repository.is_valid_branch_name(&base) {
        return Err(Problem::setup(
            format!("a pull request cannot go from {branch} to \"{base}\""),
            "Give another branch with --branch, or set forge.base",
        ));
    }
    if repository.git.version().is_some_and(|version| version < OLDEST_GIT) {
        return Err(Problem::setup("--pr needs git 2.31 or later", "Update git"));
    }
    let origin = Origin::new(forge.address.git_url.as_deref(), &forge.http.token.secret);
    let branches = Vec::from_iter(BTreeSet::from([&*base, &default_branch, branch]));
    forge.http.retrying(|| origin.fetch(repository, &branches).map_err(transient_if_network))?;
    let Some(tip) = Origin::tip_of(repository, &base) else {
        return Err(Problem::setup(
            format!("origin has no branch {base}"),
            "Push it, or correct forge.base",
        ));
    };
    let tried = forge.http.retrying(|| {
        origin.try_push(repository, &tip, &format!("{branch}.trial")).map_err(transient_if_network)
    });
    match tried {
        Err(problem) if problem.kind == FailureKind::Setup => {
            Err(cannot_push(forge, &problem.cause))
        }
        other => other.map(|()| PushTarget { origin, base, default_branch }),
    }
}

fn transient_if_network(error: GitError) -> Problem {
    let problem = Problem::from(error);
    let network = text::pattern!(
        r"(?i)error: (5\d\d|429)|could not resolve|failed to connect|timed out|connection (reset|refused|closed)|empty reply|early EOF"
    );
    if network.is_match(&problem.cause) {
        Problem { kind: FailureKind::Transient, ..problem }
    } else {
        problem
    }
}

fn cannot_push(forge: &Forge, why: &str) -> Problem {
    let (repository, source) = (forge.address.repository(), forge.http.token.source);
    Problem::setup(
        format!("Ralph cannot push to {repository}: {why}"),
        format!(
            "Give write access to the token from {source}, and to your key if origin is an SSH address"
        ),
    )
}

fn read_backlog(
    forge: &Forge,
    label: Option<&str>,
    pull_request: Option<&PullRequest>,
    pushed: Option<&str>,
) -> Result<Backlog, Problem> {
    let mut backlog = Backlog::default();
    if let Some(label) = label {
        backlog.issues = issues::labelled(forge, label)?;
    }
    for number in backlog.unknown_blockers() {
        if issues::if_open(forge, number)?.is_some() {
            backlog.other_blockers.insert(number);
        }
    }
    for issue in backlog.issues.iter().filter(|issue| issue.has_comments) {
        backlog.comments.insert(issue.number, issues::comments(forge, issue.number)?);
    }
    if let Some(PullRequest { number, head_commit, .. }) = pull_request {
        let (commit, conversation) =
            (pushed.unwrap_or(head_commit), issues::comments(forge, *number)?);
        backlog.feedback.extend(Feedback::of_checks(commit, &reviews::checks(forge, commit)?));
        backlog.feedback.extend(unanswered(&reviews::of(forge, *number)?, &conversation));
        backlog.comments.insert(*number, conversation);
        backlog.pull_request = Some(*number);
    }
    Ok(backlog)
}

impl ForgeLink {
    /// The commit at which a new worktree begins, unless that is the user's.
    pub fn starting_point(&self, repository: &Repository) -> Option<String> {
        let target = self.target.as_ref()?;
        Origin::tip_of(repository, &self.branch).or(Origin::tip_of(repository, &target.base))
    }

    /// The plan, with the stories that the branch has finished by now.
    pub fn standing_now(
        &self,
        repository: &Repository,
        state: &RunState,
    ) -> Result<Standing, Problem> {
        let (branch, target) = (&self.branch, self.target.as_ref());
        let mut tips = Vec::from_iter(repository.tip_of(branch));
        if let Some(target) = target {
            tips.retain(|_| Origin::dropped_tip(repository, branch).is_none());
            tips.extend(
                [branch, &target.base].into_iter().filter_map(|it| Origin::tip_of(repository, it)),
            );
        } else {
            // With no pull request, the user merges the branch into their own.
            tips.extend(repository.head());
        }
        let mut finished = finished_on(repository, &tips, target)?;
        finished.retain(|story| target.is_some() || self.backlog.thread_of(&story.id).is_some());
        let questions = state.questions();
        let mut known: Vec<_> =
            questions.all().iter().filter_map(|it| Some(marker_of(it)?.1)).collect();
        known.extend(questions.replies().iter().filter_map(marker_of_answered));
        let standing = self.backlog.standing(&finished, &known);
        Ok(Standing { plan: self.forge.http.token.masked_in(&standing.plan), ..standing })
    }

    /// Writes the plan into the worktree, and takes in what others have pushed. Returns notices for the user.
    pub fn update(
        &self,
        worktree: &RunWorktree,
        repository: &Repository,
        last: &RunState,
    ) -> Result<Vec<String>, Problem> {
        let (plan, mut notices) = (worktree.project()?.root.join(PLAN), self.standing.remarks());
        // A loop that was cut off is checked first, or these changes would pass for the agent's.
        if !last.is_in_a_loop() || !plan.exists() {
            files::write_durably(&plan, self.standing.plan.as_bytes())?;
        }
        let Some(PushTarget { base, .. }) = &self.target else { return Ok(notices) };
        let (branch, folder) = (&self.branch, worktree.top());
        if let Some(dropped) = Origin::dropped_tip(repository, branch) {
            if repository.head() != Some(dropped) || last.is_in_a_loop() {
                return Err(Problem::setup(
                    format!(
                        "someone has rewritten origin's {branch}, and the run has work that it has not pushed"
                    ),
                    format!(
                        "In {}, run `git reset --hard origin/{branch}`, and cherry-pick what you want to keep",
                        folder.display()
                    ),
                ));
            }
            notices.push(format!(
                "someone has rewritten origin's {branch}, and the run goes on from their version"
            ));
        }
        if last.is_in_a_loop() {
            return Ok(notices);
        }
        Origin::follow(repository, branch).map_err(|error| match Problem::from(error) {
            cancelled if cancelled.kind == FailureKind::Cancelled => cancelled,
            Problem { cause, .. } => Problem::setup(
                format!("origin's {branch} has commits that the run cannot take in: {cause}"),
                format!("Run `git merge origin/{branch}` in {}", folder.display()),
            ),
        })?;
        // A new story may need what has been merged meanwhile. A finished pull request is left as it was reviewed.
        let is_between_stories = last.lanes().all(|lane| lane.assignment().is_none());
        if self.standing.open > 0
            && is_between_stories
            && let Err(error) = Origin::merge(repository, base)
        {
            notices.push(format!("the run goes on without the latest {base}, since {error}. Resolve that on {branch} before you merge"));
        }
        Ok(notices)
    }

    /// The replies that people have given on the forge to the open questions.
    pub fn answers(&self, state: &RunState) -> Vec<Event> {
        let answer = |question| {
            let (story, marker) = marker_of(question)?;
            let (_, text) = self.backlog.question(story).filter(|(posted, _)| *posted == marker)?;
            let text =
                text::cut_middle(&text::printable(&self.forge.http.token.masked_in(&text?)), 8000);
            requests::reply(state, &question.id, &text).ok().map(Event::Replied)
        };
        state.questions().open().filter_map(answer).collect()
    }
}
