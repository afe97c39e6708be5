//! Attributes and blocks.

use super::scanner::{Mark, Scanner};
use super::{Attribute, Block, Body, Form, Name};
use crate::diagnostic::Result;

impl Scanner<'_> {
    pub(super) fn file(&mut self) -> Result<Body> {
        let body = self.body()?;
        if self.peek().is_some() { Err(self.expected("an attribute or a block")) } else { Ok(body) }
    }

    fn body(&mut self) -> Result<Body> {
        let mut body = Body::default();
        self.skip_space();
        let is_one_line = self.depth > 0 && !matches!(self.peek(), Some(b'\n' | b'}'));
        loop {
            self.skip_lines();
            if matches!(self.peek(), None | Some(b'}')) {
                // A block on one line may have one attribute and nothing else.
                self.is_lax |= is_one_line && !body.blocks.is_empty();
                return Ok(body);
            }
            // Unknown text in generated code, such as optional arguments.
            if self.eat("\u{FFFF}") {
                continue;
            }
            let start = self.mark();
            let name = self.word("an attribute or a block")?.into();
            if self.accept("=") {
                body.attributes.push(Attribute { name, value: self.expression()? });
            } else {
                body.blocks.push(self.block(name, start)?);
            }
            self.skip_space();
            if !matches!(self.peek(), None | Some(b'\n' | b'}')) {
                return Err(self.expected("a new line"));
            }
            self.is_lax |= is_one_line != (self.peek() == Some(b'}'));
        }
    }

    pub(super) fn block(&mut self, kind: Name, start: Mark) -> Result<Block> {
        let mut labels = Vec::new();
        loop {
            self.skip_space();
            match self.peek() {
                Some(b'{') => break,
                Some(b'"') => match self.quoted()? {
                    Form::String(label) => labels.push(label),
                    _ => {
                        return Err(
                            self.error_at(start, "syntax error: a block's label must be plain text".into())
                        );
                    }
                },
                _ => labels.push(self.word("`=` or `{`")?.into()),
            }
        }
        let position = self.since(start);
        self.take(1);
        let body = self.nested(false, Self::body)?;
        if !self.eat("}") {
            return Err(self.error_at(start, "syntax error: this block is never closed".into()));
        }
        Ok(Block { kind, labels, body, position })
    }
}
