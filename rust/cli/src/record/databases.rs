//! Merges the commands of one build into the databases that earlier builds left.

use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{BuildStep, CompileEntry, LINK_DATABASE, LinkEntry};
use indexmap::{IndexMap, IndexSet};
use miette::{Context, IntoDiagnostic, Result, miette};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

const COMPILE_DATABASE: &str = "compile_commands.json";

/// The steps of one build, in the order in which they started.
#[derive(Default)]
pub struct Recording {
    compile_entries: IndexSet<CompileEntry>,
    /// Those of wrapper scripts, which count only if no compiler ran on the same file.
    script_entries: IndexSet<CompileEntry>,
    /// Each with [`BuildStep::extends_archive`].
    link_entries: Vec<(LinkEntry, bool)>,
}

impl Recording {
    pub fn add_step(&mut self, step: BuildStep, is_script: bool) {
        let entries = if is_script { &mut self.script_entries } else { &mut self.compile_entries };
        entries.extend(step.compile_entries);
        self.link_entries.extend(step.link_entry.map(|entry| (entry, step.extends_archive)));
    }
}

/// An entry of any generator, which is written back with the keys that it has.
#[derive(Serialize, Deserialize)]
struct StoredEntry {
    directory: Utf8PathBuf,
    file: Utf8PathBuf,
    #[serde(flatten)]
    other_keys: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Utf8PathBuf>,
}

impl StoredEntry {
    fn resolve_path(&self, base: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
        get_real_path(&base.join(&self.directory).join(path))
    }
}

impl From<CompileEntry> for StoredEntry {
    fn from(CompileEntry { directory, file, arguments, output }: CompileEntry) -> Self {
        let other_keys = [("arguments".to_owned(), arguments.into())].into_iter().collect();
        StoredEntry { directory, file, other_keys, output }
    }
}

pub struct Databases {
    /// The directory of the real compile_commands.json, at which its relative paths start.
    base: Utf8PathBuf,
    compile_entries: Vec<StoredEntry>,
    link_entries: IndexMap<Utf8PathBuf, LinkEntry>,
}

impl Databases {
    pub fn read(directory: &Utf8Path) -> Result<Databases> {
        let path = get_real_path(&directory.join(COMPILE_DATABASE));
        let base = path.parent().unwrap_or(directory).to_owned();
        if base.is_file() {
            return Err(miette!(help = "name a directory with -p", "{directory} is a file"));
        }
        let links: Vec<LinkEntry> = read_entries(&base.join(LINK_DATABASE))?;
        let link_entries = links.into_iter().map(|entry| (entry.output.clone(), entry)).collect();
        Ok(Databases { compile_entries: read_entries(&path)?, link_entries, base })
    }

    /// Adds `recording` to the databases in `directory`, and returns a summary for the user.
    /// `self` is their state before the build.
    pub fn update(self, directory: &Utf8Path, recording: Recording) -> Result<String> {
        // Builds that are recorded concurrently update the files in turn.
        let lock = fs::create_dir_all(directory).and_then(|()| File::open(directory));
        let lock = lock.into_diagnostic().wrap_err_with(|| format!("cannot open {directory}"))?;
        // Some network file systems cannot lock a directory.
        let _ = lock.lock();

        let mut databases = Databases::read(directory)?;
        // The build may have generated compile_commands.json again, without the CUDA sources.
        let get_file = |entry: &StoredEntry| entry.resolve_path(&self.base, &entry.file);
        let listed: HashSet<_> = databases.compile_entries.iter().map(get_file).collect();
        let earlier_entries = self.compile_entries.into_iter();
        databases
            .compile_entries
            .extend(earlier_entries.filter(|entry| !listed.contains(&get_file(entry))));

        let Recording { mut compile_entries, mut script_entries, link_entries } = recording;
        let compiled: HashSet<_> = compile_entries.iter().map(|entry| entry.file.clone()).collect();
        script_entries.retain(|entry| !compiled.contains(&entry.file));
        compile_entries.extend(script_entries);
        // A source that the build has deleted was a probe or a temporary file.
        compile_entries.retain(|entry| entry.file.is_file());
        let recorded_count = compile_entries.len();
        databases.merge_compile_entries(compile_entries);
        databases.merge_link_entries(link_entries);

        let path = directory.join(COMPILE_DATABASE);
        let links: Vec<_> = databases.link_entries.values().collect();
        write_entries(&databases.base.join(LINK_DATABASE), &links)?;
        write_entries(&path, &databases.compile_entries)?;
        let advice = match databases.compile_entries.len() {
            0 => "; the build compiled nothing, so clean it and record it again",
            _ => "",
        };
        Ok(format!(
            "{recorded_count} compile commands recorded; {} has {}, with {} link commands{advice}",
            path.strip_prefix(".").unwrap_or(&path),
            databases.compile_entries.len(),
            links.len()
        ))
    }

    /// An earlier entry of a recompiled file stays only as another configuration of it, that is,
    /// if it has another output which still exists.
    fn merge_compile_entries(&mut self, recorded: IndexSet<CompileEntry>) {
        let mut outputs_by_file = HashMap::<_, HashSet<_>>::new();
        for entry in &recorded {
            let outputs = outputs_by_file.entry(get_real_path(&entry.file)).or_default();
            outputs.extend(entry.output.as_deref().map(get_real_path));
        }
        self.compile_entries.retain(|entry| {
            let file = entry.resolve_path(&self.base, &entry.file);
            let Some(new_outputs) = outputs_by_file.get(&file) else { return file.is_file() };
            let output = entry.output.as_ref().map(|path| entry.resolve_path(&self.base, path));
            output.is_some_and(|output| output.exists() && !new_outputs.contains(&output))
        });
        self.compile_entries.extend(recorded.into_iter().map(StoredEntry::from));
        // A parallel build starts its commands in any order, and the cache depends on this one.
        self.compile_entries.sort_by(|a, b| (&a.file, &a.output).cmp(&(&b.file, &b.output)));
    }

    fn merge_link_entries(&mut self, recorded: Vec<(LinkEntry, bool)>) {
        for (mut entry, extends_archive) in recorded {
            let earlier = self.link_entries.get(&entry.output).filter(|_| extends_archive);
            let earlier_inputs = earlier.into_iter().flat_map(|earlier| earlier.inputs.clone());
            entry.inputs =
                Vec::from_iter(earlier_inputs.chain(entry.inputs).collect::<IndexSet<_>>());
            self.link_entries.insert(entry.output.clone(), entry);
        }
        // The links of probes and of deleted programs have no input that a listed source leads to.
        let mut outputs_by_input = HashMap::<_, Vec<_>>::new();
        for entry in self.link_entries.values() {
            for input in &entry.inputs {
                let outputs = outputs_by_input.entry(get_real_path(input)).or_default();
                outputs.push(get_real_path(&entry.output));
            }
        }
        let mut reachable = IndexSet::new();
        for entry in &self.compile_entries {
            let paths = entry.output.iter().chain([&entry.file]);
            reachable.extend(paths.map(|path| entry.resolve_path(&self.base, path)));
        }
        let mut index = 0;
        while let Some(path) = reachable.get_index(index) {
            reachable.extend(outputs_by_input.remove(path).unwrap_or_default());
            index += 1;
        }
        // An object that the build has renamed is unreachable too, but its program exists.
        self.link_entries.retain(|output, entry| {
            let is_built = output.exists() && !cudaxform_commands::is_configure_probe(output);
            reachable.contains(&get_real_path(output))
                || (is_built && entry.inputs.iter().any(|input| input.exists()))
        });
        self.link_entries.sort_keys();
    }
}

fn get_real_path(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned())
}

fn read_entries<T: DeserializeOwned>(path: &Utf8Path) -> Result<Vec<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        result => result.into_diagnostic().wrap_err_with(|| format!("cannot read {path}"))?,
    };
    match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
        [] => Ok(Vec::new()),
        json => serde_json::from_slice(json).map_err(|error| {
            miette!(help = "delete it, and record a clean build", "{path} is malformed: {error}")
        }),
    }
}

/// Replaces the file atomically, so that an editor never reads half of it. A symlink is kept.
fn write_entries(path: &Utf8Path, entries: &[impl Serialize]) -> Result<()> {
    let path = get_real_path(path);
    let write = || -> io::Result<()> {
        let mut json = serde_json::to_vec_pretty(entries)?;
        json.push(b'\n');
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(&json)?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().into_diagnostic().wrap_err_with(|| format!("cannot write {path}"))
}
