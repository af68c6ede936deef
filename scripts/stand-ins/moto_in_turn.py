"""Runs moto on the port in the first argument, one request at a time.

moto checks a write's condition and stores the write in two steps, so two requests at once can both
take one lock.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple

MOTO = DomainDispatcherApplication(create_backend_app)
TURN = threading.Lock()


def in_turn(environment: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    with TURN:
        return list(MOTO(environment, start_response))


run_simple("127.0.0.1", int(sys.argv[1]), in_turn, threaded=True)
