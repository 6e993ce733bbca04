"""Labelled data as tools export it, read once for every command."""
