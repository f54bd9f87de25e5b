from sweeps.real_logs import main

main()
