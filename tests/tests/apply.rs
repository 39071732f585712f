//! `apply` loses nothing, whatever goes wrong.

use cudaxform_tests::scene::{ADD_TICK, one_rule};
use cudaxform_tests::{CommandOutput, Project, checkout, clang};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

const JOURNAL: &str = ".cudaxform-journal";
/// Four for the journal, three for each of three files, and one to remove the journal.
const STEPS: usize = 14;
/// In this step, the first file is new, the second is torn and the third is old.
const MIDWAY: usize = 8;

type Tree = BTreeMap<String, String>;

/// A project with its state before and after, and the means to break an `apply`.
struct Trial {
    project: Project,
    tools: Project,
    old: Tree,
    new: Tree,
}

impl Trial {
    fn new() -> Trial {
        let (project, tools) = (Project::stepping(), Project::with(&[]));
        let source = checkout().join("tests/src/fault.c");
        tools
            .run(clang(), &["-xc", "-shared", "-fPIC", source.as_str(), "-o", "fault.so"])
            .assert_exit_code(0);
        let old = project.tree();
        project.cudaxform(&["apply"]).assert_exit_code(0);
        let trial = Trial { new: project.tree(), project, tools, old };
        assert_eq!(trial.new["step.h"], "void step(int n, int tick);\n");
        trial
    }

    fn run(&self, verb: &str, fault: &str, step: usize) -> CommandOutput {
        let mut command = self.project.with_default_signals(&[verb]);
        command.env("LD_PRELOAD", self.tools.root.join("fault.so"));
        CommandOutput::of(command.env("FAULT", fault).env("FAULT_AT", step.to_string()))
    }

    fn apply(&self, fault: &str, step: usize) -> CommandOutput {
        self.old.iter().for_each(|(name, text)| self.project.write(name, text));
        self.run("apply", fault, step)
    }

    /// Kills an `apply` between files. Returns one that is new by then, and one that is still old.
    fn kill_between_files(&self) -> (&str, &str) {
        assert_eq!(self.apply("9", MIDWAY - 1).code, None);
        let tree = self.project.tree();
        let changing = || self.old.keys().filter(|name| self.old[*name] != self.new[*name]);
        let one_like = |side: &Tree| changing().find(|name| tree[*name] == side[*name]).unwrap();
        (one_like(&self.new), one_like(&self.old))
    }
}

#[test]
fn a_kill_at_any_step_is_mended_by_the_next_run() {
    let trial = Trial::new();
    for (step, verb) in (1..=STEPS).zip(["check", "diff", "facts"].into_iter().cycle()) {
        assert_eq!(trial.apply("9", step).code, None, "step {step}");
        trial.project.cudaxform(&[verb]).assert_output_contains("an earlier `apply` was cut short");
        let tree = trial.project.tree();
        assert!(tree == trial.old || tree == trial.new, "step {step}: {tree:#?}");
    }
    // No step was left out.
    trial.apply("9", STEPS + 1).assert_exit_code(0);
}

#[test]
fn a_kill_while_mending_is_mended_too() {
    let trial = Trial::new();
    trial.apply("9", MIDWAY);
    for step in [2, 4] {
        assert_eq!(trial.run("check", "9", step).code, None);
    }
    trial.project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("now undone");
    assert_eq!(trial.project.tree(), trial.new);
}

#[test]
fn a_full_disk_at_any_step_changes_nothing() {
    let trial = Trial::new();
    for step in 1..STEPS {
        trial
            .apply("full", step)
            .assert_exit_code(2)
            .assert_output_contains("No space left")
            .assert_output_contains("nothing was");
        assert_eq!(trial.project.tree(), trial.old, "step {step}");
    }
    trial
        .apply("dead", MIDWAY)
        .assert_exit_code(2)
        .assert_output_contains("the next run will undo it");
    trial.project.cudaxform(&["check"]).assert_output_contains("now undone");
    assert_eq!(trial.project.tree(), trial.old);
}

#[test]
fn a_limit_on_file_size_changes_nothing() {
    let project = Project::stepping();
    // The file fits the limit, and the journal, which holds it twice, does not.
    project.append("main.cpp", &"// padding\n".repeat(60_000));
    let old = project.tree();
    let limited = "trap '' XFSZ; ulimit -f 1000; $0 apply";
    project
        .shell(limited)
        .assert_exit_code(2)
        .assert_output_contains("File too large")
        .assert_output_contains("nothing was written");
    assert_eq!(project.tree(), old);
}

#[test]
fn a_signal_while_writing_waits_for_the_end() {
    let trial = Trial::new();
    for (signal, step) in [("2", 1), ("15", MIDWAY), ("1", STEPS)] {
        assert_eq!(trial.apply(signal, step).code, None);
        assert_eq!(trial.project.tree(), trial.new);
    }
}

#[test]
fn mending_follows_the_files_that_were_edited_meanwhile() {
    let trial = Trial::new();
    for is_new in [true, false] {
        let (written, unwritten) = trial.kill_between_files();
        let (edited, side) = if is_new { (written, &trial.new) } else { (unwritten, &trial.old) };
        trial.project.append(edited, "// mine\n");
        trial.project.cudaxform(&["check"]).assert_output_contains(if is_new {
            "now complete"
        } else {
            "now undone"
        });
        let mut expected = side.clone();
        expected.insert(edited.to_owned(), side[edited].clone() + "// mine\n");
        assert_eq!(trial.project.tree(), expected);
    }
}

#[test]
fn mending_stops_at_an_edit_that_it_cannot_place() {
    let trial = Trial::new();
    let (written, _) = trial.kill_between_files();
    trial.project.write(written, "// all mine\n");
    let before = trial.project.tree();
    trial
        .project
        .cudaxform(&["apply"])
        .assert_exit_code(2)
        .assert_output_contains(&format!("{written} was edited"));
    assert_eq!(trial.project.tree(), before);
    trial.project.write(written, &trial.old[written]);
    trial.project.cudaxform(&["check"]).assert_output_contains("now undone");
    assert_eq!(trial.project.tree(), trial.old);
}

#[test]
fn a_journal_that_came_with_a_copy_is_not_followed() {
    let trial = Trial::new();
    trial.kill_between_files();
    let copy = Project::stepping();
    trial
        .project
        .run("cp", &[JOURNAL, "step.h", "step.cpp", "main.cpp", copy.root.as_str()])
        .assert_exit_code(0);
    let before = copy.tree();
    copy.cudaxform(&["check"])
        .assert_exit_code(2)
        .assert_output_contains("came with a copy or a checkout");
    assert_eq!(copy.tree(), before);
}

#[test]
fn a_run_with_another_root_learns_of_the_journal() {
    let trial = Trial::new();
    trial.kill_between_files();
    trial.project.write("part/a.cpp", "");
    let inner = ["check", "--root", "part", "part/a.cpp", "--", "-DA"];
    trial
        .project
        .cudaxform(&inner)
        .assert_exit_code(2)
        .assert_output_contains("was cut short")
        .assert_output_contains("--root");
}

#[test]
fn a_read_only_file_stops_all_writing() {
    let project = Project::stepping();
    let old = project.tree();
    project.set_mode("step.h", 0o444);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(2)
        .assert_output_contains("cannot write step.h")
        .assert_output_contains("nothing was written");
    assert_eq!(project.tree(), old);
}

/// Shell commands for a stand-in clang, which run only while the result is parsed again.
fn while_verifying(commands: &str) -> String {
    format!("if [ -n \"$(ls \"$TMPDIR\")\" ]; then {commands}; fi")
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_overwritten() {
    let (project, tools, temporary) = (Project::stepping(), Project::with(&[]), Project::with(&[]));
    let mut expected = project.tree();
    expected.insert("step.h".to_owned(), "// mine\n".to_owned());
    let clang = tools.clang_after(&while_verifying("echo '// mine' > step.h"));
    let mut apply = project.cudaxform_on(&clang, &["apply", "-j1"]);
    CommandOutput::of(apply.env("TMPDIR", &temporary.root))
        .assert_exit_code(2)
        .assert_output_contains("step.h changed since it was read");
    assert_eq!(project.tree(), expected);
}

#[test]
fn modes_and_links_are_kept() {
    let project = Project::stepping();
    let path = |name| project.root.join(name);
    std::fs::rename(path("step.h"), path("real.h")).unwrap();
    symlink("real.h", path("step.h")).unwrap();
    std::fs::hard_link(path("main.cpp"), path("main.link")).unwrap();
    project.set_mode("step.cpp", 0o751);
    let about = || {
        let files = ["step.h", "real.h", "step.cpp", "main.cpp"].map(path);
        let files = files.map(|file| file.symlink_metadata().unwrap());
        files.map(|file| (file.ino(), file.mode(), file.uid(), file.gid(), file.nlink()))
    };
    let before = about();
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert_eq!(about(), before);
    assert_eq!(project.read("real.h"), "void step(int n, int tick);\n");
    assert!(project.read("main.link").contains("step(1, 7)"));
}

#[test]
fn two_names_of_one_file_are_written_once_or_not_at_all() {
    let source = "static void step() {}\n";
    let differing = "[[rule]]\nid = 'b'\non = 'function'\nfiles = 'b.cpp'\nedit = [{ op = 'rename', to = 'b' }]";
    let project =
        Project::with(&[("rules.toml", &(one_rule(ADD_TICK) + differing)), ("a.cpp", source)]);
    project
        .shell("ln a.cpp b.cpp; $0 apply .")
        .assert_exit_code(2)
        .assert_output_contains("need different changes");
    assert_eq!(project.read("a.cpp"), source);
    project.cudaxform(&["apply", "--skip", "b", "."]).assert_exit_code(0);
    assert_eq!(project.read("b.cpp"), "static void step(int tick) {}\n");
}

#[test]
fn no_link_leads_a_write_outside_the_root() {
    for is_hard in [true, false] {
        let (project, outside) = (Project::stepping(), Project::with(&[]));
        let (link, target) = (project.root.join("step.h"), outside.root.join("step.h"));
        std::fs::rename(&link, &target).unwrap();
        if is_hard { std::fs::hard_link(target, link) } else { symlink(target, link) }.unwrap();
        let before = (project.tree(), outside.tree());
        project
            .cudaxform(&["apply"])
            .assert_exit_code(if is_hard { 2 } else { 1 })
            .assert_output_contains("outside");
        assert_eq!((project.tree(), outside.tree()), before);
    }
}

/// Returns once a stand-in clang has written to the pipe `started`.
fn wait_for_start(tools: &Project) {
    tools.run("timeout", &["120", "cat", "started"]).assert_exit_code(0);
}

#[test]
fn a_second_run_waits_for_the_first() {
    let (project, tools) = (Project::stepping(), Project::with(&[]));
    tools.run("mkfifo", &["started", "go"]).assert_exit_code(0);
    let pause = "mkdir once 2>/dev/null && echo > started && cat go";
    let clang = tools.clang_after(&format!("(cd '{}'; {pause})", tools.root));
    let start = || project.cudaxform_on(&clang, &["apply"]).stderr(Stdio::piped()).spawn().unwrap();
    let first = start();
    wait_for_start(&tools);
    let mut second = start();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines().map(Result::unwrap);
    let waiting = lines.next().unwrap();
    tools.write("go", "");
    assert!(waiting.contains("waiting for another run"), "{waiting}");
    assert!(lines.last().unwrap().contains("0 changed"));
    let statuses = [first.wait_with_output().unwrap().status, second.wait().unwrap()];
    assert_eq!(statuses.map(|status| status.code()), [Some(0); 2]);
    assert_eq!(project.read("step.h"), "void step(int n, int tick);\n");
}

#[test]
fn a_signal_leaves_no_child_and_no_temporary_file() {
    // The pipe `alive` ends when the last process that holds it does.
    let hang = "exec 3> alive; sleep 200 & echo > started; wait";
    for (signal, verifying) in [(2, false), (2, true), (15, false), (15, true)] {
        let (project, tools, temporary) =
            (Project::stepping(), Project::with(&[]), Project::with(&[]));
        let old = project.tree();
        tools.run("mkfifo", &["started", "alive"]).assert_exit_code(0);
        let hang = format!("cd '{}'; {hang}", tools.root);
        let clang = tools.clang_after(&if verifying { while_verifying(&hang) } else { hang });
        let mut alive = tools.command("timeout").args(["120", "cat", "alive"]).spawn().unwrap();
        let mut apply = project.cudaxform_on(&clang, &["apply", "-j1"]);
        let mut apply = apply.env("TMPDIR", &temporary.root).spawn().unwrap();
        wait_for_start(&tools);
        tools.shell(&format!("kill -{signal} {}", apply.id())).assert_exit_code(0);
        assert_eq!(apply.wait().unwrap().signal(), Some(signal));
        assert!(alive.wait().unwrap().success(), "a child outlived the command");
        assert_eq!(temporary.root.read_dir().unwrap().count(), 0);
        assert_eq!(project.tree(), old);
    }
}

#[test]
fn a_crash_or_a_hang_blocks_only_what_that_file_could_affect() {
    let faults = [("kill -SEGV $$", "clang crashed"), ("sleep 200", "clang did not finish in 5 s")];
    for (fault, message) in faults {
        let (project, tools) = (Project::stepping(), Project::with(&[]));
        project.append("step.cpp", "static void helper() {}\n");
        let rename =
            one_rule("on = 'function'\nname = 'helper'\nedit = [{ op = 'rename', to = 'aid' }]");
        project.write("rules.toml", rename + "[[rule]]\nid = 'tick'\n" + ADD_TICK);
        let clang = tools.clang_after(&format!("case \"$*\" in *main.cpp) {fault};; esac"));
        CommandOutput::of(
            &mut project.cudaxform_on(&clang, &["apply", "--partial", "--timeout", "5"]),
        )
        .assert_exit_code(1)
        .assert_output_contains(&format!("main.cpp:1:1: not parsed: {message}"))
        .assert_output_contains("1 changed in 1 file, 1 refused; 2 files read, 1 not parsed");
        assert!(project.read("step.cpp").ends_with("void step(int n) {}\nstatic void aid() {}\n"));
    }
}
