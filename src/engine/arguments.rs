//! The engine's command line, parsed once.

use std::collections::BTreeMap;

/// The flags of `init`, `plan`, `apply` and `destroy` whose value may be the next word.
const FLAGS_WITH_A_VALUE: [&str; 21] = [
    "backend-config",
    "backup",
    "deprecation",
    "exclude",
    "exclude-file",
    "from-module",
    "generate-config-out",
    "json-into",
    "lock-timeout",
    "lockfile",
    "out",
    "parallelism",
    "plugin-dir",
    "replace",
    "state",
    "state-out",
    "target",
    "target-file",
    "test-directory",
    "var",
    "var-file",
];
pub const VARIABLE_FLAGS: [&str; 2] = ["var", "var-file"];

#[derive(Clone, Default)]
pub struct Arguments {
    /// The flags before the command, such as `-chdir`, as they were written.
    global: Vec<String>,
    pub command: String,
    /// Each flag's name without its dashes, and its value.
    flags: Vec<(String, Option<String>)>,
    pub operands: Vec<String>,
}

impl Arguments {
    pub fn of(command: &str) -> Self {
        Self { command: command.to_owned(), ..Self::default() }
    }

    pub fn parse(words: Vec<String>) -> Self {
        let mut words = words.into_iter().peekable();
        let global = std::iter::from_fn(|| words.next_if(|word| word.starts_with('-'))).collect();
        let mut arguments = Self { global, command: words.next().unwrap_or_default(), ..Self::default() };
        arguments.extend(words);
        arguments
    }

    fn extend(&mut self, mut words: impl Iterator<Item = String>) {
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
                self.operands.push(word);
                continue;
            };
            self.flags.push(match flag.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (flag.to_owned(), FLAGS_WITH_A_VALUE.contains(&flag).then(|| words.next()).flatten()),
            });
        }
    }

    /// The variables from which the engine takes more flags for this command.
    pub fn variables_with_flags(&self) -> [String; 2] {
        [format!("TF_CLI_ARGS_{}", self.command), "TF_CLI_ARGS".to_owned()]
    }

    /// With the flags of those variables in front, where the engine puts them.
    pub fn with_flags_from(&self, variables: &BTreeMap<String, String>) -> Self {
        let texts = self.variables_with_flags().map(|name| variables.get(&name));
        let mut all = Self { flags: Vec::new(), operands: Vec::new(), ..self.clone() };
        all.extend(texts.into_iter().flatten().filter_map(|text| shlex::split(text)).flatten());
        all.flags.extend_from_slice(&self.flags);
        all.operands.extend_from_slice(&self.operands);
        all
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| name == flag)
    }

    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.valued_flags().filter(move |(name, _)| *name == flag).map(|(_, value)| value)
    }

    /// Each flag that has a value, with that value, in their order.
    pub fn valued_flags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.flags.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }

    /// Adds flags or operands, written as on a command line.
    pub fn with<'a>(mut self, words: impl IntoIterator<Item = &'a str>) -> Self {
        self.extend(words.into_iter().map(str::to_owned));
        self
    }

    pub fn without(mut self, flags: &[&str]) -> Self {
        self.flags.retain(|(name, _)| !flags.contains(&name.as_str()));
        self
    }

    /// Another command, with only these of the flags.
    pub fn keeping(&self, command: &str, flags: &[&str]) -> Self {
        let kept = self.flags.iter().filter(|(name, _)| flags.contains(&name.as_str())).cloned();
        Self { global: self.global.clone(), flags: kept.collect(), ..Self::of(command) }
    }

    pub fn words(&self) -> Vec<String> {
        let flags = self.flags.iter().map(|(name, value)| match value {
            Some(value) => format!("-{name}={value}"),
            None => format!("-{name}"),
        });
        let start = self.global.iter().chain([&self.command]).cloned();
        start.chain(flags).chain(self.operands.iter().cloned()).collect()
    }
}
