//! Splits a shell line into its commands. It ignores quotes, because what is quoted is often a line for `sh -c`.

use std::{iter, mem};

use crate::hcl::syntax::HOLE;

/// The usual ways for a shell to name the repository's root and its own directory, each with a plainer one.
const SYNONYMS: [(&str, &str); 6] = [
    ("$(git rev-parse --show-toplevel)", "${CI_PROJECT_DIR}"),
    ("`git rev-parse --show-toplevel`", "${CI_PROJECT_DIR}"),
    ("$(pwd)", "."),
    ("`pwd`", "."),
    ("${PWD}", "."),
    ("$PWD", "."),
];

pub enum Step {
    /// A subshell or a command substitution starts.
    Enter,
    Leave,
    /// A command, without double quotes or the files that its output goes to. A substitution in it is a hole, and
    /// its steps come earlier.
    Run(String),
}

pub fn steps(line: &str) -> Vec<Step> {
    let line =
        SYNONYMS.iter().fold(line.replace("\\\n", " "), |line, (long, plain)| line.replace(long, plain));
    let (mut steps, mut command, mut outer) = (Vec::new(), String::new(), Vec::<String>::new());
    let (mut rest, mut in_backticks) = (line.chars().peekable(), false);
    while let Some(next) = rest.next() {
        in_backticks ^= next == '`';
        match next {
            '(' | '`' if next == '(' || in_backticks => {
                command.truncate(command.trim_end_matches('$').len());
                outer.push(mem::take(&mut command));
                steps.push(Step::Enter);
            }
            ')' | '`' if !outer.is_empty() => {
                let mut around = outer.pop().unwrap_or_default();
                around.push(HOLE);
                steps.extend([Step::Run(mem::replace(&mut command, around)), Step::Leave]);
            }
            '>' if !command.ends_with(['-', '=']) => {
                let stream = [" 1", " 2", "&"].into_iter().find_map(|end| command.strip_suffix(end));
                command.truncate(stream.unwrap_or(&command).len());
                let appends = rest.next_if_eq(&'>').is_some();
                while rest.next_if(|next| "& ".contains(*next)).is_some() {}
                let is_in_word = |next: &char| !next.is_whitespace() && !";&|()`".contains(*next);
                let file = String::from_iter(iter::from_fn(|| rest.next_if(is_in_word)));
                // A file that is appended to keeps what the repository has in it.
                steps.extend(appends.then(|| Step::Run(file.replace('"', ""))));
            }
            // A lone `&` in a word is part of an address.
            '&' if rest.next_if_eq(&'&').is_none() && rest.peek().is_some_and(|it| !it.is_whitespace()) => {
                command.push(next)
            }
            ';' | '&' | '|' | '\n' => steps.push(Step::Run(mem::take(&mut command))),
            '"' => {}
            _ => command.push(next),
        }
    }
    steps.extend([command].into_iter().chain(outer.into_iter().rev()).map(Step::Run));
    steps
}
