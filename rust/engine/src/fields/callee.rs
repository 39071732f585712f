//! How to name a launch's kernel where no call is there to resolve it.

use super::{Fact, FactKind};
use crate::splice::{SEPARATOR, Splice};

use cudaxform_analysis::builds;
use cudaxform_facts::lex::{is_word_byte, words};
use cudaxform_facts::{
    Kind, List, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, Type, TypeArgument, TypeKind,
};

/// A launch that names its kernel.
struct NamedLaunch<'p> {
    fact: &'p Fact,
    node: Node<'p>,
    kernel: Symbol<'p>,
    /// The kernel's declaration as written.
    declaration: Node<'p>,
    /// The kernel's name with its template arguments.
    name: Node<'p>,
}

impl Fact {
    /// An expression as this world prints it: a splice in code, else its text.
    pub(super) fn print_expression(&self, node: Node<'_>) -> String {
        minijinja::Value::from(self.other(FactKind::Expression, node.written())).to_string()
    }

    /// An expression for the very function that the launch resolves to, in each instance and build.
    pub(super) fn exact_callee(&self) -> Option<String> {
        let (node, launch) = (self.node(), self.node().launch()?);
        let callee = launch.callee()?;
        let printed = self.print_expression(callee);
        let Some(kernel) = launch.kernel().filter(|_| callee.kind() != Kind::Cast) else {
            return Some(printed);
        };
        let name = callee.through_addresses();
        let is_qualified = name.anchor().previous().text() == "::";
        let is_overloaded =
            rivals(kernel).any(|rival| !is_qualified || rival.scope() == kernel.scope());
        if !is_overloaded && !kernel.is(SymbolFlag::Template) {
            return Some(printed);
        }
        let declaration = kernel.entity().primary()?;
        let launch = NamedLaunch { fact: self, node, kernel, declaration, name };
        let cast =
            || Some(format!("static_cast<void (*)({})>({printed})", launch.spell_parameters()?));
        let (open, last) = (name.name_token()?.next(), name.tokens()?.last);
        let is_explicit = name.name_token()? != last;
        let given_count = if is_explicit { List::of_types(open, last).items.len() } else { 0 };
        match launch.spell_deduced_arguments(given_count).filter(|_| !is_overloaded) {
            Some(deduced) if deduced.is_empty() && is_explicit => Some(printed),
            Some(deduced) if !is_explicit && name == callee => {
                Some(format!("{printed}<{}>", deduced.join(", ")))
            }
            Some(deduced) if name == callee => {
                Some(format!("{}, {}>", callee.text()?.strip_suffix('>')?, deduced.join(", ")))
            }
            _ => cast(),
        }
    }
}

pub fn is_overloaded(function: Symbol<'_>) -> bool {
    rivals(function).next().is_some()
}

fn rivals(function: Symbol<'_>) -> impl Iterator<Item = Symbol<'_>> {
    function.entity().functions_met(function.name()).filter(move |other| {
        let is_rival = !other.is(SymbolFlag::Member) && !other.is(SymbolFlag::System);
        // One signature in one scope is the same function, from another branch of an `#if`.
        let differs = (other.qualified_name(), other.signature())
            != (function.qualified_name(), function.signature());
        is_rival && differs && other.entity() != function.entity()
    })
}

impl<'p> NamedLaunch<'p> {
    fn is_generic(&self) -> bool {
        self.node.is(NodeFlag::Instance) || self.node.is(NodeFlag::InTemplateDefinition)
    }

    /// Each parameter of the kernel that the launch writes an argument for, and that argument.
    fn get_written_pairs(&self) -> impl Iterator<Item = (Node<'p>, Node<'p>)> {
        let arguments = self.node.as_written().arguments().map(Node::written);
        let arguments = arguments.take_while(|it| it.tokens().is_some() && it.kind() != Kind::Pack);
        self.declaration.parameters().into_iter().zip(arguments)
    }

    /// The template arguments after the first `given_count`, up to the last that the launch deduces.
    fn spell_deduced_arguments(&self, given_count: usize) -> Option<Vec<String>> {
        let parameters = self.declaration.parameters();
        let (mut deduced, mut has_gap) = (Vec::new(), false);
        for unknown in self.declaration.children().filter(is_template_parameter).skip(given_count) {
            let mentions = |parameter: Node<'p>| {
                let mut nodes = parameter.walk(|node| node.role() != Role::Init);
                nodes.any(|node| node.role() != Role::Init && node.symbol() == unknown.symbol())
            };
            if !parameters.iter().copied().any(mentions) {
                has_gap = true;
                continue;
            }
            let mut pairs = self.get_written_pairs().filter(|(parameter, _)| mentions(*parameter));
            let spelled = if unknown.ty().is_number() {
                let is_fixed = !self.is_generic() && pairs.all(|(_, it)| is_same_in_all_builds(it));
                let mut values = self.name.get_instance_arguments().filter(|_| is_fixed);
                let value = values.nth(given_count + deduced.len()).and_then(spell_constant);
                let is_boolean = unknown.ty().is(cudaxform_facts::Builtin::Bool);
                value.map(|it| if is_boolean { (it != "0").to_string() } else { it })
            } else {
                pairs.find_map(|(parameter, argument)| {
                    self.spell_deduced_type(unknown, parameter, argument)
                })
            };
            deduced.push(spelled.filter(|_| !has_gap && !unknown.is(NodeFlag::Pack))?);
        }
        Some(deduced)
    }

    /// The type that `argument` deduces for the template parameter `unknown`.
    fn spell_deduced_type(
        &self,
        unknown: Node<'p>,
        parameter: Node<'p>,
        argument: Node<'p>,
    ) -> Option<String> {
        let deduced = unify(parameter.ty(), argument.ty(), unknown.word(), true);
        let is_placeholder = |ty: Type<'p>| words(ty.spelling().as_bytes()).contains(&&b"auto"[..]);
        let deduced = deduced.filter(|&ty| !self.may_be_qualified(argument) && !is_placeholder(ty));
        if let Some(deduced) = deduced.filter(|&ty| has_portable_spelling(ty, argument)) {
            return Some(deduced.spelling().to_owned());
        }
        let is_unknown = |ty: Type<'p>| {
            ty.without_qualifiers().spelling() == unknown.word() && !ty.is_volatile()
        };
        let (element, own_type) = (parameter.ty().element(), self.spell_type_of(argument));
        match parameter.ty().shape() {
            _ if is_unknown(parameter.ty()) => Some(own_type),
            TypeKind::Pointer if is_unknown(element) && element.is_const() => {
                Some(apply_trait("remove_const", &apply_trait("remove_pointer", &own_type)))
            }
            TypeKind::Pointer if is_unknown(element) => {
                Some(apply_trait("remove_pointer", &own_type))
            }
            _ => None,
        }
    }

    /// Whether a template parameter in the type of `argument` may be a reference, an array or
    /// `const`, which deduction would drop.
    fn may_be_qualified(&self, argument: Node<'p>) -> bool {
        let declaration = argument.variable().and_then(|it| it.declaration_near(argument));
        let is_forwarded = declaration.is_some_and(|it| it.ty().is_rvalue_reference());
        let mut twins = self.node.find_nodes_at_same_location();
        let has_qualifier = |twin: Node<'p>| {
            let is_qualified = |ty: Type<'p>| {
                ty.is_const() || matches!(ty.shape(), TypeKind::Reference | TypeKind::Array)
            };
            let mut arguments = twin.ancestors().flat_map(Node::get_instance_arguments);
            arguments
                .any(|it| matches!(it, TypeArgument::Type(ty) if ty.has_component(is_qualified)))
        };
        argument.ty().is_dependent() && (is_forwarded || twins.any(has_qualifier))
    }

    /// The type that `argument` has when it is passed by value.
    fn spell_type_of(&self, argument: Node<'p>) -> String {
        let exact = format!("decltype({})", self.fact.print_expression(argument));
        let is_prvalue = !argument.is(NodeFlag::LValue) && !argument.is(NodeFlag::XValue);
        let is_plain = is_prvalue && !argument.ty().is_dependent() && !argument.ty().is_const();
        if is_plain { exact } else { apply_trait("decay", &exact) }
    }

    /// The kernel's parameter types, between separators by which other edits can change the list.
    fn spell_parameters(&self) -> Option<String> {
        let separator = Splice { node: self.declaration.id, axis: Some(SEPARATOR) };
        let separator = if self.fact.world.splices { separator.to_string() } else { String::new() };
        let parameters = self.declaration.parameters();
        let mut instances = self.kernel.entity().all_declarations().filter(|_| !self.is_generic());
        let instance = instances.find(|it| it.instance_name() == self.name.instance_name());
        let resolved = instance.map(Node::parameters).unwrap_or_default();
        let has_pack = parameters.iter().any(|parameter| parameter.is(NodeFlag::Pack));
        if has_pack {
            let is_fixed = self.node.arguments().all(is_same_in_all_builds);
            let types = resolved.iter().map(|it| it.ty().is_nameable().then(|| it.ty().spelling()));
            return Some(
                types
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| is_fixed && instance.is_some())?
                    .join(", "),
            );
        }
        let arguments: Vec<_> = self.get_written_pairs().map(|(_, argument)| argument).collect();
        let mut text = separator.clone();
        for (index, parameter) in parameters.into_iter().enumerate() {
            let ty = self.spell_parameter(
                parameter,
                resolved.get(index).copied(),
                arguments.get(index).copied(),
            )?;
            text += &format!("{}{ty}{separator}", if index > 0 { ", " } else { "" });
        }
        Some(text)
    }

    /// `resolved` is the parameter in the instance that a launch outside templates resolves to.
    fn spell_parameter(
        &self,
        parameter: Node<'p>,
        resolved: Option<Node<'p>>,
        argument: Option<Node<'p>>,
    ) -> Option<String> {
        let declared = parameter.ty();
        let selects_overload =
            rivals(self.kernel).filter(|it| it.entity().is_kernel()).any(|rival| {
                let other = rival
                    .entity()
                    .primary()
                    .and_then(|it| it.parameters().get(parameter.index()).copied());
                other.is_some_and(|other| !other.ty().is_same_as(declared))
            });
        let is_fixed =
            argument.is_none_or(|it| !it.ty().is_dependent() && is_same_in_all_builds(it));
        let fixed_type =
            if declared.is_dependent() { resolved.map(Node::ty) } else { Some(declared) };
        let follows_argument = !is_fixed && (declared.is_dependent() || selects_overload);
        if let Some(ty) = fixed_type.filter(|ty| !follows_argument && ty.is_nameable()) {
            return Some(ty.spelling().to_owned());
        }
        // The argument's own type is the parameter's only if no conversion but that to `const` applies.
        let twins =
            self.node.find_nodes_at_same_location().filter(|twin| twin.is_most_instantiated());
        let mut passed = twins.filter_map(|twin| twin.arguments().nth(parameter.index()));
        let is_exact = passed.all(|it| {
            let [own, converted] =
                [it.written().ty(), it.converted_type()].map(|ty| match ty.shape() {
                    TypeKind::Pointer | TypeKind::Array => ty.element().canonical(),
                    _ => ty.canonical(),
                });
            own == converted
        });
        let own_type = self.spell_type_of(argument.filter(|_| is_exact)?);
        let adds_const = declared.shape() == TypeKind::Pointer && declared.element().is_const();
        Some(if adds_const {
            apply_trait("remove_pointer", &own_type) + " const *"
        } else {
            own_type
        })
    }
}

/// In the form that C++11 has too.
pub fn apply_trait(name: &str, ty: &str) -> String {
    format!("typename std::{name}<{ty}>::type")
}

fn is_same_in_all_builds(argument: Node<'_>) -> bool {
    builds::find_variants(argument).is_uniform()
}

/// Whether the spelling of `deduced`, a part of the type of `argument`, names it at the launch and in
/// every build.
fn has_portable_spelling(deduced: Type<'_>, argument: Node<'_>) -> bool {
    let spelling = deduced.spelling();
    let (program, root) = (argument.program, argument.root());
    let is_type = |symbol: &Symbol<'_>| {
        matches!(symbol.kind(), SymbolKind::Type | SymbolKind::Alias | SymbolKind::TemplateParam)
    };
    let first_name = words(spelling.as_bytes())
        .into_iter()
        .find(|word| is_word_byte(word[0]) && *word != b"const");
    let first_name = first_name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
    let is_global = |symbol: Symbol<'_>| symbol.scope().is_empty() && !symbol.is(SymbolFlag::Local);
    let symbols: Vec<_> = program.symbols_named(first_name).filter(is_type).collect();
    let is_unqualified_here = |symbol: &Symbol<'_>| {
        symbol.mentions_in(root).any(|name| name.anchor().previous().text() != "::")
    };
    let is_canonical = deduced.canonical() == deduced.without_qualifiers().spelling();
    let is_visible = is_canonical
        || symbols.iter().any(is_unqualified_here)
        || (!symbols.is_empty() && symbols.iter().copied().all(is_global));
    // An operator's result may lose an alias, which another build defines differently.
    let keeps_alias = !is_canonical
        && !matches!(
            argument.ignore_parentheses_and_casts().kind(),
            Kind::Binary | Kind::Conditional
        );
    is_visible && (keeps_alias || is_same_in_all_builds(argument))
}

fn is_template_parameter(node: &Node<'_>) -> bool {
    node.kind() == Kind::Declaration
        && node.symbol().is_some_and(|symbol| symbol.kind() == SymbolKind::TemplateParam)
}

fn spell_constant(argument: TypeArgument<'_>) -> Option<String> {
    let TypeArgument::Constant { enumerator, spelling, .. } = argument else { return None };
    [enumerator, spelling].into_iter().find(|text| !text.is_empty()).map(str::to_owned)
}

/// What `unknown` is, if `declared` is that under pointers and `const`, and has the type `actual`.
fn unify<'p>(
    declared: Type<'p>,
    actual: Type<'p>,
    unknown: &str,
    by_value: bool,
) -> Option<Type<'p>> {
    let is_pointer = matches!(actual.shape(), TypeKind::Pointer | TypeKind::Array);
    if declared.shape() == TypeKind::Pointer {
        return unify(declared.element(), actual.element(), unknown, false).filter(|_| is_pointer);
    }
    let has_declarator =
        actual.holds_function() || actual.has_component(|ty| ty.shape() == TypeKind::Array);
    let is_usable = actual.is_nameable() && !has_declarator && !actual.is_volatile();
    let drops_const = by_value || declared.is_const();
    let deduced = if drops_const { actual.without_qualifiers() } else { actual };
    let is_unknown = declared.without_qualifiers().spelling() == unknown && !declared.is_volatile();
    (is_usable && is_unknown && !(drops_const && deduced.is_const())).then_some(deduced)
}
