//! Every op, with its keys. The reference manual and the JSON Schema come from here.

use super::Form::{Code, CodeAtUse, Declaration, Flag, Index, Message, Names, Part};
use super::{
    Form, Key, Op, attribute, call_through, config, definition, hoist, insert, lane_mask, localize,
    move_to_stream, pass_down, pass_global, rename, repeat, replace, set_type, signature,
};
use crate::rules::On::{self, Call, Function, Include, Kernel, Launch, Param, Reference, Variable};
use crate::rules::Property::{ChangesParameters, CouplesMatches, EditsCode, Local, MovesArguments};

const fn needs(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, required: true, about }
}

const fn takes(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, required: false, about }
}

const FUNCTIONS: &[On] = &[Kernel, Function];
const DECLARATIONS: &[On] = &[Kernel, Function, Param, Variable];
const IN_CODE: &[On] = &[
    Kernel,
    Function,
    Launch,
    Call,
    Variable,
    Reference,
    Include,
    On::Expression,
    On::Statement,
    On::Loop,
    On::Macro,
    On::Value,
];
const NAMED: &[On] =
    &[Kernel, Function, Param, Launch, Call, Variable, Reference, Include, On::Token];
#[rustfmt::skip]
const REPLACEABLE: &[On] = &[
    Kernel, Function, Param, Launch, Call, Variable, Reference, Include, On::Token, On::Expression,
    On::Statement, On::Loop, On::Macro, On::Value,
];
const STATEMENTS: &[Key] = &[needs("text", Code, "Whole statements, with their semicolons.")];
const ATTRIBUTE: &[Key] = &[needs(
    "attribute",
    Code,
    "Such as `__launch_bounds__(256)`, `__constant__`, `__restrict__` or `const`.",
)];

const TYPE_HEADER: Key =
    takes("header", Code, "A header to include in each file that is edited, such as `<stdint.h>`.");

#[rustfmt::skip]
pub const OPS: &[Op] = &[
    Op {
        name: "add-param", on: FUNCTIONS, run: signature::add, binds: None,
        properties: &[Local, ChangesParameters, MovesArguments],
        about: "Adds a parameter to every declaration and pointer type, and an argument to every use. Default arguments before it are spelled out at the uses and dropped.",
        keys: &[
            needs("decl", Declaration, "The parameter, such as `int tick`."),
            needs("value", CodeAtUse, "The argument. It is rendered at each use, where it also sees that `launch` or `call`."),
            takes("at", Index, "Its index. By default it goes last, or before a pack."),
        ],
    },
    Op {
        name: "remove-param", on: FUNCTIONS, run: signature::remove, binds: None,
        properties: &[Local, ChangesParameters, MovesArguments],
        about: "Removes a parameter and its arguments. Refuses while the body uses it.",
        keys: &[needs("name", Code, "The parameter's name.")],
    },
    Op {
        name: "set-type", on: &[Param, Variable, Reference], run: set_type::set_type, binds: None,
        properties: &[ChangesParameters, CouplesMatches],
        about: "Changes the type of a parameter, a variable or (on a reference to it) a field wherever it is repeated, and keeps its qualifiers. Format strings and the variables behind an array of arguments change with it. See [Signatures and types](signatures.md).",
        keys: &[
            needs("to", Code, "The new type, such as `long`."),
            takes("follow", Flag, "If true, also changes what passes it the value or takes the value from it, until nothing narrows it."),
            TYPE_HEADER,
        ],
    },
    Op {
        name: "widen", on: &[On::Expression, Param, Variable], run: set_type::widen, binds: None,
        properties: &[],
        about: "Computes an integer operation in a wider type, or gives a variable that type. The variables, parameters and bounds that carry the value follow, each with its own signedness; factors and provably small values do not.",
        keys: &[needs("to", Code, "A wider integer type, such as `int64_t`."), TYPE_HEADER],
    },
    Op {
        name: "reorder-params", on: FUNCTIONS, run: signature::reorder_parameters, binds: None,
        properties: &[ChangesParameters, MovesArguments],
        about: "Reorders the parameters of every declaration and pointer type, and the arguments of every use. A default argument that is no longer trailing is spelled out at the uses and dropped. A function with none of the names is left alone.",
        keys: &[needs("order", Names, "An array of names. The parameters that it lacks follow in their old order.")],
    },
    Op {
        name: "bundle-params", on: FUNCTIONS, run: signature::bundle_parameters, binds: None,
        properties: &[ChangesParameters, MovesArguments],
        about: "Makes parameters the fields of a structure, which takes the position of the first of them. The structure is defined ahead of the first declaration, unless one with those fields exists. A function with none of the names is left alone.",
        keys: &[
            needs("names", Names, "An array of names, in the order of the fields."),
            needs("decl", Declaration, "The new parameter, such as `Shape shape` or `const Shape &shape`."),
        ],
    },
    Op {
        name: "param-to-template", on: FUNCTIONS, run: signature::convert_to_template, binds: None,
        properties: &[ChangesParameters, MovesArguments],
        about: "Makes a parameter the first template parameter. A constant argument becomes a template argument, and a `bool` that is known only at run time selects between two instances.",
        keys: &[needs("name", Code, "The parameter's name.")],
    },
    Op {
        name: "set-argument", on: &[Launch, Call], run: signature::set_argument, binds: None,
        properties: &[MovesArguments, EditsCode],
        about: "Sets the argument of one parameter in this call or launch, and spells out the default arguments before it. The function may be a library's.",
        keys: &[needs("name", Code, "The parameter's name."), needs("value", Code, "The argument.")],
    },
    Op {
        name: "pass-down", on: &[Launch, Call], run: pass_down::run, binds: Some("passed"),
        properties: &[MovesArguments, EditsCode],
        about: "Makes a value of some type available at the match, and binds its name to `passed` for the rule's later edits. If none is in scope, the functions between the match and the nearest callers that have one gain a parameter. If no caller has one, the rule leaves the match alone.",
        keys: &[
            needs("decl", Declaration, "The parameter that functions gain, such as `cudaStream_t stream`."),
            needs("default", Code, "What callers pass that have no value and get none."),
            takes("until", Code, "A function after whose call on a variable that variable no longer counts, such as `cudaStreamDestroy`."),
        ],
    },
    Op {
        name: move_to_stream::NAME, on: &[Launch, Call], run: move_to_stream::run, binds: Some("passed"),
        properties: &[EditsCode],
        about: "Passes down a usable stream for work on the default stream, binds its name to `passed`, and keeps the order of that work, as [Streams](streams.md) describes. A call gets the stream as its argument; a launch needs `set-config`. If the work stays on the default stream, the rule leaves the match alone.",
        keys: &[
            needs("name", Code, "The name of the parameter that functions gain."),
            takes("bridge", Code, "What keeps the order with work on other streams: `synchronize` (the default), `event` or `refuse`."),
            takes("entry", Code, "Globs, separated by commas, of the functions to start from. Only the work that they reach moves."),
            takes("stream", Code, "The expression for the stream of each entry. Without it, an entry that has no stream gains a defaulted parameter."),
            takes("keeps_device", Code, "Globs, separated by commas, of functions that are not in view and leave the current device as it is."),
        ],
    },
    Op {
        name: "localize", on: FUNCTIONS, run: localize::run, binds: None,
        properties: &[EditsCode],
        about: "Hides a global variable, in a function and in all that it calls, behind a constant of the same name. The functions on the way to a use gain a parameter of that name; if other code calls them too, it defaults to the global. Nothing changes if nothing uses the global.",
        keys: &[
            needs("decl", Declaration, "The type and the global's name, such as `uint3 blockIdx`."),
            needs("value", Code, "The constant's value, in which `::blockIdx` is the global."),
        ],
    },
    Op {
        name: "pass-global", on: &[Variable], run: pass_global::run, binds: None,
        properties: &[],
        about: "Gives each kernel and device function on the way to a use of a global variable a parameter of the same name, with a prefix if something else has that name. Host code still names the global.",
        keys: &[
            needs("type", Code, "The type of the parameter."),
            needs("value", Code, "The argument that host code passes."),
        ],
    },
    Op {
        name: "pass-lane-mask", on: &[Call], run: lane_mask::run, binds: Some("passed"),
        properties: &[],
        about: "Binds `passed` to the mask of the lanes that execute the match. Divergent branches on the way gain a vote, and functions that they call gain a parameter, as [Warp intrinsics](warp-sync.md) describes.",
        keys: &[
            needs("decl", Declaration, "That parameter, such as `unsigned lane_mask`. Local masks get its name and a number."),
            takes("fallback", Code, "The mask where no vote can give one. Without it, such a match is refused."),
        ],
    },
    Op {
        name: "repeat", on: &[Launch], run: repeat::run, binds: None,
        properties: &[EditsCode],
        about: "Runs the launch in a loop, inside what other edits add around it. Operands that have a side effect, or read memory through a pointer or a reference, go into variables first, so that each is still evaluated once. If its result is used, the loop stops at the first error and gives that.",
        keys: &[needs("head", Code, "The head of the loop, such as `for (int turn = 0; turn < 3; ++turn)`.")],
    },
    Op {
        name: "add-argument", on: &[Call], run: insert::argument, binds: None,
        properties: &[Local, EditsCode],
        about: "Adds arguments after those written in this one call, as when a rule moves it to another function.",
        keys: &[needs("value", Code, "One or more arguments.")],
    },
    Op {
        name: "set-config", on: &[Launch], run: config::set, binds: None,
        properties: &[Local, EditsCode],
        about: "Sets slots of a launch, filling earlier ones that were omitted. A graph node has no stream to set.",
        keys: &[
            takes("grid", Code, "The grid."),
            takes("block", Code, "The block."),
            takes("shared", Code, "The bytes of dynamic shared memory."),
            takes("stream", Code, "The stream."),
        ],
    },
    Op {
        name: "call-through", on: &[Launch], run: call_through::run, binds: None,
        properties: &[EditsCode],
        about: "Turns chevrons into a call of a function or macro that forwards the kernel's arguments. Those stay as written, but defaults are spelled out, and what would not survive forwarding is made to, as `0` becomes `nullptr`.",
        keys: &[
            needs("function", Code, "What to call."),
            needs("first", Code, "The arguments before the kernel's own."),
            takes("setup", Code, "Statements to run first, in a block with the call."),
        ],
    },
    Op {
        name: "rename", on: NAMED, run: rename::run, binds: None,
        properties: &[],
        about: "Renames what the match declares or names, everywhere, by identity. For something from a system header, for an include and for a token, it changes only the match.",
        keys: &[needs("to", Code, "The new name, unqualified. A type from a system header may also get a qualified one, such as `::cuda::std::plus<>`. That replaces the written qualifier too, and a `using` of the old name goes.")],
    },
    Op {
        name: "insert-before", on: IN_CODE, run: insert::before, binds: None, keys: STATEMENTS,
        properties: &[Local, EditsCode],
        about: "Adds statements before the one that holds the match, with the braces that keep them under the same control flow. Outside functions it adds lines.",
    },
    Op {
        name: "insert-after", on: IN_CODE, run: insert::after, binds: None, keys: STATEMENTS,
        properties: &[Local, EditsCode],
        about: "The same, after it.",
    },
    Op {
        name: "insert-at-start", on: FUNCTIONS, run: insert::at_start, binds: None, keys: STATEMENTS,
        properties: &[Local, EditsCode],
        about: "Adds statements at the start of the body, of specialisations too.",
    },
    Op {
        name: "insert-at-end", on: FUNCTIONS, run: insert::at_end, binds: None, keys: STATEMENTS,
        properties: &[Local, EditsCode],
        about: "Adds statements before the body's closing brace.",
    },
    Op {
        name: "replace", on: REPLACEABLE, run: replace::run, binds: None,
        properties: &[Local, EditsCode],
        about: "Replaces the match or a part of it, in parentheses where its place needs them.",
        keys: &[
            needs("with", Code, "The new text. Empty text removes a statement, an include or a token."),
            takes("part", Part, "A field of the match, such as `callee`, `args[1]`, `init` or `type`. A `type` changes on every declaration."),
            takes("may_repeat", Flag, "If true, a macro in the new text may evaluate a matched call again, provided that its arguments have no side effect."),
        ],
    },
    Op {
        name: "add-attribute", on: DECLARATIONS, run: attribute::add, binds: None, keys: ATTRIBUTE,
        properties: &[Local],
        about: "Adds an attribute or qualifier to every declaration.",
    },
    Op {
        name: "remove-attribute", on: DECLARATIONS, run: attribute::remove, binds: None, keys: ATTRIBUTE,
        properties: &[Local],
        about: "Removes it from every declaration. Without arguments, it goes whatever its arguments are.",
    },
    Op {
        name: "hoist", on: &[Variable], run: hoist::run, binds: None, keys: &[],
        properties: &[EditsCode],
        about: "Moves a local variable to namespace scope, ahead of its function. If its name is taken there, it gets the function's name as a prefix.",
    },
    Op {
        name: "add-include", on: &On::ALL, run: insert::include, binds: None,
        properties: &[Local],
        about: "Includes a header in the match's file: once, inside the include guard.",
        keys: &[needs("header", Code, "`<cstdio>`, or a name to put in quotes."), takes("for", Code, "A function that the header is for. Nothing is included where a macro has that name, as when a project stubs it out.")],
    },
    Op {
        name: "add-helper", on: &On::ALL, run: insert::helper, binds: None,
        properties: &[],
        about: "Adds definitions that the match needs at file scope: once in its file, after the includes before it, and under the same `#if` conditions. For code from a macro, that is the file which uses the macro.",
        keys: &[
            takes("guard", Code, "A macro for an `#ifndef` around them, so that a header and a file that includes it can both have them. Text that starts with a directive, such as an `#include`, needs none."),
            needs("text", Code, "Whole lines."),
        ],
    },
    Op {
        name: "add-definition", on: &On::ALL, run: definition::add_definition, binds: None,
        properties: &[],
        about: "Adds definitions for another platform at file scope: once in the match's file, and outside the `#if` branches around the match. With a `helper_header` they go there, and the file includes it before the match.",
        keys: &[
            needs("condition", Code, "What holds in the builds that compile them, such as `defined(__HIPCC__)`."),
            takes("guard", Code, "A macro that keeps them from being compiled twice. Only a `helper_header` needs none."),
            needs("text", Code, "Whole lines."),
        ],
    },
    Op {
        name: "guard-include", on: &[On::Token], run: definition::guard_include, binds: None,
        properties: &[],
        about: "Puts the `#include` of a header under an `#if`.",
        keys: &[
            needs("condition", Code, "The condition."),
            takes("otherwise", Code, "Lines for an `#else` branch, if any."),
        ],
    },
    Op {
        name: "group", on: &On::ALL, run: insert::group, binds: None,
        properties: &[],
        about: "Makes the change atomic with the others, of any rule, that give the same key.",
        keys: &[
            needs("key", Code, "Any text."),
            takes("blocked_by", Message, "A reason. The match is then only an obstacle, to the changes of later rules that give the key."),
            takes("remedy", Message, "What would remove that obstacle."),
        ],
    },
    Op {
        name: "refuse", on: &On::ALL, run: insert::refuse, binds: None,
        properties: &[Local],
        about: "Makes the match an obstacle to its own change, and to those that share work with it.",
        keys: &[needs("why", Message, "The reason."), takes("remedy", Message, "What would remove the obstacle.")],
    },
];
