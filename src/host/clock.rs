//! The wall clock, calendars and time zones. The only module that uses chrono.

use std::time::Duration;

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Local, NaiveDate, NaiveDateTime, SecondsFormat,
    TimeZone, Utc,
};

use crate::model::analysis::limit_message::{StatedReset, WallClock};
use crate::model::units::Timestamp;

/// A stated time this recently past is a reset that is late, not tomorrow's.
const JUST_PAST: Duration = Duration::from_secs(3600);

pub fn now() -> Timestamp {
    Timestamp(Utc::now().timestamp_millis())
}

fn utc(at: Timestamp) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(at.0).unwrap_or_default()
}

fn local(at: Timestamp, format: &str) -> String {
    utc(at).with_timezone(&Local).format(format).to_string()
}

pub fn rfc3339(at: Timestamp) -> String {
    utc(at).to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn date_and_time(at: Timestamp) -> String {
    local(at, "%Y-%m-%d %H:%M:%S")
}

pub fn for_file_name(at: Timestamp) -> String {
    local(at, "%Y-%m-%d_%H-%M-%S")
}

/// The time of day, with the date unless it is today.
pub fn moment(at: Timestamp) -> String {
    let today = local(at, "%F") == local(now(), "%F");
    local(at, if today { "%H:%M:%S" } else { "%a %-d %b %H:%M" })
}

/// Returns when a limit ends. A time with no zone is local, and an unknown zone gives `None`.
pub fn resolve(stated: &StatedReset, now: Timestamp) -> Option<Timestamp> {
    let time = match stated {
        StatedReset::At(at) => return Some(*at),
        StatedReset::In(span) => return Some(now + *span),
        StatedReset::Unstated => return None,
        StatedReset::WallClock(time) => time,
    };
    let Some(name) = &time.zone else { return next_occurrence(time, now, in_zone(Local)) };
    let Ok(zone) = jiff::tz::TimeZone::get(name) else {
        return next_occurrence(time, now, in_zone(offset(name)?));
    };
    next_occurrence(time, now, |wall| {
        let wall = jiff::Timestamp::from_second(wall.and_utc().timestamp()).ok()?;
        let at = zone.to_ambiguous_timestamp(jiff::tz::Offset::UTC.to_datetime(wall)).later();
        Some(Timestamp(at.ok()?.as_millisecond()))
    })
}

fn in_zone(zone: impl TimeZone) -> impl Fn(NaiveDateTime) -> Option<Timestamp> {
    move |wall| {
        // A time that daylight saving skips counts as an hour later.
        let mut walls = [wall, wall + chrono::TimeDelta::hours(1)].into_iter();
        let at = walls.find_map(|wall| zone.from_local_datetime(&wall).latest())?;
        Some(Timestamp(at.timestamp_millis()))
    }
}

/// Parses a zone such as "UTC+5:30" or "GMT-8".
fn offset(name: &str) -> Option<FixedOffset> {
    let signed = name.strip_prefix("UTC").or(name.strip_prefix("GMT"))?;
    let (hours, minutes) = signed.split_once(':').unwrap_or((signed, "0"));
    let seconds = i32::from(hours.parse::<i8>().ok()?).abs() * 3600
        + i32::from(minutes.parse::<u8>().ok()?) * 60;
    FixedOffset::east_opt(if signed.starts_with('-') { -seconds } else { seconds })
}

fn next_occurrence(
    time: &WallClock,
    now: Timestamp,
    shown_at: impl Fn(NaiveDateTime) -> Option<Timestamp>,
) -> Option<Timestamp> {
    // Every zone's date is within a day of this one.
    let today = utc(now).date_naive();
    let on = |day: NaiveDate| shown_at(day.and_hms_opt(time.hour, time.minute, 0)?);
    match time.month_and_day {
        Some((month, day)) => (-1..=1)
            .filter_map(|years| on(NaiveDate::from_ymd_opt(today.year() + years, month, day)?))
            .min_by_key(|at| at.0.abs_diff(now.0)),
        None => (today - Days::new(2))
            .iter_days()
            .take(5)
            .filter_map(on)
            .find(|&at| at + JUST_PAST >= now),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::analysis::limit_message;

    fn reset(message: &str, now: &str) -> Option<Timestamp> {
        let now = Timestamp(DateTime::parse_from_rfc3339(now).unwrap().timestamp_millis());
        resolve(&limit_message::read(message).unwrap(), now)
    }

    #[test]
    fn every_reported_wording_and_zone_gives_its_instant() {
        for (message, expected) in [
            ("Claude AI usage limit reached|1762952400", "2025-11-12T13:00"),
            (
                "Claude usage limit reached. Your limit will reset at 9am (America/Chicago).",
                "2026-07-30T14:00",
            ),
            (
                "Claude usage limit reached. Your limit will reset at 1pm (Etc/GMT+5).",
                "2026-07-30T18:00",
            ),
            ("You've hit your limit · resets 6pm (Europe/Paris)", "2026-07-30T16:00"),
            ("You've hit your limit · resets Jan 15, 8am (Europe/Berlin)", "2027-01-15T07:00"),
            ("You’ve hit your session limit · resets 4:20am (Europe/Warsaw)", "2026-07-31T02:20"),
            ("You've hit your session limit - resets 11:20am (Europe/Zurich)", "2026-07-31T09:20"),
            (
                "You've hit your weekly limit · resets Aug 3, 7am (Europe/Zurich)",
                "2026-08-03T05:00",
            ),
            ("Weekly limit reached · resets 12am (UTC)", "2026-07-31T00:00"),
            ("Opus limit reached ∙ resets Aug 1 at 12:30 PM (UTC+5:30)", "2026-08-01T07:00"),
            ("You're out of extra usage · resets 11:30am (Asia/Colombo)", "2026-07-31T06:00"),
            ("Sonnet limit · resets 17:45 (utc)", "2026-07-30T17:45"),
        ] {
            let at = reset(message, "2026-07-30T12:00:00Z").map(rfc3339);
            assert_eq!(at, Some(format!("{expected}:00Z")), "{message}");
        }
    }

    #[test]
    fn a_time_with_no_zone_is_local() {
        for (message, shown) in [
            ("5-hour limit reached ∙ resets 2am", "02:00"),
            ("5-hour limit reached - resets 3pm", "15:00"),
        ] {
            assert_eq!(local(reset(message, "2026-07-30T12:00:00Z").unwrap(), "%H:%M"), shown);
        }
    }

    #[test]
    fn a_time_just_past_is_not_tomorrow_or_next_year() {
        let at = |when| {
            let message = format!("You've hit your limit · resets {when} (UTC)");
            rfc3339(reset(&message, "2027-01-01T00:05:00Z").unwrap())
        };
        assert_eq!(at("11:55pm"), "2026-12-31T23:55:00Z");
        assert_eq!(at("Dec 31, 9pm"), "2026-12-31T21:00:00Z");
    }

    #[test]
    fn impossible_times_and_unknown_zones_give_no_instant() {
        for when in ["2:75pm (UTC)", "Feb 30, 1am (UTC)", "3pm (Mars/Olympus)"] {
            let message = format!("You've hit your limit · resets {when}");
            assert_eq!(reset(&message, "2026-07-30T12:00:00Z"), None);
        }
        let skipped =
            reset("You've hit your limit · resets 2:30am (Europe/Paris)", "2026-03-29T00:00:00Z");
        assert_eq!(skipped.map(rfc3339).as_deref(), Some("2026-03-29T01:30:00Z"));
    }
}
