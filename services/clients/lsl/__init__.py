"""The bridge that answers a session from a Lab Streaming Layer stream."""
