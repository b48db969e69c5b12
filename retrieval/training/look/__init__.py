"""Fitting look vectors, tags and colour names on a parser's features."""
