"""These are the networks that an agent file for Memory can hold. All of them play without torch."""

from throwdown_env.core.network import Network
from throwdown_env.core.recurrent_network import AttentionNetwork, LstmNetwork
from throwdown_env.games.memory.board_network import BoardNetwork
from throwdown_env.games.memory.cell_network import CellNetwork
from throwdown_env.games.memory.equivariant_network import EquivariantNetwork

NETWORKS: dict[str, type[Network]] = {
    CellNetwork.name_in_files: CellNetwork,  # This must come first: the network `memoryless` means the first.
    EquivariantNetwork.name_in_files: EquivariantNetwork,
    BoardNetwork.name_in_files: BoardNetwork,
    LstmNetwork.name_in_files: LstmNetwork,
    AttentionNetwork.name_in_files: AttentionNetwork,
}
