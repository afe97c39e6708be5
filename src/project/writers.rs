//! Chooses among the stacks that write parameters of one name. In each account and region that is another
//! parameter.

use rustc_hash::FxHashMap;

use crate::project::graph::StackId;
use crate::stack::Stack;
use crate::stack::terraform::AwsPlace;

/// A stack that writes or reads a parameter, and where it does.
#[derive(Clone, Copy)]
pub struct ParameterUser<'a> {
    stack: StackId,
    place: &'a AwsPlace,
    /// Its state's backend and bucket.
    bucket: Option<(&'a str, &'a str)>,
}

/// Something that suggests the same AWS account if two stacks have it in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sign<'a> {
    Account(&'a str),
    LoginAndBucket(&'a str, Option<(&'a str, &'a str)>),
    Login(&'a str),
    Bucket(Option<(&'a str, &'a str)>),
    Nothing,
}

/// The stacks that write one parameter name, indexed so that a reader skips those in other accounts.
#[derive(Default)]
pub struct Writers<'a> {
    all: FxHashMap<Sign<'a>, Vec<ParameterUser<'a>>>,
    of_unknown_account: FxHashMap<Sign<'a>, Vec<ParameterUser<'a>>>,
}

impl<'a> ParameterUser<'a> {
    pub fn new(id: StackId, stack: &'a Stack, place: &'a AwsPlace) -> Self {
        Self {
            stack: id,
            place,
            bucket: stack.code.state.as_ref().map(|state| (state.backend, &*state.bucket)),
        }
    }

    /// The signs that only suggest an account, in three groups from the strongest to the weakest.
    fn hints(&self) -> [Vec<Sign<'a>>; 3] {
        let (login, bucket) = (self.place.login.as_deref(), self.bucket);
        let both = login.map(|login| Sign::LoginAndBucket(login, bucket));
        let either = login.map(Sign::Login).into_iter().chain([Sign::Bucket(bucket)]);
        [Vec::from_iter(both), either.collect(), vec![Sign::Nothing]]
    }
}

impl<'a> Writers<'a> {
    pub fn add(&mut self, writer: ParameterUser<'a>) {
        let account = writer.place.account.as_deref().map(Sign::Account);
        let hints = writer.hints().concat();
        hints.iter().chain(&account).for_each(|sign| self.all.entry(*sign).or_default().push(writer));
        if account.is_none() {
            hints.into_iter().for_each(|sign| self.of_unknown_account.entry(sign).or_default().push(writer));
        }
    }

    /// Whether any other stack among them is not known to write elsewhere.
    pub fn may_serve(&self, reader: ParameterUser<'a>) -> bool {
        let lists = match reader.place.account.as_deref() {
            Some(account) => {
                [self.all.get(&Sign::Account(account)), self.of_unknown_account.get(&Sign::Nothing)]
            }
            None => [self.all.get(&Sign::Nothing), None],
        };
        let mut writers = lists.into_iter().flatten().flatten();
        writers.any(|writer| writer.stack != reader.stack && !writer.place.is_apart_from(reader.place))
    }

    /// The writers whose parameter the reader may get. Only a known account or region rules a writer out. A
    /// hint narrows the rest if some writer shares it.
    pub fn read_by(&self, reader: ParameterUser<'a>) -> Vec<StackId> {
        let with = |filed: &FxHashMap<Sign<'a>, Vec<ParameterUser<'a>>>, sign| {
            let writers = filed.get(&sign).into_iter().flatten().copied();
            Vec::from_iter(writers.filter(|writer| !writer.place.is_apart_from(reader.place)))
        };
        let account = reader.place.account.as_deref();
        let mut found = account.map(|account| with(&self.all, Sign::Account(account))).unwrap_or_default();
        let is_certain =
            |writer: &ParameterUser| writer.place.region.is_some() && reader.place.region.is_some();
        if !found.iter().any(is_certain) {
            let rest = if account.is_some() { &self.of_unknown_account } else { &self.all };
            let own_account = Vec::from_iter(found.iter().flat_map(|writer| writer.hints().concat()));
            for signs in reader.hints() {
                let hinted = Vec::from_iter(signs.iter().flat_map(|sign| with(rest, *sign)));
                if !hinted.is_empty() || signs.iter().any(|sign| own_account.contains(sign)) {
                    found.extend(hinted);
                    break;
                }
            }
        }
        found.iter().map(|writer| writer.stack).collect()
    }
}
