//! Tells tests from the code that they test.

use serde::{Deserialize, Serialize};

use crate::model::text::{self, pattern};

/// A file that was deleted, or has fewer tests that run than it had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostTests {
    pub path: String,
    pub before: usize,
    /// `None` if the file is gone.
    pub after: Option<usize>,
}

/// Any Rust file may hold tests, since unit tests live in the file that they test.
pub fn may_hold_tests(path: &str) -> bool {
    is_test_path(path) || path.ends_with(".rs")
}

/// Renaming a test file to one of these endings switches its tests off.
pub fn runs_as_code(path: &str) -> bool {
    ![".txt", ".bak", ".old", ".md", ".disabled", ".skip", ".off"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// Counts the tests that a source file declares and does not mark as skipped.
pub fn count_tests(source: &str) -> usize {
    let declared = pattern!(
        r#"(?m-u)^\s*(?:#\[(?:\w+::)?test\b|(?:async )?def test|func Test|(?:it|test)(?:\.(?:each|only|concurrent))?\s*[("'`]|@(?:Parameterized)?Test\b|@test |\[(?:Fact|Theory|Test|TestMethod)\b)"#
    );
    let skipped = pattern!(
        r"(?m-u)^\s*(?:#\[ignore\b|@(?:pytest\.mark|unittest)\.(?:skip|xfail)|@Disabled\b|@Ignore\b|t\.Skip)"
    );
    declared.find_iter(source).count().saturating_sub(skipped.find_iter(source).count())
}

pub fn is_test_path(path: &str) -> bool {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    // Not "specs": that is where a project's requirements live.
    let test_folder = |name: &str| {
        let name = name.to_lowercase();
        matches!(&*name, "test" | "tests" | "__tests__" | "spec" | "e2e" | "testdata")
            || name.ends_with(".tests")
    };
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let endings = ["_test", "_tests", ".test", "-test", ".spec", "_spec", "Test", "Tests"];
    folders.split('/').any(test_folder)
        || stem.starts_with("test_")
        || matches!(stem, "test" | "tests" | "conftest")
        || endings.iter().any(|ending| stem.ends_with(ending))
}

pub fn is_about_tests(task: &str) -> bool {
    const WORDS: &str = "test tests testing tested coverage spec specs e2e pytest jest vitest junit \
                         rspec unittest tdd";
    let is_test_word =
        |word: &String| word.starts_with("test_") || WORDS.split(' ').any(|known| known == word);
    text::words(task).iter().any(is_test_word)
        || ["测试", "測試", "テスト", "테스트", "тест"].iter().any(|word| task.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_files_are_known_in_each_stack() {
        for path in [
            "tests/a.rs",
            "a/b_test.go",
            "src/a.test.ts",
            "test_a.py",
            "App.Tests/A.cs",
            "src/ApiTest.java",
        ] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/latest.rs", "contest/a.py", "specs/requirements.md", "src/attestation.go"]
        {
            assert!(!is_test_path(path), "{path}");
        }
    }

    #[test]
    fn tests_are_counted_in_each_language_unless_skipped() {
        let source =
            "#[test]\n#[rt::test]\ndef test_a():\nfunc TestA(t) {\n  it('a', f)\n  @Test\n[Fact]\n";
        assert_eq!(count_tests(source), 7);
        let source =
            "@pytest.mark.skip\ndef test_a():\n# def test_b():\nit.skip('a', f)\nitem('a')";
        assert_eq!(count_tests(source), 0);
    }

    #[test]
    fn only_whole_words_make_a_task_about_tests() {
        assert!(is_about_tests("Raise coverage to 80%") && is_about_tests("编写单元测试"));
        assert!(!is_about_tests("Show the latest contest"));
    }
}
