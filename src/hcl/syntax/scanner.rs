//! A cursor over source text: white space, comments, words and positions.

use crate::diagnostic::{Diagnostic, Position, Result, Span};
use crate::path::RepoPath;

/// How deeply blocks, brackets and templates may nest.
const MAX_NESTING: usize = 200;

pub struct Scanner<'a> {
    pub path: &'a RepoPath,
    text: &'a str,
    offset: usize,
    /// Whether the cursor is inside brackets, where a line break is only white space.
    multiline: bool,
    pub(super) depth: usize,
    /// See [`File::is_lax`](super::File::is_lax).
    pub(super) is_lax: bool,
    origin: Option<Position>,
    /// The offset up to which lines have been counted.
    counted: usize,
    line: u32,
    line_start: usize,
}

/// Where something starts.
#[derive(Clone, Copy)]
pub struct Mark {
    offset: usize,
    position: Position,
}

impl<'a> Scanner<'a> {
    pub fn new(path: &'a RepoPath, text: &'a str, origin: Option<Position>) -> Self {
        Self {
            path,
            text,
            offset: 0,
            multiline: false,
            depth: 0,
            is_lax: false,
            origin,
            counted: 0,
            line: 1,
            line_start: 0,
        }
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or("")
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    /// Takes the next bytes, which must end on a character boundary.
    pub fn take(&mut self, length: usize) -> &'a str {
        let taken = self.text.get(self.offset..self.offset + length).unwrap_or("");
        self.offset += length;
        taken
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found =
            self.text.as_bytes().get(self.offset..).is_some_and(|it| it.starts_with(token.as_bytes()));
        self.offset += if found { token.len() } else { 0 };
        found
    }

    /// Takes a token after any white space.
    #[inline]
    pub fn accept(&mut self, token: &str) -> bool {
        self.skip_space();
        self.eat(token)
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn peek_word(&self) -> &'a str {
        first_word(self.rest())
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.skip_space();
        match self.peek_word() {
            "" => Err(self.expected(what)),
            word => Ok(self.take(word.len())),
        }
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_space();
        self.rest().starts_with(keyword) && self.peek_word() == keyword && self.eat(keyword)
    }

    /// Skips white space and comments, but not a line break that ends something.
    pub fn skip_space(&mut self) {
        self.skip(self.multiline);
    }

    pub fn skip_lines(&mut self) {
        self.skip(true);
    }

    /// Nearly every token tries this first, and mostly there is nothing to skip.
    #[inline]
    fn skip(&mut self, line_breaks: bool) {
        if matches!(self.peek(), Some(..=b' ' | b'#' | b'/')) {
            self.skip_blanks(line_breaks);
        }
    }

    fn skip_blanks(&mut self, line_breaks: bool) {
        loop {
            self.offset += match self.text.as_bytes().get(self.offset..).unwrap_or_default() {
                [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => 1,
                [b'\r', ..] => {
                    self.is_lax = true;
                    1
                }
                [b'\n', ..] if line_breaks => 1,
                rest @ ([b'#', ..] | [b'/', b'/', ..]) => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
                [b'/', b'*', rest @ ..] => match memchr::memmem::find(rest, b"*/") {
                    Some(end) => end + 4,
                    None => return,
                },
                _ => return,
            };
        }
    }

    /// Parses one level deeper.
    pub fn nested<T>(&mut self, multiline: bool, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.too_deep());
        }
        let outer = std::mem::replace(&mut self.multiline, multiline);
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        self.multiline = outer;
        parsed
    }

    pub fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nested(self.multiline, parse)
    }

    fn too_deep(&mut self) -> Diagnostic {
        let mark = self.mark();
        self.error_at(mark, format!("this is nested past the limit of {MAX_NESTING} levels"))
            .help("move parts of it into locals")
    }

    pub fn mark(&mut self) -> Mark {
        let uncounted = self.text.as_bytes().get(self.counted..self.offset).unwrap_or_default();
        for (index, _) in uncounted.iter().enumerate().filter(|(_, byte)| **byte == b'\n') {
            self.line += 1;
            self.line_start = self.counted + index + 1;
        }
        self.counted = self.offset;
        let column = u16::try_from(self.offset - self.line_start + 1).unwrap_or(u16::MAX);
        Mark { offset: self.offset, position: Position { line: self.line, column, width: 1 } }
    }

    /// The position of the text from a mark up to the cursor.
    pub fn since(&self, mark: Mark) -> Position {
        let taken = self.text.get(mark.offset..self.offset).unwrap_or("").trim_ascii_end();
        let width = u16::try_from(taken.len()).unwrap_or(u16::MAX).max(1);
        self.origin.unwrap_or(Position { width, ..mark.position })
    }

    pub fn error_at(&self, mark: Mark, message: String) -> Diagnostic {
        let span = Span::new(self.path, self.origin.unwrap_or(mark.position));
        Diagnostic::error(message).at(span).help("correct the syntax here")
    }

    pub fn expected(&mut self, what: &str) -> Diagnostic {
        let found = match self.rest().chars().next() {
            None => "the end of the file".to_owned(),
            Some('\n') => "the end of the line".to_owned(),
            // Generated text may contain values from the environment.
            Some(_) if self.origin.is_some() => "something else".to_owned(),
            Some(other) => {
                format!("`{}`", other.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'"))
            }
        };
        let mark = self.mark();
        self.error_at(mark, format!("syntax error: expected {what}, found {found}"))
    }
}

/// Whether text can be the name of an attribute or a variable.
pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && first_word(text) == text
}

/// The identifier that a text starts with. It is empty if there is none.
fn first_word(text: &str) -> &str {
    if !text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        return "";
    }
    let ascii =
        text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')).count();
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return &text[..ascii];
    }
    let continues = |next: char| next.is_alphanumeric() || matches!(next, '_' | '-' | '\u{300}'..='\u{36F}');
    &text[..text[ascii..].find(|next| !continues(next)).map_or(text.len(), |end| ascii + end)]
}
