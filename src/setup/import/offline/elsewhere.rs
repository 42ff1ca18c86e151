//! Compares each open task with what the document says elsewhere: that work is built, or put off.
//!
//! To tick or drop a task wrongly loses its work. So only a line with the same words does
//! that, and a line that merely resembles the task adds a warning for the agent.

use std::collections::HashSet;

use crate::model::text;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::terms::{Terms, resembles_any, shared, terms};
use crate::setup::import::tree::Section;

/// Comparing more tasks, or more lines, than this would take too long.
const MAX_TO_COMPARE: usize = 300;
/// A longer task is judged by this many of its lines.
const MAX_LINES_OF_A_TASK: usize = 40;
const MIN_LINES_MOSTLY_BUILT: usize = 6;
const MAX_TERMS_OF_A_NAME: usize = 10;
const MAX_NAMED: usize = 6;
const LOOK_FIRST: &str = "The requirements show some work as done, and this may be part of it. \
    Look at what exists, and build only what is missing";

fn open(tasks: &mut [DraftTask]) -> impl Iterator<Item = &mut DraftTask> {
    tasks.iter_mut().filter(|task| !task.done && !task.optional).take(MAX_TO_COMPARE)
}

/// Ticks a task that the document ticks in another place, and marks one that may be built.
pub fn compare_with_built_work(
    document: &Section,
    open_boxes: &HashSet<&str>,
    tasks: &mut [DraftTask],
) {
    let mut lines = Vec::new();
    finished_lines(document, false, &mut lines);
    let finished_titles: HashSet<_> =
        lines.iter().copied().filter(|it| text::words(it).len() > 1).collect();
    let finished: Vec<Terms> = lines.into_iter().take(MAX_TO_COMPARE).map(terms).collect();
    let status =
        text::pattern!(r"^\P{L}*(?i-u:status:[ -~]*\b(?:implemented|delivered|shipped|built)\b)");
    let is_said_to_be_built = document
        .all()
        .iter()
        .take(3)
        .flat_map(|it| it.lines())
        .any(|it| status.is_match(it) && !is_a_denial(it));
    if finished.is_empty() && !is_said_to_be_built {
        return;
    }
    let is_like_built_work = |line: &String| resembles_any(&terms(line), &finished);
    // Where most boxes are ticked, the sections without marks describe that work too.
    let is_mostly_built = is_said_to_be_built
        || finished.len() >= MIN_LINES_MOSTLY_BUILT && finished.len() >= open_boxes.len();
    for task in open(tasks).filter(|task| !open_boxes.contains(&*task.title)) {
        let criteria = &task.criteria[..task.criteria.len().min(MAX_LINES_OF_A_TASK)];
        let is_half_like_built_work = || {
            let alike = criteria.iter().filter(|it| is_like_built_work(it)).count();
            alike > 0 && 2 * alike >= criteria.len()
        };
        if criteria.is_empty() && finished_titles.contains(&*task.title) {
            task.done = true;
        } else if is_mostly_built || is_like_built_work(&task.title) || is_half_like_built_work() {
            task.criteria.push(LOOK_FIRST.to_owned());
        }
    }
}

/// The items that the author has marked as open, which nothing else can tick.
pub fn open_boxes(document: &Section) -> HashSet<&str> {
    let items = document.all().into_iter().flat_map(Section::items);
    items.filter(|it| it.has_box && !it.done).map(|it| &*it.text).collect()
}

fn finished_lines<'a>(section: &'a Section, is_finished: bool, lines: &mut Vec<&'a str>) {
    let is_finished = is_finished || section.done;
    // Authors also use a check mark as the bullet of a criterion.
    let lists_criteria =
        text::pattern!(r"(?i-u:criteria|success|validation)|验收").is_match(&section.title);
    let done =
        section.items().filter(|it| is_finished || (it.done && (it.has_box || !lists_criteria)));
    lines.extend(done.map(|it| &*it.text));
    section.children.iter().for_each(|child| finished_lines(child, is_finished, lines));
}

/// Warns of the parts of a task that the document puts off in another place. `due` are the lines of
/// the release that is due, and there is no warning of what they name.
pub fn compare_with_later_work(draft: &mut Draft, due: &[Terms]) {
    make_ruled_out_tasks_optional(draft);
    let put_off = draft.tasks.iter().filter(|task| task.optional && !task.done).map(|it| &it.title);
    let later: Vec<(String, Terms)> = put_off
        .chain(&draft.out_of_scope)
        .map(|line| {
            let name = name_in(line);
            let own = terms(&name);
            (name, own)
        })
        .filter(|(_, own)| (2..=MAX_TERMS_OF_A_NAME).contains(&own.len()))
        .filter(|(_, own)| !due.iter().any(|line| 3 * shared(own, line) >= 2 * own.len()))
        .take(MAX_TO_COMPARE)
        .collect();
    if later.is_empty() {
        return;
    }
    for task in open(&mut draft.tasks) {
        let lines = [&task.title].into_iter().chain(&task.criteria);
        let lines: Vec<_> =
            lines.flat_map(|it| it.split("; ")).take(MAX_LINES_OF_A_TASK).map(terms).collect();
        let is_in_the_task = |own: &Terms| {
            lines
                .iter()
                .map(|line| shared(own, line))
                .any(|count| count > 1 && 3 * count >= 2 * own.len())
        };
        let mut named: Vec<_> = later
            .iter()
            .filter(|(_, own)| is_in_the_task(own))
            .map(|(name, _)| format!("\"{name}\""))
            .collect();
        named.dedup();
        if !named.is_empty() {
            named.truncate(MAX_NAMED);
            task.criteria.push(format!(
                "Leave out any part of this that the requirements put off or rule out. See what they say of {}",
                named.join(", ")
            ));
        }
    }
}

/// A roadmap may list, as a later step, what the scope rules out.
fn make_ruled_out_tasks_optional(draft: &mut Draft) {
    let ruled_out = draft.out_of_scope.iter().take(MAX_TO_COMPARE);
    let ruled_out: Vec<_> = ruled_out.map(|line| terms(line)).collect();
    let mut titles = Vec::new();
    for task in open(&mut draft.tasks).filter(|task| task.criteria.is_empty()) {
        let own = terms(&task.title);
        let is_the_same = |line: &Terms| line.len() > 1 && *line == own;
        task.optional = !is_a_denial(&task.title) && ruled_out.iter().any(is_the_same);
        if task.optional {
            titles.push(task.title.clone());
        }
    }
    titles.iter().for_each(|title| draft.leave_out(title, Reason::PutOff));
}

fn is_a_denial(line: &str) -> bool {
    text::pattern!(r"(?i-u:\b(?:no|not|never|without|remove)\b)|不|无").is_match(line)
}

/// The line up to its explanation.
fn name_in(line: &str) -> String {
    let name =
        text::pattern!(r" ?[(（]| [-–—]+ |: |：").split(line).find(|it| text::words(it).len() > 1);
    text::one_line(
        name.unwrap_or_default()
            .trim_start_matches(|c: char| !c.is_alphanumeric() && !c.is_ascii_punctuation()),
        80,
    )
}
