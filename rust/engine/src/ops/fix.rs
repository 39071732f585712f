//! Replaces a whole expression, a run of statements or the use of a macro.

use super::fix_text::{
    copy_written_arguments, enclose_dangling_ifs, is_simple_statement, is_wrapped,
    join_variadic_arguments, keep_attributes, keep_comments, keep_detached_comments,
    keep_operand_comments, keep_separators,
};
use super::replace::fit_to_expansions;
use super::{OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason};
use crate::difference::Difference;
use crate::rules::On;
use crate::syntax::{self, Predecessor};
use crate::text::{Piece, Text};
use cudaxform_facts::lex::{is_word_byte, words};
use cudaxform_facts::{
    Edge, Invocation, Kind, Node, NodeFlag, Position, Role, Side, SpellingRange, SymbolFlag,
    SymbolKind, Tok, Tokens,
};

/// The use of a macro, its text and its expansion.
type MacroUse<'p> = (Node<'p>, Invocation, Node<'p>);

impl<'p> OpContext<'_, 'p> {
    pub(super) fn apply_fix(&mut self, text: Text<'p>) -> OpResult {
        let node = self.node;
        let is_statement = matches!(self.rule.on, On::Statement | On::Loop)
            || (node.role() == Role::Body
                && !node.result_used()
                && (text.is_empty() || text.has_outside_brackets(b";")));
        self.request_skipped_macro_uses();
        self.check_recursion()?;
        if let Some(name) = self.find_self_initialization(&text) {
            // A match without operands is the value that defines the name.
            if self.found.is_some_and(|found| found.captures.is_empty()) {
                return Ok(());
            }
            let reason = format!("the fix would use `{name}` in its own initializer");
            return Err(RefusalReason::by_hand(node.position(), reason));
        }
        if let Some(invocation) = node.get_invocation() {
            return self.replace_invocation(&invocation, text);
        }
        let unwritten =
            || RefusalReason::by_hand(node.position(), "this code has no text of its own");
        let tokens = node.tokens().ok_or_else(unwritten)?;
        let text = match self.found {
            Some(found) => super::fix_names::restore_names(found, keep_separators(text))?,
            None => keep_separators(text),
        };
        let has_macro = self.rule.pattern.new_callees.iter().any(|name| {
            !node.program.find_visible_macros(name.as_bytes(), node.position().file).is_empty()
                || name == "assert"
        });
        let text = text.enclose_commas(|operand| has_macro && operand != node);
        if !text.is_written_as(tokens) {
            check_openmp_form(node, &text)?;
        }
        if is_statement {
            let last = self.found.and_then(|found| found.last_statement).unwrap_or(node);
            if last.is(NodeFlag::Expression)
                && last.result_used()
                && (text.is_empty() || !is_simple_statement(&text, false))
            {
                let reason = "this statement is the value of a statement expression";
                return Err(RefusalReason::by_hand(last.position(), reason));
            }
            let last = last.statement_tokens().ok_or_else(unwritten)?.last;
            return self
                .replace_statements(tokens.first.with_leading_specifiers().through(last), text);
        }
        if !text.is_written_as(tokens)
            && !tokens.get_spelling_ranges().iter().any(|it| is_wrapped(node, it, &text))
        {
            self.check_captures(&text)?;
            self.require_same_type(node);
            match self.find_specialized_macro_use()? {
                Some((macro_use, invocation, expansion)) => {
                    let text = fit_to_expansions(text, expansion, [], Rank::Match);
                    let text = copy_written_arguments(macro_use, &invocation, text);
                    self.add_intent(Intent::Invocation { node: macro_use, text });
                }
                None => {
                    self.replace_match(keep_operand_comments(join_variadic_arguments(text), tokens))
                }
            }
        }
        Ok(())
    }

    /// An edit in the body of a macro reaches each of its uses, so inactive ones are parsed too.
    fn request_skipped_macro_uses(&mut self) {
        for Edge { at, .. } in self.node.get_primary_token().all_edges(Side::Begin) {
            let source = self.run.program.source(at.file);
            if let Some(definition) = source.definition_at(at.offset) {
                let name = String::from_utf8_lossy(source.macro_name(definition)).into_owned();
                let uses = self.run.program.find_skipped_spellings(name.as_bytes());
                self.registry.unread_branches.extend(uses);
            }
        }
    }

    /// If the match is the body of a macro and relies on the value of an argument, that use and its
    /// expansion. An edit of the body would make the macro ignore its parameter.
    fn find_specialized_macro_use(&self) -> Result<Option<MacroUse<'p>>, RefusalReason> {
        let home =
            self.node.get_primary_token().all_edges(Side::Begin).first().map(|edge| edge.context);
        let is_argument = |leaf: &Node<'p>| {
            home.is_some_and(|home| home.in_definition && leaf.anchor().is_carried_into(home))
        };
        if !self.found.is_some_and(|found| found.expanded_leaves.iter().any(is_argument)) {
            return Ok(None);
        }
        self.find_whole_macro_use().map(Some).ok_or_else(|| self.report_specialized_macro())
    }

    fn report_specialized_macro(&self) -> RefusalReason {
        let reason = "this matches a part of a macro's body for the arguments of this use only";
        RefusalReason::by_hand(self.node.position(), reason)
    }

    fn find_whole_macro_use(&self) -> Option<MacroUse<'p>> {
        let at = self.node.get_primary_token().spelling()?;
        let source = self.run.program.source(at.file);
        let name = str::from_utf8(source.macro_name(source.definition_at(at.offset)?)).ok()?;
        let parentheses = self.node.ancestors().take_while(|outer| outer.kind() == Kind::Paren);
        let mut layers = std::iter::once(self.node).chain(parentheses);
        let (macro_use, expansion) = layers.find_map(|it| Some((it.find_macro_use(name)?, it)))?;
        let is_expanded_once =
            macro_use.find_expansions().iter().all(|it| it.site() == expansion.site());
        is_expanded_once.then_some((macro_use, macro_use.get_invocation()?, expansion))
    }

    /// Refuses a fix that calls a function which leads back to the one that holds the match.
    fn check_recursion(&self) -> OpResult {
        let Some(function) = self.node.enclosing_function().and_then(Node::entity) else {
            return Ok(());
        };
        let reaches = |code: Node<'p>| code.functions_reached().contains(&function);
        let (program, pattern) = (self.run.program, &self.rule.pattern);
        let names = pattern
            .new_callees
            .iter()
            .filter(|name| self.found.is_some() && pattern.introduces_callee(name));
        let mut callees = names.flat_map(|name| program.symbols_named(name));
        match callees
            .find(|it| it.kind() == SymbolKind::Function && it.entity().bodies().any(reaches))
        {
            Some(callee) if !reaches(self.node) => {
                let (callee, caller) =
                    (callee.qualified_name(), function.symbol().qualified_name());
                let reason =
                    format!("`{callee}` calls `{caller}`, so the fix would make the two recursive");
                Err(RefusalReason::by_hand(self.node.position(), reason))
            }
            _ => Ok(()),
        }
    }

    /// The name of the declaration that the match initializes, if the fix introduces a use of it.
    fn find_self_initialization(&self, text: &Text<'p>) -> Option<&'p str> {
        let declaration = self.node.ancestors().find(|outer| outer.is_declaration())?;
        let is_local = declaration.symbol()?.is(SymbolFlag::Local);
        let (name, outline) = (declaration.word(), text.outline());
        let is_used = outline.match_indices(name).any(|(start, _)| {
            let (before, after) = (outline[..start].trim_end(), &outline[start + name.len()..]);
            let is_member = before.ends_with('.') || before.ends_with("->");
            !(is_member
                || (is_local && before.ends_with("::"))
                || outline[..start].bytes().next_back().is_some_and(is_word_byte)
                || after.bytes().next().is_some_and(is_word_byte))
        });
        let is_introduced = self.rule.pattern.new_names.iter().any(|it| it == name);
        (declaration.kind() != Kind::Function && is_introduced && is_used).then_some(name)
    }

    fn require_same_type(&mut self, node: Node<'p>) {
        let has_fix = self.found.is_some() || self.rule.has_fix;
        if has_fix
            && !self.rule.pattern.allows_retype
            && node.is(NodeFlag::Expression)
            && node.result_used()
        {
            self.declare_difference(Difference::SameType { node: node.id });
        }
    }

    /// `tokens` end with the semicolon or the brace of the last statement.
    fn replace_statements(&mut self, tokens: Tokens<'p>, mut text: Text<'p>) -> OpResult {
        let node = self.node;
        let ends_in_copy = matches!(&text.0[..], [.., Piece::Copy(last), Piece::Literal(rest)]
            if rest.is_empty() && matches!(last.last.text(), ";" | "}"));
        let outline = text.outline();
        let ends_in_directive =
            outline.lines().last().is_some_and(|line| line.trim_start().starts_with('#'));
        let is_terminated = matches!(words(outline.as_bytes()).last(), Some(&(b";" | b"}")));
        if !text.is_empty() && !ends_in_copy && !ends_in_directive && !is_terminated {
            text = text.then(";");
        }
        if text.is_written_as(tokens) {
            return Ok(());
        }
        self.check_captures(&text)?;
        if self.found.map(|found| super::scopes::widens_scope(node, found, &text)).transpose()?
            == Some(true)
        {
            text = Text::from("{ ").then(text).then(" }");
        }
        self.find_specialized_macro_use()?
            .map_or(Ok(()), |_| Err(self.report_specialized_macro()))?;
        text = join_variadic_arguments(text);
        let home =
            if node.is(NodeFlag::Expression) { node.get_primary_token() } else { node.anchor() };
        let context = home.all_edges(Side::Begin).first().map(|edge| edge.context);
        let writings = tokens.get_spelling_ranges();
        let own = writings.iter().find(|writing| Some(writing.context) == context);
        if own.is_none() && node.is(NodeFlag::Expression) && node.statement_tokens() == Some(tokens)
        {
            // The semicolon is outside the macro or the argument that holds the expression.
            self.replace_match(if text.is_empty() { "(void)0".into() } else { text });
            return Ok(());
        }
        let mut parents =
            node.ancestors().filter(|it| !matches!(it.kind(), Kind::Label | Kind::Other));
        let is_in_block = parents.next().is_none_or(|parent| parent.kind() == Kind::Block)
            && own.is_none_or(|writing| {
                let start = Position { file: writing.file, offset: writing.range.start };
                syntax::classify_predecessor(node.program, start) != Predecessor::Prefix
            });
        let is_prefixed =
            node.parent().is_some_and(|it| matches!(it.kind(), Kind::Label | Kind::Other));
        if text.is_empty() && is_in_block && !is_prefixed {
            self.add_intent(Intent::Delete { tokens });
            return Ok(());
        }
        if text.is_empty() {
            text = "{}".into();
        } else if !is_in_block && outline.starts_with('#') | ends_in_directive {
            text = Text::from("{\n").then(text).then("\n}");
        } else if !is_in_block && !is_simple_statement(&text, tokens.last.next().text() == "else") {
            text = Text::from("{ ").then(text).then(" }");
        }
        let text = keep_comments(enclose_dangling_ifs(keep_attributes(text, tokens)), tokens);
        let is_one_expression =
            node.is(NodeFlag::Expression) && node.statement_tokens() == Some(tokens);
        let text = match is_one_expression {
            true => keep_operand_comments(text, tokens),
            false => keep_detached_comments(text, tokens),
        };
        self.add_intent(Intent::Replace { tokens, home, text, rank: Rank::Match });
        Ok(())
    }

    fn replace_invocation(&mut self, invocation: &Invocation, mut text: Text<'p>) -> OpResult {
        let (node, source) = (self.node, self.node.source());
        let plain = copy_written_arguments(node, invocation, text.clone());
        let context = node.anchor().all_edges(Side::Begin).first().map(|edge| edge.context);
        let writing = context.map(|context| SpellingRange {
            context,
            file: invocation.file,
            range: invocation.range.clone(),
        });
        if words(plain.plain().as_bytes()) == words(&source.bytes[invocation.range.clone()])
            || writing.is_some_and(|writing| is_wrapped(node, &writing, &plain))
        {
            return Ok(());
        }
        self.check_captures(&text)?;
        let expansions = node.find_expansions();
        if expansions.is_empty() && is_split_by_context(node, invocation) {
            let reason = "an operator beside this macro binds a part of its body, and would bind all of the fix";
            let remedy = "put the macro's body in parentheses first";
            return Err(RefusalReason::new(node.position(), reason, remedy));
        }
        expansions.iter().for_each(|&expansion| self.require_same_type(expansion));
        let has_semicolon = source.word(source.lexed().index_at(invocation.range.end)) == b";";
        let is_statement = |expansion: &&Node<'p>| expansion.role() == Role::Body;
        let is_in_block = context.is_some_and(|it| it.is_plain())
            && syntax::classify_predecessor(node.program, node.position())
                == Predecessor::Terminator
            && !expansions.is_empty()
            && expansions.iter().all(|it| it.parent().is_some_and(|it| it.kind() == Kind::Block));
        // The context that asks the most of the text decides.
        let strictest = expansions.iter().max_by_key(|&&it| syntax::get_required_precedence(it));
        text = match strictest {
            _ if text.is_empty() => text,
            _ if has_semicolon && !is_in_block && super::jumps::has_jumping_macro(node, &text) => {
                let text = super::replace::strip_semicolon(text);
                Text::from("if (1) { ").then(text).then("; } else (void)0")
            }
            // A wrapper would end the lifetime of the fix's variables, and take its `break`.
            _ if has_semicolon && is_in_block => super::replace::strip_semicolon(text),
            _ if has_semicolon
                && expansions.iter().all(|it| is_statement(&it) || it.is_declaration()) =>
            {
                super::replace::fit_to_statement(text)
            }
            Some(&expansion) => fit_to_expansions(text, expansion, [], Rank::Match),
            None => text,
        };
        let text = copy_written_arguments(node, invocation, text);
        self.add_intent(Intent::Invocation { node, text });
        Ok(())
    }
}

/// Whether a binary operator from the body of `macro_use` has an operand that is partly outside it.
fn is_split_by_context(macro_use: Node<'_>, invocation: &Invocation) -> bool {
    let (program, start) = (macro_use.program, macro_use.position());
    let is_inside = |token: Tok<'_>| {
        let at = token.position();
        at.file == start.file && invocation.range.contains(&at.offset)
    };
    let macros = syntax::Macros::new(program, start.file);
    let is_loose =
        syntax::get_precedence(&macro_use.source().bytes[invocation.range.clone()], macros)
            < syntax::Precedence::Postfix;
    let operators = [Kind::Binary, Kind::Conditional, Kind::Assign]
        .into_iter()
        .flat_map(|kind| program.nodes_of(kind));
    is_loose
        && operators
            .filter(|it| is_inside(it.get_primary_token()))
            .filter_map(Node::tokens)
            .any(|all| !is_inside(all.first) || !is_inside(all.last))
}

/// An OpenMP or OpenACC directive prescribes the form of a loop's head and of an atomic statement.
fn check_openmp_form<'p>(node: Node<'p>, text: &Text<'p>) -> OpResult {
    let is_governed = |statement: Node<'p>| {
        let at = statement.tokens().map_or(statement.position(), |all| all.first.position());
        let prefix = &node.program.source(at.file).bytes
            [syntax::find_attached_start(node.program, at)..at.offset];
        words(prefix).iter().any(|word| matches!(*word, b"omp" | b"acc" | b"ivdep" | b"novector"))
            || crate::edit::is_between_collapsed_loops(statement)
    };
    let is_broken = match node.parent() {
        _ if node.kind() == Kind::Loop => !text.outline().starts_with("for") && is_governed(node),
        _ if node.role() == Role::Body => is_governed(node),
        Some(parent) => parent.kind() == Kind::Loop && is_governed(parent),
        None => false,
    };
    if is_broken {
        let reason = "a directive such as OpenMP's requires this code to keep its form";
        return Err(RefusalReason::by_hand(node.position(), reason));
    }
    Ok(())
}
