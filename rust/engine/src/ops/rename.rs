//! Renaming by identity.

pub use super::names::macro_named;
use super::names::{check_capture_by_local, check_collisions, clash_between, collision};
use super::{Job, OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason, Region, Watch};
use crate::difference::Difference;
use crate::select::subject;
use cudaxform_facts::lex::is_word_byte;
use cudaxform_facts::{Entity, Kind, Node, Position, Role, Symbol, SymbolFlag, SymbolKind, Tok};

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (node, to) = (work.node, work.string("to")?);
    let absent = || {
        RefusalReason::new(
            node.position(),
            "this names nothing to rename",
            "narrow the rule with `name` or `where`",
        )
    };
    if node.kind() == Kind::Token {
        return work.respell(&to);
    }
    let symbol = subject(node, work.rule.on).ok_or_else(absent)?;
    if to == symbol.name() {
        return Ok(());
    }
    if symbol.is(SymbolFlag::System) || node.kind() == Kind::Include {
        work.declare_difference(Difference::Retype);
    }
    if node.kind() == Kind::Include {
        if crate::includes::is_included_before(node.source(), node.position().offset, &to) {
            work.add_intent(Intent::Delete { tokens: node.anchor().alone() });
            return Ok(());
        }
        let text =
            if node.word().starts_with('<') { format!("<{to}>") } else { format!("\"{to}\"") };
        work.rename_token(node.anchor(), &text);
        return Ok(());
    }
    let in_library = |symbol: Symbol<'p>| {
        symbol.is(SymbolFlag::System) && symbol.entity().declarations().next().is_none()
    };
    let is_type = matches!(symbol.kind(), SymbolKind::Type | SymbolKind::Alias);
    if is_type && to.contains("::") && in_library(symbol) {
        return work.move_type(&to);
    }
    check_name(node, &to, "to")?;
    if symbol.kind() == SymbolKind::Macro && !macros(symbol).all(in_library) {
        return work.rename_macro(symbol, &to);
    }
    if in_library(symbol) {
        let name = node
            .launch()
            .filter(|_| work.rule.on == crate::On::Launch)
            .and_then(|launch| launch.callee())
            .or(node.child(Role::Callee));
        let name = name.map_or(node, Node::through_addresses);
        check_capture_by_local(name, &to)?;
        work.rename_token(name.name_token().ok_or_else(absent)?, &to);
        return Ok(());
    }
    let parameters = node.owner().and_then(Node::entity).into_iter().flat_map(Entity::declarations);
    let namesakes =
        parameters.filter_map(|declaration| declaration.parameters().get(node.index())?.symbol());
    for entity in
        namesakes.filter(|other| other.name() == symbol.name()).chain([symbol]).map(Symbol::entity)
    {
        if work.claim(work.entity_job(entity), &to)? {
            work.prepare_to_rename(entity)?;
            if entity.any(SymbolFlag::Special) {
                return Err(RefusalReason::by_hand(
                    node.position(),
                    "a constructor or operator has no name of its own",
                ));
            }
            if entity.symbol().kind() == SymbolKind::Function {
                work.check_definitions(entity)?;
                work.check_linkage(entity)?;
            } else if !entity.any(SymbolFlag::Local)
                && entity.declarations().any(|it| it.memory_space().is_some())
            {
                crate::audit::check_symbol_strings(entity)?;
            }
            check_probes(entity, &[&to], node.position())?;
            check_collisions(entity, &to)?;
            work.reserve_new_name(entity, &to)?;
            work.rename_entity(entity, &to)?;
        }
    }
    Ok(())
}

pub fn check_name(node: Node<'_>, name: &str, key: &str) -> OpResult {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && name.bytes().all(is_word_byte) {
        return Ok(());
    }
    let remedy = format!("correct the rule's `{key}`");
    Err(RefusalReason::new(node.position(), format!("`{name}` is not a name"), remedy))
}

/// A library's concept or trait changes its value, with no error, when what it tests changes.
pub(super) fn check_probes(entity: Entity<'_>, new_names: &[&str], at: Position) -> OpResult {
    let mut names = std::iter::once(entity.symbol().name()).chain(new_names.iter().copied());
    names.find(|name| entity.is_probed_as(name)).map_or(Ok(()), |name| {
        let reason = if entity.any(SymbolFlag::Member) {
            format!("a library's template tests whether this class has a member `{name}`")
        } else {
            format!("a library's template tests whether a function `{name}` accepts its argument")
        };
        Err(RefusalReason::by_hand(at, reason))
    })
}

/// The first token of `::outer::inner::name`.
fn qualifier_start(name: Tok<'_>) -> Tok<'_> {
    // A word before a leading `::` is a keyword, and no namespace has the name of one.
    const KEYWORDS: &str = "case class const constexpr else friend inline new private protected public return sizeof static struct throw typedef typename using virtual volatile";
    let is_scope = |word: &str| {
        word.bytes().all(is_word_byte) && !KEYWORDS.split(' ').any(|keyword| keyword == word)
    };
    match name.previous().text() {
        "::" if is_scope(name.step(-2).text()) => qualifier_start(name.step(-2)),
        "::" => name.previous(),
        _ => name,
    }
}

fn macros(symbol: Symbol<'_>) -> impl Iterator<Item = Symbol<'_>> {
    symbol.program.symbols_named(symbol.name()).filter(|other| other.kind() == SymbolKind::Macro)
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn rename_token(&mut self, token: Tok<'p>, to: &str) {
        self.add_intent(Intent::Replace {
            tokens: token.alone(),
            home: token,
            text: to.into(),
            rank: Rank::Name,
        });
    }

    /// Gives one token another name.
    fn respell(&mut self, to: &str) -> OpResult {
        let (node, at) = (self.node, self.node.position());
        if to == node.word() {
            return Ok(());
        }
        if node.is_header() {
            let is_angled = node.source().bytes[at.offset] == b'<';
            let text = if is_angled { format!("<{to}>") } else { format!("\"{to}\"") };
            self.rename_token(node.anchor(), &text);
            return Ok(());
        }
        check_name(node, to, "to")?;
        let is_member = node.meanings().any(|symbol| symbol.is(SymbolFlag::Member));
        let is_global = |other: &Symbol<'p>| {
            !is_member && !other.is(SymbolFlag::Member) && !other.is(SymbolFlag::Local)
        };
        if let Some(other) = node.program.own_namesakes(at.file, to).find(is_global) {
            let reason = format!("`{}` would become `{to}`, which is taken here", node.word());
            return Err(RefusalReason::new(other.position(), reason, "give this another name"));
        }
        self.rename_token(node.anchor(), to);
        Ok(())
    }

    /// Gives a library's type a name in another scope.
    fn move_type(&mut self, to: &str) -> OpResult {
        let name = self.node.anchor();
        let using = self.node.parent().filter(|_| self.node.kind() == Kind::Candidate);
        let intent = match using.map(Node::statement_tokens) {
            Some(Some(tokens)) => Intent::Delete { tokens },
            Some(None) => {
                return Err(RefusalReason::by_hand(
                    name.position(),
                    "this `using` has several names",
                ));
            }
            None => {
                let tokens = qualifier_start(name).through(name);
                // Three colons in a row would be read as `::` and `:`.
                let space = if tokens.first.previous().span().offset + 1
                    == tokens.first.span().offset
                    && tokens.first.previous().text() == ":"
                {
                    " "
                } else {
                    ""
                };
                let text = format!("{space}{to}").into();
                Intent::Replace { tokens, home: name, text, rank: Rank::Name }
            }
        };
        self.add_intent(intent);
        Ok(())
    }

    /// Things that had different names must not get in each other's way under the same new one.
    fn reserve_new_name(&mut self, entity: Entity<'p>, to: &str) -> OpResult {
        let (program, old) = (self.run.program, entity.symbol().name());
        if !entity.any(SymbolFlag::Local) && !entity.any(SymbolFlag::Member) {
            let files = entity.declarations().map(|it| (to.to_owned(), it.position().file));
            self.registry.related_names.extend(files);
        }
        let by_old_name = self.registry.renamed.entry(to.to_owned()).or_default();
        let others = by_old_name.iter().filter(|(name, _)| *name != old).flat_map(|(_, ids)| ids);
        let mut others = others.map(|&id| program.entity(id).symbol());
        let clash = others.find_map(|other| {
            clash_between(entity, other).or_else(|| clash_between(other.entity(), entity.symbol()))
        });
        by_old_name.entry(old.to_owned()).or_default().push(entity.id);
        clash.map_or(Ok(()), |node| {
            let reason =
                format!("`{old}` and something else in view here would both be named `{to}`");
            Err(RefusalReason::new(node.position(), reason, "give them different names"))
        })
    }

    fn rename_macro(&mut self, symbol: Symbol<'p>, to: &str) -> OpResult {
        let first = macros(symbol).next().unwrap_or(symbol);
        if !self.claim(self.entity_job(first.entity()), to)? {
            return Ok(());
        }
        let program = self.run.program;
        if let Some(other) = program.symbols_named(to).flat_map(Symbol::mentions).next() {
            return Err(collision(other, to));
        }
        self.rename_in_pragmas(symbol, to)?;
        for mention in macros(symbol).flat_map(Symbol::mentions) {
            self.rename_token(mention.anchor(), to);
            if mention.kind() == Kind::MacroDefinition {
                self.change.watches.push(Watch {
                    name: symbol.name().to_owned(),
                    region: Region::With(mention.position().file),
                });
            }
        }
        Ok(())
    }

    pub(super) fn rename_entity(&mut self, entity: Entity<'p>, to: &str) -> OpResult {
        let name = entity.symbol().name();
        let mentions =
            entity.symbols().flat_map(Symbol::mentions).filter(|node| node.word() == name);
        let mut checked = rustc_hash::FxHashSet::default();
        for mention in mentions {
            let named = if mention.kind() == Kind::Candidate {
                mention.parent().unwrap_or(mention)
            } else {
                mention
            };
            let is_use = !named.is_declaration() || mention.kind() == Kind::Candidate;
            if is_use && checked.insert(named.site()) {
                self.check_shared_name(named, entity, to)?;
            }
            if mention.anchor().spelling().is_none() {
                let reason = format!(
                    "`{name}` is not written here: a macro pastes it, or a `-D` option gives it"
                );
                return Err(RefusalReason::by_hand(mention.position(), reason));
            }
            check_other_uses_of_argument(mention.anchor(), entity)?;
            self.rename_token(mention.anchor(), to);
        }
        self.rename_in_pragmas(entity.symbol(), to)?;
        // Constructors and destructors are named after their class.
        let members = entity
            .declarations()
            .filter(|_| entity.symbol().kind() == SymbolKind::Type)
            .flat_map(Node::children);
        let special = members
            .filter_map(Node::entity)
            .filter(|member| member.any(SymbolFlag::Special))
            .flat_map(Entity::declarations);
        let tokens = special
            .filter_map(Node::name_token)
            .map(|token| if token.text() == "~" { token.next() } else { token });
        tokens.filter(|token| token.text() == name).for_each(|token| self.rename_token(token, to));
        for instantiation in self
            .run
            .program
            .explicit_instantiations(name)
            .into_iter()
            .filter(|each| each.templates.contains(&entity))
        {
            if !instantiation
                .templates
                .iter()
                .all(|&other| other == entity || self.is_renamed(other))
            {
                return Err(RefusalReason::by_hand(
                    instantiation.name.position(),
                    "this instantiation could be of an overload that is not renamed",
                ));
            }
            self.rename_token(instantiation.name, to);
        }
        Ok(())
    }

    fn is_renamed(&self, entity: Entity<'p>) -> bool {
        let mentions = || entity.symbols().flat_map(Symbol::mentions);
        mentions().any(|node| self.matched.contains(&node))
    }

    /// One name in a template or a `using` may stand for several things, which must all be renamed.
    fn check_shared_name(&mut self, name: Node<'p>, entity: Entity<'p>, to: &str) -> OpResult {
        let meanings = name
            .find_nodes_at_same_location()
            .filter(|twin| twin.is_most_instantiated())
            .flat_map(|twin| match twin.parent() {
                Some(call) if twin.role() == Role::Callee && twin.symbol().is_none() => {
                    call.callees()
                }
                _ => {
                    twin.candidates().filter(|symbol| symbol.kind() != SymbolKind::Other).collect()
                }
            });
        let others: Vec<_> =
            meanings.map(Symbol::entity).filter(|&other| other != entity).collect();
        if let Some(other) = others.iter().find(|&&other| !self.is_renamed(other)) {
            let reason = format!(
                "this name also stands for `{}`, which is not renamed",
                other.symbol().qualified_name()
            );
            return Err(RefusalReason::new(
                name.position(),
                reason,
                "have the rule match that too",
            ));
        }
        if !others.is_empty() {
            self.claim(Job::Site(self.change.rule, self.step_index, name.site()), to)?;
        }
        Ok(())
    }
}

/// A macro that pastes its argument, or makes a string of it, would change more than the name.
fn check_other_uses_of_argument(token: Tok<'_>, entity: Entity<'_>) -> OpResult {
    if token.carriers().is_empty() {
        return Ok(());
    }
    let is_variable = matches!(entity.symbol().kind(), SymbolKind::Variable | SymbolKind::Param);
    let quoted = format!("\"{}\"", token.text());
    let is_string =
        |made: &Tok<'_>| !is_variable && made.spelling().is_none() && made.text() == quoted;
    let made = token.pasted_into().or_else(|| token.invocation().iter().find(is_string));
    match made.map(Tok::text) {
        Some(text) => Err(RefusalReason::by_hand(
            token.position(),
            format!("the macro also makes `{text}` of this argument"),
        )),
        None => Ok(()),
    }
}
