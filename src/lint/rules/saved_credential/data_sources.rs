//! Finds providers that log in with a token from a data source. The plan reads it once, and the apply uses that.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::hcl::syntax::{Block, Expression, Reference};
use crate::stack::terraform::StackCode;

/// The data sources that return a short-lived token, each with the attributes that contain it.
const TOKENS: [(&str, &[&str]); 11] = [
    ("aws_codeartifact_authorization_token", &["authorization_token"]),
    ("aws_ecr_authorization_token", &["authorization_token", "password"]),
    ("aws_ecrpublic_authorization_token", &["authorization_token", "password"]),
    ("aws_eks_cluster_auth", &["token"]),
    ("external", &["token", "access_token"]),
    ("google_client_config", &["access_token"]),
    ("google_service_account_access_token", &["access_token"]),
    ("google_service_account_id_token", &["id_token"]),
    ("vault_aws_access_credentials", &["secret_key", "security_token"]),
    ("vault_azure_access_credentials", &["client_secret"]),
    ("vault_kubernetes_service_account_token", &["service_account_token"]),
];

pub fn tokens_in_providers(code: &StackCode) -> Vec<Diagnostic> {
    if !blocks(code, "data").any(|block| TOKENS.iter().any(|(kind, _)| *kind == block.label(0))) {
        return Vec::new();
    }
    let providers =
        code.files().flat_map(|code| code.file.body.blocks("provider").map(|block| (&code.file, block)));
    let found = providers.filter_map(|(file, block)| {
        let kind = token_source(code, block)?;
        let message = format!("the saved plan keeps the token that this provider gets from `{kind}`, and it may have expired by the apply");
        let help = "let the provider get its own token, as with an `exec` block, or read the token in an `ephemeral` block";
        Some(Diagnostic::error(message).at(file.span(block.position)).help(help))
    });
    found.collect()
}

/// The data source whose token reaches a block. Locals, variables and outputs are followed by their names alone,
/// in whichever of the stack's modules they are.
fn token_source(code: &StackCode, provider: &Block) -> Option<&'static str> {
    let (mut pending, mut seen) = (provider.body.references(), BTreeSet::new());
    while let Some(reference) = pending.pop() {
        if let Some(kind) = token_in(&reference) {
            return Some(kind);
        }
        let mut names = reference.steps.iter().filter_map(|step| step.name());
        let Some(name) = names.nth(usize::from(reference.root == "module")) else { continue };
        let values: Vec<&Expression> = match reference.root {
            _ if !seen.insert((reference.root, name)) => continue,
            "local" => blocks(code, "locals").filter_map(|block| block.body.attribute(name)).collect(),
            "var" => blocks(code, "module").filter_map(|block| block.body.attribute(name)).collect(),
            "module" => {
                let outputs = blocks(code, "output").filter(|block| block.label(0) == name);
                outputs.filter_map(|block| block.body.attribute("value")).collect()
            }
            _ => continue,
        };
        pending.extend(values.into_iter().flat_map(Expression::references));
    }
    None
}

fn token_in(reference: &Reference) -> Option<&'static str> {
    let (kind, attributes) =
        TOKENS.iter().find(|(kind, _)| reference.root == "data" && reference.name_at(0) == Some(kind))?;
    reference
        .steps
        .iter()
        .skip(2)
        .filter_map(|step| step.name())
        .any(|name| attributes.contains(&name))
        .then_some(kind)
}

fn blocks<'c>(code: &'c StackCode, kind: &'c str) -> impl Iterator<Item = &'c Block> {
    code.files().flat_map(move |code| code.file.body.blocks(kind))
}
