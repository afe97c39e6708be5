//! The ways in which one generated stack uses another.

use super::choices::Kind;
use super::layout::{Builder, up_from};
use super::modules::{OUTPUTS, READ_STATE, resource};
use super::stacks::{Config, rooted};

/// A file beside the states that stands for a value outside the repository, such as the newest image.
pub const CLOCK: &str = "clock";
/// A file beside the states that stands for a resource that the first stack makes and others look up.
pub const PUBLISHED: &str = "published";

/// A dependency block. It has the mock that `terragrunt run --all plan` needs for an output that is new.
fn dependency(path: &str, output: &str) -> String {
    let mocks = r#"  mock_outputs = { requested = "mock", steady = "mock" }
  mock_outputs_merge_strategy_with_state = "shallow"
  mock_outputs_allowed_terraform_commands = ["validate", "plan", "show"]
"#;
    format!(
        "dependency \"upstream\" {{\n  config_path = {path}\n{}}}\n",
        if matches!(output, "requested" | "steady") { mocks } else { "" }
    )
}

/// Reads a file beside the states with a command.
fn command_reading(name: &str) -> String {
    format!(r#"run_cmd("--terragrunt-quiet", "cat", "${{get_env("STATE_DIR")}}/{name}")"#)
}

/// Reads a file beside the states with a data source of the same name.
fn data_source_reading(name: &str) -> String {
    format!("data \"local_file\" \"{name}\" {{ filename = \"${{var.state_dir}}/{name}\" }}\n")
}

impl Builder<'_> {
    /// The first stack may have an output that changes at any apply, and a resource that is in no output.
    pub fn first_stack(&mut self, config: &mut Config) {
        let code = match self.choices.number(Kind::Fixed, "the clock", 8) {
            0 => {
                config.input("clock", &command_reading(CLOCK));
                Some("variable \"clock\" {}\noutput \"clock\" { value = sha1(var.clock) }".into())
            }
            1 => Some(data_source_reading(CLOCK) + "output \"clock\" { value = data.local_file.clock.id }"),
            _ => None,
        };
        self.layout.has_clock = code.is_some();
        code.iter().for_each(|code| self.file(&config.inside("clock.tf"), code));

        self.has_look_ups &= self.choices.one_in(2, Kind::Fixed, "there are look-ups");
        if self.has_look_ups {
            let word = self.word(Kind::LookedUp, "what is published");
            let code = format!(
                r#"resource "terraform_data" "published" {{
  triggers_replace = "{word}"
  provisioner "local-exec" {{ command = "echo ${{self.triggers_replace}} >${{var.state_dir}}/{PUBLISHED}" }}
}}"#
            );
            self.file(&config.inside("published.tf"), &code);
        }
    }

    /// A stack that comes after the first one, directly or not, may look up what that one published.
    pub fn look_up(&mut self, config: &mut Config) {
        let follows_first =
            config.upstream.iter().any(|&index| index == 0 || self.layout.waits_for(index, 0));
        if !self.has_look_ups || !follows_first {
            return;
        }
        let code = match self.choices.number(Kind::Edge, &config.choice("look-up"), 5) {
            0 => data_source_reading(PUBLISHED) + &resource("found", "data.local_file.published.content"),
            1 => resource("found", &format!("file(\"${{var.state_dir}}/{PUBLISHED}\")")),
            2 => {
                config.has_hidden_edge = true;
                config.input("found", &command_reading(PUBLISHED));
                "variable \"found\" {}\n".to_owned() + &resource("found", "var.found")
            }
            _ => return,
        };
        self.file(&config.inside("found.tf"), &code);
    }

    fn upstream(&mut self, config: &mut Config, name: &str) -> String {
        let index = self.choices.number(Kind::Edge, &config.choice(name), self.layout.stacks.len());
        config.upstream.push(index);
        self.layout.stacks[index].path.clone()
    }

    pub fn declared_edge(&mut self, config: &mut Config) {
        if self.choices.one_in(3, Kind::Edge, &config.choice("has no dependency")) {
            return;
        }
        let target = self.upstream(config, "dependency");
        let relative = format!("\"{}/{target}\"", up_from(&config.path));
        let name = self.output_of(&target, config);
        let (apart, output) = (config.apart("edge.hcl"), &format!("dependency.upstream.outputs.{name}"));
        match self.choices.number(Kind::Edge, &config.choice("form of dependency"), 6) {
            0 => config.blocks += &format!("dependencies {{ paths = [{relative}] }}\n"),
            1 => {
                self.file(
                    &apart,
                    &format!("{}inputs = {{ upstream = {output} }}", dependency(&relative, name)),
                );
                config.blocks += &format!("include \"edge\" {{ path = {} }}\n", rooted(&apart));
            }
            2 => {
                config.has_hidden_edge = true;
                self.file(&apart, &dependency(&format!("\"../{target}\""), name));
                self.use_output(config, &format!("read_terragrunt_config({}).{output}", rooted(&apart)));
            }
            3 => {
                self.file(&apart, &format!("locals {{ path = {relative} }}"));
                config.blocks += &format!("locals {{ edge = read_terragrunt_config({}) }}\n", rooted(&apart));
                config.blocks += &dependency("local.edge.locals.path", name);
                self.use_output(config, output);
            }
            _ => {
                config.blocks += &dependency(&relative, name);
                self.use_output(config, output);
            }
        }
    }

    /// Chooses the output that a stack uses. Two of them exist only while a stack uses it.
    fn output_of(&mut self, target: &str, config: &Config) -> &'static str {
        let mut names = [OUTPUTS.as_slice(), &["secret", "requested", "steady"]].concat();
        if self.layout.has_clock && config.upstream == [0] {
            names.extend([CLOCK; 6]);
        }
        let name = *self.choices.pick(Kind::Edge, &config.choice("output"), &names);
        let value = match name {
            "requested" => "md5(terraform_data.side.output)",
            // It is unknown whenever that resource changes, and always turns out the same.
            "steady" => "min(1, length(terraform_data.this.output))",
            _ => return name,
        };
        self.file(&format!("{target}/{name}.tf"), &format!("output \"{name}\" {{ value = {value} }}"));
        name
    }

    fn use_output(&mut self, config: &mut Config, output: &str) {
        match self.choices.number(Kind::Edge, &config.choice("use of the output"), 10) {
            0 => config.input("upstream", &format!("md5(upper({output}))")),
            1 => {
                config.input("upstream", &format!("substr({output}, 0, 1) == \"a\" ? \"first\" : \"other\""))
            }
            2 => config.input("upstream", &format!("jsonencode({{ known = 1, other = {output} }})")),
            3 => config.generate(
                "wired",
                &format!("<<EOT\n{}EOT", resource("wired", &format!("\"${{{output}}}\""))),
            ),
            _ => config.input("upstream", output),
        }
    }

    pub fn state_read(&mut self, config: &mut Config) {
        if !self.choices.one_in(3, Kind::Edge, &config.choice("reads state")) {
            return;
        }
        let producer = self.upstream(config, "producer");
        config.has_hidden_edge = true;
        let output = self.choices.pick(Kind::Edge, "the output that is read from a state", &OUTPUTS);
        let read_state = &READ_STATE.replace("digest", output);
        match self.choices.number(Kind::Edge, &config.choice("form of state read"), 3) {
            0 => self.file(&config.inside("data.tf"), &read_state.replace("${var.producer}", &producer)),
            1 => {
                self.file("snippets/state.txt", read_state);
                config.generate("state", &format!("file({})", rooted("snippets/state.txt")));
                self.file(&config.apart("state.yaml"), &format!("producer: {producer}"));
                let value = format!("yamldecode(file({})).producer", rooted(&config.apart("state.yaml")));
                config.input("producer", &value);
            }
            _ => {
                let variables = "variable \"state_dir\" {}\nvariable \"producer\" {}\n";
                self.file(&config.inside("reader/main.tf"), &format!("{variables}{read_state}"));
                let arguments = "  state_dir = var.state_dir\n  producer = var.producer\n";
                let call = format!("module \"reader\" {{\n  source = \"./reader\"\n{arguments}}}");
                self.file(&config.inside("data.tf"), &call);
                self.file(&config.apart("tfvars"), &format!("producer = \"{producer}\""));
                self.link(&config.inside("producer.auto.tfvars"), &[config.apart("tfvars")]);
            }
        }
    }
}
