//! Explicit instantiations of function templates, for which clang's tree has no node.

use crate::bridge::*;
use crate::index::Slot;
use crate::{Entity, List, Program, Tok, TokId};
use rustc_hash::FxHashMap;

/// `template void step<float>(float);`, with or without `extern`.
pub struct ExplicitInstantiation<'p> {
    pub name: Tok<'p>,
    pub parameters: List<'p>,
    /// The templates that it could be of.
    pub templates: Vec<Entity<'p>>,
}

/// For the text of each name, its tokens and those that open their parameter lists.
pub(crate) type Instantiations = FxHashMap<u32, Vec<(TokId, TokId)>>;

fn find(program: &Program) -> Instantiations {
    let mut found = Instantiations::default();
    let keyword = program.text_id("template");
    for start in program.tokens().filter(|token| Some(token.text_id()) == keyword) {
        if start.next().text() == "<" || matches!(start.previous().text(), "." | "->" | "::") {
            continue;
        }
        if let Some((name, open)) = declarator(start.next()) {
            found.entry(name.text_id()).or_default().push((name.id, open.id));
        }
    }
    found
}

/// The name and the `(` of the function that is declared from `token` on.
fn declarator(mut token: Tok<'_>) -> Option<(Tok<'_>, Tok<'_>)> {
    let (mut angles, mut name) = (0, token);
    while !matches!(token.text(), "" | ";" | "{") {
        if token.text() == "(" {
            if angles == 0 && !matches!(name.text(), "__attribute__" | "decltype" | "alignas") {
                return Some((name, token));
            }
            token = token.partner()?;
        } else if angles == 0 && token.angles() == 0 {
            name = token;
        }
        angles += token.angles();
        token = token.next();
    }
    None
}

impl Program {
    /// Whether a token is the name that an explicit instantiation gives a parameter.
    pub fn is_instantiation_parameter(&self, token: Tok<'_>) -> bool {
        let all = self.index.get_table(Slot::Instantiations, || find(self));
        let ends_item = matches!(token.next().text(), "," | ")")
            && !matches!(token.previous().text(), "," | "(" | "const" | "::" | "<");
        let inside = |&(_, open): &(TokId, TokId)| {
            open < token.id && self.token(open).partner().is_some_and(|close| token.id < close.id)
        };
        ends_item && all.values().flatten().any(inside)
    }

    pub fn explicit_instantiations(&self, name: &str) -> Vec<ExplicitInstantiation<'_>> {
        let all = self.index.get_table(Slot::Instantiations, || find(self));
        let named = self.text_id(name).and_then(|name| all.get(&name)).into_iter().flatten();
        let instantiations = named.filter_map(|&(name, open)| {
            let (name, open) = (self.token(name), self.token(open));
            let parameters = List::of_types(open, open.partner()?);
            Some(ExplicitInstantiation {
                templates: templates(name, &parameters),
                name,
                parameters,
            })
        });
        instantiations.collect()
    }
}

fn templates<'p>(name: Tok<'p>, parameters: &List<'p>) -> Vec<Entity<'p>> {
    let program = name.program;
    let parses = program.parses_of(name.position().file);
    let symbols = program.symbols_named(name.text());
    let mut found: Vec<_> = (symbols
        .filter(|s| s.kind() == SymbolKind::Function && s.is(SymbolFlag::Template)))
    .map(|symbol| symbol.entity())
    .filter(|entity| entity.parses().iter().any(|parse| parses.contains(parse)))
    .collect();
    found.sort_by_key(|entity| entity.id);
    found.dedup();
    let qualifier = (name.previous().text() == "::").then(|| format!("{}::", name.step(-2).text()));
    let count = parameters.items.len();
    let tests: [&dyn Fn(&Entity<'p>) -> bool; 2] = [
        &|entity| {
            qualifier.as_ref().is_none_or(|qualifier| entity.symbol().scope().ends_with(qualifier))
        },
        &|entity| {
            let list = entity.primary().and_then(|node| node.parameter_list());
            list.is_some_and(|list| list.pack.is_some() || list.items.len() == count)
        },
    ];
    for test in tests {
        if found.iter().any(test) {
            found.retain(test);
        }
    }
    found
}
