//! Terragrunt's own ways to leave a stack out: `exclude` and `skip`.

use super::config::Config;
use crate::diagnostic::Span;
use crate::hcl::eval::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TerragruntAction {
    Plan,
    Apply,
    Destroy,
}

const ACTIONS: [(TerragruntAction, &str); 3] = [
    (TerragruntAction::Plan, "plan"),
    (TerragruntAction::Apply, "apply"),
    (TerragruntAction::Destroy, "destroy"),
];

pub struct Exclusion {
    actions: Vec<TerragruntAction>,
    /// Whether the stack's direct dependencies are left out too.
    pub takes_dependencies: bool,
    pub span: Span,
}

impl Exclusion {
    /// The exclusion that a configuration sets. An unknown condition excludes nothing.
    pub fn of(config: &Config) -> Option<Self> {
        if let Some(skip) = config.attribute("skip").filter(|skip| skip.value.to_bool() == Some(true)) {
            return Some(Self::from_everything(&skip.span));
        }
        let block = config.sections("exclude").next_back().filter(|block| block.flag("if") == Some(true))?;
        let named: Vec<_> = block.value("actions")?.as_items()?.iter().filter_map(Value::as_str).collect();
        let covered = |name: &str| named.iter().any(|one| ["all", "all_except_output", name].contains(one));
        Some(Self {
            actions: ACTIONS
                .into_iter()
                .filter(|(_, name)| covered(name))
                .map(|(action, _)| action)
                .collect(),
            takes_dependencies: block.flag("exclude_dependencies") == Some(true),
            span: block.span.clone(),
        })
    }

    pub fn from_everything(at: &Span) -> Self {
        Self {
            actions: ACTIONS.map(|(action, _)| action).into(),
            takes_dependencies: false,
            span: at.clone(),
        }
    }

    pub fn covers(&self, action: TerragruntAction) -> bool {
        self.actions.contains(&action)
    }
}
