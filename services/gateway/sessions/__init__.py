"""The routes and the WebSocket of yes/no sessions."""
