import json
from pathlib import Path

import pytest

import throwdown_env as td
from tests.cli.running import refusal_of, run, text_of

STORED = Path(__file__).parents[1] / "data" / "formats"


def last_frame(out):
    return out.split("\nThe record is in")[0].rstrip().rpartition(" to ")[2].partition("\n")[2]


@pytest.mark.parametrize(
    "game",
    [
        "memory:n_rows=2,n_cols=5,n_players=3,symbols=[3],reward=win",
        "memory-solo-no-recall:n_rows=2,n_cols=2",
        "pairing-hidden:shuffle=true",
        "pairing:hands=0.1 -2 -2/3 1e30 7",
    ],
)
def test_a_record_replays_on_the_command_line_and_in_python(game, tmp_path):
    path = tmp_path / "game.json"
    live = text_of("watch", game, "random", "--seed", 2, "--save", path)
    assert last_frame(text_of("replay", path)) == last_frame(live)
    record = json.loads(path.read_text())
    env = td.make(record["game"], **record["settings"])
    env.reset(options=record["deal"])
    for action in record["actions"]:
        env.step(action)
    assert [info["points"] for info in env.infos.values()] == record["points"]
    assert all(env.terminations.values())


def test_the_record_is_written_although_a_transcript_cannot_be(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(
        "import os\n"
        "import throwdown_env as td\n"
        "def generate(messages):\n"
        "    os.makedirs('talk.jsonl', exist_ok=True)\n"
        "agent = td.text_agent(generate, transcripts='talk.jsonl')\n"
    )
    status, out, err = run("play", "pairing", "model.py:agent", "human", "--save", "game.json", typed="q\n")
    assert status == 2
    assert "talk.jsonl" in err
    assert "The record is in game.json" in out
    assert json.loads(Path("game.json").read_text())["actions"]


def test_a_game_that_was_left_replays_as_far_as_it_went(tmp_path):
    text_of("play", "memory-solo", "--save", tmp_path / "game.json", typed="1,1\n")
    assert "The game was left here." in text_of("replay", tmp_path / "game.json")


@pytest.mark.parametrize("kind", ["memory", "pairing"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_record_replays_as_it_did(kind, encoding, tmp_path):
    (tmp_path / "game.json").write_text((STORED / f"record-v1-{kind}.json").read_text(), encoding=encoding)
    out = text_of("replay", tmp_path / "game.json")
    ending = {
        "memory": "player_0 takes a pair (amber moon).\nGame over: player_0 (forgetful) wins",
        "pairing": "4<8  1<6  6>4  2<5  7>1",
    }
    assert ending[kind] in out
    assert "Game over" in out


@pytest.mark.parametrize(
    ("key", "damage", "cause"),
    [
        ("kind", lambda _: "tournament", "is no game record"),
        ("format_version", lambda _: 2, "upgrade throwdown-env"),
        ("format_version", lambda _: "1", "format_version is missing, or is not a whole number"),
        ("env_version", lambda _: 1, "upgrade throwdown-env"),
        ("game", lambda _: "chess", "unknown game"),
        ("settings", lambda old: old | {"n_rows": 10**9}, "n_rows must be"),
        ("settings", lambda old: old | {"game": 1}, "unknown memory setting"),
        ("settings", lambda _: None, "'settings' is missing"),
        ("players", lambda old: old[1:], "must be 2 names"),
        ("deal", lambda old: old | {"layout": None}, "its deal has no layout"),
        ("deal", lambda old: old | {"layout": old["layout"][1:]}, "the layout has"),
        ("deal", lambda old: old | {"face_seed": -1}, "face_seed"),
        ("actions", lambda old: [old[0], *old], "action 2 ("),
        ("actions", lambda old: [99, *old], "action 1 must be"),
        ("actions", lambda old: [[1], *old], "action 1 must be"),
        ("actions", lambda old: [*old, 0], "the game is over before"),
        ("actions", lambda old: old[:-1], "do not finish"),
        ("points", lambda old: old[::-1], "not those that it states"),
    ],
)
def test_a_damaged_record_gets_a_clear_message(key, damage, cause, tmp_path):
    record = json.loads((STORED / "record-v1-memory.json").read_text())
    (tmp_path / "game.json").write_text(json.dumps(record | {key: damage(record[key])}))
    message = refusal_of("replay", tmp_path / "game.json")
    assert cause in message
    assert "game.json" in message


@pytest.mark.parametrize("content", [b"", b'{"kind": "throwdown ga', b"\xff\xfe\x00", b"[]", b"[" * 100_000])
def test_a_file_that_is_no_record(content, tmp_path):
    (tmp_path / "game.json").write_bytes(content)
    assert "no game record" in refusal_of("replay", tmp_path / "game.json")


def test_the_names_in_a_record_stay_text(tmp_path):
    record = json.loads((STORED / "record-v1-pairing.json").read_text())
    (tmp_path / "game.json").write_text(json.dumps(record | {"players": ["[red]os:abort", "\x1b[2J\nx"]}))
    out = text_of("replay", tmp_path / "game.json")
    assert "player_0 ([red]os:abort)" in out
    assert "\x1b" not in out
    text_of("replay", tmp_path / "game.json", "--out", tmp_path / "game.gif")
