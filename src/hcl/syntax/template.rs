//! Quoted strings, heredocs and template files.

use super::scanner::{Mark, Scanner};
use super::{Expression, Form, Loop, Part};
use crate::diagnostic::Result;

/// What ends a template.
#[derive(Clone, Copy, PartialEq)]
enum End<'a> {
    Quote,
    Line(&'a str),
    File,
}

/// A piece of a template. Templates are first read as a flat list, because strip markers and indentation cut across
/// directives.
enum Token {
    /// Literal text of at most one line.
    Literal(String),
    Interpolation(Expression),
    If(Expression),
    For(Loop),
    Close(&'static str),
}

impl Scanner<'_> {
    pub(super) fn quoted(&mut self) -> Result<Form> {
        let rest = &self.rest()[1..];
        let special = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | b'$' | b'%' | b'\n' | 0xEF));
        if let Some(length) = special.filter(|length| rest.as_bytes()[*length] == b'"') {
            self.take(length + 2);
            return Ok(Form::String(rest[..length].into()));
        }
        let start = self.mark();
        self.take(1);
        let tokens = self.tokens(End::Quote, start)?;
        self.assemble(tokens, start)
    }

    /// Parses the text after `<<`.
    pub(super) fn heredoc(&mut self) -> Result<Form> {
        let start = self.mark();
        let indented = self.eat("-");
        let delimiter = self.word("a heredoc's delimiter")?;
        if !self.eat("\n") && !self.eat("\r\n") {
            return Err(self.expected("a new line"));
        }
        let mut tokens = self.tokens(End::Line(delimiter), start)?;
        if indented {
            dedent(&mut tokens);
        }
        self.assemble(tokens, start)
    }

    pub(super) fn whole_template(&mut self) -> Result<Expression> {
        let start = self.mark();
        let tokens = self.tokens(End::File, start)?;
        let form = self.assemble(tokens, start)?;
        Ok(self.finish(start, form))
    }

    fn tokens(&mut self, end: End, start: Mark) -> Result<Vec<Token>> {
        let (mut tokens, mut strip_next, mut at_line_start) = (Vec::new(), false, true);
        while !self.take_end(end, at_line_start) {
            if self.peek().is_none() || end == End::Quote && self.peek() == Some(b'\n') {
                let what = if end == End::Quote { "string" } else { "heredoc" };
                return Err(self.error_at(start, format!("syntax error: this {what} is never closed")));
            }
            let here = self.mark();
            let interpolates = self.eat("${");
            at_line_start = false;
            if interpolates || self.eat("%{") {
                if self.eat("~")
                    && let Some(Token::Literal(text)) = tokens.last_mut()
                {
                    text.truncate(text.trim_end().len());
                }
                strip_next = self.nested(true, |inner| {
                    tokens.push(if interpolates {
                        Token::Interpolation(inner.expression()?)
                    } else {
                        inner.directive()?
                    });
                    let strips = inner.accept("~");
                    inner.expect("}").map(|()| strips)
                })?;
            } else if self.eat("\u{FFFF}") {
                tokens.push(Token::Interpolation(self.finish(here, Form::Hole)));
            } else {
                let text = self.literal(end == End::Quote)?;
                at_line_start = text.ends_with('\n');
                let strips = std::mem::take(&mut strip_next);
                tokens.push(Token::Literal(if strips { text.trim_start().to_owned() } else { text }));
            }
        }
        Ok(tokens)
    }

    fn take_end(&mut self, end: End, at_line_start: bool) -> bool {
        match end {
            End::Quote => self.eat("\""),
            End::File => self.peek().is_none(),
            End::Line(_) if !at_line_start => false,
            End::Line(delimiter) => {
                let line = self.rest().split('\n').next().unwrap_or("");
                let is_end = line.trim() == delimiter && self.eat(line);
                self.is_lax |= is_end && self.peek().is_none();
                is_end
            }
        }
    }

    fn literal(&mut self, quoted: bool) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.rest().as_bytes() {
                [] | [b'$' | b'%', b'{', ..] | [0xEF, 0xBF, 0xBF, ..] => return Ok(text),
                [b'"' | b'\n', ..] if quoted => return Ok(text),
                [b'\n', ..] => return Ok(text + self.take(1)),
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => text += &self.take(3)[1..],
                [b'\\', ..] if quoted => text.push(self.escape()?),
                [_, rest @ ..] => {
                    let plain = rest
                        .iter()
                        .take_while(|byte| !matches!(byte, b'$' | b'%' | b'"' | b'\\' | b'\n' | 0xEF));
                    text += self.take(1 + plain.count());
                }
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        let rest = self.rest();
        let code = |digits: usize| {
            let code = u32::from_str_radix(rest.get(2..2 + digits)?, 16).ok()?;
            Some((char::from_u32(code)?, 2 + digits))
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(same @ (b'"' | b'\\')) => Some((char::from(*same), 2)),
            Some(b'u') => code(4),
            Some(b'U') => code(8),
            _ => None,
        };
        let Some((character, length)) = escaped else {
            let here = self.mark();
            let error = self.error_at(here, "syntax error: this is not an escape sequence".into());
            return Err(error.help("write a backslash as `\\\\`"));
        };
        self.is_lax |= self.take(length).contains('+');
        Ok(character)
    }

    fn directive(&mut self) -> Result<Token> {
        if self.keyword("if") {
            return Ok(Token::If(self.expression()?));
        }
        if self.keyword("for") {
            return Ok(Token::For(self.loop_header()?));
        }
        let closer = ["else", "endif", "endfor"].into_iter().find(|closer| self.keyword(closer));
        closer.map(Token::Close).ok_or_else(|| self.expected("`if`, `for`, `else`, `endif` or `endfor`"))
    }

    fn assemble(&mut self, tokens: Vec<Token>, start: Mark) -> Result<Form> {
        let (parts, _) = self.parts(&mut tokens.into_iter(), &[""], start)?;
        Ok(match parts.as_slice() {
            [] => Form::String("".into()),
            [Part::Literal(text)] => Form::String(text.as_str().into()),
            _ => Form::Template(parts),
        })
    }

    /// Parts up to one of `closers`, which is returned too. The end of the template is the empty closer.
    fn parts(
        &mut self,
        tokens: &mut impl Iterator<Item = Token>,
        closers: &[&str],
        start: Mark,
    ) -> Result<(Vec<Part>, &'static str)> {
        let mut parts = Vec::new();
        loop {
            let token = tokens.next().unwrap_or(Token::Close(""));
            let mut until = |closers| self.deeper(|inner| inner.parts(tokens, closers, start));
            match token {
                Token::Literal(text) => match parts.last_mut() {
                    Some(Part::Literal(before)) => before.push_str(&text),
                    _ => parts.push(Part::Literal(text)),
                },
                Token::Interpolation(expression) => parts.push(Part::Interpolation(expression)),
                Token::If(condition) => {
                    let (then, closer) = until(&["else", "endif"])?;
                    let otherwise = if closer == "else" { until(&["endif"])?.0 } else { Vec::new() };
                    parts.push(Part::If(condition, then, otherwise));
                }
                Token::For(over) => parts.push(Part::For(Box::new(over), until(&["endfor"])?.0)),
                Token::Close(closer) if closers.contains(&closer) => return Ok((parts, closer)),
                Token::Close(_) => {
                    let message = "syntax error: the `%{ }` directives in this template do not pair up";
                    return Err(self.error_at(start, message.into()));
                }
            }
        }
    }
}

/// Removes the indentation that all lines share. Blank lines do not count and stay as they are.
fn dedent(tokens: &mut [Token]) {
    let (mut lines, mut shared, mut at_line_start) = (Vec::new(), usize::MAX, true);
    for token in tokens {
        let starts_line = at_line_start;
        at_line_start = matches!(token, Token::Literal(text) if text.ends_with('\n'));
        match token {
            Token::Literal(text) if at_line_start && text.trim_start().is_empty() => {}
            Token::Literal(text) if starts_line => {
                shared = shared.min(text.chars().take_while(|next| next.is_whitespace()).count());
                lines.push(text);
            }
            _ if starts_line => shared = 0,
            _ => {}
        }
    }
    for line in lines {
        line.drain(..line.chars().take(shared).map(char::len_utf8).sum::<usize>());
    }
}
