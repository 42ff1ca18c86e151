//! Instants, money and content ids, as the journal stores them.

use std::fmt;
use std::ops::{Add, AddAssign};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// Zero when `earlier` is in fact later, as after a clock was set back.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn before(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

/// Returns the seconds in a unit of time such as "d", "hours" or "min", by its first letter.
pub fn seconds_per(unit: &str) -> u32 {
    match unit.chars().next() {
        Some('d' | 'D') => 86_400,
        Some('h' | 'H') => 3600,
        Some('m' | 'M') => 60,
        _ => 1,
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

/// Millionths of a dollar, so that sums compare exactly with a budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(pub u64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A cost that is not zero never reads as zero.
        let places = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.places$}", self.dollars()))
    }
}

/// A hash that identifies the contents of a file, or of a snapshot of the whole project.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContentId(pub String);

impl ContentId {
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_digest(&Sha256::digest(bytes))
    }

    pub fn from_digest(digest: &[u8]) -> Self {
        Self(digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_dimes_are_exactly_a_dollar() {
        let mut total = Usd::default();
        (0..10).for_each(|_| total += Usd::from_dollars(0.1));
        assert_eq!(total, Usd::from_dollars(1.0));
    }

    #[test]
    fn small_costs_stay_visible() {
        let shown = [0.0, 0.0024, 1.25, -3.0].map(|dollars| Usd::from_dollars(dollars).to_string());
        assert_eq!(shown, ["$0.00", "$0.0024", "$1.25", "$0.00"]);
    }
}
