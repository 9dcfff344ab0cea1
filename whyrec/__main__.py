from whyrec.cli import main

main(prog_name="whyrec")
