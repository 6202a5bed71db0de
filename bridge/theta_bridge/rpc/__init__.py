"""JSON-RPC 2.0 between Python and the Node shim."""

from .peer import Handler, Peer, RequestError
from .stdio import claim_stdio

__all__ = ["Handler", "Peer", "RequestError", "claim_stdio"]
