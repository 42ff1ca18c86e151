//! A scratch repository with a home of its own, and the times of the calls that a run made in it.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

pub struct Project(tempfile::TempDir);

/// For each call: when it began and ended, Ralph's peak memory by then, and how long `git status` took.
pub struct Calls(Vec<[u64; 4]>);

impl Project {
    pub fn new(files: usize, extra_files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let settings = json!({"gates": [], "loop_delay_seconds": 0, "keep_awake": false,
            "max_calls_per_hour": 100_000, "max_calls_per_five_hours": 100_000});
        let write = |name: &str, text: &str| {
            let path = project.outside("project").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        (0..files).for_each(|n| {
            write(&format!("src/{}/{}/{n}.txt", n / 1000, n / 25), &format!("{n}\n"))
        });
        let usual = [("PROMPT.md", "Build it.\n"), (".ralph_config.json", &settings.to_string())];
        usual.iter().chain(extra_files).for_each(|(name, text)| write(name, text));
        write(
            "../.gitconfig",
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nautoDetach = false\n",
        );
        // Git reads again any file that is as new as its index.
        std::thread::sleep(Duration::from_millis(1100));
        for args in ["init -q", "add -A", "commit -qm Start"] {
            assert!(project.command("git").args(args.split(' ')).status().unwrap().success());
        }
        assert!(Command::new("sync").status().unwrap().success());
        project
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.outside("project")).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", self.0.path()).env("RALPH_HOME", self.outside("state"));
        command
    }

    /// Returns a `ralph` command whose agent takes `action`, as `agent::act` names them.
    pub fn ralph(&self, action: &str) -> Command {
        let agent = json!([std::env::current_exe().unwrap(), "agent", action, self.0.path()]);
        let mut command = self.command(env!("CARGO_BIN_EXE_ralph"));
        command.env("RALPH_AGENT_COMMAND", agent.to_string()).env("ANTHROPIC_API_KEY", "made-up");
        command
    }

    pub fn run(&self, action: &str, args: &[&str], exit_code: i32) -> Calls {
        let status =
            self.ralph(action).arg("run").args(args).stdout(Stdio::null()).status().unwrap();
        assert_eq!(status.code(), Some(exit_code));
        let call = |line: &str| {
            let numbers: Vec<u64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            numbers.try_into().unwrap()
        };
        Calls(fs::read_to_string(self.outside("calls")).unwrap().lines().map(call).collect())
    }

    /// The size of what Ralph has stored in one folder of the project's state.
    pub fn stored_bytes(&self, folder: &str) -> u64 {
        let store = fs::read_dir(self.outside("state/projects")).unwrap().next().unwrap().unwrap();
        let walk =
            ignore::WalkBuilder::new(store.path().join(folder)).standard_filters(false).build();
        let files = walk.flatten().map(|entry| entry.metadata().unwrap()).filter(|it| it.is_file());
        files.map(|file| file.len()).sum()
    }

    /// Ralph's peak memory, as the hook recorded it at the end of the run.
    pub fn last_peak_mb(&self) -> f64 {
        fs::read_to_string(self.outside("peak")).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    /// The median of 41 runs.
    pub fn time(&self, run: impl Fn() -> Output) -> Duration {
        median((0..41).map(|_| {
            let began = Instant::now();
            assert!(run().status.success());
            began.elapsed()
        }))
    }
}

impl Calls {
    /// The median time from the end of one of these calls to the start of the next.
    pub fn pause(&self, after: Range<usize>) -> Duration {
        median(after.map(|n| Duration::from_nanos(self.0[n + 1][0] - self.0[n][1])))
    }

    /// The median length of a call, which cannot end before Ralph has read nearly all its output.
    pub fn call(&self) -> Duration {
        median(self.0.iter().map(|call| Duration::from_nanos(call[1] - call[0])))
    }

    pub fn git_status(&self, calls: Range<usize>) -> Duration {
        median(calls.map(|n| Duration::from_nanos(self.0[n][3])))
    }

    pub fn peak_mb(&self, call: usize) -> f64 {
        self.0[call][2] as f64 * 1024.0 / 1e6
    }
}

pub fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[times.len() / 2]
}

pub fn ms(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1000.0)
}

/// The CPU time of all the threads of a process.
pub fn cpu_time(pid: u32) -> Duration {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| {
        let text = fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap();
        Duration::from_nanos(text.split(' ').next().unwrap().parse().unwrap())
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(of_thread).sum()
}
