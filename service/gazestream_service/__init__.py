"""The service: stations, the websocket and HTTP protocol, and the dashboard."""
