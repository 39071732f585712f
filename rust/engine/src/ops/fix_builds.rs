//! Checks that a fix does not rely on one definition of a macro or of a type alias.

use super::{OpContext, OpResult};
use crate::change::RefusalReason;
use crate::matches::quote_match;
use crate::pattern::{Capture, Match, is_builtin_type_word};
use cudaxform_analysis::builds;
use cudaxform_facts::{Kind, Node, NodeFlag, Position, Program, Side, SymbolFlag, SymbolKind, Tok};
use std::collections::BTreeSet;

/// The name of the macro whose definition contains `at`.
fn get_enclosing_macro(program: &Program, at: Position) -> Option<&[u8]> {
    let source = program.source(at.file);
    Some(source.macro_name(source.definition_at(at.offset)?))
}

/// The macros whose definitions spell `token`, or a use of a macro that it starts or ends.
fn find_spelling_macros<'p>(token: Tok<'p>) -> impl Iterator<Item = &'p [u8]> {
    let edges = [Side::Begin, Side::End].into_iter().flat_map(move |side| token.all_edges(side));
    edges.filter_map(move |edge| get_enclosing_macro(token.program, edge.at))
}

impl<'p> OpContext<'_, 'p> {
    /// Refuses a fix that would move text across the boundary of a macro, where that is wrong.
    pub(super) fn check_macro_boundaries(&self, found: &Match<'p>) -> OpResult {
        let (node, program) = (self.node, self.run.program);
        let Some(tokens) = node.tokens().filter(|_| node.kind() != Kind::MacroUse) else {
            return Ok(());
        };
        let context =
            node.get_primary_token().all_edges(Side::Begin).first().map(|edge| edge.context);
        if matches!(node.kind(), Kind::Binary | Kind::Assign | Kind::Conditional | Kind::Operator)
            && context.is_some_and(|it| it.in_argument())
            && !tokens.get_spelling_ranges().iter().any(|it| Some(it.context) == context)
        {
            let reason = "this operator is in an argument of a macro, and an operand extends beyond that argument";
            let remedy = "put parentheses around the parameter in the definition of the macro";
            return Err(RefusalReason::new(node.position(), reason, remedy));
        }
        let home =
            if node.is(NodeFlag::Expression) { node.get_primary_token() } else { node.anchor() };
        let own: Vec<_> = find_spelling_macros(home).collect();
        for (_, captured) in found.get_captured_nodes() {
            let Some(tokens) = captured.tokens() else { continue };
            let is_copied_as_written = tokens.get_spelling_ranges().iter().any(|writing| {
                let start = Position { file: writing.file, offset: writing.range.start };
                get_enclosing_macro(program, start).is_none_or(|name| own.contains(&name))
            });
            let is_nested = |token: &Tok<'p>| {
                let is_in_project =
                    token.spelling().is_some_and(|at| !program.source(at.file).system);
                !is_in_project
                    || find_spelling_macros(*token)
                        .filter(|it| !own.contains(it))
                        .collect::<std::collections::BTreeSet<_>>()
                        .len()
                        > 1
            };
            if let Some(token) = tokens.iter().filter(|_| !is_copied_as_written).find(is_nested) {
                let reason = format!(
                    "the fix would inline a part of a macro, and write `{}` for a macro that it uses",
                    token.text()
                );
                return Err(RefusalReason::by_hand(node.position(), reason));
            }
            let macros = [tokens.first, tokens.last].into_iter().flat_map(find_spelling_macros);
            for name in macros.filter(|name| !is_copied_as_written && !own.contains(name)) {
                let definitions = program.find_visible_macros(name, node.position().file);
                let name = String::from_utf8_lossy(name).into_owned();
                let is_overridable = definitions.iter().any(|it| it.is_default())
                    && !self.run.rules.never_defined.contains(&name);
                if is_overridable || definitions.len() > 1 {
                    let reason = format!(
                        "the fix would inline a part of `{name}`, which another build can define differently"
                    );
                    return Err(RefusalReason::by_hand(node.position(), reason));
                }
            }
        }
        self.check_captured_types(found)
    }

    /// The tokens of the type in `volatile __shared__ float x` include a specifier.
    fn check_captured_types(&self, found: &Match<'p>) -> OpResult {
        let is_specifier = |token: Tok<'p>| {
            matches!(
                token.text(),
                "__attribute__" | "__shared__" | "static" | "extern" | "constexpr"
            )
        };
        let has_specifier = found.captures.iter().any(|(_, capture)| {
            matches!(capture, Capture::Text { tokens: Some(tokens), .. } if tokens.iter().skip(1).any(is_specifier))
        });
        if !has_specifier {
            return Ok(());
        }
        let reason = "a storage class or an attribute is between the words of this type";
        Err(RefusalReason::new(self.node.position(), reason, "move it in front of the type"))
    }

    /// Requests the builds in which an operand under `types` may have another type. Once they are
    /// parsed, a site that does not match in all of them is partial.
    pub(super) fn check_constrained_types(&mut self, found: &Match<'p>) -> OpResult {
        for (name, capture) in &found.captures {
            let is_constrained = self.rule.pattern.types.contains_key(*name);
            for item in capture.get_items().iter().filter(|_| is_constrained) {
                if let Capture::Expression(node) | Capture::Variable(node) = item {
                    self.require_type_in_every_build(*node)?;
                }
            }
        }
        self.check_deduced_types(found)
    }

    /// A type that the match does not spell is written as clang prints it for this build and instance.
    fn check_deduced_types(&self, found: &Match<'p>) -> OpResult {
        let (pattern, program) = (&self.rule.pattern, self.run.program);
        let is_written =
            |name: &str| pattern.replacement_words.as_ref().is_none_or(|it| it.contains(name));
        let captures = found.captures.iter().filter(|(name, _)| is_written(name));
        let types = captures.filter_map(|(name, _)| match found.get_capture(name)? {
            Capture::Text { canonical, tokens: None } => Some(canonical),
            _ => None,
        });
        let constrained =
            found.get_captured_nodes().filter(|(name, _)| pattern.types.contains_key(*name));
        let mut operands: Vec<_> = constrained.map(|(_, node)| node).collect();
        operands.extend(operands.is_empty().then_some(self.node));
        let is_dependent = |operand: &Node<'p>| {
            operand.is(NodeFlag::Instance)
                && operand.as_written().subtree().any(|it| it.ty().is_dependent())
        };
        let is_configurable = |operand: &Node<'p>| {
            let macros = builds::find_variants(*operand).overridable_macros;
            macros.iter().any(|name| !self.run.rules.never_defined.contains(name))
        };
        let is_ambiguous = |word: &str| {
            let types = program.symbols_named(word).filter(|it| {
                matches!(
                    it.kind(),
                    SymbolKind::Type | SymbolKind::Alias | SymbolKind::TemplateParam
                ) && !it.is(SymbolFlag::System)
                    && program.are_compiled_together(it.position().file, self.node.position().file)
            });
            types
                .map(|it| (it.qualified_name(), it.is(SymbolFlag::Local)))
                .collect::<BTreeSet<_>>()
                .len()
                > 1
        };
        for ty in types {
            let words = || ty.split([' ', '<', '>', '[', ']', ',', '*', '&']);
            let cause = if operands.iter().any(is_dependent) {
                "holds for one instance of the template only"
            } else if words().any(|it| it.starts_with(|it: char| it.is_ascii_digit()))
                && operands.iter().any(is_configurable)
            {
                "may depend on the default of a macro"
            } else if words().any(is_ambiguous) {
                "may name another type here"
            } else {
                continue;
            };
            let reason = format!("the fix would spell the type `{ty}`, which {cause}");
            return Err(RefusalReason::new(
                self.node.position(),
                reason,
                "write the type with `decltype` of an operand",
            ));
        }
        Ok(())
    }

    fn require_type_in_every_build(&mut self, operand: Node<'p>) -> OpResult {
        let program = self.run.program;
        let mut variants = builds::find_variants(operand);
        variants.unparsed.retain(|&at| !crate::audit::is_dead(self.run, at));
        self.registry.unread_branches.extend(&variants.unparsed);
        let is_type_macro = |name: &[u8]| {
            program.find_macro_definitions(name).any(|definition| {
                let mut words = definition.get_body_words().peekable();
                words.peek().is_some()
                    && words.all(|it| str::from_utf8(it).is_ok_and(is_builtin_type_word))
            })
        };
        let defines_type = |&&at: &&Position| {
            let source = program.source(at.file);
            let word = String::from_utf8_lossy(source.word(source.lexed().index_at(at.offset)));
            program.symbols_named(&word).any(|symbol| symbol.kind() == SymbolKind::Alias)
                || get_enclosing_macro(program, at).is_some_and(is_type_macro)
        };
        let mut defaults = variants
            .overridable_macros
            .iter()
            .filter(|name| !self.run.rules.never_defined.contains(name));
        let (cause, remedy) =
            if let Some(name) = defaults.find(|name| is_type_macro(name.as_bytes())) {
                (
                    format!("the default of `{name}`, which a command line can override"),
                    format!("pass `--never-defined {name}`, or list the macro in `never_defined`"),
                )
            } else if let Some(&at) = variants.unparsed.iter().find(defines_type) {
                (
                    "a branch that could not be parsed".to_owned(),
                    crate::audit::get_branch_remedy(program, at),
                )
            } else {
                return Ok(());
            };
        let reason = format!("the type of {} depends on {cause}", quote_match(operand));
        Err(RefusalReason::new(operand.position(), reason, remedy))
    }
}
