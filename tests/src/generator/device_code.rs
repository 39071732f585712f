//! Random kernels and device functions whose results do not depend on the order of blocks, or on
//! the order in which operands are evaluated. `tests/grid/cpu.h` runs them.
//!
//! In a form, `@` is the program's index, `$` a number unique in it, and `<E>` a new expression.

use fastrand::Rng;

pub const PRELUDE: &str = r#"extern "C" int printf(const char *, ...);
__managed__ unsigned tick_count, cells[128];
struct Pair { unsigned x, y; __device__ void advance() { ++x; } };
__host__ __device__ unsigned tick(unsigned value) { ++tick_count; return value; }
__host__ __device__ void touch() {}
__device__ unsigned scale(unsigned value) { return value * 3u; }
__device__ unsigned scale(unsigned value, Pair) { return value * 3u; }
__device__ void increment(unsigned &value) { ++value; }
void print_state() {
  unsigned hash = 0;
  for (unsigned &cell : cells) hash = hash * 31 + cell, cell = 0;
  printf("%u %u\n", hash, tick_count);
  tick_count = 0;
}
"#;

const MACROS: &str = "\
#define P@_BLOCK (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z))
#define P@_TWICE(x) ((x) + (x))
#define P@_CALL(function, ...) function(__VA_ARGS__)
#ifdef OTHER
#define P@_ROW blockIdx.y
#define P@_STEP(x) ++x
#else
#define P@_ROW 7u
#define P@_STEP(x) touch()
#endif
";

/// A device function's declarations, and a call of it.
const FUNCTIONS: [(&str, &str); 14] = [
    ("__device__ inline unsigned f@_$(PARAMETERS) { return <E>; }", "f@_$(<E>, <E>, <E>)"),
    ("__device__ unsigned f@_$(PARAMETERS) { return <E>; }", "P@_CALL(f@_$, <E>, <E>, <E>)"),
    (
        "__device__ unsigned f@_$(unsigned, unsigned, unsigned);\n__device__ unsigned f@_$(PARAMETERS) {\n  a += <E>;\n  return <E>;\n}",
        "f@_$(<E>, 0, <E>)",
    ),
    ("__device__ unsigned f@_$(PARAMETERS = 9) { return <E>; }", "f@_$(<E>, <E>)"),
    ("__device__ unsigned f@_$(PARAMETERS = tick(4)) { return <E>; }", "f@_$(<E>, 1)"),
    (
        "template <class T> __device__ unsigned f@_$(T a, unsigned drop, unsigned b) { return <E>; }",
        "f@_$(unsigned(<E>), 2, <E>)",
    ),
    (
        "template <int N> __device__ unsigned f@_$(PARAMETERS) { return N + <E>; }\ntemplate <> __device__ unsigned f@_$<2>(PARAMETERS) { return <E>; }",
        "(f@_$<1>(a, 0, b) + f@_$<2>(<E>, 0, a))",
    ),
    (
        "#define P@_DEFINE$(name) __device__ unsigned name(PARAMETERS) { return <E>; }\nP@_DEFINE$(f@_$)",
        "f@_$(<E>, <E>, b)",
    ),
    (
        "__device__ unsigned f@_$(PARAMETERS) { return <E>; }\n__device__ unsigned f@_$(float a, unsigned drop, unsigned b) { return b + blockIdx.z; }",
        "(f@_$(unsigned(<E>), 0, a) ^ f@_$(1.5f, 0, b))",
    ),
    (
        "struct Solver$ { __device__ unsigned f@_$(PARAMETERS) const { return <E>; } };",
        "Solver$().f@_$(<E>, 3, <E>)",
    ),
    (
        "struct Table$ { static __device__ unsigned f@_$(PARAMETERS); };\n__device__ unsigned Table$::f@_$(PARAMETERS) { return <E>; }",
        "Table$::f@_$(<E>, a, <E>)",
    ),
    (
        "#ifdef OTHER\n__device__ unsigned f@_$(PARAMETERS) { return <E>; }\n#else\n__device__ unsigned f@_$(PARAMETERS) { return <E>; }\n#endif",
        "f@_$(<E>, b, <E>)",
    ),
    (
        "namespace inner { __device__ unsigned f@_$(PARAMETERS) {\n#ifdef OTHER\n  b ^= <E>;\n#endif\n  return <E>;\n} }\nusing inner::f@_$;",
        "f@_$(<E>, 0, <E>)",
    ),
    (
        "__device__ unsigned f@_$(PARAMETERS) { return a % 2 ? f@_$(a - 1, 0, b) + 1 : <E>; }",
        "f@_$(<E>, 0, <E>)",
    ),
];

const OPERANDS: [&str; 14] = [
    "a",
    "a",
    "b",
    "b",
    "5u",
    "blockIdx.x",
    "blockIdx.y",
    "blockIdx.z",
    "gridDim.x",
    "gridDim.z",
    "threadIdx.x",
    "P@_BLOCK",
    "P@_ROW",
    "[] { return blockIdx.x; }()",
];

const EXPRESSIONS: [&str; 10] = [
    "<E> + <E>",
    "(<E> ^ <E>)",
    "<E> * 2u",
    "((<E>) % 2 ? <E> : <E>)",
    "tick(<E>)",
    "scale(<E>)",
    "P@_TWICE(<E>)",
    "[&] { return <E>; }()",
    "[=] { return <E>; }()",
    "[a, b](auto offset) { return offset + <E>; }(1u)",
];

const STATEMENTS: [&str; 16] = [
    "out[cell] += <E>;",
    "out[cell] ^= <E>;",
    "if (blockIdx.x % 3 == 1) return;",
    "{ const unsigned sum = <E>; a += sum; }",
    "increment(b);",
    "{ auto &alias = a; ++alias; }",
    "[&] { b *= 3; }();",
    "pair.advance();",
    "{ unsigned *field = &pair.y; ++*field; }",
    "P@_STEP(a);",
    "#ifdef OTHER\n  pair.x += <E>;\n#endif",
    "for (unsigned i = 0; i < 2; ++i) out[cell] += i + <E>;",
    "switch (P@_BLOCK % 3) { case 0: return; case 1: out[cell] += <E>; }",
    "if (b % 2) goto skip$;\n  out[cell] += <E>;\n  skip$:;",
    "out[cell] += __func__[0] + sizeof __func__;",
    "__shared__ unsigned tile$[4];\n  tile$[threadIdx.x] = <E>;\n  __syncthreads();\n  out[cell] += tile$[3 - threadIdx.x];",
];

/// These may let only some threads of a block go on, so no exchange of data follows them.
const LAST_STATEMENTS: [&str; 5] = [
    "",
    "",
    "if ((<E>) % 3 == 0) return;",
    "if ((<E>) % 3 == 0) return;\n  __syncthreads();",
    "if (blockIdx.y == 1) return;\n  __syncthreads();",
];

/// A callee has no space in it, and follows one, as `translate_for_cpu` requires.
const LAUNCHES: [&str; 7] = [
    "KERNEL<<<GRID, 4>>>(cells, 1, 2, Pair{3, 4});",
    "if (count) KERNEL<<<GRID, 4>>>(cells, tick(1), 2, Pair{}); else touch();",
    "for (unsigned i = 0; i < 2; ++i) KERNEL<<<GRID, 4>>>(cells, i, cells[1], Pair{i, 1});",
    "#define P@_RUN$(grid, ...) KERNEL<<<grid, 4>>>(cells, __VA_ARGS__, Pair{})\n  P@_RUN$(GRID, 5, tick(6));",
    "{ auto *pointer = KERNEL; pointer<<<GRID, 4>>>(cells, 7, 8, Pair{}); }",
    "#ifdef OTHER\n  KERNEL<<<GRID, 4>>>(cells, 9, 1, Pair{});\n#endif",
    "[&] { KERNEL<<<GRID, 4>>>(cells, 2, 3, Pair{}); }();",
];
const GRIDS: [&str; 7] =
    ["1", "7", "dim3(3, 2)", "dim3(2, 2, 3)", "tick(5)", "count++", "cells[0] % 4 + 4"];

struct Generator {
    rng: Rng,
    /// A call of each function so far.
    calls: Vec<String>,
    form_count: usize,
}

/// Returns a namespace `p<index>` with a function `run`.
pub fn generate_program(seed: u64, index: usize) -> String {
    let rng = Rng::with_seed(seed.wrapping_mul(1_000_003).wrapping_add(index as u64));
    let mut generator = Generator { rng, calls: Vec::new(), form_count: 0 };
    let mut lines = Vec::new();
    for _ in 0..generator.rng.usize(1..4) {
        let (declarations, call) = generator.choose(&FUNCTIONS);
        lines.push(generator.expand(declarations));
        generator.calls.push(call.replace('$', &generator.form_count.to_string()));
    }
    let mut launches = String::new();
    for kernel_index in 0..generator.rng.usize(1..3) {
        let (head, arguments) = generator.choose(&[("", ""), ("template <class T> ", "<int>")]);
        let body = generator.generate_body();
        lines.push(format!(
            "{head}__global__ void k@_{kernel_index}(unsigned *out, unsigned a, unsigned b, Pair pair) {{\n  {body}\n}}"
        ));
        let (form, grid) = (generator.choose(&LAUNCHES), generator.choose(&GRIDS));
        let launch = form.replace("KERNEL", &format!("k@_{kernel_index}{arguments}"));
        launches += &format!("  {}\n", generator.expand(&launch.replace("GRID", grid)));
    }
    let run = format!("void run() {{\n  unsigned count = 4;\n{launches}  cells[127] += count;\n}}");
    format!("{MACROS}namespace p@ {{\n{}\n{run}\n}}\n", lines.join("\n"))
        .replace("PARAMETERS", "unsigned a, unsigned drop, unsigned b")
        .replace('@', &index.to_string())
}

impl Generator {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn generate_body(&mut self) -> String {
        let mut forms = vec!["const unsigned cell = P@_BLOCK * blockDim.x + threadIdx.x;"];
        forms.extend((0..self.rng.usize(1..5)).map(|_| self.choose(&STATEMENTS)));
        forms
            .extend([self.choose(&LAST_STATEMENTS), "out[cell] += a + b + pair.x + pair.y + <E>;"]);
        forms.into_iter().map(|form| self.expand(form)).collect::<Vec<_>>().join("\n  ")
    }

    fn expand(&mut self, form: &str) -> String {
        self.form_count += 1;
        self.fill_expressions(&form.replace('$', &self.form_count.to_string()), 0)
    }

    fn fill_expressions(&mut self, form: &str, depth: u32) -> String {
        let mut parts = form.split("<E>");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + &self.generate_expression(depth) + part)
    }

    fn generate_expression(&mut self, depth: u32) -> String {
        let form = match self.rng.u32(..4) + depth {
            0 | 1 if !self.calls.is_empty() && self.rng.bool() => {
                self.calls[self.rng.usize(..self.calls.len())].clone()
            }
            0..3 => self.choose(&EXPRESSIONS).to_owned(),
            _ => self.choose(&OPERANDS).to_owned(),
        };
        let expression = self.fill_expressions(&form, depth + 1);
        // A macro would split its argument at the comma of a list of captures.
        if form.starts_with("[a,") { format!("({expression})") } else { expression }
    }
}
