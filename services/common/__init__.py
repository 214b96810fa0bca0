"""What every service shares: images, masks, settings, errors and queue plumbing."""
