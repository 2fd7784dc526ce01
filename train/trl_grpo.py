"""Train a language model on a game's exact reward, with TRL's GRPO. It needs the `trl` extra.

The defaults suit a laptop's CPU: a tiny model, a short supervised start, and prompts without the rules. With a GPU, try

    python train/trl_grpo.py --model Qwen/Qwen3-1.7B --device cuda --whole-prompts --max-tokens 1024 --supervised-rows 0
"""

import argparse
import os
import tempfile
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL would report each run. It reads this on import.

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer, chat_template_utils

import throwdown_env as td

Row = dict[str, Any]


def shortened(row: Row) -> Row:
    """Only the position itself. In `pairing-open` nothing else matters."""
    position = "Points:" + row["prompt"][-1]["content"].rpartition("Points:")[2]
    return row | {"prompt": [{"role": "system", "content": "Play."}, {"role": "user", "content": position}]}


def make_rows(args: argparse.Namespace) -> tuple[list[Row], list[Row]]:
    """For training, and for the test. The two share no deal and no prompt."""
    counts = {"train": args.supervised_rows + args.steps * args.rows_in_a_step, "test": args.test_rows}
    train, test = (td.text_positions(args.game, n, args.seed, split=split) for split, n in counts.items())
    if not args.whole_prompts:
        train, test = list(map(shortened, train)), list(map(shortened, test))
    held_out = {str(row["prompt"]) for row in test}
    return [row for row in train if str(row["prompt"]) not in held_out], test


def with_interval(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {1.96 * values.std(ddof=1) / len(values) ** 0.5:.3f}"


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    """List the tokens that end a reply, as TRL does: the model's, the tokenizer's and the chat template's."""
    declared = np.atleast_1d(model.generation_config.eos_token_id).tolist()
    end_of_turn = chat_template_utils.get_chat_template_end_of_turn_token_id(tokenizer)
    return sorted({*declared, tokenizer.eos_token_id, end_of_turn} - {None})


def reply_in(tokens: list[int], ends: list[int], tokenizer: Any) -> str:
    """Decode a reply up to its end. One that the token limit cut off is empty, and so invalid."""
    for index, token in enumerate(tokens):
        if token in ends:
            return tokenizer.decode(tokens[:index])  # Special tokens stay, since they may mark reasoning.
    return ""


@torch.no_grad()
def test_line(name: str, model: Any, tokenizer: Any, rows: list[Row], max_tokens: int) -> str:
    """Measure the model with greedy decoding, for one line of the table."""
    model.eval()
    ends = end_tokens(model, tokenizer)
    replies = []
    for start in range(0, len(rows), 32):
        prompts = [row["prompt"] for row in rows[start : start + 32]]
        inputs = tokenizer.apply_chat_template(
            prompts, add_generation_prompt=True, padding=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        outputs = model.generate(
            input_ids=inputs["input_ids"],
            attention_mask=inputs["attention_mask"],
            max_new_tokens=max_tokens,
            do_sample=False,
            use_cache=True,
            eos_token_id=ends,
            pad_token_id=tokenizer.pad_token_id,
        )
        for tokens in outputs[:, inputs["input_ids"].shape[1] :].tolist():
            replies.append(reply_in(tokens, ends, tokenizer))
    columns = {column: [row[column] for row in rows] for column in rows[0]}
    regrets = 0 - np.array(td.text_reward(replies, **columns))
    invalid = np.mean(regrets > [max(row["regrets"]) for row in rows])
    return f"{name:<28}{with_interval(regrets):<18}{invalid:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the Hub, or a folder")
    parser.add_argument("--device", default="cpu", help="any other leaves the choice of a GPU to TRL")
    parser.add_argument("--bf16", action="store_true", help="several times faster on a CPU that has bfloat16")
    parser.add_argument("--game", default="pairing-open:n_pieces=3,deck_size=9,reward=margin")
    parser.add_argument(
        "--whole-prompts", action="store_true", help="with the rules and the past; any other game needs this"
    )
    parser.add_argument("--supervised-rows", type=int, default=960, help="for a start on the best moves; 0 for none")
    parser.add_argument("--steps", type=int, default=30, help="of GRPO")
    parser.add_argument("--rows-in-a-step", type=int, default=4)
    parser.add_argument("--replies", type=int, default=4, help="to each row")
    parser.add_argument("--max-tokens", type=int, default=6, help="in a reply")
    parser.add_argument("--learning-rate", type=float, default=2e-5, help="GRPO's")
    parser.add_argument("--test-rows", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a new folder for the trained model")
    args = parser.parse_args()
    if args.out and os.path.exists(args.out):
        parser.error(f"{args.out} exists")
    if not (args.whole_prompts or args.game.startswith("pairing-open")):
        parser.error("this game needs --whole-prompts")
    set_seed(args.seed)
    try:
        train, test = make_rows(args)
    except td.errors.InputError as error:
        parser.error(str(error))
    tokenizer = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(args.device)
    lines = [test_line("before", model, tokenizer, test, args.max_tokens)]

    with tempfile.TemporaryDirectory() as scratch:
        on_cpu = args.device == "cpu"
        shared = {"use_cpu": on_cpu, "bf16": args.bf16 or not on_cpu, "gradient_checkpointing": not on_cpu}
        shared |= {"output_dir": scratch, "report_to": "none", "save_strategy": "no", "seed": args.seed}
        start = train[: args.supervised_rows]
        if start:
            pairs = [
                {"prompt": row["prompt"], "completion": [{"role": "assistant", "content": row["best"]}]}
                for row in start
            ]
            config = SFTConfig(num_train_epochs=1, per_device_train_batch_size=8, learning_rate=2e-4, **shared)
            SFTTrainer(model, config, train_dataset=Dataset.from_list(pairs), processing_class=tokenizer).train()
            lines.append(test_line("after the supervised start", model, tokenizer, test, args.max_tokens))
        config = GRPOConfig(
            max_steps=args.steps,
            per_device_train_batch_size=args.rows_in_a_step * args.replies,
            num_generations=args.replies,
            max_completion_length=args.max_tokens,
            mask_truncated_completions=True,
            learning_rate=args.learning_rate,
            **shared,
        )
        rows = Dataset.from_list(train[-args.steps * args.rows_in_a_step :])
        GRPOTrainer(model, td.text_reward, config, train_dataset=rows, processing_class=tokenizer).train()
        lines.append(test_line("after GRPO", model, tokenizer, test, args.max_tokens))
    if args.out:
        model.save_pretrained(args.out)
        tokenizer.save_pretrained(args.out)
    at_random = np.array([np.mean(row["regrets"]) for row in test])
    print(f"\nOn {len(test)} held-out rows of {args.game}, with 95% intervals over rows:")
    print(f"{'':<28}{'regret':<18}invalid replies", *lines, sep="\n")
    print(f"{'a random legal move':<28}{with_interval(at_random):<18}0%")


if __name__ == "__main__":
    main()
