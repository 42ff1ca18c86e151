//! What the agent says with `CHANGED_CHECK: test or file: reason`.

use super::results::short_name;
use crate::model::settings::Gate;
use crate::model::text::pattern;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declaration {
    /// The readings of the tests or files that it names. A test's name may hold a colon or a comma.
    subjects: Vec<String>,
    pub reason: String,
}

impl Declaration {
    /// Returns `None` if there is no reason.
    pub fn parse(text: &str) -> Option<Self> {
        let ends = pattern!(r": | - |：").find_iter(text).take(3);
        let mut subjects = Vec::new();
        for (index, named) in ends.map(|end| &text[..end.start()]).enumerate() {
            // After the first colon, a comma may be part of the reason.
            let listed = if index == 0 { named.split(',').collect() } else { Vec::new() };
            let readings = [named].into_iter().chain(listed);
            subjects.extend(readings.map(|it| it.trim_matches([' ', '`', '"', '\'']).to_owned()));
        }
        subjects.retain(|subject| !subject.is_empty());
        let reason = pattern!(r": | - |：").splitn(text, 2).nth(1)?.trim().to_owned();
        (!reason.is_empty() && !subjects.is_empty()).then_some(Self { subjects, reason })
    }

    pub fn names_gate(&self, gate: &Gate) -> bool {
        self.subjects.iter().any(|subject| *subject == gate.name || *subject == gate.run)
    }

    /// Whether it names this test, or the file, class or group that the test's name includes.
    pub fn names_test(&self, test: &str) -> bool {
        let bare = pattern!(r"\[.*\]$| #[0-9]+$").replace(test, "");
        // A folder is too wide, so a match must reach at least to the end of the file's name.
        let file_length = test.split_once("::").map_or(1, |(file, _)| segments(file).len());
        self.subjects.iter().any(|subject| {
            let wanted = segments(subject);
            let is_in = |name: &str| {
                let all = segments(name);
                (file_length.max(1)..=all.len()).any(|end| all[..end].ends_with(&wanted))
            };
            // For a runner that does not name files, the agent may put the file before the name.
            let is_longer = subject.ends_with(&format!("::{bare}"));
            !wanted.is_empty() && (is_in(test) || is_in(&bare) || is_longer)
        })
    }

    pub fn names_file(&self, path: &str) -> bool {
        self.subjects.iter().map(|subject| subject.replace('\\', "/")).any(|subject| {
            let subject = subject.trim_start_matches("./");
            path == subject || path.ends_with(&format!("/{subject}"))
        })
    }

    /// Whether it names a test that this source holds.
    pub fn is_about(&self, source: &str) -> bool {
        self.subjects.iter().any(|subject| is_in_source(subject, source))
    }
}

fn segments(name: &str) -> Vec<&str> {
    pattern!(r"::| > | › |[/\\.]").split(name).filter(|segment| !segment.is_empty()).collect()
}

/// Whether the test's own lines are the same in both sources: the line that has its name, and those
/// that are indented under it.
pub fn has_same_body(test: &str, old: &str, new: &str) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let body = |source: &str| {
        let mut lines = source.lines().filter(|line| !line.trim().is_empty());
        let first = lines.find(|line| is_in_source(test, line))?;
        let inner = lines
            .take_while(|line| indent(line) > indent(first) || line.trim_start().starts_with(')'));
        Some([first].into_iter().chain(inner).collect::<String>())
    };
    body(old).is_some_and(|old| Some(old) == body(new))
}

/// Whether the test's name stands in the source as a whole word.
pub fn is_in_source(test: &str, source: &str) -> bool {
    let name = short_name(test).split('/').next().unwrap_or_default();
    let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
    !name.is_empty()
        && source.match_indices(name).any(|(at, _)| {
            !source[..at].ends_with(is_in_a_word)
                && !source[at + name.len()..].starts_with(is_in_a_word)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(declared: &str, test: &str) -> bool {
        Declaration::parse(&format!("{declared}: why")).unwrap().names_test(test)
    }

    #[test]
    fn a_test_is_named_by_whole_parts_of_its_name() {
        let test = "tests/test_shop.py::TestCart::test_label[usd]";
        for declared in ["test_label", "`TestCart.test_label`", "a, test_shop.py", test] {
            assert!(names(declared, test), "{declared}");
        }
        for declared in ["label", "tests", "test_label[eur]", "test_cart.py::test_label"] {
            assert!(!names(declared, test), "{declared}");
        }
        assert!(names("total: two items", "cart > total: two items"));
        assert!(names("src/lib.rs::tests::total", "tests::total"));
    }

    #[test]
    fn a_declaration_needs_a_reason() {
        assert_eq!(["test_a", "test_a: ", ": why"].map(Declaration::parse), [None, None, None]);
    }
}
