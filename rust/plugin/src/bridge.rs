//! The calls between the shim and Rust.

use crate::reader::Reader;
pub use ffi::*;

#[cxx::bridge(namespace = "cudaxform")]
mod ffi {
    /// One pass of the compiler that loaded the plugin.
    struct Pass {
        /// The `KEY=VALUE` arguments given to the plugin.
        options: Vec<String>,
        /// The `-cc1` arguments that parse the file as the host pass would.
        arguments: Vec<String>,
        source: String,
        device: bool,
        syntax_only: bool,
    }

    #[derive(Serialize, Deserialize)]
    enum Level {
        Note,
        Remark,
        Warning,
        Error,
    }

    #[derive(Serialize, Deserialize)]
    struct Message {
        level: Level,
        /// Empty for a message about no place.
        path: String,
        offset: u32,
        text: String,
    }

    #[derive(Serialize, Deserialize)]
    struct Replacement {
        path: String,
        text: Vec<u8>,
    }

    #[derive(Default, Serialize, Deserialize)]
    struct Response {
        messages: Vec<Message>,
        /// What the pass compiles in place of these files.
        replacements: Vec<Replacement>,
        rule_files: Vec<String>,
    }

    struct Edit {
        offset: u32,
        length: u32,
        text: Vec<u8>,
    }

    /// In the project's files, `name` has the definition that the prelude gives `shadow`.
    struct MacroPair {
        name: String,
        shadow: String,
    }

    struct ParseOptions<'a> {
        arguments: Vec<String>,
        /// Text to read before the main file.
        prelude: String,
        swapped_macros: Vec<MacroPair>,
        library_bodies: LibraryBodies,
        /// The tokens of the preamble that the parse continues, sorted by location.
        borrowed: &'a [Located],
    }

    extern "Rust" {
        type Reader;
        fn probed(self: &mut Reader, path: &[u8]);
        fn included(self: &mut Reader, name: &[u8], includer: &[u8], found: &[u8]);
        fn is_library(
            self: &mut Reader,
            path: &[u8],
            includer: &[u8],
            in_system_directory: bool,
            is_system: bool,
        ) -> bool;
        fn erred(self: &mut Reader);
        fn met(self: &mut Reader, identifier: &[u8], could_invoke: bool);
        fn set_counter(self: &mut Reader, value: u32);
        fn locate(self: &mut Reader, tokens: &[Located]);
        fn read(
            self: &mut Reader,
            path: &[u8],
            original: &[u8],
            system: bool,
            substitute: &mut Vec<u8>,
        ) -> bool;
    }

    unsafe extern "C++" {
        include!("cudaxform-facts/src/bridge.rs.h");
        include!("shim.h");

        type LibraryBodies = cudaxform_facts::LibraryBodies;
        type Located = cudaxform_facts::Located;
        type Unit = cudaxform_facts::Unit;

        fn parse(options: &ParseOptions, reader: &mut Reader) -> Unit;
        fn drive(arguments: &[String]) -> Vec<String>;
        fn commit(original: &[u8], edits: &[Edit]) -> Vec<u8>;
    }
}
