from neurogate.cli import main

main()
