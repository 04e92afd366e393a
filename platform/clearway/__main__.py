from clearway.cli.app import main

main()
