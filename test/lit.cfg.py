"""lit's view of test/plugin and test/passes. docs/testing.md lists the substitutions."""

import os
import shutil
from pathlib import Path

import lit.formats

config = globals()["config"]
source = Path(__file__).parent
build = Path(config.wa_build)
private = build / "lib/warpasync"

config.name = "warpasync"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".c", ".ll", ".test"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test")
suites = {"plugin", "passes"}
config.excludes = [
    "Inputs",
    *(entry.name for entry in source.iterdir() if entry.name not in suites),
]
config.environment["PATH"] = os.pathsep.join([config.wa_llvm_bin, os.environ["PATH"]])
config.environment["WA_BACKEND"] = "cpu"

plugin = f"-fplugin={build}/lib/warpasync.so"
no_toolkit = "--cuda-path=/nonexistent"  # Clang's choice of PTX depends on the one that it finds.
config.substitutions += [
    ("%wa-clang-cpu", f"clang --target=x86_64-unknown-linux-gnu -mlong-double-64 {plugin}"),
    ("%wa-clang", f"clang --target=nvptx64-nvidia-cuda -march=sm_90 {no_toolkit} {plugin}"),
    ("%wa-opt", f"opt -load-pass-plugin={build}/lib/warpasync-opt.so"),
    ("%wa-link", str(private / "wa-link")),
    ("%wa-private", str(private)),
    ("%wa-build", str(build)),
    ("%wa-source", str(source.parent)),
    ("%wacc", str(build / "bin/wacc")),
]

config.available_features.update(tool for tool in ("ptxas", "nvcc") if shutil.which(tool))
