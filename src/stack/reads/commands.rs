//! Finds the repository's paths in a command line, without running it or parsing it as a shell would.

use super::Recorder;
use super::mentions::split_at_wildcard;
use crate::diagnostic::Span;
use crate::hcl::eval::Value;
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;

/// The words that show that a command takes whole directories, so that a bare word such as `src` may be one.
const TAKES_DIRECTORIES: [&str; 14] = [
    "tar",
    "zip",
    "cp",
    "rsync",
    "sync",
    "build",
    "package",
    "find",
    "log",
    "ls-files",
    "kubectl",
    "kustomize",
    "helm",
    "docker",
];

impl Recorder<'_> {
    /// Records the repository paths that a command's arguments name, from each directory that it may run in.
    /// Returns the files among them, which may be scripts.
    pub fn command(&self, arguments: &[Value], directories: &[RepoPath], at: &Span) -> Vec<RepoPath> {
        let texts =
            Vec::from_iter(arguments.iter().flat_map(Value::candidates).filter_map(Value::with_holes));
        let words = Vec::from_iter(texts.iter().flat_map(|text| words(text)));
        let wholes = texts
            .iter()
            .map(|text| &**text)
            .filter(|text| text.contains(ends_a_word) && !text.contains('\n'));
        let mut files = Vec::new();
        for word in words.iter().copied().chain(wholes) {
            files.extend(directories.iter().filter_map(|directory| self.mention(directory, word, at)));
            directories.iter().for_each(|directory| self.matches_above(directory, word, at));
        }
        let takes_directories = words.iter().any(|word| TAKES_DIRECTORIES.contains(word));
        let mut likely =
            self.walk(&Vec::from_iter(texts.iter().map(|text| &**text)).join(" "), directories, at);
        // A program such as `make` reads the directory that it runs in.
        for entered in
            likely.iter().filter(|it| !directories.iter().chain([self.stack]).any(|own| own.is_within(it)))
        {
            self.hand_over(entered, true, at);
        }
        likely.extend(directories.iter().filter(|_| takes_directories).cloned());
        for word in &words {
            let may_be_directory = takes_directories || word.contains('/');
            files.extend(likely.iter().filter_map(|base| self.guess(base, word, may_be_directory, at)));
        }
        likely.extend(directories.iter().cloned().chain([RepoPath::root()]));
        for rest in texts.iter().flat_map(|text| after_variables(text)) {
            files.extend(likely.iter().filter_map(|base| self.guess(base, rest, true, at)));
        }
        files
    }

    /// Records a wildcard such as `../*.py`, whose directory is above `base` and so is not read whole.
    fn matches_above(&self, base: &RepoPath, word: &str, at: &Span) {
        let (fixed, wild) = split_at_wildcard(word);
        if wild.contains('*') && !wild.contains(['$', HOLE]) {
            let above = self.place(base, fixed).filter(|path| base.is_within(path) && path != base);
            above.inspect(|directory| self.possible_matches(directory, wild, at));
        }
    }

    /// Whether a script has a `workspace select` or a `workspace new` outside its comments.
    pub fn selects_workspace(&self, script: &RepoPath) -> bool {
        self.sources.workspace_scripts.get(script, || {
            let text = self.index().text(script).unwrap_or_default();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let words = Vec::from_iter(lines.flat_map(words));
            words.windows(2).any(|pair| matches!(pair, ["workspace", "select" | "new"]))
        })
    }
}

pub(super) fn words(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split(ends_a_word).filter(|word| !word.is_empty())
}

/// The ends of the paths whose start only a run knows: `a/b` in `$ROOT/a/b`, in `$(pwd)/a/b` and in `HEAD:a/b`.
pub(super) fn after_variables(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices(['/', ':']).filter_map(|(position, sign)| {
        let (before, rest) = (line[..position].trim_end_matches('"'), &line[position + 1..]);
        let before_name = || before.trim_end_matches(|next: char| next.is_alphanumeric() || next == '_');
        let follows_one = match sign {
            ":" => before.ends_with("HEAD"),
            _ => before.ends_with([HOLE, ')', '}', '`']) || before_name().ends_with('$'),
        };
        let up_to_next =
            || rest.split_inclusive(|next| ends_a_word(next) || ['$', HOLE, '}', ':'].contains(&next)).next();
        Some(follows_one.then(up_to_next)??.trim_end_matches(|next| ends_a_word(next) || "}:".contains(next)))
    })
}

/// Whether a character separates the words of a shell line.
pub(super) fn ends_a_word(next: char) -> bool {
    next.is_whitespace() || "\"'`=;|&<>(),".contains(next)
}
