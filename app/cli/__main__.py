"""`python -m app.cli`, for launchers such as torchrun."""

from app.cli.main import main

main()
