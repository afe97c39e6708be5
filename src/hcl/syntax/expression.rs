//! Expressions.

use rust_decimal::Decimal;

use super::scanner::{Mark, Scanner};
use super::{Accessor, Call, Expression, For, Form, Loop, Operator};
use crate::diagnostic::Result;

impl Scanner<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.skip_space();
        let start = self.mark();
        let condition = self.operation(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then = self.deeper(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.deeper(Self::expression)?;
        Ok(self.finish(start, Form::Conditional(Box::new([condition, then, otherwise]))))
    }

    pub(super) fn finish(&self, start: Mark, form: Form) -> Expression {
        Expression { form, position: self.since(start) }
    }

    /// Operands joined by operators that bind at least this tightly.
    fn operation(&mut self, tightness: u8) -> Result<Expression> {
        self.skip_space();
        let start = self.mark();
        let first = self.unary()?;
        let mut rest = Vec::new();
        while let Some((operator, length, binds)) =
            self.peek_operator().filter(|(.., binds)| *binds >= tightness)
        {
            self.take(length);
            rest.push((operator, self.operation(binds + 1)?));
        }
        Ok(if rest.is_empty() { first } else { self.finish(start, Form::Operation(Box::new(first), rest)) })
    }

    fn peek_operator(&mut self) -> Option<(Operator, usize, u8)> {
        self.skip_space();
        Some(match self.rest().as_bytes() {
            [b'|', b'|', ..] => (Operator::Or, 2, 0),
            [b'&', b'&', ..] => (Operator::And, 2, 1),
            [b'=', b'=', ..] => (Operator::Equal, 2, 2),
            [b'!', b'=', ..] => (Operator::NotEqual, 2, 2),
            [b'<', b'=', ..] => (Operator::LessOrEqual, 2, 3),
            [b'>', b'=', ..] => (Operator::GreaterOrEqual, 2, 3),
            [b'<', ..] => (Operator::Less, 1, 3),
            [b'>', ..] => (Operator::Greater, 1, 3),
            [b'+', ..] => (Operator::Add, 1, 4),
            [b'-', ..] => (Operator::Subtract, 1, 4),
            [b'*', ..] => (Operator::Multiply, 1, 5),
            [b'/', ..] => (Operator::Divide, 1, 5),
            [b'%', ..] => (Operator::Modulo, 1, 5),
            _ => return None,
        })
    }

    fn unary(&mut self) -> Result<Expression> {
        self.skip_space();
        let start = self.mark();
        let form = if self.eat("!") {
            Form::Not(Box::new(self.deeper(Self::unary)?))
        } else if self.eat("-") {
            Form::Negate(Box::new(self.deeper(Self::unary)?))
        } else {
            let term = self.term()?;
            let term = self.finish(start, term);
            let steps = self.steps()?;
            if steps.is_empty() {
                return Ok(term);
            }
            Form::Traversal(Box::new(term), steps)
        };
        Ok(self.finish(start, form))
    }

    fn steps(&mut self) -> Result<Vec<Accessor>> {
        let mut steps = Vec::new();
        loop {
            if self.accept("[") {
                steps.push(self.nested(true, |inner| {
                    let step = if inner.accept("*") {
                        Accessor::FullSplat
                    } else {
                        Accessor::Index(inner.expression()?)
                    };
                    inner.expect("]").map(|()| step)
                })?);
            } else if self.rest().starts_with("...") || !self.eat(".") {
                return Ok(steps);
            } else if self.accept("*") {
                steps.push(Accessor::AttributeSplat);
            } else if self.digits_at(0) > 0 {
                let index = self.take(self.digits_at(0)).parse();
                steps.push(Accessor::LegacyIndex(index.unwrap_or(Decimal::MAX)));
            } else {
                steps.push(Accessor::Attribute(self.word("an attribute's name")?.into()));
            }
        }
    }

    fn term(&mut self) -> Result<Form> {
        match self.peek() {
            Some(b'"') => self.quoted(),
            Some(b'<') if self.eat("<<") => self.heredoc(),
            Some(b'0'..=b'9') => Ok(self.number()),
            Some(b'(') => self.nested(true, |inner| {
                inner.take(1);
                let enclosed = inner.expression()?;
                inner.expect(")").map(|()| enclosed.form)
            }),
            Some(b'[') => self.nested(true, Self::list),
            Some(b'{') => self.nested(false, Self::object),
            _ if self.eat("\u{FFFF}") => Ok(Form::Hole),
            _ => self.named(),
        }
    }

    fn digits_at(&self, offset: usize) -> usize {
        self.rest().bytes().skip(offset).take_while(u8::is_ascii_digit).count()
    }

    pub(super) fn number(&mut self) -> Form {
        let bytes = self.rest().as_bytes();
        let mut length = self.digits_at(0);
        if bytes.get(length) == Some(&b'.') && self.digits_at(length + 1) > 0 {
            length += 1 + self.digits_at(length + 1);
        }
        let digits = length + 1 + usize::from(matches!(bytes.get(length + 1), Some(b'+' | b'-')));
        let has_exponent = matches!(bytes.get(length), Some(b'e' | b'E')) && self.digits_at(digits) > 0;
        let text = self.take(if has_exponent { digits + self.digits_at(digits) } else { length });
        let number =
            if has_exponent { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
        number.map_or_else(|_| Form::HugeNumber(text.into()), Form::Number)
    }

    fn named(&mut self) -> Result<Form> {
        let word = self.word("an expression")?;
        let mut namespaced = String::new();
        while self.eat("::") {
            namespaced = namespaced + "::" + self.word("a function's name")?;
        }
        if self.accept("(") {
            let name = if namespaced.is_empty() { word.into() } else { format!("{word}{namespaced}").into() };
            let arguments = self.nested(true, |inner| inner.items(")"))?;
            let expands = self.eat("...");
            self.skip_lines();
            self.expect(")")?;
            return Ok(Form::Call(Box::new(Call { name, arguments, expands })));
        }
        Ok(match word {
            _ if !namespaced.is_empty() => return Err(self.expected("`(`")),
            "null" => Form::Null,
            "true" | "false" => Form::Bool(word == "true"),
            name => Form::Variable(name.into()),
        })
    }

    /// Expressions between commas, up to and without `closer`.
    fn items(&mut self, closer: &str) -> Result<Vec<Expression>> {
        let mut items = Vec::new();
        loop {
            self.skip_space();
            if self.rest().starts_with(closer) {
                return Ok(items);
            }
            items.push(self.expression()?);
            if !self.accept(",") {
                return Ok(items);
            }
        }
    }

    fn list(&mut self) -> Result<Form> {
        self.take(1);
        if self.starts_loop() {
            return self.for_expression("]");
        }
        let items = self.items("]")?;
        if self.accept("]") { Ok(Form::List(items)) } else { Err(self.expected("`,` or `]`")) }
    }

    fn object(&mut self) -> Result<Form> {
        self.take(1);
        if self.starts_loop() {
            return self.nested(true, |inner| inner.for_expression("}"));
        }
        let mut entries = Vec::new();
        loop {
            self.skip_lines();
            if self.eat("}") {
                return Ok(Form::Object(entries));
            }
            if self.eat("\u{FFFF}") {
                continue;
            }
            let key = self.object_key()?;
            if !self.accept("=") && !self.eat(":") {
                return Err(self.expected("`=`"));
            }
            entries.push((key, self.expression()?));
            if !self.accept(",") && !matches!(self.peek(), Some(b'\n' | b'}')) {
                return Err(self.expected("`,`, a new line or `}`"));
            }
        }
    }

    /// Parses an object's key. A bare word is the key itself, not a variable.
    fn object_key(&mut self) -> Result<Expression> {
        let word = self.peek_word();
        let mut key = self.expression()?;
        if !word.is_empty() && matches!(key.form, Form::Variable(_) | Form::Null | Form::Bool(_)) {
            key.form = Form::String(word.into());
        }
        Ok(key)
    }

    fn starts_loop(&mut self) -> bool {
        self.skip_lines();
        self.keyword("for")
    }

    /// Parses the text after `for`, up to the end of the collection.
    pub(super) fn loop_header(&mut self) -> Result<Loop> {
        let first = self.word("a name")?.into();
        let (key, value) =
            if self.accept(",") { (Some(first), self.word("a name")?.into()) } else { (None, first) };
        if !self.keyword("in") {
            return Err(self.expected("`in`"));
        }
        Ok(Loop { key, value, collection: self.expression()? })
    }

    fn for_expression(&mut self, closer: &str) -> Result<Form> {
        let over = self.loop_header()?;
        self.expect(":")?;
        let mut key = None;
        if closer == "}" {
            key = Some(self.expression()?);
            self.expect("=>")?;
        }
        let value = self.expression()?;
        let groups = key.is_some() && self.accept("...");
        let condition = if self.keyword("if") { Some(self.expression()?) } else { None };
        self.expect(closer)?;
        Ok(Form::For(Box::new(For { over, key, value, groups, condition })))
    }
}
