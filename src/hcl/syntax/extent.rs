//! Finds the bytes that a part of the syntax tree was parsed from, so that a file can be edited in place.

use std::ops::Range;

use super::scanner::Scanner;
use super::{Block, Expression};
use crate::diagnostic::Position;
use crate::path::RepoPath;

/// The text of a file in HCL's native syntax, or of a template.
pub struct SourceText<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> SourceText<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        Self { text, line_starts: [0].into_iter().chain(later).collect() }
    }

    /// The byte offset of a position; `None` if it is too far into its line to have been counted.
    pub fn offset(&self, position: Position) -> Option<usize> {
        let line = self.line_starts.get((position.line as usize).checked_sub(1)?)?;
        (position.column < u16::MAX).then(|| line + usize::from(position.column).saturating_sub(1))
    }

    pub fn block(&self, block: &Block) -> Option<Range<usize>> {
        self.parsed_again(block.position, |scanner| {
            let start = scanner.mark();
            let kind = scanner.word("a block").ok().filter(|kind| **kind == *block.kind)?;
            scanner.block(kind.into(), start).ok().map(drop)
        })
    }

    /// The text of an attribute's value, without the comment that may follow it on its line.
    pub fn value_of(&self, block: &Block, attribute: &str) -> Option<&'a str> {
        let mut found = None;
        let start = self.parsed_again(block.position, |scanner| {
            found = scanner.attribute_in_block(attribute);
            Some(())
        });
        self.text.get(start?.start..)?.get(found?)
    }

    /// The bytes of the name that an expression starts with, if that name is at the expression's position.
    pub fn name(&self, variable: &Expression, name: &str) -> Option<Range<usize>> {
        let start = self.offset(variable.position)?;
        // The position of `(var)` is that of its parenthesis.
        let rest = self.text.get(start..)?;
        let skipped =
            rest.len() - rest.trim_start_matches(|next: char| next == '(' || next.is_whitespace()).len();
        rest[skipped..].starts_with(name).then(|| start + skipped..start + skipped + name.len())
    }

    fn parsed_again(
        &self,
        position: Position,
        parse: impl FnOnce(&mut Scanner) -> Option<()>,
    ) -> Option<Range<usize>> {
        let (start, path) = (self.offset(position)?, RepoPath::root());
        let mut scanner = Scanner::new(&path, self.text.get(start..)?, None);
        parse(&mut scanner)?;
        Some(start..self.text.len() - scanner.rest().len())
    }
}

impl Scanner<'_> {
    /// From the start of a block, the bytes of the value of one of its own attributes.
    fn attribute_in_block(&mut self, wanted: &str) -> Option<Range<usize>> {
        let length = self.rest().len();
        while !self.accept("{") {
            match self.peek()? {
                b'"' => self.quoted().ok().map(drop),
                _ => self.word("a label").ok().map(drop),
            }?;
        }
        loop {
            self.skip_lines();
            let (mark, name) = (self.mark(), self.word("an attribute").ok()?);
            if !self.accept("=") {
                self.block(name.into(), mark).ok()?;
                continue;
            }
            let start = length - self.rest().len();
            self.expression().ok()?;
            if name == wanted {
                return Some(start..length - self.rest().len());
            }
        }
    }
}
