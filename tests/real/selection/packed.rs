//! Stacks that pack a directory with `archive_file`, and the ways in which its path can reach them.

use super::choices::Kind;
use super::layout::Builder;
use super::stacks::{Config, rooted};

impl Builder<'_> {
    /// Makes the stack run `modules//packer`, which can reach `modules/content` by a relative path.
    pub fn packing_code(&mut self, config: &mut Config) {
        let name = self.choices.pick(Kind::Packed, &config.choice("what it packs"), &["api", "site"]);
        let (relative, absolute) = (format!("../content/{name}"), rooted(&format!("src/{name}")));
        let form = self.choices.number(Kind::Shape, "how the packed directory is named", 6);
        let source_dir = match form {
            0 => {
                self.file(&config.inside("terraform.tfvars"), &format!("packed = \"{relative}\""));
                "var.packed"
            }
            1 => {
                self.file(&config.apart("packed.yaml"), &format!("directory: {relative}"));
                let yaml = rooted(&config.apart("packed.yaml"));
                config.input("packed", &format!("yamldecode(file({yaml})).directory"));
                "var.packed"
            }
            2 => {
                self.file(&config.inside("packed.yaml"), &format!("directory: {relative}"));
                "yamldecode(file(\"${path.module}/packed.yaml\")).directory"
            }
            3 => {
                config.input("packed", &format!("jsonencode({{ directory = {absolute} }})"));
                "jsondecode(var.packed).directory"
            }
            4 => {
                config.input("packed", &format!("base64encode({absolute})"));
                "base64decode(var.packed)"
            }
            _ => {
                config.input("packed", &rooted(&format!("src/{name}/main.py")));
                "dirname(var.packed)"
            }
        };
        self.packed_files(&format!("{}/{name}", if form < 3 { "modules/content" } else { "src" }));
        let blocks = format!(
            r#"variable "packed" {{ default = "" }}
data "archive_file" "code" {{
  type        = "zip"
  source_dir  = {source_dir}
  output_path = "code.zip"
  excludes    = ["**/.terragrunt-*"]
}}
"#
        );
        self.root_module("modules/packer", &["data.archive_file.code.output_sha".into()], &blocks);
        config.terraform += &format!("  source = {}\n", rooted("modules//packer"));
    }

    fn packed_files(&mut self, directory: &str) {
        for name in ["main.py", "index.md", "lib/helper.py"] {
            let path = format!("{directory}/{name}");
            if name == "main.py" || !self.choices.one_in(3, Kind::Packed, &format!("{path}: exists")) {
                let text = self.word(Kind::Packed, &format!("{path}: value"));
                self.file(&path, &text);
            }
        }
    }
}
