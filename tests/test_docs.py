"""Each page's commands and Python run from top to bottom, on small stand-ins for the user's data.

A command that cannot run here as written must still parse, and the nearest thing to it runs.
"""

import dataclasses
import inspect
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import neurogate
from neurogate.cli import make_app
from neurogate.verbs.build import Build, build
from tests import doc_inputs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
COMMANDS = make_app().commands

# Why a line does not run as written: its pattern, and what runs in its place.
NOT_AS_WRITTEN = {
    "it installs the package, as CI does before any test": (r"^python3 -m venv.*", ""),
    "it needs outside data, and takes minutes": (r"^python -m benchmarks.*", ""),
    "it is a synopsis": (r".* NET\.ng\b.*", ""),
    "it takes a while to compile and to train": (
        r"^neurogate (train .*--model|\w+ words\.ng).*",
        "",
    ),
    "it needs a board": (r"--on board", "--on golden"),
    "it needs a wired board, or compiles one as tests/sim/test_wired.py does": (
        r"^neurogate (record|verify .*--io) .*",
        "",
    ),
    "it needs a library of cells": (r"^neurogate build (\S+) --liberty.*", r"neurogate info \1"),
    "place and route is slow, so only the tutorial's first build has it; others must fit": (
        r"^neurogate build (?!wine.ng --board icebreaker --lanes 2)(.*?)( --program)? -o .*",
        r"neurogate info \1",
    ),
    "the best design's name depends on the data": (r"sweep/best/\S+", "net.ng"),
    "a whole sweep is slow, so it gets one size and width": (
        r"^neurogate explore .*",
        lambda line: f"{line[0]} --jobs 1 --bits 4{' --hidden 2' * ('.onnx' not in line[0])}",
    ),
}


def blocks(page):
    return [block for block in BLOCK.findall(page.read_text("utf-8")) if block[0] != "text"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def shell_lines(language, code):
    return code.splitlines() if language in ("", "sh", "console") else []


def runnable(line):
    line = re.sub(r" \[.*?\]| +#.*", "", line)
    for pattern, stand_in in NOT_AS_WRITTEN.values():
        line = re.sub(pattern, stand_in, line)
    return line


def planned_build(design, *arguments, **options):
    """`design.build` with no place and route: the call must be valid, and the design must fit."""
    given = inspect.signature(build).bind(design, *arguments, **options).arguments
    assert design.info(**given["hardware"])["fits"]
    return SimpleNamespace(**{field.name: None for field in dataclasses.fields(Build)})


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    doc_inputs.write_files(folder)
    return folder


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(cli, users_files, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    variables = doc_inputs.variables(page.stem)
    for language, code in blocks(page):
        lines = list(filter(None, map(runnable, shell_lines(language, code))))
        if language == "python":
            with monkeypatch.context() as patch:
                patch.setattr(neurogate.Design, "build", planned_build)
                exec(compile(code, page.name, "exec"), variables)
        elif language == "toml" and "[source." in code:
            Path("wiring.toml").write_text(code, "utf-8")  # the page's commands use it
        elif language == "c":
            Path("main.c").write_text(code, "utf-8")
            lines = ["gcc -std=c99 -Wall -Werror -fsyntax-only main.c"]
        elif language == "toml":
            Path("net.toml").write_text(code, "utf-8")
            described = "[[layer]]" in code or "[system]" in code
            reader = "import -o described.ng" if described else "boards"
            lines = [f"neurogate {reader} net.toml"]
        else:
            assert shell_lines(language, code), f"nothing runs a block of {language}"
        for line in lines:
            if line.startswith("neurogate "):
                done = cli(*shlex.split(line)[1:])
                assert done.status == 0, f"{line}\n{done.err}"
            elif "iverilog" in line and not shutil.which("iverilog"):
                pytest.skip("Icarus Verilog is absent")
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_as_written_and_options_and_links_exist(page):
    text = page.read_text("utf-8")
    for line in (line for block in blocks(page) for line in shell_lines(*block)):
        if line.startswith("neurogate "):
            _, name, *arguments = shlex.split(re.sub(r"[][]", "", line), comments=True)
            COMMANDS[name].make_context(name, arguments)
    for module, rest in re.findall(r"python -m benchmarks\.(\w+)([^`\n]*)", text):
        files = (ROOT / "benchmarks" / f"{name}.py" for name in (module, "common"))
        source = "".join(file.read_text("utf-8") for file in files)
        assert set(OPTION.findall(rest)) <= set(OPTION.findall(source))
    known = {
        option
        for one in COMMANDS.values()
        for given in one.params
        for option in given.opts + given.secondary_opts
    }
    for benchmark in (ROOT / "benchmarks").glob("*.py"):
        known.update(OPTION.findall(benchmark.read_text("utf-8")))
    prose = BLOCK.sub("", text)
    for span in re.findall(rf"`((?:--|neurogate |(?:{'|'.join(COMMANDS)}) )[^`]*)`", prose):
        assert set(OPTION.findall(span)) <= known | {"--help", "--version"}, span
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        target = page.parent / link if link else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def test_each_excuse_is_still_needed():
    lines = [line for page in PAGES for block in blocks(page) for line in shell_lines(*block)]
    for reason, (pattern, _) in NOT_AS_WRITTEN.items():
        assert any(re.search(pattern, line) for line in lines), reason


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
