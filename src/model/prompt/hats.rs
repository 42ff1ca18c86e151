//! The part of the prompt that gives the agent its hat, and says how to hand over.

use crate::model::analysis::claim::Handover;
use crate::model::settings::Hat;

pub struct Role<'a> {
    /// `None` for an event that no hat takes.
    pub hat: Option<&'a Hat>,
    pub event: Option<&'a Handover>,
    pub refusal: Option<&'a str>,
    /// The topics that the hat may publish, spelled as the agent should write them.
    pub topics: Vec<String>,
    pub has_story: bool,
}

impl Role<'_> {
    pub(super) fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = vec![match self.hat {
            Some(hat) => format!(
                "In this loop you are the {}, and only that, whatever the files above say.{}\n<hat>\n{}\n</hat>",
                hat.name,
                if hat.read_only { " Change no file of the project." } else { "" },
                hat.instructions.trim()
            ),
            None => "No hat takes the last event, so do whatever moves the work on.".to_owned(),
        }];
        if self.has_story {
            paragraphs.push(
                "For every hat, the goal is the story that is assigned here, and no other. The \
             completion says that this story is done; Ralph then brings the next."
                    .to_owned(),
            );
        }
        paragraphs.extend(self.event.map(|Handover { topic, payload }| {
            format!("You were handed this:\n<handed topic=\"{topic}\">\n{payload}\n</handed>")
        }));
        paragraphs.extend(self.refusal.map(|refusal| format!("In the last loop, {refusal}.")));
        if !self.topics.is_empty() {
            paragraphs.push(format!(
                "As your last step, hand over by running `ralph emit TOPIC \"what the next hat \
                 needs to know\"`. You may publish only: {}. If that command cannot be run, end \
                 your final message with <event topic=\"TOPIC\">the same words</event> on a line \
                 of its own.",
                self.topics.join(", ")
            ));
        }
        paragraphs
    }
}
