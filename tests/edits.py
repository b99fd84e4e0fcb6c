"""Problem files that differ from sound ones by a few edits. Each edit is (file, old text, new text)."""

from pathlib import Path


def under(section, line):
    return "p.toml", f"[{section}]\n", f"[{section}]\n{line}\n"


def write_edited(files, *edits):
    files = dict(files)
    for name, old, new in edits:
        assert old in files[name]
        files[name] = files[name].replace(old, new, 1)
    for name, text in files.items():
        Path(name).write_text(text, "utf-8")
