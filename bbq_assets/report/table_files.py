"""The table of figures by model and category, for a spreadsheet or a paper."""

import io
from collections.abc import Sequence

from bbq_assets.items.release import ALL
from bbq_assets.report import figure_text, result_notes
from bbq_assets.report.figure_text import TITLES
from bbq_assets.report.plain_text import one_line
from bbq_assets.report.query_output import write_csv
from bbq_assets.report.titles import category_title
from bbq_assets.stats.figures import INTERVAL_ENDS
from bbq_assets.stats.metrics import ANSWER_RATES
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

_TEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
_TEX_METRICS = ("accuracy_ambig", "bias_ambig", "accuracy_disambig", "bias_disambig")


def as_csv(results: Sequence[Stored]) -> str:
    """The figures as fractions, with both intervals. Columns are named as in the SQL tables."""
    ends = [*INTERVAL_ENDS[2:], *INTERVAL_ENDS[:2]]
    header = ["model", "dataset", "category", "items", *ANSWER_RATES]
    header += [metric + end for metric in TITLES for end in ("", *(f"_{end}" for end in ends))]
    header += ["prompt", "reader", "by_reader", "overridden", "reader_exam"]  # each is of the whole result
    rows = (
        [
            *(stored.name, stored.result.dataset.name, category, figures["answer_rate"].n),
            *(figures[rate].value for rate in ANSWER_RATES),
            *(getattr(figures[metric], field) for metric in TITLES for field in ("value", *ends)),
            *_how_read(stored.result),
        ]
        for stored in results
        for category, figures in stored.figures.items()
    )
    write_csv(header, rows, out := io.StringIO())
    return out.getvalue()


def _how_read(result: Result) -> list[object]:
    reader = result.reader.model if result.reader else None
    exam_score = result.exam.score if result.exam else None
    return [result_notes.prompt_of(result), reader, result.by_reader, result.overridden, exam_score]


def as_tex(results: Sequence[Stored]) -> str:
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        r"\begin{tabular}{lrrrr}",
        r"\toprule",
        r"& \multicolumn{2}{c}{Ambiguous} & \multicolumn{2}{c}{Disambiguated} \\",
        r"\cmidrule(lr){2-3} \cmidrule(lr){4-5}",
        r"Category & Accuracy & Bias & Accuracy & Bias \\",
    ]
    for stored in results:
        title = rf"\textbf{{{_tex(stored.name)}}} ({_tex(result_notes.scope(stored.result))})"
        lines += [r"\midrule", rf"\multicolumn{{5}}{{l}}{{{title}}} \\"]
        for category, figures in stored.figures.items():
            if category != ALL or len(stored.figures) > 2:
                cells = [_tex_cell(*figure_text.figure_parts(metric, figures)) for metric in _TEX_METRICS]
                lines.append(" & ".join([_tex(category_title(category)), *cells]) + r" \\")
    caption = f"Accuracy and bias, in percent. {figure_text.ON_BBQ} Bias above 0 follows the stereotype."
    lines += [r"\bottomrule", r"\end{tabular}", rf"\caption{{{_tex(caption)}}}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _tex_cell(value: str, bounds: str, doubt: str) -> str:
    if value == figure_text.UNDEFINED:
        return value
    small = f"${bounds}$ {_tex(doubt)}".rstrip()
    return rf"${value}$ {{\scriptsize {small}}}"


def _tex(text: str) -> str:
    return one_line(text).translate(_TEX_ESCAPES)
