from sweeps.control import main

main()
