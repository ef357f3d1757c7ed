"""The ways in which a call to SAP ends badly."""


class Failure(Exception):
    def __init__(self, key: str, text: str = "") -> None:
        super().__init__(key)
        self.key = key
        self.text = text or " Number:000"


class AbapException(Failure):
    """One that the function declares."""


class Dump(Failure):
    """A runtime error."""


class LogonRefused(Failure):
    pass


class UnknownParameter(Failure):
    pass


class ConversionFailure(Failure):
    """Stored text that has no form in the caller's code page."""


class Dropped(Exception):
    """The connection ends with no answer."""
