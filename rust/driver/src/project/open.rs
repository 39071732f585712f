//! Finds a project's compile commands and its root.

use super::source_tree::{Listing, RootListing, is_build_directory, is_translation_unit};
use crate::{Cache, Overlay, Parser, Session, Workers, configure_compilations, default_root};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{
    Command, Compilation, Database, Linkage, Toolkit, from_flags, read_database,
};
use cudaxform_engine::{ParseDepth, Rules, Scope};
use miette::{Context, IntoDiagnostic, Result, bail};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// What to read. Relative paths start at the working directory.
#[derive(Clone, Default)]
pub struct ProjectOptions {
    /// The directory of compile_commands.json, or that file.
    pub database: Option<Utf8PathBuf>,
    pub root: Option<Utf8PathBuf>,
    /// The files and directories to match in; without a database, the ones to read.
    pub files: Vec<Utf8PathBuf>,
    pub flags: Vec<String>,
}

impl ProjectOptions {
    pub fn find_root(&self) -> Result<Utf8PathBuf> {
        self.root
            .as_deref()
            .map_or_else(|| Ok(default_root(&get_real_path(".".into())?)), get_real_path)
    }

    /// The named database or, if there are no `flags`, one in a usual directory.
    pub fn find_database(&self) -> Result<Option<Utf8PathBuf>> {
        let (here, root) = (get_real_path(".".into())?, self.find_root()?);
        let directories = [here.clone(), here.join("build"), root.clone(), root.join("build")];
        let mut usual = directories.into_iter().filter(|_| self.flags.is_empty());
        let has_database = |path: &Utf8PathBuf| path.join("compile_commands.json").is_file();
        Ok(self.database.clone().or_else(|| usual.find(has_database)))
    }
}

pub struct Project {
    pub compilations: Vec<Compilation>,
    /// By source file, its commands in the database, if there is one.
    pub commands: HashMap<Utf8PathBuf, Vec<Command>>,
    pub scope: Scope,
    pub workers: Arc<Workers>,
    /// Unsaved text, which later sessions read instead of the files.
    pub overlay: Arc<Overlay>,
    /// The files that the database names and that do not exist.
    pub missing_files: Vec<Utf8PathBuf>,
    pub(crate) root_listing: RootListing,
    /// The sources in the directories that the command line names.
    pub(crate) operands: Listing,
    linkage: Arc<Linkage>,
}

pub fn get_real_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    path.canonicalize_utf8().into_diagnostic().wrap_err_with(|| format!("cannot find {path}"))
}

impl Project {
    pub fn new(mut compilations: Vec<Compilation>, scope: Scope, workers: Arc<Workers>) -> Project {
        configure_compilations(&mut compilations, &scope.root);
        let (commands, overlay, missing_files, root_listing, operands, linkage) =
            Default::default();
        Project {
            compilations,
            commands,
            scope,
            workers,
            overlay,
            missing_files,
            root_listing,
            operands,
            linkage,
        }
    }

    pub fn open(
        options: &ProjectOptions,
        create_workers: impl FnOnce() -> Result<Arc<Workers>>,
    ) -> Result<Project> {
        let here = get_real_path(".".into())?;
        let root = options.find_root()?;
        let files =
            options.files.iter().map(|file| get_real_path(file)).collect::<Result<Vec<_>>>()?;
        if let Some(outside) =
            files.iter().find(|file| !file.starts_with(&root) && !root.starts_with(file))
        {
            bail!(
                help = "run from the project, or pass --root",
                "{outside} is outside the root, {root}"
            );
        }
        let database = options.find_database()?;
        let only_built = database.is_none();
        let mut operands = Listing::from_operands(files.iter().filter(|file| file.is_dir()));
        let (mut linkage, mut commands, mut missing_files) = Default::default();
        let (compilations, selected) = match database {
            Some(database) => {
                let mut database = read_database(database)?;
                linkage = Arc::new(std::mem::take(&mut database.linkage));
                commands = std::mem::take(&mut database.commands);
                missing_files = std::mem::take(&mut database.missing);
                let compilations = from_database(database, &files, &options.flags, &here)?;
                // The database names the sources. Those behind a symlink are selected by their targets.
                operands.unreadable.clear();
                operands.files =
                    operands.files.iter().flat_map(|file| get_real_path(file)).collect();
                let is_named =
                    |path: &&Utf8PathBuf| files.iter().any(|file| path.starts_with(file));
                let targets =
                    operands.files.iter().filter(|path| path.starts_with(&root) && !is_named(path));
                (compilations, files.iter().chain(targets).cloned().collect())
            }
            None if files.is_empty() => {
                bail!(
                    help = "name its directory with -p, write it with `cudaxform record -- BUILD_COMMAND` or CMake's -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, or name source files",
                    "there is no compile_commands.json here or in build/"
                );
            }
            None => {
                let named = files.iter().filter(|file| !file.is_dir()).cloned();
                let units = named.chain(operands.select_units(&root));
                let compilations = units.map(|file| from_flags(&here, file, &options.flags));
                (compilations.collect::<Result<_, _>>()?, Vec::new())
            }
        };
        let workers = create_workers()?;
        let has_spare_core = workers.threads() > 1;
        let build_directories = find_build_directories(&compilations, &root, &files);
        let scope = Scope {
            root,
            selected,
            build_directories,
            only_built,
            has_spare_core,
            ..Scope::default()
        };
        let project = Project {
            operands,
            linkage,
            commands,
            missing_files,
            ..Project::new(compilations, scope, workers)
        };
        if project.compilations.is_empty() {
            project.check_operands(None)?;
        }
        if !only_built {
            project.root_listing.start_listing(&project.scope.root);
        }
        project.checked()
    }

    pub fn checked(self) -> Result<Project> {
        if let Some(cuda) =
            self.compilations.iter().find(|each| each.dialect.is_cuda() && each.toolkit.is_none())
        {
            bail!(help = Toolkit::REMEDY, "no CUDA toolkit was found for {}", cuda.file);
        }
        let inside = |each: &Compilation| {
            get_real_path(&each.file).is_ok_and(|file| file.starts_with(&self.scope.root))
        };
        if !self.compilations.iter().any(inside) {
            bail!(
                help = "run from the project, or pass --root",
                "there is no source file to read under {}",
                self.scope.root
            );
        }
        Ok(self)
    }

    /// Fails if a directory operand has a source that cannot be read and that is not excluded.
    fn check_operands(&self, rules: Option<&Rules>) -> Result<()> {
        let is_excluded = |path: &Utf8Path| {
            rules.is_some_and(|rules| rules.excludes_tree(path, &self.scope.root))
        };
        if let Some((path, cause)) =
            self.operands.unreadable.iter().find(|(path, _)| !is_excluded(path))
        {
            bail!(
                help = "correct that, or list it in the rule file's `exclude` or in --exclude",
                "cannot read {path}: {cause}"
            );
        }
        Ok(())
    }

    /// Reads what some rules need or, without any, all that a rule could see.
    pub fn start_session(&self, rules: Option<&Rules>) -> Result<Session<'_>> {
        self.start_session_with(self.compilations.clone(), rules)
    }

    pub(crate) fn start_session_with(
        &self,
        compilations: Vec<Compilation>,
        rules: Option<&Rules>,
    ) -> Result<Session<'_>> {
        self.check_operands(rules)?;
        let _delay = crate::interrupt::delay();
        let mut session =
            Session::with_overlay(&*self.workers, Cache::open(), self.overlay.clone());
        session.in_build = self.scope.one_file;
        session.linkage = self.linkage.clone();
        session.stand_ins.extend(rules.iter().flat_map(|rules| rules.stand_ins.clone()));
        let read =
            session.read(compilations, rules.map_or(ParseDepth::Libraries, Rules::get_parse_depth));
        self.workers.finish_batch()?;
        Ok(read.map(|()| session)?)
    }

    /// Starts to list the files under the root that could be C, C++ or CUDA.
    pub(crate) fn list_source_files(&self) -> impl FnOnce() -> Vec<Utf8PathBuf> + use<> {
        let (listing, root) = (self.root_listing.clone(), self.scope.root.clone());
        listing.start_listing(&root);
        move || listing.get_listing(&root).files.clone()
    }
}

/// Those under `root` in which a command runs, unless one of the operands `files` is inside.
fn find_build_directories(
    compilations: &[Compilation],
    root: &Utf8Path,
    files: &[Utf8PathBuf],
) -> Vec<Utf8PathBuf> {
    let directories: BTreeSet<_> =
        compilations.iter().map(|each| each.directory.as_str()).collect();
    let directories: Vec<_> =
        directories.into_iter().flat_map(|it| get_real_path(it.into())).collect();
    let is_inside = |path: &&Utf8Path| path.starts_with(root) && *path != root;
    let ancestors: BTreeSet<_> =
        directories.iter().flat_map(|it| it.ancestors().take_while(is_inside)).collect();
    let found = ancestors.into_iter().filter(|it| is_build_directory(it.as_ref()));
    found
        .filter(|it| !files.iter().any(|file| file.starts_with(it)))
        .map(Utf8Path::to_owned)
        .collect()
}

fn from_database(
    database: Database,
    files: &[Utf8PathBuf],
    flags: &[String],
    here: &Utf8Path,
) -> Result<Vec<Compilation>> {
    let mut compilations = database.compilations;
    for compilation in compilations.iter_mut().filter(|_| !flags.is_empty()) {
        let usual = from_flags(here, &compilation.file, &[""; 0])?.flags;
        compilation.flags.extend(
            from_flags(here, &compilation.file, flags)?
                .flags
                .into_iter()
                .filter(|flag| !usual.contains(flag)),
        );
    }
    // A source file that was named and that nothing builds is read with its nearest neighbour's flags.
    let real_files: Vec<_> = compilations
        .iter()
        .filter(|_| !files.is_empty())
        .map(|each| get_real_path(&each.file))
        .collect::<Result<_>>()?;
    for file in files
        .iter()
        .filter(|file| is_translation_unit(file) && file.is_file() && !real_files.contains(file))
    {
        let is_included = |each: &Compilation| {
            std::fs::read(&each.file).is_ok_and(|text| {
                String::from_utf8_lossy(&text)
                    .contains(&format!("{}\"", file.file_name().unwrap_or_default()))
            })
        };
        let shared = |each: &&Compilation| {
            each.file.components().zip(file.components()).take_while(|(a, b)| a == b).count()
        };
        let neighbour = compilations
            .iter()
            .filter(|each| each.file.extension() == file.extension())
            .max_by_key(shared);
        let own = neighbour.map_or_else(
            || from_flags(here, file, flags),
            |each| Ok(Compilation { file: file.clone(), ..each.clone() }),
        )?;
        if !compilations.iter().any(is_included) {
            compilations.push(own);
        }
    }
    Ok(compilations)
}
