"""Fig. 4.12: error against the number of slots for traces."""

from sweeps._common.command import Size
from sweeps._common.sensitivity import sensitivity_sweep

GRID = {"max_traces": [50, 100, 250, 500, 750, 1000]}
SWEEP = sensitivity_sweep(
    "capacity", __doc__, Size(10, 3000), GRID, "Fig. 4.12. Capacity", "Slots for traces", log_x=True
)

if __name__ == "__main__":
    SWEEP.main()
