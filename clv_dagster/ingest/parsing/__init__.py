"""Parsers for dates, numbers, intervals and names that are written as text."""
