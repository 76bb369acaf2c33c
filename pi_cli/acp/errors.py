"""Errors for the editor. It shows only their message, so that holds the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from acp import RequestError

from pi_cli.remedies import with_flag
from pi_core.errors import PiError


def failure(text: str) -> RequestError:
    return RequestError(RequestError.internal_error().code, text)


def bad_request(text: str) -> RequestError:
    return RequestError(RequestError.invalid_params().code, text)


def sign_in_needed(text: str) -> RequestError:
    return RequestError(RequestError.auth_required().code, text)


def unknown_thread(
    thread_id: str, problem: str = "There is no such thread. Start a new one."
) -> RequestError:
    known = RequestError.session_not_found(thread_id)
    return RequestError(known.code, problem, known.data)


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except PiError as error:
        raise failure(with_flag(str(error), error.remedy)) from None
