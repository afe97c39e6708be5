//! The settings of the backend and of the providers, which a saved plan keeps and its apply uses.

use super::backend::settings_of;
use super::module::Module;
use crate::diagnostic::Span;
use crate::hcl::eval::Value;
use crate::stack::reads::Recorder;

/// Settings of a provider that label resources, and say nothing of who logs in.
const LABELS: [&str; 3] = ["default_tags", "default_labels", "ignore_tags"];

#[derive(Clone, Copy, PartialEq)]
pub enum SettingsOf {
    Backend,
    Provider,
}

/// The settings in one block or flag, as one job evaluates them.
#[derive(PartialEq)]
pub struct SavedSettings {
    pub of: SettingsOf,
    pub values: Value,
    /// Whether the settings contain one of that job's tokens.
    pub holds_token: bool,
    pub at: Span,
}

impl SavedSettings {
    pub(super) fn new(of: SettingsOf, values: Value, at: Span, recorder: &Recorder) -> Self {
        Self { of, holds_token: recorder.holds_token(&values), values, at }
    }
}

impl Module<'_> {
    /// The settings of this module's own `provider` blocks.
    pub(super) fn provider_settings(&self) -> Vec<SavedSettings> {
        let mut found = Vec::new();
        for code in self.codes {
            for block in code.file.body.blocks("provider") {
                let mut values = settings_of(&block.body, &self.evaluator(&code.file))
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
                values.retain(|name, _| !LABELS.contains(&&**name));
                found.push(SavedSettings::new(
                    SettingsOf::Provider,
                    values.into(),
                    code.file.span(block.position),
                    self.run.recorder,
                ));
            }
        }
        found
    }
}
