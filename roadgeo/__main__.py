from roadgeo.cli import main

main()
