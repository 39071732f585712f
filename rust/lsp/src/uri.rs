//! Converts between paths and `file:` URIs.

use camino::{Utf8Path, Utf8PathBuf};
use gen_lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `path` as the path component of a URI.
pub fn encode_path(path: &Utf8Path) -> String {
    utf8_percent_encode(path.as_str(), ENCODED).to_string()
}

pub fn create_uri(path: &Utf8Path) -> Uri {
    Uri(format!("file://{}", encode_path(path)))
}

/// None unless `uri` names a local file that exists.
pub fn resolve_uri(uri: &Uri) -> Option<Utf8PathBuf> {
    let path = uri.0.strip_prefix("file://").filter(|path| path.starts_with('/'))?;
    Utf8Path::new(&*percent_decode_str(path).decode_utf8().ok()?).canonicalize_utf8().ok()
}
