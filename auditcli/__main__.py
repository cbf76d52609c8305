"""`python -m auditcli`."""

from auditcli.cli.app import main

if __name__ == "__main__":
    main()
