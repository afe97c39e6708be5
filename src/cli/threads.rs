//! The pool of threads that every command runs in.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;
use crate::hcl::eval::Budget;

/// Each thread reserves about 100 MiB of address space, for its stack and for glibc's allocator. With this many,
/// tgpipe starts under `ulimit -v` of 4 GiB however many cores the machine has.
const MAX_THREADS: usize = 16;

/// Starts one thread for each core, or as many as `RAYON_NUM_THREADS` asks for, up to the limit.
pub fn start(environment: &Environment) -> Result<ThreadPool> {
    let asked: Option<NonZeroUsize> =
        environment.get("RAYON_NUM_THREADS").and_then(|count| count.parse().ok());
    let wanted = asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    ThreadPoolBuilder::new()
        .num_threads(wanted.min(MAX_THREADS))
        .stack_size(Budget::STACK_BYTES)
        .build()
        .map_err(|error| {
            ErrorKind::Io.error(format!("cannot start threads: {error}")).help("set RAYON_NUM_THREADS=1")
        })
}
