//! Reads `compile_commands.json`.

use std::collections::{HashMap, HashSet};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::linkage::read_linkage;
use crate::{Command, Compilation, Dialect, Error, Linkage, Role, paths};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Database {
    /// In the database's order. A file appears once for each different way it is compiled.
    pub compilations: Vec<Compilation>,
    /// By source file, the commands that compile it, without the other sources that they name.
    pub commands: HashMap<Utf8PathBuf, Vec<Command>>,
    /// Source files that are listed but gone.
    pub missing: Vec<Utf8PathBuf>,
    pub linkage: Linkage,
}

#[derive(Deserialize)]
struct Entry {
    directory: Utf8PathBuf,
    file: Utf8PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
    output: Option<Utf8PathBuf>,
}

/// Reads a database, or the `compile_commands.json` in a directory.
///
/// Link steps and entries for other languages are left out.
pub fn read_database(path: impl AsRef<Utf8Path>) -> Result<Database, Error> {
    let mut path = paths::absolute(path.as_ref())?;
    if path.is_dir() {
        path.push("compile_commands.json");
    }
    let bytes = fs::read(&path)
        .map_err(|source| Error::UnreadableDatabase { path: path.clone(), source })?;
    let entries: Vec<Entry> = serde_json::from_str(&paths::decode(&path, &bytes)?)
        .map_err(|source| Error::MalformedDatabase { path: path.clone(), source })?;

    // Projects link the database into their top level; relative paths start where it really is.
    let real_path = if path.is_symlink() { paths::canonical(&path) } else { path.clone() };
    let base = real_path.parent().unwrap_or(&real_path);
    let mut database = Database::default();
    let mut objects = Vec::new();
    for entry in entries {
        let directory = paths::resolve(base, &entry.directory);
        let file = paths::resolve(&directory, &entry.file);
        if file.is_file() {
            let compilation = entry.compilation(&directory, &file).map_err(|error| {
                Error::Entry { database: path.clone(), file: file.clone(), source: error.into() }
            })?;
            if let Some((compilation, command, output)) = compilation {
                database.commands.entry(file.clone()).or_default().push(command);
                objects.push((file, output.map(|path| paths::resolve(&directory, path))));
                database.compilations.push(compilation);
            }
        } else if Dialect::of_suffix(&file).is_some() {
            database.missing.push(file);
        }
    }
    database.linkage = read_linkage(&real_path, &objects)?;
    drop_repeats(&mut database.compilations);
    drop_repeats(&mut database.missing);
    Ok(database)
}

impl Entry {
    /// The entry's compilation, its command and its object file.
    fn compilation(
        self,
        directory: &Utf8Path,
        file: &Utf8Path,
    ) -> Result<Option<(Compilation, Command, Option<Utf8PathBuf>)>, Error> {
        let argv = match (self.arguments, self.command) {
            (Some(arguments), _) => arguments,
            (None, Some(text)) => shlex::split(&text).ok_or(Error::UnclosedQuote { text })?,
            (None, None) => return Err(Error::NoCompiler),
        };
        let mut command = match Command::parse(directory, &argv) {
            Ok(command) => command,
            // Ninja lists its phony targets, with no command.
            Err(_) if argv.is_empty() => return Ok(None),
            // Other compilers have other syntax, and a link's response file is gone after the link.
            Err(_)
                if Dialect::of_suffix(file).is_none() && !argv.iter().any(|word| word == "-x") =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let sources: Vec<_> = command.sources().collect();
        // The entry and its command may reach the file through different links.
        let source = (sources.iter())
            .find(|(source, _)| paths::resolve(directory, source) == file)
            .or_else(|| sources.iter().find(|(source, _)| source.file_name() == file.file_name()));
        let Some(&(path, dialect)) = source else { return Ok(None) };
        let output = command.output().map(Utf8Path::to_owned).or(self.output);
        let (compilation, path) = (command.compilation(file, dialect)?, path.to_owned());
        command
            .arguments
            .retain(|each| !matches!(&each.role, Role::Source(other) if *other != path));
        Ok(Some((compilation, command, output)))
    }
}

fn drop_repeats<T: Eq + std::hash::Hash>(items: &mut Vec<T>) {
    let mut seen = HashSet::new();
    let is_first: Vec<bool> = items.iter().map(|item| seen.insert(item)).collect();
    let mut is_first = is_first.into_iter();
    items.retain(|_| is_first.next() == Some(true));
}
