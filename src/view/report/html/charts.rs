//! The report's two charts, as inline SVG. Widths are percentages, so they fit any window.

use super::escape;
use crate::model::units::Timestamp;
use crate::view::report::Report;
use crate::view::report::block::{money, time};
use crate::view::report::rows::CallRow;

const LEGEND: &str = "<p class=\"legend\"><span class=\"good\">progress</span><span \
                      class=\"warning\">no progress</span><span class=\"bad\">gate \
                      red</span><span class=\"cut\">cut short</span><span \
                      class=\"wait\">waiting</span></p>";
/// Up to this many bars each have room for their figures.
const LABELLED_BARS: usize = 16;

fn class(call: &CallRow) -> &'static str {
    match call {
        CallRow { is_loop: false, .. } => "cut",
        CallRow { gates: "red", .. } => "bad",
        CallRow { progress: true, .. } => "good",
        _ => "warning",
    }
}

fn tooltip(call: &CallRow) -> String {
    let cost = call.cost_usd.map_or("cost unknown".to_owned(), money);
    escape(&format!("Loop {}, {}, {cost}: {}", call.loop_number, time(call.seconds), call.summary))
}

pub fn timeline(report: &Report) -> String {
    let [(first, first_shown), (last, last_shown)] = &report.header.span;
    let total_seconds = last.since(*first).as_secs_f64().max(1.0);
    let bar = |at: Timestamp, seconds: u64, class: &str, tooltip: String| {
        let x = (at.since(*first).as_secs_f64() / total_seconds * 100.0).min(99.7);
        // A little narrower than its time, so that neighbours stay apart.
        let width = (seconds as f64 / total_seconds * 100.0 - 0.15).max(0.3);
        format!(
            "<rect class=\"{class}\" x=\"{x:.2}%\" width=\"{width:.2}%\" \
             height=\"36\"><title>{tooltip}</title></rect>\n"
        )
    };
    let mut bars = String::new();
    for wait in report.waits.iter().filter(|wait| wait.reason != "between loops") {
        let tooltip = format!("Waiting {}: {}", time(wait.seconds), wait.reason);
        bars += &bar(wait.at, wait.seconds, "wait", tooltip);
    }
    for call in &report.calls {
        bars += &bar(call.at, call.seconds, class(call), tooltip(call));
    }
    format!(
        "<svg class=\"timeline\" height=\"36\" role=\"img\" aria-label=\"Loops and waits over \
         time\">\n{bars}</svg>\n<div \
         class=\"axis\"><span>{first_shown}</span><span>{last_shown}</span></div>\n{LEGEND}"
    )
}

pub fn costs(report: &Report) -> String {
    let calls = &report.calls;
    let max_cost = calls.iter().filter_map(|call| call.cost_usd).fold(0.0, f64::max);
    let slot = 100.0 / calls.len().max(8) as f64;
    let label_step = calls.len().div_ceil(LABELLED_BARS);
    let mut svg = String::new();
    for (index, call) in calls.iter().enumerate() {
        let height = (call.cost_usd.unwrap_or(0.0) / max_cost.max(1e-9) * 100.0).max(1.0);
        let (x, middle) = ((index as f64 + 0.1) * slot, (index as f64 + 0.5) * slot);
        let top = 120.0 - height;
        let label = |y: f64, text: String| {
            format!("<text x=\"{middle:.2}%\" y=\"{y:.0}\" text-anchor=\"middle\">{text}</text>")
        };
        svg += &format!(
            "<rect class=\"{}\" x=\"{x:.2}%\" y=\"{top:.1}\" width=\"{:.2}%\" \
             height=\"{height:.1}\"><title>{}</title></rect>",
            class(call),
            slot * 0.8,
            tooltip(call)
        );
        if label_step == 1 {
            svg += &label(top - 5.0, call.cost_usd.map_or("?".to_owned(), money));
        }
        if index % label_step == label_step / 2 {
            svg += &label(136.0, call.loop_number.to_string());
        }
        svg.push('\n');
    }
    if label_step > 1 {
        svg += &format!(
            "<line x2=\"100%\" y1=\"20\" y2=\"20\"/><text y=\"14\">{}</text>\n",
            money(max_cost)
        );
    }
    format!(
        "<svg height=\"142\" role=\"img\" aria-label=\"The cost of each loop\">\n<line \
         x2=\"100%\" y1=\"120\" y2=\"120\"/>\n{svg}</svg>"
    )
}
