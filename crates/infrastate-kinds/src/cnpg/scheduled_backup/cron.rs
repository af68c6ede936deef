//! Schedules as the operator reads them: seconds first, and the weekday optional.

use std::fmt;
use std::ops::RangeInclusive;

use crate::define::quoted;
use crate::manifest::GoDuration;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const WEEKDAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const LONGEST_MONTHS: [usize; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

struct Unit {
    name: &'static str,
    range: RangeInclusive<usize>,
    /// Words for the values, from the first on.
    words: &'static [&'static str],
}

const SECOND: Unit = Unit { name: "second", range: 0..=59, words: &[] };
const MINUTE: Unit = Unit { name: "minute", range: 0..=59, words: &[] };
const HOUR: Unit = Unit { name: "hour", range: 0..=23, words: &[] };
const DAY: Unit = Unit { name: "day", range: 1..=31, words: &[] };
const MONTH: Unit = Unit { name: "month", range: 1..=12, words: &MONTHS };
const WEEKDAY: Unit = Unit { name: "weekday", range: 0..=6, words: &WEEKDAYS };

/// The values that one field matches, in order.
struct Field {
    values: Vec<usize>,
    has_star: bool,
}

pub(super) struct Cron {
    seconds: Field,
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

pub(super) fn check_descriptor(text: &str) -> Result<(), String> {
    const NAMED: [&str; 7] =
        ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
    match text.strip_prefix("@every ") {
        Some(interval) => interval
            .parse::<GoDuration>()
            .map(drop)
            .map_err(|error| format!("{} is {error}", quoted(interval))),
        None if NAMED.contains(&text) => Ok(()),
        None => Err(format!("{} is not a named schedule", quoted(text))),
    }
}

impl Cron {
    pub(super) fn parse(fields: &[&str]) -> Result<Self, String> {
        let ([second, minute, hour, day, month], weekday) = match fields.split_first_chunk() {
            Some((first, [])) => (first, "*"),
            Some((first, [weekday])) => (first, *weekday),
            _ => return Err(format!("needs six fields, and has {}", fields.len())),
        };
        Ok(Self {
            seconds: SECOND.field(second)?,
            minutes: MINUTE.field(minute)?,
            hours: HOUR.field(hour)?,
            days: DAY.field(day)?,
            months: MONTH.field(month)?,
            weekdays: WEEKDAY.field(weekday)?,
        })
    }

    pub(super) fn ever_fires(&self) -> bool {
        let has_date = self.months.values.iter().any(|month| {
            self.days.values.first().is_some_and(|day| *day <= LONGEST_MONTHS[month - 1])
        });
        let has_weekday = !self.weekdays.values.is_empty() && !self.months.values.is_empty();
        // With a star in neither field, a day need only match one of the two.
        let has_day = if self.days.has_star || self.weekdays.has_star {
            has_date && has_weekday
        } else {
            has_date || has_weekday
        };
        has_day && self.times_a_day() > 0
    }

    fn times_a_day(&self) -> usize {
        self.hours.values.len() * self.minutes.values.len() * self.seconds.values.len()
    }
}

/// When a schedule of five fields, which has no weekday, fires.
impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let times = self.hours.values.iter().flat_map(|hour| {
            self.minutes.values.iter().flat_map(move |minute| {
                let at = move |second| format!("{hour:02}:{minute:02}:{second:02}");
                self.seconds.values.iter().map(at)
            })
        });
        match self.times_a_day() {
            1 => write!(f, "once a day (at {})", first_few(times))?,
            count => write!(f, "{count} times a day (at {})", first_few(times))?,
        }
        if self.days.values.len() < DAY.range.count() {
            let days = self.days.values.iter().map(usize::to_string);
            write!(f, " on day {} of the month", first_few(days))?;
        }
        if self.months.values.len() < MONTH.range.count() {
            let months = self.months.values.iter().map(|month| MONTHS[month - 1].to_owned());
            write!(f, " in {}", first_few(months))?;
        }
        Ok(())
    }
}

fn first_few(mut items: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = items.by_ref().take(3).collect();
    shown.extend(items.next().map(|_| "…".to_owned()));
    shown.join(", ")
}

impl Unit {
    fn field(&self, text: &str) -> Result<Field, String> {
        let mut matched = 0_u64;
        let mut has_star = false;
        for part in text.split(',').filter(|part| !part.is_empty()) {
            has_star |= part.starts_with(['*', '?']);
            let (range, step) = self
                .part(part)
                .map_err(|why| format!("the {} {} {why}", self.name, quoted(part)))?;
            matched = range.step_by(step).fold(matched, |bits, value| bits | 1 << value);
        }
        let values = self.range.clone().filter(|value| matched >> value & 1 == 1).collect();
        Ok(Field { values, has_star })
    }

    fn part(&self, text: &str) -> Result<(RangeInclusive<usize>, usize), String> {
        let (span, step) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let (first, last) = span.split_once('-').map_or((span, None), |(a, b)| (a, Some(b)));
        let range = match (first, last, step) {
            ("*" | "?", ..) => self.range.clone(),
            (_, Some(last), _) => self.value(first)?..=self.value(last)?,
            (_, None, Some(_)) => self.value(first)?..=*self.range.end(),
            (_, None, None) => self.value(first)?..=self.value(first)?,
        };
        if range.is_empty() {
            return Err("runs backwards".to_owned());
        }
        match step.map_or(Ok(1), str::parse) {
            Ok(step @ 1..) => Ok((range, step)),
            _ => Err("needs a step of at least 1".to_owned()),
        }
    }

    fn value(&self, text: &str) -> Result<usize, String> {
        let (first, last) = (self.range.start(), self.range.end());
        let word = self.words.iter().position(|word| word.eq_ignore_ascii_case(text));
        word.map(|index| first + index)
            .or_else(|| text.parse().ok())
            .filter(|value| self.range.contains(value))
            .ok_or_else(|| format!("is not from {first} to {last}"))
    }
}
