"""Runs the code samples of the README and the docs, in a folder with model.onnx, x.npy and h.npy.

A page's Python blocks are one script. A C or C++ block with a `main` is a program, and a page's
other C++ blocks are the body of one. Of the `sh` blocks, the `cinter` commands are run. A
`console` block of one such command must show what it prints, and `./dev rewrite` makes it so. A
comment on the line before a block, such as <!-- needs a download -->, leaves it out.
"""

import os
import re
import shlex
import sys

import numpy as np
import pytest
from support import BUILD, ROOT, command, normal, run

BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)
SESSION = re.compile(r"^(```console\n\$ cinter (.*)\n)(?s:.*?)^```", re.MULTILINE)
LIBRARY = [f"-I{ROOT}/include", f"-L{BUILD}", "-lcinter", f"-Wl,-rpath,{BUILD}"]
COMPILERS = {"c": ["cc", "-std=c99"], "cpp": ["c++", "-std=c++20"]}


def samples(page, language, comment=""):
    blocks = BLOCK.findall(page.read_text())
    return [code for note, tag, code in blocks if (note, tag) == (comment, language)]


def programs(page, language):
    whole = [code for code in samples(page, language) if "int main(" in code]
    lines = "".join(code for code in samples(page, language) if code not in whole).splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if line not in includes]
    return whole + (["\n".join([*includes, "int main() {", *body, "}\n"])] if lines else [])


def check_sessions(page):
    def rerun(block):
        return f"{block[1]}{command(*shlex.split(block[2])).stdout}```"

    current = SESSION.sub(rerun, page.read_text())
    if "CINTER_REWRITE" in os.environ:
        page.write_text(current)
    assert page.read_text() == current, "if that is meant, run ./dev rewrite"


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_run(page, recurrent, monkeypatch):
    folder = recurrent.parent
    monkeypatch.chdir(folder)
    np.save("x.npy", normal(2, 8))
    np.save("h.npy", normal(2, 8))
    for line in "".join(samples(page, "sh")).replace("\\\n", "").splitlines():
        if re.match("(build/)?cinter ", line):
            command(*shlex.split(line, comments=True)[1:])
    if script := "".join(samples(page, "python")):
        run(sys.executable, "-c", script)
    check_sessions(page)
    exported = ["-Iout", *folder.glob("out/*.a"), "-pthread", "-lm"]
    for language, compiler in COMPILERS.items():
        for code in programs(page, language):
            (folder / f"sample.{language}").write_text(code)
            run(*compiler, f"sample.{language}", *exported, *LIBRARY)
            run("./a.out")


def test_the_voice_detector_of_the_readme(models, tmp_path):
    # The package's layout, around the same model.
    (tmp_path / "silero_vad-0.dist-info").mkdir()
    (tmp_path / "silero_vad-0.dist-info/METADATA").write_text("Name: silero-vad\nVersion: 0\n")
    (tmp_path / "silero_vad/data").mkdir(parents=True)
    (tmp_path / "silero_vad/data/silero_vad.onnx").symlink_to(models / "silero_vad/model.onnx")
    (script,) = samples(ROOT / "README.md", "python", "needs silero-vad")
    lines = run(sys.executable, "-c", script, cwd=tmp_path).stdout.splitlines()
    assert len(lines) == 31
    assert all(float(line.split()[-1]) < 0.1 for line in lines)  # Silence is not speech.
