//! The documents that are open in the editor.

use crate::positions::PositionMap;
use crate::uri::{create_uri, resolve_uri};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{FileContents, is_source};
use gen_lsp_types::Uri;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Document {
    pub version: i32,
    pub text: Arc<[u8]>,
    /// None until the file exists on disk, where clang must find it.
    pub real_path: Option<Utf8PathBuf>,
}

/// By URI, as the editor spells it.
#[derive(Default)]
pub struct Documents(BTreeMap<String, Document>);

impl Documents {
    pub fn set_text(&mut self, uri: Uri, version: i32, text: String) {
        let real_path = resolve_uri(&uri);
        self.0.insert(uri.0, Document { version, text: text.into_bytes().into(), real_path });
    }

    pub fn mark_saved(&mut self, uri: &Uri) {
        self.0.get_mut(&uri.0).into_iter().for_each(|each| each.real_path = resolve_uri(uri));
    }

    pub fn close(&mut self, uri: &Uri) {
        self.0.remove(&uri.0);
    }

    /// The real path and the text of each document that has a file.
    pub fn list_files(&self) -> impl Iterator<Item = (&Utf8PathBuf, &Arc<[u8]>)> {
        self.0.values().filter_map(|each| Some((each.real_path.as_ref()?, &each.text)))
    }

    pub fn list_sources(&self, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        let paths = self.list_files().map(|(path, _)| path);
        paths.filter(|path| path.starts_with(root) && is_source(path.as_ref())).cloned().collect()
    }

    /// The texts that differ from their files.
    pub fn get_unsaved_contents(&self) -> FileContents {
        let is_saved = |path, text: &[u8]| std::fs::read(path).is_ok_and(|saved| saved == text);
        let unsaved = self.list_files().filter(|(path, text)| !is_saved(*path, text));
        unsaved.map(|(path, text)| (path.clone(), text.clone())).collect()
    }

    /// The text in the editor, else on disk. It is empty if the file cannot be read.
    pub fn read_text(&self, real_path: &Utf8Path) -> Arc<[u8]> {
        let read_file = || std::fs::read(real_path).unwrap_or_default().into();
        self.find_document(real_path).map_or_else(read_file, |(_, each)| each.text.clone())
    }

    pub fn create_position_map(&self, real_path: &Utf8Path) -> PositionMap {
        PositionMap::new(&self.read_text(real_path), self.find_document(real_path).is_some())
    }

    /// The URI by which the editor knows a file, and its version if it is open.
    pub fn identify_file(&self, real_path: &Utf8Path) -> (Uri, Option<i32>) {
        match self.find_document(real_path) {
            Some((uri, document)) => (Uri(uri.clone()), Some(document.version)),
            None => (create_uri(real_path), None),
        }
    }

    fn find_document(&self, real_path: &Utf8Path) -> Option<(&String, &Document)> {
        self.0.iter().find(|(_, each)| each.real_path.as_deref() == Some(real_path))
    }
}
