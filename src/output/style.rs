//! Colours. The console drops them unless a terminal wants them.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub const HEADING: Style = Style::new().bold();
pub const STACK: Style = AnsiColor::Cyan.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const FAINT: Style = Style::new().dimmed();

/// A path may hold control characters, which must not reach a terminal.
pub fn paint(style: Style, text: impl Display) -> String {
    let text: String =
        text.to_string().chars().map(|next| if next.is_control() { '\u{FFFD}' } else { next }).collect();
    format!("{style}{text}{style:#}")
}
