//! Finds, from their text, the compile commands that a run on a few files can concern.
//!
//! Rules that look no further than a match and the names that it changes give the same outcome on
//! those as on the whole project. The engine says when it has looked further.

use crate::Disk;
use crate::cache::Text;
use crate::pch::includes::{closure, includes};
use crate::pch::system_headers::get_system_directories;
use aho_corasick::AhoCorasick;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Compilation;
use cudaxform_engine::{Outcome, Rules};
use cudaxform_facts::{Program, Source, lex};
use indexmap::IndexSet;
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

/// Below this, reading all costs little, and reports every file that does not parse.
const MIN_LEFT_OUT: usize = 8;
/// What shows that text may paste tokens, also with a library's macro.
const PASTING: [&str; 4] = ["##", "CAT", "PASTE", "JOIN"];
/// A graph's node may be given arguments for any kernel, without naming it.
const NODE_ARGUMENTS: &str = "kernelParams";

pub struct Nearby<'a> {
    disk: Disk,
    /// Each command that is not needed so far, with the project's files that it may read.
    left_out: Vec<(&'a Compilation, IndexSet<Utf8PathBuf>)>,
    all: &'a [Compilation],
}

impl<'a> Nearby<'a> {
    /// Starts with the commands that may read a selected file.
    pub fn of(selected: &[Utf8PathBuf], all: &'a [Compilation], disk: Disk) -> Nearby<'a> {
        let left_out = all.iter().map(|each| (each, files_of(each, &disk))).collect();
        let mut nearby = Nearby { disk, left_out, all };
        nearby.need_files(|path, text| {
            selected.iter().any(|chosen| path.starts_with(chosen)) || has_computed_include(text)
        });
        nearby
    }

    /// The commands to read, in order. None once those are nearly all.
    pub fn needed(&self) -> Option<Vec<Compilation>> {
        let left_out: FxHashSet<_> = self.left_out.iter().map(|(each, _)| *each).collect();
        let needed = self.all.iter().filter(|each| !left_out.contains(each));
        (left_out.len() >= MIN_LEFT_OUT).then(|| needed.cloned().collect())
    }

    /// Adds the commands that could alter an outcome. Returns whether there were any.
    pub fn widen(&mut self, outcome: &Outcome, program: &Program) -> bool {
        let before = self.left_out.len();
        if outcome.gaps.is_far_reaching {
            self.left_out.clear();
            return before > 0;
        }
        let named = outcome.gaps.names.iter().chain(&outcome.gaps.subjects);
        let declaring = named.clone().flat_map(|(_, files)| files);
        let declaring = declaring.map(|&file| program.source(file).path.as_path());
        let edited = outcome.rewrites.iter().map(|rewrite| rewrite.path.as_path());
        let touched: FxHashSet<_> = declaring.chain(edited).collect();
        self.need_files(|path, _| touched.contains(path));
        let names: IndexSet<_> = named.map(|(name, _)| name.as_str()).collect();
        if !names.is_empty() {
            self.need_users(&names);
        }
        self.left_out.len() < before
    }

    /// Whether the files left out could have no effect on an outcome that adds no more of them.
    /// They may remove an obstacle, or hold what a rule has not found.
    pub fn confirm(&mut self, outcome: &mut Outcome, rules: &Rules, root: &Utf8Path) -> bool {
        let mut texts = IndexSet::new();
        texts.extend(self.left_out.iter().flat_map(|(_, files)| files));
        outcome.unmatched.retain(|unmatched| {
            let rule = rules.rules.iter().find(|rule| rule.id == unmatched.rule);
            let mut texts = texts.iter().flat_map(|path| self.disk.text(path));
            !rule.is_some_and(|rule| {
                let source = |text: Text| Source::new(text.real_path, text.bytes, false);
                texts.any(|text| rules.may_find(rule, unmatched.key, root, &source(text)))
            })
        });
        let is_sure = outcome.refusals.is_empty() && outcome.unmatched.is_empty();
        self.left_out.retain(|_| is_sure);
        is_sure
    }

    fn need_files(&mut self, is_needed: impl Fn(&Utf8Path, &[u8]) -> bool) {
        let mut verdicts = Verdicts::default();
        let disk = &self.disk;
        self.left_out.retain(|(_, files)| !verdicts.any(files, disk, &is_needed));
    }

    /// A name counts inside a longer word too, as it is in a mangled one.
    fn need_users(&mut self, names: &IndexSet<&str>) {
        let finder = AhoCorasick::new(names.iter().chain([&NODE_ARGUMENTS])).ok();
        let spells = |text: &[u8]| finder.as_ref().is_none_or(|finder| finder.is_match(text));
        self.need_files(|_, text| spells(text));
        let pastes =
            |text: &[u8]| PASTING.iter().any(|mark| memmem::find(text, mark.as_bytes()).is_some());
        let pieces: FxHashSet<&[u8]> =
            names.iter().flat_map(|name| pieces(name.as_bytes())).collect();
        let (mut pasting, mut spelled) = (Verdicts::default(), FxHashMap::default());
        let disk = &self.disk;
        self.left_out.retain(|(compilation, files)| {
            let flags = compilation.flags.join(" ");
            let own = |text: &[u8]| {
                Vec::from_iter(
                    lex::words(text).into_iter().flat_map(|word| pieces.get(word).copied()),
                )
            };
            let mut could_paste = || {
                let mut words = FxHashSet::from_iter(own(flags.as_bytes()));
                for file in files {
                    let find =
                        || disk.text(file).map(|text| FxHashSet::from_iter(own(&text.bytes)));
                    words.extend(spelled.entry(file.clone()).or_insert_with(find).iter().flatten());
                }
                names.iter().any(|name| is_made_of(name.as_bytes(), &words))
            };
            let may_use = spells(flags.as_bytes())
                || (pasting.any(files, disk, |_, text| pastes(text)) && could_paste())
                || lacks_header(compilation, files, disk);
            !may_use
        });
    }
}

/// What one question gives for each file.
#[derive(Default)]
struct Verdicts(FxHashMap<Utf8PathBuf, bool>);

impl Verdicts {
    fn any(
        &mut self,
        files: &IndexSet<Utf8PathBuf>,
        disk: &Disk,
        holds: impl Fn(&Utf8Path, &[u8]) -> bool,
    ) -> bool {
        files.iter().any(|file| {
            let ask = || disk.text(file).is_none_or(|text| holds(file, &text.bytes));
            *self.0.entry(file.clone()).or_insert_with(ask)
        })
    }
}

fn files_of(compilation: &Compilation, disk: &Disk) -> IndexSet<Utf8PathBuf> {
    let forced = compilation
        .flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("-include").or(flag.strip_prefix("-imacros")));
    let roots =
        forced.map(|file| compilation.directory.join(file)).chain([compilation.file.clone()]);
    // One that cannot be read stays in the list, where it answers every question with yes.
    let all = |root: Utf8PathBuf| {
        Some(closure(&root, compilation, disk))
            .filter(|files| !files.is_empty())
            .unwrap_or([root].into())
    };
    roots.flat_map(all).collect()
}

fn has_computed_include(text: &[u8]) -> bool {
    memmem::find_iter(text, b"include").any(|offset| {
        let rest = &text[offset + "include".len()..];
        let is_directive = text[..offset].trim_ascii_end().ends_with(b"#");
        is_directive && !matches!(rest.trim_ascii_start(), [b'"' | b'<', ..])
    })
}

/// A header that is yet to be generated could use any name.
fn lacks_header(compilation: &Compilation, files: &IndexSet<Utf8PathBuf>, disk: &Disk) -> bool {
    let directories = get_system_directories(compilation).chain(["/usr/include".into()]);
    let is_system = |name: &str| {
        directories.clone().any(|directory| disk.exists(directory.join(name).as_str()))
    };
    files.iter().flat_map(|file| disk.text(file)).any(|text| {
        includes(&text.bytes).filter(|include| !include.angled).any(|include| {
            include.resolve(&text.real_path, compilation, disk).is_none()
                && !is_system(include.name)
        })
    })
}

fn pieces(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..name.len()).flat_map(move |start| (start..name.len()).map(move |last| &name[start..=last]))
}

/// Numbers need not be written: `__LINE__` and a library's counters make them.
fn is_made_of(name: &[u8], words: &FxHashSet<&[u8]>) -> bool {
    let mut piece_ends = vec![0];
    for end in 1..=name.len() {
        let is_piece = |&start: &usize| {
            let piece = &name[start..end];
            words.contains(piece) || piece.iter().all(u8::is_ascii_digit)
        };
        if piece_ends.iter().any(is_piece) {
            piece_ends.push(end);
        }
    }
    piece_ends.last() == Some(&name.len())
}
