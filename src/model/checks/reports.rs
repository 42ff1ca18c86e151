//! Reads the files in which runners report their tests.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde_json::Value;

use super::results::{TestResults, TestStatus};

/// Reads every `testcase`, wherever it stands. Returns `None` if this is not a whole JUnit file.
pub fn read_junit(xml: &str) -> Option<TestResults> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut results, mut case, mut depth) = (TestResults::default(), None, 0_usize);
    let (mut is_junit, mut is_pytest) = (false, false);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut case) {
                    ("testsuite" | "testsuites", _) => {
                        is_junit = true;
                        is_pytest |= attribute(&tag, "name") == "pytest";
                    }
                    ("testcase", _) => {
                        case = Some((case_name(&tag, is_pytest), TestStatus::Passed))
                    }
                    ("skipped", Some((_, status @ TestStatus::Passed))) => {
                        *status = TestStatus::Skipped
                    }
                    ("error", Some((_, status)))
                        if attribute(&tag, "message") == "collection failure" =>
                    {
                        *status = TestStatus::Unbuilt;
                    }
                    ("failure" | "error", Some((_, status))) => *status = TestStatus::Failed,
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                if let Some((name, status)) =
                    case.take_if(|_| tag.local_name().as_ref() == "testcase")
                {
                    results.add(&name, status);
                }
            }
            Event::Eof => return (is_junit && depth == 0).then_some(results),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let value =
        tag.try_get_attribute(name).ok().flatten().map(|found| found.value).unwrap_or_default();
    quick_xml::escape::unescape(&value).map_or(value.to_string(), String::from)
}

fn case_name(tag: &BytesStart, is_pytest: bool) -> String {
    let (class, name) = (attribute(tag, "classname"), attribute(tag, "name"));
    match (class.is_empty(), is_pytest) {
        (true, true) => pytest_path(&name),
        (false, true) => format!("{}::{name}", pytest_path(&class)),
        (true, false) => name,
        (false, false) => format!("{class}::{name}"),
    }
}

/// Turns `tests.test_shop.TestCart` back into `tests/test_shop.py::TestCart`, as pytest prints it.
fn pytest_path(dotted: &str) -> String {
    let parts: Vec<_> = dotted.split('.').collect();
    let file = parts.iter().rposition(|part| !part.starts_with(char::is_uppercase)).unwrap_or(0);
    let classes: String = parts[file + 1..].iter().map(|class| format!("::{class}")).collect();
    format!("{}.py{classes}", parts[..=file].join("/"))
}

/// Reads the JSON that jest and vitest write. `root` is taken off the files' paths.
pub fn read_jest_json(json: &str, root: &str) -> Option<TestResults> {
    let report: Value = serde_json::from_str(json).ok()?;
    let (mut results, root) = (TestResults::default(), root.replace('\\', "/") + "/");
    for suite in report["testResults"].as_array()? {
        let path = suite["name"].as_str()?.replace('\\', "/");
        let file = path.strip_prefix(&root).unwrap_or(&path);
        let tests = suite["assertionResults"].as_array()?;
        if suite["status"] == "failed" && tests.iter().all(|test| test["status"] != "failed") {
            results.add(file, TestStatus::Unbuilt);
        }
        for test in tests {
            let groups = test["ancestorTitles"].as_array().into_iter().flatten();
            let titles: Vec<_> = groups.chain([&test["title"]]).filter_map(Value::as_str).collect();
            let status = match test["status"].as_str() {
                Some("passed") => TestStatus::Passed,
                Some("failed") => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            results.add(&format!("{file}::{}", titles.join(" > ")), status);
        }
    }
    Some(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junit_cases_are_read_inside_and_outside_a_suite() {
        let xml = r#"<testsuites><testcase name="a &amp; b"/><testsuite name="pytest">
            <testcase classname="tests.test_x.TestY" name="z"><skipped/></testcase>
            <testcase classname="" name="tests.test_w"><error message="collection failure"/></testcase>
            </testsuite></testsuites>"#;
        let expected = [
            ("a & b", TestStatus::Passed),
            ("tests/test_w.py", TestStatus::Unbuilt),
            ("tests/test_x.py::TestY::z", TestStatus::Skipped),
        ];
        assert_eq!(read_junit(xml).unwrap().tests, expected.map(|(a, b)| (a.to_owned(), b)).into());
    }

    #[test]
    fn a_report_that_was_cut_off_is_no_report() {
        for xml in ["<testsuite><testcase name='a'/>", "<html/>", ""] {
            assert_eq!(read_junit(xml), None, "{xml}");
        }
    }
}
