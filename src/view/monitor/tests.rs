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

fn picture(run: &Fixture, ui: &mut Ui, width: u16, height: u16, colour: bool) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    draw(&mut buffer, &run.view(), ui, colour);
    buffer
}

fn screen(run: &Fixture, ui: &mut Ui, width: u16, height: u16) -> String {
    layout::text_of(&picture(run, ui, width, height, true))
}

/// `^` is Up, `>` is Right and a newline is Enter. Gives what was sent to the run.
fn press(run: &Fixture, ui: &mut Ui, keys: &str) -> Vec<Request> {
    let mut sent = Vec::new();
    for key in keys.chars() {
        let code = [('^', KeyCode::Up), ('>', KeyCode::Right), ('\n', KeyCode::Enter)]
            .into_iter()
            .find(|(sign, _)| *sign == key);
        match ui.press(code.map_or(KeyCode::Char(key), |(_, code)| code).into(), &run.view()) {
            Action::Open(call) => ui.open(Detail::of(&call, "+++ b/导出.rs\n-old\n+\tnew 📝\n")),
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
fn any_size_can_be_drawn_and_no_text_reaches_the_terminal_raw() {
    let run = Fixture::saying("读\u{1b}[2J⚠️👩‍👩‍👧\u{301}\t\u{9b}");
    for keys in ["", "\n", "\n>", "?", "n读取"] {
        let mut ui = Ui::default();
        press(&run, &mut ui, keys);
        for (width, height) in
            (0..90).step_by(3).flat_map(|width| [0, 1, 2, 9, 24, 40].map(|height| (width, height)))
        {
            assert!(
                !screen(&run, &mut ui, width, height)
                    .contains(|c: char| c.is_control() && c != '\n')
            );
        }
    }
}

#[test]
fn without_colour_the_words_are_the_same() {
    let [coloured, plain] =
        [true, false].map(|colour| picture(&Fixture::halted(), &mut Ui::default(), 80, 24, colour));
    let has_colour = |buffer: &Buffer| {
        buffer.content.iter().any(|cell| (cell.fg, cell.bg) != (Color::Reset, Color::Reset))
    };
    assert!(has_colour(&coloured) && !has_colour(&plain));
    assert_eq!(layout::text_of(&coloured), layout::text_of(&plain));
}

#[test]
fn keys_reach_only_a_live_run_and_a_stop_takes_two() {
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
