//! Telling a parameter that the rule has already added from one that only shares its name.

use super::Parameter;
use super::arguments::{count_at, forwardable, is_uniform};
use crate::change::RefusalReason;
use crate::ops::{Declarator, Job, OpContext, OpResult};
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Use, lex};

impl<'p> OpContext<'_, 'p> {
    /// The function has a parameter of the new name: either this op's own work, or an obstacle.
    pub(super) fn check_added(
        &mut self,
        function: Entity<'p>,
        existing: Node<'p>,
        declarator: &Declarator,
    ) -> OpResult {
        let taken = |at: Node<'p>, how: &str| {
            let reason = format!(
                "`{}` already has a parameter `{}`, {how}",
                function.symbol().name(),
                declarator.name
            );
            RefusalReason::new(
                at.position(),
                reason,
                "give one of them another name, or narrow the rule",
            )
        };
        let written = existing.text().unwrap_or_default();
        let same_words = |a: &str, b: &str| lex::words(a.as_bytes()) == lex::words(b.as_bytes());
        if !Declarator::parse(&written)
            .is_ok_and(|written| same_words(&written.ty(), &declarator.ty()))
        {
            return Err(taken(existing, "of another type"));
        }
        let job = function
            .get_signature_group_id()
            .map(|id| Job::Present(self.change.rule, self.step_index, id));
        let is_first = job.map(|job| self.claim(job, "")).transpose()? == Some(true);
        let Some(signature_group) = is_first.then(|| function.get_signature_group()).flatten()
        else {
            return Ok(());
        };
        let count = existing.parent().map_or(0, |list| list.children().count() - 1);
        let parameter = Parameter { index: existing.index(), count, added: Some(declarator) };
        let is_uniform = is_uniform(&signature_group, parameter.count + 1);
        for each in signature_group.uses() {
            let index = match count_at(each).filter(|_| !is_uniform) {
                Some(count) => parameter.among(count.saturating_sub(1)).index,
                None => parameter.index,
            };
            let (user, argument) = match each {
                Use::Escape { .. } => continue,
                Use::Call { node, forwarded } => {
                    let offset = forwarded.unwrap_or_default().offset;
                    (node, node.arguments().nth(index.saturating_add_signed(offset)))
                }
                Use::Array { launch, array } => {
                    let element = array.array_initializer().and_then(|list| list.operand(index));
                    let variable = element.and_then(|element| {
                        element.through_addresses().variable()?.declaration_near(array)
                    });
                    (launch.receiver_of(array), variable.and_then(Node::initializer))
                }
            };
            let value = self.value_at(user)?;
            let forms = [forwardable(value.clone(), declarator, true), value];
            let agrees = |argument: Node<'p>| match argument.written().tokens() {
                Some(tokens) => forms.iter().any(|form| form.is_written_as(tokens)),
                None => {
                    argument.text().is_some_and(|default| same_words(&default, &forms[1].plain()))
                }
            };
            // In a template that nothing instantiates, a pack hides which argument is which.
            let hidden = user.is(NodeFlag::InTemplateDefinition)
                && user.list().is_some_and(|list| list.pack.is_some());
            if !hidden && user.kind() != Kind::Broken && !argument.is_some_and(agrees) {
                return Err(taken(
                    argument.unwrap_or(user),
                    "and this passes it something other than the rule's value",
                ));
            }
        }
        Ok(())
    }
}
