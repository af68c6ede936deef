//! The end of what a task has printed.

use infrastate_cty::text::printable;
use infrastate_storage::Bytes;
use serde::{Deserialize, Serialize};

use crate::stored::damaged;
use crate::{Result, TaskLog};

const KEPT_BYTES: usize = 256 << 10;
const LONGEST_LINE: usize = 8 << 10;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Lines {
    /// How many bytes were dropped before `text`.
    offset: u64,
    text: String,
}

impl Lines {
    pub(super) fn from_stored(stored: Option<Bytes>) -> Result<Self> {
        let lines = stored.map_or_else(|| Ok(Self::default()), |it| serde_json::from_slice(&it));
        Ok(lines.map_err(|_| damaged("the log is not JSON"))?)
    }

    pub(super) fn to_stored(&self) -> Vec<u8> {
        // A number and a string cannot fail to be written.
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// How many bytes were ever added.
    pub(super) fn end(&self) -> u64 {
        self.offset.saturating_add(self.text.len() as u64)
    }

    pub(super) fn push(&mut self, message: &str) {
        for line in message.lines() {
            let line = printable(line);
            self.text.push_str(&line[..line.floor_char_boundary(LONGEST_LINE)]);
            self.text.push('\n');
        }
        if self.text.len() > KEPT_BYTES {
            // Dropping an eighth more keeps a flood of lines from moving the text each time.
            let excess = self.text.ceil_char_boundary(self.text.len() - KEPT_BYTES / 8 * 7);
            let dropped = self.text[excess..].find('\n').map_or(excess, |end| excess + end + 1);
            self.text.drain(..dropped);
            self.offset += dropped as u64;
        }
    }

    pub(super) fn since(&self, offset: u64) -> TaskLog {
        let skipped = usize::try_from(offset.saturating_sub(self.offset)).unwrap_or(usize::MAX);
        let skipped = self.text.floor_char_boundary(skipped);
        let mut log = TaskLog::default();
        log.text = self.text[skipped..].to_owned();
        log.offset = self.offset.saturating_add(skipped as u64);
        log.next_offset = self.end();
        log
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_sees_every_line_and_a_latecomer_the_last_whole_ones() {
        let (mut lines, mut all, mut followed) = (Lines::default(), String::new(), String::new());
        for number in 0..1000 {
            let line = format!("{number} {}\n", "é".repeat(number));
            lines.push(&line);
            all.push_str(&line);
            followed.push_str(&lines.since(followed.len() as u64).text);
        }
        assert!(followed == all);
        let late = lines.since(0);
        assert!((KEPT_BYTES / 2..=KEPT_BYTES).contains(&late.text.len()));
        assert!(all[late.offset as usize..] == late.text);
        assert!(all[..late.offset as usize].ends_with('\n'));
        assert_eq!(lines.since(u64::MAX).text, "");
        assert_eq!(lines.since(lines.end() - 2).text, "é\n");
    }
}
