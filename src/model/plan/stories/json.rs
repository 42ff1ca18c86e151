//! Reads JSON with the position of each value, and matches keys in any spelling.

use jsonc_parser::ast::{Object, Value};

use super::{PlanError, error_at, error_in};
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
        text::reject_nul(self.name, self.text).map_err(PlanError::NotText)?;
        let parsed = text::parse_json(self.text).map_err(|error| {
            error_at(self.name, error.line, format!("this is not valid JSON ({error}). Correct it"))
        })?;
        let empty =
            "the file is empty. Write its stories, or make them with `ralph-import --stories`";
        parsed.ok_or_else(|| error_in(self.name, empty))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }
}

/// `dependsOn`, `depends_on` and `Depends On` are one key.
pub fn normalize(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// An object's values that are not null, by their normalized keys.
pub struct Fields<'a, 'b>(Vec<(String, &'b Value<'a>)>);

impl<'a, 'b> Fields<'a, 'b> {
    pub fn of(object: &'b Object<'a>) -> Self {
        let present = object.properties.iter().filter(|p| p.value.as_null_keyword().is_none());
        Self(present.map(|property| (normalize(property.name.as_str()), &property.value)).collect())
    }

    /// Returns the values of `keys`, in that order.
    pub fn all(&self, keys: &[&str]) -> impl Iterator<Item = &'b Value<'a>> {
        keys.iter().flat_map(|key| self.0.iter().filter(move |(name, _)| name == key)).map(|f| f.1)
    }

    pub fn text(&self, keys: &[&str]) -> Option<String> {
        self.all(keys).find_map(scalar)
    }

    /// Returns the items of the lists under `keys`. Any other value counts as a list of one.
    pub fn list(&self, keys: &[&str]) -> impl Iterator<Item = &'b Value<'a>> {
        self.all(keys).flat_map(|value| match value {
            Value::Array(array) => &array.elements[..],
            single => std::slice::from_ref(single),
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

/// Returns a string, number or boolean as text. An empty string counts as no value.
pub fn scalar(value: &Value) -> Option<String> {
    let text = match value {
        Value::StringLit(string) => text::as_typed(&string.value).trim().to_owned(),
        Value::NumberLit(number) => number.value.to_owned(),
        Value::BooleanLit(flag) => flag.value.to_string(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

/// Returns a scalar as text or, for an object, the first of `keys` that it has.
pub fn scalar_or(value: &Value, keys: &[&str]) -> Option<String> {
    scalar(value).or_else(|| Fields::of(value.as_object()?).text(keys))
}
