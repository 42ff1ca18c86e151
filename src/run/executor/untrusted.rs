//! Runs code that the agent may have written: gates, git hooks and set-up commands.

use std::time::Instant;

use super::workspace::Workspace;
use super::{head, protection};
use crate::engine::GateResult;
use crate::host::process::{Child, CommandSpec, Output, ProcessScope};
use crate::host::project::stack;
use crate::model::analysis::error::failure_excerpt;
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text::{self, HeadAndTail};
use crate::run::job::Message;

/// Of a command's output, this much is kept from each end.
const OUTPUT_BYTES: usize = 1 << 20;
const EXCERPT_BYTES: usize = 8000;
/// A set-up command often needs the network.
const MAX_SETUP_TRIES: u32 = 3;

/// Does `work`, which runs untrusted code, and then repairs the plan, the settings, HEAD and the branch.
pub async fn guarded<T>(
    ws: &mut Workspace,
    work: impl AsyncFnOnce(&mut Workspace) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let was_protected = ws.known().protected().is_some();
    protection::protect(ws)?;
    let result = work(ws).await?;
    head::repair(ws)?;
    if was_protected {
        protection::restore(ws)?;
    } else {
        protection::unprotect(ws)?;
    }
    Ok(result)
}

/// A command that ran to its end, or to its own time limit.
#[derive(Clone)]
pub struct Finished {
    pub result: GateResult,
    /// All that was kept of the output, if the command failed.
    pub output: String,
}

impl Finished {
    /// A failure that Ralph found itself, and that goes back to the agent as a red gate.
    pub fn own_failure(name: &str, how: String, output: String) -> Self {
        let gate = Gate::new(name, format!("{name} (Ralph's own)"));
        let (failure, excerpt) = (Some(how), output.clone());
        Self {
            result: GateResult { gate, failure, output: excerpt, ..GateResult::default() },
            output,
        }
    }
}

/// Runs one command under a guardian and the gates' time limit. Returns `None` if a stop or the
/// run's time limit cut it short.
pub async fn run_command(
    ws: &Workspace,
    gate: Gate,
    command: &CommandSpec,
) -> Result<Option<Finished>, Problem> {
    run_and_read(ws, gate, command, |_, _| {}).await
}

/// As [`run_command`]. `read` gets each piece of output, and whether it is from standard error.
pub async fn run_and_read(
    ws: &Workspace,
    gate: Gate,
    command: &CommandSpec,
    read: impl FnMut(bool, &[u8]),
) -> Result<Option<Finished>, Problem> {
    run_in(&ws.setup.scope, ws, gate, command, read).await
}

/// As [`run_command`], but outside any sandbox, for a command that needs the user's keys.
pub async fn run_outside(
    ws: &Workspace,
    gate: Gate,
    mut command: CommandSpec,
) -> Result<Option<Finished>, Problem> {
    run_in(&ws.setup.scope.take_outside(&mut command), ws, gate, &command, |_, _| {}).await
}

async fn run_in(
    scope: &ProcessScope,
    ws: &Workspace,
    gate: Gate,
    command: &CommandSpec,
    mut read: impl FnMut(bool, &[u8]),
) -> Result<Option<Finished>, Problem> {
    let (limit, cancel) = (ws.settings.gate_timeout, &ws.setup.cancel);
    let allowed = ws.time_allowed(limit);
    if cancel.is_cancelled() || allowed.is_zero() {
        return Ok(None);
    }
    ws.link.send(Message::Activity(format!("gate: {}", gate.name)));
    let mut child = Child::spawn(command, scope, allowed)
        .map_err(|error| Problem::system("start a gate", error))?;
    let (began, mut output, mut is_stopped) =
        (Instant::now(), HeadAndTail::new(OUTPUT_BYTES), false);
    let code = loop {
        tokio::select! {
            biased;
            () = cancel.cancelled(), if !is_stopped => {
                is_stopped = true;
                child.stop();
            }
            next = child.next() => match next {
                Output::Exited(code) => break code,
                piece @ (Output::Stdout(bytes) | Output::Stderr(bytes)) => {
                    read(matches!(piece, Output::Stderr(_)), bytes);
                    output.push(bytes);
                }
            },
        }
    };
    let failure = if is_stopped || (child.has_timed_out() && allowed < limit) {
        return Ok(None);
    } else if child.has_timed_out() {
        Some(format!("timed out after {}", text::duration(limit)))
    } else if stack::gate_passes(&gate, code, &ws.project.root, &ws.settings) {
        None
    } else {
        Some(format!("exit code {code}"))
    };
    let output = if failure.is_some() { output.text() } else { String::new() };
    let took_ms = began.elapsed().as_millis() as u64;
    let excerpt = failure_excerpt(&output, EXCERPT_BYTES);
    let result = GateResult { gate, failure, output: excerpt, took_ms, ..GateResult::default() };
    Ok(Some(Finished { result, output }))
}

/// The user's command that prepares a fresh worktree, whose project is in `folder`.
pub fn setup_command(ws: &Workspace, folder: &std::path::Path) -> Option<(Gate, CommandSpec)> {
    let run = ws.settings.worktree_setup.clone()?;
    let mut command = CommandSpec::shell(&run, folder);
    command.set("RALPH_PROJECT", ws.setup.users_folder());
    Some((Gate::new("worktree set-up", run), command))
}

/// Runs the user's `worktree_setup`, if there is one. Returns false if it was cut short.
pub async fn set_up_worktree(ws: &Workspace) -> Result<bool, Problem> {
    let Some((gate, command)) = setup_command(ws, &ws.project.root) else { return Ok(true) };
    for tries in 1.. {
        let Some(Finished { result, output }) = run_command(ws, gate.clone(), &command).await?
        else {
            return Ok(false);
        };
        let Some(how) = result.failure else { break };
        let last_line = text::one_line(result.output.lines().last().unwrap_or(&output), 300);
        if tries == MAX_SETUP_TRIES {
            let cause = format!("worktree_setup failed {tries} times ({how}): {last_line}");
            return Err(Problem::setup(cause, "Correct that command"));
        }
        ws.notice(format!("worktree_setup failed ({how}), and is tried again: {last_line}"));
        ws.sleep(ws.settings.retry_delay * (tries - 1)).await;
    }
    Ok(true)
}
