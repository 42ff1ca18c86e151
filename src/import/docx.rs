//! A Word document as Markdown: its headings, lists, tables and notes.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};

/// Of one part, unpacked.
const XML_BYTES: u64 = 64 << 20;

pub fn text(bytes: &[u8]) -> Result<String, String> {
    let damaged = |error: &dyn std::fmt::Display| {
        format!("this Word document is damaged ({error}). Save it again")
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let mut part = |name: &str| {
        let Ok(file) = archive.by_name(name) else { return Ok(None) };
        let mut xml = Vec::new();
        file.take(XML_BYTES).read_to_end(&mut xml).map_err(|error| damaged(&error))?;
        Ok::<_, String>(Some(crate::text::decode(&xml)))
    };
    let body = match part("word/document.xml")? {
        Some(body) => body,
        None => part("word/document2.xml")?
            .ok_or("this is an archive, but not a Word document. Save it as .docx or plain text")?,
    };
    let mut writer = Writer::default();
    for xml in [part("word/styles.xml")?, Some(body)].iter().flatten() {
        writer.read(xml).map_err(|error| damaged(&error))?;
    }
    let mut markdown = std::mem::take(&mut writer.markdown);
    for xml in [part("word/footnotes.xml")?, part("word/endnotes.xml")?].iter().flatten() {
        writer.read(xml).map_err(|error| damaged(&error))?;
    }
    if !writer.markdown.trim().is_empty() {
        markdown += &format!("\n## Footnotes\n{}", writer.markdown);
    }
    Ok(markdown.trim().to_owned() + "\n")
}

/// What a paragraph is, by its own properties or its style's.
#[derive(Debug, Clone, Copy, Default)]
struct Role {
    /// 0 is the document's title.
    heading: Option<usize>,
    list_depth: Option<usize>,
}

#[derive(Default)]
struct Writer {
    markdown: String,
    styles: HashMap<String, Role>,
    style_being_defined: Option<String>,
    /// A text box puts paragraphs inside a paragraph.
    open: Vec<(Role, String)>,
    tables_open: usize,
    rows_written: usize,
    row: Vec<String>,
    in_text: bool,
    was_list: bool,
}

impl Writer {
    fn read(&mut self, xml: &str) -> Result<(), quick_xml::Error> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        loop {
            match reader.read_event()? {
                // A second copy for old readers, tab stops, and what tracked changes have replaced.
                Event::Start(tag)
                    if matches!(
                        tag.local_name().as_ref(),
                        "Fallback" | "tabs" | "del" | "moveFrom" | "pPrChange"
                    ) =>
                {
                    reader.read_to_end(tag.name())?;
                }
                Event::Start(tag) => self.start(&tag),
                Event::End(tag) => self.end(tag.local_name().as_ref()),
                Event::Text(text) if self.in_text => self.push(&text.xml10_content()),
                Event::GeneralRef(name) if self.in_text => self.push(
                    &escape::unescape(&format!("&{};", name.xml10_content())).unwrap_or_default(),
                ),
                Event::Eof if self.open.is_empty() => return Ok(()),
                Event::Eof => {
                    return Err(
                        std::io::Error::other("it ends in the middle of a paragraph").into()
                    );
                }
                _ => {}
            }
        }
    }

    fn push(&mut self, text: &str) {
        self.open.last_mut().into_iter().for_each(|(_, paragraph)| *paragraph += text);
    }

    fn start(&mut self, tag: &BytesStart) {
        let attribute = |name: &str| {
            tag.attributes()
                .flatten()
                .find(|found| found.key.local_name().as_ref() == name)
                .map(|found| found.value.into_owned())
        };
        let (value, name) = (attribute("val").unwrap_or_default(), tag.local_name());
        let styled = self.styles.get(&value).copied();
        match name.as_ref() {
            "style" => self.style_being_defined = attribute("styleId"),
            "p" => self.open.push(Default::default()),
            "t" => self.in_text = true,
            "tab" => self.push(" "),
            "br" | "cr" => self.push("\n"),
            "strike"
                if !matches!(&*value, "0" | "false")
                    && self.open.last().is_some_and(|(_, text)| text.is_empty()) =>
            {
                self.push("~~")
            }
            "noBreakHyphen" => self.push("-"),
            "tbl" => self.tables_open += 1,
            "tc" if self.tables_open == 1 => self.row.push(String::new()),
            property => {
                let role = match &self.style_being_defined {
                    Some(id) => Some(self.styles.entry(id.clone()).or_default()),
                    None => self.open.last_mut().map(|(role, _)| role),
                };
                let Some(role) = role else { return };
                let level = value.parse::<usize>().ok().filter(|&level| level < 9);
                match property {
                    // A style's id is in the author's language, but its name is always English.
                    "name" => *role = named(&value),
                    "pStyle" => *role = styled.unwrap_or_else(|| named(&value)),
                    "outlineLvl" => role.heading = level.map(|level| level + 1),
                    "ilvl" => role.list_depth = level.max(role.list_depth),
                    "numId" => {
                        role.list_depth = (value != "0").then(|| role.list_depth.unwrap_or(0))
                    }
                    _ => {}
                }
            }
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "style" => self.style_being_defined = None,
            "t" => self.in_text = false,
            "p" => self
                .open
                .pop()
                .into_iter()
                .for_each(|(role, text)| self.paragraph(role, text.trim())),
            "tr" if self.tables_open == 1 => {
                let cells: Vec<_> =
                    self.row.drain(..).map(|cell| cell.trim().replace('|', "\\|")).collect();
                let (before, rule) = if self.rows_written == 0 {
                    ("\n", format!("|{}\n", "---|".repeat(cells.len())))
                } else {
                    ("", String::new())
                };
                self.markdown += &format!("{before}| {} |\n{rule}", cells.join(" | "));
                (self.rows_written, self.was_list) = (self.rows_written + 1, false);
            }
            "tbl" => {
                self.tables_open = self.tables_open.saturating_sub(1);
                self.rows_written *= usize::from(self.tables_open > 0);
            }
            _ => {}
        }
    }

    fn paragraph(&mut self, role: Role, text: &str) {
        let one_line = text.replace('\n', " ");
        if let Some(cell) = self.row.last_mut() {
            return *cell += &format!(" {one_line}");
        }
        let (line, is_list) = match role {
            _ if text.is_empty() => return,
            Role { heading: Some(level), .. } => {
                (format!("{} {one_line}", "#".repeat(level.min(5) + 1)), false)
            }
            Role { list_depth: Some(depth), .. } => {
                (format!("{}- {one_line}", "  ".repeat(depth)), true)
            }
            _ => (text.to_owned(), false),
        };
        let gap = if is_list && self.was_list { "" } else { "\n" };
        self.markdown += &format!("{gap}{line}\n");
        self.was_list = is_list;
    }
}

fn named(style: &str) -> Role {
    let style = style.to_lowercase().replace(' ', "");
    let number = |prefix: &str| {
        style.strip_prefix(prefix).map(|digits| digits.parse::<usize>().unwrap_or(1).clamp(1, 9))
    };
    Role {
        heading: if style == "title" {
            Some(0)
        } else {
            number("heading").filter(|_| style.ends_with(|c: char| c.is_ascii_digit()))
        },
        list_depth: number("listbullet").or(number("listnumber")).map(|level| level - 1),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn document(parts: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, xml) in parts {
            archive
                .start_file(format!("word/{name}.xml"), zip::write::SimpleFileOptions::default())
                .unwrap();
            archive.write_all(xml.as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    const BODY: &str = r#"<w:body><w:p><w:pPr><w:pStyle w:val="1"/><w:numPr><w:numId w:val="4"/></w:numPr></w:pPr><w:r><w:t>需求</w:t></w:r></w:p>
        <w:p><w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr><w:r><w:t>Sa</w:t><w:t xml:space="preserve">ve &amp; </w:t></w:r><w:del><w:r><w:t>lose</w:t></w:r></w:del><w:ins><w:r><w:t>load&#33;</w:t></w:r></w:ins></w:p>
        <w:p><w:pPr><w:pStyle w:val="ListBullet2"/></w:pPr><w:r><w:t>Quickly</w:t></w:r></w:p><w:p/>
        <w:tbl><w:tr><w:tc><w:p><w:r><w:t>Id</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>a|b</w:t></w:r></w:p></w:tc></w:tr></w:tbl></w:body>"#;

    #[test]
    fn structure_survives_in_any_language_with_tracked_changes_accepted() {
        let styles =
            r#"<w:styles><w:style w:styleId="1"><w:name w:val="heading 1"/></w:style></w:styles>"#;
        let notes = "<w:footnotes><w:p><w:r><w:t>Small print</w:t></w:r></w:p></w:footnotes>";
        let markdown =
            text(&document(&[("document", BODY), ("styles", styles), ("footnotes", notes)]))
                .unwrap();
        assert_eq!(
            markdown,
            "## 需求\n\n- Save & load!\n  - Quickly\n\n| Id | a\\|b |\n|---|---|\n\n## \
             Footnotes\n\nSmall print\n"
        );
    }

    #[test]
    fn another_archive_is_named_for_what_it_is() {
        assert!(text(&document(&[("other", "")])).unwrap_err().contains("not a Word document"));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_damaged_file_gives_an_error_or_the_right_text(place in 0..10_000_usize, byte: u8) {
            let mut bytes = document(&[("document", BODY)]);
            let (right, length) = (text(&bytes).unwrap(), bytes.len());
            bytes[place % length] = byte;
            proptest::prop_assert!(text(&bytes).ok().is_none_or(|read| read == right || read.trim().is_empty()));
        }
    }
}
