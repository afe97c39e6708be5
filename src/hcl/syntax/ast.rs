//! The syntax tree. It keeps positions, but neither layout nor comments.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rust_decimal::Decimal;

use crate::diagnostic::{Position, Span};
use crate::path::RepoPath;

pub type Name = Arc<str>;

#[derive(Debug)]
pub struct File {
    pub path: RepoPath,
    pub body: Body,
    /// Whether the text has a form that this parser accepts and HCL's own parser may refuse.
    pub is_lax: bool,
}

#[derive(Debug, Default, PartialEq, Hash)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Debug, PartialEq, Hash)]
pub struct Attribute {
    pub name: Name,
    pub value: Expression,
}

#[derive(Debug, PartialEq)]
pub struct Block {
    pub kind: Name,
    pub labels: Vec<Name>,
    pub body: Body,
    pub position: Position,
}

#[derive(Debug, PartialEq)]
pub struct Expression {
    pub form: Form,
    pub position: Position,
}

#[derive(Debug, PartialEq, Hash)]
pub enum Form {
    Null,
    Bool(bool),
    Number(Decimal),
    /// A number that is too large to represent, as it is written.
    HugeNumber(Name),
    String(Arc<str>),
    /// Unknown text in generated code.
    Hole,
    Template(Vec<Part>),
    Variable(Name),
    List(Vec<Expression>),
    Object(Vec<(Expression, Expression)>),
    Call(Box<Call>),
    Traversal(Box<Expression>, Vec<Accessor>),
    Not(Box<Expression>),
    Negate(Box<Expression>),
    /// Operators applied from left to right; tighter ones are inside the operands.
    Operation(Box<Expression>, Vec<(Operator, Expression)>),
    /// The condition, then the two results.
    Conditional(Box<[Expression; 3]>),
    For(Box<For>),
}

#[derive(Debug, PartialEq, Hash)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expression>,
    /// Whether the last argument ends in `...`.
    pub expands: bool,
}

#[derive(Debug, PartialEq, Hash)]
pub enum Accessor {
    Attribute(Name),
    Index(Expression),
    /// `.0`
    LegacyIndex(Decimal),
    /// `.*`, which applies to the dotted steps that follow.
    AttributeSplat,
    /// `[*]`, which applies to all steps that follow.
    FullSplat,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

/// `for key, value in collection`
#[derive(Debug, PartialEq, Hash)]
pub struct Loop {
    pub key: Option<Name>,
    pub value: Name,
    pub collection: Expression,
}

#[derive(Debug, PartialEq, Hash)]
pub struct For {
    pub over: Loop,
    /// The key's expression, if the result is an object.
    pub key: Option<Expression>,
    pub value: Expression,
    pub groups: bool,
    pub condition: Option<Expression>,
}

#[derive(Debug, PartialEq, Hash)]
pub enum Part {
    Literal(String),
    Interpolation(Expression),
    If(Expression, Vec<Part>, Vec<Part>),
    For(Box<Loop>, Vec<Part>),
}

/// Positions are left out, so that the hash depends only on the tokens.
impl Hash for Block {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.kind, &self.labels, &self.body).hash(hasher);
    }
}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.form.hash(hasher);
    }
}

impl File {
    pub fn span(&self, position: Position) -> Span {
        Span::new(&self.path, position)
    }
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.attributes.iter().rfind(|attribute| &*attribute.name == name).map(|attribute| &attribute.value)
    }

    pub fn blocks<'a>(&'a self, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Block> + Clone {
        self.blocks.iter().filter(move |block| &*block.kind == kind)
    }
}

impl Block {
    /// A label, or the empty string if there is none.
    pub fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", |label| label)
    }
}

impl Accessor {
    /// The name that `.name` or `["name"]` asks for.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Attribute(name) | Self::Index(Expression { form: Form::String(name), .. }) => Some(name),
            _ => None,
        }
    }
}
