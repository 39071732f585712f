//! The `cuda13` pack with both toolkits: a program does the same after it as it did with CUDA 12.

use camino::Utf8PathBuf;
use cudaxform_tests::{CommandOutput, Project, built, checkout};
use std::sync::LazyLock;

const SOURCES: [&str; 5] = ["main.cu", "plain.c", "shared.cuh", "functors.cu", "runtime.cpp"];

fn toolkit(major: u32) -> Utf8PathBuf {
    checkout().join(format!(".toolkits/cuda-{major}"))
}

fn sample() -> Project {
    let project = Project::with(&[]);
    for name in SOURCES {
        project.write(name, std::fs::read(checkout().join("tests/cuda13").join(name)).unwrap());
    }
    project
}

/// Runs the pack on a project whose toolkit is of version `major`.
fn pack(project: &Project, major: u32, verb: &str, arguments: &[&str]) -> CommandOutput {
    let mut command = project.command(built("cudaxform"));
    command.env("CUDA_PATH", toolkit(major)).env("CUDAXFORM_TARGET", toolkit(13));
    CommandOutput::of(command.args([verb, "--rules", "builtin:cuda13"]).args(arguments))
}

/// What the sample prints when one toolkit's nvcc builds it.
fn output(project: &Project, major: u32) -> String {
    let recorder = checkout().join("tests/recorder.cpp");
    let units = ["main.cu", "plain.c", "functors.cu", "runtime.cpp", recorder.as_str()];
    let flags = ["-arch=compute_80", "-w", "-c"];
    project
        .run(toolkit(major).join("bin/nvcc"), &[&flags[..], &units].concat())
        .assert_exit_code(0);
    project
        .run("g++", &["main.o", "plain.o", "functors.o", "runtime.o", "recorder.o"])
        .assert_exit_code(0);
    project.run(project.root.join("a.out"), &[]).assert_exit_code(0).stdout
}

static ORIGINAL: LazyLock<String> = LazyLock::new(|| output(&sample(), 12));

/// The sample after the pack, which must give the same text with either toolkit, and then settle.
fn rewritten(with: &str) -> Project {
    let arguments = ["main.cu", "plain.c", "functors.cu", "--with", with];
    let projects = [12, 13].map(|major| {
        let project = sample();
        pack(&project, major, "apply", &arguments).assert_exit_code(0);
        pack(&project, major, "check", &arguments).assert_exit_code(0);
        project
    });
    let [by_12, by_13] = projects;
    assert_eq!(SOURCES.map(|name| by_12.read(name)), SOURCES.map(|name| by_13.read(name)));
    by_12
}

#[test]
fn the_result_does_with_13_what_the_original_did_with_12() {
    assert!(ORIGINAL.starts_with("prefetch 5 on host 0 stream 0x8\nprefetch 6 on device 0"));
    assert_eq!(output(&rewritten("keep_12=false"), 13), *ORIGINAL);
}

#[test]
fn with_keep_12_it_does_so_with_both() {
    let project = rewritten("keep_12=true");
    assert_eq!(output(&project, 12), *ORIGINAL);
    assert_eq!(output(&project, 13), *ORIGINAL);
}

/// Each body has `p`, `d` and `n` at hand, and reads the clock rate of the device given, if any.
#[rustfmt::skip]
const ORDINALS: &[(&str, Option<&str>)] = &[
    ("GET(&p, d); n = p.clockRate; d++;", Some("d")),
    ("GET(&p, 0); GET(&p, d + 1); n = p.clockRate;", Some("d + 1")),
    ("cudaGetDevice(&d); GET(&p, d); unseen(); n = p.clockRate;", Some("d")),
    ("cudaDeviceProp *q = &p; GET(q, d); n = q->clockRate;", Some("d")),
    ("GET(&p, list[d]); n = p.clockRate;", Some("list[d]")),
    ("GET(&p, global); quiet(); switch (d) { case 1: n = p.clockRate; }", Some("global")),
    ("if (GET(&p, d) == 0 && p.clockRate) n = 1;", Some("d")),
    ("GET(&p, d); d = 1; n = p.clockRate;", None),
    ("GET(&p, d++); n = p.clockRate;", None),
    ("GET(&p, d); cudaGetDevice(&d); n = p.clockRate;", None),
    ("GET(&p, d); list[d++] = p.clockRate;", None),
    ("GET(&p, 0); if (n) GET(&p, 1); n = p.clockRate;", None),
    ("GET(&p, 0); n && GET(&p, 1); n = p.clockRate;", None),
    ("GET(&p, 0); do { if (n) break; GET(&p, 1); } while (0); n = p.clockRate;", None),
    ("for (d = 0; d < 2; d++) GET(&p, d); n = p.clockRate;", None),
    ("GET(&p, d); while (n) { n = p.clockRate; d++; }", None),
    ("GET(&p, 0); while (n) { n = p.clockRate; GET(&p, 1); }", None),
    ("GET(&p, d); again: n = p.clockRate; d++; goto again;", None),
    ("switch (n) { case 0: GET(&p, d); case 1: n = p.clockRate; }", None),
    ("GET(&p, d); { int d = 2; n = p.clockRate; }", None),
    ("{ int e = 1; GET(&p, e); } n = p.clockRate;", None),
    ("cudaDeviceProp other; GET(&p, 0); GET(&other, 1); p = other; n = p.clockRate;", None),
    ("cudaDeviceProp *q = &p; GET(&p, 0); GET(q, 1); n = p.clockRate;", None),
    ("cudaDeviceProp *q = &p; GET(q, 0); GET(&p, 1); n = q->clockRate;", None),
    ("cudaDeviceProp all[2]; GET(&all[0], 0); GET(&all[n], 1); n = all[0].clockRate;", None),
    ("int &same = d; GET(&p, d); same++; n = p.clockRate;", None),
    ("int *at = &d; GET(&p, d); *at = 1; n = p.clockRate;", None),
    ("auto next = [&] { d++; }; GET(&p, d); next(); n = p.clockRate;", None),
    ("GET(&p, d); auto later = [&] { return p.clockRate; }; d++; n = later();", None),
    ("GET(&p, list[0]); list[n] = 1; n = p.clockRate;", None),
    ("GET(&p, global); bump(); n = p.clockRate;", None),
    ("GET(&p, global); unseen(); n = p.clockRate;", None),
    ("GET(&p, global); Bumper b; n = p.clockRate;", None),
    ("GET(&p, global); { Ender e; } n = p.clockRate;", None),
    ("GET(&p, current()); n = p.clockRate;", None),
    ("GET(&p, d); refill(&p); n = p.clockRate;", None),
    ("static int once = GET(&p, d); n = p.clockRate;", None),
];

#[test]
fn a_property_is_rewritten_only_where_its_device_is_certain() {
    let head = "#define GET cudaGetDeviceProperties\nint global, current();\n\
        void unseen(), refill(cudaDeviceProp *);\nvoid quiet() {}\nvoid bump() { global++; }\n\
        struct Bumper { Bumper() { bump(); } };\nstruct Ender { ~Ender() { bump(); } };\n";
    let function = |index: usize, body: &str| {
        format!("void f{index}(cudaDeviceProp p, int d, int n, int *list) {{ {body} }}\n")
    };
    let functions = ORDINALS.iter().enumerate().map(|(index, (body, _))| function(index, body));
    let project =
        Project::with(&[("main.cu", &(head.to_owned() + &functions.collect::<String>()))]);
    let said = pack(&project, 12, "apply", &["main.cu"]).assert_exit_code(1).get_output_text();
    let result = project.read("main.cu");
    for (index, (body, ordinal)) in ORDINALS.iter().enumerate() {
        let expected = ordinal.map_or(body.to_string(), |ordinal| {
            let query = format!("cuda13DeviceAttribute(cudaDevAttrClockRate, {ordinal})");
            body.replace("p.clockRate", &query).replace("q->clockRate", &query)
        });
        assert!(result.contains(&function(index, &expected)), "{expected} is not in\n{result}");
        let place = format!("main.cu:{}:", head.lines().count() + index + 1);
        let is_reported =
            said.lines().any(|line| line.contains(&place) && line.contains("certain"));
        assert_eq!(is_reported, ordinal.is_none(), "{body}\n{said}");
    }
}

#[test]
fn names_that_cuda_13_does_not_declare_get_an_include_or_advice() {
    let main = "#include <cub/util_ptx.cuh>
#include <thrust/pair.h>
__device__ int get_lane() { return cub::LaneId(); }
CUB_DEPRECATED void order(int *values);
void order(int *values) { thrust::sort(values, values + 2); thrust::make_pair(1, 2); }
int get_rate(const cudaDeviceProp &first, cudaDeviceProp *second) { return first.clockRate + second->clockRate; }
";
    let project = Project::with(&[("main.cu", main)]);
    pack(&project, 13, "apply", &["main.cu"])
        .assert_output_contains("get_sreg_laneid")
        .assert_output_contains("no `CUB_DEPRECATED`");
    let result = project.read("main.cu");
    assert!(result.contains("#include <thrust/sort.h>\n"), "{result}");
    assert_eq!(result.matches("#include <thrust/").count(), 2, "{result}");
    for device in ["cuda13FindDevice(&first)", "cuda13FindDevice(second)"] {
        assert!(result.contains(&format!("(cudaDevAttrClockRate, {device})")), "{result}");
    }
}
