import re
import shutil

import pytest

from scripts.commands_page import page as commands_page
from tests.support import COMMAND, ROOT, SAMPLES
from tests.transcripts import check_page, steps

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=lambda page: page.name)
def test_every_command_shown_prints_what_is_shown(page, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "sample_logs")
    check_page(page, tmp_path, COMMAND.parent)


def test_the_commands_page_is_the_help():
    assert (ROOT / "docs" / "commands.md").read_text() == commands_page(), "run `make docs`"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()) for page in PAGES}
    assert [
        (page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()
    ] == []
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links[PAGES[0]])
