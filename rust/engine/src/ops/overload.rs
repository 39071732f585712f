//! Whether a changed signature collides with an overload, or sends a call to another one.

use super::OpResult;
use super::names::inherits;
use super::signature::Parameter;
use crate::change::RefusalReason;
use cudaxform_facts::Builtin;
use cudaxform_facts::{Entity, Kind, Node, Role, SymbolFlag, Type, TypeKind, lex};

pub fn check<'p>(
    function: Entity<'p>,
    parameter: &Parameter<'_>,
    changes: &dyn Fn(Entity<'p>) -> bool,
) -> OpResult {
    if crate::predictions::are_disabled() {
        return Ok(());
    }
    check_linked_overloads(function, parameter, changes)?;
    let count = if parameter.added.is_some() { parameter.count + 1 } else { parameter.count - 1 };
    for other in overloads(function) {
        let both_change = changes(other);
        // Overloads that gain the same parameter stay as far apart as they were.
        let meets = match parameter.added {
            // A default lets the overload take its old number of arguments as well.
            Some(added) if both_change => !added.default.is_empty() && other.takes(count),
            None if both_change => other.arity() == Some(parameter.count),
            _ => other.takes(count),
        };
        if !meets || never_compete(function, other) {
            continue;
        }
        let pair = Pair::new(function, other, parameter, both_change);
        let Some(pair) = pair.filter(|pair| !pair.were_alike() && !pair.is_told_apart()) else {
            continue;
        };
        let name = function.symbol().name();
        let reason = if pair.collides() {
            format!("after the change, `{name}` would have the same parameters as this overload")
        } else {
            format!("after the change, `{name}` and this overload could take each other's calls")
        };
        return Err(RefusalReason::new(
            pair.theirs.position(),
            reason,
            "give one of them another name",
        ));
    }
    Ok(())
}

/// An overload in another file of the program takes none of the calls, but may get the same symbol.
fn check_linked_overloads<'p>(
    function: Entity<'p>,
    parameter: &Parameter<'_>,
    changes: &dyn Fn(Entity<'p>) -> bool,
) -> OpResult {
    let own = function.symbol();
    let namesakes = function.program.symbols_named(own.name()).filter(|other| {
        other.signature() != own.signature()
            && other.qualified_name() == own.qualified_name()
            && other.is(SymbolFlag::External)
            && other.is(SymbolFlag::Template) == own.is(SymbolFlag::Template)
    });
    let mut linked = namesakes.map(|other| other.entity()).filter(|&other| {
        !other.meets(function)
            && other.parses().into_iter().any(|parse| function.may_link_with(parse))
    });
    let count = if parameter.added.is_some() { parameter.count + 1 } else { parameter.count - 1 };
    let rival = linked.find_map(|other| {
        let both_change = changes(other);
        let has_count = match both_change {
            true => parameter.added.is_none() && other.arity() == Some(parameter.count),
            false => other.arity() == Some(count),
        };
        Pair::new(function, other, parameter, both_change)
            .filter(|pair| has_count && pair.collides())
    });
    rival.map_or(Ok(()), |pair| {
        let reason = format!(
            "after the change, `{}` would have the same symbol as this overload",
            own.name()
        );
        Err(RefusalReason::new(pair.theirs.position(), reason, "give one of them another name"))
    })
}

/// Whether an overload would differ from a function in nothing but the type of its new parameter.
pub fn has_twin<'p>(
    function: Entity<'p>,
    parameter: &Parameter<'_>,
    changes: &dyn Fn(Entity<'p>) -> bool,
) -> bool {
    overloads(function).filter(|&other| !changes(other)).any(|other| {
        let pair = Pair::new(function, other, parameter, false);
        pair.is_some_and(|pair| pair.rival_of_added().is_some()) && !never_compete(function, other)
    })
}

fn overloads(function: Entity<'_>) -> impl Iterator<Item = Entity<'_>> {
    let own = function.symbol();
    let namesakes = function.functions_met(own.name()).filter(move |&other| {
        let related = || {
            other.scope() == own.scope()
                || !(other.is(SymbolFlag::Member) || own.is(SymbolFlag::Member))
                || inherits(own, other, 0)
                || inherits(other, own, 0)
        };
        other.entity() != function && related()
    });
    namesakes.map(|other| other.entity())
}

fn calls(function: Entity<'_>) -> impl Iterator<Item = Node<'_>> {
    let names = function.symbols().flat_map(|symbol| symbol.references());
    names
        .filter(|name| name.role() == Role::Callee && name.is_most_instantiated())
        .filter_map(Node::parent)
}

/// Whether two functions of different scopes are such that no call of one can find the other.
fn never_compete(one: Entity<'_>, other: Entity<'_>) -> bool {
    let finds_only_own = |function: Entity<'_>| {
        let scope = function.symbol().scope();
        let mut mentions = function.symbols().flat_map(|symbol| symbol.mentions());
        let is_imported = mentions.any(|mention| {
            mention.kind() == Kind::Candidate && mention.parent().is_some_and(Node::is_declaration)
        });
        let is_qualified = |call: Node<'_>| {
            call.child(Role::Callee).is_some_and(|name| name.anchor().previous().text() == "::")
        };
        // A class among the arguments brings in the functions of its namespace.
        let is_at_home = |call: Node<'_>| {
            let caller = call.enclosing_function().and_then(Node::symbol);
            !scope.is_empty()
                && caller.is_some_and(|caller| caller.scope() == scope)
                && call.arguments().all(|given| {
                    !get_unqualified_type(given.ty()).1.contains("::")
                        && given.ty().shape() != TypeKind::Record
                })
        };
        !is_imported
            && !function.any(SymbolFlag::Virtual)
            && calls(function).all(|call| is_qualified(call) || is_at_home(call))
    };
    one.symbol().scope() != other.symbol().scope() && finds_only_own(one) && finds_only_own(other)
}

/// A function that changes, and an overload of it.
struct Pair<'a, 'p> {
    functions: [Entity<'p>; 2],
    own: Node<'p>,
    theirs: Node<'p>,
    parameter: &'a Parameter<'a>,
    both_change: bool,
}

impl<'a, 'p> Pair<'a, 'p> {
    fn new(
        function: Entity<'p>,
        other: Entity<'p>,
        parameter: &'a Parameter<'a>,
        both_change: bool,
    ) -> Option<Self> {
        let (own, theirs) = (function.primary()?, other.primary()?);
        Some(Pair { functions: [function, other], own, theirs, parameter, both_change })
    }

    /// Each parameter that stays, and the overload's parameter that it then stands against.
    fn opposed(&self) -> impl Iterator<Item = [Node<'p>; 2]> {
        let Parameter { index: changed, added, .. } = *self.parameter;
        let theirs = self.theirs.parameters();
        self.own.parameters().into_iter().enumerate().filter_map(move |(index, mine)| {
            let moved = match added {
                None if index == changed => return None,
                _ if self.both_change || index < changed => index,
                Some(_) => index + 1,
                None => index - 1,
            };
            Some([mine, *theirs.get(moved)?])
        })
    }

    /// Whether both lose the same parameter of one list, so that constraints must tell them apart.
    fn were_alike(&self) -> bool {
        let get_types =
            |node: Node<'p>| node.parameters().into_iter().map(|it| it.ty().canonical());
        self.both_change
            && self.parameter.added.is_none()
            && get_types(self.own).eq(get_types(self.theirs))
    }

    fn rest_is_alike(&self) -> bool {
        self.opposed().all(|[mine, theirs]| mine.ty().is_same_as(theirs.ty()))
    }

    /// The overload's parameter in the place of the new one, if all the others are alike.
    fn rival_of_added(&self) -> Option<Node<'p>> {
        let theirs = self.theirs.parameters();
        let competes =
            self.parameter.added.is_some() && self.functions[1].takes(self.parameter.count + 1);
        theirs.get(self.parameter.index).copied().filter(|_| competes && self.rest_is_alike())
    }

    /// Whether the new parameter has this type. None if that is not known.
    fn adds(&self, ty: Type<'_>) -> Option<bool> {
        let added = self.parameter.added?;
        let written = added.ty();
        let known = self.own.program.type_spelled(&written).map(|ty| ty.canonical());
        let canonical = known.or(added.is_built_in().then_some(&written))?;
        (!ty.is_dependent()).then(|| type_words(canonical) == type_words(ty.canonical()))
    }

    fn collides(&self) -> bool {
        match self.parameter.added {
            Some(_) => {
                self.rival_of_added().is_some_and(|rival| self.adds(rival.ty()) == Some(true))
            }
            None => self.rest_is_alike(),
        }
    }

    /// Whether some parameter differs between the two in a way that decides every call.
    fn is_told_apart(&self) -> bool {
        let [function, other] = self.functions;
        // The new argument is then cast to its exact type.
        let by_added = self.rival_of_added().is_some_and(|rival| {
            self.adds(rival.ty()) == Some(false) && always_gets_exact(other, rival)
        });
        let passes_zero = || {
            let mut arguments =
                self.functions.into_iter().flat_map(calls).flat_map(Node::arguments);
            arguments.any(|given| given.anchor().text() == "0")
        };
        by_added
            || self.opposed().any(|[mine, theirs]| {
                let (a, b) = (mine.ty(), theirs.ty());
                let differ = !a.is_dependent()
                    && !b.is_dependent()
                    && get_unqualified_type(a) != get_unqualified_type(b);
                (are_unrelated(a, b) && !passes_zero())
                    || are_class_and_scalar([(function, mine), (other, theirs)])
                    || are_class_and_scalar([(other, theirs), (function, mine)])
                    || (differ
                        && always_gets_exact(function, mine)
                        && always_gets_exact(other, theirs))
            })
    }
}

fn always_gets_exact(function: Entity<'_>, parameter: Node<'_>) -> bool {
    let mut given = calls(function).map(|call| call.arguments().nth(parameter.index()));
    given.all(|given| {
        given.is_some_and(|given| {
            given.kind() == Kind::DefaultArgument
                || get_unqualified_type(given.written().ty())
                    == get_unqualified_type(parameter.ty())
        })
    })
}

/// Whether the first parameter takes a class and the second a scalar, and no argument for either is
/// of the other kind. A call then needs a user-defined conversion to reach the other function.
fn are_class_and_scalar<'p>(parameters: [(Entity<'p>, Node<'p>); 2]) -> bool {
    let is_class = |ty: Type<'_>| ty.without_reference().shape() == TypeKind::Record;
    let is_scalar = |ty: Type<'_>| ty.without_reference().is_number() || get_unqualified_type(ty).0;
    let [class, scalar] = parameters;
    let get_argument_types = |(function, parameter): (Entity<'p>, Node<'p>)| {
        calls(function)
            .filter_map(move |call| Some(call.arguments().nth(parameter.index())?.written().ty()))
    };
    is_class(class.1.ty())
        && is_scalar(scalar.1.ty())
        && get_argument_types(class).all(|it| is_class(it) || it.is_dependent())
        && !get_argument_types(scalar).any(is_class)
}

/// A pointer and a number, so that nothing but `0` converts to both.
fn are_unrelated(a: Type<'_>, b: Type<'_>) -> bool {
    let is_number = |ty: Type<'_>| ty.is_number() && !ty.is(Builtin::Bool);
    (is_number(a) && get_unqualified_type(b).0) || (get_unqualified_type(a).0 && is_number(b))
}

/// Whether a type points to something, and that or itself, without qualifiers.
fn get_unqualified_type(ty: Type<'_>) -> (bool, &str) {
    match ty.without_reference() {
        ty if matches!(ty.shape(), TypeKind::Pointer | TypeKind::Array) => {
            (true, ty.element().canonical())
        }
        ty => (false, ty.canonical()),
    }
}

/// The same for all ways to write a type, and for types that differ only in qualifiers.
fn type_words(ty: &str) -> Vec<&[u8]> {
    let mut words = lex::words(ty.as_bytes());
    words.retain(|word| {
        !matches!(*word, b"const" | b"volatile" | b"&" | b"int" | b"signed")
            && !word.starts_with(b"__restrict")
    });
    words.sort_unstable();
    words
}
