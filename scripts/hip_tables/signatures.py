"""Compares the signature of a CUDA function with those of its HIP counterpart."""

from dataclasses import dataclass, field, replace

from .declarations import Api, Parameter, Signature, Type

# Types that differ only in name, so that a pointer to one may be cast to a pointer to the other.
SAME_LAYOUT = {("__half", "unsigned short")}


def resolve_aliases(source: Type) -> Type:
    if source.kind == "alias":
        aliased = resolve_aliases(source.inner[0])
        return replace(aliased, is_const=aliased.is_const or source.is_const)
    return replace(source, inner=tuple(map(resolve_aliases, source.inner)))


def remove_const(source: Type) -> Type:
    return replace(source, is_const=False, inner=tuple(map(remove_const, source.inner)))


def is_dependent(source: Type) -> bool:
    return source.kind == "dependent" or any(map(is_dependent, source.inner))


def is_convertible(argument: Type, parameter: Type) -> bool:
    """Whether every value of the type `argument` converts implicitly and without loss."""
    if is_dependent(parameter) or argument.kind == "dependent":
        return is_dependent(parameter)
    if argument.kind == parameter.kind == "pointer":
        source, target = argument.inner[0], parameter.inner[0]
        if source.is_const and not target.is_const:
            return False
        if target.kind == "void":
            return source.kind != "function"
        if source.kind == target.kind == "pointer" and target.is_const:
            return remove_const(source) == remove_const(target) and is_convertible(source, target)
        return replace(source, is_const=target.is_const) == target
    if parameter.kind == "integer" and argument.kind in ("integer", "enum"):
        # Flags and sizes of shared memory are unsigned, and fit in 32 bits.
        return argument.size <= parameter.size or argument.name.startswith("unsigned")
    if argument.kind == parameter.kind == "float":
        return argument.size <= parameter.size
    return remove_const(argument) == remove_const(parameter)


def is_castable(argument: Type, parameter: Type) -> bool:
    """Whether two pointer types differ only in `const` or in the name of one representation."""
    argument, parameter = remove_const(argument), remove_const(parameter)
    if argument.kind == parameter.kind == "pointer":
        source, target = argument.inner[0], parameter.inner[0]
        return (
            source == target
            or (source.name, target.name) in SAME_LAYOUT
            or is_castable(source, target)
        )
    return False


@dataclass
class Comparison:
    """`difference` is empty if the call is valid in HIP, after `casts` by argument index."""

    difference: str = ""
    casts: dict[int, str] = field(default_factory=dict)


@dataclass
class Comparer:
    hip: Api
    names: dict[str, str]

    def port_type(self, source: Type) -> Type:
        """Returns the canonical type that `source` denotes once its names are converted."""
        name = self.hip.expand_macro(self.names.get(source.name, source.name))
        if source.kind in ("alias", "record", "enum") and name in self.hip.types:
            ported = resolve_aliases(self.hip.types[name])
        elif source.kind == "alias":
            ported = self.port_type(source.inner[0])
        else:
            return replace(source, inner=tuple(map(self.port_type, source.inner)))
        return replace(ported, is_const=ported.is_const or source.is_const)

    def compare_overload(self, cuda: Signature, count: int, hip: Signature) -> Comparison:
        required = sum(not parameter.has_default for parameter in hip.parameters)
        if not required <= count <= len(hip.parameters):
            names = ", ".join(it.name or it.spelling for it in hip.parameters)
            return Comparison(f"it takes ({names})")
        comparison = Comparison()
        for index, (old, new) in enumerate(zip(cuda.parameters[:count], hip.parameters)):
            argument, parameter = self.port_type(old.type), resolve_aliases(new.type)
            if is_moved(old, new, cuda, hip):
                return Comparison(f"parameter {index + 1} is `{new.name}`, not `{old.name}`")
            if is_convertible(argument, parameter):
                continue
            if not is_castable(argument, parameter):
                return Comparison(f"parameter {index + 1} has the type `{new.spelling}`")
            comparison.casts[index] = new.spelling.replace("*[]", "**").replace("[]", " *")
        result = self.port_type(cuda.result)
        if result.kind != "void" and not is_convertible(resolve_aliases(hip.result), result):
            return Comparison("it has another result type")
        return comparison

    def compare_call(self, cuda: Signature, count: int, name: str) -> Comparison:
        """Compares a call of `count` arguments with the closest overload of the HIP function `name`."""
        comparisons = (self.compare_overload(cuda, count, it) for it in self.hip.functions[name])
        return min(comparisons, key=lambda it: (bool(it.difference), len(it.casts)))


def is_moved(old: Parameter, new: Parameter, cuda: Signature, hip: Signature) -> bool:
    """Whether two parameters at one index each have another index in the other signature."""
    old_names, new_names = ([it.name.lower() for it in side.parameters] for side in (cuda, hip))
    old_name, new_name = old.name.lower(), new.name.lower()
    return (
        old_name != new_name
        and old_name in new_names
        and new_name in old_names
        and ("" not in (old_name, new_name))
    )


def get_argument_counts(signature: Signature) -> range:
    required = sum(not parameter.has_default for parameter in signature.parameters)
    return range(required, len(signature.parameters) + 1)
