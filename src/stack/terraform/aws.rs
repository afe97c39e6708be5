//! The AWS account and region that a block works in, as far as the code tells.

use super::module::Module;
use crate::hcl::eval::{Evaluator, Text, Value};
use crate::hcl::syntax::{Accessor, Block, Body, Expression, Form, HOLE};

/// An AWS account and region. Each part is `None` unless it is known.
#[derive(Clone, Default, PartialEq)]
pub struct AwsPlace {
    pub account: Option<Text>,
    pub region: Option<Text>,
    /// A profile, or the account of the role that the job starts with. Equal logins suggest one account, and
    /// different ones prove nothing.
    pub login: Option<Text>,
}

impl AwsPlace {
    /// The account and the region in an ARN, which may have holes; `None` if the text is not an ARN.
    pub fn of_arn(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.split(':').collect();
        let known = |part: &str| (!part.is_empty() && !part.contains(HOLE)).then(|| part.into());
        match parts[..] {
            ["arn", _, "ssm" | "iam", region, account, ..] => {
                Some(Self { account: known(account), region: known(region), login: None })
            }
            _ => text.contains(":parameter").then(Self::default),
        }
    }

    pub fn is_apart_from(&self, other: &Self) -> bool {
        let differ = |a: &Option<Text>, b: &Option<Text>| a.is_some() && b.is_some() && a != b;
        differ(&self.account, &other.account) || differ(&self.region, &other.region)
    }
}

fn account_of(role: &Value) -> Option<Text> {
    AwsPlace::of_arn(&role.with_holes()?)?.account
}

impl Module<'_> {
    pub(super) fn aws_place(&self, block: &Block, evaluator: &Evaluator) -> AwsPlace {
        let name = block.body.attribute("provider").map_or(Some("aws".to_owned()), provider_name);
        let place = name.and_then(|name| self.provider(&name)).unwrap_or_default();
        match block.body.attribute("region").map(|region| evaluator.value(region)) {
            None | Some(Value::Null) => place,
            Some(region) => AwsPlace { region: region.to_text(), ..place },
        }
    }

    /// The account and the region of the provider `name`, which is `aws` or `aws.ALIAS`.
    fn provider(&self, name: &str) -> Option<AwsPlace> {
        let blocks = self
            .codes
            .iter()
            .flat_map(|code| code.file.body.blocks("provider").map(move |block| (code, block)));
        let is_named = |block: &Block| match block.body.attribute("alias").map(|alias| &alias.form) {
            Some(Form::String(alias)) => format!("{}.{alias}", block.label(0)) == name,
            alias => alias.is_none() && block.label(0) == name,
        };
        // In a called module, a block with no settings only stands for the caller's.
        let is_proxy = |body: &Body| {
            body.blocks.is_empty() && body.attributes.iter().all(|setting| &*setting.name == "alias")
        };
        let own: Vec<_> = blocks
            .filter(|(_, block)| is_named(block) && !(self.call.is_some() && is_proxy(&block.body)))
            .collect();
        match (&own[..], &self.call) {
            _ if self.run.analysis.borrow().incomplete => None,
            ([(code, block)], _) => Some(self.configured(&block.body, &self.evaluator(&code.file))),
            ([], None) => (name == "aws").then(|| self.ambient()),
            ([], Some(call)) => {
                let passed = call.blocks.iter().rev().find_map(|block| block.body.attribute("providers"));
                let Some(passed) = passed else { return call.caller.provider(name) };
                let Form::Object(pairs) = &passed.form else { return None };
                let (_, outer) =
                    pairs.iter().find(|(inner, _)| provider_name(inner).as_deref() == Some(name))?;
                call.caller.provider(&provider_name(outer)?)
            }
            _ => None,
        }
    }

    fn configured(&self, provider: &Body, evaluator: &Evaluator) -> AwsPlace {
        let setting = |body: &Body, name| {
            Some(evaluator.value(body.attribute(name)?)).filter(|value| *value != Value::Null)
        };
        let assumes = |name: &str| name.starts_with("assume_role");
        let last_role = provider.blocks.iter().rfind(|block| assumes(&block.kind) || assumes(block.label(0)));
        let has_other_login =
            provider.attributes.iter().any(|one| assumes(&one.name) || &*one.name == "access_key");
        let ambient = self.ambient();
        let (account, login) = match (last_role, setting(provider, "profile")) {
            _ if has_other_login => (None, None),
            (Some(role), _) => (setting(&role.body, "role_arn").as_ref().and_then(account_of), None),
            (None, Some(profile)) => (None, profile.to_text()),
            (None, None) => (ambient.account, ambient.login),
        };
        let allowed = setting(provider, "allowed_account_ids").and_then(|ids| match ids.as_items()? {
            [only] => only.to_text(),
            _ => None,
        });
        let region = setting(provider, "region").map_or(ambient.region, |region| region.to_text());
        AwsPlace { account: allowed.or(account), region, login }
    }

    /// The defaults that a provider takes from the job's environment. This process's own variables say nothing
    /// about a job's.
    fn ambient(&self) -> AwsPlace {
        let variable = |name| self.run.variables.stack_environment(name);
        let role = self.run.iam_role.cloned().or_else(|| variable("TG_IAM_ASSUME_ROLE"));
        let first_role = || variable("AWS_ROLE_ARN").as_ref().and_then(account_of);
        AwsPlace {
            account: role.as_ref().and_then(account_of),
            region: variable("AWS_REGION").and_then(|region| region.to_text()),
            login: variable("AWS_PROFILE").and_then(|profile| profile.to_text()).or_else(first_role),
        }
    }
}

fn provider_name(reference: &Expression) -> Option<String> {
    match &reference.form {
        Form::Variable(name) | Form::String(name) => Some(name.to_string()),
        Form::Traversal(root, steps) => match &steps[..] {
            [Accessor::Attribute(alias)] => Some(format!("{}.{alias}", provider_name(root)?)),
            _ => None,
        },
        _ => None,
    }
}
