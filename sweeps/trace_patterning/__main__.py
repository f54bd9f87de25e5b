from sweeps.trace_patterning import SWEEP

SWEEP.main()
