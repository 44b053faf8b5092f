# The front door. CMake does the building; CONTRIBUTING.md describes the targets.

BUILD ?= build
BUNDLE ?= build-bundle
CMAKE_ARGS ?=
PREFIX ?= /usr/local
# Set it to an interpreter that has requirements/*.txt, and no .venv is made.
PYTHON ?= .venv/bin/python

# $(call configure,FOLDER,OPTIONS), in the form that CMake 3.10 knows.
configure = mkdir -p "$1" && cd "$1" && \
	cmake -G Ninja -Wno-dev $2 $(CMAKE_ARGS) "$(CURDIR)" >/dev/null
python_needs = $(if $(filter .venv/bin/python,$(PYTHON)),scripts/install-python requirements/$1)
refresh_loader = [ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig

.PHONY: all install uninstall deb demo test configure-tests test-programs bench bundle lint format clean
.NOTPARALLEL:

all:
	@scripts/install-packages build video
	@$(call configure,$(BUILD))
	@ninja -C "$(BUILD)" programs

install: all
	@DESTDIR="$(DESTDIR)" cmake -DCMAKE_INSTALL_PREFIX="$(PREFIX)" -P "$(BUILD)/cmake_install.cmake"
	@$(refresh_loader)

uninstall:
	@packaging/uninstall "$(BUILD)/install_manifest.txt" "$(DESTDIR)"
	@$(refresh_loader)

deb: all
	@scripts/install-packages deb
	@packaging/deb "$(BUILD)" "$(BUILD)"

demo:
	@scripts/demo

configure-tests:
	@scripts/install-packages build video test
	@$(call configure,$(BUILD),-DFOVEA_TESTS=ON)

test-programs: configure-tests
	@ninja -C "$(BUILD)"

test: test-programs
	@$(call python_needs,test.txt)
	cd "$(BUILD)" && ctest --output-on-failure --parallel $$(nproc)
	FOVEA_BUILD="$(BUILD)" $(PYTHON) -m pytest --quiet --numprocesses auto --maxprocesses 8 $(ARGS)

bench: all
	@scripts/install-packages test
	@$(call python_needs,test.txt)
	@$(call python_needs,bench.txt --no-deps)
	FOVEA_BUILD="$(BUILD)" $(PYTHON) bench/suite.py $(ARGS)

bundle: test-programs
	@scripts/install-packages bundle
	@scripts/bundle "$(BUILD)" "$(BUNDLE)"

lint: configure-tests
	@scripts/install-packages lint
	@$(call python_needs,test.txt)
	@$(call python_needs,lint.txt)
	@PYTHON="$(PYTHON)" scripts/lint "$(BUILD)"

format:
	@scripts/install-packages lint
	@$(call python_needs,lint.txt)
	git ls-files -z '*.[ch]' '*.cu' '*.cuh' '*.cpp' | xargs -0 clang-format -i
	$(PYTHON) -m ruff format

clean:
	rm -rf build build-*
