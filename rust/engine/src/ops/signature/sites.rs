//! Finds everything that repeats a function's parameters, with the checks that every op needs.

use super::arguments::{count_at, is_uniform};
use super::uses::{escape, report_mismatched_type};
use crate::change::RefusalReason;
use crate::ops::{Job, OpContext, OpResult};
use cudaxform_facts::{Entity, ExplicitInstantiation, List, Node, SignatureGroup, SymbolFlag, Use};

/// The sites of one signature that no other change has claimed.
#[derive(Default)]
pub struct Sites<'p> {
    pub declarations: Vec<(Node<'p>, List<'p>)>,
    pub instantiations: Vec<ExplicitInstantiation<'p>>,
    /// The parameter lists of pointer types.
    pub types: Vec<(Node<'p>, List<'p>)>,
    /// Calls and arrays of arguments, without escapes.
    pub uses: Vec<Use<'p>>,
}

/// Whether another function gets the same change.
pub type ChangePredicate<'a, 'w, 'p> = &'a dyn Fn(&OpContext<'w, 'p>, Entity<'p>) -> bool;

pub fn get_parameter_list(declaration: Node<'_>) -> Result<List<'_>, RefusalReason> {
    let reason = "this declaration takes its type from an alias";
    let obstacle =
        || RefusalReason::new(declaration.position(), reason, "write out its parameters");
    declaration.parameter_list().ok_or_else(obstacle)
}

/// The index of the parameter `name`, in `declaration` or else in a redeclaration.
pub fn find_parameter(declaration: Node<'_>, name: &str) -> Option<usize> {
    let redeclarations = declaration.entity().into_iter().flat_map(Entity::declarations);
    std::iter::once(declaration)
        .chain(redeclarations)
        .find_map(|each| each.parameters().iter().position(|parameter| parameter.word() == name))
}

impl<'w, 'p> OpContext<'w, 'p> {
    pub(super) fn function(&self) -> Result<(Entity<'p>, List<'p>), RefusalReason> {
        self.node.entity().zip(self.node.parameter_list()).ok_or_else(|| {
            let reason = format!("`{}` has no parameter list of its own here", self.node.word());
            RefusalReason::by_hand(self.node.position(), reason)
        })
    }

    /// The index of each of `names` in the matched function. Empty if it has none of them.
    pub(super) fn find_parameters(&self, names: &[String]) -> Result<Vec<usize>, RefusalReason> {
        let indices: Vec<_> = names.iter().map(|name| find_parameter(self.node, name)).collect();
        let found: Vec<_> = indices.iter().flatten().copied().collect();
        let (at, function) = (self.node.position(), self.node.word());
        if let Some(missing) = indices.iter().position(Option::is_none)
            && !found.is_empty()
        {
            let reason = format!("`{function}` has no parameter `{}`", names[missing]);
            return Err(RefusalReason::new(at, reason, "narrow the rule with `name` or `where`"));
        }
        if let Some(function) = self.node.entity().filter(|_| found.is_empty()) {
            self.check_unnamed_parameters(function)?;
        }
        let pack = self.node.parameter_list().and_then(|list| list.pack);
        match found.iter().position(|&index| pack.is_some_and(|pack| pack <= index)) {
            Some(index) => Err(RefusalReason::by_hand(
                at,
                format!("`{}` is a pack, or follows one", names[index]),
            )),
            None => Ok(found),
        }
    }

    pub(in crate::ops) fn check_signature_change(&mut self, function: Entity<'p>) -> OpResult {
        self.prepare_to_change(function)?;
        self.check_linkage(function)?;
        self.check_unmangled_signature(function)?;
        crate::ops::rename::check_probes(function, &[], self.node.position())?;
        self.check_blind_launches(function)
    }

    pub(super) fn check_has_argument_lists(&self, function: Entity<'p>) -> OpResult {
        if !function.any(SymbolFlag::Special) {
            return Ok(());
        }
        let reason = "a constructor or operator is used without a list of arguments";
        Err(RefusalReason::by_hand(self.node.position(), reason))
    }

    pub(in crate::ops) fn find_instantiations(
        &self,
        function: Entity<'p>,
        changes: ChangePredicate<'_, 'w, 'p>,
    ) -> Result<Vec<ExplicitInstantiation<'p>>, RefusalReason> {
        let mut instantiations = self.run.program.explicit_instantiations(function.symbol().name());
        instantiations.retain(|each| each.templates.contains(&function));
        let is_unchanged = |&other: &Entity<'p>| other != function && !changes(self, other);
        match instantiations.iter().find(|each| each.templates.iter().any(is_unchanged)) {
            Some(ambiguous) => Err(RefusalReason::by_hand(
                ambiguous.name.position(),
                "this instantiation could be of an overload that does not change",
            )),
            None => Ok(instantiations),
        }
    }

    /// The pointer types and uses of a signature group whose functions have at least `minimum` parameters.
    pub(in crate::ops) fn find_circle_sites(
        &mut self,
        signature_group: &SignatureGroup<'p>,
        minimum: usize,
        changes: ChangePredicate<'_, 'w, 'p>,
    ) -> Result<Sites<'p>, RefusalReason> {
        self.check_circle(signature_group, changes)?;
        let mut sites = Sites::default();
        let arity = signature_group.functions.first().and_then(|function| function.arity());
        let arity = arity.filter(|&count| is_uniform(signature_group, count));
        for &node in &signature_group.types {
            let Some(list) = node.list() else { continue };
            let fixed_count = list.pack.unwrap_or(list.items.len());
            if list.pack.is_some() && fixed_count < minimum {
                continue;
            }
            if fixed_count < minimum || arity.is_some_and(|count| count != list.items.len()) {
                return Err(report_mismatched_type(node));
            }
            self.check_shared_type(signature_group, node)?;
            sites.types.push((node, list));
        }
        for each in signature_group.uses() {
            match each {
                Use::Escape { node, why } => self.change.refuse(escape(node, why)),
                Use::Call { node, forwarded } => self.watch_route(node, forwarded.is_some()),
                Use::Array { launch, array } => self.watch_route(launch.receiver_of(array), true),
            }
            sites.uses.extend((!matches!(each, Use::Escape { .. })).then_some(each));
        }
        Ok(sites)
    }

    /// Claims the sites of the matched function for an op that moves its parameters at `indices`,
    /// which have `names`.
    pub(super) fn claim_sites(
        &mut self,
        names: &[String],
        indices: &[usize],
    ) -> Result<Sites<'p>, RefusalReason> {
        let (function, _) = self.function()?;
        let changes = |work: &Self, other: Entity<'p>| {
            let has_names = |node: Node<'p>| find_parameter(node, &names[0]).is_some();
            let applies = |node: Node<'p>| work.step_applies_to(node).unwrap_or(false);
            work.is_matched(other) && other.primary().is_some_and(|it| has_names(it) && applies(it))
        };
        let description = format!("a change to the parameters {indices:?}");
        let minimum = indices.iter().max().map_or(0, |index| index + 1);
        let job = function
            .get_signature_group_id()
            .map(|id| Job::SignatureGroup(self.change.rule, self.step_index, id));
        let is_first = job.map(|job| self.claim(job, &description)).transpose()? == Some(true);
        let mut sites = match function.get_signature_group().filter(|_| is_first) {
            Some(signature_group) => self.find_circle_sites(&signature_group, minimum, &changes)?,
            None => Sites::default(),
        };
        if !self.claim(self.entity_job(function), &description)? {
            return Ok(sites);
        }
        self.check_definitions(function)?;
        self.check_indexed_nodes(function)?;
        self.check_signature_change(function)?;
        self.check_has_argument_lists(function)?;
        for declaration in function.declarations() {
            let list = get_parameter_list(declaration)?;
            if list.items.len() != self.node.parameters().len() && list.pack.is_none() {
                let reason = "this declaration has other parameters in another build";
                return Err(RefusalReason::by_hand(declaration.position(), reason));
            }
            sites.declarations.push((declaration, list));
        }
        sites.instantiations = self.find_instantiations(function, &changes)?;
        Ok(sites)
    }

    /// The number of parameters of the function that `usage`, at `node`, reaches.
    pub(super) fn count_parameters(
        &self,
        usage: Use<'p>,
        node: Node<'p>,
    ) -> Result<usize, RefusalReason> {
        let function = self.node.entity();
        let arity = function.and_then(Entity::arity);
        let is_shared = || {
            function.and_then(Entity::get_signature_group).is_some_and(|signature_group| {
                arity.is_none_or(|count| !is_uniform(&signature_group, count))
            })
        };
        let own_count = count_at(usage);
        let count = if own_count == arity || is_shared() { own_count } else { arity };
        count.ok_or_else(|| {
            let reason = "the number of these arguments depends on which kernel is launched";
            RefusalReason::new(
                node.position(),
                reason,
                "fill the array with a braced list just before the launch",
            )
        })
    }
}
