"""The child process of a `Compiled`: builds answer.pyx in the working folder, or calls into it."""

import importlib
import pickle
import sys
from pathlib import Path


def build() -> None:
    """Build with the first OpenMP flags that work, or else with none."""
    setuptools = importlib.import_module("setuptools")
    cythonize = importlib.import_module("Cython.Build").cythonize
    include = [importlib.import_module("numpy").get_include()]
    try:
        (module,) = cythonize("answer.pyx", quiet=True, language_level=3)
    except importlib.import_module("Cython.Compiler.Errors").CompileError:
        sys.exit(1)  # Cython has printed what is wrong
    unix = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"]), ([], [])]
    for compiling, linking in [(["/openmp"], [])] if sys.platform == "win32" else unix:
        quick = [] if sys.platform == "win32" else ["-O1", "-g0"]
        module.include_dirs = include
        module.extra_compile_args, module.extra_link_args = compiling + quick, linking
        try:
            setuptools.setup(ext_modules=[module], script_args=["-q", "build_ext", "-i", "-f"])
        except SystemExit:
            continue
        return
    sys.exit(1)


def call(name: str) -> None:
    """Store the function's result, or the exception that it raised."""
    arguments = pickle.loads(Path("arguments.pickle").read_bytes())
    sys.path.insert(0, "")
    try:
        outcome = pickle.dumps((getattr(importlib.import_module("answer"), name)(*arguments), None))
    except Exception as error:
        outcome = pickle.dumps((None, error))
    Path("outcome.pickle").write_bytes(outcome)


if __name__ == "__main__":
    if sys.argv[1] == "build":
        build()
    else:
        call(sys.argv[2])
