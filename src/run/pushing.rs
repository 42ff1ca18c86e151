//! Pushes the run's branch, once the gates are known to be green on the commit at its tip.

use super::{Runner, head};
use crate::engine::GateState;
use crate::host::git::{Repository, Worktree};
use crate::host::project::stack;
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

impl Runner<'_> {
    /// Pushes if the gates are green on the checkout's present tree.
    pub(super) async fn push_if_green(&mut self) -> Result<(), Problem> {
        if self.state().gates_on(self.state().fingerprint) != GateState::Green {
            return Ok(());
        }
        self.push(None).await
    }

    /// `gated` is a commit on which the gates were green in a worker's worktree. A push that fails
    /// is a notice, and its commits go with the next.
    pub(super) async fn push(&mut self, gated: Option<&str>) -> Result<(), Problem> {
        let Some(repository) = self.checkout().filter(|_| self.settings.push) else {
            return Ok(());
        };
        let Some(commit) = repository.head().filter(|head| Some(head) != self.pushed.as_ref())
        else {
            return Ok(());
        };
        if gated.is_some_and(|gated| gated != commit) {
            return Ok(());
        }
        let branch = match self.branch_to_push(&repository) {
            Ok(branch) => branch,
            Err(why) => return self.notice_once(format!("nothing is pushed: {why}")),
        };
        let Some(program) = repository.push(&branch) else {
            return self.push_failed("the repository has no remote");
        };
        if gated.is_none() && !self.is_green_alone(&repository, &commit).await? {
            return Ok(());
        }
        // A gate or a hook may have committed meanwhile, and no gate has seen that.
        if repository.head().as_ref() != Some(&commit) {
            return Ok(());
        }
        let gate = Gate { name: "push".to_owned(), run: "git push".to_owned() };
        let outcome = self.run_untrusted(async |this| this.run_gate(gate, &program).await).await?;
        self.record_agents_head()?;
        self.tree_is_stale = true;
        match outcome.map(|(result, output)| (result.failure, output)) {
            Some((Some(how), output)) => {
                return self.push_failed(&format!("{how}. {}", text::one_line(&output, 300)));
            }
            Some((None, _)) => self.pushed = Some(commit),
            None => {}
        }
        Ok(())
    }

    fn push_failed(&mut self, problem: &str) -> Result<(), Problem> {
        self.notice_once(format!("the push failed, and the commits are safe here: {problem}"))
    }

    /// The run's branch, or why it must not be pushed.
    fn branch_to_push(&self, repository: &Repository) -> Result<String, String> {
        let history = &self.state().carried.history;
        let branch = history.branch.clone().ok_or("the run began on no branch")?;
        if repository.branch().as_ref() != Some(&branch) {
            return Err(format!("the run's branch, {branch}, is no longer checked out"));
        }
        let mut withheld = history.withheld.clone();
        withheld.retain(|file| {
            !self.ignored.exclusions.allows(&file.path)
                && repository.contains(&file.commit)
                && !repository.is_on_a_remote(&file.commit)
        });
        if let Some(files) = head::describe(&withheld, false) {
            return Err(format!(
                "the agent committed {files}. Take that out of the history, or allow it in \
                 commit_allowed_files"
            ));
        }
        if let Some(files) = head::describe(&withheld, true) {
            return Err(format!(
                "the agent committed your own changes to {files}. If they may go out, run `git push`"
            ));
        }
        Ok(branch)
    }

    /// The gates are green on the checkout. This says whether they are on its last commit too,
    /// for which it runs them in a fresh worktree if the checkout holds more than that commit.
    async fn is_green_alone(
        &mut self,
        repository: &Repository,
        commit: &str,
    ) -> Result<bool, Problem> {
        let (gates, is_governing) = (self.gates()?, self.governing());
        let mut uncommitted: Vec<_> =
            repository.uncommitted()?.into_iter().map(|it| it.path).collect();
        uncommitted.retain(|path| !is_governing(path) && !self.state().gate_outputs.contains(path));
        if gates.is_empty() || uncommitted.is_empty() {
            return Ok(true);
        }
        let worktree = Worktree::at(repository, self.store.path("before-push").join("tree"));
        let failure = self
            .run_untrusted(async |this| {
                worktree.create(commit)?;
                this.first_failure_in(&worktree, gates).await
            })
            .await;
        worktree.remove()?;
        let Some(failure) = failure? else { return Ok(true) };
        self.notice_once(format!(
            "nothing is pushed: the gates passed with uncommitted changes to {}, and in a fresh \
             worktree without them {failure}",
            text::list(uncommitted, 5)
        ))?;
        Ok(false)
    }

    async fn first_failure_in(
        &mut self,
        worktree: &Worktree,
        gates: Vec<Gate>,
    ) -> Result<Option<String>, Problem> {
        let root = worktree.project();
        let set_up = self.set_up_command(&root);
        let gates =
            gates.into_iter().map(|gate| (stack::gate_program(&gate, &root, &self.settings), gate));
        for (program, gate) in set_up.into_iter().chain(gates).collect::<Vec<_>>() {
            let run = gate.run.clone();
            match self.run_gate(gate, &program).await?.map(|(result, _)| result.failure) {
                Some(None) => {}
                Some(Some(how)) => return Ok(Some(format!("`{run}` failed ({how})"))),
                None => return Ok(Some(format!("`{run}` was stopped"))),
            }
        }
        Ok(None)
    }
}
