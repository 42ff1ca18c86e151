//! A Word document as Markdown: its headings, lists, tables and notes.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};
use zip::ZipArchive;
use zip::result::ZipError;

use super::source::TEXT_MB;

/// A small archive can unpack to any size. These limits bound the memory that reading one takes.
const MAX_PART_MB: u64 = 64;
const MAX_DEPTH: usize = 1000;
const MAX_STYLES: usize = 100_000;

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("this Word document is damaged ({0}). Save it again")]
    Damaged(String),
    #[error("this is an archive, but not a Word document. Save it as .docx or plain text")]
    NotWord,
    #[error(
        "this Word document unpacks to more than {MAX_PART_MB} MB. Split it, or save it as plain text"
    )]
    PartTooLarge,
    #[error("its text is larger than {TEXT_MB} MB. Split it")]
    TooMuchText,
    #[error(
        "this Word document is nested more than {MAX_DEPTH} levels deep. Save it as plain text"
    )]
    TooDeep,
    #[error("this Word document has more than {MAX_STYLES} styles. Save it as plain text")]
    TooManyStyles,
}

fn damaged(error: impl std::fmt::Display) -> Problem {
    Problem::Damaged(error.to_string())
}

/// Gives all of the document's text, or the reason why it cannot. It never gives a part.
pub fn text(bytes: &[u8]) -> Result<String, String> {
    markdown(bytes).map_err(|problem| problem.to_string())
}

fn markdown(bytes: &[u8]) -> Result<String, Problem> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let body = ["word/document.xml", "word/document2.xml"]
        .into_iter()
        .find(|name| archive.index_for_name(name).is_some())
        .ok_or(Problem::NotWord)?;
    let mut writer = Writer::default();
    for name in ["word/styles.xml", body] {
        writer.read(&part(&mut archive, name)?)?;
    }
    let mut markdown = std::mem::take(&mut writer.markdown);
    for name in ["word/footnotes.xml", "word/endnotes.xml"] {
        writer.read(&part(&mut archive, name)?)?;
    }
    if !writer.markdown.trim().is_empty() {
        markdown += &format!("\n## Footnotes\n{}", writer.markdown);
    }
    Ok(markdown.trim().to_owned() + "\n")
}

/// One part's XML, which is empty if the archive has no such part.
fn part(archive: &mut ZipArchive<Cursor<&[u8]>>, name: &str) -> Result<String, Problem> {
    const MAX_BYTES: u64 = MAX_PART_MB << 20;
    let file = match archive.by_name(name) {
        Ok(file) => file,
        Err(ZipError::FileNotFound) => return Ok(String::new()),
        Err(error) => return Err(damaged(error)),
    };
    // The size that the archive states may be false, so the bytes are counted.
    let mut xml = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut xml).map_err(damaged)?;
    if xml.len() as u64 > MAX_BYTES {
        return Err(Problem::PartTooLarge);
    }
    Ok(crate::model::text::decode(&xml))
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
    /// The bytes of text read so far, wherever they are now kept. A table cell counts as one.
    text_bytes: usize,
}

impl Writer {
    fn read(&mut self, xml: &str) -> Result<(), Problem> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut depth = 0_usize;
        // The depth of the element that is being passed over, with all that it holds.
        let mut skipping = None;
        loop {
            match reader.read_event().map_err(damaged)? {
                Event::Start(tag) => {
                    depth += 1;
                    if skipping.is_none() && is_left_out(&tag) {
                        skipping = Some(depth);
                    }
                    if skipping.is_none() {
                        self.start(&tag);
                    }
                }
                Event::End(tag) => {
                    if skipping.is_none() {
                        self.end(tag.local_name().as_ref());
                    } else if skipping == Some(depth) {
                        skipping = None;
                    }
                    depth = depth.saturating_sub(1);
                }
                Event::Eof if depth == 0 => return Ok(()),
                Event::Eof => return Err(damaged("it ends in the middle")),
                _ if skipping.is_some() || !self.in_text => {}
                Event::Text(text) => self.push(&text.xml10_content()),
                Event::GeneralRef(name) => self.push(
                    &escape::unescape(&format!("&{};", name.xml10_content())).unwrap_or_default(),
                ),
                _ => {}
            }
            self.check_limits(depth)?;
        }
    }

    fn check_limits(&self, depth: usize) -> Result<(), Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        if self.text_bytes.max(self.markdown.len()) > TEXT_MB << 20 {
            return Err(Problem::TooMuchText);
        }
        if self.styles.len() > MAX_STYLES {
            return Err(Problem::TooManyStyles);
        }
        Ok(())
    }

    fn push(&mut self, text: &str) {
        if let Some((_, paragraph)) = self.open.last_mut() {
            *paragraph += text;
            self.text_bytes += text.len();
        }
    }

    fn start(&mut self, tag: &BytesStart) {
        let attribute = |name: &str| {
            tag.attributes()
                .with_checks(false)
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
            "tc" if self.tables_open == 1 => {
                self.row.push(String::new());
                self.text_bytes += 1;
            }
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

/// A second copy for old readers, tab stops, and what tracked changes have replaced.
fn is_left_out(tag: &BytesStart) -> bool {
    matches!(tag.local_name().as_ref(), "Fallback" | "tabs" | "del" | "moveFrom" | "pPrChange")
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

    #[test]
    fn a_document_past_a_limit_is_refused_and_not_cut_short() {
        let refusal = |body: String| text(&document(&[("document", &body)])).unwrap_err();
        let paragraph = |words: &str| format!("<p><t>{words}</t></p>");
        let padding = " ".repeat((MAX_PART_MB as usize) << 20);
        assert!(refusal(paragraph("First") + &padding + &paragraph("Last")).contains("64 MB"));
        assert!(refusal(paragraph(&"a".repeat(1 << 20)).repeat(5)).contains("larger than 4 MB"));
        for outer in ["<body>", "<del>"] {
            assert!(refusal(outer.to_owned() + &"<p>".repeat(MAX_DEPTH)).contains("levels deep"));
        }
        assert!(refusal(format!("<body>{}", paragraph("First"))).contains("ends in the middle"));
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
