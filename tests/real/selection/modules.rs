//! The OpenTofu code of a generated repository. All that it reads ends up in a resource.

use super::choices::Kind;
use super::layout::Builder;

const VARIABLES: [&str; 10] = [
    "root",
    "own",
    "included",
    "upstream",
    "required",
    "optional",
    "automatic",
    "from_job",
    "state_dir",
    "producer",
];

/// The outputs, or parts of outputs, that every stack offers.
pub const OUTPUTS: [&str; 6] = ["digest", "side", "late", "pair.fixed", "pair.late", "id"];

/// When their resources change, `late` and `id` are unknown until the apply.
const MAIN_OUTPUTS: &str = r#"output "digest" { value = sha1(terraform_data.this.input) }
output "late" { value = sha1(terraform_data.this.output) }
output "pair" { value = { fixed = "fixed", late = sha1(terraform_data.side.output) } }
output "id" { value = terraform_data.replaced.id }
output "secret" {
  value     = md5(terraform_data.side.input)
  sensitive = true
}
"#;

/// A resource whose number of instances cannot be planned on an unknown.
const COUNTED: &str =
    r#"resource "terraform_data" "counted" { count = length(regexall("^[0-7]", var.upstream)) }"#;

pub const READ_STATE: &str = r#"data "terraform_remote_state" "upstream" {
  backend = "local"
  config  = { path = "${var.state_dir}/${var.producer}/terraform.tfstate" }
}
resource "terraform_data" "from_state" { input = data.terraform_remote_state.upstream.outputs.digest }"#;

pub fn resource(name: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{ input = {input} }}\n")
}

impl Builder<'_> {
    /// Code that a stack runs, with more values for its resource and more blocks.
    pub fn root_module(&mut self, directory: &str, values: &[String], blocks: &str) {
        let mut variables =
            VARIABLES.map(|name| format!("variable \"{name}\" {{ default = \"\" }}\n")).concat();
        variables += "variable \"merged\" {\n  type    = any\n  default = {}\n}\n";
        variables += &["side", "left", "right", "data_dir"]
            .map(|name| format!("variable \"{name}\" {{ default = \"\" }}\n"))
            .concat();
        self.file(&format!("{directory}/variables.tf"), &variables);

        let own = self.code_read(
            &format!("{directory}: read"),
            &format!("{directory}/files"),
            "${path.module}/files",
        );
        let all = VARIABLES.map(|name| format!("var.{name}"));
        let all = [all.as_slice(), &["var.merged".into(), "\"@\"".into(), own], values].concat().join(", ");
        let main = resource("this", &format!("jsonencode([{all}])"));
        let trigger =
            self.choices.pick(Kind::Shape, &format!("{directory}: trigger"), &["own", "side", "upstream"]);
        let mut output = format!(
            "resource \"terraform_data\" \"replaced\" {{ triggers_replace = var.{trigger} }}\n{MAIN_OUTPUTS}"
        );
        if self.choices.one_in(8, Kind::Shape, &format!("{directory}: counts")) {
            self.file(&format!("{directory}/counted.tf"), COUNTED);
        }
        // A second resource and output, which have nothing in common with the first, or only the upstream value.
        let key = self.choices.pick(
            Kind::Shape,
            &format!("{directory}: key"),
            &["var.left", "var.right", "var.upstream"],
        );
        let word = self.word(Kind::Content, &format!("{directory}: side"));
        let side = resource("side", &format!("jsonencode([var.side, {key}, \"{word}\"])"))
            + "output \"side\" { value = sha1(terraform_data.side.input) }\n";
        match self.choices.one_in(2, Kind::Refactoring, &format!("{directory}: side has a file")) {
            true => self.file(&format!("{directory}/side.tf"), &side),
            false => output += &side,
        }
        self.file(&format!("{directory}/main.tf"), &format!("{main}{blocks}{output}"));
        self.optional(&format!("{directory}/more.tf"), &resource("more", "\"@\""));
        self.unread(&format!("{directory}/README.md"));
    }

    /// A module under `modules` that only works as `modules//NAME`, since it reaches outside itself.
    pub fn shared_module(&mut self, name: &str) {
        let directory = format!("modules/{name}");
        if self.choices.one_in(2, Kind::Shape, &format!("{directory}: calls a module")) {
            self.label_module();
            let call = "module \"label\" { source = \"../label\" }\n";
            self.root_module(&directory, &["module.label.text".into()], call);
        } else {
            let asset =
                self.code_read(&format!("{directory}: asset"), "modules/assets", "${path.module}/../assets");
            self.root_module(&directory, &[asset], "");
        }
    }

    /// `modules/label`, which calls `modules/text`.
    pub fn label_module(&mut self) {
        let asset = self.code_read("modules/text: asset", "modules/assets", "${path.module}/../assets");
        self.file("modules/text/main.tf", &format!("output \"text\" {{ value = \"@ ${{{asset}}}\" }}"));
        let json = r#"{"resource": {"terraform_data": {"json": {"input": "@"}}}}"#;
        self.optional("modules/text/more.tf.json", json);
        self.file(
            "modules/label/main.tf",
            "module \"text\" { source = \"../text\" }\noutput \"text\" { value = \"@ ${module.text.text}\" }",
        );
    }
}
