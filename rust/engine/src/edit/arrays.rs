//! Turns changes to a launch's array of argument pointers into changes to lists and statements.

use super::variables::Names;
use super::{Faults, OwnedIntent, Owner, add_once};
use crate::change::{Argument, Element, Intent, Item, Rank, RefusalReason, When};
use crate::run::Run;
use crate::text::{Piece, Text};
use cudaxform_analysis::SideEffects;
use cudaxform_facts::lex::{self, Class};
use cudaxform_facts::{Kind, Launch, Node, Syntax, Tok, Tokens};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

struct Array<'p> {
    effects: Arc<SideEffects>,
    launch: Launch<'p>,
    /// The expression that the launch is given.
    expression: Node<'p>,
    count: usize,
    changes: Vec<(Owner, Vec<(usize, Element<'p>)>)>,
}

pub fn expand<'p>(run: &Run<'p>, requested: &mut Vec<OwnedIntent<'p>>, faults: &mut Faults) {
    let mut arrays = IndexMap::new();
    for (owner, intent) in requested.iter() {
        let Intent::Array { launch, array, count, elements } = intent else { continue };
        let new = || Array {
            effects: Arc::clone(&run.effects),
            launch: *launch,
            expression: *array,
            count: *count,
            changes: Vec::new(),
        };
        if let Err(reason) = add_once(
            &mut arrays.entry(array.tokens()).or_insert_with(new).changes,
            *owner,
            elements.clone(),
        ) {
            faults.add([owner.change], &RefusalReason::by_hand(array.position(), reason));
        }
    }
    let by_token: FxHashMap<Tok<'_>, &Array<'_>> = arrays
        .iter()
        .flat_map(|(tokens, array)| {
            tokens.iter().flat_map(|all| all.iter()).map(move |token| (token, array))
        })
        .collect();
    let (mut names, mut agreed) = (Names::default(), FxHashMap::default());
    let prepared = requested.iter().filter_map(|(_, intent)| match intent {
        Intent::Head { node, .. } => Some(*node),
        Intent::Statement { node, when: When::Before, text, .. } if text.declares() => Some(*node),
        _ => None,
    });
    // A value may name what is declared just before such a launch, and so after its array.
    let prepared: FxHashSet<_> = prepared.collect();
    for array in arrays.values() {
        // The literal can be edited only if every launch that is given it wants the same edit.
        let agrees = |user: Node<'_>| {
            let other = by_token.get(&array.expression.program.token(user.anchor().id));
            other.is_some_and(|other| other.changes == array.changes && other.count == array.count)
        };
        let editable = array.editable_literal().filter(|(literal, _)| {
            !prepared.contains(&array.launch.node)
                && *agreed.entry(literal.id).or_insert_with(|| array.users().all(agrees))
        });
        let intents = match editable {
            Some((literal, at)) => Ok(array.edit_literal(literal, at, &mut names)),
            None => array.copy(&mut names),
        };
        match intents {
            Ok(intents) => requested.extend(intents),
            Err(obstacle) => {
                faults.add(array.changes.iter().map(|(owner, _)| owner.change), &obstacle)
            }
        }
    }
}

impl<'p> Array<'p> {
    fn get_elements(&self) -> impl Iterator<Item = (Owner, usize, &Element<'p>)> {
        self.changes.iter().flat_map(|(owner, elements)| {
            elements.iter().map(|(index, element)| (*owner, *index, element))
        })
    }

    fn added(&self) -> impl Iterator<Item = (Owner, usize, &Argument<'p>)> {
        self.get_elements().filter_map(|(owner, index, element)| match element {
            Element::Insert(argument) | Element::InsertBundle(argument, _) => {
                Some((owner, index, argument))
            }
            Element::MoveFrom(_) | Element::Remove => None,
        })
    }

    /// The number of elements after the change, less that before it.
    fn get_growth(&self) -> isize {
        let removed = self.get_elements().filter(|(.., element)| **element == Element::Remove);
        self.added().count() as isize - removed.count() as isize
    }

    /// The braced list that fills the array, and the node before whose statement values can be set.
    fn editable_literal(&self) -> Option<(Node<'p>, Node<'p>)> {
        let literal = self.expression.array_initializer()?;
        let list =
            literal.list().filter(|list| list.pack.is_none() && list.items.len() == self.count)?;
        if self.added().any(|(.., argument)| argument.value.is_empty()) {
            return None;
        }
        let Some(variable) = self.expression.variable() else {
            return Some((literal, self.expression));
        };
        let (declaration, statement) = (literal.parent()?, literal.statement()?);

        let follows = || {
            let later = std::iter::successors(statement.next_sibling(), |node| node.next_sibling());
            let mut between = later.skip_while(|node| {
                node.kind() == Kind::DeclStatement
                    && !node.contains(self.expression)
                    && self.effects.is_pure(*node)
                    && !self.reads_name_in(*node)
            });
            self.users().nth(1).is_none()
                && between.next().is_some_and(|next| Some(next) == self.expression.statement())
        };
        let timely = self.has_constant_values() || (follows() && self.has_values_at_store());
        let in_block = statement.parent().is_some_and(|parent| parent.kind() == Kind::Block)
            && !variable.is(cudaxform_facts::SymbolFlag::StaticStorage);
        (timely && in_block && list.items.len() as isize + self.get_growth() > 0)
            .then_some((literal, declaration))
    }

    fn has_constant_values(&self) -> bool {
        self.added().all(|(_, _, argument)| {
            let lexemes = lex::lex(argument.value.outline().as_bytes()).lexemes;
            lexemes.iter().all(|lexeme| lexeme.class != Class::Word)
        })
    }

    /// Whether the added values are the same where the array is stored as where it is launched.
    fn has_values_at_store(&self) -> bool {
        if self.launch.syntax != Syntax::Graph || self.has_constant_values() {
            return true;
        }
        let (store, launch) = (self.expression.statement(), self.launch.node.statement());
        let later =
            std::iter::successors(store.and_then(Node::next_sibling), |it| it.next_sibling());
        let record = self.launch.record();
        let is_harmless = |statement: Node<'p>| {
            let value = statement.children().next().and_then(|target| {
                let sets_field = target.object().and_then(Node::symbol) == record;
                target.assigned_value().filter(|_| sets_field)
            });
            self.effects.is_pure(value.unwrap_or(statement)) && !self.reads_name_in(statement)
        };
        let mut between = later.take_while(|&statement| Some(statement) != launch);
        store.and_then(Node::parent) == launch.and_then(Node::parent)
            && record.is_some_and(|record| {
                let mut launches = self.launch.node.launches_given(record);
                let next = launches.find(|other| other.node.id > self.launch.node.id);
                next.is_none_or(|next| !next.arrays().contains(&self.expression))
            })
            && between.all(|statement| statement.kind() != Kind::Label && is_harmless(statement))
    }

    /// The uses of the variable that is the array.
    fn users(&self) -> impl Iterator<Item = Node<'p>> {
        let root = self.expression.root();
        let mentions =
            self.expression.variable().into_iter().flat_map(move |v| v.mentions_in(root));
        mentions.filter(|node| !node.is_declaration())
    }

    fn reads_name_in(&self, statement: Node<'p>) -> bool {
        let declared =
            |word: &[u8]| statement.children().any(|variable| variable.word().as_bytes() == word);
        self.added().any(|(_, _, argument)| {
            lex::words(argument.value.plain().as_bytes()).into_iter().any(declared)
        })
    }

    /// The variable for an added value, and the array's element for it.
    fn variable(
        &self,
        argument: &Argument<'p>,
        at: Node<'p>,
        names: &mut Names,
    ) -> (Text<'p>, Text<'p>) {
        let name = names.at(&format!("{}_arg", argument.declarator.name), at);
        let cast = if argument.declarator.mentions("const")
            || argument.declarator.mentions("__restrict__")
        {
            "(void *)"
        } else {
            ""
        };
        (
            Text::from(argument.declarator.variable(&name) + " = ")
                .then(argument.value.clone())
                .then(";"),
            format!("{cast}&{name}").into(),
        )
    }

    fn edit_literal(
        &self,
        literal: Node<'p>,
        at: Node<'p>,
        names: &mut Names,
    ) -> Vec<OwnedIntent<'p>> {
        let Some(list) = literal.list() else { return Vec::new() };
        let mut requested = Vec::new();
        for (owner, index, element) in self.get_elements() {
            let item = match element {
                Element::Insert(argument) | Element::InsertBundle(argument, _) => {
                    let (text, element) = self.variable(argument, at, names);
                    requested.push((
                        owner,
                        Intent::Statement { node: at, when: When::Before, text, scoped: false },
                    ));
                    Item::Insert(element)
                }
                Element::MoveFrom(source) => {
                    Item::Set(Text(vec![Piece::Copy(list.items[*source])]))
                }
                Element::Remove => Item::RemoveAmongOthers,
            };
            requested.push((owner, Intent::List { list: list.clone(), index, item }));
        }
        let open = at.anchor().next();
        let growth = self.get_growth();
        if let Some(close) = open.partner().filter(|&close| {
            at.is_declaration() && open.text() == "[" && close != open.next() && growth != 0
        }) {
            let bound: Tokens<'p> = open.next().through(close.previous());
            let text = match bound.text().parse::<isize>() {
                Ok(size) => Text::from((size + growth).to_string()),
                Err(_) => Text(vec![Piece::Copy(bound)]).then(format!(" + {}", growth.max(0))),
            };
            requested.push((
                self.changes[0].0,
                Intent::Replace { tokens: bound, home: open, text, rank: Rank::Slot },
            ));
        }
        requested
    }

    /// A graph's node is made later, so a copy made here must then still exist and be current.
    fn is_final(&self) -> bool {
        let old = self.expression;
        let mentions = old.variable().into_iter().flat_map(|array| array.mentions_in(old.root()));
        let mut later = mentions.filter(|mention| mention.id > old.id && !old.contains(*mention));
        let block = old.statement().and_then(Node::parent);
        block.is_some_and(|block| block.kind() == Kind::Block && block.contains(self.launch.node))
            && !later.any(|mention| {
                mention.parent().is_some_and(|parent| parent.kind() == Kind::Subscript)
            })
    }

    /// The field that the array is stored in, if only this launch reads it, and nothing else there.
    fn store_for_one_launch(&self) -> Option<Node<'p>> {
        let (old, launch) = (self.expression, self.launch);
        let readers =
            old.launches_given(launch.record()?).filter(|other| other.arrays().contains(&old));
        let same_block = old.statement()?.parent()?.contains(launch.node);
        let field = old.parent().filter(|store| store.kind() == Kind::Assign)?.operand(0)?;
        (readers.eq([launch]) && launch.arrays() == [old] && same_block).then_some(field)
    }

    /// Builds a new array from the old one just before it is used.
    fn copy(&self, names: &mut Names) -> Result<Vec<OwnedIntent<'p>>, RefusalReason> {
        let (old, owner) = (self.expression.written(), self.changes[0].0);
        let cannot = |why: &str| {
            RefusalReason::new(
                old.position(),
                format!("this array of arguments {why}"),
                "fill it with a braced list just before the launch",
            )
        };
        let tokens = old
            .tokens()
            .filter(|_| self.effects.is_pure(old))
            .ok_or_else(|| cannot("comes from an expression with a side effect"))?;
        let late_store = match self.launch.syntax {
            Syntax::Graph if !self.is_final() || !self.has_values_at_store() => Some(
                self.store_for_one_launch()
                    .ok_or_else(|| cannot("is not final here, or is used outside this block"))?,
            ),
            _ => None,
        };
        let source = if old.ignore_parentheses_and_casts().ty().element().shape()
            == cudaxform_facts::TypeKind::Pointer
        {
            old.ignore_parentheses_and_casts()
        } else {
            old
        };
        let spell_element = |index: usize| Text::code(source, true).then(format!("[{index}]"));
        let (mut text, mut elements) = (Text::default(), Vec::new());
        for index in 0..=self.count {
            let mut source_index = (index < self.count).then_some(index);
            for (.., element) in self.get_elements().filter(|(_, at, _)| *at == index) {
                let argument = match element {
                    Element::Insert(argument) => argument.clone(),
                    Element::InsertBundle(argument, fields) => {
                        let values = fields.iter().map(|(index, ty)| {
                            let cast = Text::from(format!("*static_cast<{ty} *>("));
                            cast.then(spell_element(*index)).then(")")
                        });
                        let value = Text::from("{").then(Text::join(values, ", ")).then("}");
                        Argument { value, ..argument.clone() }
                    }
                    Element::MoveFrom(moved) => {
                        source_index = source_index.and(Some(*moved));
                        continue;
                    }
                    Element::Remove => {
                        source_index = None;
                        continue;
                    }
                };
                let (variable, element) = self.variable(&argument, old, names);
                text = text.then(variable).then("\n");
                elements.push(element);
            }
            elements.extend(source_index.map(spell_element));
        }
        let name = names.at("kernel_args", old);
        let elements = if elements.is_empty() { "0".into() } else { Text::join(elements, ", ") };
        let text = text.then(format!("void *{name}[] = {{")).then(elements).then("};");
        if let Some(field) = late_store {
            let text = text.then("\n").then(Text::code(field, false)).then(format!(" = {name};"));
            let statement = Intent::Statement {
                node: self.launch.node,
                when: When::Before,
                text,
                scoped: false,
            };
            return Ok(self.changes.iter().map(|(owner, _)| (*owner, statement.clone())).collect());
        }
        let replacement = Intent::Replace {
            tokens,
            home: tokens.last.next(),
            text: name.into(),
            rank: Rank::Slot,
        };
        let scoped = self.launch.syntax != Syntax::Graph && names.is_jumped_over(old);
        let mut requested =
            vec![(owner, Intent::Statement { node: old, when: When::Before, text, scoped })];
        requested.extend(self.changes.iter().map(|(owner, _)| (*owner, replacement.clone())));
        Ok(requested)
    }
}
