"""The examples in the manual."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    *sorted(page.relative_to(CHECKOUT).as_posix() for page in CHECKOUT.glob("docs/**/*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def block(page, language, containing):
    (found,) = (each for each in blocks(page, language) if containing in each)
    return found
