"""Fig. 4.11: error against the share of features that the tester protects."""

from sweeps._common.command import Size
from sweeps._common.sensitivity import sensitivity_sweep

GRID = {"protection": [0.0, 0.1, 0.25, 0.5, 0.75, 0.9]}
_LABELS = "Fig. 4.11. Protection", "Share of features protected"
SWEEP = sensitivity_sweep("protection", __doc__, Size(20, 8000), GRID, *_LABELS)

if __name__ == "__main__":
    SWEEP.main()
