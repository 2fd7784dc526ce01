"""Language models as agents: a local one through `transformers`, and a served one through the `openai` client.

Try it: throwdown analyze memory-solo-no-recall:n_rows=2,stall_limit=2 agents/my_language_model.py:local
The variable MODEL names the model, and TRANSCRIPTS a file. `served` also needs OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import os
from functools import cache
from typing import Any

import throwdown_env as td


@cache
def _pipeline() -> Any:
    import transformers

    return transformers.pipeline("text-generation", os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct"))


def ask_local(messages: list[dict[str, str]]) -> str:
    return _pipeline()(messages, max_new_tokens=32, do_sample=False)[0]["generated_text"][-1]["content"]


@cache
def _client() -> Any:
    import openai

    return openai.OpenAI(base_url=os.environ["OPENAI_BASE_URL"])  # Without it, the client would go to OpenAI's own.


def ask_server(messages: list[dict[str, str]]) -> str | None:
    return _client().chat.completions.create(model=os.environ["MODEL"], messages=messages).choices[0].message.content


local = td.text_agent(ask_local, transcripts=os.environ.get("TRANSCRIPTS"))
served = td.text_agent(ask_server, concurrency=8, transcripts=os.environ.get("TRANSCRIPTS"))
