"""Language models as agents: a local one through `transformers`, and a served one through the `openai` client.

Try it: throwdown analyze memory-solo-no-recall:n_rows=2,stall_limit=2 agents/my_language_model.py:local
Set MODEL to another model's name. For `served`, also set OPENAI_BASE_URL to your server, and OPENAI_API_KEY.
"""

import os
from functools import cache
from typing import Any

import throwdown_env as td


@cache
def _load() -> tuple[Any, Any]:
    import transformers

    name = os.environ.get("MODEL", "google/flan-t5-base")
    is_seq2seq = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    return transformers.AutoTokenizer.from_pretrained(name), kind.from_pretrained(name)


def ask_local(messages: list[dict[str, str]]) -> str:
    tokenizer, model = _load()
    if tokenizer.chat_template:
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
    else:
        inputs = tokenizer("\n".join(message["content"] for message in messages) + "\nYour move:", return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens=int(os.environ.get("MAX_TOKENS", 16)))[0]
    return tokenizer.decode(
        tokens[0 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1] :], skip_special_tokens=True
    )


@cache
def _client() -> Any:
    import openai

    return openai.OpenAI(base_url=os.environ["OPENAI_BASE_URL"])  # Without it, the client would go to OpenAI's own.


def ask_server(messages: list[dict[str, str]]) -> str | None:
    return _client().chat.completions.create(model=os.environ["MODEL"], messages=messages).choices[0].message.content


local = td.text_agent(ask_local, transcripts=os.environ.get("TRANSCRIPTS"))
served = td.text_agent(ask_server, concurrency=8, transcripts=os.environ.get("TRANSCRIPTS"))
