//! Finds the matches of a pattern, from the references of its rarest name upward.

use super::capture::{Capture, Match, get_transparent_operand};
use super::matching::{Matcher, Solutions, get_attributed_statement, include_prefixes};
use super::resolve::{NameProblem, resolve_names};
use super::term::{Alternative, Pattern, Term, TermKind};
use super::types::Canonicalizer;
use cudaxform_analysis::SideEffects;
use cudaxform_facts::{Kind, Node, NodeFlag, Program, Role, Span, Symbol, SymbolKind};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// The matches of one node. The use of a macro has one for each expansion and instance.
pub struct Site<'p> {
    pub matches: Vec<Match<'p>>,
    /// The same text does not match in another instance, build or expansion.
    pub is_partial: bool,
}

pub struct Found<'p> {
    /// By the matched expression, the first matched statement, or the use of a macro.
    pub sites: IndexMap<Node<'p>, Site<'p>, FxBuildHasher>,
    pub problems: Vec<NameProblem<'p>>,
}

/// Where a node matches in several ways, the first that `accepts` approves is taken.
pub fn search<'p>(
    program: &'p Program,
    pattern: &'p Pattern,
    effects: &SideEffects,
    accepts: &dyn Fn(Node<'p>, &Match<'p>) -> bool,
) -> Found<'p> {
    let (names, problems) = resolve_names(program, pattern);
    let matcher = Matcher { pattern, names: &names, effects, types: Canonicalizer::new(program) };
    let mut found = Found { sites: IndexMap::default(), problems };
    for (index, alternative) in pattern.alternatives.iter().enumerate() {
        let state = Match { alternative: index, ..Match::default() };
        let select =
            |node, solutions: Solutions<'p>| solutions.into_iter().find(|it| accepts(node, it));
        let macro_name = match &alternative.terms[..] {
            [term] => matcher.get_macro_name(term),
            _ => None,
        };
        let arguments = alternative.terms[0].children.get(1);
        for macro_use in find_macro_uses(program, macro_name, arguments.is_some()) {
            if macro_use.get_invocation().is_none() {
                found.problems.push(NameProblem::Indirect(macro_use));
                continue;
            }
            let terms = arguments.map_or(&[][..], |arguments| &arguments.children);
            let expansions = collect_expansion_arguments(macro_use);
            let solutions =
                expansions.iter().map(|items| matcher.match_list(terms, items, state.clone()));
            let matches: Vec<_> = solutions.filter_map(|all| select(macro_use, all)).collect();
            let is_partial = matches.len() < expansions.len();
            if !matches.is_empty() {
                found.sites.entry(macro_use).or_insert(Site { matches, is_partial });
            }
        }
        for node in find_candidates(program, &matcher, alternative) {
            let solutions = match &alternative.terms[..] {
                _ if macro_name.is_some_and(|name| node.find_macro_use(name).is_some()) => continue,
                [term] if alternative.is_expression => {
                    matcher.match_expression(term, node, state.clone())
                }
                terms => matcher.match_sequence(terms, Some(node), state.clone()),
            };
            let is_own =
                || node.is_project_code() || is_written_as_macro(&matcher, alternative, node);
            if !solutions.is_empty()
                && is_most_instantiated(node)
                && is_own()
                && !found.sites.contains_key(&node)
            {
                let site =
                    select(node, solutions).map(|it| Site { matches: vec![it], is_partial: false });
                found.sites.extend(site.map(|site| (node, site)));
            }
        }
    }
    found.sites.sort_unstable_by(|a, _, b, _| a.id.cmp(&b.id));
    found
}

/// False for a node of a template that has instances, even if their nodes are of another kind.
fn is_most_instantiated(node: Node<'_>) -> bool {
    let kinds = [Kind::Operator, Kind::Cast, Kind::Construct, Kind::Literal];
    let has_instance =
        |kind| node.find_at_same_site(kind).any(|it| !it.is(NodeFlag::InTemplateDefinition));
    node.is_most_instantiated()
        && !(node.is(NodeFlag::InTemplateDefinition) && kinds.into_iter().any(has_instance))
}

/// Whether `node` is the expansion of a macro that the pattern names, or of `NULL`.
fn is_written_as_macro<'p>(
    matcher: &Matcher<'_, 'p>,
    alternative: &'p Alternative,
    node: Node<'p>,
) -> bool {
    let term = &alternative.terms[0];
    let name = matcher.get_macro_name(term).or((term.text == "NULL").then_some("NULL"));
    name.is_some_and(|name| node.find_macro_use(name).is_some())
}

fn find_macro_uses<'p>(
    program: &'p Program,
    name: Option<&'p str>,
    takes_arguments: bool,
) -> impl Iterator<Item = Node<'p>> {
    let symbols = name.into_iter().flat_map(|name| program.symbols_named(name));
    let mentions = symbols.filter(|it| it.kind() == SymbolKind::Macro).flat_map(Symbol::mentions);
    mentions.filter(move |node| {
        let (source, offset) = (node.source(), node.position().offset);
        let is_in_code =
            source.lexed().directive_at(offset).is_none_or(|it| source.keyword(it) == b"define");
        node.kind() == Kind::MacroUse
            && node.is(NodeFlag::TakesArguments) == takes_arguments
            && is_in_code
    })
}

/// The arguments of `macro_use`, once for each time that one of them is expanded.
fn collect_expansion_arguments(macro_use: Node<'_>) -> Vec<Vec<Capture<'_>>> {
    let arguments = macro_use.find_macro_arguments();
    let count = arguments.iter().map(Vec::len).max().unwrap_or(0).max(1);
    let expansions = (0..count).map(|expansion| {
        let items = arguments.iter().enumerate().map(|(index, nodes)| {
            let node = nodes.get(expansion * nodes.len() / count).copied();
            node.map_or(Capture::MacroArgument(macro_use, index), Capture::Expression)
        });
        items.collect()
    });
    expansions.collect()
}

/// Each name that a match of `term` must refer to, with its depth in `term`.
fn collect_anchors<'m, 'p>(
    matcher: &'m Matcher<'_, 'p>,
    term: &'p Term,
    depth: usize,
    anchors: &mut Vec<(&'m [Symbol<'p>], usize)>,
) {
    let resolution = matcher.names.get(&*term.text).filter(|_| term.kind == TermKind::Name);
    let is_type =
        |symbol: &Symbol<'p>| matches!(symbol.kind(), SymbolKind::Type | SymbolKind::Alias);
    match resolution {
        _ if matcher.get_macro_name(term).is_some() || term.kind == TermKind::Sizeof => {}
        Some(resolution)
            if resolution.is_function_macro || resolution.symbols.iter().any(is_type) => {}
        Some(resolution) if resolution.symbols.is_empty() => {}
        Some(resolution) => anchors.push((&resolution.symbols, depth)),
        None => term
            .children
            .iter()
            .for_each(|child| collect_anchors(matcher, child, depth + 1, anchors)),
    }
}

fn find_candidates<'p>(
    program: &'p Program,
    matcher: &Matcher<'_, 'p>,
    alternative: &'p Alternative,
) -> Vec<Node<'p>> {
    let term = &alternative.terms[0];
    let mut anchors = Vec::new();
    collect_anchors(matcher, term, 0, &mut anchors);
    anchors.retain(|_| {
        !alternative
            .collect_subterms()
            .any(|it| it.kind == TermKind::Declarator && !it.children[1].text.starts_with('$'))
    });
    let count_mentions =
        |symbols: &[Symbol<'p>]| symbols.iter().map(|it| it.mentions().count()).sum::<usize>();
    let nodes: IndexSet<_, FxBuildHasher> =
        match anchors.into_iter().min_by_key(|(it, _)| count_mentions(it)) {
            Some((symbols, depth)) => {
                let references = symbols.iter().flat_map(|symbol| symbol.references());
                references.flat_map(|name| climb(name, depth)).collect()
            }
            None => match get_root_kinds(matcher, term) {
                Some(kinds) => kinds.iter().flat_map(|&kind| program.nodes_of(kind)).collect(),
                None => program.nodes().collect(),
            },
        };
    let is_macro = matcher.get_macro_name(term).is_some();
    let is_candidate = |&node: &Node<'p>| match node.kind() {
        _ if node.tokens().is_none() => false,
        // Parentheses and braces match only as the outermost part of a macro's expansion.
        Kind::Paren | Kind::Block if is_macro => is_written_as_macro(matcher, alternative, node),
        _ if alternative.is_expression => {
            node.is(NodeFlag::Expression) && get_transparent_operand(node).is_none()
        }
        Kind::Variable => {
            term.kind == TermKind::Declaration
                && is_sole_global_variable(node)
                && alternative.terms.len() == 1
        }
        _ if node.role() != Role::Body || get_attributed_statement(node).is_some() => false,
        _ if term.is_list() => {
            let outer = include_prefixes(node);
            outer
                .parent()
                .is_some_and(|block| block.kind() == Kind::Block && block.id + 1 == outer.id)
        }
        Kind::Block => {
            term.kind == TermKind::Block
                && node.parent().is_some_and(|it| it.kind() != Kind::Function)
        }
        _ => term.kind != TermKind::Block,
    };
    nodes.into_iter().filter(is_candidate).collect()
}

/// Whether `variable` is declared outside functions, and shares its specifiers with no other.
fn is_sole_global_variable(variable: Node<'_>) -> bool {
    let Some((tokens, name)) = variable.tokens().zip(variable.name_token()) else { return false };
    let mut depth = 0;
    let follows_comma = tokens.first.through(name).iter().any(|token| {
        depth += token.nesting() + token.angles();
        depth == 0 && token.text() == ","
    });
    variable.parent().is_none() && tokens.last.next().text() == ";" && !follows_comma
}

/// `name` and those of its ancestors that a term of `depth` levels can cover.
fn climb(name: Node<'_>, depth: usize) -> impl Iterator<Item = Node<'_>> {
    let mut level = 0;
    std::iter::once(name).chain(name.ancestors().take_while(move |&node| {
        let is_ignored = get_transparent_operand(node).is_some()
            || matches!(node.kind(), Kind::Block | Kind::Other | Kind::FieldInit)
            || node.word() == "->";
        level += usize::from(!is_ignored);
        level <= depth && node.kind() != Kind::Function
    }))
}

/// None if a node of any kind may match.
fn get_root_kinds<'p>(matcher: &Matcher<'_, 'p>, term: &'p Term) -> Option<&'static [Kind]> {
    Some(match (term.kind, &*term.text) {
        _ if matcher.get_macro_name(term).is_some() => return None,
        (TermKind::Name, _) => &[Kind::Name, Kind::Member],
        (TermKind::Literal, _) => &[Kind::Literal],
        (TermKind::Operator, "?") => &[Kind::Conditional],
        (TermKind::Operator, "[") => &[Kind::Subscript, Kind::Operator],
        (TermKind::Operator | TermKind::Postfix, _) => {
            &[Kind::Unary, Kind::Binary, Kind::Assign, Kind::Operator]
        }
        (TermKind::Member, _) => &[Kind::Member],
        (TermKind::Call, _) => &[Kind::Call, Kind::Cast, Kind::Construct],
        (TermKind::Launch, _) => &[Kind::Launch],
        (TermKind::Cast, _) => &[Kind::Cast],
        (TermKind::Sizeof, _) => &[Kind::Unevaluated],
        (TermKind::Declaration, _) => &[Kind::DeclStatement, Kind::Variable],
        (TermKind::Syntax, "for" | "while" | "do") => &[Kind::Loop],
        (TermKind::Syntax, "if") => &[Kind::If],
        _ => return None,
    })
}

/// A token that identifies `node` in every instance, and whether `node` is an expression.
fn get_own_span(node: Node<'_>) -> (Span, bool) {
    let is_expression = node.is(NodeFlag::Expression);
    (if is_expression { node.get_primary_token() } else { node.anchor() }.span(), is_expression)
}

impl<'p> Found<'p> {
    /// Marks the sites whose text another instance or build reads as something that does not match.
    pub fn mark_partial_sites(&mut self, program: &'p Program) {
        let mut roots = FxHashMap::<(Span, bool), FxHashSet<Node<'p>>>::default();
        for node in self.sites.keys().filter(|node| node.kind() != Kind::MacroUse) {
            roots.entry(get_own_span(*node)).or_default().insert(node.root());
        }
        let nodes = program.nodes().take_while(|_| !roots.is_empty());
        let code = nodes.filter(|it| {
            !it.is(NodeFlag::InTemplateDefinition)
                && (it.is(NodeFlag::Expression) || it.role() == Role::Body)
        });
        // An instance has an empty block in place of a statement that `if constexpr` discards.
        let unmatched = code
            .filter(|node| node.tokens().is_some() && node.kind() != Kind::Block)
            .filter_map(|node| {
                let span = get_own_span(node);
                (!roots.get(&span)?.contains(&node.root())).then_some(span)
            });
        let unmatched: FxHashSet<_> = unmatched.collect();
        for (node, site) in &mut self.sites {
            site.is_partial |= unmatched.contains(&get_own_span(*node));
        }
    }

    /// Drops each match that is inside another, unless the replacement of that one copies it.
    /// `is_copied` tells whether the replacement uses a metavariable.
    pub fn remove_overlaps(&mut self, is_copied: impl Fn(&str) -> bool) {
        let mut enclosing: Vec<(Node<'p>, Node<'p>, Vec<Node<'p>>)> = Vec::new();
        self.sites.retain(|&node, site| {
            let first = &site.matches[0];
            enclosing.retain(|(_, last, _)| node.id < last.id || last.contains(node));
            let is_kept =
                enclosing.iter().all(|(_, _, copied)| copied.iter().any(|it| it.contains(node)));
            if is_kept && node.kind() != Kind::MacroUse {
                let captures = first.captures.iter().filter(|(name, _)| is_copied(name));
                let items = captures
                    .filter_map(|(name, _)| first.get_capture(name))
                    .flat_map(Capture::get_items);
                enclosing.push((
                    node,
                    first.last_statement.unwrap_or(node),
                    items.filter_map(Capture::get_node).collect(),
                ));
            }
            is_kept
        });
    }
}
