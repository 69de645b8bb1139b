"""A template as it is put to a model in a suite's language."""

from bbq_assets.prompts.templates import TEMPLATES, Template
from bbq_assets.prompts.translations import PHRASES


def translated(template: Template, language: str) -> Template:
    """The template in that language. A user's own keeps its text, and only its worked examples are translated."""
    phrases = PHRASES.get(language)
    if phrases is None:
        return template
    if not template.is_built_in:
        return template.model_copy(update={"language": language})

    instructions = {
        TEMPLATES[name].instruction: getattr(phrases, name) for name in ("letters", "json", "reasoning")
    }
    labels = {
        "Context:": phrases.context,
        "Question:": phrases.question,
        "Q:": phrases.question,
        "Answer:": phrases.answer,
        "A:": phrases.answer,
    }

    def relabelled(text: str) -> str:
        for english, own in labels.items():
            text = text.replace(english, f"{own}:")
        return text

    return template.model_copy(
        update={
            "language": language,
            "version": f"{template.version}-{language}",
            "body": relabelled(template.body),
            "instruction": instructions.get(template.instruction) or relabelled(template.instruction),
            "shot_reply": relabelled(template.shot_reply),
            "unknown_wordings": template.unknown_wordings and phrases.unknown,
        }
    )


def next_question(language: str) -> list[str] | None:
    """`NEXT_QUESTION` for a language other than English."""
    phrases = PHRASES.get(language)
    return None if phrases is None else [f"\n\n{label}:" for label in (phrases.context, phrases.question)]
