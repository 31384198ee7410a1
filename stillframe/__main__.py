"""The `stillframe` program."""

import gc


def main() -> None:
    # Imports make many objects and no garbage, so collecting among them is a tenth of a query's time.
    gc.set_threshold(200_000)
    from stillframe.cli.main import exit_status

    status = exit_status()
    gc.freeze()
    raise SystemExit(status)


if __name__ == "__main__":
    main()
