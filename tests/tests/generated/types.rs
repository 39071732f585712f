//! `set-type` keeps each value of a program in which nothing exceeds 32 bits, or refuses.
//!
//! The programs mix `int` and `unsigned`, and their values are small, negative or wrapped below zero.

use crate::batch::{apply_rules, count_faults, format_source, plan_batches, split_programs};
use cudaxform_tests::Project;
use fastrand::Rng;

const PRELUDE: &str = "#include <stdio.h>
static void print_value(long long value) { printf(\" %lld\", value); }
";

/// The keys of `set-type` for each batch, in turn.
const EDITS: [&str; 6] = [
    "to = \"long\", follow = true",
    "to = \"size_t\", follow = true",
    "to = \"long\"",
    "to = \"size_t\"",
    "to = \"unsigned\", follow = true",
    "to = \"int\"",
];

struct Writer {
    rng: Rng,
    variables: Vec<String>,
}

impl Writer {
    fn choose<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn choose_variable(&mut self) -> String {
        self.variables[self.rng.usize(..self.variables.len())].clone()
    }

    fn write_expression(&mut self, depth: u32) -> String {
        if depth == 0 || self.rng.u8(..4) == 0 {
            return match self.rng.u8(..5) {
                0 => self.choose(&["1", "3", "8", "2u", "7u"]).to_owned(),
                _ => self.choose_variable(),
            };
        }
        let [left, right] = [(); 2].map(|()| self.write_expression(depth - 1));
        let divisor = self.choose(&["3", "4", "5u", "count", "a", "b"]);
        match self.rng.u8(..16) {
            0..=2 => format!("({left} + {right})"),
            3..=5 => format!("({left} - {right})"),
            6 => format!("({left} * {})", self.choose(&["2", "3u", "a", "b"])),
            7 => format!("(-{left})"),
            // The quotient of a wrapped value is large, and must not overflow what follows.
            8 => format!("({left} / {divisor} % 97)"),
            9 => format!("({left} % {divisor} % 97)"),
            10 => format!("(({left} >> 1) % 97)"),
            11 => format!("({left} {} {right})", self.choose(&["&", "|", "^"])),
            12 => format!("(({}){left})", self.choose(&["int", "unsigned"])),
            13 => format!("({} ? {left} : {right})", self.write_comparison(0)),
            _ => self.write_comparison(depth - 1),
        }
    }

    fn write_comparison(&mut self, depth: u32) -> String {
        let [left, right] = [(); 2].map(|()| self.write_expression(depth));
        format!("({left} {} {right})", self.choose(&["<", ">=", "==", ">"]))
    }

    fn write_statement(&mut self) -> String {
        let value = self.write_expression(2);
        let local = self.variables.last().filter(|name| name.starts_with('v')).cloned();
        match (self.rng.u8(..9), local) {
            (0, Some(local)) => format!("{local} {} {value};", self.choose(&["=", "+=", "-="])),
            (1, Some(local)) => {
                let (operator, divisor) =
                    (self.choose(&["/=", "%="]), self.choose(&["3", "count", "a", "b"]));
                format!("{local} {operator} {divisor}; {local} %= 97;")
            }
            (2, _) => format!("print_value({value});"),
            (3, _) => format!("if {} print_value(1);", self.write_comparison(1)),
            (4, _) => format!("print_value(0.5 * {value});"),
            (5, _) => format!("if {} print_value({value});", self.write_comparison(0)),
            _ => {
                let name = format!("v{}", self.variables.len());
                self.variables.push(name.clone());
                format!("{} {name} = {value};", self.choose(&["int", "unsigned", "auto"]))
            }
        }
    }
}

fn write_program(seed: u64, index: usize) -> String {
    let variables = ["count", "count", "a", "b"].map(String::from).into();
    let mut writer = Writer { rng: Rng::with_seed(seed << 32 | index as u64), variables };
    let statements: String = (0..3).map(|_| format!("  {}\n", writer.write_statement())).collect();
    let (ty, result) = (writer.choose(&["int", "unsigned"]), writer.write_comparison(1));
    let counts = writer.choose(&["1, 2, 9", "1, 2, 9", "-2, 2, 9"]);
    let others = writer.choose(&["(3, 1), (1, 5)", "(3, 1), (-4, 5)", "(-1, 6), (2, -3)"]);
    let calls = counts.split(", ").flat_map(|count| {
        let pairs = others.split("), (").map(|pair| pair.trim_matches(['(', ')']));
        pairs.map(move |pair| format!(" compute{index}({count}, {pair});"))
    });
    format!(
        "static void compute{index}({ty} count, int a, unsigned b) {{\n{statements}  print_value({result});\n}}\n\
         static void run{index}() {{{} puts(\"\"); }}\n",
        calls.collect::<String>()
    )
}

fn run_on_host(project: &Project) -> String {
    project.run("g++", &["-w", "-include", "stddef.h", "-x", "c++", "main.cu"]).assert_exit_code(0);
    project.run(project.root.join("a.out"), &[]).assert_exit_code(0).stdout
}

#[test]
fn a_new_integer_type_keeps_each_value() {
    let (seed, batches) = plan_batches(120, EDITS.len());
    let (mut fault_count, mut refused_count, mut program_count) = (0, 0, 0);
    for (indices, edit) in batches.into_iter().zip(EDITS.iter().cycle()) {
        let programs: Vec<_> = indices.clone().map(|index| write_program(seed, index)).collect();
        let name = format!("types-{seed}-{}", indices.start);
        let source =
            format_source(PRELUDE, programs.iter().map(String::as_str), indices, |index| {
                format!("run{index}();\n")
            });
        let rules = format!(
            "version = 1\n[[rule]]\nid = \"count\"\non = \"param\"\nname = \"*count\"\nedit = [{{ op = \"set-type\", {edit} }}]\n"
        );
        fault_count += count_faults(&name, &source, &rules, |project| {
            let expected = run_on_host(project);
            let refusals = apply_rules(project, false);
            refused_count += refusals.iter().filter(|text| !text.is_empty()).count();
            program_count += programs.len();
            let (actual, result) = (run_on_host(project), project.read("main.cu"));
            let outputs = expected.lines().zip(actual.lines());
            let results = programs.iter().zip(split_programs(&result)).zip(outputs);
            let faults = results.filter(|(_, (expected, actual))| expected != actual);
            faults
                .inspect(|((before, after), (expected, actual))| {
                    println!("{edit}\n{before}{after}expected:{expected}\nactual:  {actual}\n");
                })
                .count()
        });
    }
    println!("{refused_count} of {program_count} programs were refused");
    assert_eq!(fault_count, 0);
    assert!(refused_count * 2 < program_count);
}
