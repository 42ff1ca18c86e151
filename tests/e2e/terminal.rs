//! The commands in a real pseudo-terminal, read through a terminal emulator.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::json;

use crate::scratch::*;

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    /// The screen, and all the bytes that made it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    modes_before: String,
}

impl Terminal {
    fn open(project: &Project, line: &str, variables: &[(&str, &str)]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows: 24, cols: 80, ..PtySize::default() })
            .unwrap();
        let prepared = project.prepare(line);
        let mut command = CommandBuilder::new(prepared.get_program());
        command.args(prepared.get_args());
        command.cwd(&project.root);
        command.env_clear();
        prepared.get_envs().for_each(|(name, value)| command.env(name, value.unwrap()));
        for (name, value) in [("TERM", "xterm-256color")].iter().chain(variables) {
            command.env(name, value);
        }
        let modes_before = format!("{:?}", pty.master.get_termios());
        let child = pty.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new((vt100::Parser::new(cells(24), cells(80), 0), Vec::new())));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = output.read(&mut buffer) {
                let mut seen = shared.lock().unwrap();
                seen.0.process(&buffer[..read]);
                seen.1.extend(&buffer[..read]);
            }
        });
        Self {
            keys: pty.master.take_writer().unwrap(),
            master: pty.master,
            child,
            seen,
            modes_before,
        }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        eventually(&format!("the screen shows {text:?}"), || {
            self.screen().contents().contains(text)
        });
        self
    }

    fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().0.screen().clone()
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Checks the exit code, and that the command restored the terminal.
    #[track_caller]
    fn exits(&mut self, code: u32) -> &mut Self {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().exit_code(), code);
        eventually("the screen is given back", || {
            let screen = self.screen();
            !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
        });
        assert_eq!(format!("{:?}", self.master.get_termios()), self.modes_before);
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            signal(self.child.process_id().unwrap(), "KILL");
        }
    }
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

fn waiting_task() -> serde_json::Value {
    task_after(&[json!({"say": "正在思考 🤔"}), json!({"run": [AGENT, "await", "../go"]})])
}

#[test]
fn the_monitor_follows_and_steers_a_run() {
    let project = Project::new(4, &[task(), waiting_task(), json!([hang()])]);
    let mut terminal = Terminal::open(&project, "ralph-monitor -RefreshInterval 0.1", &[]);
    terminal.shows("IDLE");
    let run = project.start("ralph-loop");
    terminal.shows("RUNNING").shows("正在思考 🤔").shows("$0.25");
    terminal
        .press("\r")
        .shows("Worked.")
        .press("\t\t")
        .shows("+part 1")
        .press("q")
        .shows("Breaker");
    terminal
        .press("nUse 制表符\r")
        .shows("Your note")
        .press("p")
        .shows("will pause")
        .shows("a pause was asked for");
    eventually("the run has both requests", || {
        std::fs::read_dir(project.store().join("inbox")).unwrap().count() == 0
    });
    write_file(&project.outside("go"), "");
    terminal.shows("PAUSED").press("r").shows("loop 3");
    eventually("the third call", || project.calls() == 3);
    assert!(project.call(3).contains("Use 制表符"));

    terminal.seen.lock().unwrap().0.screen_mut().set_size(cells(30), cells(60));
    terminal.master.resize(PtySize { rows: 30, cols: 60, ..PtySize::default() }).unwrap();
    eventually("the keys are on the new last row", || {
        terminal.screen().rows(0, 60).last().unwrap().contains("q quit")
    });
    terminal.press("s").shows("Stop the run?").press("s").shows("STOPPED").press("q").exits(0);
    run.finish().exits(130);
}

#[test]
fn the_monitor_shows_a_crash_then_stops_drawing_and_restores_the_terminal_on_a_signal() {
    let project = Project::new(1, &[json!([hang()])]);
    let run = project.start("ralph-loop");
    let mut terminal =
        Terminal::open(&project, "ralph-monitor -RefreshInterval 0.05", &[("NO_COLOR", "1")]);
    terminal.shows("RUNNING");
    drop(run);
    terminal.shows("CRASHED").shows("n note  ↑↓");
    let written = || terminal.seen.lock().unwrap().1.len();
    eventually("ten refreshes write nothing", || {
        let before = written();
        std::thread::sleep(std::time::Duration::from_millis(500));
        written() == before
    });
    assert_eq!(terminal.screen().cell(0, 3).unwrap().bgcolor(), vt100::Color::Default);
    signal(terminal.child.process_id().unwrap(), "TERM");
    terminal.exits(130);
}

#[test]
fn leaving_the_loops_own_monitor_asks_what_becomes_of_the_run() {
    let project = Project::new(1, &[waiting_task()]);
    Terminal::open(&project, "ralph-loop -Monitor", &[])
        .shows("RUNNING")
        .press("q")
        .shows("plain output")
        .press("s")
        .exits(130)
        .shows("Stopped: ");
    Terminal::open(&project, "ralph-loop -Monitor", &[]).shows("RUNNING").press("\x03").exits(130);
    let mut terminal = Terminal::open(&project, "ralph-loop -Monitor", &[]);
    terminal.shows("RUNNING").press("q").shows("plain output").press("g").shows("s: 正在思考");
    write_file(&project.outside("go"), "");
    terminal.exits(0).shows("Complete: ");
}

#[test]
fn the_demo_shows_off_the_monitor() {
    Terminal::open(&Project::empty(), "ralph demo --monitor", &[])
        .shows("Breaker")
        .exits(0)
        .shows("Total: 3 loops");
}

#[test]
fn the_plain_loop_counts_down_in_place_and_respects_no_color() {
    for (variables, has_colour) in [(&[][..], true), (&[("NO_COLOR", "1")], false)] {
        let project = Project::new(2, &[task()]);
        let mut terminal = Terminal::open(&project, "ralph-loop -MaxCallsPerHour 1", variables);
        terminal.shows("Next call in 59m").press("\x03").exits(130).shows("Stopped: ");
        assert_eq!(terminal.seen.lock().unwrap().1.contains(&0x1b), has_colour);
    }
}

#[test]
fn the_monitor_does_not_close_under_a_half_typed_note() {
    let project = Project::new(1, &[waiting_task()]);
    let mut terminal = Terminal::open(&project, "ralph-loop -Monitor", &[]);
    terminal.shows("RUNNING").press("nplease ").shows("Note: please");
    write_file(&project.outside("go"), "");
    terminal.shows("COMPLETE").press("go on").shows("Note: please go on").press("\r").exits(0);
}
