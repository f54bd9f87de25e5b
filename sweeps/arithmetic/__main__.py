from sweeps.arithmetic import SWEEP

SWEEP.main()
