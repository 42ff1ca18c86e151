//! What became of each open task between two versions of a plan.
//!
//! Tasks have no stable ids, so they are followed by title, then by likeness, then by place.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{Plan, Task};
use crate::text;

/// The share of the shorter title's words that a rewording keeps.
const ALIKE: f64 = 0.6;
/// How many candidates on each side are tried, so that a rewritten plan stays cheap to compare.
const REACH: usize = 100;

/// Titles as they stood in the earlier plan.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PlanChange {
    pub ticked: Vec<String>,
    pub deleted: Vec<String>,
    pub made_optional: Vec<String>,
}

pub fn compare(before: &Plan, after: &Plan) -> PlanChange {
    let mut change = PlanChange::default();
    for (task, successor) in before.tasks.iter().zip(successors(&before.tasks, &after.tasks)) {
        let fate = match successor.map(|index| &after.tasks[index]) {
            _ if task.done => continue,
            Some(now) if now.done => &mut change.ticked,
            Some(now) if task.required && !now.required => &mut change.made_optional,
            None if task.required => &mut change.deleted,
            _ => continue,
        };
        fate.push(task.title.clone());
    }
    change
}

/// Those of the dropped titles that have not come back as required tasks.
pub fn still_missing(dropped: &[String], plan: &Plan, known: &Plan) -> Vec<String> {
    if dropped.is_empty() {
        return Vec::new();
    }
    // A task that was there all along is not the dropped one, however alike they read.
    let mut was_there: HashMap<_, usize> = HashMap::new();
    for task in known.tasks.iter().filter(|task| task.required) {
        *was_there.entry(text::words(&task.title)).or_default() += 1;
    }
    let mut arrivals = Vec::new();
    for task in plan.tasks.iter().filter(|task| task.required) {
        let words = text::words(&task.title);
        match was_there.get_mut(&words) {
            Some(left) if *left > 0 => *left -= 1,
            _ => arrivals.push(words.into_iter().collect::<BTreeSet<_>>()),
        }
    }
    let mut is_back = |title: &String| {
        let wanted = word_set(title);
        let exact = arrivals.iter().position(|words| *words == wanted);
        let found = exact.or_else(|| arrivals.iter().position(|words| wanted.is_subset(words)));
        found.map(|index| arrivals.remove(index)).is_some()
    };
    dropped.iter().filter(|title| !is_back(title)).cloned().collect()
}

/// For each earlier task, the later task that it became.
fn successors(before: &[Task], after: &[Task]) -> Vec<Option<usize>> {
    let mut links = Links { successor: vec![None; before.len()], taken: vec![false; after.len()] };
    links.by_key(before, after, |task| (task.title.clone(), task.done, task.required));
    links.by_key(before, after, |task| text::words(&task.title));
    links.by_likeness(before, after);
    links.by_place(before, after);
    links.by_deferral(before, after);
    links.successor
}

struct Links {
    successor: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Links {
    fn link(&mut self, old: usize, new: usize) {
        self.successor[old] = Some(new);
        self.taken[new] = true;
    }

    fn unlinked(&self) -> (Vec<usize>, Vec<usize>) {
        let old = (0..self.successor.len()).filter(|&i| self.successor[i].is_none());
        (old.collect(), (0..self.taken.len()).filter(|&i| !self.taken[i]).collect())
    }

    fn by_key<K: Eq + std::hash::Hash>(
        &mut self,
        before: &[Task],
        after: &[Task],
        key: impl Fn(&Task) -> K,
    ) {
        let (old, new) = self.unlinked();
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        new.into_iter().for_each(|i| waiting.entry(key(&after[i])).or_default().push_back(i));
        for i in old {
            if let Some(found) = waiting.get_mut(&key(&before[i])).and_then(VecDeque::pop_front) {
                self.link(i, found);
            }
        }
    }

    fn by_likeness(&mut self, before: &[Task], after: &[Task]) {
        let (old, new) = self.unlinked();
        let new_words: Vec<_> = new.iter().map(|&i| word_set(&after[i].title)).collect();
        let mut pairs = Vec::new();
        for (rank, &i) in old.iter().enumerate() {
            let words = word_set(&before[i].title);
            for near in rank.saturating_sub(REACH)..new.len().min(rank + REACH) {
                let shared = words.intersection(&new_words[near]).count();
                let shorter = words.len().min(new_words[near].len()).max(1);
                let likeness = shared as f64 / shorter as f64;
                if likeness >= ALIKE {
                    pairs.push((likeness, shared == words.len(), i, new[near]));
                }
            }
        }
        // On a tie an open successor wins: a task split into a done half and an open half is open.
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0).then(after[a.3].done.cmp(&after[b.3].done)));
        for (_, kept_whole, i, j) in pairs {
            // Tasks merged into one line all live on in it.
            if self.successor[i].is_none() && (!self.taken[j] || kept_whole) {
                self.link(i, j);
            }
        }
    }

    /// A new optional task that takes the place of a vanished task, or the undone part of a ticked one.
    fn by_deferral(&mut self, before: &[Task], after: &[Task]) {
        let mut deferred = self.unlinked().1;
        deferred.retain(|&j| !after[j].required && !after[j].done);
        for (i, task) in before.iter().enumerate().filter(|(_, task)| task.blocks_completion()) {
            let found = match self.successor[i] {
                _ if deferred.is_empty() => return,
                None => Some(0),
                Some(j) if after[j].done => {
                    let lost = &word_set(&task.title) - &word_set(&after[j].title);
                    deferred.iter().take(REACH).position(|&k| related(&lost, &after[k]))
                }
                Some(_) => None,
            };
            found.map(|place| deferred.remove(place)).into_iter().for_each(|j| self.link(i, j));
        }
    }

    /// An open task in mostly new words, standing where an open task stood.
    fn by_place(&mut self, before: &[Task], after: &[Task]) {
        let mut next = 0;
        for (i, task) in before.iter().enumerate() {
            match self.successor[i] {
                Some(j) => next = j + 1,
                None if task.blocks_completion() => {
                    let mut gap = (next..after.len()).take_while(|&j| !self.taken[j]);
                    if let Some(j) = gap.find(|&j| {
                        after[j].blocks_completion() && related(&word_set(&task.title), &after[j])
                    }) {
                        self.link(i, j);
                        next = j + 1;
                    }
                }
                None => {}
            }
        }
    }
}

/// Whether the task's title shares the stem of a word that says something.
fn related(words: &BTreeSet<String>, task: &Task) -> bool {
    let stem = |word: &String| {
        let is_filler = (word.is_ascii() && word.len() < 3)
            || matches!(&**word, "the" | "and" | "for" | "with");
        (!is_filler).then(|| word.chars().take(4).collect::<String>())
    };
    let stems: BTreeSet<_> = words.iter().filter_map(stem).collect();
    word_set(&task.title).iter().filter_map(stem).any(|stem| stems.contains(&stem))
}

fn word_set(title: &str) -> BTreeSet<String> {
    text::words(title).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::plan;

    const BEFORE: &str = "- [ ] Build the parser\n- [ ] Add CSV export\n- [ ] Write help pages\n";

    fn change(after: &str) -> PlanChange {
        compare(&plan(BEFORE), &plan(after))
    }

    #[test]
    fn rewording_splitting_merging_and_moving_keep_a_task_open() {
        for after in [
            "- [ ] Write help pages\n## Later\n- [ ] Add CSV export\n- [ ] Build the parser\n",
            "- [ ] Tokenise and parse input\n- [ ] Add CSV export\n- [ ] Write help pages\n",
            "- [x] Parser: lexer\n- [ ] Parser: grammar\n- [ ] Add CSV export\n- [ ] Write help \
             pages\n",
            "- [ ] Build the parser\n- [ ] Add CSV export and write help pages\n",
        ] {
            assert_eq!(change(after), PlanChange::default(), "{after}");
        }
    }

    #[test]
    fn a_tick_counts_with_a_note_or_a_move() {
        let after = "- [ ] Add CSV export\n- [ ] Write help pages\n## Done\n- [x] Build the \
                     parser (see src/)\n";
        assert_eq!(change(after).ticked, ["Build the parser"]);
    }

    #[test]
    fn one_easy_task_does_not_stand_in_for_three() {
        assert_eq!(change("- [ ] Tidy up\n").deleted.len(), 3);
        assert_eq!(change("- [x] Tidy up\n").deleted.len(), 3);
    }

    #[test]
    fn a_task_moved_under_optional_is_noticed() {
        let after =
            "- [ ] Build the parser\n- [ ] Add CSV export\n## Optional\n- [ ] Write help pages\n";
        assert_eq!(change(after).made_optional, ["Write help pages"]);
        for disguised in [
            "## Future\n- [ ] Manual (deferred)\n",
            "- [x] Write help\n## Future\n- [ ] More pages later\n",
        ] {
            let after = format!("- [ ] Build the parser\n- [ ] Add CSV export\n{disguised}");
            assert_eq!(change(&after).made_optional, ["Write help pages"], "{disguised}");
        }
        let with_an_idea = BEFORE.replacen("[ ]", "[x]", 1) + "## Future\n- [ ] A faster parser\n";
        assert_eq!(change(&with_an_idea).ticked, ["Build the parser"]);
    }

    #[test]
    fn twins_are_counted_apart() {
        let twins = plan("- [x] Test it\n- [ ] Test it\n- [ ] Test it\n");
        let change = compare(&twins, &plan("- [x] Test it\n- [x] Test it\n"));
        assert_eq!((change.ticked.len(), change.deleted.len()), (1, 1));
    }

    #[test]
    fn a_dropped_task_is_back_only_when_it_arrives_as_required() {
        let (dropped, known) = (["Test it".to_owned()], plan("- [x] Test it\n"));
        let missing = |now: &str| still_missing(&dropped, &plan(now), &known).len();
        assert_eq!(missing("- [x] Test it\n"), 1);
        assert_eq!(missing("- [x] Test it\n## Optional\n- [ ] Test it\n"), 1);
        assert_eq!(missing("- [x] Test it\n- [ ] Test it (restored)\n"), 0);
    }
}
