"""This script trains a language model on a game's exact reward, with TRL's GRPO. It needs the `trl` extra.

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
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer, chat_template_utils

import throwdown_env as td

Row = dict[str, Any]  # It is one decision, as `td.text_positions` gives it.
TEST_BATCH_SIZE = 32


def shortened(row: Row) -> Row:
    """Cut a row's prompt down to the position itself. In `pairing-open` nothing else matters."""
    last_message = row["prompt"][-1]["content"]
    position = "Points:" + last_message.rpartition("Points:")[2]
    prompt = [{"role": "system", "content": "Play."}, {"role": "user", "content": position}]
    return row | {"prompt": prompt}


def make_rows(args: argparse.Namespace) -> tuple[list[Row], list[Row]]:
    """Return the rows for training, and those for the test. The two share no deal and no prompt."""
    n_train_rows = args.supervised_rows + args.steps * args.rows_in_a_step
    train_rows = td.text_positions(args.game, n_train_rows, args.seed, split="train")
    test_rows = td.text_positions(args.game, args.test_rows, args.seed, split="test")
    if not args.whole_prompts:
        train_rows = [shortened(row) for row in train_rows]
        test_rows = [shortened(row) for row in test_rows]
    test_prompts = {str(row["prompt"]) for row in test_rows}
    train_rows = [row for row in train_rows if str(row["prompt"]) not in test_prompts]
    return train_rows, test_rows


def with_interval(values: np.ndarray) -> str:
    """Format the mean with its 95% interval."""
    half_width = 1.96 * values.std(ddof=1) / len(values) ** 0.5
    return f"{values.mean():.3f} ± {half_width:.3f}"


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """List the tokens that end a reply, as TRL does: the model's, the tokenizer's and the chat template's."""
    declared = np.atleast_1d(model.generation_config.eos_token_id).tolist()
    end_of_turn = chat_template_utils.get_chat_template_end_of_turn_token_id(tokenizer)
    return sorted({*declared, tokenizer.eos_token_id, end_of_turn} - {None})


def reply_in(tokens: list[int], ends: list[int], tokenizer: PreTrainedTokenizerBase) -> str:
    """Decode a reply up to its end. One that the token limit cut off is empty, and so invalid."""
    for index, token in enumerate(tokens):
        if token in ends:
            return tokenizer.decode(tokens[:index])  # Special tokens stay, since they may mark reasoning.
    return ""


@torch.no_grad()
def greedy_replies(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, rows: list[Row], max_tokens: int
) -> list[str]:
    """Return the model's reply to each row's prompt, with greedy decoding."""
    model.eval()
    ends = end_tokens(model, tokenizer)
    replies = []
    for start in range(0, len(rows), TEST_BATCH_SIZE):
        prompts = [row["prompt"] for row in rows[start : start + TEST_BATCH_SIZE]]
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
        prompt_length = inputs["input_ids"].shape[1]
        for tokens in outputs[:, prompt_length:].tolist():
            replies.append(reply_in(tokens, ends, tokenizer))
    return replies


def test_line(
    name: str, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, rows: list[Row], max_tokens: int
) -> str:
    """Measure the model on the test rows, for one line of the table."""
    replies = greedy_replies(model, tokenizer, rows, max_tokens)
    columns = {}  # A reward function takes the rows column by column, as TRL passes them.
    for column in rows[0]:
        columns[column] = [row[column] for row in rows]
    rewards = np.array(td.text_reward(replies, **columns))
    regrets = 0 - rewards  # Negating would turn 0 into -0.
    # An invalid reply costs more than the worst legal move.
    worst_legal_regrets = [max(row["regrets"]) for row in rows]
    invalid_share = np.mean(regrets > worst_legal_regrets)
    return f"{name:<28}{with_interval(regrets):<18}{invalid_share:.0%}"


def trainer_settings(args: argparse.Namespace, scratch: str) -> dict[str, object]:
    """Return the settings that both trainers share."""
    on_cpu = args.device == "cpu"
    return {
        "use_cpu": on_cpu,
        "bf16": args.bf16 or not on_cpu,
        "gradient_checkpointing": not on_cpu,
        "output_dir": scratch,
        "report_to": "none",
        "save_strategy": "no",
        "seed": args.seed,
    }


def train_supervised(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, rows: list[Row], args: argparse.Namespace, scratch: str
) -> None:
    """Teach the model each row's best move, in one pass."""
    examples = []
    for row in rows:
        completion = [{"role": "assistant", "content": row["best"]}]
        examples.append({"prompt": row["prompt"], "completion": completion})
    config = SFTConfig(
        num_train_epochs=1,
        per_device_train_batch_size=8,
        learning_rate=2e-4,
        **trainer_settings(args, scratch),
    )
    trainer = SFTTrainer(model, config, train_dataset=Dataset.from_list(examples), processing_class=tokenizer)
    trainer.train()


def train_grpo(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, rows: list[Row], args: argparse.Namespace, scratch: str
) -> None:
    """Train the model with GRPO, on the exact reward of its replies to these rows."""
    config = GRPOConfig(
        max_steps=args.steps,
        per_device_train_batch_size=args.rows_in_a_step * args.replies,
        num_generations=args.replies,
        max_completion_length=args.max_tokens,
        mask_truncated_completions=True,
        learning_rate=args.learning_rate,
        **trainer_settings(args, scratch),
    )
    dataset = Dataset.from_list(rows)
    trainer = GRPOTrainer(model, td.text_reward, config, train_dataset=dataset, processing_class=tokenizer)
    trainer.train()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the Hub, or a folder")
    parser.add_argument("--device", default="cpu", help="cpu by default. With cuda, TRL chooses the GPU for training")
    parser.add_argument("--bf16", action="store_true", help="several times faster on a CPU that has bfloat16")
    parser.add_argument("--game", default="pairing-open:n_pieces=3,deck_size=9,reward=margin")
    parser.add_argument(
        "--whole-prompts",
        action="store_true",
        help="with the rules and the past; every game but pairing-open needs this",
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
    return parser


def main() -> None:
    parser = make_parser()
    args = parser.parse_args()
    if args.out and os.path.exists(args.out):
        parser.error(f"{args.out} exists")
    if args.steps < 1:
        parser.error("--steps must be at least 1")
    if not (args.whole_prompts or args.game.startswith("pairing-open")):
        parser.error("this game needs --whole-prompts")

    set_seed(args.seed)
    try:
        train_rows, test_rows = make_rows(args)
    except td.errors.InputError as error:
        parser.error(str(error))
    tokenizer = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(args.device)

    lines = [test_line("before", model, tokenizer, test_rows, args.max_tokens)]
    with tempfile.TemporaryDirectory() as scratch:
        supervised_rows = train_rows[: args.supervised_rows]
        if supervised_rows:
            train_supervised(model, tokenizer, supervised_rows, args, scratch)
            lines.append(test_line("after the supervised start", model, tokenizer, test_rows, args.max_tokens))
        # GRPO takes the last rows. If `make_rows` dropped some, as many of these were supervised rows too.
        n_grpo_rows = args.steps * args.rows_in_a_step
        train_grpo(model, tokenizer, train_rows[-n_grpo_rows:], args, scratch)
        lines.append(test_line("after GRPO", model, tokenizer, test_rows, args.max_tokens))
    if args.out:
        model.save_pretrained(args.out)
        tokenizer.save_pretrained(args.out)

    random_regrets = np.array([np.mean(row["regrets"]) for row in test_rows])
    print(f"\nOn {len(test_rows)} held-out rows of {args.game}, with 95% intervals over rows:")
    print(f"{'':<28}{'regret':<18}invalid replies")
    for line in lines:
        print(line)
    print(f"{'a random legal move':<28}{with_interval(random_regrets):<18}0%")


if __name__ == "__main__":
    main()
