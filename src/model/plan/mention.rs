//! Finds the task that an agent names, in whatever way it quotes the id or the title.

use super::Task;
use crate::model::text;

/// The share of a title's words that a loose mention must have.
const MIN_SHARED: f32 = 0.6;

/// Returns `None` unless one of the `candidates` fits clearly best.
pub fn mentioned<'a>(mention: &str, candidates: &[&'a Task]) -> Option<&'a Task> {
    let words = text::words(mention);
    let bare = match &words[..] {
        [first, rest @ ..] if matches!(&**first, "task" | "story") => rest,
        all => all,
    };
    let fit = |task: &Task| {
        let (id, title) = (text::words(&task.id), text::words(&task.title));
        if title == words || title == bare || [&id[..], &title].concat() == bare {
            return 3.0;
        }
        if id == bare || (task.id.parse::<usize>().is_err() && bare.starts_with(&id)) {
            return 2.0;
        }
        let shared = title.iter().filter(|word| words.contains(word)).count() as f32;
        if shared < MIN_SHARED * title.len().min(words.len()).max(1) as f32 {
            return 0.0;
        }
        shared / title.len().max(words.len()) as f32
    };
    let mut fits: Vec<_> = candidates.iter().map(|task| (fit(task), *task)).collect();
    fits.sort_by(|a, b| b.0.total_cmp(&a.0));
    match fits[..] {
        [(best, task), (second, other), ..] if best == second && task.title != other.title => None,
        [(best, task), ..] if best > 0.0 => Some(task),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_found_by_its_id_or_by_most_of_its_title() {
        let plan =
            crate::testing::plan("- [ ] Parse the log\n- [ ] Parse the dates\n- [ ] T007 Help\n");
        let tasks: Vec<_> = plan.tasks.iter().collect();
        for (mention, id) in [
            ("`parse the dates`.", Some("2")),
            ("Task #2", Some("2")),
            ("2. Parse the dates", Some("2")),
            ("t007: the help pages", Some("T007")),
            ("the log parser, Parse log", Some("1")),
            ("Parse the", None),
            ("Colours", None),
            ("", None),
        ] {
            assert_eq!(mentioned(mention, &tasks).map(|task| &*task.id), id, "{mention}");
        }
    }
}
