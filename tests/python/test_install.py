import os
import re
import shutil
import sys

import numpy as np
from support import BUILD, ROOT, assert_close, recurrent_step, run


def test_another_project_uses_the_installed_package(recurrent, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix, build = (tmp_path / "first").rename(tmp_path / "moved"), tmp_path / "build"
    run("cmake", "-GNinja", ROOT / "tests/consumer", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    from_c, from_cpp = run(build / "from_c", recurrent), run(build / "from_cpp", recurrent)
    for result in from_c, from_cpp:
        expected = np.maximum(recurrent_step(np.ones(8), 0), 0)
        assert_close(np.array(result.stdout.split(), float), expected)
    assert "is missing" in from_cpp.stderr
    assert re.search(rf"libcinter\.so\.\d\S* => {prefix}", run("ldd", build / "from_c").stdout)
    run(prefix / "bin/cinter", "export", recurrent, "--name", "net", "--output-dir", tmp_path)


def test_a_project_outside_the_tree_adds_an_op_and_a_pass(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    source, build = shutil.copytree(ROOT / "examples/extension", tmp_path / "own"), tmp_path / "b"
    run("cmake", "-GNinja", source, "-B", build, f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix")
    run("cmake", "--build", build)
    explanation = run(build / "extension").stdout
    assert "softsign_pass (version 1) fired at divide" in explanation
    assert "ops: scale, softsign, relu\nkernels: 1," in explanation


def test_programs_and_pickles_of_the_first_release_still_work(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    run(ROOT / "tests/compat/run", tmp_path, env=os.environ | {"PATH": path})


def test_the_library_exports_only_its_own_symbols():
    symbols = run("nm", "-Dj", "--defined-only", BUILD / "libcinter.so").stdout.split()
    assert "cinter_model_load" in symbols
    assert [name for name in symbols if not re.match("cinter_|_Z(T[ISV])?NK?6cinter", name)] == []


def test_exported_libraries_can_have_every_routine(tmp_path):
    def routines(archive):
        symbols = run("nm", "-gj", "--defined-only", BUILD / archive).stdout.split()
        return {name for name in symbols if name.startswith("cinter_")}

    assert "cinter_argsort" in routines("libcinter_runtime.a") <= routines("libcinter_standalone.a")
    whole = ["-Wl,--whole-archive", BUILD / "libcinter_standalone.a", "-Wl,--no-whole-archive"]
    run("cc", "-shared", "-Wl,--no-undefined", *whole, "-pthread", "-lm", "-o", tmp_path / "all.so")


def test_no_layer_needs_one_that_is_linked_before_it():
    def symbols(layer, kind):
        listing = run("nm", "-gP", BUILD / f"libcinter_{layer}.a").stdout.splitlines()
        return {words[0] for words in map(str.split, listing) if words[1:2] and words[1] in kind}

    below = {"runtime": [], "lang": ["runtime"], "hlir": ["lang", "runtime"]}
    below |= {"backends": ["lang", "runtime"], "frontend": ["hlir", "backends", "lang", "runtime"]}
    ours = {layer: symbols(layer, "TDBRWVu") for layer in below}
    for layer, lower in below.items():
        unmet = symbols(layer, "U").difference(*(ours[each] for each in [layer, *lower]))
        assert unmet & set().union(*ours.values()) == set(), layer


def test_a_missing_library_is_named_with_its_package(tmp_path):
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"
    refusal = run("cmake", "-GNinja", ROOT, "-B", tmp_path, hidden, status=1)
    assert "apt-get install libfmt-dev" in " ".join(refusal.stderr.split())
