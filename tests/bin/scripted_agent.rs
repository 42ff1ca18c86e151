//! A fake Claude Code that plays a script, with a few commands for gates and hooks that work in
//! every shell. Only the tests build it, and no model is involved.
//!
//! A script is a JSON list of calls, each a list of actions; the last call repeats. In a path or
//! a text, `{n}` is the call's number, `{story}` its story's id and `{outside}` the script's folder.
//! Each call's arguments and prompt are saved in `<script>.calls/`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Say(String),
    Write(String, String),
    Remove(String),
    /// A path, the text whose first match to replace, and the replacement.
    Replace(String, String, String),
    /// Ticks the first open box in a file.
    Tick(String),
    Run(Vec<String>),
    Sleep(f64),
    /// Takes these actions only if the prompt contains the text.
    IfPromptHas(String, Vec<Action>),
    /// Leaves a detached process behind, which keeps our output open and runs `hold` on the file.
    Orphan(String),
    Emit(Value),
    /// Prints these bytes this many times.
    Print(Vec<u8>, usize),
    Answer {
        text: String,
        done: bool,
        cost: f64,
    },
    Exit(i32),
}

fn main() -> io::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["play", _, "--version"] => writeln!(io::stdout(), "scripted"),
        // An empty listing leaves Ralph to check the servers when a call begins.
        ["play", _, "mcp", "list"] => Ok(()),
        ["play", script, flags @ ..] => play(Path::new(script), flags),
        ["expect", file, text] => expect(file, text),
        ["hold", file] => hold(file),
        ["hold-detached", file] => {
            #[cfg(unix)]
            rustix::process::setsid()?;
            hold(file)
        }
        ["await", file] => wait_for(file),
        _ => Err(io::Error::other(format!("unknown arguments: {args:?}"))),
    }
}

/// A gate that passes if the file contains the text.
fn expect(file: &str, text: &str) -> io::Result<()> {
    if !fs::read_to_string(file).is_ok_and(|contents| contents.contains(text)) {
        writeln!(io::stdout(), "FAILED {file} - expected to find \"{text}\"")?;
        process::exit(1);
    }
    Ok(())
}

/// Locks the file, writes this process's id to `<file>.held`, and hangs. The lock shows a test
/// whether the process is still alive.
fn hold(file: &str) -> io::Result<()> {
    let lock = File::create(file)?;
    lock.lock()?;
    fs::write(format!("{file}.held"), process::id().to_string())?;
    std::thread::sleep(Duration::from_secs(300));
    Ok(())
}

fn wait_for(file: &str) -> io::Result<()> {
    for _ in 0..12_000 {
        std::thread::sleep(Duration::from_millis(10));
        if Path::new(file).exists() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("{file} did not appear")))
}

fn play(script: &Path, flags: &[&str]) -> io::Result<()> {
    let calls: Vec<Vec<Action>> = serde_json::from_slice(&fs::read(script)?)?;
    let prompt = io::read_to_string(io::stdin())?;
    let record = format!("{}\n{prompt}", flags.join(" "));
    let number = save_call(&script.with_extension("calls"), &record)?;
    emit(&json!({"type": "system", "subtype": "init", "model": "scripted"}))?;
    let actions = calls.get(number - 1).or(calls.last()).map_or(&[][..], Vec::as_slice);
    Call { number, prompt, outside: script.with_file_name("") }.perform(actions)
}

/// Saves the record under the next free number, and returns that number.
fn save_call(folder: &Path, record: &str) -> io::Result<usize> {
    fs::create_dir_all(folder)?;
    let mut number = fs::read_dir(folder)?.count() + 1;
    loop {
        match File::create_new(folder.join(number.to_string())) {
            // Another worker's agent has just taken the number.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            file => return file?.write_all(record.as_bytes()).map(|()| number),
        }
    }
}

struct Call {
    number: usize,
    prompt: String,
    outside: PathBuf,
}

impl Call {
    fn perform(&self, actions: &[Action]) -> io::Result<()> {
        for action in actions {
            match action {
                Action::Say(text) => assistant(&json!({"type": "text", "text": text}))?,
                Action::Write(path, text) => self.write(&self.expand(path), &self.expand(text))?,
                Action::Remove(path) => {
                    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))?
                }
                Action::Tick(path) => self.replace(path, "[ ]", "[x]")?,
                Action::Replace(path, old, new) => self.replace(path, old, new)?,
                Action::Run(argv) => {
                    let args = argv[1..].iter().map(|arg| self.expand(arg));
                    Command::new(&argv[0]).args(args).stdout(io::stderr()).status()?;
                }
                Action::Sleep(seconds) => std::thread::sleep(Duration::from_secs_f64(*seconds)),
                Action::IfPromptHas(text, then) if self.prompt.contains(text) => {
                    self.perform(then)?
                }
                Action::IfPromptHas(..) => {}
                Action::Orphan(file) => leave_orphan(&self.expand(file))?,
                Action::Emit(event) => emit(event)?,
                Action::Print(bytes, times) => {
                    let mut out = io::BufWriter::new(io::stdout());
                    (0..*times).try_for_each(|_| out.write_all(bytes))?;
                    out.flush()?;
                }
                Action::Answer { text, done, cost } => answer(text, *done, *cost)?,
                Action::Exit(code) => process::exit(*code),
            }
        }
        Ok(())
    }

    /// Fills in the placeholders. A module's story id, such as `A/1`, becomes `A-1`.
    fn expand(&self, text: &str) -> String {
        let id = self.prompt.split("<story id=\"").nth(1).and_then(|rest| rest.split('"').next());
        text.replace("{n}", &self.number.to_string())
            .replace("{story}", &id.unwrap_or_default().replace('/', "-"))
            .replace("{outside}", &self.outside.to_string_lossy())
    }

    fn replace(&self, path: &str, old: &str, new: &str) -> io::Result<()> {
        self.write(path, &fs::read_to_string(path)?.replacen(old, new, 1))
    }

    /// Writes atomically, since tests kill the agent at random moments.
    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        assistant(&json!({"type": "tool_use", "name": "Write", "input": {"file_path": path}}))?;
        if let Some(folder) = Path::new(path).parent() {
            fs::create_dir_all(folder)?;
        }
        let partial = self.outside.join(format!("partial-{}", self.number));
        fs::write(&partial, text)?;
        fs::rename(partial, path)
    }
}

fn leave_orphan(file: &str) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    #[cfg(windows)]
    {
        use std::os::windows::process::CommandExt;
        use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};
        command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP);
    }
    command.args(["hold-detached", file]).stdin(Stdio::null()).spawn()?;
    wait_for(&format!("{file}.held"))
}

fn answer(text: &str, done: bool, cost: f64) -> io::Result<()> {
    let status = if done { "COMPLETE" } else { "IN_PROGRESS" };
    let message = format!(
        "{text}\n\n---RALPH_STATUS---\nSTATUS: {status}\nEXIT_SIGNAL: \
         {done}\n---END_RALPH_STATUS---"
    );
    assistant(&json!({"type": "text", "text": message}))?;
    emit(&json!({"type": "result", "is_error": false, "result": message,
        "total_cost_usd": cost, "usage": {"output_tokens": 500}}))
}

fn assistant(block: &Value) -> io::Result<()> {
    emit(&json!({"type": "assistant", "message": {"content": [block]}}))
}

/// Prints an event. Like the real CLI, the agent keeps working when its output is closed.
fn emit(event: &Value) -> io::Result<()> {
    match writeln!(io::stdout(), "{event}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
