"""The errors that hillfold raises on purpose."""


class InputError(ValueError):
    """The data, a file or a setting is at fault. The command line exits with status 2."""


class RunError(RuntimeError):
    """The input was fine but the run could not finish. The command line exits with status 1."""


class DamagedStoreError(RunError):
    """A finished part of the run store no longer matches its checksum."""
