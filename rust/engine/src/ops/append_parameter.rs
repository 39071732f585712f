//! Giving a function a last parameter on behalf of code that it leads to.

use super::signature::{Parameter, Values};
use super::{Declarator, Job, OpContext, OpResult, overload};
use crate::change::RefusalReason;
use cudaxform_facts::{Entity, Node, Symbol, SymbolKind};

impl<'w, 'p> OpContext<'w, 'p> {
    /// Whether this change is the first to request `declarator` for the signature of `function`.
    pub(super) fn claim_parameter(
        &mut self,
        function: Entity<'p>,
        declarator: &Declarator,
    ) -> Result<bool, RefusalReason> {
        let Some(signature_group) = function.get_signature_group_id() else { return Ok(false) };
        self.claim(Job::PassDown(declarator.parameter(), signature_group), "")
    }

    /// Adds `declarator` to `function` and to all that share its signature. `values` gives the arguments.
    pub(super) fn append_parameter(
        &mut self,
        function: Entity<'p>,
        declarator: &Declarator,
        values: &mut Values<'_, 'w, 'p>,
    ) -> OpResult {
        let (Some(signature_group), Some(list)) =
            (function.get_signature_group(), function.primary().and_then(Node::parameter_list))
        else {
            return Ok(());
        };
        let parameter = Parameter {
            index: list.pack.unwrap_or(list.items.len()),
            count: list.items.len(),
            added: Some(declarator),
        };
        self.check_circle(&signature_group, &|_, other| {
            other.symbols().all(|symbol: Symbol<'p>| symbol.kind() == SymbolKind::Function)
        })?;
        for &member in &signature_group.functions {
            self.check_c_linkage(member)?;
            overload::check(member, &parameter, &|other| {
                signature_group.functions.contains(&other)
            })?;
            self.change_declarations(member, &parameter)?;
        }
        self.change_uses(&signature_group, &parameter, values)
    }
}
