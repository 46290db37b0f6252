"""The web application: its guards, its routes and its pages."""

from importlib.metadata import version

from fastapi import FastAPI

from planloop_gateway import errors
from planloop_gateway.api import approvals, events, making, steering, system, tasks, tokens
from planloop_gateway.callers import Gateway
from planloop_gateway.guards import Guards


def create_app(gateway: Gateway) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from a CDN.
    app = FastAPI(title="planloop", version=version("planloop"), docs_url=None, redoc_url=None)
    app.state.gateway = gateway
    app.add_middleware(Guards, gateway=gateway)
    errors.install(app)
    for part in (making, tasks, steering, approvals, events, tokens, system):
        app.include_router(part.router)
    return app
