"""Normal forms of headers and category values, which vary between exports in case and punctuation."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """`name` in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


@lru_cache(maxsize=4096)
def normalize_words(name: str) -> str:
    """The words of `name` in lower case, separated by single spaces. camelCase is split."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+|%", spaced)).casefold()


def has_word(name: str, pattern: str) -> bool:
    """Whether the regular expression `pattern` matches whole words of `name`."""
    return bool(re.search(rf"(?<!\S)(?:{pattern})(?!\S)", normalize_words(name)))
