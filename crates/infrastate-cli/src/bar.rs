//! A progress bar on the terminal's last line.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use infrastate::cty::text::printable;

const STEPS: u64 = 1000;

/// It shows nothing unless stderr is a terminal.
pub(crate) struct Bar(Mutex<Option<ProgressBar>>);

impl Bar {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn show(&self, fraction: f64, label: impl FnOnce() -> String) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(STEPS).with_style(style.progress_chars("# "))
        });
        if !bar.is_hidden() {
            bar.set_position((fraction * STEPS as f64) as u64);
            bar.set_message(printable(&label()).into_owned());
        }
    }

    /// Makes room for other output.
    pub(crate) fn hide(&self) {
        if let Some(bar) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}
