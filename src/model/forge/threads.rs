//! Reads conversations: which review comments wait for a reply, and which questions have an answer.
//! Every comment here is by Ralph or by someone with write access.

use std::collections::HashSet;

use super::items::{Check, CheckState, Comment, Review};
use super::markup::Marker;
use crate::model::text;

/// The id of a story that mends failed checks is this, and the start of their commit's id.
pub(super) const CHECKS: &str = "checks-";

/// Something on the pull request that calls for work.
#[derive(Debug, Clone, Default)]
pub struct Feedback {
    /// The id of its story.
    pub id: String,
    pub title: String,
    pub text: String,
    /// The address of the comment to reply to. Failed checks have none.
    pub url: Option<String>,
    /// For a comment on a line: the first comment of its thread.
    pub thread: Option<u64>,
}

impl Feedback {
    /// All the failed checks of a commit are one story, since they often have one cause.
    pub fn of_checks(commit: &str, checks: &[Check]) -> Option<Self> {
        let failed: Vec<_> =
            checks.iter().filter(|check| check.state == CheckState::Failed).collect();
        let names = text::list(failed.iter().map(|check| &check.name), 5);
        (!failed.is_empty()).then(|| Self {
            id: format!("{CHECKS}{commit:.7}"),
            title: format!("Mend the failed checks: {names}"),
            text: failed
                .iter()
                .map(|check| format!("{} failed. {}\n", check.name, check.details))
                .collect(),
            ..Self::default()
        })
    }

    pub fn reply_marker(&self) -> Marker {
        Marker::new("reply", &self.id)
    }
}

/// Returns the reviews and the review comments that have had no reply. `conversation` holds the
/// pull request's other comments, where Ralph replies if it cannot do so in a thread.
pub fn unanswered(review: &Review, conversation: &[Comment]) -> Vec<Feedback> {
    let all = review.threads.iter().flat_map(|thread| &thread.comments).chain(conversation);
    let markers = all.filter_map(|comment| Marker::of(&comment.body));
    let replied: HashSet<_> = markers.filter(|it| it.kind == "reply").map(|it| it.value).collect();
    let mut feedback = Vec::new();
    for summary in &review.summaries {
        let id = format!("review-{}", summary.id);
        if !replied.contains(&id) && !summary.body.trim().is_empty() {
            let title = format!("Act on the review by {}", summary.author);
            feedback.push(Feedback {
                id,
                title,
                text: summary.body.clone(),
                url: Some(summary.url.clone()),
                thread: None,
            });
        }
    }
    let id_of = |comment: &Comment| format!("comment-{}", comment.id);
    for thread in &review.threads {
        let by_people = thread.comments.iter().rev().filter(|it| Marker::of(&it.body).is_none());
        let waiting: Vec<_> = by_people.take_while(|it| !replied.contains(&id_of(it))).collect();
        let Some(last) = waiting.first() else { continue };
        // Where a second person has spoken, the comment has had its reply.
        if waiting.iter().all(|comment| comment.author == last.author) {
            feedback.push(Feedback {
                id: id_of(last),
                title: format!("Act on the review comment on {}", thread.place),
                text: format!(
                    "{}\n\nThe lines that this is about:\n{}",
                    transcript(&thread.comments),
                    text::cut_middle(&thread.diff, 2000)
                ),
                url: Some(last.url.clone()),
                thread: Some(thread.id),
            });
        }
    }
    feedback
}

/// The comments as the agent reads them.
pub(super) fn transcript(comments: &[Comment]) -> String {
    let entry = |comment: &Comment| match Marker::of(&comment.body) {
        Some(marker) => {
            format!("Ralph wrote:{}", comment.body.replacen(&marker.to_string(), "", 1))
        }
        None => format!("{} wrote:\n{}", comment.author, comment.body),
    };
    comments.iter().map(entry).collect::<Vec<_>>().join("\n\n")
}

/// Returns the marker of the last question that Ralph posted about a story, and the answer: all
/// that people have written since.
pub fn latest_question(comments: &[Comment], story: &str) -> Option<(Marker, Option<String>)> {
    let mut since = Vec::new();
    for comment in comments.iter().rev() {
        match Marker::of(&comment.body) {
            None => since.insert(0, comment.body.trim()),
            Some(marker)
                if marker.kind == "question" && marker.value.split(' ').next() == Some(story) =>
            {
                return Some((marker, (!since.is_empty()).then(|| since.join("\n\n"))));
            }
            Some(_) => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::forge::items::ReviewThread;

    fn comments(said: &[(&str, &str)]) -> Vec<Comment> {
        let comment = |(id, (author, body)): (u64, &(&str, &str))| Comment {
            id,
            author: (*author).to_owned(),
            body: (*body).to_owned(),
            url: String::new(),
        };
        (1..).zip(said).map(comment).collect()
    }

    #[test]
    fn a_thread_is_work_until_ralph_or_a_second_person_has_replied() {
        let waiting = |said: &[(&str, &str)]| {
            let threads =
                vec![ReviewThread { comments: comments(said), ..ReviewThread::default() }];
            text::list(
                unanswered(&Review { threads, summaries: Vec::new() }, &[]).iter().map(|it| &it.id),
                9,
            )
        };
        let (asks, reply) =
            (("ann", "Rename it"), ("ann", "<!-- ralph:reply comment-1 -->\nDone."));
        assert_eq!(waiting(&[asks]), "comment-1");
        assert_eq!(waiting(&[asks, asks]), "comment-2");
        assert_eq!(waiting(&[asks, reply]), "");
        assert_eq!(waiting(&[asks, ("bob", "No, it is fine")]), "");
        assert_eq!(waiting(&[asks, reply, asks]), "comment-3");
        // This one was written while Ralph worked on the first.
        assert_eq!(waiting(&[asks, asks, reply]), "comment-2");
    }

    #[test]
    fn only_what_follows_the_last_question_answers_it() {
        let said = [
            ("bot", "<!-- ralph:question 7 a -->"),
            ("ann", "Red"),
            ("bot", "<!-- ralph:question 7 b -->"),
            ("ann", "Large"),
        ];
        let answer = |count: usize| latest_question(&comments(&said[..count]), "7").unwrap().1;
        assert_eq!(
            [1, 2, 3, 4].map(answer),
            [None, Some("Red".to_owned()), None, Some("Large".to_owned())]
        );
        assert_eq!(latest_question(&comments(&said), "70"), None);
    }
}
