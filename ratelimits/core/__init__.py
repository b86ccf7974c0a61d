"""What every app needs: Redis, the database, cached configuration, background jobs and the clock."""
