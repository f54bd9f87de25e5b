"""Fig. 4.10: error against step-size, for TD(λ) and TIDBD(λ)."""

from sweeps._common.command import Size
from sweeps._common.figures import PRESET_COLOUR
from sweeps._common.sensitivity import sensitivity_sweep

GRID = {
    "step_size": [0.001, 0.005, 0.01, 0.05, 0.1],
    "meta_step_size": [0.0, 0.01, 0.025, 0.05, 0.1],
}
_COLOURS = ["#555555", PRESET_COLOUR, "#44AA99", "#999933", "#AA4499"]
_STYLES = {
    meta: {"color": colour, "label": f"TIDBD(λ), θ = {meta}" if meta else "TD(λ)"}
    for meta, colour in zip(GRID["meta_step_size"], _COLOURS, strict=True)
}
_LABELS = "Fig. 4.10. Step-sizes", "Step-size, or initial step-size"
SWEEP = sensitivity_sweep(
    "stepsize_grid", __doc__, Size(16, 3000), GRID, *_LABELS, styles=_STYLES, log_x=True
)

if __name__ == "__main__":
    SWEEP.main()
