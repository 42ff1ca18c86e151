//! Delivers notifications to the desktop and to the user's hook. Nothing here can fail a run.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::recorder::Recorder;
use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::host::{files, platform};
use crate::model::text;
use crate::run::executor::ExecutorSetup;
use crate::view::notification::Notification;

const HOOK_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest wait for an earlier notification, before the next notification or the next call.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// How long an ended run stays for its last deliveries.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub struct Notifier {
    root: PathBuf,
    hook: Option<String>,
    to_desktop: bool,
    /// The user's own hook runs outside any sandbox.
    scope: ProcessScope,
    /// With a sandbox: `PATH` without the folders that the agent can write to.
    trusted_path: Option<std::ffi::OsString>,
    /// Each delivery returns a notice if it failed.
    deliveries: JoinSet<Option<String>>,
    /// Closes when the latest delivery is over.
    latest: Option<oneshot::Receiver<()>>,
    failures: Vec<String>,
}

impl Notifier {
    pub fn new(setup: &ExecutorSetup) -> Self {
        Self {
            root: setup.users_folder().to_owned(),
            hook: setup.settings.hook.clone(),
            to_desktop: setup.settings.notify,
            // The next start need not wait for a notification.
            scope: ProcessScope { lock: None, sandbox: None, ..setup.scope.clone() },
            trusted_path: setup.scope.sandbox.as_ref().map(|sandbox| sandbox.trusted_path()),
            deliveries: JoinSet::new(),
            latest: None,
            failures: Vec::new(),
        }
    }

    pub fn send(
        &mut self,
        recorder: &Recorder,
        notifications: impl IntoIterator<Item = Notification>,
    ) {
        for notification in notifications {
            if let Some(hook) = &self.hook {
                let json = notification.json(&self.root, recorder.state(), &recorder.usage);
                self.deliver("the hook", CommandSpec::shell(hook, &self.root), format!("{json}\n"));
            }
            if self.to_desktop && notification.is_for_the_desktop() {
                let title = format!("Ralph: {}", files::name_of(&self.root));
                let (words, input) =
                    platform::notifier(&title, &text::one_line(&notification.message, 300));
                let command = CommandSpec::new(&words[0], &words[1..], &self.root);
                self.deliver("the desktop notification", command, input);
            }
        }
    }

    fn deliver(&mut self, what: &'static str, mut command: CommandSpec, input: String) {
        let ((is_over, latest), scope) = (oneshot::channel(), self.scope.clone());
        let earlier = self.latest.replace(latest);
        if let Some(path) = &self.trusted_path {
            command.set("PATH", path);
        }
        self.deliveries.spawn(async move {
            let _closed_on_return = is_over;
            if let Some(earlier) = earlier {
                let _ = timeout(SHORT_WAIT, earlier).await;
            }
            let attempt = async {
                let mut file = tempfile::NamedTempFile::new()?;
                file.write_all(input.as_bytes())?;
                command.input = Some(file.path().to_owned());
                process::capture(&command, &scope, HOOK_TIMEOUT).await
            };
            let problem = match attempt.await.map(|ran| (ran.code, ran.stderr + &ran.stdout)) {
                Ok((Some(0), _)) => return None,
                Ok((Some(code), output)) => {
                    format!("exit code {code}. {}", text::one_line(&output, 200))
                }
                Ok((None, _)) => format!("stopped after {}", text::duration(HOOK_TIMEOUT)),
                Err(error) => error.to_string(),
            };
            Some(format!("{what} failed: {}", problem.trim_end()))
        });
    }

    pub async fn wait_briefly(&mut self) {
        self.wait(SHORT_WAIT).await;
    }

    /// Waits for the last deliveries, and returns notices about those that failed or go on.
    pub async fn finish(&mut self) -> Vec<String> {
        self.wait(LAST_WAIT).await;
        if !self.deliveries.is_empty() {
            self.failures
                .push("a hook or notification had not finished, and is being stopped".to_owned());
        }
        self.take_failures()
    }

    async fn wait(&mut self, limit: Duration) {
        let deadline = Instant::now() + limit;
        while let Ok(Some(delivery)) = timeout_at(deadline, self.deliveries.join_next()).await {
            self.failures.extend(delivery.ok().flatten());
        }
    }

    pub fn take_failures(&mut self) -> Vec<String> {
        while let Some(delivery) = self.deliveries.try_join_next() {
            self.failures.extend(delivery.ok().flatten());
        }
        std::mem::take(&mut self.failures)
    }
}
