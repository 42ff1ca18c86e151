//! Writes the merge of a checklist. Where both sides added something in one place, both stay.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffTag};

use super::{Match, Merge, Version};
use crate::model::plan::{Plan, PlanFiles, Task, parse, set_done};
use crate::model::text;

/// A piece of a checklist that is added, moved or removed as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Piece<'a> {
    /// A task with the lines under it, by its index in the merge's matches.
    Task(usize),
    Line(&'a str),
}

/// One version's text, with every box empty, so that a tick is no edit.
struct Unticked<'a> {
    text: String,
    plan: &'a Plan,
}

/// What one side did to the base's pieces.
struct Edits<'a> {
    is_kept: Vec<bool>,
    /// What was added before each piece of the base, and last what was added after its end.
    added: Vec<Vec<Piece<'a>>>,
}

/// With `only_tasks`, nothing of theirs is taken but the new and the reworded tasks.
pub fn write(merge: &Merge, only_tasks: bool) -> PlanFiles {
    let versions = [&merge.base, &merge.ours, &merge.theirs].map(Unticked::of);
    let blocks = versions.each_ref().map(|version| blocks(&version.text, version.plan));
    let (mut lines, mut ticked_lines) = (Vec::new(), HashSet::new());
    for piece in order(merge, &versions, &blocks, only_tasks) {
        match piece {
            Piece::Line(line) => lines.push(line),
            Piece::Task(index) => {
                if merge.matches[index].is_done {
                    ticked_lines.insert(lines.len() + 1);
                }
                lines.extend(task_lines(merge.matches[index], &blocks));
            }
        }
    }
    let source = lines.join("\n") + "\n";
    let plan = parse(&source, &[]);
    let ticked: Vec<_> =
        plan.tasks.iter().filter(|task| ticked_lines.contains(&task.line)).collect();
    let merged = String::from_utf8_lossy(&set_done(source.as_bytes(), &ticked, true)).into_owned();
    let is_same = |side: &&Version| text::decode(side.files.first()).lines().eq(merged.lines());
    match [&merge.theirs, &merge.ours].into_iter().find(is_same) {
        Some(side) => side.files.clone(),
        None => {
            let bytes = text::save_like(merge.theirs.files.first(), &merged);
            merge.ours.files.with_first(bytes)
        }
    }
}

/// Returns the pieces of the result. The arrays hold the base, ours and theirs.
fn order<'a>(
    merge: &Merge,
    versions: &'a [Unticked; 3],
    blocks: &[Vec<Vec<&str>>; 3],
    only_tasks: bool,
) -> Vec<Piece<'a>> {
    let [base, ours, theirs] = [0, 1, 2].map(|side| {
        let indices = merge.matches.iter().map(|task| [task.base, task.ours, task.theirs][side]);
        let matches = indices.enumerate().filter_map(|(matched, task)| Some((task?, matched)));
        versions[side].pieces(&blocks[side], &matches.collect())
    });
    let (by_us, mut by_them) = (Edits::between(&base, &ours), Edits::between(&base, &theirs));
    let is_taken = |piece: &Piece| match *piece {
        Piece::Line(_) => !only_tasks,
        Piece::Task(index) => match merge.matches[index] {
            Match { base: Some(_), ours, .. } => ours.is_some() && !only_tasks,
            Match { ours: Some(_), .. } => !only_tasks,
            // Without its heading, an optional task would become a required one.
            Match { theirs, .. } => {
                !only_tasks || merge.theirs.task(theirs).is_some_and(|it| it.required)
            }
        },
    };
    by_them.added.iter_mut().for_each(|pieces| pieces.retain(is_taken));
    let placed_by_them: HashSet<_> = by_them.added.iter().flatten().copied().collect();
    let is_still_ours = |piece: &Piece| match *piece {
        Piece::Line(_) => true,
        Piece::Task(index) => {
            let is_removed =
                matches!(merge.matches[index], Match { base: Some(_), theirs: None, .. });
            !placed_by_them.contains(piece) && (only_tasks || !is_removed)
        }
    };
    let mut pieces = Vec::new();
    for (index, (from_us, from_them)) in by_us.added.iter().zip(&by_them.added).enumerate() {
        let added_by_both: HashSet<_> = from_them.iter().collect();
        pieces.extend(from_us.iter().filter(|it| is_still_ours(it) && !added_by_both.contains(it)));
        pieces.extend(from_them);
        if index < base.len() && by_us.is_kept[index] && (only_tasks || by_them.is_kept[index]) {
            pieces.push(base[index]);
        }
    }
    pieces
}

/// Their wording if they have changed it, and then any lines that the agent has added under the task.
fn task_lines<'a>(task: Match, [base, ours, theirs]: &[Vec<Vec<&'a str>>; 3]) -> Vec<&'a str> {
    let base = task.base.map(|index| &base[index]);
    match (task.ours.map(|index| &ours[index]), task.theirs.map(|index| &theirs[index])) {
        (Some(ours), Some(theirs)) if Some(theirs) != base && !task.is_refused => {
            let is_new = |line: &&&str| {
                !theirs.contains(line) && base.is_none_or(|base| !base.contains(line))
            };
            theirs.iter().chain(ours[1..].iter().filter(is_new)).copied().collect()
        }
        (ours, theirs) => ours.or(theirs).cloned().unwrap_or_default(),
    }
}

/// Returns each task's line, and those that are indented under it and are no tasks themselves.
fn blocks<'a>(source: &'a str, plan: &Plan) -> Vec<Vec<&'a str>> {
    let lines: Vec<_> = source.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let ends = plan.tasks.iter().skip(1).map(|next| next.line - 1).chain([lines.len()]);
    let block = |(task, end): (&Task, usize)| {
        let Some([first, rest @ ..]) = lines.get(task.line - 1..end) else { return vec![""] };
        let under =
            rest.iter().take_while(|line| !line.trim().is_empty() && indent(line) > indent(first));
        [first].into_iter().chain(under).copied().collect()
    };
    plan.tasks.iter().zip(ends).map(block).collect()
}

/// Returns each task's title with the lines under it.
pub fn texts(source: &str, plan: &Plan) -> Vec<String> {
    let text = |(task, block): (&Task, Vec<&str>)| {
        let steps = task.item.steps.iter().map(|step| &*step.title);
        [&*task.title]
            .into_iter()
            .chain(block[1..].iter().copied())
            .chain(steps)
            .collect::<Vec<_>>()
            .join("\n")
    };
    plan.tasks.iter().zip(blocks(source, plan)).map(text).collect()
}

impl<'a> Unticked<'a> {
    fn of(version: &'a Version) -> Self {
        let source = text::decode(version.files.first());
        // The ticks of an unfinished task's steps are kept, as any other edit of a line is.
        let done = version.plan.tasks.iter().filter(|task| task.done);
        let unticked = set_done(source.as_bytes(), &Vec::from_iter(done), false);
        Self { text: String::from_utf8_lossy(&unticked).into_owned(), plan: &version.plan }
    }

    /// `matches` has the index of each task's match.
    fn pieces(&self, blocks: &[Vec<&str>], matches: &HashMap<usize, usize>) -> Vec<Piece<'_>> {
        let (mut pieces, mut lines, mut lines_read) = (Vec::new(), self.text.lines(), 0);
        for (index, (task, block)) in self.plan.tasks.iter().zip(blocks).enumerate() {
            let before = (task.line - 1).saturating_sub(lines_read);
            pieces.extend(lines.by_ref().take(before).map(Piece::Line));
            pieces.extend(matches.get(&index).copied().map(Piece::Task));
            lines_read += before + lines.by_ref().take(block.len()).count();
        }
        pieces.extend(lines.map(Piece::Line));
        pieces
    }
}

impl<'a> Edits<'a> {
    fn between(base: &[Piece<'a>], side: &[Piece<'a>]) -> Self {
        let mut edits =
            Self { is_kept: vec![false; base.len()], added: vec![Vec::new(); base.len() + 1] };
        let mut position = 0;
        for operation in similar::capture_diff_slices(Algorithm::Patience, base, side) {
            match operation.as_tag_tuple() {
                (DiffTag::Equal, old, _) => edits.is_kept[old].fill(true),
                (_, _, new) => edits.added[position].extend(&side[new]),
            }
            position += operation.old_range().len();
        }
        edits
    }
}
