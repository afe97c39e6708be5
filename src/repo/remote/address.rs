//! Parses a `source` as Terragrunt's and Terraform's downloader does, and refuses one that is not safe to pass to
//! git.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::MOUNT_PREFIX;

/// The hosts whose addresses mean git even without `git::`. The first two segments of the path name the repository.
const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];
const ARCHIVES: [&str; 10] = [".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst", ".tzst"];
/// The usual first words of a branch's name, as in `release/1.2`.
const BRANCH_PREFIXES: [&str; 7] = ["release", "feature", "hotfix", "fix", "stable", "support", "renovate"];
/// The characters that are escaped in a mount point's segments, so that only its last segment has an `@`.
const ESCAPED_IN_MOUNT: &AsciiSet = &CONTROLS.add(b'@').add(b'/');

/// The kind of block that contains a `source`. The same text can mean different things in each.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceOf {
    /// Terragrunt's `terraform` block.
    Module,
    /// A `module` block, which the engine downloads. To the engine, `gitlab.com/a/b/c` is a registry address.
    Call,
    /// A `unit` or a `stack` block, for which Terragrunt tries git on any web address.
    Member,
}

/// A directory in another repository.
pub struct GitSource {
    pub address: GitAddress,
    pub subdirectory: RepoPath,
}

/// A repository and a ref. Deliberately not `Debug`: only `Display` leaves out its credentials.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitAddress {
    pub(super) scheme: &'static str,
    /// The user and the password, which come before the `@`.
    pub(super) user: Option<String>,
    /// The host with its port, in lower case. It is empty for a file.
    pub(super) authority: String,
    /// The repository's path, which starts with a slash.
    path: String,
    /// The ref; `None` for the default branch.
    pub(super) reference: Option<String>,
}

/// The parts of `GETTER::LOCATION//SUBDIRECTORY?QUERY`.
pub struct WrittenSource<'a> {
    getter: Option<&'a str>,
    location: &'a str,
    /// Everything before the subdirectory.
    pub repository: &'a str,
    pub subdirectory: &'a str,
    query: &'a str,
}

impl<'a> WrittenSource<'a> {
    pub fn split(text: &'a str) -> Self {
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let after_scheme = text.find("://").map_or(0, |colon| colon + "://".len());
        let (repository, subdirectory) = match text[after_scheme..].find("//") {
            Some(slashes) => (&text[..after_scheme + slashes], &text[after_scheme + slashes + 2..]),
            None => (text, ""),
        };
        let forced = repository.split_once("::").filter(|(name, _)| name.chars().all(char::is_alphanumeric));
        let location = forced.map_or(repository, |(_, location)| location);
        Self { getter: forced.map(|(name, _)| name), location, repository, subdirectory, query }
    }

    /// A parameter of the query, unless it is empty.
    fn parameter(&self, name: &str) -> Option<String> {
        let value = self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        (!value.is_empty()).then(|| percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    /// Whether the source is of a kind that has versions, and names none.
    pub fn is_unpinned(&self, of: SourceOf) -> bool {
        let pins: &[&str] = match self.location.split_once("://") {
            _ if self.is_git(of) => &["ref"],
            Some(("tfr", _)) => &["version"],
            Some(("oci", _)) => &["tag", "digest"],
            _ => return false,
        };
        pins.iter().all(|name| self.parameter(name).is_none())
    }

    /// Whether the source's code can change with no commit here, because it names neither a version nor a commit. A
    /// `module` block's registry address has its version in a separate argument, which the caller checks.
    pub fn may_move(&self, of: SourceOf) -> bool {
        if self.is_git(of) {
            let is_branch = |name: &str| {
                name.split(['/', '-']).next().is_some_and(|first| BRANCH_PREFIXES.contains(&first))
            };
            return !self.parameter("ref").is_some_and(|name| names_a_version(&name) && !is_branch(&name));
        }
        let path = self.location.split_once("://").map_or(self.location, |(_, rest)| rest);
        let path = path.split_once('/').map_or("", |(_, path)| path);
        let is_pinned =
            names_a_version(ARCHIVES.iter().rev().fold(path, |rest, ending| rest.trim_end_matches(ending)))
                || names_a_version(self.query);
        self.is_unpinned(of) || !is_pinned && (of != SourceOf::Call || !is_registry_address(self.repository))
    }

    pub fn is_git(&self, of: SourceOf) -> bool {
        let location = self.location;
        let is_on_forge = |rest: &str| {
            let authority = rest.split('/').next().unwrap_or("");
            FORGES.contains(&authority.rsplit('@').next().unwrap_or(""))
        };
        let is_archive =
            self.parameter("archive").is_some() || ARCHIVES.iter().any(|ending| location.ends_with(ending));
        match (self.getter, location.split_once("://")) {
            (Some(getter), _) => getter == "git",
            (None, Some(("ssh" | "git", _))) => true,
            _ if is_archive => false,
            (None, Some(("https" | "http", rest))) => of == SourceOf::Member || is_on_forge(rest),
            (None, Some(_)) => false,
            (None, None) if of == SourceOf::Call && location.starts_with("gitlab.com/") => false,
            (None, None) => location.starts_with("git@") || is_on_forge(location),
        }
    }

    /// Parses a source for which [`Self::is_git`] is true. The error says why it is not fetched, and quotes
    /// nothing.
    pub fn to_git(&self) -> Result<GitSource, &'static str> {
        let (url, below) = self.url().ok_or(UNKNOWN_SCHEME)?;
        let address = GitAddress::parse(&url, self.parameter("ref"))?;
        let subdirectory = RepoPath::new(&format!("{below}/{}", self.subdirectory));
        Ok(GitSource { address, subdirectory: subdirectory.ok_or("its subdirectory leaves its repository")? })
    }

    /// The location with any shorthand written out, and the segments of a shorthand that follow the repository.
    fn url(&self) -> Option<(String, &'a str)> {
        let location = self.location;
        if location.contains("://") {
            return Some((location.to_owned(), ""));
        }
        if location.starts_with('/') {
            return Some((format!("file://{location}"), ""));
        }
        if let Some((login, path)) = location.split_once(':').filter(|(login, _)| login.contains('@')) {
            return Some((format!("ssh://{login}/{}", path.trim_start_matches('/')), ""));
        }
        let mut segments = location.splitn(4, '/');
        let (host, owner, name) = (segments.next()?, segments.next()?, segments.next()?);
        let url = format!("https://{host}/{owner}/{}.git", name.trim_end_matches(".git"));
        FORGES.contains(&host).then(|| (url, segments.next().unwrap_or("")))
    }
}

const UNKNOWN_SCHEME: &str = "only `https`, `ssh` and `file` addresses are fetched";

impl GitAddress {
    fn parse(url: &str, reference: Option<String>) -> Result<Self, &'static str> {
        let (scheme, rest) = url.split_once("://").ok_or(UNKNOWN_SCHEME)?;
        let scheme = ["https", "ssh", "file", "http"].into_iter().find(|known| *known == scheme);
        let scheme = scheme.ok_or(UNKNOWN_SCHEME)?;
        let (login, path) = rest.split_at(rest.find('/').ok_or("its address names no repository")?);
        let (user, authority) = login.rsplit_once('@').map_or((None, login), |(user, at)| (Some(user), at));
        // Git and its helpers must see the host that is seen here, and never an option.
        let is_plain = |part: &str| !part.contains(|next: char| next.is_control() || "#\\".contains(next));
        let is_host = authority.chars().all(|next| next.is_ascii_alphanumeric() || "-._:[]".contains(next))
            && !authority.trim_start_matches('[').starts_with('-')
            && (authority.is_empty() == (scheme == "file"));
        let is_user = |user: &str| {
            let decoded = percent_decode_str(user).decode_utf8_lossy();
            let is_login = !decoded.starts_with('-') && !decoded.contains(['/', '[', '@']);
            is_plain(user) && !user.contains('@') && (scheme != "ssh" || is_login)
        };
        if !is_host || !user.is_none_or(is_user) || !is_plain(path) {
            return Err("its address is malformed");
        }
        if !reference.as_deref().is_none_or(is_reference) {
            return Err("its `ref` is not the name of a branch, a tag or a commit");
        }
        let (user, path) = (user.map(str::to_owned), path.trim_end_matches('/').to_owned());
        Ok(Self { scheme, user, authority: authority.to_ascii_lowercase(), path, reference })
    }

    /// The repository's URL, with its credentials.
    pub(super) fn url(&self) -> String {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        format!("{}://{user}{}{}", self.scheme, self.authority, self.path)
    }

    pub(super) fn repository(&self) -> String {
        format!("{}://{}{}", self.scheme, self.authority, self.path)
    }

    pub(super) fn host(&self) -> &str {
        let before_port = self.authority.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        before_port.map_or(&self.authority, |(host, _)| host)
    }

    /// The path at which the fetched files appear among the repository's, as in
    /// `git::https:/example.com/modules.git@v1`.
    pub(super) fn mount_point(&self) -> RepoPath {
        let escape = |name: &str| utf8_percent_encode(name, ESCAPED_IN_MOUNT).to_string();
        let repository = self.repository();
        let names = repository.split('/').filter(|name| !name.is_empty()).map(|name| match name {
            "." | ".." => name.replace('.', "%2E"),
            name => escape(name),
        });
        let reference = escape(self.reference.as_deref().unwrap_or("HEAD"));
        RepoPath::root().child(&format!("{MOUNT_PREFIX}{}@{reference}", Vec::from_iter(names).join("/")))
    }
}

/// Whether a `module` block's source is `NAMESPACE/NAME/PROVIDER`, with or without a host before it.
pub fn is_registry_address(source: &str) -> bool {
    let written = WrittenSource::split(source);
    !written.repository.starts_with(['.', '/'])
        && !source.contains([':', '?', HOLE])
        && matches!(written.repository.split('/').count(), 3 | 4)
        && !written.is_git(SourceOf::Call)
}

/// Whether some word of a text is a version such as `v2` or `1.4`, a commit's id or a checksum.
fn names_a_version(text: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_version = |word: &str| {
        let numbers = word.strip_prefix('v');
        (numbers.is_some() || word.contains('.')) && numbers.unwrap_or(word).split('.').all(is_number)
    };
    text.split(['/', '=', '&', ':'])
        .any(|part| is_commit_id(part) || part.split(['-', '_', '+', '@']).any(is_version))
}

/// Whether a ref is a commit's id, whole or abbreviated.
pub(super) fn is_commit_id(name: &str) -> bool {
    name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether a name is a plain ref, and neither an option nor a refspec.
fn is_reference(name: &str) -> bool {
    !name.starts_with(['-', '+'])
        && !name.contains(|next: char| next.is_control() || " :*?[^~\\".contains(next))
        && !["..", "@{", "//"].iter().any(|mark| name.contains(mark))
}

impl fmt::Display for GitAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.repository())?;
        self.reference.as_ref().map_or(Ok(()), |reference| write!(formatter, " at `{reference}`"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn read(text: &str, of: SourceOf) -> Option<Result<GitSource, &'static str>> {
        let written = WrittenSource::split(text);
        written.is_git(of).then(|| written.to_git())
    }

    #[test]
    fn each_form_gives_its_repository_its_ref_and_its_subdirectory() {
        for (text, expected) in [
            ("git::https://h.test/a/b/c.git//m/x?ref=v1&depth=1", "https://h.test/a/b/c.git at `v1` m/x"),
            ("git::https://u:p@H.test:8443/c?sshkey=k&ref=a%2Fb", "https://h.test:8443/c at `a/b` ."),
            ("github.com/o/r/m//x?ref=", "https://github.com/o/r.git m/x"),
            ("git::gitlab.com/o/r.git//m", "https://gitlab.com/o/r.git m"),
            ("https://bitbucket.org/o/r//m", "https://bitbucket.org/o/r m"),
            ("git@h.test:o/r.git//m/../x", "ssh://h.test/o/r.git x"),
            ("git::git@h.test:o/r.git", "ssh://h.test/o/r.git ."),
            ("ssh://git@[::1]:22/r//m", "ssh://[::1]:22/r m"),
            ("git::file:///srv/r//m", "file:///srv/r m"),
            ("git::/srv/r///m", "file:///srv/r m"),
        ] {
            let source = read(text, SourceOf::Module).unwrap().unwrap();
            assert_eq!(format!("{} {}", source.address, source.subdirectory), expected);
        }
    }

    #[test]
    fn other_downloads_are_not_git() {
        let others = "tfr:///a/b/c s3::https://h.test/m hg::https://h.test/m oci://h.test/m cas::sha1:0 a/b/aws \
                      ../m https://h.test/m.zip https://github.com/o/r?archive=zip ext::sh file:///srv/m";
        others.split(' ').for_each(|text| assert!(read(text, SourceOf::Member).is_none(), "{text}"));
        assert!(read("https://h.test/r//m", SourceOf::Module).is_none());
        assert!(read("https://h.test/r//m", SourceOf::Member).is_some());
        assert!(read("gitlab.com/acme/network/aws", SourceOf::Call).is_none());
    }

    proptest! {
        #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_accepted_is_no_option_and_shows_no_password(
            start in select(&["git::https://", "git::ssh://", "git@", "git::", "git::file://", "github.com/"][..]),
            login in select(&["", "me:SECRET@", "-o@"][..]),
            pieces in prop::collection::vec(select(Vec::from_iter("h.test h.test/r - / // .. : :: ?ref= & é \n # [ ext %2D +".split(' '))), 0..7),
        ) {
            let login = if start.ends_with("://") { login } else { "" };
            if let Some(Ok(GitSource { address, .. })) = read(&[start, login, &pieces.concat()].concat(), SourceOf::Member) {
                let (mount, reference) = (address.mount_point(), address.reference.clone().unwrap_or_default());
                prop_assert!(!address.host().starts_with('-') && !address.url().starts_with("ssh://-"));
                prop_assert!(!reference.starts_with(['-', '+']) && !reference.contains(':'));
                prop_assert!(!address.to_string().contains("SECRET") && !mount.as_str().contains("SECRET"));
                prop_assert_eq!(RepoPath::new(mount.as_str()), Some(mount.clone()));
                prop_assert!(mount.name().contains('@') && mount.as_str().matches('@').count() == 1);
            }
        }
    }
}
