"""How a stage tells whoever started it what is going on."""

from bbq_assets.errors import RunStopped


class Watcher:
    """Does nothing. Dagster's log, the progress bar and the Python API each override a part."""

    @property
    def cancelled(self) -> bool:
        return False

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise RunStopped("The run was terminated. Its replies are kept, and running it again resumes.")

    def notice(self, text: str) -> None:
        """Something that the user should know."""

    def progress(self, done: int, total: int) -> None:
        """Replies so far, of those that this run has to ask for."""
