//! A Temporal server of the test's or the benchmark's own, on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub struct Server {
    pub address: String,
    folder: tempfile::TempDir,
    process: Option<Child>,
}

impl Server {
    pub fn start() -> Self {
        // The system gives out no port of this range by itself, so none is taken during a restart.
        static NEXT_PORT: AtomicU16 = AtomicU16::new(21_000);
        let ports = std::iter::repeat_with(|| NEXT_PORT.fetch_add(1, Ordering::SeqCst));
        let address = ports
            .map(|port| format!("127.0.0.1:{port}"))
            .find(|it| TcpListener::bind(it).is_ok())
            .unwrap();
        let mut server = Self { address, folder: tempfile::tempdir().unwrap(), process: None };
        server.restart();
        server
    }

    /// Kills the server if it runs, and starts it again with what it has stored.
    pub fn restart(&mut self) {
        // The server picks further ports for itself, and can lose one of them to another program.
        assert!((0..5).any(|_| self.try_start()), "the Temporal server did not come up");
    }

    fn try_start(&mut self) -> bool {
        self.kill();
        let port = self.address.rsplit(':').next().unwrap();
        let args = [
            "server",
            "start-dev",
            "--ip",
            "127.0.0.1",
            "--headless",
            "--db-filename",
            "temporal.db",
            "--port",
            port,
        ];
        let started = self.command().args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.process = Some(started.expect("tests/temporal/run installs `temporal`"));
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(30)
            && self.process.as_mut().unwrap().try_wait().unwrap().is_none()
        {
            if self.ask(&["operator", "namespace", "describe", "-n", "default"]).contains("default")
            {
                return true;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        false
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Returns what a command of Temporal's own client prints.
    pub fn ask(&self, args: &[&str]) -> String {
        let output = self.command().args(args).args(["--address", &self.address]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn command(&self) -> Command {
        let mut command = Command::new("temporal");
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.folder.path());
        command.current_dir(self.folder.path());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
