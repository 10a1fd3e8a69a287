from geobn.cli.main import main

main(prog_name="geobn")
