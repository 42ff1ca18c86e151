//! The screens, drawn from made-up runs.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::detail::Detail;
use super::keys::{Action, Ui};
use super::{draw, layout};
use crate::host::store::inbox::Request;
use crate::view::report::fixtures::Fixture;

fn frame(run: &Fixture, ui: &mut Ui, width: u16, height: u16, colour: bool) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    draw(&mut buffer, &run.view(), ui, colour);
    buffer
}

fn screen(run: &Fixture, ui: &mut Ui, width: u16, height: u16) -> String {
    layout::text_of(&frame(run, ui, width, height, true))
}

/// `^` is Up, `>` is Right and a newline is Enter. Returns the requests sent to the run.
fn press(run: &Fixture, ui: &mut Ui, keys: &str) -> Vec<Request> {
    let mut sent = Vec::new();
    for key in keys.chars() {
        let code = match key {
            '^' => KeyCode::Up,
            '>' => KeyCode::Right,
            '\n' => KeyCode::Enter,
            key => KeyCode::Char(key),
        };
        match ui.press(code.into(), &run.view()) {
            Action::Open(call) => {
                ui.detail = Some(Detail::of(&call, "+++ b/导出.rs\n-old\n+\tnew 📝\n"))
            }
            Action::Send(request) | Action::Leave(Some(request)) => sent.push(request),
            Action::Nothing | Action::Leave(None) => {}
        }
    }
    sent
}

#[test]
fn each_state_at_80_by_24() {
    for (name, run) in Fixture::each() {
        insta::assert_snapshot!(name, screen(&run, &mut Ui::default(), 80, 24));
    }
}

#[test]
fn other_sizes() {
    let sizes = [(120, 24), (56, 30), (40, 12)]
        .map(|(width, height)| screen(&Fixture::healthy(), &mut Ui::default(), width, height));
    insta::assert_snapshot!(sizes.join("=====\n"));
}

#[test]
fn a_past_loop_and_the_help() {
    let (run, mut ui) = (Fixture::healthy(), Ui::default());
    let pages = [("^\n", 7), (">", 7), (">", 7), ("q?", 24)].map(|(keys, height)| {
        press(&run, &mut ui, keys);
        screen(&run, &mut ui, 80, height)
    });
    insta::assert_snapshot!(pages.join("=====\n"));
}

#[test]
fn every_size_draws_without_control_characters() {
    let run = Fixture::with_text("读\u{1b}[2J⚠️👩‍👩‍👧\u{301}\t\u{9b}");
    for keys in ["", "\n", "\n>", "?", "n读取"] {
        let mut ui = Ui::default();
        press(&run, &mut ui, keys);
        for (width, height) in
            (0..90).step_by(3).flat_map(|width| [0, 1, 2, 9, 24, 40].map(|height| (width, height)))
        {
            let text = screen(&run, &mut ui, width, height);
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
        }
    }
}

#[test]
fn the_text_is_the_same_without_colour() {
    let [coloured, plain] =
        [true, false].map(|colour| frame(&Fixture::halted(), &mut Ui::default(), 80, 24, colour));
    let has_colour = |buffer: &Buffer| {
        buffer.content.iter().any(|cell| (cell.fg, cell.bg) != (Color::Reset, Color::Reset))
    };
    assert!(has_colour(&coloured) && !has_colour(&plain));
    assert_eq!(layout::text_of(&coloured), layout::text_of(&plain));
}

#[test]
fn requests_need_a_live_run_and_a_stop_needs_confirming() {
    let sent = |run: &Fixture, owns, keys| press(run, &mut Ui::new(owns), keys);
    let (live, ended) = (Fixture::healthy(), Fixture::halted());
    assert_eq!(
        sent(&live, false, "prsxsa"),
        [Request::Pause, Request::Resume, Request::StopAfterLoop]
    );
    assert_eq!(sent(&live, false, "nstop 了\n"), [Request::Say("stop 了".to_owned())]);
    assert_eq!(sent(&live, true, "qgqs"), [Request::StopNow]);
    assert_eq!(sent(&ended, false, "prss"), []);
}
