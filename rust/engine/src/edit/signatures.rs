//! New text that repeats a function's parameter types follows other edits of those parameters.

use super::OwnedIntent;
use crate::change::{Intent, Item, Rank};
use crate::ops::Declarator;
use crate::text::{Piece, Text};
use cudaxform_facts::{Node, Tok, Tokens};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct ParameterEdits<'p> {
    /// By the opening parenthesis of a list.
    items: FxHashMap<Tok<'p>, Vec<(usize, Item<'p>)>>,
    replacements: FxHashMap<Tokens<'p>, Text<'p>>,
}

fn get_text_mut<'i, 'p>(intent: &'i mut Intent<'p>) -> Option<&'i mut Text<'p>> {
    match intent {
        Intent::Replace { text, .. }
        | Intent::Statement { text, .. }
        | Intent::Suffix { text, .. }
        | Intent::List { item: Item::Insert(text) | Item::Set(text), .. } => Some(text),
        _ => None,
    }
}

fn is_separator(piece: &Piece<'_>) -> bool {
    matches!(piece, Piece::Separator(_))
}

pub fn update_parameter_types(intents: &mut [OwnedIntent<'_>]) {
    let mut texts = intents.iter_mut().filter_map(|(_, intent)| get_text_mut(intent));
    if !texts.any(|text| text.0.iter().any(is_separator)) {
        return;
    }
    let mut edits = ParameterEdits::default();
    for (_, intent) in intents.iter() {
        match intent {
            Intent::List { list, index, item } => {
                edits.items.entry(list.open).or_default().push((*index, item.clone()));
            }
            Intent::Replace { tokens, text, rank: Rank::Slot, .. } => {
                edits.replacements.insert(*tokens, text.clone());
            }
            _ => {}
        }
    }
    for text in intents.iter_mut().filter_map(|(_, intent)| get_text_mut(intent)) {
        let mut rest = &std::mem::take(&mut text.0)[..];
        while let Some(start) = rest.iter().position(is_separator) {
            let Piece::Separator(declaration) = rest[start] else { break };
            let mut segments =
                rest[start + 1..].splitn(declaration.parameters().len() + 1, is_separator);
            let types: Vec<_> = segments.by_ref().take(declaration.parameters().len()).collect();
            text.0.extend_from_slice(&rest[..start]);
            text.0.extend(edits.apply(declaration, &types).0);
            rest = segments.next().unwrap_or_default();
        }
        text.0.extend_from_slice(rest);
    }
}

impl<'p> ParameterEdits<'p> {
    /// `types` has the text for each parameter, after the first with its comma.
    fn apply(&self, declaration: Node<'p>, types: &[&[Piece<'p>]]) -> Text<'p> {
        let items = declaration.parameter_list().and_then(|list| self.items.get(&list.open));
        let parameters = declaration.parameters();
        let mut result = Vec::new();
        for (index, parameter) in parameters.into_iter().map(Some).chain([None]).enumerate() {
            let mut is_removed = false;
            for (_, item) in items.into_iter().flatten().filter(|(at, _)| *at == index) {
                match item {
                    Item::Insert(text) => {
                        result.extend(Declarator::parse(&text.plain()).map(|it| it.ty().into()))
                    }
                    _ => is_removed |= matches!(item, Item::Remove | Item::RemoveAmongOthers),
                }
            }
            let Some(pieces) = types.get(index).filter(|_| !is_removed) else { continue };
            let mut ty = Text(pieces.to_vec());
            if let Some(Piece::Literal(first)) = ty.0.first_mut() {
                *first = first.trim_start_matches(", ").to_owned();
            }
            let replacement =
                parameter.and_then(Node::type_tokens).and_then(|it| self.replacements.get(&it));
            result.push(replacement.cloned().unwrap_or(ty));
        }
        Text::join(result, ", ")
    }
}
