//! Usage limits that a provider states only in prose. Only a failed call's message is read.

use std::time::Duration;

use crate::model::text::pattern;
use crate::model::units::{Timestamp, seconds_per};

/// How long a usage limit is taken to last if the provider does not say when it ends.
pub const ASSUMED_LENGTH: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StatedReset {
    At(Timestamp),
    In(Duration),
    WallClock(WallClock),
    Unstated,
}

/// A time with no year, and often with no day or zone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WallClock {
    pub month_and_day: Option<(u32, u32)>,
    pub hour: u32,
    pub minute: u32,
    pub zone: Option<String>,
}

/// Returns when the limit resets, or `None` if the message is not about a usage limit.
pub fn read(message: &str) -> Option<StatedReset> {
    let limit = pattern!(
        r"(?i-u)(?:usage|hour|session|weekly|daily|opus|sonnet|spend(?:ing)?) (?:limit|cap) (?:reached|exceeded)|(?:hit|reached) your [\w -]*(?:limit|spend cap)|out of (?:extra )?usage|exhausted your (?:daily quota|capacity)|(?:opus|sonnet) limit"
    );
    if !limit.is_match(message) {
        return None;
    }
    let epoch =
        pattern!(r"\|([0-9]{10})").captures(message).and_then(|found| found[1].parse().ok());
    Some(match epoch {
        Some(seconds) => StatedReset::At(Timestamp::from_seconds(seconds)),
        None => (wall_clock(message).map(StatedReset::WallClock))
            .or_else(|| relative_reset(message).map(StatedReset::In))
            .unwrap_or(StatedReset::Unstated),
    })
}

/// Whether the account is out of money or at a spending cap. Waiting fixes neither.
pub fn says_no_credit(message: &str) -> bool {
    pattern!(
        r"(?i-u)credit (?:balance|limit)|out of credits|spend(?:ing)? (?:cap|limit)|insufficient[_ ](?:quota|balance|credits|funds)|quota exceeded\. check your plan"
    )
    .is_match(message)
}

/// "Try again in 2 hours 5 minutes", "reset after 1h2m3s".
fn relative_reset(message: &str) -> Option<Duration> {
    let stated =
        pattern!(r"(?i-u)(?:again in|reset after|resets in) ((?:\d{1,6} ?[dhms][a-z]*,? ?)+)")
            .captures(message)?;
    let seconds = |part: regex::Captures| {
        part[1].parse::<u64>().ok().map(|count| count * u64::from(seconds_per(&part[2])))
    };
    let parts = pattern!(r"(?i-u)(\d+) ?([dhms])").captures_iter(&stated[1]);
    parts.map(seconds).sum::<Option<u64>>().map(Duration::from_secs)
}

fn wall_clock(message: &str) -> Option<WallClock> {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let found = pattern!(
        r"(?ix-u) (?:resets?|try\ again)\ (?:at\ |on\ )?
          (?:(?<month>[a-z]{3})[a-z]*\.?\ (?<day>\d{1,2})(?:st|nd|rd|th)?,?\ (?:\d{4},?\ )?(?:at\ )?)?
          (?<hour>\d{1,2})(?::(?<minute>\d{2}))?\ ?(?<half>[ap]m)?\ ?(?:\((?<zone>[\w/+:-]+)\))?"
    )
    .captures(&message)?;
    let number = |name| found.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let hour = match found.name("half").map(|half| half.as_str().eq_ignore_ascii_case("pm")) {
        Some(afternoon) => number("hour")? % 12 + if afternoon { 12 } else { 0 },
        None => number("minute").and(number("hour"))?,
    };
    let month_and_day = match found.name("month") {
        Some(name) => Some((
            MONTHS.iter().position(|m| m.eq_ignore_ascii_case(name.as_str()))? as u32 + 1,
            number("day")?,
        )),
        None => None,
    };
    let zone = found.name("zone").map(|zone| zone.as_str().to_owned());
    Some(WallClock { month_and_day, hour, minute: number("minute").unwrap_or(0), zone })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_with_no_time_is_still_a_limit() {
        for message in [
            "You've hit your monthly spend limit · raise it at claude.ai/settings/usage",
            "You’ve hit your Opus limit",
            "Weekly limit reached · resets 3 days from now",
        ] {
            assert_eq!(read(message), Some(StatedReset::Unstated), "{message}");
        }
    }

    #[test]
    fn other_failures_are_not_usage_limits() {
        for message in [
            "API Error: Server is temporarily limiting requests (not your usage limit)",
            "API Error: Rate limit reached",
            "Cannot find module 'ratelimit'",
        ] {
            assert_eq!(read(message), None, "{message}");
        }
    }
}
