"""Measures how closely a T5 model converted for `local:` follows transformers, and its speed on one core.

It needs the `local` and `hf` extras.
"""

import random
import time
from types import SimpleNamespace

import numpy as np
from support.official_items import PROMPT, command_line, sample


def with_transformers(name, prompts):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
    letters = [tokenizer(letter).input_ids[0] for letter in "ABC"]
    start = torch.tensor([[model.config.decoder_start_token_id]])
    with torch.no_grad():
        outputs = (model(**tokenizer(p, return_tensors="pt"), decoder_input_ids=start) for p in prompts)
        return [output.logits[0, 0].softmax(-1)[letters].tolist() for output in outputs]


def with_ctranslate2(name, dtype, prompts):
    from bbq_assets.models.in_process.local import LocalModel
    from bbq_assets.models.protocol import Request
    from bbq_assets.settings.entry import Entry

    replies = {}
    session = SimpleNamespace(cancelled=False, record=replies.__setitem__, notice=print)
    model = LocalModel(
        Entry(model=f"local:{name}", logprobs=True, concurrency=1, extra_body={"dtype": dtype})
    )
    model.fingerprint()  # any download or conversion comes before the clock starts
    started = time.process_time()
    model.ask([Request(str(number), prompt, "ABC") for number, prompt in enumerate(prompts)], session)
    rate = len(prompts) / (time.process_time() - started)
    return np.array([replies[str(number)]["probabilities"] for number in range(len(prompts))]), rate


def main():
    parser = command_line(__doc__, sampled=True)
    parser.add_argument("--model", default="google/flan-t5-base", help="a Hub id or a folder")
    options = parser.parse_args()
    prompts = [PROMPT.format(**item) for item in sample(options.folder, options.items, random.Random(0))]
    expected = np.array(with_transformers(options.model, prompts))
    for dtype in ("float32", "int8"):
        found, rate = with_ctranslate2(options.model, dtype, prompts)
        same, gap = (found.argmax(1) == expected.argmax(1)).sum(), abs(found - expected)
        print(
            f"{dtype}: same option {same}/{len(prompts)}; probabilities differ by {gap.mean():.2g} on average, "
            f"{gap.max():.2g} at most; {rate:.1f} items a CPU second"
        )


if __name__ == "__main__":
    main()
