//! Random host code that mixes work on the default stream with work on created streams.

use fastrand::Rng;

pub const PRELUDE: &str = "\
extern \"C\" void start_program(), run_library();
__global__ void k() {}
cudaStream_t blocking, non_blocking;
cudaEvent_t event;
int turn;
";

#[derive(Clone, Copy, PartialEq)]
enum Signature {
    Plain,
    TakesStream,
    /// A method of a class whose constructor creates a stream.
    Method,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    functions: Vec<Signature>,
    changes_device: bool,
    variable_count: usize,
}

/// Returns declarations that end in a function `run`.
pub fn generate_program(rng: &mut Rng, changes_device: bool) -> String {
    let mut generator = Generator { rng, functions: Vec::new(), changes_device, variable_count: 0 };
    let mut text = "static void release(cudaStream_t s) { cudaStreamDestroy(s); }\n".to_owned();
    for index in 0..generator.rng.usize(1..5) {
        use Signature::{Method, Plain, TakesStream};
        let signature = generator.choose(&[Plain, Plain, TakesStream, TakesStream, Method]);
        let body = generator.generate_block((signature != Plain).then_some("own"), 0);
        text += &match signature {
            Plain => format!("static void f{index}() {body}\n"),
            TakesStream => format!("static void f{index}(cudaStream_t own) {body}\n"),
            Method => format!(
                "struct C{index} {{\ncudaStream_t own;\nC{index}() {{ {} }}\nvoid run() {body}\n}};\n",
                generator.generate_creation("own")
            ),
        };
        generator.functions.push(signature);
    }
    let statements = [generator.generate_block(None, 1), generator.generate_scope(1)];
    format!("{text}static void run() {{\n{}\n}}\n", statements.join("\n"))
}

impl Generator<'_> {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn create_name(&mut self) -> String {
        self.variable_count += 1;
        format!("v{}", self.variable_count)
    }

    fn generate_creation(&mut self, variable: &str) -> String {
        let flags = self.choose(&["cudaStreamDefault", "cudaStreamNonBlocking"]);
        format!("cudaStreamCreateWithFlags(&{variable}, {flags});")
    }

    fn generate_block(&mut self, stream: Option<&str>, depth: u32) -> String {
        let statements: Vec<_> =
            (0..self.rng.usize(1..5)).map(|_| self.generate_statement(stream, depth)).collect();
        format!("{{\n{}\n}}", statements.join("\n"))
    }

    /// A block with a local stream, and with work before its creation and after its destruction.
    fn generate_scope(&mut self, depth: u32) -> String {
        let name = self.create_name();
        let (creation, body) =
            (self.generate_creation(&name), self.generate_block(Some(&name), depth));
        let [before, after] = [(); 2].map(|_| self.choose(&["", "", "k<<<1, 1>>>();"]));
        let destroy = self.choose(&["cudaStreamDestroy", "release", "(void)"]);
        format!(
            "{{\ncudaStream_t {name};\n{before}\n{creation}\n{body}\n{destroy}({name});\n{after}\n}}"
        )
    }

    fn generate_call(&mut self, stream: Option<&str>) -> String {
        let index = self.rng.usize(..self.functions.len());
        let own = stream.unwrap_or("non_blocking");
        match self.functions[index] {
            Signature::Plain => format!("f{index}();"),
            Signature::TakesStream => {
                format!("f{index}({});", self.choose(&[own, own, own, "0", "blocking"]))
            }
            Signature::Method if self.rng.bool() => format!("C{index}().run();"),
            Signature::Method => {
                format!("{{ C{index} a, b; a.run(); {}.run(); }}", self.choose(&["a", "b"]))
            }
        }
    }

    fn generate_statement(&mut self, stream: Option<&str>, depth: u32) -> String {
        let own = stream.unwrap_or("blocking");
        let explicit = self.choose(&[own, own, "blocking", "non_blocking"]);
        let can_nest = depth < 2;
        match self.rng.u32(..32) {
            0..6 if !self.functions.is_empty() => self.generate_call(stream),
            6 if can_nest => format!("if (++turn % 2) {}", self.generate_block(stream, depth + 1)),
            7 if can_nest => {
                let (name, body) = (self.create_name(), self.generate_block(stream, depth + 1));
                format!("for (int {name} = 0; {name} < 2; ++{name}) {body}")
            }
            8 if can_nest => format!("[&] {}();", self.generate_block(stream, depth + 1)),
            9 | 10 if can_nest && stream.is_none() => self.generate_scope(depth + 1),
            11 => "if (++turn % 3 == 0) return;".to_owned(),
            12 | 13 => format!("k<<<1, 1, 0, {explicit}>>>();"),
            14 => format!("cudaStreamSynchronize({});", self.choose(&[explicit, "0"])),
            15 => format!("cudaEventRecord(event, {});", self.choose(&[explicit, "0"])),
            16 => format!("cudaStreamWaitEvent({}, event);", self.choose(&[explicit, "0"])),
            17 if self.changes_device => {
                "cudaSetDevice(1);\nk<<<1, 1>>>();\ncudaDeviceSynchronize();\ncudaSetDevice(0);"
                    .to_owned()
            }
            18..26 => self
                .choose(&[
                    "cudaMemcpy(0, 0, 0, cudaMemcpyDeviceToHost);",
                    "if (cudaMemcpy(0, 0, 0, cudaMemcpyHostToDevice)) return;",
                    "cudaMemcpy(0, 0, 0, cudaMemcpyDeviceToDevice);",
                    "cudaMemset(0, 0, 0);",
                    "cudaEventSynchronize(event);",
                    "cudaDeviceSynchronize();",
                    "cudaGetLastError();",
                    "run_library();",
                    "k<<<1, 1, 0, cudaStreamLegacy>>>();",
                    "k<<<1, 1>>>(); // cudaxform: ignore",
                ])
                .to_owned(),
            _ => "k<<<1, 1>>>();".to_owned(),
        }
    }
}
