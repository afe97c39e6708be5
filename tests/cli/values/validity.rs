//! Edits that leave every value as it was, and make Terragrunt or the engine fail.

use super::*;

#[test]
fn a_configuration_that_terragrunt_may_refuse_is_never_spared() {
    judge_configurations(
        true,
        &[
            "locals { a = 1 }\n«¦locals { b = 1 }»",
            "locals {\n a = 1\n «¦a = 1»\n}",
            "«¦inputs = { y = 1 }»\ninputs = { x = 1 }",
            "terraform {}\n«¦terraform {}»",
            "locals «¦\"a\"» {}",
            "locals {\n «¦a {}»\n}",
            "locals {«\n¦ »a = 1\n b = 2\n}",
            "locals {\n a = 1«\n¦ »}",
            "inputs = { x = 1 }«¦\r» # a",
            "locals { a = «1¦dependency.net.outputs.a» }\ninputs = { x = dependency.net.outputs.a }",
            "locals { a = try(«1¦local.b», 1) }",
            "locals { a = true ? 1 : «2¦local.a» }",
            "locals {\n a = 1\n b = local«.a¦[\"a\"]»\n}",
            "locals { a = «\"a\"¦urldecode(\"a\")» }",
            "locals { a = get_env(\"SET\", \"a\"«¦, \"b\"») }",
            "locals { a = 1 }\nfeature \"f\" { default = «1¦local.a» }",
            "«¦feature \"f\" {}»",
            "locals { a = false && «true¦\"x\"» }",
            "locals { a = lookup(tomap({ a = \"x\" }), \"a\", «\"y\"¦[]») }",
            "locals { a = lookup(tomap({ a = \"x\" }), \"b\", «\"y\"¦[]») }",
            "locals { a = jsondecode(\"{\\\"a\\\": «1¦true», \\\"a\\\": 2}\") }",
        ],
    );
}

#[test]
fn an_unused_value_that_only_a_run_can_check_is_compared() {
    judge_configurations(
        true,
        &[
            "locals { a = «upper¦to_upper»(\"a\") }",
            "locals { a = «1¦get_env(\"UNSET\")» }",
            "locals { a = «1¦get_aws_account_id()» }",
            "locals { a = length([«1¦sops_decrypt_file(\"main.tf\")»]) }",
            "inputs = { x = 1, idle = dependency.net.outputs.«a¦b» }",
            "inputs = merge({ x = dependency.net.outputs.«a¦b» }, { x = 1 })",
        ],
    );
}

#[test]
fn the_type_of_the_branch_that_is_not_taken_is_compared() {
    judge_configurations(
        true,
        &[
            "inputs = { x = false ? { a = 9«¦, b = [1]» } : { a = 1 } }",
            "locals { big = «2¦[2]» }\ninputs = { x = try(false ? local.big : 1, 0) }",
            "locals { big = «2¦\"2\"» }\ninputs = { x = [false ? local.big : 1] }",
            "inputs = { x = false ? dependency.net.outputs.«a¦b» : 1 }",
        ],
    );
    judge_configurations(
        false,
        &[
            "inputs = { x = false ? { a = «8¦9» } : { a = 1 } }",
            "inputs = { x = false ? [\"a\"«¦, \"b\"»] : [] }",
            "inputs = { x = false ? \"${get_aws_account_id()}-«a¦b»\" : \"a\" }",
        ],
    );
}

#[test]
fn an_included_or_read_file_is_checked_like_the_stacks_own() {
    let reads = ("app/terragrunt.hcl", "inputs = { x = read_terragrunt_config(\"../a.hcl\").locals.a }");
    let includes = |more| format!("include \"a\" {{\n path = \"../a.hcl\"\n {more}\n}}\n");
    let generate = "generate \"g\" {\n path = \"g.txt\"\n contents = \"\"\n}";
    let (unmerged, exposed) = (includes("merge_strategy = \"no_merge\""), includes("expose = true"));
    let overriding = includes("merge_strategy = \"«deep¦shallow»\"") + generate;
    let in_locals = exposed + "locals { a = «1¦include.a.inputs.x» }";
    judge(
        true,
        &[
            &[reads, ("a.hcl", "locals { a = 1 }\n«¦locals {}»")],
            &[reads, ("a.hcl", "locals { a = 1 }\n«¦region = 1»")],
            &[reads, ("a.hcl", "locals { a = 1 }\n«¦inputs = []»")],
            &[reads, ("a.hcl", "locals { a = 1 }\n«¦generate \"a\" {}»")],
            &[("app/terragrunt.hcl", &unmerged), ("a.hcl", "«¦region = 1»")],
            &[("app/terragrunt.hcl", &overriding), ("a.hcl", generate)],
            &[("app/terragrunt.hcl", &includes("«¦exposed = true»")), ("a.hcl", "")],
            &[("app/terragrunt.hcl", &in_locals), ("a.hcl", "inputs = { x = 1 }")],
            &[
                (
                    "app/terragrunt.hcl",
                    "locals { a = \"../a.hcl\" }\ninclude { path = «\"../a.hcl\"¦local.a» }",
                ),
                ("a.hcl", ""),
            ],
        ],
    );
}

#[test]
fn code_data_and_var_files_that_the_engine_may_refuse_are_never_spared() {
    let reads = ("app/terragrunt.hcl", "inputs = { x = jsondecode(file(\"../a.json\")).a }");
    judge(
        true,
        &[
            &[("app/a.tf", "locals {«\n¦ »a = 1\n}")],
            &[("app/a.tf.json", "{\"locals\": {\"a\": 1}} «¦# why»")],
            &[("app/a.auto.tfvars", "idle = 1\n«¦idle = 2»")],
            &[("app/a.auto.tfvars", "idle = «1¦var.x»")],
            &[("app/a.auto.tfvars", "«¦tags {}»")],
            &[reads, ("a.json", "«¦\u{FEFF}»{\"a\": 1}")],
        ],
    );
}

#[test]
fn an_unused_variable_is_compared_unless_both_values_fit_its_type() {
    for (declared, value, is_selected) in [
        ("list(string)", "«[\"a\"]¦\"a\"»", true),
        ("number", "«1¦\"one\"»", true),
        ("any", "«1¦\"a\"»", true),
        ("map(any)", "{ a = \"a\"«¦, b = []» }", true),
        ("object({ a = bool })", "{ «a¦b» = true }", true),
        ("list(string)", "[\"a\"«¦, 2»]", false),
        ("string", "«\"a\"¦1»", false),
        ("map(object({ a = bool, b = optional(number) }))", "{ k = { a = true«¦, b = 1» } }", false),
    ] {
        let variable = ("app/v.tf", &*format!("variable \"v\" {{ type = {declared} }}"));
        judge(
            is_selected,
            &[&[variable, ("app/terragrunt.hcl", &format!("inputs = {{ x = 1, v = {value} }}"))]],
        );
        // In a var-file, a string is a valid `any`.
        judge(
            is_selected && declared != "any",
            &[&[variable, ("app/a.auto.tfvars", &format!("v = {value}"))]],
        );
    }
    let required = ("app/v.tf", "variable \"v\" {}");
    judge(
        true,
        &[&[
            required,
            ("app/terragrunt.hcl", "inputs = merge({ «v = 1¦» }, jsondecode(file(\"made.json\")))"),
        ]],
    );
}

#[test]
fn a_stack_file_that_terragrunt_may_refuse_selects_its_units() {
    for more in [
        "«¦locals {}\nlocals {}»",
        "«¦unit \"a\" \"b\" {\n source = \"../catalog\"\n path = \"b\"\n}»",
        "«¦name = 1»",
    ] {
        let stack_file = format!("unit \"a\" {{\n source = \"../catalog\"\n path = \"a\"\n}}\n{more}");
        let repo = edited(&[("catalog/terragrunt.hcl", ""), ("live/terragrunt.stack.hcl", &stack_file)]);
        assert!(repo.selected(VALUES).contains(&"live/.terragrunt-stack/a".into()), "{more}");
    }
}

#[test]
fn a_template_needs_the_variables_of_the_branch_that_is_not_taken() {
    let template = |text| ("a.tftpl", text);
    let config = |variables| format!("inputs = {{ x = templatefile(\"../a.tftpl\", {variables}) }}");
    let (without, losing, with) = (config("{}"), config("{«b = 1¦»}"), config("{ b = 1 }"));
    let (gains, has) = (template("«¦%{if false}${b}%{endif}»"), template("%{if false}${b}%{endif}"));
    judge(true, &[&[("app/terragrunt.hcl", &without), gains], &[("app/terragrunt.hcl", &losing), has]]);
    judge(false, &[&[("app/terragrunt.hcl", &with), gains]]);
}

#[test]
fn an_unused_value_that_terragrunt_cannot_pass_on_is_never_spared() {
    let from_yaml = ("app/terragrunt.hcl", "inputs = yamldecode(file(\"../a.yaml\"))");
    let template = "locals { a = templatefile(\"../a.tpl\", { a = 1«¦, \"a b\" = 2» }) }";
    let large = format!("x: 1\nunused: «a¦{}»", "a".repeat(140_000));
    judge(
        true,
        &[
            &[from_yaml, ("a.yaml", "x: 1\nunused: «1¦.inf»")],
            &[from_yaml, ("a.yaml", "x: 1\nunused: \"«a¦a\\/b»\"")],
            &[from_yaml, ("a.yaml", &large)],
            &[("app/terragrunt.hcl", template), ("a.tpl", "${a}")],
            &[("app/terragrunt.hcl", "locals { a = «1¦nonsensitive(1)» }")],
        ],
    );
    let stack_file =
        "unit \"a\" {\n source = \"../catalog\"\n path = \"a\"\n values = { x = 1«¦, \"a.b\" = 1» }\n}";
    let repo = edited(&[("catalog/terragrunt.hcl", ""), ("live/terragrunt.stack.hcl", stack_file)]);
    assert!(repo.selected(VALUES).contains(&"live/.terragrunt-stack/a".into()));
}
