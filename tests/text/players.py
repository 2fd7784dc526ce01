"""Scripted players that read nothing but the text."""

import re

import throwdown_env as td


def told(messages):
    return "\n".join(message["content"] for message in messages if message["role"] == "user")


def legal_moves(messages):
    return re.findall(r"\[(.*?)\]", messages[-1]["content"].rpartition("Legal moves:")[2])


def first_legal(messages):
    return f"[{legal_moves(messages)[0]}]"


def remembering(messages):
    """Memory's `greedy`."""
    faces, legal = dict(re.findall(r"turns? (\d+,\d+): (\w+)", told(messages))), legal_moves(messages)
    up = re.search(r"(\S+) is face up", messages[-1]["content"])
    known = [faces[cell] for cell in legal if cell in faces]
    matching = [
        cell
        for cell in legal
        if cell in faces and (faces[cell] == faces[up[1]] if up else known.count(faces[cell]) == 2)
    ]
    return f"I recall {len(faces)} cards.\n\n**{(matching or [cell for cell in legal if cell not in faces])[0]}**"


def thrifty(messages):
    def numbers(pattern, text=messages[-1]["content"]):
        found = re.search(pattern + r" (.*?)\.(?:\s|$)", text)
        return found and [float(each) for each in re.findall(r"-?[\d.]+", found[1])]

    moves = legal_moves(messages)
    values = list(map(float, moves))
    if active := re.search(r"your active (\S+)", messages[-1]["content"]):
        return moves[td.picker_thrifty([float(active[1])], (values * 2)[:2]) % len(moves)]
    deck = numbers("values in this game are:", told(messages)) or range(
        1, int(re.search(r"1 to (\d+)", told(messages))[1]) + 1
    )
    against = numbers("against the active") or numbers("holds:") or list(deck)
    return f"\\boxed{{{moves[td.picker_thrifty(values, against, type='reveal')]}}}"


scripted = td.text_agent(first_legal)
