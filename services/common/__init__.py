"""What the services share. Nothing here knows any one of them."""
