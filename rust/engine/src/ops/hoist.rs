//! Moving a local variable to namespace scope.

use super::{OpContext, OpResult};
use crate::change::{Intent, RefusalReason, When};
use crate::text::{Piece, Text};
use cudaxform_analysis::is_pure_name;
use cudaxform_facts::{
    Condition, Kind, Node, Position, Role, Side, Symbol, SymbolFlag, SymbolKind, Tokens,
};

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (variable, at) = (work.node.as_written(), work.node.position());
    let Some((symbol, function)) = variable.symbol().zip(variable.enclosing_function()) else {
        return Ok(());
    };
    let cannot = |at, why: String| {
        RefusalReason::by_hand(at, format!("`{}` cannot leave its function: {why}", symbol.name()))
    };
    let statement = variable.parent().filter(|statement| {
        statement.role() == Role::Body
            && statement.parent().is_some_and(|block| block.kind() == Kind::Block)
    });
    let tokens = statement
        .and_then(Node::statement_tokens)
        .ok_or_else(|| cannot(at, "it is not declared by a statement of its own".into()))?;
    let is_hoisted = |node: Node<'p>| {
        node.find_nodes_at_same_location().any(|twin| work.matched.contains(&twin))
    };
    for name in statement.into_iter().flat_map(Node::subtree) {
        let Some(used) = name.symbol() else { continue };
        let own = used.mentions_in(variable.root()).find(|mention| mention.is_declaration());
        let leaves_too =
            own.is_some_and(|own| is_hoisted(own) || variable.contains(own) && own != variable);
        if !leaves_too && is_found_only_inside(name, used, function) {
            let why = format!("its declaration has `{}`, which stays there", used.name());
            return Err(cannot(name.position(), why));
        }
    }
    if let Some(at) = macro_defined_inside(tokens, variable.root()) {
        return Err(cannot(at, "its declaration uses this macro".into()));
    }
    let lasts = variable.memory_space().is_some()
        || symbol.is(SymbolFlag::StaticStorage)
        || variable.ty().is_const();
    if (variable.initializer().is_some() && !lasts)
        || variable.child(Role::Init).is_some_and(|init| !work.run.effects.is_invariant(init))
    {
        return Err(cannot(
            at,
            "its initialiser would no longer run when the function does".into(),
        ));
    }
    if variable.instances().len() > 1 && !variable.ty().is_const() {
        return Err(cannot(at, "each instance of the template has its own".into()));
    }
    let entity = symbol.entity();
    // Another branch may declare the variable differently.
    work.change.watches.push(crate::change::Watch::within(symbol.name(), function));
    let name = free_name(work, symbol, function);
    if name != symbol.name() && work.claim(work.entity_job(entity), &name)? {
        work.change.watches.push(crate::change::Watch::entity(entity));
        work.rename_entity(entity, &name)?;
    }
    // In a header, or as an ordinary variable, it could meet its own name again at link time.
    let in_main_file =
        work.run.program.parses.iter().any(|parse| parse.files.first() == Some(&at.file));
    let has_linkage = variable
        .attributes()
        .iter()
        .any(|attribute| matches!(&*attribute.text, "static" | "extern"));
    let has_rival = || {
        let mut others =
            work.run.program.symbols_named(&name).filter(|other| other.entity() != entity);
        others.any(|other| {
            other.is(SymbolFlag::External) || other.mentions().any(|it| work.matched.contains(&it))
        })
    };
    let internal = !has_linkage
        && !variable.ty().is_const()
        && (!in_main_file || variable.memory_space().is_none() || has_rival());
    let text = Text(vec![
        Piece::Literal(if internal { "static " } else { "" }.into()),
        Piece::Copy(tokens),
    ]);
    let around = variable
        .root()
        .declaration_tokens()
        .ok_or_else(|| cannot(at, "the function has no text".into()))?;
    let text = match format_condition(variable, around.first.position()) {
        Some(condition) => Text::from(format!("#if {condition}\n")).then(text).then("\n#endif"),
        None => text,
    };
    work.add_intent(Intent::Lines { tokens: around, when: When::Before, text });
    work.add_intent(Intent::Delete { tokens });
    Ok(())
}

/// The condition of the branches around `variable` that open after `start`, if there are any.
fn format_condition(variable: Node<'_>, start: Position) -> Option<String> {
    let position = Some(variable.position()).filter(|it| it.file == start.file)?;
    let mut conditions = variable.source().conditions_at(position.offset);
    conditions.retain(|condition| condition.branch > start.offset);
    let terms = conditions.iter().map(|Condition { expression, holds, .. }| match holds {
        true if conditions.len() == 1 => expression.clone(),
        true => format!("({expression})"),
        false => format!("!({expression})"),
    });
    Some(terms.collect::<Vec<_>>().join(" && ")).filter(|it| !it.is_empty())
}

/// Whether a name would be unknown, or mean something else, in front of the function.
fn is_found_only_inside<'p>(name: Node<'p>, used: Symbol<'p>, function: Node<'p>) -> bool {
    if used.is(SymbolFlag::Local) || used.kind() == SymbolKind::TemplateParam {
        return true;
    }
    let is_name = matches!(name.kind(), Kind::Name | Kind::TypeName);
    if !is_name || name.anchor().previous().text() == "::" || used.scope().is_empty() {
        return false;
    }
    let scope = function.symbol().map_or("", Symbol::scope);
    let is_out_of_line = function.qualified_name_start() != function.name_token();
    let opens_namespace = || {
        let directives = name.program.symbols_named("<using-directive>");
        directives.flat_map(|directive| directive.mentions_in(function)).next().is_some()
    };
    used.is(SymbolFlag::Member)
        || (is_out_of_line && scope == used.scope())
        || (!scope.starts_with(used.scope()) && opens_namespace())
}

/// The definition, inside `root`, of a macro that gave one of the tokens.
fn macro_defined_inside(tokens: Tokens<'_>, root: Node<'_>) -> Option<Position> {
    let start = root.position();
    let edges = tokens.iter().flat_map(|token| token.all_edges(Side::Begin));
    let mut definitions = edges.filter(|edge| edge.context.in_definition).map(|edge| edge.at);
    definitions.find(|at| at.file == start.file && at.offset > start.offset)
}

/// Whether the headers that every CUDA source includes declare `name`. No fact lists those that
/// the project does not use.
fn is_library_name(name: &str) -> bool {
    const NAMES: &str = "clock div gamma index j0 j1 jn norm rand random select signgam \
        time timezone y0 y1 yn";
    is_pure_name(name) || NAMES.split_whitespace().any(|it| it == name)
}

/// The variable's own name if nothing else will have it at namespace scope.
fn free_name<'p>(work: &OpContext<'_, 'p>, symbol: Symbol<'p>, function: Node<'p>) -> String {
    let (program, entity) = (work.run.program, symbol.entity());
    let rivals = |name: &str| -> Vec<Symbol<'p>> {
        let rival = |other: &Symbol<'p>| {
            let hoisted = other.mentions().any(|node| work.matched.contains(&node));
            // What it hides now would hide it, once it is further out.
            let in_the_way = match other.is(SymbolFlag::Local) {
                true => other.mentions_in(function).next().is_some(),
                false if other.is(SymbolFlag::Member) => {
                    function.symbol().is_some_and(|own| own.is(SymbolFlag::Member))
                }
                false => other.kind() != SymbolKind::Header,
            };
            // Another build of this function may declare the variable in another branch.
            let mut owners = other.mentions().filter_map(Node::enclosing_function);
            let is_alternative = other.is(SymbolFlag::Local)
                && !in_the_way
                && owners.any(|it| it.site() == function.site());
            other.entity() != entity
                && !is_alternative
                && (hoisted || in_the_way)
                && (entity.meets(other.entity()) || other.kind() == SymbolKind::Macro)
        };
        program.symbols_named(name).filter(rival).collect()
    };
    let namesakes = rivals(symbol.name());
    let mut unparsed = program.find_skipped_spellings(symbol.name().as_bytes()).iter();
    let file = function.position().file;
    if namesakes.is_empty()
        && !is_library_name(symbol.name())
        && !unparsed.any(|it| program.are_compiled_together(file, it.file))
    {
        return symbol.name().to_owned();
    }
    // Overloads, and blocks of one function, share the prefix.
    let in_namesake = |other: &&Symbol<'p>| {
        other
            .mentions()
            .next()
            .and_then(Node::enclosing_function)
            .is_some_and(|f| f.word() == function.word())
    };
    let earlier = namesakes
        .iter()
        .filter(in_namesake)
        .filter(|other| {
            other.position() < symbol.position() && other.kind() == SymbolKind::Variable
        })
        .count();
    let prefixed = format!("{}_{}", function.word(), symbol.name());
    let names = (1..)
        .map(|number| if number == 1 { prefixed.clone() } else { format!("{prefixed}{number}") });
    names
        .filter(|name| program.symbols_named(name).next().is_none())
        .nth(earlier)
        .unwrap_or_default()
}
