//! Splits simple shell text into its commands. It gives up on any form that it does not follow.

use crate::hcl::syntax::HOLE;

/// Words after which a command starts, and words that end a construct.
const KEYWORDS: [&str; 12] =
    ["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"];

#[derive(Default)]
pub struct Word {
    /// The word without its quotes.
    pub text: String,
    /// Whether the word has a variable, a substitution, a wildcard or a [`HOLE`], so that its final text is
    /// unknown.
    pub is_computed: bool,
}

/// A simple command: its name, then its arguments.
#[derive(Default)]
pub struct Command {
    pub words: Vec<Word>,
    /// Whether the command takes its input from a file, or sends its output to one.
    pub is_redirected: bool,
}

/// The state of reading the text itself, or one `$(...)` in it.
#[derive(Default)]
struct Level {
    command: Command,
    word: Word,
    in_quotes: bool,
}

impl Level {
    fn push(&mut self, next: char) {
        self.word.is_computed |= next == '$' || next == HOLE || !self.in_quotes && "*?~{".contains(next);
        self.word.text.push(next);
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        let is_name = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let is_assignment = word.text.split_once('=').is_some_and(|(name, _)| is_name(name));
        let is_before_command =
            self.command.words.is_empty() && (is_assignment || KEYWORDS.contains(&&*word.text));
        if !word.text.is_empty() && !is_before_command {
            self.command.words.push(word);
        }
    }
}

/// The commands in shell text, including those in `$(...)`.
pub fn commands(text: &str) -> Option<Vec<Command>> {
    let (mut found, mut level, mut outer) = (Vec::new(), Level::default(), Vec::new());
    let mut characters = text.chars().chain(['\n']).peekable();
    while let Some(next) = characters.next() {
        match next {
            '\\' => level.word.text.extend(characters.next().filter(|escaped| *escaped != '\n')),
            '`' => return None,
            '$' if characters.next_if_eq(&'(').is_some() => {
                level.push('$');
                outer.push(std::mem::take(&mut level));
            }
            '"' => level.in_quotes = !level.in_quotes,
            _ if level.in_quotes => level.push(next),
            '\'' => {
                level.word.text.extend(characters.by_ref().take_while(|quoted| *quoted != '\''));
                level.word.is_computed |= level.word.text.contains(HOLE);
            }
            '#' if level.word.text.is_empty() => while characters.next_if(|rest| *rest != '\n').is_some() {},
            // A subshell, a function or a here-document.
            '(' => return None,
            '<' if characters.peek() == Some(&'<') => return None,
            // `>&2` names no file.
            '>' if characters.next_if_eq(&'&').is_some() => level.word.text.push_str(">&"),
            '<' | '>' => {
                level.command.is_redirected = true;
                level.end_word();
            }
            ' ' | '\t' | '\r' => level.end_word(),
            '\n' | ';' | '&' | '|' | ')' => {
                level.end_word();
                found.push(std::mem::take(&mut level.command));
                if next == ')' {
                    level = outer.pop()?;
                }
            }
            _ => level.push(next),
        }
    }
    found.retain(|command| !command.words.is_empty());
    (outer.is_empty() && level.word.text.is_empty()).then_some(found)
}
