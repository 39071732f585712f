//! The fields of functions, parameters and variables.

use super::Ty::{Bool, List, Number, Text};
use super::{Fact, FactKind, Ty, fields};
use cudaxform_analysis::Answer;
use cudaxform_analysis::cuda::collective::get_participants;
use cudaxform_analysis::cuda::kernel::{LaunchSummary, find_cluster_settings};
use cudaxform_analysis::cuda::uniformity::find_divergent_collective_calls;
use cudaxform_analysis::cuda::wait::waits_for_other_block;
use cudaxform_facts::{Entity, Kind, Node, Reach, SymbolFlag, SymbolKind};
use indexmap::IndexSet;
use minijinja::Value;

const FUNCTIONS: Ty = List(&Ty::Fact(FactKind::Function));
const LAUNCHES: Ty = List(&Ty::Fact(FactKind::Launch));
const CALLS: Ty = List(&Ty::Fact(FactKind::Call));
const STATEMENTS: Ty = List(&Ty::Fact(FactKind::Statement));
const EXPRESSION: Ty = Ty::Fact(FactKind::Expression);

impl Fact {
    fn entity(&self) -> Option<Entity<'_>> {
        self.node().entity()
    }

    fn declaration(&self) -> Option<Node<'_>> {
        Some(self.node()).filter(|node| node.is_declaration())
    }

    fn functions<'p>(&self, entities: impl IntoIterator<Item = Entity<'p>>) -> Value {
        let entities =
            entities.into_iter().filter(|entity| entity.symbol().kind() == SymbolKind::Function);
        let unique: IndexSet<_> = entities.collect();
        self.others(FactKind::Function, unique.into_iter().filter_map(Entity::primary))
    }

    /// A list of what a function reaches, which says so if there may be more.
    fn reached(&self, list: impl for<'p> Fn(&Reach<'p>) -> Vec<&'p str>) -> Option<Vec<String>> {
        let reach = self.entity()?.reach();
        Some(
            list(&reach)
                .into_iter()
                .chain((!reach.complete).then_some("unknown"))
                .map(str::to_owned)
                .collect(),
        )
    }

    fn inside(&self, sort: FactKind, requested: fn(Node<'_>) -> bool) -> Option<Value> {
        let nodes = self.entity()?.bodies().flat_map(Node::subtree).filter(|&node| requested(node));
        Some(self.others(sort, nodes))
    }
}

fn attributes<'p>(declarations: impl IntoIterator<Item = Node<'p>>) -> Vec<String> {
    let all = declarations.into_iter().flat_map(Node::attributes).map(|attribute| attribute.text);
    all.collect::<IndexSet<_>>().into_iter().collect()
}

fields! { FUNCTION:
    "name": Text, Declaration, "The name alone." => |f| f.node().symbol()?.name();
    "qualified_name": Text, Declaration, "With namespaces and classes, without template arguments." => |f| f.node().symbol()?.qualified_name();
    "params": List(&Ty::Fact(FactKind::Param)), Declaration, "The parameters." => |f| f.others(FactKind::Param, f.declaration()?.as_written().parameters());
    "type": Text, Declaration, "The return type." => |f| f.declaration()?.as_written().converted_type().spelling();
    "space": Text, Declaration, "`global`, `device`, `host` or `host-device`. Absent for a library's function." => |f| f.declaration()?.entity()?.execution_space();
    "attributes": List(&Text), Code, "Attributes and specifiers as written on any declaration. `in` also finds one by its name alone." => |f| attributes(f.entity()?.declarations());
    "max_threads": Number, Code, "The first argument of its `__launch_bounds__`." => |f| super::expressions::number(f.entity()?.launch_bound("")?);
    "is_template": Bool, Declaration, "It is a template, or a member of one." => |f| f.entity()?.any(SymbolFlag::Template);
    "is_method": Bool, Declaration, "It is a member of a class." => |f| f.entity()?.any(SymbolFlag::Member);
    "extern_c": Bool, Declaration, "It has C linkage." => |f| f.entity()?.any(SymbolFlag::ExternC);
    "library": Bool, Declaration, "A system header declares it." => |f| f.entity()?.any(SymbolFlag::System);
    "defined": Bool, Code, "Its definition is in view." => |f| f.entity()?.definitions().next().is_some();
    "address_taken": Bool, Code, "Something other than a direct call or launch names it." => |f| f.entity()?.is_addressed();
    "instantiations": List(&Text), Code, "Its instances, such as `step<float, 2>`." => |f| Value::from_iter(f.entity()?.primary()?.instances());
    "launches": LAUNCHES, Code, "The launches that name it, once for each instance that they are in." => |f| f.others(FactKind::Launch, f.entity()?.direct_launches().map(|launch| launch.node));
    "possible_launches": LAUNCHES, Code, "The launches that name it or go through a pointer that may hold it, and those of the kernels that share such a pointer." => |f| f.others(FactKind::Launch, f.entity()?.possible_launches().into_iter().map(|launch| launch.node));
    "first_of_group": Bool, Code, "It is the first of the kernels that share a pointer with it, or shares none. Edits to their launches are needed only once." => |f| LaunchSummary::get(f.entity()?)?.is_first(f.entity()?);
    "optional_attributes": List(&Text), Code, "The names of the attributes that its definition lacks under another set of macros, or that only some of its specializations have." => |f| find_optional_attributes(f.entity()?);
    "calls_other_unit": Bool, Code, "It reaches a function of the project that another translation unit defines." => |f| calls_other_unit(f.entity()?);
    "largest_block": Number, Code, "The most threads in a block of its possible launches. Absent if it has none, or if a block is not constant." => |f| LaunchSummary::get(f.entity()?)?.largest_block?;
    "single_block": Bool, Code, "It has possible launches, each with a constant grid of one block." => |f| LaunchSummary::get(f.entity()?)?.has_single_block;
    "cluster_settings": CALLS, Code, "The calls of `cudaFuncSetAttribute` that may give it a cluster size." => |f| f.others(FactKind::Call, find_cluster_settings(f.entity()?));
    "launchers": CALLS, Code, "The calls that hand it, with its arguments, to a function that launches any kernel." => |f| f.launchers()?;
    "launches_made": LAUNCHES, Code, "The launches in its body and in the functions that it calls." => |f| f.others(FactKind::Launch, f.entity()?.bodies().flat_map(Node::launches_reached));
    "nvtx_header": Text, Code, "The header through which the program already uses NVTX, as an `#include` in this file would name it." => |f| super::launch_check::find_nvtx_header(f.node())?;
    "directs_work": Bool, Code, "This is a definition in C++ that launches or computes with a library, or has several calls that lead to such work or to a copy." => |f| super::launch_check::directs_work(f.node());
    "launches_nearby": LAUNCHES, Code, "Those that it or any of its callers makes." => |f| f.others(FactKind::Launch, f.entity()?.launches_nearby());
    "calls": List(&Ty::Fact(FactKind::Call)), Code, "The calls in its body." => |f| f.inside(FactKind::Call, |node| node.kind() == Kind::Call)?;
    "variables": List(&Ty::Fact(FactKind::Variable)), Code, "The variables that its body declares." => |f| f.inside(FactKind::Variable, |node| node.kind() == Kind::Variable)?;
    "callers": FUNCTIONS, Code, "The functions that call or launch it, directly or through others." => |f| f.functions(f.entity()?.callers());
    "callees": FUNCTIONS, Code, "The project's functions that it calls, directly or through others." => |f| f.functions(f.entity()?.reach().entities.into_iter().skip(1));
    "globals": List(&Ty::Fact(FactKind::Variable)), Code, "The project's variables outside functions that it or its callees use." => |f| {
        let reached = f.entity()?.reach().entities.into_iter().filter(|each| each.symbol().kind() == SymbolKind::Variable);
        f.others(FactKind::Variable, reached.filter_map(Entity::primary))
    };
    "builtins": List(&Text), Libraries, "Which of `threadIdx`, `blockIdx`, `blockDim`, `gridDim` and `warpSize` it reaches, through libraries too. Ends in `unknown` if a call cannot be followed." => |f| f.reached(|reach| reach.builtins())?;
    "barriers": List(&Text), Libraries, "The barriers that it reaches: `__syncthreads` and its kin, and the `sync` of cooperative groups. May end in `unknown` too." => |f| f.reached(|reach| reach.barriers())?;
    "library_functions": FUNCTIONS, Code, "The functions of system headers that it or its callees name, each placed at its first use." => |f| f.library_functions()?;
    "unfollowed_calls": CALLS, Code, "The calls in it and its callees that go through a pointer, or to a function of the project whose body is not in view." => |f| f.others(FactKind::Call, f.entity()?.reach().unfollowed());
    "assembly": STATEMENTS, Code, "The `asm` statements in it and its callees." => |f| f.in_reach(FactKind::Statement, |node| node.kind() == Kind::Asm)?;
    "assembly_text": Text, Libraries, "The text of all assembly that it reaches, through libraries too." => |f| f.entity()?.reach().assembly.join("\n");
    "grid_reads": List(&EXPRESSION), Code, "The expressions in it and its callees that read the built-in `blockIdx` or `gridDim`, and the omitted arguments that default to one." => |f| f.in_reach(FactKind::Expression, super::device::reads_grid)?;
    "waits": STATEMENTS, Libraries, "The loops, backward `goto`s and calls in it and its callees that may not end until another block writes to global memory." => |f| f.in_reach(FactKind::Statement, |node| waits_for_other_block(node) != Answer::No)?;
    "collective_calls": CALLS, Libraries, "The library calls and `asm` statements in it and its callees that wait for the threads of a warp or a block." => |f| f.in_reach(FactKind::Call, |node| get_participants(node).is_some())?;
    "divergent_calls": CALLS, Libraries, "For a kernel, those of them that some of these threads may skip, after a branch or a `return` that depends on the thread." => |f| f.others(FactKind::Call, find_divergent_collective_calls(f.entity()?));
    "own_names": List(&EXPRESSION), Code, "Its uses of `__func__`, `__FUNCTION__` and `__PRETTY_FUNCTION__`, but for those in lambdas and in system macros." => |f| f.own_names()?;
}

fields! { PARAM:
    "name": Text, Code, "The name in the definition; empty if it has none." => |f| f.node().word();
    "type": Text, Declaration, "The type as written, such as `const float *`." => |f| f.node().ty().spelling();
    "canonical_type": Text, Declaration, "The type with aliases resolved." => |f| f.node().ty().canonical();
    "index": Number, Declaration, "Its place in the list, from 0." => |f| f.node().index();
    "default": EXPRESSION, Code, "The default argument, from any declaration." => |f| f.expression(f.node().owner()?.entity()?.default_argument(f.node().index())?);
    "attributes": List(&Text), Code, "Attributes and qualifiers as written, such as `const` and `__restrict__`." => |f| attributes([f.node()]);
    "used": Bool, Code, "The body names it." => |f| f.node().symbol()?.references().next().is_some();
    "modified": Bool, Code, "The body may change the parameter itself, as opposed to what it points to." => |f| super::device::is_modified(f.node())?;
    "could_be_const": Bool, Code, "It is a read-only pointer or reference that can gain `const` with no other change: it is never handed on without." => |f| f.node().could_point_to_const();
    "read_only": Bool, Code, "Nothing is or may be written through it." => |f| f.node().is_read_only();
}

fields! { VARIABLE:
    "name": Text, Declaration, "The name alone." => |f| f.node().symbol()?.name();
    "qualified_name": Text, Declaration, "With namespaces and classes." => |f| f.node().symbol()?.qualified_name();
    "type": Text, Declaration, "The type as written." => |f| f.node().ty().spelling();
    "canonical_type": Text, Declaration, "The type with aliases resolved." => |f| f.node().ty().canonical();
    "init": EXPRESSION, Code, "The initialiser." => |f| f.expression(f.declaration()?.initializer()?);
    "local": Bool, Declaration, "It is declared in a function." => |f| f.node().symbol()?.is(SymbolFlag::Local);
    "is_extern": Bool, Code, "One of its declarations has `extern`." => |f| f.entity()?.declarations().any(|declaration| declaration.is_extern());
    "space": Text, Declaration, "`constant`, `device`, `shared` or `managed` as written, even where the compiler rejects it. Absent for an ordinary variable." => |f| f.declaration()?.memory_space()?;
    "attributes": List(&Text), Code, "Attributes and specifiers as written, such as `extern` and `__shared__`." => |f| attributes(f.declaration());
    "uses": List(&EXPRESSION), Code, "The expressions that name it." => |f| f.expressions(f.entity()?.symbols().flat_map(|symbol| symbol.references()).filter(|name| name.is_most_instantiated()));
}

fn find_optional_attributes(function: cudaxform_facts::Entity<'_>) -> Vec<String> {
    let get_names = |declaration: Node<'_>| {
        let attributes = declaration.attributes().into_iter();
        attributes
            .map(|it| cudaxform_facts::Attribute::name_of(&it.text).to_owned())
            .collect::<Vec<_>>()
    };
    let (built, others): (Vec<_>, Vec<_>) = function.definitions().partition(|it| it.is_built());
    let mut names: Vec<_> = function.definitions().flat_map(get_names).collect();
    let is_absent =
        |name: &String, all: &[Node<'_>]| all.iter().any(|&it| !get_names(it).contains(name));
    // The parses of one build, for the host and for the device, may differ too.
    let is_in_build = |name: &String| built.iter().any(|&it| get_names(it).contains(name));
    let is_absent_from_specialization = |name: &String| {
        built.iter().any(|own| {
            let mut twins = built.iter().filter(|it| {
                it.is(cudaxform_facts::NodeFlag::Specialization)
                    == own.is(cudaxform_facts::NodeFlag::Specialization)
            });
            twins.all(|&it| {
                own.is(cudaxform_facts::NodeFlag::Specialization) && it.site() != own.site()
                    || !get_names(it).contains(name)
            })
        })
    };
    names.retain(|name| {
        is_absent_from_specialization(name)
            || !is_in_build(name)
            || is_absent(name, &others) && !is_absent(name, &built)
    });
    names.sort();
    names.dedup();
    names
}

fn calls_other_unit(function: cudaxform_facts::Entity<'_>) -> bool {
    let is_in_unit = |callee: Node<'_>| {
        let mut own = function.definitions().map(|it| it.position().file);
        own.any(|file| function.program.are_compiled_together(file, callee.position().file))
    };
    let mut callees = function.reach().entities.into_iter().filter(|it| !it.is_kernel());
    callees.any(|it| it.definitions().next().is_some() && !it.definitions().any(is_in_unit))
}
