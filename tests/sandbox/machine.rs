//! A scratch home with made-up secrets and a project, in which shell scripts run as some user.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum User {
    Root,
    Ordinary,
}

pub struct Machine {
    folder: tempfile::TempDir,
    user: User,
    pub variables: Vec<(String, String)>,
}

const NOBODY: &str = "65534";

const SET_UP: &str = r#"
cd ~
mkdir -p .ssh .aws .config/gh .mozilla .codex .claude other tools app/.claude
for file in .ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .mozilla/logins.json .codex/auth.json \
  .claude/.credentials.json app/.env ../loose; do echo made-up >$file; done
printf 'fund=false\n; a mirror\n//packages.example/:_authToken=made-up\n' >.npmrc
echo '{}' | tee .claude/settings.json >app/.claude/settings.json
printf '#!/bin/sh\n' >tools/my-tool && chmod +x tools/my-tool
git config --global user.name Test && git config --global user.email test@example.invalid
cd app && git init -qb main && git remote add forge https://me:made-up@forge.example/app
echo 'Build it.' >PROMPT.md && echo '- [ ] One' >@fix_plan.md && echo .env >.gitignore && touch work.txt
"#;

impl Machine {
    /// The agent is a shell script that passes for Claude Code. It runs `script`, and finishes its task.
    pub fn new(user: User, script: &str, mut settings: Value) -> Self {
        let machine = Self { folder: tempfile::tempdir().unwrap(), user, variables: Vec::new() };
        fs::create_dir_all(machine.path("home/app")).unwrap();
        fs::create_dir(machine.path("bin")).unwrap();
        // An ordinary user may be unable to reach the build's folder.
        fs::copy(env!("CARGO_BIN_EXE_ralph"), machine.path("bin/ralph")).unwrap();
        let block =
            "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---";
        let result = json!({"type": "result", "result": block, "total_cost_usd": 0.25});
        let agent = format!(
            "[ \"$1\" = -p ] || exit 0\ncat >/tmp/prompt\n{script}\nsed -i '0,/\\[ \\]/s//[x]/' @fix_plan.md\nprintf '%s\\n' '{result}'\n"
        );
        machine.write("bin/claude", &format!("#!/bin/sh\n{agent}"));
        machine.write("bin/probe", include_str!("probe.sh"));
        settings["loop_delay_seconds"] = json!(0);
        machine.write("home/app/.ralph_config.json", &settings.to_string());
        machine.sh(&format!("{SET_UP}\ngit add -A && git commit -qm Start"));
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Every file is executable.
    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.to_owned(), value.to_string()));
    }

    /// Runs in the project. The output goes to the file `output`.
    pub fn start(&self, script: &str) -> Child {
        let is_root = rustix::process::geteuid().is_root();
        let output = fs::File::create(self.path("output")).unwrap();
        let prefix: &[&str] = match (self.user, is_root) {
            (User::Ordinary, true) => {
                let owner = format!("{NOBODY}:{NOBODY}");
                assert!(
                    Command::new("chown")
                        .args(["-hR", &owner])
                        .arg(self.path(""))
                        .status()
                        .unwrap()
                        .success()
                );
                &["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
            }
            (User::Root, false) => &["unshare", "--map-root-user"],
            _ => &["env"],
        };
        let mut command = Command::new(prefix[0]);
        command
            .args(&prefix[1..])
            .args(["sh", "-ec", script])
            .current_dir(self.path("home/app"))
            .env_clear();
        let path = format!(
            "{}:{}:/usr/bin:/bin",
            self.path("bin").display(),
            self.path("home/tools").display()
        );
        command
            .env("PATH", path)
            .env("HOME", self.path("home"))
            .env("RALPH_HOME", self.path("home/state"));
        command.env("OUTSIDE", self.path("")).env("CHECKOUT", self.path("home/app"));
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("RALPH_KEEP_AWAKE", "false"),
            ("ANTHROPIC_API_KEY", "made-up"),
        ]);
        command.envs([
            ("GH_TOKEN", "made-up-other"),
            ("DATABASE_URL", "postgres://me:made-up-other@db/app"),
        ]);
        command.envs(self.variables.iter().cloned());
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap()
    }

    /// Returns what the script printed.
    #[track_caller]
    pub fn exits(&self, code: i32, script: &str) -> String {
        let status = self.start(script).wait().unwrap();
        let output = String::from_utf8_lossy(&fs::read(self.path("output")).unwrap()).into_owned();
        assert_eq!(status.code(), Some(code), "{script}\n{output}");
        output
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.exits(0, script)
    }

    pub fn report(&self) -> Value {
        self.sh("ralph report --format json").parse().unwrap()
    }
}

/// Answers each request with 200, and keeps the head of each.
pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Self::serve(address, move || listener.accept().unwrap().0)
    }

    pub fn on_socket(path: &Path) -> Self {
        let listener = std::os::unix::net::UnixListener::bind(path).unwrap();
        Self::serve(String::new(), move || listener.accept().unwrap().0)
    }

    fn serve<S: Read + Write>(address: String, accept: impl Fn() -> S + Send + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let shared = Arc::clone(&requests);
        std::thread::spawn(move || {
            loop {
                let mut client = BufReader::new(accept());
                // As a proxy, it also plays the server at the end of a tunnel.
                for _ in 0..2 {
                    let mut head = String::new();
                    while client.read_line(&mut head).unwrap_or(0) > 2 {}
                    let is_tunnel = head.starts_with("CONNECT");
                    shared.lock().unwrap().push(head);
                    let body = if is_tunnel { "\r\n" } else { "Content-Length: 0\r\n\r\n" };
                    let _ = write!(client.get_mut(), "HTTP/1.1 200 OK\r\n{body}");
                    if !is_tunnel {
                        break;
                    }
                }
            }
        });
        Self { address, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
