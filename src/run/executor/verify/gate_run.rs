//! Runs one gate so that its runners name each test, and stores those results.

use crate::engine::GateResult;
use crate::host::process::{self, CommandSpec};
use crate::host::project::check_files::read_source;
use crate::host::project::test_reports::TestReports;
use crate::model::checks::{
    self, ConsoleReader, GateOutcome, Instrumented, Report, RunStyle, TestResults, TestStatus,
};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text::Lines;
use crate::run::executor::untrusted::{self, Finished};
use crate::run::executor::workspace::Workspace;

const MAX_FAILURES_LISTED: usize = 50;
/// Each test that pytest is told to pass over costs one more run.
const MAX_DESELECTED: usize = 20;
const SCRATCH: &str = "test-reports";

/// `usual` is the gate's command as it runs with no help. Returns `None` if it was cut short.
pub async fn run(
    ws: &Workspace,
    gate: &Gate,
    usual: &CommandSpec,
    style: RunStyle,
) -> Result<Option<Finished>, Problem> {
    let (root, scratch) = (&usual.cwd, ws.store.path(SCRATCH));
    let read = |name: &str| read_source(root, name);
    let mut instrumented = checks::instrument(&gate.run, style, &scratch.to_string_lossy(), &read);
    if let Some(report) = &gate.report {
        instrumented.reports = vec![Report::Junit(report.clone())];
        instrumented.printing = None;
    }
    let Some((mut finished, mut results)) = run_once(ws, gate, usual, &instrumented).await? else {
        return Ok(None);
    };
    let mut deselected = 0;
    while let Some(so_far) = &mut results
        && instrumented.must_deselect_failures
        && deselected < MAX_DESELECTED
    {
        let failed = so_far.tests.iter().filter(|(_, status)| **status == TestStatus::Failed);
        if failed.clone().count() == deselected {
            break;
        }
        deselected = failed.clone().count();
        failed.for_each(|(test, _)| instrumented.deselect(test));
        let Some((_, more)) = run_once(ws, gate, usual, &instrumented).await? else {
            return Ok(None);
        };
        so_far.extend(more.unwrap_or_default());
    }
    if let Some(results) = results {
        save(ws, &results, &mut finished.result)?;
    }
    Ok(Some(finished))
}

async fn run_once(
    ws: &Workspace,
    gate: &Gate,
    usual: &CommandSpec,
    instrumented: &Instrumented,
) -> Result<Option<(Finished, Option<TestResults>)>, Problem> {
    let (root, scratch) = (&usual.cwd, ws.store.path(SCRATCH));
    let mut command = CommandSpec::shell(&instrumented.command, root);
    command.env.extend(usual.env.iter().cloned());
    if root != ws.setup.users_folder() {
        prefer_own_python_packages(&mut command);
    }
    for (name, addition) in &instrumented.variables {
        let inherited = std::env::var(name).unwrap_or_default();
        command.set(name, format!("{inherited} {addition}").trim());
    }
    let ignored_among = |names: &[String]| match ws.snapshots.by_git() {
        Some(git) if !names.is_empty() && *root == ws.project.root => git.ignored_among(names),
        _ => Vec::new(),
    };
    let reports = TestReports::prepare(root, &scratch, &instrumented.reports, ignored_among)?;

    if !instrumented.reports.is_empty() {
        command.needs.writes.push(scratch.clone());
    }
    let runners = instrumented.printing.clone().unwrap_or_default();
    let mut console = ConsoleReader::new(runners, &root.to_string_lossy());
    let mut streams = [Lines::default(), Lines::default()];
    let read_output = |is_stderr: bool, bytes: &[u8]| {
        streams[usize::from(is_stderr)].feed(bytes, |line| console.read_line(line));
    };
    let finished = untrusted::run_and_read(ws, gate.clone(), &command, read_output).await?;
    let Some(finished) = finished else { return Ok(None) };
    streams.iter_mut().for_each(|lines| lines.feed(b"\n", |line| console.read_line(line)));

    let mut results = console.finish();
    if let Some(reported) = reports.read() {
        results.get_or_insert_default().extend(reported);
    } else if let (Some(report), None) = (&gate.report, &finished.result.failure) {
        let name = &gate.name;
        ws.notice_once(format!("the gate {name} passed, but wrote no JUnit report to {report}"));
    }
    Ok(Some((finished, results)))
}

/// A package that is installed as editable leads to the user's checkout, and not to this worktree.
fn prefer_own_python_packages(command: &mut CommandSpec) {
    let root = &command.cwd;
    if !["pyproject.toml", "setup.py"].iter().any(|name| root.join(name).exists()) {
        return;
    }
    let own = if root.join("src").is_dir() { root.join("src") } else { root.clone() };
    let set =
        command.env.iter().rfind(|(name, _)| *name == "PYTHONPATH").and_then(|it| it.1.clone());
    let others = set.or_else(|| std::env::var_os("PYTHONPATH"));
    let folders = [own].into_iter().chain(others.iter().flat_map(std::env::split_paths));
    if let Ok(path) = std::env::join_paths(folders) {
        command.set("PYTHONPATH", path);
    }
}

fn save(ws: &Workspace, results: &TestResults, result: &mut GateResult) -> Result<(), Problem> {
    let json = process::mask_secrets(&serde_json::to_string(results).unwrap_or_default());
    result.tests.list = Some(ws.setup.store.test_results().put(json.as_bytes(), false)?);
    if result.failure.is_some() {
        result.tests.failed = outcome(ws, result).failed_tests();
        result.tests.failed.truncate(MAX_FAILURES_LISTED);
    }
    Ok(())
}

pub fn outcome(ws: &Workspace, result: &GateResult) -> GateOutcome {
    let stored = result.tests.list.as_ref().and_then(|id| ws.setup.store.test_results().get(id));
    GateOutcome {
        name: result.gate.name.clone(),
        exited_with_zero: result.failure.is_none() && result.tests.known_failures.is_empty(),
        results: stored.and_then(|json| serde_json::from_slice(&json).ok()),
    }
}
