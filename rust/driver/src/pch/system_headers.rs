//! Guesses which system headers a file includes, and which of those are large.

use crate::Disk;
use crate::pch::includes::{Include, includes};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Compilation;
use cudaxform_facts::Source;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

pub type Headers = IndexSet<String>;

pub const C_HEADERS: [&str; 19] = [
    "assert.h",
    "ctype.h",
    "errno.h",
    "fcntl.h",
    "float.h",
    "inttypes.h",
    "limits.h",
    "math.h",
    "memory.h",
    "omp.h",
    "stdarg.h",
    "stddef.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
    "sys/time.h",
    "time.h",
    "unistd.h",
];

/// Code seldom asks whether a standard header was included, so files can share ones that they
/// do not all name. It often asks that of a library's header.
pub fn is_standard(name: &str) -> bool {
    !name.contains(['.', '/']) || C_HEADERS.contains(&name)
}

pub struct Scanner<'a> {
    disk: &'a Disk,
    outlines: FxHashMap<Utf8PathBuf, Rc<[Line]>>,
}

/// A directive that bears on which headers are included.
enum Line {
    Include {
        name: String,
        angled: bool,
        /// The macros that must be defined for it to count.
        needs: Vec<String>,
        is_between_brackets: bool,
    },
    Define(String),
}

/// What one compilation has come across so far.
#[derive(Default)]
struct Met {
    files: FxHashSet<Utf8PathBuf>,
    /// Defined under any condition.
    macros: FxHashSet<String>,
    headers: Headers,
    /// Those first included between brackets, as in `extern "C"`. They may mean something else outside.
    nested_headers: FxHashSet<String>,
}

impl Scanner<'_> {
    pub fn new(disk: &Disk) -> Scanner<'_> {
        Scanner { disk, outlines: FxHashMap::default() }
    }

    /// The system headers that a file includes, itself or through the project's, in order.
    pub fn headers(&mut self, compilation: &Compilation) -> Headers {
        let given = compilation.flags.iter().filter_map(|flag| flag.strip_prefix("-D"));
        let macros = given.filter_map(|flag| flag.split('=').next()).map(str::to_owned).collect();
        let mut met = Met { macros, ..Met::default() };
        self.scan(&compilation.file, compilation, false, &mut met);
        met.headers
    }

    fn scan(&mut self, file: &Utf8Path, compilation: &Compilation, is_nested: bool, met: &mut Met) {
        let Some(text) =
            self.disk.text(file).filter(|text| met.files.insert(text.real_path.clone()))
        else {
            return;
        };
        let find = || outline(&Source::new(Utf8PathBuf::new(), text.bytes.clone(), false));
        let lines = self.outlines.entry(text.real_path.clone()).or_insert_with(find).clone();
        for line in lines.iter() {
            match line {
                Line::Define(name) => drop(met.macros.insert(name.clone())),
                Line::Include { name, angled, needs, is_between_brackets }
                    if needs.iter().all(|name| met.macros.contains(name)) =>
                {
                    let include = Include { name, angled: *angled, offset: 0 };
                    let is_nested = is_nested || *is_between_brackets;
                    match include.resolve(&text.real_path, compilation, self.disk) {
                        Some(own) => self.scan(&own.real_path, compilation, is_nested, met),
                        None if is_nested && !is_standard(name)
                            || met.nested_headers.contains(name) =>
                        {
                            met.nested_headers.insert(name.clone());
                        }
                        None => drop(met.headers.insert(name.clone())),
                    }
                }
                Line::Include { .. } => {}
            }
        }
    }
}

/// Takes a condition as met if it asks that something is not so, or that one macro is defined.
fn outline(source: &Source) -> Rc<[Line]> {
    let include = |Include { name, angled, offset }, is_between_brackets| {
        let conditions = source.conditions_at(offset);
        let open = conditions.iter().filter(|each| each.holds && !each.expression.starts_with('!'));
        let needs = open.map(|each| {
            let name = each.expression.strip_prefix("defined")?;
            Some(name.trim_matches([' ', '(', ')']).to_owned())
        });
        Some(Line::Include {
            name: name.to_owned(),
            angled,
            needs: needs.collect::<Option<_>>()?,
            is_between_brackets,
        })
    };
    let lines =
        source.list_directive_contexts().into_iter().filter_map(
            |(directive, depth, _)| match source.keyword(directive) {
                b"include" => {
                    let found = includes(&source.bytes[directive.bytes.clone()]).next()?;
                    include(Include { offset: directive.bytes.start, ..found }, depth > 0)
                }
                // Switches have no value, and the rest are too many to keep.
                b"define" if directive.lexemes.len() == 3 => {
                    Some(Line::Define(String::from_utf8_lossy(source.macro_name(directive)).into()))
                }
                _ => None,
            },
        );
    lines.collect()
}

pub fn get_system_directories(
    compilation: &Compilation,
) -> impl Iterator<Item = Utf8PathBuf> + Clone {
    let given = compilation.flags.iter().filter_map(|flag| flag.strip_prefix("-isystem"));
    given.map(|directory| compilation.directory.join(directory))
}

/// Whether the headers `names` bring in `count` files from the directories of `-isystem`.
pub fn reaches_file_count<'a>(
    names: impl IntoIterator<Item = &'a str>,
    count: usize,
    compilation: &Compilation,
    disk: &Disk,
) -> bool {
    let directories: Vec<_> = get_system_directories(compilation).collect();
    let find = |name: &str, beside: Option<&Utf8Path>| {
        let mut paths = beside
            .into_iter()
            .chain(directories.iter().map(AsRef::as_ref))
            .map(|directory| directory.join(name));
        paths.find(|path| disk.exists(path.as_str()))
    };
    let (mut files, mut next) =
        (IndexSet::<_>::from_iter(names.into_iter().filter_map(|name| find(name, None))), 0);
    while let Some(file) = files.get_index(next).filter(|_| files.len() < count).cloned() {
        next += 1;
        let text = std::fs::read(&file).unwrap_or_default();
        files.extend(
            includes(&text)
                .filter_map(|each| find(each.name, file.parent().filter(|_| !each.angled))),
        );
    }
    files.len() >= count
}
