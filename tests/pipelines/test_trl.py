"""The script with the real TRL, on a tiny model that the test makes. Nothing is downloaded."""

import os
import re
import string
import subprocess
import sys

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from tests.manual import ROOT

TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}:{{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def test_the_script_trains_and_reports(tmp_path):
    letters = Tokenizer(
        models.WordLevel({each: index for index, each in enumerate(["<end>", "<pad>", *string.printable])})
    )
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.Split(Regex("[\\s\\S]"), "isolated"), decoders.Fuse()
    PreTrainedTokenizerFast(
        tokenizer_object=letters, eos_token="<end>", pad_token="<pad>", chat_template=TEMPLATE
    ).save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=102, eos_token_id=0, pad_token_id=1, **sizes)).save_pretrained(tmp_path)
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
