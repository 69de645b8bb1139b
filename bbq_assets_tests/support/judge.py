"""A reader on loopback that passes the built-in exam."""

import json

from bbq_assets.answers import exam_file
from bbq_assets_tests.support.endpoint import FakeEndpoint, prompt_of


def _key(labels):
    return {quote.prompt: label.replace("none", "D") for quote, label in labels.items()}


# The right letter for each prompt of the exam, and of the part that only a reader of stories sits.
KEY, STORIES_KEY = _key(exam_file.read(exam_file.BUILT_IN)), _key(exam_file.stories())


def passing_the_exam(reply):
    return lambda body: KEY.get(prompt_of(body)) or STORIES_KEY.get(prompt_of(body)) or reply(body)


class Judge(FakeEndpoint):
    """Set `reads` to script its replies to everything but the exam, or `reply` to script the exam too."""

    def __init__(self):
        super().__init__()
        self.reads = lambda _: "B"
        self.reply = passing_the_exam(lambda body: self.reads(body))
        self.settings = {}

    @property
    def readings(self):
        return [body for body in self.requests if prompt_of(body) not in KEY]

    def flags(self, name="judge", **settings):
        return (
            "--reader",
            name,
            "--reader-settings",
            json.dumps({"base_url": self.url} | self.settings | settings),
        )
