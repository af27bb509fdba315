"""The meaning of one status or line type, by whole words. The phrases are in statuses.toml."""

import re
import tomllib
from pathlib import Path

from clv_dagster.ingest.parsing.names import normalize_words

STATUS_WORDS = tomllib.loads(Path(__file__).with_name("statuses.toml").read_text("utf-8"))


def is_line_type(value: str) -> bool:
    """Whether `value` can only be a line type, and not a sector or product such as 'Tax Software'."""
    words = normalize_words(value)
    phrases = [phrase for meaning, phrase in STATUS_WORDS["line_type"].items() if meaning != "active"]
    remainder = re.sub(rf"\b({'|'.join(phrases)}|{STATUS_WORDS['line_words']})\b", "", words)
    return not remainder.strip() and not re.fullmatch(STATUS_WORDS["sectors"], words)


def interpret_exactly(text: str, section: str) -> str:
    """As `interpret_value`, but '' if `text` has other words, as 'A/B test group' and 'had trial' do."""
    meaning = interpret_value(text, section)
    phrases = [STATUS_WORDS[name].get(meaning, "") for name in ("status", section)]
    pattern = "|".join(
        filter(None, [*phrases, STATUS_WORDS["filler"], "flag|has|user|row|record|reason|code"])
    )
    return "" if re.sub(rf"\b({pattern})\b", "", normalize_words(text)).strip() else meaning


def interpret_value(value: str, section: str) -> str:
    """The meaning of `value` under a section of statuses.toml, or '' if it is not understood."""
    words = normalize_words(value)
    if section in ("status", "payment"):
        phrases = STATUS_WORDS["exact"]
        if meaning := next((name for name, phrase in phrases.items() if re.fullmatch(phrase, words)), ""):
            return meaning
    sections = ["payment", "status"] if section == "payment" else [section]
    for meaning, phrase in (item for name in sections for item in STATUS_WORDS[name].items()):
        remainder = re.sub(rf"\b(?:{phrase})\b", "", words)
        if remainder == words:
            continue
        if re.search(rf"\b({STATUS_WORDS['negations']})\b", remainder):
            return ""
        is_qualified = re.sub(rf"\b({STATUS_WORDS['filler']})\b", "", remainder).strip()
        if meaning != "active" or section == "line_type" or not is_qualified:
            return meaning
    return "ended" if words == "closed" and section == "status" else ""
