"""Refusals, each with a stable code. The API gives each class its status."""


class Refusal(Exception):
    def __init__(self, code: str, detail: str, **extra: object) -> None:
        super().__init__(detail)
        self.code, self.extra = code, extra


class Invalid(Refusal):
    pass


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    pass


class Unauthenticated(Refusal):
    pass


class Forbidden(Refusal):
    pass


class Busy(Refusal):
    pass


class TooMany(Refusal):
    pass
