"""A small instruction-tuned model on the 2 × 4 board without recall. It downloads it, with `transformers`."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

import throwdown_env as td
from benchmarks import machine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GAME = "memory-solo-no-recall:n_rows=2,stall_limit=2"
GAMES, MAX_NEW_TOKENS = 4, 24


class Model:
    """Greedy decoding. Each conversation's keys and values are kept, which changes only the speed."""

    name = MODEL

    def __init__(self) -> None:
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self._model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        self._caches: dict[str, Any] = {}

    def __call__(self, messages: list[dict[str, str]]) -> str | None:
        inputs = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        cache, length = (
            self._caches.pop(json.dumps(messages[:-2]), None) or transformers.DynamicCache(),
            inputs["input_ids"].shape[1],
        )
        tokens = self._model.generate(**inputs, past_key_values=cache, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
        cache.crop(length - tokens.shape[1])  # Drops the reply; the next prompt brings it back.
        self._caches[json.dumps(messages)] = cache
        is_cut_off = tokens.shape[1] - length >= MAX_NEW_TOKENS
        return None if is_cut_off else self._tokenizer.decode(tokens[0, length:], skip_special_tokens=True)


def _row(result: Any) -> dict[str, Any]:
    return {
        name: getattr(result, name) for name in ("games", "regret", "ci95", "mean_return", "stalled", "text_agents")
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "transcripts.jsonl"
        result = td.analyze(GAME, td.text_agent(Model(), transcripts=path), games=GAMES)
        transcript = json.loads(path.read_text().splitlines()[0])["messages"]
    print(result)
    rows = {MODEL: _row(result), **{name: _row(td.analyze(GAME, name, games=10_000)) for name in ("random", "optimal")}}
    results = {"machine": machine.describe("transformers"), "game": GAME, "max_new_tokens": MAX_NEW_TOKENS}
    machine.save(machine.RESULTS / "language_model.json", results | {"agents": rows, "transcript": transcript})


if __name__ == "__main__":
    main()
