//! The trailers of Ralph's commits, from which any clone can tell which stories a branch has finished.

use super::markup::inert;
use crate::model::plan::TaskRef;
use crate::model::text::{self, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trailer {
    Done,
    Reverted,
}

impl Trailer {
    /// One line for each story. An id that could be misread is the agent's, and gets none.
    pub fn lines(self, stories: &[TaskRef]) -> String {
        let key = match self {
            Self::Done => "Ralph-Done",
            Self::Reverted => "Ralph-Reverted",
        };
        let named = stories.iter().filter(|story| pattern!(r"^[a-z0-9-]+$").is_match(&story.id));
        named.map(|story| format!("{key}: {} {}\n", story.id, inert(&story.title))).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FinishedStory {
    pub id: String,
    pub title: String,
    pub commit: String,
    /// False if the agent said that the story needs no change.
    pub changed_files: bool,
}

/// `commits` are oldest first, each with its id, its message, and whether it changed a file.
pub fn finished_stories(commits: &[(String, String, bool)]) -> Vec<FinishedStory> {
    let mut finished = Vec::<FinishedStory>::new();
    for (commit, message, changed_files) in commits {
        // The first line may be an issue's title.
        for line in message.lines().skip(1) {
            if let Some(found) = pattern!(r"^This reverts commit ([0-9a-f]{7,})").captures(line) {
                finished.retain(|story| !story.commit.starts_with(&found[1]));
            }
            let Some(found) = pattern!(r"^Ralph-(Done|Reverted): (\S+) ?(.*)").captures(line)
            else {
                continue;
            };
            let (id, title) = (found[2].to_owned(), text::as_typed(&found[3]));
            if &found[1] == "Reverted" {
                finished.retain(|story| story.id != id);
            } else if finished.iter().all(|story| story.id != id) {
                finished.push(FinishedStory {
                    id,
                    title,
                    commit: commit.clone(),
                    changed_files: *changed_files,
                });
            }
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_story_is_finished_from_its_commit_until_its_revert() {
        let commit = |id: &str, trailer: Trailer, story: &str| {
            let story = TaskRef { id: story.to_owned(), title: "Fixes #9".to_owned() };
            (id.to_owned(), format!("Ralph-Done: 8\n\n{}", trailer.lines(&[story])), true)
        };
        let log = [
            commit("a", Trailer::Done, "1"),
            commit("b", Trailer::Done, "2"),
            commit("c", Trailer::Done, "3 x"),
            commit("d", Trailer::Reverted, "1"),
        ];
        let [only] = &finished_stories(&log)[..] else { panic!("{log:?}") };
        assert_eq!([&only.id, &only.title, &only.commit], ["2", "Fixes #9", "b"]);
        assert!(!log[0].1.contains("#9"));
        let by_hand = ("e".to_owned(), "Revert\n\nThis reverts commit abcdef0.".to_owned(), true);
        assert_eq!(finished_stories(&[commit("abcdef01", Trailer::Done, "1"), by_hand]), []);
    }
}
