//! `.tgpipe-baseline.yml`: the findings that were accepted, so that only new ones fail the gate.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{LintOutcome, Linter, Rule, Subject};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, counted};
use crate::path::RepoPath;
use crate::repo::tree::decode;
use crate::settings::yaml::{YamlFile, quoted};

const FILE_NAME: &str = ".tgpipe-baseline.yml";
const VERSION: u64 = 1;
const REWRITE: &str = "delete the file and run `tgpipe lint --write-baseline`";

pub struct Baseline {
    pub file: RepoPath,
    entries: BTreeSet<(&'static str, Subject)>,
}

/// The file's version. It is read first and on its own, since a newer version may have any keys.
#[derive(Default, Deserialize)]
struct VersionHeader {
    version: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    version: Option<u64>,
    accepted: Option<BTreeMap<String, Option<Vec<AcceptedFinding>>>>,
}

/// One entry of the file. Its paths are relative to the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AcceptedFinding {
    stack: String,
    other: Option<String>,
    name: Option<String>,
}

impl Baseline {
    /// Reads the baseline. A project with no such file accepts nothing.
    pub fn load(linter: &Linter) -> Result<Self> {
        let (file, index) = (linter.settings.directory.child(FILE_NAME), &linter.project.sources.index);
        let text = index.get(&file).map(|node| index.bytes(node)).transpose();
        let text = text.map_err(|error| error.with_kind(ErrorKind::Io))?.map(decode);
        Self::parse(file, &text.unwrap_or_default())
    }

    fn parse(file: RepoPath, text: &str) -> Result<Self> {
        let source = YamlFile::new(file.clone(), text);
        if let Some(newer) = source.parse::<VersionHeader>()?.version.filter(|found| *found > VERSION) {
            let message =
                format!("the baseline has version {newer}, and this tgpipe reads version {VERSION}");
            return Err(ErrorKind::Settings
                .error(message)
                .at(source.place(&[&"version"]))
                .help("upgrade tgpipe"));
        }
        let BaselineFile { version, accepted } = source.parse()?;
        if accepted.is_some() && version != Some(VERSION) {
            let error = ErrorKind::Settings.error(format!("the baseline lacks `version: {VERSION}`"));
            return Err(error.at(source.place(&[&"version"])).help(format!("add that line, or {REWRITE}")));
        }
        let directory = file.directory();
        let mut entries = BTreeSet::new();
        for (written, listed) in accepted.unwrap_or_default() {
            let rule =
                Rule::named(&written).map_err(|error| error.at(source.place(&[&"accepted", &written])))?;
            for (index, AcceptedFinding { stack, other, name }) in
                listed.unwrap_or_default().into_iter().enumerate()
            {
                let path = |key: &str, path: &str| {
                    directory.join(path).ok_or_else(|| {
                        let error = ErrorKind::Settings.error(format!("{path} is outside the repository"));
                        error.at(source.place(&[&"accepted", &written, &index, &key])).help(REWRITE)
                    })
                };
                let other = other.map(|other| path("other", &other)).transpose()?;
                entries.insert((rule.name, Subject { stack: path("stack", &stack)?, other, name }));
            }
        }
        Ok(Self { file, entries })
    }

    /// Accepts the current findings, and keeps the entries that this run did not check.
    pub fn renew(&mut self, linter: &Linter, outcome: &LintOutcome) {
        self.entries.retain(|entry| !is_judged(linter, entry));
        let found = outcome.findings.iter().map(|(rule, finding)| (rule.name, finding.subject.clone()));
        self.entries.extend(found);
    }

    /// Removes the accepted findings, and warns about entries that match no finding.
    pub fn apply(&self, linter: &Linter, outcome: &mut LintOutcome) {
        let mut unused = self.entries.clone();
        outcome.findings.retain(|(rule, finding)| !unused.remove(&(rule.name, finding.subject.clone())));
        // An entry may spell out a value that is now shown as `${NAME}`.
        outcome.findings.retain(|(rule, finding)| {
            let first =
                (rule.name, Subject { stack: finding.subject.stack.clone(), other: None, name: None });
            let mut entries = unused
                .range(&first..)
                .take_while(|(name, entry)| (name, &entry.stack) == (&first.0, &first.1.stack));
            let fitting = entries.find(|(_, entry)| finding.subject.may_stand_for(entry)).cloned();
            !fitting.is_some_and(|entry| unused.remove(&entry))
        });
        outcome.accepted = self.entries.len() - unused.len();
        let stale = unused.iter().filter(|entry| is_judged(linter, entry));
        let stale: Vec<_> = stale.map(|(rule, subject)| format!("{rule}: {}", self.spell(subject))).collect();
        if !stale.is_empty() {
            let message = format!(
                "{} accepts {} that no longer {}\n{}",
                self.file,
                counted(stale.len(), "finding"),
                if stale.len() == 1 { "applies" } else { "apply" },
                stale.join("\n")
            );
            let help = "run `tgpipe lint --write-baseline`, so that what was fixed cannot come back";
            outcome.diagnostics.push(Diagnostic::warning(message).help(help));
        }
    }

    /// The file's text. Each entry is one line, so that the file merges well.
    pub fn render(&self) -> String {
        let mut text = format!(
            "# Findings that `tgpipe lint` accepts. Written by `tgpipe lint --write-baseline`.\n\
             version: {VERSION}\naccepted:{}\n",
            if self.entries.is_empty() { " {}" } else { "" }
        );
        let mut heading = None;
        for (rule, subject) in &self.entries {
            if heading.replace(rule) != Some(rule) {
                text += &format!("  {rule}:\n");
            }
            text += &format!("    - {}\n", self.spell(subject));
        }
        text
    }

    fn spell(&self, Subject { stack, other, name }: &Subject) -> String {
        let route = |path| self.file.directory().route_to(path);
        let fields =
            [("stack", Some(route(stack))), ("other", other.as_ref().map(route)), ("name", name.clone())];
        let fields =
            fields.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", quoted(&value?))));
        format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
    }
}

fn is_judged(linter: &Linter, (rule, subject): &(&str, Subject)) -> bool {
    Rule::named(rule).is_ok_and(|rule| linter.has_judged(rule, &subject.stack))
}
