//! A Temporal server of the test's or the benchmark's own, on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Server {
    pub address: String,
    folder: tempfile::TempDir,
    process: Option<Child>,
}

impl Server {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut server = Self { address, folder: tempfile::tempdir().unwrap(), process: None };
        server.restart();
        server
    }

    /// Kills the server if it runs, and starts it again with what it has stored.
    pub fn restart(&mut self) {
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
        for _ in 0..600 {
            if self.ask(&["operator", "namespace", "describe", "-n", "default"]).contains("default")
            {
                return;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        panic!("the Temporal server did not come up");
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
