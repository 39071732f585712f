#!/usr/bin/env python3
"""Fails if Rust source files import each other in a cycle, or a crate imports a later crate.

An import is a path that starts with `crate` or `super` or names a child module. It counts
against the file that defines the item, so re-exports neither hide nor create a cycle.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each crate may depend only on those of earlier layers.
LAYERS = [
    ["facts", "commands"],
    ["analysis"],
    ["engine"],
    ["driver"],
    ["plugin", "lsp"],
    ["cli"],
]

ItemPath = tuple[str, ...]

NON_CODE = re.compile(r"""//[^\n]*|r(#*)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
USE = re.compile(r"(pub(?:\([^)]*\))? )?\buse ([^;]+);")
QUALIFIED = re.compile(r"(?<![\w:])(?:\w+::)+\w+")


def expand_use(tree: str, prefix: ItemPath = ()) -> Iterator[ItemPath]:
    """Yields each path of a `use` tree such as `a::{b, c::d}`."""
    head, brace, rest = tree.partition("{")
    path = prefix + tuple(name for name in re.findall(r"\w+|\*", head.split(" as ")[0]))
    if not brace:
        yield path[:-1] if path[-1] == "self" else path
        return
    depth, start = 0, 0
    for index, character in enumerate(rest):
        depth += (character == "{") - (character == "}")
        if depth < 0 or (depth == 0 and character == ","):
            if rest[start:index].strip():
                yield from expand_use(rest[start:index], path)
            start = index + 1


class Crate:
    def __init__(self, directory: Path) -> None:
        self.files: dict[ItemPath, Path] = {}
        self.code: dict[ItemPath, str] = {}
        for file in sorted((directory / "src").rglob("*.rs")):
            module = file.relative_to(directory / "src").with_suffix("").parts
            module = module[:-1] if module[-1] in ("mod", "lib", "main") else module
            self.files[module] = file
            self.code[module] = NON_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod")[0]

    def get_uses(self, module: ItemPath) -> Iterator[tuple[bool, ItemPath]]:
        """Yields each path of the module's `use` items, and whether it is a re-export."""
        for found in USE.finditer(self.code[module]):
            yield from ((found[1] is not None, path) for path in expand_use(found[2]))

    def resolve_path(self, module: ItemPath, path: ItemPath) -> ItemPath | None:
        """Returns the module that defines `path`, as written in `module`; None if external."""
        if path[0] == "crate":
            module, path = (), path[1:]
        elif path[0] not in ("super", "self") and (*module, path[0]) not in self.files:
            return None
        for index, name in enumerate(path):
            if name == "super":
                module = module[:-1]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif name != "self":
                return self.follow_reexport(module, path[index:])
        return module

    def follow_reexport(self, module: ItemPath, path: ItemPath) -> ItemPath | None:
        if re.search(rf"\b(struct|enum|trait|type|fn|const|static) {path[0]}\b", self.code[module]):
            return module
        for suffix in (path[0], "*"):
            for is_reexport, used in self.get_uses(module):
                if used[-1] == suffix and path[0] != "*" and (is_reexport or suffix != "*"):
                    return self.resolve_path(module, used[:-1] + path) or module
        return module

    def get_imports(self, module: ItemPath) -> set[ItemPath]:
        body = USE.sub("", self.code[module])
        paths = [tuple(path.split("::")) for path in QUALIFIED.findall(body)]
        for is_reexport, path in self.get_uses(module):
            if not is_reexport or (path[-1] != "*" and re.search(rf"\b{path[-1]}\b[^;]", body)):
                paths.append(path)
        imports = {self.resolve_path(module, path) for path in paths}
        return {other for other in imports if other is not None and other != module}


def find_cycle(directory: Path) -> Iterator[str]:
    crate = Crate(directory)
    try:
        TopologicalSorter({module: crate.get_imports(module) for module in crate.files}).prepare()
    except CycleError as error:
        files = [str(crate.files[module]) for module in reversed(error.args[1])]
        yield "import cycle: " + " -> ".join(files)


def find_upward_dependencies(directory: Path) -> Iterator[str]:
    layers = {name: index for index, names in enumerate(LAYERS) for name in names}
    manifest = tomllib.loads((directory / "Cargo.toml").read_text())
    for dependency in manifest["dependencies"]:
        name = dependency.removeprefix("cudaxform-")
        if name != dependency and layers[name] >= layers[directory.name]:
            yield f"upward import: {directory.name} depends on {name}"


def main() -> int:
    directories = sorted(Path(sys.argv[1]).iterdir())
    faults = [
        fault
        for directory in directories
        for check in (find_cycle, find_upward_dependencies)
        for fault in check(directory)
    ]
    sys.stderr.writelines(f"{fault}\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
