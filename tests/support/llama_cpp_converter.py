"""llama.cpp's own converter, on tiny checkpoints.

Usage: python llama_cpp_converter.py LLAMA_CPP [FOLDER SPLIT OUTPUT]...

It runs in a process of its own, since it brings its own `gguf` package.
"""

import runpy
import sys
from pathlib import Path
from unittest import mock

if __name__ == "__main__":
    source, *jobs = sys.argv[1:]
    sys.path[:1] = [source, str(Path(source) / "gguf-py")]
    for folder, split, output in zip(jobs[::3], jobs[1::3], jobs[2::3], strict=True):
        script = str(Path(source) / "convert_hf_to_gguf.py")
        sys.argv = [script, folder, "--outtype", "f32", "--outfile", output]
        # It knows a split by a hash of a published vocabulary's ids, which a tiny one can't have.
        with mock.patch("conversion.base.TextModel.get_vocab_base_pre", return_value=split):
            runpy.run_path(script, run_name="__main__")
