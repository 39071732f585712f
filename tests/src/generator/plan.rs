//! The rules that a batch of generated launches is rewritten with.

use fastrand::Rng;

/// The `max_blocks` of the grid packs.
pub const MAX_BLOCKS: usize = 2;

/// What happens to the parameters of the kernels whose names start with `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signature {
    Append,
    Prepend,
    Remove,
    #[default]
    Keep,
}

/// What rewrites the programs, and what compiles them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressFlowTracer {
    /// The command, then clang for the host side alone.
    #[default]
    Clang,
    /// The command, then nvcc, which takes some forms that clang does not.
    Nvcc,
    /// Clang with the plugin. One refusal would stop it, so no program has an obstacle.
    Plugin,
}

/// How launches get the stream `side`, which is also the argument of each program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stream {
    #[default]
    Keep,
    SetConfig,
    PassDown,
    Pack,
}

/// What chevrons become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lowering {
    #[default]
    Keep,
    LaunchEx,
    /// A call of this function of the prelude.
    Launcher(&'static str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grid {
    #[default]
    Keep,
    Slice,
    Stride,
    /// The op `repeat` runs each launch twice.
    Repeat,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub signature: Signature,
    pub rename: bool,
    pub stream: Stream,
    pub synchronize: bool,
    pub announce: bool,
    pub lowering: Lowering,
    pub grid: Grid,
    pub nvtx: bool,
    pub check: bool,
    pub hoist: bool,
    pub route: AddressFlowTracer,
}

impl Plan {
    /// Even batches use ops alone, and odd ones packs too.
    pub fn generate(seed: u64, batch_index: usize) -> Plan {
        use Signature::{Append, Keep, Prepend, Remove};
        let mut rng = Rng::with_seed(seed ^ (batch_index as u64) << 32);
        let index = batch_index / 2 + 6 * (seed as usize % 1000).saturating_sub(1);
        let signature = [Append, Remove, Prepend, Keep, Append, Remove, Append][index % 7];
        let [rename, has_stream, synchronize] = [(); 3].map(|()| signature == Keep || rng.bool());
        let plan = Plan {
            signature,
            rename,
            stream: if has_stream { Stream::SetConfig } else { Stream::Keep },
            synchronize,
            route: [
                AddressFlowTracer::Clang,
                AddressFlowTracer::Plugin,
                AddressFlowTracer::Nvcc,
                AddressFlowTracer::Clang,
                AddressFlowTracer::Clang,
            ][index % 5],
            ..Plan::default()
        };
        if batch_index.is_multiple_of(2) {
            return plan;
        }
        let grid = [Grid::Keep, Grid::Slice, Grid::Stride, Grid::Keep, Grid::Repeat][index % 5];
        let launcher = Lowering::Launcher(if rng.bool() { "submit" } else { "submit_array" });
        let streams = [Stream::Keep, Stream::SetConfig, Stream::PassDown, Stream::Pack];
        Plan {
            signature: if matches!(grid, Grid::Slice | Grid::Stride) { Keep } else { signature },
            stream: streams[rng.usize(..streams.len())],
            announce: rng.u8(..4) == 0,
            synchronize: rng.u8(..4) == 0,
            lowering: [Lowering::LaunchEx, launcher, Lowering::Keep][index % 3],
            grid,
            nvtx: index == 0 || rng.bool(),
            check: rng.bool(),
            hoist: rng.bool(),
            route: if index % 7 == 6 { AddressFlowTracer::Nvcc } else { AddressFlowTracer::Clang },
            ..plan
        }
    }

    /// Whether the generator marks each program in which these rules meet an obstacle.
    pub fn predicts_refusals(&self) -> bool {
        matches!(self.stream, Stream::Keep | Stream::SetConfig)
            && (self.lowering, self.grid) == (Lowering::Keep, Grid::Keep)
            && !(self.announce || self.nvtx || self.check)
    }

    /// An inserted statement counts as present only directly beside the launch, and a loop never.
    pub fn is_idempotent(&self) -> bool {
        self.predicts_refusals()
            || !(self.announce || self.synchronize || self.grid == Grid::Repeat)
    }

    pub fn format_rules(&self) -> String {
        let signature = match self.signature {
            Signature::Append => r#"op = "add-param", decl = "long tick", value = "-7""#,
            Signature::Prepend => r#"op = "add-param", decl = "int tick", value = "-7", at = 0"#,
            _ => r#"op = "remove-param", name = "drop""#,
        };
        let (kernels, launches) = ("on = \"kernel\"\nname = \"*::k*\"", "on = \"launch\"");
        let rename = r#"op = "rename", to = "{{ kernel.name | replace('_old', '_new') }}""#;
        let set_stream = r#"op = "set-config", stream = "side""#;
        let pass_down = r#"op = "pass-down", decl = "cudaStream_t queue", default = "0" },
            { op = "set-config", stream = "{{ passed }}""#;
        let repeat = r#"op = "repeat", head = "for (int turn = 0; turn < 2; ++turn)""#;
        let announce = r#"op = "insert-before", text = 'puts("announce");'"#;
        let synchronize = r#"op = "insert-after", text = "cudaDeviceSynchronize();""#;
        let rules = [
            (self.signature != Signature::Keep, "signature", kernels, signature),
            (self.rename, "rename", kernels, rename),
            (self.stream == Stream::SetConfig, "stream", launches, set_stream),
            (self.stream == Stream::PassDown, "pass-down", launches, pass_down),
            (self.grid == Grid::Repeat, "repeat", launches, repeat),
            (self.announce, "announce", launches, announce),
            (self.synchronize, "synchronize", launches, synchronize),
        ];
        let mut text = format!("version = 1\nuse = [{}]\n", self.format_packs());
        for (_, id, on, edit) in rules.into_iter().filter(|(is_used, ..)| *is_used) {
            text += &format!("[[rule]]\nid = \"{id}\"\n{on}\nedit = [{{ {edit} }}]\n");
        }
        text
    }

    fn format_packs(&self) -> String {
        let limit = format!("max_blocks = {MAX_BLOCKS}");
        let launcher = match self.lowering {
            Lowering::Launcher(name) => format!("name = \"{name}\""),
            _ => String::new(),
        };
        let packs = [
            (self.hoist, "hoist-constants", ""),
            (self.grid == Grid::Slice, "grid-slice", &limit),
            (self.grid == Grid::Stride, "grid-stride", &limit),
            (self.stream == Stream::Pack, "streams", ""),
            (self.nvtx, "nvtx", "header = \"\""),
            (self.check, "check-launches", ""),
            (self.lowering == Lowering::LaunchEx, "launch-ex", ""),
            (!launcher.is_empty(), "launcher", &launcher),
        ];
        let used = packs.into_iter().filter(|(is_used, ..)| *is_used);
        used.map(|(_, name, with)| format!("{{ from = \"builtin:{name}\", with = {{ {with} }} }},"))
            .collect()
    }
}
