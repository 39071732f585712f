//! Writes small random programs, each with the launches that it makes.
//!
//! A launch is a kernel's declaration, a way to get its address, a way to launch that, and the
//! control flow around it. The four are drawn independently. In the text of a form, `$` stands for
//! a number that is unique to the launch, and `@` for one that is unique to the program.

mod addresses;
pub mod device_code;
mod kernels;
mod launches;
mod plan;
pub mod streams;

use fastrand::Rng;
use kernels::Kernel;
pub use plan::{AddressFlowTracer, Grid, Lowering, MAX_BLOCKS, Plan, Signature, Stream};

/// One launch that a program makes.
#[derive(Clone)]
pub struct Launch {
    /// The names that its kernel has before and after the rewrite.
    pub names: [String; 2],
    pub arguments: [Vec<i64>; 2],
    pub grid: usize,
    pub streams: [usize; 2],
    /// One of the arguments prints `effect` when it is evaluated.
    pub effect: bool,
    pub is_graph_node: bool,
    pub is_result_used: bool,
}

pub struct Program {
    pub text: String,
    pub launches: Vec<Launch>,
    /// It has a form that the plan cannot be applied to, or need not be.
    pub obstructed: bool,
}

/// What every program may use.
pub const PRELUDE: &str = r#"#include <stdio.h>
static cudaStream_t side = reinterpret_cast<cudaStream_t>(9);
static int yes = 1, no = 0;
static int effect(int value) { puts("effect"); return value; }
static void keep(unsigned long) {}
static void expect(bool condition) { if (!condition) puts("unexpected"); }
extern "C" int nvtxRangePushA(const char *);
extern "C" int nvtxRangePop();
template <class K, class... A> void submit(K kernel, dim3 grid, dim3 block, size_t shared, cudaStream_t stream, A... a) {
  kernel<<<grid, block, shared, stream>>>(a...); // cudaxform: ignore
}
template <class K, class... A> void submit_array(K kernel, dim3 grid, dim3 block, size_t shared, cudaStream_t stream, A... a) {
  void *list[] = {&a..., nullptr};
  cudaLaunchKernel((void *)kernel, grid, block, list, shared, stream); // cudaxform: ignore
}
"#;

struct Writer {
    rng: Rng,
    plan: Plan,
    kernels: Vec<Kernel>,
    /// Macros, templates and pointers, each once.
    helpers: Vec<String>,
    /// The number of the launch being written.
    site: usize,
    obstructed: bool,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn chance(&mut self, one_in: usize) -> bool {
        self.rng.usize(..one_in) == 0
    }

    fn numbered(&self, text: &str) -> String {
        text.replace('$', &self.site.to_string())
    }

    fn define(&mut self, text: &str) {
        let text = self.numbered(text);
        if !self.helpers.contains(&text) {
            self.helpers.push(text);
        }
    }

    fn changes_signature(&self, kernel: &Kernel) -> bool {
        kernel.matched && self.plan.signature != Signature::Keep
    }

    /// Control flow around a statement, and how often that runs it.
    fn control(&mut self, statement: &str) -> (String, usize) {
        let (form, runs) = self.pick(&[
            ("STATEMENT", 1),
            ("STATEMENT  // a remark", 1),
            ("if (yes) STATEMENT else keep(0);", 1),
            ("if (no) STATEMENT", 0),
            ("if (no)\n    STATEMENT\n  else\n    keep(0);", 0),
            ("if (no) keep(0); else\n    STATEMENT", 1),
            ("for (int i = 0; i < 2; ++i) STATEMENT", 2),
            ("do STATEMENT while (no);", 1),
            ("switch (yes) { case 1: STATEMENT break; default: break; }", 1),
            ("switch (no) {\n  case 1:\n    keep(0);\n    STATEMENT\n  default: break;\n  }", 0),
            ("if (no) label$: STATEMENT", 0),
            ("[&] { STATEMENT }();", 1),
            ("#ifdef ELSEWHERE\n  keep(0);\n#else\n  STATEMENT\n#endif", 1),
            ("#if 0\n  keep(0);\n#elif 1\n  if (yes)\n    STATEMENT\n#endif", 1),
        ]);
        let statement = form.replace("STATEMENT", statement);
        if !self.plan.hoist || self.rng.bool() {
            return (statement, runs);
        }
        // The tables share a name, and differ in size.
        let table = "__constant__ char table[$];\n  expect(sizeof table == $);";
        (format!("{{\n  {table}\n  {statement}\n  }}"), runs)
    }
}

impl Program {
    /// A namespace `p<number>` with a function `run`.
    pub fn generate(seed: u64, number: usize, plan: Plan) -> Program {
        let mut rng = Rng::with_seed(seed.wrapping_mul(1_000_003).wrapping_add(number as u64));
        loop {
            let program = Program::draw(rng.fork(), number, plan);
            if plan.route != AddressFlowTracer::Plugin || !program.obstructed {
                return program;
            }
        }
    }

    fn draw(rng: Rng, number: usize, plan: Plan) -> Program {
        let (kernels, helpers) = Default::default();
        let mut writer = Writer { rng, plan, kernels, helpers, site: 0, obstructed: false };
        writer.declare_kernels(number);
        let (mut body, mut launches) = (String::new(), Vec::new());
        for site in 1..=writer.rng.usize(2..6) {
            writer.site = site;
            let kernel = writer.kernels[writer.rng.usize(..writer.kernels.len())].clone();
            let (statement, launch) = writer.launch(&kernel);
            let (statement, runs) = writer.control(&statement);
            body += &writer.numbered(&format!("  {statement}\n"));
            launches.extend(std::iter::repeat_n(launch, runs));
        }
        let helpers = writer.helpers.join("\n");
        let text =
            format!("namespace p@ {{\n{helpers}\nvoid run(cudaStream_t queue) {{\n{body}}}\n}}\n");
        let text = text.replace('@', &number.to_string());
        Program { text, launches, obstructed: writer.obstructed }
    }
}
