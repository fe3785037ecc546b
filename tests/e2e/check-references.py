"""check-references.py ROOT: prints each reference in ROOT's Markdown pages that leads nowhere.

A reference is a relative link, with or without an anchor, or a path in backquotes that begins with
one of ROOT's source folders. The path may be a glob. Code blocks are not checked.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def faults(root: Path, page: Path) -> Iterator[str]:
    text = prose(page)
    for link in re.findall(r"\]\(([^):]+)\)", text):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists():
            yield f"no such file: {link}"
        elif anchor and anchor not in anchors(target):
            yield f"no such heading: {link}"
    for path, folder in re.findall(r"`(([\w.]+)/[\w./*-]*)[` ]", text):
        is_source = folder not in (".", "..", "build") and (root / folder).is_dir()
        if is_source and not any(root.glob(path.rstrip("/"))):
            yield f"no such path: {path}"


def main() -> None:
    root = Path(sys.argv[1])
    pages = [*root.glob("*.md"), *root.glob("docs/**/*.md")]
    found = [f"{page.relative_to(root)}: {fault}" for page in sorted(pages) for fault in faults(root, page)]
    print(*found, sep="\n")
    sys.exit(1 if found or not pages else 0)


if __name__ == "__main__":
    main()
