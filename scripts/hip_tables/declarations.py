"""Reads the declarations of a set of headers with libclang."""

import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from clang import cindex  # type: ignore[import-untyped]

Kind = cindex.CursorKind
TypeKind = cindex.TypeKind
RECORDS = (Kind.STRUCT_DECL, Kind.UNION_DECL, Kind.CLASS_DECL, Kind.CLASS_TEMPLATE)
FUNCTIONS = (Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE)
NAMESPACES = ("cub", "hipcub", "thrust", "cooperative_groups")
POINTERS = (TypeKind.POINTER, TypeKind.INCOMPLETEARRAY, TypeKind.CONSTANTARRAY)


@dataclass(frozen=True)
class Type:
    """`kind` is alias, pointer, function, record, enum, integer, float, void or dependent."""

    kind: str
    name: str = ""
    size: int = 0
    is_const: bool = False
    # The aliased type, the pointee, or a function's result and parameters.
    inner: tuple["Type", ...] = ()


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    spelling: str
    has_default: bool


@dataclass(frozen=True)
class Signature:
    result: Type
    parameters: tuple[Parameter, ...]


@dataclass
class Api:
    functions: dict[str, list[Signature]] = field(default_factory=lambda: defaultdict(list))
    # Aliases and tags.
    types: dict[str, Type] = field(default_factory=dict)
    tags: set[str] = field(default_factory=set)
    enums: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    # In the order of their declarations.
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The identifiers that a macro is defined as, in any of the headers.
    macros: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    variables: set[str] = field(default_factory=set)
    # Qualified names in NAMESPACES.
    members: set[str] = field(default_factory=set)

    def expand_macro(self, name: str) -> str:
        """Returns the identifier that `name` is defined as, or else `name`."""
        return min(self.macros.get(name) or [name])

    def get_constants(self) -> set[str]:
        return {name for values in self.enums.values() for name in values}

    def get_names(self) -> set[str]:
        return {*self.functions, *self.types, *self.macros, *self.variables, *self.get_constants()}


def convert_type(source: cindex.Type) -> Type:
    kind, is_const = source.kind, source.is_const_qualified()
    if kind == TypeKind.ELABORATED:
        named = convert_type(source.get_named_type())
        return Type(named.kind, named.name, named.size, is_const or named.is_const, named.inner)
    if kind == TypeKind.TYPEDEF:
        declaration = source.get_declaration()
        aliased = convert_type(declaration.underlying_typedef_type)
        return Type("alias", declaration.spelling, 0, is_const, (aliased,))
    if kind in POINTERS:
        pointee = source.get_pointee() if kind == TypeKind.POINTER else source.element_type
        return Type("pointer", "", 0, is_const, (convert_type(pointee),))
    if kind == TypeKind.LVALUEREFERENCE:
        return convert_type(source.get_pointee())
    if kind == TypeKind.FUNCTIONPROTO:
        parts = [source.get_result(), *source.argument_types()]
        return Type("function", inner=tuple(map(convert_type, parts)))
    canonical = source.get_canonical()
    if "type-parameter" in canonical.spelling:
        return Type("dependent")
    if canonical.kind != kind:
        return convert_type(canonical)
    name = re.sub(r"\b(const|volatile|struct|union|enum) ", "", canonical.spelling)
    if kind in (TypeKind.RECORD, TypeKind.ENUM):
        return Type(kind.name.lower(), name, 0, is_const)
    if kind == TypeKind.VOID:
        return Type("void", name, 0, is_const)
    category = "float" if name in ("float", "double") else "integer"
    return Type(category, name, canonical.get_size(), is_const)


def read_signature(function: cindex.Cursor) -> Signature:
    parameters = (
        Parameter(
            child.spelling,
            convert_type(child.type),
            child.type.spelling,
            # A default argument is the only part of a parameter that ends in an expression.
            any(part.kind.is_expression() for part in child.get_children())
            and "[" not in child.type.spelling,
        )
        for child in function.get_children()
        if child.kind == Kind.PARM_DECL
    )
    return Signature(convert_type(function.result_type), tuple(parameters))


def add_members(api: Api, scope: cindex.Cursor, prefix: str) -> None:
    """Adds the names in a namespace, and the methods of its classes."""
    for child in scope.get_children():
        name = child.spelling
        if child.kind == Kind.NAMESPACE:
            # The inline namespaces hold a version or an architecture.
            if re.match(r"_V_|THRUST_|CUB_|HIPCUB_|__v\d|$", name):
                add_members(api, child, prefix)
            elif name == "cuda" or name == "hip":
                api.members.add(f"{prefix}::{name}")
        elif (
            child.kind.is_declaration()
            and re.fullmatch(r"[A-Za-z]\w*", name)
            and child.kind not in (Kind.CONSTRUCTOR, Kind.FIELD_DECL)
            and child.access_specifier.name not in ("PRIVATE", "PROTECTED")
        ):
            if scope.kind == Kind.NAMESPACE or child.kind in (Kind.CXX_METHOD, *FUNCTIONS):
                api.members.add(f"{prefix}::{name}")
            if scope.kind == Kind.NAMESPACE and child.kind in RECORDS:
                add_members(api, child, f"{prefix}::{name}")
            elif child.kind == Kind.ENUM_DECL:
                api.members.update(f"{prefix}::{it.spelling}" for it in child.get_children())


def add_declaration(api: Api, cursor: cindex.Cursor) -> None:
    kind, name = cursor.kind, cursor.spelling
    if kind in (Kind.LINKAGE_SPEC, Kind.UNEXPOSED_DECL) or (kind == Kind.NAMESPACE and not name):
        for child in cursor.get_children():
            add_declaration(api, child)
    elif kind == Kind.NAMESPACE and name in NAMESPACES:
        add_members(api, cursor, name.removeprefix("hip"))
    elif kind == Kind.MACRO_DEFINITION:
        body = [token.spelling for token in cursor.get_tokens()][1:]
        api.macros[name].update(body if len(body) == 1 and body[0].isidentifier() else ())
    elif kind == Kind.ENUM_DECL:
        children = (it for it in cursor.get_children() if it.kind == Kind.ENUM_CONSTANT_DECL)
        api.enums[name].update({child.spelling: child.enum_value for child in children})
    elif kind in FUNCTIONS and name.isidentifier():
        signature = read_signature(cursor)
        if signature not in api.functions[name]:
            api.functions[name].append(signature)
    elif kind in (Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_DECL):
        api.types.setdefault(name, convert_type(cursor.underlying_typedef_type))
    elif kind in (Kind.VAR_DECL, Kind.USING_DECLARATION, Kind.TYPE_ALIAS_TEMPLATE_DECL):
        api.variables.add(name)
    if kind in (*RECORDS, Kind.ENUM_DECL) and name.isidentifier():
        api.types.setdefault(name, Type("enum" if kind == Kind.ENUM_DECL else "record", name))
        # libclang names an unnamed structure after its alias.
        if any(token.spelling == name for token, _ in zip(cursor.get_tokens(), range(6))):
            api.tags.add(name)
        add_fields(api, cursor, name)


def add_fields(api: Api, record: cindex.Cursor, name: str) -> None:
    for child in record.get_children():
        if child.kind == Kind.FIELD_DECL and child.spelling not in api.fields[name]:
            api.fields[name].append(child.spelling)
        elif child.kind in RECORDS and child.is_anonymous_record_decl():
            add_fields(api, child, name)


def read_headers(api: Api, headers: list[str], flags: list[str], directory: Path) -> None:
    """Adds to `api` what `headers` declare in files under `directory`."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "GL").mkdir()
        Path(scratch, "GL/gl.h").write_text("typedef unsigned GLuint, GLenum;\n")
        source = Path(scratch, "probe.cpp")
        source.write_text("".join(f"#include <{header}>\n" for header in headers))
        unit = cindex.TranslationUnit.from_source(
            str(source),
            [*flags, "-std=c++17", "-w", "-ferror-limit=0", f"-I{scratch}"],
            options=cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
            | cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
        )
        for diagnostic in unit.diagnostics:
            if diagnostic.severity == diagnostic.Fatal:
                sys.exit(f"cannot read the headers in {directory}: {diagnostic}")
        for cursor in unit.cursor.get_children():
            if cursor.kind in (Kind.MACRO_INSTANTIATION, Kind.INCLUSION_DIRECTIVE):
                continue
            file = cursor.location.file
            if file and file.name.startswith(str(directory)):
                add_declaration(api, cursor)
