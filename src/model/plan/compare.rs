//! What became of each open task between two versions of a plan.
//!
//! A checklist holds no ids, so its tasks are matched by title, then by similarity, then by position.
//! Each task is compared with a bounded number of others, so the cost is linear.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::vocabulary::{Vocabulary, Word};
use super::{Plan, Task, TaskKind};
use crate::model::text;

/// The share of the shorter title's words that a rewording keeps.
const MIN_SIMILARITY: f32 = 0.6;
/// How many candidates on each side are tried, so that a rewritten plan stays cheap to compare.
const MAX_CANDIDATES: usize = 100;

/// Titles as they stood in the earlier plan.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PlanChange {
    pub ticked: Vec<String>,
    pub deleted: Vec<String>,
    pub made_optional: Vec<String>,
}

pub fn compare(before: &Plan, after: &Plan) -> PlanChange {
    compare_tasks(&before.tasks, &after.tasks)
}

fn compare_tasks(before: &[Task], after: &[Task]) -> PlanChange {
    let mut change = PlanChange::default();
    for (task, successor) in before.iter().zip(successors(before, after)) {
        let now = successor.map(|index| &after[index]);
        if let Some(now) = now.filter(|now| !now.item.steps.is_empty()) {
            let of_steps = compare_tasks(&task.item.steps, &now.item.steps);
            change.deleted.extend(of_steps.deleted);
            change
                .made_optional
                .extend(of_steps.made_optional.into_iter().filter(|_| now.required));
        }
        let titles = match now {
            _ if task.done || task.item.kind == TaskKind::Parent => continue,
            Some(now) if now.done => &mut change.ticked,
            Some(now) if task.required && !now.required => &mut change.made_optional,
            None if task.required => &mut change.deleted,
            _ => continue,
        };
        titles.push(task.title.clone());
    }
    change
}

fn required_tasks_and_steps(plan: &Plan) -> impl Iterator<Item = &Task> {
    plan.tasks
        .iter()
        .flat_map(|task| [task].into_iter().chain(&task.item.steps))
        .filter(|task| task.required)
}

/// Returns the keys that the tasks with the `closed` titles had in the earlier plan.
pub fn keys_of_closed(closed: &[String], before: &Plan, after: &Plan) -> Vec<String> {
    let mut left = HashMap::<_, usize>::new();
    closed.iter().for_each(|title| *left.entry(title).or_default() += 1);
    let is_candidate = |(_, task): &(String, &Task)| !task.done && left.contains_key(&task.title);
    let still_open: HashSet<_> = after.keyed().filter(is_candidate).map(|(key, _)| key).collect();
    let mut candidates: Vec<_> = before.keyed().filter(is_candidate).collect();
    // Of several tasks with one title, those that are no longer open come first.
    candidates.sort_by_key(|(key, _)| still_open.contains(key));
    candidates.retain(|(_, task)| match left.get_mut(&task.title) {
        Some(count @ 1..) => {
            *count -= 1;
            true
        }
        _ => false,
    });
    candidates.into_iter().map(|(key, _)| key).collect()
}

/// Returns the dropped titles that have not come back as required tasks.
pub fn still_missing(dropped: &[String], plan: &Plan, known: &Plan) -> Vec<String> {
    if dropped.is_empty() {
        return Vec::new();
    }
    // A task that was there all along is not the dropped one, however alike they read.
    let mut known_counts: HashMap<_, usize> = HashMap::new();
    for task in required_tasks_and_steps(known) {
        *known_counts.entry(text::words(&task.title)).or_default() += 1;
    }
    let (mut new_titles, mut vocabulary) = (NewTitles::default(), Vocabulary::default());
    for task in required_tasks_and_steps(plan) {
        match known_counts.get_mut(&text::words(&task.title)) {
            Some(left) if *left > 0 => *left -= 1,
            _ => new_titles.add(vocabulary.words_of(&task.title)),
        }
    }
    let mut missing = Vec::new();
    for title in dropped {
        if !new_titles.take(&vocabulary.words_of(title)) {
            missing.push(title.clone());
        }
    }
    missing
}

/// The titles that are new to a plan. Each can stand for one dropped task.
#[derive(Default)]
struct NewTitles {
    titles: Vec<Vec<Word>>,
    /// These three hold the indices into `titles` that have not been taken.
    all: BTreeSet<usize>,
    by_title: HashMap<Vec<Word>, BTreeSet<usize>>,
    by_word: HashMap<Word, BTreeSet<usize>>,
}

impl NewTitles {
    fn add(&mut self, title: Vec<Word>) {
        let index = self.titles.len();
        self.all.insert(index);
        for &word in &title {
            self.by_word.entry(word).or_default().insert(index);
        }
        self.by_title.entry(title.clone()).or_default().insert(index);
        self.titles.push(title);
    }

    /// Takes the title with exactly these words, or else a title that has them all. Returns whether
    /// there was such a title.
    fn take(&mut self, wanted: &[Word]) -> bool {
        let exact = self.by_title.get(wanted).and_then(BTreeSet::first).copied();
        let Some(index) = exact.or_else(|| self.containing(wanted)) else { return false };
        let title = &self.titles[index];
        self.all.remove(&index);
        if let Some(indices) = self.by_title.get_mut(title) {
            indices.remove(&index);
        }
        for word in title {
            if let Some(indices) = self.by_word.get_mut(word) {
                indices.remove(&index);
            }
        }
        true
    }

    /// Searches the titles that have the rarest of the words.
    fn containing(&self, wanted: &[Word]) -> Option<usize> {
        let mut candidates = &self.all;
        for word in wanted {
            let indices = self.by_word.get(word)?;
            if indices.len() < candidates.len() {
                candidates = indices;
            }
        }
        let has_all = |title: &[Word]| wanted.iter().all(|word| title.binary_search(word).is_ok());
        candidates.iter().copied().take(MAX_CANDIDATES).find(|&index| has_all(&self.titles[index]))
    }
}

/// Returns, for each earlier task, the index of the later task that it became.
pub fn successors(before: &[Task], after: &[Task]) -> Vec<Option<usize>> {
    let mut links = Links {
        successor: vec![None; before.len()],
        taken: vec![false; after.len()],
        vocabulary: Vocabulary::default(),
    };
    links.by_key(before, after, |task| (task.title.clone(), task.done, task.required));
    links.by_key(before, after, |task| text::words(&task.title));
    links.by_similarity(before, after);
    links.by_position(before, after);
    links.by_deferral(before, after);
    links.successor
}

/// An earlier and a later task with alike titles. A rewritten plan has many, so this is kept small.
struct SimilarPair {
    similarity: f32,
    old: u32,
    new: u32,
    /// The later title has every word of the earlier one.
    has_all_words: bool,
}

struct Links {
    successor: Vec<Option<usize>>,
    taken: Vec<bool>,
    vocabulary: Vocabulary,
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

    fn by_similarity(&mut self, before: &[Task], after: &[Task]) {
        let (old, new) = self.unlinked();
        let mut words_of = |task: &Task| self.vocabulary.words_of(&task.title);
        let old_words: Vec<_> = old.iter().map(|&i| words_of(&before[i])).collect();
        let new_words: Vec<_> = new.iter().map(|&j| words_of(&after[j])).collect();
        // For each word, the position of the last earlier title that had it.
        let mut last_seen = vec![usize::MAX; self.vocabulary.len()];
        let mut pairs = Vec::new();
        for (rank, words) in old_words.iter().enumerate() {
            for &word in words {
                last_seen[word] = rank;
            }
            for near in rank.saturating_sub(MAX_CANDIDATES)..new.len().min(rank + MAX_CANDIDATES) {
                let shared =
                    new_words[near].iter().filter(|&&word| last_seen[word] == rank).count();
                let shorter = words.len().min(new_words[near].len()).max(1);
                let similarity = shared as f32 / shorter as f32;
                if similarity >= MIN_SIMILARITY {
                    let (old, new) = (old[rank] as u32, new[near] as u32);
                    let has_all_words = shared == words.len();
                    pairs.push(SimilarPair { similarity, old, new, has_all_words });
                }
            }
        }
        // On a tie an open successor wins: a task split into a done half and an open half is open.
        // The bits of positive floats are in the order of their values.
        pairs.sort_unstable_by_key(|pair| {
            (Reverse(pair.similarity.to_bits()), after[pair.new as usize].done, pair.old, pair.new)
        });
        for pair in pairs {
            let (i, j) = (pair.old as usize, pair.new as usize);
            // Tasks merged into one line all live on in it.
            if self.successor[i].is_none() && (!self.taken[j] || pair.has_all_words) {
                self.link(i, j);
            }
        }
    }

    /// Links a vanished task, or the unfinished part of a ticked task, to a new optional task.
    fn by_deferral(&mut self, before: &[Task], after: &[Task]) {
        let mut deferred = VecDeque::new();
        for j in self.unlinked().1 {
            if !after[j].required && !after[j].done {
                deferred.push_back((j, self.vocabulary.stems_of(&after[j].title)));
            }
        }
        for (i, task) in before.iter().enumerate().filter(|(_, task)| task.blocks_completion()) {
            if deferred.is_empty() {
                return;
            }
            let index = match self.successor[i] {
                None => Some(0),
                Some(j) if after[j].done => {
                    let remaining = self.vocabulary.words_of(&after[j].title);
                    let mut lost = self.vocabulary.words_of(&task.title);
                    lost.retain(|word| remaining.binary_search(word).is_err());
                    let lost = self.vocabulary.stems(&lost);
                    deferred.iter().take(MAX_CANDIDATES).position(|(_, stems)| {
                        lost.iter().any(|stem| stems.binary_search(stem).is_ok())
                    })
                }
                Some(_) => None,
            };
            if let Some((j, _)) = index.and_then(|index| deferred.remove(index)) {
                self.link(i, j);
            }
        }
    }

    /// Links an open task to a heavily reworded task in the same position. The two must share the
    /// stem of a word, and no task that is linked already may lie between them.
    fn by_position(&mut self, before: &[Task], after: &[Task]) {
        let mut taken: BTreeSet<_> = (0..after.len()).filter(|&j| self.taken[j]).collect();
        let mut indices_by_stem = HashMap::<Word, BTreeSet<usize>>::new();
        for j in self.unlinked().1.into_iter().filter(|&j| after[j].blocks_completion()) {
            for stem in self.vocabulary.stems_of(&after[j].title) {
                indices_by_stem.entry(stem).or_default().insert(j);
            }
        }
        let mut next = 0;
        for (i, task) in before.iter().enumerate() {
            if let Some(j) = self.successor[i] {
                next = j + 1;
            } else if task.blocks_completion() {
                let gap = next..taken.range(next..).next().copied().unwrap_or(after.len());
                let stems = self.vocabulary.stems_of(&task.title);
                let first_related = stems
                    .iter()
                    .filter_map(|stem| indices_by_stem.get(stem)?.range(gap.clone()).next())
                    .min();
                if let Some(&j) = first_related {
                    self.link(i, j);
                    taken.insert(j);
                    next = j + 1;
                }
            }
        }
    }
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

    /// Comparing each of these tasks with every other would take hours.
    #[test]
    fn a_large_plan_can_be_rewritten_deferred_and_restored() {
        const TASKS: usize = 20_000;
        let tasks = |words: &str| -> String {
            (0..TASKS).map(|n| format!("- [ ] {}\n", words.replace('#', &n.to_string()))).collect()
        };
        let before = plan(&tasks("Translate p#"));
        let rewritten = plan(&tasks("Seite s#"));
        let deleted = compare(&before, &rewritten).deleted;
        assert_eq!(deleted.len(), TASKS);
        let deferred = plan(&format!("## Optional\n{}", tasks("Seite s#")));
        assert_eq!(compare(&before, &deferred).made_optional.len(), TASKS);

        assert_eq!(still_missing(&deleted, &rewritten, &before).len(), TASKS);
        let mut restored = plan(&tasks("Translate p# again"));
        restored.tasks.reverse();
        assert_eq!(still_missing(&deleted, &restored, &rewritten), [""; 0]);
    }

    #[test]
    fn a_reworded_task_is_found_behind_any_number_of_new_ones() {
        let new: String = (0..3 * MAX_CANDIDATES).map(|n| format!("- [ ] Chore {n}\n")).collect();
        let after =
            format!("{new}{}", BEFORE.replace("Build the parser", "Tokenise and parse input"));
        assert_eq!(change(&after), PlanChange::default());
    }

    #[test]
    fn tasks_with_the_same_title_are_counted_separately() {
        let duplicates = plan("- [x] Test it\n- [ ] Test it\n- [ ] Test it\n");
        let change = compare(&duplicates, &plan("- [x] Test it\n- [x] Test it\n"));
        assert_eq!((change.ticked.len(), change.deleted.len()), (1, 1));
    }

    #[test]
    fn a_dropped_task_is_restored_only_by_a_new_required_task() {
        let (dropped, known) = (["Test it".to_owned()], plan("- [x] Test it\n"));
        let missing = |now: &str| still_missing(&dropped, &plan(now), &known).len();
        assert_eq!(missing("- [x] Test it\n"), 1);
        assert_eq!(missing("- [x] Test it\n## Optional\n- [ ] Test it\n"), 1);
        assert_eq!(missing("- [x] Test it\n- [ ] Test it (restored)\n"), 0);
    }
}
