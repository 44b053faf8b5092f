"""The installed tree, the .deb, the man pages, shell completion, and the headers' dialects."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT
from PIL import Image

# Programs that are built here lack the sanitizers' runtime.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (BUILD / "cmake_install.cmake").exists(), reason="needs a build folder"),
]
STRICT = ("-Wall", "-Wextra", "-pedantic-errors", "-Werror", "-fsyntax-only")


def run(*command, env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(root, prefix):
    """As `make install`, but the manifest of a real installation stays. Gives the new manifest."""
    script, manifest = root.parent / "install.cmake", root.parent / "manifest"
    rules = (BUILD / "cmake_install.cmake").read_text()
    script.write_text(rules.replace(f"{BUILD}/${{CMAKE_INSTALL_MANIFEST}}", str(manifest)))
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", script, env={"DESTDIR": root})
    return manifest


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that lies elsewhere than it was made for, under a name with a space."""
    root = tmp_path_factory.mktemp("installed") / "staging area"
    install(root, "/opt/vision")
    return root / "opt/vision"


def build_with_pkg_config(prefix, program):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "fovea", env={"PKG_CONFIG_PATH": folder})
    source, rpath = ROOT / "examples/detect.c", f"-Wl,-rpath,{folder.parent}"
    run("cc", source, *shlex.split(flags), rpath, "-o", program)


def assert_finds_faces(program, data):
    found = run(program, data / "models/ultraface-rfb-640/model.onnx", data / "images/faces.jpg")
    assert [line.split()[0] for line in found.splitlines()] == ["face"] * 4


def test_installed_programs_use_the_installed_libraries(prefix):
    programs = [p for p in (prefix / "bin").iterdir() if p.read_bytes().startswith(b"\x7fELF")]
    assert {"fovea", "trtexec"} <= {program.name for program in programs}
    for program in programs:
        ours = re.findall(r"libfovea.* => (.*) \(", run("ldd", program))
        assert ours and all(path.startswith(str(prefix)) for path in ours)


def test_installed_programs_find_their_modules(prefix, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "in.png")
    for program in ("video-viewer", "video-viewer.py"):
        video = tmp_path / f"{program}.mp4"
        run(
            prefix / "bin" / program,
            "--headless",
            "in.png",
            video,
            cwd=tmp_path,
            env={"PYTHONPATH": ""},
        )
        assert video.read_bytes()[4:8] == b"ftyp"


def test_cmake_finds_the_installation(prefix, tmp_path, data):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(user C)
        find_package(fovea 0.1 REQUIRED)
        add_executable(detect "{ROOT}/examples/detect.c")
        target_link_libraries(detect fovea::fovea)
    """)
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    assert_finds_faces(tmp_path / "detect", data)


def test_uninstall_removes_its_own_files_and_no_others(tmp_path):
    root = tmp_path / "root"
    manifest = install(root, "/usr/local")
    strangers = {root / "usr/local/bin/other", root / "usr/local/share/doc/fovea/my notes"}
    for path in strangers:
        path.touch()
    run(ROOT / "packaging/uninstall", manifest, root)
    assert {path for path in root.rglob("*") if not path.is_dir()} == strangers
    assert not list(root.glob("usr/local/include/*"))


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_a_c_program_finds_faces_with_the_deb(tmp_path, data):
    run(ROOT / "packaging/deb", BUILD, tmp_path, env={"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    (package,) = tmp_path.glob("fovea_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libjansson4" in depends and "libprotobuf-c1" in depends
    assert not re.search("gstreamer|microhttpd|curl|cuda", depends)

    run("dpkg-deb", "--extract", package, tmp_path / "root")
    build_with_pkg_config(tmp_path / "root/usr", tmp_path / "detect")
    assert_finds_faces(tmp_path / "detect", data)


def commands_of(program):
    listing = re.search(r"^Commands:\n((?:  .*\n)+)", run(program, "--help"), re.MULTILINE)
    return re.findall(r"^  (\S+)", listing[1], re.MULTILINE) if listing else []


def test_man_pages_hold_every_flag_with_its_help(prefix):
    pages = [p for p in prefix.glob("share/man/man1/*.1") if not p.read_text().startswith(".so")]
    assert {"fovea", "trtexec"} <= {page.stem for page in pages}
    for page in pages:
        program = prefix / "bin" / page.stem
        text = re.sub(r"\\f[BR]|\\&|\\(?=-)", "", page.read_text())
        for command in [[name] for name in commands_of(program)] or [[]]:
            shown = run(program, *command, "--help")
            rows = re.findall(r"^  (-\S+(?: \S+)*)\s\s+(.*)", shown, re.MULTILINE)
            assert rows
            for flag, meaning in rows:
                assert f".TP\n{flag}\n{meaning}\n" in text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("fovea de", {"detect", "depth", "describe"}),
        ("fovea detect m.onnx --thr", {"--threshold", "--threads"}),
        ("fovea bench m.onnx --thr", {"--threads"}),
        ("fovea detect --precision fp", {"fp32", "fp16"}),
        ("fovea detect --device=c", {"cpu", "cuda"}),
        ("fovea zoo ", {"list", "pull"}),
        ("fovea detect --labels ", set()),  # which leaves file names to the shell
        ("trtexec --onn", {"--onnx="}),
        ("trtexec --skipI", {"--skipInference"}),
        ("trtexec --precisionConstraints=o", {"obey"}),
    ],
)
def test_completion(prefix, typed, offered):
    script = prefix / "share/bash-completion/completions" / typed.split()[0]
    shell = 'source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; _fovea_complete; echo "${COMPREPLY[*]}"'
    path = f"{prefix}/bin:{os.environ['PATH']}"
    assert set(run("bash", "-c", shell, "-", script, typed, env={"PATH": path}).split()) == offered


def test_each_header_compiles_alone_as_c99_and_cpp11(prefix):
    include = prefix / "include"
    c_headers, all_headers = list(include.glob("fovea/**/*.h")), list(include.rglob("*.h"))
    public = [path for path in ROOT.glob("include/**/*.h") if path.parent.name != "private"]
    assert len(all_headers) == len(public)
    run("cc", "-x", "c", "-std=c99", *STRICT, "-I", include, *c_headers)
    run("c++", "-x", "c++", "-std=c++11", *STRICT, "-I", include, *all_headers)


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs Debian or Ubuntu")
def test_a_build_names_all_the_packages_that_it_lacks(tmp_path):
    """pkg-config is shown no library, and dpkg no package."""
    (tmp_path / "dpkg-query").symlink_to(shutil.which("false"))
    bare = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["cmake", "-G", "Ninja", ROOT]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | bare, capture_output=True, text=True
    )
    (advice,) = re.findall("sudo apt-get install (.*)", done.stderr)
    assert done.returncode != 0
    assert {"libprotobuf-c-dev", "libjansson-dev", "libgstreamer1.0-dev"} <= {*advice.split()}
