//! What an operation is doing, on stderr: a live list on a terminal, and plain lines elsewhere.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use infrastate::cty::text::printable;
use infrastate::run::Action;
use infrastate::run::events::{Lagged, UnitEvent, Update};

use crate::output;

/// The list must fit the screen, or it could not be erased.
const MOST_ROWS: usize = 8;

pub(crate) struct Progress {
    is_live: bool,
    running: Vec<Row>,
    /// How many rows of the list are on the screen.
    drawn: usize,
}

struct Row {
    unit: String,
    action: Action,
    since: Instant,
    count: String,
    message: String,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let is_capable = std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self { is_live: is_capable && io::stderr().is_terminal(), running: Vec::new(), drawn: 0 }
    }

    pub(crate) fn show(&mut self, event: Result<UnitEvent, Lagged>) {
        let UnitEvent { unit, update, .. } = match event {
            Ok(event) => event,
            Err(lagged) => return self.say(&format!("the display {lagged}")),
        };
        let place = self.running.iter().position(|row| row.unit == unit);
        match (update, place) {
            (Update::Started(action), _) => {
                if !self.is_live {
                    self.say(&format!("[{unit}] {action} started"));
                }
                // An update follows its plan.
                let since =
                    place.map_or_else(Instant::now, |place| self.running.remove(place).since);
                let (count, message) = Default::default();
                self.running.push(Row { unit, action, since, count, message });
            }
            (Update::Progress { done, total, .. }, Some(place)) => {
                let total = total.map(|total| format!("/{total}")).unwrap_or_default();
                self.running[place].count = format!(" {done}{total}");
            }
            (Update::Message(text), Some(place)) if self.is_live => {
                text.lines()
                    .next()
                    .unwrap_or_default()
                    .clone_into(&mut self.running[place].message);
            }
            (Update::Message(text), _) => {
                text.lines().for_each(|line| self.say(&format!("[{unit}] {line}")));
            }
            (Update::Error(text), _) => {
                text.lines().for_each(|line| self.say(&format!("[{unit}] error: {line}")));
            }
            (Update::Finished(outcome), Some(place)) => {
                let seconds = self.running.remove(place).since.elapsed().as_secs_f64();
                self.say(&format!("[{unit}] {} after {seconds:.1}s", outcome.name()));
            }
            _ => {}
        }
    }

    /// Prints a line that stays.
    pub(crate) fn say(&mut self, line: &str) {
        self.draw(&[]);
        output::note(line);
    }

    /// Takes the list off the screen until the next redraw.
    pub(crate) fn erase(&mut self) {
        self.draw(&[]);
    }

    pub(crate) fn redraw(&mut self) {
        if !self.is_live {
            return;
        }
        let rows = self.running.iter().take(MOST_ROWS).map(|row| {
            let Row { unit, action, since, count, message } = row;
            format!("[{unit}] {action}{count} {}s  {message}", since.elapsed().as_secs())
        });
        let hidden = self.running.len().saturating_sub(MOST_ROWS);
        let more = (hidden > 0).then(|| format!("and {hidden} more"));
        self.draw(&rows.chain(more).collect::<Vec<_>>());
    }

    /// Replaces the list. Wrapping is off meanwhile, so a row takes one line whatever its width.
    fn draw(&mut self, rows: &[String]) {
        let mut screen = String::new();
        if self.drawn > 0 {
            let _ = write!(screen, "\x1b[{}F\x1b[J", self.drawn);
        }
        for row in rows {
            let _ = writeln!(screen, "\x1b[?7l{}\x1b[?7h", printable(row));
        }
        self.drawn = rows.len();
        let _ = io::stderr().write_all(screen.as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw(&[]);
    }
}
