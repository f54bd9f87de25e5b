from sweeps.accelerator import main

main()
