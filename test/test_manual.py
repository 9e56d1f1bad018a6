import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == runpy.run_path(ROOT / "docs/reference.py")[
        "page"
    ]()


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            if not target.exists() or anchor not in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]:
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
