"""Formats tables as the TOML of a rule file."""

import json
import re
import textwrap
from collections import defaultdict

# A name's library, and for the large ones the first word after it.
PREFIX = re.compile(r"\w+(?:/\w+)*/|(?:\w+::)+|_*[A-Z]+_|_*[a-z]+(?:Dn|Lt)?|[A-Z]+|")
SMALLEST_GROUP = 8


def format_table(title: str, table: dict[str, str]) -> str:
    keys = {key: key if key.isidentifier() else f'"{key}"' for key in sorted(table)}
    lines = (f"{written} = {json.dumps(table[key])}\n" for key, written in keys.items())
    return f"\n[tables.{title}]\n{''.join(lines)}"


def get_prefix(name: str) -> str:
    return PREFIX.findall(name)[0]  # type: ignore[no-any-return]


def format_groups(title: str, table: dict[str, str]) -> str:
    """Formats a table of words as groups with common prefixes, which is a quarter of the size."""
    groups = defaultdict(list)
    for key in sorted(table):
        groups[get_prefix(key), get_prefix(table[key])].append(key)
    for prefixes in [it for it in groups if len(groups[it]) < SMALLEST_GROUP and it != ("", "")]:
        groups["", ""] += groups.pop(prefixes)
    text = "" if table else format_table(title, table)
    for (old, new), keys in sorted(groups.items()):
        pairs = ((key.removeprefix(old), table[key].removeprefix(new), key) for key in sorted(keys))
        words = (
            suffix if suffix and (suffix == value or not table[key]) else f"{suffix}={value}"
            for suffix, value, key in pairs
        )
        lines = textwrap.fill(" ".join(words), 160, break_long_words=False, break_on_hyphens=False)
        text += f'\n[[tables.{title}]]\nfrom = "{old}"\n'
        text += f'to = "{new}"\n' if table[keys[0]] else ""
        text += f'suffixes = """\n{lines}"""\n'
    return text
