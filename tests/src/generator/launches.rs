//! The ways to launch a kernel.

use super::kernels::{DEFAULT, Kernel};
use super::{AddressFlowTracer, Launch, Signature, Stream, Writer};

/// What a form needs of its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// The name and the arguments meet in one call, so deduction and defaults apply.
    Call,
    /// It passes the address on.
    Address,
    /// It passes pointers to the arguments.
    Array,
}

/// The definitions that a form needs, its statement, and its way. `CALLEE` is launched with `ARGS`.
const FORMS: [(&[&str], &str, Way); 31] = [
    (&[], "CALLEE<<<$, 2>>>(ARGS);", Way::Call),
    (&[], "CALLEE<<<dim3($), 2, 0, 0>>>( /* first */ ARGS /* last */ );", Way::Call),
    (&[], "CALLEE<<<$,\n      2, 0>>>(\n      ARGS  // last\n    );", Way::Call),
    (&["#define P@_FIXED$ CALLEE<<<$, 2>>>(ARGS)"], "P@_FIXED$;", Way::Call),
    (
        &["#define P@_CLOSED$(kernel) { \\\n  kernel<<<$, 2>>>(ARGS); \\\n}"],
        "P@_CLOSED$((CALLEE))",
        Way::Address,
    ),
    (&[ANY], "P@_ANY((CALLEE), $, ARGS);", Way::Address),
    (
        &[ANY, "#define P@_OUTER(kernel, ...) do { P@_ANY(kernel, __VA_ARGS__); } while (0)"],
        "P@_OUTER((CALLEE), $, ARGS);",
        Way::Address,
    ),
    (
        &["#define P@_WITH(kernel, grid, list) kernel<<<grid, 2>>> list"],
        "P@_WITH((CALLEE), $, (ARGS));",
        Way::Address,
    ),
    (
        &["#define P@_START(kernel, grid) kernel<<<grid, 2>>>"],
        "P@_START((CALLEE), $)(ARGS);",
        Way::Address,
    ),
    (&["#define P@_CONFIG(grid) <<<grid, 2>>>"], "CALLEE P@_CONFIG($)(ARGS);", Way::Call),
    (&["#define P@_VALUES$ ARGS"], "CALLEE<<<$, 2>>>(P@_VALUES$);", Way::Call),
    (
        &["#define P@_WRAP(...) do { __VA_ARGS__; } while (0)"],
        "P@_WRAP(CALLEE<<<$, 2>>>(ARGS));",
        Way::Call,
    ),
    (
        &["#define P@_DISPATCH(...) [&] { if (yes) { __VA_ARGS__(); } else { __VA_ARGS__(); } }()"],
        "P@_DISPATCH([&] { CALLEE<<<$, 2>>>(ARGS); });",
        Way::Call,
    ),
    (
        &[
            "template <class T> void generic$(T grid) { CALLEE<<<grid, 2>>>(ARGS); }\nvoid unused$() { generic$(1u); }",
        ],
        "generic$($);",
        Way::Call,
    ),
    (
        &["template <class T> void never$(T grid) { CALLEE<<<grid, 2>>>(ARGS); }"],
        "CALLEE<<<$, 2>>>(ARGS);",
        Way::Call,
    ),
    (
        &["struct Solver$ { static void step() { return CALLEE<<<$, 2>>>(ARGS); } };"],
        "Solver$::step();",
        Way::Call,
    ),
    (
        &["template <class... A> void spread$(A... a) { CALLEE<<<$, 2>>>(a...); }"],
        "spread$(ARGS);",
        Way::Call,
    ),
    (
        &["template <class... C> void configured$(C... config) { CALLEE<<<config...>>>(ARGS); }"],
        "configured$($, 2);",
        Way::Call,
    ),
    (&[LAUNCHER], "launch(CALLEE, $, ARGS);", Way::Address),
    (
        &[
            LAUNCHER,
            "template <class K, class... A> void outer(int grid, K kernel, A... a) { launch(kernel, grid, a...); }",
        ],
        "outer($, CALLEE, ARGS);",
        Way::Address,
    ),
    (
        &[
            "template <class K, class... A> void erase(K kernel, int grid, A... a) {\n  void *list[] = {&a..., nullptr};\n  cudaLaunchKernel((void *)kernel, grid, 2, list, 0, 0);\n}",
        ],
        "erase(CALLEE, $, ARGS);",
        Way::Address,
    ),
    (
        &["template <class K> void only$(K kernel) { kernel<<<$, 2>>>(ARGS); }"],
        "only$(CALLEE);",
        Way::Address,
    ),
    (&[], "[&](auto kernel) { kernel<<<$, 2>>>(ARGS); }(CALLEE);", Way::Address),
    (
        &[],
        "{ cudaLaunchConfig_t config = {dim3($), dim3(2)}; cudaLaunchKernelEx(&config, CALLEE, ARGS); }",
        Way::Address,
    ),
    (
        &[],
        "{ VALUES void *list[] = {POINTERS}; cudaLaunchKernel((void *)CALLEE, $, 2, list, 0, 0); }",
        Way::Array,
    ),
    (
        &[CHECK],
        "{\n    VALUES\n    void *list[ARITY] = {POINTERS};\n    if (yes) P@_CHECK(cudaLaunchCooperativeKernel((void *)CALLEE, $, 2, list));\n  }",
        Way::Array,
    ),
    (
        &[
            "#define P@_ARRAY$(kernel) { VALUES void *list[] = {POINTERS}; cudaLaunchKernel((void *)kernel, $, 2, list); }",
        ],
        "P@_ARRAY$((CALLEE))",
        Way::Array,
    ),
    (
        &[
            "void opaque$(void **list) { switch (yes) { case 1: keep(0); cudaLaunchKernel((void *)CALLEE, $, 2, list); default: break; } }",
        ],
        "{ VALUES void *list[] = {POINTERS}; opaque$(list); }",
        Way::Array,
    ),
    (
        &[
            "void opaque$(const void *kernel, void **list) { cudaLaunchKernel(kernel, $, 2, list, 0, 0); }",
        ],
        "{ VALUES void *list[] = {POINTERS}; opaque$((void *)CALLEE, list); }",
        Way::Array,
    ),
    (
        &[],
        "{ VALUES void *list[] = {POINTERS}; cudaLaunchConfig_t config = {}; config.gridDim = $; config.blockDim = 2; cudaLaunchKernelExC(&config, (void *)CALLEE, list); }",
        Way::Array,
    ),
    (
        &[],
        "{\n    VALUES\n    void *list[] = {POINTERS};\n    cudaKernelNodeParams node = {};\n    node.func = (void *)CALLEE;\n    node.gridDim = $;\n    node.blockDim = 2;\n    node.kernelParams = list;\n    cudaGraphAddKernelNode(nullptr, nullptr, nullptr, 0, &node);\n  }",
        Way::Array,
    ),
];

const ANY: &str = "#define P@_ANY(kernel, grid, ...) kernel<<<grid, 2>>>(__VA_ARGS__)";
const CHECK: &str = "#define P@_CHECK(call) do { if ((call) != cudaSuccess) return; } while (0)";
const LAUNCHER: &str = "template <class K, class... A> void launch(K kernel, int grid, A &&...a) { kernel<<<grid, 2>>>(static_cast<A &&>(a)...); }";

impl Writer {
    /// A statement that launches the kernel once.
    pub(super) fn launch(&mut self, kernel: &Kernel) -> (String, Launch) {
        let uses = |helpers: &[&str], text: &str| helpers.iter().any(|each| each.contains(text));
        let (helpers, statement, way) = loop {
            let form = self.pick(&FORMS);
            if self.plan.route == AddressFlowTracer::Nvcc || !uses(form.0, "config...") {
                break form;
            }
        };
        let is_direct = self.rng.bool();
        let callee = match way {
            _ if !is_direct => self.address(kernel),
            Way::Call => kernel.callee.clone(),
            _ => kernel.exact.clone(),
        };
        let mut values: Vec<i64> =
            (1..=kernel.arity).map(|n| (self.site * 10 + n) as i64).collect();
        let mut written: Vec<String> = values.iter().map(i64::to_string).collect();
        if is_direct && way == Way::Call && kernel.has_default && self.rng.bool() {
            written.pop();
            values[kernel.arity - 1] = DEFAULT;
        }
        let with_effect =
            (!written.is_empty() && self.chance(6)).then(|| self.rng.usize(..written.len()));
        if let Some(index) = with_effect {
            written[index] = format!("effect({})", written[index]);
        }

        let (signature, changes) = (self.plan.signature, self.changes_signature(kernel));
        let removes = changes && signature == Signature::Remove;
        let is_in_pack = removes || (kernel.variadic && changes && signature == Signature::Append);
        self.obstructed |= (removes && way != Way::Array && with_effect == Some(kernel.drop))
            || (uses(helpers, "spread") && is_in_pack)
            || (uses(helpers, "spread") && changes && written.len() < kernel.arity)
            || (uses(helpers, "opaque") && changes && kernel.variadic)
            || (uses(helpers, "config...") && self.plan.stream != Stream::Keep);

        let declarations =
            written.iter().enumerate().map(|(index, text)| format!("int v{index} = {text};"));
        let pointers = (0..kernel.arity).map(|index| format!("&v{index}"));
        let fills = [
            ("CALLEE", callee),
            ("(ARGS", format!("({}", written.join(", "))),
            (" ARGS", format!(" {}", written.join(", "))),
            (" VALUES", format!(" {}", declarations.collect::<Vec<_>>().join(" "))),
            ("POINTERS", pointers.collect::<Vec<_>>().join(", ")),
            ("ARITY", kernel.arity.to_string()),
        ];
        let fill = |text: &str| {
            fills.iter().fold(text.to_owned(), |text, (key, value)| text.replace(key, value))
        };
        helpers.iter().for_each(|helper| self.define(&fill(helper)));
        let renamed = kernel.matched && self.plan.rename;
        let has_stream = match self.plan.stream {
            Stream::Keep => false,
            _ => !statement.contains("Graph"),
        };
        let launch = Launch {
            names: [
                kernel.name.clone(),
                kernel.name.replace("_old", if renamed { "_new" } else { "_old" }),
            ],
            arguments: [values.clone(), kernel.changed(&values, signature)],
            grid: self.site,
            streams: [0, if has_stream { 9 } else { 0 }],
            effect: with_effect.is_some(),
            is_graph_node: statement.contains("Graph"),
            is_result_used: statement.contains("_CHECK"),
        };
        (fill(statement), launch)
    }
}
