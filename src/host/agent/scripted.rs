//! A stand-in for Claude Code that acts out a script, for the demo and the tests. No model is involved.
//!
//! A script is a JSON list of calls, each a list of actions; the last call repeats. In a path or
//! a text, `{n}` is the call's number, `{story}` its story's id and `{outside}` the script's folder.
//! Each call's arguments and prompt are saved in `<script>.calls/`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::host::files;
use crate::host::platform;

/// The hidden first argument that makes any of our binaries the scripted agent, or its gate.
pub const SCRIPTED: &str = "__scripted";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Say(String),
    Write(String, String),
    Remove(String),
    /// In a file, the first of this text by that one.
    Replace(String, String, String),
    /// Ticks the first open box in a file.
    Tick(String),
    Run(Vec<String>),
    Sleep(f64),
    /// Takes these actions only if the prompt holds the text.
    IfTold(String, Vec<Action>),
    /// Leaves a process behind that holds our output open, and locks a file for as long as it lives.
    Stray(String),
    Emit(Value),
    /// Prints these bytes this many times.
    Print(Vec<u8>, usize),
    Answer {
        text: String,
        done: bool,
        cost: f64,
    },
    Exit(u8),
}

pub fn main(args: &[OsString]) -> u8 {
    let args: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
    let outcome = match &args.iter().map(|arg| &**arg).collect::<Vec<_>>()[..] {
        ["agent", _, "--version"] => writeln!(io::stdout(), "scripted").map(|()| 0),
        ["agent", script, flags @ ..] => act(script, flags),
        ["expect", file, text] => expect(file, text),
        ["hold", file] => hold(file),
        ["await", file] => Ok(u8::from(!appears(file))),
        _ => Ok(2),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "scripted agent: {error}");
        1
    })
}

/// A gate that works in every shell: it passes if the file holds the text.
fn expect(file: &str, text: &str) -> io::Result<u8> {
    if std::fs::read_to_string(file).is_ok_and(|contents| contents.contains(text)) {
        return Ok(0);
    }
    writeln!(io::stdout(), "FAILED {file} - expected to find \"{text}\"").map(|()| 1)
}

fn hold(file: &str) -> io::Result<u8> {
    let held = std::fs::File::create(file)?;
    held.lock()?;
    std::fs::write(format!("{file}.held"), std::process::id().to_string())?;
    std::thread::sleep(Duration::from_secs(300));
    Ok(0)
}

fn act(script: &str, flags: &[&str]) -> io::Result<u8> {
    let calls: Vec<Vec<Action>> = serde_json::from_slice(&std::fs::read(script)?)?;
    let mut prompt = String::new();
    io::stdin().read_to_string(&mut prompt)?;
    let saved = Path::new(script).with_extension("calls");
    let (mut number, record) =
        (files::entries(&saved).len() + 1, format!("{}\n{prompt}", flags.join(" ")));
    // Another worker's agent may have just taken the number.
    while !files::create(&saved.join(number.to_string()), record.as_bytes())
        .map_err(io::Error::other)?
    {
        number += 1;
    }
    emit(&json!({"type": "system", "subtype": "init", "model": "scripted"}))?;
    let actions = calls.get(number - 1).or(calls.last()).map_or(&[][..], Vec::as_slice);
    Ok(Call { number, prompt, outside: saved.with_file_name("").display().to_string() }
        .perform(actions)?
        .unwrap_or(0))
}

struct Call {
    number: usize,
    prompt: String,
    outside: String,
}

impl Call {
    /// Gives an exit code if an action asks to exit.
    fn perform(&self, actions: &[Action]) -> io::Result<Option<u8>> {
        let story =
            self.prompt.split("<story id=\"").nth(1).and_then(|rest| rest.split('"').next());
        let story = crate::model::text::slug(story.unwrap_or_default());
        let numbered = |text: &str| {
            text.replace("{n}", &self.number.to_string())
                .replace("{story}", &story)
                .replace("{outside}", &self.outside)
        };
        for action in actions {
            match action {
                Action::Say(text) => assistant(&json!({"type": "text", "text": text}))?,
                Action::Write(path, text) => write(&numbered(path), &numbered(text))?,
                Action::Remove(path) => {
                    std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path))?
                }
                Action::Tick(path) => {
                    write(path, &std::fs::read_to_string(path)?.replacen("[ ]", "[x]", 1))?
                }
                Action::Replace(path, old, new) => {
                    write(path, &std::fs::read_to_string(path)?.replacen(old, new, 1))?
                }
                Action::Run(words) => {
                    let Some((program, args)) = words.split_first() else { continue };
                    Command::new(program)
                        .args(args.iter().map(|arg| numbered(arg)))
                        .stdout(io::stderr())
                        .status()?;
                }
                Action::Sleep(seconds) => {
                    std::thread::sleep(Duration::try_from_secs_f64(*seconds).unwrap_or_default())
                }
                Action::IfTold(text, then) if self.prompt.contains(text) => {
                    if let Some(code) = self.perform(then)? {
                        return Ok(Some(code));
                    }
                }
                Action::IfTold(..) => {}
                Action::Stray(file) => leave_stray(&numbered(file))?,
                Action::Emit(event) => emit(event)?,
                Action::Print(bytes, times) => {
                    let mut out = io::BufWriter::new(io::stdout());
                    (0..*times).try_for_each(|_| out.write_all(bytes))?;
                    out.flush()?;
                }
                Action::Answer { text, done, cost } => answer(text, *done, *cost)?,
                Action::Exit(code) => return Ok(Some(*code)),
            }
        }
        Ok(None)
    }
}

fn write(path: &str, text: &str) -> io::Result<()> {
    assistant(&json!({"type": "tool_use", "name": "Write", "input": {"file_path": path}}))?;
    files::write_atomic(Path::new(path), text.as_bytes()).map_err(io::Error::other)
}

fn leave_stray(file: &str) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    platform::detach(command.args([SCRIPTED, "hold", file]).stdin(Stdio::null()));
    command.spawn()?;
    if appears(&format!("{file}.held")) {
        Ok(())
    } else {
        Err(io::Error::other("the stray did not start"))
    }
}

fn appears(file: &str) -> bool {
    (0..12_000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        Path::new(file).exists()
    })
}

fn answer(text: &str, done: bool, cost: f64) -> io::Result<()> {
    let status = if done { "COMPLETE" } else { "IN_PROGRESS" };
    let message = format!(
        "{text}\n\n---RALPH_STATUS---\nSTATUS: {status}\nEXIT_SIGNAL: \
         {done}\n---END_RALPH_STATUS---"
    );
    assistant(&json!({"type": "text", "text": message}))?;
    emit(
        &json!({"type": "result", "is_error": false, "result": message, "total_cost_usd": cost, "usage": {"output_tokens": 500}}),
    )
}

fn assistant(block: &Value) -> io::Result<()> {
    emit(&json!({"type": "assistant", "message": {"content": [block]}}))
}

/// Like the real CLI, it works on when nobody is left to read.
fn emit(event: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}").or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    })
}
