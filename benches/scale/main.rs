//! Times tgpipe on generated repositories: `cargo bench`. `docs/performance.md` has the method.
//! terragrunt-dag and Terragrunt run beside it if they are on PATH, and memory is measured if GNU time is installed.
//! `OTHER_TGPIPE` names another build to compare `graph` with.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../../tests/support/gitlab.rs"]
mod gitlab_model;
mod pushes;
#[path = "../../tests/support/repo.rs"]
mod repo;
#[path = "../../tests/support/server.rs"]
mod server;
mod shapes;

use std::process::Stdio;
use std::time::Instant;

use pushes::Push;
use repo::{BINARY, Repo};
use shapes::{Shape, accounts, build, chain, fan_in};

const ROUNDS: usize = 9;
const GRAPH: &[&str] = &[BINARY, "graph", "--format", "json"];
const LAYERS: &[&str] = &[BINARY, "layers", "--base", "main"];
const BY_VALUE: &[&str] = &[BINARY, "layers", "--base", "main", "--compare", "values"];
const APPLY: &[&str] = &[BINARY, "generate", "--mode", "apply"];
const STATUS: &[&str] = &[BINARY, "status"];
const READ_ONCE: &[&str] = &["find", "live", "modules", "-type", "f", "-exec", "cat", "{}", "+"];
const TERRAGRUNT_DAG: &[&str] =
    &["terragrunt-dag", ".", "--format", "json", "--cascade-dependencies", "false"];
const TERRAGRUNT_FIND: &[&str] = &["terragrunt", "find", "--dependencies", "--json"];

fn main() {
    println!("Median wall time of {ROUNDS} rounds");
    for (name, shape, count) in
        [("accounts", accounts as Shape, 10_000), ("chain", chain, 5_000), ("fan-in", fan_in, 2_000)]
    {
        let (small, large) = (build(shape(count / 10)), build(shape(count)));
        println!("\n{name}, {count} stacks");
        report_scaling(&small, &large);
        if name == "accounts" {
            report_beside(&large, "reading every file", READ_ONCE);
            if let Ok(other) = std::env::var("OTHER_TGPIPE") {
                report_beside(&large, "the other build", &[&other, "graph", "--format", "json"]);
            }
            report_beside(&large, "terragrunt-dag", TERRAGRUNT_DAG);
            report_beside(&small, "terragrunt find, on a tenth", TERRAGRUNT_FIND);
            report_root_edit(&large);
        }
    }
    println!("\ngenerate --mode apply, 2000 stacks");
    for (name, push) in [
        ("after many deployments", pushes::after_many_deployments as Push),
        ("moving all", pushes::moving_all),
        ("removing half", pushes::removing_half),
    ] {
        let [small, large] = medians([(&push(200), APPLY), (&push(2_000), APPLY)]);
        println!("  {name}: {large:.0} ms, {:.1} times a tenth", large / small);
    }
    let deployed = pushes::after_many_deployments(2_000);
    let [generate, status] = medians([(&deployed, APPLY), (&deployed, STATUS)]);
    println!("  status after many deployments: {status:.0} ms, {:.2} times generate", status / generate);
}

/// Every stack is touched, and none is given anything new.
fn report_root_edit(repo: &Repo) {
    repo.append("root.hcl", "locals {\n  unused = 1\n}\n").commit();
    // As in a clone. Every old configuration is read here, and loose objects are read one at a time.
    repo.git(&["repack", "-adq"]);
    shapes::settle(repo);
    let [graph, by_value] = medians([(repo, GRAPH), (repo, BY_VALUE)]);
    let memory = memory(repo, BY_VALUE);
    println!("  root file edited, by value: {by_value:.0} ms{memory}, {:.2} times graph", by_value / graph);
}

fn report_scaling(small: &Repo, large: &Repo) {
    let [small_graph, graph, small_layers, layers] =
        medians([(small, GRAPH), (large, GRAPH), (small, LAYERS), (large, LAYERS)]);
    println!("  graph: {graph:.0} ms{}, {:.1} times a tenth", memory(large, GRAPH), graph / small_graph);
    println!(
        "  layers --base: {layers:.0} ms, {:.1} times a tenth, {:.2} times graph",
        layers / small_layers,
        layers / graph
    );
}

fn report_beside(repo: &Repo, name: &str, command: &[&str]) {
    if repo.command(command[0]).arg("--version").output().is_err() {
        return println!("  {name}: not installed");
    }
    let [graph, other] = medians([(repo, GRAPH), (repo, command)]);
    println!("  {name}: {other:.0} ms{}; graph takes {:.3} of this", memory(repo, command), graph / other);
}

/// The commands take turns, so that a change in the machine's load falls on all alike.
fn medians<const N: usize>(runs: [(&Repo, &[&str]); N]) -> [f64; N] {
    let mut times = runs.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((repo, command), times) in runs.iter().zip(&mut times) {
            let start = Instant::now();
            let run = repo.command(command[0]).args(&command[1..]).stdout(Stdio::null()).output().unwrap();
            let said = String::from_utf8_lossy(&run.stderr);
            assert!(run.status.success() && !said.contains("every stack is selected"), "{command:?}: {said}");
            times.push(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times.map(|times| times[ROUNDS / 2])
}

fn memory(repo: &Repo, command: &[&str]) -> String {
    let output = repo.command("time").args(["-f", "%M"]).args(command).stdout(Stdio::null()).output();
    let kibibytes = output
        .ok()
        .and_then(|output| String::from_utf8_lossy(&output.stderr).lines().last()?.parse::<u64>().ok());
    kibibytes.map(|kibibytes| format!(", {} MiB", kibibytes / 1024)).unwrap_or_default()
}
