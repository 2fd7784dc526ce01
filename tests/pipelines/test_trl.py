"""The script with the real TRL, on a tiny model that the test makes. Nothing is downloaded."""

import os
import re
import runpy
import string
import subprocess
import sys

import pytest
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

import throwdown_env as td
from tests.manual import ROOT

SPECIAL_TOKENS = ["<end>", "<turn>", "<other>", "[THINK]", "[/THINK]"]
VOCABULARY = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *string.printable])}
TEMPLATE = (
    "{% for message in messages %}"
    "{% if '[THINK]' in message.content %}{{ raise_exception('a special token in a turn') }}{% endif %}"
    "{{ message.role[0] }}:{{ message.content }}<turn>{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def make_tokenizer():
    """It has no pad token, and a turn does not end in its `eos_token`."""
    letters = Tokenizer(models.WordLevel(VOCABULARY))
    letters.pre_tokenizer = pre_tokenizers.Split(Regex("[\\s\\S]"), "isolated")
    letters.decoder = decoders.Fuse()
    letters.add_special_tokens(SPECIAL_TOKENS)
    return PreTrainedTokenizerFast(
        tokenizer_object=letters,
        eos_token="<end>",
        chat_template=TEMPLATE,
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
    )


def make_model():
    """It declares one more token that ends a reply."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    ends = [VOCABULARY["<end>"], VOCABULARY["<other>"]]
    return LlamaForCausalLM(LlamaConfig(vocab_size=len(VOCABULARY), eos_token_id=ends, **sizes))


def model_that_says(replies, tokenizer):
    """In each call of `generate`, row i spells `replies[i]`, and then rambles on."""
    model = make_model()
    scripts = [tokenizer.encode(reply) for reply in replies]
    n_said = 0

    def say(module, arguments, keywords, output):
        nonlocal n_said
        is_prompt = keywords["input_ids"].shape[1] > 1
        n_said = 0 if is_prompt else n_said + 1
        for row, script in enumerate(scripts):
            token = script[n_said] if n_said < len(script) else VOCABULARY["7"]
            output.logits[row, -1, token] = 1000

    model.register_forward_hook(say, with_kwargs=True)
    return model


@pytest.mark.parametrize(
    ("form", "is_valid"),
    [
        ("{best}<end>", True),
        ("{best}<turn>", True),
        ("{best}<other>", True),
        ("[THINK]1 or 2[/THINK]{best}<turn>", True),
        ("{best} and it goes on for too long", False),
    ],
)
def test_a_perfect_model_has_no_regret_whichever_token_ends_its_replies(form, is_valid):
    test_line = runpy.run_path(str(ROOT / "train/trl_grpo.py"))["test_line"]
    rows = td.text_positions("pairing-open:n_pieces=3", 4)
    tokenizer = make_tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    model = model_that_says([form.format(best=row["best"]) for row in rows], tokenizer)
    _, regret, *_, invalid = test_line("perfect", model, tokenizer, rows, max_tokens=12).split()
    assert (regret == "0.000", invalid) == (is_valid, "0%" if is_valid else "100%")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("[THINK]1[/THINK][2]<other>", "[THINK]1[/THINK][2]"),
        ("Take 2.<end>", "Take 2."),  # It ends with the last token that is allowed.
        ("Take 2, or<end>", None),
    ],
)
def test_the_local_example_returns_only_a_reply_that_ended_by_itself(reply, expected, monkeypatch):
    ask_local = runpy.run_path(str(ROOT / "agents/my_language_model.py"))["ask_local"]
    tokenizer = make_tokenizer()
    monkeypatch.setitem(ask_local.__globals__, "_model", lambda: (tokenizer, model_that_says([reply], tokenizer)))
    monkeypatch.setenv("MAX_TOKENS", "8")
    turns = [("user", "Play."), ("assistant", "[THINK]1[/THINK][3]"), ("user", "Again.")]
    assert ask_local([{"role": role, "content": content} for role, content in turns]) == expected


def test_the_script_trains_and_reports(tmp_path):
    torch.manual_seed(0)
    make_tokenizer().save_pretrained(tmp_path)
    make_model().save_pretrained(tmp_path)
    words = [
        "--model",
        tmp_path,
        "--supervised-rows",
        "16",
        "--steps",
        "2",
        "--test-rows",
        "20",
        "--out",
        tmp_path / "out",
    ]
    variables = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [sys.executable, ROOT / "train/trl_grpo.py", *words], env=variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    lines = dict(re.findall(r"^(\w.*?) +(\d\.\d+) ± ", done.stdout, re.MULTILINE))
    assert list(lines) == ["before", "after the supervised start", "after GRPO", "a random legal move"]
    assert float(lines["before"]) > float(lines["a random legal move"]) + 1
    assert "rewards/text_reward/mean" in done.stdout
    assert (tmp_path / "out/config.json").exists()
