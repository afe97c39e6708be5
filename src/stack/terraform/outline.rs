//! Summarises a file of code without evaluating it: its parts, with the digest of each one's tokens and its
//! references.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use crate::hcl::eval::{Digest, TermBuilder, functions};
use crate::hcl::syntax::{Accessor, Block, Expression, File, Form, HOLE, Name, Part, Reference};

/// Stands for `path.module` in a command line.
pub const MODULE_DIRECTORY: char = '\u{FFFE}';

/// Data sources whose result follows from their arguments and the provider's login, so they look nothing up.
const PURE_DATA_SOURCES: [&str; 13] = [
    "archive_file",
    "aws_arn",
    "aws_caller_identity",
    "aws_default_tags",
    "aws_iam_policy_document",
    "aws_partition",
    "aws_region",
    "aws_service_principal",
    "azurerm_client_config",
    "cloudinit_config",
    "google_iam_policy",
    "template_cloudinit_config",
    "template_file",
];

/// Other types whose result can change with no edit: with the checkout, the job's session or the date.
const VOLATILE_TYPES: [&str; 4] =
    ["archive_file", "aws_caller_identity", "azurerm_client_config", "time_rotating"];

/// A summary of one file of code.
#[derive(Default)]
pub struct Outline {
    pub digest: Digest,
    /// See [`File::is_well_formed`].
    pub is_well_formed: bool,
    /// Whether the file has a data source that may find what another stack has created.
    pub looks_things_up: bool,
    pub parts: Vec<CodePart>,
    /// The variables that the file refers to.
    pub variables: BTreeSet<Name>,
    /// Whether the file refers to `var` as a whole.
    pub uses_every_variable: bool,
    /// The variables that the file declares, each with the index of its block.
    pub declared: BTreeMap<Name, usize>,
    /// The command line of each provisioner, with a [`HOLE`] for what is computed. `None` if it is not written out.
    pub provisioners: Vec<Option<String>>,
    /// The command line of each `external` data source, in the same form.
    pub external_programs: Vec<Option<String>>,
    /// Whether the file passes its own directory to a provider, which may then read any file there.
    pub hands_over_directory: bool,
    /// Whether some text in the file has `$TF_VAR_`, as a provider's script may.
    pub names_inherited_inputs: bool,
    /// The last part of each text that may be a path, other than a module's `source`.
    pub names: BTreeSet<Name>,
}

/// A block, a local, or an argument of a module call.
pub struct CodePart {
    /// The name by which code refers to the part, such as `var.size` or `module.db`. Other blocks use their kind
    /// and labels.
    pub address: String,
    pub argument: Option<Name>,
    /// Whether a change to the part can change anything in its module, as a change to a provider can.
    pub reaches_all: bool,
    /// Whether the part can have another value at any apply, as a data source or `timestamp()` can.
    pub is_volatile: bool,
    pub digest: Digest,
    pub refers_to: Vec<Target>,
}

/// What an expression refers to.
pub struct Target {
    pub address: String,
    /// For a module call or a remote state: the output that is used, if its name is written out.
    pub output: Option<Name>,
}

impl Outline {
    pub fn of(name: &str, file: &File) -> Self {
        let mut outline = Self { digest: TermBuilder::new((name, &file.body)).digest(), ..Self::default() };
        outline.is_well_formed = file.is_well_formed();
        for attribute in &file.body.attributes {
            outline.add(attribute.name.to_string(), None, true, attribute, [&attribute.value]);
        }
        let variables = file.body.blocks.iter().enumerate().filter(|(_, block)| &*block.kind == "variable");
        outline.declared = variables.map(|(position, block)| (block.label(0).into(), position)).collect();
        file.body.blocks.iter().for_each(|block| outline.add_block(block));
        outline.hands_over_directory = file.body.expressions().any(is_own_directory);
        for block in &file.body.blocks {
            let source = block.body.attribute("source").filter(|_| &*block.kind == "module");
            let others = block.body.expressions().filter(|value| Some(*value) != source);
            others.for_each(|value| value.walk(&mut |inner| outline.add_names(inner)));
        }
        outline
    }

    fn add_block(&mut self, block: &Block) {
        let (labels, body) = (block.labels.join("."), &block.body);
        self.provisioners.extend(body.blocks("provisioner").map(provisioner_line));
        // The JSON form does not tell a block from an attribute.
        self.provisioners.extend(body.attribute("provisioner").map(|_| None));
        let sources = [block]
            .into_iter()
            .chain(body.blocks("data"))
            .filter(|source| matches!(&*source.kind, "data" | "ephemeral"));
        self.external_programs
            .extend(sources.clone().filter(|source| source.label(0) == "external").map(external_line));
        // A remote state is not a look-up, because the graph has an edge for it.
        let looks_up = sources
            .map(|source| source.label(0))
            .any(|kind| kind != "terraform_remote_state" && !PURE_DATA_SOURCES.contains(&kind));
        self.looks_things_up |= looks_up;
        let (address, reaches_all) = match &*block.kind {
            "locals" => {
                for local in &body.attributes {
                    self.add(format!("local.{}", local.name), None, false, &local.value, [&local.value]);
                }
                return;
            }
            "module" => {
                // The call's inner blocks decide whether it runs at all, as `count` does.
                let values = body.blocks.iter().flat_map(|inner| inner.body.expressions());
                self.add(format!("module.{labels}"), Some("count".into()), false, &body.blocks, values);
                for argument in &body.attributes {
                    let (name, value) = (Some(argument.name.clone()), &argument.value);
                    self.add(format!("module.{labels}"), name, false, value, [value]);
                    if &*argument.name == "depends_on" {
                        self.add_quoted_targets(block);
                    }
                }
                return;
            }
            "variable" => (format!("var.{labels}"), false),
            "resource" => (labels, false),
            kind @ ("data" | "ephemeral" | "output" | "check") => (format!("{kind}.{labels}"), false),
            kind => (format!("{kind} {labels}").trim_end().to_owned(), true),
        };
        self.add(address, None, reaches_all, block, body.expressions()).is_volatile |=
            looks_up || VOLATILE_TYPES.contains(&block.label(0));
        self.add_quoted_targets(block);
    }

    /// Adds the references that are written as text. JSON and old code write `depends_on` and
    /// `replace_triggered_by` that way.
    fn add_quoted_targets(&mut self, block: &Block) {
        let lifecycles = block.body.blocks("lifecycle").flat_map(|inner| inner.body.expressions());
        let lists = ["depends_on", "lifecycle"].into_iter().filter_map(|name| block.body.attribute(name));
        let Some(part) = self.parts.last_mut() else { return };
        for list in lists.chain(lifecycles) {
            list.walk(&mut |inner| {
                let Form::String(text) = &inner.form else { return };
                let names = text.split(['.', '[']).take(if text.starts_with("data.") { 3 } else { 2 });
                part.refers_to.push(Target { address: Vec::from_iter(names).join("."), output: None });
            });
        }
    }

    /// Notes the files, directories and inputs that an expression may name to a provider.
    fn add_names(&mut self, expression: &Expression) {
        let inherits = |text: &str| text.contains("$TF_VAR_") || text.contains("${TF_VAR_");
        self.names_inherited_inputs |= match &expression.form {
            Form::String(text) => inherits(text),
            Form::Template(parts) => {
                parts.iter().any(|part| matches!(part, Part::Literal(text) if inherits(text)))
            }
            _ => false,
        };
        let path = match &expression.form {
            Form::String(text) if text.starts_with("./") => &**text,
            Form::String(text) if text.contains('.') && !text.contains(char::is_whitespace) => {
                text.rsplit('/').next().unwrap_or("")
            }
            Form::Template(parts) => match &parts[..] {
                [Part::Interpolation(start), .., Part::Literal(end)] if is_own_directory(start) => end,
                _ => return,
            },
            _ => return,
        };
        self.names.extend(path.trim_end_matches('/').rsplit('/').next().map(Name::from));
    }

    fn add<'e>(
        &mut self,
        address: String,
        argument: Option<Name>,
        reaches_all: bool,
        tokens: impl Hash,
        values: impl IntoIterator<Item = &'e Expression>,
    ) -> &mut CodePart {
        let values = Vec::from_iter(values);
        let references = Vec::from_iter(values.iter().flat_map(|value| value.references()));
        let changes = |inner: &Expression| matches!(&inner.form, Form::Call(call) if functions::is_volatile(&call.name));
        let is_volatile = values.iter().any(|value| value.any(&changes));
        for reference in references.iter().filter(|reference| reference.root == "var") {
            self.uses_every_variable |= reference.name_at(0).is_none();
            self.variables.extend(reference.name_at(0).map(Name::from));
        }
        let (digest, refers_to) =
            (TermBuilder::new(tokens).digest(), references.iter().map(Target::of).collect());
        let position = self.parts.len();
        self.parts.push(CodePart { address, argument, reaches_all, is_volatile, digest, refers_to });
        &mut self.parts[position]
    }
}

impl Target {
    fn of(reference: &Reference) -> Self {
        let reference_root = if reference.root == "resource" { None } else { Some(reference.root) };
        let length = if matches!(reference.root, "data" | "ephemeral" | "resource") { 2 } else { 1 };
        let names = (0..length).map_while(|index| reference.name_at(index));
        let address = reference_root.into_iter().chain(names).collect::<Vec<_>>().join(".");
        let mut rest = reference.steps.iter().skip(length);
        let is_attribute = |step: &&Accessor| matches!(step, Accessor::Attribute(_));
        let output = match reference.root {
            // An index may pick an instance or an output.
            "module" => rest.next().filter(is_attribute),
            "data" => {
                rest.by_ref().take(2).find(|step| step.name() == Some("outputs")).and_then(|_| rest.next())
            }
            _ => None,
        };
        Self { address, output: output.and_then(Accessor::name).map(Name::from) }
    }
}

/// Whether the value of an expression may be, or contain, the module's own directory.
fn is_own_directory(expression: &Expression) -> bool {
    let is_path = |inner: &Expression| matches!(&inner.form, Form::Traversal(root, _) if matches!(&root.form, Form::Variable(name) if &**name == "path"));
    match &expression.form {
        Form::String(text) => matches!(&**text, "." | "./"),
        // These functions are evaluated, and their other arguments are no paths.
        Form::Call(call)
            if matches!(
                &*call.name,
                "fileset" | "split" | "join" | "replace" | "trimsuffix" | "basename"
            ) =>
        {
            false
        }
        Form::Template(parts) => parts.iter().enumerate().any(|(index, part)| {
            let goes_on = match parts.get(index + 1) {
                Some(Part::Literal(text)) => {
                    text.starts_with('/')
                        && (!text.trim_matches(['/', '.']).is_empty() || parts.len() > index + 2)
                }
                _ => false,
            };
            matches!(part, Part::Interpolation(inner) if is_path(inner) && !goes_on)
        }),
        _ => {
            let mut found = is_path(expression);
            expression.each_child(&mut |child| found = found || is_own_directory(child));
            found
        }
    }
}

fn provisioner_line(block: &Block) -> Option<String> {
    let is_usual = block.label(0) == "local-exec"
        && ["interpreter", "working_dir"].iter().all(|name| block.body.attribute(name).is_none());
    block.body.attribute("command").filter(|_| is_usual).map(written)
}

fn external_line(block: &Block) -> Option<String> {
    let program =
        block.body.attribute("program").filter(|_| block.body.attribute("working_dir").is_none())?;
    let Form::List(words) = &program.form else { return None };
    Some(words.iter().map(|word| format!("'{}' ", written(word).replace('\'', ""))).collect())
}

fn written(expression: &Expression) -> String {
    let is_module = |inner: &Expression| matches!(&inner.references()[..], [only] if only.root == "path" && only.name_at(0) == Some("module"));
    let part = |part: &Part| match part {
        Part::Literal(text) => text.clone(),
        Part::Interpolation(inner) if matches!(inner.form, Form::Traversal(..)) && is_module(inner) => {
            MODULE_DIRECTORY.into()
        }
        Part::Interpolation(inner) if is_one_word(inner) => HOLE.into(),
        // The expression may produce whole commands, so it is treated like text in backticks.
        _ => format!("`{HOLE}`"),
    };
    match &expression.form {
        Form::String(text) => text.to_string(),
        Form::Template(parts) => parts.iter().map(part).collect(),
        _ => HOLE.into(),
    }
}

/// Whether an expression in a command line is a reference, a simple word, or a choice between those.
fn is_one_word(expression: &Expression) -> bool {
    match &expression.form {
        Form::Traversal(..) => true,
        Form::String(text) => text.chars().all(|next| next.is_alphanumeric() || "._-/".contains(next)),
        Form::Conditional(parts) => parts[1..].iter().all(is_one_word),
        _ => false,
    }
}
