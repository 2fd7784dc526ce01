"""The columns of a state row in the games that `reveals.py` moves. This file needs no Numba."""

# Columns 0 and 1 are MOVER and OVER.
PHASE = 2
ACTIVE = 3
OFFER = 4  # two columns
FIRST_OFFERED_SLOT = 6
N_REVEALED = 7
POINTS = 8  # two columns
# Then, for n pieces: both hands (2n); when each piece was revealed, counted from 1, or 0 (2n);
# and which offered piece each pairing chose (n).
HANDS = 10

OPENING, FIRST_REVEAL, SECOND_REVEAL, PAIRING = range(4)
N_PHASES = 4
