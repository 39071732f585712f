//! Parses and rewrites one source in the test's own process, with clang workers that all tests share.

use crate::{Project, built, clang};
use camino::Utf8Path;
use cudaxform_driver::{Cache, Session, Toolchain, Workers, create_private_directory};
use cudaxform_engine::{ParseDepth, Rules, Scope, Settings};
use cudaxform_facts::{Kind, Node, Program};
use std::sync::{Arc, LazyLock};

struct NoProgress;

impl cudaxform_driver::Progress for NoProgress {}

static WORKERS: LazyLock<Workers> = LazyLock::new(|| {
    let toolchain =
        Toolchain { clang: clang(), plugin: built("libcudaxform.so"), clang_version: "" };
    Workers::new(toolchain, Some(std::num::NonZeroUsize::MIN), 600, Box::new(NoProgress))
});

fn start_session(project: &Project, depth: ParseDepth) -> Session<'static> {
    let directory = built("cudaxform").with_file_name("test-cache");
    create_private_directory(&directory).unwrap();
    let mut session = Session::new(&*WORKERS, Some(Cache { directory }));
    let file = project.root.join("main.cu");
    let compilation = cudaxform_commands::from_flags("/", file, &["-arch=sm_80"]).unwrap();
    session.read(vec![compilation], depth).unwrap();
    assert_eq!(session.errors().into_values().next(), None, "in:\n{}", project.read("main.cu"));
    session
}

/// The facts of `source`, which must have no error.
pub fn parse_source(source: &str) -> Arc<Program> {
    start_session(&Project::with(&[("main.cu", source)]), ParseDepth::Device).program
}

/// The outermost node that starts right after the comment `/*NAME*/`.
pub fn find_marked<'p>(program: &'p Program, name: &str) -> Node<'p> {
    let (file, source) = program.project_sources().next().unwrap();
    let comment = format!("/*{name}*/");
    let offset = str::from_utf8(&source.bytes).unwrap().find(&comment).unwrap() + comment.len();
    let starts_there = |node: &Node<'p>| {
        let start = node.tokens().map(|tokens| tokens.first.position());
        start.is_some_and(|start| (start.file, start.offset) == (file, offset))
    };
    program.nodes().filter(|node| node.kind() != Kind::MacroUse).find(starts_there).unwrap()
}

/// The verified result of one rule, given by its keys, or the reasons for its refusal.
pub fn rewrite_source(rule: &str, source: &str) -> Result<String, Vec<String>> {
    let text = format!("version = 1\n[[rule]]\nid = \"test\"\n{rule}\n");
    let project = Project::with(&[("main.cu", source)]);
    let mut read = |path: &Utf8Path, _| Ok((path.to_owned(), text.clone().into_bytes()));
    let rules = Rules::load(&project.root.join("rules.toml"), &Settings::new(), &mut read).unwrap();
    let scope = Scope { root: project.root.clone(), ..Scope::default() };
    let mut session = start_session(&project, rules.get_parse_depth());
    let mut outcome = session.run_to_fixed_point(&rules, &scope, Vec::new).unwrap();
    if outcome.refusals.is_empty() {
        session.verify(&mut outcome, (&rules, &scope), false, &()).unwrap();
    }
    match outcome.rewrites.first() {
        _ if !outcome.refusals.is_empty() => {
            Err(outcome.refusals.into_iter().map(|it| it.reason).collect())
        }
        Some(rewrite) => Ok(String::from_utf8(rewrite.result()).unwrap()),
        None => Ok(source.to_owned()),
    }
}

/// `marked` has the marks of a fixture: `«old→new»`, or `⟦words⟧` of the refusal.
#[track_caller]
pub fn assert_rewrite(rule: &str, marked: &str) {
    let file = crate::fixture::File::parse("main.cu", marked);
    match (rewrite_source(rule, &file.before), file.refusals.first()) {
        (Err(reasons), Some((_, words))) => {
            assert!(reasons.iter().any(|reason| reason.contains(words)), "{reasons:?}");
        }
        (Ok(result), Some(_)) => panic!("not refused:\n{result}"),
        (result, None) => assert_eq!(result, Ok(file.after)),
    }
}
