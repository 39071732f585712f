//! The ops `set-type` and `widen`, which turn a plan of the analysis into intents.

mod declarations;
mod new_type;

use super::{Job, OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason, Watch};
use crate::text::Text;
use cudaxform_analysis::values::{
    Component, ExpressionEdit, Follow, NewType, Plan, Request, Seed, Storage, TypeClass,
    is_integer, plan_type_change,
};
use cudaxform_facts::{Kind, Node, Position, Role, Side, SymbolFlag, Tok};
use std::rc::Rc;

pub fn set_type(work: &mut OpContext<'_, '_>) -> OpResult {
    change_types(work, if work.step.flag { Follow::Values } else { Follow::Required })
}

pub fn widen(work: &mut OpContext<'_, '_>) -> OpResult {
    change_types(work, Follow::Indices)
}

fn get_seed(node: Node<'_>) -> Option<Seed<'_>> {
    let declaration = match node.kind() {
        Kind::Binary => return Some(Seed::Expression(node)),
        Kind::Assign => Storage::of_expression(node.operand(0)?),
        Kind::Name | Kind::Member | Kind::FieldInit => Storage::of_expression(node),
        _ => Storage::of_declaration(node),
    };
    declaration.map(Seed::Storage)
}

fn is_widening(seed: Seed<'_>, new_type: &NewType) -> bool {
    let TypeClass::Integer { bits, .. } = new_type.class else { return false };
    seed.get_type()
        .is_some_and(|old| is_integer(old) && (old.bits() < bits || new_type.is_same_as(old)))
}

fn change_types(work: &mut OpContext<'_, '_>, follow: Follow) -> OpResult {
    let (node, spelling) = (work.node, work.string("to")?);
    let refuse = |reason: String| {
        RefusalReason::new(node.position(), reason, "narrow the rule with `name` or `where`")
    };
    let text = || node.text().unwrap_or_default();
    let seed =
        get_seed(node).filter(|it| follow == Follow::Indices || matches!(it, Seed::Storage(_)));
    let seed = seed.ok_or_else(|| {
        refuse(format!("`{}` is not a parameter, variable or field of the project", text()))
    })?;
    let new_type = new_type::resolve_type(node, &spelling)?;
    if follow == Follow::Indices && !is_widening(seed, &new_type) {
        return Err(refuse(format!(
            "`{}` is not an integer that is narrower than `{spelling}`",
            text()
        )));
    }
    let (plan_id, plan) = work.get_plan(seed, &new_type, follow);
    let index = plan.component_of[&seed];
    let job = Job::Component(plan_id, index);
    if work.claim(job, "")? {
        work.apply_component(&plan.components[index])?;
    }
    Ok(())
}

impl<'p> OpContext<'_, 'p> {
    /// One plan serves all the matches that ask for `new_type`, since the casts that one needs
    /// depend on which types the others change. It comes with an id that is unique in the run.
    fn get_plan(
        &mut self,
        seed: Seed<'p>,
        new_type: &NewType,
        follow: Follow,
    ) -> (usize, Rc<Plan<'p>>) {
        let is_widened = is_widening(seed, new_type);
        let key = (self.step_index, new_type.spelling.clone(), is_widened);
        let matched = self.matched;
        let mut plans = matched.type_plans.borrow_mut();
        let plans = plans.entry(key).or_default();
        if let Some(plan) =
            plans.iter().rev().find(|(_, plan)| plan.component_of.contains_key(&seed))
        {
            return plan.clone();
        }
        let mut seeds = vec![seed];
        for node in matched.get_nodes().into_iter().filter(|_| plans.is_empty()) {
            let is_same = self.step.each.is_none()
                && self.step_applies_to(node) == Ok(true)
                && self
                    .text_for("to", node, Vec::new())
                    .is_ok_and(|it| it.plain() == new_type.spelling);
            seeds.extend(
                get_seed(node).filter(|&it| is_same && is_widening(it, new_type) == is_widened),
            );
        }
        let is_editable = |storage: Storage<'p>| {
            let mut positions = storage.get_declarations().into_iter().map(Node::position);
            let files = &self.run.files;
            positions.all(|at| {
                files.get_write_restriction(at.file).is_none() && !files.ignores(self.rule, at)
            }) && self.check_other_files(storage).is_ok()
        };
        let request =
            Request { seeds, new_type, is_widening: is_widened, follow, is_editable: &is_editable };
        let plan = (self.registry.type_plan_count, Rc::new(plan_type_change(&request)));
        self.registry.type_plan_count += 1;
        plans.push(plan.clone());
        plan
    }

    /// A linker name has the types of a C++ function's parameters, and no other type.
    fn check_other_files(&self, storage: Storage<'p>) -> OpResult {
        let entity = storage.get_entity();
        let is_mangled = !entity.any(SymbolFlag::ExternC) && !entity.any(SymbolFlag::Virtual);
        match storage {
            Storage::Parameter(..) if is_mangled => Ok(()),
            _ if entity.any(SymbolFlag::Local) => Ok(()),
            _ => self.check_unmangled_change(entity, "its type"),
        }
    }

    fn apply_component(&mut self, component: &Component<'p>) -> OpResult {
        for unknown in &component.obstacles {
            self.change.refuse(RefusalReason::by_hand(unknown.location, &unknown.reason));
        }
        for unknown in &component.truncations {
            let remedy =
                "widen that by hand or, if the value fits, cast it explicitly to the old type";
            self.change.refuse(RefusalReason::new(unknown.location, &unknown.reason, remedy));
        }
        for unknown in &component.wraps {
            let remedy = "test first that it is not negative, or cast it: to `unsigned` if it is meant to wrap, else its operands to a 64-bit type";
            self.change.refuse(RefusalReason::new(unknown.location, &unknown.reason, remedy));
        }
        let first_intent = self.change.intents.len();
        for (&storage, spelling) in &component.storages {
            let old = storage.get_value_type();
            let has_type = old.is_some_and(|old| new_type::is_spelled_as(old.spelling(), spelling));
            if !has_type && let Err(obstacle) = self.retype_storage(storage, spelling, component) {
                self.change.refuse(obstacle);
            }
        }
        component.edits.iter().for_each(|edit| self.apply_expression_edit(edit));
        let header = self.string("header")?;
        let header = if header.is_empty() || header.starts_with(['<', '"']) {
            header
        } else {
            format!("\"{header}\"")
        };
        let mut users: Vec<_> = (self.change.intents[first_intent..].iter())
            .filter_map(|(_, intent)| match intent {
                Intent::Replace { home, .. } if !header.is_empty() => get_written_position(*home),
                _ => None,
            })
            .filter(|at| self.run.files.get_write_restriction(at.file).is_none())
            .collect();
        users.sort();
        users.dedup_by_key(|at| at.file);
        users
            .into_iter()
            .for_each(|user| self.add_intent(Intent::Include { user, header: header.clone() }));
        Ok(())
    }

    fn retype_storage(
        &mut self,
        storage: Storage<'p>,
        spelling: &str,
        component: &Component<'p>,
    ) -> OpResult {
        self.check_other_files(storage)?;
        let (entity, declarations) = (storage.get_entity(), storage.get_declarations());
        match storage {
            Storage::Variable(_) if entity.any(SymbolFlag::Local) => {
                self.change.watches.push(Watch::entity(entity))
            }
            Storage::Variable(_) => {
                self.prepare_to_change(entity)?;
                crate::audit::check_lookups(entity)?;
            }
            _ => self.retype_signature(storage, spelling)?,
        }
        for declaration in declarations.into_iter().filter(|_| !storage.is_deduced()) {
            if let Some(function) = declaration.owner().filter(|it| it.body().is_some()) {
                self.change.watches.push(Watch::within(declaration.word(), function));
            }
            self.retype_declaration(declaration, spelling, component)?;
        }
        Ok(())
    }

    fn apply_expression_edit(&mut self, edit: &ExpressionEdit<'p>) {
        let (node, operand, ty) = match edit {
            ExpressionEdit::Cast { operand, ty } => (*operand, *operand, ty),
            ExpressionEdit::Recast { cast, ty } => {
                let operand = cast.operand(0).unwrap_or(*cast);
                let is_enclosed = operand.kind() == Kind::Paren && !operand.anchor().in_macro();
                (*cast, operand.operand(0).filter(|_| is_enclosed).unwrap_or(operand), ty)
            }
            &ExpressionEdit::Format { token, ref text } => {
                let text = text.as_str().into();
                return self.add_intent(Intent::Replace {
                    tokens: token.alone(),
                    home: token,
                    text,
                    rank: Rank::Name,
                });
            }
        };
        let Some(tokens) = node.tokens() else { return };
        let program = self.run.program;
        let is_c = program.parses_of(node.position().file).iter().any(|&parse| {
            let main_file = program.parses[parse].files.first();
            main_file.is_some_and(|&file| program.source(file).path.extension() == Some("c"))
        });
        let text = match is_c {
            true => Text::from(format!("({ty})")).then(Text::code(operand, true)),
            false => {
                Text::from(format!("static_cast<{ty}>(")).then(Text::code(operand, false)).then(")")
            }
        };
        // The cast is written beside the operation that needs it, and not in a macro for a constant.
        let user = node
            .ancestors()
            .find(|it| it.kind() != Kind::Paren)
            .filter(|_| node.role() != Role::Body);
        let home = user.filter(|_| node == operand).unwrap_or(node).get_primary_token();
        self.add_intent(Intent::Replace { tokens, home, text, rank: Rank::Match });
    }
}

fn get_written_position(token: Tok<'_>) -> Option<Position> {
    token.all_edges(Side::Begin).first().map(|edge| edge.at)
}
