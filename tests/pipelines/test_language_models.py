"""TextArena, and the example's `openai` client against a server that the test starts. Nothing is downloaded."""

import runpy

import pytest
import textarena as ta

import throwdown_env as td
from tests.manual import ROOT, examples_of
from tests.pipelines.chat_server import answer, chat_server
from tests.playing import PRESETS
from tests.text.players import first_legal, remembering
from throwdown_env.adapters.textarena import ENV_IDS


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_each_preset_plays_as_in_make_text(env_id):
    extra = {"stall_limit": 4} if "Memory" in env_id else {}
    env, twin = ta.make(env_id, **extra), td.make_text(ENV_IDS[env_id], **extra)
    env.reset(num_players=len(twin.possible_agents), seed=3)
    twin.reset(seed=3)
    done, returns = False, dict.fromkeys(range(len(twin.possible_agents)), 0)
    while not done:
        player, observation = env.get_observation()
        assert (f"player_{player}", observation.rpartition("[GAME] ")[2]) == (twin.agent_selection, twin.last()[0])
        assert "my secret" not in observation
        reply = "my secret\n" + first_legal([{"content": observation}])
        done, _ = env.step(action=reply)
        twin.step(reply)
        returns = {seat: total + twin.rewards[f"player_{seat}"] for seat, total in returns.items()}
    rewards, game_info = env.close()
    assert rewards == returns
    assert game_info[0]["random_moves"] == 0
    assert len(ENV_IDS) == len(PRESETS)


def test_the_raw_form_bad_replies_and_regret():
    env = ta.make("Throwdown-Matchup-v0-raw", regret=True)
    with pytest.raises(ValueError, match="2 players, not 3"):
        env.reset(num_players=3)
    env.reset(num_players=2, seed=0)
    for kind, counted in ((ta.ObservationType.PROMPT, 0), (ta.ObservationType.GAME_MESSAGE, 1)):
        player, ((sender, _, found),) = env.get_observation()
        _, info = env.step("no idea")
        assert (player, sender, found, info["random_moves"]) == (0, ta.GAME_ID, kind, counted)
    assert info["regret"] >= 0
    exec(examples_of("docs/language-models.md", "TextArena")[0][1], {})


@pytest.mark.parametrize("suffix", ["", "-train"])
def test_a_second_game_shows_nothing_of_the_first(suffix):
    used, fresh = (ta.make(f"Throwdown-MemorySoloNoRecall-v0{suffix}") for _ in range(2))
    used.reset(num_players=1, seed=0)
    used.step("[1,1]")
    assert "You turn 1,1" in used.get_observation()[1]
    for env in (used, fresh):
        env.reset(num_players=1, seed=1)
    assert used.get_observation() == fresh.get_observation()


@pytest.fixture
def served(monkeypatch):
    """Analyses the example's agent against a server that first sends `responses`, and then plays perfectly."""
    responses = []

    def respond(messages):
        if not all(message["content"] for message in messages):
            return 400, {"error": {"message": "an empty turn"}}
        if responses:
            return responses.pop(0)
        told = [each for each in messages if "Try again" not in each["content"][:120]]
        last_prompt = max(index for index, each in enumerate(told) if each["role"] == "user")
        return answer(remembering(told[: last_prompt + 1]))

    def analyze(*first):
        responses.extend(first)
        ask = runpy.run_path(str(ROOT / "agents/my_language_model.py"))["ask_server"]
        result = td.analyze("memory-solo-no-recall:n_rows=2,stall_limit=2", td.text_agent(ask), games=2)
        return result.regret, result.text_agents["ask_server"]["invalid_replies"]

    monkeypatch.setenv("MODEL", "stand-in")
    monkeypatch.setattr("time.sleep", lambda _: None)
    with chat_server(respond, "OPENAI", monkeypatch):
        yield analyze


@pytest.mark.parametrize(
    ("responses", "invalid_replies"),
    [
        ([], 0),
        *(
            ([answer("Perhaps [1,1], but", reason)], 1)
            for reason in ("length", "abort", "error", "model_length", "content_filter", None)
        ),
        ([answer("[1,1]", "eos")], 0),
        ([answer(None)], 1),
        ([answer([{"type": "thinking", "thinking": "[2,2]?"}, {"type": "text", "text": "[1,1]"}])], 0),
        ([(429, {"error": {"message": "slow down"}})] * 20, 0),
        ([(200, {"error": {"code": 429, "message": "slow down"}})] * 3, 0),
    ],
)
def test_the_client_example_against_a_stand_in_server(responses, invalid_replies, served):
    assert served(*responses) == (0, invalid_replies)


@pytest.mark.parametrize(
    "responses",
    [
        [(200, {"error": {"code": 402, "message": "no credit"}})],
        [(429, {"error": {"code": "insufficient_quota", "message": "no credit"}})] * 3,
    ],
)
def test_a_fault_that_no_wait_mends_is_named(responses, served):
    with pytest.raises(ValueError, match="no credit"):
        served(*responses)
