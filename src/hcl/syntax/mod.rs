//! Text to syntax tree, for HCL and its JSON form.

mod ast;
mod body;
mod expression;
mod extent;
mod json;
mod literal;
mod scanner;
#[cfg(test)]
mod second_opinion;
mod template;
mod walk;

pub use ast::*;
pub use extent::SourceText;
pub use literal::{literal, quoted};
use scanner::Scanner;
pub use scanner::is_identifier;
pub use walk::Reference;

use crate::diagnostic::{Position, Result, Span};
use crate::path::RepoPath;

/// Stands for unknown text, in a string that is known in part and in code generated from one.
pub const HOLE: char = '\u{FFFF}';

/// Parses a configuration, code or variables file; its name tells which syntax it has.
pub fn parse(path: &RepoPath, text: &str) -> Result<File> {
    parse_with(Scanner::new(path, text, None), path.name())
}

/// Parses text that has no file of its own. Every position in it is `origin`.
pub fn parse_generated(name: &str, text: &str, origin: &Span) -> Result<File> {
    parse_with(Scanner::new(&origin.file, text, Some(origin.position)), name)
}

fn parse_with(mut scanner: Scanner, name: &str) -> Result<File> {
    let body = if name.ends_with(".json") { scanner.json_file(name)? } else { scanner.file()? };
    Ok(File { path: scanner.path.clone(), body, is_lax: scanner.is_lax })
}

/// Parses text that is one template. With an `origin`, every position in the text is that origin.
pub fn parse_template(path: &RepoPath, text: &str, origin: Option<Position>) -> Result<Expression> {
    Scanner::new(path, text, origin).whole_template()
}

/// Whether two versions of a file differ only in layout and comments.
pub fn same_tokens(path: &RepoPath, old: &str, new: &str) -> bool {
    let parse = |text| parse_generated(path.name(), text, &Span::start_of(path));
    matches!((parse(old), parse(new)), (Ok(old), Ok(new)) if old.body == new.body)
}
