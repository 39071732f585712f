//! Binds the names of a pattern to the symbols of a program.

use super::term::{Pattern, is_builtin_type_word};
use cudaxform_facts::{
    FileId, Kind, Node, NodeFlag, Program, Symbol, SymbolFlag, SymbolKind, Tok, Tokens,
};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

/// How far namespace aliases and macros that name other macros are followed.
const MAX_ALIAS_DEPTH: usize = 8;

/// What one name of a pattern refers to.
#[derive(Default)]
pub struct Resolution<'p> {
    /// The overloads of one entity, in every file.
    pub symbols: Vec<Symbol<'p>>,
    pub is_object_macro: bool,
    pub is_function_macro: bool,
}

pub enum NameProblem<'p> {
    /// No file declares or uses the name.
    Undeclared(&'p str),
    /// The name, and one symbol for each entity that it could mean.
    Ambiguous(&'p str, Vec<Symbol<'p>>),
    /// A use of the pattern's macro whose arguments are not written after its name.
    Indirect(Node<'p>),
}

pub type Names<'p> = FxHashMap<&'p str, Resolution<'p>>;

pub fn resolve_names<'p>(
    program: &'p Program,
    pattern: &'p Pattern,
) -> (Names<'p>, Vec<NameProblem<'p>>) {
    let terms = pattern.alternatives.iter().flat_map(|alternative| alternative.collect_names());
    let (mut names, mut problems) = (Names::default(), Vec::new());
    for name in terms.map(|term| term.text.as_str()).collect::<IndexSet<_>>() {
        let resolution = match resolve_name(program, name) {
            Ok(resolution) => {
                let is_known = !resolution.symbols.is_empty()
                    || resolution.is_object_macro
                    || resolution.is_function_macro
                    || is_builtin_type_word(name);
                problems.extend((!is_known).then_some(NameProblem::Undeclared(name)));
                resolution
            }
            Err(symbols) => {
                problems.push(NameProblem::Ambiguous(name, symbols));
                Resolution::default()
            }
        };
        names.insert(name, resolution);
    }
    let words = pattern.types.values().flatten().flat_map(|ty| ty.text.split(' '));
    problems
        .extend(words.filter(|word| is_unknown_type(program, word)).map(NameProblem::Undeclared));
    (names, problems)
}

/// Whether `word` is an identifier that neither the language nor any type of the program has.
fn is_unknown_type(program: &Program, word: &str) -> bool {
    let is_known = is_builtin_type_word(word)
        || matches!(word, "const" | "volatile" | "struct" | "std")
        || word.ends_with("_t")
        || program.text_id(word).is_some();
    word.starts_with(|first: char| first.is_ascii_alphabetic()) && !is_known
}

fn resolve_name<'p>(program: &'p Program, name: &str) -> Result<Resolution<'p>, Vec<Symbol<'p>>> {
    let word = name.trim_start_matches("::");
    // Testing a macro that is not defined gives a symbol too, with no location.
    let macros = program
        .symbols_named(word)
        .filter(|symbol| symbol.kind() == SymbolKind::Macro && symbol.get_span().space != 0);
    let mut resolution = Resolution::default();
    let mut renamed = IndexSet::new();
    for mention in macros.flat_map(Symbol::mentions) {
        if mention.is(NodeFlag::TakesArguments) {
            resolution.is_function_macro = true;
        } else {
            resolution.is_object_macro = true;
            renamed.extend(find_expanded_name(mention).into_iter().flat_map(Node::candidates));
        }
    }
    resolution.symbols = match look_up(program, name) {
        Err(_) if resolution.is_object_macro || resolution.is_function_macro => Vec::new(),
        symbols => symbols?,
    };
    // A macro for a variable may name another one at each use.
    resolution.symbols.extend(renamed.into_iter().filter(|it| it.kind() == SymbolKind::Function));
    Ok(resolution)
}

/// The name that a use of an object-like macro expands to.
fn find_expanded_name(macro_use: Node<'_>) -> Option<Node<'_>> {
    macro_use.find_expansions().into_iter().find(|node| node.kind() == Kind::Name)
}

/// Facts hold only the library declarations that a project uses. These are known without a use.
fn is_known_library_function(name: &str) -> bool {
    cudaxform_analysis::is_pure_name(name)
}

fn is_global(symbol: Symbol<'_>) -> bool {
    !symbol.is(SymbolFlag::Local) && symbol.scope().is_empty()
}

/// The entities named `word`, without macros and constructors.
fn find_entities<'p>(program: &'p Program, word: &str) -> impl Iterator<Item = Symbol<'p>> {
    program.symbols_named(word).filter(|symbol| {
        !matches!(symbol.kind(), SymbolKind::Macro | SymbolKind::Header | SymbolKind::TemplateParam)
            && !symbol.is(SymbolFlag::Special)
    })
}

/// Whether code in `file` could mean something global by `word`.
pub fn has_global_declaration(
    program: &Program,
    word: &str,
    file: FileId,
    is_callee: bool,
) -> bool {
    let is_visible = |symbol: Symbol<'_>| {
        symbol.is(SymbolFlag::System)
            || (symbol.mentions())
                .any(|mention| program.are_compiled_together(mention.position().file, file))
    };
    (is_callee && is_known_library_function(word))
        || find_entities(program, word)
            .any(|it| is_global(it) && it.kind() != SymbolKind::Other && is_visible(it))
}

/// `path`, with the namespace that its first component is an alias of.
fn expand_namespace_alias(program: &Program, path: &str) -> Option<String> {
    let (first, rest) = path.split_once("::")?;
    let declarations = program.symbols_named(first).flat_map(Symbol::mentions);
    let alias = declarations.filter(|node| node.kind() == Kind::Declaration).find_map(|node| {
        node.tokens().filter(|it| it.first.text() == "namespace" && it.first.step(2).text() == "=")
    })?;
    let target: String = Tokens::iter(alias).skip(3).map(Tok::text).collect();
    Some(format!("{}::{rest}", target.trim_start_matches("::")))
}

/// The symbols that `name` refers to, or else one symbol of each entity that it could mean.
pub fn look_up<'p>(program: &'p Program, name: &str) -> Result<Vec<Symbol<'p>>, Vec<Symbol<'p>>> {
    let written = name.trim_start_matches("::").to_owned();
    let paths = std::iter::successors(Some(written), |path| expand_namespace_alias(program, path));
    let path = paths.take(MAX_ALIAS_DEPTH).last().unwrap_or_default();
    let word = path.rsplit("::").next().unwrap_or_default();
    // By qualified name. All local declarations are one group, without a name.
    let mut groups = IndexMap::<&str, Vec<Symbol<'p>>>::new();
    for symbol in find_entities(program, word) {
        let is_local = symbol.is(SymbolFlag::Local);
        let mut key = if is_local { "" } else { symbol.qualified_name() };
        if is_exported_by_std(symbol) && path.strip_prefix("std::").unwrap_or(&path) == word {
            key = if path == word { symbol.name() } else { "std" };
        }
        match find_using_targets(symbol) {
            targets if targets.is_empty() => groups.entry(key).or_default().push(symbol),
            targets if key == path => groups.entry(key).or_default().extend(targets),
            _ => {}
        }
    }
    if let Some(symbols) = groups.swap_remove(&*path).or_else(|| groups.swap_remove("std")) {
        return Ok(symbols);
    }
    let suffix = format!("::{path}");
    groups.retain(|key, _| key.ends_with(&suffix) || (key.is_empty() && path == word));
    match groups.len() {
        _ if name.starts_with("::") || is_known_library_function(&path) => Ok(Vec::new()),
        0 | 1 => Ok(groups.into_values().flatten().collect()),
        _ => Err(groups.into_values().map(|symbols| symbols[0]).collect()),
    }
}

/// Whether the symbol may be part of the C library, which is both global and in `std`.
fn is_exported_by_std(symbol: Symbol<'_>) -> bool {
    let name = symbol.name();
    symbol.is(SymbolFlag::System)
        && !matches!(name, "min" | "max" | "remove")
        && match symbol.scope() {
            "" => true,
            "std::" => is_known_library_function(name) || name.ends_with("_t"),
            _ => false,
        }
}

/// For a using-declaration, what it makes visible.
fn find_using_targets(symbol: Symbol<'_>) -> Vec<Symbol<'_>> {
    let mentions = symbol.mentions().take_while(|_| symbol.kind() == SymbolKind::Other);
    let targets = mentions.filter(|node| node.is_declaration()).flat_map(Node::candidates);
    targets.filter(|&target| target != symbol).collect()
}
