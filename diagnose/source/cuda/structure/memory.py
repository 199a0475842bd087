"""One variable can have hundreds of uses, and each asks the same questions. The answers last as long as the program."""

import functools
import weakref
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

Owner = TypeVar("Owner")
Rest = ParamSpec("Rest")
Answer = TypeVar("Answer")


def remembered(ask: Callable[Concatenate[Owner, Rest], Answer]) -> Callable[Concatenate[Owner, Rest], Answer]:
    """Like `functools.cache`, but let go of the answers when the first argument is no longer used."""
    answers: weakref.WeakKeyDictionary[Owner, dict[object, Answer]] = weakref.WeakKeyDictionary()

    @functools.wraps(ask)
    def answer(owner: Owner, /, *arguments: Rest.args, **named: Rest.kwargs) -> Answer:
        known = answers.setdefault(owner, {})
        key = arguments, tuple(named.items())
        if key not in known:
            known[key] = ask(owner, *arguments, **named)
        return known[key]

    return answer
