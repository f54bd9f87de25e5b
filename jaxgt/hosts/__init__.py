"""Control agents that stand on a `jaxgt.Memory`, and what they are compared with.

The wrappers of environments are in `jaxgt.hosts.gymnax` and `jaxgt.hosts.gymnasium`, each of which
imports its package.
"""

from jaxgt.hosts.frames import FrameStack
from jaxgt.hosts.network import Gru
from jaxgt.hosts.ppo import Ppo

__all__ = ["FrameStack", "Gru", "Ppo"]
