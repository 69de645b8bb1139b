"""What `bbq ui` tells the processes that it starts, through their environment."""

import os

PROCESS_ID, FOLDER, REPORT_URL = "BBQ_UI_PID", "BBQ_UI_FOLDER", "BBQ_UI_REPORT_URL"


def has_gone() -> bool:
    """Dagster's runs outlive its UI, and would go on spending with no button left to stop them."""
    if PROCESS_ID in os.environ and os.name == "posix":
        try:
            os.kill(int(os.environ[PROCESS_ID]), 0)
        except (ProcessLookupError, PermissionError):
            return True
    return False


def return_to_users_folder() -> None:
    """Dagster is started elsewhere, or it would lay the folder's .env over the environment."""
    if folder := os.environ.get(FOLDER):
        os.chdir(folder)


def report_url() -> str | None:
    return os.environ.get(REPORT_URL)
