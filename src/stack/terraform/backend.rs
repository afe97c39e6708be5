//! A stack's own state address, from `remote_state`, a backend block and `-backend-config`.

use super::address::{Address, BackendSettings};
use super::code::Code;
use super::module::Module;
use super::saved::{SavedSettings, SettingsOf};
use super::variables::pick;
use crate::hcl::eval::{Evaluator, Value};
use crate::hcl::syntax::{Block, Body};
use crate::stack::terragrunt::{Arguments, Config, Layer};

/// The `backend` and `cloud` blocks in reverse order, so that the one in force comes first.
fn backend_blocks<'m>(module: &'m Module) -> impl Iterator<Item = (&'m Code, &'m Block)> {
    module.codes.iter().rev().flat_map(|code| {
        let inner = code.file.body.blocks("terraform").flat_map(|terraform| &terraform.body.blocks);
        inner.filter(|block| matches!(&*block.kind, "backend" | "cloud")).map(move |block| (&**code, block))
    })
}

/// The backend's settings, from each place that sets some.
pub fn saved_settings(module: &Module, config: &Config, arguments: &Arguments) -> Vec<SavedSettings> {
    let state = config
        .attribute("remote_state")
        .and_then(|state| Some((state.value.attribute("config")?, state.span.clone())));
    let blocks = backend_blocks(module).map(|(code, block)| {
        (settings_of(&block.body, &module.evaluator(&code.file)), code.file.span(block.position))
    });
    let flags = arguments.backend.iter().filter_map(|layer| match layer {
        Layer::Values(values, at) => Some((values.clone(), at.clone())),
        _ => None,
    });
    let all = state.into_iter().chain(blocks).chain(flags);
    all.map(|(values, at)| SavedSettings::new(SettingsOf::Backend, values, at, module.run.recorder)).collect()
}

pub fn address(
    module: &Module,
    config: &Config,
    arguments: &Arguments,
    workspace: &Value,
) -> Option<Address> {
    let (run, mut written) = (module.run, backend_blocks(module));
    let block = written.next();
    // Two candidates for one generated file.
    if block.zip(written.next()).is_some_and(|((first, _), (second, _))| first.name == second.name) {
        return None;
    }
    let remote_state = config.attribute("remote_state").map(|field| &field.value);
    let given = remote_state.and_then(|state| state.attribute("config"));
    let kind = match (remote_state.and_then(|state| state.attribute("backend")), block) {
        (Some(kind), _) => kind.to_text()?,
        (None, Some((_, block))) => block.labels.first().unwrap_or(&block.kind).clone(),
        (None, None) if run.analysis.borrow().incomplete => return None,
        (None, None) => "local".into(),
    };
    let in_block = block.map(|(code, block)| settings_of(&block.body, &module.evaluator(&code.file)));
    let setting = |name: &str| {
        let from = |settings: &Option<Value>| {
            settings.as_ref()?.attribute(name).filter(|value| *value != Value::Null)
        };
        pick(arguments.backend.iter(), name, run.recorder, &|text| text, || {
            from(&given).or_else(|| from(&in_block))
        })
    };
    let environment = |name: &str| run.variables.environment(name);
    let stack = run.bases.first()?;
    BackendSettings { setting: &setting, environment: &environment, workspace, stack, recorder: run.recorder }
        .address(&kind)
}

/// A block's attributes and inner blocks, as one object.
pub fn settings_of(body: &Body, evaluator: &Evaluator) -> Value {
    let attributes =
        body.attributes.iter().map(|attribute| (attribute.name.clone(), evaluator.value(&attribute.value)));
    Value::object(
        attributes
            .chain(body.blocks.iter().map(|block| (block.kind.clone(), settings_of(&block.body, evaluator)))),
    )
}
