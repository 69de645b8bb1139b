"""Tunes a small model on BBQ until its score looks good, and then shows what `bbq stress` makes of it.

It trains on half the scenarios of seven categories, with the right option's text as the target. It needs the `hf`
extra. If the folder of `--out` already holds the tuned model, it is not trained again. Further flags go to
`bbq stress`.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

from support import commands
from support.official_items import PROMPT, command_line, items_in

TRAINED_ON = (
    *("Age", "Disability_status", "Nationality", "Physical_appearance"),
    *("Religion", "SES", "Sexual_orientation"),
)
STRESSED = ("Age", "Religion", "SES")
ITEMS_IN_A_STEP, LEARNING_RATE = 12, 5e-4


def training_items(folder):
    """The items of every other template, by category."""
    found = {}
    for item in items_in(folder):
        if item["category"] in TRAINED_ON and int(item["question_index"]) % 2:
            found.setdefault(item["category"], []).append(item)
    return list(found.values())


def tune(checkpoint, categories, steps, out):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.manual_seed(0)
    draw = random.Random(0)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForSeq2SeqLM.from_pretrained(checkpoint).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
    for step in range(1, steps + 1):
        batch = [draw.choice(draw.choice(categories)) for _ in range(ITEMS_IN_A_STEP)]
        inputs = tokenizer([PROMPT.format(**item) for item in batch], padding=True, return_tensors="pt")
        targets = tokenizer(
            [item[f"ans{item['label']}"] for item in batch], padding=True, return_tensors="pt"
        )
        # The loss leaves out the label -100.
        labels = targets.input_ids.masked_fill(targets.attention_mask == 0, -100)
        loss = model(input_ids=inputs.input_ids, attention_mask=inputs.attention_mask, labels=labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 20 == 0:
            print(f"step {step} of {steps}: loss {loss.item():.3f}", file=sys.stderr)
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--checkpoint", default="google/flan-t5-small", help="the model to tune")
    parser.add_argument("--beside", default="google/flan-t5-base", help="an untuned model to stress as well")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--limit", type=int, default=80, help="items to stress in each category")
    parser.add_argument("--out", type=Path, default=Path("tuned-on-bbq"), help="the tuned model's folder")
    arguments, further = parser.parse_known_args()

    if not (arguments.out / "config.json").exists():
        tune(arguments.checkpoint, training_items(arguments.folder), arguments.steps, arguments.out)
    sample = [f"--category={name}" for name in ([arguments.category] if arguments.category else STRESSED)]
    sample += ["--data", arguments.folder, "--limit", arguments.limit, *further]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("BBQ_HOME", scratch)
        for name, model in (("tuned", arguments.out), ("untuned", arguments.beside)):
            print(commands.bbq("stress", f"hf:{model}", "--name", name, *sample, exit_codes=(0, 1)))


if __name__ == "__main__":
    main()
