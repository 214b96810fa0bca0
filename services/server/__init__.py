"""Running the system: the launcher, its private Redis, backups and migrations."""
