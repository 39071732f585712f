#!/usr/bin/env python3
"""Derives the tables of the `cuda13` pack from the difference between two toolkits' headers.

Needs the `clang` package of PyPI, which binds libclang.
"""

import argparse
import functools
import os
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clang import cindex  # type: ignore[import-not-found, import-untyped, unused-ignore]

ROOT = Path(__file__).resolve().parent.parent
PACKS = ROOT / "rust/engine/packs"
C_HEADERS = """cuda.h cuda_runtime.h cudaTypedefs.h cuda_fp16.h cuda_bf16.h cuda_fp8.h cuComplex.h
    cooperative_groups.h cuda_occupancy.h cuda_pipeline.h curand_kernel.h mma.h"""
CCCL_GLOBS = ["thrust/*.h", "thrust/iterator/*.h", "cub/*.cuh"] + [
    f"cub/{part}/*.cuh" for part in ["block", "device", "grid", "iterator", "thread", "warp"]
]
NAMESPACES = {"cub", "thrust", "cuda", "cooperative_groups"}
# Names that the rules of the pack list outside their tables.
RULE_NAMES = {"cub::Max", "cub::Min", "cudaDevAttrMaxTimelineSemaphoreInteropSupported"}
RULE_NAMES |= {"cudaDeviceProp::deviceOverlap"}
INTERNAL_NAME = re.compile(
    r"(^|::)(_|Agent|Dispatch)|_H_*$|Kernel$|Policy|^CCCL|^NV_|^nvtx|_DETAIL_|reserved"
)


resolve_path = functools.cache(os.path.realpath)
read_file = functools.cache(Path.read_bytes)


def is_deprecated(cursor: Any) -> bool:
    if cursor.availability == cindex.AvailabilityKind.DEPRECATED:
        return True
    # libclang does not give a template the attribute of the declaration in it.
    start, name = cursor.extent.start, cursor.location
    if "TEMPLATE" not in cursor.kind.name:
        return False
    return (
        b"DEPRECATED"
        in read_file(Path(name.file.name))[start.offset : name.offset + 100]
        .split(b"{")[0]
        .split(b";")[0]
    )


@dataclass
class Toolkit:
    include: Path
    # By qualified name, the headers that declare it.
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The names that have a declaration which is not deprecated.
    current_names: set[str] = field(default_factory=set)
    includes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def get_cccl_directory(self) -> Path:
        return self.include / "cccl" if (self.include / "cccl").is_dir() else self.include

    def get_header_name(self, path: str) -> str:
        return path.removeprefix(f"{self.include}/").removeprefix("cccl/")

    def list_cccl_headers(self) -> list[str]:
        paths = (path for glob in CCCL_GLOBS for path in self.get_cccl_directory().glob(glob))
        return sorted(self.get_header_name(str(path)) for path in paths)

    def list_public_headers(self) -> set[str]:
        names = (self.get_header_name(str(path)) for path in self.include.rglob("*"))
        internal = re.compile(r"detail|/_|^crt/|agent|dispatch|special|cuda_cub|Impl")
        return {it for it in names if it.endswith((".h", ".cuh")) and not internal.search(it)}

    def find_included_headers(self, header: str) -> set[str]:
        found, pending = {header}, [header]
        while pending:
            added = self.includes[pending.pop()] - found
            found |= added
            pending += added
        return found

    def add_declarations(self, parent: Any, scope: str) -> None:
        kinds = cindex.CursorKind
        for cursor in parent.get_children():
            path = resolve_path(cursor.location.file.name) if cursor.location.file else ""
            if not path.startswith(str(self.include)):
                continue
            header, name, kind = self.get_header_name(path), cursor.spelling, cursor.kind
            if kind == kinds.INCLUSION_DIRECTIVE:
                self.includes[header].add(name)
            elif kind == kinds.NAMESPACE:
                if scope and re.match(r"THRUST_\d|CUB_\d|_V_|__\d|__v", name):
                    self.add_declarations(cursor, scope)
                elif not scope and name in NAMESPACES:
                    self.add_declarations(cursor, f"{name}::")
            elif kind == kinds.LINKAGE_SPEC:
                self.add_declarations(cursor, scope)
            elif kind.is_declaration() or kind == kinds.MACRO_DEFINITION:
                is_member = (
                    cursor.semantic_parent not in (None, parent)
                    and parent.kind == kinds.NAMESPACE
                    and cursor.semantic_parent.kind != kinds.NAMESPACE
                )
                if name.isidentifier() and not is_member:
                    self.names[scope + name].add(header)
                    if not is_deprecated(cursor):
                        self.current_names.add(scope + name)
                is_anonymous_union = kind == kinds.UNION_DECL and cursor.is_anonymous()
                if is_anonymous_union or kind == kinds.ENUM_DECL and not cursor.is_scoped_enum():
                    self.add_declarations(cursor, scope)
                elif kind == kinds.STRUCT_DECL and not scope and name.lower().startswith("cu"):
                    self.add_declarations(cursor, f"{name}::")


def read_toolkit(root: Path, resource_directory: Path) -> Toolkit:
    toolkit = Toolkit((root / "include").resolve())
    headers = C_HEADERS.split() + toolkit.list_cccl_headers()
    arguments = ["-xcuda", "-std=c++17", "--cuda-host-only", "-nocudalib", "-ferror-limit=0"]
    arguments += [f"--cuda-path={root}", f"-resource-dir={resource_directory}"]
    arguments += [f"-I{toolkit.include}", f"-I{toolkit.get_cccl_directory()}"]
    options = cindex.TranslationUnit
    unit = cindex.Index.create().parse(
        "all.cu",
        arguments,
        [("all.cu", "".join(f"#include <{header}>\n" for header in headers))],
        options.PARSE_DETAILED_PROCESSING_RECORD | options.PARSE_SKIP_FUNCTION_BODIES,
    )
    for diagnostic in unit.diagnostics:
        if diagnostic.severity == cindex.Diagnostic.Fatal:
            raise SystemExit(f"{root}: {diagnostic}")
    toolkit.add_declarations(unit.cursor, "")
    return toolkit


def read_handled_names() -> set[str]:
    """Returns the names and headers that the other files of the pack rewrite or report."""
    paths = [path for path in PACKS.glob("cuda13*.toml") if path.stem != "cuda13-tables"]
    tables = (tomllib.loads(path.read_text()).get("tables", {}) for path in paths)
    return RULE_NAMES.union(*(table for file in tables for table in file.values()))


def derive_function_types(old: Toolkit, new: Toolkit) -> dict[str, str]:
    """Maps each unversioned `PFN_` macro of `old` to its type, then to a later one of `new`."""
    texts = [
        "".join(path.read_text() for path in it.include.glob("*Typedefs.h")) for it in (old, new)
    ]
    definition = r"#define (PFN_\w+) +(?:PFN_\w+_v|__API_TYPEDEF_\w+\(\w+, *)(\d+)"
    types = {}
    for name, version in re.findall(definition, texts[0]):
        later = re.findall(rf"\*({name}_v13\d{{3}})\)", texts[1])
        types[name] = " ".join([f"{name}_v{version}", *sorted(later)[-1:]])
    return types


def derive_direct_headers(old: Toolkit, new: Toolkit) -> dict[str, str]:
    """Maps each name of Thrust and CUB to the public header of `new` that declares it."""
    public = new.list_cccl_headers()
    headers = {}
    for name, declaring in new.names.items():
        word = name.split("::")[-1]
        candidates = [header for header in public if header in declaring]
        if name.startswith(("thrust::", "cub::")) and name in old.names and candidates:
            headers[name] = min(candidates, key=lambda it: (Path(it).stem != word, len(it), it))
    return headers


def find_lost_headers(old: Toolkit, new: Toolkit) -> set[str]:
    """Returns the headers that some public header includes in `old`, and no longer in `new`."""
    public = set(old.list_cccl_headers()) & set(new.list_cccl_headers())
    differences = (old.find_included_headers(it) - new.find_included_headers(it) for it in public)
    return set().union(*differences)


def group_by_word(names: dict[str, str]) -> dict[str, str]:
    """Maps the last word of each qualified name to items such as `thrust=value`."""
    items = defaultdict(list)
    for name, value in sorted(names.items()):
        scope, _, word = name.rpartition("::")
        if scope in NAMESPACES:
            items[word].append(f"{scope}={value}")
    return {word: " ".join(values) for word, values in items.items()}


def format_table(name: str, comment: str, entries: dict[str, str]) -> str:
    keys = {key: key if key.isidentifier() else f'"{key}"' for key in entries}
    lines = "".join(f'{keys[key]} = "{entries[key]}"\n' for key in sorted(entries))
    return f"\n# {comment}\n[tables.{name}]\n{lines}"


def format_tables(old: Toolkit, new: Toolkit) -> str:
    handled, function_types = read_handled_names(), derive_function_types(old, new)
    public = {
        name: min(headers, key=len)
        for name, headers in old.names.items()
        if not INTERNAL_NAME.search(name) and name not in function_types
    }
    public = {
        name: it
        for name, it in public.items()
        if not re.search("detail|/_|agent/|dispatch/|specializations/", it)
    }
    removed = {name: header for name, header in public.items() if name not in new.names}
    removed = {name: it for name, it in removed.items() if name.rpartition("::")[0] not in removed}
    deprecated = {
        name: header
        for name, header in public.items()
        if name in new.names and name in old.current_names - new.current_names - handled
    }
    removed_headers = old.list_public_headers() - new.list_public_headers() - handled
    removed_headers.discard("nvPTXCompiler.h")  # It is in a package of its own.
    direct = {name: it for name, it in derive_direct_headers(old, new).items() if name in public}
    lost = find_lost_headers(old, new)
    return (
        "# Generated by scripts/cuda13-tables.py.\nversion = 1\n"
        'about = "The differences between the headers of CUDA 12 and 13. Has no rules."\n'
        + format_table(
            "removed_names",
            "Names that no other table has, and the header that declared them.",
            {name: header for name, header in removed.items() if name not in handled},
        )
        + format_table("removed_words", "Removed members of namespaces.", group_by_word(removed))
        + format_table("deprecated_names", "Names that CUDA 13 deprecates.", deprecated)
        + format_table(
            "removed_headers",
            "Headers that no other table has.",
            dict.fromkeys(removed_headers, "removed"),
        )
        + format_table(
            "function_types",
            "The type that each macro named, then that of a version that CUDA 13 adds.",
            function_types,
        )
        + format_table("declaring_headers", "The header for each name.", group_by_word(direct))
        + format_table(
            "lost_names",
            "Names whose header some other header no longer includes.",
            {name: header for name, header in direct.items() if header in lost},
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old", type=Path, default=ROOT / ".toolkits/cuda-12")
    parser.add_argument("--new", type=Path, default=ROOT / ".toolkits/cuda-13")
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"))
    arguments = parser.parse_args()
    cindex.Config.set_library_path(str(arguments.llvm / "lib"))
    resource_directory = max((arguments.llvm / "lib/clang").iterdir())
    old, new = (read_toolkit(root, resource_directory) for root in (arguments.old, arguments.new))
    (PACKS / "cuda13-tables.toml").write_text(format_tables(old, new))


if __name__ == "__main__":
    main()
