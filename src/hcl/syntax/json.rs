//! Parses HCL's JSON form into the same tree. A JSON library would lose positions and repeated keys.

use super::scanner::Scanner;
use super::{Attribute, Block, Body, Expression, Form, Name};
use crate::diagnostic::Result;

/// How many labels a block has; `None` for an attribute. JSON itself does not tell them apart.
fn labels_of(parent: &str, key: &str, value: &Expression) -> Option<usize> {
    match (parent, key) {
        ("", "resource" | "data" | "ephemeral") | ("check", "data") => Some(2),
        ("", "check") => Some(1),
        ("resource" | "data" | "ephemeral" | "module", "lifecycle") | ("dependency", "expansion") => Some(0),
        ("", "include") => Some(usize::from(!has_text(value, "path"))),
        ("", "dependency" | "generate" | "feature" | "module" | "variable" | "output" | "provider") => {
            Some(1)
        }
        ("", "locals" | "terraform" | "dependencies" | "exclude") | ("terraform", "cloud") => Some(0),
        ("terraform", "extra_arguments" | "before_hook" | "after_hook" | "error_hook" | "backend") => Some(1),
        _ => None,
    }
}

fn has_text(object: &Expression, name: &str) -> bool {
    let Form::Object(entries) = &object.form else { return false };
    entries.iter().any(|(key, value)| {
        matches!(&key.form, Form::String(key) if &**key == name) && !matches!(value.form, Form::Object(_))
    })
}

impl Scanner<'_> {
    pub(super) fn json_file(&mut self, name: &str) -> Result<Body> {
        // In a variables file, a string is only a string and nothing is a block.
        let is_code = [".hcl.json", ".tf.json", ".tofu.json"].iter().any(|ending| name.ends_with(ending));
        self.is_lax |= serde_json::from_str::<serde::de::IgnoredAny>(self.rest()).is_err();
        self.skip_lines();
        match self.peek() {
            None => return Ok(Body::default()),
            Some(b'{') => {}
            Some(_) => return Err(self.expected("`{`")),
        }
        let document = self.json_value(is_code)?;
        self.skip_lines();
        if self.peek().is_some() {
            return Err(self.expected("the end of the file"));
        }
        Ok(into_body(document, if is_code { "" } else { "variables" }))
    }

    fn json_value(&mut self, templates: bool) -> Result<Expression> {
        self.skip_lines();
        let start = self.mark();
        let form = match self.peek() {
            Some(b'"') => self.json_string(templates)?,
            Some(b'[') => Form::List(self.json_items("]", |inner| inner.json_value(templates))?),
            Some(b'{') => Form::Object(self.json_items("}", |inner| {
                let key = inner.json_value(templates)?;
                inner.expect(":")?;
                Ok((key, inner.json_value(templates)?))
            })?),
            Some(b'0'..=b'9') => self.number(),
            _ if self.eat("-") => Form::Negate(Box::new(self.deeper(|inner| inner.json_value(templates))?)),
            _ if self.eat("null") => Form::Null,
            _ if self.eat("true") => Form::Bool(true),
            _ if self.eat("false") => Form::Bool(false),
            _ => return Err(self.expected("a JSON value")),
        };
        Ok(self.finish(start, form))
    }

    fn json_items<T>(&mut self, closer: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.take(1);
        self.nested(true, |inner| {
            let mut items = Vec::new();
            while !inner.accept(closer) {
                if !items.is_empty() {
                    inner.expect(",")?;
                }
                items.push(item(inner)?);
            }
            Ok(items)
        })
    }

    fn json_string(&mut self, templates: bool) -> Result<Form> {
        let start = self.mark();
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.error_at(start, "syntax error: this is not a JSON string".into()));
        };
        self.take(strings.byte_offset());
        let mut inner = Scanner::new(self.path, &text, Some(self.since(start)));
        inner.depth = self.depth;
        // Descriptions and comments are never evaluated, so they need not be templates.
        let template = templates.then(|| inner.whole_template().ok()).flatten();
        Ok(template.map_or_else(|| Form::String(text.as_str().into()), |template| template.form))
    }
}

/// The named entries of an object, or of each object in a list.
fn entries(value: Expression) -> Vec<(Name, Expression)> {
    match value.form {
        Form::List(items) => items.into_iter().flat_map(entries).collect(),
        Form::Object(entries) => entries
            .into_iter()
            .filter_map(|(key, value)| match key.form {
                Form::String(name) if &*name != "//" => Some((name, value)),
                _ => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn into_body(object: Expression, parent: &str) -> Body {
    let mut body = Body::default();
    for (name, value) in entries(object) {
        match labels_of(parent, &name, &value) {
            Some(count) => add_blocks(&mut body, &name, Vec::new(), count, value),
            None => body.attributes.push(Attribute { name, value }),
        }
    }
    body
}

fn add_blocks(body: &mut Body, kind: &Name, labels: Vec<Name>, count: usize, value: Expression) {
    if labels.len() < count {
        for (label, inner) in entries(value) {
            add_blocks(body, kind, [&labels[..], &[label]].concat(), count, inner);
        }
    } else if let Form::List(items) = value.form {
        items.into_iter().for_each(|item| add_blocks(body, kind, labels.clone(), count, item));
    } else {
        let position = value.position;
        body.blocks.push(Block { kind: kind.clone(), labels, body: into_body(value, kind), position });
    }
}
