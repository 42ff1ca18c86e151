//! What `--circuit-status` and `ralph rollback --list` print.

use super::render::{self, Line, Tone};
use crate::engine::breaker::{Circuit, Counts};
use crate::engine::{Rollback, RunState};
use crate::host::clock;
use crate::model::settings::BreakerSettings;

pub fn breaker(state: &RunState, settings: &BreakerSettings) -> Vec<Line> {
    let breaker = state.checkout().breaker();
    let off = if settings.enabled { "" } else { ", and switched off" };
    let title = format!("The circuit breaker is {}{off}", breaker.circuit().name());
    let mut lines = vec![Line::new(Tone::Strong, title)];
    let thresholds = Counts::thresholds(settings).named();
    for ((name, count), (_, max)) in breaker.counts().named().into_iter().zip(thresholds) {
        lines.push(Line::plain(format!("  {name:<20}{count} of {max} loops")));
    }
    for transition in breaker.history() {
        let time = clock::date_and_time(transition.at);
        lines.push(Line::plain(format!("{time}  {}", render::transition(transition))));
    }
    if let Some(opened) = breaker.history().last().filter(|last| last.to == Circuit::Open) {
        lines.push(Line::plain(format!(
            "A start from {} gets one trial loop. To close it now: ralph-loop --reset-circuit",
            clock::moment(opened.at + settings.cooldown)
        )));
    }
    lines
}

pub fn rollback_saves(state: &RunState) -> Vec<Line> {
    if state.checkpoints().saves().is_empty() {
        return vec![Line::plain("Nothing has been rolled back here.")];
    }
    let saves = (1..).zip(state.checkpoints().saves()).map(|(number, save)| {
        let before = match save.before {
            Rollback::Loop(number) => format!("the rollback to loop {number}"),
            Rollback::Save(_) => "an undo".to_owned(),
        };
        Line::plain(format!("{number:>3}  {}  before {before}", clock::date_and_time(save.at)))
    });
    saves.chain([Line::plain("To get one back: ralph rollback --save NUMBER")]).collect()
}
