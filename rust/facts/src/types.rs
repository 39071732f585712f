//! Types, as clang structures them. A spelling is for display and for comparison with text.

use crate::bridge::*;
use crate::{Node, Program, Type, TypeId};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy)]
pub enum TypeArgument<'p> {
    Type(Type<'p>),
    /// `enumerator` is a qualified name, or empty. A constant that is no integer has the value 0.
    Constant {
        value: u64,
        enumerator: &'p str,
        spelling: &'p str,
    },
}

impl Program {
    /// A type that something in the program has, and that is written with these words.
    pub fn type_spelled(&self, text: &str) -> Option<Type<'_>> {
        let words = crate::lex::words(text.as_bytes());
        let longest = words.iter().copied().max_by_key(|word| word.len()).unwrap_or_default();
        let finder = memchr::memmem::Finder::new(longest);
        let mut types =
            (1..self.types.len() as u32).map(|id| Type { program: self, id: TypeId(id) });
        types.find(|ty| {
            ty.raw().canonical != 0
                && finder.find(ty.spelling().as_bytes()).is_some()
                && crate::lex::words(ty.spelling().as_bytes()) == words
        })
    }
}

/// By the name of each instance, its record.
struct Instances(FxHashMap<u32, TypeId>);

impl<'p> Node<'p> {
    /// The template arguments of the instance that this declares or names.
    pub fn get_instance_arguments(self) -> impl Iterator<Item = TypeArgument<'p>> {
        let program = self.program;
        let instances = program.memoize_global(|| {
            let records = program.types.iter().zip(TypeId::iter_all());
            let instances = records.filter(|(ty, _)| ty.shape == TypeKind::Instance);
            Instances(instances.map(|(ty, id)| (ty.spelling, id)).collect())
        });
        let id = instances.0.get(&self.raw().value).copied();
        id.into_iter().flat_map(move |id| Type { program, id }.get_arguments())
    }
}

impl<'p> Type<'p> {
    fn raw(self) -> &'p RawType {
        &self.program.types[self.id.index()]
    }

    pub fn shape(self) -> TypeKind {
        self.raw().shape
    }

    pub fn is_const(self) -> bool {
        self.raw().constant
    }

    pub fn is_volatile(self) -> bool {
        self.raw().is_volatile
    }

    /// For a class, its qualified name without template arguments; otherwise empty.
    pub fn get_qualified_class_name(self) -> &'p str {
        if self.shape() == TypeKind::Record { self.get_qualified_name() } else { "" }
    }

    /// The same for a class or an enumeration.
    pub fn get_qualified_name(self) -> &'p str {
        self.program.text(self.raw().name)
    }

    /// The unqualified name of an object's class, or of the class of an array's elements.
    pub fn get_class_name(self) -> Option<&'p str> {
        match self.shape() {
            TypeKind::Array => self.element().get_class_name(),
            TypeKind::Record => self.get_qualified_name().rsplit("::").next(),
            _ => None,
        }
    }

    pub fn is(self, builtin: Builtin) -> bool {
        self.get_builtin() == builtin
    }

    pub fn get_builtin(self) -> Builtin {
        self.raw().builtin
    }

    pub fn is_closure(self) -> bool {
        self.raw().is_closure
    }

    /// Whether it is a pointer or a reference that is written with `*` or `&`, and not by an alias.
    pub fn is_declarator(self) -> bool {
        self.raw().is_declarator
    }

    pub fn is_rvalue_reference(self) -> bool {
        self.raw().is_rvalue_reference
    }

    /// Whether its spelling is code that names it.
    pub fn is_nameable(self) -> bool {
        self.exists() && !self.raw().is_unnameable
    }

    /// Without the top-level qualifiers that it is written with. Those of an alias stay.
    pub fn without_qualifiers(self) -> Type<'p> {
        let unqualified = Type { id: TypeId(self.raw().unqualified), ..self };
        if unqualified.exists() { unqualified } else { self }
    }

    pub fn get_array_length(self) -> Option<u64> {
        Some(self.raw().value).filter(|&length| self.shape() == TypeKind::Array && length > 0)
    }

    /// A class's template arguments, or a function's parameters.
    pub fn get_arguments(self) -> impl Iterator<Item = TypeArgument<'p>> {
        let get_next = move |item: &Type<'p>| {
            Some(Type { id: TypeId(item.raw().arguments), ..self }).filter(|next| next.exists())
        };
        std::iter::successors(get_next(&self), get_next).map(|item| match item.raw().element {
            0 => TypeArgument::Constant {
                value: item.raw().value,
                enumerator: item.get_qualified_name(),
                spelling: item.spelling(),
            },
            _ => TypeArgument::Type(item.element()),
        })
    }

    /// This type, and each that it is composed of: elements, template arguments and parameters.
    pub fn get_components(self) -> IndexSet<Type<'p>, FxBuildHasher> {
        let (mut components, mut next) = (IndexSet::from_iter([self]), 0);
        while let Some(&ty) = components.get_index(next) {
            next += 1;
            components.extend(Some(ty.element()).filter(|element| element.exists()));
            components.extend(ty.get_arguments().filter_map(|argument| match argument {
                TypeArgument::Type(ty) => Some(ty),
                TypeArgument::Constant { .. } => None,
            }));
        }
        components
    }

    pub fn has_component(self, predicate: impl Fn(Type<'p>) -> bool) -> bool {
        match self.raw() {
            RawType { arguments: 0, element: 0, .. } => predicate(self),
            _ => self.get_components().into_iter().any(predicate),
        }
    }

    pub fn holds_function(self) -> bool {
        self.raw().holds_function
    }

    pub fn bits(self) -> u32 {
        self.raw().bits.into()
    }

    pub fn spelling(self) -> &'p str {
        self.program.text(self.raw().spelling)
    }

    /// With aliases resolved and without top-level qualifiers.
    pub fn canonical(self) -> &'p str {
        self.program.text(self.raw().canonical)
    }

    /// Whether the two differ at most in aliases and top-level qualifiers.
    pub fn is_same_as(self, other: Type<'_>) -> bool {
        self.canonical() == other.canonical()
    }

    /// What a pointer, reference or array holds.
    pub fn element(self) -> Type<'p> {
        Type { id: TypeId(self.raw().element), ..self }
    }

    pub fn without_reference(self) -> Type<'p> {
        if self.shape() == TypeKind::Reference { self.element() } else { self }
    }

    pub fn is_number(self) -> bool {
        matches!(self.shape(), TypeKind::Signed | TypeKind::Unsigned | TypeKind::Floating)
    }

    /// Whether it depends on a template parameter.
    pub fn is_dependent(self) -> bool {
        self.shape() == TypeKind::Dependent || (self.exists() && self.element().is_dependent())
    }
}
