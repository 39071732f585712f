//! Compares the parse of a rewrite's result with the parse of the original, one unit at a time.
//!
//! Outside new text, each name must bind to the same entity, each expression keep its type, value
//! and parent, and each conditional directive select the same branch. Any difference that no change
//! declares, and any new error, rejects the changes that may have caused it.

mod bindings;
mod branches;
mod comparison;
mod conditions;
mod conversions;
mod device_calls;
mod edits;
mod errors;
mod fixes;
mod libraries;
mod nesting;
mod recursion;
mod tokens;
mod trees;
mod unused;
mod values;

pub use crate::change::Rejection;
pub use device_calls::{DeviceCall, is_device_callable};
pub use errors::{NewError, find_library_errors};

use crate::outcome::Outcome;
use crate::source_map::RegionKind;
use comparison::{Comparison, Fault, UnitContext};
use cudaxform_facts::{Kind, Node, NodeFlag, Parse, Program};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tokens::TokenId;
use trees::{NodeTable, TreePair, identify_node};

/// The own token of a root, and a hash of its name if it is an instance.
type RootKey = (TokenId, u64);

/// Which of the two programs a node is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Version {
    Old,
    New,
}

pub struct Verifier<'p> {
    comparison: Comparison<'p>,
    /// Units share most trees, so these three are remembered by root.
    root_keys: FxHashMap<(Version, Node<'p>), Option<RootKey>>,
    library_calls: FxHashMap<(Version, Node<'p>), Vec<u64>>,
    /// For each pair that has been compared, whether it retypes something that a library might use.
    compared_trees: FxHashMap<(Node<'p>, Vec<Node<'p>>, bool), bool>,
    searched_trees: FxHashSet<(Node<'p>, bool, bool)>,
    /// Built when a splice comes from another declaration.
    all_old_nodes: Option<NodeTable<'p>>,
    /// By change, the first obstacle.
    rejections: BTreeMap<usize, Rejection>,
    /// A fault rejects every change in its unit, which bounds the rounds of verification.
    pub rejects_whole_units: bool,
}

impl<'p> Verifier<'p> {
    /// `result` holds parses of the text that `outcome` makes of `original`.
    pub fn new(original: &'p Program, result: &'p Program, outcome: &'p Outcome) -> Verifier<'p> {
        let (root_keys, library_calls, compared_trees, searched_trees, all_old_nodes, rejections) =
            Default::default();
        let comparison = Comparison::new(original, result, outcome);
        Verifier {
            comparison,
            root_keys,
            library_calls,
            compared_trees,
            searched_trees,
            all_old_nodes,
            rejections,
            rejects_whole_units: false,
        }
    }

    pub fn into_rejections(self) -> Vec<Rejection> {
        self.rejections.into_values().collect()
    }

    /// Rejects the causes of `errors`, which the result has in the unit whose first parse is `old`.
    pub fn reject_errors(&mut self, old: &'p Parse, errors: &[NewError]) {
        if !errors.is_empty() {
            let faults = self.comparison.blame_errors(old, errors);
            self.reject(old, faults);
        }
    }

    /// Rejects the causes of the errors that `new` has and `baseline` lacks, in system headers too.
    /// `baseline` is a parse of the original text with the same options as `new`.
    pub fn check_all_errors(
        &mut self,
        old: &'p Parse,
        baseline: (&'p Program, &'p Parse),
        new: &'p Parse,
    ) {
        let result = self.comparison.result;
        let mut errors = self.comparison.find_project_errors(baseline, new);
        errors.extend(find_library_errors((result, new), baseline).map(|error| {
            let header = result.source(error.position.file).path.file_name().unwrap_or_default();
            let context = if error.is_instantiated { "instantiated" } else { "included" };
            let message = format!("{} (in {header}, {context} from here)", error.message);
            NewError { position: error.origin, message }
        }));
        self.reject_errors(old, &errors);
    }

    /// Compares two parses of one unit. Returns whether the result must be parsed again with the
    /// bodies of library templates, to find the errors in new instances of those.
    pub fn compare_unit(&mut self, old: &'p Parse, new: &'p Parse) -> bool {
        let Comparison { original, result, .. } = self.comparison;
        let errors = self.comparison.find_project_errors((original, old), new);
        if !errors.is_empty() || old.failed || new.failed {
            self.reject_errors(old, &errors);
            return false;
        }
        let mut faults = Vec::new();
        let dropped_ranges = self.comparison.check_branches(old, new, &mut faults);
        // Code that a rule repairs gets its real types in place of those of error recovery.
        let may_retype = self.comparison.edits.may_retype(old)
            || new.errors.len() < old.errors.len()
            || !dropped_ranges.is_empty();
        let unit = UnitContext { old, may_retype, dropped_ranges };
        let mut old_roots = FxHashMap::<_, Vec<_>>::default();
        for root in original.get_roots(old) {
            old_roots.entry(self.get_root_key(Version::Old, root)).or_default().push(root);
        }
        let mut retypes_interface = false;
        for root in result.get_roots(new).filter(|root| root.kind() != Kind::Include) {
            let key = self.get_root_key(Version::New, root);
            let counterparts = old_roots.get(&key).filter(|_| key.is_some()).cloned();
            let key = (root, counterparts.unwrap_or_default(), may_retype);
            retypes_interface |= match self.compared_trees.get(&key) {
                Some(&known) => known,
                None => {
                    let retypes = self.compare_tree(&unit, root, &key.1, &mut faults);
                    *self.compared_trees.entry(key).or_insert(retypes)
                }
            };
        }
        if !may_retype {
            faults.extend(self.comparison.find_lost_launch(old, new));
        }
        faults.extend(self.comparison.find_flipped_instance(&unit, new));
        let is_faultless = faults.is_empty();
        self.reject(old, faults);
        let old_calls = self.collect_library_calls(Version::Old, original.get_roots(old));
        let new_calls = self.collect_library_calls(Version::New, result.get_roots(new));
        is_faultless
            && !new_calls.is_empty()
            && (retypes_interface || !new_calls.is_subset(&old_calls))
    }

    /// Rejects the changes that leave a declaration of one of `kinds` unused.
    pub fn check_unused(&mut self, old: &'p Parse, new: &'p Parse, kinds: &[Kind]) {
        if !kinds.is_empty() && new.errors.is_empty() {
            let faults = self.comparison.find_unused_declarations(old, new, kinds);
            self.reject(old, faults);
        }
    }

    /// The calls in the new text of `new` that may not be callable from the code that holds
    /// them. A tree that an earlier unit had is not searched again.
    pub fn find_device_calls(
        &mut self,
        old: &Parse,
        new: &'p Parse,
        is_device_parse: bool,
        is_constexpr_relaxed: bool,
    ) -> Vec<DeviceCall> {
        let roots =
            self.comparison.result.get_roots(new).filter(|root| root.children().next().is_some());
        let roots = roots.filter(|&root| {
            self.searched_trees.insert((root, is_device_parse, is_constexpr_relaxed))
        });
        roots
            .flat_map(|root| {
                self.comparison.find_device_calls(old, root, is_device_parse, is_constexpr_relaxed)
            })
            .collect()
    }

    pub fn reject_device_call(&mut self, old: &Parse, call: DeviceCall) {
        self.reject(old, vec![call.fault]);
    }

    fn get_root_key(&mut self, version: Version, root: Node<'p>) -> Option<RootKey> {
        let Comparison { old_tokens, new_tokens, edits, .. } = &mut self.comparison;
        let tracer = if version == Version::Old { old_tokens } else { new_tokens };
        *self.root_keys.entry((version, root)).or_insert_with(|| {
            let instance =
                root.is(NodeFlag::Instance).then(|| edits.hash_printed(root.value_text()));
            Some((identify_node(tracer, root)?, instance.unwrap_or(0)))
        })
    }

    fn collect_library_calls(
        &mut self,
        version: Version,
        roots: impl Iterator<Item = Node<'p>>,
    ) -> FxHashSet<u64> {
        let mut calls = FxHashSet::default();
        for root in roots.filter(|root| root.children().next().is_some()) {
            let hash = || libraries::hash_library_calls(&self.comparison.edits, root);
            calls.extend(self.library_calls.entry((version, root)).or_insert_with(hash).iter());
        }
        calls
    }

    /// Returns whether the tree retypes something that a library template might use.
    fn compare_tree(
        &mut self,
        unit: &UnitContext<'p>,
        root: Node<'p>,
        old_roots: &[Node<'p>],
        faults: &mut Vec<Fault>,
    ) -> bool {
        // A new instance follows from a difference in the code that uses it, which is compared.
        if root.is(NodeFlag::Instance) && old_roots.is_empty() {
            return false;
        }
        let comparison = &mut self.comparison;
        let pair = TreePair::new(comparison, root, old_roots);
        for node in root.subtree().filter(|&node| bindings::is_binding(node)) {
            let Some(own) = pair.get_provenance(node).filter(|own| own.id.is_some()) else {
                continue;
            };
            let counterparts = pair.find_counterparts(node);
            if counterparts.clone().next().is_some() {
                faults.extend(comparison.check_binding(unit, node, counterparts));
            } else if node.kind() == Kind::MacroUse
                || comparison.edits.has_kind(comparison.get_regions(own), RegionKind::Splice)
            {
                let table = self.all_old_nodes.get_or_insert_with(|| {
                    NodeTable::new(&mut comparison.old_tokens, comparison.original.nodes())
                });
                let is_in_unit = |old: &Node<'p>| {
                    unit.old.node_ranges.iter().any(|range| range.contains(&old.id))
                };
                faults.extend(comparison.check_binding(
                    unit,
                    node,
                    table.find_nodes(own.id).filter(is_in_unit),
                ));
            }
        }
        comparison.check_nesting(&pair, faults);
        comparison.check_recursion(root, &pair, faults);
        comparison.check_conditions(unit, &pair, faults);
        comparison.check_fixes(&pair, old_roots, faults);
        if !unit.may_retype {
            comparison.check_values(&pair, faults);
        }
        unit.may_retype && libraries::has_retyped_interface(&comparison.edits, &pair)
    }

    fn reject(&mut self, unit: &Parse, faults: Vec<Fault>) {
        let mut is_unit_rejected = false;
        for Fault { obstacle, mut suspects } in faults {
            if (suspects.is_empty() || self.rejects_whole_units)
                && !std::mem::replace(&mut is_unit_rejected, true)
            {
                let regions = self.comparison.edits.find_regions_in_unit(unit);
                suspects.extend(regions.flat_map(|region| &region.changes));
            }
            for change in suspects {
                self.rejections
                    .entry(change)
                    .or_insert_with(|| Rejection { change, obstacle: obstacle.clone() });
            }
        }
    }
}
