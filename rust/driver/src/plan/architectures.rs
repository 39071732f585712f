//! For which GPU architectures a file must be parsed again, and what the host's parse leaves to those.

use crate::{Disk, Job, closure};
use cudaxform_commands::Dialect;
use cudaxform_facts::lex::Class;
use cudaxform_facts::{FileId, Kind, NodeFlag, Parse, Position, Program, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

const ARCH: &[u8] = b"__CUDA_ARCH__";
/// The starts of the toolkit's macros that select an argument by the architecture.
const TARGET_MACROS: [&[u8]; 2] = [b"NV_IF_", b"NV_DISPATCH_TARGET"];
/// The starts of the other names that depend on the architecture.
const OTHER_DEVICE_WORDS: [&[u8]; 3] =
    [b"__CUDA_ARCH_FEAT_", b"__CUDA_ARCH_SPECIFIC__", b"__CUDA_ARCH_FAMILY_SPECIFIC__"];

/// How a file's text depends on the architecture.
#[derive(Clone, Default)]
struct Dependence {
    any: bool,
    /// In some way other than a comparison with these numbers.
    opaque: bool,
    thresholds: Vec<u32>,
    /// Through a library's macros, whose headers must then be read for the device too.
    has_target_macro: bool,
}

#[derive(Default)]
pub struct Architectures(FxHashMap<FileId, Dependence>);

impl Architectures {
    /// The parses that must follow that of `job` for the host.
    pub fn device_jobs(&mut self, job: &Job, program: &Program, parse: &Parse) -> Vec<Job> {
        self.of(program, parse).device_jobs(job)
    }

    fn of(&mut self, program: &Program, parse: &Parse) -> Dependence {
        parse.files.iter().fold(Dependence::default(), |all, &file| {
            all.and(self.0.entry(file).or_insert_with(|| dependence(program.source(file))))
        })
    }
}

/// Tells which parses for the device show something that the earlier ones do not.
#[derive(Default)]
pub struct DeviceCoverage {
    /// By file that a parse has read: whether each of its includers needs a parse of its own.
    files: FxHashMap<FileId, bool>,
}

impl DeviceCoverage {
    /// Returns whether the host's `parse` needs one for the device.
    pub fn add(&mut self, program: &Program, parse: &Parse) -> bool {
        let needs = parse.files.iter().map(|&file| {
            let source = program.source(file);
            self.files.get(&file).copied().unwrap_or_else(|| {
                let depends = dependence(source).any;
                self.files.insert(file, depends && !has_self_contained_branches(source));
                depends
            })
        });
        needs.filter(|&is_needed| is_needed).count() > 0
    }
}

/// Whether `source` names the architecture only in conditions at file scope, whose branches have no
/// template, no include and no macro but for numbers. Such a branch is the same for each includer.
fn has_self_contained_branches(source: &Source) -> bool {
    let (mut open, mut condition_count) = (Vec::new(), 0);
    for (directive, depth, _) in source.list_directive_contexts() {
        let get_words = || directive.lexemes.clone().map(|index| source.word(index));
        let count = get_words().filter(|&word| word == ARCH).count();
        let is_in_branch = open.iter().any(|&(_, depends)| depends);
        match source.keyword(directive) {
            _ if count > 0 && depth > 0 => return false,
            [b'i', b'f', ..] => open.push((directive.lexemes.end, count > 0)),
            [b'e', b'l', ..] => open.last_mut().into_iter().for_each(|it| it.1 |= count > 0),
            b"endif" => {
                let branches = open.pop().filter(|&(_, depends)| depends);
                let mut indices =
                    branches.into_iter().flat_map(|(start, _)| start..directive.lexemes.start);
                if indices.any(|it| {
                    matches!(
                        source.word(it),
                        b"template" | b"auto" | b"include" | b"typedef" | b"using"
                    )
                }) {
                    return false;
                }
            }
            b"define"
                if count > 0
                    || is_in_branch
                        && get_words()
                            .skip(3)
                            .any(|it| it[0] == b'_' || it[0].is_ascii_alphabetic()) =>
            {
                return false;
            }
            _ => {}
        }
        condition_count += count;
    }
    let words = (0..source.lexed().lexemes.len()).map(|index| source.word(index));
    let mut device_words = words
        .filter(|&word| word == ARCH || OTHER_DEVICE_WORDS.iter().any(|it| word.starts_with(it)));
    device_words.nth(condition_count).is_none()
}

/// The same as [`Architectures::device_jobs`] before any parse, if every `#include` is carried out.
pub fn likely_device_jobs(job: &Job, disk: &Disk) -> Vec<Job> {
    let files = closure(&job.compilation.file, &job.compilation, disk);
    let texts = files.iter().flat_map(|file| disk.text(file));
    let each = texts.map(|text| dependence(&Source::new(text.real_path, text.bytes, false)));
    each.fold(Dependence::default(), |all, own| all.and(&own)).device_jobs(job)
}

impl Dependence {
    fn and(mut self, other: &Dependence) -> Dependence {
        self.any |= other.any;
        self.opaque |= other.opaque;
        self.has_target_macro |= other.has_target_macro;
        self.thresholds.extend(&other.thresholds);
        self
    }

    /// One for each set of the job's architectures that the text cannot tell apart.
    fn device_jobs(&self, job: &Job) -> Vec<Job> {
        let named = &job.compilation.architectures;
        let mut seen = FxHashSet::default();
        let is_new = |arch: &&u32| {
            let sides = self.thresholds.iter().map(|limit| arch.cmp(&limit));
            self.opaque || seen.insert(sides.collect::<Vec<_>>())
        };
        let mut needed: Vec<_> = named.iter().filter(|_| self.any).filter(is_new).collect();
        // Libraries hide their device code from the host.
        needed.extend(named.last().filter(|_| job.libraries && needed.is_empty()));
        let job = Job { libraries: job.libraries || self.has_target_macro, ..job.clone() };
        needed.into_iter().map(|&architecture| create_device_job(&job, architecture)).collect()
    }
}

fn create_device_job(job: &Job, architecture: u32) -> Job {
    let defines = [("__CUDA_ARCH__".to_owned(), Some(architecture.to_string()))].into();
    Job { defines, ..job.clone() }
}

/// The parses that show library code which `job` skipped, for the host and for each architecture.
pub fn get_library_jobs(job: &Job) -> Vec<Job> {
    let job = Job { libraries: true, ..job.clone() };
    let architectures = job.compilation.architectures.iter().filter(|_| job.defines.is_empty());
    let device_jobs = architectures.map(|&architecture| create_device_job(&job, architecture));
    device_jobs.chain([job.clone()]).collect()
}

/// nvcc does not compile device code for the host, where it may lack what `__CUDA_ARCH__` declares.
/// So errors there are left to the parse for the device. `jobs` are those of the last parses.
pub fn excuse_device_code(program: &mut Program, jobs: &[Job]) {
    let mut architectures = Architectures::default();
    let parses = (program.parses.len() - jobs.len()..).zip(jobs).filter(|&(index, job)| {
        let (parse, compilation) = (&program.parses[index], &job.compilation);
        compilation.dialect == Dialect::NvccCuda
            && job.defines.is_empty()
            && !(parse.errors.is_empty() || parse.failed)
            && !compilation.architectures.is_empty()
            && architectures.of(program, parse).any
    });
    let parses: Vec<_> = parses.map(|(index, _)| index).collect();
    let bodies = if parses.is_empty() { Vec::new() } else { device_bodies(program) };
    for index in parses {
        let is_excused = |at: &Position| bodies.iter().any(|body| body.contains(at));
        let parse = &mut program.parses[index];
        parse.has_device_errors = parse.errors.extract_if(.., |(at, _)| is_excused(at)).count() > 0;
    }
}

fn device_bodies(program: &Program) -> Vec<RangeInclusive<Position>> {
    let written = program.nodes_of(Kind::Function).filter(|node| !node.is(NodeFlag::Instance));
    let on_device = written.filter(|function| {
        function.has_attribute("global")
            || function.has_attribute("device") && !function.has_attribute("host")
    });
    let bodies = on_device.filter_map(|function| function.body()?.tokens());
    let locations = bodies.map(|body| body.first.position()..=body.last.position());
    locations.filter(|place| place.start().file == place.end().file).collect()
}

/// Whether `source` has branches for the device, or functions that are compiled for both sides.
pub fn differs_between_passes(source: &Source) -> bool {
    let has_shared_functions = || memchr::memmem::find(&source.bytes, b"__host__").is_some();
    !source.system && (dependence(source).any || has_shared_functions())
}

fn dependence(source: &Source) -> Dependence {
    let find = |word: &'static [u8]| memchr::memmem::find_iter(&source.bytes, word);
    let has_target_macro = TARGET_MACROS.iter().any(|word| find(word).next().is_some());
    let opaque =
        has_target_macro || OTHER_DEVICE_WORDS.iter().any(|word| find(word).next().is_some());
    let mut found = Dependence { any: opaque, opaque, thresholds: Vec::new(), has_target_macro };
    for offset in find(ARCH) {
        let index = source.lexed().index_at(offset);
        if source.word(index) != ARCH || source.lexed().lexemes[index].start as usize != offset {
            continue;
        }
        found.any = true;
        let before = |distance| source.word(index.wrapping_sub(distance));
        let operator = (1..3)
            .take_while(|distance| {
                matches!(source.word(index + distance), b"<" | b">" | b"=" | b"!")
            })
            .count();
        let is_number = source
            .lexed()
            .lexemes
            .get(index + operator + 1)
            .is_some_and(|next| next.class == Class::Number);
        let is_whole = !matches!(source.word(index + operator + 2), b"*" | b"+" | b"-" | b"/");
        let number = str::from_utf8(source.word(index + operator + 1))
            .ok()
            .and_then(|digits| digits.parse::<u32>().ok());
        match number.filter(|_| operator > 0 && is_number && is_whole) {
            Some(threshold) => found.thresholds.push(threshold),
            None => {
                found.opaque |= !matches!(before(1), b"defined" | b"ifdef" | b"ifndef")
                    && before(2) != b"defined"
            }
        }
    }
    found
}
