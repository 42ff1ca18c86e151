//! Tells the desktop and the user's hook what happened. Nothing here can fail or hold up a run.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::Runner;
use crate::engine::{Outcome, Wait};
use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::host::{clock, files, platform};
use crate::model::text;
use crate::view::advice;
use crate::view::render;
use crate::view::render::Line;
use crate::view::render::Tone;
use crate::view::status::{RunPhase, Status};

const HOOK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one event waits for the one before, and the next call for a task's event.
const TURN: Duration = Duration::from_secs(1);
/// How long an ended run stays for its last events.
const FAREWELL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Notifier {
    /// Each gives a notice if it failed.
    deliveries: JoinSet<Option<String>>,
    /// Closes when the latest delivery is over.
    latest: Option<oneshot::Receiver<()>>,
    failures: Vec<String>,
}

impl Notifier {
    fn deliver(
        &mut self,
        what: &'static str,
        mut program: CommandSpec,
        input: String,
        scope: ProcessScope,
    ) {
        let (over, receiver) = oneshot::channel();
        let earlier = self.latest.replace(receiver);
        self.deliveries.spawn(async move {
            let _over = over;
            if let Some(earlier) = earlier {
                let _ = timeout(TURN, earlier).await;
            }
            let attempt = async {
                let mut file = tempfile::NamedTempFile::new()?;
                file.write_all(input.as_bytes())?;
                program.input = Some(file.path().to_owned());
                process::capture(&program, &scope, HOOK_TIMEOUT).await
            };
            let problem = match attempt.await {
                Ok(ran) if ran.code == Some(0) => return None,
                Ok(ran) => match ran.code {
                    Some(code) => format!(
                        "exit code {code}. {}",
                        text::one_line(&(ran.stderr + &ran.stdout), 200)
                    ),
                    None => format!("stopped after {}", text::duration(HOOK_TIMEOUT)),
                },
                Err(error) => error.to_string(),
            };
            Some(format!("{what} failed: {}", problem.trim_end()))
        });
    }

    async fn wait(&mut self, most: Duration) {
        let deadline = Instant::now() + most;
        while let Ok(Some(delivery)) = timeout_at(deadline, self.deliveries.join_next()).await {
            self.failures.extend(delivery.ok().flatten());
        }
    }

    pub fn failures(&mut self) -> Vec<String> {
        while let Some(delivery) = self.deliveries.try_join_next() {
            self.failures.extend(delivery.ok().flatten());
        }
        std::mem::take(&mut self.failures)
    }
}

impl Runner<'_> {
    pub(super) async fn notify_of_tasks(&mut self, closed: &[String]) {
        let tally = self.state().plan.tally;
        for (later, task) in (0..closed.len()).rev().zip(closed) {
            let message = format!("Task done ({} to go): {task}", tally.open + later);
            self.notify("task_done", &message, json!({"task": task}));
        }
        if self.settings.hook.is_some() && !closed.is_empty() {
            // What a prompt hook writes in the project must not pass for the agent's next work.
            self.notifier.wait(TURN).await;
            self.tree_is_stale = true;
        }
    }

    pub(super) fn notify_of_wait(&mut self, wait: &Wait) {
        let message = format!("Waiting until {}: {}", clock::moment(wait.until), wait.detail);
        self.notify("waiting", &message, json!({"until": clock::rfc3339(wait.until)}));
    }

    pub(super) fn notify_of_ending(&mut self, report: Option<String>) {
        let state = self.state();
        let Some(ending) = &state.ending else { return };
        let (outcome, phase) = (ending.cause.outcome(), RunPhase::of(state, false).0);
        let message = format!(
            "{}: {} ({})",
            render::headline(phase).1,
            ending.reason,
            render::totals(state, state.ran)
        );
        let next = advice::next_step(state, phase, Some(ending)).without_secrets();
        let event =
            if matches!(outcome, Outcome::Halted | Outcome::Error) { "halted" } else { "finished" };
        self.notify(
            event,
            &message,
            json!({"exit_code": outcome.exit_code(), "next": next, "report": report}),
        );
    }

    /// The journal is closed by now, so failures go to the screen alone.
    pub(super) async fn see_notifications_off(&mut self) {
        self.notifier.wait(FAREWELL).await;
        let unfinished = (!self.notifier.deliveries.is_empty())
            .then(|| "a hook or notification had not finished, and is being stopped".to_owned());
        for notice in self
            .notifier
            .failures()
            .into_iter()
            .chain(unfinished)
            .filter(|notice| self.noticed.insert(notice.clone()))
        {
            self.recorder.screen.line(&Line::new(Tone::Warning, format!("Note: {notice}")));
        }
    }

    fn notify(&mut self, event: &str, message: &str, details: Value) {
        let (root, scope) = (&self.project.root, ProcessScope { lock: None, ..self.scope.clone() });
        if let Some(hook) = &self.settings.hook {
            let now = clock::now();
            let mut json = json!({"event": event, "message": message, "project": root.to_string_lossy(), "at": clock::rfc3339(now)});
            details
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| json[name] = value.clone());
            json["status"] = json!(Status::of(self.state(), true, self.recorder.usage.calls(now)));
            self.notifier.deliver(
                "the hook",
                CommandSpec::shell(hook, root),
                format!("{json}\n"),
                scope.clone(),
            );
        }
        if self.settings.notify && event != "task_done" {
            let (line, input) = platform::notifier(
                &format!("Ralph: {}", files::name_of(root)),
                &text::one_line(message, 300),
            );
            self.notifier.deliver(
                "the desktop notification",
                CommandSpec::new(&line[0], &line[1..], root),
                input,
                scope,
            );
        }
    }
}
