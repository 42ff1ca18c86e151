//! Tells tests from the code that they test.

use crate::text;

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
    let named = |word: &String| {
        matches!(
            &**word,
            "test" | "tests" | "testing" | "tested" | "coverage" | "spec" | "specs" | "e2e"
        ) || matches!(
            &**word,
            "pytest" | "jest" | "vitest" | "junit" | "rspec" | "unittest" | "tdd"
        ) || word.starts_with("test_")
    };
    text::words(task).iter().any(named)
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
    fn only_whole_words_make_a_task_about_tests() {
        assert!(is_about_tests("Raise coverage to 80%") && is_about_tests("编写单元测试"));
        assert!(!is_about_tests("Show the latest contest"));
    }
}
