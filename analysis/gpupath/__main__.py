from gpupath.cli import main

main()
