"""Pairs CUDA's names with HIP's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from .declarations import Api, Type
from .signatures import Comparer, resolve_aliases

# The first prefix that a name has selects the spellings to try, in order.
PREFIXES = {
    "cudaDevAttr": ["hipDeviceAttribute"],
    "cudaHostAlloc": ["hipHostMalloc", "hipHostAlloc"],
    "cudaThread": ["hipDevice"],
    "cudaGraphicsMapFlags": ["hipGraphicsRegisterFlags"],
    "CUDART_": ["HIPRT_", "HIP_"],
    "CUDA_ARRAY3D_": ["hipArray"],
    "CUDA_": ["HIP_"],
    "cuda": ["hip"],
    "make_cuda": ["make_hip"],
    "make_cu": ["make_hip"],
    "cusolverDn": ["hipsolverDn", "hipsolver"],
    "cublasLt": ["hipblasLt"],
    "cuCtx": ["hipCtx", "hipDevice"],
    "cuMem": ["hipDrvMem", "hipMem", "hip"],
    "cu": ["hipDrv", "hipModule", "hip"],
    "CUB_": ["HIPCUB_"],
    "CU_CTX_SCHED_": ["hipDeviceSchedule"],
    "CU_CTX_": ["hipDevice"],
    "CU_MEMHOSTALLOC_": ["hipHostMalloc"],
    "CU_MEMHOSTREGISTER_": ["hipHostRegister"],
    "CU_": ["HIP_"],
    "CU": ["HIP", "hip"],
    "nvrtc": ["hiprtc"],
    "NVRTC": ["HIPRTC"],
    "nvtx": ["roctx"],
    "__nv_": ["__hip_"],
    "__NV_": ["__HIP_"],
    "nv_": ["__hip_"],
}
# How HIP's own layer over CUDA pairs two names.
LAYER_PAIRS = [
    r"#define\s+(?P<hip>(?:hip|HIP)\w+)[\s\\]+(?P<cuda>(?:cu|CU)\w+)\s*\n",
    r"typedef\s+(?:enum |struct )?(?P<cuda>(?:cu|CU)\w+)\s+(?P<hip>(?:hip|HIP)\w+);",
    r"case (?P<cuda>(?:cuda|CU)\w+):\s*return (?P<hip>hip\w+);",
    r"case (?P<hip>hip\w+):\s*(?:return|\w+ =) (?P<cuda>(?:cuda|CU)\w+);",
    r"(?P<hip>hip\w+)\([^;{}]*\)\s*\{\s*return hipCU\w+TohipError\(\s*(?P<cuda>cu\w+)\(",
]
# ROCm numbers its releases differently, so these have no counterpart.
RELEASE_NUMBER = re.compile(r"(CU[A-Z]*|NVTX)_((SUB)?M..OR_)?VER(SION|_[A-Z]+)$")
VERSION_SUFFIX = re.compile(r"_v\d(?=$|_64$)")


def normalize_name(name: str) -> str:
    return re.sub(r"(_v\d)?(_t|_st|_enum)?$", "", name).replace("_", "").lower()


def get_spellings(name: str) -> list[str]:
    """Returns the names that HIP would give to `name`, by its prefix alone."""
    prefix = next((prefix for prefix in PREFIXES if name.startswith(prefix)), None)
    if prefix is None:
        return []
    suffixes = dict.fromkeys([name[len(prefix) :], VERSION_SUFFIX.sub("", name[len(prefix) :])])
    return [new + suffix for suffix in suffixes for new in PREFIXES[prefix]]


def split_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def get_distinct_words(names: Iterable[str]) -> dict[str, list[str]]:
    """Returns the words of each enumerator, without the leading ones that most of them share."""
    words = {name: split_words(name)[1:] for name in names}
    while len(words) > 1:
        first, count = Counter("".join(it[:1]) for it in words.values()).most_common(1)[0]
        if not first or count < 0.8 * len(words):
            break
        words = {name: it[1:] if it[:1] == [first] else it for name, it in words.items()}
    return words


class Matcher:
    """Each method adds to `names`, and none replaces a pair that an earlier one found."""

    def __init__(self, cuda: Api, hip: Api, layer: str, irregular: dict[str, str]) -> None:
        self.cuda, self.hip = cuda, hip
        self.hip_names = hip.get_names()
        self.irregular = {old: new for old, new in irregular.items() if new in self.hip_names}
        self.names = dict(self.irregular)
        self.unpaired = {old for old, new in irregular.items() if not new}
        self.functions_by_key = defaultdict(list)
        for name in hip.functions:
            self.functions_by_key[normalize_name(name)].append(name)
        self.layer_pairs: dict[str, list[str]] = defaultdict(list)
        for pattern in LAYER_PAIRS:
            for pair in re.finditer(pattern, layer):
                self.layer_pairs[pair["cuda"]].append(pair["hip"])

    def match_all(self) -> dict[str, str]:
        constants = self.cuda.get_constants() | self.cuda.macros.keys() | self.cuda.variables
        aliases = {
            it for it in constants if self.cuda.macros.get(it) or f"{it}_v2" in self.cuda.functions
        }
        self.match_aliased_types()
        self.match_spellings(self.cuda.types, self.hip.types.keys() | self.get_macros_of("types"))
        self.match_aliased_types()
        self.match_parameter_types()
        self.match_aliased_types()
        for alias, aliased in self.cuda.types.items():
            self.add_pair(alias, aliased.name if aliased.name in self.hip.tags else None)
        self.match_functions()
        values = self.hip.get_constants() | self.hip.macros.keys()
        self.match_enumerators()
        self.match_spellings(constants - aliases, values)
        self.match_macro_aliases()
        self.match_spellings(aliases, self.hip_names)
        self.match_removed_names()
        pairs = self.names.items()
        return {old: new for old, new in pairs if old != new and not RELEASE_NUMBER.match(old)}

    def add_pair(self, old: str, new: str | None) -> None:
        # HIP defines a few of CUDA's own names, such as `CUDA_SUCCESS`, for compatibility.
        is_shared = old in self.hip_names and not old.startswith("CU")
        if new and old not in self.unpaired and not is_shared:
            self.names.setdefault(old, new)

    def get_macros_of(self, category: str) -> set[str]:
        """Returns HIP's macros that are defined as one of its `types` or `functions`."""
        declared = getattr(self.hip, category).keys()
        return {name for name, bodies in self.hip.macros.items() if bodies & declared}

    def match_spellings(self, names: Iterable[str], targets: set[str]) -> None:
        by_key = defaultdict(list)
        for target in sorted(targets, key=lambda it: (not it.endswith("_t"), len(it), it)):
            by_key[normalize_name(target)].append(target)
        for name in names:
            spellings = get_spellings(name)
            similar = [it for spelling in spellings for it in by_key[normalize_name(spelling)]]
            candidates = (
                it for it in (*spellings, *self.layer_pairs[name], *similar) if it in targets
            )
            self.add_pair(
                name, next((it for it in candidates if self.is_same_kind(name, it)), None)
            )

    def is_same_kind(self, old: str, new: str) -> bool:
        """False if one is a structure, and the other a handle or an enumeration."""
        if old not in self.cuda.types or new not in self.hip.types:
            return True
        kinds = [resolve_aliases(it).kind for it in (self.cuda.types[old], self.hip.types[new])]
        return kinds.count("record") != 1

    def get_function_candidates(self, name: str) -> list[str]:
        base = VERSION_SUFFIX.sub("", name)
        # HIP's `_v2` is not CUDA's, so the name without a version goes first.
        spellings = [*get_spellings(base), *self.layer_pairs[base], *get_spellings(name)]
        spellings += [f"{spelling}WithFlags" for spelling in spellings]
        candidates = [it for it in dict.fromkeys(spellings) if self.resolve_function(it)]
        similar = (
            it for spelling in spellings for it in self.functions_by_key[normalize_name(spelling)]
        )
        return candidates or list(similar)

    def resolve_function(self, name: str) -> str | None:
        """Returns the HIP function that `name` denotes, which may be a macro."""
        return next(
            (it for it in (name, *self.hip.macros.get(name, ())) if it in self.hip.functions), None
        )

    def match_parameter_types(self) -> None:
        """Pairs a type with the one that most counterparts of its functions have in its position."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)

        def add_vote(old: Type, new: Type) -> None:
            if old.kind == new.kind == "pointer":
                add_vote(old.inner[0], new.inner[0])
            elif old.name in self.cuda.types and new.name in self.hip.types:
                votes[old.name][new.name] += 1

        for name, overloads in self.cuda.functions.items():
            for candidate in self.get_function_candidates(name)[:1]:
                old, new = (
                    overloads[0],
                    self.hip.functions[self.resolve_function(candidate) or ""][0],
                )
                if len(old.parameters) == len(new.parameters):
                    add_vote(old.result, new.result)
                    for old_parameter, new_parameter in zip(old.parameters, new.parameters):
                        add_vote(old_parameter.type, new_parameter.type)
        for name, counter in votes.items():
            self.add_pair(
                name,
                next((it for it, _ in counter.most_common() if self.is_same_kind(name, it)), None),
            )

    def match_aliased_types(self) -> None:
        """A tag and its aliases are one type, and so are the structures behind two handles."""
        for _ in range(3):
            for alias, aliased in self.cuda.types.items():
                if aliased.name in self.cuda.types and aliased.name != alias:
                    target = aliased.name
                    if "storage" not in alias:
                        self.add_pair(alias, self.names.get(target))
                    if aliased.kind != "alias" or VERSION_SUFFIX.search(target):
                        self.add_pair(target, self.names.get(alias))
                elif aliased.kind == "pointer" and self.names.get(alias) in self.hip.types:
                    handle = resolve_aliases(self.hip.types[self.names[alias]])
                    if (
                        handle.kind == "pointer"
                        and aliased.inner[0].kind == handle.inner[0].kind == "record"
                    ):
                        self.add_pair(aliased.inner[0].name, handle.inner[0].name)

    def match_functions(self) -> None:
        """Prefers the candidate that takes the arguments of the CUDA function."""
        comparer = Comparer(self.hip, self.names)
        for name, overloads in self.cuda.functions.items():
            self.add_pair(name, self.irregular.get(VERSION_SUFFIX.sub("", name)))
            candidates = self.get_function_candidates(name)
            for candidate in candidates:
                function = self.resolve_function(candidate) or ""
                calls = (
                    comparer.compare_call(it, len(it.parameters), function) for it in overloads
                )
                if any(not call.difference for call in calls):
                    self.add_pair(name, candidate)
            self.add_pair(name, next(iter(candidates), None))

    def get_enum_pairs(self) -> list[tuple[str, str]]:
        pairs = []
        for tag in sorted(self.cuda.enums, key=lambda it: (not it.startswith("cuda"), it)):
            if self.names.get(tag) in self.hip.types:
                target = resolve_aliases(self.hip.types[self.names[tag]])
                if target.kind == "enum":
                    pairs.append((tag, target.name))
        return pairs

    def match_enumerators(self) -> None:
        """Pairs the enumerators of two paired enumerations by their words, and then by value."""
        # The driver API numbers its enumerators as the runtime API does.
        by_runtime_value: dict[tuple[str, int], str] = {}
        for tag, target in self.get_enum_pairs():
            old, new = self.cuda.enums[tag], self.hip.enums[target]
            self.match_spellings(old, set(new))
            old_words, new_words = get_distinct_words(old), get_distinct_words(new)
            by_words = {"".join(words): name for name, words in new_words.items()}
            for name, words in old_words.items():
                self.add_pair(name, by_words.get("".join(words)))
            paired = [name for name in old if self.names.get(name) in new]
            is_aligned = all(old[name] == new[self.names[name]] for name in paired)
            for name, value in old.items():
                candidates = [it for it in new if is_aligned and new[it] == value]
                if re.match("CU_|CUDA_ERROR", name) and (target, value) in by_runtime_value:
                    self.add_pair(name, by_runtime_value[target, value])
                for candidate in candidates:
                    shared = set(old_words[name]) & set(new_words[candidate])
                    is_sentinel = new_words[candidate][-1:] in (["max"], ["end"])
                    if 2 * len(shared) >= len(old_words[name]) and not is_sentinel:
                        self.add_pair(name, candidate)
                for synonym in paired:
                    if old[synonym] == value:
                        self.add_pair(name, self.names[synonym])
                if tag.startswith("cuda") and name in self.names:
                    by_runtime_value.setdefault((target, value), self.names[name])

    def match_macro_aliases(self) -> None:
        """A macro that is defined as another name has the counterpart of that name."""
        for name, bodies in self.cuda.macros.items():
            if get_spellings(name):
                own = next((it for it in get_spellings(name)[-1:] if it in self.hip.macros), None)
                aliased = next(
                    (self.names[it] for it in (*sorted(bodies), f"{name}_v2") if it in self.names),
                    None,
                )
                self.add_pair(name, aliased and (own or aliased))

    def match_removed_names(self) -> None:
        """hipSPARSE keeps the functions that cuSPARSE removed before the oldest toolkit."""
        used = set(self.names.values())
        for name in sorted(self.hip_names - used - self.hip.macros.keys()):
            if name.startswith(("hipsparse", "HIPSPARSE_")):
                self.add_pair(("cu" if name[0] == "h" else "CU") + name[3:], name)
