//! Tasks that name a part of the document and do not quote it.
//!
//! A wrong quotation makes the agent build what nobody wants. So where the rules cannot tell what a
//! section asks for, its task has the agent read it.

use super::quote::task;
use crate::model::text;
use crate::setup::import::draft::DraftTask;

/// The plan's section for the tasks that are about the whole product.
pub const THE_WHOLE: &str = "The whole";
const ENDING: &str = "in the requirements, and build what is missing";
const DECISION: &str =
    "Decide from the requirements whether any work that seems to be put off is wanted now";

fn quoted(title: &str) -> String {
    format!("\"{}\"", text::one_line(title, 80))
}

/// The title of the task that has the agent read these sections.
pub fn title_for(sections: &[&str]) -> String {
    let quoted: Vec<_> = sections.iter().map(|it| quoted(it)).collect();
    format!("Read {} {ENDING}", quoted.join(", "))
}

/// One task for the sections with these titles. `group` is its heading in the plan.
pub fn of_sections(titles: &[&str], group: &str) -> DraftTask {
    let each = titles.iter().map(|it| quoted(it)).map(|title| {
        format!("The software does all that the section {title} of the requirements asks of it now")
    });
    let no_work = "What a section only explains, puts off or leaves to people needs no work";
    let criteria = each.chain([no_work.to_owned()]).collect();
    DraftTask { criteria, ..task(&title_for(titles), group) }
}

/// The task for a phase of a roadmap, in a plan whose other tasks come from the requirements.
pub fn of_phase(title: &str) -> DraftTask {
    let listed = format!(
        "The code, tests and documentation that {} lists exist, or later work has replaced them",
        quoted(title)
    );
    let no_work = "What the requirements leave for a later release, or to people, needs no work, \
                   even if that is the whole phase";
    DraftTask {
        criteria: vec![listed, no_work.to_owned()],
        ..task(&title_for(&[title]), "Roadmap")
    }
}

/// The task for a list of features of which only those of one `release` are wanted.
pub fn of_features(list: &str, release: &str) -> DraftTask {
    let (features, release) = (quoted(list), quoted(release));
    let criteria = vec![
        format!(
            "Each feature in {features} that {release} has, or that no later release has, works as \
             it is described there"
        ),
        format!(
            "All that {release} lists is there, and nothing that the requirements leave for later"
        ),
    ];
    DraftTask { criteria, ..task(&title_for(&[list]), THE_WHOLE) }
}

/// The task for work with these names, which the document only seems to put off.
pub fn to_decide(names: &[String]) -> Option<DraftTask> {
    let each = names.iter().map(|it| quoted(it)).map(|name| {
        format!("What this release needs of {name}, if anything, is built or has a required task")
    });
    let later =
        "What the requirements put off or leave undecided is not built, and gets no required task";
    let criteria = each.chain([later.to_owned()]).collect();
    (!names.is_empty()).then(|| DraftTask { criteria, ..task(DECISION, THE_WHOLE) })
}

/// The task for a document that the rules could not read.
pub fn of_document() -> DraftTask {
    let title = "Read the requirements, and add a task for each piece of work that they ask for";
    let criterion = "The plan has a task for all that the requirements want in this release, and none for what \
         they put off or rule out";
    DraftTask { criteria: vec![criterion.to_owned()], ..task(title, THE_WHOLE) }
}

/// Whether the task names parts of the document, and so has none of its words to compare.
pub fn only_names_sections(task: &DraftTask) -> bool {
    task.title.ends_with(ENDING) || task.title == DECISION
}
