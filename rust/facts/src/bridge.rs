//! The records that the shim fills, declared once for C++ and Rust.
//!
//! Records refer to each other by index into the tables of their [`Unit`]. Index 0 means "none".

pub use ffi::*;

#[cxx::bridge(namespace = "cudaxform")]
mod ffi {
    /// A run of bytes in a file or in one expansion of a macro.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Span {
        space: u32,
        offset: u32,
        len: u32,
    }

    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum SourceEntryKind {
        /// Text that no file holds: pasted tokens, strings made by `#`, predefined macros.
        Scratch,
        File,
        /// One expansion of a macro's body.
        Body,
        /// One substitution of a macro's argument for a parameter.
        Argument,
    }

    /// What the offsets of a [`Span`] count from.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct SourceEntry {
        kind: SourceEntryKind,
        file: u32,
        /// Where offset 0 of an expansion is spelled.
        spelling: Span,
        /// The first and last token of what was expanded: the invocation, or the parameter.
        begin: Span,
        end: Span,
        /// It substitutes `__VA_ARGS__`. The text of a library's macro is not kept to tell that.
        is_variadic: bool,
    }

    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct File {
        path: String,
        system: bool,
    }

    /// A token as the parser got it, after preprocessing.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Token {
        span: Span,
        text: u32,
    }

    /// Where clang holds a token, so that a parse which continues a preamble can refer to it.
    #[derive(Clone, Copy, Debug, Serialize, Deserialize)]
    struct Located {
        location: u32,
        /// In the preamble's tokens, with [`TokenFlag::Borrowed`].
        index: u32,
        len: u32,
    }

    /// Which function bodies in libraries a parse records.
    #[derive(Debug)]
    enum LibraryBodies {
        Skipped,
        /// Those that the project calls, directly or not.
        Reached,
        /// Also those that follow a declaration of the project.
        AfterProject,
    }

    #[derive(Debug)]
    #[repr(u32)]
    enum TokenFlag {
        /// Marks the index of a token that is not the unit's own, but its preamble's.
        Borrowed = 0x8000_0000,
    }

    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum Kind {
        Other,
        Function,
        Param,
        Variable,
        Field,
        /// Any other named declaration.
        Declaration,
        /// A written parameter list, from `(` to `)`.
        Parameters,
        TypeName,
        Attribute,
        Block,
        DeclStatement,
        If,
        Loop,
        Switch,
        Label,
        Return,
        Jump,
        Asm,
        Name,
        Member,
        /// One of the functions that an unresolved name could mean.
        Candidate,
        Call,
        Launch,
        Construct,
        /// A call of an overloaded operator other than `()`.
        Operator,
        Unary,
        Binary,
        Assign,
        Conditional,
        Subscript,
        Paren,
        Cast,
        InitList,
        /// The initialiser of one field, in a list or a constructor.
        FieldInit,
        Lambda,
        Literal,
        DefaultArgument,
        Pack,
        /// `sizeof` and its kin.
        Unevaluated,
        /// `new`, `delete` or `throw`.
        Effect,
        /// What clang kept of an expression that it rejected.
        Broken,
        MacroUse,
        MacroDefinition,
        Include,
        /// Text as it is written. The shim makes no nodes of these two kinds.
        Token,
        File,
    }

    /// What a node is to its parent.
    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum Role {
        /// Part of a type, a template argument, or a member of a class.
        Other,
        Operand,
        Callee,
        Argument,
        Config,
        Init,
        /// A statement under a function, a block, a label or a control statement.
        Body,
    }

    #[derive(Debug)]
    #[repr(u16)]
    enum NodeFlag {
        Instance = 1,
        /// In a template as written.
        InTemplateDefinition = 2,
        Definition = 4,
        Implicit = 8,
        LValue = 16,
        XValue = 32,
        /// A glvalue that its context turns into a prvalue.
        Loaded = 64,
        Expression = 128,
        Specialization = 256,
        Pack = 512,
        /// The mention of a function-like macro.
        TakesArguments = 1024,
        /// It, or its conversion, creates a temporary that has a non-trivial destructor.
        DestroysTemporary = 2048,
        /// It is, or is implicitly copied by, a call of a non-trivial constructor.
        CallsConstructor = 4096,
        /// An lvalue that no reference can bind: a bit-field or a member of a packed structure.
        Unaddressable = 8192,
    }

    /// One node of the syntax tree. Nodes are stored in pre-order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct RawNode {
        kind: Kind,
        role: Role,
        flags: u16,
        /// How many nodes back the parent is; 0 for a root.
        up: u32,
        /// The number of nodes in the subtree, this one included.
        size: u32,
        first: u32,
        last: u32,
        /// The token of the name or the operator; a launch's `<<<`.
        name: u32,
        symbol: u32,
        ty: u32,
        /// The type after implicit conversions.
        converted: u32,
        /// The text of a constant's value, or of an instance's name.
        value: u32,
    }

    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum SymbolKind {
        Other,
        Function,
        Variable,
        Param,
        Field,
        Type,
        Alias,
        Enumerator,
        TemplateParam,
        Macro,
        Header,
    }

    #[derive(Debug)]
    #[repr(u16)]
    enum SymbolFlag {
        System = 1,
        External = 2,
        ExternC = 4,
        Local = 8,
        Member = 16,
        StaticStorage = 32,
        Template = 64,
        /// Has the attribute `const` or `pure`.
        Pure = 128,
        /// A constructor, destructor, conversion or operator.
        Special = 256,
        Virtual = 512,
        ConstMethod = 1024,
        /// A destructor, or a function that is or may be `noexcept`.
        NoThrow = 2048,
        /// Annotated as `__device__` and never as `__host__`, in a parse that keeps those.
        DeviceOnly = 4096,
        /// The linker prefers another definition to this one.
        Weak = 8192,
        Constexpr = 16384,
        /// Annotated as `__device__` in a parse that keeps that, or with an inferred execution space.
        DeviceCallable = 32768,
    }

    /// A declared thing. Instances and specialisations share the symbol of their template.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct RawSymbol {
        kind: SymbolKind,
        flags: u16,
        name: u32,
        qualified_name: u32,
        /// Tells overloads apart, the same way in every file.
        signature: u32,
        /// For a library's function, its parameters' names and any `...`, each followed by a comma.
        parameter_names: u32,
        /// The name in the first declaration.
        span: Span,
    }

    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum TypeKind {
        Other,
        Signed,
        Unsigned,
        Floating,
        Pointer,
        Reference,
        Array,
        Record,
        Dependent,
        /// No type: the name of a template's instance in `spelling`, and its `arguments`.
        Instance,
    }

    /// The built-in types that some analysis tells apart.
    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum Builtin {
        Other,
        Void,
        Bool,
        Int,
        UnsignedInt,
        Float,
        Double,
    }

    /// A type, or one item of a list of arguments. An item has its type in `element` or its
    /// constant in `value`, `name` and `spelling`, and the next item in `arguments`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct RawType {
        shape: TypeKind,
        builtin: Builtin,
        is_closure: bool,
        /// It is written with `*` or `&`, and not through an alias.
        is_declarator: bool,
        is_rvalue_reference: bool,
        /// Its spelling is no code for it, as that of a closure.
        is_unnameable: bool,
        constant: bool,
        is_volatile: bool,
        /// A function type is part of it, as in `std::vector<void (*)(int)>`.
        holds_function: bool,
        /// The width of an integer.
        bits: u8,
        spelling: u32,
        /// With aliases resolved and without top-level qualifiers.
        canonical: u32,
        /// The qualified name of a class or an enumeration, without template arguments.
        name: u32,
        element: u32,
        /// The same type without its top-level qualifiers, if it is written with any.
        unqualified: u32,
        /// The first of a class's template arguments, or of a function's parameters.
        arguments: u32,
        /// The length of an array; 0 if it has none.
        value: u64,
    }

    #[derive(Debug, Hash, Serialize, Deserialize)]
    enum LinkKind {
        Overrides,
        /// The body of a function in a system header names the other symbol.
        Uses,
        /// The same through a template argument, so that the body does not spell its name.
        Receives,
        /// A library's template tests whether the class has a member, which the other symbol's
        /// qualified name gives.
        Probes,
        /// The same for a function that argument-dependent look-up finds through the type.
        ProbesFunction,
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Link {
        kind: LinkKind,
        from: u32,
        to: u32,
    }

    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct ParseError {
        /// In a file, never in an expansion.
        span: Span,
        /// The point of instantiation in the project, or else the `#include` that leads to `span`.
        origin: Span,
        is_instantiated: bool,
        /// The name of clang's diagnostic, such as `err_default_init_const`.
        id: String,
        message: String,
    }

    /// What one parse of one source file saw outside system headers.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Unit {
        texts: Vec<String>,
        /// File 1 is the main file.
        files: Vec<File>,
        spaces: Vec<SourceEntry>,
        tokens: Vec<Token>,
        /// Tokens from this index on are names in directives and macro invocations.
        directive_tokens: u32,
        nodes: Vec<RawNode>,
        symbols: Vec<RawSymbol>,
        types: Vec<RawType>,
        links: Vec<Link>,
        /// Text that conditional directives left out.
        skipped: Vec<Span>,
        errors: Vec<ParseError>,
        /// Errors that the real compiler may not have. They count only if a rewrite causes them.
        suppressed_errors: Vec<ParseError>,
    }
}
