//! A job's log: sections that GitLab folds, and a limit on how much other programs may print.
//!
//! GitLab keeps only the first 4 MB of a log by default, and the verdict comes last.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::diagnostic::{Diagnostic, printable};
use crate::engine::{Log, Section};

/// What other programs may print in all, before only the end of each one's output is shown.
const MAX_RELAYED_BYTES: usize = 2 << 20;
const KEPT_END_BYTES: usize = 96 << 10;
/// What one text of tgpipe's own may take, such as the list of a plan's changes.
const MAX_TEXT_BYTES: usize = 400 << 10;

pub struct JobLog<'a> {
    console: &'a dyn Log,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sections: usize,
    relayed: usize,
    is_within_line: bool,
    /// The end of what has been held back in this section, and how much that was in all.
    held: VecDeque<u8>,
    held_bytes: usize,
}

impl<'a> JobLog<'a> {
    pub fn new(console: &'a dyn Log) -> Self {
        Self { console, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark(&self, kind: &str, number: usize, options: &str, title: &str) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        self.console.relay(
            format!("\x1b[0Ksection_{kind}:{now}:tgpipe_{number}{options}\r\x1b[0K{title}\n").as_bytes(),
        );
    }
}

impl Log for JobLog<'_> {
    fn print(&self, text: &str) {
        let start = &text.as_bytes()[..text.len().min(MAX_TEXT_BYTES)];
        match start.iter().rposition(|byte| *byte == b'\n').filter(|_| text.len() > MAX_TEXT_BYTES) {
            Some(end) => self.console.print(&format!(
                "{}\n  ... and {} more lines\n",
                &text[..end],
                text[end + 1..].lines().count()
            )),
            None => self.console.print(text),
        }
    }

    fn relay(&self, bytes: &[u8]) {
        let mut state = self.state();
        if state.relayed < MAX_RELAYED_BYTES {
            state.relayed += bytes.len();
            state.is_within_line = bytes.last() != Some(&b'\n');
            return self.console.relay(bytes);
        }
        // GitLab masks a secret only if it sees all of it, so the log is cut between lines.
        let line_end = bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |end| end + 1);
        let (rest_of_line, bytes) =
            bytes.split_at(if std::mem::take(&mut state.is_within_line) { line_end } else { 0 });
        self.console.relay(rest_of_line);
        if state.held_bytes == 0 {
            self.console.relay(b"\n[The log is too long for GitLab. The end of this output follows when the program has ended.]\n");
        }
        state.held_bytes += bytes.len();
        state.held.extend(bytes);
        let excess = state.held.len().saturating_sub(KEPT_END_BYTES);
        state.held.drain(..excess);
    }

    fn diagnose(&self, diagnostics: &[Diagnostic]) {
        self.console.diagnose(diagnostics);
    }

    fn begin_section(&self, title: &str, section: Section) {
        self.state().sections += 1;
        let options = if section == Section::Collapsed { "[collapsed=true]" } else { "" };
        self.mark("start", self.state().sections, options, &printable(title));
    }

    fn end_section(&self) {
        let mut state = self.state();
        let (held, total) =
            (Vec::from(std::mem::take(&mut state.held)), std::mem::take(&mut state.held_bytes));
        let start = held.iter().position(|byte| *byte == b'\n').map_or(held.len(), |end| end + 1);
        if total > 0 {
            self.console.relay(format!("[{} bytes are left out.]\n", total - held.len() + start).as_bytes());
            self.console.relay(&held[start..]);
        }
        self.mark("end", state.sections, "", "");
    }
}
