//! A Word document as Markdown: its headings, lists, tables and notes.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};
use zip::ZipArchive;
use zip::result::ZipError;

use super::MAX_TEXT_MB;
use crate::model::problem::Problem;

/// A small archive can unpack to any size. These limits bound the memory that reading one takes.
const MAX_PART_MB: u64 = 64;
const MAX_DEPTH: usize = 1000;
const MAX_STYLES: usize = 100_000;

fn damaged(error: impl std::fmt::Display) -> Problem {
    Problem::setup(format!("this Word document is damaged ({error})"), "Save it again")
}

/// Returns all of the document's text or an error, and never only a part of the text.
pub fn text(bytes: &[u8]) -> Result<String, Problem> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let body = ["word/document.xml", "word/document2.xml"]
        .into_iter()
        .find(|name| archive.index_for_name(name).is_some())
        .ok_or_else(|| {
            let cause = "this is an archive, but not a Word document";
            Problem::setup(cause, "Save it as .docx or plain text")
        })?;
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

/// Returns the XML of one part, which is empty if the archive has no such part.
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
        let cause = format!("this Word document unpacks to more than {MAX_PART_MB} MB");
        return Err(Problem::setup(cause, "Split it, or save it as plain text"));
    }
    Ok(crate::model::text::decode(&xml))
}

/// Whether a paragraph is a heading or a list item, by its own properties or its style's.
#[derive(Debug, Clone, Copy, Default)]
struct Format {
    /// 0 is the document's title.
    heading: Option<usize>,
    list_depth: Option<usize>,
}

#[derive(Default)]
struct Writer {
    markdown: String,
    styles: HashMap<String, Format>,
    style_being_defined: Option<String>,
    /// A text box puts paragraphs inside a paragraph.
    open: Vec<(Format, String)>,
    tables_open: usize,
    has_header: bool,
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
        // The depth of the element that is being skipped, with all of its contents.
        let mut skipping = None;
        loop {
            match reader.read_event().map_err(damaged)? {
                Event::Start(tag) => {
                    depth += 1;
                    if skipping.is_none() && is_skipped(&tag) {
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
        if self.text_bytes.max(self.markdown.len()) > MAX_TEXT_MB << 20 {
            let cause = format!("its text is larger than {MAX_TEXT_MB} MB");
            return Err(Problem::setup(cause, "Split it"));
        }
        let excess = if depth > MAX_DEPTH {
            format!("is nested more than {MAX_DEPTH} levels deep")
        } else if self.styles.len() > MAX_STYLES {
            format!("has more than {MAX_STYLES} styles")
        } else {
            return Ok(());
        };
        Err(Problem::setup(format!("this Word document {excess}"), "Save it as plain text"))
    }

    fn push(&mut self, text: &str) {
        if let Some((_, paragraph)) = self.open.last_mut() {
            *paragraph += text;
            self.text_bytes += text.len();
        }
    }

    fn start(&mut self, tag: &BytesStart) {
        let attribute = |name: &str| {
            let mut all = tag.attributes();
            let found =
                all.with_checks(false).flatten().find(|a| a.key.local_name().as_ref() == name);
            Some(found?.value.into_owned())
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
                let format = match &self.style_being_defined {
                    Some(id) => Some(self.styles.entry(id.clone()).or_default()),
                    None => self.open.last_mut().map(|(format, _)| format),
                };
                let Some(format) = format else { return };
                let level = value.parse::<usize>().ok().filter(|&level| level < 9);
                match property {
                    // A style's id is in the author's language, but its name is always English.
                    "name" => *format = format_of_style(&value),
                    "pStyle" => *format = styled.unwrap_or_else(|| format_of_style(&value)),
                    "outlineLvl" => format.heading = level.map(|level| level + 1),
                    "ilvl" => format.list_depth = level.max(format.list_depth),
                    "numId" => {
                        format.list_depth = (value != "0").then(|| format.list_depth.unwrap_or(0))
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
            "p" => {
                if let Some((format, text)) = self.open.pop() {
                    self.paragraph(format, text.trim());
                }
            }
            "tr" if self.tables_open == 1 => {
                let cells: Vec<_> =
                    self.row.drain(..).map(|cell| cell.trim().replace('|', "\\|")).collect();
                let row = format!("| {} |\n", cells.join(" | "));
                let rule = "---|".repeat(cells.len());
                self.markdown += &if self.has_header { row } else { format!("\n{row}|{rule}\n") };
                self.has_header = true;
                self.was_list = false;
            }
            "tbl" => {
                self.tables_open = self.tables_open.saturating_sub(1);
                self.has_header &= self.tables_open > 0;
            }
            _ => {}
        }
    }

    fn paragraph(&mut self, format: Format, text: &str) {
        let one_line = text.replace('\n', " ");
        if let Some(cell) = self.row.last_mut() {
            *cell += &format!(" {one_line}");
            return;
        }
        let (line, is_list) = match format {
            _ if text.is_empty() => return,
            Format { heading: Some(level), .. } => {
                (format!("{} {one_line}", "#".repeat(level.min(5) + 1)), false)
            }
            Format { list_depth: Some(depth), .. } => {
                (format!("{}- {one_line}", "  ".repeat(depth)), true)
            }
            _ => (text.to_owned(), false),
        };
        let gap = if is_list && self.was_list { "" } else { "\n" };
        self.markdown += &format!("{gap}{line}\n");
        self.was_list = is_list;
    }
}

/// Skips the copy for old readers, tab stops, and text that tracked changes have replaced.
fn is_skipped(tag: &BytesStart) -> bool {
    matches!(tag.local_name().as_ref(), "Fallback" | "tabs" | "del" | "moveFrom" | "pPrChange")
}

fn format_of_style(style: &str) -> Format {
    let style = style.to_lowercase().replace(' ', "");
    let number = |prefix: &str| {
        style.strip_prefix(prefix).map(|digits| digits.parse::<usize>().unwrap_or(1).clamp(1, 9))
    };
    let heading = match &*style {
        "title" => Some(0),
        _ if style.ends_with(|c: char| c.is_ascii_digit()) => number("heading"),
        _ => None,
    };
    let list_depth = number("listbullet").or(number("listnumber")).map(|level| level - 1);
    Format { heading, list_depth }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn document(parts: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, xml) in parts {
            let options = zip::write::SimpleFileOptions::default();
            archive.start_file(format!("word/{name}.xml"), options).unwrap();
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
        let bytes = document(&[("document", BODY), ("styles", styles), ("footnotes", notes)]);
        assert_eq!(
            text(&bytes).unwrap(),
            "## 需求\n\n- Save & load!\n  - Quickly\n\n| Id | a\\|b |\n|---|---|\n\n## \
             Footnotes\n\nSmall print\n"
        );
    }

    #[test]
    fn an_archive_that_is_not_a_word_document_is_refused() {
        let problem = text(&document(&[("other", "")])).unwrap_err();
        assert!(problem.cause.contains("not a Word document"));
    }

    #[test]
    fn a_document_past_a_limit_is_refused_and_not_cut_short() {
        let refusal = |body: String| text(&document(&[("document", &body)])).unwrap_err().cause;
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
