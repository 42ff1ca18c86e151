//! A forgiving view of JSON that parses only what is asked for.
//!
//! A field of a new shape must cost us that field and not the event, and a huge tool result must
//! not be copied to learn that it is one.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// More than any real event has; the rest of a larger object or list is skipped.
const MAX_ITEMS: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct Json<'a>(Option<&'a RawValue>);

/// The fields of an object, or the elements of a list under empty names.
#[derive(Default)]
pub struct Items<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Items<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::Deserializer::from_str(text).deserialize_any(ItemsVisitor).ok()
    }

    pub fn get(&self, name: &str) -> Json<'a> {
        Json(self.0.iter().find(|(key, _)| key == name).map(|(_, value)| *value))
    }

    /// The text of a field, or an empty string if it has none.
    pub fn string(&self, name: &str) -> String {
        self.get(name).text().unwrap_or_default()
    }

    pub fn named(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(name, value)| (&**name, Json(Some(value))))
    }
}

impl<'a> Json<'a> {
    pub fn items(self) -> Items<'a> {
        self.0.and_then(|raw| Items::parse(raw.get())).unwrap_or_default()
    }

    pub fn get(self, name: &str) -> Self {
        self.items().get(name)
    }

    pub fn list(self) -> impl Iterator<Item = Self> {
        self.items().0.into_iter().map(|(_, value)| Self(Some(value)))
    }

    /// The fields of each element of a list.
    pub fn objects(self) -> impl Iterator<Item = Items<'a>> {
        self.list().map(Self::items)
    }

    /// Half a surrogate pair, as JavaScript leaves when it cuts a string, does not lose the text.
    pub fn text(self) -> Option<String> {
        let raw = self.0.map(RawValue::get).filter(|raw| raw.starts_with('"'))?;
        serde_json::Deserializer::from_str(raw).deserialize_bytes(TextVisitor).ok()
    }

    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    /// An object, as JSON text.
    pub fn object(self) -> Option<String> {
        Some(self.raw()).filter(|raw| raw.starts_with('{')).map(str::to_owned)
    }

    pub fn is(self, text: &str) -> bool {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(text)
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn number(self) -> Option<f64> {
        self.0?.get().parse().ok().filter(|number: &f64| number.is_finite())
    }
}

struct ItemsVisitor;

impl<'a> Visitor<'a> for ItemsVisitor {
    type Value = Items<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Items<'a>, M::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        let mut items = Vec::new();
        while let Some((Name(name), value)) = map.next_entry()? {
            if items.len() < MAX_ITEMS {
                items.push((name, value));
            }
        }
        Ok(Items(items))
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut list: S) -> Result<Items<'a>, S::Error> {
        let mut items = Vec::new();
        while let Some(value) = list.next_element()? {
            if items.len() < MAX_ITEMS {
                items.push((Cow::Borrowed(""), value));
            }
        }
        Ok(Items(items))
    }
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// Decodes a line that may be a JSON object. Invalid bytes are dropped, so the line never grows.
pub fn object_text(line: &[u8]) -> Cow<'_, str> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return "".into();
    }
    str::from_utf8(line)
        .map_or_else(|_| line.utf8_chunks().map(|chunk| chunk.valid()).collect(), Into::into)
}
