from sweeps.benchmark import main

main()
