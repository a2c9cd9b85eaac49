"""`sh` and `python` blocks of some pages are run; everywhere, commands and links are checked."""

import re
import shlex
from pathlib import Path

import pytest

from neurogate.cli import make_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize("name", ["tutorial", "components", "learning"])
def test_a_page_runs_from_top_to_bottom(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall((ROOT / "docs" / f"{name}.md").read_text())
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(compile(code, name, "exec"), {})
        for line in code.splitlines() if language == "sh" else ():
            done = cli(*shlex.split(line)[1:])
            assert done.status == 0, f"{line}\n{done.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    text, commands = page.read_text(), make_app().commands
    for _, code in BLOCK.findall(text):
        for name, rest in re.findall(r"^(?:\$ )?neurogate (\w+)([^#\n]*)", code, re.M):
            known = {option for parameter in commands[name].params for option in parameter.opts}
            assert set(re.findall(r"(?<= )--?[a-z][\w-]*", rest)) <= known | {"--help"}
    for link in re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / link).exists()
    for module in re.findall(r"python -m (benchmarks\.\w+)", text):
        assert (ROOT / f"{module.replace('.', '/')}.py").exists()


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
