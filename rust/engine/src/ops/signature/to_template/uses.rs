//! Decides how each call or launch selects its instance.

use super::conversion::Conversion;
use crate::change::{Element, Intent, RefusalReason};
use crate::ops::signature::layout::Arguments;
use crate::ops::{OpContext, OpResult};
use crate::text::Text;
use cudaxform_analysis::cuda::collective::get_participants;
use cudaxform_facts::{Builtin, Kind, Node, Role, Symbol, SymbolKind, Syntax, Use};

impl<'p> Conversion<'p> {
    /// Returns the name of the function in `usage`, unless the instances of a template decide.
    pub fn convert_use(
        &self,
        work: &mut OpContext<'_, 'p>,
        usage: Use<'p>,
    ) -> Result<Option<Node<'p>>, RefusalReason> {
        let (user, node) = match usage {
            Use::Array { launch, array } => (launch.receiver_of(array), array),
            Use::Call { node, .. } | Use::Escape { node, .. } => (node, node),
        };
        if !user.is_most_instantiated() {
            return Ok(None);
        }
        let launched = user.launch().and_then(|launch| launch.callee());
        let mut operands = launched.into_iter().chain(user.children()).map(Node::through_addresses);
        let name =
            operands.find(|it| it.named_functions().iter().any(|it| it.entity() == self.function));
        let name = name.ok_or_else(|| self.report_address(user))?;
        self.check_definition_is_visible(name)?;
        let count = work.count_parameters(usage, node)?;
        match usage {
            Use::Call { forwarded, .. } => {
                let arguments = Arguments::new(node, forwarded, count)?;
                let argument = arguments.get_node(self.index).map(Node::written);
                let value = arguments.spell_argument(self.index)?;
                if let Some(constant) =
                    argument.and_then(|it| self.spell_constant(work, it, &value))
                {
                    self.add_template_argument(work, name, constant);
                } else {
                    let argument = self.require_bool(argument, node)?;
                    self.check_no_collective_call(argument)?;
                    for other in node.children().filter(|&it| it != argument.converted()) {
                        work.check_interference(argument, other)?;
                    }
                    let is_written = argument.tokens().is_some();
                    let condition = |is_operand| {
                        if is_written {
                            Text::code(argument, is_operand)
                        } else {
                            Text::from("(").then(value.clone()).then(")")
                        }
                    };
                    if name.role() == Role::Callee {
                        self.duplicate_call(work, &arguments, name, &condition)?;
                        return Ok(Some(name));
                    }
                    self.select_address(work, name, condition(true))?;
                }
                work.rearrange_arguments(&self.layout, &arguments, &Text::default())?;
            }
            Use::Array { launch, array } => {
                let element = array
                    .array_initializer()
                    .and_then(|it| it.operand(self.index))
                    .map(Node::ignore_parentheses_and_casts);
                let object = element.filter(|it| it.word() == "&").and_then(|it| it.operand(0));
                let is_stored =
                    |it: Node<'p>| it.parent().is_some_and(|it| it.kind() == Kind::Subscript);
                let is_final =
                    !array.variable().into_iter().flat_map(Symbol::references).any(is_stored);
                let object = object.filter(|it| {
                    is_final
                        && it.variable().is_some()
                        && it
                            .statement()
                            .and_then(Node::parent)
                            .is_some_and(|block| block.contains(name) && it.id < name.id)
                });
                let constant =
                    object.and_then(|it| self.spell_constant(work, it, &Text::code(it, false)));
                match constant {
                    Some(constant) => self.add_template_argument(work, name, constant),
                    None => {
                        let object = object.filter(|_| launch.syntax != Syntax::Graph);
                        let condition = Text::code(self.require_bool(object, array)?, true);
                        self.select_address(work, name, condition)?;
                    }
                }
                let elements = vec![(self.index, Element::Remove)];
                work.add_intent(Intent::Array { launch, array, count, elements });
            }
            Use::Escape { .. } => {}
        }
        Ok(Some(name))
    }

    /// A template is instantiated only in the units that have its definition.
    fn check_definition_is_visible(&self, name: Node<'p>) -> OpResult {
        let get_parses = |node: Node<'p>| node.program.parses_of(node.position().file);
        let is_defined_in =
            |parse| self.function.definitions().any(|it| get_parses(it).contains(parse));
        if get_parses(name).iter().all(is_defined_in) {
            return Ok(());
        }
        let reason = format!(
            "`{}` is defined in another file, where this use cannot instantiate it",
            name.word()
        );
        Err(RefusalReason::new(name.position(), reason, "move its definition to a header"))
    }

    /// Threads that select different instances would no longer reach the same barrier or shuffle.
    fn check_no_collective_call(&self, argument: Node<'p>) -> OpResult {
        let reach = self.function.reach();
        let mut nodes = reach.roots.iter().flat_map(|root| root.subtree());
        if self.function.is_kernel() || nodes.all(|node| get_participants(node).is_none()) {
            return Ok(());
        }
        let reason = format!(
            "`{}` synchronizes threads, and this argument could send them to different instances",
            self.function.symbol().name()
        );
        Err(RefusalReason::new(argument.position(), reason, "make the argument a constant"))
    }

    fn require_bool(
        &self,
        argument: Option<Node<'p>>,
        user: Node<'p>,
    ) -> Result<Node<'p>, RefusalReason> {
        argument.filter(|_| self.ty.is(Builtin::Bool)).ok_or_else(|| {
            let reason = format!("the argument for `{}` is not a constant expression", self.name);
            RefusalReason::new(
                argument.unwrap_or(user).position(),
                reason,
                "make it `constexpr`, or dispatch on its values by hand",
            )
        })
    }

    /// The template argument for `argument`, whose text is `value`, if it is a constant.
    fn spell_constant(
        &self,
        work: &OpContext<'_, 'p>,
        argument: Node<'p>,
        value: &Text<'p>,
    ) -> Option<Text<'p>> {
        let is_constant_name = |name: Node<'p>| {
            let declaration = name.symbol().and_then(|it| it.declaration_near(name));
            let owner = declaration.and_then(Node::owner).and_then(Node::entity);
            name.symbol().is_some_and(|it| it.kind() == SymbolKind::TemplateParam)
                || (name.word() == self.name && owner.is_some_and(|it| work.is_matched(it)))
        };
        let mut parts = argument.walk(|it| !it.is_folded()).filter(|it| !it.is_folded());
        let is_constant = parts.all(|part| match part.kind() {
            Kind::Name => is_constant_name(part),
            kind => matches!(
                kind,
                Kind::Paren | Kind::Unary | Kind::Binary | Kind::Conditional | Kind::Cast
            ),
        });
        let fits = argument.ty().is_same_as(self.ty)
            || matches!(
                (argument.value_text().parse::<u8>(), self.ty.bits()),
                (Ok(0 | 1), _) | (Ok(_), 16..)
            );
        let (open, close) = match () {
            _ if !fits => (format!("static_cast<{}>(", self.ty.canonical()), ")"),
            _ if value.plain().contains('>') => ("(".to_owned(), ")"),
            _ => (String::new(), ""),
        };
        is_constant.then(|| Text::from(open).then(value.clone()).then(close))
    }
}
