"""These agents are language models: a local one through `transformers`, and a served one through the `openai` client.

Try it: throwdown analyze memory-solo-no-recall:n_rows=2,stall_limit=2 agents/my_language_model.py:local
The variable MODEL names the model, and TRANSCRIPTS a file. MAX_TOKENS limits a reply of `local`.
`served` also needs OPENAI_BASE_URL and OPENAI_API_KEY.

Both return `None` for a reply that did not end by itself: a move in it may be one that the model was only considering.
"""

import os
import sys
import time
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

import throwdown_env as td

if TYPE_CHECKING:  # Each agent needs only one of these libraries.
    import openai
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

Messages = list[dict[str, str]]
LONGEST_WAIT = 60  # seconds
ENDED_BY_ITSELF = ("stop", "eos", "eos_token", "stop_sequence", "end_turn")  # The first is OpenAI's word for it.


@cache
def _model() -> tuple["PreTrainedTokenizerBase", "PreTrainedModel"]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")
    return AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)


def _without_special_tokens(text: str, tokenizer: "PreTrainedTokenizerBase") -> str:
    tokens = tokenizer.encode(text, add_special_tokens=False)
    return tokenizer.decode(tokens, skip_special_tokens=True)


def ask_local(messages: Messages) -> str | None:
    """Return the local model's greedy reply, or `None` if the token limit cut it off."""
    tokenizer, model = _model()
    for message in messages:
        if message["role"] == "assistant":  # Some chat templates refuse special tokens in an earlier turn.
            message["content"] = _without_special_tokens(message["content"], tokenizer)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    limit = int(os.environ.get("MAX_TOKENS", "2048"))
    output = model.generate(**prompt, max_new_tokens=limit, do_sample=False)
    prompt_length = prompt["input_ids"].shape[1]
    *tokens, last_token = output[0, prompt_length:].tolist()
    end_tokens = np.atleast_1d(model.generation_config.eos_token_id)
    if last_token not in end_tokens:
        return None
    return tokenizer.decode(tokens)  # With the special tokens, since some models mark their reasoning with those.


@cache
def _client() -> "openai.OpenAI":
    import openai

    return openai.OpenAI(base_url=os.environ["OPENAI_BASE_URL"])  # Without it, the client would go to OpenAI's own.


def _choice_or_none(messages: Messages) -> "openai.types.chat.chat_completion.Choice | None":
    """Return the server's first choice, or `None` at a rate limit."""
    import openai

    try:
        response = _client().chat.completions.create(model=os.environ["MODEL"], messages=messages)
    except openai.RateLimitError as error:
        if error.code == "insufficient_quota":  # No wait mends that.
            raise
        return None
    if response.choices:
        return response.choices[0]
    fault = getattr(response, "error", None)  # A router sends its provider's error with the status 200.
    if isinstance(fault, dict) and str(fault.get("code")) == "429":
        return None
    raise RuntimeError(f"the server sent no reply: {fault or response}")


def ask_server(messages: Messages) -> str | None:
    """Return the served model's reply, or `None` if it did not end by itself. Wait out any rate limit."""
    wait = 1
    choice = _choice_or_none(messages)
    while choice is None:
        print(f"rate limit: waiting for {wait} s", file=sys.stderr)
        time.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT)
        choice = _choice_or_none(messages)
    if choice.finish_reason not in ENDED_BY_ITSELF:
        return None
    content = choice.message.content
    if isinstance(content, list):  # The other parts hold the reasoning.
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content


local = td.text_agent(ask_local, transcripts=os.environ.get("TRANSCRIPTS"))
served = td.text_agent(ask_server, concurrency=8, transcripts=os.environ.get("TRANSCRIPTS"))
