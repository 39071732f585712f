//! Passing a value down the call graph.

use super::{Declarator, Job, OpContext, OpResult};
use crate::change::RefusalReason;
use crate::run::Bound;
use crate::text::Text;
use cudaxform_analysis::Answer;
use cudaxform_analysis::calls::find_calls;
use cudaxform_analysis::control_flow::syntax::find_enclosing_directives;
use cudaxform_analysis::control_flow::{dominates, find_branch_of_value, reaches};
use cudaxform_analysis::cuda::space::leave_generic_lambda;
use cudaxform_analysis::scopes::{find_visible_fields, is_created_once, may_be_deferred};
use cudaxform_facts::{Entity, Kind, Node, Position, Role, SymbolFlag, TypeKind, lex};
use indexmap::IndexSet;

/// Says where the values to pass down are.
pub(super) trait Supplier<'p> {
    /// Returns the declaration of the value that is in scope at `user`.
    fn find_variable(&self, user: Node<'p>) -> Result<Option<Node<'p>>, RefusalReason>;
    /// Whether some chain of callers leads from `function` to code that has a value.
    fn can_supply(&self, work: &mut OpContext<'_, 'p>, function: Entity<'p>) -> bool;
    /// Returns the argument for a call that has no value and gets none.
    fn get_default(&self, call: Node<'p>) -> String;
    /// Returns the default argument of the parameter that `function` gains, if it gets one.
    fn get_parameter_default(&self, _function: Entity<'p>) -> Option<&'static str> {
        None
    }
    /// Returns code for the value of `function`, if that needs no parameter for it.
    fn get_own_value(
        &self,
        _work: &mut OpContext<'_, 'p>,
        _function: Entity<'p>,
        _name: &str,
    ) -> Result<Option<String>, RefusalReason> {
        Ok(None)
    }
    /// Adds what a declaration needs for the parameter `name`.
    fn prepare_declaration(
        &self,
        _work: &mut OpContext<'_, 'p>,
        _declaration: Node<'p>,
        _name: &str,
    ) {
    }
}

pub(super) struct Request<'a, 'p> {
    pub declarator: Declarator,
    pub supplier: &'a dyn Supplier<'p>,
}

/// Supplies any variable of one type.
struct TypeSupplier {
    type_name: String,
    essence: Vec<String>,
    default: String,
    until: String,
}

pub fn run(work: &mut OpContext<'_, '_>) -> OpResult {
    let declarator = work.declarator()?;
    let supplier = TypeSupplier {
        essence: get_unqualified_type(&declarator.ty()),
        type_name: declarator.ty(),
        default: work.string("default")?,
        until: work.string("until")?,
    };
    match work.provide(work.node, &Request { declarator, supplier: &supplier })? {
        Some(name) => work.bound.push(("passed", Bound::Text(name))),
        None => work.finished = true,
    }
    Ok(())
}

/// The words of a type, but for those that only say how its value is held.
fn get_unqualified_type(ty: &str) -> Vec<String> {
    let words =
        lex::words(ty.as_bytes()).into_iter().filter(|word| !matches!(*word, b"const" | b"&"));
    words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

impl<'p> Supplier<'p> for TypeSupplier {
    fn find_variable(&self, user: Node<'p>) -> Result<Option<Node<'p>>, RefusalReason> {
        self.in_scope(user)
    }

    fn can_supply(&self, work: &mut OpContext<'_, 'p>, function: Entity<'p>) -> bool {
        let key = (function.id, self.essence.join(" "), self.until.clone());
        *work.registry.reachable.entry(key).or_insert_with(|| self.is_reachable(function))
    }

    fn get_default(&self, _: Node<'p>) -> String {
        self.default.clone()
    }
}

impl TypeSupplier {
    fn is_type_of(&self, declaration: Node<'_>) -> bool {
        let spelling = declaration.ty().spelling();
        // Most variables are of another type, which shows without splitting it into words.
        self.essence.iter().all(|word| spelling.contains(word))
            && get_unqualified_type(spelling) == self.essence
    }

    /// Whether a variable has been given a value before `user`, and that value has not ended.
    fn is_ready<'p>(&self, declaration: Node<'p>, user: Node<'p>) -> bool {
        let function = user.enclosing_function().unwrap_or(user);
        let get_names = |declaration: Node<'p>| {
            let mentions =
                declaration.symbol().into_iter().flat_map(move |it| it.mentions_in(function));
            mentions.filter(|mention| !mention.is_declaration())
        };
        // Code in a lambda runs where the variable that holds the lambda is used.
        let lambdas =
            user.ancestors().filter(|it| it.kind() == Kind::Lambda && !it.contains(declaration));
        let points = match lambdas.last() {
            None => vec![user],
            Some(lambda) => {
                let holder = lambda.converted().parent().filter(|it| it.kind() == Kind::Variable);
                holder.into_iter().flat_map(get_names).chain([lambda]).collect()
            }
        };
        let (ends, others): (Vec<_>, Vec<_>) =
            get_names(declaration).partition(|&name| self.is_ended_by(name));
        let writes: Vec<_> = others.into_iter().filter(|name| name.may_change_object()).collect();
        let is_output = declaration.ty().shape() == TypeKind::Reference
            && declaration.ty().element().shape() != TypeKind::Record
            && !writes.is_empty();
        let starts_ready = !is_output
            && (declaration.kind() == Kind::Param || declaration.initializer().is_some());
        points.into_iter().all(|point| {
            let is_revived = |end: Node<'p>| {
                let mut starts = writes.iter().copied().chain([declaration]);
                starts.any(|start| reaches(end, point, Some(start)) == Answer::No)
            };
            let has_value = match declaration.kind() {
                // A field has a value on entry to a method, unless the method itself gives it one.
                Kind::Field => {
                    writes.is_empty()
                        || writes.iter().any(|&write| {
                            !point.contains(write) && reaches(write, point, None) != Answer::No
                        })
                }
                _ => starts_ready || writes.iter().any(|&it| dominates(it, point) == Answer::Yes),
            };
            has_value
                && ends
                    .iter()
                    .all(|&end| point.contains(end) && end.id > user.id || is_revived(end))
        })
    }

    /// Whether `name` is an argument of `until`, or of a function that reaches a call of it.
    fn is_ended_by(&self, name: Node<'_>) -> bool {
        let call =
            name.parent().filter(|call| call.kind() == Kind::Call && name.role() == Role::Argument);
        call.is_some_and(|call| {
            call.functions_reached().iter().any(|it| it.symbol().name() == self.until)
        })
    }

    /// The variable, parameter or field of the requested type that code at `user` can name.
    fn in_scope<'p>(&self, user: Node<'p>) -> Result<Option<Node<'p>>, RefusalReason> {
        let user = leave_generic_lambda(user);
        let locals = user.locals_in_scope();
        let visible = |found: &Node<'p>| {
            locals
                .iter()
                .find(|local| local.word() == found.word())
                .is_none_or(|nearest| nearest == found)
        };
        let mut found: Vec<_> = locals
            .iter()
            .copied()
            .filter(|local| {
                local.name_token().is_some()
                    && !local.contains(user)
                    && self.is_type_of(*local)
                    && self.is_ready(*local, user)
            })
            .collect();
        if found.is_empty() {
            found = find_visible_fields(user);
            found.retain(|&field| self.is_type_of(field) && self.is_ready(field, user));
        }
        found.retain(visible);
        match found[..] {
            [a, b, ..] => {
                let reason = format!(
                    "both `{}` and `{}` are a `{}` in scope here",
                    b.word(),
                    a.word(),
                    self.type_name
                );
                Err(RefusalReason::by_hand(user.position(), reason))
            }
            _ => Ok(found.pop()),
        }
    }

    /// Whether some chain of callers leads from a function to code that has a value.
    fn is_reachable(&self, function: Entity<'_>) -> bool {
        let mut functions = IndexSet::from([function]);
        let mut next = 0;
        while let Some(&callee) = functions.get_index(next) {
            next += 1;
            for call in find_calls(callee) {
                if !matches!(self.in_scope(call), Ok(None)) {
                    return true;
                }
                functions.extend(receiver(call));
            }
        }
        false
    }
}

/// Returns an OpenMP directive around `user` that must list each variable, and lacks `name`.
fn find_explicit_sharing(user: Node<'_>, name: &str) -> Option<Position> {
    find_enclosing_directives(user).find_map(|(position, words)| {
        let has_clause = words.windows(3).any(|it| matches!(it, [b"default", b"(", b"none"]));
        (has_clause && !words.contains(&name.as_bytes())).then_some(position)
    })
}

/// Refuses if a lambda around `user` would keep `name`, which `holder` declares, for too long.
fn check_capture_lifetime<'p>(user: Node<'p>, holder: Option<Node<'p>>, name: &str) -> OpResult {
    let lambdas = user.ancestors().filter(|it| it.kind() == Kind::Lambda);
    for lambda in lambdas.filter(|outer| holder.is_none_or(|it| !outer.contains(it))) {
        if is_created_once(lambda) {
            let reason =
                format!("this lambda is `static`, and would keep the `{name}` of the first call");
            return Err(RefusalReason::new(lambda.position(), reason, "remove `static`"));
        }
        let is_stored = (lambda.converted().parent())
            .is_some_and(|it| it.kind() == Kind::Return || it.is_write());
        // A lambda that has a reference to another local variable cannot outlive the function.
        let has_reference = || {
            let mut variables =
                lambda.subtree().filter_map(Node::variable).filter(|it| it.is(SymbolFlag::Local));
            variables.any(|it| it.declaration_near(lambda).is_some_and(|it| !lambda.contains(it)))
        };
        if lambda.anchor().next().text() == "&"
            && holder.is_none_or(|it| it.kind() != Kind::Field)
            && (is_stored || may_be_deferred(lambda) && !has_reference())
        {
            let reason =
                format!("this lambda would capture `{name}` by reference, and may outlive it");
            return Err(RefusalReason::new(
                lambda.position(),
                reason,
                "give it `=` as its default capture",
            ));
        }
    }
    Ok(())
}

/// The function that would have to gain the parameter for `user` to see it.
fn receiver(user: Node<'_>) -> Option<Entity<'_>> {
    let function = user.enclosing_function()?.entity()?;
    (!function.any(SymbolFlag::Special) && function.symbol().qualified_name() != "main")
        .then_some(function)
}

impl<'p> OpContext<'_, 'p> {
    /// Returns the name under which `user` will see a value, if it will see one.
    pub(super) fn provide(
        &mut self,
        user: Node<'p>,
        request: &Request<'_, 'p>,
    ) -> Result<Option<String>, RefusalReason> {
        // A chain of callers can be longer than the stack allows.
        let mut worklist = Vec::new();
        let name = self.find_name(user, request, &mut worklist)?;
        while let Some(function) = worklist.pop() {
            self.gain(function, request, &mut worklist)?;
        }
        Ok(name)
    }

    /// Adds the function around `user` to `worklist` if it must gain the parameter.
    fn find_name(
        &mut self,
        user: Node<'p>,
        request: &Request<'_, 'p>,
        worklist: &mut Vec<Entity<'p>>,
    ) -> Result<Option<String>, RefusalReason> {
        let holder = request.supplier.find_variable(user)?;
        let user = leave_generic_lambda(user);
        if let Some(holder) = holder
            && let Some(branch) = find_branch_of_value(holder, user, &self.run.rules.never_defined)
        {
            let name = holder.word();
            let reason = format!("a build without this branch would have no value in `{name}`");
            let remedy = format!(
                "declare and initialize `{name}` in every build, or list the macro in `never_defined`"
            );
            return Err(RefusalReason::new(branch, reason, remedy));
        }
        let supplied = receiver(user)
            .filter(|&function| holder.is_none() && request.supplier.can_supply(self, function));
        let name = match (holder, supplied) {
            (Some(holder), _) => holder.word().to_owned(),
            (None, Some(function)) => {
                let name = &request.declarator.name;
                let own_value = request.supplier.get_own_value(self, function, name)?;
                let is_hiding =
                    |local: &Node<'p>| local.kind() == Kind::Variable && local.word() == name;
                if own_value.is_none()
                    && let Some(local) = user.locals_in_scope().into_iter().find(is_hiding)
                {
                    let reason = format!("this variable would hide the new parameter `{name}`");
                    return Err(RefusalReason::new(
                        local.position(),
                        reason,
                        "rename the variable",
                    ));
                }
                worklist.extend(own_value.is_none().then_some(function));
                own_value.unwrap_or_else(|| name.clone())
            }
            _ => return Ok(None),
        };
        let lambdas = user.ancestors().filter(|outer| {
            outer.kind() == Kind::Lambda && holder.is_none_or(|holder| !outer.contains(holder))
        });
        let captures = |lambda: &Node<'p>| {
            matches!(lambda.anchor().next().text(), "&" | "=")
                && matches!(lambda.anchor().step(2).text(), "]" | ",")
        };
        let names = |lambda: &Node<'p>| lambda.children().any(|capture| capture.word() == name);
        if let Some(lambda) = lambdas.into_iter().find(|lambda| !captures(lambda) && !names(lambda))
        {
            return Err(RefusalReason::new(
                lambda.position(),
                format!("this lambda does not capture `{name}`"),
                "give it a default capture",
            ));
        }
        check_capture_lifetime(user, holder, &name)?;
        if let Some(pragma) = find_explicit_sharing(user, &name)
            .filter(|at| holder.is_none_or(|it| it.position() < *at || it.kind() == Kind::Field))
        {
            let reason = format!("this directive has `default(none)`, and does not list `{name}`");
            return Err(RefusalReason::new(pragma, reason, "remove that clause"));
        }
        self.request_other_builds(user);
        // All that uses one value in one function must move to it together, or none.
        if let Some(function) = user.enclosing_function().and_then(Node::entity) {
            self.claim(
                Job::InFunction(format!("use {}", request.declarator.ty()), function.id),
                "",
            )?;
        }
        Ok(Some(name))
    }

    fn gain(
        &mut self,
        function: Entity<'p>,
        request: &Request<'_, 'p>,
        worklist: &mut Vec<Entity<'p>>,
    ) -> OpResult {
        let mut declarator = request.declarator.clone();
        if let Some(default) = request.supplier.get_parameter_default(function) {
            declarator.default = format!("= {default}");
            self.change.defaulted_names.push(function.symbol().name());
        }
        let declarator = &declarator;
        let Some(signature_group) = function.get_signature_group() else { return Ok(()) };
        if !self
            .claim(Job::PassDown(declarator.ty(), signature_group.id), &declarator.parameter())?
        {
            return Ok(());
        }
        for declaration in signature_group.functions.iter().flat_map(|member| member.declarations())
        {
            request.supplier.prepare_declaration(self, declaration, &declarator.name);
        }
        self.append_parameter(function, declarator, &mut |work, call| {
            Ok(Text::from(
                work.find_name(call, request, worklist)?
                    .unwrap_or_else(|| request.supplier.get_default(call)),
            ))
        })
    }
}
