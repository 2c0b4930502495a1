"""A file's name is a label. It is never joined to a path."""

import re
import unicodedata

from innkeep_sdk import Problem

LONGEST_NAME = 120
# Separators, controls, and the marks that make "gpj.exe" read as "exe.jpg".
FORBIDDEN = re.compile("[/\\\\\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if FORBIDDEN.search(name) or not name.strip(". "):
        raise Problem(
            "A name is not a path. Give a plain one such as notes.txt, without slashes or line breaks."
        )
    if len(name) > LONGEST_NAME:
        raise Problem(f"A name has at most {LONGEST_NAME} characters. Give a shorter one.")
    return name


def plain(name: str) -> str:
    return FORBIDDEN.sub("_", name)
