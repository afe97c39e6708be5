//! What a comparison by value selects and reports as a whole.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn reasons_name_what_differs_and_never_a_value() {
    let reads = |key| format!("inputs = {{ x = read_terragrunt_config(\"../shared.hcl\").locals.{key} }}");
    let shared = ("shared.hcl", "locals {\n a = \"«secret-one¦secret-two»\"\n b = 1\n}");
    let repo = edited(&[
        shared,
        ("app/terragrunt.hcl", &reads("a")),
        ("net/terragrunt.hcl", &reads("b")),
        ("net/main.tf", USES_X),
    ]);
    let base = repo.git(&["rev-parse", "main"]);
    let outputs = ["layers", "layers --format json", "why app", "why net"]
        .map(|command| repo.run(&format!("{command} {VALUES}")).ok().stdout);
    let all = outputs.join("\n").replace(&base, "BASE").replace(&base[..8], "BASE");
    assert!(!all.contains("secret"));
    insta::assert_snapshot!(all);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each stack uses one key of a shared file and one output of the stack before it.
    #[test]
    fn values_select_what_changed_and_never_more_than_files(
        stacks in prop::collection::vec((0..4usize, any::<bool>(), any::<bool>()), 2..6),
        changed_key in 0..5usize,
    ) {
        let keys: String = (0..4).map(|key| format!("k{key} = {}\n", if key == changed_key { "«1¦2»" } else { "1" })).collect();
        let mut files = vec![("keys.hcl".to_owned(), format!("locals {{\n{keys}}}"))];
        let mut expected = Vec::new();
        for (index, (key, has_edge, has_comment)) in stacks.iter().enumerate() {
            let edge = index.checked_sub(1).filter(|_| *has_edge).map(|before| format!("dependency \"up\" {{ config_path = \"../s{before}\" }}\n"));
            let y = if edge.is_some() { "dependency.up.outputs.x" } else { "0" };
            let x = format!("read_terragrunt_config(\"../keys.hcl\").locals.k{key}");
            let comment = if *has_comment { "# «a¦b»" } else { "" };
            let config = format!("{}inputs = {{ x = {x}, y = {y} }}\n{comment}", edge.clone().unwrap_or_default());
            files.extend([(format!("s{index}/terragrunt.hcl"), config), (format!("s{index}/main.tf"), TWO_OUTPUTS.to_owned())]);
            expected.extend((*key == changed_key || edge.is_some() && stacks[index - 1].0 == changed_key).then(|| format!("s{index}")));
        }
        let repo = edited(&Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
        let [by_files, by_values, by_outputs] = ["--base main", VALUES, &format!("{VALUES} --dependents outputs")].map(|flags| repo.selected(flags));
        prop_assert!(by_values.iter().all(|stack| by_files.contains(stack)));
        prop_assert!(by_outputs.iter().all(|stack| by_values.contains(stack)));
        prop_assert_eq!(by_outputs, expected);
    }
}
