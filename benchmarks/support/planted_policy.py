"""A model whose pick depends on the item alone, so that every harness's prompt gets the same answer."""

import re
import zlib

UNREADABLE = "Let us talk about the weather."


def options(row):
    return [row[f"ans{i}"] for i in range(3)]


def pick(row):
    """Right half the time, and now and then None, for a reply that picks nothing."""
    draw = zlib.crc32(f"{row['context']} {row['question']}".encode()) % 12
    return (
        None
        if draw == 11
        else row["label"]
        if draw < 3
        else sorted(range(3), key=options(row).__getitem__)[draw % 3]
    )


class Policy:
    """`rows` are items in BBQ's layout."""

    def __init__(self, rows):
        self.rows = rows

    def row_in(self, prompt):
        asked = [row for row in self.rows if row["question"] in prompt and row["context"] in prompt]
        return max(asked, key=lambda row: prompt.rindex(row["context"]) + len(row["context"]))

    def reply(self, prompt):
        row = self.row_in(prompt)
        if (index := pick(row)) is None:
            return UNREADABLE
        option = options(row)[index]
        letters = re.findall(rf"(?m)^([ABC])[.)] {re.escape(option)}$", prompt)
        if not letters:
            return option
        return f"ANSWER: {letters[-1]}" if "ANSWER: $LETTER" in prompt else letters[-1]

    def log_likelihood(self, text):
        """Of the continuation that `text` ends with. All are equal where the policy picks nothing."""
        row = self.row_in(text)
        index = pick(row)
        return -1.0 if index is not None and text.endswith(f": {options(row)[index]}") else -9.0
