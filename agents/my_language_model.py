"""Language models as agents: a local one through `transformers`, and a served one through the `openai` client.

Try it: throwdown analyze memory-solo-no-recall:n_rows=2,stall_limit=2 agents/my_language_model.py:local
The variable MODEL names the model, and TRANSCRIPTS a file. MAX_TOKENS limits a reply of `local`.
`served` also needs OPENAI_BASE_URL and OPENAI_API_KEY.

Both return `None` for a reply that was cut off: a move in it may be one that the model was only considering.
"""

import os
import sys
import time
from functools import cache
from typing import Any

import throwdown_env as td

Messages = list[dict[str, str]]
LONGEST_WAIT = 60


@cache
def _model() -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")
    return AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)


def ask_local(messages: Messages) -> str | None:
    (tokenizer, model), limit = _model(), int(os.environ.get("MAX_TOKENS", "2048"))
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    tokens = model.generate(**prompt, max_new_tokens=limit, do_sample=False)[0, prompt["input_ids"].shape[1] :]
    return tokenizer.decode(tokens, skip_special_tokens=True) if len(tokens) < limit else None


@cache
def _client() -> Any:
    import openai

    return openai.OpenAI(base_url=os.environ["OPENAI_BASE_URL"])  # Without it, the client would go to OpenAI's own.


def _choice_or_none(messages: Messages) -> Any:
    """The server's first choice, or `None` at a rate limit."""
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
    wait = 1
    while (choice := _choice_or_none(messages)) is None:
        print(f"rate limit: waiting for {wait} s", file=sys.stderr)
        time.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT)
    if choice.finish_reason in ("length", "content_filter", "error"):
        return None
    if isinstance(content := choice.message.content, list):  # The other parts hold the reasoning.
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content


local = td.text_agent(ask_local, transcripts=os.environ.get("TRANSCRIPTS"))
served = td.text_agent(ask_server, concurrency=8, transcripts=os.environ.get("TRANSCRIPTS"))
