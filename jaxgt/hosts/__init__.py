"""A PPO that takes `jaxgt.Memory`, and the simpler memories that it is compared with.

A *host* is a control agent that learns from a memory's features. To give them to a host of your
own, see the environment wrappers in `jaxgt.hosts.gymnax` and `jaxgt.hosts.gymnasium`, each of which
needs its package.
"""

from jaxgt.hosts.frames import FrameStack
from jaxgt.hosts.network import Gru
from jaxgt.hosts.ppo import Ppo

__all__ = ["FrameStack", "Gru", "Ppo"]
