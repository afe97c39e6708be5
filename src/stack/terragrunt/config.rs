//! An evaluated configuration, and how an included one merges with it.

use std::sync::Arc;

use super::iteration::BlockInstance;
use crate::diagnostic::Span;
use crate::hcl::eval::functions::deep_merge;
use crate::hcl::eval::{Attributes, Cause, CauseKind, Evaluator, Origin, Shape, Term, Value};
use crate::hcl::syntax::{Attribute, Block, Body, Expression, Form, Name};
use crate::path::RepoPath;

#[derive(Clone, Default)]
pub struct Config {
    /// Top-level attributes, and `remote_state` however it is written.
    pub attributes: Vec<Field>,
    /// The blocks. Those inside `terraform` are moved to the top level.
    pub sections: Vec<Section>,
    /// The blocks and attributes that an including file has replaced. Terragrunt still checks them, and may keep
    /// parts of them.
    pub replaced: Vec<Section>,
}

#[derive(Clone)]
pub struct Section {
    pub kind: Name,
    pub label: Name,
    /// The block's further labels and its enclosing blocks other than `terraform`, if it has any.
    pub context: Option<Name>,
    pub fields: Vec<Field>,
    pub span: Span,
}

#[derive(Clone)]
pub struct Field {
    pub name: Name,
    pub value: Value,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    Shallow,
    Deep,
}

impl Field {
    pub fn is_failure(&self) -> bool {
        matches!(&self.value, Value::Unknown(unknown) if unknown.cause.kind == CauseKind::Failure)
    }
}

impl Section {
    pub fn of_attributes(kind: impl Into<Name>, fields: Vec<Field>, span: Span) -> Self {
        Self { kind: kind.into(), label: Name::default(), context: None, fields, span }
    }

    pub fn evaluate(block: &Block, evaluator: &Evaluator) -> Self {
        Self::evaluate_except("", block, evaluator)
    }

    /// Evaluates a block without one attribute, for a caller that needs that attribute's error.
    pub fn evaluate_except(name: &str, block: &Block, evaluator: &Evaluator) -> Self {
        let attributes = block.body.attributes.iter().filter(|attribute| &*attribute.name != name);
        let label = block.labels.first().cloned().unwrap_or_default();
        let span = evaluator.span(block.position);
        let context = (block.labels.len() > 1).then(|| block.labels[1..].join(" ").into());
        Self { kind: block.kind.clone(), label, context, fields: fields(attributes, evaluator), span }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        find(&self.fields, name)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.field(name).map(|field| &field.value)
    }

    /// A boolean field; `None` if it is not set or not known.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.value(name)?.to_bool()
    }

    pub fn attributes(&self) -> Attributes {
        self.fields.iter().map(|field| (field.name.clone(), field.value.clone())).collect()
    }
}

/// The last field of a name, unless it is null, which means not set.
fn find<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    fields.iter().rfind(|field| &*field.name == name).filter(|field| field.value != Value::Null)
}

fn fields<'a>(attributes: impl Iterator<Item = &'a Attribute>, evaluator: &Evaluator) -> Vec<Field> {
    let fields = attributes.map(|attribute| Field {
        name: attribute.name.clone(),
        value: evaluator.value(&attribute.value),
        span: evaluator.span(attribute.value.position),
    });
    fields.collect()
}

/// An object in which only the entries that fail are unknown. An `autoinclude` may replace just those.
fn entry_by_entry(object: &Expression, evaluator: &Evaluator) -> Option<Value> {
    let Form::Object(entries) = &object.form else { return None };
    let entries =
        entries.iter().map(|(key, value)| Some((evaluator.value(key).to_text()?, evaluator.value(value))));
    Some(Value::object(entries.collect::<Option<Vec<_>>>()?))
}

impl Config {
    /// Evaluates all but `locals` and `include`, needed or not, so that every read is recorded.
    pub fn evaluate(body: &Body, evaluator: &Evaluator) -> Self {
        let mut config = Self { attributes: fields(body.attributes.iter(), evaluator), ..Self::default() };
        if let Some(inputs) =
            config.attributes.iter_mut().rfind(|field| &*field.name == "inputs" && field.is_failure())
            && let Some(value) = body.attribute("inputs").and_then(|object| entry_by_entry(object, evaluator))
        {
            inputs.value = value;
        }
        for block in body.blocks.iter().filter(|block| !matches!(&*block.kind, "locals" | "include")) {
            if &*block.kind == "dependency" && !block.body.blocks.is_empty() {
                config.lift_blocks_of(block, "", evaluator);
                for instance in BlockInstance::all_of(block, evaluator) {
                    let section = instance.evaluate(evaluator, |inner| Section::evaluate(block, inner));
                    config.sections.push(Section { label: instance.label, ..section });
                }
                continue;
            }
            let section = Section::evaluate(block, evaluator);
            config.lift_blocks_of(block, "", evaluator);
            if &*section.kind == "remote_state" {
                let value = section.attributes().into();
                config.attributes.push(Field { name: section.kind, value, span: section.span });
            } else {
                config.sections.push(section);
            }
        }
        config.lift_generate_attribute();
        config
    }

    fn lift_blocks_of(&mut self, outer: &Block, around: &str, evaluator: &Evaluator) {
        for block in &outer.body.blocks {
            let mut section = Section::evaluate(block, evaluator);
            if &*outer.kind != "terraform" || !around.is_empty() {
                let own = section.context.as_deref().unwrap_or("");
                section.context =
                    Some(format!("{around}{} {}: {own}", outer.kind, outer.labels.join(" ")).into());
            }
            self.lift_blocks_of(
                block,
                &format!("{around}{} {}: ", outer.kind, outer.labels.join(" ")),
                evaluator,
            );
            self.sections.push(section);
        }
    }

    fn lift_generate_attribute(&mut self) {
        let Some(Field { name: kind, value, span }) = find(&self.attributes, "generate") else { return };
        for (label, file) in value.as_object().into_iter().flatten() {
            let field = |(name, value): (&Name, &Value)| Field {
                name: name.clone(),
                value: value.clone(),
                span: span.clone(),
            };
            let fields = file.as_object().into_iter().flatten().map(field).collect();
            self.sections.push(Section {
                kind: kind.clone(),
                label: label.clone(),
                context: None,
                fields,
                span: span.clone(),
            });
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Field> {
        find(&self.attributes, name)
    }

    pub fn sections<'a>(&'a self, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Section> {
        self.sections.iter().filter(move |section| &*section.kind == kind)
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| section.kind.ends_with("_hook"))
    }

    /// Merges `over` into this configuration. The values of `over` win.
    pub fn merge(&mut self, over: Config, merge: Merge) {
        self.replaced.extend(over.replaced);
        for field in over.attributes {
            let under = self.attributes.iter_mut().find(|under| under.name == field.name);
            match (under, &*field.name) {
                (Some(under), "inputs") => {
                    *under = Field { value: merge_inputs(&under.value, &field.value, merge), ..field }
                }
                (Some(under), name) => {
                    // Terragrunt takes null and "" for no value, and keeps the parent's.
                    let is_set = field.value.is_known() && ![Value::Null, "".into()].contains(&field.value);
                    let is_plain = under.value.is_known() && under.value.depth() == 0;
                    let is_whole = is_set && is_plain || name == "remote_state" && field.value != Value::Null;
                    let Field { name, value, span } = std::mem::replace(under, field);
                    if !is_whole {
                        let fields = vec![Field { name: name.clone(), value, span: span.clone() }];
                        self.replaced.push(Section::of_attributes(name, fields, span));
                    }
                }
                (None, _) => self.attributes.push(field),
            }
        }
        let inherited = self.sections.len();
        for section in over.sections {
            let mut earlier = self.sections[..inherited].iter_mut();
            let under = earlier.rfind(|under| under.kind == section.kind && under.label == section.label);
            match (under, &*section.kind, merge) {
                // Terragrunt keeps the edge of a dependency that a shallow merge replaces.
                (None, ..) | (_, "dependencies", _) | (_, "dependency", Merge::Shallow) => {
                    self.sections.push(section)
                }
                (Some(under), "terraform", _) | (Some(under), "dependency" | "exclude", Merge::Deep) => {
                    under.merge_fields(section);
                }
                (Some(under), ..) => self.replaced.push(std::mem::replace(under, section)),
            }
        }
    }

    /// The value that `read_terragrunt_config` or an exposed include returns. In a traced evaluation, `traced_in`
    /// is the directory that it is evaluated in, which becomes the origin of its dependencies' outputs.
    pub fn to_value(&self, locals: Value, traced_in: Option<&RepoPath>) -> Value {
        let mut exposed: Attributes =
            self.attributes.iter().map(|field| (field.name.clone(), field.value.clone())).collect();
        let mut labelled = std::collections::BTreeMap::<&Name, Attributes>::new();
        for section in &self.sections {
            let value = match &*section.kind {
                "dependency" => {
                    let block = outputs_of(section.span.clone()).shaped(Shape::AtLeast(section.attributes()));
                    let origin = traced_in.map(|root| Origin {
                        root: root.as_str().into(),
                        names: vec![section.label.clone()],
                    });
                    origin.map_or(block.clone(), |origin| block.stamped(|| Term::origin(origin, &[])))
                }
                _ => section.attributes().into(),
            };
            match &*section.label {
                "" => exposed.insert(section.kind.clone(), value),
                _ => labelled.entry(&section.kind).or_default().insert(section.label.clone(), value),
            };
        }
        exposed.extend(labelled.into_iter().map(|(kind, sections)| (kind.clone(), sections.into())));
        exposed.insert("locals".into(), locals);
        exposed.into()
    }
}

pub fn outputs_of(dependency: Span) -> Arc<Cause> {
    Cause::new("a dependency's outputs", dependency)
}

impl Section {
    fn merge_fields(&mut self, over: Section) {
        if over.field("config_path").is_some() {
            self.span = over.span;
        }
        for mut field in over.fields.into_iter().filter(|field| field.value != Value::Null) {
            if let Some(under) = self.value(&field.name).filter(|under| under.depth() > 0) {
                field.value = merge_deeply(under, &field.value);
            }
            self.fields.retain(|under| under.name != field.name);
            self.fields.push(field);
        }
    }
}

fn merge_deeply(under: &Value, over: &Value) -> Value {
    let merged = deep_merge(under, over);
    if under.is_pending() || over.is_pending() {
        merged
    } else {
        merged.stamped(|| Term::of("deep", &[under, over]))
    }
}

fn merge_inputs(under: &Value, over: &Value, merge: Merge) -> Value {
    match merge {
        Merge::Deep => merge_deeply(under, over),
        Merge::Shallow => match crate::hcl::eval::functions::call("merge", &[under.clone(), over.clone()]) {
            Some(Ok(merged)) => merged.stamped_as_merge_of(&[under.clone(), over.clone()]),
            _ => over.unknown().map_or(over.clone(), |unknown| unknown.cause.any()),
        },
    }
}
