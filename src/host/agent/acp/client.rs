//! `ralph __acp RULES MODEL AGENT...`: one conversation with an agent, whose prompt is on standard input.
//!
//! The agent is offered no file or terminal service, as those would act outside its sandbox.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, NewSessionRequest, PermissionOptionKind,
    PromptRequest, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, TextContent,
};
use agent_client_protocol::{Agent, Client, Error, Lines, UntypedMessage};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use super::rules::Rules;
use crate::host::{platform, process, signals};
use crate::model::text;

/// How long the agent may take to start and to open a session.
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long it has to answer a cancel. The guardian ends everything after three seconds.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(2000);
const MAX_LINE_BYTES: u64 = 64 << 20;

struct Conversation {
    rules: Rules,
    model: String,
    root: PathBuf,
    stop: CancellationToken,
    /// Cancelled once the agent's output has ended, or is not the protocol.
    broken: CancellationToken,
    stream: Mutex<StreamState>,
}

#[derive(Default)]
struct StreamState {
    /// The end of the agent's message. It is printed by whole lines, so that a secret is masked whole.
    message: String,
    /// All that has been said of each tool call that is under way.
    tool_calls: HashMap<String, Value>,
    has_session: bool,
    has_ended: bool,
}

pub fn bridge(args: &[OsString]) -> u8 {
    let run = || -> io::Result<u8> {
        let [rules, model, program, args @ ..] = args else { return Ok(2) };
        let conversation = Arc::new(Conversation {
            rules: serde_json::from_str(&rules.to_string_lossy())?,
            model: model.to_string_lossy().into_owned(),
            root: std::env::current_dir()?,
            stop: signals::interrupted().map_err(|problem| io::Error::other(problem.cause))?,
            broken: CancellationToken::new(),
            stream: Mutex::default(),
        });
        let prompt = io::read_to_string(io::stdin())?;
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        // A stop must reach the agent through the protocol first.
        platform::shield_from_ctrl_c(command.as_std_mut());
        process::runtime()?.block_on(async {
            let mut agent = command.spawn()?;
            let (Some(input), Some(output)) = (agent.stdin.take(), agent.stdout.take()) else {
                return Ok(2);
            };
            connect(&conversation, input, output, prompt).await;
            let has_ended = conversation.stream().has_ended;
            let status = tokio::time::timeout(
                Duration::from_millis(if has_ended { 300 } else { 700 }),
                agent.wait(),
            )
            .await;
            let code = status
                .ok()
                .and_then(|status| status.ok()?.code())
                .and_then(|code| u8::try_from(code).ok());
            Ok(if has_ended { 0 } else { code.unwrap_or(1) })
        })
    };
    run().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "cannot start the agent: {error}");
        127
    })
}

async fn connect(
    conversation: &Arc<Conversation>,
    input: ChildStdin,
    output: ChildStdout,
    prompt: String,
) {
    let outgoing = futures_util::sink::unfold(input, async |mut input, line: String| {
        input.write_all(format!("{line}\n").as_bytes()).await.map(|()| input)
    });
    let incoming = futures_util::stream::unfold(
        (BufReader::new(output), Arc::clone(conversation)),
        async |(mut output, conversation)| {
            let line = conversation.next_for_client(&mut output).await;
            Some((Ok(line), (output, conversation)))
        },
    );
    let asked = Arc::clone(conversation);
    let client = Client.v1().on_receive_request(
        async move |request: RequestPermissionRequest, responder, _| {
            responder.respond(RequestPermissionResponse::new(asked.answer(&request)))
        },
        agent_client_protocol::on_receive_request!(),
    );
    let connection = client.connect_with(
        Lines::new(Box::pin(outgoing), Box::pin(incoming)),
        async |agent: ConnectionTo<Agent>| {
            if let Err(error) = conversation.talk(&agent, prompt).await {
                conversation.end(&json!({"error": error}));
            }
            Ok(())
        },
    );
    tokio::select! {
        biased;
        // A connection that fails leaves no event, and the agent's exit code tells the rest.
        _ = connection => {}
        () = conversation.broken.cancelled() => {}
    }
    conversation.stream().print_message(true);
}

impl Conversation {
    fn stream(&self) -> MutexGuard<'_, StreamState> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn talk(&self, agent: &ConnectionTo<Agent>, prompt: String) -> Result<(), Error> {
        let session = tokio::select! {
            session = tokio::time::timeout(START_TIMEOUT, self.open_session(agent)) => session.ok(),
            () = self.stop.cancelled() => None,
        };
        let Some(session) = session.transpose()? else {
            self.fault("the agent did not answer the protocol's first request. Check that agent_command starts it in ACP mode");
            return Ok(());
        };
        self.stream().has_session = true;
        let request =
            PromptRequest::new(session.clone(), vec![ContentBlock::Text(TextContent::new(prompt))]);
        // The answer is taken untyped, so that a new stop reason or field loses nothing.
        let answer =
            agent.send_request(UntypedMessage::new("session/prompt", request)?).block_task();
        tokio::pin!(answer);
        let result = tokio::select! {
            result = &mut answer => result?,
            () = self.stop.cancelled() => {
                agent.send_notification(CancelNotification::new(session))?;
                let late = tokio::time::timeout(CANCEL_TIMEOUT, answer).await.ok().and_then(Result::ok);
                json!({"stopReason": "cancelled", "usage": late.unwrap_or_default()["usage"]})
            }
        };
        self.end(&json!({"result": result}));
        Ok(())
    }

    async fn open_session(&self, agent: &ConnectionTo<Agent>) -> Result<String, Error> {
        let hello =
            agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
        if hello.protocol_version != ProtocolVersion::V1 {
            return Err(Error::new(-32600, "the agent does not speak version 1 of the protocol"));
        }
        let call = async |method: &str, params: Value| {
            agent.send_request(UntypedMessage::new(method, params)?).block_task().await
        };
        let session = call("session/new", json!(NewSessionRequest::new(self.root.clone()))).await?;
        let id = session["sessionId"]
            .as_str()
            .ok_or_else(|| Error::new(-32600, "the agent's new session has no id"))?;
        let options = session["configOptions"].as_array().into_iter().flatten();
        match options.into_iter().find(|option| option["category"] == "model") {
            _ if self.model.is_empty() => Value::Null,
            Some(option) => {
                call(
                    "session/set_config_option",
                    json!({"sessionId": id, "configId": option["id"], "value": self.model}),
                )
                .await?
            }
            None => {
                call("session/set_model", json!({"sessionId": id, "modelId": self.model})).await?
            }
        };
        Ok(id.to_owned())
    }

    /// Prints the session's updates, and returns the next line that is a request or a response.
    async fn next_for_client(&self, output: &mut BufReader<ChildStdout>) -> String {
        loop {
            let mut line = Vec::new();
            if output.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
                break;
            }
            let line = String::from_utf8_lossy(&line);
            match serde_json::from_str::<Value>(&line) {
                Ok(message) if message["method"] == "session/update" => {
                    self.stream().add(&message["params"]["update"])
                }
                Ok(message) if message["jsonrpc"] == "2.0" => return line.trim_end().to_owned(),
                _ if line.trim().is_empty() => {}
                _ => {
                    self.fault(&format!(
                        "the agent wrote something that is not the Agent Client Protocol: {}",
                        text::one_line(&line, 200)
                    ));
                    break;
                }
            }
        }
        // The last response may still be on its way to the request that waits for it.
        tokio::time::sleep(Duration::from_millis(100)).await;
        self.broken.cancel();
        std::future::pending().await
    }

    fn answer(&self, request: &RequestPermissionRequest) -> RequestPermissionOutcome {
        let call = self.stream().describe(&json!(request.tool_call));
        let verdict = self.rules.judge(&call, &self.root);
        let wanted = match &verdict {
            _ if self.stop.is_cancelled() => return RequestPermissionOutcome::Cancelled,
            // An "always" could be saved in the agent's settings, and outlast Ralph's rules.
            Ok(()) => PermissionOptionKind::AllowOnce,
            Err(_) => PermissionOptionKind::RejectOnce,
        };
        if let Err(denial) = verdict {
            print(&json!({"denied": denial}));
        }
        let option = request.options.iter().find(|option| option.kind == wanted);
        option.map_or(RequestPermissionOutcome::Cancelled, |it| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(it.option_id.clone()))
        })
    }

    fn fault(&self, message: &str) {
        let at_start = !self.stream().has_session;
        self.end(&json!({"fault": {"message": message, "at_start": at_start}}));
    }

    /// Prints the call's last event, unless it has had one.
    fn end(&self, event: &Value) {
        let mut stream = self.stream();
        stream.print_message(true);
        if !std::mem::replace(&mut stream.has_ended, true) {
            print(event);
        }
    }
}

impl StreamState {
    fn add(&mut self, update: &Value) {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                self.message += update["content"]["text"].as_str().unwrap_or_default();
                self.print_message(false);
            }
            "tool_call" | "tool_call_update" => {
                self.print_message(true);
                let id = text::unquoted(&update["toolCallId"]);
                if update["status"] == "completed" || update["status"] == "failed" {
                    self.tool_calls.remove(&id);
                } else {
                    let call = self.describe(update);
                    self.tool_calls.insert(id, call);
                }
                print(&json!({"update": update}));
            }
            "usage_update" if !update["cost"].is_null() => print(&json!({"update": update})),
            _ => {}
        }
    }

    /// An update of a tool call, with what earlier ones have said of that call.
    fn describe(&self, update: &Value) -> Value {
        let mut call = self
            .tool_calls
            .get(&text::unquoted(&update["toolCallId"]))
            .cloned()
            .unwrap_or(json!({}));
        for (key, value) in
            update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            call[key] = value.clone();
        }
        call
    }

    /// Prints the whole paragraphs of the message, or else all of it.
    fn print_message(&mut self, all: bool) {
        const MAX_HELD_BYTES: usize = 1 << 16;
        let is_all = all || self.message.len() > MAX_HELD_BYTES;
        let end = if is_all {
            self.message.len()
        } else {
            self.message.rfind("\n\n").map_or(0, |gap| gap + 2)
        };
        let text: String = self.message.drain(..end).collect();
        if !text.is_empty() {
            print(
                &json!({"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}}),
            );
        }
    }
}

fn print(event: &Value) {
    // If Ralph is gone, the guardian is ending this process.
    let _ = writeln!(io::stdout(), "{event}");
}
