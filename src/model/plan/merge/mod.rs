//! Merges the user's edits to a plan into the run's own copy of it, and keeps the run's ticks.
//!
//! As in git, `base` is the user's version as it was last merged, `theirs` is the user's version
//! now, and `ours` is the run's copy. This file decides what becomes of each task; `checklist.rs`
//! and `stories.rs` write the result.

mod checklist;
mod stories;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::stories::PlanError;
use super::{Plan, PlanFiles, Task, successors};
use crate::model::text;

/// The share of the shorter title's words that a finished task keeps, if a rewording during a run
/// is to leave it finished. In a pause or between starts it must keep them all.
const MIN_SIMILARITY: f32 = 0.6;

/// Who can have made the edits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Editor {
    /// They were made in a pause, or between starts.
    User,
    /// The agent could have made them, so none may tick, drop or weaken a task.
    Anyone,
}

pub struct Edit<'a> {
    pub base: &'a PlanFiles,
    pub ours: &'a PlanFiles,
    pub theirs: &'a PlanFiles,
    pub editor: Editor,

    /// The titles of the tasks that are ticked in `base`, and whose tick did not count.
    pub refused_ticks: &'a BTreeSet<String>,
}

#[derive(Debug)]
pub struct Merged {
    pub files: PlanFiles,
    /// What did not count, such as "Part 2 was ticked".
    pub refused: Vec<String>,
    pub refused_ticks: BTreeSet<String>,
    /// The new titles of the reworded tasks that the run has finished already.
    pub finished_and_reworded: Vec<String>,
}

/// One of the three versions.
struct Version<'a> {
    files: &'a PlanFiles,
    plan: Plan,
    /// Each task's title with the text that belongs to it.
    texts: Vec<String>,
}

/// One task, by its index in each version that has it.
#[derive(Debug, Clone, Copy, Default)]
struct Match {
    base: Option<usize>,
    ours: Option<usize>,
    theirs: Option<usize>,
    /// Whether it is to be done in the result.
    is_done: bool,
    /// Their version of it may not replace ours.
    is_refused: bool,
}

struct Merge<'a> {
    base: Version<'a>,
    ours: Version<'a>,
    theirs: Version<'a>,
    matches: Vec<Match>,
}

/// Fails if one of the versions, or the result, is not a plan that can be read.
pub fn merge(edit: &Edit) -> Result<Merged, PlanError> {
    let read = Version::read;
    let mut merge = Merge::of(read(edit.base)?, read(edit.ours)?, read(edit.theirs)?, edit.editor);
    let mut merged = merge.decide(edit);
    let loosens_rules = stories::loosens_rules(&merge.ours.plan, &merge.theirs.plan);
    let has_changed_rules = stories::loosens_rules(&merge.base.plan, &merge.theirs.plan);
    if has_changed_rules && edit.editor == Editor::Anyone {
        merged.refused.push("its gates or its branch were changed".to_owned());
    }
    // Nothing but the new and the reworded tasks is then taken, since any other line may be what
    // does the harm, as a new heading does.
    let only_tasks = merge.matches.iter().any(|task| task.is_refused)
        || (loosens_rules && (edit.editor == Editor::Anyone || !has_changed_rules));
    let files = if edit.ours.is_json() {
        stories::write(&merge, only_tasks)
    } else {
        Ok(checklist::write(&merge, only_tasks))
    };
    let result = files.and_then(|files| {
        let is_weaker = Version::read(&files)?.is_weaker_than(&merge.ours);
        Ok((files, is_weaker))
    });
    match (result, edit.editor) {
        (Ok((files, false)), _) | (Ok((files, true)), Editor::User) => merged.files = files,
        (Err(error), Editor::User) => return Err(error),
        (_, Editor::Anyone) => {
            merged.refused.push("the rest could not be merged safely".to_owned())
        }
    }
    Ok(merged)
}

impl<'a> Version<'a> {
    fn read(files: &'a PlanFiles) -> Result<Self, PlanError> {
        if files.is_json() {
            let plan = files.read()?;
            let text = |task: &Task| {
                format!(
                    "{} {}",
                    task.title,
                    task.story.as_ref().map(|it| it.whole_text()).unwrap_or_default()
                )
            };
            return Ok(Self { texts: plan.tasks.iter().map(text).collect(), files, plan });
        }
        let source = text::decode_file(files.name(), files.first()).map_err(PlanError::NotText)?;
        let plan = files.checklist();
        Ok(Self { texts: checklist::texts(&source, &plan), files, plan })
    }

    fn task(&self, index: Option<usize>) -> Option<&Task> {
        self.plan.tasks.get(index?)
    }

    /// Says how the task at `index` asks for less than the task at `earlier_index` of `earlier`.
    fn weakening(
        &self,
        index: usize,
        earlier: &Self,
        earlier_index: usize,
    ) -> Option<&'static str> {
        let (was, now) = (&earlier.plan.tasks[earlier_index], &self.plan.tasks[index]);
        let [old_words, new_words] =
            [&earlier.texts[earlier_index], &self.texts[index]].map(|text| word_set(text));
        if was.required && !now.required {
            Some("was made optional")
        } else if was.gate.is_some() && now.gate != was.gate {
            Some("lost its gate")
        } else if new_words.len() < old_words.len() && new_words.is_subset(&old_words) {
            Some("lost a part of its text")
        } else {
            stories::weakening(was, now)
        }
    }

    /// Whether a task that must be done in `earlier` is gone or optional here.
    fn is_weaker_than(&self, earlier: &Self) -> bool {
        let later = links(&earlier.plan, &self.plan);
        earlier.plan.tasks.iter().zip(later).any(|(was, index)| {
            was.blocks_completion() && self.task(index).is_none_or(|now| !now.required)
        })
    }
}

impl<'a> Merge<'a> {
    fn of(base: Version<'a>, ours: Version<'a>, theirs: Version<'a>, editor: Editor) -> Self {
        let both = links(&base.plan, &ours.plan).into_iter().zip(links(&base.plan, &theirs.plan));
        let mut matches = Vec::new();
        for (index, (in_ours, mut in_theirs)) in both.enumerate() {
            // The user may have written the next night's task in the place of a finished one.
            if let (Some(finished), Some(new)) = (ours.task(in_ours), theirs.task(in_theirs))
                && finished.done
                && !is_rewording(&base.plan.tasks[index], new, editor)
            {
                in_theirs = None;
            }
            matches.push(Match {
                base: Some(index),
                ours: in_ours,
                theirs: in_theirs,
                ..Match::default()
            });
        }
        let known: (HashSet<_>, HashSet<_>) = matches.iter().map(|it| (it.ours, it.theirs)).unzip();
        let mut added_by_us = HashMap::<_, VecDeque<_>>::new();
        for (index, task) in ours.plan.tasks.iter().enumerate() {
            if !known.0.contains(&Some(index)) {
                added_by_us.entry(identity(task)).or_default().push_back(matches.len());
                matches.push(Match { ours: Some(index), ..Match::default() });
            }
        }
        for (index, task) in theirs.plan.tasks.iter().enumerate() {
            if known.1.contains(&Some(index)) {
                continue;
            }
            match added_by_us.get_mut(identity(task)).and_then(VecDeque::pop_front) {
                Some(same) => matches[same].theirs = Some(index),
                None => matches.push(Match { theirs: Some(index), ..Match::default() }),
            }
        }
        Self { base, ours, theirs, matches }
    }

    /// Decides each task's tick, and whether their version is refused. The result has our files.
    fn decide(&mut self, edit: &Edit) -> Merged {
        let mut merged = Merged {
            files: edit.ours.clone(),
            refused: Vec::new(),
            refused_ticks: edit.refused_ticks.clone(),
            finished_and_reworded: Vec::new(),
        };
        for index in 0..self.matches.len() {
            let task = self.matches[index];
            let refusal = if edit.editor == Editor::Anyone { self.harm(task) } else { None };
            merged.refused.extend(refusal.clone());
            let is_done = self.tick(task, edit.editor, &mut merged);
            self.matches[index] = Match { is_done, is_refused: refusal.is_some(), ..task };
        }
        merged
    }

    /// Says how their edit drops or weakens a task of ours, if it does.
    fn harm(&self, task: Match) -> Option<String> {
        let (ours, title) = (task.ours?, &self.ours.task(task.ours)?.title);
        let how = match (task.base, task.theirs) {
            _ if self.ours.plan.tasks[ours].done => return None,
            (Some(_), None) => "was removed",
            (Some(base), Some(theirs)) => {
                self.theirs.weakening(theirs, &self.base, base).or_else(|| {
                    // An earlier weakening that did not count must not come in with this edit.
                    let before = self
                        .base
                        .weakening(base, &self.ours, ours)
                        .filter(|how| !how.contains("text"));
                    before
                        .and(self.theirs.weakening(theirs, &self.ours, ours))
                        .filter(|_| self.is_edited(task))
                })?
            }
            (None, Some(theirs)) => self.theirs.weakening(theirs, &self.ours, ours)?,
            (None, None) => return None,
        };
        Some(format!("\"{title}\" {how}"))
    }

    fn tick(&self, task: Match, editor: Editor, merged: &mut Merged) -> bool {
        let (base, theirs) = (self.base.task(task.base), self.theirs.task(task.theirs));
        let Some(ours) = self.ours.task(task.ours) else { return theirs.is_some_and(|it| it.done) };
        let (Some(base), Some(theirs)) = (base, theirs) else {
            return ours.done
                && theirs.is_none_or(|theirs| is_rewording(ours, theirs, Editor::User));
        };
        match (base.done, theirs.done) {
            (false, true) if !ours.done && editor == Editor::Anyone => {
                merged.refused.push(format!("\"{}\" was ticked", ours.title));
                merged.refused_ticks.insert(theirs.title.clone());
                false
            }
            (false, true) => true,
            // Taking back a tick that never counted says nothing of the run's own tick.
            (true, false) => merged.refused_ticks.remove(&base.title) && ours.done,
            _ => {
                if ours.done && !theirs.done && base.title != theirs.title {
                    merged.finished_and_reworded.push(theirs.title.clone());
                }
                // A new step opens a finished task again.
                ours.done
                    && theirs.item.steps.len() <= base.item.steps.len().max(ours.item.steps.len())
            }
        }
    }

    /// Whether their version of the task says anything else than the base's.
    fn is_edited(&self, task: Match) -> bool {
        differs((&self.base, task.base), (&self.theirs, task.theirs))
    }
}

fn differs(
    (one, first): (&Version, Option<usize>),
    (other, second): (&Version, Option<usize>),
) -> bool {
    let (Some(first), Some(second)) = (first, second) else { return true };
    let (was, now) = (&one.plan.tasks[first], &other.plan.tasks[second]);
    one.texts[first] != other.texts[second] || was.gate != now.gate || stories::differs(was, now)
}

fn own_id(task: &Task) -> Option<&str> {
    (task.story.is_some() && !task.has_generated_id()).then_some(&task.id)
}

fn identity(task: &Task) -> &str {
    own_id(task).unwrap_or(&task.title)
}

/// Returns, for each earlier task, the index of the later task that it became. No index is used twice.
fn links(before: &Plan, after: &Plan) -> Vec<Option<usize>> {
    let ids =
        after.tasks.iter().enumerate().filter_map(|(index, task)| Some((own_id(task)?, index)));
    let by_id: HashMap<_, _> = ids.collect();
    let by_title = successors(&before.tasks, &after.tasks);
    let mut taken = HashSet::new();
    let link = |(task, by_title): (&Task, Option<usize>)| {
        let index = own_id(task).map_or(by_title, |id| by_id.get(id).copied())?;
        taken.insert(index).then_some(index)
    };
    before.tasks.iter().zip(by_title).map(link).collect()
}

/// Whether `now` is the same task in other words. In doubt it is a new one, which costs a call and
/// loses no work.
fn is_rewording(was: &Task, now: &Task, editor: Editor) -> bool {
    let (old, new) = (word_set(&was.title), word_set(&now.title));
    let (shared, shorter) = (old.intersection(&new).count(), old.len().min(new.len()));
    let is_alike = own_id(was).is_some() || shared as f32 >= MIN_SIMILARITY * shorter as f32;
    shared == shorter
        || stories::has_same_details(was, now)
        || (is_alike && editor == Editor::Anyone)
}

fn word_set(text: &str) -> HashSet<String> {
    text::words(text).into_iter().collect()
}
