//! A throwaway project with a home of its own, and shorthand for the scripted agent's actions.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// The path of a built binary. If built on Linux and run under Wine, Cargo's path lacks a drive.
macro_rules! binary {
    ($variable:literal) => {
        match env!($variable).as_bytes()[0] {
            b'/' if cfg!(windows) => concat!("Z:", env!($variable)),
            _ => env!($variable),
        }
    };
}

pub const RALPH: &str = binary!("CARGO_BIN_EXE_ralph");
pub const AGENT: &str = binary!("CARGO_BIN_EXE_scripted-agent");
pub const PLAN: &str = "@fix_plan.md";

pub struct Project {
    folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
}

pub struct Output {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn prints(self, part: &str) -> Self {
        assert_has(&self.text, &[part]);
        self
    }

    #[track_caller]
    pub fn omits(self, part: &str) -> Self {
        assert_lacks(&self.text, part);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).text).unwrap()
    }
}

/// A command that runs in the background of a test. It is killed if the test ends first.
pub struct Running {
    pub child: Child,
    output: PathBuf,
}

impl Running {
    pub fn finish(mut self) -> Output {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Output {
            code,
            text: String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned(),
        }
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(unix)]
pub fn signal(pid: u32, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success()
    );
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

impl Project {
    /// An empty folder, whose path has a space and Chinese in it.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project =
            Self {
                root: folder.path().join("my 项目"), home: folder.path().join("home"), folder
            };
        fs::create_dir(&project.root).unwrap();
        write_file(
            &project.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n",
        );
        project
    }

    /// A project with no repository.
    pub fn no_git(tasks: usize, calls: &[Value]) -> Self {
        let project = Self::empty();
        project.write("PROMPT.md", "Build the notes app.\n");
        project.write(PLAN, &(1..=tasks).map(|n| format!("- [ ] Part {n}\n")).collect::<String>());
        project.configure(json!({}));
        project.script(calls);
        project
    }

    /// A project in a repository, unless the tests are built for a system with no git.
    pub fn new(tasks: usize, calls: &[Value]) -> Self {
        let project = Self::no_git(tasks, calls);
        if cfg!(feature = "git-tests") {
            project.git("init -q");
            project.commit();
        }
        project
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -qm Start");
    }

    pub fn script(&self, calls: &[Value]) {
        write_file(&self.outside("script.json"), &json!(calls).to_string());
    }

    pub fn configure(&self, mut settings: Value) {
        for delay in ["loop_delay_seconds", "retry_delay_seconds"] {
            settings.as_object_mut().unwrap().entry(delay).or_insert(json!(0));
        }
        self.write(".ralph_config.json", &format!("{settings:#}"));
    }

    /// A path in the folder that contains the project and the home.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        write_file(&self.root.join(name), text);
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).exists()
    }

    /// Returns a command that cannot see the real user's home, variables or agent.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        let needed = ["PATH", "PATHEXT", "SystemRoot", "ComSpec", "TEMP", "TMP"];
        command.envs(needed.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([
            ("HOME", &self.home),
            ("USERPROFILE", &self.home),
            ("RALPH_HOME", &self.home.join("state")),
        ]);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("RALPH_KEEP_AWAKE", "false"), ("TZ", "UTC")]);
        // With a key in its environment, Ralph does not start the agent to ask who pays.
        command.env("ANTHROPIC_API_KEY", "made-up");
        command.env(
            "RALPH_AGENT_COMMAND",
            json!([AGENT, "play", self.outside("script.json")]).to_string(),
        );
        command
    }

    /// As [`Self::command`], for a script that starts Ralph's commands by name.
    #[cfg(all(unix, feature = "git-tests"))]
    pub fn with_ralph_on_path(&self, program: &str) -> Command {
        let folder = Path::new(RALPH).parent().unwrap().display();
        let mut command = self.command(program);
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        command.env("RALPH_LOOP_DELAY_SECONDS", "0");
        command
    }

    /// `line` is one of Ralph's commands with its arguments. In an argument, `~` stands for a space.
    pub fn prepare(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let program = Path::new(RALPH).with_file_name(words.next().unwrap());
        let mut command = self.command(program.to_str().unwrap());
        command.args(words.map(|word| word.replace('~', " ")));
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        let (file, output) =
            tempfile::NamedTempFile::new_in(self.folder.path()).unwrap().keep().unwrap();
        Running {
            child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            output,
        }
    }

    pub fn start(&self, line: &str) -> Running {
        self.spawn(&mut self.prepare(line))
    }

    pub fn run(&self, line: &str) -> Output {
        self.start(line).finish()
    }

    pub fn run_command(&self, command: &mut Command) -> Output {
        self.spawn(command).finish()
    }

    /// Runs the line with one more environment variable.
    pub fn run_with(&self, line: &str, name: &str, value: impl AsRef<OsStr>) -> Output {
        self.run_command(self.prepare(line).env(name, value))
    }

    /// Runs the line in a subfolder of the project.
    pub fn run_in(&self, folder: &str, line: &str) -> Output {
        self.run_command(self.prepare(line).current_dir(self.root.join(folder)))
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.run_command(self.command("git").args(args.split(' '))).exits(0).text
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.run("ralph status --json").json()
    }

    #[track_caller]
    pub fn report(&self) -> Value {
        self.run("ralph report --format json").json()
    }

    /// Returns this field of each call in the report.
    pub fn per_call(&self, field: &str) -> Value {
        column(&self.report()["calls"], field)
    }

    /// The path of a run's journal. Runs count from 1.
    pub fn journal(&self, run: u64) -> PathBuf {
        self.store().join(format!("runs/{run:06}.jsonl"))
    }

    /// Returns the contents of the events of this kind in the latest run's journal.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let journal = self.journal(self.status()["run"].as_u64().unwrap());
        let event = |line: &str| line.parse::<Value>().unwrap()["fact"].get(kind).cloned();
        fs::read_to_string(journal).unwrap().lines().filter_map(event).collect()
    }

    /// Why the latest start ended, such as `max_cost`.
    pub fn end_cause(&self) -> Value {
        self.events("ended").pop().unwrap()["cause"].take()
    }

    #[track_caller]
    pub fn await_state(&self, state: &str) {
        eventually(&format!("the run is {state}"), || self.status()["state"] == state);
    }

    /// How often the agent has been called.
    pub fn calls(&self) -> usize {
        fs::read_dir(self.outside("script.calls")).map_or(0, Iterator::count)
    }

    /// Returns a call's arguments on one line, then its prompt. Calls count from 1.
    #[track_caller]
    pub fn call(&self, number: usize) -> String {
        fs::read_to_string(self.outside("script.calls").join(number.to_string())).unwrap()
    }

    /// The project's folder in Ralph's state folder.
    pub fn store(&self) -> PathBuf {
        fs::read_dir(self.home.join("state/projects")).unwrap().next().unwrap().unwrap().path()
    }

    #[track_caller]
    pub fn await_orphan(&self) -> u32 {
        let pid = || fs::read_to_string(self.outside("orphan.held")).ok()?.parse().ok();
        eventually("the orphan has started", || pid().is_some());
        pid().unwrap()
    }

    pub fn orphan_is_alive(&self) -> bool {
        File::open(self.outside("orphan")).unwrap().try_lock().is_err()
    }
}

pub fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Writes an executable shell script.
#[cfg(unix)]
pub fn write_script(path: &Path, body: &str) {
    write_file(path, &format!("#!/bin/sh\n{body}\n"));
    set_mode(path, 0o755);
}

#[cfg(unix)]
pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    walk.flatten().map(|entry| entry.into_path()).filter(|path| path.is_file()).collect()
}

/// Returns a number from `/proc/<pid>/status`, such as the one after `PPid:`.
#[cfg(target_os = "linux")]
pub fn proc_status(pid: u32, label: &str) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split(label).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// Returns a list with this field of each object in `list`.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Returns a list of the values at these paths, such as `tasks/done` or `waits/0/reason`.
#[track_caller]
pub fn pick(value: &Value, paths: &[&str]) -> Value {
    paths.iter().map(|path| value.pointer(&format!("/{path}")).expect(path).clone()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}

pub fn work() -> Value {
    json!({"write": ["src/part_{n}.txt", "part {n}\n"]})
}

pub fn tick() -> Value {
    json!({"tick": PLAN})
}

pub fn answer(done: bool) -> Value {
    json!({"answer": {"text": "Worked.", "done": done, "cost": 0.25}})
}

/// Leaves a detached process running. See `await_orphan` and `orphan_is_alive`.
pub fn orphan() -> Value {
    json!({"orphan": "../orphan"})
}

pub fn hang() -> Value {
    json!({"sleep": 300})
}

/// A call that finishes one task. Its answer has no status block.
pub fn task() -> Value {
    json!([work(), tick(), result(json!({"result": "Worked.", "total_cost_usd": 0.25}))])
}

/// A call that takes these actions, and then finishes one task.
pub fn task_after(actions: &[Value]) -> Value {
    json!([actions, task().as_array().unwrap()].concat())
}

pub fn idle() -> Value {
    json!([answer(false)])
}

pub fn result(mut fields: Value) -> Value {
    fields["type"] = json!("result");
    json!({"emit": fields})
}

/// A gate that passes once the file contains the word.
pub fn file_gate(file: &str, word: &str) -> String {
    format!("\"{AGENT}\" expect {file} {word}")
}

pub fn unix_time() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}
