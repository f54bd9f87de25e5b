from sweeps.partial_control import SWEEP

SWEEP.main()
