"""The addresses of the inspector, insights, conversations and admin pages."""

from proxy.routes.web import admin, history, inspector
from proxy.routes.web.visit import endpoint

ROUTES = (
    ("GET", "/inspector", endpoint(inspector.show)),
    ("POST", "/inspector", endpoint(inspector.show)),
    ("GET", "/insights", endpoint(history.show_insights)),
    ("POST", "/insights", endpoint(history.refresh)),
    ("GET", "/insight", endpoint(history.show_insight)),
    ("GET", "/conversations", endpoint(history.show_conversations)),
    ("GET", "/conversation", endpoint(history.show_conversation)),
    ("GET", "/admin", endpoint(admin.show)),
)
