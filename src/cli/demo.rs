//! `ralph demo`: the real loop, in a scratch project with a state folder of its own.

use super::Exit;
use super::terminal::{self, Console};
use crate::host::files::Context;
use crate::host::project::Overrides;
use crate::host::store::Home;
use crate::run::{self, Continuity, Options};
use crate::setup::scaffold;
use crate::view::render::{Line, Reporter, Tone};

pub fn demo(in_monitor: bool) -> Exit {
    let scratch = tempfile::Builder::new()
        .prefix("ralph-demo-")
        .tempdir()
        .to("write in", &std::env::temp_dir())?;
    let options = Options {
        folder: scratch.path().join("receipt"),
        home: Home(scratch.path().join("state")),
        overrides: Overrides { isolated: true, ..Overrides::default() },
        continuity: Continuity::New,
        command: "ralph demo".to_owned(),
    };
    scaffold::demo::write(&options.folder)?;
    terminal::print(
        "This is a demo. No model is involved: a built-in script plays the agent, in a scratch \
         project.",
    );
    terminal::print(
        "The loop, the gate and the verdicts are the real ones. Watch loop 2, where it weakens \
         a test and claims to be done.\n",
    );
    let reporter = &mut WithoutAdvice(Console::new(false));
    let outcome = if in_monitor {
        super::monitor::run_in_monitor(&options, reporter, std::time::Duration::from_secs(6))
    } else {
        run::run(&options, reporter)
    }?;
    terminal::print_toned(
        Tone::Strong,
        "Next: the scratch project is gone; to start one of your own\n  ralph-setup my-project",
    );
    Ok(outcome.exit_code())
}

/// The run's own advice and report are about a project that is about to be deleted.
struct WithoutAdvice(Console);

impl Reporter for WithoutAdvice {
    fn line(&mut self, line: &Line) {
        if !line.text.starts_with("Next: ") && !line.text.starts_with("Report: ") {
            self.0.line(line);
        }
    }

    fn status(&mut self, status: Option<&str>) {
        self.0.status(status);
    }
}
