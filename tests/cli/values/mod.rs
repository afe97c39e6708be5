//! Selection by value: what is spared, and above all what must not be.

mod configuration;
mod files;
mod indirect;
mod outputs;
mod programs;
mod selection;
mod sources;
mod validity;

use crate::repo::Repo;

const VALUES: &str = "--base main --compare values";
const USES_X: &str = "variable \"x\" {}\nvariable \"idle\" { default = 0 }\noutput \"x\" { value = var.x }\n";
const TWO_OUTPUTS: &str =
    "variable \"x\" {}\nvariable \"y\" {}\noutput \"x\" { value = var.x }\noutput \"y\" { value = var.y }\n";
const NET: &str = "dependency \"net\" { config_path = \"../net\" }\n";

/// Files of a repository with the stacks `net` and `app`, in which `«old¦new»` marks the edit.
type Edit<'a> = &'a [(&'a str, &'a str)];

fn version(text: &str, side: usize) -> String {
    let mut pieces = text.split('«');
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let (choice, rest) = piece.split_once('»').unwrap();
        text + choice.split('¦').nth(side).unwrap() + rest
    })
}

fn edited(files: Edit) -> Repo {
    let repo = Repo::new();
    repo.stack("net", &[]).stack("app", &[]).file("app/main.tf", USES_X).config("app", "inputs = { x = 1 }");
    for side in [0, 1] {
        for (path, text) in files {
            match version(text, side).as_str() {
                "ABSENT" if side == 0 => &repo,
                "ABSENT" => repo.remove(path),
                text => repo.file(path, format!("{text}\n")),
            };
        }
        if side == 0 {
            repo.branch();
        }
    }
    repo
}

/// Each edit touches `app`, and comparing by value selects it or not.
#[track_caller]
fn judge(is_selected: bool, edits: &[Edit]) {
    let wrong = edits.iter().filter(|files| {
        let mut repo = edited(files);
        repo.env("SET", "same").env("ALSO_SET", "same");
        assert!(repo.selected("--base main").contains(&"app".into()), "not touched: {files:?}");
        repo.selected(VALUES).contains(&"app".into()) != is_selected
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The same for edits to `app`'s own configuration, which has a dependency on `net`.
#[track_caller]
fn judge_configurations(is_selected: bool, configurations: &[&str]) {
    let texts: Vec<_> = configurations.iter().map(|text| format!("{NET}{text}")).collect();
    let edits: Vec<_> = texts.iter().map(|text| [("app/terragrunt.hcl", text.as_str())]).collect();
    judge(is_selected, &Vec::from_iter(edits.iter().map(|edit| &edit[..])));
}
