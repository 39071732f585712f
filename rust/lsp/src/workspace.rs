//! The project and the rules, as they are with the editor's unsaved text.

use crate::documents::Documents;
use crate::inbox::Cancellation;
use camino::Utf8PathBuf;
use cudaxform_driver::{
    Disk, Overlay, Progress, Project, ProjectOptions, State, Workers, interrupt,
    is_translation_unit,
};
use cudaxform_engine::Rules;
use miette::{IntoDiagnostic, Result};
use std::sync::Arc;

/// What the command line gives the server. Its paths are relative to the workspace's directory.
pub struct Configuration<'a> {
    pub project: ProjectOptions,
    pub create_workers: &'a dyn Fn(Box<dyn Progress>) -> Result<Arc<Workers>>,
    pub load_rules: &'a dyn Fn(&Disk) -> Result<Rules>,
}

pub struct Workspace<'a> {
    pub documents: Documents,
    configuration: Configuration<'a>,
    cancellation: Cancellation,
    workers: Option<Arc<Workers>>,
    /// The last project, with the files that it selects and the state of its database.
    cached_project: Option<(ProjectKey, Project)>,
}

type ProjectKey = (Vec<Utf8PathBuf>, Option<State>);

/// The unsaved text at one time. A signal waits until its temporary files are removed.
pub struct Snapshot {
    pub overlay: Arc<Overlay>,
    _delay: interrupt::Delay,
}

impl<'a> Workspace<'a> {
    pub fn new(configuration: Configuration<'a>, cancellation: Cancellation) -> Workspace<'a> {
        let documents = Documents::default();
        Workspace { documents, configuration, cancellation, workers: None, cached_project: None }
    }

    pub fn take_snapshot(&self) -> Result<Snapshot> {
        let _delay = interrupt::delay();
        let overlay = Overlay::create(self.documents.get_unsaved_contents()).into_diagnostic()?;
        Ok(Snapshot { overlay: Arc::new(overlay), _delay })
    }

    pub fn load_rules(&self, snapshot: &Snapshot) -> Result<Rules> {
        (self.configuration.load_rules)(&snapshot.overlay.create_disk())
    }

    pub fn list_open_sources(&self) -> Result<Vec<Utf8PathBuf>> {
        Ok(self.documents.list_sources(&self.configuration.project.find_root()?))
    }

    /// Makes the next analysis list the project's files again.
    pub fn invalidate_project(&mut self) {
        self.cached_project = None;
    }

    /// Makes the next analysis check the system headers again.
    pub fn restart_workers(&self) {
        self.workers.iter().for_each(|workers| workers.stop_idle_processes());
    }

    /// Calls `analyze` on the project, with matches in `files` only or, if that is empty, anywhere.
    pub fn with_project<T>(
        &mut self,
        snapshot: &Snapshot,
        files: Vec<Utf8PathBuf>,
        analyze: impl FnOnce(&Project, &Documents) -> Result<T>,
    ) -> Result<T> {
        let database = self.configuration.project.find_database()?;
        let state = database.map(|path| match path.is_dir() {
            true => State::of(path.join("compile_commands.json").as_str()),
            false => State::of(path.as_str()),
        });
        let key = (files, state);
        let mut project = match self.cached_project.take() {
            Some((cached_key, project)) if cached_key == key => project,
            _ => self.open_project(&key)?,
        };
        project.overlay = snapshot.overlay.clone();
        let result = analyze(&project, &self.documents);
        project.overlay = Arc::default();
        self.cached_project = Some((key, project));
        result
    }

    fn open_project(&mut self, (files, database): &ProjectKey) -> Result<Project> {
        let mut options =
            ProjectOptions { files: files.clone(), ..self.configuration.project.clone() };
        // Without a database, a header is parsed through the sources under the root.
        let reads_root = database.is_none()
            && (files.is_empty() || !files.iter().all(|path| is_translation_unit(path)));
        if reads_root {
            options.files = vec![options.find_root()?];
        }
        let create_workers =
            || (self.configuration.create_workers)(Box::new(self.cancellation.clone()));
        let workers = self.workers.clone().map_or_else(create_workers, Ok)?;
        self.workers = Some(workers.clone());
        let mut project = Project::open(&options, || Ok(workers))?;
        project.scope.selected = files.clone();
        Ok(project)
    }
}
