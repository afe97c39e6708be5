//! `.terragrunt-filters` and `.terragrunt-excludes`. Terragrunt applies them to `run --all` and not to a run of
//! one unit, so it is tgpipe that has to leave their units out.

use regex::RegexSet;

use crate::diagnostic::{Diagnostic, Span};
use crate::path::RepoPath;
use crate::repo::tree::Index;

/// Each file's name, and what Terragrunt puts before its lines.
const FILES: [(&str, &str); 2] = [(".terragrunt-filters", ""), (".terragrunt-excludes", "!")];

#[derive(Default)]
pub struct FilterFiles {
    directory: RepoPath,
    queries: Vec<Query>,
    /// Every term's pattern, for a path from `directory`.
    patterns: RegexSet,
    /// For each pattern, the index of its query.
    owners: Vec<usize>,
    /// The first query that chooses units. If there is one, the units that no such query chooses are left out.
    first_positive: Option<usize>,
    /// The positive queries that need no pattern to match, and so may choose any unit.
    open: Vec<usize>,
    /// An error for each line that tgpipe cannot follow. Units that such a line leaves out might otherwise run.
    pub unfollowed: Vec<Diagnostic>,
}

/// One line of a filter file. `|` intersects its terms.
struct Query {
    /// Each term's pattern, by index, and whether the term is negated. A term that tgpipe cannot follow is omitted,
    /// and so matches every unit.
    terms: Vec<(usize, bool)>,
    /// Whether all terms are negated, so that the query removes units.
    subtracts: bool,
    span: Span,
}

impl FilterFiles {
    /// Reads the filter files in the project's directory. Terragrunt reads them only in its working directory.
    pub fn read(index: &Index, directory: &RepoPath) -> Self {
        let (mut files, mut patterns) =
            (Self { directory: directory.clone(), ..Self::default() }, Vec::new());
        for (name, prefix) in FILES {
            let file = directory.child(name);
            for (line, number) in index.text(&file).unwrap_or_default().lines().map(str::trim).zip(1..) {
                if !line.is_empty() && !line.starts_with('#') {
                    files.add(&format!("{prefix}{line}"), Span::at(&file, number, 1), index, &mut patterns);
                }
            }
        }
        match RegexSet::new(patterns) {
            Ok(patterns) => Self { patterns, ..files },
            Err(_) => {
                let error = Diagnostic::error("Terragrunt's filter files are too large for tgpipe to follow");
                let error = error.at(files.queries.first().map(|query| query.span.clone()));
                Self {
                    unfollowed: vec![error.help("name whole directories, as in `./old/**`")],
                    ..Self::default()
                }
            }
        }
    }

    fn add(&mut self, line: &str, span: Span, index: &Index, patterns: &mut Vec<String>) {
        let (number, mut query) = (self.queries.len(), Query { terms: Vec::new(), subtracts: true, span });
        for term in line.split('|').map(str::trim) {
            let bare = term.trim_start_matches(['!', ' ']);
            let is_negated = term[..term.len() - bare.len()].matches('!').count() % 2 == 1;
            query.subtracts &= is_negated;
            let Some(pattern) = self.pattern_of(bare, index) else {
                let message = "tgpipe follows only the paths and names in this query, so units that it leaves out may run";
                let help = "use paths or names; or list those units under `exclude` in .tgpipe.yml, \
                            and put `# tgpipe: allow unknown-filter` above this line";
                self.unfollowed.push(Diagnostic::error(message).at(query.span.clone()).help(help));
                continue;
            };
            query.terms.push((patterns.len(), is_negated));
            patterns.push(pattern);
            self.owners.push(number);
        }
        if !query.subtracts {
            self.first_positive.get_or_insert(number);
            self.open.extend(query.terms.iter().all(|(_, is_negated)| *is_negated).then_some(number));
        }
        self.queries.push(query);
    }

    /// The regular expression for a term; `None` for a term about the graph, git or what a unit reads.
    fn pattern_of(&self, term: &str, index: &Index) -> Option<String> {
        let braced = term.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).map(str::trim);
        let text = braced.unwrap_or(term);
        if text.is_empty()
            || text.contains("...")
            || text.contains(['!', '{', '}', '[', ']', '(', ')', '^', '\\'])
        {
            return None;
        }
        let name = |glob: &str| Some(format!("(^|/){}$", regex_of(glob, "[^/]*")));
        match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            Some(("name", glob)) => name(glob),
            Some(("type", "unit")) => Some(String::new()),
            Some(_) => None,
            None if braced.is_none() && text != "." && !text.contains('/') => name(text),
            None => Some(format!(
                "^{}$",
                regex_of(&self.directory.route_to(&index.place(&self.directory, text)?), ".*")
            )),
        }
    }

    /// The line that leaves a unit out.
    pub fn leave_out(&self, unit: &RepoPath) -> Option<&Span> {
        self.queries.first()?;
        let matched = self.patterns.matches(&self.directory.route_to(unit));
        let holds = |query: &Query| {
            query.terms.iter().all(|(pattern, is_negated)| matched.matched(*pattern) != *is_negated)
        };
        let near = || matched.iter().map(|pattern| &self.queries[self.owners[pattern]]);
        let mut positive = near()
            .chain(self.open.iter().map(|query| &self.queries[*query]))
            .filter(|query| !query.subtracts);
        let not_chosen =
            self.first_positive.filter(|_| !positive.any(holds)).map(|query| &self.queries[query]);
        near().find(|query| query.subtracts).or(not_chosen).map(|query| &query.span)
    }
}

/// Translates a glob. In these globs `**` is any text, so `**/a` does not match `a`.
fn regex_of(glob: &str, double_star: &str) -> String {
    regex::escape(glob).replace(r"\*\*", double_star).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
}
