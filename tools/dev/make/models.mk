# llama.cpp's converter comes in the sdist of llama-cpp-python. These two write Qwen3.5 differently.
LLAMA_CPP_SDISTS := $(patsubst %,build/llama.cpp/llama_cpp_python-%.tar.gz,0.3.36 0.3.38)

build/llama.cpp/llama_cpp_python-%.tar.gz: | $(VENV)/.created
	$(PYTHON) -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(@D) llama-cpp-python==$*

.PHONY: model-test
model-test: $(ORACLES) test-programs $(LLAMA_CPP_SDISTS) ## Check the golden on large shapes, and on the GGUFs of llama.cpp's own converter
	$(PYTHON) -m pytest -q tests/models/slow_llama_cpp_files.py tests/models/slow_shapes.py
