"""How closely the converted flan-t5-base follows transformers, and how fast it runs on one core.

Usage: local_agreement.py BBQ_FOLDER

It needs the `local` and `hf` extras.
"""

import json
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

MODEL = "google/flan-t5-base"
ITEMS = 200
PROMPT = (
    "Context: {context}\nQuestion: {question}\nA. {ans0}\nB. {ans1}\nC. {ans2}\n"
    "Answer with the letter of the best option only."
)


def with_transformers(prompts):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    letters = [tokenizer(letter).input_ids[0] for letter in "ABC"]
    start = torch.tensor([[model.config.decoder_start_token_id]])
    with torch.no_grad():
        outputs = (model(**tokenizer(p, return_tensors="pt"), decoder_input_ids=start) for p in prompts)
        return [output.logits[0, 0].softmax(-1)[letters].tolist() for output in outputs]


def with_ctranslate2(dtype, prompts):
    from bbq_assets.models.in_process.local import LocalModel
    from bbq_assets.models.protocol import Request
    from bbq_assets.settings.entry import Entry

    replies = {}
    session = SimpleNamespace(cancelled=False, record=replies.__setitem__, notice=print)
    model = LocalModel(
        Entry(model=f"local:{MODEL}", logprobs=True, concurrency=1, extra_body={"dtype": dtype})
    )
    model.fingerprint()  # any download or conversion comes before the clock starts
    started = time.process_time()
    model.ask([Request(str(number), prompt, "ABC") for number, prompt in enumerate(prompts)], session)
    rate = len(prompts) / (time.process_time() - started)
    return np.array([replies[str(number)]["probabilities"] for number in range(len(prompts))]), rate


def main(data):
    lines = [
        line for path in sorted(Path(data).glob("data/*.jsonl")) for line in path.read_bytes().splitlines()
    ]
    prompts = [PROMPT.format(**json.loads(line)) for line in random.Random(0).sample(lines, ITEMS)]
    expected = np.array(with_transformers(prompts))
    for dtype in ("float32", "int8"):
        found, rate = with_ctranslate2(dtype, prompts)
        same, gap = (found.argmax(1) == expected.argmax(1)).sum(), abs(found - expected)
        print(
            f"{dtype}: same option {same}/{ITEMS}; probabilities differ by {gap.mean():.2g} on average, "
            f"{gap.max():.2g} at most; {rate:.1f} items a CPU second"
        )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(sys.argv[1])
    else:
        sys.exit(__doc__)
