//! One parameter name in several accounts and regions.

use crate::repo::{INCLUDE_ROOT, Repo};

const WRITE: &str = "resource \"aws_ssm_parameter\" \"a\" { name = \"/net/id\" }\n";
const READ: &str = "data \"aws_ssm_parameter\" \"a\" { name = \"/net/id\" }\n";

fn provider(settings: &str) -> String {
    format!("provider \"aws\" {{\n{settings}\n}}\n")
}

fn in_account(account: &str, more: &str) -> String {
    provider(&format!("allowed_account_ids = [\"{account}\"]\n{more}"))
}

#[test]
fn each_way_to_name_an_account_or_a_region_keeps_stacks_apart() {
    let role = "\"arn:aws:iam::@:role/deploy\"";
    for (config, code, variables) in [
        (String::new(), in_account("@", ""), ""),
        (String::new(), provider(&format!("assume_role {{ role_arn = {role} }}")), ""),
        (String::new(), provider("profile = \"p@\""), ""),
        (String::new(), provider("region = \"eu-@\""), ""),
        (format!("iam_role = {role}"), String::new(), ""),
        (String::new(), String::new(), "AWS_REGION: eu-@"),
        (String::new(), String::new(), "AWS_ROLE_ARN: 'arn:aws:iam::@:role/ci'"),
    ] {
        let repo = Repo::with_backend();
        repo.settings("stacks:\n");
        for account in ["1", "2"] {
            repo.append(
                ".tgpipe.yml",
                &format!(
                    "- {{match: {account}/**, job: {{variables: {{{}}}}}}}\n",
                    variables.replace('@', account)
                ),
            );
            for (name, block) in [("net", WRITE), ("app", READ)] {
                repo.config(
                    &format!("{account}/{name}"),
                    &format!("{INCLUDE_ROOT}{}", config.replace('@', account)),
                );
                repo.file(&format!("{account}/{name}/main.tf"), code.replace('@', account) + block);
            }
        }
        assert_eq!(
            repo.edges("reads_parameters"),
            ["1/app -> 1/net", "2/app -> 2/net"],
            "{config}{code}{variables}"
        );
    }
}

#[test]
fn a_read_follows_its_own_provider_and_doubt_keeps_every_writer() {
    let repo = Repo::with_backend().sketch("one; two; app");
    repo.file("one/a.tf", in_account("1", "") + WRITE)
        .file("two/a.tf", in_account("2", "") + WRITE)
        .file("m/a.tf", READ);
    let both = in_account("1", "") + &in_account("2", "alias = \"far\"");
    for (code, writers) in [
        (both.clone() + &READ.replace("{ name", "{\n provider = aws.far\n name").replace(" }", "\n}"), "two"),
        (both.clone() + "module \"a\" {\n source = \"../m\"\n providers = { aws = aws.far }\n}", "two"),
        (both.clone() + "module \"a\" { source = \"../m\" }", "one"),
        (both.clone() + &READ.replace("/net", "arn:aws:ssm:eu-west-1:2:parameter/net"), "two"),
        (both + &READ.replace("/net", "arn:aws:ssm:eu-west-1:${var.far}:parameter/net"), "one two"),
        (provider("assume_role { role_arn = var.role }") + READ, "one two"),
        (provider("profile = \"another\"") + READ, "one two"),
        (in_account("3", "") + READ, ""),
    ] {
        assert_eq!(
            repo.file("app/a.tf", &code).edges("reads_parameters").join(" ").replace("app -> ", ""),
            writers,
            "{code}"
        );
    }
    repo.file("two/a.tf", WRITE).file("app/a.tf", in_account("3", "") + READ);
    assert_eq!(repo.edges("reads_parameters"), ["app -> two"]);
}

#[test]
fn a_profile_and_a_bucket_that_disagree_both_count() {
    let repo = Repo::new();
    for (stack, bucket, profile, block) in [
        ("app", "a", "x", READ),
        ("near", "a", "y", WRITE),
        ("alike", "b", "x", WRITE),
        ("far", "c", "z", WRITE),
    ] {
        let config = format!("{{ bucket = \"{bucket}\", key = \"{stack}\" }}");
        repo.config(stack, &format!("remote_state {{\n backend = \"s3\"\n config = {config}\n}}"));
        repo.file(&format!("{stack}/a.tf"), provider(&format!("profile = \"{profile}\"")) + block);
    }
    assert_eq!(repo.edges("reads_parameters"), ["app -> alike", "app -> near"]);
}

#[test]
fn a_reader_whose_writer_moves_to_another_account_is_selected() {
    let repo = Repo::with_backend().sketch("net; app");
    repo.file("net/a.tf", in_account("1", "") + WRITE).file("app/a.tf", in_account("1", "") + READ).branch();
    assert_eq!(repo.file("net/a.tf", in_account("2", "") + WRITE).selected("--base main"), ["app", "net"]);
}
