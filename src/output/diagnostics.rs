//! Diagnostics with an excerpt of their source.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use regex::Regex;

use crate::diagnostic::{Diagnostic, Severity, Span, counted};
use crate::path::RepoPath;

/// Gives a file's text.
pub type ReadFile<'a> = &'a dyn Fn(&RepoPath) -> Option<String>;

/// Past these, diagnostics are only counted, unless that would hide a kind.
const ERRORS_SHOWN: usize = 20;
const WARNINGS_SHOWN: usize = 3;
const KINDS_SHOWN: usize = 8;
/// Files whose lines may be values that should not reach a log.
const DATA_FILES: [&str; 2] = [".tfvars", ".tfvars.json"];

/// The first few in full, so that a large repository's output stays readable.
pub fn summary(diagnostics: &[Diagnostic], read: ReadFile) -> String {
    let mut text = String::new();
    for (is_error, shown, noun) in
        [(false, WARNINGS_SHOWN, "more warning"), (true, ERRORS_SHOWN, "more error")]
    {
        let mut alike: Vec<_> =
            diagnostics.iter().filter(|diagnostic| diagnostic.is_error() == is_error).collect();
        // One of each kind before a second of any.
        let mut seen = BTreeMap::new();
        alike.sort_by_cached_key(|diagnostic| {
            let kind: Vec<_> = diagnostic.message.split(' ').take(2).collect();
            *seen.entry(kind).and_modify(|count| *count += 1).or_insert(0)
        });
        let shown = shown.max(seen.len().min(KINDS_SHOWN));
        text.extend(alike.iter().take(shown).map(|diagnostic| render(diagnostic, None, read) + "\n\n"));
        if alike.len() > shown {
            text += &format!("... and {}; `tgpipe lint` lists all\n\n", counted(alike.len() - shown, noun));
        }
    }
    text
}

/// `code` names the rule, if one found it.
pub fn render(diagnostic: &Diagnostic, code: Option<&str>, read: ReadFile) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let (first_line, more) = diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
    let title = level.primary_title(first_line);
    let mut group = Group::with_title(if let Some(code) = code { title.id(code) } else { title });
    let place = diagnostic.span.as_ref().map(|span| (span, span.file.to_string(), excerpt(span, read)));
    match &place {
        Some((span, path, Some((line, range)))) => {
            let snippet = Snippet::source(line).path(path).line_start(span.position.line as usize);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(range.clone())));
        }
        Some((span, path, None)) => {
            group = group.element(
                Origin::path(path).line(span.position.line as usize).char_column(span.position.column.into()),
            );
        }
        None => {}
    }
    if !more.is_empty() {
        group = group.element(Level::NOTE.no_name().message(more));
    }
    let concerned = match diagnostic.stacks.as_slice() {
        [only] if diagnostic.span.as_ref().is_none_or(|span| span.file.directory() != *only) => {
            Some(format!("in the stack {only}"))
        }
        [] | [_] => None,
        [first, rest @ ..] => Some(format!("in {first} and {}", counted(rest.len(), "other stack"))),
    };
    group = group.elements(concerned.map(|stacks| Level::NOTE.message(stacks)));
    group = group.elements(diagnostic.help.as_ref().map(|help| Level::HELP.message(help)));
    Renderer::styled().render(&[group])
}

/// The line, and the part of it to underline.
fn excerpt(span: &Span, read: ReadFile) -> Option<(String, std::ops::Range<usize>)> {
    let text =
        read(&span.file).filter(|_| !DATA_FILES.iter().any(|ending| span.file.name().ends_with(ending)))?;
    let line = text.lines().nth((span.position.line as usize).checked_sub(1)?)?;
    let line = without_passwords(line);
    let boundary =
        |offset: usize| (0..=offset.min(line.len())).rev().find(|at| line.is_char_boundary(*at)).unwrap_or(0);
    let start = usize::from(span.position.column).saturating_sub(1);
    let range = boundary(start)..boundary(start + usize::from(span.position.width));
    Some((line, range))
}

/// Hides what stands between `://` and `@`, and after `password=`, keeping every offset.
fn without_passwords(line: &str) -> String {
    static SECRETS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r#"://([^@"\s]+)@|(?i:password|token|secret_key|access_key|sas_token)\s*=\s*"?([^"\s&]+)"#)
    });
    let mut hidden = line.to_owned();
    for found in SECRETS
        .iter()
        .flat_map(|secrets| secrets.captures_iter(line))
        .filter_map(|found| found.get(1).or(found.get(2)))
    {
        hidden.replace_range(found.range(), &"*".repeat(found.len()));
    }
    hidden
}
