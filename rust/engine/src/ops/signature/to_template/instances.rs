//! Writes the name of an instance, or a choice between two.

use super::conversion::Conversion;
use crate::change::{Intent, Rank};
use crate::ops::replace::fit_to_context;
use crate::ops::signature::comments::copy_other_items;
use crate::ops::signature::layout::{Arguments, copy_tokens};
use crate::ops::{OpContext, OpResult};
use crate::text::Text;
use cudaxform_facts::{Kind, Node, Tok};

/// Inserts `argument` as the first template argument after `name`. Returns the text and the last
/// token that it replaces.
fn spell_instance<'p>(name: Tok<'p>, argument: Text<'p>) -> (Text<'p>, Tok<'p>) {
    let text = Text::from("<").then(argument);
    match (name.next().text(), name.step(2).text()) {
        ("<", ">") => (text, name.next()),
        ("<", _) => (text.then(", "), name.next()),
        _ => (text.then(">"), name),
    }
}

/// `template `, if `name` is a member of a dependent type and lacks that keyword.
fn spell_template_keyword(name: Node<'_>) -> Text<'_> {
    let is_member = matches!(name.anchor().previous().text(), "." | "->" | "::");
    let is_dependent = name.as_written().candidates().next().is_none();
    Text::from(if is_member && is_dependent { "template " } else { "" })
}

impl<'p> Conversion<'p> {
    pub fn add_template_argument(
        &self,
        work: &mut OpContext<'_, 'p>,
        name: Node<'p>,
        argument: Text<'p>,
    ) {
        let (text, last) = spell_instance(name.anchor(), argument);
        if last != name.anchor() {
            work.add_intent(Intent::Replace {
                tokens: last.alone(),
                home: last,
                text,
                rank: Rank::Match,
            });
            return;
        }
        // In a macro, the name and the argument may be parameters that only its body has together.
        let home = get_user(name).get_primary_token();
        let text = spell_template_keyword(name).then(copy_tokens(last.alone())).then(text);
        work.add_intent(Intent::Replace { tokens: last.alone(), home, text, rank: Rank::Match });
    }

    /// The tokens from `first` to `last`, with `value` as the template argument after `name`.
    fn spell_with_value(
        &self,
        first: Tok<'p>,
        name: Node<'p>,
        last: Tok<'p>,
        value: bool,
    ) -> Text<'p> {
        let (arguments, end) = spell_instance(name.anchor(), value.to_string().into());
        let prefix =
            (first != name.anchor()).then(|| copy_tokens(first.through(name.anchor().previous())));
        let text = match spell_template_keyword(name) {
            keyword if keyword.is_empty() => copy_tokens(first.through(name.anchor())),
            keyword => {
                prefix.unwrap_or_default().then(keyword).then(copy_tokens(name.anchor().alone()))
            }
        };
        let text = text.then(arguments);
        if end == last { text } else { text.then(copy_tokens(end.next().through(last))) }
    }

    /// Replaces the address that a launcher is given with a choice between two.
    pub fn select_address(
        &self,
        work: &mut OpContext<'_, 'p>,
        name: Node<'p>,
        condition: Text<'p>,
    ) -> OpResult {
        let address = name.parent().filter(|it| it.kind() == Kind::Unary).unwrap_or(name);
        let tokens = address.tokens().ok_or_else(|| self.report_address(name))?;
        let prefix = if address == name { "&" } else { "" };
        let [on, off] = [true, false].map(|it| {
            Text::from(prefix).then(self.spell_with_value(tokens.first, name, tokens.last, it))
        });
        let text =
            Text::from("(").then(condition).then(" ? ").then(on).then(" : ").then(off).then(")");
        work.add_intent(Intent::Replace {
            tokens,
            home: get_user(name).get_primary_token(),
            text,
            rank: Rank::Match,
        });
        Ok(())
    }

    /// Replaces a call with two, of which `spell_condition` selects one.
    pub fn duplicate_call(
        &self,
        work: &mut OpContext<'_, 'p>,
        arguments: &Arguments<'p>,
        name: Node<'p>,
        spell_condition: &dyn Fn(bool) -> Text<'p>,
    ) -> OpResult {
        let (call, list) = (arguments.call, &arguments.list);
        let tokens = call.tokens().ok_or_else(|| self.report_address(name))?;
        let removed = arguments.get_item_index(self.index)?;
        let kept = copy_other_items(list, removed);
        let [on, off] = [true, false].map(|value| {
            self.spell_with_value(tokens.first, name, list.open, value).then(kept.clone()).then(")")
        });
        let is_statement = call.parent().is_some_and(|it| it.kind() == Kind::Block)
            && !call.result_used()
            && !tokens.last.in_macro();
        let text = match is_statement {
            true => Text::from("if (")
                .then(spell_condition(false))
                .then(") ")
                .then(on)
                .then(";\nelse ")
                .then(off),
            false => fit_to_context(
                spell_condition(true).then(" ? ").then(on).then(" : ").then(off),
                call,
                Rank::Match,
            ),
        };
        work.add_intent(Intent::Replace {
            tokens,
            home: call.get_primary_token(),
            text,
            rank: Rank::Match,
        });
        Ok(())
    }
}

/// The call or launch that has `name` as its callee or in an argument.
fn get_user(name: Node<'_>) -> Node<'_> {
    name.ancestors().find(|it| matches!(it.kind(), Kind::Call | Kind::Launch)).unwrap_or(name)
}
