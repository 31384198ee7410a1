from stillframe.cli.main import main

main()
