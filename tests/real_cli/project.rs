//! A project from `ralph-setup`, in which commands run against the mock model.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub struct Project {
    folder: tempfile::TempDir,
    root: PathBuf,
    variables: Vec<String>,
    inherited_path: String,
}

impl Project {
    /// An empty folder. `calls` is what the mock model does in each call.
    pub fn empty(calls: &[Value]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self {
            root: folder.path().join("app"),
            folder,
            variables: Vec::new(),
            inherited_path: std::env::var("PATH").unwrap(),
        };
        fs::create_dir(&project.root).unwrap();
        fs::write(project.outside("script.json"), json!(calls).to_string()).unwrap();
        for (key, value) in [("user.name", "Test"), ("user.email", "test@example.invalid")] {
            project.run(&["git", "config", "--global", key, value], 0);
        }
        project.with_env(&["RALPH_LOOP_DELAY_SECONDS=0", "RALPH_KEEP_AWAKE=false"])
    }

    /// A project with one task for each file.
    pub fn new(files: &[&str], calls: &[Value]) -> Self {
        let project = Self::empty(calls);
        project.run(&["ralph-setup", "."], 0);
        project.write(
            "@fix_plan.md",
            &files.iter().map(|name| format!("- [ ] Write {name}\n")).collect::<String>(),
        );
        project
    }

    pub fn with_env(mut self, variables: &[&str]) -> Self {
        self.variables.extend(variables.iter().map(|&variable| variable.to_owned()));
        self
    }

    /// Turns on Claude Code's PowerShell tool, which is its shell on Windows.
    pub fn with_powershell(mut self) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/powershell/bin");
        assert!(
            folder.join("pwsh").exists(),
            "PowerShell is not installed: use tests/real_cli/run"
        );
        self.inherited_path = format!("{}:{}", self.inherited_path, folder.display());
        self.with_env(&["CLAUDE_CODE_USE_POWERSHELL_TOOL=1", "POWERSHELL_TELEMETRY_OPTOUT=1"])
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn start(&self, line: &[&str]) -> Child {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let installed =
            ["claude", "codex", "gemini", "opencode", "task-master", "openspec"].map(|name| {
                let folder = root.join(".tools").join(name).join("node_modules/.bin");
                assert!(
                    folder.join(name).exists(),
                    "{name} is not installed: use tests/real_cli/run"
                );
                folder.display().to_string()
            });
        let pytest = root.join(".tools/pytest/bin");
        let path = format!("{}:{}:{}", installed.join(":"), pytest.display(), self.inherited_path);
        // Ralph's commands are not on PATH, so the agent finds `ralph` only if Ralph adds it.
        let ours = Path::new(env!("CARGO_BIN_EXE_ralph")).with_file_name(line[0]);
        let line =
            [&[if ours.is_file() { ours.to_str().unwrap() } else { line[0] }], &line[1..]].concat();
        let mut command = Command::new(root.join("tests/real_cli/mock/with-mock-model"));
        command.env("PATH", path).current_dir(&self.root);
        command
            .arg("--log")
            .arg(self.outside("requests.jsonl"))
            .arg("--home")
            .arg(self.outside("home"));
        for variable in self
            .variables
            .iter()
            .chain([&format!("RALPH_HOME={}", self.outside("state").display())])
        {
            command.args(["--env", variable]);
        }
        let output = File::create(self.outside("output")).unwrap();
        command.arg(self.outside("script.json")).arg("--").args(line);
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap()
    }

    #[track_caller]
    pub fn run(&self, line: &[&str], code: i32) -> String {
        let (mut child, began) = (self.start(line), Instant::now());
        while child.try_wait().unwrap().is_none() && began.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = child.kill();
        let output = fs::read_to_string(self.outside("output")).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(code), "{output}");
        output
    }

    pub fn git(&self, args: &str) -> String {
        self.run(&["git"].into_iter().chain(args.split(' ')).collect::<Vec<_>>(), 0)
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["ralph", "status", "--json"], 0)).unwrap()
    }

    /// Returns the requests that the model received, except the CLI's side requests.
    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.outside("requests.jsonl")).unwrap();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|request| !request["turn"].is_null())
            .collect()
    }

    /// The last request's body as text, which holds the prompt and every tool's result.
    pub fn last_request(&self) -> String {
        self.requests().last().unwrap()["body"].to_string()
    }

    pub fn pids(&self) -> Vec<u32> {
        fs::read_to_string(self.outside("pids"))
            .unwrap_or_default()
            .split_whitespace()
            .map(|pid| pid.parse().unwrap())
            .collect()
    }

    /// Returns the processes that Ralph started, directly or not. The mock has the same working
    /// folder, but no `RALPH_CHILD_OF_` variable.
    pub fn processes_in_project(&self) -> Vec<u32> {
        let is_ours = |pid: &u32| {
            fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|folder| folder == self.root)
                && fs::read(format!("/proc/{pid}/environ"))
                    .is_ok_and(|all| String::from_utf8_lossy(&all).contains("RALPH_CHILD_OF_"))
        };
        fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .filter(is_ours)
            .collect()
    }
}

const TIMEOUT: Duration = Duration::from_secs(150);

#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie has no working folder.
pub fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok()
}

pub fn write(name: &str, content: &str) -> Value {
    json!({"tool": "Write", "input": {"file_path": format!("${{cwd}}/{name}"), "content": content}})
}

pub fn bash(command: &str) -> Value {
    json!({"tool": "Bash", "input": {"command": command}})
}

pub fn finish(done: bool) -> Value {
    json!({"text": format!("Finished this step.\n\n---RALPH_STATUS---\nSTATUS: IN_PROGRESS\nEXIT_SIGNAL: {done}\n---END_RALPH_STATUS---")})
}
