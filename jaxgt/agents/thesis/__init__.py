"""The agent of the thesis: its step, and its search over two pools of slots."""
