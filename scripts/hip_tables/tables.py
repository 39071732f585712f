"""Derives each table of the `hip` pack from the two APIs and the pairs of their names."""

import re
from collections import defaultdict
from pathlib import Path

from .declarations import Api, Signature
from .matching import Matcher
from .signatures import Comparer, get_argument_counts, resolve_aliases

INTERNAL = re.compile(
    r"NV_|_*(cccl|curand)|__(cuda|cr_|internal|nv_atomic|noinline)|_+[A-Z]|.*(_(v\d|impl|H_*)$|_DETAIL_)|PFN_|LIBCUDACXX"
)
# The pack reports these by a glob, so they need no entry.
LIBRARY_NAME = re.compile(
    r"cu([A-Z]|blas|fft|rand|solver|sparse)|CU([a-z_]|BLAS|FFT|RAND|SOLVER|SPARSE)|(?i:nvtx|nvrtc)"
)
INTERNAL_MEMBER = re.compile(r"cub::(Agent|Dispatch|\w*(Policy|Kernel|Tile))|.*::operator")


def find_counterpart(name: str, declared: list[str]) -> str:
    """Returns the field that is spelled like `name` but for case and a leading `max`."""
    spellings = (name.lower(), f"max{name.lower()}")
    return next((it for it in sorted(declared) if it.lower() in spellings), "")


def pair_field_lists(cuda: Api, hip: Api, names: dict[str, str]) -> dict[str, list[str]]:
    """Returns the fields of HIP's structure for each CUDA structure that has one."""
    targets = {it: hip.expand_macro(names[it]) for it in cuda.fields.keys() & names.keys()}
    return {
        record: declared
        for record, target in targets.items()
        if target in hip.types
        and (declared := hip.fields.get(resolve_aliases(hip.types[target]).name))
    }


def map_fields(cuda: Api, hip: Api, names: dict[str, str]) -> dict[str, str]:
    """Returns the fields that HIP spells differently, and with an empty value those that it lacks."""
    return {
        f"{record}::{name}": find_counterpart(name, declared)
        for record, declared in pair_field_lists(cuda, hip, names).items()
        for name in cuda.fields[record]
        if name not in declared and name.isidentifier() and not name.startswith("reserved")
    }


def find_reordered_records(cuda: Api, hip: Api, names: dict[str, str]) -> dict[str, str]:
    """Returns the index of the first field of each structure that HIP has at another index."""
    indices = {}
    for record, declared in pair_field_lists(cuda, hip, names).items():
        ported = (find_counterpart(name, declared) for name in cuda.fields[record])
        moved = (at for at, it in enumerate(ported) if it and declared.index(it) != at)
        if (index := next(moved, None)) is not None:
            indices[record] = str(index)
    return indices


def map_tags(cuda: Api, hip: Api, names: dict[str, str]) -> dict[str, str]:
    """Returns the name to write after `struct` or `enum`, where HIP's name is an alias."""
    tags: dict[str, str] = {}
    for name in cuda.tags & names.keys():
        if names[name] in hip.types.keys() - hip.tags:
            tag = resolve_aliases(hip.types[names[name]]).name
            tags |= {name: tag} if tag in hip.tags else {}
    return tags


def map_guards(headers: dict[str, str], toolkits: list[Path], rocm: Path) -> dict[str, str]:
    """Returns the macros by which code tests whether one of `headers` is included."""

    def get_guard(header: Path) -> str:
        text = header.read_text(errors="replace") if header.exists() else ""
        guard = re.search(r"^#if(?:ndef +| !defined\()(\w+_H_*)\b", text, re.MULTILINE)
        return guard[1] if guard else ""

    guards = {}
    for name, ported in headers.items():
        # More files include HIP's API header, which has its types, than the runtime's.
        ported = "hip/hip_runtime_api.h" if name.endswith("_types.h") else ported
        for toolkit in toolkits:
            old, new = get_guard(toolkit / name), get_guard(rocm / ported)
            if old and new and name != "cuda.h":
                guards[old] = new
    return guards


def find_distinct_parameter(signature: Signature, others: list[Signature], count: int) -> str:
    """Returns the index and the CUDA type of a parameter that none of `others` has there."""
    for index, parameter in enumerate(signature.parameters[:count]):
        for word in re.findall(r"\b(?:cu|CU)\w+", parameter.spelling):
            if not any(word in other.parameters[index].spelling for other in others):
                return f"{index} {word}"
    return ""


def compare_functions(matcher: Matcher, names: dict[str, str]) -> dict[str, dict[str, str]]:
    """Returns the tables `signatures`, `calls`, `call_parameters` and `casts`.

    `signatures` has the functions of which no call is valid in HIP, and `calls` the other invalid
    calls by name and argument count. If only some overloads with that count are invalid,
    `call_parameters` has the index of a parameter and a word of its type that identify them.
    """
    comparer = Comparer(matcher.hip, names)
    tables: dict[str, dict[str, str]] = {
        it: {} for it in ("signatures", "calls", "call_parameters", "casts")
    }
    for name, overloads in matcher.cuda.functions.items():
        target = matcher.resolve_function(names.get(name, name if name.startswith("nccl") else ""))
        if not target or name.startswith("atomic"):
            continue
        results = defaultdict(list)
        for signature in overloads:
            for count in get_argument_counts(signature):
                comparison = comparer.compare_call(signature, count, target)
                results[count].append((comparison, signature))
                tables["casts"] |= {f"{name}/{it}": type for it, type in comparison.casts.items()}
        differences = [it.difference for pairs in results.values() for it, _ in pairs]
        # A name that is also a macro denotes another function in most code.
        if all(differences) and not matcher.cuda.macros.get(name):
            tables["signatures"][name] = differences[0]
            continue
        for count, pairs in results.items():
            for comparison, signature in (pair for pair in pairs if pair[0].difference):
                valid = [other for it, other in pairs if not it.difference]
                marker = find_distinct_parameter(signature, valid, count)
                # Without a marker the overload is a template, whose pointer converts as in CUDA.
                if marker or not valid:
                    tables["calls"][f"{name}/{count}"] = comparison.difference
                if marker and valid:
                    tables["call_parameters"][f"{name}/{count}"] = marker
    return tables


def find_missing_overloads(matcher: Matcher, names: dict[str, str]) -> list[str]:
    """Returns `name/type` for each shared function that HIP lacks for a first parameter's class."""
    comparer = Comparer(matcher.hip, names)
    validity = defaultdict(list)
    for name in matcher.cuda.functions.keys() & matcher.hip.functions.keys():
        for signature in (it for it in matcher.cuda.functions[name] if it.parameters):
            first = resolve_aliases(signature.parameters[0].type)
            first = first.inner[0] if first.kind == "pointer" else first
            if first.kind == "record" and re.fullmatch(r"__(half|nv_bfloat16)2?", first.name):
                comparison = comparer.compare_call(signature, len(signature.parameters), name)
                validity[f"{name}/{first.name}"].append(
                    not comparison.difference.startswith("parameter 1")
                )
    return [key for key, results in validity.items() if not any(results)]


def find_renumbered_enums(matcher: Matcher, names: dict[str, str]) -> dict[str, str]:
    """Returns the enumerations with other values in HIP: `zero` if 0 is among those, else `any`."""
    enums = {}
    for tag, target in matcher.get_enum_pairs():
        new, values = matcher.hip.enums[target], matcher.cuda.enums[tag].items()
        pairs = [(value, new.get(names.get(name, ""), value)) for name, value in values]
        if changed := [pair for pair in pairs if pair[0] != pair[1]]:
            enums[tag] = "zero" if any(0 in pair for pair in changed) else "any"
    return enums


def find_pointer_handles(cuda: Api, hip: Api, names: dict[str, str]) -> list[str]:
    """Returns the types that are integers in CUDA and pointers in HIP."""
    paired = (name for name in cuda.types if names.get(name) in hip.types)
    return [
        name
        for name in paired
        if resolve_aliases(cuda.types[name]).kind == "integer"
        and resolve_aliases(hip.types[names[name]]).kind == "pointer"
    ]


def find_missing_members(cuda: Api, hip: Api) -> list[str]:
    """Returns the members of CUB, Thrust and cooperative groups that ROCm lacks."""
    # A class may inherit its methods, so a method counts as present if any class has it.
    methods = {(it.split("::")[0], it.split("::")[2]) for it in hip.members if it.count("::") == 2}
    missing = []
    for name in cuda.members - hip.members:
        namespace, member, *method = name.split("::")
        has_class = f"{namespace}::{member}" in hip.members
        is_inherited = (
            method and not member.startswith("Device") and (namespace, *method) in methods
        )
        if not INTERNAL_MEMBER.match(name) and (not method or has_class and not is_inherited):
            missing.append(name)
    return [name for name in missing if name != "thrust::cuda"]


def find_missing_names(cuda: Api, hip: Api, names: dict[str, str]) -> list[str]:
    unmatched = cuda.get_names() - hip.get_names() - names.keys()
    public = (it for it in unmatched if it.isidentifier() and not INTERNAL.match(it))
    return [name for name in public if not LIBRARY_NAME.match(name)]


def find_missing_headers(toolkits: list[Path], rocm: Path) -> list[str]:
    """Returns the public headers of Thrust that rocThrust lacks."""
    roots = [root for toolkit in toolkits for root in (toolkit, toolkit / "cccl")]
    paths = {str(it.relative_to(root)) for root in roots for it in root.glob("thrust/**/*.h")}
    public = (path for path in paths if "detail" not in path)
    return [it for it in public if not (rocm / it.replace("/cuda/", "/hip/")).exists()]
