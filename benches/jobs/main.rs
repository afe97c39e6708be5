//! Times jobs with the real AWS provider on moto: `cargo bench --bench jobs`. `docs/performance.md` has the method.
//! It needs the tools of `tests/real`. `OTHER_TGPIPE` names another build, whose jobs then run beside this one's.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout)]

#[path = "../../tests/support/pipeline.rs"]
mod generated;
#[path = "../../tests/support/gitlab.rs"]
mod gitlab_model;
#[path = "../../tests/real/moto.rs"]
mod moto;
#[path = "../../tests/support/player.rs"]
mod player;
#[path = "../../tests/support/repo.rs"]
mod repo;
#[path = "../../tests/support/server.rs"]
mod server;
#[allow(dead_code, reason = "the benchmark uses a part of it")]
#[path = "../../tests/real/tools.rs"]
mod tools;

mod network;

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use generated::Pipeline;
use moto::Moto;
use player::Player;
use repo::{BINARY, Run};
use tools::{Live, Tools};

const ROUNDS: usize = 5;
const LONG_ROUNDS: usize = 3;

fn main() {
    let mut live = Live::new(Tools::Current).with_providers();
    let _moto = Moto::start(&mut live);
    let cache = live.outside("providers");
    fs::create_dir(&cache).unwrap();
    live.env("TF_PLUGIN_CACHE_DIR", tools::text(&cache)).env("TG_NON_INTERACTIVE", "true");
    network::deploy(&live);
    let builds = Vec::from_iter([BINARY.to_owned()].into_iter().chain(env::var("OTHER_TGPIPE")));

    println!("Median CPU time of {ROUNDS} rounds, for this build and then the other");
    report("plan and apply of a dependent", &builds, ROUNDS, |build, round| {
        network::set_subnet(&live, &format!("{build}-{round}"));
        cpu_time(&live, build, "--mode apply", &["plan:subnet-1", "apply:subnet-1"])
    });
    for (name, range) in [("known", network::RANGE), ("unknown", "10.0.0.0/17")] {
        report(&format!("preview on {name} inputs"), &builds, ROUNDS, |build, _| {
            network::set_vpc(&live, name, range);
            let seconds = cpu_time(&live, build, "--filter vpc --filter subnet-1", &["plan:subnet-1"]);
            live.git(&["reset", "-q", "--hard", "HEAD~"]);
            seconds
        });
    }

    println!(
        "Median wall time of {LONG_ROUNDS} rounds on ten stacks, for `tgpipe plan` and then `terragrunt run --all plan`"
    );
    let plans = live.outside("plans").display().to_string();
    let commands = [
        format!("{BINARY} plan --all --jobs 2"),
        format!("terragrunt run --all --parallelism 2 --out-dir {plans} --json-out-dir {plans} -- plan"),
    ];
    network::set_vpc(&live, "unknown", "10.0.0.0/17");
    report("with the VPC replaced", &commands, LONG_ROUNDS, |command, _| {
        let start = Instant::now();
        Run::of(live.command("sh").args(["-c", command])).ok();
        let seconds = start.elapsed().as_secs_f64();
        live.git(&["clean", "-ffdxq"]);
        seconds
    });
}

/// The subjects take turns, so that a change in the machine's load falls on all alike.
fn report(title: &str, subjects: &[String], rounds: usize, measure: impl Fn(&str, usize) -> f64) {
    let mut times = vec![Vec::new(); subjects.len()];
    for round in 0..rounds {
        subjects.iter().zip(&mut times).for_each(|(subject, times)| times.push(measure(subject, round)));
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    let medians = Vec::from_iter(times.iter().map(|times| times[rounds / 2]));
    let ratio = medians.get(1).map(|other| format!(", {:.2} times", medians[0] / other));
    println!("  {title}: {medians:.2?} s{}", ratio.unwrap_or_default());
}

/// Commits, plays the pipeline that a build writes for that commit, and adds up the CPU time of some of its jobs.
fn cpu_time(live: &Live, build: &str, flags: &str, jobs: &[&str]) -> f64 {
    // Release 0.2.0 needs the runner named, and later ones pass over that key.
    let path = format!("export PATH={}:$PATH", Path::new(build).parent().unwrap().display());
    let pipeline = "runner: tgpipe, approval: each, environments: false";
    live.commit();
    live.settings(&format!("pipeline: {{{pipeline}, job: {{before_script: [{path:?}]}}}}"));
    let mut generate = live.command(build);
    let text = Run::of(generate.args(["generate", "--base", "HEAD~"]).args(flags.split(' '))).ok().stdout;
    // The settings go in a commit of their own, so that they are no part of the change.
    live.commit();
    let starts = RefCell::new(Vec::new());
    let player =
        Player::new(live).meddling(|job, _| starts.borrow_mut().push((job.to_owned(), children_cpu())));
    player.play_generated(&Pipeline::parent(&text)).passed();
    live.git(&["reset", "-q", "--hard", "HEAD~"]);
    starts.borrow_mut().push((String::new(), children_cpu()));
    let starts = starts.take();
    let wanted = Vec::from_iter(starts.windows(2).filter(|pair| jobs.contains(&&*pair[0].0)));
    assert_eq!(wanted.len(), jobs.len());
    wanted.iter().map(|pair| pair[1].1 - pair[0].1).sum()
}

/// The seconds of user and system time of every finished child process and its children. moto has not finished.
fn children_cpu() -> f64 {
    let status = fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = status.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}
