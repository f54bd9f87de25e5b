from sweeps.memory import main

main()
