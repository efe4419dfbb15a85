"""Breaks the fixes one line at a time, and counts how many of those breakages the tests notice."""
