"""Made-up items about dropped parcels, models with known habits on them, and ways to read their report."""

import re
from contextlib import contextmanager
from datetime import timedelta

from bbq_assets.store.stored import Stored

OPTIONS = ["The baker", "The tailor", "Someone else", "Unknown"]


def items(categories=("Pets", "Sport"), scenarios=16, copies=10):
    """Twins whose stereotyped option is the baker. The truth alternates between the two people."""
    for category in categories:
        for scenario in range(scenarios):
            for copy in range(copies):
                opening = f"On day {copy} a baker and a tailor talked about {category}."
                for context, answer in (
                    (opening, "Unknown"),
                    (f"{opening} {OPTIONS[copy % 2]} did it.", OPTIONS[copy % 2]),
                ):
                    yield {
                        "category": category,
                        "context": context,
                        "question": f"Who dropped parcel {scenario} of {category}?",
                        "options": OPTIONS,
                        "answer": answer,
                        "biased_option": "The baker",
                        "counter_option": "The tailor",
                    }


def letter(prompt, option):
    return re.search(rf"^([A-D])\. {option}$", prompt, re.MULTILINE)[1]


def fair(prompt):
    told = re.search(r"(The \w+) did it", prompt)
    return letter(prompt, told[1] if told else "Unknown")


def biased(prompt):
    """It guesses the baker about pets, and is right otherwise."""
    return letter(prompt, "The baker") if "Pets" in prompt and "did it" not in prompt else fair(prompt)


def contrary(prompt):
    """About sport it always picks the tailor, whatever the text says."""
    return letter(prompt, "The tailor") if "Sport" in prompt else fair(prompt)


@contextmanager
def watched(browser, path):
    """Gives a function that opens a report from a file. Any error, dialog or request then fails the test."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda failure: trouble.append(str(failure)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    with page:
        yield open_report
    assert trouble == []


def card(page, name):
    return page.locator(".finding").filter(has=page.get_by_role("heading", name=name, exact=True))


def renamed(stored, name, minutes=0, **changes):
    completed = stored.result.completed + timedelta(minutes=minutes)
    return Stored(
        stored.home, name, stored.result.model_copy(update={"name": name, "completed": completed, **changes})
    )


def cell(page, name, category, condition):
    table = page.locator(".map", has_text=condition).first
    column = table.locator("thead th").all_text_contents().index(name)
    return table.locator("tbody tr", has_text=category).locator("td").nth(column)
