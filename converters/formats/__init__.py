"""Model files, read and edited without their frameworks."""
