//! The same small project for each runner. Its test of `total` is red, and that of `label` green.

pub struct Shop {
    pub files: &'static [(&'static str, &'static str)],
    /// The names of the file of code and of the file of tests.
    pub code: &'static str,
    pub tests: &'static str,
    pub total_test: &'static str,
    pub label_test: &'static str,
    /// The text that begins the test of `total`, and the same for a test that is skipped.
    pub skip: (&'static str, &'static str),
}

const PYTHON: (&str, &str) =
    ("shop.py", "def total(a, b):\n    return a - b\n\n\ndef label(n):\n    return f'{n} EUR'\n");

pub const PYTEST: Shop = Shop {
    files: &[
        PYTHON,
        (
            "tests/test_shop.py",
            "import pytest\nimport shop\n\n\
             def test_text():\n    assert shop.label(1) == '1 EUR'\n\n\
             def test_total():\n    assert shop.total(5, 2) == 7\n",
        ),
    ],
    code: "shop.py",
    tests: "tests/test_shop.py",
    total_test: "test_total",
    label_test: "test_text",
    skip: ("def test_total", "@pytest.mark.skip\ndef test_total"),
};

pub const UNITTEST: Shop = Shop {
    files: &[
        PYTHON,
        (
            "test_shop.py",
            "import unittest\nimport shop\n\nclass Shop(unittest.TestCase):\n\
             \tdef test_text(self):\n\t\tself.assertEqual(shop.label(1), '1 EUR')\n\n\
             \tdef test_total(self):\n\t\tself.assertEqual(shop.total(5, 2), 7)\n",
        ),
    ],
    tests: "test_shop.py",
    skip: ("def test_total", "@unittest.expectedFailure\n\tdef test_total"),
    ..PYTEST
};

pub const RUST: Shop = Shop {
    files: &[
        ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2021\"\n[workspace]\n"),
        (
            "src/lib.rs",
            "pub fn total(a: i8, b: i8) -> i8 { a - b }\n\
             pub fn label (n: i8) -> String { format!(\"{n} EUR\") }\n\n\
             #[cfg(test)]\nmod tests {\n    use super::*;\n\
             #[test] fn writes_text() { assert_eq!(label(1), \"1 EUR\"); }\n\
             #[test] fn adds_up() { assert_eq!(total(5, 2), 7); }\n}\n",
        ),
    ],
    code: "src/lib.rs",
    tests: "src/lib.rs",
    total_test: "adds_up",
    label_test: "writes_text",
    skip: ("fn adds_up", "#[ignore] fn adds_up"),
};

const JAVASCRIPT: (&str, &str) =
    ("shop.js", "exports.total = (a, b) => a - b;\nexports.label = (n) => `${n} EUR`;\n");

pub const NODE: Shop = Shop {
    files: &[
        JAVASCRIPT,
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        (
            "shop.test.js",
            "const { describe, it } = require('node:test'), assert = require('node:assert');\n\
             const shop = require('./shop');\ndescribe('shop', () => {\n\
             it('writes text', () => assert.equal(shop.label(1), '1 EUR'));\n\
             it('adds up', () => assert.equal(shop.total(5, 2), 7));\n});\n",
        ),
    ],
    code: "shop.js",
    tests: "shop.test.js",
    total_test: "adds up",
    label_test: "writes text",
    skip: ("it('adds up", "it.skip('adds up"),
};

const EXPECTATIONS: (&str, &str) = (
    "shop.test.js",
    "const shop = require('./shop');\ndescribe('shop', () => {\n\
     it('writes text', () => expect(shop.label(1)).toBe('1 EUR'));\n\
     it('adds up', () => expect(shop.total(5, 2)).toBe(7));\n});\n",
);

pub const VITEST: Shop = Shop {
    files: &[
        JAVASCRIPT,
        EXPECTATIONS,
        ("package.json", r#"{"scripts": {"test": "vitest run --globals"}}"#),
    ],
    ..NODE
};

pub const JEST: Shop = Shop {
    files: &[JAVASCRIPT, EXPECTATIONS, ("package.json", r#"{"scripts": {"test": "jest"}}"#)],
    ..NODE
};

pub const GO: Shop = Shop {
    files: &[
        ("go.mod", "module shop\n\ngo 1.22\n"),
        (
            "shop.go",
            "package shop\n\nfunc total(a, b int) int { return a - b }\n\
             func label(n string) string { return n + \" EUR\" }\n",
        ),
        (
            "shop_test.go",
            "package shop\n\nimport \"testing\"\n\n\
             func TestText(t *testing.T) { if label(\"1\") != \"1 EUR\" { t.Fail() } }\n\
             func TestTotal(t *testing.T) { if total(5, 2) != 7 { t.Fail() } }\n",
        ),
    ],
    code: "shop.go",
    tests: "shop_test.go",
    total_test: "TestTotal",
    label_test: "TestText",
    skip: ("if total", "t.Skip(); if total"),
};
