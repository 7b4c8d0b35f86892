"""The addresses of the inspector, insights, conversations and admin pages."""

from proxy.routes.web import admin, conversations, history, inspector
from proxy.routes.web.visit import endpoint

ROUTES = (
    ("GET", "/inspector", endpoint(inspector.show)),
    ("POST", "/inspector", endpoint(inspector.show)),
    ("GET", "/insights", endpoint(history.show_insights)),
    ("POST", "/insights", endpoint(history.refresh)),
    ("GET", "/insight", endpoint(history.show_insight)),
    ("GET", "/conversations", endpoint(conversations.show_list)),
    ("GET", "/conversation", endpoint(conversations.show_transcript)),
    ("GET", "/admin", endpoint(admin.show)),
    ("GET", "/choose", endpoint(admin.choose)),
)
