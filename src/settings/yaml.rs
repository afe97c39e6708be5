//! Reads the YAML files that users keep for tgpipe.

use std::fmt::Display;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle};
use serde_saphyr::{Error, UserMessageFormatter};

use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span, nearest};
use crate::path::RepoPath;

/// The one key of a map that stands for a list with GitLab's tag of that name.
pub const REFERENCE: &str = "!reference";

const NO_BREAK_SPACES: [char; 3] = ['\u{A0}', '\u{2007}', '\u{202F}'];

/// The keys and list indexes that lead from the top of a file to one of its parts.
pub type Route<'a> = &'a [&'a dyn Display];

/// The keys of a GitLab CI file. `None` for a file that tgpipe cannot read as one YAML map.
pub fn top_level_keys(text: &str) -> Option<Map<String, Value>> {
    let file = YamlFile::new(RepoPath::root(), text);
    file.parse::<Option<serde::de::IgnoredAny>>().ok().and_then(|_| file.as_written().as_object().cloned())
}

#[derive(Default)]
pub struct YamlFile {
    path: RepoPath,
    text: String,
    places: OnceLock<FxHashMap<Vec<String>, Span>>,
}

impl YamlFile {
    pub fn new(path: RepoPath, text: &str) -> Self {
        Self { path, text: untab(text), places: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// An empty file, or one with only comments, gives the defaults.
    pub fn parse<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let parsed = Self::parse_text(&self.text).map_err(|error| explain(&self.path, &error));
        let Some(stray) = self.stray_space(parsed.as_ref().err()) else { return parsed };
        let error = ErrorKind::Settings.error("this is a no-break space, which YAML takes for a letter");
        Err(error
            .at(stray)
            .help("type a plain space in its place; such spaces come with text from web pages"))
    }

    /// The first no-break space that was meant as a plain one: it begins a key or a value, or causes the error.
    fn stray_space(&self, error: Option<&Diagnostic>) -> Option<Span> {
        let lines = self.text.lines().zip(1..).filter_map(|(line, number)| {
            let column = line.find(NO_BREAK_SPACES).filter(|column| !line[..*column].contains('#'))?;
            Some(Span::at(&self.path, number, column as u64 + 1))
        });
        let mut spaces = lines.peekable();
        spaces.peek()?;
        let begins_with_one = |(event, at): (Event, granit_parser::Span)| match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => {
                value.trim_start_matches('-').starts_with(NO_BREAK_SPACES).then(|| at.start.line())
            }
            _ => None,
        };
        let line = Parser::new_from_str(&self.text).map_while(Result::ok).find_map(begins_with_one);
        let line = line.or(error.and_then(|error| Some(error.span.as_ref()?.position.line as usize)))?;
        // YAML may notice only on the next line that a key has not ended.
        spaces
            .filter(|space| (line.saturating_sub(1)..=line).contains(&(space.position.line as usize)))
            .last()
    }

    fn parse_text<T: DeserializeOwned + Default>(text: &str) -> Result<T, Error> {
        // One anchor may serve every stack. The limits on what aliases expand to still hold.
        let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: false, budget: budget };
        serde_saphyr::from_str_with_options::<Option<T>>(text, options).map(Option::unwrap_or_default)
    }

    /// Where a key or an item stands. For one that an alias brings, that is the nearest key above it.
    pub fn place(&self, route: Route) -> Span {
        let places = self.places.get_or_init(|| self.find_places());
        let route: Vec<_> = route.iter().map(ToString::to_string).collect();
        let nearest = (1..=route.len()).rev().find_map(|length| places.get(&route[..length]));
        nearest.cloned().unwrap_or_else(|| Span::start_of(&self.path))
    }

    /// The file with each scalar as the text that was typed, and each [`REFERENCE`] kept.
    /// Call it only after [`Self::parse`], whose limits bound the depth and what aliases expand to.
    pub fn as_written(&self) -> Value {
        let mut events = Parser::new_from_str(&self.text).map_while(Result::ok).map(|(event, _)| event);
        next_node(&mut events, &mut FxHashMap::default()).unwrap_or_default()
    }

    fn find_places(&self) -> FxHashMap<Vec<String>, Span> {
        /// A map or a list that has started and not ended.
        struct Open {
            is_map: bool,
            /// Its keys and values, or its items, so far.
            parts: usize,
            /// The last key or index.
            name: String,
        }
        let (mut places, mut open) = (FxHashMap::default(), Vec::<Open>::new());
        for (event, at) in Parser::new_from_str(&self.text).map_while(Result::ok) {
            let (text, opens_map) = match &event {
                Event::Scalar { value, .. } => (&**value, None),
                Event::Alias { .. } => ("", None),
                Event::MappingStart { .. } => ("", Some(true)),
                Event::SequenceStart { .. } => ("", Some(false)),
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            if let Some(parent) = open.last_mut() {
                let index = parent.parts;
                parent.parts += 1;
                if !parent.is_map || index % 2 == 0 {
                    parent.name = if parent.is_map { text.to_owned() } else { index.to_string() };
                    let span = Span::at(&self.path, at.start.line() as u64, at.start.col() as u64 + 1);
                    places.insert(open.iter().map(|level| level.name.clone()).collect(), span);
                }
            }
            open.extend(opens_map.map(|is_map| Open { is_map, parts: 0, name: String::new() }));
        }
        places
    }
}

/// `None` at the end of a map, a list or the file.
fn next_node<'t>(
    events: &mut impl Iterator<Item = Event<'t>>,
    anchors: &mut FxHashMap<usize, Value>,
) -> Option<Value> {
    let (node, anchor) = loop {
        break match events.next()? {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (if is_null { Value::Null } else { value.into() }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                return Some(anchors.get(&anchor_id).cloned().unwrap_or_default());
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                let items: Value = std::iter::from_fn(|| next_node(events, anchors)).collect();
                let is_reference = tag.is_some_and(|tag| tag.original() == REFERENCE);
                (if is_reference { json!({REFERENCE: items}) } else { items }, anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                let mut map = Map::new();
                while let Some(key) = next_node(events, anchors) {
                    match (key.as_str().unwrap_or_default(), next_node(events, anchors)?) {
                        ("<<", merged) => {
                            let maps = merged.as_array().map_or(std::slice::from_ref(&merged), Vec::as_slice);
                            for (key, value) in maps.iter().filter_map(Value::as_object).flatten() {
                                map.entry(key).or_insert_with(|| value.clone());
                            }
                        }
                        (key, value) => _ = map.insert(key.to_owned(), value),
                    }
                }
                (map.into(), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return None,
            _ => continue,
        };
    };
    // 0 stands for no anchor.
    anchors.extend((anchor != 0).then(|| (anchor, node.clone())));
    Some(node)
}

/// A string that every version of YAML reads back unchanged.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|next| match next {
        '"' | '\\' => format!("\\{next}"),
        _ if next.is_control() || "\u{2028}\u{2029}\u{FEFF}\u{FFFE}\u{FFFF}".contains(next) => {
            format!("\\u{:04X}", u32::from(next))
        }
        _ => next.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// YAML forbids tabs as indentation, but a file indented with tabs alone has only one meaning.
fn untab(text: &str) -> String {
    if text.lines().any(|line| line.starts_with(' ') && !line.trim().is_empty()) {
        return text.to_owned();
    }
    let spaced = text.split_inclusive('\n').map(|line| {
        let rest = line.trim_start_matches('\t');
        "  ".repeat(line.len() - rest.len()) + rest
    });
    spaced.collect()
}

fn explain(file: &RepoPath, error: &Error) -> Diagnostic {
    let span = error.location().map_or(Span::start_of(file), |at| Span::at(file, at.line(), at.column()));
    let choices = |name: &str, known: &[&str]| match nearest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    let (message, help) = match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            (format!("unknown key `{field}`"), choices(field, expected))
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            (format!("unknown value `{variant}`"), choices(variant, expected))
        }
        other => {
            let message = other.render_with_formatter(&UserMessageFormatter);
            let message = message.rsplit_once(" at line ").map_or(&*message, |(before, _)| before);
            let help = match other {
                Error::Unexpected { expected: "sequence start", .. } => "write a list here, such as `[a, b]`",
                Error::InvalidScalar { ty, .. } if ty.starts_with(['u', 'i']) => {
                    "write a whole number, with no unit"
                }
                _ if message.starts_with("null") => "give it a value, or remove the key",
                _ => "correct the file; indent with spaces and put globs in quotes",
            };
            (message.to_owned(), help.to_owned())
        }
    };
    ErrorKind::Settings.error(message).at(span).help(help)
}
