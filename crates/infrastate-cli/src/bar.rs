//! A progress bar on the terminal's last line.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use infrastate::cty::text::printable;

const CELLS: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

/// It shows nothing unless stderr is a terminal.
pub(crate) struct Bar {
    is_visible: bool,
    /// When it was drawn, if it is on the screen.
    drawn: Mutex<Option<Instant>>,
}

impl Bar {
    pub(crate) fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { is_visible: io::stderr().is_terminal() && !is_dumb, drawn: Mutex::new(None) }
    }

    pub(crate) fn show(&self, fraction: f64, label: impl FnOnce() -> String) {
        let mut drawn = self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_visible && drawn.is_none_or(|time| time.elapsed() >= PAUSE) {
            *drawn = Some(Instant::now());
            let _ = write!(io::stderr(), "{ERASE_LINE}{}", line(fraction, &label(), columns()));
        }
    }

    /// Makes room for other output.
    pub(crate) fn hide(&self) {
        if self.drawn.lock().unwrap_or_else(PoisonError::into_inner).take().is_some() {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
    }
}

/// A line that wraps cannot be erased, so anything but ASCII counts as two columns.
fn line(fraction: f64, label: &str, columns: usize) -> String {
    let filled = "#".repeat((fraction.clamp(0.0, 1.0) * CELLS as f64) as usize);
    let mut width = 0;
    let fits = |each: &char| {
        width += if each.is_ascii() { 1 } else { 2 };
        width < columns
    };
    format!("[{filled:CELLS$}] {}", printable(label)).chars().take_while(fits).collect()
}

fn columns() -> usize {
    #[cfg(unix)]
    if let Ok(size) = rustix::termios::tcgetwinsize(io::stderr())
        && size.ws_col > 0
    {
        return size.ws_col.into();
    }
    80
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_fits_the_terminal_and_does_not_steer_it() {
        assert_eq!(super::line(0.5, "1/2 状態状態", 32), "[##########          ] 1/2 状態");
        assert!(!super::line(1.0, "a\x1b[2J\n", 80).contains(['\x1b', '\n']));
    }
}
