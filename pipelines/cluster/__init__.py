"""Running the fanned-out steps on Celery workers."""
