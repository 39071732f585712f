//! Checks that a function can be a template, and converts its declarations.

use crate::change::{Intent, Rank, RefusalReason, Watch};
use crate::difference::Difference;
use crate::ops::signature::generic::template_parameters;
use crate::ops::signature::layout::{Layout, copy_tokens, strip_default};
use crate::ops::{OpContext, OpResult};
use crate::text::Text;
use cudaxform_facts::{Entity, Kind, List, Node, NodeFlag, SymbolFlag, Tok, Type, TypeKind};

pub struct Conversion<'p> {
    pub function: Entity<'p>,
    pub name: String,
    pub index: usize,
    pub ty: Type<'p>,
    pub layout: Layout,
}

impl<'p> Conversion<'p> {
    pub fn check_function(&self, matched: Node<'p>) -> OpResult {
        let (name, function) = (&self.name, self.function);
        let refuse =
            |node: Node<'p>, reason: String| Err(RefusalReason::by_hand(node.position(), reason));
        if self.ty.bits() == 0 {
            let ty = self.ty.spelling();
            return refuse(
                matched,
                format!(
                    "`{name}` has the type `{ty}`, which is not an integer, an enumeration or `bool`"
                ),
            );
        }
        for (flag, cause) in
            [(SymbolFlag::ExternC, "has C linkage"), (SymbolFlag::Virtual, "is virtual")]
        {
            if function.any(flag) {
                return refuse(
                    matched,
                    format!("`{}` {cause}, so it cannot be a template", matched.word()),
                );
            }
        }
        if let Some(node) = function.declarations().find(|it| it.is(NodeFlag::Specialization)) {
            return refuse(node, format!("this specialisation has no value for `{name}`"));
        }
        for body in function.bodies() {
            let symbol = body.parameters().get(self.index).and_then(|it| it.symbol());
            let mut uses = symbol.into_iter().flat_map(|it| it.mentions_in(body));
            if let Some(write) = uses.find(|it| {
                it.kind() == Kind::Name
                    && !it.only_reads()
                    && !it.is(NodeFlag::InTemplateDefinition)
            }) {
                return refuse(write, format!("this may modify `{name}`"));
            }
            let is_constant = |value: Node<'p>| {
                let mut parts = value.walk(|it| !it.is_folded()).filter(|it| !it.is_folded());
                !parts.any(|it| matches!(it.kind(), Kind::Name | Kind::Member | Kind::Call))
            };
            let is_dynamic =
                |ty: Type<'p>| ty.shape() == TypeKind::Array && ty.get_array_length().is_none();
            let is_state = |node: &Node<'p>| {
                node.kind() == Kind::Variable
                    && match node.memory_space() {
                        Some("shared") => !function.is_kernel() && !is_dynamic(node.ty()),
                        _ => node.symbol().is_some_and(|it| it.is(SymbolFlag::StaticStorage)),
                    }
                    && !(node.ty().is_const() && node.initializer().is_none_or(is_constant))
            };
            if let Some(variable) = body.subtree().find(is_state) {
                return refuse(
                    variable,
                    format!("each instance would have its own static `{}`", variable.word()),
                );
            }
        }
        Ok(())
    }

    pub fn report_address(&self, node: Node<'p>) -> RefusalReason {
        let (function, name) = (self.function.symbol().name(), &self.name);
        let reason = format!(
            "this uses the address of `{function}`, and has no value for `{name}` to select an instance"
        );
        RefusalReason::by_hand(node.position(), reason)
    }

    pub fn convert_declaration(
        &self,
        work: &mut OpContext<'_, 'p>,
        declaration: Node<'p>,
        list: &List<'p>,
    ) {
        let parameters = declaration.parameters();
        let parameter = parameters[self.index];
        work.rearrange_parameters(&self.layout, (list, &parameters), &Text::default());
        work.declare_difference(Difference::rebind_within(parameter.word(), declaration));
        work.change.watches.push(Watch::within(parameter.word(), declaration));
        let mentions = parameter.symbol().into_iter().flat_map(|it| it.mentions_in(declaration));
        for name in mentions.filter(|it| it.parent().is_some_and(|it| it.kind() == Kind::Lambda)) {
            remove_capture(work, name.anchor());
        }
        let text = copy_tokens(strip_default(list.items[self.index], parameter));
        let Some((tokens, first)) =
            declaration.declaration_tokens().zip(declaration.first_specifier())
        else {
            return;
        };
        let mut header = tokens.first.through(first).iter();
        let keyword = header.rfind(|it| {
            it.text() == "template" && !matches!(it.previous().text(), "<" | "," | "::")
        });
        match keyword.filter(|_| !template_parameters(declaration).is_empty()) {
            Some(keyword) => {
                work.add_intent(Intent::Prefix { token: keyword.step(2), text: text.then(",") })
            }
            None => work.add_intent(Intent::Prefix {
                token: first,
                text: Text::from("template <").then(text).then(">"),
            }),
        }
    }
}

/// A template parameter cannot be captured.
fn remove_capture<'p>(work: &mut OpContext<'_, 'p>, name: Tok<'p>) {
    let tokens = match (name.previous().text(), name.next().text()) {
        (",", "," | "]") => name.previous().through(name),
        ("[", ",") => name.through(name.next()),
        ("[", "]") => name.alone(),
        _ => return,
    };
    work.add_intent(Intent::Replace {
        tokens,
        home: name,
        text: Text::default(),
        rank: Rank::Name,
    });
}
