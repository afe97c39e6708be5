//! The pieces of GitLab's Markdown that reports are made of.
//!
//! Text from the repository stands only in code, where GitLab sees no markup, mention or reference, and never
//! at the start of a line, where it could be a quick action.

use crate::diagnostic::printable;

const LONGEST_TEXT: usize = 300;

pub fn folded(title: &str, content: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n\n</details>")
}

/// Only a plain web address becomes a link: a result file may have been tampered with.
pub fn link(text: &str, url: Option<&str>) -> String {
    let is_plain = |url: &&str| {
        (url.starts_with("https://") || url.starts_with("http://"))
            && url.chars().all(|next| next.is_ascii_alphanumeric() || "-._~:/%".contains(next))
    };
    url.filter(is_plain).map_or(text.to_owned(), |url| format!("[{text}]({url})"))
}

/// A [phrase](super::phrase). Any other word that is not plainly a word or a merge request's number becomes code too.
pub fn phrase(text: &str) -> String {
    let word = |word: &str| {
        let bare = word.trim_end_matches([',', ':', '.', ';']);
        let is_number = bare.strip_prefix('!').is_some_and(|digits| digits.parse::<u64>().is_ok());
        match is_number || bare.chars().all(|next| next.is_ascii_alphanumeric() || next == '\'') {
            true => word.to_owned(),
            false => code(bare) + &word[bare.len()..],
        }
    };
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(' ').map(word)).join(" "),
        _ => code(piece),
    };
    // Two spans that touch would make one with a longer fence.
    String::from_iter(text.split('`').enumerate().map(piece)).replace("``", "` `")
}

pub fn code(text: &str) -> String {
    format!("`{}`", if text.is_empty() { " ".into() } else { inert(text) })
}

/// Without what could end a line, a code span, a table's cell or a comment. The end of a long name says most.
pub fn inert(text: &str) -> String {
    let safe = printable(text).replace('`', "'").replace('|', "¦").replace("<!--", "<!‐‐");
    let excess = safe.chars().count().saturating_sub(LONGEST_TEXT);
    if excess == 0 { safe } else { String::from_iter(['…'].into_iter().chain(safe.chars().skip(excess))) }
}
