from sweeps.programs import main

main()
