//! A JSON file with the place of each value, read by keys in any spelling.

use jsonc_parser::ast::{Object, Value};

use super::{PlanError, fault};
use crate::model::text;

pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    pub fn parse(&self) -> Result<Value<'a>, PlanError> {
        let parsed = text::parse_json(self.text).map_err(|error| {
            fault(self.name, error.line, format!("this is not valid JSON ({error}). Correct it"))
        })?;
        parsed.ok_or_else(|| PlanError::Faulty {
            place: self.name.to_owned(),
            problem: "the file is empty. Write its stories, or make them with `ralph-import \
                      --stories`"
                .to_owned(),
        })
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }
}

/// `dependsOn`, `depends_on` and `Depends On` are one key.
pub fn plain(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// An object's values that are not null, by their plain keys.
pub struct Fields<'a, 'b>(Vec<(String, &'b Value<'a>)>);

impl<'a, 'b> Fields<'a, 'b> {
    pub fn of(object: &'b Object<'a>) -> Self {
        let present = object.properties.iter().filter(|p| p.value.as_null_keyword().is_none());
        Self(present.map(|property| (plain(property.name.as_str()), &property.value)).collect())
    }

    /// In the order of `keys`.
    pub fn all(&self, keys: &[&str]) -> impl Iterator<Item = &'b Value<'a>> {
        keys.iter().flat_map(|key| self.0.iter().filter(move |(name, _)| name == key)).map(|f| f.1)
    }

    pub fn text(&self, keys: &[&str]) -> Option<String> {
        self.all(keys).find_map(scalar)
    }

    /// A list's items, or one value alone.
    pub fn list(&self, keys: &[&str]) -> impl Iterator<Item = &'b Value<'a>> {
        self.all(keys).flat_map(|value| match value {
            Value::Array(array) => &array.elements[..],
            one => std::slice::from_ref(one),
        })
    }

    pub fn object(&self, keys: &[&str]) -> Option<Self> {
        self.all(keys).find_map(Value::as_object).map(Self::of)
    }

    pub fn is_set(&self, keys: &[&str]) -> bool {
        self.text(keys).is_some_and(|word| matches!(&*word.to_lowercase(), "true" | "yes" | "1"))
    }

    pub fn named(&self) -> impl Iterator<Item = (&str, &'b Value<'a>)> {
        self.0.iter().map(|(name, value)| (&**name, *value))
    }
}

/// `None` for an empty string, too.
pub fn scalar(value: &Value) -> Option<String> {
    let text = match value {
        Value::StringLit(string) => text::as_typed(&string.value).trim().to_owned(),
        Value::NumberLit(number) => number.value.to_owned(),
        Value::BooleanLit(flag) => flag.value.to_string(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

/// A value itself, or the first of these keys in an object.
pub fn scalar_or(value: &Value, keys: &[&str]) -> Option<String> {
    scalar(value).or_else(|| Fields::of(value.as_object()?).text(keys))
}
