#!/usr/bin/env python3
"""Derives the tables of the `hip` pack from the headers of CUDA toolkits and of ROCm.

Names are paired by their spelling, by HIP's own layer over CUDA, by their position in paired
functions and by their value in paired enumerations. The signatures of each pair are then compared.
Run it with the Python of .toolkits/venv, which has the bindings of libclang.
"""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from hip_tables import tables
from hip_tables.declarations import Api, cindex, read_headers  # type: ignore[attr-defined]
from hip_tables.matching import Matcher
from hip_tables.output import format_groups, format_table

SCRIPTS = Path(__file__).resolve().parent
IRREGULAR = tomllib.loads((SCRIPTS / "hip_tables/irregular.toml").read_text())
HEADERS = {old: new for new, names in IRREGULAR["headers"].items() for old in names.split()}
CUDA_HEADERS = """cuda_runtime.h cuda.h cuda_profiler_api.h cuda_gl_interop.h cudaGL.h cuda_fp16.h
    cuda_bf16.h cuda_fp8.h cuComplex.h math_constants.h cooperative_groups.h
    cooperative_groups/reduce.h cooperative_groups/scan.h cooperative_groups/memcpy_async.h nvrtc.h
    cublas_v2.h cublasLt.h cufftXt.h curand.h curand_kernel.h curand_mtgp32_host.h cusparse.h
    cusolverDn.h cusolverSp.h cusolverRf.h nccl.h nvtx3/nvToolsExt.h cub/cub.cuh"""


def configure_libclang() -> list[str]:
    """Selects the libclang of `LLVM_CONFIG`, and returns the flags that find its headers."""
    llvm_config = os.environ.get("LLVM_CONFIG", "llvm-config")
    directory = Path(subprocess.check_output([llvm_config, "--libdir"], text=True).strip())
    cindex.Config.set_library_file(str(directory / "libclang.so"))
    cindex.Config.set_compatibility_check(False)
    return [f"-resource-dir={max(directory.glob('clang/[0-9]*'))}"]


def list_headers(names: list[str], directories: list[Path]) -> list[str]:
    """Returns those of `names` that exist, and Thrust's top-level headers."""
    present = [name for name in names if any((it / name).exists() for it in directories)]
    thrust = (path for directory in directories for path in directory.glob("thrust/*.h"))
    return present + sorted(
        f"thrust/{path.name}" for path in thrust if "#error" not in path.read_text()
    )


def read_cuda(includes: list[Path], flags: list[str]) -> Api:
    api = Api()
    for include in includes:
        directories = [include, include / "cccl"]
        own_flags = [
            "-D__CUDACC__",
            "-D__NV_NO_HOST_COMPILER_CHECK",
            "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK",
        ]
        own_flags += [f"-isystem{directory}" for directory in directories]
        read_headers(
            api, list_headers(CUDA_HEADERS.split(), directories), flags + own_flags, include
        )
    return api


def read_hip(rocm: Path, flags: list[str]) -> Api:
    api = Api()
    own_flags = ["-xhip", "--cuda-host-only", "-nogpulib", f"--rocm-path={rocm}"]
    own_flags += [f"-isystem{rocm}/include", "-D__AMDGCN_WAVEFRONT_SIZE=64"]
    # The C library and clang's own headers declare the mathematical functions.
    read_headers(
        api,
        list_headers(list(IRREGULAR["headers"]), [rocm / "include"]),
        flags + own_flags,
        Path("/"),
    )
    return api


def describe_versions(includes: list[Path], rocm: Path) -> str:
    texts = ((include / "cuda_runtime_api.h").read_text() for include in includes)
    numbers = sorted(int(re.findall(r"CUDART_VERSION +(\d+)", text)[0]) for text in texts)
    cuda = ", ".join(f"{number // 1000}.{number % 1000 // 10}" for number in numbers)
    hip = re.findall(r"HIP_VERSION_M\w+ (\d+)", (rocm / "include/hip/hip_version.h").read_text())
    return f"CUDA {cuda} and of HIP {'.'.join(hip)}"


def format_rule_file(cuda: Api, hip: Api, includes: list[Path], rocm: Path) -> str:
    layer = "".join(it.read_text() for it in sorted(rocm.glob("include/hip/nvidia_detail/*.h")))
    matcher = Matcher(cuda, hip, layer, IRREGULAR["names"])
    names = matcher.match_all() | tables.map_guards(HEADERS, includes, rocm / "include")
    fields = tables.map_fields(cuda, hip, names)
    missing = [
        *tables.find_missing_names(cuda, hip, names),
        *tables.find_missing_members(cuda, hip),
        *tables.find_missing_headers(includes, rocm / "include"),
        *(old for old, new in fields.items() if not new),
    ]
    text = "# Written by scripts/hip-tables.py.\nversion = 1\n"
    text += (
        f"about = 'The tables of `hip`, from the headers of {describe_versions(includes, rocm)}.'\n"
    )
    text += format_table("headers", HEADERS)
    text += format_groups("names", names | {old: new for old, new in fields.items() if new})
    text += format_table("tags", tables.map_tags(cuda, hip, names))
    comparisons = tables.compare_functions(matcher, names)
    text += "".join(format_table(title, table) for title, table in comparisons.items())
    text += format_groups("cast_functions", {key.split("/")[0]: "" for key in comparisons["casts"]})
    text += format_table("renumbered", tables.find_renumbered_enums(matcher, names))
    text += format_table("reordered", tables.find_reordered_records(cuda, hip, names))
    text += format_groups(
        "handles", dict.fromkeys(tables.find_pointer_handles(cuda, hip, names), "")
    )
    text += format_groups(
        "missing_overloads", dict.fromkeys(tables.find_missing_overloads(matcher, names), "")
    )
    return text + format_groups("missing", dict.fromkeys(missing, ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkits", nargs="+", type=Path, help="CUDA's directories, newest first")
    parser.add_argument("--rocm", type=Path, default=Path("/opt/rocm"), help="ROCm's directory")
    parser.add_argument(
        "--output", type=Path, default=SCRIPTS.parent / "rust/engine/packs/hip-tables.toml"
    )
    arguments = parser.parse_args()
    includes = [(toolkit / "include").resolve() for toolkit in arguments.toolkits]
    rocm = arguments.rocm.resolve()
    for header in (
        *(it / "cuda_runtime_api.h" for it in includes),
        rocm / "include/hip/hip_version.h",
    ):
        if not header.exists():
            sys.exit(f"{header} does not exist; name the directory above `include`")
    flags = configure_libclang()
    text = format_rule_file(read_cuda(includes, flags), read_hip(rocm, flags), includes, rocm)
    arguments.output.write_text(text)


if __name__ == "__main__":
    main()
