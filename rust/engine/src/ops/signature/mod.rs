//! The ops that change parameters, in everything that shares a function's signature.

mod arguments;
mod bundle;
mod comments;
mod declarations;
mod generic;
mod layout;
mod linkage;
mod parameter;
mod present;
mod reorder;
mod set_argument;
mod sites;
mod structure;
mod to_template;
mod uses;

pub(super) use arguments::spell_default;
pub use bundle::bundle_parameters;
pub use reorder::reorder_parameters;
pub use set_argument::set_argument;
pub use to_template::convert_to_template;

use super::{Declarator, Job, OpContext, OpResult, overload};
use crate::change::{RefusalReason, Watch};
use crate::fields::FactKind;
use crate::run::Bound;
use crate::text::Text;
use cudaxform_facts::{Entity, Kind, Node, SignatureGroup};
pub use parameter::Parameter;
pub use uses::Values;

pub fn add(work: &mut OpContext<'_, '_>) -> OpResult {
    let (function, list) = work.function()?;
    let at = work.node.position();
    let declarator = work.declarator()?;
    let fixed = list.pack.unwrap_or(list.items.len());
    let existing =
        work.node.parameters().into_iter().find(|parameter| parameter.word() == declarator.name);
    let index = existing.map(Node::index).or(work.step.at).unwrap_or(fixed);
    if index > fixed {
        let reason = format!(
            "`{}` has {fixed} parameters, so none can be added at {index}",
            work.node.word()
        );
        return Err(RefusalReason::new(
            at,
            reason,
            "narrow the rule with `where`, or leave out `at`",
        ));
    }
    let parameter = Parameter { index, count: list.items.len(), added: Some(&declarator) };
    if let Some(existing) = existing {
        return work.check_added(function, existing, &declarator);
    }
    if let Some(signature_group) = work.change_function(function, &parameter, &declarator.name)? {
        work.change_uses(&signature_group, &parameter, &mut OpContext::value_at)?;
    }
    Ok(())
}

pub fn remove(work: &mut OpContext<'_, '_>) -> OpResult {
    let (function, list) = work.function()?;
    let name = work.string("name")?;
    let Some(index) = sites::find_parameter(work.node, &name) else {
        return work.check_unnamed_parameters(function);
    };
    for declaration in function.definitions() {
        let Some(parameter) = declaration.parameters().get(index).copied() else { continue };
        let mut uses = parameter.symbol().into_iter().flat_map(|symbol| symbol.mentions());
        let in_pragmas = parameter.entity().map(super::pragma::find_uses).transpose()?;
        let in_code = uses.find(|node| !node.is_declaration()).map(Node::position);
        if let Some(user) = in_code.or(in_pragmas.into_iter().flatten().next()) {
            return Err(RefusalReason::new(
                user,
                format!("the parameter `{name}` is still used here"),
                "remove this use first",
            ));
        }
        work.change.watches.push(Watch::within(parameter.word(), declaration));
    }
    if list.pack.is_some_and(|pack| pack <= index) {
        return Err(RefusalReason::by_hand(work.node.position(), format!("`{name}` is a pack")));
    }
    declarations::check_deduction(function, index)?;
    let parameter = Parameter { index, count: list.items.len(), added: None };
    if let Some(signature_group) = work.change_function(function, &parameter, &name)? {
        work.change_uses(&signature_group, &parameter, &mut |_, _| Ok(Text::default()))?;
    }
    Ok(())
}

impl<'p> OpContext<'_, 'p> {
    /// Changes the function's declarations. Returns its signature group if this change is the first in it.
    fn change_function(
        &mut self,
        function: Entity<'p>,
        parameter: &Parameter<'_>,
        name: &str,
    ) -> Result<Option<SignatureGroup<'p>>, RefusalReason> {
        let changes = |work: &Self, other: Entity<'p>| {
            let mut parameters = other.declarations().flat_map(Node::parameters);
            let has_it = parameters.any(|own| own.word() == name);
            work.is_matched(other) && has_it == parameter.added.is_none()
        };
        let what = match parameter.added {
            Some(added) if parameter.is_appended() => {
                format!("{} as the last parameter", added.ty())
            }
            Some(added) => format!("{} as parameter {}", added.ty(), parameter.index),
            None => format!("no parameter {}", parameter.index),
        };
        let job = function
            .get_signature_group_id()
            .map(|id| Job::SignatureGroup(self.change.rule, self.step_index, id));
        let is_first = job.map(|job| self.claim(job, &what)).transpose()? == Some(true);
        let signature_group = is_first.then(|| function.get_signature_group()).flatten();
        let declared = parameter.added.map_or(String::new(), Declarator::parameter);
        if self.claim(self.entity_job(function), &declared)? {
            self.check_definitions(function)?;
            if !parameter.is_appended() {
                self.check_indexed_nodes(function)?;
            }
            overload::check(function, parameter, &|other| changes(self, other))?;
            self.change_declarations(function, parameter)?;
        }
        if let Some(signature_group) = &signature_group {
            self.check_circle(signature_group, &changes)?;
        }
        Ok(signature_group)
    }

    pub(in crate::ops) fn is_matched(&self, function: Entity<'p>) -> bool {
        function.declarations().any(|node| self.matched.contains(&node))
    }

    fn value_at(&mut self, user: Node<'p>) -> Result<Text<'p>, RefusalReason> {
        let called = user
            .launch()
            .and_then(|launch| launch.kernel())
            .or_else(|| user.callees().first().copied());
        let own = called
            .into_iter()
            .flat_map(|symbol| symbol.entity().declarations())
            .find(|node| self.matched.contains(node));
        let launch = user.launch().map(|_| ("launch", Bound::Fact(FactKind::Launch, user)));
        let call =
            (user.kind() == Kind::Call).then_some(("call", Bound::Fact(FactKind::Call, user)));
        let value = self.text_for(
            "value",
            own.unwrap_or(self.node),
            launch.into_iter().chain(call).collect(),
        )?;
        if value.is_empty() {
            return Err(RefusalReason::new(
                user.position(),
                "the rule's `value` is empty here",
                "give the template a case for this use",
            ));
        }
        Ok(value)
    }
}
