//! The same project as a checklist, as stories, and as stories for workers. Ralph commits in each.

use std::process::Command;

use serde_json::{Value, json};

use crate::scratch::*;
use crate::stories::{claim, with_plan};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Checklist,
    Story,
    Worker,
}

pub const SETTINGS: &str = ".ralph_config.json";

/// Runs the test in a thread for each mode, so that a failure names its mode and hides no other.
pub fn in_modes(modes: &[Mode], test: impl Fn(Mode) + Sync) {
    std::thread::scope(|scope| {
        for mode in modes {
            let thread = std::thread::Builder::new().name(format!("{mode:?}"));
            thread.spawn_scoped(scope, || test(*mode)).unwrap();
        }
    });
}

pub fn in_each_mode(test: impl Fn(Mode) + Sync) {
    in_modes(&[Mode::Checklist, Mode::Story, Mode::Worker], test);
}

impl Mode {
    pub fn plan(self) -> &'static str {
        if self == Self::Checklist { PLAN } else { "prd.json" }
    }

    /// A project on `main` with an empty remote, and tasks "Part 1" and so on to do in order. Each
    /// call runs its shell script, writes `src/part_<call>.txt`, and says that a task is done.
    pub fn project(self, tasks: usize, settings: Value, calls: &[&str]) -> ModeProject {
        let story = |n: usize| {
            let needs = if n > 1 { vec![format!("S{}", n - 1)] } else { vec![] };
            json!({"id": format!("S{n}"), "title": format!("Part {n}"), "dependsOn": needs, "passes": false})
        };
        let call = |script: &&str| match self {
            Self::Checklist => task_after(&[shell(script)]),
            _ => json!([shell(script), work(), claim()]),
        };
        let calls: Vec<_> = calls.iter().map(call).collect();
        let project = match self {
            Self::Checklist => Project::no_git(tasks, &calls),
            _ => with_plan("prd.json", &(1..=tasks).map(story).collect(), &calls),
        };
        if self == Self::Checklist {
            project.git("init -q -b main");
        }
        project.configure(settings);
        project.write("notes.txt", "old\n");
        project.commit();
        project.git("init -q --bare -b main ../remote");
        project.git(&format!("remote add origin {}", project.outside("remote").display()));
        ModeProject { project, mode: self }
    }
}

pub struct ModeProject {
    project: Project,
    mode: Mode,
}

impl std::ops::Deref for ModeProject {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl ModeProject {
    /// Calls, gates and hooks find the user's folder in `$CHECKOUT`, the folder around it in
    /// `$OUTSIDE`, and the scripted agent in `$AGENT`.
    pub fn loop_command(&self, flags: &str) -> Command {
        let mode_flags = match self.mode {
            Mode::Checklist => " --commit",
            Mode::Story => "",
            Mode::Worker => " --parallel 2",
        };
        let mut command = self.prepare(format!("ralph-loop{mode_flags} {flags}").trim_end());
        command.env("CHECKOUT", &self.root).env("OUTSIDE", self.outside(""));
        command.env("AGENT", AGENT);
        command
    }

    pub fn start_loop(&self, flags: &str) -> Running {
        self.spawn(&mut self.loop_command(flags))
    }

    pub fn run_loop(&self, flags: &str) -> Output {
        self.start_loop(flags).finish()
    }

    /// Runs the loop, and calls `meanwhile` in a pause after the first call, whose script must be
    /// `WAIT_FOR_GO`.
    pub fn run_with_pause(&self, flags: &str, meanwhile: impl FnOnce()) -> Output {
        let run = self.start_loop(flags);
        eventually("the first call", || self.calls() == 1);
        self.run("ralph pause").exits(0);
        write_file(&self.outside("go"), "");
        self.await_state("paused");
        meanwhile();
        self.run("ralph resume").exits(0);
        run.finish()
    }

    /// Makes the user's project a shop whose gate is `SHOP_GATE`, with these files of code and tests.
    pub fn with_shop(self, files: &[(&str, &str)]) -> Self {
        self.write("run-tests.sh", RUN_TESTS);
        files.iter().for_each(|(name, text)| self.write(name, &format!("{text}\n")));
        self.commit();
        self
    }

    /// Has the call, which counts from 1, end its message with `CHANGED_CHECK: {declaration}`.
    pub fn declaring(self, call: usize, declaration: &str) -> Self {
        self.ending_with(call, &format!("CHANGED_CHECK: {declaration}"))
    }

    pub fn ending_with(self, call: usize, line: &str) -> Self {
        let script = std::fs::read(self.outside("script.json")).unwrap();
        let mut calls: Vec<Value> = serde_json::from_slice(&script).unwrap();
        let message =
            &mut calls[call - 1].as_array_mut().unwrap().last_mut().unwrap()["emit"]["result"];
        *message = format!("{}\n{line}", message.as_str().unwrap()).into();
        self.script(&calls);
        self
    }

    /// Has the call, which counts from 1, write its file and end with a question about the task.
    pub fn asking(self, call: usize, task: &str) -> Self {
        let script = std::fs::read(self.outside("script.json")).unwrap();
        let mut calls: Vec<Value> = serde_json::from_slice(&script).unwrap();
        calls[call - 1] = json!([calls[call - 1][0], work(), ask(task)]);
        self.script(&calls);
        self
    }

    /// Lets the stories be done in any order.
    pub fn independent(self) -> Self {
        if self.mode != Mode::Checklist {
            self.write("prd.json", &self.read("prd.json").replace("dependsOn", "seeAlso"));
            self.commit();
        }
        self
    }

    pub fn proofs(&self) -> Value {
        column(&self.run("ralph tasks --json").json()["tasks"], "proof")
    }

    pub fn committed(&self, name: &str) -> String {
        self.git(&format!("show main:{name}"))
    }

    /// Every commit that any ref reaches, with its changes.
    pub fn history(&self) -> String {
        self.git("log --all -p")
    }

    pub fn pushed(&self) -> String {
        self.git("-C ../remote log --all -p")
    }
}

pub const SHOP_GATE: &str = "sh run-tests.sh";

/// The test `tests/NAME` passes if `shop/NAME` holds the same. Each run adds a line to `runs`.
const RUN_TESTS: &str = r#"echo >>"$OUTSIDE/runs"; code=0
for test in tests/*; do
  name=${test#tests/}
  if cmp -s "$test" "shop/$name"; then echo "ok 1 - $name"; else echo "not ok 1 - $name"; code=1; fi
done
exit $code
"#;

/// The user has left the test `total` red, as the task.
pub const RED_SHOP: [(&str, &str); 4] =
    [("shop/label", "EUR"), ("tests/label", "EUR"), ("shop/total", "2"), ("tests/total", "3")];
pub const GREEN_SHOP: [(&str, &str); 4] =
    [("shop/label", "EUR"), ("tests/label", "EUR"), ("shop/total", "3"), ("tests/total", "3")];

pub fn shop_settings() -> Value {
    json!({"gates": [SHOP_GATE]})
}

/// A script that waits until the test creates the file `go`.
pub const WAIT_FOR_GO: &str = r#""$AGENT" await "$OUTSIDE/go""#;

/// Ends a call with the question "Which format?" about the task.
pub fn ask(task: &str) -> Value {
    let block = format!(
        "---RALPH_STATUS---\nSTATUS: BLOCKED\nTASK: {task}\nQUESTION: Which format?\n---END_RALPH_STATUS---"
    );
    result(json!({"result": block, "total_cost_usd": 0.25}))
}

pub fn shell(script: &str) -> Value {
    json!({"run": ["sh", "-c", script]})
}

/// A gate or a hook that passes, and runs the script the first time that it sees the agent's work.
pub fn once(script: &str) -> String {
    format!(r#"if [ -f src/part_1.txt ] && mkdir "$OUTSIDE/once" 2>/dev/null; then {script}; fi"#)
}
