//! Decides whether a start works in a worktree of its own, and makes that worktree or goes on in it.

use super::executor::copies::Copies;
use super::executor::head;
use super::preflight::RunSetup;
use super::{Continuity, Options, branch, find_agents};
use crate::engine::{Cause, Event, RunState};
use crate::host::git::Repository;
use crate::host::project::{CONFIG, Config, Project};
use crate::host::run_worktree::{Record, RunWorktree, Stage};
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::host::{clock, files};
use crate::model::forge;
use crate::model::plan::Plan;
use crate::model::plan::merge::Editor;
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::text;

/// Ignored folders without which the gates are likely to fail.
const DEPENDENCIES: [&str; 3] = ["node_modules", ".venv", "venv"];

/// Returns the worktree that this start is to work in, which may not exist yet. This only reads.
pub fn choose(
    options: &Options,
    checkout: &Project,
    store: &Store,
    last: &RunState,
) -> Result<Option<RunWorktree>, Problem> {
    let afresh = options.continuity == Continuity::New;
    let held = if afresh { &[][..] } else { last.held_settings() };
    let settings = Config::load(checkout, &options.overrides)?.resolve(held)?.settings();
    let is_asked_for = settings.worktree || settings.worktree_branch.is_some();
    let earlier = RunWorktree::of_last_start(store, last);
    if !is_asked_for && (earlier.is_none() || afresh) {
        return Ok(None);
    }
    let repository = Repository::open(&checkout.root)?;
    let repository = branch::require_committable(repository.as_ref(), "--worktree")?;
    let plan = checkout.plan(&settings).ok();
    let plans_branch = plan.as_ref().and_then(|(_, plan)| plan.metadata.as_ref()?.branch.clone());
    let is_another_plan = plans_branch.is_some() && plans_branch != last.start().branch;
    let is_complete =
        last.session().ending().as_ref().is_some_and(|it| it.cause == Cause::Finished);
    let is_done_with = |earlier: &RunWorktree| {
        is_complete && options.continuity == Continuity::Usual && earlier.is_merged(repository)
    };
    if let (Some(earlier), Some((_, plan))) = (&earlier, &plan)
        && !is_asked_for
        && is_done_with(earlier)
    {
        require_ticks_copied(earlier, plan, last)?;
    }
    let earlier = earlier.filter(|it| !is_another_plan && (is_asked_for || !is_done_with(it)));
    let at = |branch: &str| RunWorktree::at(store, checkout, branch);
    let worktree = match (&settings.worktree_branch, earlier) {
        (Some(branch), _) => at(branch),
        (None, Some(earlier)) => earlier,
        (None, None) if !is_asked_for => return Ok(None),
        (None, None) => {
            let of_plan = plans_branch.map(|branch| at(&branch));
            of_plan
                .filter(|it| elsewhere(it, repository).is_none())
                .unwrap_or_else(|| free_name(repository, at))
        }
    };
    if let Some(file) =
        plan.and_then(|(file, _)| file).filter(|it| !checkout.contains(&it.document.name))
    {
        let cause = format!(
            "--worktree needs the plan to be inside the project, and it is {}",
            file.document.name
        );
        return Err(Problem::setup(cause, "Move it here, or leave out --worktree"));
    }
    if !worktree.exists() {
        require_usable_branch(&worktree, repository)?;
    }
    Ok(Some(worktree))
}

/// No merge brings the ticks of a plan that git does not track. Without them, a start in the
/// checkout would pay for every merged task again.
fn require_ticks_copied(merged: &RunWorktree, plan: &Plan, last: &RunState) -> Result<(), Problem> {
    let record = merged.record()?;
    let Some(name) = &record.plan_file else { return Ok(()) };
    let closed = last.progress().times_closed();
    let merged_tasks: Vec<_> =
        plan.tasks.iter().filter(|it| closed.contains_key(&it.title)).collect();
    if !record.untracked_files().contains(name)
        || merged_tasks.is_empty()
        || merged_tasks.iter().any(|task| task.done)
    {
        return Ok(());
    }
    let cause = format!(
        "you have merged {}, but its tasks are still open in {name}, which git does not track",
        merged.branch
    );
    let hint = format!(
        "Take the ticks from {}, or add --new to have the tasks done again",
        merged.project()?.root.join(name).display()
    );
    Err(Problem::setup(cause, hint))
}

/// Returns the other folder in which the worktree's branch is checked out, if there is one.
fn elsewhere(worktree: &RunWorktree, repository: &Repository) -> Option<std::path::PathBuf> {
    let own = std::path::Path::new(&files::name_of(&worktree.folder)).join("tree");
    repository.worktree_on(&worktree.branch).filter(|folder| !folder.ends_with(own))
}

/// `ralph/` and the date, with a number if that is taken.
fn free_name(repository: &Repository, at: impl Fn(&str) -> RunWorktree) -> RunWorktree {
    // Git cannot have both a branch `ralph` and branches under `ralph/`.
    let separator = if repository.tip_of("ralph").is_some() { '-' } else { '/' };
    let stem = format!("ralph{separator}{:.10}", clock::date_and_time(clock::now()));
    let mut worktree = at(&stem);
    for number in 2.. {
        let was_cut_off =
            worktree.record().is_ok_and(|it| it.made_the_branch && it.stage != Stage::Ready);
        let is_taken = worktree.exists()
            || repository
                .tip_of(&worktree.branch)
                .or(repository.remote_tip_of(&worktree.branch))
                .is_some();
        if was_cut_off || !is_taken {
            break;
        }
        worktree = at(&format!("{stem}-{number}"));
    }
    worktree
}

fn require_usable_branch(worktree: &RunWorktree, repository: &Repository) -> Result<(), Problem> {
    let branch = &worktree.branch;
    if repository.head().is_none() {
        Err(Problem::setup(
            "--worktree needs a commit to begin from",
            "Make one, or leave out --worktree",
        ))
    } else if !repository.is_valid_branch_name(branch) {
        Err(Problem::setup(
            format!("git does not take \"{branch}\" as the name of a branch"),
            "Give another with --branch",
        ))
    } else if let Some(folder) = elsewhere(worktree, repository) {
        let cause = format!("the branch {branch} is checked out in {}", folder.display());
        Err(Problem::setup(
            cause,
            "Give the run a branch of its own with --branch, or switch to another there",
        ))
    } else {
        Ok(())
    }
}

/// Makes the worktree if need be, and merges the checkout's prompt, plan and settings into it.
/// `main` is the checkout's repository. For a pull request, the branch begins at `forges_commit`
/// and never takes in the user's commits. Returns notices for the user.
pub fn open(
    worktree: &RunWorktree,
    options: &Options,
    main: &Repository,
    store: &Store,
    journal: &mut Journal,
    forges_commit: Option<&str>,
) -> Result<Vec<String>, Problem> {
    let (mut notices, checkout) = (Vec::new(), &worktree.checkout);
    let config = Config::load(checkout, &options.overrides)?;
    let is_last =
        journal.state.start().worktree.as_ref().is_some_and(|it| it.branch == worktree.branch);
    let has_cut_off_call = is_last && journal.state.checkout().active_call().is_some();
    let afresh = options.continuity == Continuity::New;
    let is_fresh = !worktree.exists();
    if is_fresh {
        // A start that cannot run is to leave no worktree and no branch behind.
        let mut resolved = config.resolve(journal.state.held_settings())?;
        // The forge's plan is written into the worktree, and the checkout has none.
        if !forge::is_the_plan(&resolved.settings()) {
            resolved = RunSetup::of(options, checkout, &journal.state, None)?.resolved;
        }
        resolved.may_run()?;
        find_agents(&resolved.settings(), &checkout.root)?;
        notices.extend(missing_set_up(checkout, &resolved.settings())?);
        if main.tip_of(&worktree.branch).is_none() && main.remote_tip_of(&worktree.branch).is_some()
        {
            notices.push(format!(
                "a remote has a branch {}, so the run goes on from there",
                worktree.branch
            ));
        }
        make(worktree, main, store, &journal.state, forges_commit)?;
    }
    let repository = worktree.repository(main)?;
    let mut copies = Copies::of(worktree)?;
    let editor =
        if is_last && !is_fresh && !afresh { editor_since(&journal.state) } else { Editor::User };
    if editor == Editor::Anyone {
        worktree.git(main).remove_stale_locks();
        let state = &journal.state;
        for event in
            copies.hold_loosened(&options.overrides, &state.start().gates, state.held_gates())
        {
            match event {
                Event::Notice(notice) => notices.push(notice),
                event => journal.record(event)?,
            }
        }
    }
    let settings = config.resolve(journal.state.held_settings())?.settings();
    copies.include_inputs(&repository, &config, &settings);
    // That call is checked first, or these changes would pass for the agent's.
    if !has_cut_off_call || is_fresh || afresh {
        if editor == Editor::User && !is_fresh && forges_commit.is_none() {
            notices.extend(catch_up(worktree, &repository, main, &mut copies.record)?);
        }
        copies.merge(&repository, &settings, editor, &|_| None)?;
    }
    if is_fresh {
        copies.record.stage = Stage::Copied;
        let mut left_out: Vec<_> = main.uncommitted()?.into_iter().map(|file| file.path).collect();
        left_out.retain(|path| !copies.record.files.contains_key(path));
        if !left_out.is_empty() {
            notices.push(format!("the run does not see your uncommitted changes to {}. If it needs them, commit them first", text::list(left_out, 8)));
        }
    }
    copies.save()?;
    notices.append(&mut copies.notices);
    if !settings.worktree && settings.worktree_branch.is_none() {
        notices.push(format!(
            "this start goes on in the last one's worktree, on {}. To work in your checkout, remove that worktree or add --new",
            worktree.branch
        ));
    }
    Ok(notices)
}

/// Returns a notice if this start leaves the last one's worktree behind with work that is not merged.
pub fn left_behind(chosen: Option<&RunWorktree>, store: &Store, last: &RunState) -> Option<String> {
    let earlier = RunWorktree::of_last_start(store, last)
        .filter(|it| chosen.is_none_or(|chosen| chosen.branch != it.branch))?;
    let was_handed_over = last.pull_request().is_some()
        && last.session().ending().as_ref().is_some_and(|it| it.cause != Cause::ForgeUnfinished);
    let is_merged =
        was_handed_over || earlier.is_merged(&Repository::find(&earlier.checkout.root)?);
    let (branch, top) = (&earlier.branch, earlier.top());
    (!is_merged).then(|| {
        format!(
            "the last run's work is not merged, and stays on the branch {branch}, in {}",
            top.display()
        )
    })
}

/// Who can have changed the checkout since the last start last looked at it.
pub fn editor_since(state: &RunState) -> Editor {
    let was_idle = state.session().ending().is_some() || state.session().is_paused();
    if was_idle && state.active_calls().next().is_none() { Editor::User } else { Editor::Anyone }
}

/// Returns a notice if the gates may need dependencies that the worktree will lack, and fails if one
/// cannot even start without them.
pub fn missing_set_up(checkout: &Project, settings: &Settings) -> Result<Option<String>, Problem> {
    let folders: Vec<_> =
        DEPENDENCIES.iter().filter(|name| checkout.root.join(name).is_dir()).collect();
    let (Some(first), None) = (folders.first(), &settings.worktree_setup) else { return Ok(None) };
    let hint = format!("In {CONFIG}, set \"worktree_setup\" to the command that installs it");
    let is_tracked = |file: &str| {
        Repository::find(&checkout.root).is_some_and(|it| it.file_in("HEAD", file).is_some())
    };
    for gate in settings.gates.iter().flatten() {
        let program = gate.run.split(' ').next().unwrap_or_default().replace('\\', "/");
        let program = program.trim_start_matches("./");
        let folder = folders.iter().find(|it| program.starts_with(&format!("{it}/")));
        if let Some(folder) = folder
            && !is_tracked(program)
        {
            let cause =
                format!("the gate `{}` needs {folder}, which a worktree does not have", gate.run);
            return Err(Problem::setup(cause, hint));
        }
    }
    Ok(Some(format!("the run's worktree has no {first}, which the gates may need. {hint}")))
}

/// Checks the branch out in a new worktree. Safe to repeat.
fn make(
    worktree: &RunWorktree,
    main: &Repository,
    store: &Store,
    last: &RunState,
    forges_commit: Option<&str>,
) -> Result<(), Problem> {
    let (earlier, git) = (worktree.record()?, worktree.git(main));
    let (tip, head) = (main.tip_of(&worktree.branch), main.head().unwrap_or_default());
    let start = tip
        .clone()
        .or(forges_commit.map(str::to_owned))
        .or(main.remote_tip_of(&worktree.branch))
        .unwrap_or(head.clone());
    let goes_on = tip
        .as_ref()
        .is_some_and(|tip| main.merge_base(tip, &earlier.base).as_ref() == Some(&earlier.base));
    let mut record = earlier;
    if !goes_on {
        record = Record {
            project: git.project().strip_prefix(worktree.top()).unwrap_or("".as_ref()).to_owned(),
            base: start.clone(),
            made_the_branch: tip.is_none(),
            checkout_branch: main.branch(),
            checkout_commit: head,
            ..Record::default()
        };
    }
    if record.stage != Stage::Making && worktree.top().exists() {
        // Git no longer knows this folder, which may still hold work that was never committed.
        let aside = worktree.folder.join(format!("tree-{}", clock::now().0));
        std::fs::rename(worktree.top(), &aside)
            .map_err(|error| Problem::system("set the earlier worktree aside", error))?;
    }
    worktree.save(&Record { stage: Stage::Making, made_at: clock::now(), ..record.clone() })?;
    git.create(&start)?;
    worktree.repository(main)?.return_to(Some(&worktree.branch), Some(&start))?;
    // The ticks of a plan that git does not track went with the earlier worktree.
    let was_last = last.start().worktree.as_ref().is_some_and(|it| it.branch == worktree.branch);
    if let (Some(name), true) =
        (&record.plan_file, was_last && record.plan_file == last.start().plan_file)
        && record.untracked_files().contains(name)
    {
        let copy = last.plan().copy.as_ref();
        let checklist =
            copy.and_then(|copy| store.copies().get(copy)).map(|bytes| vec![(name.clone(), bytes)]);
        for (name, bytes) in
            store.stored_stories(copy).map(|plan| plan.0).or(checklist).unwrap_or_default()
        {
            files::write_durably(&git.project().join(name), &bytes)?;
        }
    }
    Ok(())
}

/// Puts the worktree back on its branch. If the user has merged that, moves it on to their commit.
fn catch_up(
    worktree: &RunWorktree,
    repository: &Repository,
    main: &Repository,
    record: &mut Record,
) -> Result<Option<String>, Problem> {
    if repository.operation().is_some() {
        return Ok(None);
    }
    if repository.branch().as_ref() != Some(&worktree.branch) {
        head::switch(repository, &worktree.branch)?;
    }
    let is_behind = |head: &String| {
        repository.head().as_ref() != Some(head)
            && repository.head().is_some_and(|tip| main.contains(&tip))
    };
    let has_own_commits = repository.head().as_ref() != Some(&record.base);
    let Some(head) = main.head().filter(|head| has_own_commits && is_behind(head)) else {
        return Ok(None);
    };
    let branch = &worktree.branch;
    // The copies stay as they are, since the checkout's versions are merged into them next.
    Ok(Some(match repository.advance(&head, &Vec::from_iter(record.files.keys().cloned()), &[]) {
        Ok(()) => {
            for (name, file) in &mut record.files {
                file.is_untracked = repository.file_in(&head, name).is_none();
            }
            record.base = head;
            format!("you have merged {branch}, so it goes on from your last commit")
        }
        Err(error) => {
            format!("you have merged {branch}, but it cannot go on from your last commit: {error}")
        }
    }))
}

/// Returns the run's plan as it will be once the checkout's edits are merged in. This only reads.
pub fn plan_with_edits(
    worktree: &RunWorktree,
    settings: &Settings,
    state: &RunState,
) -> Option<Plan> {
    // Git is not run in the worktree, since there is no sandbox around it here.
    let repository = Repository::find(&worktree.checkout.root)?;
    let mut copies =
        Copies::of(worktree).ok().filter(|it| it.record.plan_file == settings.plan_file)?;
    copies.merge(&repository, settings, editor_since(state), &|_| None).ok()?;
    let as_stories = settings.pinned_plan.has_stories == Some(true);
    Plan::from_files(&copies.plan(&crate::model::plan::ReadOptions::of(settings))?, as_stories).ok()
}
