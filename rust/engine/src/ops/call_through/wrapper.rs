//! The project's function or macro that a launch is to go through, and all that it uses.

use cudaxform_analysis::builds;
use cudaxform_facts::lex::words;
use cudaxform_facts::{
    Entity, Kind, MacroDefinition, Node, Position, Program, Symbol, SymbolFlag, SymbolKind,
};
use indexmap::IndexSet;

pub struct LaunchWrapper<'p> {
    macros: Vec<MacroDefinition<'p>>,
    /// Found by name, since nothing may use the wrapper yet, and then along calls.
    functions: IndexSet<Entity<'p>>,
}

impl<'p> LaunchWrapper<'p> {
    /// `callee` is the wrapper as the new code at `launch` names it.
    pub fn find(launch: Node<'p>, callee: &str) -> LaunchWrapper<'p> {
        let (program, file) = (launch.program, launch.position().file);
        let name = words(callee.as_bytes()).pop().unwrap_or_default();
        let own = program.find_visible_macros(name, file);
        let mut macros =
            program.find_macros_transitively(own.iter().flat_map(|it| it.get_body_words()), file);
        macros.extend(own);
        let mut names: IndexSet<&[u8]> = IndexSet::from([name]);
        for definition in &macros {
            let parameters = definition.get_parameters();
            names.extend(definition.get_body_words().filter(|word| !parameters.contains(word)));
        }
        let symbols = names
            .iter()
            .flat_map(|name| program.symbols_named(str::from_utf8(name).unwrap_or_default()));
        let declarations =
            symbols.filter(|it| !it.is(SymbolFlag::System)).flat_map(get_function_declarations);
        let mut functions = IndexSet::new();
        for declaration in declarations {
            functions.extend(declaration.entity());
            functions.extend(declaration.functions_reached());
        }
        LaunchWrapper { macros, functions }
    }

    /// Whether `launch` is the wrapper's own, which would recurse if it went through the wrapper.
    pub fn contains(&self, launch: Node<'p>) -> bool {
        let is_in_macro = launch.get_primary_token().spelling().is_some_and(|at| {
            self.macros
                .iter()
                .any(|it| it.file == at.file && it.directive.bytes.contains(&at.offset))
        });
        // A function that only shares a name with one of a macro's launches a fixed kernel.
        let is_fixed = launch
            .as_written()
            .launch()
            .is_some_and(|it| it.kernel().is_some_and(|kernel| !kernel.is(SymbolFlag::Template)));
        let function = launch.enclosing_function().and_then(Node::entity);
        is_in_macro
            || function.is_some_and(|it| {
                self.functions.contains(&it) && (self.macros.is_empty() || !is_fixed)
            })
    }

    pub fn is_macro(&self) -> bool {
        !self.macros.is_empty()
    }

    pub fn forwards_without_conversion(&self) -> bool {
        let bodies = self.functions.iter().flat_map(|function| function.bodies());
        // A launcher that also counts or logs its pack has no summary, so its launch must tell.
        let is_untyped = |node: Node<'p>| {
            node.launch().is_some_and(|it| !it.arrays().is_empty())
                || node.kind() == Kind::Call && node.word().starts_with("cuLaunch")
        };
        self.functions.iter().any(|function| function.forwards_without_conversion())
            || bodies.flat_map(Node::subtree).any(is_untyped)
    }

    /// The branches in which another build may implement the wrapper differently.
    pub fn find_unparsed_text(&self, program: &Program) -> Vec<Position> {
        let bodies = self.functions.iter().flat_map(|function| function.definitions());
        let macros = self.macros.iter().flat_map(|it| {
            program.find_skipped_words(it.file, it.directive.lexemes.clone()).take(1)
        });
        bodies.flat_map(builds::find_unparsed_text).chain(macros).collect()
    }
}

/// Those of a function, or of the methods of a class.
fn get_function_declarations(symbol: Symbol<'_>) -> Vec<Node<'_>> {
    let declarations = symbol.entity().all_declarations();
    match symbol.kind() {
        SymbolKind::Function => declarations.collect(),
        SymbolKind::Type => {
            let methods =
                declarations.flat_map(Node::children).filter(|it| it.kind() == Kind::Function);
            methods.filter_map(Node::entity).flat_map(Entity::all_declarations).collect()
        }
        _ => Vec::new(),
    }
}
