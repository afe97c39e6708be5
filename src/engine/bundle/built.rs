//! The files that planning builds, such as an `archive_file`. A saved plan names them and does not hold them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::needed::{self, HookTexts, Names};
use super::watch::{self, FileWatch, Listing, Listings, change_time};
use super::{Bundle, SaveRequest};
use crate::diagnostic::{Diagnostic, Result, cannot, printable};
use crate::engine::code::WorkingCode;
use crate::engine::places::{DOWNLOAD_MARK, Places};
use crate::engine::{MadePlan, Terragrunt};
use crate::stack::terragrunt::Hook;

const NAMED_WHEN_TOO_LARGE: usize = 5;
const LARGEST_LOGIN: u64 = 64 << 10;

/// What the apply has to know about the files, apart from the archives that hold them.
#[derive(Default, Serialize, Deserialize)]
pub struct BuiltFiles {
    /// These travel, but give way to a file of the same name that the apply's hooks write.
    yielding: BTreeSet<Place>,
    /// These do not travel, and replaced a committed file. The apply must not use that one.
    left_behind: BTreeSet<Place>,
}

/// A file, by the archive that it belongs to and its path in there.
type Place = (Root, PathBuf);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Root {
    Checkout,
    WorkingCopy,
}

/// The files that were written during a plan, by their absolute paths.
struct Choice {
    /// The plan has their content, or a digest of it.
    exact: BTreeSet<PathBuf>,
    yielding: BTreeSet<PathBuf>,
    left_behind: BTreeSet<PathBuf>,
}

impl BuiltFiles {
    pub(super) fn pack<'c>(
        terragrunt: &Terragrunt,
        plan: &MadePlan,
        code: &dyn Fn() -> &'c WorkingCode,
        watch: &FileWatch,
        request: &SaveRequest,
        max_bytes: u64,
    ) -> Result<Self> {
        let places = &plan.engine.places;
        let Choice { exact, yielding, left_behind } = Choice::new(terragrunt, plan, code, &watch.listings());
        let files = exact.iter().chain(&yielding).filter(|file| !is_login(file, request.tokens));
        let files: Vec<_> = files.filter_map(|file| Some((file, places.place_of(file)?))).collect();
        require_room(&files, max_bytes)?;
        for root in [Root::Checkout, Root::WorkingCopy] {
            let inside =
                files.iter().filter(|(_, place)| place.0 == root).map(|(file, place)| (*file, &place.1));
            write_archive(&request.bundle.archive(root), inside)
                .map_err(cannot("save the files that the plan built"))?;
        }
        let placed =
            |files: &BTreeSet<PathBuf>| files.iter().filter_map(|file| places.place_of(file)).collect();
        Ok(Self { yielding: placed(&yielding), left_behind: placed(&left_behind) })
    }
}

impl Choice {
    fn new<'c>(
        terragrunt: &Terragrunt,
        plan: &MadePlan,
        code: &dyn Fn() -> &'c WorkingCode,
        Listings { start, ready, engine_start, engine_end }: &Listings,
    ) -> Self {
        let (places, execution) = (&plan.engine.places, &terragrunt.execution);
        let (ready, now) = (ready.as_ref().unwrap_or(start), watch::list(places));
        let differs =
            |file: &PathBuf, later: &Listing, earlier: &Listing| later.get(file) != earlier.get(file);
        let (written, untouched): (Listing, Listing) =
            now.clone().into_iter().partition(|(file, _)| differs(file, &now, ready));
        let hooks =
            |is_wanted: &dyn Fn(&Hook) -> bool| HookTexts::of(terragrunt, &places.directory, is_wanted);
        let names = std::cell::LazyCell::new(|| Names::in_plan(plan, code(), &untouched, &hooks(&|_| true)));
        let is_in_copy = |file: &Path| places.copy.as_ref().is_some_and(|copy| file.starts_with(copy));
        let is_named = |file: &PathBuf| {
            names.lead_to(file, if is_in_copy(file) { &places.directory } else { &terragrunt.directory })
        };

        // A `run_cmd` or a hook for `init` builds its files again in the apply job, but perhaps not the same ones.
        let original = |file: &PathBuf| {
            file.strip_prefix(&places.directory).map_or(file.clone(), |it| terragrunt.directory.join(it))
        };
        let downloaded_at = places.copy.as_ref().and_then(|copy| fs::metadata(copy.join(DOWNLOAD_MARK)).ok());
        let is_early = |file: &&PathBuf| match &downloaded_at {
            _ if file.starts_with(&plan.engine.data_directory) => false,
            Some(mark)
                if !ready.contains_key(&original(file))
                    || !file.starts_with(&places.directory) && is_in_copy(file) =>
            {
                ready[*file] > change_time(mark)
            }
            _ => differs(&original(file), ready, start),
        };
        let early = untouched.keys().filter(is_early).filter(|file| is_named(file));
        let exact = needed::in_changes(plan, &Vec::from_iter(written.keys().chain(early)));

        let precedes_apply = |hook: &Hook| &*hook.kind == "before_hook" && hook.surely_runs_for("apply");
        let is_only_for_plan = |hook: &Hook| hook.may_run_for("plan") && !precedes_apply(hook);
        let (for_apply, only_for_plan) = (hooks(&precedes_apply), hooks(&is_only_for_plan));
        let for_both = hooks(&|hook| precedes_apply(hook) && hook.may_run_for("plan"));
        let branches = for_both.ask_for_the_command();
        let are_the_same = !branches && execution.is_known && !execution.hooks.iter().any(is_only_for_plan);
        let is_written_again = |file: &Path| {
            are_the_same
                || !branches && (for_apply.write(file) || for_both.name(file) && !only_for_plan.name(file))
        };
        let is_needed = |file: &&PathBuf| {
            differs(file, engine_end, engine_start)
                || !is_written_again(file)
                    && (ready.contains_key(*file) || is_named(file) || for_apply.name(file))
        };
        let yielding: BTreeSet<_> =
            written.keys().filter(|file| !exact.contains(file)).filter(is_needed).cloned().collect();

        let replaced =
            engine_end.keys().filter(|file| ready.contains_key(*file) && differs(file, engine_end, ready));
        let left_behind =
            replaced.filter(|file| !exact.contains(file) && !yielding.contains(*file) && is_named(file));
        Self {
            left_behind: left_behind.cloned().collect(),
            exact: exact.into_iter().cloned().collect(),
            yielding,
        }
    }
}

impl Places {
    fn root(&self, root: Root) -> Option<&Path> {
        if root == Root::Checkout { Some(&self.checkout) } else { self.copy.as_deref() }
    }

    fn place_of(&self, file: &Path) -> Option<Place> {
        let below = |root| Some((root, file.strip_prefix(self.root(root)?).ok()?.to_owned()));
        below(Root::WorkingCopy).or_else(|| below(Root::Checkout))
    }
}

impl Bundle {
    fn archive(&self, root: Root) -> PathBuf {
        self.0.join(if root == Root::Checkout { "checkout.tar" } else { "copy.tar" })
    }

    /// Replaces any file of the same name, and writes nowhere but in the checkout and the working copy.
    pub(in crate::engine) fn unpack(
        &self,
        built: &BuiltFiles,
        places: &Places,
        watch: &FileWatch,
    ) -> Result<()> {
        let listings = watch.listings();
        // `None` if it cannot be told, or there is no such file.
        let is_rewritten = |(root, name): &Place| {
            let file = places.root(*root)?.join(name);
            Some(
                listings.ready.as_ref()?.get(&file) != Some(&change_time(&fs::symlink_metadata(&file).ok()?)),
            )
        };
        if let Some((_, name)) = built.left_behind.iter().find(|place| is_rewritten(place) == Some(false)) {
            let name = printable(&name.to_string_lossy());
            return Err(Diagnostic::error(format!(
                "the plan job replaced {name}, and this job has the committed file"
            ))
            .help("delete that file from the repository, and have a hook write it for the apply too"));
        }
        let unpack = |root: Root, directory: &Path| {
            for entry in tar::Archive::new(BufReader::new(File::open(self.archive(root))?)).entries()? {
                let mut entry = entry?;
                let place = (root, entry.path()?.into_owned());
                if !built.yielding.contains(&place) || is_rewritten(&place) != Some(true) {
                    entry.unpack_in(directory)?;
                }
            }
            Ok::<_, io::Error>(())
        };
        let mut roots =
            [Root::Checkout, Root::WorkingCopy].into_iter().filter_map(|it| Some((it, places.root(it)?)));
        roots
            .try_for_each(|(root, directory)| unpack(root, directory))
            .map_err(cannot("put back the files that the plan built"))
    }
}

/// A file with one of the job's tokens is dead by the apply, and would replace that job's own.
fn is_login(file: &Path, tokens: &[(String, String)]) -> bool {
    let is_small = fs::symlink_metadata(file).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_LOGIN);
    let content = is_small.then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    tokens.iter().any(|(_, token)| memchr::memmem::find(&content, token.as_bytes()).is_some())
}

fn require_room(files: &[(&PathBuf, Place)], max_bytes: u64) -> Result<()> {
    let size = |file: &Path| fs::symlink_metadata(file).map_or(0, |metadata| metadata.len());
    let mut sizes: Vec<_> = files.iter().map(|(file, (_, name))| (size(file), name)).collect();
    let total: u64 = sizes.iter().map(|(bytes, _)| bytes).sum();
    if total <= max_bytes {
        return Ok(());
    }
    sizes.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    let largest = sizes.iter().take(NAMED_WHEN_TOO_LARGE);
    let largest = largest
        .map(|(bytes, name)| format!("\n  {:>6} MiB  {}", bytes >> 20, printable(&name.to_string_lossy())));
    let message = format!(
        "planning built {} MiB of files, and at most {} MiB may travel to the apply. The largest:{}",
        total >> 20,
        max_bytes >> 20,
        String::from_iter(largest)
    );
    Err(Diagnostic::error(message)
        .help("build what the apply does not need outside the checkout, or upload it in an earlier job"))
}

fn write_archive<'a>(
    archive: &Path,
    files: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>,
) -> io::Result<()> {
    let mut builder = tar::Builder::new(BufWriter::new(File::create(archive)?));
    builder.follow_symlinks(false);
    for (file, name) in files {
        builder.append_path_with_name(file, name)?;
    }
    builder.into_inner()?.flush()
}
