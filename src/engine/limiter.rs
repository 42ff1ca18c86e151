//! The call limits, which hold in every sliding window, and the account's own limits.

use std::time::Duration;

use serde::Serialize;

use super::{Wait, WaitReason};
use crate::model::analysis::call::Allowance;
use crate::model::settings::Settings;
use crate::model::units::Timestamp;

pub const HOUR: Duration = Duration::from_secs(3600);
pub const FIVE_HOURS: Duration = Duration::from_secs(5 * 3600);
/// A launch is recorded a moment before it happens, and a provider's clock is not ours.
pub const MARGIN: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Launch {
    pub at: Timestamp,
    pub in_this_project: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Calls {
    pub last_hour: usize,
    pub last_five_hours: usize,
}

/// The use of one account, by all of the user's projects.
#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub launches: Vec<Launch>,
    pub limited_until: Option<Timestamp>,
    /// When this project's calls ended, oldest first, and how many tokens each used.
    pub tokens: Vec<(Timestamp, u64)>,
    pub allowances: Vec<Allowance>,
}

impl Usage {
    pub fn calls(&self, now: Timestamp) -> Calls {
        let last_hour = self.in_hour(now).count();
        Calls { last_hour, last_five_hours: self.in_five_hours(now).count() }
    }

    /// The longest wait that stands between now and another launch.
    pub fn wait(&self, settings: &Settings, now: Timestamp) -> Option<Wait> {
        let window = |mut launches: Vec<Timestamp>, span: Duration, limit: u32, name: &str| {
            let excess = launches.len().checked_sub(limit as usize)?;
            let oldest_needed = *launches.select_nth_unstable(excess).1;
            let limit = crate::model::text::count(limit, "call");
            let detail = format!("the {name} limit of {limit} is reached");
            let until = oldest_needed + span + MARGIN;
            Some(Wait { reason: WaitReason::CallLimit, until, detail })
        };
        let hourly =
            window(self.in_hour(now).collect(), HOUR, settings.max_calls_per_hour, "hourly");
        let launches = self.in_five_hours(now).collect();
        let five_hourly = window(launches, FIVE_HOURS, settings.max_calls_per_five_hours, "5-hour");
        let waits =
            [hourly, five_hourly, self.token_wait(settings), self.provider_wait(settings, now)]
                .into_iter()
                .flatten();
        waits.filter(|wait| wait.until > now).max_by_key(|wait| wait.until)
    }

    /// Lasts until so many calls have left the hour that the rest are under the limit.
    fn token_wait(&self, settings: &Settings) -> Option<Wait> {
        let (limit, mut sum) = (settings.max_tokens_per_hour?, 0_u64);
        let (at, _) = self.tokens.iter().rfind(|(_, tokens)| {
            sum = sum.saturating_add(*tokens);
            sum >= limit
        })?;
        let detail = format!("the hourly limit of {limit} tokens is reached");
        Some(Wait { reason: WaitReason::CallLimit, until: *at + HOUR + MARGIN, detail })
    }

    /// The longest wait that the provider's own limits ask for.
    pub fn provider_wait(&self, settings: &Settings, now: Timestamp) -> Option<Wait> {
        let limited = self.limited_until.map(|reset| Wait {
            reason: WaitReason::UsageLimit,
            until: reset + MARGIN,
            detail: "the account is at its usage limit".to_owned(),
        });
        let share = |allowance: &Allowance| {
            let limit = settings.max_usage_percent.filter(|&limit| allowance.percent >= limit)?;
            let Allowance { name, percent, resets_at } = allowance;
            let used = format!("{percent:.0}% of its {name} allowance");
            let detail = format!("the account has used {used}, and --max-usage is {limit}");
            Some(Wait { reason: WaitReason::UsageShare, until: *resets_at + MARGIN, detail })
        };
        let waits = limited.into_iter().chain(self.allowances.iter().filter_map(share));
        waits.filter(|wait| wait.until > now).max_by_key(|wait| wait.until)
    }

    /// For the hour and for the five hours: a warning, if 80% of the limit is used.
    pub fn warnings(&self, settings: &Settings, now: Timestamp) -> [Option<String>; 2] {
        let calls = self.calls(now);
        let warn = |used: usize, limit: u32, span: &str| {
            let percent = used as u64 * 100 / u64::from(limit);
            let used = format!("{used} of {limit} calls used in the last {span} ({percent}%)");
            (percent >= 80).then(|| format!("{used}. At the limit Ralph waits."))
        };
        let span = "5 hours, over all projects";
        [
            warn(calls.last_hour, settings.max_calls_per_hour, "hour"),
            warn(calls.last_five_hours, settings.max_calls_per_five_hours, span),
        ]
    }

    fn in_hour(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        within(self.launches.iter().filter(|launch| launch.in_this_project), HOUR, now)
    }

    fn in_five_hours(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        within(self.launches.iter(), FIVE_HOURS, now)
    }
}

/// Launches dated in the future count too.
fn within<'a>(
    launches: impl Iterator<Item = &'a Launch>,
    span: Duration,
    now: Timestamp,
) -> impl Iterator<Item = Timestamp> {
    let since = now.before(span + MARGIN);
    launches.map(|launch| launch.at).filter(move |&at| at > since)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, settings};

    fn launched(seconds: &[i64]) -> Usage {
        let launch = |&s: &i64| Launch { at: Timestamp::from_seconds(s), in_this_project: true };
        Usage { launches: seconds.iter().map(launch).collect(), ..Usage::default() }
    }

    #[test]
    fn the_wait_ends_when_enough_launches_have_left_the_window() {
        let (usage, now) = (launched(&[0, 100, 200]), Timestamp::from_seconds(300));
        let until = |limit: u32| {
            usage
                .wait(&settings(&format!("{{max_calls_per_hour: {limit}}}")), now)
                .map(|wait| wait.until.0 / 1000)
        };
        assert_eq!([until(4), until(3), until(1)], [None, Some(3602), Some(3802)]);
    }

    #[test]
    fn the_warning_comes_at_80_percent() {
        let warned = |seconds| {
            launched(seconds)
                .warnings(&settings("{max_calls_per_hour: 5}"), Timestamp(0))
                .map(|w| w.is_some())
        };
        assert_eq!([warned(&[0; 3]), warned(&[0; 4])], [[false, false], [true, false]]);
    }

    #[test]
    fn a_used_allowance_causes_a_wait_only_with_max_usage_and_until_its_reset() {
        let weekly =
            Allowance { name: "weekly".to_owned(), percent: 85.0, resets_at: Timestamp(9000) };
        let usage = Usage { allowances: vec![weekly], ..Usage::default() };
        let waits = |json, now| usage.wait(&settings(json), Timestamp(now)).is_some();
        assert!(waits("{max_usage_percent: 80}", 0));
        assert!(!waits("{max_usage_percent: 90}", 0) && !waits("{}", 0));
        assert!(!waits("{max_usage_percent: 80}", 11_000));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_sliding_window_ever_holds_more_than_its_limit(
            per_hour in 1..8_usize,
            per_five_hours in 1..25_usize,
            attempts in prop::collection::vec((0..3_usize, prop_oneof![0..5_u64, 0..2_000_000_u64], any::<bool>()), 1..150),
        ) {
            let settings = settings(&format!("{{max_calls_per_hour: {per_hour}, max_calls_per_five_hours: {per_five_hours}}}"));
            let (mut now, mut all) = (Timestamp(0), Vec::<(usize, Timestamp)>::new());
            for (project, pause, patient) in attempts {
                now = now + Duration::from_millis(pause);
                let launches = all.iter().map(|&(of, at)| Launch { at, in_this_project: of == project }).collect();
                let usage = Usage { launches, ..Usage::default() };
                if let Some(wait) = usage.wait(&settings, now) {
                    prop_assert!(usage.wait(&settings, Timestamp(wait.until.0 - 1)).is_some(), "the wait is longer than it need be");
                    prop_assert!(usage.wait(&settings, wait.until).is_none(), "the wait is not enough");
                    if !patient {
                        continue;
                    }
                    now = wait.until;
                }
                all.push((project, now));
            }
            for &(project, from) in &all {
                let inside = |span| all.iter().filter(move |(_, at)| (from..=from + span).contains(at));
                prop_assert!(inside(HOUR).filter(|(of, _)| *of == project).count() <= per_hour);
                prop_assert!(inside(FIVE_HOURS).count() <= per_five_hours);
            }
        }
    }
}
