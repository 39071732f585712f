//! Makes clang read what nvcc reads. Only the parse sees these changes; locations are mapped back.
//!
//! nvcc has no overloading on host against device, so its files are parsed as plain C++ on NVIDIA's
//! own headers, where `__device__` and its kin are attributes that clang ignores.

mod leniency;
pub mod macros;
mod patches;
mod spelling;

pub use patches::{Patches, map_back};

use cudaxform_commands::Dialect;

/// Clang ignores the attributes that these stand for, after spending an eighth of its time in the
/// runtime's header on them.
const IGNORED: [&str; 4] = ["__host__", "__device__", "__device_builtin__", "__cudart_builtin__"];

const BEFORE_RUNTIME: &str = r"
#define __NV_NO_HOST_COMPILER_CHECK 1
#include <device_types.h>
void __nv_tex_surf_handler(const char *, ...);
";

const AFTER_RUNTIME: &str = r#"
#undef __launch_bounds__
#define __launch_bounds__(...) __attribute__((annotate("launch_bounds", __VA_ARGS__)))
#undef __cluster_dims__
#define __cluster_dims__(...) __attribute__((annotate("cluster_dims", ##__VA_ARGS__)))
#undef __maxnreg__
#define __maxnreg__(...) __attribute__((annotate("maxnreg", __VA_ARGS__)))
"#;

/// The atomic functions that nvcc has built in and that no header declares.
#[rustfmt::skip]
const ATOMICS: [&str; 22] = [
    "load", "load_n", "store", "store_n", "exchange", "exchange_n", "compare_exchange", "compare_exchange_n",
    "add", "sub", "and", "or", "xor", "min", "max",
    "fetch_add", "fetch_sub", "fetch_and", "fetch_or", "fetch_xor", "fetch_min", "fetch_max",
];

const LAMBDA_PRELUDE: &str = r"
template <class T> struct __cudaxform_lambda {
  template <class U> static char has_device(typename U::__cudaxform__device__ *);
  template <class U> static char has_host(typename U::__cudaxform__host__ *);
  template <class U> static char has_return_type(typename U::__cudaxform_return_type *);
  template <class U> static long has_device(...);
  template <class U> static long has_host(...);
  template <class U> static long has_return_type(...);
  static const bool is_device = sizeof(has_device<T>(0)) == 1 && sizeof(has_host<T>(0)) != 1;
  static const bool is_host_device = sizeof(has_device<T>(0)) == 1 && !is_device;
  static const bool preserves_return_type = is_device && sizeof(has_return_type<T>(0)) == 1;
};
";

/// Stands for a pack between the chevrons, which clang does not expand.
const PACK_PRELUDE: &str = r"
struct __cudaxform_any { template <class T> operator T() const; };
template <class... T> __cudaxform_any __cudaxform_pack(const T &...);
";

/// Diagnostics that only the dialect causes: PTX is checked as if it were the host's assembly.
const DIALECT_ERRORS: [&str; 13] = [
    "err_asm_invalid_escape",
    "err_asm_invalid_input_constraint",
    "err_asm_invalid_input_size",
    "err_asm_invalid_lvalue_in_input",
    "err_asm_invalid_output_constraint",
    "err_asm_invalid_output_size",
    "err_asm_invalid_type",
    "err_asm_invalid_type_in_input",
    "err_asm_non_addr_value_in_memory_constraint",
    "err_asm_unknown_register_name",
    "err_asm_unknown_symbolic_operand_name",
    "err_invalid_asm_value_for_constraint",
    "err_store_value_to_reg",
];

/// Diagnostics about code that nvcc or GCC may accept, and for which clang keeps the tree whole.
const TOLERATED_ERRORS: [&str; 10] = [
    "err_asm_invalid_lvalue_in_output",
    "err_asm_invalid_operand_number",
    "err_attribute_argument_n_type",
    "err_continue_from_cond_var_init",
    "err_default_init_const",
    "err_goto_into_protected_scope",
    "err_indirect_goto_in_protected_scope",
    "err_static_non_static",
    "err_switch_into_protected_scope",
    "err_variable_object_no_init",
];

/// Makes the execution spaces attributes that clang keeps.
const ANNOTATED_SPACES: &str = r#"
#undef __host__
#define __host__ __attribute__((annotate("host")))
#undef __device__
#define __device__ __attribute__((annotate("device")))
"#;

pub fn prelude(dialect: Dialect, keeps_execution_spaces: bool) -> String {
    if dialect != Dialect::NvccCuda {
        return String::new();
    }
    let atomics = ATOMICS
        .map(|name| format!("template <class T> T __nv_atomic_{name}(const volatile T *, ...);\n"));
    let annotation = if keeps_execution_spaces { ANNOTATED_SPACES } else { "" };
    let hide = |name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n#define {name}\n");
    let show = |name| format!("#pragma pop_macro(\"{name}\")\n");
    [
        &macros::LAMBDA_TRAITS.map(|(name, _)| format!("#define {name}(...) false\n")).concat(),
        BEFORE_RUNTIME,
        &IGNORED.map(hide).concat(),
        annotation,
        "#include <cuda_runtime.h>\n",
        &IGNORED.map(show).concat(),
        annotation,
        AFTER_RUNTIME,
        PACK_PRELUDE,
        LAMBDA_PRELUDE,
        &atomics.concat(),
        "void __nv_atomic_thread_fence(...);\n",
    ]
    .concat()
}

pub fn is_dialect_error(diagnostic_id: &str) -> bool {
    DIALECT_ERRORS.contains(&diagnostic_id)
}

pub fn is_tolerated_error(diagnostic_id: &str) -> bool {
    TOLERATED_ERRORS.contains(&diagnostic_id)
}
