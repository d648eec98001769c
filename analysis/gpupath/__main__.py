from gpupath.cli.main import main

main()
