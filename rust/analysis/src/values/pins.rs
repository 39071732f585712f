//! The storages that must keep their type, each with the reason.

use super::constraints::find_fixed_type_cause;
use super::layout::find_layout_dependency;
use super::plan::{Follow, Request};
use super::sinks::Sink;
use super::storage::Storage;
use super::uses::{Usage, classify_use};
use crate::Unknown;
use cudaxform_facts::NodeFlag;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub struct Pins<'a, 'p> {
    request: &'a Request<'a, 'p>,
    /// Each examined storage.
    reasons: FxHashMap<Storage<'p>, Option<Unknown>>,
}

impl<'a, 'p> Pins<'a, 'p> {
    pub fn new(request: &'a Request<'a, 'p>) -> Self {
        Pins { request, reasons: FxHashMap::default() }
    }

    /// Why `storage` cannot have the new type. For indices, that includes what its value reaches,
    /// so that one truncation refuses only the products that flow into it.
    pub fn find(&mut self, storage: Storage<'p>) -> Option<Unknown> {
        if !self.reasons.contains_key(&storage) {
            self.examine_reachable(storage);
        }
        self.reasons[&storage].clone()
    }

    fn examine_reachable(&mut self, start: Storage<'p>) {
        let mut predecessors = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        predecessors.insert(start, Vec::new());
        let (mut pinned, mut next) = (Vec::new(), 0);
        while let Some((&storage, _)) = predecessors.get_index(next) {
            next += 1;
            if !self.reasons.contains_key(&storage) {
                let successors = self.find_successors(storage);
                self.reasons.insert(storage, successors.as_ref().err().cloned());
                for successor in successors.unwrap_or_default() {
                    predecessors.entry(successor).or_default().push(storage);
                }
            }
            pinned.extend(self.reasons[&storage].is_some().then_some(storage));
        }
        while let Some(storage) = pinned.pop() {
            for &predecessor in &predecessors[&storage] {
                if self.reasons[&predecessor].is_none() {
                    self.reasons.insert(predecessor, self.reasons[&storage].clone());
                    pinned.push(predecessor);
                }
            }
        }
    }

    /// The storages that would have to change with `storage`, or why it cannot change itself.
    fn find_successors(&self, storage: Storage<'p>) -> Result<Vec<Storage<'p>>, Unknown> {
        let is_generic = storage.get_type().is_some_and(|ty| ty.is_dependent());
        if !is_generic {
            self.check_declaration(storage)?;
        }
        let mut successors = Vec::new();
        for reference in storage.find_references() {
            if is_generic && !self.request.is_narrow(reference.ty()) {
                continue;
            }
            if reference.is(NodeFlag::Unaddressable) {
                return Err(Unknown::new(reference, "this is a bit-field or a packed field"));
            }
            let usage = classify_use(reference)?;
            if self.request.follow != Follow::Indices {
                continue;
            }
            if let Usage::Aliased(aliases) = usage {
                let is_parameter = |it: &Storage<'p>| matches!(it, Storage::Parameter(..));
                successors.extend(aliases.into_iter().filter(is_parameter));
            }
            for sink in self.request.find_sinks(reference) {
                match sink {
                    Sink::Deduced(it) | Sink::Follower(it) | Sink::Generic(it) => {
                        successors.push(it)
                    }
                    Sink::Truncation(unknown) => return Err(unknown),
                }
            }
        }
        Ok(successors)
    }

    fn check_declaration(&self, storage: Storage<'p>) -> Result<(), Unknown> {
        let Some(&declaration) = storage.get_declarations().first() else { return Ok(()) };
        let cause = find_fixed_type_cause(storage).or_else(|| {
            (!(self.request.is_editable)(storage))
                .then_some("it is excluded or ignored, or files that are not in view may use it")
        });
        let name = declaration.word();
        let unknown = cause.map(|cause| {
            let reason =
                format!("`{name}` would truncate the value, and must keep its type: {cause}");
            Unknown::new(declaration, reason)
        });
        unknown.or_else(|| find_layout_dependency(storage)).map_or(Ok(()), Err)
    }
}
